//! A whole curriculum with no model behind it, which shows what a trial will train on and how much it will score.

use std::path::Path;
use std::time::Instant;

use super::trainer::Trainer;
use crate::learner::{Answer, Contents, Model, Query, Step, StepReport};
use crate::methods::curriculum::Lesson;
use crate::{Result, Seed};

/// About so many steps are kept, at most.
const SAMPLED_STEPS: usize = 256;

#[derive(Default)]
pub(super) struct DryRun {
    /// A sample of all stages' steps.
    pub steps: Vec<Vec<Lesson>>,
    pub questions_scored: usize,
    /// What the curriculum itself took.
    pub seconds: f64,
}

/// Finds every option as likely as the others.
struct UniformModel;

/// Leaves the trainer with its own model, untouched.
pub(super) fn dry_run(trainer: &mut Trainer<'_>) -> Result<DryRun> {
    let model = std::mem::replace(&mut trainer.model, Box::new(UniformModel));
    let started = Instant::now();
    let stride = trainer.recipe.steps().div_ceil(SAMPLED_STEPS) as u64;
    let mut steps = Vec::new();
    while !trainer.is_done() {
        trainer.context.stop.check()?;
        // At random, since a fixed stride could fall on each epoch's short last step.
        let is_sampled = Seed::new(0)
            .nth(trainer.progress.step)
            .value()
            .is_multiple_of(stride);
        let lessons = trainer.skip_step()?;
        steps.extend(is_sampled.then_some(lessons));
    }
    trainer.model = model;
    let questions_scored = std::mem::take(&mut trainer.progress).work.questions_scored;
    Ok(DryRun {
        steps,
        questions_scored,
        seconds: started.elapsed().as_secs_f64(),
    })
}

impl Model for UniformModel {
    fn step(&mut self, _: &Step<'_>) -> Result<StepReport> {
        Ok(StepReport::new(0.0))
    }

    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let guess = |query: &Query<'_>| {
            Answer::new(vec![
                1.0 / query.options().len() as f32;
                query.options().len()
            ])
        };
        Ok(questions.iter().map(guess).collect())
    }

    fn save(&mut self, _: &Path, _: Contents) -> Result<()> {
        Ok(())
    }

    fn restore(&mut self, _: &Path) -> Result<()> {
        Ok(())
    }
}
