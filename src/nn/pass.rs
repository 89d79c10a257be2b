//! What one forward pass needs besides its input.

use burn::tensor::Tensor;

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
    pub(super) recomputes: bool,
}

impl Pass {
    pub(super) fn evaluating(kernels: Kernels) -> Self {
        Self { kernels, seed: None, forced_rate: None, head_rate: 0.0, recomputes: false }
    }

    /// The pass for one part of a model. Parts with different numbers draw independent masks.
    #[must_use]
    pub fn nth(self, part: usize) -> Self {
        Self { seed: self.seed.map(|seed| seed.nth(part)), ..self }
    }

    /// Dropout at the model's rate. Give each use its own [`nth`](Self::nth).
    pub fn dropout<const D: usize>(self, tensor: Tensor<D>) -> Tensor<D> {
        self.dropout_at(self.head_rate, tensor)
    }

    /// Dropout at a rate of the checkpoint's, unless the spec sets another.
    pub fn dropout_at<const D: usize>(self, rate: f64, tensor: Tensor<D>) -> Tensor<D> {
        let (shape, mask) = (tensor.dims(), self.mask(rate));
        if mask.rate() == 0.0 {
            return tensor;
        }
        let mut factors = vec![1.0; shape.iter().product()];
        mask.apply(0, &mut factors);
        let factors = floats(shape, factors, &tensor.device().without_autodiff());
        tensor * factors
    }

    pub(super) fn mask(self, rate: f64) -> Dropout {
        self.seed.map_or(Dropout::OFF, |seed| Dropout::new(self.forced_rate.unwrap_or(rate), seed.value()))
    }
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
