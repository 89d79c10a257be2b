//! The speed of real training steps.

use std::time::Instant;

use serde::Serialize;

use super::trainer::Trainer;
use super::{Context, Recipe};
use crate::nn::Precision;
use crate::{Backend, Device, Result};

/// These allocate the optimiser's moments and warm the caches.
const WARM_UP_STEPS: usize = 2;

#[derive(Serialize)]
pub(crate) struct Speed {
    pub questions_per_second: f64,
    pub tokens_per_second: f64,
    /// Of predicting the same questions.
    pub predictions_per_second: f64,
    pub peak_memory_bytes: u64,
    pub backend: Backend,
    pub device: Device,
    pub precision: Precision,
    pub threads: usize,
    pub token_budget: usize,
    /// Why the plain kernels were timed, if they were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    pub warm_up_steps: usize,
    pub steps: usize,
}

pub(crate) fn measure(context: Context<'_>, recipe: &Recipe, seed: u64, steps: usize) -> Result<Speed> {
    let arithmetic = recipe.arithmetic(context)?.warned();
    let mut trainer = Trainer::new(context, recipe, &arithmetic, seed)?;
    take_steps(&mut trainer, WARM_UP_STEPS)?;
    let (before, started) = (trainer.progress.work.clone(), Instant::now());
    let questions = take_steps(&mut trainer, steps)?;
    let (seconds, after, compute) = (started.elapsed().as_secs_f64(), &trainer.progress.work, context.compute);
    let started = Instant::now();
    trainer.score(&questions)?;
    Ok(Speed {
        predictions_per_second: questions.len() as f64 / started.elapsed().as_secs_f64(),
        questions_per_second: (after.questions_seen - before.questions_seen) as f64 / seconds,
        tokens_per_second: (after.tokens - before.tokens) as f64 / seconds,
        peak_memory_bytes: compute.peak_memory(),
        backend: compute.backend,
        device: compute.device,
        precision: recipe.settings.train.precision,
        threads: compute.threads,
        token_budget: arithmetic.token_budget,
        fallback: arithmetic.fallback,
        warm_up_steps: WARM_UP_STEPS,
        steps,
    })
}

/// Returns the questions trained on. A recipe with too few steps starts over.
fn take_steps(trainer: &mut Trainer<'_>, steps: usize) -> Result<Vec<usize>> {
    let mut questions = Vec::new();
    for _ in 0..steps {
        if trainer.is_stage_over() {
            trainer.end_stage();
        }
        if trainer.is_done() {
            trainer.progress.stage = 0;
            trainer.curriculum = trainer.context.registry.build(&trainer.recipe.settings.curriculum)?.start();
        }
        questions.extend(trainer.step()?.iter().map(|lesson| lesson.question));
    }
    Ok(questions)
}
