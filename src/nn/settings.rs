//! `[model]`, and the precision of its arithmetic.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Adapter, AnyHead};
use crate::{Choice, Fraction, SpecPath};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ModelSettings {
    /// A folder, or a hub name. Its older name is `encoder`.
    #[serde(alias = "encoder")]
    pub pretrained: Option<SpecPath>,
    #[serde(default = "linear")]
    pub head: Choice<dyn AnyHead>,
    /// How many of the lowest layers stay fixed.
    #[serde(default)]
    pub freeze_layers: usize,
    #[serde(default)]
    pub freeze_embeddings: bool,
    /// One rate for the whole model, in place of the checkpoint's.
    pub dropout: Option<Fraction>,
    /// Trains small added weights, and leaves the model's own as they are.
    pub adapter: Option<Choice<Adapter>>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            pretrained: None,
            head: linear(),
            freeze_layers: 0,
            freeze_embeddings: false,
            dropout: None,
            adapter: None,
        }
    }
}

fn linear() -> Choice<dyn AnyHead> {
    Choice::named("linear")
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Precision {
    Auto,
    F32,
    Bf16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
