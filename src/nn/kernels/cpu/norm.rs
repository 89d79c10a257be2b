//! Dropout, residual and norm in one pass.

use super::super::engine::{NormGradients, Normalizing};
use super::math::sum_of;
use super::matrix::{Matrix, add_to, by_rows};

pub fn forward(
    residual: &Matrix,
    branch: Option<&Matrix>,
    scale: &Matrix,
    shift: Option<&Matrix>,
    how: Normalizing,
) -> [Matrix; 2] {
    let residuals = residual.view();
    let scale = scale.values();
    let zeros = vec![0.0; scale.len()];
    let shift = shift.map_or(&zeros[..], Matrix::values);
    let normalize = {
        #[inline(always)]
        |sum: &[f32], output: &mut [f32]| {
            standardize(sum, output, how);
            for (output, (scale, shift)) in output.iter_mut().zip(scale.iter().zip(shift)) {
                *output = output.mul_add(*scale, *shift);
            }
        }
    };
    let Some(branch) = branch.map(Matrix::view) else {
        let ([output], []) = by_rows(
            residuals.shape,
            #[inline(always)]
            |row, [output], []| normalize(residuals.row(row), output),
        );
        return [output, residual.clone()];
    };
    let (outputs, []) = by_rows(
        residuals.shape,
        #[inline(always)]
        |row, [output, sum], []| {
            sum.copy_from_slice(branch.row(row));
            how.dropout.apply(row * sum.len(), sum);
            add_to(sum, residuals.row(row));
            normalize(sum, output);
        },
    );
    outputs
}

pub fn backward(
    sum: &Matrix,
    scale: &Matrix,
    gradient: &Matrix,
    passing_by: Option<&Matrix>,
    how: Normalizing,
) -> NormGradients<Matrix> {
    let sum = sum.view();
    let scales = scale.values();
    let gradient = gradient.view();
    let passing_by = passing_by.map(Matrix::view);
    let ([residual, branch], [scale, shift, bias]) = by_rows(
        sum.shape,
        #[inline(always)]
        |row, [grad_sum, grad_branch], [grad_scale, grad_shift, grad_bias]| {
            let gradient = gradient.row(row);
            let unit = &mut *grad_branch;
            let count = scales.len() as f32;
            let inverse_spread = standardize(sum.row(row), unit, how);
            add_to(grad_shift, gradient);
            for (grad_scale, (gradient, unit)) in grad_scale.iter_mut().zip(gradient.iter().zip(&*unit)) {
                *grad_scale = gradient.mul_add(*unit, *grad_scale);
            }
            for (grad_unit, (gradient, scale)) in grad_sum.iter_mut().zip(gradient.iter().zip(scales)) {
                *grad_unit = gradient * scale;
            }
            let mean = if how.is_rms { 0.0 } else { sum_of(grad_sum, unit, |grad_unit, _| grad_unit) / count };
            let lean = sum_of(grad_sum, unit, |grad_unit, unit| grad_unit * unit) / count;
            for (found, unit) in grad_sum.iter_mut().zip(&*unit) {
                *found = (*found - mean - unit * lean) * inverse_spread;
            }
            if let Some(passing_by) = passing_by {
                add_to(grad_sum, passing_by.row(row));
            }
            grad_branch.copy_from_slice(grad_sum);
            how.dropout.apply(row * scales.len(), grad_branch);
            add_to(grad_bias, grad_branch);
        },
    );
    NormGradients { residual, branch, scale, shift, bias }
}

/// Writes the values with variance 1 and, under a layer norm, mean 0. It returns what they were multiplied by.
#[inline(always)]
fn standardize(values: &[f32], unit: &mut [f32], how: Normalizing) -> f32 {
    let count = values.len() as f32;
    let mean = if how.is_rms { 0.0 } else { sum_of(values, values, |value, _| value) / count };
    let variance = sum_of(values, values, |value, _| (value - mean) * (value - mean)) / count;
    // Overflow must show as NaN, where it would give zeros.
    let inverse_spread = 1.0 / (variance + how.epsilon).sqrt() + 0.0 * variance;
    for (unit, value) in unit.iter_mut().zip(values) {
        *unit = (value - mean) * inverse_spread;
    }
    inverse_spread
}
