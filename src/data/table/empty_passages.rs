//! Rows whose passage is empty, as a spreadsheet's merged cells leave all but the first.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Draft, in_file_order};
use crate::Problem;
use crate::data::Remarks;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EmptyPassage {
    Above,
    None,
}

/// Gives each such row the passage of the row before it, unless their ids differ.
pub(super) fn fill_from_above(drafts: &mut [Draft<'_>], remarks: &Remarks) {
    let bad_rows: BTreeSet<_> = remarks
        .rejected
        .iter()
        .map(|rejected| in_file_order(&rejected.problem))
        .collect();
    for index in 1..drafts.len() {
        let [above, draft] = &mut drafts[index - 1..=index] else {
            continue;
        };
        let has_other_id = draft.passage_id.is_some() && draft.passage_id != above.passage_id;
        if has_passage(draft) || has_other_id || draft.place.file != above.place.file {
            continue;
        }
        // A bad record between the two may have started another passage.
        let file = draft.place.file.display().to_string();
        if bad_rows
            .range((file.clone(), above.place.line)..(file, draft.place.line))
            .next()
            .is_none()
        {
            draft.passage.clone_from(&above.passage);
            draft.passage_id.clone_from(&above.passage_id);
        }
    }
}

/// Rejects the rows that no `passage_id` gives a passage, in the files whose other rows have one.
pub(super) fn reject(
    drafts: &mut Vec<Draft<'_>>,
    given: Option<EmptyPassage>,
    remarks: &mut Remarks,
) {
    let hint = match given {
        Some(EmptyPassage::None) => return,
        Some(EmptyPassage::Above) => {
            "the row above is missing, is a bad record, or has another `passage_id`"
        }
        None => {
            "if it is that of the row above, as merged cells leave it, say `empty_passage = \"above\"` in the set, or \
            `--empty-passage above`; if such questions have no passage, say `none` there"
        }
    };
    if drafts.iter().all(has_passage) {
        return;
    }
    let scoped_id = |draft: &Draft<'_>| {
        Some((
            draft.split,
            draft.file.level.clone(),
            draft.passage_id.clone()?,
        ))
    };
    let filled = || drafts.iter().filter(|draft| has_passage(draft));
    let files: HashSet<_> = filled().map(|draft| draft.place.file.clone()).collect();
    let ids: HashSet<_> = filled().filter_map(scoped_id).collect();
    let lacks_passage = |draft: &mut Draft<'_>| {
        !has_passage(draft)
            && files.contains(&draft.place.file)
            && scoped_id(draft).is_none_or(|id| !ids.contains(&id))
    };
    for draft in drafts.extract_if(.., lacks_passage) {
        let problem = Problem::new("the passage is empty, though other records have one");
        remarks.reject(problem.at(&draft.place).hint(hint));
    }
}

fn has_passage(draft: &Draft<'_>) -> bool {
    draft
        .passage
        .as_ref()
        .is_some_and(|text| !text.trim().is_empty())
}
