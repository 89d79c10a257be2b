//! LibTorch's tensors in the host's memory.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use burn::backend::LibTorch;
use burn::backend::libtorch::TchTensor;
use half::bf16;
use rayon::prelude::*;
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
    let product = lend(left).matmul(&lend(right)).contiguous();
    let columns = right.shape[1];
    let mut sums = match start {
        Start::Zero => vec![0.0; product.numel()],
        Start::EachRow(row) => row.repeat(left.shape[0]),
        Start::Matrix(values) => values,
    };
    // SAFETY: it is contiguous bf16 on the host, and `lend` has refused an empty side.
    let terms: &[bf16] =
        unsafe { std::slice::from_raw_parts(product.data_ptr().cast(), product.numel()) };
    let rows = sums.par_chunks_mut(columns).zip(terms.par_chunks(columns));
    rows.for_each(|(sums, terms)| {
        for (sum, term) in sums.iter_mut().zip(terms) {
            // bf16 is the upper half of f32. `to_f32` also looks for NaN, which keeps this from being vectorised.
            *sum += f32::from_bits(u32::from(term.to_bits()) << 16);
        }
    });
    sums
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
    use crate::nn::kernels::cpu::product::tests::{by_loops, numbers, view};

    #[test]
    fn a_bf16_product_rounds_its_factors_and_its_result_but_not_its_start() {
        let rounded = |values: &[f32]| {
            Vec::from_iter(values.iter().map(|&value| bf16::from_f32(value).to_f32()))
        };
        // Rounding makes these whole numbers, whose sums are exact in f32.
        let factors = |count, step| {
            Vec::from_iter(numbers(count, step).into_iter().map(|whole| whole * 1.001))
        };
        let [rows, depth, columns] = [37, 300, 70];
        let [left, right] = [factors(rows * depth, 3), factors(depth * columns, 7)];
        let first = factors(rows * columns, 5);
        for flips in [[false, false], [false, true], [true, false], [true, true]] {
            let expected = rounded(&by_loops(
                view(&rounded(&left), [rows, depth], flips[0]),
                view(&rounded(&right), [depth, columns], flips[1]),
            ));
            let plus = |period: usize| {
                Vec::from_iter(
                    expected
                        .iter()
                        .zip(first[..period].iter().cycle())
                        .map(|(sum, start)| sum + start),
                )
            };
            let product = |start| {
                bf16_product(
                    view(&left, [rows, depth], flips[0]),
                    view(&right, [depth, columns], flips[1]),
                    start,
                )
            };
            assert_eq!(product(Start::Zero), expected);
            assert_eq!(product(Start::EachRow(&first[..columns])), plus(columns));
            assert_eq!(product(Start::Matrix(first.clone())), plus(first.len()));
        }
    }

    #[test]
    fn an_empty_tensor_is_an_empty_slice_with_an_address() {
        let empty = TchTensor::new(Raw::zeros([0, 4], (Kind::Float, Device::Cpu)));
        assert!(empty.tensor.data_ptr().is_null());
        let values = LibTorch::values(&empty);
        assert!(values.is_empty() && std::hint::black_box(values.as_ptr().addr()) != 0);
    }
}
