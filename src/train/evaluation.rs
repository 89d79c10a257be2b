//! Evaluating on dev, and choosing the weights to keep. The test split has no part in it.

use super::outcome::Metric;
use super::trainer::Trainer;
use crate::base::files;
use crate::data::Split;
use crate::learner::{Contents, Watcher};
use crate::spec::Keep;
use crate::{Accuracy, Prediction, Result};

impl Trainer<'_> {
    pub fn is_evaluation_due(&self) -> bool {
        self.progress.evaluated_at < self.progress.work.steps
            && self
                .stage()
                .evaluates_after(self.progress.step, self.recipe.settings.train.eval_every)
    }

    pub fn predict(&mut self, split: Split, watch: Watcher<'_>) -> Result<Vec<Prediction>> {
        let omit = &self.recipe.settings.input.omit;
        let of_sets = self
            .recipe
            .sets
            .iter()
            .map(|(name, set)| self.model.predictions(name, set.split(split), omit, watch));
        Ok(of_sets.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn evaluate(&mut self) -> Result<Accuracy> {
        let predictions = self.predict(Split::Dev, &drop)?;
        let dev = Accuracy::from_predictions(&predictions);
        let step = self.progress.work.steps;
        let stage = self.progress.stage;
        self.progress.metrics.push(Metric::Evaluation {
            step,
            stage,
            dev: dev.clone(),
        });
        self.progress.evaluated_at = step;
        if stage + 1 == self.recipe.stages.len() {
            self.select(predictions)?;
        }
        Ok(dev)
    }

    fn select(&mut self, dev: Vec<Prediction>) -> Result<()> {
        let train = &self.recipe.settings.train;
        let is_last_step = self.progress.step == self.stage().steps;
        let selects = |row: &&Prediction| {
            train.select_on.iter().flatten().any(|set| *set == row.set)
                && !self
                    .recipe
                    .dev_repeats
                    .contains(&(row.set.clone(), row.id.clone()))
        };
        let accuracy = Accuracy::from_predictions(dev.iter().filter(selects)).accuracy;
        let progress = &mut self.progress;
        let is_best = accuracy > progress.best_accuracy;
        if is_best {
            progress.best_accuracy = accuracy;
            progress.evaluations_since_best = 0;
        } else {
            progress.evaluations_since_best += 1;
        }
        if is_best || train.keep == Keep::Last {
            progress.kept_step = progress.work.steps;
            progress.kept_dev = dev;
            self.kept_weights = None;
            if train.keep == Keep::Best && !is_last_step {
                let kept = files::scratch_in(self.scratch)?;
                self.model.save(kept.path(), Contents::Weights)?;
                self.kept_weights = Some(kept);
            }
        }
        Ok(())
    }
}
