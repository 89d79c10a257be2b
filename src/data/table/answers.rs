//! Which option an answer names. One way of naming holds for the whole table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::Value;

use super::options::{Options, marks_in};
use crate::data::letter_index;
use crate::data::option_prefixes::{self, Prefixed};
use crate::data::rows::{normalize_name, parse_integer, parse_list, text_of};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Answers {
    #[default]
    Auto,
    Label,
    Letter,
    #[serde(rename = "from_0")]
    #[value(name = "from_0")]
    From0,
    #[serde(rename = "from_1")]
    #[value(name = "from_1")]
    From1,
    Text,
}

/// What a record says of its answer.
pub(super) enum Answer {
    /// Empty if it is unknown.
    Written(String),
    /// The one option with a 1, where the others have a 0.
    Marked(usize),
    Several,
}

impl Answer {
    /// None for a value that no answer has the shape of.
    pub fn parse(value: Option<&Value>, options: &Options) -> Option<Self> {
        let is_option = |text: &str| {
            options
                .texts
                .iter()
                .any(|option| option.trim() == text.trim())
        };
        let spelled_out = value
            .and_then(Value::as_str)
            .filter(|text| text.starts_with('[') && !is_option(text))
            .and_then(parse_list);
        let written =
            |value: &Value| text_of(value).map(|text| Self::Written(text.trim().to_owned()));
        match spelled_out.as_ref().or(value) {
            None | Some(Value::Null) => Some(Self::from_marks(&[])),
            Some(Value::Array(items)) => match (marks_in(items.iter()), &items[..]) {
                (Some(marks), _) if marks.len() == options.texts.len() => {
                    Some(Self::from_marks(&marks))
                }
                (_, []) => Some(Self::from_marks(&[])),
                (_, [only]) => written(only),
                _ => Some(Self::Several),
            },
            Some(value) => written(value),
        }
    }

    pub fn from_marks(marks: &[bool]) -> Self {
        match (0..marks.len())
            .filter(|&option| marks[option])
            .collect::<Vec<_>>()[..]
        {
            [] => Self::Written(String::new()),
            [only] => Self::Marked(only),
            _ => Self::Several,
        }
    }

    /// The hub's data sets give -1 where a test answer is secret.
    pub fn is_withheld(&self) -> bool {
        matches!(self, Self::Written(text) if text.is_empty() || parse_integer(text) == Some(-1))
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Written(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// Also as `AC`, `A, C` or `1 3`.
    pub(super) fn are_several(&self, way: Answers, options: &Options) -> bool {
        let Some(text) = self.text() else {
            return matches!(self, Self::Several);
        };
        let parts: Vec<String> = if text.bytes().all(|letter| letter.is_ascii_uppercase()) {
            text.chars().map(String::from).collect()
        } else {
            text.split([',', ';', ' ', '|', '、'])
                .filter(|part| !part.is_empty())
                .map(String::from)
                .collect()
        };
        let labels: Option<Vec<_>> = parts
            .into_iter()
            .map(|part| way.read(&Self::Written(part), options))
            .collect();
        labels.is_some_and(|labels| labels.len() > 1 && labels.is_sorted_by(|a, b| a < b))
    }
}

impl Answers {
    pub(super) const WAYS: [Self; 5] = [
        Self::Label,
        Self::Letter,
        Self::From0,
        Self::From1,
        Self::Text,
    ];

    pub(super) fn key(self) -> String {
        serde_json::json!(self).to_string()
    }

    pub(super) fn meaning(self) -> &'static str {
        match self {
            Self::Auto | Self::Letter => "letters",
            Self::Label => "the options' own labels",
            Self::From0 => "numbers from 0",
            Self::From1 => "numbers from 1",
            Self::Text => "the option's text",
        }
    }

    pub(super) fn read(self, answer: &Answer, options: &Options) -> Option<usize> {
        if let Answer::Marked(option) = *answer {
            return (option < options.texts.len()).then_some(option);
        }
        let answer = answer.text()?;
        let index = |first: i64| usize::try_from(parse_integer(answer)?.checked_sub(first)?).ok();
        let label = match self {
            Self::Label if options.labels.is_empty() => None,
            Self::Label => {
                let name = parse_integer(answer)
                    .map_or_else(|| normalize_name(answer), |number| number.to_string());
                options.labels.iter().position(|label| *label == name)
            }
            Self::Auto | Self::Letter => letter_index(answer),
            Self::From0 => index(0),
            Self::From1 => index(1),
            Self::Text => by_text(answer, &options.texts)
                .or_else(|| by_bare_text(answer, &option_prefixes::bare(&options.texts))),
        };
        label.filter(|&label| label < options.texts.len())
    }
}

/// Also without case, if that leaves one option.
fn by_text(answer: &str, texts: &[String]) -> Option<usize> {
    let exact = texts.iter().position(|text| text.trim() == answer);
    exact.or_else(|| {
        let folded = answer.to_lowercase();
        let mut alike = (0..texts.len()).filter(|&at| texts[at].trim().to_lowercase() == folded);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// `a kite`, or `B) a kite` if that is the second option.
fn by_bare_text(answer: &str, texts: &[String]) -> Option<usize> {
    by_text(answer, texts).or_else(|| {
        let prefixed = Prefixed::parse(answer)?;
        let option = prefixed.number()?.checked_sub(1)?;
        by_text(prefixed.text, texts.get(option..=option)?).map(|_| option)
    })
}
