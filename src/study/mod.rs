//! Plans a spec's trials, and sees them through.

mod job;
mod plan;
mod provenance;
mod shelf;
mod workload;

use std::path::PathBuf;

use chrono::Utc;
use job::Job;
pub(crate) use plan::Plan;
use serde::Serialize;

use crate::stop::Stop;
use crate::store::{ArmRecord, Outcome, RunRecord, Store, SummaryRow, TrialLink};
use crate::train::Context;
use crate::{Accuracy, Machine, Registry, Result, Spec, Status};

/// What `tripos run --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunResult {
    /// The run's folder.
    pub run: PathBuf,
    /// Arm by arm, and within an arm seed by seed.
    pub trials: Vec<TrialResult>,
}

/// One arm trained with one seed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrialResult {
    /// The arm's name.
    pub arm: String,
    /// The seed.
    pub seed: u64,
    /// The trial's folder.
    pub dir: PathBuf,
    /// How far it came.
    pub status: Status,
    /// Whether it was finished already, so that nothing was trained for it.
    pub cached: bool,
    /// Optimiser steps taken.
    pub steps: usize,
    /// Questions trained on, repeats included.
    pub questions_seen: usize,
    /// Training questions that the curriculum had scored.
    pub questions_scored: usize,
    /// The kept model's accuracy on dev.
    pub dev: Accuracy,
    /// Its accuracy on test.
    pub test: Accuracy,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Trains whichever of the spec's trials are not stored yet, and records a run.
///
/// A trial that fails is no error here: its [`Status`] tells.
pub fn run(registry: &Registry, spec: &Spec, machine: &Machine) -> Result<RunResult> {
    Plan::new(registry, spec, machine)?.run(registry, &Store::at(&machine.runs), false, &Stop::default())
}

impl Plan<'_> {
    pub fn run(&self, registry: &Registry, store: &Store, fresh: bool, stop: &Stop) -> Result<RunResult> {
        let jobs = self.jobs(store, fresh)?;
        let (folder, mut record) = (store.new_run(&self.spec.name)?, self.record(&jobs));
        self.spec.file.iter().try_for_each(|(_, text)| folder.write_spec(text))?;
        self.recipes.iter().flat_map(|recipe| recipe.sets.values()).try_for_each(|set| store.keep_questions(set))?;
        folder.write_record(&record)?;
        let log = folder.log()?;
        self.warnings.iter().for_each(|warning| log.note(&format!("warning: {warning}")));

        let (context, mut rows) = (Context { registry, compute: &self.compute, stop }, Vec::new());
        for job in &jobs {
            let (outcome, cached) = job.finish(context, store, fresh)?;
            let line = format!("{}: {}", job.label(), describe(&outcome, cached));
            log.note(&line);
            if !cached && outcome.status != Status::Pending {
                tracing::info!("{line}");
            }
            rows.push(SummaryRow { arm: job.arm.name.clone(), link: link(job), cached, outcome });
        }
        folder.write_summary(&rows)?;
        record.finished = rows.iter().all(|row| row.outcome.status != Status::Pending).then(Utc::now);
        folder.write_record(&record)?;
        Ok(RunResult {
            run: folder.path,
            trials: jobs.into_iter().zip(rows).map(|(job, row)| result(job, row)).collect(),
        })
    }

    fn jobs(&self, store: &Store, fresh: bool) -> Result<Vec<Job<'_>>> {
        let trials = self.arms().flat_map(|(arm, recipe)| self.spec.seeds.iter().map(move |&seed| (arm, recipe, seed)));
        trials
            .map(|(arm, recipe, seed)| {
                Ok(Job { arm, recipe, seed, folder: store.trial(&recipe.trial_hash(seed), fresh)? })
            })
            .collect()
    }

    fn record(&self, jobs: &[Job<'_>]) -> RunRecord {
        let arm = |jobs: &[Job<'_>]| ArmRecord {
            name: jobs[0].arm.name.clone(),
            steps: jobs[0].recipe.steps(),
            questions_seen: jobs[0].recipe.questions(),
            settings: jobs[0].recipe.settings.with_paths(),
            trials: jobs.iter().map(link).collect(),
        };
        RunRecord {
            id: uuid::Uuid::now_v7(),
            name: self.spec.name.clone(),
            started: Utc::now(),
            finished: None,
            command: provenance::command(),
            git: self.spec.file.as_ref().and_then(|(path, _)| provenance::commit(path)),
            machine: provenance::machine(&self.compute),
            arms: jobs.chunks(self.spec.seeds.len()).map(arm).collect(),
        }
    }
}

fn link(job: &Job<'_>) -> TrialLink {
    TrialLink { seed: job.seed, trial: job.folder.name() }
}

fn describe(outcome: &Outcome, cached: bool) -> String {
    match &outcome.error {
        Some(error) => format!("failed\n{error}"),
        None => format!(
            "{}{}, dev {}, test {}",
            outcome.status,
            if cached { " before" } else { "" },
            outcome.dev,
            outcome.test
        ),
    }
}

fn result(job: Job<'_>, SummaryRow { arm, cached, outcome, .. }: SummaryRow) -> TrialResult {
    TrialResult {
        arm,
        seed: job.seed,
        dir: job.folder.path,
        status: outcome.status,
        cached,
        steps: outcome.work.steps,
        questions_seen: outcome.work.questions_seen,
        questions_scored: outcome.work.questions_scored,
        dev: outcome.dev,
        test: outcome.test,
        error: outcome.error,
    }
}
