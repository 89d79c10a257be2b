//! `[model]`, and the precision of its arithmetic.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AnyHead;
use crate::{Choice, Fraction, SpecPath};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ModelSettings {
    /// A folder, or a hub name.
    pub encoder: SpecPath,
    #[serde(default = "linear")]
    pub head: Choice<dyn AnyHead>,
    /// How many of the lowest layers stay fixed.
    #[serde(default)]
    pub freeze_layers: usize,
    #[serde(default)]
    pub freeze_embeddings: bool,
    /// One rate for the whole model, in place of the checkpoint's.
    pub dropout: Option<Fraction>,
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
