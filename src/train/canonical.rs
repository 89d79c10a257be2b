//! An arm's settings in the form in which they are hashed.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::Registry;
use crate::learner::LearnerSettings;
use crate::spec::StoredSettings;

/// Like the optimiser's, these change no answer of a model that is not trained.
const TRAINING_KEYS: [&str; 3] = [
    "model.freeze_layers",
    "model.freeze_embeddings",
    "model.dropout",
];

/// The parts of a model's name that its recipe's other fields don't tell.
pub(crate) struct Identity {
    pub settings: CanonicalSettings,
    /// The hashes of the files of every component but the sources, whose questions are hashed in their place.
    pub files: Vec<String>,
    /// The versions of those components.
    pub versions: BTreeMap<String, u32>,
    /// The hash of each of the learner's own files.
    pub learner_files: Vec<String>,
}

#[derive(PartialEq)]
pub(crate) struct CanonicalSettings {
    pub learner: Value,
    pub applied: Map<String, Value>,
    pub augment: Vec<Value>,
    pub curriculum: Value,
}

impl CanonicalSettings {
    /// From an arm's settings, as a record holds them.
    pub fn from_stored(registry: &Registry, settings: &StoredSettings) -> Option<Self> {
        let by_key = |settings: &LearnerSettings| {
            let mut values = settings.by_key();
            for (key, kind) in [
                ("model.head", "head"),
                ("model.adapter", "adapter"),
                ("input.layout", "layout"),
            ] {
                if !values[key].is_null() {
                    values[key] = registry.canonical(kind, &values[key]);
                }
            }
            values.insert("input.omit".to_owned(), json!(settings.input.omit));
            // Its files are hashed in its place.
            values.shift_remove("model.pretrained");
            values
        };
        let baseline = by_key(&LearnerSettings::baseline());
        let mut applied = by_key(&LearnerSettings::stored(settings).ok()?);
        applied.retain(|key, value| baseline[key] != *value);
        applied.sort_keys();
        let trains = !settings.curriculum.is_null();
        applied.retain(|key, _| {
            trains
                || !(TRAINING_KEYS.contains(&key.as_str())
                    || LearnerSettings::is_optimizer_key(key))
        });
        Some(Self {
            learner: registry.canonical("learner", &json!(settings.learner)),
            applied,
            augment: settings
                .augment
                .iter()
                .map(|choice| registry.canonical("augmenter", choice))
                .collect(),
            curriculum: registry.canonical("curriculum", &settings.curriculum),
        })
    }
}
