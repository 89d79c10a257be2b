//! Lends the tensors of back ends that keep them in the host's memory to the CPU engine.

use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, DispatchKindConversion, DispatchTensor, Flex, TensorMetadata};
use burn::tensor::{Tensor, TensorData};

use super::bridge::TensorEngine;
use super::cpu::{Cpu, Matrix, adamw};
use super::{AdamStep, Slot};

/// The two that lend values panic unless the tensor is contiguous f32.
pub trait Host: Backend {
    fn contiguous(tensor: FloatTensor<Self>) -> FloatTensor<Self>;
    fn values(tensor: &FloatTensor<Self>) -> &[f32];
    /// # Safety
    /// Clones of the tensor may share these values, so none may be read while they are borrowed.
    unsafe fn values_mut(tensor: &mut FloatTensor<Self>) -> &mut [f32];
    fn adopt(values: Vec<f32>, shape: [usize; 2]) -> FloatTensor<Self>;
}

impl Host for Flex {
    fn contiguous(tensor: FlexTensor) -> FlexTensor {
        if tensor.is_contiguous() {
            tensor
        } else {
            tensor.to_contiguous()
        }
    }

    fn values(tensor: &FlexTensor) -> &[f32] {
        tensor.as_slice().expect("it is contiguous f32")
    }

    unsafe fn values_mut(tensor: &mut FlexTensor) -> &mut [f32] {
        let (start, end) = tensor
            .layout()
            .contiguous_offsets()
            .expect("it is contiguous");
        &mut tensor.storage_mut()[start..end]
    }

    fn adopt(values: Vec<f32>, shape: [usize; 2]) -> FlexTensor {
        FlexTensor::from_data(TensorData::new(values, shape))
    }
}

struct Lent<B: Host>(FloatTensor<B>);

impl<B: Host> AsRef<[f32]> for Lent<B> {
    fn as_ref(&self) -> &[f32] {
        B::values(&self.0)
    }
}

impl<B: Host> TensorEngine<B> for Cpu {
    fn import(self, tensor: FloatTensor<B>) -> Matrix {
        let columns = *tensor.shape().last().expect("a tensor has a dimension");
        Matrix::lent(Lent::<B>(B::contiguous(tensor)), columns)
    }

    fn export(self, matrix: Matrix) -> FloatTensor<B> {
        let shape = matrix.shape();
        B::adopt(matrix.into_values(), shape)
    }
}

/// # Safety
/// As for [`Kernels::adamw`](super::Kernels::adamw).
pub unsafe fn adamw<B: Host>(slots: Vec<Slot>, step: AdamStep) -> (Vec<[Tensor<1>; 3]>, f64)
where
    DispatchTensor: DispatchKindConversion<B>,
{
    let open = |tensor: Tensor<1>| {
        B::contiguous(
            tensor
                .try_into_primitive::<B>()
                .expect("it is on this back end"),
        )
    };
    let mut slots: Vec<_> = slots
        .into_iter()
        .map(|slot| {
            (
                slot.state.map(open),
                open(slot.gradient),
                slot.learning_rate,
                slot.decay,
            )
        })
        .collect();
    let norm = slots
        .iter()
        .map(|(_, gradient, ..)| adamw::sum_of_squares(B::values(gradient)))
        .sum::<f64>()
        .sqrt();
    for (state, gradient, learning_rate, decay) in slots.iter_mut().filter(|_| norm.is_finite()) {
        // SAFETY: the caller keeps clones from being read.
        let state = state
            .each_mut()
            .map(|tensor| unsafe { B::values_mut(tensor) });
        adamw::step(
            state,
            B::values(gradient),
            step,
            *learning_rate,
            *decay,
            step.divisor(norm),
        );
    }
    (
        slots
            .into_iter()
            .map(|(state, ..)| state.map(Tensor::from_primitive::<B>))
            .collect(),
        norm,
    )
}
