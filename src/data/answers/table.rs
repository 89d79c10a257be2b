//! A plain table of answers, with a row for each question.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};

use super::columns::{Columns, option_of};
use super::content::Content;
use super::record::{Log, Record};
use super::{choice, scoring};
use crate::data::letter_index;
use crate::data::prediction::{NO_ANSWER, argmax, likeliest, softmax};
use crate::data::rows::{Row, normalize_name, parse_integer, parse_list, strings_of, text_of};
use crate::{Prediction, Problem};

/// Room for probabilities that were rounded to two places.
const SUM_TOLERANCE: f32 = 0.03;
const MAX_COLUMNS_SHOWN: usize = 12;
const OPTIONS_HINT: &str =
    "options are letters, or count from 0; an unknown label is null or empty";
/// What a model wrote says nothing of its question, and may be long.
const OUTPUT_COLUMNS: [&str; 7] = [
    "response",
    "output",
    "modeloutput",
    "modeloutputs",
    "completion",
    "generation",
    "reasoning",
];

pub(super) struct TableReader<'a> {
    columns: &'a Columns,
    /// That of the last row, which the next most likely shares.
    layout: Mutex<Option<Arc<Layout>>>,
}

/// Where the keys lie among a row's fields.
struct Layout {
    names: Vec<String>,
    /// Only the surest column counts, so that an empty `prediction` is not filled from another.
    keys: Vec<(&'static str, usize)>,
    /// Each an option and the field of its probability, in order.
    probabilities: Vec<(usize, usize)>,
    /// A column such as `answer` may mean something else.
    is_label_sure: bool,
    /// A column that the user has named.
    missing: Option<String>,
}

struct Fields<'a> {
    layout: &'a Layout,
    values: Vec<&'a Value>,
}

pub(super) struct TableRow {
    record: Record,
    prediction: Option<Mention>,
    label: Option<Mention>,
}

/// How a cell names an option.
#[derive(Clone, Copy)]
struct Mention {
    /// Taking a number or a letter for a position.
    option: usize,
    /// The option whose text it is.
    as_text: Option<usize>,
    is_number: bool,
    /// Whether it is a number in a file that tells numbers from texts.
    is_typed: bool,
    /// Whether it is a number or a letter within the row's options.
    is_position: bool,
}

pub(super) fn log(path: &Path, mut rows: Vec<TableRow>) -> Result<Log, Problem> {
    if !rows.is_empty() && !rows.iter().any(|row| row.record.prediction.is_answered()) {
        let hint = "name the column that holds the answers, as in `--column prediction=NAME`";
        return Err(Problem::new("no record has an answer").hint(hint));
    }
    let mut log = Log::default();
    let predictions_are_texts =
        are_texts("prediction", rows.iter().filter_map(|row| row.prediction))?;
    let labels_are_texts = are_texts("label", rows.iter().filter_map(|row| row.label))?;
    if predictions_are_texts || labels_are_texts {
        log.is_interpreted = true;
        log.notes.push(
            "numbers and letters were read as the text of options, and not as their positions"
                .to_owned(),
        );
        for row in &mut rows {
            let line = row.record.line;
            row.read_as_texts(predictions_are_texts, labels_are_texts)
                .map_err(|problem| problem.at(format_args!("{}:{line}", path.display())))?;
        }
    }
    log.records = rows.into_iter().map(|row| row.record).collect();
    // A column named `correct` may also hold the right option.
    let records = &mut log.records;
    let is_label = |record: &Record| record.is_right.map(usize::from) == record.prediction.label;
    if records.iter().any(|record| record.is_right.is_none()) || records.iter().all(is_label) {
        records.iter_mut().for_each(|record| record.is_right = None);
    }
    Ok(log)
}

/// Where options are themselves numbers or letters, a column names them in the way that fits more of its rows.
fn are_texts(key: &str, mentions: impl Iterator<Item = Mention> + Clone) -> Result<bool, Problem> {
    let is_twofold = |mention: Mention| {
        mention
            .as_text
            .is_some_and(|option| option != mention.option)
    };
    if !mentions.clone().any(is_twofold) {
        return Ok(false);
    }
    let texts = mentions
        .clone()
        .filter(|mention| mention.as_text.is_some())
        .count();
    let positions = mentions
        .clone()
        .filter(|mention| mention.is_position)
        .count();
    if texts == positions && !mentions.clone().any(|mention| mention.is_typed) {
        let problem = Problem::new(format!(
            "each {key} may be the text of an option or its position, and those differ"
        ));
        return Err(problem.hint("write them as letters, or positions as JSON numbers"));
    }
    Ok(texts > positions)
}

impl TableRow {
    fn read_as_texts(&mut self, prediction: bool, label: bool) -> Result<(), Problem> {
        let as_text = |key: &str, mention: Mention| match mention.as_text {
            None if mention.is_number => {
                let problem = Problem::new(format!(
                    "the {key} {} is the text of no option, as the others are",
                    mention.option
                ));
                Err(problem.hint("leave it empty, which counts as wrong"))
            }
            option => Ok(option.unwrap_or(mention.option)),
        };
        if let Some(mention) = self.prediction.filter(|_| prediction) {
            self.record.prediction.prediction = as_text("prediction", mention)?;
        }
        if let Some(mention) = self.label.filter(|_| label) {
            self.record.prediction.label = Some(as_text("label", mention)?);
        }
        self.record.has_numbers = false;
        Ok(())
    }
}

impl<'a> TableReader<'a> {
    pub fn new(columns: &'a Columns) -> Self {
        Self {
            columns,
            layout: Mutex::default(),
        }
    }

    pub fn read(&self, mut row: Row) -> Result<TableRow, Problem> {
        let layout = self.layout_of(&row.fields);
        let fields = Fields {
            layout: &layout,
            values: row.fields.values().collect(),
        };
        let options = fields
            .list("options")
            .and_then(|items| strings_of(&items))
            .unwrap_or_default();
        let mut read = fields
            .read(row.place.line, &options)
            .map_err(|problem| problem.at(&row.place))?;
        let question = fields.text("question").map(Cow::into_owned);
        if question.is_some() || !options.is_empty() {
            row.fields
                .retain(|name, _| !OUTPUT_COLUMNS.contains(&normalize_name(name).as_str()));
            read.record.content = Some(Box::new(Content::new(options, question, &row.fields, "")));
        }
        Ok(read)
    }

    fn layout_of(&self, fields: &Map<String, Value>) -> Arc<Layout> {
        let last = || self.layout.lock().expect("nothing panics while it is held");
        let known = last().clone();
        known
            .filter(|layout| fields.keys().eq(&layout.names))
            .unwrap_or_else(|| {
                let layout = Arc::new(Layout::new(fields.keys().cloned().collect(), self.columns));
                *last() = Some(layout.clone());
                layout
            })
    }
}

impl Layout {
    fn new(names: Vec<String>, columns: &Columns) -> Self {
        let plain: Vec<_> = names.iter().map(|name| normalize_name(name)).collect();
        let position = |name: &String| plain.iter().position(|own| own == name);
        let key = |key| Some((key, columns.names(key).iter().find_map(position)?));
        let options = plain.iter().enumerate();
        let mut probabilities: Vec<_> = options
            .filter_map(|(at, name)| Some((option_of(name)?, at)))
            .collect();
        probabilities.sort_unstable();
        Self {
            keys: Columns::keys().filter_map(key).collect(),
            probabilities,
            is_label_sure: columns.names("label").first().and_then(position).is_some(),
            missing: columns
                .given()
                .find(|name| position(&normalize_name(name)).is_none())
                .cloned(),
            names,
        }
    }
}

impl Fields<'_> {
    fn read(&self, line: usize, options: &[String]) -> Result<TableRow, Problem> {
        if let Some(name) = &self.layout.missing {
            return Err(
                Problem::new(format!("the record has no column `{name}`")).hint(self.listed())
            );
        }
        let probabilities = self.probabilities()?;
        let is_right = self.value("correct").and_then(scoring::verdict);
        let prediction = self.mention("prediction", options)?;
        let option = match prediction {
            Some(mention) => mention.option,
            // A tool that has scored a tie took its first option.
            None if !probabilities.is_empty() && is_right.is_some() => argmax(&probabilities),
            None if !probabilities.is_empty() => {
                likeliest(&probabilities, &self.text("id").unwrap_or_default())
            }
            None if self.column("prediction").is_some() => NO_ANSWER,
            None => {
                return Err(self.lacks("prediction", "neither `probabilities` nor `prediction`"));
            }
        };
        let label = match self.mention("label", options) {
            Err(_) if !self.layout.is_label_sure => None,
            label => label?,
        };
        let owned = |key| self.text(key).map(Cow::into_owned);
        let row = Prediction {
            id: owned("id").ok_or_else(|| self.lacks("id", "no `id`"))?,
            set: owned("set").unwrap_or_default(),
            passage: owned("passage").unwrap_or_default(),
            probabilities,
            prediction: option,
            label: label.map(|mention| mention.option),
            truncated: self
                .text("truncated")
                .is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true")),
            reply: None,
        };
        let record = Record {
            has_numbers: prediction
                .iter()
                .chain(&label)
                .all(|mention| mention.is_number),
            seed: owned("seed"),
            is_right,
            ..Record::new(line, row)
        };
        Ok(TableRow {
            record,
            prediction,
            label,
        })
    }

    fn column(&self, key: &str) -> Option<&Value> {
        let &(_, at) = self.layout.keys.iter().find(|(own, _)| *own == key)?;
        Some(self.values[at])
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.column(key).filter(|value| is_filled(value))
    }

    fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.value(key)
            .map(|value| text_of(value).unwrap_or_else(|| value.to_string().into()))
    }

    fn list(&self, key: &str) -> Option<Vec<Value>> {
        let value = self.value(key)?;
        value
            .as_str()
            .and_then(parse_list)
            .as_ref()
            .unwrap_or(value)
            .as_array()
            .cloned()
    }

    fn probabilities(&self) -> Result<Vec<f32>, Problem> {
        let numbers = |key: &str| {
            let numbers = self
                .list(key)
                .and_then(|items| items.iter().map(number).collect::<Option<Vec<_>>>());
            numbers
                .ok_or_else(|| Problem::new(format!("`{key}` must be one number for each option")))
        };
        let probabilities = if self.value("probabilities").is_some() {
            numbers("probabilities")?
        } else if let Some(Ok(logits)) = self.value("logits").map(|_| numbers("logits")) {
            softmax(&logits)
        } else {
            let columns = self
                .layout
                .probabilities
                .iter()
                .map(|&(option, at)| (option, self.values[at]));
            let columns: Vec<_> = columns.filter(|(_, value)| is_filled(value)).collect();
            let is_unbroken = columns.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1);
            let numbers = columns
                .into_iter()
                .map(|(_, value)| number(value).filter(|_| is_unbroken));
            let numbers = numbers.collect::<Option<_>>();
            numbers
                .ok_or_else(|| Problem::new("`probabilities` must be one number for each option"))?
        };
        let is_distribution = (probabilities.iter().sum::<f32>() - 1.0).abs() <= SUM_TOLERANCE
            && probabilities.iter().all(|&share| share >= 0.0);
        if !probabilities.is_empty() && !is_distribution {
            let problem = Problem::new("`probabilities` must be 0 or more, and add up to 1");
            return Err(problem.hint(
                "apply a softmax to logits, or name their column with `--column logits=NAME`",
            ));
        }
        Ok(probabilities)
    }

    /// A number, a letter, the text of one of the options, a letter and its text, or a reply that states one.
    fn mention(&self, key: &str, options: &[String]) -> Result<Option<Mention>, Problem> {
        let Some(written) = self.text(key) else {
            return Ok(None);
        };
        let number = parse_integer(&written).and_then(|number| u32::try_from(number).ok());
        let position = number
            .map(|number| number as usize)
            .or_else(|| letter_index(&written));
        let as_text = choice::by_text(&written, options);
        let lettered = || match key {
            "prediction" => choice::in_reply(&written, options),
            // Without options to go by, a label such as "E. coli" is only a text.
            _ => choice::by_letter(&written, options).filter(|_| !options.is_empty()),
        };
        let Some(option) = position.or(as_text).or_else(lettered) else {
            return Err(
                Problem::new(format!("the {key} {written} is outside the options"))
                    .hint(OPTIONS_HINT),
            );
        };
        let is_typed = self.value(key).is_some_and(Value::is_number);
        Ok(Some(Mention {
            option,
            as_text,
            is_number: number.is_some(),
            is_typed,
            // A typed number may well count from 1.
            is_position: position.is_some_and(|at| at < options.len() + usize::from(is_typed)),
        }))
    }

    fn lacks(&self, key: &str, what: &str) -> Problem {
        let hint = format!(
            "name its column, as in `--column {key}=NAME`; {}",
            self.listed()
        );
        Problem::new(format!("the record has {what}")).hint(hint)
    }

    fn listed(&self) -> String {
        let names = self
            .layout
            .names
            .iter()
            .take(MAX_COLUMNS_SHOWN)
            .map(|name| name.escape_debug().to_string());
        format!("it has `{}`", names.collect::<Vec<_>>().join("`, `"))
    }
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value.as_str() != Some("")
}

/// No probability has thousands, so a comma is a decimal one.
fn number(value: &Value) -> Option<f32> {
    value
        .as_f64()
        .map(|number| number as f32)
        .or_else(|| value.as_str()?.trim().replace(',', ".").parse().ok())
}
