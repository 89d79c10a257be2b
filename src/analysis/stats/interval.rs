//! The interval of a difference in accuracy, when questions share passages and seeds differ.
//!
//! `docs/methods.md` gives the formulas.

use std::ops::Range;

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median};

use super::spread::Spread;

pub(crate) const ALPHA: f64 = 0.05;
/// The chance of detecting the smallest detectable difference.
const POWER: f64 = 0.8;
/// Five passages all favour one side by chance in 1 of 16 studies, which is more than `ALPHA`.
pub(crate) const MIN_DIFFERING: usize = 6;
/// (1.96 + 0.84)². A lead of fewer questions is not reliably found even if the arms agree on all others.
const MIN_DECIDING: f64 = 7.85;
const FEW_LARGE: Range<f64> = 1.5..10.0;
/// A variance below this is rounding.
pub(super) const NO_VARIANCE: f64 = 1e-20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub difference: f64,
    pub interval: [f64; 2],
    pub p: f64,
    pub detectable: f64,
    /// The passages on which the arms differ.
    pub differing: usize,
    /// Whether they get as many right on every passage, with every seed.
    pub is_tie: bool,
    /// None where the interval does not come from it.
    pub variance: Option<Variance>,
}

/// For each seed, how many questions of each passage it gets right.
pub(crate) type Tally = Vec<Vec<f64>>;

/// The variance of a difference, by its sources.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variance {
    between_passages: f64,
    passages: Passages,
    arms: [SeedVariance; 2],
}

#[derive(Clone, Copy, Debug)]
struct SeedVariance {
    seeds: f64,
    /// The variance of the mean over seeds.
    between_seeds: f64,
    /// The part of that which also shows between passages.
    counted_twice: f64,
}

/// What the interval needs of one arm, worked out once for all the arms that it meets.
pub(crate) struct Profile<'a> {
    pub accuracy: Spread,
    tally: &'a Tally,
    passages: Passages,
    /// By passage: the mean over seeds of its right answers.
    means: Vec<f64>,
    /// By passage: the mean over seeds of its share in the accuracy, less what its size leads one to expect.
    residuals: Vec<f64>,
    variance: SeedVariance,
}

/// What the interval needs of the passages' sizes.
#[derive(Clone, Copy, Debug)]
struct Passages {
    count: usize,
    questions: f64,
    effective: f64,
    /// The degrees of freedom of a variance between them.
    dof: f64,
}

/// A difference between two arms. Its `p` costs far less than its interval.
pub(crate) struct PairedTest {
    pub difference: f64,
    differing: usize,
    variance: Option<Variance>,
    passages: Passages,
}

impl<'a> Profile<'a> {
    /// On passages with `sizes` questions.
    pub fn new(tally: &'a Tally, sizes: &[f64]) -> Self {
        let seeds = tally.len() as f64;
        let questions: f64 = sizes.iter().sum();
        let accuracies: Vec<_> = tally
            .iter()
            .map(|right| right.iter().sum::<f64>() / questions)
            .collect();
        let mut residuals = Vec::with_capacity(sizes.len());
        let mut squares = 0.0;
        for (passage, size) in sizes.iter().enumerate() {
            // A large passage pulls the accuracy towards itself, which hides that much of its own residual.
            let scale = questions * (1.0 - size / questions).sqrt();
            let by_seed = tally
                .iter()
                .zip(&accuracies)
                .map(|(right, accuracy)| (right[passage] - accuracy * size) / scale);
            let mean = by_seed.clone().sum::<f64>() / seeds;
            squares += by_seed
                .map(|residual| (residual - mean).powi(2))
                .sum::<f64>();
            residuals.push(mean);
        }
        let accuracy = Spread::from_values(accuracies).expect("an arm has a seed");
        let variance = SeedVariance {
            seeds,
            between_seeds: accuracy.sd.map_or(0.0, |sd| sd * sd / seeds),
            counted_twice: if seeds > 1.0 {
                squares / (seeds * (seeds - 1.0))
            } else {
                0.0
            },
        };
        let mean = |passage: usize| tally.iter().map(|right| right[passage]).sum::<f64>() / seeds;
        Self {
            accuracy,
            tally,
            passages: Passages {
                count: sizes.len(),
                questions,
                effective: effective_passages(sizes),
                dof: passage_dof(sizes),
            },
            means: (0..sizes.len()).map(mean).collect(),
            residuals,
            variance,
        }
    }

    /// Of arms whose every pair is tested. Among many, some arm's few seeds agree by luck, and its pairs would then
    /// pass for clear. So no arm's seeds are taken to vary less than the median arm's.
    pub fn ranked(tallies: &'a [Tally], sizes: &[f64]) -> Vec<Self> {
        let mut arms: Vec<_> = tallies
            .par_iter()
            .map(|tally| Self::new(tally, sizes))
            .collect();
        let is_one_pair = arms.len() <= 2;
        let variances = arms.iter_mut().map(|arm| &mut arm.variance);
        let seeded: Vec<_> = variances.filter(|own| own.seeds > 1.0).collect();
        if seeded.len() > 1 && !is_one_pair {
            // Wilson and Hilferty's median of a sample variance, as a share of the true one.
            let median_share = |seeds: f64| (1.0 - 2.0 / (9.0 * (seeds - 1.0))).powi(3);
            let of_one_seed = seeded
                .iter()
                .map(|own| own.between_seeds * own.seeds / median_share(own.seeds));
            let typical = Data::new(Vec::from_iter(of_one_seed)).median();
            for own in seeded {
                own.between_seeds = own.between_seeds.max(typical / own.seeds);
            }
        }
        arms
    }

    /// This arm minus one on the same passages.
    pub fn minus(&self, baseline: &Self) -> PairedTest {
        let means = self.means.iter().zip(&baseline.means);
        PairedTest {
            difference: self.accuracy.mean - baseline.accuracy.mean,
            differing: means
                .filter(|&(own, other)| (own - other).abs() > 1e-9)
                .count(),
            // Seed noise says nothing where both arms are the same trials.
            variance: Variance::new(baseline, self).filter(|_| baseline.tally != self.tally),
            passages: self.passages,
        }
    }
}

impl Variance {
    /// None with one passage, or where every passage and seed shows the very same difference.
    fn new(a: &Profile<'_>, b: &Profile<'_>) -> Option<Self> {
        let variance = Self {
            between_passages: a
                .residuals
                .iter()
                .zip(&b.residuals)
                .map(|(a, b)| (b - a).powi(2))
                .sum(),
            passages: a.passages,
            arms: [a.variance, b.variance],
        };
        (a.passages.count > 1 && variance.total() > NO_VARIANCE).then_some(variance)
    }

    /// One tally varies as its difference from zeros does.
    fn alone(profile: &Profile<'_>, sizes: &[f64]) -> Option<Self> {
        let zeros = vec![vec![0.0; sizes.len()]];
        Self::new(&Profile::new(&zeros, sizes), profile)
    }

    fn counted_twice(&self) -> f64 {
        self.arms.iter().map(|arm| arm.counted_twice).sum()
    }

    pub fn total(&self) -> f64 {
        let between_seeds: f64 = self.arms.iter().map(|arm| arm.between_seeds).sum();
        self.between_passages + (between_seeds - self.counted_twice()).max(0.0)
    }

    /// The part that no number of seeds removes. It is a difference of two estimates, and so is taken to be no less than
    /// the standard error of the larger.
    pub fn passage_part(&self) -> f64 {
        let standard_error = self.between_passages * (2.0 / self.passages.dof).sqrt().min(1.0);
        (self.between_passages - self.counted_twice()).max(standard_error)
    }

    /// What to expect if both arms had this many seeds, which may be infinitely many.
    pub fn with_seeds(&self, seeds: f64) -> Self {
        let arms = self.arms.map(|arm| SeedVariance {
            seeds,
            between_seeds: arm.between_seeds * arm.seeds / seeds,
            counted_twice: arm.counted_twice * arm.seeds / seeds,
        });
        let scaled = Self { arms, ..*self };
        let remaining = scaled.counted_twice() / self.counted_twice().max(NO_VARIANCE);
        let between_passages =
            self.passage_part() + (self.between_passages - self.passage_part()) * remaining;
        Self {
            between_passages,
            ..scaled
        }
    }

    fn distribution(&self) -> StudentsT {
        let from_passages = self.between_passages.powi(2) / self.passages.dof;
        let from_seeds: f64 = self
            .arms
            .iter()
            .map(|arm| arm.between_seeds.powi(2) / (arm.seeds - 1.0).max(1.0))
            .sum();
        let dof = self.total().powi(2) / (from_passages + from_seeds);
        // Where one passage holds nearly everything, no number of seeds makes up for it.
        let dof = if self.passages.effective < 2.0 {
            1.0
        } else {
            dof.max(1.0)
        };
        StudentsT::new(0.0, 1.0, dof).expect("it is 1 or more")
    }

    fn margin(&self) -> f64 {
        self.distribution().inverse_cdf(1.0 - ALPHA / 2.0) * self.total().sqrt()
    }

    pub fn detectable(&self) -> f64 {
        let detectable =
            self.margin() + self.distribution().inverse_cdf(POWER) * self.total().sqrt();
        detectable
            .max(MIN_DECIDING / self.passages.questions)
            .min(1.0)
    }
}

/// How many passages of equal size would tell as much.
pub(crate) fn effective_passages(sizes: &[f64]) -> f64 {
    sizes.iter().sum::<f64>().powi(2) / sizes.iter().map(|size| size * size).sum::<f64>()
}

/// A passage's variance can grow with the square of its size, so a few large ones among many small ones supply nearly
/// all of it, and only they count. A lone large one is already weighted up by its leverage.
fn passage_dof(sizes: &[f64]) -> f64 {
    let large = effective_passages(&sizes.iter().map(|size| size * size).collect::<Vec<_>>());
    let dof = (effective_passages(sizes) - 1.0).max(1.0);
    if FEW_LARGE.contains(&large) {
        dof.min(large)
    } else {
        dof
    }
}

/// The share of all passages that could be of quite another kind, with none of them drawn.
fn unseen_share(passages: Passages) -> f64 {
    1.0 - (ALPHA / 2.0).powf(1.0 / passages.effective)
}

/// `centre ± margin` between `lowest` and 1, and at least as wide as if a share of the passages lay at either limit.
fn interval(centre: f64, margin: f64, unseen: f64, lowest: f64) -> [f64; 2] {
    let low = centre - margin.max(unseen * (centre - lowest));
    let high = centre + margin.max(unseen * (1.0 - centre));
    [low.max(lowest), high.min(1.0)]
}

impl PairedTest {
    pub fn p(&self) -> f64 {
        let distance = self.difference.abs();
        let p = match self.variance {
            Some(variance) => {
                2.0 * variance
                    .distribution()
                    .sf(distance / variance.total().sqrt())
            }
            None => 2.0 * (1.0 + distance).powf(-self.passages.effective),
        };
        p.max(2_f64.powf(1.0 - self.differing as f64)).min(1.0)
    }

    pub fn estimate(&self) -> Estimate {
        let &Self {
            difference,
            differing,
            variance,
            passages,
        } = self;
        // Without a variance to trust, only the number of passages bounds the difference.
        let trusted = variance.filter(|_| differing >= MIN_DIFFERING);
        let unseen = if trusted.is_some() {
            0.0
        } else {
            unseen_share(passages)
        };
        let [low, high] = interval(
            difference,
            variance.map_or(0.0, |variance| variance.margin()),
            unseen,
            -1.0,
        );
        let detectable = match trusted {
            Some(variance) => variance.detectable(),
            None if passages.count < MIN_DIFFERING => 1.0,
            None => variance
                .map_or(0.0, |variance| variance.detectable())
                .max(unseen / (1.0 - unseen))
                .min(1.0),
        };
        Estimate {
            difference,
            interval: if differing < MIN_DIFFERING {
                [low.min(0.0), high.max(0.0)]
            } else {
                [low, high]
            },
            p: self.p(),
            detectable,
            differing,
            is_tie: differing == 0 && variance.is_none(),
            variance: trusted,
        }
    }
}

/// `arm` minus `baseline`, on passages with `sizes` questions.
pub(crate) fn estimate_difference(baseline: &Tally, arm: &Tally, sizes: &[f64]) -> Estimate {
    let [baseline, arm] = [baseline, arm].map(|tally| Profile::new(tally, sizes));
    arm.minus(&baseline).estimate()
}

/// For arms that share their models seed by seed, as an ensemble and its member do. A seed's luck is then in both, and
/// only the differences vary.
pub(crate) fn estimate_difference_by_seed(
    baseline: &Tally,
    arm: &Tally,
    sizes: &[f64],
) -> Estimate {
    let of_seed = |(baseline, arm): (&Vec<f64>, &Vec<f64>)| {
        arm.iter().zip(baseline).map(|(b, a)| b - a).collect()
    };
    let differences = baseline.iter().zip(arm).map(of_seed).collect();
    let [baseline, arm, differences] =
        [baseline, arm, &differences].map(|tally| Profile::new(tally, sizes));
    let test = PairedTest {
        variance: Variance::alone(&differences, sizes),
        ..arm.minus(&baseline)
    };
    test.estimate()
}

pub(crate) fn accuracy_interval(arm: &Tally, sizes: &[f64]) -> [f64; 2] {
    let arm = Profile::new(arm, sizes);
    let margin = Variance::alone(&arm, sizes).map_or(0.0, |variance| variance.margin());
    interval(arm.accuracy.mean, margin, unseen_share(arm.passages), 0.0)
}

#[cfg(test)]
mod tests;
