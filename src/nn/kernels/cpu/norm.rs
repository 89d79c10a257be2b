//! Dropout, residual and layer norm in one pass.

use super::super::engine::{NormGradients, Normalizing};
use super::math::sum_of;
use super::matrix::{Matrix, add_to, by_rows};

pub fn forward(terms: [&Matrix; 2], weights: [&Matrix; 2], how: Normalizing) -> [Matrix; 2] {
    let ([residual, branch], [scale, shift]) = (terms.map(Matrix::view), weights.map(Matrix::values));
    let (outputs, []) = by_rows(
        residual.shape,
        #[inline(always)]
        |row, [output, sum], []| {
            sum.copy_from_slice(branch.row(row));
            how.dropout.apply(row * sum.len(), sum);
            add_to(sum, residual.row(row));
            standardize(sum, output, how);
            for (output, (scale, shift)) in output.iter_mut().zip(scale.iter().zip(shift)) {
                *output = output.mul_add(*scale, *shift);
            }
        },
    );
    outputs
}

pub fn backward(sum: &Matrix, scale: &Matrix, gradient: &Matrix, how: Normalizing) -> NormGradients<Matrix> {
    let (sum, scales, gradient) = (sum.view(), scale.values(), gradient.view());
    let ([residual, branch], [scale, shift, bias]) = by_rows(
        sum.shape,
        #[inline(always)]
        |row, [of_sum, of_branch], [of_scale, of_shift, of_bias]| {
            let (gradient, unit, count) = (gradient.row(row), &mut *of_branch, scales.len() as f32);
            let inverse_spread = standardize(sum.row(row), unit, how);
            add_to(of_shift, gradient);
            for (of_scale, (gradient, unit)) in of_scale.iter_mut().zip(gradient.iter().zip(&*unit)) {
                *of_scale = gradient.mul_add(*unit, *of_scale);
            }
            for (of_unit, (gradient, scale)) in of_sum.iter_mut().zip(gradient.iter().zip(scales)) {
                *of_unit = gradient * scale;
            }
            let mean = sum_of(of_sum, unit, |of_unit, _| of_unit) / count;
            let lean = sum_of(of_sum, unit, |of_unit, unit| of_unit * unit) / count;
            for (found, unit) in of_sum.iter_mut().zip(&*unit) {
                *found = (*found - mean - unit * lean) * inverse_spread;
            }
            of_branch.copy_from_slice(of_sum);
            how.dropout.apply(row * scales.len(), of_branch);
            add_to(of_bias, of_branch);
        },
    );
    NormGradients { residual, branch, scale, shift, bias }
}

/// Writes the values with mean 0 and spread 1, and returns what they were multiplied by.
#[inline(always)]
fn standardize(values: &[f32], unit: &mut [f32], how: Normalizing) -> f32 {
    let count = values.len() as f32;
    let mean = sum_of(values, values, |value, _| value) / count;
    let variance = sum_of(values, values, |value, _| (value - mean) * (value - mean)) / count;
    // Overflow must show as NaN, where it would give zeros.
    let inverse_spread = 1.0 / (variance + how.epsilon).sqrt() + 0.0 * variance;
    for (unit, value) in unit.iter_mut().zip(values) {
        *unit = (value - mean) * inverse_spread;
    }
    inverse_spread
}
