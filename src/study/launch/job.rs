//! One trial to see through, and its record.

use std::sync::Arc;

use chrono::Utc;

use super::executor::JobResult;
use super::provenance;
use crate::Result;
use crate::base::files;
use crate::nn::Compute;
use crate::store::{Log, TrialFolder, TrialRecord};
use crate::study::plan::Task;
use crate::train::Recipe;
use crate::train::outcome::Outcome;

pub(crate) struct Job {
    pub label: String,
    pub recipe: Arc<Recipe>,
    pub seed: u64,
    pub folder: TrialFolder,
    pub task: Task,
    /// Whether it was finished when it was allocated.
    pub is_stored: bool,
}

impl Job {
    /// The optimiser steps that lie before it.
    pub fn steps(&self) -> usize {
        if self.task.evaluation.is_some() {
            0
        } else {
            self.recipe.steps()
        }
    }

    /// The name of the trial whose model it evaluates, if it trains none.
    pub fn model(&self) -> Option<String> {
        self.task
            .evaluation
            .as_ref()
            .map(|evaluation| evaluation.model.clone())
    }

    /// The hashes of the stages that it trains, unless another trial has.
    pub fn stage_hashes(&self) -> Vec<String> {
        let hashes = self
            .recipe
            .stage_hashes(self.seed)
            .into_iter()
            .filter(|_| self.task.evaluation.is_none());
        hashes.map(|(_, hash)| hash).collect()
    }

    /// Records the trial as pending, has `train` do the work, and records how that ended. `log` holds the lock.
    pub(super) fn run(
        &self,
        log: &Log,
        compute: &Compute,
        train: impl FnOnce() -> JobResult,
    ) -> JobResult {
        let trained = self.begin(compute).and_then(|record| {
            log.note(&match self.steps() {
                0 => "evaluating".to_owned(),
                steps => format!("training {steps} steps"),
            });
            let result = train();
            self.folder.write_record(&result.recorded(record))?;
            if result.outcome.status.is_finished() {
                self.folder.remove_progress()?;
            }
            Ok(result)
        });
        trained.unwrap_or_else(JobResult::from).logged(log)
    }

    /// Records the trial as pending, and removes what it must not build on.
    pub fn begin(&self, compute: &Compute) -> Result<TrialRecord> {
        let model = self.model();
        let record = TrialRecord {
            hash: model
                .as_ref()
                .map_or_else(|| self.recipe.model_hash(self.seed), |_| self.folder.name()),
            model,
            seed: self.seed,
            outcome: Outcome::default(),
            settings: self.recipe.recorded_settings(),
            is_replay: !self.recipe.abilities.reads_questions,
            stages: self.recipe.stage_records(),
            inputs: self.recipe.inputs.clone(),
            questions: self.recipe.questions_files(),
            machine: provenance::machine(compute),
            started: Utc::now(),
            finished: None,
            files: Default::default(),
        };
        self.folder.write_record(&record)?;
        if self.task.fresh {
            self.folder.remove_progress()?;
            files::remove(&self.folder.reply_log())?;
        }
        self.folder.remove_results().map(|()| record)
    }
}
