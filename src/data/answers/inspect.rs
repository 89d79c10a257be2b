//! The logs of Inspect: one JSON document, or an `.eval` archive with one for each sample.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use regex::regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use zip::ZipArchive;

use super::columns::Columns;
use super::content::Content;
use super::record::{Log, Record};
use super::scoring::{self, Chosen};
use super::{choice, document};
use crate::base::files::{self, MIB};
use crate::data::letter_index;
use crate::data::prediction::NO_ANSWER;
use crate::data::rows::{MAX_FILE_BYTES, string_of, strings_of};
use crate::{Problem, Result};

/// The scorer of `multiple_choice`, whose `answer` is the option that was chosen.
const CHOICE: &str = "choice";
const HEADER: &str = "header.json";
const MAX_ENTRY_BYTES: u64 = 256 * MIB;

#[derive(Deserialize)]
struct EvalLog {
    status: Option<String>,
    eval: Eval,
    #[serde(default)]
    results: Value,
    samples: Option<Vec<Sample>>,
}

#[derive(Deserialize)]
struct Eval {
    task: Option<String>,
    model: Option<String>,
    #[serde(default)]
    config: Value,
}

#[derive(Deserialize)]
struct Sample {
    id: Value,
    epoch: Option<u64>,
    input: Value,
    choices: Option<Vec<Value>>,
    target: Value,
    scores: Option<IndexMap<String, Score>>,
    metadata: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Score {
    value: Value,
    answer: Option<String>,
}

pub(super) fn is_log(path: &Path) -> bool {
    let start =
        regex!(r#"\A\s*\{\s*(?:"(?:version|status)"\s*:\s*"?\w+"?\s*,\s*)*"eval"\s*:\s*\{"#);
    files::extension(path) == "eval" || document::starts_with(path, start)
}

pub(super) fn log(path: &Path, columns: &Columns) -> Result<Log> {
    let log = match files::extension(path).as_str() {
        "eval" => Archive::open(path)?.log()?,
        _ => document::read(path)?,
    };
    Ok(log
        .answers(columns)
        .map_err(|problem| problem.at(path.display()))?)
}

fn unfinished(status: &str) -> Problem {
    Problem::new(format!(
        "the evaluation did not finish: its status is `{status}`"
    ))
    .hint("finish it with `inspect eval-retry`, and use only the new log")
}

impl EvalLog {
    fn answers(self, columns: &Columns) -> Result<Log, Problem> {
        if let Some(status) = self.status.filter(|status| status != "success") {
            return Err(unfinished(&status));
        }
        let mut samples = self.samples.unwrap_or_default();
        samples.sort_by_key(|sample| sample.epoch);
        if samples.is_empty() {
            return Err(
                Problem::new("the log has no samples").hint("evaluate without `--no-log-samples`")
            );
        }
        let scores = samples
            .iter()
            .flat_map(|sample| sample.scores.iter().flatten());
        let mut scorers = Vec::from_iter(
            scores
                .map(|(name, _)| name.as_str())
                .collect::<IndexSet<_>>(),
        );
        scorers.sort_by_key(|&name| name != CHOICE);
        let scorer = Chosen::new("metric", columns.metric.as_deref(), &scorers)?;

        let count = samples.len();
        let has_epochs = samples.iter().any(|sample| sample.epoch > Some(1));
        let cluster = cluster_key(&self.results);
        let mut records = Vec::new();
        for sample in samples {
            let seed = sample
                .epoch
                .filter(|_| has_epochs)
                .map(|epoch| epoch.to_string());
            let record = sample.record(&scorer.name, cluster)?;
            records.extend(record.map(|record| Record { seed, ..record }));
        }

        let mut notes = vec![scorer.note()];
        if has_epochs {
            let reducer = self.eval.config["epochs_reducer"][0].as_str();
            notes.push(match reducer.filter(|&reducer| reducer != "mean") {
                Some(reducer) => format!("epochs count as seeds, so the figure is their mean, and not the log's `{reducer}`"),
                None => "epochs count as seeds".to_owned(),
            });
        }
        if records.len() < count {
            notes.push("some samples have no score, and the log's own figure leaves them out, as `--shared` does".to_owned());
        }
        let task = self
            .eval
            .task
            .as_deref()
            .and_then(|task| task.rsplit('/').next());
        Ok(Log {
            records,
            task: task.map(String::from),
            model: self.eval.model,
            metric: Some(scorer.name),
            notes,
            is_interpreted: true,
            is_partial: false,
        })
    }
}

/// The key of the metadata by which the log clusters its own standard error, such as a passage's hash.
fn cluster_key(results: &Value) -> Option<&str> {
    let mut scores = results["scores"].as_array()?.iter();
    scores.find_map(|score| score["metrics"]["stderr"]["params"]["cluster"].as_str())
}

impl Sample {
    /// None if it has no score, as after an error.
    fn record(self, scorer: &str, cluster: Option<&str>) -> Result<Option<Record>, Problem> {
        let score = self.scores.as_ref().and_then(|scores| scores.get(scorer));
        let Some(score) = score.filter(|score| !score.value.is_null()) else {
            return Ok(None);
        };
        let mut id = string_of(&self.id).unwrap_or_default();
        // It may be only a row's number, so it must not pass for another tool's id.
        if id.bytes().all(|byte| byte.is_ascii_digit()) {
            id.insert_str(0, "sample ");
        }
        // These letters stand for correct, incorrect and no answer, and not for options.
        let is_right = match score.value.as_str() {
            Some("C") => true,
            Some("I" | "N") => false,
            _ => scoring::verdict(&score.value)
                .ok_or_else(|| scoring::no_verdict(scorer, &id, &score.value))?,
        };
        let options = self
            .choices
            .as_deref()
            .and_then(strings_of)
            .unwrap_or_default();
        let target = match self.target.as_array().map(Vec::as_slice) {
            Some([only]) => string_of(only),
            _ => string_of(&self.target),
        };
        let target = target.unwrap_or_default();
        let letter = letter_index(&target).filter(|&key| options.is_empty() || key < options.len());
        let Some(key) = letter.or_else(|| choice::by_text(&target, &options)) else {
            return Err(scoring::not_multiple_choice(format_args!(
                "the target of `{id}` is not one option"
            )));
        };
        let answer = score.answer.as_deref().unwrap_or_default();
        let choice = choice::generated(answer, &target, &options);

        let metadata = self.metadata.unwrap_or_default();
        let passage = cluster.and_then(|key| string_of(metadata.get(key)?));
        let content = Content::from_input(options, last_user_text(&self.input), metadata);
        let mut record = Record::logged(id, choice, content);
        record.set_keys(&[key]);
        record.is_right = Some(is_right);
        if let Some(passage) = passage {
            record.prediction.passage = passage;
        }
        // Another scorer's `answer` is free text, which may be missing or may say more than the option.
        if scorer != CHOICE {
            if is_right && record.prediction.prediction == NO_ANSWER {
                record.prediction.prediction = key;
            } else if answer != target {
                record.reject_other_form();
            }
        }
        Ok(Some(record))
    }
}

/// An input is a text or a list of messages, and a message's content is a text or a list of parts.
fn last_user_text(input: &Value) -> String {
    let mut messages = input.as_array().into_iter().flatten();
    let content = messages
        .rfind(|message| message["role"] == "user")
        .map_or(input, |message| &message["content"]);
    match content.as_array() {
        Some(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
        None => string_of(content).unwrap_or_default(),
    }
}

struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<BufReader<File>>,
    unpacked_bytes: u64,
}

impl<'a> Archive<'a> {
    fn open(path: &'a Path) -> Result<Self, Problem> {
        let file = File::open(path).map_err(|cause| Problem::unreadable(path, cause))?;
        Ok(Self {
            path,
            zip: ZipArchive::new(BufReader::new(file)).map_err(|cause| damaged(path, cause))?,
            unpacked_bytes: 0,
        })
    }

    fn log(mut self) -> Result<EvalLog, Problem> {
        // It is written last.
        if self.zip.index_for_name(HEADER).is_none() {
            return Err(unfinished("started").at(self.path.display()));
        }
        let names = self
            .zip
            .file_names()
            .flatten()
            .filter(|name| name.starts_with("samples/") && name.ends_with(".json"));
        let names: Vec<_> = names.map(String::from).collect();
        let mut log: EvalLog = self.entry(HEADER)?;
        log.samples = Some(
            names
                .iter()
                .map(|name| self.entry(name))
                .collect::<Result<_, _>>()?,
        );
        Ok(log)
    }

    fn entry<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Problem> {
        let place = self.path.join(name);
        let entry = self
            .zip
            .by_name(name)
            .map_err(|cause| damaged(self.path, cause))?;
        self.unpacked_bytes = self.unpacked_bytes.saturating_add(entry.size());
        if entry.size() > MAX_ENTRY_BYTES {
            return Err(files::too_large(&place, MAX_ENTRY_BYTES));
        } else if self.unpacked_bytes > MAX_FILE_BYTES {
            return Err(files::too_large(self.path, MAX_FILE_BYTES));
        }
        let mut text = String::new();
        let size = entry.size();
        entry
            .take(size + 1)
            .read_to_string(&mut text)
            .map_err(|cause| damaged(self.path, cause))?;
        document::parse(&place, &text)
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Problem {
    Problem::in_file(
        path,
        format!("the file cannot be read as an Inspect log: {cause}"),
    )
    .hint("copy it again")
}
