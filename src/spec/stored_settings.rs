//! An arm's settings as a record holds them: with plain paths, and without the keys that had no effect.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Keep;
use crate::Choice;
use crate::learner::{Learner, default_learner};

/// What is looked up has a field. A record may hold keys that this release lacks, so the rest is kept as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSettings {
    pub data: IndexMap<String, StoredSet>,
    #[serde(default = "default_learner")]
    pub learner: Choice<dyn Learner>,
    pub model: StoredModelSettings,
    pub input: Map<String, Value>,
    pub train: StoredTrainSettings,
    /// Null where nothing was trained.
    pub curriculum: Value,
    pub augment: Vec<Value>,
    pub budget: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSet {
    #[serde(flatten)]
    rest: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shuffle_options: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredModelSettings {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pretrained: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredTrainSettings {
    #[serde(flatten)]
    rest: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keep: Option<Keep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    patience: Option<NonZeroUsize>,
    #[serde(default)]
    pub drop_leaked: bool,
}

impl StoredSettings {
    pub fn chooses_on_dev(&self) -> bool {
        self.train.keep == Some(Keep::Best) || self.train.patience.is_some()
    }
}

impl StoredSet {
    /// A file that `evaluate` has added.
    pub fn for_test(path: &std::path::Path) -> Self {
        let keys = [("path", path.to_string_lossy()), ("split", "test".into())];
        Self {
            rest: keys
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value.into()))
                .collect(),
            shuffle_options: None,
        }
    }
}
