//! Dropout, residual and norm in one pass.

use super::super::engine::{NormGradients, Normalizing};
use super::math::sum_of;
use super::matrix::{Matrix, add_to, by_rows};

pub fn forward(
    (residual, branch): (&Matrix, Option<&Matrix>),
    (scale, shift): (&Matrix, Option<&Matrix>),
    how: Normalizing,
) -> [Matrix; 2] {
    let (residuals, scale, zeros) = (residual.view(), scale.values(), vec![0.0; scale.columns]);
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
    (gradient, passing_by): (&Matrix, Option<&Matrix>),
    how: Normalizing,
) -> NormGradients<Matrix> {
    let (sum, scales, gradient, passing_by) =
        (sum.view(), scale.values(), gradient.view(), passing_by.map(Matrix::view));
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
            let mean = if how.is_rms { 0.0 } else { sum_of(of_sum, unit, |of_unit, _| of_unit) / count };
            let lean = sum_of(of_sum, unit, |of_unit, unit| of_unit * unit) / count;
            for (found, unit) in of_sum.iter_mut().zip(&*unit) {
                *found = (*found - mean - unit * lean) * inverse_spread;
            }
            if let Some(passing_by) = passing_by {
                add_to(of_sum, passing_by.row(row));
            }
            of_branch.copy_from_slice(of_sum);
            how.dropout.apply(row * scales.len(), of_branch);
            add_to(of_bias, of_branch);
        },
    );
    NormGradients { residual, branch, scale, shift, bias }
}

/// Writes the values with spread 1 and, under a layer norm, mean 0. It returns what they were multiplied by.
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
