//! What a source has to say besides its passages.

use crate::error::Problems;
use crate::{Problem, Result};

/// Bad records and warnings, gathered while a source is read.
#[derive(Debug, Default)]
pub struct Remarks {
    pub(crate) rejected: Vec<Rejected>,
    pub(crate) warnings: Vec<String>,
    /// How columns and answers were understood.
    pub(crate) notes: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Rejected {
    pub problem: Problem,
    pub flaw: Flaw,
    /// How many questions went with it, as far as that can be told.
    pub questions: usize,
}

/// The flaws that cleaning has a rule for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    MismatchedCounts,
    TooFewOptions,
    Other,
}

impl Remarks {
    /// Reports a record that was left out. That is an error unless the user has asked to drop bad records.
    pub fn reject(&mut self, problem: Problem) {
        self.rejected.push(Rejected { problem, flaw: Flaw::Other, questions: 1 });
    }

    /// Tells the user of something that stops nothing.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Turns the rejected records into an error or, if `drop_bad`, into a warning. `switch` is how a user asks for that.
    pub(crate) fn settle(&mut self, drop_bad: bool, switch: &str) -> Result<()> {
        let (count, mut problems) = (self.rejected.len(), Problems::default());
        let Some(Rejected { problem: first, .. }) = self.rejected.first() else { return Ok(()) };
        let (records, them) = if count == 1 { ("record", "it") } else { ("records", "them") };
        if drop_bad {
            let place = first.place.as_deref().unwrap_or("an unknown place");
            self.warn(format!("dropped {count} bad {records}, starting at {place}: {}", first.message));
            return Ok(());
        }
        self.rejected.drain(..).for_each(|rejected| problems.push(rejected.problem));
        problems.push(
            Problem::new(format!("{count} bad {records}"))
                .hint(format!("correct {them}, or drop {them} with {switch}")),
        );
        problems.check()
    }
}

impl Rejected {
    pub fn question(problem: Problem, flaw: Flaw) -> Self {
        Self { problem, flaw, questions: 1 }
    }

    pub fn mismatch(questions: usize, options: usize, answers: usize, place: impl std::fmt::Display) -> Self {
        let message = format!("there are {questions} questions, {options} lists of options and {answers} answers");
        let problem = Problem::new(message).at(place).hint("each question needs one list of options and one answer");
        Self { problem, flaw: Flaw::MismatchedCounts, questions }
    }
}

impl From<Problem> for Rejected {
    fn from(problem: Problem) -> Self {
        Self::question(problem, Flaw::Other)
    }
}
