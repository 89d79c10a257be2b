//! Runs, hashes and the cache.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, assert_mentions, expect};
use crate::tiny_bert;

#[test]
fn a_run_stores_its_spec_its_trials_and_their_questions() {
    let lab = Lab::new();
    let trials = lab.run("", &["seeds=[1, 2]"]);
    let run: Value = serde_json::from_str(&lab.read("runs/study/v0001/run.json")).unwrap();
    assert_eq!(lab.read("runs/study/v0001/spec.toml"), SPEC);
    assert_eq!(
        [&run["format"], &run["arms"][0]["name"]],
        [&json!(1), &json!("default")]
    );
    assert_eq!(
        format!(
            "runs/trials/{}",
            run["arms"][0]["trials"][1]["trial"].as_str().unwrap()
        ),
        trials[1].dir()
    );

    let trial = &trials[0];
    let test = trials[0].predictions("test");
    let keys: Vec<_> = test[0].as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        [
            "id",
            "set",
            "passage",
            "probabilities",
            "prediction",
            "label",
            "truncated"
        ]
    );
    let right = test
        .iter()
        .filter(|row| row["set"] == "hard" && row["prediction"] == row["label"])
        .count();
    assert_eq!(
        (test.len(), trial.test_accuracy("hard")),
        (14, right as f64 / 6.0)
    );
    let questions = lab.read(&format!(
        "runs/questions/{}.jsonl",
        trial.record()["questions"]["hard"].as_str().unwrap()
    ));
    assert_eq!(questions.lines().count(), 12);
    assert!(!trial.folder.join("resume.safetensors").exists());
}

#[test]
fn running_again_trains_nothing_even_after_everything_has_moved() {
    let lab = Lab::new();
    let elsewhere = Lab::new();
    let first = lab.train(&[]);
    let record = first.read("trial.json");
    fs::rename(lab.path("runs"), elsewhere.path("moved")).unwrap();
    fs::rename(elsewhere.path("bert"), elsewhere.path("renamed")).unwrap();
    let same = [
        "name=other",
        "model.pretrained=renamed",
        "train.checkpoint_every=3",
        "input.max_length=48",
        "variants.named={}",
    ];
    let again = elsewhere.run("--runs moved", &same).remove(0);
    assert_eq!([&first.row["cached"], &again.row["cached"]], [false, true]);
    assert_eq!(
        (again.read("trial.json"), &again.row["test"]),
        (record, &first.row["test"])
    );
}

#[test]
fn settings_data_and_weights_are_all_in_the_hash() {
    let lab = Lab::with_spec(&format!("{SPEC}[data.race]\ntype = 'race'\npath = 'race'"));
    let is_cached = |overrides: &[&str]| lab.json("check spec.toml", overrides)["cached"] == 1;
    lab.write_passage("race/train/1.txt", "tom bought the pen", "A");
    lab.train(&[]);
    assert!(is_cached(&[]));
    for change in [
        "seeds=[2]",
        "train.warmup=0",
        "input.omit=['passage']",
        "model.head=aoa",
        "budget.questions=9",
    ] {
        assert!(!is_cached(&[change]), "{change}");
    }
    lab.write_passage("race/train/1.txt", "tom bought the hat", "A");
    assert!(!is_cached(&[]));
    lab.write_passage("race/train/1.txt", "tom bought the pen", "A");
    assert!(is_cached(&[]));
    let mut weights = tiny_bert::load(&lab.path("bert"));
    weights.get_mut("bert.pooler.dense.bias").unwrap().1[0] += 0.1;
    tiny_bert::save(&lab.path("bert"), &weights);
    assert!(!is_cached(&[]));
}

#[test]
fn fresh_trains_again_and_leaves_the_finished_trial_alone() {
    let lab = Lab::new();
    let first = lab.train(&[]);
    let record = first.read("trial.json");
    let second = lab.run("--fresh", &[]).remove(0);
    assert_eq!(
        (second.dir(), &second.row["cached"]),
        (&*format!("{}-2", first.dir()), &json!(false))
    );
    assert_eq!(first.read("trial.json"), record);
    assert_eq!(lab.train(&[]).dir(), second.dir());
}

#[test]
fn two_runs_at_once_share_no_version_and_train_nothing_twice() {
    let lab = Lab::new();
    let start = || {
        lab.command("run spec.toml --json", &["seeds=[1, 2, 3]"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let results = [start(), start()].map(|child| {
        serde_json::from_slice::<Value>(&child.wait_with_output().unwrap().stdout).unwrap()
    });
    assert_ne!(results[0]["run"], results[1]["run"]);
    let trials: Vec<_> = results
        .iter()
        .flat_map(|result| result["trials"].as_array().unwrap())
        .collect();
    assert!(trials.iter().all(|trial| trial["status"] == "done"));
    assert_eq!(
        trials
            .iter()
            .filter(|trial| trial["cached"] == false)
            .count(),
        3
    );
}

#[test]
fn a_record_from_a_later_release_is_refused_and_kept() {
    let lab = Lab::new();
    let trial = lab.train(&[]);
    let later = trial
        .read("trial.json")
        .replace("\"format\": 1", "\"format\": 99");
    fs::write(trial.folder.join("trial.json"), &later).unwrap();
    assert_mentions(
        &lab.refusal("run spec.toml", &[]),
        &["trial.json", "format version 99", "upgrade"],
    );
    assert_eq!(trial.read("trial.json"), later);
}

#[test]
fn machine_settings_are_layered_from_file_environment_and_flags() {
    let lab = Lab::new();
    lab.write("tripos.toml", "runs = 'from file'");
    lab.stdout("run spec.toml", &[]);
    expect(
        lab.command("run spec.toml", &[]).env("TRIPOS_RUNS", "2026"),
        0,
    );
    expect(
        lab.command("run spec.toml --runs flag", &[])
            .env("TRIPOS_RUNS", "ignored"),
        0,
    );
    let made = ["from file", "2026", "flag", "ignored", "runs"]
        .map(|runs| lab.path(runs).join("study/v0001").exists());
    assert_eq!(made, [true, true, true, false, false]);
    lab.write("tripos.toml", "thread = 2");
    assert_mentions(
        &lab.refusal("check spec.toml", &[]),
        &["tripos.toml", "did you mean `threads`"],
    );
}

#[test]
fn a_report_replaces_only_a_report() {
    let lab = Lab::new();
    lab.train(&["seeds=[1]"]);
    lab.write("mine.html", "<!DOCTYPE html><title>Mine</title>");
    for own in ["spec.toml", "mine.html", "runs/study/v0001/run.json"] {
        let before = lab.read(own);
        assert_mentions(
            &lab.refusal(&format!("report study --out {own}"), &[]),
            &[own, "never overwrites"],
        );
        assert_eq!(lab.read(own), before);
    }
    lab.stdout("report study --out new.html", &[]);
    let report = lab.read("new.html");
    lab.write("new.html", format!("{report}stale"));
    lab.stdout("report study --out new.html", &[]);
    assert!(!lab.read("new.html").ends_with("stale"));
}
