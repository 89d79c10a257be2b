//! A curriculum's stages, as steps and learning rates.

use std::f64::consts::PI;
use std::num::NonZeroUsize;

use serde_json::{Value, json};

use crate::methods::curriculum::Stage;
use crate::spec::{Decay, TrainSettings};

/// A stage with nothing left to defaults.
#[derive(Clone, Debug)]
pub(crate) struct ScheduledStage {
    pub sets: Vec<String>,
    pub questions: usize,
    pub by_set: Vec<usize>,
    pub steps: usize,
    pub reset: bool,
    pub shareable: bool,
    pub weight_decay: f64,
    epoch: usize,
    batch_size: usize,
    peak: f64,
    decay: Decay,
    /// Stages that don't reset share one rise and fall of `span` steps, which this one joins after `offset`.
    span: usize,
    offset: usize,
    warmup_steps: usize,
}

pub(crate) fn schedule(stages: &[Stage], train: &TrainSettings) -> Vec<ScheduledStage> {
    let batch_size = |stage: &Stage| stage.batch_size.unwrap_or(train.batch_size).get();
    // No step straddles two epochs, so an epoch's last step may be short.
    let steps = |stage: &Stage| {
        let steps_for = |questions: usize| questions.div_ceil(batch_size(stage));
        stage.questions / stage.epoch * steps_for(stage.epoch)
            + steps_for(stage.questions % stage.epoch)
    };
    let mut scheduled = Vec::new();
    for group in stages.chunk_by(|_, next| !next.reset) {
        let span: usize = group.iter().map(steps).sum();
        let warmup_steps =
            (group[0].warmup.unwrap_or(train.warmup).get() * span as f64).ceil() as usize;
        let mut offset = 0;
        for stage in group {
            scheduled.push(ScheduledStage {
                sets: stage.sets.clone(),
                questions: stage.questions,
                by_set: stage.by_set.clone(),
                steps: steps(stage),
                reset: offset == 0,
                shareable: stage.shareable,
                weight_decay: stage.weight_decay.unwrap_or(train.weight_decay).get(),
                epoch: stage.epoch,
                batch_size: batch_size(stage),
                peak: stage.learning_rate.unwrap_or(train.learning_rate).get(),
                decay: train.decay,
                span,
                offset,
                warmup_steps,
            });
            offset += steps(stage);
        }
    }
    scheduled
}

impl ScheduledStage {
    /// As it is hashed, by format 1 too. A new key may come in only where it is not at its default.
    pub fn canonical(&self) -> Value {
        json!({
            "sets": self.sets, "questions": self.questions, "by_set": self.by_set, "steps": self.steps,
            "reset": self.reset, "shareable": self.shareable, "weight_decay": self.weight_decay, "epoch": self.epoch,
            "batch_size": self.batch_size, "peak": self.peak, "decay": self.decay, "span": self.span,
            "offset": self.offset, "warmup_steps": self.warmup_steps,
        })
    }

    /// The steps between evaluations.
    pub fn eval_interval(&self, every: Option<NonZeroUsize>) -> usize {
        every
            .map_or(self.steps_in_epoch(), Into::into)
            .min(self.steps)
    }

    fn steps_in_epoch(&self) -> usize {
        self.epoch.div_ceil(self.batch_size)
    }

    /// How many questions the step takes. Steps count from 0 in each stage.
    pub fn size(&self, step: usize) -> usize {
        let epochs = step / self.steps_in_epoch();
        let within = step % self.steps_in_epoch();
        let this_epoch = self.epoch.min(self.questions - epochs * self.epoch);
        self.batch_size.min(this_epoch - within * self.batch_size)
    }

    /// As in Transformers, where a warm-up starts from exactly 0.
    pub fn learning_rate(&self, step: usize) -> f64 {
        let step = self.offset + step;
        if step < self.warmup_steps {
            return self.peak * step as f64 / self.warmup_steps as f64;
        }
        let decayed = (step - self.warmup_steps) as f64 / (self.span - self.warmup_steps) as f64;
        self.peak
            * match self.decay {
                Decay::Linear => 1.0 - decayed,
                Decay::Cosine => (1.0 + (PI * decayed).cos()) / 2.0,
                Decay::Constant => 1.0,
            }
    }

    pub fn evaluates_after(&self, steps: usize, every: Option<NonZeroUsize>) -> bool {
        steps == self.steps || (steps > 0 && steps.is_multiple_of(self.eval_interval(every)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::methods::curriculum::Outline;

    fn scheduled(epochs: &[f64], reset: bool, train: serde_json::Value) -> Vec<ScheduledStage> {
        let outline = Outline {
            sizes: [("exam".to_owned(), 10)].into(),
            epochs: 1.0,
        };
        let stage = |&epochs: &f64| Stage {
            reset,
            ..outline.stage(None, Some(epochs)).unwrap()
        };
        schedule(
            &epochs.iter().map(stage).collect::<Vec<_>>(),
            &serde_json::from_value(train).unwrap(),
        )
    }

    fn rates(stages: &[ScheduledStage]) -> Vec<f64> {
        let of_stage = |stage: &ScheduledStage| {
            (0..stage.steps)
                .map(|step| stage.learning_rate(step))
                .collect::<Vec<_>>()
        };
        stages
            .iter()
            .flat_map(of_stage)
            .map(|rate| (rate * 1e3).round() / 1e3)
            .collect()
    }

    #[test]
    fn an_epoch_ends_with_a_short_step() {
        let stage = &scheduled(&[2.5], true, json!({ "batch_size": 4 }))[0];
        assert_eq!(
            (0..stage.steps)
                .map(|step| stage.size(step))
                .collect::<Vec<_>>(),
            [4, 4, 2, 4, 4, 2, 4, 1]
        );
        assert_eq!(
            (0..=8)
                .filter(|&steps| stage.evaluates_after(steps, None))
                .collect::<Vec<_>>(),
            [3, 6, 8]
        );
    }

    #[test]
    fn stages_share_one_rise_and_fall_unless_they_reset() {
        let train = json!({ "batch_size": 4, "learning_rate": 1.0, "warmup": 0.3 });
        assert_eq!(
            rates(&scheduled(&[1.0, 1.0], true, train.clone())),
            [0.0, 1.0, 0.5, 0.0, 1.0, 0.5]
        );
        assert_eq!(
            rates(&scheduled(&[1.0, 1.0], false, train)),
            [0.0, 0.5, 1.0, 0.75, 0.5, 0.25]
        );
    }

    #[test]
    fn each_decay_has_its_shape() {
        let with =
            |decay| json!({ "batch_size": 4, "learning_rate": 1.0, "warmup": 0, "decay": decay });
        assert_eq!(
            rates(&scheduled(&[1.0], true, with("cosine"))),
            [1.0, 0.75, 0.25]
        );
        assert_eq!(
            rates(&scheduled(&[1.0], true, with("constant"))),
            [1.0, 1.0, 1.0]
        );
    }
}
