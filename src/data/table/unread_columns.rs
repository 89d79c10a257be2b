//! Columns that no role has taken, and that may yet say what is asked, as COPA's `asks-for` does.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::answer_column::Candidates;
use super::chooser::how_to_say;
use super::mapping::ColumnMapping;
use super::profile::asks;
use super::{Answers, Shape};
use crate::Problem;
use crate::data::column_names::{CUES, RELATIONS, is_explanation, is_named};
use crate::data::group::group_by;
use crate::data::rows::{Row, normalize_name, text_of};

/// Fewer rows than this, or than a tenth of all, contradict each other by mere mistakes in the key.
const MIN_CONFLICTING_ROWS: usize = 4;

/// Rows that read alike and have different answers, each with its answer's text.
type Conflict<'a> = Vec<(&'a Row, String)>;

/// Takes a column as the question where nothing else can be, and asks about any that the question may depend on.
pub(super) fn resolve(
    rows: &[Row],
    mapping: &mut ColumnMapping,
    shape: &Shape,
) -> Result<(), Problem> {
    let mut unread = std::mem::take(&mut mapping.unread);
    let given = &shape.columns;
    unread.retain(|column| !is_explanation(column) && mapping.group.as_ref() != Some(column));
    let is_left_out = (given.question.is_some() && mapping.question.is_empty())
        || (given.passage.is_some() && mapping.passage.is_empty());
    if unread.is_empty() || is_left_out {
        return Ok(());
    }
    let last_read = mapping.question.last().or(mapping.passage.last());
    let is_asked = last_read.is_some_and(|column| {
        2 * rows.iter().filter(|row| asks(row.text(column))).count() > rows.len()
    });
    let cues = Vec::from_iter(
        unread
            .iter()
            .filter(|column| !is_asked && is_cue(rows, column))
            .cloned(),
    );
    if mapping.question.is_empty() && cues.len() == 1 {
        mapping.tags.retain(|tag| !cues.contains(tag));
        mapping.question = cues;
        return Ok(());
    }

    let conflicts = conflicts(rows, mapping, shape.answers);
    let deciding = Vec::from_iter(
        unread
            .iter()
            .filter(|column| tells_apart(&conflicts, rows, column))
            .cloned(),
    );
    if !deciding.is_empty() {
        let fault = "rows that read alike have different answers, and differ in";
        return Err(ask_about(fault, &deciding, mapping).at(&conflicts[0][0].0.place));
    }
    if !cues.is_empty() {
        return Err(ask_about(
            "what is asked seems to be said in",
            &cues,
            mapping,
        ));
    }
    // A subject or a level is about a question, but a type may be all that there is of it.
    unread.retain(|column| {
        !mapping.tags.contains(column) || normalize_name(column).ends_with("type")
    });
    unread.retain(|column| mapping.question.is_empty() && !is_asked && holds_words(rows, column));
    if unread.is_empty() {
        return Ok(());
    }
    Err(ask_about(
        "no question was recognised, and what is asked may be said in",
        &unread,
        mapping,
    ))
}

fn ask_about(fault: &str, columns: &[String], mapping: &ColumnMapping) -> Problem {
    let question = how_to_say("question", &[&mapping.question, &columns[..1]].concat());
    let other_tags = mapping.tags.iter().filter(|tag| !columns.contains(tag));
    let tags = how_to_say("tags", &Vec::from_iter(other_tags.chain(columns).cloned()));
    Problem::new(format!(
        "{fault} `{}`, which the model would not see",
        columns.join("` or `")
    ))
    .hint(format!(
        "if the question depends on `{}`, say {question}; otherwise say {tags}",
        columns[0]
    ))
}

/// By its name, or by values such as `cause` and `effect`.
fn is_cue(rows: &[Row], column: &str) -> bool {
    is_named(column, CUES) || rows.iter().all(|row| is_named(row.text(column), RELATIONS))
}

/// Whether most of its values are words, which ids seldom are, and they are not all the same.
fn holds_words(rows: &[Row], column: &str) -> bool {
    let texts = rows.iter().map(|row| row.text(column));
    let words =
        Vec::from_iter(texts.filter(|text| !text.is_empty() && !text.contains(char::is_numeric)));
    2 * words.len() > rows.len() && words.iter().any(|word| *word != words[0])
}

/// Whether the column's value settles the answer among nearly all conflicts, and not merely by being an id.
fn tells_apart(conflicts: &[Conflict<'_>], rows: &[Row], column: &str) -> bool {
    let settles = |conflict: &&Conflict<'_>| {
        let mut answers = HashMap::new();
        conflict
            .iter()
            .all(|(row, answer)| *answers.entry(row.get(column)).or_insert(answer) == answer)
    };
    let is_id = || {
        let codes = rows.iter().filter_map(|row| text_of(row.get(column)?));
        let codes = codes.filter(|code| code.contains(char::is_numeric) && !code.contains(' '));
        10 * codes.collect::<HashSet<_>>().len() > 9 * rows.len()
    };
    10 * conflicts.iter().filter(settles).count() > 9 * conflicts.len() && !is_id()
}

/// None, unless there are many. The order of their options doesn't count.
fn conflicts<'a>(rows: &'a [Row], mapping: &ColumnMapping, answers: Answers) -> Vec<Conflict<'a>> {
    let text = |row: &'a Row| -> Vec<_> {
        mapping
            .question
            .iter()
            .chain(&mapping.passage)
            .map(|column| row.get(column))
            .collect()
    };
    let by_text = group_by(rows, |&row| text(row));
    let repeated = by_text
        .into_values()
        .filter(|alike| alike.len() > 1)
        .flatten();

    let mut alike = IndexMap::<_, Conflict<'a>>::new();
    for (row, mut options, label) in
        Candidates::new(repeated, &mapping.options, answers).answered(mapping.answer.as_ref())
    {
        let answer = options[label].clone();
        options.sort();
        alike
            .entry((text(row), options))
            .or_default()
            .push((row, answer));
    }
    let disagree = |alike: &Conflict<'a>| alike.iter().any(|(_, answer)| *answer != alike[0].1);
    let conflicts = Vec::from_iter(alike.into_values().filter(disagree));
    let count: usize = conflicts.iter().map(Vec::len).sum();
    if count >= MIN_CONFLICTING_ROWS.max(rows.len() / 10) {
        conflicts
    } else {
        Vec::new()
    }
}
