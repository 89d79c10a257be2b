//! Which option an answer names. One way of naming holds for the whole table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Draft;
use crate::data::{Remarks, letter_index};
use crate::rows::{plain_name, whole_number};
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

impl Answers {
    const WAYS: [Self; 5] = [Self::Label, Self::Letter, Self::From0, Self::From1, Self::Text];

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

    fn read(self, draft: &Draft<'_>) -> Option<usize> {
        let (answer, options) = (draft.answer.as_str(), &draft.options);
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
    if drafts.iter().any(|draft| !draft.answer.is_empty()) {
        remarks.notes.push(format!("answers are {}", way.meaning()));
    }
    drafts.retain_mut(|draft| {
        draft.label = way.read(draft).filter(|_| !draft.answer.is_empty());
        let is_sound = draft.label.is_some() || is_withheld(&draft.answer);
        if !is_sound {
            let (answer, count) = (draft.answer.chars().take(60).collect::<String>(), draft.options.texts.len());
            let problem =
                Problem::new(format!("the answer {answer:?} is outside its {count} options")).at(&draft.place);
            remarks
                .reject(problem.hint(format!("answers are read as {}; an unknown one is left empty", way.meaning())));
        }
        is_sound
    });
    Ok(())
}

/// The hub's data sets give -1 where a test answer is secret.
fn is_withheld(answer: &str) -> bool {
    answer.is_empty() || whole_number(answer) == Some(-1)
}

/// The way that explains the most answers. Ways that explain as many must agree.
fn infer(drafts: &[Draft<'_>]) -> Result<Answers, Problem> {
    let answered: Vec<_> = drafts.iter().filter(|draft| !draft.answer.is_empty()).collect();
    let counts = Answers::WAYS.map(|way| answered.iter().filter(|draft| way.read(draft).is_some()).count());
    let most = counts.into_iter().max().unwrap_or(0);
    let mut ways: Vec<_> =
        Answers::WAYS.into_iter().zip(counts).filter(|&(_, count)| count == most).map(|(way, _)| way).collect();
    if most == 0 {
        let is_number = answered.first().is_some_and(|draft| whole_number(&draft.answer).is_some());
        return Ok(if is_number { Answers::From0 } else { Answers::Letter });
    }
    // The file's own labels and column names settle how it counts.
    if ways.contains(&Answers::Label) {
        ways.retain(|way| matches!(way, Answers::Label | Answers::Text));
    } else if ways.contains(&Answers::From0) && answered.iter().all(|draft| draft.options.count_from_0) {
        ways.retain(|&way| way != Answers::From1);
    }
    for &other in &ways[1..] {
        if let Some(draft) = answered.iter().find(|draft| ways[0].read(draft) != other.read(draft)) {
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
