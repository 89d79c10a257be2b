//! The samples that lm-evaluation-harness writes with `--log_samples`: a line for each document and filter.

use std::path::Path;

use indexmap::IndexSet;
use regex::regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::columns::Columns;
use super::content::Content;
use super::record::{Log, Record};
use super::requests::Requests;
use super::scoring::{self, Chosen};
use super::{choice, document};
use crate::base::files;
use crate::data::letter_index;
use crate::data::prediction::{NO_ANSWER, softmax};
use crate::data::rows::{Row, normalize_name, parse_integer, parse_list, string_of, strings_of};
use crate::{Problem, Result};

const RESPONSES: &str = "filtered_resps";
/// Older logs have no list of their metrics.
const USUAL_METRICS: [&str; 5] = [
    "acc",
    "acc_norm",
    "acc_bytes",
    "acc_mutual_info",
    "exact_match",
];
const NO_FILTER: &str = "none";
const RACE_NOTE: &str = "the harness's `race` task asks only the last question of each passage, so its figure is not RACE's";

/// The ways in which a target may name an option. All of a log's rows use the same one.
#[derive(Clone, Copy)]
enum Reading {
    Index,
    Text,
    Letter,
    IndexFrom1,
    /// Of two options, the key follows from the answer and its score.
    Score,
}

const READINGS: [Reading; 5] = [
    Reading::Index,
    Reading::Text,
    Reading::Letter,
    Reading::IndexFrom1,
    Reading::Score,
];

pub(super) struct Line {
    filter: String,
    /// A fault counts only under the chosen filter.
    sample: Result<Sample, Problem>,
}

struct Sample {
    record: Record,
    /// The right options, by each of [`READINGS`].
    keys: [Vec<usize>; 5],
    metric: Option<Chosen>,
    is_generated: bool,
    /// Whether what was generated is the target, to the letter.
    is_verbatim: bool,
    is_race: bool,
}

pub(super) fn is_line(row: &Row) -> bool {
    row.fields.contains_key(RESPONSES) && row.fields.contains_key("doc_id")
}

impl Line {
    pub fn read(row: &Row, columns: &Columns) -> Self {
        let filter = row.fields.get("filter").and_then(string_of);
        Self {
            filter: filter.unwrap_or_else(|| NO_FILTER.to_owned()),
            sample: Sample::read(row, columns).map_err(|problem| problem.at(&row.place)),
        }
    }
}

/// `lines` is not empty.
pub(super) fn log(path: &Path, lines: Vec<Line>, columns: &Columns) -> Result<Log, Problem> {
    let filters: IndexSet<_> = lines.iter().map(|line| line.filter.as_str()).collect();
    let filters = Vec::from_iter(filters);
    let is_filtered = filters != [NO_FILTER];
    let filter = Chosen::new(
        "filter",
        columns.filter.as_deref().filter(|_| is_filtered),
        &filters,
    )?;
    let chosen = lines.into_iter().filter(|line| line.filter == filter.name);
    let samples = chosen
        .map(|line| line.sample)
        .collect::<Result<Vec<_>, _>>()?;

    let metric = samples[0].metric.clone();
    let mut scoring = metric.as_ref().map_or(
        "read from a log that states no score".to_owned(),
        Chosen::note,
    );
    if is_filtered {
        scoring += &format!(", with the filter {filter}");
    }
    let (task, model) = task_and_model(path).unzip();
    let is_race = samples[0].is_race || task.as_deref() == Some("race");
    let mut notes = vec![scoring];
    notes.extend(is_race.then(|| RACE_NOTE.to_owned()));
    let records = labelled(samples)?;
    if records
        .iter()
        .any(|record| record.prediction.label.is_none())
    {
        notes.push("a question whose target is none of its options has no label".to_owned());
    }
    let metric = metric.map(|metric| metric.name);
    Ok(Log {
        records,
        task,
        model: model.flatten(),
        is_interpreted: metric.as_deref() != Some("acc"),
        metric,
        notes,
        is_partial: is_race,
    })
}

/// From the name `samples_{task}_{date}.jsonl`, and the results of that date beside it.
fn task_and_model(path: &Path) -> Option<(String, Option<String>)> {
    #[derive(Deserialize)]
    struct Results {
        model_name: String,
    }

    let name = files::unpacked(path)
        .file_stem()?
        .to_string_lossy()
        .into_owned();
    let parts = regex!(r"\Asamples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)\z").captures(&name)?;
    let results = path.with_file_name(format!("results_{}.json", &parts[2]));
    let model = document::read::<Results>(&results)
        .ok()
        .map(|results| results.model_name);
    Some((parts[1].to_owned(), model))
}

/// By the reading of the targets that best fits the log's own scores, and then labels the most.
fn labelled(samples: Vec<Sample>) -> Result<Vec<Record>, Problem> {
    let faults = |&reading: &usize| {
        let keyed = samples
            .iter()
            .filter(|sample| !sample.keys[reading].is_empty());
        let misfits = samples.iter().filter(|sample| !sample.fits(reading));
        // One that labels nothing fits a log that is wrong throughout, and few that it labels may be luck.
        let is_sparse = 2 * keyed.clone().count() <= samples.len();
        (is_sparse, misfits.count(), samples.len() - keyed.count())
    };
    let reading = (0..READINGS.len()).min_by_key(faults).unwrap_or(0);
    let is_generated = samples[0].is_generated;
    let last_key = samples
        .iter()
        .flat_map(|sample| &sample.keys[reading])
        .max()
        .copied();
    if is_generated && faults(&reading).0 {
        return Err(scoring::not_multiple_choice(
            "its targets are neither letters nor listed options",
        ));
    }
    let record = |sample: Sample| {
        let mut record = sample.record;
        record.set_keys(&sample.keys[reading]);
        if is_generated && !sample.is_verbatim {
            record.reject_other_form();
        }
        let knows_options = record
            .content
            .as_ref()
            .is_some_and(|content| content.text.is_some());
        if is_generated && !knows_options && Some(record.prediction.prediction) > last_key {
            record.prediction.prediction = NO_ANSWER;
        }
        record
    };
    Ok(samples.into_iter().map(record).collect())
}

impl Sample {
    fn read(row: &Row, columns: &Columns) -> Result<Self, Problem> {
        let field = |key: &str| row.fields.get(key).unwrap_or(&Value::Null);
        let no_document = Map::new();
        let document = field("doc").as_object().unwrap_or(&no_document);
        // It is only a row's number, so it must not pass for another tool's id.
        let id = format!("doc {}", string_of(field("doc_id")).unwrap_or_default());
        let target = string_of(field("target")).unwrap_or_default();
        let requests = Requests::read(field("arguments"), field(RESPONSES))?;
        let options = requests.options(document, &target);
        let metric = metric(&row.fields, requests.generated.is_some(), columns)?;
        let metric_name = metric.as_ref().map(|metric| metric.name.as_str());
        let is_right = metric_name
            .map(|name| {
                scoring::verdict(field(name))
                    .ok_or_else(|| scoring::no_verdict(name, &id, field(name)))
            })
            .transpose()?;

        let scores = requests.scores(metric_name.unwrap_or_default());
        let choice = match &requests.generated {
            Some(text) => choice::generated(text, &target, &options),
            // As in NumPy, the first of the greatest.
            None => (0..scores.len())
                .reduce(|best, at| if scores[at] > scores[best] { at } else { best }),
        };
        // Where the options are contexts, the target is their shared ending, and only the document has the key.
        let key = match requests.varies_context() {
            true => document
                .iter()
                .find(|(name, _)| Columns::is_usual("label", name))
                .and_then(|(_, key)| string_of(key)),
            false => Some(target.clone()),
        };
        let keys = READINGS.map(|reading| match (reading, &key) {
            (Reading::Score, None) if scores.len() == 2 => {
                let key = choice
                    .zip(is_right)
                    .map(|(choice, is_right)| if is_right { choice } else { 1 - choice });
                Vec::from_iter(key)
            }
            (_, Some(key)) => reading.keys(key, &requests, &options),
            (_, None) => Vec::new(),
        });

        let mut record = Record::logged(id, choice, content(document, options, requests.prompt()));
        let scores: Vec<_> = scores.into_iter().map(|score| score as f32).collect();
        if scores.iter().any(|score| score.is_finite()) {
            record.prediction.probabilities = softmax(&scores);
        }
        record.line = row.place.line;
        record.seed = string_of(field("seed"));
        record.is_right = is_right;
        Ok(Self {
            record,
            keys,
            metric,
            is_generated: requests.generated.is_some(),
            is_verbatim: requests.generated == Some(target),
            is_race: document.contains_key("article") && document.contains_key("problems"),
        })
    }

    fn fits(&self, reading: usize) -> bool {
        let is_right = self.keys[reading].contains(&self.record.prediction.prediction);
        self.record.is_right.is_none_or(|stated| stated == is_right)
    }
}

impl Reading {
    /// A target may list several keys.
    fn keys(self, target: &str, requests: &Requests, options: &[String]) -> Vec<usize> {
        let count = requests.option_count().max(options.len());
        let index = |written: &str| {
            usize::try_from(parse_integer(written)?)
                .ok()
                .filter(|_| count > 0)
        };
        let key = |written: &String| match self {
            Self::Index => index(written),
            Self::IndexFrom1 if requests.varies_context() => index(written)?.checked_sub(1),
            Self::Letter => letter_index(written),
            Self::Text => requests
                .position(written)
                .or_else(|| choice::by_text(written, options)),
            Self::IndexFrom1 | Self::Score => None,
        };
        let keys = |written: &[String]| -> Vec<_> {
            written
                .iter()
                .filter_map(key)
                .filter(|&key| count == 0 || key < count)
                .collect()
        };
        let whole = keys(&[target.to_owned()]);
        if whole.is_empty() && target.starts_with('[') {
            let listed = parse_list(target).and_then(|list| strings_of(list.as_array()?));
            return keys(&listed.unwrap_or_default());
        }
        whole
    }
}

/// None if the row has no score, and none is wanted.
fn metric(
    fields: &Map<String, Value>,
    is_generated: bool,
    columns: &Columns,
) -> Result<Option<Chosen>, Problem> {
    let mut offered = match fields.get("metrics").and_then(Value::as_array) {
        Some(listed) => listed.iter().filter_map(Value::as_str).collect(),
        None => USUAL_METRICS.to_vec(),
    };
    offered.retain(|name| {
        fields
            .get(*name)
            .is_some_and(|score| score.is_number() || score.is_boolean())
    });
    // Of likelihoods, `exact_match` says whether the key was the greedy text, and not which option won.
    offered.retain(|name| is_generated || *name != "exact_match");
    offered.sort_by_key(|name| (*name != "acc", !USUAL_METRICS.contains(name)));
    if offered.is_empty() && columns.metric.is_none() {
        return Ok(None);
    }
    Chosen::new("metric", columns.metric.as_deref(), &offered).map(Some)
}

fn content(document: &Map<String, Value>, options: Vec<String>, prompt: &str) -> Content {
    let question = document
        .iter()
        .find(|(name, _)| normalize_name(name) == "question");
    let question = question.and_then(|(_, question)| string_of(question));
    let mut content = Content::new(options.clone(), question.clone(), document, prompt);
    if question.is_none() && content.passage.is_empty() {
        let longest = document
            .values()
            .filter_map(Value::as_str)
            .max_by_key(|text| text.len());
        content = Content::new(
            options,
            Some(longest.unwrap_or(prompt).to_owned()),
            document,
            prompt,
        );
    }
    // A question stays the same if it is numbered anew, or if its key is corrected.
    let is_asked = |(name, value): &(&String, &Value)| {
        let is_prose = value.as_str().is_some_and(|text| text.contains(' '));
        is_prose || !(Columns::is_usual("id", name) || Columns::is_usual("label", name))
    };
    content.known_by(document.iter().filter(is_asked))
}
