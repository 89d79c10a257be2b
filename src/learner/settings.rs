//! The keys of a spec that it is up to a learner to apply.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Problem;
use crate::component::values;
use crate::encode::InputSettings;
use crate::nn::{ModelSettings, Reader, StepSettings};

/// `input.omit` is none of them, since Tripos leaves the text out itself.
pub(crate) const KEYS: [&str; 15] = [
    "model.pretrained",
    "model.head",
    "model.freeze_layers",
    "model.freeze_embeddings",
    "model.dropout",
    "model.adapter",
    "input.layout",
    "input.max_length",
    "input.keep_question_end",
    "train.clip",
    "train.precision",
    "train.label_smoothing",
    "train.layer_decay",
    "train.betas",
    "train.epsilon",
];

/// What each key was before it existed. Trials are named by these, so none may change.
fn baselines() -> Value {
    json!({
        "model": { "head": "linear", "freeze_layers": 0, "freeze_embeddings": false },
        "input": { "layout": "paired", "omit": [], "keep_question_end": false },
        "train": {
            "clip": 1.0, "precision": "auto", "label_smoothing": 0.0, "layer_decay": 1.0, "betas": [0.9, 0.999],
            "epsilon": 1e-8,
        },
    })
}

/// It has the shape of a whole arm's settings, so either can be read as this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LearnerSettings {
    pub model: ModelSettings,
    pub input: InputSettings,
    pub train: StepSettings,
}

impl LearnerSettings {
    pub fn baseline() -> Self {
        Self::deserialize(baselines()).expect("they are settings")
    }

    /// From an arm's settings as a record holds them. A key that it lacks has its baseline.
    pub fn stored(settings: &Value) -> serde_json::Result<Self> {
        let mut all = baselines();
        for (name, section) in all.as_object_mut().into_iter().flatten() {
            for (key, value) in settings[name].as_object().into_iter().flatten() {
                section[key] = value.clone();
            }
        }
        Self::deserialize(all)
    }

    pub fn reader(&self) -> Reader {
        Reader { head: self.model.head.clone(), input: self.input.clone() }
    }

    /// Each of the [`KEYS`] with its value.
    pub fn by_key(&self) -> Map<String, Value> {
        let mut all = json!(self);
        values::map_paths(&mut all, &|path| path);
        let value = |key: &str| key.split('.').fold(&all, |table, key| &table[key]).clone();
        KEYS.into_iter().map(|key| (key.to_owned(), value(key))).collect()
    }

    /// These settings with other values for some of the [`KEYS`].
    pub fn with(&self, values: &Map<String, Value>) -> Result<Self, Problem> {
        let mut all = json!(self);
        for (key, value) in values {
            let known = key.split_once('.').filter(|_| KEYS.contains(&key.as_str()));
            let (section, key) = known.ok_or_else(|| unknown_key(key))?;
            all[section][key] = value.clone();
        }
        serde_json::from_value(all).map_err(|cause| Problem::new(format!("the learner settled a key wrongly: {cause}")))
    }
}

pub(super) fn unknown_key(key: &str) -> Problem {
    Problem::new(format!("the learner names `{key}`, which is no key that a learner is given")).suggest(key, KEYS)
}
