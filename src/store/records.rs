//! The stored types. Their fields are the format that `docs/runs.md` describes: add, but never rename or remove.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::Accuracy;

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
    /// Each also names a file in `questions/`.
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
    pub threads: usize,
    pub token_budget: usize,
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
    pub steps: usize,
    pub questions_seen: usize,
    pub settings: Value,
    pub trials: Vec<TrialLink>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrialLink {
    pub seed: u64,
    /// The name of a folder in `trials/`.
    pub trial: String,
}

/// An item of `trials` in `summary.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SummaryRow {
    pub arm: String,
    #[serde(flatten)]
    pub link: TrialLink,
    pub cached: bool,
    #[serde(flatten)]
    pub outcome: Outcome,
}
