//! DREAM's format: a JSON list of `[turns, questions, id]`.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::data_file::DataFile;
use super::location::Location;
use super::race::option_texts;
use super::rows::{self, Place, string_of, text_of};
use super::{Passage, Remarks, Source, ids};
use crate::base::files;
use crate::{Component, Problem, Result};

/// DREAM's dialogues. The turns become the lines of the passage.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dream {
    /// The folder that holds `train.json`, `dev.json` and `test.json`; one file; or `{ train = "...", dev = "..." }`.
    path: Location,
}

impl Component for Dream {}

#[derive(Deserialize)]
#[serde(expecting = "a dialogue in DREAM's format: [turns, questions, id]")]
struct Dialogue(Vec<String>, Vec<RawQuestion>, Value);

#[derive(Deserialize)]
struct RawQuestion {
    question: String,
    choice: Vec<Value>,
    #[serde(default)]
    answer: Value,
}

impl Source for Dream {
    fn read(&self, remarks: &mut Remarks) -> Result<Vec<Passage>> {
        read_files(&self.path.files(&["json"], remarks)?, remarks)
    }
}

pub(super) fn read_files(files: &[DataFile], remarks: &mut Remarks) -> Result<Vec<Passage>> {
    let mut passages = Vec::new();
    let mut owners = Vec::new();
    let mut places = Vec::new();
    for file in files {
        let text = files::read_text(&file.path, rows::MAX_FILE_BYTES)?;
        for (line, written) in rows::array_items(&file.path, &text)? {
            let place = Place {
                file: file.path.as_path().into(),
                line,
            };
            let dialogue = rows::check_size(written.len(), &place).and_then(|()| {
                serde_json::from_str(written)
                    .map_err(|error| files::json_problem(&file.path, line - 1, &error))
            });
            match dialogue.map(|dialogue| passage(dialogue, file, &place, remarks)) {
                Ok(passage) => {
                    passages.push(passage);
                    owners.push(file.title());
                    places.push(place);
                }
                Err(problem) => remarks.reject(problem),
            }
        }
    }
    ids::disambiguate(&mut passages, &owners, true);
    let mut seen = HashSet::new();
    let mut places = places.into_iter();
    passages.retain(|passage| {
        let place = places.next().expect("each passage has one");
        let is_first = seen.insert((passage.split, passage.level.clone(), passage.id.clone()));
        if !is_first {
            remarks.reject(
                Problem::new(format!("another dialogue has the id `{}`", passage.id)).at(place),
            );
        }
        is_first
    });
    super::option_prefixes::remove(&mut passages, remarks);
    Ok(passages)
}

fn passage(dialogue: Dialogue, file: &DataFile, place: &Place, remarks: &mut Remarks) -> Passage {
    let Dialogue(turns, questions, id) = dialogue;
    let id = string_of(&id).unwrap_or_else(|| place.line.to_string());
    let mut passage = Passage::in_file(id, turns.join("\n"), file);
    for (index, asked) in questions.into_iter().enumerate() {
        let number = index + 1;
        let answer = text_of(&asked.answer).unwrap_or_default();
        match option_texts(&asked.choice, number, place) {
            Ok(options) => match options
                .iter()
                .position(|option| option.trim() == answer.trim())
            {
                None if !answer.is_empty() => {
                    let message = format!(
                        "question {number} has the answer {answer:?}, which is outside its options"
                    );
                    remarks.reject(Problem::new(message).at(place));
                }
                label => _ = passage.ask_numbered(index, asked.question, options, label, place),
            },
            Err(rejected) => remarks.rejected.push(rejected),
        }
    }
    passage
}
