//! What a finished trial has lost since it was stored, and putting it back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::publish::RESULT;
use super::records::{FileRecord, scores_as_recorded};
use super::trial::{METRICS, MODEL, PREDICTIONS, RECORD};
use super::{TrialFolder, TrialRecord};
use crate::base::files;
use crate::data::Split;
use crate::nn::BaseModel;
use crate::{Problem, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Predictions,
    Metrics,
    Model,
}

/// Which of a model's files are read, to compare their hashes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scan {
    /// Those that are no older than the record. Weights are too large to be read by every call.
    Changed,
    All,
}

/// A file that is missing, or is not as it was written.
pub(crate) struct Damage {
    pub part: Part,
    pub path: PathBuf,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.part {
            _ if !self.path.exists() => "is missing",
            Part::Predictions => "was edited or is damaged",
            Part::Metrics | Part::Model => "is damaged",
        };
        write!(f, "{} {fault}", self.path.display())
    }
}

impl TrialFolder {
    pub(super) fn inventory(&self) -> Result<BTreeMap<PathBuf, FileRecord>> {
        let mut names = vec![PathBuf::from(METRICS)];
        for folder in [PREDICTIONS, MODEL]
            .into_iter()
            .filter(|folder| self.path.join(folder).exists())
        {
            names.extend(
                files::list_files(&self.path.join(folder))?
                    .into_iter()
                    .map(|name| Path::new(folder).join(name)),
            );
        }
        names.retain(|name| self.path.join(name).exists());
        names
            .into_iter()
            .map(|name| FileRecord::from_file(&self.path.join(&name)).map(|file| (name, file)))
            .collect()
    }

    /// Its lost predictions and metrics. `record` is its own.
    pub fn result_damage(&self, record: &TrialRecord) -> Vec<Damage> {
        if record.files.is_empty() {
            return self.unlisted_damage(record);
        }
        let damage = |(name, file): (&PathBuf, &FileRecord)| {
            let path = self.path.join(name);
            let part = if name.starts_with(PREDICTIONS) {
                Part::Predictions
            } else {
                Part::Metrics
            };
            (!name.starts_with(MODEL) && !file.matches_text(&path)).then_some(Damage { part, path })
        };
        record.files.iter().filter_map(damage).collect()
    }

    /// A model that is gone altogether was not kept, and is not damaged.
    fn model_damage(&self, record: &TrialRecord, scan: Scan) -> Vec<Damage> {
        let Ok(recorded_at) = self
            .path
            .join(RECORD)
            .metadata()
            .and_then(|metadata| metadata.modified())
        else {
            return Vec::new();
        };
        let is_whole = |path: &Path, file: &FileRecord| {
            let Some(metadata) = path
                .metadata()
                .ok()
                .filter(|found| found.len() == file.bytes)
            else {
                return false;
            };
            let is_older = metadata
                .modified()
                .is_ok_and(|modified| modified < recorded_at);
            if (is_older && scan == Scan::Changed) || file.matches(path) {
                return true;
            }
            // A bit that flips on the disk changes no date. With this, the next run finds it too.
            let _ = fs::File::open(path).and_then(|file| file.set_modified(recorded_at));
            false
        };
        let listed = record
            .files
            .iter()
            .filter(|(name, _)| name.starts_with(MODEL) && self.model().exists());
        let lost = listed
            .map(|(name, file)| (self.path.join(name), file))
            .filter(|(path, file)| !is_whole(path, file));
        lost.map(|(path, _)| Damage {
            part: Part::Model,
            path,
        })
        .collect()
    }

    pub fn all_damage(
        &self,
        record: &TrialRecord,
        scan: Scan,
    ) -> impl Iterator<Item = Damage> + use<> {
        self.result_damage(record)
            .into_iter()
            .chain(self.model_damage(record, scan))
    }

    pub fn is_damaged(&self, record: &TrialRecord, part: Part) -> bool {
        match part {
            Part::Model => !self.model_damage(record, Scan::All).is_empty(),
            _ => self
                .result_damage(record)
                .iter()
                .any(|damage| damage.part == part),
        }
    }

    /// As [`finished`](Self::finished), if its predictions are also as they were written.
    pub fn intact(&self) -> Result<Option<TrialRecord>> {
        Ok(self
            .finished()?
            .filter(|record| !self.is_damaged(record, Part::Predictions)))
    }

    fn unlisted_damage(&self, record: &TrialRecord) -> Vec<Damage> {
        let damage = |(split, accuracy)| {
            let path = self.predictions(split);
            (!scores_as_recorded(&path, accuracy)).then_some(Damage {
                part: Part::Predictions,
                path,
            })
        };
        [
            (Split::Dev, &record.outcome.dev),
            (Split::Test, &record.outcome.test),
        ]
        .into_iter()
        .filter_map(damage)
        .collect()
    }

    /// Copies in each lost file that the other trial has made again, to the last bit.
    pub fn restore_from(&self, other: &Self) -> Result<()> {
        let Some((own, others)) = self.finished()?.zip(other.finished()?) else {
            return Ok(());
        };
        let scores_alike =
            (&own.outcome.dev, &own.outcome.test) == (&others.outcome.dev, &others.outcome.test);
        for Damage { path, .. } in self.all_damage(&own, Scan::Changed) {
            let name = path
                .strip_prefix(&self.path)
                .expect("it lies within the trial");
            let is_same = match own.files.get(name) {
                Some(file) => file.matches(&other.path.join(name)),
                None => scores_alike && own.questions == others.questions,
            };
            if is_same {
                files::replace(&path, |copy| {
                    fs::copy(other.path.join(name), copy).map(drop)
                })?;
            }
        }
        Ok(())
    }

    /// Whether its record is there, and cannot be read.
    pub fn has_damaged_record(&self) -> bool {
        self.path.join(RECORD).exists() && matches!(self.record(), Ok(None))
    }

    /// Makes way for doing the trial again, by removing what would say that it is finished.
    pub fn reopen(&self) -> Result<()> {
        let is_lost = self
            .finished()?
            .is_some_and(|record| self.is_damaged(&record, Part::Predictions));
        let result = Self {
            path: self.path.join(RESULT),
        };
        if is_lost || (result.path.exists() && result.finished()?.is_none()) {
            files::remove(&result.path)?;
        }
        if is_lost {
            files::remove(&self.path.join(RECORD))
        } else {
            Ok(())
        }
    }
}

/// For whoever is about to read a model. Fails if it, or the one that it rests on, is a trial's and has changed.
pub(crate) fn verify_model(folder: &Path) -> Result<()> {
    let base = BaseModel::named_in(folder)
        .ok()
        .flatten()
        .map(|base| base.location());
    for model in [folder].into_iter().chain(base.as_deref()) {
        // It may be named through a link, or be a link itself.
        let holder = TrialFolder::containing(model)
            .or_else(|| TrialFolder::containing(&model.canonicalize().ok()?));
        let Some((trial, record)) = holder else {
            continue;
        };
        if let Some(damage) = trial.model_damage(&record, Scan::All).first() {
            let problem = Problem::in_file(
                &trial.path,
                format!("this trial's model cannot be used, since {damage}"),
            );
            return Err(problem.hint("run its spec again").into());
        }
    }
    Ok(())
}
