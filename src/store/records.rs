//! The stored types. Their fields are the format that `docs/runs.md` describes: add, but never rename or remove.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::base::fingerprint;
use crate::data::Split;
use crate::data::answers::PredictionFile;
use crate::methods::search::Point;
use crate::spec::{
    CompareSettings, EnsembleSettings, StoredSettings, first_default_seeds, migrated_settings,
};
use crate::train::outcome::{Inputs, LeftOut, Outcome, StageRecord};
use crate::{Accuracy, Problem, Result};

/// `trial.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrialRecord {
    pub hash: String,
    /// For a further evaluation, the name of the trial that holds the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub seed: u64,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(deserialize_with = "migrated_settings")]
    pub settings: StoredSettings,
    /// Whether it holds answers that were made elsewhere, and so never had a model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_replay: bool,
    pub stages: Vec<StageRecord>,
    pub inputs: Inputs,
    /// Set -> the name of a file in `questions/`.
    pub questions: IndexMap<String, String>,
    pub machine: MachineRecord,
    pub started: DateTime<Utc>,
    pub finished: Option<DateTime<Utc>>,
    /// Those of a finished trial, by their paths within its folder. The first release listed none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<PathBuf, FileRecord>,
}

impl TrialRecord {
    /// Earlier releases told a replay only by its learner's name.
    pub(super) fn migrated(self) -> Self {
        Self {
            is_replay: self.is_replay || self.settings.learner.name() == "predictions",
            ..self
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    pub bytes: u64,
    pub hash: String,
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
    /// Those of a learner's libraries.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, String>,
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
    #[serde(default = "first_default_seeds")]
    pub seeds: Vec<u64>,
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
    /// Its variant's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub point: Point,
    pub steps: usize,
    pub questions_seen: usize,
    #[serde(deserialize_with = "migrated_settings")]
    pub settings: StoredSettings,
    pub stages: Vec<StageRecord>,
    /// The sets whose dev questions choose its checkpoints.
    pub select_on: Vec<String>,
    /// Set -> the name of a file in `questions/`.
    pub questions: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Whether nothing in it is random.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_seed: bool,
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
    /// The folder that holds its model, where that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The files in `stages/` that it may start from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<String>,
}

impl TrialLink {
    pub fn model(&self) -> &str {
        self.model.as_ref().unwrap_or(&self.trial)
    }
}

/// One arm in `audit.json`. Each share is a mean over its seeds, from 0 to 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ArmAudit {
    pub arm: String,
    pub split: Split,
    pub sets: Vec<String>,
    pub seeds: usize,
    pub questions: usize,
    /// Those with an option that names others, which no figure counts.
    pub left_out: usize,
    pub chance: f64,
    pub accuracy: Option<f64>,
    /// The questions whose answer changes under some rotation of the options.
    pub changed_by_order: f64,
    /// Those that get no answer under any, and so cannot change.
    #[serde(default)]
    pub unanswered: f64,
    /// Over all rotations, the given order included.
    pub accuracy_rotated: Option<f64>,
    pub accuracy_without_passage: Option<f64>,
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

impl FileRecord {
    pub(super) fn from_file(path: &Path) -> Result<Self> {
        let metadata = path
            .metadata()
            .map_err(|cause| Problem::unreadable(path, cause))?;
        Ok(Self {
            bytes: metadata.len(),
            hash: fingerprint::hash_file(path)?,
        })
    }

    pub(super) fn matches(&self, path: &Path) -> bool {
        fingerprint::hash_file(path).is_ok_and(|hash| hash == self.hash)
    }

    /// Line ends do not count, since they may be converted on the way to another machine.
    pub(super) fn matches_text(&self, path: &Path) -> bool {
        let with_newlines = |text: String| {
            text.lines()
                .flat_map(|line| [line, "\n"])
                .collect::<String>()
        };
        let has_hash = |text: String| fingerprint::hash_bytes(text.as_bytes()) == self.hash;
        self.matches(path)
            || fs::read_to_string(path)
                .map(with_newlines)
                .is_ok_and(has_hash)
    }
}

/// Where a record has no hashes, its accuracy is all that vouches for its predictions.
pub(super) fn scores_as_recorded(path: &Path, recorded: &Accuracy) -> bool {
    PredictionFile::stored(path).is_ok_and(|file| {
        let found = Accuracy::from_predictions(&file.rows);
        (&found.sets, &found.questions) == (&recorded.sets, &recorded.questions)
    })
}
