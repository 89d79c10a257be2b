//! LibTorch's tensors in the host's memory.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use burn::backend::LibTorch;
use burn::backend::libtorch::TchTensor;
use tch::{Device, Kind, Tensor as Raw};

use super::shim;
use crate::nn::kernels::cpu::{Start, View};
use crate::nn::kernels::host::Host;

impl Host for LibTorch {
    fn contiguous(tensor: TchTensor) -> TchTensor {
        if tensor.tensor.is_contiguous() {
            tensor
        } else {
            TchTensor::new(tensor.tensor.contiguous())
        }
    }

    fn values(tensor: &TchTensor) -> &[f32] {
        // SAFETY: `storage` checks that these are f32 on the host, side by side.
        unsafe { storage(tensor).as_ref() }
    }

    unsafe fn values_mut(tensor: &mut TchTensor) -> &mut [f32] {
        // SAFETY: as above; and the caller keeps clones from reading them.
        unsafe { storage(tensor).as_mut() }
    }

    fn adopt(values: Vec<f32>, shape: [usize; 2]) -> TchTensor {
        TchTensor::new(shim::adopt(values).view(shape.map(|size| size as i64)))
    }
}

/// An empty tensor's address is null, which a slice's must never be.
fn storage(tensor: &TchTensor) -> NonNull<[f32]> {
    assert!(
        tensor.tensor.kind() == Kind::Float
            && tensor.tensor.device() == Device::Cpu
            && tensor.tensor.is_contiguous()
    );
    let start = NonNull::new(tensor.tensor.data_ptr().cast()).unwrap_or(NonNull::dangling());
    NonNull::slice_from_raw_parts(start, tensor.tensor.numel())
}

/// LibTorch has instructions for bf16 on the processors that offer them.
pub fn bf16_product(left: View<'_>, right: View<'_>, start: Start<'_>) -> Vec<f32> {
    let lend = |view: View<'_>| {
        assert!(
            (view.shape[0] - 1) * view.strides[0] + (view.shape[1] - 1) * view.strides[1]
                < view.values.len()
        );
        let [shape, strides] =
            [view.shape, view.strides].map(|sizes| sizes.map(|size| size as i64));
        // SAFETY: the tensor is copied at once, and the view reaches over its shape.
        let lent = unsafe {
            Raw::from_blob(
                view.values.as_ptr().cast(),
                &shape,
                &strides,
                Kind::Float,
                Device::Cpu,
            )
        };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_tensor_is_an_empty_slice_with_an_address() {
        let empty = TchTensor::new(Raw::zeros([0, 4], (Kind::Float, Device::Cpu)));
        assert!(empty.tensor.data_ptr().is_null());
        let values = LibTorch::values(&empty);
        assert!(values.is_empty() && std::hint::black_box(values.as_ptr().addr()) != 0);
    }
}
