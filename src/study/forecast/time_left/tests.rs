use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::data::Cache;
use crate::study::Plan;
use crate::{Machine, Spec};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// One trial for each variant. An epoch is 10 steps, and there is nothing to evaluate.
fn trials(variants: &Value) -> Vec<TrialWork> {
    let registry = Registry::builtin();
    let spec = json!({
        "name": "study",
        "data": { "exam": { "type": "generated", "level": 3, "train": 40, "dev": 0, "test": 0 } },
        "model": { "pretrained": format!("{FIXTURES}/format-1/runs/trials/b8bbc012784765761627/model") },
        "train": { "epochs": 1, "batch_size": 4, "keep": "last" },
        "variants": variants,
    });
    let spec = Spec::from_json(&registry, &spec).unwrap();
    let plan = Plan::new(&registry, &spec, &Machine::default(), Cache { folder: "".into(), writes: false }).unwrap();
    plan.arms.iter().map(|(_, recipe)| TrialWork::whole(recipe)).collect()
}

/// The first trial has taken 2 s to its first step. The function gives the instant so many seconds after its start.
fn after_first_step(
    slots: usize,
    round: &[TrialWork],
    later: &[Vec<TrialWork>],
) -> (TimeLeft, impl Fn(u64) -> Instant) {
    let start = Instant::now();
    let at = move |seconds| start + Duration::from_secs(seconds);
    let mut time_left = TimeLeft::new(slots);
    time_left.expect(&Registry::builtin(), round.iter().cloned().enumerate().collect(), later);
    time_left.started(0, at(0));
    time_left.stepped(0, 1, at(2));
    (time_left, at)
}

/// The forecast when the first trial has taken 2 s to its first step, and then 1 s for each of four more.
fn forecast(slots: usize, round: &[TrialWork], later: &[Vec<TrialWork>]) -> String {
    let (mut time_left, at) = after_first_step(slots, round, later);
    assert_eq!(time_left.forecast(at(2)), None);
    time_left.stepped(0, 5, at(6));
    time_left.forecast(at(6)).unwrap().to_string()
}

#[test]
fn trials_count_by_their_work_and_share_the_slots() {
    let round = trials(&json!({ "short": {}, "long": { "train": { "epochs": 5, "learning_rate": 0.1 } } }));
    assert_eq!(forecast(1, &round, &[]), "about 57 s left");
    assert_eq!(forecast(2, &round, &[]), "about 52 s left");
    assert_eq!(forecast(2, &round, &[round[..1].to_vec()]), "about 64 s left");
}

#[test]
fn an_untimed_kind_is_guessed_from_its_size_and_another_learner_is_left_out() {
    let learner = json!({ "type": "command", "script": format!("{FIXTURES}/counter.py") });
    let length = |tokens: usize| json!({ "input": { "max_length": tokens } });
    let round = trials(&json!({ "short": length(8), "long": length(16), "other": { "learner": learner } }));
    assert_eq!(forecast(1, &round[..2], &[]), "about 27 s left, with a guess for 1 trial unlike any timed so far");
    assert_eq!(forecast(1, &round, &[]), "more than 27 s left, which leaves out 1 trial unlike any timed so far");
}

#[test]
fn a_trial_that_stops_early_does_not_pass_for_a_fast_one() {
    let round = trials(&json!({ "a": {}, "b": { "train": { "learning_rate": 0.1 } } }));
    let (mut time_left, at) = after_first_step(1, &round, &[]);
    time_left.ended(0, Some(3), at(4));
    assert_eq!(time_left.forecast(at(4)).unwrap().to_string(), "about 12 s left");
}

#[test]
fn the_evaluation_after_the_last_step_is_still_to_come() {
    let round = trials(&json!({ "a": { "data": { "exam": { "dev": 120, "test": 60 } } } }));
    let (mut time_left, at) = after_first_step(1, &round, &[]);
    time_left.stepped(0, 10, at(11));
    // A step of 1 s is worth 12 answers.
    assert_eq!(time_left.forecast(at(11)).unwrap().to_string(), "about 15 s left");
}
