//! Seeded studies whose truth is known. With `--nocapture`, these tests print the figures of `docs/methods.md`.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::interval::NO_VARIANCE;
use super::*;
use crate::Seed;

/// Standard deviations of what is added to an arm's chance of a right answer.
#[derive(Clone, Copy)]
struct Noise {
    /// The same for all of an arm's seeds, and for all questions on a passage.
    passage: f64,
    /// The same for all questions.
    seed: f64,
    /// The share of questions that each seed answers by its own luck, and not by the luck that all share.
    question: f64,
}

const PASSAGES: Noise = Noise {
    passage: 0.2,
    seed: 0.002,
    question: 0.05,
};
const QUESTIONS: Noise = Noise {
    passage: 0.02,
    seed: 0.002,
    question: 0.6,
};
const SEEDS: Noise = Noise {
    passage: 0.02,
    seed: 0.015,
    question: 0.05,
};
const SOURCES: [Noise; 3] = [PASSAGES, QUESTIONS, SEEDS];

/// Each run is a number of passages, and the questions on each.
fn shape(runs: &[(usize, usize)]) -> Vec<f64> {
    runs.iter()
        .flat_map(|&(passages, questions)| vec![questions as f64; passages])
        .collect()
}

fn even() -> Vec<f64> {
    shape(&[(135, 5)])
}

fn normal(random: &mut impl Rng) -> f64 {
    random.sample(StandardNormal)
}

/// Questions, and the luck with them that all arms share.
struct Dataset<'a> {
    sizes: &'a [f64],
    ease: Vec<f64>,
    luck: Vec<Vec<f64>>,
}

impl<'a> Dataset<'a> {
    fn draw(sizes: &'a [f64], random: &mut impl Rng) -> Self {
        let ease = sizes
            .iter()
            .map(|_| random.random_range(0.45..0.75))
            .collect();
        let luck = sizes
            .iter()
            .map(|&size| (0..size as usize).map(|_| random.random()).collect())
            .collect();
        Self { sizes, ease, luck }
    }

    /// One arm, whose seeds are lucky by `shifts`.
    fn evaluate(&self, noise: Noise, shifts: &[f64], random: &mut impl Rng) -> Tally {
        let chances: Vec<_> = self
            .ease
            .iter()
            .map(|ease| ease + noise.passage * normal(random))
            .collect();
        let mut right = |luck: &[f64], chance: f64| {
            let own = |&shared: &f64| {
                if random.random_bool(noise.question) {
                    random.random()
                } else {
                    shared
                }
            };
            luck.iter().map(own).filter(|&luck| luck < chance).count() as f64
        };
        let seed_tally = |shift: &f64| {
            self.luck
                .iter()
                .zip(&chances)
                .map(|(luck, at)| right(luck, at + shift))
                .collect()
        };
        shifts.iter().map(seed_tally).collect()
    }

    /// One arm with new seeds, which is better by `gain`.
    fn draw_arm(&self, noise: Noise, seeds: usize, gain: f64, random: &mut impl Rng) -> Tally {
        self.evaluate(noise, &shifts(noise, seeds, gain, random), random)
    }

    fn accuracy(&self, tally: &Tally) -> f64 {
        tally.iter().flatten().sum::<f64>() / self.sizes.iter().sum::<f64>() / tally.len() as f64
    }
}

fn shifts(noise: Noise, seeds: usize, gain: f64, random: &mut impl Rng) -> Vec<f64> {
    (0..seeds)
        .map(|_| gain + noise.seed * normal(random))
        .collect()
}

/// The mean of each figure over studies, in percent.
fn mean_over_studies<const N: usize>(
    studies: usize,
    study: impl Fn(Seed) -> [f64; N] + Sync,
) -> [f64; N] {
    let all: Vec<_> = (0..studies)
        .into_par_iter()
        .map(|index| study(Seed::new(1).nth(index)))
        .collect();
    std::array::from_fn(|figure| {
        100.0 * all.iter().map(|figures| figures[figure]).sum::<f64>() / studies as f64
    })
}

/// A clustered t-test that takes all passages to be of one size, and has no floors.
fn unweighted_p(baseline: &Tally, arm: &Tally, sizes: &[f64]) -> f64 {
    let passages = sizes.len() as f64;
    let questions: f64 = sizes.iter().sum();
    let [(a, a_residuals), (b, b_residuals)] = [baseline, arm].map(|tally| {
        let accuracies: Vec<_> = tally
            .iter()
            .map(|right| right.iter().sum::<f64>() / questions)
            .collect();
        let residuals =
            |passage: usize| {
                let by_seed = tally.iter().zip(&accuracies);
                Spread::from_values(by_seed.map(|(right, accuracy)| {
                    (right[passage] - accuracy * sizes[passage]) / questions
                }))
            };
        let residuals: Vec<_> = (0..sizes.len()).filter_map(residuals).collect();
        (Spread::from_values(accuracies).unwrap(), residuals)
    });
    let variance_of_mean =
        |spread: &Spread| spread.sd.map_or(0.0, |sd| sd * sd / spread.seeds as f64);
    let correction = passages / (passages - 1.0);
    let between = correction
        * a_residuals
            .iter()
            .zip(&b_residuals)
            .map(|(a, b)| (b.mean - a.mean).powi(2))
            .sum::<f64>();
    let twice = correction
        * a_residuals
            .iter()
            .chain(&b_residuals)
            .map(variance_of_mean)
            .sum::<f64>();
    let variance = (between - twice).max(0.0) + variance_of_mean(&a) + variance_of_mean(&b);
    let from_seeds = (variance_of_mean(&a).powi(2) + variance_of_mean(&b).powi(2))
        / (arm.len().max(2) - 1) as f64;
    let dof = variance.powi(2) / (between.powi(2) / (passages - 1.0) + from_seeds);
    let t = (b.mean - a.mean).abs() / variance.max(NO_VARIANCE).sqrt();
    2.0 * StudentsT::new(0.0, 1.0, dof.max(1.0)).unwrap().sf(t)
}

/// How often our test and the unweighted one call arms different that differ by `gain`.
fn rejection_rates(
    sizes: &[f64],
    noise: Noise,
    seeds: usize,
    gain: f64,
    studies: usize,
) -> [f64; 2] {
    mean_over_studies(studies, |seed| {
        let random = &mut seed.generator();
        let dataset = Dataset::draw(sizes, random);
        let [baseline, arm] =
            [-0.5, 0.5].map(|side| dataset.draw_arm(noise, seeds, side * gain, random));
        [
            estimate_difference(&baseline, &arm, sizes).p,
            unweighted_p(&baseline, &arm, sizes),
        ]
        .map(|p| f64::from(p < ALPHA))
    })
}

/// Prints a row of the table, and returns the worst rates over sources of noise and numbers of seeds.
fn false_alarms(name: &str, sizes: &[f64]) -> [f64; 2] {
    let worst = |a: [f64; 2], b: [f64; 2]| [a[0].max(b[0]), a[1].max(b[1])];
    let rates = |seeds| {
        SOURCES
            .map(|noise| rejection_rates(sizes, noise, seeds, 0.0, 3000))
            .into_iter()
            .fold([0.0; 2], worst)
    };
    let row = [2, 3, 5].map(rates);
    println!(
        "| {name} | {} |",
        row.map(|[ours, other]| format!("{ours:.1} ({other:.1})"))
            .join(" | ")
    );
    row.into_iter().fold([0.0; 2], worst)
}

#[test]
fn false_alarms_are_about_five_percent_on_passages_of_like_size() {
    for (name, sizes) in [
        ("135 of 5 questions", even()),
        ("300 of 1", shape(&[(300, 1)])),
    ] {
        let [ours, _] = false_alarms(name, &sizes);
        assert!((4.0..7.0).contains(&ours), "{name}: {ours}");
    }
}

#[test]
fn false_alarms_stay_under_nine_percent_on_few_or_uneven_passages() {
    let shapes = [
        ("one of 100, and 25 of 4", shape(&[(1, 100), (25, 4)])),
        ("one of 400, and 20 of 1", shape(&[(1, 400), (20, 1)])),
        ("one of 400, and 10 of 4", shape(&[(1, 400), (10, 4)])),
        ("two of 100, and 40 of 2", shape(&[(2, 100), (40, 2)])),
        ("three of 100, and 140 of 1", shape(&[(3, 100), (140, 1)])),
        ("five of 40, and 100 of 1", shape(&[(5, 40), (100, 1)])),
        (
            "50, the nth of 100/n",
            (1..=50).map(|rank| f64::from(100 / rank)).collect(),
        ),
        ("8 of 25", shape(&[(8, 25)])),
        ("12 of 1", shape(&[(12, 1)])),
        ("2 of 4", shape(&[(2, 4)])),
    ];
    let rates = shapes.map(|(name, sizes)| false_alarms(name, &sizes));
    assert!(rates.iter().all(|[ours, _]| *ours < 9.0), "{rates:?}");
    assert!(
        rates[0][1] > 20.0,
        "the simulation must be able to fool a test: {rates:?}"
    );
}

#[test]
#[ignore = "takes a minute"]
fn false_alarms_stay_under_nine_percent_on_large_test_sets() {
    for (name, sizes) in [
        ("60, of 1 to 60", (1..=60).map(f64::from).collect()),
        ("1,400 of 4", shape(&[(1400, 4)])),
    ] {
        let [ours, _] = false_alarms(name, &sizes);
        assert!((4.0..9.0).contains(&ours), "{name}: {ours}");
    }
}

#[test]
fn one_seed_holds_only_without_seed_noise() {
    let [[steady, _], [noisy, _]] =
        [QUESTIONS, SEEDS].map(|noise| rejection_rates(&even(), noise, 1, 0.0, 3000));
    println!("one seed: {steady:.1} without seed noise, {noisy:.1} with it");
    assert!(steady < 6.5 && noisy > 10.0);
}

#[test]
fn pairing_the_seeds_of_shared_models_gains_power_and_no_false_alarms() {
    let sizes = even();
    let rates = |noise: Noise, seeds: usize, gain: f64| {
        mean_over_studies(3000, |seed| {
            let random = &mut seed.generator();
            let dataset = Dataset::draw(&sizes, random);
            let shared = shifts(noise, seeds, 0.0, random);
            let [baseline, arm] = [0.0, gain].map(|gain| {
                let own = |shared: &f64| shared + gain + noise.seed / 3.0 * normal(random);
                let luck = Vec::from_iter(shared.iter().map(own));
                dataset.evaluate(noise, &luck, random)
            });
            [estimate_difference_by_seed, estimate_difference]
                .map(|estimate| f64::from(estimate(&baseline, &arm, &sizes).p < ALPHA))
        })
    };
    let false_alarms = [2, 3, 5].map(|seeds| SOURCES.map(|noise| rates(noise, seeds, 0.0)[0]));
    let [paired, unpaired] = rates(SEEDS, 3, 0.03);
    println!(
        "false alarms: {false_alarms:.1?}; 3 points are found in {paired:.1}%, and {unpaired:.1}% unpaired"
    );
    assert!(false_alarms.as_flattened().iter().all(|&rate| rate < 7.0));
    assert!(paired > unpaired + 10.0);
}

#[test]
fn the_floors_cost_no_power_on_even_passages() {
    for gain in [0.05, 0.1] {
        for (name, noise) in ["passages", "questions", "seeds"].into_iter().zip(SOURCES) {
            let row = [2, 3, 5].map(|seeds| rejection_rates(&even(), noise, seeds, gain, 1000));
            let cells = row.map(|[ours, other]| format!("{ours:.1} ({other:.1})"));
            println!("| {:.0} | {name} | {} |", 100.0 * gain, cells.join(" | "));
            assert!(
                row.iter().all(|[ours, other]| *ours > other - 2.0),
                "{row:?}"
            );
            assert!(gain < 0.1 || row[1][0] > 90.0, "{row:?}");
        }
    }
}

#[test]
fn the_forecast_for_more_seeds_comes_true() {
    let noise = Noise {
        passage: 0.08,
        seed: 0.015,
        question: 0.3,
    };
    let [forecast, found] = mean_over_studies(1000, |seed| {
        let random = &mut seed.generator();
        let sizes = even();
        let dataset = Dataset::draw(&sizes, random);
        let [baseline, arm] = [(); 2].map(|()| dataset.draw_arm(noise, 10, 0.0, random));
        let three_seeds = estimate_difference(&baseline[..3].to_vec(), &arm[..3].to_vec(), &sizes)
            .variance
            .unwrap();
        [
            three_seeds.with_seeds(10.0).detectable(),
            estimate_difference(&baseline, &arm, &sizes).detectable,
        ]
    });
    println!("detectable with 10 seeds: {forecast:.2} as forecast from 3, {found:.2} as found");
    assert!((forecast / found - 1.0).abs() < 0.05);
}

#[test]
fn fresh_seeds_remove_the_luck_of_a_sweeps_winner() {
    let sizes = even();
    let [picked, picked_better, confirmed, confirmed_better] = mean_over_studies(1000, |seed| {
        let random = &mut seed.generator();
        let [dev, test] = [(); 2].map(|()| Dataset::draw(&sizes, random));
        // 24 equal points. A seed's luck shows on dev and test alike.
        let mut point = |_| {
            let luck = shifts(SEEDS, 3, 0.0, random);
            (dev.accuracy(&dev.evaluate(SEEDS, &luck, random)), luck)
        };
        let (_, winner) = (0..24)
            .map(&mut point)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap();
        let [picked, confirmed] = [winner, shifts(SEEDS, 3, 0.0, random)].map(|luck| {
            let baseline = test.draw_arm(SEEDS, 3, 0.0, random);
            estimate_difference(&baseline, &test.evaluate(SEEDS, &luck, random), &sizes)
        });
        let is_better =
            |estimate: Estimate| f64::from(estimate.p < ALPHA && estimate.difference > 0.0);
        [
            picked.difference,
            is_better(picked),
            confirmed.difference,
            is_better(confirmed),
        ]
    });
    println!("picked: {picked:+.2} points, better in {picked_better:.1}%");
    println!("confirmed: {confirmed:+.2} points, better in {confirmed_better:.1}%");
    assert!(picked > 1.0 && picked_better > 6.0);
    assert!(confirmed.abs() < 0.15 && confirmed_better < 4.0);
}

/// How often every arm's range holds its true rank, and the mean share of the other ranks that a range rules out.
/// Arms that are equally good may take their places in any order, so their ranges must hold all of those.
fn rank_coverage(
    sizes: &[f64],
    gains: &[f64],
    noise: Noise,
    seeds: usize,
    studies: usize,
) -> [f64; 2] {
    mean_over_studies(studies, |seed| {
        let random = &mut seed.generator();
        let dataset = Dataset::draw(sizes, random);
        let tallies: Vec<_> = gains
            .iter()
            .map(|&gain| dataset.draw_arm(noise, seeds, gain, random))
            .collect();
        let ranges = rank_ranges(&[Profile::ranked(&tallies, sizes)], |_| true).remove(0);
        let holds = |(&[best, worst], gain): (&[usize; 2], &f64)| {
            let better = gains.iter().filter(|&other| other > gain).count();
            let as_good = gains.iter().filter(|&other| other >= gain).count();
            best <= better + 1 && as_good <= worst
        };
        let open: usize = ranges.iter().map(|[best, worst]| worst - best).sum();
        [
            f64::from(ranges.iter().zip(gains).all(holds)),
            1.0 - open as f64 / (gains.len() * (gains.len() - 1)) as f64,
        ]
    })
}

#[test]
fn rank_ranges_hold_all_true_ranks_of_equal_arms_and_of_spread_ones() {
    let spread = |step: f64| Vec::from_iter((0..10).map(|arm| step * (f64::from(arm) - 4.5)));
    let two_groups = Vec::from_iter((0..10).map(|arm| if arm < 5 { -0.05 } else { 0.05 }));
    let answers_only = Noise {
        seed: 0.0,
        ..QUESTIONS
    };
    let studies = [
        (shape(&[(600, 1)]), answers_only, 1),
        (even(), PASSAGES, 3),
        (even(), SEEDS, 2),
        (even(), SEEDS, 3),
    ];
    for (name, gains, least_ruled_out) in [
        ("all equal", spread(0.0), 0.0),
        ("two equal groups, 10 points apart", two_groups, 5.0),
        ("0.5 points apart", spread(0.005), 0.0),
        ("3 points apart", spread(0.03), 15.0),
    ] {
        let row = studies
            .each_ref()
            .map(|(sizes, noise, seeds)| rank_coverage(sizes, &gains, *noise, *seeds, 2000));
        let cells = row.map(|[held, ruled_out]| format!("{held:.1} ({ruled_out:.0})"));
        println!("| {name} | {} |", cells.join(" | "));
        for [held, ruled_out] in row {
            assert!(
                held >= 95.0 && ruled_out >= least_ruled_out,
                "{name}: {cells:?}"
            );
        }
    }
}
