//! Plain tensor operations that kernels and heads share.
use super::Dropout;
use super::positions::Positioning;
use burn::tensor::Device;
use burn::tensor::{Int, Tensor, TensorData};

/// A new tensor. Unlike burn's own copy, this doesn't wait for a GPU to finish its work.
pub(crate) fn floats<const D: usize>(
    shape: [usize; D],
    values: Vec<f32>,
    device: &Device,
) -> Tensor<D> {
    #[cfg(feature = "libtorch")]
    if let Some(tensor) = super::torch::send_floats(&values, device) {
        return tensor.reshape(shape);
    }
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// As [`floats`].
pub(crate) fn indices(values: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let values: Vec<i64> = values.into_iter().map(|value| value as i64).collect();
    #[cfg(feature = "libtorch")]
    if let Some(tensor) = super::torch::send_indices(&values, device) {
        return tensor;
    }
    let shape = [values.len()];
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Far enough below any score that a softmax gives it exactly 0.
pub(crate) const MASKED: f32 = -1e9;

pub(crate) fn take_rows(table: Tensor<2>, rows: impl IntoIterator<Item = usize>) -> Tensor<2> {
    let rows = indices(rows, &table.device().without_autodiff());
    table.select(0, rows)
}

/// `input` times the transpose of `weight`, as one matrix product whatever the input's rank.
pub(crate) fn project<const D: usize>(input: Tensor<D>, weight: Tensor<2>) -> Tensor<D> {
    let [outputs, inputs] = weight.dims();
    let mut shape = input.dims();
    let rows = shape[..D - 1].iter().product();
    shape[D - 1] = outputs;
    input
        .reshape([rows, inputs])
        .matmul(weight.transpose())
        .reshape(shape)
}

pub(crate) fn masked<const D: usize>(tensor: Tensor<D>, mask: Dropout) -> Tensor<D> {
    if mask.rate() == 0.0 {
        return tensor;
    }
    let mut factors = vec![1.0; tensor.dims().iter().product()];
    mask.apply(0, &mut factors);
    let factors = floats(tensor.dims(), factors, &tensor.device().without_autodiff());
    tensor * factors
}

/// burn holds the activations of a forward pass that was given up, until any backward pass has run.
pub(crate) fn release_abandoned_passes() {
    Tensor::<1>::zeros([1], &Device::flex())
        .autodiff()
        .require_grad()
        .sum()
        .backward();
}

/// For each token, the cosines of its rotary angles and then their sines: `[tokens, head_dim]`.
pub(crate) fn rotary_angles(
    positioning: Positioning,
    positions: &[u32],
    head_dim: usize,
    device: &Device,
) -> Option<Tensor<2>> {
    let frequencies = positioning.frequencies(head_dim)?;
    let rows = positions.iter().max().map_or(0, |&last| last as usize + 1);
    let row = |position: usize| {
        let angles = frequencies
            .iter()
            .map(move |frequency| position as f32 * frequency);
        angles.clone().map(f32::cos).chain(angles.map(f32::sin))
    };
    let table = floats([rows, head_dim], (0..rows).flat_map(row).collect(), device);
    Some(take_rows(
        table,
        positions.iter().map(|&position| position as usize),
    ))
}
