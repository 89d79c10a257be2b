//! One trial, from its first step to its predictions.

pub(crate) mod bench;
mod evaluation;
mod monitor;
mod predictor;
mod progress;
mod recipe;
mod resume;
mod schedule;
mod scoring;
mod tokens;
pub(crate) mod trace;
mod trainer;

use std::time::{Duration, Instant};

use monitor::Monitor;
pub(crate) use monitor::News;
pub use predictor::Predictor;
pub(crate) use recipe::Recipe;
pub(crate) use schedule::{ScheduledStage, schedule};
use trainer::Trainer;

use crate::data::Cache;
use crate::data::Split;
use crate::nn::{Arithmetic, Compute, Reader};
use crate::outcome::Outcome;
use crate::stop::Stop;
use crate::store::{Store, TrialFolder};
use crate::{Accuracy, Error, Prediction, Registry, Result, Status};

const USUAL_CHECKPOINT_GAP: Duration = Duration::from_secs(300);
/// How stale the metrics of a trial in training may be.
const METRICS_GAP: Duration = Duration::from_secs(5);

/// What all trials of a process share.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub registry: &'a Registry,
    pub compute: &'a Compute,
    pub cache: &'a Cache,
    pub stop: &'a Stop,
}

pub(crate) struct Trial<'a> {
    pub recipe: &'a Recipe,
    pub seed: u64,
    pub store: &'a Store,
    pub folder: &'a TrialFolder,
    /// Gets the predictions and the model. It may be `folder`.
    pub results: &'a TrialFolder,
    pub tell: &'a dyn Fn(News),
    pub writes_model: bool,
    /// Whether it may start from first stages that another trial has trained.
    pub shares_stages: bool,
}

impl Trial<'_> {
    /// Writes everything but `trial.json`. `outcome` tells the work done, also after an error.
    pub fn train(&self, context: Context<'_>, arithmetic: &Arithmetic, outcome: &mut Outcome) -> Result<()> {
        let mut trainer = Trainer::new(context, self.recipe, arithmetic, self.seed)?;
        let head_start = self.pick_up(&mut trainer)?;
        let mut monitor = Monitor::new(self.tell, self.recipe.steps());
        head_start.into_iter().for_each(|line| monitor.say(line));

        let result = self.take_steps(&mut trainer, &mut monitor).and_then(|()| self.finish(&mut trainer, outcome));
        outcome.work = trainer.progress.work.clone();
        if matches!(result, Err(Error::Interrupted)) {
            trainer.save(&self.folder.resume_state())?;
            monitor.say(format!("saved at step {}; run again to resume", outcome.work.steps));
        }
        let folder = if result.is_ok() { self.results } else { self.folder };
        result.and(folder.write_metrics(&trainer.progress.metrics))
    }

    fn take_steps(&self, trainer: &mut Trainer<'_>, monitor: &mut Monitor<'_>) -> Result<()> {
        let (mut last_saved, mut last_published) = (Instant::now(), Instant::now());
        while !trainer.is_done() {
            trainer.context.stop.check()?;
            if last_published.elapsed() >= METRICS_GAP {
                self.folder.write_metrics(&trainer.progress.metrics)?;
                last_published = Instant::now();
            }
            if trainer.is_evaluation_due() {
                monitor.evaluated(&trainer.evaluate()?, trainer.progress.work.steps);
            } else if trainer.is_stage_over() {
                trainer.end_stage();
                if let Some(hash) = self.recipe.stage_hash(self.seed, trainer.progress.stage) {
                    trainer.save(&self.store.shared_stage(&hash))?;
                }
            } else {
                trainer.step()?;
                monitor.stepped(&trainer.progress);
                let is_checkpoint_due = match self.recipe.settings.train.checkpoint_every {
                    Some(every) => trainer.progress.work.steps.is_multiple_of(every.get()),
                    None => last_saved.elapsed() >= USUAL_CHECKPOINT_GAP,
                };
                if is_checkpoint_due {
                    trainer.save(&self.folder.resume_state())?;
                    last_saved = Instant::now();
                }
            }
        }
        Ok(())
    }

    /// Starts from the furthest stored state, and says which that is.
    fn pick_up(&self, trainer: &mut Trainer<'_>) -> Result<Option<String>> {
        let mut head_start = None;
        if self.folder.resume_state().exists() {
            trainer.restore(&self.folder.resume_state())?;
            head_start = Some(format!("resuming after step {}", trainer.progress.work.steps));
        }
        let further = (trainer.progress.stage + 1..self.recipe.stages.len()).rev().filter(|_| self.shares_stages);
        let shared = further.filter_map(|stages| self.recipe.stage_hash(self.seed, stages));
        if let Some(path) = shared.map(|hash| self.store.shared_stage(&hash)).find(|path| path.exists()) {
            trainer.restore(&path)?;
            let work = &mut trainer.progress.work;
            work.shared_steps = work.steps;
            head_start = Some(format!("the first {} steps are trained already", work.steps));
        }
        Ok(head_start)
    }

    fn finish(&self, trainer: &mut Trainer<'_>, outcome: &mut Outcome) -> Result<()> {
        if let Some(weights) = trainer.kept_weights.take() {
            trainer.model.weights = weights;
        }
        let (test, progress, settings) = (trainer.predict(Split::Test)?, &trainer.progress, &self.recipe.settings);
        self.results.write_predictions(Split::Dev, &progress.kept_dev)?;
        self.results.write_predictions(Split::Test, &test)?;
        let reader = Reader { head: settings.model.head.clone(), input: settings.input.clone() };
        if self.writes_model {
            self.recipe.checkpoint.save(&self.results.model(), &trainer.model.weights, &reader)?;
        }

        let mut all = progress.kept_dev.iter().chain(&test).peekable();
        let is_indifferent = all.peek().is_some() && all.all(Prediction::is_tie);
        let is_collapsed = is_indifferent || !progress.collapsed_stages.is_empty();
        outcome.status = if is_collapsed { Status::Collapsed } else { Status::Done };
        (outcome.dev, outcome.test) = (Accuracy::of(&progress.kept_dev), Accuracy::of(&test));
        (outcome.kept_step, outcome.collapsed_stages) = (Some(progress.kept_step), progress.collapsed_stages.clone());
        Ok(())
    }
}
