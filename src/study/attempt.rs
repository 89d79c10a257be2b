//! Trains one trial in this process, and says how it ended.

use std::panic::{self, AssertUnwindSafe};

use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::store::{Outcome, TrialRecord, Work};
use crate::train::{Context, News, Trial};
use crate::{Error, Problem, Status};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ending {
    /// Pending if it was interrupted.
    pub outcome: Outcome,
    /// The token budget that it ended with.
    pub token_budget: Option<usize>,
    /// No other trial could store its result either.
    pub is_out_of_room: bool,
}

impl Ending {
    pub fn failed(error: &Error) -> Self {
        let outcome = Outcome { status: Status::Failed, error: Some(error.to_string()), ..Outcome::default() };
        Self { outcome, token_budget: None, is_out_of_room: error.is_out_of_room() }
    }

    pub fn after(mut self, work: Work) -> Self {
        self.outcome.work = work;
        self
    }

    /// The record of a trial that began as `record` and ended so.
    pub fn recorded(&self, mut record: TrialRecord) -> TrialRecord {
        record.outcome = self.outcome.clone();
        record.machine.token_budget = self.token_budget.unwrap_or(record.machine.token_budget);
        record.finished = (self.outcome.status != Status::Pending).then(Utc::now);
        record
    }
}

/// `rate_place` is where the spec sets the learning rate, which a loss that diverges is blamed on.
pub(super) fn attempt(context: Context<'_>, trial: Trial<'_>, rate_place: &str) -> Ending {
    let (mut compute, mut outcome) = (context.compute.clone(), Outcome::default());
    let shortest_budget = trial.recipe.settings.input.max_length.map_or(1, usize::from);
    let error = loop {
        let context = Context { compute: &compute, ..context };
        // LibTorch's errors arrive as panics, as do a component's faults.
        let cause = match panic::catch_unwind(AssertUnwindSafe(|| trial.train(context, &mut outcome))) {
            Ok(Ok(()) | Err(Error::Interrupted)) => {
                return Ending { outcome, token_budget: Some(compute.token_budget), is_out_of_room: false };
            }
            Ok(Err(Error::Training(problem))) => break Error::Training(problem.or_at(rate_place)),
            Ok(Err(other)) => break other,
            Err(payload) => payload
                .downcast_ref::<String>()
                .cloned()
                .or(payload.downcast_ref::<&str>().map(ToString::to_string))
                .unwrap_or_default(),
        };
        let is_out_of_memory =
            ["out of memory", "can't allocate memory", "_ALLOC_FAILED"].iter().any(|sign| cause.contains(sign));
        if is_out_of_memory && compute.token_budget / 2 >= shortest_budget {
            compute.token_budget /= 2;
            (trial.tell)(News::Line(format!(
                "out of memory; trying again with a token budget of {}",
                compute.token_budget
            )));
            continue;
        }
        let problem = Problem::in_file(
            &trial.folder.log(),
            format!("training crashed: {}", cause.lines().next().unwrap_or_default()),
        );
        break Error::Training(if is_out_of_memory {
            problem.hint(
                "one question does not fit: pass `--gradient-checkpointing`, or lower `input.max_length` or `--jobs`",
            )
        } else {
            problem
        });
    };
    Ending::failed(&error).after(outcome.work)
}
