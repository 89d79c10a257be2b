//! `[input]`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value};

use super::Layout;
use super::layout::Omitted;
use crate::Choice;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct InputSettings {
    /// By default `paired`, or `prompt` for a language model.
    #[schemars(extend("baseline" = "paired"))]
    pub layout: Choice<dyn Layout>,
    /// The most tokens in a sequence; under `shared_passage`, in a passage with one question and one option. By default 512,
    /// or the encoder's positions if it has fewer. A language model gets all of its positions.
    pub max_length: Option<NonZeroUsize>,
    /// Hide the `passage` or the `question`, as a control that shows how much the rest gives away.
    #[schemars(extend("baseline" = []))]
    pub omit: BTreeSet<Omitted>,
    /// Cut a question that doesn't fit from its start, and keep its end, where it asks.
    #[schemars(extend("baseline" = false))]
    pub keep_question_end: bool,
}

impl InputSettings {
    /// As a saved model holds them. One from before `keep_question_end` cut questions at their end.
    pub fn stored<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut keys = Map::deserialize(deserializer)?;
        keys.entry("keep_question_end").or_insert(false.into());
        Self::deserialize(Value::Object(keys)).map_err(de::Error::custom)
    }
}

impl Default for InputSettings {
    fn default() -> Self {
        Self {
            layout: Choice::named("paired"),
            max_length: None,
            omit: BTreeSet::new(),
            keep_question_end: true,
        }
    }
}
