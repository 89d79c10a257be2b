//! Trains one trial in this process, and says how it ended.

use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::crash::{Crash, catching};
use crate::nn::{Arithmetic, release_abandoned_passes};
use crate::outcome::{Outcome, Work};
use crate::store::TrialRecord;
use crate::train::{Context, News, Trial};
use crate::{Error, Problem, Result, Status};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ending {
    /// Pending if it was interrupted.
    pub outcome: Outcome,
    /// The token budget that it ended with.
    pub token_budget: Option<usize>,
    /// Why it ran the plain kernels.
    pub fallback: Option<String>,
    /// No other trial could store its result either.
    pub is_out_of_room: bool,
}

impl Ending {
    pub fn failed(error: &Error) -> Self {
        let outcome = Outcome { status: Status::Failed, error: Some(error.to_string()), ..Outcome::default() };
        Self { outcome, is_out_of_room: error.is_out_of_room(), ..Self::default() }
    }

    pub fn after(mut self, work: Work) -> Self {
        self.outcome.work = work;
        self
    }

    /// The record of a trial that began as `record` and ended so.
    pub fn recorded(&self, mut record: TrialRecord) -> TrialRecord {
        record.outcome = self.outcome.clone();
        record.machine.token_budget = self.token_budget.unwrap_or(record.machine.token_budget);
        record.machine.fallback = self.fallback.clone();
        record.finished = (self.outcome.status != Status::Pending).then(Utc::now);
        record
    }
}

/// `rate_place` is where the spec sets the learning rate, which a loss that diverges is blamed on.
pub(super) fn attempt(context: Context<'_>, trial: Trial<'_>, rate_place: &str) -> Ending {
    let mut outcome = Outcome::default();
    let trained = catching(|| trial.recipe.arithmetic(context))
        .unwrap_or_else(|crash| Err(explain(&trial, &crash)))
        .and_then(|arithmetic| train_within_memory(context, &trial, arithmetic, &mut outcome));
    match trained {
        Ok(Arithmetic { token_budget, fallback, .. }) => {
            Ending { outcome, token_budget: Some(token_budget), fallback, is_out_of_room: false }
        }
        Err(Error::Training(problem)) => {
            Ending::failed(&Error::Training(problem.or_at(rate_place))).after(outcome.work)
        }
        Err(error) => Ending::failed(&error).after(outcome.work),
    }
}

/// Halves the token budget until the trial fits, and returns the arithmetic that it ended with.
fn train_within_memory(
    context: Context<'_>,
    trial: &Trial<'_>,
    mut arithmetic: Arithmetic,
    outcome: &mut Outcome,
) -> Result<Arithmetic> {
    let say = |line| (trial.tell)(News::Line(line));
    arithmetic.fallback.iter().for_each(|fallback| say(format!("warning: {fallback}")));
    let shortest_budget = trial.recipe.settings.input.max_length.map_or(1, usize::from);
    loop {
        let crash = match catching(|| trial.train(context, &arithmetic, outcome)) {
            Ok(Ok(()) | Err(Error::Interrupted)) => return Ok(arithmetic),
            Ok(Err(error)) => return Err(error),
            Err(crash) => crash,
        };
        release_abandoned_passes();
        if !crash.is_out_of_memory() || arithmetic.token_budget / 2 < shortest_budget {
            return Err(explain(trial, &crash));
        }
        arithmetic.token_budget /= 2;
        say(format!("out of memory; trying again with a token budget of {}", arithmetic.token_budget));
    }
}

fn explain(trial: &Trial<'_>, crash: &Crash) -> Error {
    let problem = Problem::in_file(&trial.folder.log(), format!("training crashed: {}", crash.summary()));
    let hint = "the model and one question do not fit: pass `--gradient-checkpointing`, lower `input.max_length` or \
        `--jobs`, or see whether another program holds the memory";
    Error::Training(if crash.is_out_of_memory() { problem.hint(hint) } else { problem })
}
