//! LibTorch's tensors in the host's memory.

use std::ffi::{c_int, c_void};

use burn::backend::LibTorch;
use burn::backend::libtorch::TchTensor;
use tch::{Device, Kind, Tensor as Raw};

use super::shim;
use crate::nn::kernels::cpu::{Start, View};
use crate::nn::kernels::host::Host;

impl Host for LibTorch {
    fn contiguous(tensor: TchTensor) -> TchTensor {
        assert!(tensor.tensor.kind() == Kind::Float && tensor.tensor.device() == Device::Cpu);
        if tensor.tensor.is_contiguous() { tensor } else { TchTensor::new(tensor.tensor.contiguous()) }
    }

    fn values(tensor: &TchTensor) -> &[f32] {
        // SAFETY: `contiguous` saw to it that these are f32 on the host, side by side.
        unsafe { std::slice::from_raw_parts(tensor.tensor.data_ptr().cast(), tensor.tensor.numel()) }
    }

    fn values_mut(tensor: &mut TchTensor) -> &mut [f32] {
        // SAFETY: as above; and nothing reads a weight while the optimiser steps.
        unsafe { std::slice::from_raw_parts_mut(tensor.tensor.data_ptr().cast(), tensor.tensor.numel()) }
    }

    fn adopt(values: Vec<f32>, shape: [usize; 2]) -> TchTensor {
        TchTensor::new(shim::adopt(values).view(shape.map(|size| size as i64)))
    }
}

/// LibTorch has instructions for bf16 on the processors that offer them.
pub fn bf16_product(left: View<'_>, right: View<'_>, start: Start<'_>) -> Vec<f32> {
    let lend = |view: View<'_>| {
        let [shape, strides] = [view.shape, view.strides].map(|sizes| sizes.map(|size| size as i64));
        // SAFETY: the tensor is copied at once, and the view reaches over its shape.
        let lent = unsafe { Raw::from_blob(view.values.as_ptr().cast(), &shape, &strides, Kind::Float, Device::Cpu) };
        lent.to_kind(Kind::BFloat16)
    };
    let product = lend(left).matmul(&lend(right)).to_kind(Kind::Float);
    let sum = match start {
        Start::Zero => product,
        Start::EachRow(row) => product + Raw::from_slice(row),
        Start::Matrix(values) => shim::adopt(values).view_as(&product) + product,
    };
    LibTorch::values(&LibTorch::contiguous(TchTensor::new(sum))).to_vec()
}

/// After each of LibTorch's operations, LLVM's OpenMP would keep every core busy for 200 ms, in the CPU engine's way.
pub fn stop_spinning() {
    // SAFETY: where this function exists, it takes a number of milliseconds.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"kmp_set_blocktime".as_ptr());
        if !found.is_null() {
            std::mem::transmute::<*mut c_void, extern "C" fn(c_int)>(found)(0);
        }
    }
}
