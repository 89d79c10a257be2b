//! The hashes that name a model: all that shaped its weights, and nothing else.
//!
//! Every part is spelled out here, and a setting counts only where it is not at its baseline. So neither a new setting
//! nor a library's upgrade trains anything again.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::canonical::{CanonicalSettings, Identity};
use super::{Recipe, ScheduledStage};
use crate::Registry;
use crate::base::fingerprint;
use crate::data::Split;
use crate::methods::curriculum::BatchBy;
use crate::spec::{Keep, StoredSettings};

/// Raise this when the same settings start to give other results, so that trials train again.
const TRAINER_VERSION: u32 = 2;

impl Recipe {
    pub fn model_hash(&self, seed: u64) -> String {
        let train = &self.settings.train;
        let work = match self.abilities.seeds {
            // Which of a file's rows count depends on the questions.
            Some(_) => json!([
                self.seed_index(seed),
                BTreeMap::from_iter(self.questions_files())
            ]),
            None if self.stages.is_empty() => {
                json!(self.abilities.starts_at_random.then_some(seed))
            }
            None => {
                let selection = json!([self.selecting_contents(), train.keep, train.patience]);
                let trained = self.trained_on(self.copies.keys());
                json!([
                    self.identity.settings.curriculum,
                    self.canonical_stages(&self.stages),
                    trained,
                    selection,
                    seed
                ])
            }
        };
        fingerprint::hash(&("model", self.base(), work))
    }

    /// Whether a stored trial of its name had its settings. It has not if a plugin's baseline was changed.
    pub fn is_as_stored(&self, registry: &Registry, settings: &StoredSettings) -> bool {
        CanonicalSettings::from_stored(registry, settings)
            .is_some_and(|stored| stored == self.identity.settings)
    }

    /// The same for all recipes that train alike and answer the same questions.
    pub fn hash(&self, seed: u64) -> String {
        fingerprint::hash(&(
            self.model_hash(seed),
            BTreeMap::from_iter(self.questions_files()),
        ))
    }

    /// The first `count` stages, if other trials can start from the state after them.
    fn shareable(&self, count: usize) -> Option<&[ScheduledStage]> {
        let first = &self.stages[..count];
        let next = self.stages.get(count)?;
        (!first.is_empty() && next.reset && first.iter().all(|stage| stage.shareable))
            .then_some(first)
    }

    /// Each is a number of first stages, and the name of the state after them.
    pub fn stage_hashes(&self, seed: u64) -> Vec<(usize, String)> {
        let hash = |count| {
            let first = self.shareable(count)?;
            let trained = self.trained_on(first.iter().flat_map(|stage| &stage.sets));
            let curriculum = self.settings.curriculum.name();
            Some((
                count,
                fingerprint::hash(&(
                    "stages",
                    self.base(),
                    curriculum,
                    self.canonical_stages(first),
                    trained,
                    seed,
                )),
            ))
        };
        (1..self.stages.len()).filter_map(hash).collect()
    }

    /// The dev questions that choose the checkpoint, whatever their sets are called.
    fn selecting_contents(&self) -> Vec<&str> {
        let train = &self.settings.train;
        let names = train
            .select_on
            .iter()
            .flatten()
            .filter(|_| train.keep == Keep::Best || train.patience.is_some());
        let mut contents: Vec<_> = names
            .map(|name| self.sets[name].content(Split::Dev))
            .collect();
        contents.sort_unstable();
        if !contents.is_empty() && !self.dev_repeats.is_empty() {
            contents.push("each question once");
        }
        contents
    }

    /// What the first step depends on, besides its questions.
    fn base(&self) -> Value {
        let Identity {
            settings,
            files,
            versions,
            ..
        } = &self.identity;
        // A component that takes another's name is told from it by its identity.
        let is_first = |identity: &str, version| {
            version == 1 && !identity.contains(crate::component::REPLACED_BY)
        };
        let versions: Vec<_> = versions
            .iter()
            .filter(|&(identity, &version)| !is_first(identity, version))
            .collect();
        json!([
            TRAINER_VERSION,
            settings.learner,
            settings.applied,
            settings.augment,
            self.inputs.checkpoint,
            files,
            versions
        ])
    }

    /// Budgets, epochs and rates count as what they come to, so a key that every stage overrides changes no hash.
    fn canonical_stages(&self, stages: &[ScheduledStage]) -> Value {
        let train = &self.settings.train;
        let canonical = |stage: &ScheduledStage| {
            let mut parts = vec![
                json!(stage.canonical()),
                json!(stage.eval_interval(train.eval_every)),
            ];
            parts.extend((train.batch_by != BatchBy::Question).then(|| json!(train.batch_by)));
            parts
        };
        stages.iter().map(canonical).collect()
    }

    /// A set's name seeds its shuffle, so it counts.
    fn trained_on<'a>(&self, sets: impl Iterator<Item = &'a String>) -> Value {
        sets.map(|name| {
            json!([
                name,
                self.sets[name].content(Split::Train),
                self.copies[name]
            ])
        })
        .collect()
    }
}
