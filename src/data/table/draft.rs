//! A record whose fields have been picked out, and whose answer is still as it was written.

use std::collections::BTreeMap;

use serde_json::Value;

use super::answers::{Answer, Answers};
use super::mapping::ColumnMapping;
use super::options::Options;
use crate::data::data_file::DataFile;
use crate::data::remarks::Rejected;
use crate::data::rows::{Place, Row, parse_integer, string_of, text_of};
use crate::data::{Remarks, Split};
use crate::{Problem, Result};

pub(super) struct Draft<'a> {
    pub file: &'a DataFile,
    pub place: Place,
    pub split: Option<Split>,
    pub id: Option<String>,
    pub passage_id: Option<String>,
    /// None where the table has no such column.
    pub passage: Option<String>,
    pub question: String,
    pub options: Options,
    pub answer: Answer,
    pub label: Option<usize>,
    pub group: Option<String>,
    pub tags: BTreeMap<String, String>,
}

impl<'a> Draft<'a> {
    pub fn from_row(
        row: &Row,
        mapping: &ColumnMapping,
        file: &'a DataFile,
    ) -> Result<Self, Rejected> {
        let wrong = |message: String| Problem::new(message).at(&row.place);
        let not_text = |column: &String| wrong(format!("`{column}` is not text"));
        let text = |column: &String| match row.get(column) {
            None | Some(Value::Null) => Ok(None),
            Some(value) => lines_of(value).map(Some).ok_or_else(|| not_text(column)),
        };
        let name = |column: &Option<String>| {
            let written = column.as_ref().map_or(Ok(None), text)?;
            Ok::<_, Problem>(
                written
                    .map(|name| name.trim().to_owned())
                    .filter(|name| !name.is_empty()),
            )
        };

        // None where the record has none of the columns.
        let joined = |columns: &[String]| {
            let lines = columns
                .iter()
                .filter_map(|column| text(column).transpose())
                .collect::<Result<Vec<_>, _>>()?;
            Ok::<_, Problem>((columns.is_empty() || !lines.is_empty()).then(|| lines.join("\n")))
        };

        let passage = joined(&mapping.passage)?.unwrap_or_default();
        let question = joined(&mapping.question)?;
        // A statement to be continued, as in SWAG, may be all in the passage.
        let Some(mut question) =
            question.filter(|question| !question.trim().is_empty() || !passage.trim().is_empty())
        else {
            let column = mapping
                .question
                .iter()
                .chain(&mapping.passage)
                .next()
                .map_or("question", String::as_str);
            return Err(wrong(format!("the record has no `{column}`")).into());
        };
        if let Some(rest) = question
            .trim()
            .strip_prefix(passage.trim())
            .filter(|_| mapping.question_repeats_passage)
        {
            question = rest.trim_start().to_owned();
        }
        let split = match name(&mapping.split)? {
            None if mapping.split.is_none() => file.split,
            written => Some(written.as_deref().and_then(Split::named).ok_or_else(|| {
                wrong(format!(
                    "the split {:?} is none of train, dev and test",
                    written.unwrap_or_default()
                ))
            })?),
        };
        let mut tags = BTreeMap::new();
        for column in &mapping.tags {
            let value = row
                .get(column)
                .and_then(lines_of)
                .map(|value| value.trim().replace('\n', ", "));
            tags.extend(
                value
                    .filter(|value| !value.is_empty())
                    .map(|value| (column.to_lowercase(), value)),
            );
        }
        let options = Options::from_row(row, &mapping.options)?;
        let answer = match &mapping.answer {
            Some(column) => {
                Answer::parse(row.get(column), &options).ok_or_else(|| not_text(column))?
            }
            None => Answer::from_marks(
                options
                    .marks
                    .as_deref()
                    .filter(|_| mapping.is_marked)
                    .unwrap_or_default(),
            ),
        };
        Ok(Self {
            file,
            split,
            id: name(&mapping.id)?,
            passage_id: name(&mapping.passage_id)?,
            passage: (!mapping.passage.is_empty()).then_some(passage),
            question,
            options,
            answer,
            label: None,
            group: name(&mapping.group)?,
            tags,
            place: row.place.clone(),
        })
    }
}

/// Text, or a list of texts such as the turns of a dialogue.
fn lines_of(value: &Value) -> Option<String> {
    match value {
        Value::Array(lines) => Some(
            lines
                .iter()
                .map(text_of)
                .collect::<Option<Vec<_>>>()?
                .join("\n"),
        ),
        _ => string_of(value),
    }
}

/// Gives each draft its label, and rejects those whose answer names no option.
pub(super) fn resolve(
    drafts: &mut Vec<Draft<'_>>,
    given: Answers,
    remarks: &mut Remarks,
) -> Result<()> {
    let way = if given == Answers::Auto {
        infer(drafts)?
    } else {
        given
    };
    if drafts.iter().any(|draft| draft.answer.text().is_some()) {
        remarks.notes.push(format!("answers are {}", way.meaning()));
    }
    drafts.retain_mut(|draft| {
        draft.label = way.read(&draft.answer, &draft.options);
        if draft.label.is_some() || draft.answer.is_withheld() {
            return true;
        }
        let problem = if draft.answer.are_several(way, &draft.options) {
            Problem::new("questions with several right answers are not supported")
                .hint("each question must have one")
        } else {
            let answer: String = draft
                .answer
                .text()
                .unwrap_or_default()
                .chars()
                .take(60)
                .collect();
            Problem::new(format!(
                "the answer {answer:?} is outside its {} options",
                draft.options.texts.len()
            ))
            .hint(format!(
                "answers are read as {}; an unknown one is left empty",
                way.meaning()
            ))
        };
        remarks.reject(problem.at(&draft.place));
        false
    });
    Ok(())
}

/// The way that explains the most answers. Ways that explain as many must agree.
fn infer(drafts: &[Draft<'_>]) -> Result<Answers, Problem> {
    let answered: Vec<_> = drafts
        .iter()
        .filter(|draft| draft.answer.text().is_some())
        .collect();
    let read = |way: Answers, draft: &Draft<'_>| way.read(&draft.answer, &draft.options);
    let counts = Answers::WAYS.map(|way| {
        answered
            .iter()
            .filter(|draft| read(way, draft).is_some())
            .count()
    });
    let most = counts.into_iter().max().unwrap_or(0);
    let mut ways: Vec<_> = Answers::WAYS
        .into_iter()
        .zip(counts)
        .filter(|&(_, count)| count == most)
        .map(|(way, _)| way)
        .collect();
    if most == 0 {
        let is_number = answered
            .first()
            .is_some_and(|draft| draft.answer.text().and_then(parse_integer).is_some());
        return Ok(if is_number {
            Answers::From0
        } else {
            Answers::Letter
        });
    }
    // The file's own labels and column names settle how it counts.
    if ways.contains(&Answers::Label) {
        ways.retain(|way| matches!(way, Answers::Label | Answers::Text));
    } else if ways.contains(&Answers::From0)
        && answered.iter().all(|draft| draft.options.count_from_0)
    {
        ways.retain(|&way| way != Answers::From1);
    }
    for &other in &ways[1..] {
        if let Some(draft) = answered
            .iter()
            .find(|draft| read(ways[0], draft) != read(other, draft))
        {
            let problem = Problem::new(format!(
                "the answers could be {} or {}",
                ways[0].meaning(),
                other.meaning()
            ));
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
