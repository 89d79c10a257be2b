//! What one forward pass needs besides its input.

use burn::tensor::Tensor;

use super::adapter::Lora;
use super::kernels::{Dropout, Kernels, floats};
use crate::Seed;

/// Whether this pass trains, and where its dropout comes from.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub(super) kernels: Kernels,
    /// None while evaluating.
    pub(super) seed: Option<Seed>,
    /// `model.dropout`, which replaces every rate of the checkpoint.
    pub(super) forced_rate: Option<f64>,
    /// The checkpoint's rate for what sits on top of it.
    pub(super) head_rate: f64,
    /// Gradient checkpointing.
    pub(super) gradient_checkpointing: bool,
    /// How the adapters among the weights are applied.
    pub(super) lora: Option<Lora>,
}

impl Pass {
    pub(super) fn evaluating(kernels: Kernels) -> Self {
        Self { kernels, seed: None, forced_rate: None, head_rate: 0.0, gradient_checkpointing: false, lora: None }
    }

    /// The pass for one part of a model. Parts with different numbers draw independent masks.
    #[must_use]
    pub fn nth(self, part: usize) -> Self {
        Self { seed: self.seed.map(|seed| seed.nth(part)), ..self }
    }

    pub(super) fn named(self, part: &str) -> Self {
        Self { seed: self.seed.map(|seed| seed.of(part)), ..self }
    }

    /// Dropout at the model's rate. Give each use its own [`nth`](Self::nth).
    pub fn dropout<const D: usize>(self, tensor: Tensor<D>) -> Tensor<D> {
        masked(tensor, self.mask(self.head_rate))
    }

    /// A rate of `None` is a place without dropout.
    pub(super) fn mask(self, rate: impl Into<Option<f64>>) -> Dropout {
        let mask = |(seed, rate): (Seed, f64)| Dropout::new(self.forced_rate.unwrap_or(rate), seed.value());
        self.seed.zip(rate.into()).map_or(Dropout::OFF, mask)
    }
}

pub(super) fn masked<const D: usize>(tensor: Tensor<D>, mask: Dropout) -> Tensor<D> {
    if mask.rate() == 0.0 {
        return tensor;
    }
    let mut factors = vec![1.0; tensor.dims().iter().product()];
    mask.apply(0, &mut factors);
    let factors = floats(tensor.dims(), factors, &tensor.device().without_autodiff());
    tensor * factors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_has_its_own_mask_and_evaluation_has_none() {
        let evaluating = Pass::evaluating(Kernels::Plain);
        let training = Pass { seed: Some(Seed::new(1)), ..evaluating };
        assert_ne!(training.nth(0).mask(0.2), training.nth(1).mask(0.2));
        let forced = Pass { forced_rate: Some(0.0), ..training };
        assert_eq!([training, evaluating, forced].map(|pass| pass.mask(0.2).rate() > 0.0), [true, false, false]);
    }
}
