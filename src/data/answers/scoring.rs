//! A file's own scores: which of them counts, and whether ours agree with it.

use std::fmt;

use serde_json::Value;

use crate::data::option_name;
use crate::data::rows::{parse_integer, text_of};
use crate::{Prediction, Problem};

/// One of a log's metrics or filters.
#[derive(Clone)]
pub(super) struct Chosen {
    pub name: String,
    flag: &'static str,
    others: Vec<String>,
}

impl Chosen {
    /// The first of `wanted` that is on offer or, if nothing is wanted, the first on offer.
    pub fn new(
        flag: &'static str,
        wanted: Option<&str>,
        offered: &[&str],
    ) -> Result<Self, Problem> {
        let name = match wanted {
            Some(wanted) => wanted
                .split(',')
                .map(str::trim)
                .find(|name| offered.contains(name)),
            None => offered.first().copied(),
        };
        let Some(name) = name else {
            return Err(not_offered(flag, wanted, offered));
        };
        let others = offered.iter().filter(|other| **other != name);
        Ok(Self {
            name: name.to_owned(),
            flag,
            others: others.map(|&other| other.to_owned()).collect(),
        })
    }

    /// Of a metric.
    pub fn note(&self) -> String {
        format!("scored by the log's own {self}")
    }
}

impl fmt::Display for Chosen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        if !self.others.is_empty() {
            write!(
                f,
                " (`--{}` can choose `{}`)",
                self.flag,
                self.others.join("`, `")
            )?;
        }
        Ok(())
    }
}

fn not_offered(flag: &str, wanted: Option<&str>, offered: &[&str]) -> Problem {
    let Some((wanted, first)) = wanted.zip(offered.first()) else {
        return Problem::new(format!("the log states no {flag}"))
            .hint("have its tool score it first");
    };
    Problem::new(format!("the log has no {flag} `{wanted}`")).hint(format!(
        "it has `{}`; where logs differ, name several, as in `--{flag} {wanted},{first}`",
        offered.join("`, `")
    ))
}

/// 1 or 0, or true or false.
pub(super) fn verdict(score: &Value) -> Option<bool> {
    let score = text_of(score)?;
    match parse_integer(&score) {
        Some(number) => (number == 0 || number == 1).then_some(number == 1),
        None => score.to_ascii_lowercase().parse().ok(),
    }
}

pub(super) fn no_verdict(metric: &str, id: &str, score: &Value) -> Problem {
    Problem::new(format!(
        "the `{metric}` of `{id}` is {score}, which is neither right nor wrong"
    ))
    .hint("use the log of a task with one right option, or choose another score with `--metric`")
}

pub(super) fn not_multiple_choice(reason: impl fmt::Display) -> Problem {
    Problem::new(format!(
        "this is not the log of a multiple-choice task: {reason}"
    ))
    .hint("if it lies in a folder of tasks, move it out")
}

/// The first row that its file scores otherwise than we do, with its line. `stated` holds each row's line and score, and
/// `metric` is None for a plain table.
pub(super) fn disagreement(
    rows: &[Prediction],
    stated: &[(usize, Option<bool>)],
    metric: Option<&str>,
) -> Option<(usize, Problem)> {
    let differing = rows.iter().zip(stated).filter(|(row, (_, is_right))| {
        // A plain table may leave its labels to the other side.
        (metric.is_some() || row.label.is_some())
            && *is_right == Some(row.label != Some(row.prediction))
    });
    let (row, &(line, is_right)) = differing.clone().min_by_key(|(_, (line, _))| *line)?;
    let named = |option: Option<usize>| option.map_or("no option".to_owned(), option_name);
    let message = format!(
        "the file's own {} differs from ours on {} of {} questions: it calls `{}` {}, where the answer is {} and the key {}",
        metric.map_or("score".to_owned(), |metric| format!("`{metric}`")),
        differing.count(),
        rows.len(),
        row.id,
        if is_right == Some(true) {
            "right"
        } else {
            "wrong"
        },
        named(row.is_answered().then_some(row.prediction)),
        named(row.label),
    );
    let hint = match metric {
        Some(_) => {
            "the log was edited, or its task scores in a way of its own; choose another score with `--metric`, or write the answers as a plain table"
        }
        None => {
            "name the columns that it was scored by, as in `--column prediction=NAME`; `--column correct=` ignores its scores"
        }
    };
    Some((line, Problem::new(message).hint(hint)))
}
