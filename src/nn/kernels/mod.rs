//! The heavy arithmetic. Each fused kernel has a plain burn twin, which is its reference and the fallback.

#[cfg(feature = "libtorch")]
#[expect(deprecated, reason = "burn is retiring burn-tch, which is why its version is pinned")]
mod bridge;
#[cfg(feature = "libtorch")]
#[expect(deprecated, reason = "as for the bridge")]
mod fused;
mod plain;
#[cfg(feature = "libtorch")]
mod shim;
#[cfg(all(test, feature = "libtorch"))]
mod tests;

use burn::tensor::Tensor;

use super::Pass;
use super::layers::{Layer, LayerStyle, Norm};
use super::states::Ragged;
use crate::Problem;
use crate::machine::{Backend, Device};

pub(super) const BEST_BACKEND: Backend = if cfg!(feature = "libtorch") { Backend::Libtorch } else { Backend::Flex };

const BETAS: [f64; 2] = [0.9, 0.999];
const ADAM_EPSILON: f64 = 1e-8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kernels {
    Plain,
    /// With `bf16`, matrix products run in bf16 over f32 weights.
    #[cfg(feature = "libtorch")]
    Fused {
        bf16: bool,
    },
}

/// A table, and the row of it that each token takes.
pub(super) struct Lookup {
    pub table: Tensor<2>,
    pub rows: Vec<usize>,
}

/// A weight and its two moments.
#[derive(Clone)]
pub(super) struct Slot {
    pub weight: Tensor<1>,
    pub first: Tensor<1>,
    pub second: Tensor<1>,
}

#[derive(Clone, Copy)]
pub(super) struct AdamStep {
    /// From 1.
    pub number: usize,
    pub learning_rate: f64,
    pub weight_decay: f64,
    /// Clipping divides every gradient by this.
    pub divisor: f64,
}

/// The normalised sum of the lookups, after dropout: `[tokens, hidden]`.
pub(super) fn embed(lookups: Vec<Lookup>, norm: &Norm, style: LayerStyle, pass: Pass) -> Tensor<2> {
    match pass.kernels {
        Kernels::Plain => plain::embed(lookups, norm, style, pass),
        #[cfg(feature = "libtorch")]
        Kernels::Fused { .. } => fused::embed(lookups, norm, style, pass),
    }
}

/// Sequence `i` of the input attends to sequence `i` of each memory.
pub(super) fn layer(layer: &Layer, input: &Ragged, memories: &[&Ragged], style: LayerStyle, pass: Pass) -> Ragged {
    input.with(match pass.kernels {
        Kernels::Plain => plain::layer(layer, input, memories, style, pass),
        #[cfg(feature = "libtorch")]
        Kernels::Fused { bf16 } => fused::layer(layer, input, memories, style, pass, bf16),
    })
}

impl Kernels {
    pub fn of(backend: Backend, bf16: bool) -> Self {
        match (backend, bf16) {
            #[cfg(feature = "libtorch")]
            (Backend::Libtorch, bf16) => Self::Fused { bf16 },
            _ => Self::Plain,
        }
    }

    /// The Euclidean norm of all the tensors together.
    pub fn norm(self, tensors: Vec<Tensor<1>>) -> f64 {
        match self {
            _ if tensors.is_empty() => 0.0,
            Self::Plain => plain::norm(tensors),
            #[cfg(feature = "libtorch")]
            Self::Fused { .. } => fused::norm(tensors),
        }
    }

    /// Steps each slot by its gradient. The fused kernel writes in place, so clones of a slot change too.
    pub fn adamw(self, slots: Vec<(Slot, Tensor<1>)>, step: AdamStep) -> Vec<Slot> {
        match self {
            _ if slots.is_empty() => Vec::new(),
            Self::Plain => plain::adamw(slots, step),
            #[cfg(feature = "libtorch")]
            Self::Fused { .. } => fused::adamw(slots, step),
        }
    }
}

/// The devices that may be used, and the first of them opened.
pub(super) fn open(
    backend: Backend,
    wanted: Option<Device>,
    threads: usize,
) -> Result<(Vec<Device>, burn::tensor::Device), Problem> {
    let rebuild = "build it with `scripts/libtorch cargo build --release --features libtorch`";
    match (backend, wanted, threads) {
        (Backend::Flex, None | Some(Device::Cpu), _) => Ok((vec![Device::Cpu], burn::tensor::Device::flex())),
        (Backend::Flex, Some(device), _) => {
            Err(Problem::new(format!("the device {device} needs the libtorch back end"))
                .hint(if cfg!(feature = "libtorch") { "pass `--backend libtorch`" } else { rebuild }))
        }
        #[cfg(feature = "libtorch")]
        (Backend::Libtorch, wanted, threads) => fused::open(wanted, threads),
        #[cfg(not(feature = "libtorch"))]
        (Backend::Libtorch, ..) => Err(Problem::new("this binary has no libtorch back end").hint(rebuild)),
    }
}

pub(super) fn has_bf16(backend: Backend, device: Device) -> bool {
    match (backend, device) {
        #[cfg(feature = "libtorch")]
        (Backend::Libtorch, Device::Cuda(index)) => fused::has_flash_attention(index),
        (Backend::Libtorch, Device::Cpu) => true,
        _ => false,
    }
}

pub(super) fn peak_gpu_memory(device: Device) -> Option<u64> {
    match device {
        #[cfg(feature = "libtorch")]
        Device::Cuda(index) => shim::peak_memory(index).ok(),
        _ => None,
    }
}
