//! One trial, from its first step to its predictions.

mod archive;
pub(crate) mod bench;
mod canonical;
mod dry_run;
mod evaluation;
mod events;
mod identity;
pub(crate) mod outcome;
mod progress;
mod rates;
mod recipe;
mod resume;
mod schedule;
mod timing;
pub(crate) mod trace;
mod trainer;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(crate) use canonical::{CanonicalSettings, Identity};
pub(crate) use events::ProgressEvent;
pub(crate) use rates::Rates;
pub(crate) use recipe::{Recipe, Repeats};
pub(crate) use schedule::{ScheduledStage, schedule};
pub(crate) use timing::{Profiler, Timing};
use trainer::Trainer;

use crate::base::files;
use crate::data::Split;
use crate::learner::{AnswerLog, Contents, Context, Description, Update};
use crate::{Error, Prediction, Problem, Result, Status};
use outcome::{Metric, Outcome};

pub(crate) const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);
/// How stale the metrics of a trial in training may be.
const METRICS_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Training<'a> {
    pub recipe: &'a Recipe,
    pub seed: u64,
    /// Start from no stage that another trial has trained.
    pub fresh: bool,
    pub paths: Paths,
    pub emit: &'a dyn Fn(ProgressEvent),
    pub started: &'a dyn Fn(Description),
    /// Is handed the metrics so far, now and then.
    pub publish: &'a dyn Fn(&[Metric]) -> Result<()>,
}

pub(crate) struct Paths {
    /// The trial's own state. Its folder takes temporary files.
    pub state: PathBuf,
    pub answer_log: PathBuf,
    /// The states that trials share, by the number of stages that each has finished, in rising order.
    pub shared_stages: Vec<(usize, PathBuf)>,
    /// Gets the weights, if they are wanted.
    pub model: Option<PathBuf>,
}

pub(crate) struct Trained {
    pub dev: Vec<Prediction>,
    pub test: Vec<Prediction>,
    pub metrics: Vec<Metric>,
}

impl Training<'_> {
    /// `outcome` tells the work done, also after an error.
    pub fn train(&self, context: Context<'_>, outcome: &mut Outcome) -> Result<Trained> {
        let scratch = self.paths.state.parent().unwrap_or(Path::new(""));
        let mut trainer = Trainer::new(context, self.recipe, self.seed, scratch)?;
        if self.recipe.stages.is_empty() && !self.fresh {
            trainer.model.share_passes(&self.recipe.inputs.checkpoint);
        }
        if self.recipe.stages.is_empty() && self.recipe.abilities.reads_questions {
            trainer.model = AnswerLog::wrap(trainer.model, self.paths.answer_log.clone());
        }
        (self.started)(trainer.model.describe());
        self.resume(&mut trainer)?;

        let result = self
            .take_steps(&mut trainer)
            .and_then(|()| self.finish(&mut trainer, outcome));
        let result = match result {
            Err(Error::Diverged(problem)) if self.recipe.steps() > 0 => {
                Ok(self.at_chance(problem, outcome))
            }
            other => other,
        };
        outcome.work = trainer.progress.work.clone();
        if matches!(result, Err(Error::Interrupted)) && outcome.work.steps > 0 {
            trainer.save(
                &self.paths.state,
                if trainer.is_done() {
                    Contents::Weights
                } else {
                    Contents::Everything
                },
            )?;
            self.say(format!(
                "saved at step {}; run again to resume",
                outcome.work.steps
            ));
        }
        let [dev, test] =
            result.inspect_err(|_| drop((self.publish)(&trainer.progress.metrics)))?;
        outcome.score(&dev, &test);
        Ok(Trained {
            dev,
            test,
            metrics: trainer.progress.metrics,
        })
    }

    fn take_steps(&self, trainer: &mut Trainer<'_>) -> Result<()> {
        let mut last_saved = Instant::now();
        let mut last_published = Instant::now();
        while !trainer.is_done() {
            trainer.context.stop.check()?;
            if last_published.elapsed() >= METRICS_INTERVAL {
                (self.publish)(&trainer.progress.metrics)?;
                last_published = Instant::now();
            }
            if trainer.is_evaluation_due() {
                self.report_evaluation(&trainer.evaluate()?, trainer.progress.work.steps);
            } else if trainer.is_stage_over() {
                trainer.progress.end_stage();
                let stage = trainer.progress.stage;
                // The next stage starts a new optimiser.
                let mut shared = self
                    .paths
                    .shared_stages
                    .iter()
                    .filter(|(stages, _)| *stages == stage);
                shared.try_for_each(|(_, path)| trainer.save(path, Contents::Weights))?;
            } else {
                trainer.step()?;
                self.report_step(&trainer.progress);
                let is_checkpoint_due = match self.recipe.settings.train.checkpoint_every {
                    Some(every) => trainer.progress.work.steps.is_multiple_of(every.get()),
                    None => last_saved.elapsed() >= DEFAULT_CHECKPOINT_INTERVAL,
                };
                if is_checkpoint_due {
                    trainer.save(&self.paths.state, Contents::Everything)?;
                    last_saved = Instant::now();
                }
            }
        }
        Ok(())
    }

    /// Starts from the furthest stored state that is whole, and says which that is.
    fn resume(&self, trainer: &mut Trainer<'_>) -> Result<()> {
        let restore = |trainer: &mut Trainer<'_>, path: &Path| {
            let is_restored = path.exists() && trainer.restore(path)?;
            if path.exists() && !is_restored {
                self.say(format!(
                    "warning: {} is damaged, so its steps are taken again",
                    path.display()
                ));
                files::remove(path)?;
            }
            Ok::<_, Error>(is_restored)
        };
        let is_resumed = restore(trainer, &self.paths.state)?;
        let mut message =
            is_resumed.then(|| format!("resuming after step {}", trainer.progress.work.steps));
        for (stages, path) in self.paths.shared_stages.iter().rev() {
            if !self.fresh && *stages > trainer.progress.stage && restore(trainer, path)? {
                let work = &mut trainer.progress.work;
                work.shared_steps = work.steps;
                message = Some(format!(
                    "the first {} steps are trained already",
                    work.steps
                ));
                break;
            }
        }
        message.into_iter().for_each(|line| self.say(line));
        Ok(())
    }

    /// Leaving such a seed out would flatter a method that is unstable.
    fn at_chance(&self, problem: Problem, outcome: &mut Outcome) -> [Vec<Prediction>; 2] {
        outcome.status = Status::Collapsed;
        outcome.diverged = Some(problem.message);
        [Split::Dev, Split::Test].map(|split| Prediction::guesses(&self.recipe.sets, split))
    }

    /// Returns the kept model's predictions on dev and test.
    fn finish(
        &self,
        trainer: &mut Trainer<'_>,
        outcome: &mut Outcome,
    ) -> Result<[Vec<Prediction>; 2]> {
        if let Some(kept) = trainer.kept_weights.take() {
            trainer.model.restore(kept.path())?;
        }
        let watch = &|update: Update| (self.emit)(update.into());
        let dev = match trainer.progress.kept_dev.is_empty() {
            true => trainer.predict(Split::Dev, watch)?,
            false => trainer.progress.kept_dev.clone(),
        };
        let test = trainer.predict(Split::Test, watch)?;
        if let Some(model) = &self.paths.model {
            files::create_folder(model, |folder| trainer.save_weights(folder))?;
        }

        let progress = &trainer.progress;
        let is_indifferent =
            dev.len() + test.len() > 0 && dev.iter().chain(&test).all(Prediction::is_tie);
        let is_collapsed = is_indifferent || !progress.collapsed_stages.is_empty();
        outcome.status = if is_collapsed {
            Status::Collapsed
        } else {
            Status::Done
        };
        outcome.kept_step = Some(progress.kept_step);
        outcome.collapsed_stages = progress.collapsed_stages.clone();
        Ok([dev, test])
    }
}
