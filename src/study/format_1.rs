//! Finds the trials, resume states and stages of the first release. Never change what this hashes.
//!
//! Its hashes covered every set whole, so they cannot be worked out from a spec whose test sets have changed. They are
//! worked out from each record, with today's stages: if that gives the record's own hash, the stages were the same.

use serde_json::{Value, json};

use crate::data::{Set, Split};
use crate::store::{Store, TrialFolder, TrialRecord};
use crate::train::{CanonicalSettings, Recipe, ScheduledStage, TRAINER_VERSION};
use crate::{Registry, fingerprint};

/// The trainer that made them.
const VERSION: u32 = 2;

pub(super) struct OldTrial {
    pub folder: TrialFolder,
    pub record: TrialRecord,
    canonical: CanonicalSettings,
    hashed_settings: Value,
    curriculum: Value,
}

impl OldTrial {
    pub fn new(registry: &Registry, folder: TrialFolder, record: TrialRecord) -> Option<Self> {
        let (settings, inputs) = (&record.settings, &record.inputs);
        let (mut data, mut model, mut input) =
            (settings["data"].clone(), settings["model"].clone(), settings["input"].clone());
        let mut augment = settings["augment"].clone();
        data.as_object_mut()?.values_mut().for_each(|set| *set = registry.without_paths("source", set));
        augment.as_array_mut()?.iter_mut().for_each(|choice| *choice = registry.without_paths("augmenter", choice));
        *model.get_mut("encoder")? = Value::Null;
        *model.get_mut("head")? = registry.without_paths("head", &settings["model"]["head"]);
        *input.get_mut("layout")? = registry.without_paths("layout", &settings["input"]["layout"]);
        let inputs = json!({ "sets": inputs.sets, "checkpoint": inputs.checkpoint, "files": inputs.files, "versions": inputs.versions });
        let train = &settings["train"];
        Some(Self {
            hashed_settings: json!([
                VERSION,
                [data, model, input, augment],
                train["clip"],
                train["precision"],
                train["eval_every"],
                inputs
            ]),
            curriculum: registry.without_paths("curriculum", &settings["curriculum"]),
            canonical: CanonicalSettings::of(registry, settings)?,
            folder,
            record,
        })
    }

    /// Whether the recipe would train this very model. `checkpoint` is what format 1 called the recipe's.
    pub fn is_model_of(&self, recipe: &Recipe, checkpoint: &str, store: &Store) -> bool {
        let train = &self.record.settings["train"];
        let has_stages = || {
            let selection = [&train["select_on"], &train["keep"], &train["patience"]];
            let arm = fingerprint::of(&(&self.hashed_settings, &self.curriculum, selection, canonical(&recipe.stages)));
            fingerprint::of(&(arm, self.record.seed)) == self.record.hash
        };
        self.record.stages == recipe.stage_records()
            && self.canonical.curriculum == recipe.identity.settings.curriculum
            && [&train["keep"], &train["patience"]]
                == [&json!(recipe.settings.train.keep), &json!(recipe.settings.train.patience)]
            && self.starts_alike(recipe, checkpoint, &recipe.stages)
            && self.trained_sets().eq(recipe.copies.keys())
            && has_stages()
            && self.selects_alike(recipe, store) == Some(true)
    }

    /// The name that its run would have given to the state after the recipe's first stages.
    pub fn stage_hash(&self, recipe: &Recipe, checkpoint: &str, count: usize) -> Option<String> {
        let first = recipe.shareable(count).filter(|first| self.starts_alike(recipe, checkpoint, first))?;
        let copies: Vec<_> = first.iter().flat_map(|stage| &stage.sets).map(|set| &recipe.copies[set]).collect();
        let curriculum = recipe.settings.curriculum.name();
        Some(fingerprint::of(&(&self.hashed_settings, curriculum, canonical(first), copies, self.record.seed)))
    }

    /// In the order of the pool.
    fn trained_sets(&self) -> impl Iterator<Item = &String> {
        self.record.inputs.sets.keys().filter(|name| self.record.stages.iter().any(|stage| stage.sets.contains(name)))
    }

    fn starts_alike(&self, recipe: &Recipe, checkpoint: &str, stages: &[ScheduledStage]) -> bool {
        let (old, new, inputs) = (&self.canonical, &recipe.identity.settings, &self.record.inputs);
        let is_compared =
            |(identity, _): &(&String, &u32)| !identity.starts_with("source/") && *identity != "learner/native";
        let old_every = serde_json::from_value(self.record.settings["train"]["eval_every"].clone()).unwrap_or_default();
        let evaluates_alike = |stage: &ScheduledStage| {
            stage.evaluation_gap(old_every) == stage.evaluation_gap(recipe.settings.train.eval_every)
        };
        let has_questions = |name: &String| {
            let now = self.record.questions.get(name).map(|evaluated| recipe.sets[name].fingerprint_with(evaluated));
            now.is_some_and(|now| inputs.sets.get(name) == Some(&now))
        };
        TRAINER_VERSION == VERSION
            && inputs.checkpoint == checkpoint
            && (&old.learner, &old.applied, &old.augment) == (&new.learner, &new.applied, &new.augment)
            // The sources' files come first.
            && inputs.files.ends_with(&recipe.identity.files)
            && inputs.versions.iter().filter(is_compared).eq(recipe.identity.versions.iter().filter(is_compared))
            && stages.iter().all(|stage| evaluates_alike(stage) && stage.sets.iter().all(has_questions))
    }

    /// None if its questions cannot be read.
    fn selects_alike(&self, recipe: &Recipe, store: &Store) -> Option<bool> {
        let wanted = recipe.selecting_contents();
        let mut contents = Vec::new();
        for name in self.record.settings["train"]["select_on"].as_array()?.iter().filter(|_| !wanted.is_empty()) {
            let hash = self.record.questions.get(name.as_str()?)?;
            contents.push(match recipe.sets.values().find(|set| set.evaluated == *hash) {
                Some(set) => set.content(Split::Dev).to_owned(),
                None => Set::stored(hash, store.questions(hash).ok()?).content(Split::Dev).to_owned(),
            });
        }
        contents.sort_unstable();
        Some(contents == wanted)
    }
}

fn canonical(stages: &[ScheduledStage]) -> Vec<Value> {
    stages.iter().map(ScheduledStage::canonical).collect()
}
