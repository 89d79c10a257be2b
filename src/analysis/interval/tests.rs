use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::*;
use crate::Seed;

#[test]
fn an_estimate_matches_a_separate_calculation() {
    let baseline = vec![vec![10.0, 20.0, 9.0, 30.0], vec![11.0, 18.0, 12.0, 25.0]];
    let arm = vec![vec![15.0, 16.0, 21.0, 34.0], vec![16.0, 17.0, 20.0, 36.0], vec![13.0, 16.0, 19.0, 33.0]];
    let Estimate { difference, interval: [low, high], p, detectable } =
        estimate(&baseline, &arm, &[20.0, 30.0, 30.0, 40.0]);
    // From SciPy, with the formulas of docs/comparing.md.
    let expected = [0.14861, -0.13212, 0.42935, 0.18155, 0.36356];
    for (found, expected) in [difference, low, high, p, detectable].into_iter().zip(expected) {
        assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
    }
}

#[test]
fn degenerate_arms_give_finite_and_cautious_answers() {
    let same = vec![vec![1.0, 0.0, 1.0]];
    assert_eq!(
        estimate(&same, &same, &[1.0; 3]),
        Estimate { difference: 0.0, interval: [0.0; 2], p: 1.0, detectable: 0.0 }
    );
    assert_eq!(estimate(&vec![vec![0.0]], &vec![vec![4.0]], &[4.0]).p, 1.0);
    let (a, b) = (
        vec![vec![1.0, 0.0, 0.0, 0.0], vec![0.0, 1.0, 0.0, 0.0]],
        vec![vec![1.0, 0.0, 1.0, 0.0], vec![0.0, 1.0, 0.0, 1.0]],
    );
    assert!(estimate(&a, &b, &[1.0; 4]).p > ALPHA);
}

#[test]
fn holm_steps_down_and_never_reorders() {
    assert_eq!(holm(&[0.04, 0.01, 0.03, 0.5]), [0.09, 0.04, 0.09, 0.5]);
}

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

/// Whether our test and a paired t-test over questions raise an alarm, in one study whose arms differ by `gain`.
fn alarms(noise: Noise, (passages, seeds): (usize, usize), gain: f64, seed: Seed) -> [bool; 2] {
    let mut random = seed.generator();
    let sizes: Vec<usize> = (0..passages).map(|_| random.random_range(3..=6)).collect();
    let ease: Vec<f64> = (0..passages).map(|_| random.random_range(0.45..0.75)).collect();
    let shared_luck: Vec<f64> = (0..sizes.iter().sum()).map(|_| random.random()).collect();
    let mut gaps = vec![0.0; shared_luck.len()];
    let [baseline, arm] = [-1.0, 1.0].map(|sign| {
        let chances: Vec<_> = ease
            .iter()
            .map(|ease| ease + sign * gain / 2.0 + noise.passage * random.sample::<f64, _>(StandardNormal))
            .collect();
        let one_seed = |_| {
            let (shift, mut right) = (noise.seed * random.sample::<f64, _>(StandardNormal), vec![0.0; passages]);
            for (passage, questions) in crate::encode::spans(&sizes).enumerate() {
                for question in questions {
                    let luck = if random.random_bool(noise.question) { random.random() } else { shared_luck[question] };
                    let is_right = f64::from(luck < chances[passage] + shift);
                    right[passage] += is_right;
                    gaps[question] += sign * is_right / seeds as f64;
                }
            }
            right
        };
        (0..seeds).map(one_seed).collect::<Tally>()
    });
    let (ours, naive) = (
        estimate(&baseline, &arm, &sizes.iter().map(|&size| size as f64).collect::<Vec<_>>()),
        Spread::of(gaps).unwrap(),
    );
    [ours.p < ALPHA, naive.mean.abs() > 1.96 * naive.sd.unwrap() / (naive.seeds as f64).sqrt()]
}

fn alarm_rates(noise: Noise, size: (usize, usize), gain: f64, studies: usize) -> [f64; 2] {
    let all: Vec<_> =
        (0..studies).into_par_iter().map(|study| alarms(noise, size, gain, Seed::new(1).nth(study))).collect();
    [0, 1].map(|test| all.iter().filter(|alarms| alarms[test]).count() as f64 / studies as f64)
}

const SOURCES: [(&str, Noise); 3] = [
    ("passages", Noise { passage: 0.2, seed: 0.002, question: 0.05 }),
    ("seeds", Noise { passage: 0.02, seed: 0.015, question: 0.05 }),
    ("questions", Noise { passage: 0.02, seed: 0.002, question: 0.6 }),
];

fn assert_calibrated(passages: usize, studies: usize) {
    let mut rates = Vec::new();
    for (source, noise) in SOURCES {
        let row = [2, 3, 5].map(|seeds| alarm_rates(noise, (passages, seeds), 0.0, studies));
        let cells = row.map(|[ours, naive]| format!("{:.1} ({:.1})", 100.0 * ours, 100.0 * naive));
        println!("| {passages} | {source} | {} |", cells.join(" | "));
        rates.extend(row);
    }
    let mean = rates.iter().map(|[ours, _]| ours).sum::<f64>() / rates.len() as f64;
    assert!(rates.iter().all(|[ours, _]| *ours < 0.08) && (0.035..0.065).contains(&mean), "{rates:?}");
    assert!(rates.iter().any(|[_, naive]| *naive > 0.15), "the simulation must be able to fool a test: {rates:?}");
}

#[test]
fn false_alarms_stay_near_five_percent() {
    assert_calibrated(135, 4000);
}

#[test]
#[ignore = "takes half a minute"]
fn false_alarms_stay_near_five_percent_on_a_large_test_set() {
    assert_calibrated(1400, 4000);
}

#[test]
fn a_real_difference_is_found() {
    assert!(SOURCES.iter().all(|&(_, noise)| alarm_rates(noise, (135, 3), 0.1, 200)[0] > 0.9));
}
