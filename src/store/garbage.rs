//! What no run needs. Only files with names that Tripos gives are ever counted.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;

use super::trial::RECORD;
use super::{CACHE, QUESTIONS, REPLIES, STAGES, Store, TRIALS, TrialFolder, entries, name_of};
use crate::Result;
use crate::base::{files, fingerprint};
use crate::nn::BaseModel;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Garbage {
    pub path: PathBuf,
    pub bytes: u64,
    pub reason: &'static str,
}

/// The names of trials, and the paths of files.
#[derive(Default)]
struct Reachable {
    trials: HashSet<String>,
    weights: HashSet<String>,
    files: HashSet<PathBuf>,
    has_live_run: bool,
}

impl Store {
    /// Fails if any run cannot be read, since nobody can tell what that run needs.
    pub fn garbage(&self) -> Result<Vec<Garbage>> {
        let mut reachable = self.reachable()?;
        let mut found = Vec::new();
        let mut add = |path: PathBuf, reason| {
            found.extend(path.exists().then(|| Garbage {
                bytes: files::size(&path),
                path,
                reason,
            }))
        };
        let hash_of = |name: &str| name.split(['-', '.']).next().unwrap_or_default().to_owned();
        let needed_hashes: HashSet<_> = reachable.trials.iter().map(|name| hash_of(name)).collect();
        for path in entries(&self.root.join(TRIALS))? {
            let name = name_of(&path);
            let trial = TrialFolder { path };
            if !fingerprint::is_hash(&hash_of(&name)) || trial.path.is_symlink() || trial.is_live()
            {
                continue;
            }
            if !reachable.trials.contains(&name) {
                // Attempts are found by counting up, so one below a needed attempt leaves its folder behind.
                let inner = if needed_hashes.contains(&hash_of(&name)) && name.contains('-') {
                    entries(&trial.path)?
                } else {
                    vec![trial.path]
                };
                inner
                    .into_iter()
                    .for_each(|path| add(path, "no run names this trial"));
            } else if let Some(record) = trial.finished()? {
                reachable.files.extend(
                    record
                        .questions
                        .values()
                        .map(|hash| self.questions_file(hash)),
                );
                add(trial.resume_state(), "the trial is finished");
                if !reachable.weights.contains(&name) {
                    add(trial.model(), "no run keeps these weights");
                }
            }
        }
        for (folder, reason) in [
            (STAGES, "no unfinished trial starts from this stage"),
            (QUESTIONS, "no run has these questions"),
            (CACHE, "no run has the set that this was worked out from"),
            (REPLIES, "no run names the trial that got these replies"),
        ] {
            let is_needed = |path: &PathBuf| match folder {
                CACHE => reachable
                    .files
                    .contains(&self.questions_file(&hash_of(&name_of(path)))),
                REPLIES => reachable
                    .trials
                    .contains(name_of(path).trim_end_matches(".log")),
                _ => reachable.files.contains(path),
            };
            for path in entries(&self.root.join(folder))?
                .into_iter()
                .filter(|path| !is_needed(path))
            {
                if fingerprint::is_hash(&hash_of(&name_of(&path))) {
                    add(path, reason);
                } else if files::is_unfinished(&name_of(&path)) && !reachable.has_live_run {
                    add(path, "a killed run left it half written");
                }
            }
        }
        Ok(found)
    }

    /// Removes those of the paths that are still garbage, and returns them.
    pub fn remove_garbage(&self, paths: &HashSet<PathBuf>) -> Result<Vec<Garbage>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let _lock = self.lock()?;
        let mut garbage = self.garbage()?;
        garbage.retain(|item| paths.contains(&item.path));
        // A trial's record goes first, so that one that is half removed is not taken for finished.
        garbage.sort_by_key(|item| !item.path.ends_with(RECORD));
        for item in &garbage {
            if item.path.is_dir() {
                files::remove(&item.path.join(RECORD))?;
            }
            files::remove(&item.path)?;
        }
        Ok(garbage)
    }

    fn reachable(&self) -> Result<Reachable> {
        let mut reachable = Reachable::default();
        let mut records: Vec<_> = self
            .claimed()?
            .into_iter()
            .map(|record| (record, true))
            .collect();
        for run in self.runs()? {
            records.push((run.record()?, run.is_live()));
        }
        for (record, is_live) in records {
            reachable.has_live_run |= is_live;
            // A search that is under way may yet ask for any stage that its earlier points share.
            let may_go_on = is_live && record.finished.is_none();
            for arm in record.arms {
                reachable
                    .files
                    .extend(arm.questions.values().map(|hash| self.questions_file(hash)));
                reachable.trials.extend(arm.starts_from.clone());
                reachable.weights.extend(arm.starts_from);
                for link in arm.trials {
                    if !link.stages.is_empty()
                        && (may_go_on || self.trial_named(&link.trial).finished()?.is_none())
                    {
                        reachable
                            .files
                            .extend(link.stages.iter().map(|hash| self.shared_stage(hash)));
                    }
                    reachable
                        .weights
                        .extend(arm.keeps_weights.then(|| link.model().to_owned()));
                    reachable.trials.insert(link.model().to_owned());
                    reachable.trials.insert(link.trial);
                }
            }
        }
        // A base is a whole model, and so rests on nothing itself.
        let bases: Vec<_> = reachable
            .weights
            .iter()
            .flat_map(|name| self.trials_under(name))
            .collect();
        reachable.trials.extend(bases.clone());
        reachable.weights.extend(bases);
        Ok(reachable)
    }

    /// The trials whose model this one's may rest on.
    fn trials_under(&self, name: &str) -> Vec<String> {
        let base = BaseModel::named_in(&self.trial_named(name).model())
            .ok()
            .flatten();
        base.iter()
            .flat_map(BaseModel::candidates)
            .filter_map(|folder| self.trial_with_model(&folder))
            .collect()
    }
}
