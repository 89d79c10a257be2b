//! An ensemble's weights and predictions: `ensemble/` in a run, or wherever it was asked for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::records::{FileRecord, scores_as_recorded};
use super::{EnsembleRecord, SeedRecord, read_versioned, write_versioned};
use crate::base::files;
use crate::data::Split;
use crate::{Accuracy, Prediction, Problem, Result};

const RECORD: &str = "ensemble.json";

/// An [`EnsembleRecord`] with the hashes of its predictions, by their paths within its folder.
#[derive(Serialize, Deserialize)]
struct WithFiles<R> {
    #[serde(flatten)]
    record: R,
    #[serde(default)]
    files: BTreeMap<PathBuf, FileRecord>,
}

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
        let mut files = BTreeMap::new();
        for (name, _) in prediction_files(record) {
            files.insert(name.clone(), FileRecord::from_file(&self.path.join(name))?);
        }
        write_versioned(&self.path.join(RECORD), &WithFiles { record, files })
    }

    /// Whether `path` is one of its files of predictions, and is not as it was written.
    pub(super) fn is_damaged(&self, path: &Path) -> bool {
        let Ok(WithFiles { record, files }) = read_versioned(&self.path.join(RECORD)) else {
            return false;
        };
        let own = prediction_files(&record).find(|(name, _)| self.path.join(name) == path);
        own.is_some_and(|(name, accuracy)| match files.get(&name) {
            Some(file) => !file.matches_text(path),
            None => !scores_as_recorded(path, accuracy),
        })
    }

    pub fn predictions(&self, seed: u64, split: Split) -> PathBuf {
        self.path.join(file_name(seed, split))
    }

    pub fn write_predictions(
        &self,
        seed: u64,
        split: Split,
        predictions: &[Prediction],
    ) -> Result<()> {
        files::write_json_lines(&self.predictions(seed, split), predictions)
    }

    /// The way from this folder, which must exist, to a trial's. It still holds after both were moved together.
    pub fn relative_path_to(&self, trial: &Path) -> Result<PathBuf> {
        files::relative_path(&self.path, trial)
    }

    /// The seed that is wanted, or else the first.
    pub fn seed<'a>(
        &self,
        record: &'a EnsembleRecord,
        wanted: Option<u64>,
    ) -> Result<&'a SeedRecord, Problem> {
        record
            .seeds
            .iter()
            .find(|seed| wanted.is_none_or(|wanted| wanted == seed.seed))
            .ok_or_else(|| {
                let seeds: Vec<_> = record.seeds.iter().map(|seed| seed.seed).collect();
                Problem::in_file(&self.path, "the ensemble has no such seed")
                    .hint(format!("choose from {seeds:?}"))
            })
    }

    /// The model of each member that has a weight, by its place among the members.
    pub fn models(
        &self,
        record: &EnsembleRecord,
        seed: &SeedRecord,
    ) -> Result<Vec<(usize, PathBuf)>, Problem> {
        let mut models = Vec::new();
        for (index, (member, trial)) in record.members.iter().zip(&seed.trials).enumerate() {
            match trial {
                _ if member.weight <= 0.0 => {}
                Some(trial) => models.push((index, self.path.join(trial))),
                None => {
                    let message = format!(
                        "the member {} is a file of predictions, and has no model",
                        member.name
                    );
                    let problem = Problem::in_file(&self.path, message);
                    return Err(problem.hint("make the ensemble from a run, or from trials"));
                }
            }
        }
        Ok(models)
    }
}

fn file_name(seed: u64, split: Split) -> PathBuf {
    format!("seed-{seed}/{split}.jsonl").into()
}

fn prediction_files(record: &EnsembleRecord) -> impl Iterator<Item = (PathBuf, &Accuracy)> {
    record.seeds.iter().flat_map(
        |SeedRecord {
             seed, dev, test, ..
         }| {
            [
                (file_name(*seed, Split::Dev), dev),
                (file_name(*seed, Split::Test), test),
            ]
        },
    )
}
