//! What Tripos knows of how an arm was trained. Of another tool's file it knows nothing.

use std::sync::Arc;

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;

use crate::spec::StoredSettings;
use crate::store::{ArmRecord, RunRecord, Store, TrialFolder, TrialRecord};
use crate::train::outcome::StageRecord;

#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// It holds the text of the arm's questions.
    pub store: Option<Store>,
    pub trained_on: Option<IndexSet<String>>,
    pub shuffled_sets: IndexSet<String>,
    /// The parts of its questions that it was not shown.
    pub omitted: Vec<String>,
    /// Whether another seed would give other answers.
    pub is_random: bool,
    /// Whether dev questions chose its checkpoint, or an ensemble's weights.
    pub chooses_on_dev: bool,
    /// What planning its run found.
    pub warnings: Arc<[String]>,
}

impl Origin {
    pub fn new(
        store: &Store,
        settings: &StoredSettings,
        stages: &[StageRecord],
        warnings: Arc<[String]>,
    ) -> Self {
        let shuffled = settings
            .data
            .iter()
            .filter(|(_, set)| set.shuffle_options == Some(true));
        Self {
            store: Some(store.clone()),
            trained_on: (!stages.is_empty()).then(|| {
                stages
                    .iter()
                    .flat_map(|stage| &stage.sets)
                    .cloned()
                    .collect()
            }),
            shuffled_sets: shuffled.map(|(name, _)| name.clone()).collect(),
            omitted: Vec::deserialize(settings.input.get("omit").unwrap_or(&Value::Null))
                .unwrap_or_default(),
            is_random: !stages.is_empty(),
            chooses_on_dev: settings.chooses_on_dev(),
            warnings,
        }
    }

    pub fn from_arm(store: &Store, arm: &ArmRecord, warnings: Arc<[String]>) -> Self {
        let is_one_trial =
            matches!(&arm.trials[..], [first, second, ..] if first.trial == second.trial);
        Self {
            is_random: !arm.ignores_seed && !is_one_trial,
            ..Self::new(store, &arm.settings, &arm.stages, warnings)
        }
    }

    /// As the latest run that names the trial has it.
    pub fn from_trial(folder: &TrialFolder, record: &TrialRecord) -> Self {
        let store = Store::containing(&folder.path);
        let name = folder.name();
        let names_it = |arm: &&ArmRecord| arm.trials.iter().any(|link| link.trial == name);
        let runs = store
            .runs()
            .unwrap_or_default()
            .into_iter()
            .filter_map(|run| run.record().ok());
        let origin_in = |run: RunRecord| {
            let arm = run.arms.iter().find(names_it)?;
            Some((
                run.started,
                Self::from_arm(&store, arm, run.warnings.clone().into()),
            ))
        };
        let latest = runs
            .filter_map(origin_in)
            .max_by_key(|(started, _)| *started);
        latest.map_or_else(
            || Self::new(&store, &record.settings, &record.stages, [].into()),
            |(_, origin)| origin,
        )
    }

    /// Of an ensemble that has these two among its members.
    pub fn merge(self, other: Self) -> Self {
        let warnings: IndexSet<_> = self
            .warnings
            .iter()
            .chain(&*other.warnings)
            .cloned()
            .collect();
        Self {
            store: self.store.or(other.store),
            trained_on: self
                .trained_on
                .into_iter()
                .chain(other.trained_on)
                .reduce(|a, b| &a | &b),
            shuffled_sets: &self.shuffled_sets | &other.shuffled_sets,
            omitted: self
                .omitted
                .into_iter()
                .filter(|part| other.omitted.contains(part))
                .collect(),
            is_random: self.is_random || other.is_random,
            chooses_on_dev: true,
            warnings: warnings.into_iter().collect(),
        }
    }
}
