//! The log-softmax of wide rows, at one place in each.

use rayon::prelude::*;

use super::super::engine::LogitsBackward;
use super::math::{exp, largest, sum_by, vectorized};
use super::matrix::Matrix;

pub fn forward(logits: Matrix, targets: &[usize]) -> (Matrix, LogitsBackward<Matrix>) {
    let columns = logits.columns;
    let targets = targets.to_vec();
    let mut exps = logits.into_values();
    let log_softmax = |(row, &target): (&mut [f32], &usize)| {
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
                sum = sum_by(row, row, |exps, _| exps);
            },
        );
        (logit - top - sum.ln(), sum)
    };
    let (log_probs, sums): (Vec<_>, Vec<_>) = exps
        .par_chunks_mut(columns)
        .zip(&targets)
        .map(log_softmax)
        .unzip();
    let backward = move |gradient: &Matrix| {
        let rows = (
            exps.par_chunks_mut(columns),
            &targets,
            &sums,
            gradient.values(),
        );
        rows.into_par_iter()
            .for_each(|(row, &target, sum, gradient)| {
                let factor = -gradient / sum;
                row.iter_mut().for_each(|exps| *exps *= factor);
                row[target] += gradient;
            });
        Matrix::new(exps, columns)
    };
    (Matrix::new(log_probs, 1), Box::new(backward))
}
