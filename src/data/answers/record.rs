//! One record of a predictions file, whichever tool wrote it.

use serde_json::Value;

use super::columns::option_of;
use super::{Columns, QuestionText};
use crate::data::letter_index;
use crate::data::prediction::{NO_ANSWER, likeliest, softmax};
use crate::data::rows::{Row, normalize_name, parse_integer, parse_list, string_of, strings_of};
use crate::{Prediction, Problem};

/// Room for probabilities that were rounded to two places.
const SUM_TOLERANCE: f32 = 0.03;
const MAX_COLUMNS_SHOWN: usize = 12;

pub(super) struct Record {
    pub line: usize,
    pub prediction: Prediction,
    /// Whether it names options by numbers alone. Those are as written, and may lie outside the options.
    pub has_numbers: bool,
    pub wording: Option<QuestionText>,
    pub seed: Option<String>,
}

struct Fields<'a> {
    row: &'a Row,
    columns: &'a Columns,
    /// By their plain names.
    named: Vec<(String, &'a Value)>,
}

impl Record {
    pub fn read(row: &Row, columns: &Columns) -> Result<Self, Problem> {
        let named = row
            .fields
            .iter()
            .map(|(name, value)| (normalize_name(name), value))
            .collect();
        let fields = Fields {
            row,
            columns,
            named,
        };
        if let Some(name) = columns
            .given()
            .find(|name| fields.named(&normalize_name(name)).is_none())
        {
            return Err(
                Problem::new(format!("the record has no column `{name}`")).hint(fields.listed())
            );
        }
        let options = fields.list("options").and_then(|items| strings_of(&items));
        let probabilities = fields.probabilities()?;
        let is_numbered = |key| {
            fields
                .text(key)
                .is_none_or(|written| parse_integer(&written).is_some())
        };
        let prediction = match fields.option("prediction", options.as_deref())? {
            Some(option) => option,
            None if !probabilities.is_empty() => {
                likeliest(&probabilities, &fields.text("id").unwrap_or_default())
            }
            None if fields.column("prediction").is_some() => NO_ANSWER,
            None => {
                return Err(fields.lacks("prediction", "neither `probabilities` nor `prediction`"));
            }
        };
        let label = match fields.option("label", options.as_deref()) {
            // A column such as `answer` may mean something else.
            Err(_)
                if columns
                    .names("label")
                    .first()
                    .is_none_or(|name| fields.named(name).is_none()) =>
            {
                None
            }
            label => label?,
        };
        Ok(Self {
            line: row.place.line,
            prediction: Prediction {
                id: fields
                    .text("id")
                    .ok_or_else(|| fields.lacks("id", "no `id`"))?,
                set: fields.text("set").unwrap_or_default(),
                passage: fields.text("passage").unwrap_or_default(),
                probabilities,
                prediction,
                label,
                truncated: fields
                    .text("truncated")
                    .is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true")),
            },
            has_numbers: is_numbered("prediction") && (label.is_none() || is_numbered("label")),
            wording: options.map(|options| {
                QuestionText::new(options, fields.text("question"), &row.fields, "")
            }),
            seed: fields.text("seed"),
        })
    }
}

impl Fields<'_> {
    fn named(&self, name: &str) -> Option<&Value> {
        self.named
            .iter()
            .find(|(own, _)| own == name)
            .map(|&(_, value)| value)
    }

    /// Only the surest column counts, so that an empty `prediction` is not filled from another.
    fn column(&self, key: &str) -> Option<&Value> {
        self.columns
            .names(key)
            .iter()
            .find_map(|name| self.named(name))
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.column(key).filter(|value| is_filled(value))
    }

    fn text(&self, key: &str) -> Option<String> {
        self.value(key)
            .map(|value| string_of(value).unwrap_or_else(|| value.to_string()))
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
        } else if let Ok(logits) = numbers("logits") {
            softmax(&logits)
        } else {
            let filled = self.named.iter().filter(|(_, value)| is_filled(value));
            let mut columns: Vec<_> = filled
                .filter_map(|(name, value)| Some((option_of(name)?, *value)))
                .collect();
            columns.sort_by_key(|&(option, _)| option);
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

    /// A number, a letter, or the text of one of the options.
    fn option(&self, key: &str, options: Option<&[String]>) -> Result<Option<usize>, Problem> {
        let Some(written) = self.text(key) else {
            return Ok(None);
        };
        let number = parse_integer(&written)
            .and_then(|number| u32::try_from(number).ok())
            .map(|number| number as usize);
        let by_text = || {
            options?
                .iter()
                .position(|option| option.trim() == written.trim())
        };
        number
            .or_else(|| letter_index(&written))
            .or_else(by_text)
            .map(Some)
            .ok_or_else(|| {
                Problem::new(format!("the {key} {written} is outside the options"))
                    .hint("options are letters, or count from 0; an unknown label is null or empty")
            })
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
            .row
            .fields
            .keys()
            .take(MAX_COLUMNS_SHOWN)
            .map(|name| name.escape_debug().to_string());
        format!("it has `{}`", names.collect::<Vec<_>>().join("`, `"))
    }
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value.as_str() != Some("")
}

/// No probability has thousands, so a comma is a decimal one.
pub(super) fn number(value: &Value) -> Option<f32> {
    value
        .as_f64()
        .map(|number| number as f32)
        .or_else(|| value.as_str()?.trim().replace(',', ".").parse().ok())
}
