//! A record's options, in any of the shapes that they come in.

use serde_json::{Map, Value};

use super::names::{self, Mark};
use super::nested;
use crate::Problem;
use crate::data::remarks::{Flaw, Rejected};
use crate::rows::{Row, list_in, plain_name, text_of};

/// One column that holds all the options, or one for each.
pub(super) struct OptionColumns {
    pub columns: Vec<String>,
    /// As in `ending0`, which tells that answers count from 0.
    count_from_0: bool,
}

pub(super) struct Options {
    pub texts: Vec<String>,
    /// Each option's own label or column, as `plain_name` spells it. Empty if they have none.
    pub labels: Vec<String>,
    pub count_from_0: bool,
}

impl OptionColumns {
    pub fn new(columns: Vec<String>) -> Self {
        let first = columns.first().map(|name| plain_name(name)).unwrap_or_default();
        Self { count_from_0: matches!(names::one_option(&first), Some((_, Mark::Number, 0))), columns }
    }
}

type Labelled<'a> = Vec<(Option<String>, &'a Value)>;

impl Options {
    pub fn of(row: &Row, source: &OptionColumns) -> Result<Self, Rejected> {
        let field = |column: &str| nested::field(&row.fields, column).unwrap_or(&Value::Null);
        let wrong = |message: &str, flaw| Rejected::question(Problem::new(message).at(&row.place), flaw);
        let spelled_out;
        let options = match &source.columns[..] {
            [column] => {
                spelled_out = field(column).as_str().and_then(list_in);
                let options = labelled(spelled_out.as_ref().unwrap_or(field(column)));
                options.ok_or_else(|| wrong(&format!("`{column}` holds no list of options"), Flaw::TooFewOptions))?
            }
            columns => {
                let of_column = |column: &String| match field(column) {
                    Value::Array(items) if names::is_distractor(&plain_name(column)) => {
                        items.iter().map(|item| (None, item)).collect()
                    }
                    value => vec![(Some(column.clone()), value)],
                };
                columns.iter().flat_map(of_column).collect()
            }
        };
        let text = |(_, value): &(_, &Value)| {
            if value.is_null() { Some(String::new()) } else { text_of(value).map(Into::into) }
        };
        let mut texts = options
            .iter()
            .map(text)
            .collect::<Option<Vec<String>>>()
            .ok_or_else(|| wrong("an option is not text", Flaw::Other))?;
        // A table as wide as its longest question leaves the last cells of the others empty.
        while texts.pop_if(|text| text.trim().is_empty()).is_some() {}
        if texts.len() < 2 {
            return Err(wrong("the question has fewer than two options", Flaw::TooFewOptions));
        }
        if let Some(empty) = texts.iter().position(|text| text.trim().is_empty()) {
            return Err(wrong(&format!("option {} of {} is empty", empty + 1, texts.len()), Flaw::TooFewOptions));
        }
        let labels = options.iter().take(texts.len()).map(|(label, _)| label.as_deref().map(plain_name));
        Ok(Self { labels: labels.collect::<Option<_>>().unwrap_or_default(), texts, count_from_0: source.count_from_0 })
    }
}

/// `["x", "y"]`, `[{"label": "A", "text": "x"}, ...]`, `{"label": [...], "text": [...]}` or `{"A": "x", ...}`.
fn labelled<'a>(value: &'a Value) -> Option<Labelled<'a>> {
    let label = |value: &Value| text_of(value).map(String::from);
    match value {
        Value::Array(items) => {
            let one = |item: &'a Value| match item {
                Value::Object(fields) => Some((label_in(fields).and_then(label), text_in(fields)?)),
                _ => Some((None, item)),
            };
            items.iter().map(one).collect()
        }
        Value::Object(fields) => match text_in(fields) {
            Some(texts) => {
                let label_at = |index: usize| label(label_in(fields)?.get(index)?);
                Some(texts.as_array()?.iter().enumerate().map(|(index, text)| (label_at(index), text)).collect())
            }
            None => {
                // The order of an object's keys means nothing.
                let mut options: Labelled<'_> = fields.iter().map(|(key, text)| (Some(key.clone()), text)).collect();
                options.sort_by_cached_key(|(key, _)| key.as_ref().map(|key| (key.len(), key.to_lowercase())));
                Some(options)
            }
        },
        _ => None,
    }
}

fn text_in(fields: &Map<String, Value>) -> Option<&Value> {
    member(fields, "text value content option choice answer")
}

fn label_in(fields: &Map<String, Value>) -> Option<&Value> {
    member(fields, "label key letter id")
}

fn member<'a>(fields: &'a Map<String, Value>, names: &str) -> Option<&'a Value> {
    let named = |wanted| fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    names.split(' ').find_map(named).map(|(_, value)| value)
}
