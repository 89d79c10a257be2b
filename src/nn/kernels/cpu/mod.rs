//! The engine for processors, which both back ends use. It reads their tensors where they lie.

pub mod adamw;
mod attention;
mod log_probs;
mod math;
mod matrix;
mod norm;
pub(super) mod product;
mod tiles;

pub use matrix::{Matrix, View};
use matrix::{add_to, by_rows};
pub use product::Start;

use super::dropout::Dropout;
use super::engine::{
    AttentionBackward, AttentionConfig, Engine, LogitsBackward, NormConfig, NormGradients,
};
use crate::nn::Activation;

#[derive(Clone, Copy)]
pub struct Cpu {
    /// The matrix product of dense layers.
    pub product: fn(View<'_>, View<'_>, Start<'_>) -> Vec<f32>,
}

impl Cpu {
    pub const F32: Self = Self {
        product: product::product,
    };

    fn multiply(self, left: View<'_>, right: View<'_>, start: Start<'_>) -> Matrix {
        Matrix::new((self.product)(left, right, start), right.shape[1])
    }
}

impl Engine for Cpu {
    type Matrix = Matrix;

    fn autocast(self, matrix: &Matrix) -> Matrix {
        matrix.clone()
    }

    fn columns(self, matrix: &Matrix) -> usize {
        matrix.columns
    }

    fn reshaped(self, matrix: &Matrix, columns: usize) -> Matrix {
        let mut reshaped = matrix.clone();
        reshaped.columns = columns;
        reshaped
    }

    fn take_rows(self, table: &Matrix, rows: &[usize]) -> Matrix {
        let shape = [rows.len(), table.columns];
        let table = table.view();
        let ([taken], []) = by_rows(shape, |row, [taken], []| {
            taken.copy_from_slice(table.row(rows[row]))
        });
        taken
    }

    fn scatter_add_rows(self, table: &Matrix, rows: &[usize], gradient: &Matrix) -> Matrix {
        let mut sums = vec![0.0; table.values().len()];
        let columns = table.columns;
        for (row, terms) in rows.iter().zip(gradient.values().chunks(columns)) {
            add_to(&mut sums[row * columns..][..columns], terms);
        }
        Matrix::new(sums, columns)
    }

    fn add(self, left: &Matrix, right: &Matrix) -> Matrix {
        let left = left.view();
        let right = right.view();
        let ([sum], []) = by_rows(
            left.shape,
            #[inline(always)]
            |row, [sum], []| {
                sum.copy_from_slice(left.row(row));
                add_to(sum, right.row(row));
            },
        );
        sum
    }

    fn column_sums(self, matrix: &Matrix) -> Matrix {
        let matrix = matrix.view();
        let ([], [sums]) = by_rows(
            matrix.shape,
            #[inline(always)]
            |row, [], [sums]| add_to(sums, matrix.row(row)),
        );
        sums
    }

    fn dropout(self, matrix: &Matrix, dropout: Dropout) -> Matrix {
        if dropout.rate() == 0.0 {
            return matrix.clone();
        }
        let matrix = matrix.view();
        let ([kept], []) = by_rows(
            matrix.shape,
            #[inline(always)]
            |row, [kept], []| {
                kept.copy_from_slice(matrix.row(row));
                dropout.apply(row * kept.len(), kept);
            },
        );
        kept
    }

    fn linear(self, input: &Matrix, weight: &Matrix, bias: Option<&Matrix>) -> Matrix {
        let start = bias.map_or(Start::Zero, |bias| Start::EachRow(bias.values()));
        self.multiply(input.view(), weight.view().transposed(), start)
    }

    fn input_gradient(self, gradient: &Matrix, weight: &Matrix, onto: Option<Matrix>) -> Matrix {
        self.multiply(
            gradient.view(),
            weight.view(),
            onto.map_or(Start::Zero, |onto| Start::Matrix(onto.into_values())),
        )
    }

    fn weight_gradient(self, gradient: &Matrix, input: &Matrix) -> Matrix {
        self.multiply(gradient.view().transposed(), input.view(), Start::Zero)
    }

    fn rotate(self, matrix: &Matrix, angles: &Matrix, inverse: bool) -> Matrix {
        let matrix = matrix.view();
        let angles = angles.view();
        let sign = if inverse { -1.0 } else { 1.0 };
        let half = angles.shape[1] / 2;
        let ([rotated], []) = by_rows(
            matrix.shape,
            #[inline(always)]
            |row, [rotated], []| {
                let (cos, sin) = angles.row(row).split_at(half);
                for (rotated, head) in rotated
                    .chunks_mut(2 * half)
                    .zip(matrix.row(row).chunks(2 * half))
                {
                    let (new_x, new_y) = rotated.split_at_mut(half);
                    let (x, y) = head.split_at(half);
                    let pairs = new_x.iter_mut().zip(new_y).zip(x.iter().zip(y));
                    for (((new_x, new_y), (&x, &y)), (&cos, &sin)) in pairs.zip(cos.iter().zip(sin))
                    {
                        *new_x = x * cos - y * sin * sign;
                        *new_y = y * cos + x * sin * sign;
                    }
                }
            },
        );
        rotated
    }

    fn attend(
        self,
        projected: [Matrix; 3],
        config: &AttentionConfig,
    ) -> (Matrix, AttentionBackward<Matrix>) {
        let context = attention::forward(&projected, config);
        let config = config.clone();
        (
            context,
            Box::new(move |gradient| attention::backward(&projected, gradient, &config)),
        )
    }

    fn activate(self, input: &Matrix, activation: Activation) -> Matrix {
        let input = input.view();
        let ([output], []) = by_rows(
            input.shape,
            #[inline(always)]
            |row, [output], []| {
                math::activate(
                    activation,
                    input.row(row),
                    output.iter_mut(),
                    |output, [value, _]| *output = value,
                );
            },
        );
        output
    }

    fn activate_backward(
        self,
        input: &Matrix,
        gradient: &Matrix,
        activation: Activation,
    ) -> [Matrix; 3] {
        let input = input.view();
        let gradient = gradient.view();
        let ([output, grad_input], [sums]) = by_rows(
            input.shape,
            #[inline(always)]
            |row, [outputs, grad_input], [sums]| {
                let places = outputs
                    .iter_mut()
                    .zip(grad_input.iter_mut())
                    .zip(gradient.row(row));
                math::activate(
                    activation,
                    input.row(row),
                    places,
                    |((output, grad_input), &gradient), [value, slope]| {
                        *output = value;
                        *grad_input = gradient * slope;
                    },
                );
                add_to(sums, grad_input);
            },
        );
        [output, grad_input, sums]
    }

    fn gate(self, gate: &Matrix, up: &Matrix, activation: Activation) -> Matrix {
        let gates = gate.view();
        let factors = up.view();
        let ([output], []) = by_rows(
            gates.shape,
            #[inline(always)]
            |row, [output], []| {
                let places = output.iter_mut().zip(factors.row(row));
                math::activate(
                    activation,
                    gates.row(row),
                    places,
                    |(output, factor), [value, _]| {
                        *output = value * factor;
                    },
                );
            },
        );
        output
    }

    fn gate_backward(
        self,
        gate: &Matrix,
        up: &Matrix,
        gradient: &Matrix,
        activation: Activation,
    ) -> [Matrix; 3] {
        let [gates, factors, gradient] = [gate, up, gradient].map(Matrix::view);
        let (grad_input, []) = by_rows(
            gates.shape,
            #[inline(always)]
            |row, [outputs, grad_gates, grad_factors], []| {
                let places = outputs.iter_mut().zip(grad_gates.iter_mut());
                math::activate(
                    activation,
                    gates.row(row),
                    places,
                    |(output, grad_gate), [value, slope]| {
                        *output = value;
                        *grad_gate = slope;
                    },
                );
                let places = outputs.iter_mut().zip(grad_gates).zip(grad_factors);
                for (((output, grad_gate), grad_factor), (&factor, &gradient)) in
                    places.zip(factors.row(row).iter().zip(gradient.row(row)))
                {
                    let activated = *output;
                    *grad_gate = *grad_gate * factor * gradient;
                    *grad_factor = activated * gradient;
                    *output = activated * factor;
                }
            },
        );
        grad_input
    }

    fn normalize(
        self,
        residual: &Matrix,
        branch: Option<&Matrix>,
        scale: &Matrix,
        shift: Option<&Matrix>,
        config: NormConfig,
    ) -> [Matrix; 2] {
        norm::forward(residual, branch, scale, shift, config)
    }

    fn normalize_backward(
        self,
        sum: &Matrix,
        scale: &Matrix,
        gradient: &Matrix,
        grad_residual: Option<&Matrix>,
        config: NormConfig,
    ) -> NormGradients<Matrix> {
        norm::backward(sum, scale, gradient, grad_residual, config)
    }

    fn log_probs(self, logits: Matrix, targets: &[usize]) -> (Matrix, LogitsBackward<Matrix>) {
        log_probs::forward(logits, targets)
    }
}
