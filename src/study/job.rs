//! Sees one trial through: from the cache if it is there, and else by training it under its lock.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use chrono::Utc;

use super::provenance;
use crate::spec::Arm;
use crate::store::{Outcome, Store, TrialFolder, TrialRecord};
use crate::train::{Context, Recipe, Trial};
use crate::{Error, Problem, Result, Status};

const LOCK_RETRY: Duration = Duration::from_millis(200);

pub(super) struct Job<'a> {
    pub arm: &'a Arm,
    pub recipe: &'a Recipe,
    pub seed: u64,
    pub folder: TrialFolder,
}

impl Job<'_> {
    pub fn label(&self) -> String {
        format!("{}, seed {}", self.arm.name, self.seed)
    }

    /// The outcome, and whether it was there already. An interrupted trial is pending.
    pub fn finish(&self, context: Context<'_>, store: &Store, fresh: bool) -> Result<(Outcome, bool)> {
        let mut has_waited = false;
        loop {
            let lock = if self.folder.finished()?.is_none() { self.folder.try_lock()? } else { None };
            // Looked at again, since another run may have finished it just before we took the lock.
            if let Some(record) = self.folder.finished()? {
                return Ok((record.outcome, true));
            }
            if context.stop.check().is_err() {
                return Ok((Outcome::default(), false));
            }
            if lock.is_some() {
                return Ok((self.train(context, store, fresh)?, false));
            }
            if !std::mem::replace(&mut has_waited, true) {
                tracing::info!("{}: waiting for another run that is training it", self.label());
            }
            std::thread::sleep(LOCK_RETRY);
        }
    }

    fn train(&self, context: Context<'_>, store: &Store, fresh: bool) -> Result<Outcome> {
        let (mut record, log) = (self.pending_record(context), &self.folder.log()?);
        self.folder.write_record(&record)?;
        log.note(&format!("training {} steps", self.recipe.steps()));
        let (recipe, seed, folder) = (self.recipe, self.seed, &self.folder);
        let trial = Trial { recipe, seed, label: &self.label(), store, folder, log, fresh };
        // A component's panic fails its own trial, and the others go on.
        let result = panic::catch_unwind(AssertUnwindSafe(|| trial.train(context, &mut record.outcome)));
        let failure = match result.unwrap_or_else(|payload| Err(Error::Training(panicked(&*payload)))) {
            Ok(()) => None,
            Err(Error::Interrupted) => return folder.write_record(&record).map(|()| record.outcome),
            Err(Error::Training(problem)) => {
                Some(problem.or_at(self.arm.place(&["train", "learning_rate"])).to_string())
            }
            Err(other) => Some(other.to_string()),
        };
        if let Some(failure) = failure {
            log.note(&failure);
            record.outcome = Outcome {
                status: Status::Failed,
                error: Some(failure),
                work: record.outcome.work,
                ..Outcome::default()
            };
        }
        record.finished = Some(Utc::now());
        folder.write_record(&record)?;
        if record.outcome.status.is_finished() {
            folder.remove_resume_state()?;
        }
        Ok(record.outcome)
    }

    fn pending_record(&self, context: Context<'_>) -> TrialRecord {
        TrialRecord {
            hash: self.recipe.trial_hash(self.seed),
            seed: self.seed,
            outcome: Outcome::default(),
            settings: self.recipe.settings.with_paths(),
            stages: self.recipe.stage_records(),
            inputs: self.recipe.inputs.clone(),
            machine: provenance::machine(context.compute),
            started: Utc::now(),
            finished: None,
        }
    }
}

fn panicked(payload: &(dyn std::any::Any + Send)) -> Problem {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Problem::new(format!("training crashed: {}", text.unwrap_or("no reason was given")))
        .at("the trial's log")
        .hint("if memory ran out, lower `--token-budget`")
}
