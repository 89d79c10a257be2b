use serde_json::json;

use super::*;
use crate::Choice;

/// Every point that a search proposes, when `dev` gives their results.
fn play(settings: Value, dev: impl Fn(&Point) -> f64) -> Vec<Point> {
    let choice: Choice<dyn Search> = serde_json::from_value(settings).unwrap();
    let search = Registry::builtin().build(&choice).unwrap();
    let mut finished = Vec::new();
    loop {
        let round = search.propose(&finished).unwrap();
        if round.is_empty() {
            assert!(finished.len() <= search.most_points());
            return finished
                .into_iter()
                .map(|result: Finished| result.point)
                .collect();
        }
        finished.extend(round.into_iter().map(|point| Finished {
            dev: Some(dev(&point)),
            point,
        }));
    }
}

#[test]
fn a_grid_crosses_its_axes_and_one_at_a_time_does_not() {
    let points = |kind| {
        json!(play(
            json!({ "type": kind, "axes": { "a": [1, 2], "b": { "c": ["x", "y"] } } }),
            |_| 0.0
        ))
    };
    assert_eq!(
        points("grid"),
        json!([{ "a": 1, "b.c": "x" }, { "a": 1, "b.c": "y" }, { "a": 2, "b.c": "x" }, { "a": 2, "b.c": "y" }])
    );
    assert_eq!(
        points("one_at_a_time"),
        json!([{ "a": 1 }, { "a": 2 }, { "b.c": "x" }, { "b.c": "y" }])
    );
}

#[test]
fn random_points_cover_lists_ranges_and_log_ranges_evenly() {
    let axes = json!({ "list": ["a", "b"], "whole": { "min": 0, "max": 3 }, "rate": { "min": 1e-6, "max": 1e-2, "log": true } });
    let draw = |points: usize| {
        play(
            json!({ "type": "random", "axes": axes, "points": points }),
            |_| 0.0,
        )
    };
    let points = draw(1000);
    let share = |holds: &dyn Fn(&Point) -> bool| {
        points.iter().filter(|point| holds(point)).count() as f64 / 1000.0
    };
    assert!((share(&|point| point["list"] == "a") - 0.5).abs() < 0.05);
    assert!((0..=3).all(|value| (share(&|point| point["whole"] == value) - 0.25).abs() < 0.05));
    assert!((share(&|point| point["rate"].as_f64() < Some(1e-5)) - 0.25).abs() < 0.05);
    assert_eq!(
        share(&|point| (1e-6..=1e-2).contains(&point["rate"].as_f64().unwrap())),
        1.0
    );
    assert_eq!(draw(10), points[..10]);
}

#[test]
fn a_search_ends_when_its_axes_have_no_new_point() {
    for kind in ["random", "tpe"] {
        assert_eq!(
            play(
                json!({ "type": kind, "axes": { "a": [1, 2, 3], "b": [1, 2, 3] }, "points": 50 }),
                |_| 0.0
            )
            .len(),
            9
        );
    }
}

#[test]
fn tpe_spends_its_later_points_nearer_a_planted_best_than_random_does() {
    let axes =
        json!({ "rate": { "min": 1e-6, "max": 1e-2, "log": true }, "head": ["a", "b", "c"] });
    let dev = |point: &Point| {
        0.8 - 0.1 * (point["rate"].as_f64().unwrap().log10() + 3.0).abs()
            - 0.1 * f64::from(point["head"] != "c")
    };
    let later_mean = |kind| {
        let later = (0..10).flat_map(|seed| {
            play(
                json!({ "type": kind, "axes": axes, "points": 24, "seed": seed }),
                dev,
            )
            .split_off(14)
        });
        later.map(|point| dev(&point)).sum::<f64>() / 100.0
    };
    assert!(
        later_mean("tpe") > later_mean("random") + 0.08,
        "{} and {}",
        later_mean("tpe"),
        later_mean("random")
    );
}

#[test]
fn halving_starts_at_the_first_rung_that_is_long_enough() {
    let settings = json!({ "type": "halving", "axes": { "a": { "min": 0.0, "max": 1.0 } } });
    let choice: Choice<dyn Search> = serde_json::from_value(settings).unwrap();
    let search = Registry::builtin().build(&choice).unwrap();
    let rungs = |points, steps| {
        let rungs = search.rungs(points, steps).unwrap();
        Vec::from_iter(rungs.iter().map(|rung| (rung.divisor, rung.keep)))
    };
    assert_eq!(rungs(27, 5400), [(27, 9), (9, 3), (3, 1)]);
    assert_eq!(rungs(27, 5399), [(9, 3), (3, 1)]);
    assert_eq!(rungs(16, 5400), [(9, 6), (3, 2)]);
    assert_eq!(rungs(27, 599), []);
    assert_eq!(rungs(2, 5400), []);
}
