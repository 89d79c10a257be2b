//! The stored types. Their fields are the format that `docs/runs.md` describes: add, but never rename or remove.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::Accuracy;
use crate::search::Point;
use crate::spec::{CompareSettings, EnsembleSettings};

/// How far a trial has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Trained and evaluated.
    Done,
    /// Trained and evaluated, but it learned nothing in some stage, or gives every option the same score.
    Collapsed,
    /// Ended in an error. The next run tries again.
    Failed,
    /// Not started, in training, or interrupted.
    #[default]
    Pending,
}

impl Status {
    pub(crate) fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Collapsed)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// `trial.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrialRecord {
    pub hash: String,
    pub seed: u64,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub settings: Value,
    pub stages: Vec<StageRecord>,
    pub inputs: Inputs,
    /// Set -> the name of a file in `questions/`.
    pub questions: IndexMap<String, String>,
    pub machine: MachineRecord,
    pub started: DateTime<Utc>,
    pub finished: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub status: Status,
    pub error: Option<String>,
    pub dev: Accuracy,
    pub test: Accuracy,
    /// The step whose weights were kept.
    pub kept_step: Option<usize>,
    /// The stages, from 0, whose loss ended at chance.
    pub collapsed_stages: Vec<usize>,
    pub work: Work,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Work {
    pub steps: usize,
    pub questions_seen: usize,
    pub questions_by_set: BTreeMap<String, usize>,
    pub tokens: usize,
    /// Forward passes over training questions that the curriculum asked for.
    pub scoring_passes: usize,
    pub questions_scored: usize,
    /// How many of the steps another trial had already trained.
    pub shared_steps: usize,
    /// Spent on steps and scoring passes, and not on evaluating.
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StageRecord {
    pub sets: Vec<String>,
    pub steps: usize,
    pub questions: usize,
}

/// The hashes of what a trial read, and the versions of the code that it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    pub sets: IndexMap<String, String>,
    pub checkpoint: String,
    pub files: Vec<String>,
    pub versions: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MachineRecord {
    pub tripos: String,
    pub platform: String,
    pub backend: String,
    pub device: String,
    /// The GPU's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<String>,
    pub threads: usize,
    pub token_budget: usize,
    /// Why a trial ran the plain kernels, in f32.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
}

/// A line of `metrics.jsonl`. `step` counts the steps taken so far, through all stages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Metric {
    Step {
        step: usize,
        stage: usize,
        loss: f64,
        /// The loss of guessing.
        chance: f64,
        learning_rate: f64,
        gradient_norm: f64,
        sets: BTreeMap<String, usize>,
    },
    Scoring {
        step: usize,
        stage: usize,
        questions: usize,
    },
    Evaluation {
        step: usize,
        stage: usize,
        dev: Accuracy,
    },
}

impl Metric {
    pub fn step(&self) -> usize {
        let (Self::Step { step, .. } | Self::Scoring { step, .. } | Self::Evaluation { step, .. }) = self;
        *step
    }
}

/// `run.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub id: Uuid,
    pub name: String,
    pub started: DateTime<Utc>,
    pub finished: Option<DateTime<Utc>>,
    pub command: Vec<String>,
    pub git: Option<Commit>,
    pub machine: MachineRecord,
    pub compare: CompareSettings,
    pub ensemble: Option<EnsembleSettings>,
    /// What planning found: leakage, dropped records, layers that start at random.
    #[serde(default)]
    pub warnings: Vec<String>,
    pub arms: Vec<ArmRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commit {
    pub commit: String,
    /// Whether tracked files differed from it.
    pub dirty: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ArmRecord {
    pub name: String,
    pub variant: String,
    pub point: Point,
    pub steps: usize,
    pub questions_seen: usize,
    pub settings: Value,
    pub stages: Vec<StageRecord>,
    /// The sets whose dev questions choose its checkpoints.
    pub select_on: Vec<String>,
    /// Set -> the name of a file in `questions/`.
    pub questions: IndexMap<String, String>,
    /// Whether this run needs its trials' `model/` folders.
    pub keeps_weights: bool,
    /// The trial in this runs folder whose model it starts from.
    pub starts_from: Option<String>,
    pub trials: Vec<TrialLink>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrialLink {
    pub seed: u64,
    /// The name of a folder in `trials/`.
    pub trial: String,
    /// The files in `stages/` that it may start from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<String>,
}

/// `ensemble.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EnsembleRecord {
    pub settings: EnsembleSettings,
    pub members: Vec<MemberRecord>,
    /// The member with the best dev accuracy.
    pub best_member: String,
    pub seeds: Vec<SeedRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MemberRecord {
    pub name: String,
    pub weight: f64,
    /// Alone, on the questions that the weights were fitted on.
    pub dev: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SeedRecord {
    pub seed: u64,
    /// Each member's trial, relative to the ensemble's folder. None for a file of predictions.
    pub trials: Vec<Option<PathBuf>>,
    pub dev: Accuracy,
    pub test: Accuracy,
}
