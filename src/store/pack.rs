//! All that a runs folder holds of some runs, and its copy in another.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::trial::{MODEL, RECORD};
use super::{
    Part, RunFolder, RunRecord, Store, TrialFolder, TrialRecord, create_dir, name_of,
    read_versioned, write_versioned,
};
use crate::base::error::Problems;
use crate::base::files;
use crate::component::Places;
use crate::{Problem, Result};

/// In a pack, the files from outside the runs folder.
const INPUTS: &str = "inputs";
/// In a packed trial, where its learner's files lie.
const PLACES: &str = "places.json";

#[derive(Serialize, Deserialize)]
struct TrialPlaces {
    paths: Places,
}

/// Runs of one store, with the trials, models and questions that belong to them.
pub(crate) struct RunContents {
    store: Store,
    /// By their real paths.
    pub runs: IndexMap<PathBuf, RunFolder>,
    pub trials: IndexMap<String, TrialRecord>,
    /// The trials whose weights go along.
    models: IndexSet<String>,
    questions: IndexSet<String>,
}

fn lacking(path: &Path, what: &str) -> Problem {
    let fault = if path.exists() { "damaged" } else { "missing" };
    Problem::in_file(
        path,
        format!("the run cannot be packed, since {what} is {fault}"),
    )
    .hint("run its spec again, and pack that version")
}

impl RunContents {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            runs: IndexMap::new(),
            trials: IndexMap::new(),
            models: IndexSet::new(),
            questions: IndexSet::new(),
        }
    }

    /// `record` is the run's own. The caller has found its results whole; this reports what else is lost.
    pub fn add(&mut self, folder: &RunFolder, record: &RunRecord, with_models: bool) -> Result<()> {
        let real = |path: &Path| {
            files::real_path(&Path::new(".").join(path))
                .map_err(|cause| Problem::unreadable(path, cause))
        };
        // Two stores may each hold their own result under one trial's name.
        if real(&folder.store().root)? != real(&self.store.root)? {
            let problem = Problem::in_file(
                &folder.path,
                "this run lies in another runs folder than the first",
            );
            return Err(problem.hint("pack it by itself").into());
        }
        self.runs.insert(real(&folder.path)?, folder.clone());
        let mut problems = Problems::default();
        for arm in &record.arms {
            self.questions.extend(arm.questions.values().cloned());
            let mut holders: Vec<_> = arm
                .trials
                .iter()
                .map(|link| (link.model(), arm.keeps_weights))
                .collect();
            holders.extend(arm.starts_from.as_deref().map(|name| (name, true)));
            for name in arm
                .trials
                .iter()
                .map(|link| link.trial.as_str())
                .chain(holders.iter().map(|(name, _)| *name))
            {
                problems.keep(self.add_trial(name));
            }
            for (name, is_kept) in holders {
                // A served model takes no room, and without it a new question would have all asked again.
                let is_served = self
                    .trials
                    .get(name)
                    .is_some_and(|record| record.outcome.usage.is_some());
                if with_models || is_served {
                    problems.keep(self.add_model(name, is_kept && with_models));
                }
            }
        }
        if folder.had_ensemble() && folder.ensemble().record()?.is_none() {
            problems.push(lacking(&folder.ensemble().path, "its ensemble"));
        }
        problems.check()
    }

    fn add_trial(&mut self, name: &str) -> Result<()> {
        let trial = self.store.trial_named(name);
        let record = trial
            .record()?
            .ok_or_else(|| lacking(&trial.path.join(RECORD), "this trial's record"))?;
        // A trial that only holds a model answered other questions, on which no result of this run rests.
        let is_stored = |hash: &&String| self.store.questions_file(hash).exists();
        self.questions
            .extend(record.questions.values().filter(is_stored).cloned());
        self.trials.insert(trial.name(), record);
        Ok(())
    }

    fn add_model(&mut self, name: &str, is_kept: bool) -> Result<()> {
        let trial = self.store.trial_named(name);
        let had_one = |record: &&TrialRecord| {
            record.outcome.status.is_finished()
                && record.outcome.diverged.is_none()
                && !record.is_replay
        };
        let Some(record) = self.trials.get(&trial.name()).filter(had_one) else {
            return Ok(());
        };
        if trial.is_damaged(record, Part::Model) {
            return Err(lacking(&trial.model(), "this model").into());
        } else if trial.model().is_dir() {
            self.models.insert(trial.name());
        } else if is_kept {
            let hint = "leave out `--models`, or run the spec with `--fresh`";
            return Err(lacking(&trial.model(), "this model").hint(hint).into());
        }
        Ok(())
    }

    /// The trials whose weights go along.
    pub fn models(&self) -> impl Iterator<Item = (TrialFolder, &TrialRecord)> {
        self.models
            .iter()
            .map(|name| (self.store.trial_named(name), &self.trials[name]))
    }

    /// Each run keeps its name and version. Links that lead out of a folder are not followed, and are added to `links`.
    pub fn copy_to(&self, pack: &Store, links: &mut Vec<PathBuf>) -> Result<Vec<RunFolder>> {
        let mut copies = Vec::new();
        for source in self.runs.keys() {
            let path = pack
                .root
                .join(source.parent().map(name_of).unwrap_or_default())
                .join(name_of(source));
            copy_without(source, &path, &[], links)?;
            copies.push(RunFolder { path });
        }
        for hash in &self.questions {
            files::copy_file(&self.store.questions_file(hash), &pack.questions_file(hash))?;
        }
        for (name, record) in &self.trials {
            let trial = self.store.trial_named(name);
            let copy = pack.trial_named(name);
            copy_without(
                &trial.path,
                &copy.path,
                &[MODEL, PLACES, &name_of(&trial.resume_state())],
                links,
            )?;
            if self.models.contains(name) {
                copy_model(&trial, record, &copy, links)?;
            }
            // Attempts are found by counting up.
            if let Some((hash, Ok(number))) = name
                .split_once('-')
                .map(|(hash, number)| (hash, number.parse::<u16>()))
            {
                (2..number).try_for_each(|below| {
                    create_dir(&pack.trial_named(&format!("{hash}-{below}")).path)
                })?;
            }
        }
        Ok(copies)
    }
}

/// Hidden entries are drafts and leftovers.
fn copy_without(from: &Path, to: &Path, left_out: &[&str], links: &mut Vec<PathBuf>) -> Result<()> {
    let is_wanted = |file: &Path| !left_out.iter().any(|name| file.starts_with(name));
    let mut found_links = Vec::new();
    let names = files::own_within(from, &mut found_links)?;
    links.extend(
        found_links
            .into_iter()
            .filter(|link| link.strip_prefix(from).is_ok_and(is_wanted)),
    );
    names
        .iter()
        .filter(|file| is_wanted(file))
        .try_for_each(|file| files::copy_file(&from.join(file), &to.join(file)))
}

/// The files that its learner saved, as far as the record lists them.
fn copy_model(
    trial: &TrialFolder,
    record: &TrialRecord,
    copy: &TrialFolder,
    links: &mut Vec<PathBuf>,
) -> Result<()> {
    create_dir(&copy.model())?;
    if record.files.is_empty() {
        return copy_without(&trial.model(), &copy.model(), &[], links);
    }
    let mut packed = record.clone();
    for name in record.files.keys().filter(|name| name.starts_with(MODEL)) {
        if files::lies_in(&trial.model(), &trial.path.join(name)) {
            files::copy_file(&trial.path.join(name), &copy.path.join(name))?;
        } else {
            links.push(trial.path.join(name));
            packed.files.remove(name);
        }
    }
    // Or the copy would count as damaged.
    if packed.files.len() < record.files.len() {
        write_versioned(&copy.path.join(RECORD), &packed)
    } else {
        Ok(())
    }
}

impl Store {
    pub fn inputs(&self) -> PathBuf {
        self.root.join(INPUTS)
    }
}

impl TrialFolder {
    /// Empty unless the trial was packed with its learner's files.
    pub fn places(&self) -> Result<Places> {
        let path = self.path.join(PLACES);
        let stored = path
            .exists()
            .then(|| read_versioned::<TrialPlaces>(&path))
            .transpose()?;
        Ok(stored
            .map(|stored| stored.paths.read_in(&self.path))
            .unwrap_or_default())
    }

    /// `paths` must be relative to the folder already.
    pub fn write_places(&self, paths: Places) -> Result<()> {
        write_versioned(&self.path.join(PLACES), &TrialPlaces { paths })
    }
}
