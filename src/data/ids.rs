//! Ids that are unique only within a file, a level or a split.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::Passage;

/// One use of an id.
pub(super) struct IdUse<'a, Scope, Content> {
    /// Where ids must be unique.
    pub scope: Scope,
    pub id: &'a str,
    /// The file, level or split that gave it.
    pub owner: &'a str,
    pub content: Content,
}

/// The scopes in which two owners give one id to different things. The same thing twice is a copy, and no clash.
pub(super) fn collisions<'a, Scope: Copy + Eq + Hash, Content: Copy + Eq>(
    claims: impl Iterator<Item = IdUse<'a, Scope, Content>>,
) -> HashSet<Scope> {
    let mut firsts = HashMap::new();
    let clash = |IdUse {
                     scope,
                     id,
                     owner,
                     content,
                 }: IdUse<'a, Scope, Content>| {
        let (first_owner, first_content) = *firsts.entry((scope, id)).or_insert((owner, content));
        (first_owner != owner && first_content != content).then_some(scope)
    };
    claims.filter_map(clash).collect()
}

pub(super) fn qualified(owner: &str, id: &str) -> String {
    format!("{owner}/{id}")
}

/// Wherever the ids of questions clash, puts each passage's owner before its ids. Scopes lie within a split.
pub(super) fn disambiguate(passages: &mut [Passage], owners: &[String], is_by_level: bool) {
    if owners.iter().all(|owner| *owner == owners[0]) {
        return;
    }
    let scopes: Vec<_> = passages
        .iter()
        .map(|passage| (passage.split, passage.level.clone().filter(|_| is_by_level)))
        .collect();
    let claims = passages
        .iter()
        .zip(owners)
        .zip(&scopes)
        .flat_map(|((passage, owner), scope)| {
            let questions = passage.questions.iter();
            questions.map(move |asked| IdUse {
                scope,
                id: &asked.id,
                owner,
                content: (&passage.text, &asked.text, &asked.options),
            })
        });
    let clashes = collisions(claims);
    for ((passage, owner), _) in passages
        .iter_mut()
        .zip(owners)
        .zip(&scopes)
        .filter(|(_, scope)| clashes.contains(scope))
    {
        let ids = passage
            .questions
            .iter_mut()
            .map(|asked| &mut asked.id)
            .chain([&mut passage.id]);
        ids.for_each(|id| *id = qualified(owner, id));
    }
}
