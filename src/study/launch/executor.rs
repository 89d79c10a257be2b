//! Trains one trial in this process, and says how it ended.

use std::cell::RefCell;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::base::crash::{Crash, catching};
use crate::data::Split;
use crate::learner::{AnswerLog, Context, Description};
use crate::nn::release_abandoned_passes;
use crate::store::{Log, Store, TrialFolder, TrialRecord, verify_model};
use crate::study::plan::Task;
use crate::train::outcome::{Outcome, Work};
use crate::train::{Paths, Profiler, ProgressEvent, Recipe, Timing, Trained, Training};
use crate::{Error, Problem, Result, Status};

/// A language model's `max_length` is far above the length of a question.
const MAX_QUESTION_TOKENS: usize = 512;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct JobResult {
    /// Pending if it was interrupted.
    pub outcome: Outcome,
    /// Of its latest start.
    pub description: Description,
    /// No other trial could store its result either.
    pub is_disk_full: bool,
    /// What a probe found.
    pub timing: Option<Timing>,
}

impl From<Error> for JobResult {
    fn from(error: Error) -> Self {
        let outcome = Outcome {
            status: Status::Failed,
            error: Some(error.to_string()),
            ..Outcome::default()
        };
        Self {
            outcome,
            is_disk_full: error.is_disk_full(),
            ..Self::default()
        }
    }
}

impl JobResult {
    pub fn logged(self, log: &Log) -> Self {
        log.note(
            self.outcome
                .error
                .as_ref()
                .unwrap_or(&self.outcome.status.to_string()),
        );
        self
    }

    pub fn with_work(mut self, work: Work) -> Self {
        self.outcome.work = work;
        self
    }

    /// The record of a trial that began as `record` and ended so.
    pub fn recorded(&self, mut record: TrialRecord) -> TrialRecord {
        record.outcome = self.outcome.clone();
        let machine = &mut record.machine;
        let description = self.description.clone();
        machine.token_budget = description.token_budget.unwrap_or(machine.token_budget);
        machine.fallback = description.fallback;
        machine.versions = description.versions;
        // Another learner's arithmetic is not our back end's, and may not be on our card.
        if let Some(device) = description.device {
            machine.backend = record.settings.learner.name().to_owned();
            machine.card.take_if(|_| machine.device != device);
            machine.device = device;
        }
        record.finished = (self.outcome.status != Status::Pending).then(Utc::now);
        record
    }
}

pub(super) struct Executor<'a> {
    pub recipe: &'a Recipe,
    pub seed: u64,
    pub task: &'a Task,
    pub store: &'a Store,
    pub folder: &'a TrialFolder,
    /// Gets the predictions and the model. It may be `folder`.
    pub results: &'a TrialFolder,
    pub emit: &'a dyn Fn(ProgressEvent),
}

impl Executor<'_> {
    /// Writes everything but `trial.json`. It halves the token budget until the trial fits.
    pub fn run(&self, context: Context<'_>) -> JobResult {
        let say = |line| (self.emit)(ProgressEvent::Message(line));
        let description = RefCell::new(Description::default());
        let started = |new: Description| {
            if description.borrow().fallback.is_none() {
                new.fallback
                    .iter()
                    .for_each(|fallback| say(format!("warning: {fallback}")));
            }
            description.replace(new);
        };
        let min_budget = self
            .recipe
            .settings
            .input
            .max_length
            .map_or(1, usize::from)
            .min(MAX_QUESTION_TOKENS);
        let mut compute = context.compute.clone();
        let mut outcome = Outcome::default();
        let reply_log = self.task.reply_log(self.store, self.folder);
        let result = loop {
            let context = Context {
                compute: &compute,
                reply_log: Some(&reply_log),
                ..context
            };
            let crash = match catching(|| self.execute(context, &started, &mut outcome)) {
                Ok(Ok(timing)) => {
                    break JobResult {
                        outcome,
                        timing,
                        ..JobResult::default()
                    };
                }
                Ok(Err(Error::Interrupted)) => {
                    break JobResult {
                        outcome,
                        ..JobResult::default()
                    };
                }
                Ok(Err(error)) => break JobResult::from(error).with_work(outcome.work),
                Err(crash) => crash,
            };
            release_abandoned_passes();
            let halved = description
                .borrow_mut()
                .token_budget
                .take()
                .map_or(0, |budget| budget / 2);
            if !crash.is_out_of_memory() || halved < min_budget {
                break JobResult::from(self.explain(&crash)).with_work(outcome.work);
            }
            compute.token_budget = halved.try_into().ok();
            say(format!(
                "out of memory; trying again with a token budget of {halved}"
            ));
        };
        JobResult {
            description: description.take(),
            ..result
        }
    }

    fn execute(
        &self,
        context: Context<'_>,
        started: &dyn Fn(Description),
        outcome: &mut Outcome,
    ) -> Result<Option<Timing>> {
        let Self {
            recipe,
            seed,
            task,
            store,
            folder,
            results,
            emit,
        } = *self;
        if let Some(probe) = task.probe {
            let profiler = Profiler {
                recipe,
                seed,
                trains: probe.trains,
                scratch: &folder.path,
            };
            return profiler.measure(context, started).map(Some);
        }
        if let Some(evaluation) = &task.evaluation {
            let load = |trainer: &TrialFolder| {
                verify_model(&trainer.model())?;
                let learner = context.registry.build(&recipe.settings.learner)?;
                let mut model =
                    learner.load(&recipe.setup(context, seed, &[]), &trainer.model())?;
                if recipe.stages.is_empty() && !task.fresh {
                    model.share_passes(&recipe.inputs.checkpoint);
                }
                started(model.describe());
                Ok(AnswerLog::wrap(model, folder.answer_log()))
            };
            *outcome = evaluation.perform(
                store,
                &recipe.sets,
                &recipe.settings.input.omit,
                load,
                results,
                &|update| emit(update.into()),
            )?;
            return Ok(None);
        }
        let publish = &|metrics: &[_]| folder.write_metrics(metrics);
        let stages = recipe.stage_hashes(seed).into_iter();
        let paths = Paths {
            state: folder.resume_state(),
            answer_log: folder.answer_log(),
            shared_stages: stages
                .map(|(count, hash)| (count, store.shared_stage(&hash)))
                .collect(),
            model: task.writes_model.then(|| results.model()),
        };
        let trial = Training {
            recipe,
            seed,
            fresh: task.fresh,
            paths,
            emit,
            started,
            publish,
        };
        let Trained { dev, test, metrics } = trial.train(context, outcome)?;
        results.write_predictions(Split::Dev, &dev)?;
        results.write_predictions(Split::Test, &test)?;
        results.write_metrics(&metrics).map(|()| None)
    }

    fn explain(&self, crash: &Crash) -> Error {
        let problem = Problem::in_file(
            &self.folder.log(),
            format!("training crashed: {}", crash.summary()),
        );
        let hint = "the model and one question do not fit: pass `--gradient-checkpointing`, lower `input.max_length` \
            or `--jobs`, or see whether another program holds the memory";
        Error::Training(if crash.is_out_of_memory() {
            problem.hint(hint)
        } else {
            problem
        })
    }
}
