//! What one trial costs, from its work and the measurement of its kind.

use crate::data::Split;
use crate::spec::Keep;
use crate::study::{Measurement, TrialWork};
use crate::train::USUAL_CHECKPOINT_GAP;

/// A line of `metrics.jsonl`.
const METRIC_BYTES: u64 = 180;
/// While a trial saves its state: the old one, the learner's files, and the new one.
const COPIES_OF_A_STATE: u64 = 3;

pub(super) struct Cost {
    pub seconds: f64,
    pub memory: u64,
    pub gpu_memory: Option<u64>,
    /// Its record, log, metrics and predictions.
    pub result_bytes: u64,
    pub prediction_bytes: u64,
    pub weight_bytes: u64,
    /// The stages that it shares, which stay until the run ends.
    pub stage_bytes: u64,
    /// The most that it holds only while it trains.
    pub working_bytes: u64,
}

impl Cost {
    pub fn of(work: &TrialWork, measurement: &Measurement, writes_model: bool) -> Self {
        let Measurement { timing, start_seconds, record_bytes } = measurement;
        let recipe = &work.recipe;
        let train = &recipe.settings.train;
        let training = training_seconds(work, measurement, work.steps_done);
        let answering: f64 =
            work.answers.iter().zip(timing.answer_seconds).map(|(&count, seconds)| count as f64 * seconds).sum();

        let checkpoints = match train.checkpoint_every {
            Some(every) => recipe.steps() / every - work.steps_done / every,
            None => (training / USUAL_CHECKPOINT_GAP.as_secs_f64()) as usize,
        };
        // Any evaluation but the last may find the best weights so far.
        let last_stage = work.stages_after(work.steps_done).last().filter(|_| train.keep == Keep::Best);
        let candidates = last_stage.map_or(0, |stage| stage.evaluations.saturating_sub(1));
        let saved_weights = usize::from(writes_model) + candidates + work.shared_stages;
        let saving = saved_weights as f64 * timing.weights.seconds + checkpoints as f64 * timing.state.seconds;

        let kept_bytes = if candidates > 0 { timing.weights.bytes } else { 0 };
        let state_bytes = if checkpoints > 0 { COPIES_OF_A_STATE * (timing.state.bytes + kept_bytes) } else { 0 };
        let questions = recipe.count(Split::Dev) + recipe.count(Split::Test);
        let prediction_bytes = (questions as f64 * timing.answer_bytes) as u64;
        Self {
            seconds: start_seconds + training + answering + saving,
            memory: match (checkpoints, saved_weights) {
                (0, 0) => timing.memory,
                (0, _) => timing.weights.memory,
                _ => timing.state.memory,
            },
            gpu_memory: timing.gpu_memory,
            result_bytes: record_bytes + METRIC_BYTES * recipe.steps() as u64 + prediction_bytes,
            prediction_bytes,
            weight_bytes: if writes_model { timing.weights.bytes } else { 0 },
            stage_bytes: work.shared_stages as u64 * timing.weights.bytes,
            working_bytes: state_bytes.max(kept_bytes),
        }
    }
}

/// Steps, scoring and evaluations, from this step to the last.
pub(super) fn training_seconds(work: &TrialWork, Measurement { timing, .. }: &Measurement, step: usize) -> f64 {
    let evaluation = work.recipe.count(Split::Dev) as f64 * timing.answer_seconds[0];
    let stages = work.stages_after(step).zip(&timing.lesson_seconds);
    let stages = stages.map(|(stage, seconds)| stage.questions * seconds + stage.evaluations as f64 * evaluation);
    let share = work.recipe.steps().saturating_sub(step) as f64 / work.recipe.steps().max(1) as f64;
    stages.sum::<f64>() + share * timing.curriculum_seconds
}
