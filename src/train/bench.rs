//! The speed of real training steps.

use std::time::Instant;

use serde::Serialize;

use super::Recipe;
use super::trainer::Trainer;
use crate::learner::Context;
use crate::nn::Precision;
use crate::{Backend, Problem, Result};

/// These allocate the optimiser's moments and warm the caches.
const WARM_UP_STEPS: usize = 2;

#[derive(Serialize)]
pub(crate) struct Speed {
    pub questions_per_second: f64,
    pub tokens_per_second: f64,
    /// Of predicting the same questions.
    pub predictions_per_second: f64,
    /// These two are known only of the native learner.
    pub peak_memory_bytes: Option<u64>,
    pub backend: Option<Backend>,
    pub device: String,
    pub precision: Precision,
    pub threads: usize,
    pub token_budget: Option<usize>,
    /// Why the plain kernels were timed, if they were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    pub warm_up_steps: usize,
    pub steps: usize,
}

pub(crate) fn measure(
    context: Context<'_>,
    recipe: &Recipe,
    seed: u64,
    steps: usize,
) -> Result<Speed> {
    if recipe.stages.is_empty() {
        return Err(
            Problem::new("this arm trains nothing, so it has no steps to time")
                .hint("name another with `--arm`")
                .into(),
        );
    }
    let scratch = std::env::temp_dir();
    let mut trainer = Trainer::new(context, recipe, seed, &scratch)?;
    let description = trainer.model.describe().warned();
    take_steps(&mut trainer, WARM_UP_STEPS)?;
    let tokens_before = trainer.progress.work.tokens;
    let started = Instant::now();
    let questions = take_steps(&mut trainer, steps)?;
    let seconds = started.elapsed().as_secs_f64();
    let tokens = trainer.progress.work.tokens - tokens_before;
    let compute = context.compute;
    let started = Instant::now();
    trainer.score(&questions)?;
    Ok(Speed {
        predictions_per_second: questions.len() as f64 / started.elapsed().as_secs_f64(),
        questions_per_second: questions.len() as f64 / seconds,
        tokens_per_second: tokens as f64 / seconds,
        peak_memory_bytes: recipe.abilities.uses_backend.then(|| compute.peak_memory()),
        backend: recipe.abilities.uses_backend.then_some(compute.backend),
        device: description
            .device
            .unwrap_or_else(|| compute.device.to_string()),
        precision: recipe.settings.train.step.precision,
        threads: compute.threads,
        token_budget: description.token_budget,
        fallback: description.fallback,
        warm_up_steps: WARM_UP_STEPS,
        steps,
    })
}

/// Returns the questions trained on. A recipe with too few steps starts over.
fn take_steps(trainer: &mut Trainer<'_>, steps: usize) -> Result<Vec<usize>> {
    let mut questions = Vec::new();
    for _ in 0..steps {
        if trainer.is_stage_over() {
            trainer.progress.end_stage();
        }
        if trainer.is_done() {
            trainer.progress.stage = 0;
            trainer.curriculum = trainer
                .context
                .registry
                .build(&trainer.recipe.settings.curriculum)?
                .start();
        }
        questions.extend(trainer.step()?.iter().map(|lesson| lesson.question));
    }
    Ok(questions)
}
