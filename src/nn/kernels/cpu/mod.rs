//! The engine for processors, which both back ends use. It reads their tensors where they lie.

pub mod adamw;
mod attention;
mod math;
mod matrix;
mod norm;
mod product;
mod tiles;

pub use matrix::{Matrix, View};
use matrix::{add_to, by_rows};
pub use product::Start;

use super::dropout::Dropout;
use super::engine::{Attending, AttentionBack, Engine, NormGradients, Normalizing};
use crate::nn::layers::Activation;

#[derive(Clone, Copy)]
pub struct Cpu {
    /// The matrix product of dense layers.
    pub product: fn(View<'_>, View<'_>, Start<'_>) -> Vec<f32>,
}

impl Cpu {
    pub const F32: Self = Self { product: product::product };

    fn multiply(self, left: View<'_>, right: View<'_>, start: Start<'_>) -> Matrix {
        Matrix::new((self.product)(left, right, start), right.shape[1])
    }
}

impl Engine for Cpu {
    type Matrix = Matrix;

    fn working(self, matrix: &Matrix) -> Matrix {
        matrix.clone()
    }

    fn take_rows(self, table: &Matrix, rows: &[usize]) -> Matrix {
        let (table, shape) = (table.view(), [rows.len(), table.columns]);
        let ([taken], []) = by_rows(shape, |row, [taken], []| taken.copy_from_slice(table.row(rows[row])));
        taken
    }

    fn spread_rows(self, table: &Matrix, rows: &[usize], gradient: &Matrix) -> Matrix {
        let (mut sums, columns) = (vec![0.0; table.values().len()], table.columns);
        for (row, terms) in rows.iter().zip(gradient.values().chunks(columns)) {
            add_to(&mut sums[row * columns..][..columns], terms);
        }
        Matrix::new(sums, columns)
    }

    fn add(self, left: &Matrix, right: &Matrix) -> Matrix {
        let (left, right) = (left.view(), right.view());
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

    fn dense(self, input: &Matrix, weight: &Matrix, bias: &Matrix) -> Matrix {
        self.multiply(input.view(), weight.view().transposed(), Start::EachRow(bias.values()))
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

    fn attend(self, projected: [Matrix; 3], how: &Attending) -> (Matrix, AttentionBack<Matrix>) {
        let (context, how) = (attention::forward(&projected, how), how.clone());
        (context, Box::new(move |gradient| attention::backward(&projected, gradient, &how)))
    }

    fn activate(self, input: &Matrix, activation: Activation) -> Matrix {
        let input = input.view();
        let ([output], []) = by_rows(
            input.shape,
            #[inline(always)]
            |row, [output], []| {
                math::activate(activation, input.row(row), output.iter_mut(), |output, [value, _]| *output = value);
            },
        );
        output
    }

    fn activate_back(self, input: &Matrix, gradient: &Matrix, activation: Activation) -> [Matrix; 3] {
        let (input, gradient) = (input.view(), gradient.view());
        let ([output, found], [sums]) = by_rows(
            input.shape,
            #[inline(always)]
            |row, [outputs, found], [sums]| {
                let places = outputs.iter_mut().zip(found.iter_mut()).zip(gradient.row(row));
                math::activate(activation, input.row(row), places, |((output, found), gradient), [value, slope]| {
                    (*output, *found) = (value, gradient * slope);
                });
                add_to(sums, found);
            },
        );
        [output, found, sums]
    }

    fn normalize(self, terms: [&Matrix; 2], weights: [&Matrix; 2], how: Normalizing) -> [Matrix; 2] {
        norm::forward(terms, weights, how)
    }

    fn normalize_back(
        self,
        sum: &Matrix,
        scale: &Matrix,
        gradient: &Matrix,
        how: Normalizing,
    ) -> NormGradients<Matrix> {
        norm::backward(sum, scale, gradient, how)
    }
}
