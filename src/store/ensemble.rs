//! An ensemble's weights and predictions: `ensemble/` in a run, or wherever it was asked for.

use std::path::{Path, PathBuf};

use super::{EnsembleRecord, read_versioned, write_versioned};
use crate::data::Split;
use crate::{Error, Prediction, Result, files};

const RECORD: &str = "ensemble.json";

#[derive(Clone, Debug)]
pub(crate) struct EnsembleFolder {
    pub path: PathBuf,
}

impl EnsembleFolder {
    /// None if the folder holds no ensemble.
    pub fn record(&self) -> Result<Option<EnsembleRecord>> {
        let path = self.path.join(RECORD);
        path.is_file().then(|| read_versioned(&path)).transpose()
    }

    /// Last, as it vouches for the predictions.
    pub fn write_record(&self, record: &EnsembleRecord) -> Result<()> {
        write_versioned(&self.path.join(RECORD), record)
    }

    pub fn predictions(&self, seed: u64, split: Split) -> PathBuf {
        self.path.join(format!("seed-{seed}")).join(format!("{split}.jsonl"))
    }

    pub fn write_predictions(&self, seed: u64, split: Split, predictions: &[Prediction]) -> Result<()> {
        files::write_json_lines(&self.predictions(seed, split), predictions)
    }

    /// The way from this folder, which must exist, to a trial's. It still holds after both were moved together.
    pub fn way_to(&self, trial: &Path) -> Result<PathBuf> {
        let real = |path: &Path| path.canonicalize().map_err(Error::writing(path));
        let trial = real(trial)?;
        Ok(pathdiff::diff_paths(&trial, real(&self.path)?).unwrap_or(trial))
    }
}
