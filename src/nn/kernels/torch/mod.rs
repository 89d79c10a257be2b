//! The kernels on LibTorch's tensors: the CPU engine for those on the host, and `cuda` for those on a GPU.

mod cuda;
mod devices;
mod host;
mod shim;

use burn::backend::libtorch::{LibTorchDevice, TchTensor};
use burn::backend::{DispatchDevice, LibTorch};
use burn::tensor::{Int, Tensor};
pub use cuda::has_compiler;
pub use shim::cuda_version;

use super::bridge::{self, RunOptions};
use super::cpu::Cpu;
use super::fused::Fused;
use super::ops::Inputs;
use super::{AdamStep, Slot};
use crate::Problem;
use crate::base::machine::Device;
use crate::nn::card::Card;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Torch {
    gpu: Option<usize>,
    /// Matrix products run in bf16 over f32 weights. On a GPU, activations are bf16 too.
    bf16: bool,
}

impl Torch {
    pub fn new(device: Device, bf16: bool) -> Self {
        Self {
            gpu: if let Device::Cuda(index) = device {
                Some(index)
            } else {
                None
            },
            bf16,
        }
    }

    pub fn run(self, operation: impl Fused, inputs: Inputs, options: RunOptions) -> Tensor<2> {
        if let Some(gpu) = self.gpu {
            return bridge::run::<LibTorch, _>(
                cuda::Cuda {
                    gpu,
                    bf16: self.bf16,
                },
                operation,
                inputs,
                options,
            );
        }
        let engine = if self.bf16 {
            Cpu {
                product: host::bf16_product,
            }
        } else {
            Cpu::F32
        };
        bridge::run::<LibTorch, _>(engine, operation, inputs, options)
    }

    /// # Safety
    /// As for [`Kernels::adamw`](super::Kernels::adamw).
    pub unsafe fn adamw(self, slots: Vec<Slot>, step: AdamStep) -> (Vec<[Tensor<1>; 3]>, f64) {
        // SAFETY: the caller promises what both need.
        unsafe {
            if self.gpu.is_some() {
                cuda::adamw(slots, step)
            } else {
                super::host::adamw::<LibTorch>(slots, step)
            }
        }
    }
}

pub fn peak_memory(gpu: usize) -> Option<u64> {
    shim::peak_memory(gpu).ok()
}

pub fn send_floats(values: &[f32], device: &burn::tensor::Device) -> Option<Tensor<1>> {
    gpu_index(device)
        .map(|gpu| Tensor::from_primitive::<LibTorch>(TchTensor::new(shim::send(values, gpu))))
}

pub fn send_indices(values: &[i64], device: &burn::tensor::Device) -> Option<Tensor<1, Int>> {
    gpu_index(device)
        .map(|gpu| Tensor::from_primitive::<LibTorch>(TchTensor::new(shim::send(values, gpu))))
}

fn gpu_index(device: &burn::tensor::Device) -> Option<usize> {
    match device.as_dispatch() {
        DispatchDevice::LibTorch(LibTorchDevice::Cuda(index)) => Some(*index),
        _ => None,
    }
}

pub fn open(
    wanted: Option<Device>,
    threads: usize,
) -> Result<(Vec<Card>, burn::tensor::Device), Problem> {
    let cards = devices::find(wanted)?;
    tch::set_num_threads(i32::try_from(threads).unwrap_or(i32::MAX));
    host::stop_spinning();
    let first = cards
        .first()
        .map(|card| burn::tensor::Device::libtorch_cuda(card.index));
    Ok((cards, first.unwrap_or_else(burn::tensor::Device::libtorch)))
}
