//! Judging stored answers by another key: that of `--data`, and a person's corrections.

use std::sync::Arc;

use rayon::prelude::*;

use super::arm::{ArmResults, TrialResults};
use super::run::Run;
use crate::data::corrections::Corrections;
use crate::data::{AnswerKey, Split};
use crate::{Accuracy, Result};

impl ArmResults {
    /// Its answers keep to the questions of the data, and take their key, text and tags.
    pub fn use_data(&mut self, data: &Arc<AnswerKey>) -> Result<()> {
        let trials = self.trials.iter_mut().chain(&mut self.confirmations);
        for trial in trials.filter(|trial| trial.outcome.status.is_finished()) {
            let mut file = trial.file(data.split)?;
            // What the file lacks is for the other sides to say. The data may hold far more than was asked.
            let may_skip = std::mem::take(&mut file.may_skip);
            let mut keyed = data.apply(file)?;
            keyed.file.may_skip = may_skip;
            self.key.old_labels = self.key.old_labels.max(keyed.old_labels.len());
            self.key.unknown_rows = self.key.unknown_rows.max(keyed.unknown_rows);
            trial.hold(data.split, keyed.file);
        }
        if self.questions.is_empty() {
            for (set, _) in &data.examples {
                if !self.questions.contains_key(set) {
                    self.questions.insert(set.clone(), format!("data {set}"));
                }
            }
        }
        self.key.data = Some(data.clone());
        Ok(())
    }

    /// Takes each trial's accuracy from its answers, in place of its record.
    fn score_again(&mut self) -> Result<()> {
        let key = &self.key;
        let score = |trial: &TrialResults, split| -> Result<_> {
            let mut files = [trial.file(split)?];
            key.correct(&mut files, split);
            Ok(Accuracy::from_predictions(&files[0].rows))
        };
        let trials = self.trials.iter_mut().chain(&mut self.confirmations);
        for trial in trials.filter(|trial| trial.outcome.status.is_finished()) {
            trial.outcome.dev = score(trial, Split::Dev)?;
            trial.outcome.test = score(trial, Split::Test)?;
        }
        Ok(())
    }
}

impl Run {
    pub fn use_data(&mut self, data: &Arc<AnswerKey>) -> Result<()> {
        self.rekey(|arm| arm.use_data(data))
    }

    pub fn use_corrections(&mut self, corrections: &Arc<Corrections>) -> Result<()> {
        self.rekey(|arm| {
            arm.key.corrections = Some(corrections.clone());
            Ok(())
        })
    }

    fn rekey(&mut self, change: impl Fn(&mut ArmResults) -> Result<()> + Sync) -> Result<()> {
        let ensemble = self.ensemble.as_mut().map(|(arm, _)| arm);
        let arms: Vec<_> = self.arms.iter_mut().chain(ensemble).collect();
        arms.into_par_iter()
            .try_for_each(|arm| change(arm).and_then(|()| arm.score_again()))
    }
}
