//! What one forward pass needs besides its input.

use burn::tensor::Tensor;

use super::Weights;
use super::adapter::{Lora, SUFFIXES};
use super::kernels::ops::{Inputs, LowRank};
use super::kernels::tensors::masked;
use super::kernels::{Dropout, Fused, Kernels, Plain, RunOptions};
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
        Self {
            kernels,
            seed: None,
            forced_rate: None,
            head_rate: 0.0,
            gradient_checkpointing: false,
            lora: None,
        }
    }

    /// The pass for one part of a model. Parts with different numbers draw independent masks.
    #[must_use]
    pub fn nth(self, part: usize) -> Self {
        Self {
            seed: self.seed.map(|seed| seed.nth(part)),
            ..self
        }
    }

    pub(super) fn named(self, part: &str) -> Self {
        Self {
            seed: self.seed.map(|seed| seed.of(part)),
            ..self
        }
    }

    /// Dropout at the model's rate. Give each use its own [`nth`](Self::nth).
    pub fn dropout<const D: usize>(self, tensor: Tensor<D>) -> Tensor<D> {
        masked(tensor, self.mask(self.head_rate))
    }

    /// None for a map without an adapter.
    pub(super) fn low_rank(self, weights: &Weights, map: &str) -> Option<LowRank<Tensor<2>>> {
        let lora = self.lora?;
        let [a, b] = SUFFIXES.map(|suffix| weights.find::<2>(&format!("{map}{suffix}")));
        // `model.dropout` replaces the checkpoint's rates, and not this one.
        let dropout = Self {
            forced_rate: None,
            ..self.named(map)
        }
        .mask(lora.dropout.get());
        Some(LowRank {
            a: a?,
            b: b?.transpose() * lora.scale(),
            dropout,
        })
    }

    /// With `is_inner`, the output goes only to another operation, so it need not be in f32.
    pub(super) fn run(
        self,
        operation: impl Fused + Plain,
        inputs: Inputs,
        is_inner: bool,
    ) -> Tensor<2> {
        let options = RunOptions {
            gradient_checkpointing: self.gradient_checkpointing,
            is_inner,
        };
        match self.kernels {
            Kernels::Plain => operation.plain(&inputs),
            kernels => kernels.run_fused(operation, inputs, options),
        }
    }

    /// A rate of `None` is a place without dropout.
    pub(super) fn mask(self, rate: impl Into<Option<f64>>) -> Dropout {
        let mask = |(seed, rate): (Seed, f64)| {
            Dropout::new(self.forced_rate.unwrap_or(rate), seed.value())
        };
        self.seed.zip(rate.into()).map_or(Dropout::OFF, mask)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_has_its_own_mask_and_evaluation_has_none() {
        let evaluating = Pass::evaluating(Kernels::Plain);
        let training = Pass {
            seed: Some(Seed::new(1)),
            ..evaluating
        };
        assert_ne!(training.nth(0).mask(0.2), training.nth(1).mask(0.2));
        let forced = Pass {
            forced_rate: Some(0.0),
            ..training
        };
        assert_eq!(
            [training, evaluating, forced].map(|pass| pass.mask(0.2).rate() > 0.0),
            [true, false, false]
        );
    }
}
