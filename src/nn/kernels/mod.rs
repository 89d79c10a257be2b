//! The heavy arithmetic. Each fused kernel has a plain burn twin, which is its reference and the fallback.

mod bridge;
mod cpu;
mod dropout;
pub(super) mod engine;
pub(super) mod fused;
mod host;
mod mask;
pub(super) mod ops;
pub(super) mod padding;
mod plain;
pub(super) mod positions;
pub(super) mod tensors;
#[cfg(feature = "libtorch")]
#[expect(
    deprecated,
    reason = "burn is retiring burn-tch, which is why its version is pinned"
)]
pub(super) mod torch;

use burn::backend::Flex;
use burn::tensor::Tensor;
pub(super) use dropout::Dropout;
pub(super) use engine::{AttentionConfig, NormConfig};
pub(super) use mask::AttentionMask;
#[cfg(feature = "libtorch")]
pub(super) use torch::has_compiler as has_cuda_compiler;

use self::cpu::Cpu;
use self::ops::Inputs;
use super::card::Card;
use crate::Problem;
use crate::base::machine::{Backend, Device};
pub(super) use bridge::RunOptions;
pub(super) use fused::Fused;
pub(super) use plain::Plain;

pub(super) const BEST_BACKEND: Backend = if cfg!(feature = "libtorch") {
    Backend::Libtorch
} else {
    Backend::Flex
};

pub(super) const REBUILD: &str =
    "build it with `scripts/libtorch cargo build --release --features libtorch`";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kernels {
    Plain,
    Flex,
    #[cfg(feature = "libtorch")]
    Torch(torch::Torch),
}

pub(super) struct Slot {
    /// The weight and its two moments.
    pub state: [Tensor<1>; 3],
    pub gradient: Tensor<1>,
    pub learning_rate: f64,
    pub decay: f64,
}

#[derive(Clone, Copy)]
pub(super) struct AdamStep {
    /// From 1.
    pub number: usize,
    pub betas: [f64; 2],
    pub epsilon: f64,
    /// The largest norm of all gradients together; 0 for no limit.
    pub clip: f64,
}

impl AdamStep {
    fn biases(self) -> [f64; 2] {
        self.betas.map(|beta| 1.0 - beta.powf(self.number as f64))
    }

    /// What clipping divides every gradient by.
    fn divisor(self, norm: f64) -> f64 {
        if self.clip > 0.0 {
            ((norm + 1e-6) / self.clip).max(1.0)
        } else {
            1.0
        }
    }
}

impl Kernels {
    pub fn new(backend: Backend, device: Device, bf16: bool) -> Self {
        match (backend, device, bf16) {
            (Backend::Flex, ..) => Self::Flex,
            #[cfg(feature = "libtorch")]
            (Backend::Libtorch, device, bf16) => Self::Torch(torch::Torch::new(device, bf16)),
            #[cfg(not(feature = "libtorch"))]
            (Backend::Libtorch, ..) => Self::Plain,
        }
    }

    pub fn run_fused(
        self,
        operation: impl Fused,
        inputs: Inputs,
        options: RunOptions,
    ) -> Tensor<2> {
        match self {
            #[cfg(feature = "libtorch")]
            Self::Torch(torch) => torch.run(operation, inputs, options),
            _ => bridge::run::<Flex, _>(Cpu::F32, operation, inputs, options),
        }
    }

    /// Clips the gradients and steps each slot, unless their norm is not finite. Returns the states and that norm.
    ///
    /// # Safety
    /// The fused kernels write in place, so no clone of a state may be read meanwhile.
    pub unsafe fn adamw(self, slots: Vec<Slot>, step: AdamStep) -> (Vec<[Tensor<1>; 3]>, f64) {
        // SAFETY: the caller promises what each needs.
        match self {
            _ if slots.is_empty() => (Vec::new(), 0.0),
            Self::Plain => plain::adamw(slots, step),
            Self::Flex => unsafe { host::adamw::<Flex>(slots, step) },
            #[cfg(feature = "libtorch")]
            Self::Torch(torch) => unsafe { torch.adamw(slots, step) },
        }
    }
}

/// The cards that may be used, or none for the CPU; and where tensors go, which is the first of them.
pub(super) fn open(
    backend: Backend,
    wanted: Option<Device>,
    threads: usize,
) -> Result<(Vec<Card>, burn::tensor::Device), Problem> {
    match (backend, wanted, threads) {
        (Backend::Flex, None | Some(Device::Cpu), _) => {
            Ok((Vec::new(), burn::tensor::Device::flex()))
        }
        (Backend::Flex, Some(device), _) => Err(Problem::new(format!(
            "the device {device} needs the libtorch back end"
        ))
        .hint(if cfg!(feature = "libtorch") {
            "pass `--backend libtorch`"
        } else {
            REBUILD
        })),
        #[cfg(feature = "libtorch")]
        (Backend::Libtorch, wanted, threads) => torch::open(wanted, threads),
        #[cfg(not(feature = "libtorch"))]
        (Backend::Libtorch, ..) => {
            Err(Problem::new("this binary has no libtorch back end").hint(REBUILD))
        }
    }
}

#[cfg(not(feature = "libtorch"))]
pub(super) fn has_cuda_compiler() -> bool {
    false
}

pub(super) fn peak_gpu_memory(device: Device) -> Option<u64> {
    match device {
        #[cfg(feature = "libtorch")]
        Device::Cuda(index) => torch::peak_memory(index),
        _ => None,
    }
}
