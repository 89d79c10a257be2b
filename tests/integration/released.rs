//! A study that commit d818912 ran. It opens whole, and training it again gives the losses that it stored.

use std::fs;

use serde_json::Value;

use crate::lab::{BACKENDS, Lab, Trial, assert_mentions, column, distance};

fn released_lab() -> (Lab, Value) {
    let lab = Lab::new();
    fs::remove_dir_all(lab.path("bert")).unwrap();
    lab.copy_fixture("released-d818912");
    let printed = serde_json::from_str(&lab.read("run.json")).unwrap();
    (lab, printed)
}

#[track_caller]
fn assert_losses(trial: &Trial, expected: &[f64]) {
    let losses = trial.losses();
    let is_near = losses.len() == expected.len()
        && losses
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(
        is_near,
        "{}: {losses:?}, and it was {expected:?}",
        trial.row["arm"]
    );
}

#[test]
fn the_released_study_opens_whole() {
    let (lab, printed) = released_lab();
    let compared = lab.json("compare study", &[]);
    for key in ["arm", "baseline", "set", "difference"] {
        assert_eq!(
            column(&compared["comparisons"], key),
            column(&printed["comparisons"], key)
        );
    }
    assert_eq!(
        column(&lab.json("show study", &[])["trials"], "status"),
        column(&printed["trials"], "status")
    );
    let unneeded = Value::from(vec!["no unfinished trial starts from this stage"; 2]);
    assert_eq!(column(&lab.json("gc", &[])["garbage"], "reason"), unneeded);
    assert_mentions(
        &lab.stdout("table study", &[]),
        &["plain", "dcn", "once", "staged", "ensemble"],
    );
    lab.stdout("report study", &[]);
    let report = lab.read("runs/study/v0001/report.html");
    assert!(report.contains("Training loss") && !report.contains("are missing"));

    // One of each head and layout.
    for trial in lab.trials_of(&printed).iter().step_by(2).skip(2) {
        let predicted = crate::lab::lines(
            &lab.stdout(&format!("predict --model {} easy.csv", trial.dir()), &[]),
        );
        let stored: Vec<_> = trial
            .predictions("test")
            .into_iter()
            .filter(|row| row["set"] == "easy")
            .collect();
        let again = stored.iter().map(|old| {
            predicted
                .iter()
                .find(|new| new["id"] == old["id"])
                .unwrap()
                .clone()
        });
        assert!(distance(&stored, &again.collect::<Vec<_>>()) < 1e-5);
    }
}

#[test]
fn training_again_with_dropout_on_gives_the_released_losses() {
    let (lab, printed) = released_lab();
    for backend in BACKENDS {
        let trials = lab.trials_of(&lab.json(
            &format!("run runs/study/v0001/spec.toml --backend {backend} --runs {backend}"),
            &[],
        ));
        assert_eq!(trials.len(), 10);
        for (trial, stored) in trials.iter().zip(lab.trials_of(&printed)) {
            assert_losses(trial, &stored.losses());
        }
    }
}

/// The study above leaves most components out, so d818912 also ran one arm of each.
#[test]
fn every_component_keeps_its_losses() {
    let (lab, _) = released_lab();
    lab.copy_fixture("released-d818912-components");
    let expected: Value = serde_json::from_str(&lab.read("losses.json")).unwrap();
    let trials = lab.run("--backend flex", &[]);
    assert_eq!(trials.len(), 20);
    for trial in &trials {
        let losses = expected[trial.row["arm"].as_str().unwrap()].clone();
        assert_losses(trial, &serde_json::from_value::<Vec<f64>>(losses).unwrap());
    }
}
