//! `trials/<hash>/`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{
    Log, REPLIES, Store, TRIALS, TrialRecord, entries, name_of, read_if_whole, write_versioned,
};
use crate::base::{files, fingerprint};
use crate::data::Split;
use crate::train::outcome::Metric;
use crate::{Prediction, Problem, Result};

pub(super) const RECORD: &str = "trial.json";
pub(super) const METRICS: &str = "metrics.jsonl";
pub(super) const PREDICTIONS: &str = "predictions";
pub(super) const MODEL: &str = "model";
const SLURM_TASK: &str = "slurm.json";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TrialFolder {
    pub path: PathBuf,
}

impl Store {
    /// The attempts at a trial, the latest first. There is always one, which may not have begun.
    pub fn attempts(&self, hash: &str) -> Vec<TrialFolder> {
        let later = (2..).map(|number| self.trial_named(&format!("{hash}-{number}")));
        let mut attempts = vec![self.trial_named(hash)];
        attempts.extend(later.take_while(|attempt| attempt.path.exists()));
        attempts.reverse();
        attempts
    }

    /// The latest attempt or, since a finished one is left as it is, the one after it.
    pub fn open_attempt(&self, hash: &str) -> Result<TrialFolder> {
        let mut attempts = self.attempts(hash);
        match attempts[0].finished()? {
            Some(_) => Ok(self.trial_named(&format!("{hash}-{}", attempts.len() + 1))),
            None => Ok(attempts.swap_remove(0)),
        }
    }

    /// Where a trial's model answers other questions than it did when it was trained.
    pub fn evaluation(
        &self,
        model: &TrialFolder,
        questions: &IndexMap<String, String>,
    ) -> TrialFolder {
        let questions: BTreeMap<_, _> = questions.iter().collect();
        self.trial_named(&fingerprint::hash(&("evaluation", model.name(), questions)))
    }

    /// Every trial whose record can be read.
    pub fn trials(&self) -> Vec<(TrialFolder, TrialRecord)> {
        let folders = entries(&self.root.join(TRIALS))
            .unwrap_or_default()
            .into_par_iter()
            .map(|path| TrialFolder { path });
        folders
            .filter_map(|folder| folder.record().ok()?.map(|record| (folder, record)))
            .collect()
    }

    /// Only the last part of the name counts, so that a record cannot lead outside the store.
    pub fn trial_named(&self, name: &str) -> TrialFolder {
        TrialFolder {
            path: self.root.join(TRIALS).join(name_of(Path::new(name))),
        }
    }

    /// The name of the trial in this store whose model lies at `folder`.
    pub fn trial_with_model(&self, folder: &Path) -> Option<String> {
        let folder = folder.canonicalize().ok()?;
        let trials = self.root.join(TRIALS).canonicalize().ok()?;
        folder
            .parent()
            .filter(|trial| trial.parent() == Some(&trials))
            .map(name_of)
    }
}

impl TrialFolder {
    /// The finished trial that this path is, or whose model or predictions it is.
    pub fn containing(path: &Path) -> Option<(Self, TrialRecord)> {
        let mut folders = path.ancestors();
        let folder = match (folders.next()?, folders.next(), folders.next()) {
            (model, Some(trial), _) if model.ends_with(MODEL) => trial,
            (_, Some(predictions), Some(trial)) if predictions.ends_with(PREDICTIONS) => trial,
            (trial, ..) => trial,
        };
        let folder = Self {
            path: folder.to_owned(),
        };
        folder.finished().ok()?.map(|record| (folder, record))
    }

    /// The trial that trained its model: itself, unless it is a further evaluation. `record` is its own.
    pub fn trainer(&self, record: &TrialRecord) -> Self {
        record.model.as_ref().map_or_else(
            || self.clone(),
            |name| Store::containing(&self.path).trial_named(name),
        )
    }

    /// The trial beside this one that `path` named, or whose model it named, before the store was moved.
    pub fn sibling_at(&self, path: &Path) -> Self {
        let trial = path
            .parent()
            .filter(|_| path.ends_with(MODEL))
            .unwrap_or(path);
        Store::containing(&self.path).trial_named(&name_of(trial))
    }

    pub fn name(&self) -> String {
        name_of(&self.path)
    }

    /// None also if it is damaged, so that the trial counts as not begun.
    pub fn record(&self) -> Result<Option<TrialRecord>> {
        Ok(read_if_whole(&self.path.join(RECORD))?.map(TrialRecord::migrated))
    }

    /// As [`record`](Self::record), for a folder that the user has named.
    pub fn named_record(&self) -> Result<Option<TrialRecord>> {
        if self.has_damaged_record() {
            let problem =
                Problem::in_file(&self.path.join(RECORD), "this trial's record is damaged");
            return Err(problem.hint("run its spec again").into());
        }
        self.record()
    }

    pub fn finished(&self) -> Result<Option<TrialRecord>> {
        Ok(self
            .record()?
            .filter(|record| record.outcome.status.is_finished()))
    }

    /// None while another process holds it.
    pub fn try_lock(&self) -> Result<Option<Log>> {
        Log::try_lock(&self.path)
    }

    /// Waits while another process holds it.
    pub fn lock(&self) -> Result<Log> {
        Log::lock(&self.path, &self.path.to_string_lossy())
    }

    /// Takes the lock if it can, and goes on if it cannot.
    pub fn join_log(&self) -> Result<Log> {
        Log::join(&self.path)
    }

    pub fn is_live(&self) -> bool {
        Log::is_locked(&self.path)
    }

    pub fn log(&self) -> PathBuf {
        Log::path(&self.path)
    }

    /// A record that says "finished" goes last: it vouches for every other file.
    pub fn write_record(&self, record: &TrialRecord) -> Result<()> {
        let files = if record.outcome.status.is_finished() {
            self.inventory()?
        } else {
            BTreeMap::new()
        };
        self.unless_decided(|| {
            write_versioned(
                &self.path.join(RECORD),
                &TrialRecord {
                    files,
                    ..record.clone()
                },
            )
        })
    }

    /// As far as they can be read. No result rests on them.
    pub fn metrics(&self) -> Vec<Metric> {
        let bytes = std::fs::read(self.path.join(METRICS)).unwrap_or_default();
        bytes
            .split(|&byte| byte == b'\n')
            .map_while(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    /// Their size and time, which tell whether they have changed. None if there are none yet.
    pub fn metrics_stamp(&self) -> Option<(u64, SystemTime)> {
        let metadata = self.path.join(METRICS).metadata().ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    }

    pub fn write_metrics(&self, metrics: &[Metric]) -> Result<()> {
        self.unless_decided(|| files::write_json_lines(&self.path.join(METRICS), metrics))
    }

    pub fn predictions(&self, split: Split) -> PathBuf {
        self.path.join(PREDICTIONS).join(format!("{split}.jsonl"))
    }

    pub fn write_predictions(&self, split: Split, predictions: &[Prediction]) -> Result<()> {
        files::write_json_lines(&self.predictions(split), predictions)
    }

    pub fn model(&self) -> PathBuf {
        self.path.join(MODEL)
    }

    /// Removes what an attempt left that died just before it finished.
    pub fn remove_results(&self) -> Result<()> {
        self.unless_decided(|| {
            [PREDICTIONS, MODEL]
                .iter()
                .try_for_each(|name| files::remove(&self.path.join(name)))
        })
    }

    /// What the trial was last handed to Slurm with.
    pub fn slurm_task<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        read_if_whole(&self.path.join(SLURM_TASK))
    }

    pub fn write_slurm_task(&self, task: &impl Serialize) -> Result<()> {
        write_versioned(&self.path.join(SLURM_TASK), task)
    }

    pub fn resume_state(&self) -> PathBuf {
        self.path.join("resume.safetensors")
    }

    pub fn answer_log(&self) -> PathBuf {
        self.path.join("answers.log")
    }

    /// False for one that was copied out by itself.
    pub fn is_in_store(&self) -> bool {
        files::real_path(&self.path).is_ok_and(|path| files::parent(&path).ends_with(TRIALS))
    }

    /// All that a server has replied for its model. That goes on growing, and so lies outside the trial.
    pub fn reply_log(&self) -> PathBuf {
        let replies = Store::containing(&self.path).root.join(REPLIES);
        replies.join(format!("{}.log", self.name()))
    }

    /// Removes what it would go on from.
    pub fn remove_progress(&self) -> Result<()> {
        [self.resume_state(), self.answer_log()]
            .iter()
            .try_for_each(|path| files::remove(path))
    }
}

/// Where the model is, if the folder is a trial's. Its files are left to [`verify_model`](super::verify_model).
pub(crate) fn model_of_trial(path: &Path) -> Result<Option<PathBuf>> {
    let folder = TrialFolder {
        path: path.to_owned(),
    };
    let Some(record) = folder.named_record()? else {
        return Ok(None);
    };
    let trainer = folder.trainer(&record);
    let model = trainer.model();
    let (cause, hint) = match record.outcome.status {
        status if !status.is_finished() => (
            format!("its status is `{status}`"),
            "run its spec again to finish it",
        ),
        _ if record.outcome.diverged.is_some() => {
            ("it diverged".into(), "name another seed with `--seed`")
        }
        _ if record.is_replay => (
            "it only holds another tool's answers".into(),
            "name an arm that Tripos has trained",
        ),
        _ if trainer.finished()?.is_none() => {
            ("its files are damaged".into(), "run its spec again")
        }
        _ if !model.exists() => (
            "its weights were not kept, or were deleted".into(),
            "run its spec with `--fresh --set keep_weights=all`; a pack has weights only with `--models`",
        ),
        _ => return Ok(Some(model)),
    };
    Err(
        Problem::in_file(path, format!("this trial has no model: {cause}"))
            .hint(hint)
            .into(),
    )
}
