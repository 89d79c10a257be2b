//! The log-softmax of wide rows, at one place in each.

use rayon::prelude::*;

use super::super::engine::LogitsBack;
use super::math::{exp, largest, sum_of, vectorized};
use super::matrix::Matrix;

pub fn forward(logits: Matrix, targets: &[usize]) -> (Matrix, LogitsBack<Matrix>) {
    let columns = logits.columns;
    let targets = targets.to_vec();
    let mut odds = logits.into_values();
    let of_row = |(row, &target): (&mut [f32], &usize)| {
        let logit = row[target];
        let mut top = 0.0;
        let mut sum = 0.0;
        vectorized(
            #[inline(always)]
            || {
                top = largest(row);
                for logit in row.iter_mut() {
                    *logit = exp(*logit - top);
                }
                sum = sum_of(row, row, |odds, _| odds);
            },
        );
        (logit - top - sum.ln(), sum)
    };
    let (log_probs, sums): (Vec<_>, Vec<_>) = odds.par_chunks_mut(columns).zip(&targets).map(of_row).unzip();
    let back = move |gradient: &Matrix| {
        let rows = (odds.par_chunks_mut(columns), &targets, &sums, gradient.values());
        rows.into_par_iter().for_each(|(row, &target, sum, gradient)| {
            let factor = -gradient / sum;
            row.iter_mut().for_each(|odds| *odds *= factor);
            row[target] += gradient;
        });
        Matrix::new(odds, columns)
    };
    (Matrix::new(log_probs, 1), Box::new(back))
}
