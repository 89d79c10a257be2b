//! What a run shows while it trains. `tests/oracle` has TensorBoard read its events.

use std::fs;
use std::io::{BufRead, BufReader};

use crate::lab::{Lab, signal, wait_until};
use crate::learners::{COUNTER, lab_with_counter};

const REPORT: &str = "runs/study/v0001/report.html";

#[test]
fn a_run_tells_the_time_left_and_rewrites_its_report_and_trains_on_if_it_cannot() {
    let lab = lab_with_counter("");
    let seeds = format!("seeds={:?}", Vec::from_iter(1..=200));
    let mut run = lab.start("", &[COUNTER, "learner.settings.pause=0.05", &seeds]);
    let mut lines = BufReader::new(run.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut next_with = |part: &str| {
        lines
            .find(|line| line.contains(part))
            .unwrap_or_else(|| panic!("no `{part}`"))
    };
    assert!(next_with("the whole study: about ").ends_with(" left"));
    wait_until(|| lab.path(REPORT).exists());
    assert!(lab.read(REPORT).contains("pending"));

    wait_until(|| {
        fs::remove_file(lab.path(REPORT))
            .and_then(|()| fs::create_dir(lab.path(REPORT)))
            .is_ok()
    });
    next_with("warning: the report so far could not be brought up to date");
    next_with(": done, dev ");
    fs::remove_dir(lab.path(REPORT)).unwrap();
    signal(run.id(), libc::SIGINT);
    assert_eq!(run.wait().unwrap().code(), Some(130));
}

#[test]
fn tensorboard_is_a_machine_setting_that_trains_nothing_again() {
    let lab = Lab::new();
    let events = |version: usize| {
        lab.path(format!(
            "runs/study/v000{version}/tensorboard/default/seed-1"
        ))
    };
    lab.run("", &[]);
    assert!(!events(1).exists());
    assert_eq!(lab.run("--tensorboard", &[])[0].row["cached"], true);
    assert_eq!(fs::read_dir(events(2)).unwrap().count(), 1);
    assert!(
        lab.command("run spec.toml", &[])
            .env("TRIPOS_TENSORBOARD", "true")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(events(3).exists());
}
