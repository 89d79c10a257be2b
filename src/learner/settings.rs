//! The keys of a spec that it is up to a learner to apply.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Problem;
use crate::component::{baselines, values};
use crate::encode::InputSettings;
use crate::nn::{ModelSettings, Reader, StepSettings};

/// What each key was before it existed, by section. Trials are named by these, so none may change.
static BASELINES: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "model": baselines::<ModelSettings>(),
        "input": baselines::<InputSettings>(),
        "train": baselines::<StepSettings>(),
    })
});

/// It has the shape of a whole arm's settings, so either can be read as this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LearnerSettings {
    pub model: ModelSettings,
    pub input: InputSettings,
    pub train: StepSettings,
}

impl LearnerSettings {
    pub fn baseline() -> Self {
        Self::deserialize(&*BASELINES).expect("they are settings")
    }

    /// From an arm's settings as a record holds them. A key that it lacks has its baseline.
    pub fn stored(settings: &impl Serialize) -> serde_json::Result<Self> {
        let settings = json!(settings);
        let mut all = BASELINES.clone();
        for (name, section) in all.as_object_mut().into_iter().flatten() {
            for (key, value) in settings[name].as_object().into_iter().flatten() {
                section[key] = value.clone();
            }
        }
        Self::deserialize(all)
    }

    /// Whether a key shapes only the optimiser's steps, and so neither their cost nor an untrained model's answers.
    pub fn is_optimizer_key(key: &str) -> bool {
        key.starts_with("train.") && key != "train.precision"
    }

    pub(super) fn with_pretrained(&self, folder: PathBuf) -> Self {
        let mut settings = self.clone();
        settings.model.pretrained = Some(folder.into());
        settings
    }

    pub fn reader(&self) -> Reader {
        Reader {
            head: self.model.head.clone(),
            input: self.input.clone(),
        }
    }

    /// Each dotted key with its value. `input.omit` is none of them, since Tripos leaves the text out itself.
    pub fn by_key(&self) -> Map<String, Value> {
        let mut all = json!(self);
        values::unmark_paths(&mut all);
        let mut keys = Map::new();
        for (name, section) in all.as_object().into_iter().flatten() {
            let entries = section.as_object().into_iter().flatten();
            keys.extend(entries.map(|(key, value)| (format!("{name}.{key}"), value.clone())));
        }
        keys.shift_remove("input.omit");
        keys
    }

    /// These settings with other values for some keys.
    pub fn with(&self, values: &Map<String, Value>) -> Result<Self, Problem> {
        self.check_keys(values.keys())?;
        let mut all = json!(self);
        for (key, value) in values {
            let (section, key) = key.split_once('.').expect("it was checked");
            all[section][key] = value.clone();
        }
        serde_json::from_value(all)
            .map_err(|cause| Problem::new(format!("the learner settled a key wrongly: {cause}")))
    }

    pub(super) fn check_keys<'a>(
        &self,
        keys: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), Problem> {
        let known = self.by_key();
        let Some(key) = keys.into_iter().find(|key| !known.contains_key(*key)) else {
            return Ok(());
        };
        let problem = Problem::new(format!(
            "the learner names `{key}`, which is no key that a learner is given"
        ));
        Err(problem.suggest(key, known.keys().map(String::as_str)))
    }
}

#[cfg(test)]
mod tests {
    /// Trials are named by these, so a key may be added here, and none may change.
    #[test]
    fn baselines_are_the_same_in_every_release() {
        let expected = serde_json::json!({
            "model": { "head": "linear", "freeze_layers": 0, "freeze_embeddings": false },
            "input": { "layout": "paired", "omit": [], "keep_question_end": false },
            "train": {
                "clip": 1.0, "precision": "auto", "label_smoothing": 0.0, "layer_decay": 1.0, "betas": [0.9, 0.999],
                "epsilon": 1e-8,
            },
        });
        for (section, keys) in expected.as_object().unwrap() {
            keys.as_object()
                .unwrap()
                .iter()
                .for_each(|(key, value)| assert_eq!(super::BASELINES[section][key], *value));
        }
    }
}
