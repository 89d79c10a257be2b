//! `[model]`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnyHead, Lora};
use crate::{Choice, Fraction, Problem, Registry, SpecPath};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ModelSettings {
    /// A hub name (also `NAME@REVISION`), or the folder of a checkpoint, a trial or an export. The last two bring their own `head` and `[input]`.
    pub pretrained: Option<SpecPath>,
    /// By default `linear`, or `likelihood` for a language model.
    #[schemars(extend("baseline" = "linear"))]
    pub head: Choice<dyn AnyHead>,
    /// How many of the lowest layers stay fixed.
    #[schemars(extend("baseline" = 0))]
    pub freeze_layers: usize,
    /// With this too, no backward pass runs below the lowest trained layer.
    #[schemars(extend("baseline" = false))]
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
            head: Choice::named("linear"),
            freeze_layers: 0,
            freeze_embeddings: false,
            dropout: None,
            adapter: None,
        }
    }
}

impl ModelSettings {
    pub fn lora(&self, registry: &Registry) -> Result<Option<Lora>, Problem> {
        self.adapter
            .as_ref()
            .map(|choice| registry.build(choice).map(|lora| *lora))
            .transpose()
    }
}
