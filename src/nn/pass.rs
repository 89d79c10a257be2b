//! What one forward pass needs besides its input.

use burn::tensor::Tensor;
use rand::RngExt;

use super::kernels::Kernels;
use super::weights::floats;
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
}

impl Pass {
    pub(super) fn evaluating(kernels: Kernels) -> Self {
        Self { kernels, seed: None, forced_rate: None, head_rate: 0.0 }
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
        let shape = tensor.dims();
        let Some(mask) = self.mask(rate, shape.iter().product()) else { return tensor };
        let mask = floats(shape, mask, &tensor.device().without_autodiff());
        tensor * mask
    }

    /// What dropout multiplies `count` values by, or None if it is off.
    pub(super) fn mask(self, rate: f64, count: usize) -> Option<Vec<f32>> {
        let rate = self.rate(rate);
        let seed = self.seed.filter(|_| rate > 0.0)?;
        let (dropped_below, scale) = ((rate * f64::from(u32::MAX)) as u32, (1.0 / (1.0 - rate)) as f32);
        let mut draws = vec![0_u32; count];
        seed.generator().fill(&mut draws[..]);
        Some(draws.into_iter().map(|draw| if draw <= dropped_below { 0.0 } else { scale }).collect())
    }

    pub(super) fn rate(self, own: f64) -> f64 {
        if self.seed.is_some() { self.forced_rate.unwrap_or(own) } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_drops_its_rate_and_keeps_the_mean() {
        let evaluating = Pass::evaluating(Kernels::Plain);
        let training = Pass { seed: Some(Seed::new(1)), ..evaluating };
        let mask = training.mask(0.2, 100_000).unwrap();
        assert!(mask.iter().all(|factor| [0.0, 1.25].contains(factor)));
        assert!((mask.iter().sum::<f32>() / 100_000.0 - 1.0).abs() < 0.005);
        assert_ne!(training.nth(0).mask(0.2, 99), training.nth(1).mask(0.2, 99));
        assert_eq!([evaluating.mask(0.2, 9), Pass { forced_rate: Some(0.0), ..training }.mask(0.2, 9)], [None, None]);
    }
}
