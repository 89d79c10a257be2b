//! The interval of a difference in accuracy, when questions share passages and seeds differ.
//!
//! `docs/comparing.md` gives the formulas.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Spread;

pub(super) const ALPHA: f64 = 0.05;
/// The chance of detecting the smallest detectable difference.
const POWER: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Estimate {
    pub difference: f64,
    pub interval: [f64; 2],
    pub p: f64,
    pub detectable: f64,
}

/// For each seed, how many questions of each passage it gets right.
pub(super) type Tally = Vec<Vec<f64>>;

struct Side {
    accuracy: Spread,
    /// By passage: the mean over seeds of its share in the accuracy, less what its size leads one to expect.
    residuals: Vec<f64>,
    /// The variance of the mean over seeds.
    between_seeds: f64,
    /// The part of that which also shows between passages.
    counted_twice: f64,
}

impl Side {
    fn of(tally: &Tally, sizes: &[f64]) -> Self {
        let (seeds, questions) = (tally.len() as f64, sizes.iter().sum::<f64>());
        let accuracies: Vec<_> = tally.iter().map(|right| right.iter().sum::<f64>() / questions).collect();
        let (mut residuals, mut squares) = (Vec::with_capacity(sizes.len()), 0.0);
        for (passage, size) in sizes.iter().enumerate() {
            let by_seed =
                tally.iter().zip(&accuracies).map(|(right, accuracy)| (right[passage] - accuracy * size) / questions);
            let mean = by_seed.clone().sum::<f64>() / seeds;
            squares += by_seed.map(|residual| (residual - mean).powi(2)).sum::<f64>();
            residuals.push(mean);
        }
        let accuracy = Spread::of(accuracies).expect("an arm has a seed");
        let counted_twice = if seeds > 1.0 { squares / (seeds * (seeds - 1.0)) } else { 0.0 };
        Self { between_seeds: accuracy.sd.map_or(0.0, |sd| sd * sd / seeds), accuracy, residuals, counted_twice }
    }
}

/// `arm` minus `baseline`, on passages with `sizes` questions.
pub(super) fn estimate(baseline: &Tally, arm: &Tally, sizes: &[f64]) -> Estimate {
    let [a, b] = [baseline, arm].map(|tally| Side::of(tally, sizes));
    let (difference, passages) = (b.accuracy.mean - a.accuracy.mean, sizes.len() as f64);
    if sizes.len() < 2 {
        return Estimate { difference, interval: [-1.0, 1.0], p: 1.0, detectable: 1.0 };
    }
    let correction = passages / (passages - 1.0);
    let between_passages = correction * a.residuals.iter().zip(&b.residuals).map(|(a, b)| (b - a).powi(2)).sum::<f64>();
    let variance = (between_passages - correction * (a.counted_twice + b.counted_twice)).max(0.0)
        + a.between_seeds
        + b.between_seeds;
    // Seeds that tie in accuracy by luck can cancel every term, though they disagree passage by passage.
    let variance = if variance < 1e-20 { between_passages } else { variance };
    if variance < 1e-20 {
        return Estimate {
            difference,
            interval: [difference; 2],
            p: f64::from(difference.abs() < 1e-12),
            detectable: 0.0,
        };
    }
    let of_seeds = |side: &Side| side.between_seeds.powi(2) / (side.accuracy.seeds.max(2) - 1) as f64;
    let freedom = variance.powi(2) / (between_passages.powi(2) / (passages - 1.0) + of_seeds(&a) + of_seeds(&b));
    let (t, error) = (StudentsT::new(0.0, 1.0, freedom.max(1.0)).expect("it is 1 or more"), variance.sqrt());
    let margin = t.inverse_cdf(1.0 - ALPHA / 2.0) * error;
    Estimate {
        difference,
        interval: [(difference - margin).max(-1.0), (difference + margin).min(1.0)],
        p: 2.0 * t.sf(difference.abs() / error),
        detectable: (margin + t.inverse_cdf(POWER) * error).min(1.0),
    }
}

/// The interval of one arm's accuracy, which is its difference from an arm that is never right.
pub(super) fn of_accuracy(arm: &Tally, sizes: &[f64]) -> Estimate {
    let estimate = estimate(&vec![vec![0.0; sizes.len()]], arm, sizes);
    Estimate { interval: estimate.interval.map(|end| end.max(0.0)), ..estimate }
}

/// Holm's correction, in the order given.
pub(super) fn holm(ps: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..ps.len()).collect();
    order.sort_by(|&a, &b| ps[a].total_cmp(&ps[b]));
    let (mut corrected, mut floor) = (vec![0.0; ps.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        floor = floor.max(ps[index] * (ps.len() - rank) as f64);
        corrected[index] = floor.min(1.0);
    }
    corrected
}

#[cfg(test)]
mod tests;
