//! Dropout, residual and norm in one pass.

use super::super::engine::{NormConfig, NormGradients};
use super::math::sum_by;
use super::matrix::{Matrix, add_to, by_rows};

pub fn forward(
    residual: &Matrix,
    branch: Option<&Matrix>,
    scale: &Matrix,
    shift: Option<&Matrix>,
    config: NormConfig,
) -> [Matrix; 2] {
    let residuals = residual.view();
    let scale = scale.values();
    let zeros = vec![0.0; scale.len()];
    let shift = shift.map_or(&zeros[..], Matrix::values);
    let normalize = {
        #[inline(always)]
        |sum: &[f32], output: &mut [f32]| {
            standardize(sum, output, config);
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
            config.dropout.apply(row * sum.len(), sum);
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
    grad_residual: Option<&Matrix>,
    config: NormConfig,
) -> NormGradients<Matrix> {
    let sum = sum.view();
    let scales = scale.values();
    let gradient = gradient.view();
    let grad_residual = grad_residual.map(Matrix::view);
    let ([residual, branch], [scale, shift, bias]) = by_rows(
        sum.shape,
        #[inline(always)]
        |row, [grad_sum, grad_branch], [grad_scale, grad_shift, grad_bias]| {
            let gradient = gradient.row(row);
            let normalized = &mut *grad_branch;
            let count = scales.len() as f32;
            let rstd = standardize(sum.row(row), normalized, config);
            add_to(grad_shift, gradient);
            for (grad_scale, (gradient, normalized)) in
                grad_scale.iter_mut().zip(gradient.iter().zip(&*normalized))
            {
                *grad_scale = gradient.mul_add(*normalized, *grad_scale);
            }
            for (grad_normalized, (gradient, scale)) in
                grad_sum.iter_mut().zip(gradient.iter().zip(scales))
            {
                *grad_normalized = gradient * scale;
            }
            let mean = if config.is_rms {
                0.0
            } else {
                sum_by(grad_sum, normalized, |grad_normalized, _| grad_normalized) / count
            };
            let projection = sum_by(grad_sum, normalized, |grad_normalized, normalized| {
                grad_normalized * normalized
            }) / count;
            for (grad_input, normalized) in grad_sum.iter_mut().zip(&*normalized) {
                *grad_input = (*grad_input - mean - normalized * projection) * rstd;
            }
            if let Some(grad_residual) = grad_residual {
                add_to(grad_sum, grad_residual.row(row));
            }
            grad_branch.copy_from_slice(grad_sum);
            config.dropout.apply(row * scales.len(), grad_branch);
            add_to(grad_bias, grad_branch);
        },
    );
    NormGradients {
        residual,
        branch,
        scale,
        shift,
        bias,
    }
}

/// Writes the values with variance 1 and, under a layer norm, mean 0. It returns what they were multiplied by.
#[inline(always)]
fn standardize(values: &[f32], normalized: &mut [f32], config: NormConfig) -> f32 {
    let count = values.len() as f32;
    let mean = if config.is_rms {
        0.0
    } else {
        sum_by(values, values, |value, _| value) / count
    };
    let variance = sum_by(values, values, |value, _| (value - mean) * (value - mean)) / count;
    // Overflow must show as NaN, where it would give zeros.
    let rstd = 1.0 / (variance + config.epsilon).sqrt() + 0.0 * variance;
    for (normalized, value) in normalized.iter_mut().zip(values) {
        *normalized = (value - mean) * rstd;
    }
    rstd
}
