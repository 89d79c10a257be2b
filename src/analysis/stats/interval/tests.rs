use super::*;

#[test]
fn an_estimate_matches_a_separate_calculation() {
    let tally = |seeds: &[[u8; 8]]| {
        seeds
            .iter()
            .map(|right| right.map(f64::from).into())
            .collect()
    };
    let baseline = tally(&[
        [10, 20, 9, 30, 4, 31, 12, 2],
        [11, 18, 12, 25, 5, 25, 10, 1],
    ]);
    let arm = tally(&[
        [15, 16, 21, 34, 6, 40, 13, 3],
        [16, 17, 20, 36, 7, 42, 18, 4],
        [13, 16, 19, 33, 4, 35, 12, 2],
    ]);
    let Estimate {
        difference,
        interval: [low, high],
        p,
        detectable,
        ..
    } = estimate_difference(
        &baseline,
        &arm,
        &[20.0, 30.0, 30.0, 40.0, 10.0, 60.0, 25.0, 5.0],
    );
    // From Python, with the formulas of docs/methods.md.
    let expected = [0.15833, 0.01234, 0.30433, 0.03819, 0.19915];
    for (found, expected) in [difference, low, high, p, detectable]
        .into_iter()
        .zip(expected)
    {
        assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
    }
}

#[test]
fn a_tie_is_no_surer_than_its_passages_allow() {
    let same = vec![[1.0, 0.0].repeat(50), [0.0, 1.0].repeat(50)];
    let tie = estimate_difference(&same, &same, &[1.0; 100]);
    assert!(tie.is_tie && tie.p == 1.0);
    // Clopper and Pearson's bound for 0 of 100.
    assert!(
        (tie.interval[1] - 0.0362).abs() < 1e-4 && tie.interval[0] == -tie.interval[1],
        "{tie:?}"
    );
    assert!(tie.detectable > 0.036);
}

#[test]
fn no_forecast_promises_less_noise_than_the_size_of_the_test_allows() {
    // Each seed is right on other questions, so that passages seem to have no noise of their own.
    let seed = |period: usize| {
        (0..240_usize)
            .map(|at| f64::from((at / period).is_multiple_of(2)))
            .collect::<Vec<_>>()
    };
    let opposite = |right: Vec<f64>| right.iter().map(|right| 1.0 - right).collect();
    let found = estimate_difference(
        &vec![seed(1), opposite(seed(1))],
        &vec![seed(2), seed(3)],
        &[1.0; 240],
    );
    let unlimited = found
        .variance
        .unwrap()
        .with_seeds(f64::INFINITY)
        .detectable();
    assert!(
        (0.032..found.detectable).contains(&unlimited),
        "{unlimited}"
    );
}

#[test]
fn a_clean_sweep_takes_six_passages_and_still_has_an_interval() {
    for passages in 1..10 {
        let won = estimate_difference(
            &vec![vec![0.0; passages]],
            &vec![vec![4.0; passages]],
            &vec![4.0; passages],
        );
        assert_eq!(
            [won.p < ALPHA, won.interval[0] > 0.0],
            [passages >= 6; 2],
            "{won:?}"
        );
        assert!(won.interval[0] < 0.5 && won.detectable > 0.4, "{won:?}");
    }
}

#[test]
fn one_passage_that_holds_nearly_everything_tells_nearly_nothing() {
    let found = estimate_difference(
        &vec![vec![200.0, 0.0]],
        &vec![vec![201.0, 0.0]],
        &[400.0, 1.0],
    );
    assert!(
        found.p == 1.0 && found.interval[0] < -0.9 && found.interval[1] > 0.9,
        "{found:?}"
    );
}

#[test]
fn an_arms_interval_is_no_narrower_than_its_passages_allow() {
    // Seeds that are right on other passages, but as often.
    let seed = |first: usize| {
        (0..40)
            .map(|at| f64::from((first..first + 20).contains(&at)))
            .collect::<Vec<_>>()
    };
    let seeds = vec![seed(0), seed(10)];
    let mean = seeds[0]
        .iter()
        .zip(&seeds[1])
        .map(|(a, b)| (a + b) / 2.0)
        .collect();
    let [both, from_passages] =
        [seeds, vec![mean]].map(|tally| accuracy_interval(&tally, &[1.0; 40]));
    assert!(
        both[0] <= from_passages[0] + 1e-12 && from_passages[0] < 0.4,
        "{both:?} {from_passages:?}"
    );

    // Clopper and Pearson's bound for 20 of 20.
    let [low, high] = accuracy_interval(&vec![vec![1.0; 20]], &[1.0; 20]);
    assert!((low - 0.8316).abs() < 1e-4 && high == 1.0);
}
