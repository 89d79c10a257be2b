use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::data::Cache;
use crate::study::plan::Plan;
use crate::{Machine, Registry, Spec};

/// One trial for each variant. An epoch is 10 steps, and by default there is nothing to evaluate.
fn trials(variants: &Value) -> Vec<PendingTrial> {
    let registry = Registry::builtin();
    let spec = json!({
        "name": "study",
        "data": { "exam": { "type": "generated", "level": 3, "train": 40, "dev": 0, "test": 0 } },
        "learner": { "type": "command", "script": concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/counter.py") },
        "train": { "epochs": 1, "batch_size": 4, "keep": "last" },
        "variants": variants,
    });
    let spec = Spec::from_json(&registry, &spec).unwrap();
    let plan = Plan::new(
        &registry,
        &spec,
        &Machine::default(),
        Cache {
            folder: "".into(),
            writes: false,
        },
    )
    .unwrap();
    plan.arms
        .iter()
        .map(|(_, recipe)| PendingTrial::new(recipe))
        .collect()
}

/// A study whose first trial has taken 2 s to its `first` step, and then 1 s for each of four more.
struct Study {
    time_left: TimeLeft,
    now: Instant,
}

impl Study {
    fn new(round: &[PendingTrial], later: &[Vec<PendingTrial>], first: usize) -> Self {
        let mut study = Self {
            time_left: TimeLeft::default(),
            now: Instant::now(),
        };
        study
            .time_left
            .begin_round(round.iter().cloned().enumerate(), later);
        study.time_left.started(0, study.now);
        study.wait(2).step(first).wait(4).step(first + 4);
        study
    }

    fn wait(&mut self, seconds: u64) -> &mut Self {
        self.now += Duration::from_secs(seconds);
        self
    }

    fn step(&mut self, step: usize) -> &mut Self {
        self.time_left.observe(
            0,
            &ProgressEvent::Step {
                step,
                status: String::new(),
            },
            self.now,
        );
        self
    }

    fn says(&self, slots: usize) -> String {
        self.time_left.forecast(slots, self.now).to_string()
    }
}

#[test]
fn trials_count_by_their_work_and_share_the_slots() {
    let round =
        trials(&json!({ "short": {}, "long": { "train": { "epochs": 5, "learning_rate": 0.1 } } }));
    assert_eq!(
        [1, 2].map(|slots| Study::new(&round, &[], 1).says(slots)),
        ["about 56 s left", "about 51 s left"]
    );
    assert_eq!(
        Study::new(&round, &[round[..1].to_vec()], 1).says(2),
        "about 62 s left"
    );
    // The steps before a resume took none of this run's time.
    assert_eq!(Study::new(&round, &[], 5).says(1), "about 52 s left");
}

#[test]
fn an_untimed_kind_and_an_overdue_trial_are_left_out() {
    let mut study = Study::new(
        &trials(&json!({ "a": {}, "b": { "train": { "batch_size": 8 } } })),
        &[],
        1,
    );
    assert_eq!(
        study.says(1),
        "more than 5 s left, which leaves out 1 trial unlike any timed so far"
    );
    let neither =
        "no forecast for 1 trial unlike any timed so far and 1 trial taking longer than expected";
    assert_eq!(study.wait(20).says(1), neither);
}

#[test]
fn answers_get_their_own_rate_and_stopping_early_is_not_speed() {
    let arm = json!({ "data": { "exam": { "dev": 120, "test": 60 } }, "train": { "epochs": 2 } });
    let trial = trials(&json!({ "a": arm })).remove(0);
    let mut study = Study::new(&[trial.clone(), trial], &[], 6);
    // Until an evaluation is timed, a step of 1 s is worth 12 answers.
    assert_eq!(study.says(2), "about 46 s left");
    study.wait(2);
    study
        .time_left
        .observe(0, &ProgressEvent::Evaluated { step: 10 }, study.now);
    study.wait(1);
    study.time_left.ended(0, true, study.now);
    assert_eq!(study.says(1), "about 26 s left");
}
