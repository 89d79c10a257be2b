//! How one model is computed on one device: by which kernels, and how many tokens at a time.

use burn::tensor::Device;

use super::footprint::{F32, Sizes};
use super::kernels::Kernels;
use super::{Checkpoint, Compute};
use super::{Init, Role};
use crate::Seed;
use crate::encode::Part;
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
        if let Some(fault) =
            super::verification::fault_on(card, compute, &checkpoint.transformer, precision)
        {
            arithmetic.kernels = Kernels::Plain;
            arithmetic.is_bf16_on_a_card = false;
            arithmetic.fallback = Some(format!(
                "{} runs the plain kernels, which are slower and in f32: {fault}",
                card.name
            ));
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

/// A weight, its two moments, its best value so far, its gradient in this micro-batch, and that in the whole step.
const COPIES_OF_A_WEIGHT: f64 = 6.0;

/// What a fused layer keeps for the way back, in units of the outputs of its linear maps.
const KEPT_BY_A_LAYER: f64 = 1.4;

/// In the same units, what the one layer at work needs besides.
const WORKING_ROOM: f64 = 2.5;

/// Plain operations keep every intermediate value, with padding.
const PLAIN_OVERHEAD: f64 = 4.0;

/// In bytes.
pub(super) struct Footprint {
    fixed: f64,
    per_token: f64,
}

impl Footprint {
    pub fn new(
        registry: &Registry,
        checkpoint: &Checkpoint,
        settings: &ModelSettings,
        arithmetic: &Arithmetic,
    ) -> Result<Self> {
        let model = &checkpoint.transformer;
        let head = checkpoint.head(registry, &settings.head)?;
        let mut init = Init::new(
            model.hidden,
            model.style.heads,
            &Device::flex(),
            Seed::new(0),
        );
        let head_weights = head.build(&mut init).1;
        let head_shapes = || head_weights.0.values().map(|weight| &weight.shape);
        let Sizes {
            in_f32, adapted, ..
        } = Sizes::new(registry, checkpoint, settings)?;
        let trained = in_f32
            + head_shapes()
                .map(|shape| shape.iter().product::<usize>())
                .sum::<usize>() as f64;

        let in_layers = checkpoint
            .weights
            .iter()
            .filter(|weight| matches!(weight.role, Role::Layer(_)));
        let layers = model.layers.max(1) as f64;
        let layer = outputs(in_layers.map(|weight| &weight.shape)) / layers;
        let hidden = model.hidden as f64;
        let is_plain = arithmetic.kernels == Kernels::Plain;
        let value = if arithmetic.is_bf16_on_a_card {
            2.0
        } else {
            F32
        };
        let kept = match (is_plain, arithmetic.gradient_checkpointing) {
            (true, _) => layers * PLAIN_OVERHEAD * KEPT_BY_A_LAYER * layer,
            (false, true) => layers * hidden + KEPT_BY_A_LAYER * layer,
            (false, false) => layers * KEPT_BY_A_LAYER * layer,
        };
        // Any other head sees a few tokens of each sequence.
        let reads_passage = head.reads().contains(&Part::Passage);
        let in_head = if reads_passage {
            outputs(head_shapes()) + PLAIN_OVERHEAD * hidden
        } else {
            0.0
        };
        Ok(Self {
            fixed: trained * (COPIES_OF_A_WEIGHT * F32 + if value < F32 { value } else { 0.0 })
                + adapted * value,
            per_token: value * (kept + WORKING_ROOM * layer) + F32 * in_head,
        })
    }

    /// A power of two, so that cards of nearly the same size train alike.
    pub fn tokens_in(&self, bytes: f64) -> usize {
        1 << (((bytes - self.fixed) / self.per_token) as usize)
            .max(1)
            .ilog2()
    }
}

/// The values that these weights' linear maps give for one token.
fn outputs<'a>(shapes: impl Iterator<Item = &'a Vec<usize>>) -> f64 {
    shapes
        .filter(|shape| shape.len() == 2)
        .map(|shape| shape[0])
        .sum::<usize>() as f64
}
