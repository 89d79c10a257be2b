//! How one model is computed on one device: by which kernels, and how many tokens at a time.

use burn::tensor::{Device, Tensor};

use super::footprint::Footprint;
use super::kernels::{self, Kernels};
use super::{Checkpoint, Compute};
use crate::nn::{ModelSettings, Precision};
use crate::{Registry, Result};

/// The rest of a card's memory goes to CUDA itself, to gaps between tensors, and perhaps to a screen.
const USABLE_SHARE: f64 = 0.75;

#[derive(Clone)]
pub(crate) struct Arithmetic {
    pub(super) kernels: Kernels,
    pub(super) tensors: Device,
    pub(super) gradient_checkpointing: bool,
    pub(super) is_bf16_on_a_card: bool,
    /// Whether attention copies a shared prefix for each option, so that it takes memory as if it were not shared.
    pub copies_prefixes: bool,
    pub token_budget: usize,
    /// Why the plain kernels stand in for the fused ones, if they do.
    pub fallback: Option<String>,
}

impl Arithmetic {
    /// On a kind of card that is new to this program, this first checks the kernels there.
    pub fn new(
        registry: &Registry,
        compute: &Compute,
        checkpoint: &Checkpoint,
        settings: &ModelSettings,
        precision: Precision,
        trains: bool,
    ) -> Result<Self> {
        let mut arithmetic = Self {
            kernels: compute.kernels(precision),
            tensors: compute.tensors.clone(),
            gradient_checkpointing: compute.gradient_checkpointing,
            is_bf16_on_a_card: compute.card().is_some() && precision == Precision::Bf16,
            copies_prefixes: compute.card().is_some(),
            token_budget: compute.largest_token_budget(),
            fallback: None,
        };
        let Some(card) = compute.card() else {
            // A gated block keeps two wide matrices for the way back, and a CPU gains little from a larger batch.
            let is_gated = checkpoint.transformer.names.gate.is_some();
            if trains && is_gated && compute.token_budget.is_none() {
                arithmetic.token_budget /= 2;
            }
            return Ok(arithmetic);
        };
        if let Some(fault) = kernels::fault_on(card, compute, &checkpoint.transformer, precision) {
            arithmetic.kernels = Kernels::Plain;
            arithmetic.is_bf16_on_a_card = false;
            arithmetic.fallback =
                Some(format!("{} runs the plain kernels, which are slower and in f32: {fault}", card.name));
        }
        if compute.token_budget.is_none() {
            let footprint = Footprint::new(registry, checkpoint, settings, &arithmetic)?;
            // Not the free memory: the budget decides which units drop, so it must not depend on the moment.
            let room = USABLE_SHARE * card.memory as f64 / compute.jobs as f64;
            arithmetic.token_budget = arithmetic.token_budget.min(footprint.tokens_in(room));
        }
        Ok(arithmetic)
    }
}

/// burn holds the activations of a forward pass that was given up, until any backward pass has run.
pub(crate) fn release_abandoned_passes() {
    Tensor::<1>::zeros([1], &Device::flex()).autodiff().require_grad().sum().backward();
}
