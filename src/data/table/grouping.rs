//! Rows -> passages with their questions.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::Draft;
use crate::data::{Passage, Remarks};
use crate::rows::Place;
use crate::{Problem, fingerprint};

pub(super) fn passages(
    mut drafts: Vec<Draft<'_>>,
    ids_may_be_of_passages: bool,
    remarks: &mut Remarks,
) -> Vec<Passage> {
    if ids_may_be_of_passages && are_ids_of_passages(&drafts) {
        drafts.iter_mut().for_each(|draft| draft.passage_id = draft.id.take());
    }
    warn_of_missing_passages(&drafts, remarks);
    let (mut passages, mut question_ids) = (IndexMap::<_, (Passage, Place)>::new(), HashMap::new());
    for (position, draft) in drafts.into_iter().enumerate() {
        let (scope, id, text) =
            ((draft.split, &draft.file.level), passage_id(&draft), draft.passage.unwrap_or_default());
        if let Some((id, first)) = draft.id.as_ref().and_then(|id| Some((id, question_ids.get(&(scope, id.clone()))?)))
        {
            let problem = Problem::new(format!("the id `{id}` is also that of {first}")).at(&draft.place);
            remarks.reject(problem.hint("remove the copy, or set `columns.id` to another column or to \"\""));
            continue;
        }
        let new = || {
            (
                Passage { split: draft.split, ..Passage::found(id.clone(), String::new(), draft.file) },
                draft.place.clone(),
            )
        };
        let (passage, first) = passages.entry((scope, id.clone())).or_insert_with(new);
        if passage.text.trim().is_empty() {
            passage.text = text;
        } else if !text.trim().is_empty() && text.trim() != passage.text.trim() {
            let problem = Problem::new(format!("the passage `{id}` has another text at {first}")).at(&draft.place);
            remarks
                .reject(problem.hint("make them the same, or set `columns.passage_id` to another column or to \"\""));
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
        (question.tags, question.position) = (draft.tags, position);
        if let Some(id) = draft.id {
            question.id.clone_from(&id);
            question_ids.insert((scope, id), draft.place);
        }
    }
    passages.into_values().map(|(passage, _)| passage).collect()
}

/// From the content where the table gives none, so that no id or split depends on the order of the rows.
fn passage_id(draft: &Draft<'_>) -> String {
    match (&draft.passage_id, draft.passage.as_deref().unwrap_or_default().trim()) {
        (Some(id), _) => id.clone(),
        (None, "") => draft.id.clone().unwrap_or_else(|| fingerprint::of(&(&draft.question, &draft.options.texts))),
        (None, text) => fingerprint::of(&text),
    }
}

/// An `id` that comes again with the same passage and another question is the passage's.
fn are_ids_of_passages(drafts: &[Draft<'_>]) -> bool {
    let mut first = HashMap::new();
    drafts.iter().filter(|draft| draft.id.is_some()).any(|draft| {
        let other = *first.entry((draft.split, &draft.id)).or_insert(draft);
        let has_passage = other.passage.as_ref().is_some_and(|text| !text.is_empty());
        has_passage && other.passage == draft.passage && other.question != draft.question
    })
}

/// A spreadsheet's merged cells leave the passage in the first of its rows alone.
fn warn_of_missing_passages(drafts: &[Draft<'_>], remarks: &mut Remarks) {
    let is_empty = |draft: &&Draft<'_>| draft.passage.as_ref().is_some_and(|text| text.trim().is_empty());
    let told: HashSet<_> =
        drafts.iter().filter(|draft| !is_empty(draft)).filter_map(|draft| draft.passage_id.as_ref()).collect();
    let missing: Vec<_> = drafts
        .iter()
        .filter(is_empty)
        .filter(|draft| draft.passage_id.as_ref().is_none_or(|id| !told.contains(id)))
        .collect();
    if let Some(first) = missing.first() {
        remarks.warn(format!(
            "the passage is empty in {} of {} records, starting at {}; if they go on from the row above, repeat it or add a `passage_id` column",
            missing.len(),
            drafts.len(),
            first.place
        ));
    }
}
