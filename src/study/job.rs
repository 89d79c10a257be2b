//! One trial to see through, and its record.

use std::sync::Arc;

use chrono::Utc;

use super::attempt::Ending;
use crate::outcome::Outcome;
use crate::store::{Log, MachineRecord, TrialFolder, TrialRecord};
use crate::train::Recipe;
use crate::{Result, files};

pub(crate) struct Job {
    pub label: String,
    pub recipe: Arc<Recipe>,
    pub seed: u64,
    pub folder: TrialFolder,
    /// Start from nothing that was stored before.
    pub fresh: bool,
    pub writes_model: bool,
    /// Where the spec sets the learning rate.
    pub rate_place: String,
}

impl Job {
    /// Records the trial as pending, has `train` do the work, and records how that ended. `log` holds the lock.
    pub fn conduct(&self, log: &Log, machine: MachineRecord, train: impl FnOnce() -> Ending) -> Ending {
        let trained = self.begin(machine).and_then(|record| {
            log.note(&format!("training {} steps", self.recipe.steps()));
            let ending = train();
            self.folder.write_record(&ending.recorded(record))?;
            if ending.outcome.status.is_finished() {
                files::remove(&self.folder.resume_state())?;
            }
            Ok(ending)
        });
        let ending = trained.unwrap_or_else(|error| Ending::failed(&error));
        log.note(ending.outcome.error.as_ref().unwrap_or(&ending.outcome.status.to_string()));
        ending
    }

    /// Records the trial as pending, and removes what it must not build on.
    pub fn begin(&self, machine: MachineRecord) -> Result<TrialRecord> {
        let record = TrialRecord {
            hash: self.recipe.trial_hash(self.seed),
            seed: self.seed,
            outcome: Outcome::default(),
            settings: self.recipe.settings.with_paths(),
            stages: self.recipe.stage_records(),
            inputs: self.recipe.inputs.clone(),
            questions: self.recipe.questions_files(),
            machine,
            started: Utc::now(),
            finished: None,
        };
        self.folder.write_record(&record)?;
        if self.fresh {
            files::remove(&self.folder.resume_state())?;
        }
        self.folder.remove_results().map(|()| record)
    }
}
