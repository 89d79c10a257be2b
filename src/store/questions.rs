//! The evaluated questions, stored once for all the trials that answer them.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;

use super::{QUESTIONS, Store};
use crate::data::{Passage, Question, Set, Sets, Split};
use crate::{Result, files};

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    split: Split,
    text: &'a str,
    questions: &'a [Question],
}

impl Store {
    pub(super) fn questions_file(&self, hash: &str) -> PathBuf {
        self.root.join(QUESTIONS).join(format!("{hash}.jsonl"))
    }

    pub fn questions(&self, hash: &str) -> Result<Vec<Passage>> {
        Ok(files::read_json_lines(&self.questions_file(hash))?.into_iter().map(|(_, passage)| passage).collect())
    }

    /// The dev and test questions of a record's `questions`.
    pub fn sets(&self, hashes: &IndexMap<String, String>) -> Result<Sets> {
        let read =
            |(name, hash): (&String, &String)| Ok((name.clone(), Set::stored(hash, self.questions(hash)?).into()));
        hashes.iter().map(read).collect()
    }

    pub fn keep_questions(&self, set: &Set) -> Result<()> {
        let path = self.questions_file(&set.evaluated);
        if path.exists() {
            return Ok(());
        }
        let lines = [Split::Dev, Split::Test].into_iter().flat_map(|split| {
            set.passages(split).into_iter().map(move |passage| Line {
                id: &passage.id,
                split,
                text: &passage.text,
                questions: &passage.questions,
            })
        });
        files::write_json_lines(&path, lines)
    }
}
