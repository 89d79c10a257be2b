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
        let rate = self.rate(rate);
        let Some(seed) = self.seed.filter(|_| rate > 0.0) else { return tensor };
        let (shape, mut random) = (tensor.dims(), seed.generator());
        let (dropped_below, scale) = ((rate * f64::from(u32::MAX)) as u32, (1.0 / (1.0 - rate)) as f32);
        let mut draws = vec![0_u32; shape.iter().product()];
        random.fill(&mut draws[..]);
        let mask = draws.into_iter().map(|draw| if draw <= dropped_below { 0.0 } else { scale }).collect();
        let mask = floats(shape, mask, &tensor.device().without_autodiff());
        tensor * mask
    }

    pub(super) fn rate(self, own: f64) -> f64 {
        if self.seed.is_some() { self.forced_rate.unwrap_or(own) } else { 0.0 }
    }
}
