use std::collections::HashMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use clap::Args;
use serde::Serialize;

use super::flags::RunsFlag;
use super::output::{Output, tabulate};
use crate::analysis::{ArmResults, Run};
use crate::study::launch::JobState;
use crate::{Result, Status};

/// List the stored runs, oldest first, also while they train
#[derive(Args)]
pub(super) struct Ls {
    /// Only the runs of the spec with this name
    name: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

#[derive(Serialize)]
struct Report {
    runs: Vec<RunSummary>,
}

#[derive(Serialize)]
pub(super) struct RunSummary {
    pub name: String,
    pub run: PathBuf,
    pub started: DateTime<Utc>,
    pub state: &'static str,
    pub arms: usize,
    pub trials: usize,
    pub finished: usize,
    pub failed: usize,
    /// Its `--set` flags.
    pub set: Vec<String>,
}

/// By trial, for a run that has used Slurm.
pub(super) fn job_states(run: &Run) -> HashMap<String, JobState> {
    let pending = run
        .recorded_arms()
        .flat_map(ArmResults::all_trials)
        .filter(|trial| trial.outcome.status == Status::Pending);
    let is_open = run.record.finished.is_none() && run.folder.slurm().exists();
    JobState::query(
        pending
            .filter(|_| is_open)
            .filter_map(|trial| trial.folder()),
    )
}

impl RunSummary {
    pub fn new(run: &Run, job_states: &HashMap<String, JobState>) -> Self {
        let statuses = || {
            run.recorded_arms()
                .flat_map(ArmResults::all_trials)
                .map(|trial| trial.outcome.status)
        };
        Self {
            name: run.record.name.clone(),
            run: run.folder.path.clone(),
            started: run.record.started,
            state: match job_states.values().max() {
                _ if run.record.finished.is_some() => "finished",
                _ if run.folder.is_live() => "running",
                Some(state) => state.as_str(),
                None if run.folder.slurm().exists()
                    && statuses().all(|status| status != Status::Pending) =>
                {
                    "uncollected"
                }
                None => "stopped",
            },
            arms: run.arms.len(),
            trials: statuses().count(),
            finished: statuses().filter(|status| status.is_finished()).count(),
            failed: statuses()
                .filter(|&status| status == Status::Failed)
                .count(),
            set: run.version().set,
        }
    }
}

impl Ls {
    pub fn execute(self) -> Result<()> {
        let store = self.runs.store()?;
        let mut runs = Vec::new();
        let is_wanted = |path: &PathBuf| {
            self.name
                .as_ref()
                .is_none_or(|name| path.parent().is_some_and(|parent| parent.ends_with(name)))
        };
        for folder in store
            .runs()?
            .into_iter()
            .filter(|folder| is_wanted(&folder.path))
        {
            match Run::open(folder) {
                Ok(run) => runs.push(RunSummary::new(&run, &job_states(&run))),
                Err(error) => tracing::warn!("warning: a run is left out\n{error}"),
            }
        }
        runs.sort_by_key(|run| run.started);
        self.output.print(&Report { runs }, |report| {
            let row = |run: &RunSummary| {
                [
                    run.run.display().to_string(),
                    run.started.format("%F %R").to_string(),
                    run.state.to_owned(),
                    run.arms.to_string(),
                    format!("{} of {}", run.finished, run.trials),
                    run.failed.to_string(),
                    run.set.join(" "),
                ]
            };
            let header = [
                "run",
                "started (UTC)",
                "state",
                "arms",
                "trials finished",
                "failed",
                "--set",
            ];
            match report.runs.is_empty() {
                true => format!("There are no such runs in {}.", store.root.display()),
                false => tabulate(header, report.runs.iter().map(row), 3..6),
            }
        })
    }
}
