//! What a source has to say besides its passages.

use super::group::group_by;
use crate::base::error::Problems;
use crate::{Problem, Result};

/// Of more records with the very same problem, only the first is shown.
const MAX_ALIKE: usize = 3;

/// Bad records and warnings, gathered while a source is read.
#[derive(Debug, Default)]
pub struct Remarks {
    pub(crate) rejected: Vec<Rejected>,
    pub(crate) warnings: Vec<String>,
    /// How columns and answers were understood.
    pub(crate) notes: Vec<String>,
    /// Also those that were too unsure to go on with.
    pub(crate) guesses: Vec<Guess>,
    /// The files that a built-in source has read.
    pub(crate) files: Vec<std::path::PathBuf>,
    /// So many records are bad that the file is more likely misread.
    pub(crate) mostly_bad: bool,
}

/// The columns that most likely have a role, where no name tells.
#[derive(Debug)]
pub(crate) struct Guess {
    /// The role's key in `columns`.
    pub key: &'static str,
    pub columns: Vec<String>,
    pub reason: String,
}

impl std::fmt::Display for Guess {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            key,
            columns,
            reason,
        } = self;
        write!(
            f,
            "`{}` is taken as the {key}, since {reason}",
            columns.join(", ")
        )
    }
}

#[derive(Debug)]
pub(crate) struct Rejected {
    pub problem: Problem,
    pub flaw: RejectReason,
    /// How many questions went with it, as far as that can be told.
    pub questions: usize,
}

/// The flaws that are treated apart, as by the rules of cleaning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RejectReason {
    MismatchedCounts,
    TooFewOptions,
    /// The record is sound, but for its id.
    TakenId,
    Other,
}

impl Remarks {
    /// Reports a record that was left out. That is an error unless the user has asked to drop bad records.
    pub fn reject(&mut self, problem: Problem) {
        self.rejected.push(problem.into());
    }

    /// Tells the user of something that stops nothing.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Turns the rejected records into an error or, if `drop_bad`, into a warning. `switch` is how a user asks for that.
    pub(crate) fn settle(&mut self, drop_bad: bool, switch: &str) -> Result<()> {
        let count = self.rejected.len();
        let Some(Rejected { problem: first, .. }) = self.rejected.first() else {
            return Ok(());
        };
        let (records, them) = if count == 1 {
            ("record", "it")
        } else {
            ("records", "them")
        };
        if drop_bad {
            let place = first.place.as_deref().unwrap_or("an unknown place");
            self.warn(format!(
                "dropped {count} bad {records}, starting at {place}: {}",
                first.message
            ));
            return Ok(());
        }
        let hint = if self
            .rejected
            .iter()
            .any(|rejected| rejected.flaw == RejectReason::TakenId)
        {
            format!("correct {them} as the hints above say")
        } else if self.mostly_bad {
            "that is most of them, so check that the file holds single-answer questions, and how its columns are read"
                .into()
        } else {
            format!("correct {them}, or drop {them} with {switch}")
        };
        let mut problems = Problems::default();
        let rejected = self.rejected.drain(..).map(|rejected| rejected.problem);
        for mut group in group_by(rejected, |problem| problem.message.clone()).into_values() {
            if group.len() > MAX_ALIKE {
                let more = group.drain(1..).count();
                group[0].message += &format!(" (here, and in {more} more records)");
            }
            group.into_iter().for_each(|problem| problems.push(problem));
        }
        problems.push(Problem::new(format!("{count} bad {records}")).hint(hint));
        problems.check()
    }
}

impl Rejected {
    pub fn question(problem: Problem, flaw: RejectReason) -> Self {
        Self {
            problem,
            flaw,
            questions: 1,
        }
    }

    pub fn mismatch(
        questions: usize,
        options: usize,
        answers: usize,
        place: impl std::fmt::Display,
    ) -> Self {
        let message = format!(
            "there are {questions} questions, {options} lists of options and {answers} answers"
        );
        let problem = Problem::new(message)
            .at(place)
            .hint("each question needs one list of options and one answer");
        Self {
            problem,
            flaw: RejectReason::MismatchedCounts,
            questions,
        }
    }
}

impl From<Problem> for Rejected {
    fn from(problem: Problem) -> Self {
        Self::question(problem, RejectReason::Other)
    }
}
