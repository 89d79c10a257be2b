//! The evaluated questions, stored once for all the trials that answer them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;

use super::{QUESTIONS, Store};
use crate::base::files;
use crate::data::{Passage, Question, Set, Sets, Split};
use crate::{Problem, Result};

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    split: Split,
    text: &'a str,
    questions: &'a [Question],
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    groups: &'a BTreeSet<String>,
}

impl Store {
    pub(super) fn questions_file(&self, hash: &str) -> PathBuf {
        self.root.join(QUESTIONS).join(format!("{hash}.jsonl"))
    }

    pub fn questions(&self, hash: &str) -> Result<Vec<Passage>> {
        let path = self.questions_file(hash);
        let passages = files::read_json_lines(&path)
            .map(|lines| Vec::from_iter(lines.into_iter().map(|(_, passage)| passage)));
        passages
            .ok()
            .filter(|passages| Set::hash_of_evaluated(passages) == hash)
            .ok_or_else(|| {
                let message = format!(
                    "{} is {}",
                    path.display(),
                    if path.exists() { "damaged" } else { "missing" }
                );
                Problem::new(message)
                    .hint("run the spec again, which stores its questions anew")
                    .into()
            })
    }

    /// The dev and test questions of a record's `questions`.
    pub fn sets(&self, hashes: &IndexMap<String, String>) -> Result<Sets> {
        let read = |(name, hash): (&String, &String)| {
            Ok((
                name.clone(),
                Set::stored(hash, self.questions(hash)?).into(),
            ))
        };
        hashes.iter().map(read).collect()
    }

    /// Whole or not.
    pub fn has_questions(&self, set: &Set) -> bool {
        self.questions_file(&set.evaluated).exists()
    }

    pub fn keep_questions(&self, set: &Set) -> Result<()> {
        if self.questions(&set.evaluated).is_ok() {
            return Ok(());
        }
        let passages = [Split::Dev, Split::Test].map(|split| (split, set.source_passages(split)));
        let lines = passages.iter().flat_map(|(split, passages)| {
            passages.iter().map(|passage| Line {
                id: &passage.id,
                split: *split,
                text: &passage.text,
                questions: &passage.questions,
                groups: &passage.groups,
            })
        });
        files::write_json_lines(&self.questions_file(&set.evaluated), lines)
    }
}
