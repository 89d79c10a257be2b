//! Whole runs: from a plan to trials, and from trials to conclusions.

mod allocator;
mod audit;
mod evaluate;
mod live;
mod new_set;
mod rounds;
mod runner;
mod tensorboard;

use std::path::PathBuf;

pub(crate) use audit::audit;
pub(crate) use evaluate::evaluate;
pub(crate) use new_set::NewSet;
pub(crate) use runner::Options;
use serde::Serialize;

use super::launch::LaunchMode;
use super::plan::Plan;
use crate::analysis::{self, Conclusions, Run};
use crate::base::stop::Stop;
use crate::store::{Store, TrialFolder, Version};
use crate::train::outcome::Usage;
use crate::{Accuracy, Machine, Registry, Result, Spec, Status};

/// What `tripos run --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunResult {
    /// The run's folder.
    pub run: PathBuf,
    /// Arm by arm, and within an arm seed by seed.
    pub trials: Vec<TrialResult>,
    /// The run's `report.html`.
    pub report: PathBuf,
    #[serde(flatten)]
    pub(crate) conclusions: Conclusions,
    #[serde(skip)]
    pub(crate) is_complete: bool,
    #[serde(skip)]
    pub(crate) version: Version,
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
    /// Whether it was finished already, so that nothing was done for it.
    pub cached: bool,
    /// Whether this call took an optimiser step for it.
    pub trained: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) usage: Option<Usage>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What one call did for a trial.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    None,
    NoStep,
    Trained,
}

impl RunResult {
    /// Draws the run's conclusions, and stores them.
    fn conclude(
        registry: &Registry,
        mut run: Run,
        trials: Vec<TrialResult>,
        is_complete: bool,
    ) -> Result<Self> {
        let conclusions = analysis::conclude(registry, &mut run, is_complete)?;
        Ok(Self {
            version: run.version(),
            report: run.folder.report(),
            run: run.folder.path,
            trials,
            conclusions,
            is_complete,
        })
    }
}

impl TrialResult {
    fn new(
        arm: &str,
        trial: &analysis::TrialResults,
        folder: &TrialFolder,
        effort: Effort,
    ) -> Self {
        let outcome = trial.outcome.clone();
        Self {
            arm: arm.to_owned(),
            seed: trial.seed,
            dir: folder.path.clone(),
            status: outcome.status,
            cached: effort == Effort::None,
            trained: effort == Effort::Trained,
            steps: outcome.work.steps,
            questions_seen: outcome.work.questions_seen,
            questions_scored: outcome.work.questions_scored,
            dev: outcome.dev,
            test: outcome.test,
            usage: outcome.usage,
            error: outcome.error,
        }
    }
}

/// Trains whichever of the spec's trials are not stored yet, one after another in this process, and records a run.
///
/// A trial that fails is no error here: its [`Status`] tells.
pub fn run(registry: &Registry, spec: &Spec, machine: &Machine) -> Result<RunResult> {
    let machine = &machine.clone().here();
    let options = Options {
        mode: LaunchMode::InProcess,
        fresh: false,
        stop: &Stop::default(),
    };
    Plan::new(registry, spec, machine, Store::new(&machine.runs).cache())?
        .run(registry, machine, &options)
}
