//! Which option an answer names. One way of naming holds for the whole table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::Value;

use super::Draft;
use super::options::{Options, marks_in};
use crate::data::rows::{list_in, plain_name, text_of, whole_number};
use crate::data::{Remarks, letter_index};
use crate::{Problem, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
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
    pub fn of(value: Option<&Value>, options: &Options) -> Option<Self> {
        let is_option = |text: &str| options.texts.iter().any(|option| option.trim() == text.trim());
        let spelled_out =
            value.and_then(Value::as_str).filter(|text| text.starts_with('[') && !is_option(text)).and_then(list_in);
        let written = |value: &Value| text_of(value).map(|text| Self::Written(text.trim().to_owned()));
        match spelled_out.as_ref().or(value) {
            None | Some(Value::Null) => Some(Self::of_marks(&[])),
            Some(Value::Array(items)) => match (marks_in(items.iter()), &items[..]) {
                (Some(marks), _) if marks.len() == options.texts.len() => Some(Self::of_marks(&marks)),
                (_, []) => Some(Self::of_marks(&[])),
                (_, [only]) => written(only),
                _ => Some(Self::Several),
            },
            Some(value) => written(value),
        }
    }

    pub fn of_marks(marks: &[bool]) -> Self {
        match (0..marks.len()).filter(|&option| marks[option]).collect::<Vec<_>>()[..] {
            [] => Self::Written(String::new()),
            [only] => Self::Marked(only),
            _ => Self::Several,
        }
    }

    /// The hub's data sets give -1 where a test answer is secret.
    pub fn is_withheld(&self) -> bool {
        matches!(self, Self::Written(text) if text.is_empty() || whole_number(text) == Some(-1))
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::Written(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// Also as `AC`, `A, C` or `1 3`.
    fn are_several(&self, way: Answers, options: &Options) -> bool {
        let Some(text) = self.text() else { return matches!(self, Self::Several) };
        let parts: Vec<String> = match text.contains([',', ';', ' ', '|', '、']) {
            false if text.bytes().all(|letter| letter.is_ascii_uppercase()) => text.chars().map(String::from).collect(),
            _ => text.split([',', ';', ' ', '|', '、']).filter(|part| !part.is_empty()).map(String::from).collect(),
        };
        let labels: Option<Vec<_>> = parts.into_iter().map(|part| way.read(&Self::Written(part), options)).collect();
        labels.is_some_and(|labels| labels.len() > 1 && labels.is_sorted_by(|a, b| a < b))
    }
}

impl Answers {
    pub(super) const WAYS: [Self; 5] = [Self::Label, Self::Letter, Self::From0, Self::From1, Self::Text];

    fn key(self) -> String {
        serde_json::json!(self).to_string()
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Auto | Self::Letter => "letters",
            Self::Label => "the options' own labels",
            Self::From0 => "numbers from 0",
            Self::From1 => "numbers from 1",
            Self::Text => "the option's text",
        }
    }

    pub(super) fn read(self, answer: &Answer, options: &Options) -> Option<usize> {
        let answer = match answer {
            Answer::Written(text) if !text.is_empty() => text.as_str(),
            Answer::Marked(option) => return Some(*option).filter(|&option| option < options.texts.len()),
            _ => return None,
        };
        let index = |first: i64| usize::try_from(whole_number(answer)?.checked_sub(first)?).ok();
        let label = match self {
            Self::Label if options.labels.is_empty() => None,
            Self::Label => {
                let name = whole_number(answer).map_or_else(|| plain_name(answer), |number| number.to_string());
                options.labels.iter().position(|label| *label == name)
            }
            Self::Auto | Self::Letter => letter_index(answer),
            Self::From0 => index(0),
            Self::From1 => index(1),
            Self::Text => options.texts.iter().position(|text| text.trim() == answer).or_else(|| {
                let (folded, texts) = (answer.to_lowercase(), options.texts.iter().enumerate());
                let mut alike = texts.filter(|(_, text)| text.trim().to_lowercase() == folded);
                alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
            }),
        };
        label.filter(|&label| label < options.texts.len())
    }
}

/// Gives each draft its label, and rejects those whose answer names no option.
pub(super) fn resolve(drafts: &mut Vec<Draft<'_>>, given: Answers, remarks: &mut Remarks) -> Result<()> {
    let way = if given == Answers::Auto { infer(drafts)? } else { given };
    if drafts.iter().any(|draft| draft.answer.text().is_some()) {
        remarks.notes.push(format!("answers are {}", way.meaning()));
    }
    drafts.retain_mut(|draft| {
        draft.label = way.read(&draft.answer, &draft.options);
        if draft.label.is_some() || draft.answer.is_withheld() {
            return true;
        }
        let problem = if draft.answer.are_several(way, &draft.options) {
            Problem::new("questions with several right answers are not supported").hint("each question must have one")
        } else {
            let answer: String = draft.answer.text().unwrap_or_default().chars().take(60).collect();
            Problem::new(format!("the answer {answer:?} is outside its {} options", draft.options.texts.len()))
                .hint(format!("answers are read as {}; an unknown one is left empty", way.meaning()))
        };
        remarks.reject(problem.at(&draft.place));
        false
    });
    Ok(())
}

/// The way that explains the most answers. Ways that explain as many must agree.
fn infer(drafts: &[Draft<'_>]) -> Result<Answers, Problem> {
    let answered: Vec<_> = drafts.iter().filter(|draft| draft.answer.text().is_some()).collect();
    let read = |way: Answers, draft: &Draft<'_>| way.read(&draft.answer, &draft.options);
    let counts = Answers::WAYS.map(|way| answered.iter().filter(|draft| read(way, draft).is_some()).count());
    let most = counts.into_iter().max().unwrap_or(0);
    let mut ways: Vec<_> =
        Answers::WAYS.into_iter().zip(counts).filter(|&(_, count)| count == most).map(|(way, _)| way).collect();
    if most == 0 {
        let is_number = answered.first().is_some_and(|draft| draft.answer.text().and_then(whole_number).is_some());
        return Ok(if is_number { Answers::From0 } else { Answers::Letter });
    }
    // The file's own labels and column names settle how it counts.
    if ways.contains(&Answers::Label) {
        ways.retain(|way| matches!(way, Answers::Label | Answers::Text));
    } else if ways.contains(&Answers::From0) && answered.iter().all(|draft| draft.options.count_from_0) {
        ways.retain(|&way| way != Answers::From1);
    }
    for &other in &ways[1..] {
        if let Some(draft) = answered.iter().find(|draft| read(ways[0], draft) != read(other, draft)) {
            let problem = Problem::new(format!("the answers could be {} or {}", ways[0].meaning(), other.meaning()));
            let hint = format!(
                "say which with `answers = {}` or `{}` in a spec, or with `--answers`",
                ways[0].key(),
                other.key()
            );
            return Err(problem.at(&draft.place).hint(hint));
        }
    }
    Ok(ways[0])
}
