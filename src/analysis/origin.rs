//! What Tripos knows of how an arm was trained. Of another tool's file it knows nothing.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use crate::outcome::StageRecord;
use crate::store::{RunRecord, Store, TrialFolder, TrialRecord};

#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// It holds the text of the arm's questions.
    pub store: Option<Store>,
    pub trained_on: Option<IndexSet<String>>,
    pub shuffles_options: bool,
    /// What planning its run found.
    pub warnings: Arc<[String]>,
}

impl Origin {
    pub(super) fn new(store: &Store, settings: &Value, stages: &[StageRecord], warnings: Arc<[String]>) -> Self {
        let mut sets = settings["data"].as_object().into_iter().flat_map(|sets| sets.values());
        Self {
            store: Some(store.clone()),
            trained_on: (!stages.is_empty()).then(|| stages.iter().flat_map(|stage| &stage.sets).cloned().collect()),
            shuffles_options: sets.any(|set| set["shuffle_options"] == true),
            warnings,
        }
    }

    /// With the warnings of the latest run that names the trial.
    pub(super) fn of_trial(folder: &TrialFolder, record: &TrialRecord) -> Self {
        let store = Store::around(&folder.path);
        let name = folder.name();
        let names_it = |run: &RunRecord| run.arms.iter().flat_map(|arm| &arm.trials).any(|link| link.trial == name);
        let runs = store.runs().unwrap_or_default().into_iter().filter_map(|run| run.record().ok());
        let warnings = runs.filter(names_it).max_by_key(|run| run.started).map(|run| run.warnings);
        Self::new(&store, &record.settings, &record.stages, warnings.unwrap_or_default().into())
    }

    /// Of an ensemble that has these two among its members.
    pub(super) fn joined(self, other: Self) -> Self {
        let warnings: IndexSet<_> = self.warnings.iter().chain(&*other.warnings).cloned().collect();
        Self {
            store: self.store.or(other.store),
            trained_on: self.trained_on.into_iter().chain(other.trained_on).reduce(|a, b| &a | &b),
            shuffles_options: self.shuffles_options || other.shuffles_options,
            warnings: warnings.into_iter().collect(),
        }
    }
}
