//! `model.adapter`.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::component::Kind;
use crate::{Component, Fraction, Positive, Problem, Registry};

/// Each learner applies an adapter in its own way, so this kind has settings and no trait.
pub(crate) struct Adapter;

impl Kind for Adapter {
    const NAME: &'static str = "adapter";
}

pub(super) fn register(registry: &mut Registry) {
    registry.add::<Adapter, Lora>("lora", |_| Box::new(Adapter));
}

/// Adds a product of two thin matrices to every linear map of the layers. The head and the pooler train in full.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Lora {
    /// The width between the two matrices.
    rank: NonZeroUsize,
    /// The product is scaled by `alpha / rank`.
    alpha: Positive,
    /// On the product's input.
    dropout: Fraction,
}

impl Default for Lora {
    fn default() -> Self {
        Self { rank: const { NonZeroUsize::new(8).unwrap() }, alpha: Positive::new(16.0), dropout: Fraction::new(0.0) }
    }
}

impl Component for Lora {
    fn check(&self) -> Result<(), Problem> {
        if self.dropout.get() == 1.0 {
            return Err(Problem::new("a dropout of 1 drops everything").hint("choose a rate below 1, such as 0.1"));
        }
        Ok(())
    }
}
