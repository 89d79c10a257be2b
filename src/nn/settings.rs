//! `[model]`, and the keys of `[train]` that shape a step.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnyHead, Lora};
use crate::{Choice, Fraction, NonNegative, Positive, SpecPath};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ModelSettings {
    /// A folder, or a hub name.
    pub pretrained: Option<SpecPath>,
    /// By default `linear`, or `likelihood` for a language model.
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
    pub adapter: Option<Choice<Lora>>,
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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StepSettings {
    pub clip: NonNegative,
    pub precision: Precision,
    pub label_smoothing: Fraction,
    pub layer_decay: Fraction,
    pub betas: [Fraction; 2],
    pub epsilon: Positive,
}

impl Default for StepSettings {
    fn default() -> Self {
        Self {
            clip: NonNegative::new(1.0),
            precision: Precision::Auto,
            label_smoothing: Fraction::new(0.0),
            layer_decay: Fraction::new(1.0),
            betas: [0.9, 0.999].map(Fraction::new),
            epsilon: Positive::new(1e-8),
        }
    }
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
