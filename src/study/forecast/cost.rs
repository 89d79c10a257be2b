//! What one trial costs, from its work and the probe of its kind.

use super::units::Units;
use super::work_queue::QueuedTrial;
use crate::data::Split;
use crate::spec::Keep;
use crate::train::{DEFAULT_CHECKPOINT_INTERVAL, Timing};

/// A line of `metrics.jsonl`.
const METRIC_BYTES: u64 = 180;
/// While a trial saves its state: the old one, the learner's files, and the new one.
const COPIES_OF_A_STATE: u64 = 3;

pub(super) struct Cost<'a> {
    pub entry: &'a QueuedTrial,
    pub timing: &'a Timing,
    pub seconds: f64,
    pub memory: u64,
    /// Its record, log and metrics.
    pub record_bytes: u64,
    pub prediction_bytes: u64,
    pub weight_bytes: u64,
    /// The most that it holds only while it trains.
    pub working_bytes: u64,
}

impl<'a> Cost<'a> {
    pub fn new(entry: &'a QueuedTrial, timing: &'a Timing) -> Self {
        let QueuedTrial {
            trial,
            writes_model,
            ..
        } = entry;
        let Timing { weights, state, .. } = timing;
        let recipe = &trial.recipe;
        let train = &recipe.settings.train;
        let units = Units {
            starts: 1.0,
            ..trial.units_after(trial.steps_done)
        };
        let seconds = units.seconds(&timing.rates).unwrap_or(0.0);
        let checkpoints = match train.checkpoint_every {
            Some(every) => recipe.steps() / every - trial.steps_done / every,
            None => {
                usize::from(trial.trains())
                    * (seconds / DEFAULT_CHECKPOINT_INTERVAL.as_secs_f64()) as usize
            }
        };
        // Any evaluation of the last stage, but for its last, may find the best weights so far.
        let last_stage = recipe
            .stages
            .last()
            .filter(|_| trial.trains() && train.keep == Keep::Best);
        let candidates = last_stage.map_or(0, |stage| {
            (stage.steps - 1) / stage.eval_interval(train.eval_every)
        });
        let saved_weights = usize::from(*writes_model) + candidates + trial.shared_stages;
        let kept_bytes = if candidates > 0 { weights.bytes } else { 0 };
        let memory = match (checkpoints, saved_weights) {
            (0, 0) => timing.memory,
            (0, _) => weights.memory,
            _ => state.memory,
        };
        Self {
            entry,
            timing,
            seconds: seconds
                + saved_weights as f64 * weights.seconds
                + checkpoints as f64 * state.seconds,
            memory: memory + timing.child_memory,
            record_bytes: timing.record_bytes + METRIC_BYTES * recipe.steps() as u64,
            prediction_bytes: (recipe.count(Split::Dev) + recipe.count(Split::Test)) as u64
                * timing.answer_bytes,
            weight_bytes: u64::from(*writes_model) * weights.bytes,
            working_bytes: if checkpoints > 0 {
                COPIES_OF_A_STATE * (state.bytes + kept_bytes)
            } else {
                kept_bytes
            },
        }
    }

    /// From its start until it has taken this step.
    pub fn seconds_until(&self, step: usize) -> f64 {
        self.seconds
            - self
                .entry
                .trial
                .units_after(step)
                .seconds(&self.timing.rates)
                .unwrap_or(0.0)
    }
}

/// Of the `count` trials for which it is largest.
pub(super) fn sum_of_largest<'a>(
    costs: &[Cost<'a>],
    count: usize,
    figure: fn(&Cost<'a>) -> u64,
) -> u64 {
    let mut values = Vec::from_iter(costs.iter().map(figure));
    values.sort_unstable();
    values.into_iter().rev().take(count).sum()
}
