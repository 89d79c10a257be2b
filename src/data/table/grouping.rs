//! Rows -> passages with their questions.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use indexmap::IndexMap;

use super::Draft;
use super::empty_passages::{self, EmptyPassage};
use crate::Problem;
use crate::base::fingerprint;
use crate::data::ids::{IdUse, collisions, qualified};
use crate::data::remarks::{RejectReason, Rejected};
use crate::data::rows::Place;
use crate::data::{Passage, Remarks};

pub(super) fn passages(
    mut drafts: Vec<Draft<'_>>,
    ids_may_be_of_passages: bool,
    empty_passage: Option<EmptyPassage>,
    remarks: &mut Remarks,
) -> Vec<Passage> {
    if empty_passage == Some(EmptyPassage::Above) {
        empty_passages::fill_from_above(&mut drafts, remarks);
    }
    if ids_may_be_of_passages && are_ids_of_passages(&drafts) {
        drafts
            .iter_mut()
            .for_each(|draft| draft.passage_id = draft.id.take());
    }
    drop_repeating_ids(&mut drafts, remarks);
    disambiguate_by_file(&mut drafts, remarks);
    empty_passages::reject(&mut drafts, empty_passage, remarks);
    let mut passages = IndexMap::<_, (Passage, Place)>::new();
    let mut question_ids = HashMap::new();
    for (position, draft) in drafts.into_iter().enumerate() {
        let scope = (draft.split, &draft.file.level);
        let id = passage_id(&draft);
        let text = draft.passage.unwrap_or_default();
        let content = draft
            .id
            .as_ref()
            .map(|_| fingerprint::hash(&(&id, &draft.question, &draft.options.texts)));
        if let Some((id, (first, known))) = draft
            .id
            .as_ref()
            .and_then(|id| Some((id, question_ids.get(&(scope, id.clone()))?)))
        {
            let problem =
                Problem::new(format!("the id `{id}` is also that of {first}")).at(&draft.place);
            let hint =
                "give it another, or leave the ids out with `--column id=` or `columns.id = \"\"`";
            remarks.rejected.push(match *known == content {
                true => problem.hint("remove the copy").into(),
                false => Rejected::question(problem.hint(hint), RejectReason::TakenId),
            });
            continue;
        }
        let new = || {
            (
                Passage {
                    split: draft.split,
                    ..Passage::in_file(id.clone(), String::new(), draft.file)
                },
                draft.place.clone(),
            )
        };
        let (passage, first) = passages.entry((scope, id.clone())).or_insert_with(new);
        if passage.text.trim().is_empty() {
            passage.text = text;
        } else if !text.trim().is_empty() && text.trim() != passage.text.trim() {
            let problem = Problem::new(format!("the passage `{id}` has another text at {first}"))
                .at(&draft.place);
            let hint = "make them the same, or leave the ids out with `--column passage_id=` or `columns.passage_id = \"\"`";
            remarks.rejected.push(Rejected::question(
                problem.hint(hint),
                RejectReason::TakenId,
            ));
            continue;
        }
        passage.groups.extend(draft.group);
        let question = passage.ask_numbered(
            passage.questions.len(),
            draft.question,
            draft.options.texts,
            draft.label,
            &draft.place,
        );
        question.tags = draft.tags;
        question.position = position;
        if let Some(id) = draft.id {
            question.id.clone_from(&id);
            question_ids.insert((scope, id), (draft.place, content));
        }
    }
    passages.into_values().map(|(passage, _)| passage).collect()
}

/// From the content where the table gives none, so that no id or split depends on the order of the rows.
fn passage_id(draft: &Draft<'_>) -> String {
    match (
        &draft.passage_id,
        draft.passage.as_deref().unwrap_or_default().trim(),
    ) {
        (Some(id), _) => id.clone(),
        (None, "") => draft
            .id
            .clone()
            .unwrap_or_else(|| fingerprint::hash(&(&draft.question, &draft.options.texts))),
        (None, text) => fingerprint::hash(&text),
    }
}

/// An `id` that comes again with the same passage and another question is the passage's.
fn are_ids_of_passages(drafts: &[Draft<'_>]) -> bool {
    let mut first = HashMap::new();
    drafts
        .iter()
        .filter(|draft| draft.id.is_some())
        .any(|draft| {
            let other = *first.entry((draft.split, &draft.id)).or_insert(draft);
            let has_passage = other.passage.as_ref().is_some_and(|text| !text.is_empty());
            has_passage && other.passage == draft.passage && other.question != draft.question
        })
}

/// A number that starts again with each passage, topic or exam is no id.
fn drop_repeating_ids(drafts: &mut [Draft<'_>], remarks: &mut Remarks) {
    for rows in drafts.chunk_by_mut(|a, b| std::ptr::eq(a.file, b.file)) {
        let file = rows[0].file.path.display();
        let questions = rows.iter().filter_map(|draft| {
            let id = (draft.split, draft.id.as_ref()?);
            Some((id, (&draft.question, &draft.options.texts)))
        });
        if are_reused(questions.collect()) {
            remarks
                .notes
                .push(format!("{file}: the ids repeat, so they are not used"));
            rows.iter_mut().for_each(|draft| draft.id = None);
        }
        let passages = rows.iter().filter_map(|draft| {
            let id = (draft.split, draft.passage_id.as_ref()?);
            Some((id, draft.passage.as_deref()?.trim()))
        });
        let passages: HashSet<_> = passages.collect();
        // An empty passage has only its id to go by.
        if passages.iter().all(|(_, text)| !text.is_empty()) && are_reused(passages) {
            remarks.notes.push(format!(
                "{file}: the passages' ids repeat, so they are not used"
            ));
            rows.iter_mut().for_each(|draft| draft.passage_id = None);
        }
    }
}

/// Whether too many things have an earlier one's id for that to be a slip.
fn are_reused<Id: Eq + Hash, Content>(uses: HashSet<(Id, Content)>) -> bool {
    let ids: HashSet<_> = uses.iter().map(|(id, _)| id).collect();
    uses.len() - ids.len() >= uses.len().div_ceil(4).max(2)
}

/// Where files count their own ids, each file's name goes before them.
fn disambiguate_by_file(drafts: &mut [Draft<'_>], remarks: &mut Remarks) {
    if drafts
        .iter()
        .all(|draft| std::ptr::eq(draft.file, drafts[0].file))
    {
        return;
    }
    let owners: Vec<_> = drafts.iter().map(|draft| draft.file.title()).collect();
    let scopes: Vec<_> = drafts
        .iter()
        .map(|draft| (draft.split, draft.file.level.clone()))
        .collect();
    let claims = || drafts.iter().zip(&owners).zip(&scopes);
    let of_questions = collisions(claims().filter_map(|((draft, owner), scope)| {
        Some(IdUse {
            scope,
            id: draft.id.as_ref()?,
            owner,
            content: (&draft.passage, &draft.question, &draft.options.texts),
        })
    }));
    let of_passages = collisions(claims().filter_map(|((draft, owner), scope)| {
        let content = draft
            .passage
            .as_deref()
            .map(str::trim)
            .filter(|text| !text.is_empty())?;
        Some(IdUse {
            scope,
            id: draft.passage_id.as_ref()?,
            owner,
            content,
        })
    }));
    if !of_questions.is_empty() || !of_passages.is_empty() {
        remarks
            .notes
            .push("ids repeat between files, so each starts with its file's name".to_owned());
    }
    for ((draft, owner), scope) in drafts.iter_mut().zip(&owners).zip(&scopes) {
        for (id, clashes) in [
            (&mut draft.id, &of_questions),
            (&mut draft.passage_id, &of_passages),
        ] {
            id.iter_mut()
                .filter(|_| clashes.contains(scope))
                .for_each(|id| *id = qualified(owner, id));
        }
    }
}
