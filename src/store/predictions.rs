//! Stored predictions count only as they were written.

use std::path::Path;

use super::{EnsembleFolder, Part, TrialFolder};
use crate::data::answers::PredictionFile;
use crate::{Problem, Result};

/// Fails if these are a trial's or an ensemble's predictions, and have changed. Any other file passes.
pub(crate) fn check_predictions(path: &Path) -> Result<(), Problem> {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let is_lost = match TrialFolder::containing(&absolute) {
        Some((trial, record)) => trial
            .result_damage(&record)
            .iter()
            .any(|damage| damage.part == Part::Predictions && damage.path == absolute),
        None => absolute.ancestors().nth(2).is_some_and(|folder| {
            EnsembleFolder {
                path: folder.into(),
            }
            .is_damaged(&absolute)
        }),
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
