//! The heavy arithmetic. Each fused kernel has a plain burn twin, which is its reference and the fallback.

mod bridge;
#[cfg(any(test, feature = "libtorch"))]
mod cases;
mod cpu;
mod dropout;
mod engine;
mod fused;
mod host;
mod mask;
pub(super) mod ops;
mod plain;
#[cfg(feature = "libtorch")]
mod self_check;
#[cfg(test)]
mod tests;
#[cfg(feature = "libtorch")]
#[expect(deprecated, reason = "burn is retiring burn-tch, which is why its version is pinned")]
mod torch;

use burn::backend::Flex;
use burn::tensor::{Int, Tensor, TensorData};
pub(super) use dropout::Dropout;
pub(super) use engine::{AttentionConfig, NormConfig};
pub(super) use mask::AttentionMask;
#[cfg(feature = "libtorch")]
pub(super) use {self_check::fault_on, torch::has_compiler as has_cuda_compiler};

use self::bridge::RunOptions;
use self::cpu::Cpu;
use self::ops::Inputs;
use super::Pass;
use super::card::Card;
use crate::Problem;
use crate::base::machine::{Backend, Device};

pub(super) const BEST_BACKEND: Backend = if cfg!(feature = "libtorch") { Backend::Libtorch } else { Backend::Flex };

pub(super) const REBUILD: &str = "build it with `scripts/libtorch cargo build --release --features libtorch`";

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
        if self.clip > 0.0 { ((norm + 1e-6) / self.clip).max(1.0) } else { 1.0 }
    }
}

/// With `is_inner`, the output goes only to another operation, so it need not be in f32.
pub(super) fn run(
    operation: impl fused::Fused + plain::Plain,
    inputs: Inputs,
    pass: Pass,
    is_inner: bool,
) -> Tensor<2> {
    if pass.kernels == Kernels::Plain { operation.plain(&inputs) } else { run_fused(operation, inputs, pass, is_inner) }
}

fn run_fused(operation: impl fused::Fused, inputs: Inputs, pass: Pass, is_inner: bool) -> Tensor<2> {
    let options = RunOptions { gradient_checkpointing: pass.gradient_checkpointing, is_inner };
    match pass.kernels {
        #[cfg(feature = "libtorch")]
        Kernels::Torch(torch) => torch.run(operation, inputs, options),
        _ => bridge::run::<Flex, _>(Cpu::F32, operation, inputs, options),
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

/// A new tensor. Unlike burn's own copy, this doesn't wait for a GPU to finish its work.
pub(super) fn floats<const D: usize>(shape: [usize; D], values: Vec<f32>, device: &burn::tensor::Device) -> Tensor<D> {
    #[cfg(feature = "libtorch")]
    if let Some(tensor) = torch::send_floats(&values, device) {
        return tensor.reshape(shape);
    }
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// As [`floats`].
pub(super) fn indices(values: impl IntoIterator<Item = usize>, device: &burn::tensor::Device) -> Tensor<1, Int> {
    let values: Vec<i64> = values.into_iter().map(|value| value as i64).collect();
    #[cfg(feature = "libtorch")]
    if let Some(tensor) = torch::send_indices(&values, device) {
        return tensor;
    }
    let shape = [values.len()];
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// The cards that may be used, or none for the CPU; and where tensors go, which is the first of them.
pub(super) fn open(
    backend: Backend,
    wanted: Option<Device>,
    threads: usize,
) -> Result<(Vec<Card>, burn::tensor::Device), Problem> {
    match (backend, wanted, threads) {
        (Backend::Flex, None | Some(Device::Cpu), _) => Ok((Vec::new(), burn::tensor::Device::flex())),
        (Backend::Flex, Some(device), _) => {
            Err(Problem::new(format!("the device {device} needs the libtorch back end"))
                .hint(if cfg!(feature = "libtorch") { "pass `--backend libtorch`" } else { REBUILD }))
        }
        #[cfg(feature = "libtorch")]
        (Backend::Libtorch, wanted, threads) => torch::open(wanted, threads),
        #[cfg(not(feature = "libtorch"))]
        (Backend::Libtorch, ..) => Err(Problem::new("this binary has no libtorch back end").hint(REBUILD)),
    }
}

#[cfg(not(feature = "libtorch"))]
pub(super) fn has_cuda_compiler() -> bool {
    false
}

#[cfg(not(feature = "libtorch"))]
pub(super) fn fault_on(
    _: &Card,
    _: &super::Compute,
    _: &super::Transformer,
    _: crate::nn::Precision,
) -> Option<String> {
    Some("this binary has no libtorch back end".to_owned())
}

pub(super) fn peak_gpu_memory(device: Device) -> Option<u64> {
    match device {
        #[cfg(feature = "libtorch")]
        Device::Cuda(index) => torch::peak_memory(index),
        _ => None,
    }
}
