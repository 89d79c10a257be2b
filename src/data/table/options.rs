//! A record's options, in any of the shapes that they come in.

use regex::regex;
use serde_json::{Map, Value};

use crate::Problem;
use crate::data::column_names::{self, Mark, is_named};
use crate::data::remarks::{RejectReason, Rejected};
use crate::data::rows::{Row, normalize_name, parse_list, string_of, text_of};
use crate::data::{letter_index, option_prefixes};

/// Where a record's options are.
pub(super) enum OptionColumns {
    /// One column that holds them all, or one for each.
    Named {
        columns: Vec<String>,
        /// As in `ending0`, which tells that answers count from 0.
        count_from_0: bool,
    },
    /// A text with one on each line.
    Lines(String),
    /// The keys of a field such as `{"pen": 0, "hat": 1}`.
    Scored(String),
    /// The same for every question.
    Fixed(Vec<String>),
}

#[derive(Default)]
pub(super) struct Options {
    pub texts: Vec<String>,
    /// Each option's own label or column, as `normalize_name` spells it. Empty if they have none.
    pub labels: Vec<String>,
    pub count_from_0: bool,
    /// Whether each is right, where the options say so themselves.
    pub marks: Option<Vec<bool>>,
}

impl OptionColumns {
    pub fn new(columns: Vec<String>) -> Self {
        let counts_from_0 = |name: &String| {
            let is_numbered = name.ends_with(|letter: char| letter.is_ascii_digit());
            matches!(column_names::one_option(name), Some((_, Mark::Number, 0)))
                || (is_numbered && matches!(column_names::member_of_family(name), Some((_, 0))))
        };
        Self::Named {
            count_from_0: columns.first().is_some_and(counts_from_0),
            columns,
        }
    }

    pub fn columns(&self) -> &[String] {
        match self {
            Self::Named { columns, .. } => columns,
            Self::Lines(column) | Self::Scored(column) => std::slice::from_ref(column),
            Self::Fixed(_) => &[],
        }
    }

    pub fn fixed(&self) -> &[String] {
        if let Self::Fixed(choices) = self {
            choices
        } else {
            &[]
        }
    }
}

type Labelled<'a> = Vec<(Option<String>, &'a Value)>;

impl Options {
    pub fn from_row(row: &Row, source: &OptionColumns) -> Result<Self, Rejected> {
        match source {
            OptionColumns::Named {
                columns,
                count_from_0,
            } => Ok(Self {
                count_from_0: *count_from_0,
                ..Self::in_columns(row, columns, |text| {
                    parse_lettered(text).or_else(|| parse_lines(text))
                })?
            }),
            OptionColumns::Lines(_) => Self::in_columns(row, source.columns(), |text| {
                parse_lines(text).or_else(|| parse_lettered(text))
            }),
            OptionColumns::Scored(column) => {
                let scores = row.get(column).and_then(scores_in).ok_or_else(|| {
                    let problem = Problem::new(format!("`{column}` holds no options with scores"));
                    Rejected::question(problem.at(&row.place), RejectReason::TooFewOptions)
                })?;
                Ok(Self {
                    texts: scores.iter().map(|&(text, _)| text.clone()).collect(),
                    marks: Some(scores.iter().map(|&(_, score)| score == 1.0).collect()),
                    ..Self::default()
                })
            }
            OptionColumns::Fixed(choices) => {
                let label = |text: &String| match normalize_name(text).as_str() {
                    "no" => "false".to_owned(),
                    "yes" => "true".to_owned(),
                    other => other.to_owned(),
                };
                Ok(Self {
                    texts: choices.clone(),
                    labels: choices.iter().map(label).collect(),
                    ..Self::default()
                })
            }
        }
    }

    /// `split` is for a text that spells out no list.
    fn in_columns(
        row: &Row,
        columns: &[String],
        split: fn(&str) -> Option<Value>,
    ) -> Result<Self, Rejected> {
        let field = |column: &str| row.get(column).unwrap_or(&Value::Null);
        let wrong =
            |message: &str, flaw| Rejected::question(Problem::new(message).at(&row.place), flaw);
        let spelled_out;
        let mut marks = None;
        let options = match columns {
            [column] => {
                spelled_out = field(column)
                    .as_str()
                    .and_then(|text| parse_list(text).or_else(|| split(text)));
                let value = spelled_out.as_ref().unwrap_or(field(column));
                marks = own_marks(value);
                let options = labelled(value);
                options.ok_or_else(|| {
                    wrong(
                        &format!("`{column}` holds no list of options"),
                        RejectReason::TooFewOptions,
                    )
                })?
            }
            columns => {
                let of_column = |column: &String| match field(column) {
                    Value::Array(items) if column_names::is_distractor(column) => {
                        items.iter().map(|item| (None, item)).collect()
                    }
                    value => vec![(Some(column.clone()), value)],
                };
                columns.iter().flat_map(of_column).collect()
            }
        };
        let text = |(_, value): &(_, &Value)| {
            if value.is_null() {
                Some(String::new())
            } else {
                string_of(value)
            }
        };
        let mut texts = options
            .iter()
            .map(text)
            .collect::<Option<Vec<String>>>()
            .ok_or_else(|| wrong("an option is not text", RejectReason::Other))?;
        // A table as wide as its longest question leaves the last cells of the others empty.
        while texts.pop_if(|text| text.trim().is_empty()).is_some() {}
        if texts.len() < 2 {
            return Err(wrong(
                "the question has fewer than two options",
                RejectReason::TooFewOptions,
            ));
        }
        if let Some(empty) = texts.iter().position(|text| text.trim().is_empty()) {
            return Err(wrong(
                &format!("option {} of {} is empty", empty + 1, texts.len()),
                RejectReason::TooFewOptions,
            ));
        }
        let labels = options
            .iter()
            .take(texts.len())
            .map(|(label, _)| label.as_deref().map(normalize_name));
        let prefixes = || {
            let parts = option_prefixes::in_sequence(&texts)?;
            Some(
                parts
                    .iter()
                    .map(|part| normalize_name(part.label))
                    .collect(),
            )
        };
        let labels = labels.collect::<Option<Vec<_>>>().or_else(prefixes);
        Ok(Self {
            labels: labels.unwrap_or_default(),
            texts,
            count_from_0: false,
            marks,
        })
    }
}

/// `["x", "y"]`, `[{"label": "A", "text": "x"}, ...]`, `[{"A": "x"}, ...]`, `{"label": [...], "text": [...]}` or `{"A": "x", ...}`.
fn labelled<'a>(value: &'a Value) -> Option<Labelled<'a>> {
    match value {
        Value::Array(items) => {
            let one = |item: &'a Value| match item {
                Value::Object(fields) => match text_in(fields) {
                    Some(text) => Some((label_in(fields).and_then(string_of), text)),
                    None if fields.values().all(Value::is_null) => Some((None, &Value::Null)),
                    None => sole_field(item).map(|(key, text)| (Some(key.clone()), text)),
                },
                _ => Some((None, item)),
            };
            items.iter().map(one).collect()
        }
        Value::Object(fields) => match text_in(fields) {
            Some(texts) => {
                let label_at = |index: usize| string_of(label_in(fields)?.get(index)?);
                Some(
                    texts
                        .as_array()?
                        .iter()
                        .enumerate()
                        .map(|(index, text)| (label_at(index), text))
                        .collect(),
                )
            }
            None => {
                // The order of an object's keys means nothing.
                let mut options: Labelled<'_> = fields
                    .iter()
                    .map(|(key, text)| (Some(key.clone()), text))
                    .collect();
                options.sort_by_cached_key(|(key, _)| {
                    key.as_ref().map(|key| (key.len(), key.to_lowercase()))
                });
                Some(options)
            }
        },
        _ => None,
    }
}

/// Parquet gives each object the keys of all, with nulls.
fn sole_field(object: &Value) -> Option<(&String, &Value)> {
    let fields = object.as_object()?;
    let mut filled = fields.iter().filter(|(_, value)| !value.is_null());
    filled.next().filter(|_| filled.next().is_none())
}

/// Of `{"pen": 0, "hat": 1}` or `[{"pen": 0}, {"hat": 1}]`: two or more keys, each with a score from 0 to 1.
pub(super) fn scores_in<'a>(value: &'a Value) -> Option<Vec<(&'a String, f64)>> {
    let scored = |(key, score): (&'a String, &Value)| {
        let score = score.as_f64().or(score.as_bool().map(f64::from))?;
        (0.0..=1.0).contains(&score).then_some((key, score))
    };
    let scores: Option<Vec<_>> = match value {
        Value::Array(items) => items.iter().map(|item| scored(sole_field(item)?)).collect(),
        _ => value.as_object()?.iter().map(scored).collect(),
    };
    scores.filter(|scores| scores.iter().any(|(key, _)| *key != scores[0].0))
}

/// None unless each is 0, 1 or a truth value.
pub(super) fn marks_in<'a>(values: impl Iterator<Item = &'a Value>) -> Option<Vec<bool>> {
    let mark = |value: &Value| match text_of(value)?.as_ref() {
        "0" | "0.0" | "false" => Some(false),
        "1" | "1.0" | "true" => Some(true),
        _ => None,
    };
    values.map(mark).collect()
}

/// Of `[{"text": "x", "label": 1}, ...]` or `{"text": [...], "label": [1, 0, 0]}`.
fn own_marks(value: &Value) -> Option<Vec<bool>> {
    let is_mark = |name: &&String| is_named(name, column_names::MARKS);
    match value {
        Value::Array(items) => {
            let name = items.first()?.as_object()?.keys().find(is_mark)?;
            marks_in(items.iter().map(|item| &item[name]))
        }
        _ => marks_in(
            value[value.as_object()?.keys().find(is_mark)?]
                .as_array()?
                .iter(),
        ),
    }
}

/// The options in `a ) 38 , b ) 27.6 , c ) 30` or `(A) pen (B) hat`.
pub(super) fn parse_lettered(text: &str) -> Option<Value> {
    let letter = regex!(r"(?:\A|\s)\(?([A-Za-z]) ?[).:]\s");
    if !text
        .trim_start()
        .trim_start_matches('(')
        .starts_with(['a', 'A'])
    {
        return None;
    }
    let text = text.trim();
    let mut spans = Vec::new();
    for found in letter.captures_iter(text) {
        let span = found.get_match().range();
        if letter_index(&found[1]) == Some(spans.len()) && (span.start == 0) == spans.is_empty() {
            spans.push(span);
        } else if spans.is_empty() {
            return None;
        }
    }
    let ends = spans
        .iter()
        .skip(1)
        .map(|next| next.start)
        .chain([text.len()]);
    let options = spans
        .iter()
        .zip(ends)
        .map(|(span, end)| text[span.end..end].trim_end_matches([',', ' ']).trim());
    (spans.len() > 1).then(|| options.collect())
}

/// Not of a list that is garbled, which NumPy prints over several lines.
pub(super) fn parse_lines(text: &str) -> Option<Value> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_list = regex!(r#"\A\s*[\[{]\s*['"{]"#).is_match(text);
    (!is_list && lines.clone().nth(1).is_some()).then(|| lines.collect())
}

fn text_in(fields: &Map<String, Value>) -> Option<&Value> {
    let ends_in_text = || {
        fields
            .iter()
            .find(|(name, _)| name.ends_with("text"))
            .map(|(_, value)| value)
    };
    member(fields, "text value content option choice answer").or_else(ends_in_text)
}

fn label_in(fields: &Map<String, Value>) -> Option<&Value> {
    member(fields, "label key letter id")
}

fn member<'a>(fields: &'a Map<String, Value>, names: &str) -> Option<&'a Value> {
    let named = |wanted| {
        fields
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
    };
    names.split(' ').find_map(named).map(|(_, value)| value)
}
