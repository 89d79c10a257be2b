//! An estimate of the memory that training takes, from the shapes of the weights alone.

use burn::tensor::Device;

use super::kernels::Kernels;
use super::{AnyHead, Architecture, Arithmetic, Init, Role};
use crate::Seed;
use crate::encode::Part;
use crate::nn::Precision;

const F32: f64 = 4.0;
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
    pub fn of(architecture: &Architecture, head: &dyn AnyHead, arithmetic: &Arithmetic, precision: Precision) -> Self {
        let mut init = Init::new(architecture.hidden, architecture.attention_heads, &Device::flex(), Seed::new(0));
        let head_weights = head.build(&mut init).1;
        let head_shapes = || head_weights.0.values().map(|weight| &weight.shape);
        let shapes = architecture.weights.iter().map(|weight| &weight.shape).chain(head_shapes());
        let parameters = shapes.map(|shape| shape.iter().product::<usize>()).sum::<usize>() as f64;

        let in_layers = architecture.weights.iter().filter(|weight| matches!(weight.role, Role::Layer(_)));
        let layers = architecture.layers.max(1) as f64;
        let layer = outputs(in_layers.map(|weight| &weight.shape)) / layers;
        let hidden = architecture.hidden as f64;
        let is_plain = arithmetic.kernels == Kernels::Plain;
        let value = if precision == Precision::Bf16 && !is_plain { 2.0 } else { F32 };
        let kept = match (is_plain, arithmetic.recomputes) {
            (true, _) => layers * PLAIN_OVERHEAD * KEPT_BY_A_LAYER * layer,
            (false, true) => layers * hidden + KEPT_BY_A_LAYER * layer,
            (false, false) => layers * KEPT_BY_A_LAYER * layer,
        };
        // Any other head sees a few tokens of each sequence.
        let reads_passage = head.reads().contains(&Part::Passage);
        let in_head = if reads_passage { outputs(head_shapes()) + PLAIN_OVERHEAD * hidden } else { 0.0 };
        Self {
            fixed: parameters * (COPIES_OF_A_WEIGHT * F32 + if value < F32 { value } else { 0.0 }),
            per_token: value * (kept + WORKING_ROOM * layer) + F32 * in_head,
        }
    }

    /// A power of two, so that cards of nearly the same size train alike.
    pub fn tokens_in(&self, bytes: f64) -> usize {
        1 << (((bytes - self.fixed) / self.per_token) as usize).max(1).ilog2()
    }
}

/// The values that these weights' linear maps give for one token.
fn outputs<'a>(shapes: impl Iterator<Item = &'a Vec<usize>>) -> f64 {
    shapes.filter(|shape| shape.len() == 2).map(|shape| shape[0]).sum::<usize>() as f64
}
