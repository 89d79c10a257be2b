//! Where a trial stands, and what it has seen so far.

use serde::{Deserialize, Serialize};

use super::outcome::{Metric, Work};
use crate::Prediction;

/// A healthy trial can sit at the loss of guessing for 75 steps.
const COLLAPSE_STEPS: usize = 80;
/// A small model can be ten points above chance with 99.5% of that loss. Guessing seldom dips under this by luck.
const COLLAPSE_SHARE_OF_CHANCE: f64 = 0.997;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub stage: usize,
    /// Steps taken in this stage.
    pub step: usize,
    pub work: Work,
    pub metrics: Vec<Metric>,
    /// A scoring request that is not answered yet.
    pub to_score: Option<Vec<usize>>,
    /// `work.steps` at the latest evaluation.
    pub evaluated_at: usize,
    pub best_accuracy: Option<f64>,
    pub evaluations_since_best: usize,
    /// The step of the weights to keep, and their answers on dev.
    pub kept_step: usize,
    pub kept_dev: Vec<Prediction>,
    pub collapsed_stages: Vec<usize>,
}

impl Progress {
    /// This stage's steps as (loss, loss of guessing), the latest first.
    pub fn latest_losses(&self) -> impl Iterator<Item = (f64, f64)> {
        let losses = self
            .metrics
            .iter()
            .rev()
            .filter_map(|metric| match *metric {
                Metric::Step { loss, chance, .. } => Some((loss, chance)),
                _ => None,
            });
        losses.take(self.step)
    }

    pub fn end_stage(&mut self) {
        let latest = self.latest_losses().take(COLLAPSE_STEPS);
        let (loss, chance) = latest.fold((0.0, 0.0), |sum, step| (sum.0 + step.0, sum.1 + step.1));
        if self.step >= COLLAPSE_STEPS && loss >= COLLAPSE_SHARE_OF_CHANCE * chance {
            self.collapsed_stages.push(self.stage);
        }
        self.stage += 1;
        self.step = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collapses(losses: &[(usize, f64)]) -> bool {
        let step = |loss| Metric::Step {
            step: 0,
            stage: 0,
            loss,
            chance: 1.386,
            learning_rate: 0.0,
            gradient_norm: None,
            sets: [].into(),
        };
        let metrics: Vec<_> = losses
            .iter()
            .flat_map(|&(count, loss)| vec![step(loss); count])
            .collect();
        let mut progress = Progress {
            step: metrics.len(),
            metrics,
            ..Progress::default()
        };
        progress.end_stage();
        progress.collapsed_stages == [0]
    }

    #[test]
    fn only_a_stage_that_ends_at_chance_after_enough_steps_has_collapsed() {
        assert!(collapses(&[(100, 0.4), (80, 1.385)]));
        assert!(!collapses(&[(75, 1.386)]));
        assert!(!collapses(&[(200, 1.386), (40, 1.3)]));
    }

    #[test]
    fn a_weak_model_that_learns_has_not_collapsed() {
        // A 2-layer BERT that ends here answers 36% of RACE-middle.
        assert!(!collapses(&[(80, 1.3807)]));
    }
}
