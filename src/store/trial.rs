//! `trials/<hash>/`.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Log, Metric, Store, TRIALS, TrialRecord, read_versioned, write_versioned};
use crate::data::Split;
use crate::{Error, Prediction, Problem, Result, files};

const RECORD: &str = "trial.json";

#[derive(Clone, Debug)]
pub(crate) struct TrialFolder {
    pub path: PathBuf,
}

/// The right to write into a trial's folder. The system takes it back when its holder dies.
pub(crate) struct TrialLock {
    _file: File,
}

impl Store {
    /// The latest attempt at a trial. With `fresh`, a finished one is left as it is, and the next is taken.
    pub fn trial(&self, hash: &str, fresh: bool) -> Result<TrialFolder> {
        let attempt = |number: usize| {
            let name = if number == 1 { hash.to_owned() } else { format!("{hash}-{number}") };
            TrialFolder { path: self.root.join(TRIALS).join(name) }
        };
        let latest = (2..).take_while(|&number| attempt(number).path.exists()).last().unwrap_or(1);
        let is_taken = fresh && attempt(latest).finished()?.is_some();
        Ok(attempt(latest + usize::from(is_taken)))
    }
}

impl TrialFolder {
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn record(&self) -> Result<Option<TrialRecord>> {
        let path = self.path.join(RECORD);
        path.exists().then(|| read_versioned(&path)).transpose()
    }

    pub fn finished(&self) -> Result<Option<TrialRecord>> {
        Ok(self.record()?.filter(|record| record.outcome.status.is_finished()))
    }

    /// None while another process holds it.
    pub fn try_lock(&self) -> Result<Option<TrialLock>> {
        let path = self.path.join("lock");
        let opened =
            fs::create_dir_all(&self.path).and_then(|()| File::options().create(true).append(true).open(&path));
        let file = opened.map_err(Error::writing(&path))?;
        match file.try_lock() {
            Ok(()) => files::remove_unfinished(&self.path).map(|()| Some(TrialLock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::writing(&path)(cause)),
        }
    }

    /// A record that says "finished" goes last: it vouches for every other file.
    pub fn write_record(&self, record: &TrialRecord) -> Result<()> {
        write_versioned(&self.path.join(RECORD), record)
    }

    pub fn write_metrics(&self, metrics: &[Metric]) -> Result<()> {
        files::write_json_lines(&self.path.join("metrics.jsonl"), metrics)
    }

    pub fn write_predictions(&self, split: Split, predictions: &[Prediction]) -> Result<()> {
        files::write_json_lines(&self.path.join("predictions").join(format!("{split}.jsonl")), predictions)
    }

    pub fn model(&self) -> PathBuf {
        self.path.join("model")
    }

    pub fn resume_state(&self) -> PathBuf {
        self.path.join("resume.safetensors")
    }

    pub fn remove_resume_state(&self) -> Result<()> {
        match fs::remove_file(self.resume_state()) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::writing(&self.resume_state())(cause)),
            _ => Ok(()),
        }
    }

    pub fn log(&self) -> Result<Log> {
        Log::in_folder(&self.path)
    }
}

/// Where the model is, if the folder is a trial's.
pub(crate) fn model_of_trial(path: &Path) -> Result<Option<PathBuf>> {
    let folder = TrialFolder { path: path.to_owned() };
    match folder.record()?.map(|record| record.outcome.status) {
        Some(status) if !status.is_finished() => {
            let problem = Problem::in_file(path, format!("this trial has no model: its status is `{status}`"));
            Err(problem.hint("run its spec again to finish it").into())
        }
        status => Ok(status.map(|_| folder.model())),
    }
}
