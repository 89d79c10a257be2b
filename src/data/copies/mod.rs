//! What counts as a copy. Splitting, leakage, pooling, shots and the interval's clusters all go by this.
//!
//! `docs/methods.md` gives the rules.

mod similarity;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;
use rayon::prelude::*;

use self::similarity::Text;
use super::group::group_by;
use super::words::hash;
use super::{Example, Passage, Question};

/// What can be a copy: a passage with its questions, or one question that stands alone.
#[derive(Clone, Copy)]
pub(crate) struct Unit<'a> {
    pub passage: &'a Passage,
    pub questions: &'a [Question],
    stands_alone: bool,
}

/// Which of some units copy which. They are known by their indices.
pub(crate) struct Copies {
    /// By unit, the index of its text. Exact copies share one.
    texts: Vec<usize>,
    /// By text, its near copies, each with how much of the shorter one they share.
    near: Vec<Vec<(usize, f64)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Match {
    pub unit: usize,
    pub is_exact: bool,
    pub share: f64,
}

impl Passage {
    pub(crate) fn units(&self) -> Vec<Unit<'_>> {
        let stands_alone = !self.text.contains(char::is_alphanumeric);
        let unit = |questions| Unit {
            passage: self,
            questions,
            stands_alone,
        };
        if stands_alone {
            self.questions.chunks(1).map(unit).collect()
        } else {
            vec![unit(&self.questions)]
        }
    }

    /// The same for exact copies.
    pub(crate) fn signature(&self) -> u64 {
        hash(&self.units().iter().map(Unit::tokens).collect::<Vec<_>>())
    }
}

/// For each example, what its exact copies have too.
pub(crate) fn question_signatures(examples: &[Example]) -> Vec<u64> {
    let of_passage = |examples: &&[Example]| {
        let passage = hash(&tokens::from_text(&examples[0].passage().text));
        let signature =
            |example: &Example| hash(&(passage, tokens::from_question(example.question())));
        examples.iter().map(signature).collect::<Vec<_>>()
    };
    Example::by_passage(examples)
        .collect::<Vec<_>>()
        .par_iter()
        .flat_map_iter(of_passage)
        .collect()
}

impl Unit<'_> {
    /// Its passage's or, if it stands alone among others, its question's.
    pub fn id(&self) -> &str {
        if self.questions.len() < self.passage.questions.len() {
            &self.questions[0].id
        } else {
            &self.passage.id
        }
    }

    fn tokens(&self) -> Vec<u64> {
        if self.stands_alone {
            tokens::from_question(&self.questions[0])
        } else {
            tokens::from_text(&self.passage.text)
        }
    }
}

impl Copies {
    pub fn find(units: &[Unit<'_>]) -> Self {
        let tokens: Vec<_> = units
            .par_iter()
            .map(Unit::tokens)
            .map(|tokens| (hash(&tokens), tokens))
            .collect();
        let mut distinct = IndexMap::new();
        let mut texts = Vec::with_capacity(units.len());
        for (&unit, (signature, tokens)) in units.iter().zip(tokens) {
            let entry = distinct.entry(signature);
            texts.push(entry.index());
            entry
                .or_insert_with(|| Text {
                    tokens,
                    units: Vec::new(),
                })
                .units
                .push(unit);
        }
        let distinct: Vec<_> = distinct.into_values().collect();
        let mut near = vec![Vec::new(); distinct.len()];
        for (a, b, share) in similarity::near_copies(&distinct) {
            near[a].push((b, share));
            near[b].push((a, share));
        }
        Self { texts, near }
    }

    /// For each of the `units`, its closest copy among the `others`.
    pub fn closest(
        &self,
        units: Range<usize>,
        others: impl Iterator<Item = usize>,
    ) -> Vec<Option<Match>> {
        let mut holders = HashMap::new();
        for other in others {
            holders.entry(self.texts[other]).or_insert(other);
        }
        let closest = |&text: &usize| {
            let found = |&(text, share): &(usize, f64)| {
                Some(Match {
                    unit: *holders.get(&text)?,
                    is_exact: false,
                    share,
                })
            };
            let exact = holders.get(&text).map(|&unit| Match {
                unit,
                is_exact: true,
                share: 1.0,
            });
            exact.or_else(|| {
                self.near[text]
                    .iter()
                    .filter_map(found)
                    .max_by(|a, b| a.share.total_cmp(&b.share))
            })
        };
        self.texts[units].iter().map(closest).collect()
    }

    /// By unit, a number that it shares with its copies, and with theirs.
    pub fn families(&self) -> Vec<usize> {
        let links = |text: usize| {
            self.near[text]
                .iter()
                .map(move |&(other, _)| (text.min(other), text.max(other)))
        };
        let mut families = vec![0; self.near.len()];
        for (family, texts) in connected(self.near.len(), links).into_iter().enumerate() {
            texts.into_iter().for_each(|text| families[text] = family);
        }
        self.texts.iter().map(|&text| families[text]).collect()
    }
}

/// The items `0..count`, in groups that shared keys hold together. Groups and their members are in order.
pub(crate) fn connected<Keys>(count: usize, keys: impl Fn(usize) -> Keys) -> Vec<Vec<usize>>
where
    Keys: IntoIterator<Item: Eq + std::hash::Hash>,
{
    fn root(parents: &mut [usize], mut item: usize) -> usize {
        while parents[item] != item {
            parents[item] = parents[parents[item]];
            item = parents[item];
        }
        item
    }
    let mut parents: Vec<_> = (0..count).collect();
    let mut first_holders = HashMap::new();
    for item in 0..count {
        for key in keys(item) {
            let other = root(&mut parents, *first_holders.entry(key).or_insert(item));
            let own = root(&mut parents, item);
            parents[own.max(other)] = own.min(other);
        }
    }
    group_by(0..count, |&item| root(&mut parents, item))
        .into_values()
        .collect()
}
