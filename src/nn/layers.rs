//! The pieces that heads are made of, and their first values.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::kernels::tensors::floats;
use super::kernels::tensors::project;
use crate::Seed;

/// The standard deviation that BERT's own weights start with.
pub(super) const INITIALIZER_RANGE: f32 = 0.02;

/// Makes a head's parameters, eagerly and from the trial's seed.
#[derive(Debug)]
pub struct Init {
    /// The width of the encoder's states.
    pub hidden: usize,
    /// The encoder's number of attention heads.
    pub attention_heads: usize,
    device: Device,
    seed: Seed,
    draws: usize,
}

impl Init {
    pub(super) fn new(hidden: usize, attention_heads: usize, device: &Device, seed: Seed) -> Self {
        Self {
            hidden,
            attention_heads,
            device: device.clone(),
            seed,
            draws: 0,
        }
    }

    /// Normal values around 0.
    pub fn normal<const D: usize>(&mut self, shape: [usize; D], std: f32) -> Param<Tensor<D>> {
        self.draws += 1;
        self.values(
            shape,
            normal(shape.iter().product(), std, self.seed.nth(self.draws)),
        )
    }

    /// The given values, row by row.
    pub fn values<const D: usize>(&self, shape: [usize; D], values: Vec<f32>) -> Param<Tensor<D>> {
        Param::from_tensor(floats(shape, values, &self.device))
    }

    /// A layer with normal weights and no bias yet.
    pub fn dense(&mut self, inputs: usize, outputs: usize, std: f32) -> Dense {
        Dense {
            weight: self.normal([outputs, inputs], std),
            bias: self.values([outputs], vec![0.0; outputs]),
        }
    }

    pub(super) fn identity(&self) -> Param<Tensor<2>> {
        let size = self.hidden;
        self.values(
            [size, size],
            (0..size * size)
                .map(|at| f32::from(at / size == at % size))
                .collect(),
        )
    }
}

pub(super) fn normal(count: usize, std: f32, seed: Seed) -> Vec<f32> {
    seed.generator()
        .sample_iter(StandardNormal)
        .take(count)
        .map(|draw: f32| draw * std)
        .collect()
}

/// A linear layer, stored as PyTorch stores it.
#[derive(Module, Debug)]
pub struct Dense {
    pub(super) weight: Param<Tensor<2>>, // [outputs, inputs]
    pub(super) bias: Param<Tensor<1>>,
}

impl Dense {
    /// Applies the layer along the last dimension.
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        project(input, self.weight.val()) + self.bias.val().unsqueeze()
    }
}
