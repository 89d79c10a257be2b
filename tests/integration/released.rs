//! A study that commit d818912 ran. Its trials stay cached, and training them again gives the losses that it stored.

use std::fs;

use serde_json::Value;

use crate::lab::{BACKENDS, Lab, Trial, assert_mentions, column, distance};

fn released_lab() -> (Lab, Value) {
    let lab = Lab::new();
    fs::remove_dir_all(lab.path("bert")).unwrap();
    lab.copy_fixture("released-d818912");
    fs::rename(lab.path("study.toml"), lab.path("spec.toml")).unwrap();
    let printed = serde_json::from_str(&lab.read("run.json")).unwrap();
    (lab, printed)
}

#[track_caller]
fn assert_losses(trial: &Trial, expected: &[f64]) {
    let losses = trial.losses();
    let is_near = losses.len() == expected.len() && losses.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near, "{}: {losses:?}, and it was {expected:?}", trial.row["arm"]);
}

#[test]
fn the_released_study_opens_whole() {
    let (lab, printed) = released_lab();
    let compared = lab.json("compare study", &[]);
    for key in ["arm", "baseline", "set", "difference"] {
        assert_eq!(column(&compared["comparisons"], key), column(&printed["comparisons"], key));
    }
    assert_eq!(column(&lab.json("show study", &[])["trials"], "status"), column(&printed["trials"], "status"));
    assert_eq!(lab.json("gc", &[])["garbage"], Value::Array(Vec::new()));
    assert_mentions(&lab.stdout("table study", &[]), &["plain", "dcn", "once", "staged", "ensemble"]);
    lab.stdout("report study", &[]);
    let report = lab.read("runs/study/v0001/report.html");
    assert!(report.contains("Training loss") && !report.contains("are missing"));

    // One of each head and layout.
    for trial in lab.trials_of(&printed).iter().step_by(2).skip(2) {
        let predicted = crate::lab::lines(&lab.stdout(&format!("predict --model {} easy.csv", trial.dir()), &[]));
        let stored: Vec<_> = trial.predictions("test").into_iter().filter(|row| row["set"] == "easy").collect();
        let again = stored.iter().map(|old| predicted.iter().find(|new| new["id"] == old["id"]).unwrap().clone());
        assert!(distance(&stored, &again.collect::<Vec<_>>()) < 1e-5);
    }
}

#[test]
fn the_released_spec_trains_nothing() {
    let (lab, printed) = released_lab();
    let again = lab.json("run spec.toml", &[]);
    assert_eq!(column(&again["trials"], "cached"), Value::from(vec![true; 10]));
    for key in ["arm", "seed", "dir", "dev", "test"] {
        assert_eq!(column(&again["trials"], key), column(&printed["trials"], key));
    }
}

#[test]
fn training_again_with_dropout_on_gives_the_released_losses_and_stages() {
    let (lab, printed) = released_lab();
    let stages = |runs: &str| {
        let files = fs::read_dir(lab.path(runs).join("stages")).unwrap();
        files.map(|file| file.unwrap().file_name()).collect::<std::collections::BTreeSet<_>>()
    };
    for backend in BACKENDS {
        let trials = lab.run(&format!("--backend {backend} --runs {backend}"), &[]);
        for (trial, stored) in trials.iter().zip(lab.trials_of(&printed)) {
            assert_losses(trial, &stored.losses());
        }
        assert_eq!((trials.len(), stages(backend)), (10, stages("runs")));
    }
}

/// The study above leaves most components out. These are d818912's hashes and losses for one arm of each.
#[test]
fn every_component_keeps_its_released_hash_and_losses() {
    let lab = Lab::new();
    lab.copy_fixture("released-d818912-components");
    let expected: indexmap::IndexMap<String, (String, Vec<f64>)> =
        serde_json::from_str(&lab.read("trials.json")).unwrap();
    let trials = lab.run("--backend flex", &[]);
    assert_eq!(trials.len(), expected.len());
    for (trial, (arm, (folder, losses))) in trials.iter().zip(&expected) {
        assert_eq!((trial.row["arm"].as_str().unwrap(), trial.dir()), (arm.as_str(), folder.as_str()));
        assert_losses(trial, losses);
    }
}
