//! RACE's format: a folder of JSON files, one for each passage.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;
use std::path::Path;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::data_file::DataFile;
use super::folder::{NO_SPLIT, skip_files, walk};
use super::remarks::{RejectReason, Rejected};
use super::rows::{Place, string_of, strings_of};
use super::{Passage, Remarks, Source, letter_index};
use crate::base::files::{self, MAX_RECORD_BYTES};
use crate::{Component, Error, Problem, Result, SpecPath};

/// RACE's folders (`train/middle/N.txt`) or RACE-C's (`train/N.txt`).
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Race {
    /// The folder that holds `train`, `dev` and `test`.
    pub path: SpecPath,
    /// Read only this folder of each split, such as `middle` or `high`.
    pub level: Option<String>,
}

impl Component for Race {}

#[derive(Deserialize, Serialize)]
#[serde(
    expecting = "one passage in RACE's format: `article`, `questions`, `options` and `answers`"
)]
pub(super) struct Record {
    pub id: Option<Value>,
    pub article: String,
    pub questions: Vec<String>,
    pub options: Vec<Vec<Value>>,
    pub answers: Option<Vec<Value>>,
    /// What a table can say and RACE's own files don't, one entry for each question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub question_ids: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
}

impl Source for Race {
    fn read(&self, remarks: &mut Remarks) -> Result<Vec<Passage>> {
        Ok(read_files(&self.find(remarks)?, remarks))
    }
}

impl Race {
    fn find(&self, remarks: &mut Remarks) -> Result<Vec<DataFile>> {
        let mut found = walk(&self.path, &["txt", "json"], remarks)?;
        // Beside split folders, a file of notes is no passage.
        if found
            .iter()
            .any(|entry| !entry.is_file && entry.split.is_some())
        {
            skip_files(&mut found, |entry| entry.split.is_none(), NO_SPLIT, remarks);
            found.retain(|entry| entry.split.is_some());
        }
        if let Some(level) = &self.level {
            let levels: BTreeSet<_> = found
                .iter()
                .filter_map(|entry| entry.level.as_deref())
                .collect();
            if !levels.contains(level.as_str()) {
                let problem =
                    Problem::new(format!("{} has no level `{level}`", self.path.display()));
                return Err(problem.suggest(level, levels).into());
            }
            found.retain(|entry| entry.level.as_ref() == Some(level));
        }
        let (files, folders): (Vec<_>, Vec<_>) = found.into_iter().partition(|entry| entry.is_file);
        remarks
            .files
            .extend(files.iter().map(|file| file.path.clone()));
        let filled: BTreeSet<_> = files.iter().map(|file| file.split).collect();
        let (place, what) = match folders
            .iter()
            .find(|folder| folder.split.is_some() && !filled.contains(&folder.split))
        {
            Some(DataFile {
                path,
                split: Some(split),
                ..
            }) => (path.as_path(), format!("the {split} split")),
            _ if files.is_empty() => (&*self.path, "the folder".to_owned()),
            _ => return Ok(files),
        };
        let problem = Problem::in_file(place, format!("{what} is empty: it holds no passages"));
        Err(problem
            .hint(
                "expected files such as train/middle/1.txt, dev/middle/2.txt and test/middle/3.txt",
            )
            .into())
    }
}

pub(super) fn read_files(files: &[DataFile], remarks: &mut Remarks) -> Vec<Passage> {
    let results: Vec<_> = files.par_iter().map(read_file).collect();
    let mut first_with_id = HashMap::new();
    let mut passages = Vec::new();
    for (file, (passage, rejected)) in files.iter().zip(results) {
        remarks.rejected.extend(rejected);
        let Some(passage) = passage else { continue };
        let first = *first_with_id
            .entry((passage.split, &file.level, passage.id.clone()))
            .or_insert(&file.path);
        if first == &file.path {
            passages.push(passage);
        } else {
            let message = format!(
                "the id `{}` is also that of {}",
                passage.id,
                first.display()
            );
            let problem = Problem::in_file(&file.path, message)
                .hint("remove the copy, or give it another `id`");
            remarks.rejected.push(Rejected {
                problem,
                flaw: RejectReason::Other,
                questions: passage.questions.len(),
            });
        }
    }
    super::option_prefixes::remove(&mut passages, remarks);
    passages
}

fn read_file(file: &DataFile) -> (Option<Passage>, Vec<Rejected>) {
    let record: Record = match files::read_json(&file.path, MAX_RECORD_BYTES) {
        Ok(record) => record,
        Err(Error::Input(problems)) => {
            return (None, problems.into_iter().map(Into::into).collect());
        }
        Err(other) => return (None, vec![Problem::unreadable(&file.path, other).into()]),
    };
    let count = record.questions.len();
    let answers = record.answers.unwrap_or_else(|| vec![Value::Null; count]);
    if record.options.len() != count || answers.len() != count {
        return (
            None,
            vec![Rejected::mismatch(
                count,
                record.options.len(),
                answers.len(),
                file.path.display(),
            )],
        );
    }
    let file_name = || {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        format!("{}{name}", file.level.as_deref().unwrap_or_default())
    };
    let id = record
        .id
        .as_ref()
        .and_then(string_of)
        .unwrap_or_else(file_name);
    let mut passage = Passage {
        groups: record.groups,
        ..Passage::in_file(id, record.article, file)
    };
    let place = Place {
        file: file.path.as_path().into(),
        line: 1,
    };
    let mut rejected = Vec::new();
    for (index, (text, (options, answer))) in record
        .questions
        .into_iter()
        .zip(record.options.iter().zip(answers))
        .enumerate()
    {
        match answered(&file.path, index + 1, options, &answer) {
            Ok((options, label)) => {
                let question = passage.ask_numbered(index, text, options, label, &place);
                record
                    .question_ids
                    .get(index)
                    .into_iter()
                    .for_each(|id| question.id.clone_from(id));
                question.tags = record.tags.get(index).cloned().unwrap_or_default();
            }
            Err(flawed) => rejected.push(flawed),
        }
    }
    (Some(passage), rejected)
}

fn answered(
    path: &Path,
    number: usize,
    options: &[Value],
    answer: &Value,
) -> Result<(Vec<String>, Option<usize>), Rejected> {
    let options = option_texts(options, number, path.display())?;
    let count = options.len();
    let label = answer.as_str().and_then(letter_index);
    // Past Z there are no letters.
    let label = label.or(answer
        .as_u64()
        .filter(|&index| index >= 26)
        .and_then(|index| index.try_into().ok()));
    if label.is_none_or(|label| label >= count) && !answer.is_null() {
        let problem = Problem::in_file(
            path,
            format!("the answer {answer} to question {number} is outside its {count} options"),
        );
        return Err(problem
            .hint("an answer is an option's letter, starting from \"A\"")
            .into());
    }
    Ok((options, label))
}

/// The options of the question with this number, which must be two or more texts.
pub(super) fn option_texts(
    options: &[Value],
    number: usize,
    place: impl Display,
) -> Result<Vec<String>, Rejected> {
    strings_of(options)
        .filter(|texts| texts.len() >= 2)
        .ok_or_else(|| {
            let problem = Problem::new(format!(
                "question {number} needs two or more options, each of them text"
            ));
            Rejected::question(problem.at(place), RejectReason::TooFewOptions)
        })
}
