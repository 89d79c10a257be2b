//! `[input]`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Layout;
use crate::Choice;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct InputSettings {
    /// By default `paired`, or `prompt` for a language model.
    pub layout: Choice<dyn Layout>,
    /// By default 380, or the encoder's positions if it has fewer. A language model gets all of its positions.
    pub max_length: Option<NonZeroUsize>,
    /// Parts to leave out, as a control.
    pub omit: BTreeSet<Omitted>,
    /// Cut a question that doesn't fit from its start, and keep its end, where it asks.
    // Left out at its default, so that it changes no hash.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_question_end: bool,
}

impl Default for InputSettings {
    fn default() -> Self {
        Self { layout: Choice::named("paired"), max_length: None, omit: BTreeSet::new(), keep_question_end: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Omitted {
    Passage,
    Question,
}
