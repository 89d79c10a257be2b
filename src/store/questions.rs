//! The evaluated questions, stored once for all the trials that answer them.

use serde::Serialize;

use super::{QUESTIONS, Store};
use crate::data::{Example, Question, Set, Split};
use crate::{Result, files};

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    split: Split,
    text: &'a str,
    questions: &'a [Question],
}

impl Store {
    pub fn keep_questions(&self, set: &Set) -> Result<()> {
        let path = self.root.join(QUESTIONS).join(format!("{}.jsonl", set.fingerprint));
        if path.exists() {
            return Ok(());
        }
        let lines = [Split::Dev, Split::Test].into_iter().flat_map(|split| {
            Example::by_passage(set.split(split)).map(move |examples| {
                let passage = examples[0].passage();
                Line { id: &passage.id, split, text: &passage.text, questions: &passage.questions }
            })
        });
        files::write_json_lines(&path, lines)
    }
}
