//! Stored predictions count only as they were written.

use std::fs;
use std::path::Path;

use super::records::FileRecord;
use super::{EnsembleFolder, Part, TrialFolder};
use crate::base::fingerprint;
use crate::data::answers::PredictionFile;
use crate::{Accuracy, Problem, Result};

/// Fails if these are a trial's or an ensemble's predictions, and have changed. Any other file passes.
pub(crate) fn check_predictions(path: &Path) -> Result<(), Problem> {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let is_lost = match TrialFolder::holding(&absolute) {
        Some((trial, record)) => {
            trial.losses(&record).iter().any(|loss| loss.part == Part::Predictions && loss.path == absolute)
        }
        None => {
            absolute.ancestors().nth(2).is_some_and(|folder| EnsembleFolder { path: folder.into() }.has_lost(&absolute))
        }
    };
    if is_lost && path.exists() {
        let problem = Problem::in_file(path, "this file of predictions was edited or is damaged");
        return Err(problem.hint("run the spec again, which makes it anew"));
    }
    Ok(())
}

pub(crate) fn read_predictions(path: &Path) -> Result<PredictionFile> {
    check_predictions(path)?;
    PredictionFile::stored(path)
}

impl FileRecord {
    pub(super) fn of(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(|cause| Problem::unreadable(path, cause))?;
        Ok(Self { bytes: metadata.len(), hash: fingerprint::of_file(path)? })
    }

    /// Line ends do not count, since they may be converted on the way to another machine.
    pub(super) fn matches_text(&self, path: &Path) -> bool {
        let with_newlines = |text: String| text.lines().flat_map(|line| [line, "\n"]).collect::<String>();
        let has_hash = |text: String| fingerprint::of_bytes(text.as_bytes()) == self.hash;
        fingerprint::of_file(path).is_ok_and(|hash| hash == self.hash)
            || fs::read_to_string(path).map(with_newlines).is_ok_and(has_hash)
    }
}

/// Where a record has no hashes, its accuracy is all that vouches for its predictions.
pub(super) fn scores_as_recorded(path: &Path, recorded: &Accuracy) -> bool {
    PredictionFile::stored(path).is_ok_and(|file| Accuracy::of(&file.rows) == *recorded)
}
