//! The gradients' norm, and AdamW in one pass.

use rayon::prelude::*;

use super::super::AdamStep;
use super::math::{sum_by, vectorized};

/// Values in one task.
const RUN: usize = 1 << 14;
/// The moments of a word that is never seen again decay without end, and subnormal numbers are slow.
const NEGLIGIBLE: f32 = 1e-34;

pub fn sum_of_squares(values: &[f32]) -> f64 {
    let of_run = |run: &[f32]| f64::from(sum_by(run, run, |value, _| value * value));
    values
        .par_chunks(RUN)
        .map(of_run)
        .collect::<Vec<_>>()
        .into_iter()
        .sum()
}

/// `state` is the weights and their two moments. Clipping divides the gradients by `divisor`.
pub fn step(
    state: [&mut [f32]; 3],
    gradients: &[f32],
    step: AdamStep,
    learning_rate: f64,
    decay: f64,
    divisor: f64,
) {
    let [first_bias, second_bias] = step.biases();
    let [kept, rate, unbias, share, epsilon] = [
        1.0 - learning_rate * decay,
        learning_rate / first_bias,
        1.0 / second_bias.sqrt(),
        1.0 / divisor,
        step.epsilon,
    ]
    .map(|setting| setting as f32);
    let old = step.betas.map(|beta| beta as f32);
    let new = step.betas.map(|beta| (1.0 - beta) as f32);
    let [weights, firsts, seconds] = state.map(|values| values.par_chunks_mut(RUN));
    (weights, firsts, seconds, gradients.par_chunks(RUN))
        .into_par_iter()
        .for_each(|(weights, firsts, seconds, run)| {
            vectorized(
                #[inline(always)]
                || {
                    let flush = |moment: f32| {
                        if moment.abs() < NEGLIGIBLE {
                            0.0
                        } else {
                            moment
                        }
                    };
                    for ((weight, gradient), (first, second)) in weights
                        .iter_mut()
                        .zip(run)
                        .zip(firsts.iter_mut().zip(seconds.iter_mut()))
                    {
                        let gradient = gradient * share;
                        *first = flush(*first * old[0] + gradient * new[0]);
                        *second = flush(*second * old[1] + gradient * gradient * new[1]);
                        *weight =
                            *weight * kept - *first / (second.sqrt() * unbias + epsilon) * rate;
                    }
                },
            );
        });
}
