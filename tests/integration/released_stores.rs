//! The studies that earlier releases ran, as they stored them. Each opens whole, wherever it is unpacked.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::lab::{Lab, assert_mentions, column, distance, expect, lines};

const ARMS: [&str; 6] = [
    "plain",
    "once",
    "isolated",
    "zero_shot",
    "tuned",
    "ensemble",
];

/// In the folder of the commit's name, below the working directory. Also gives what its run printed.
fn unpacked(commit: &str) -> (Lab, Value) {
    let lab = Lab::new();
    let archive = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("tests/fixtures/stores/{commit}.tar.xz"));
    expect(
        Command::new("tar")
            .arg("-xJf")
            .arg(archive)
            .arg("-C")
            .arg(lab.path("")),
        0,
    );
    let printed = serde_json::from_str(&lab.read(&format!("{commit}/run.json"))).unwrap();
    (lab, printed)
}

#[track_caller]
fn assert_same_answers(found: &[Value], expected: &[Value], what: &str) {
    let answer = |row: &Value| {
        found
            .iter()
            .find(|new| new["id"] == row["id"])
            .unwrap()
            .clone()
    };
    assert!(
        distance(&Vec::from_iter(expected.iter().map(answer)), expected) < 1e-5,
        "{what}"
    );
}

fn assert_opens_whole(commit: &str, arms: &[&str]) {
    let (lab, printed) = unpacked(commit);
    let stdout = |line: &str| lab.stdout(&format!("{line} --runs {commit}/runs"), &[]);
    let json = |line: &str| lab.json(&format!("{line} --runs {commit}/runs"), &[]);
    assert_mentions(&stdout("table study --format csv"), arms);
    let compared = json("compare study");
    for key in ["arm", "baseline", "set", "difference"] {
        assert_eq!(
            column(&compared["comparisons"], key),
            column(&printed["comparisons"], key)
        );
    }
    stdout("report study --out report.html");
    assert_mentions(
        &lab.read("report.html"),
        &[arms, &["Training loss"]].concat(),
    );
    assert!(!lab.read("report.html").contains("not whole"));
    stdout("gc --yes");

    for arm in arms {
        stdout(&format!("export study:{arm} out/{arm}"));
        let predicted = |model: String| {
            lines(&stdout(&format!(
                "predict --model {model} {commit}/hard.csv"
            )))
        };
        assert_same_answers(
            &predicted(format!("out/{arm}")),
            &predicted(format!("study:{arm}")),
            arm,
        );
    }

    lab.write_passage("fresh/1.txt", "a pen was all that he got", "A");
    lab.write_passage("fresh/2.txt", "she came home with a new cup", "C");
    let evaluated = json("evaluate study fresh");
    for key in ["arm", "seed", "status"] {
        assert_eq!(
            column(&evaluated["trials"], key),
            column(&printed["trials"], key)
        );
    }
    assert_mentions(
        &stdout("table study --format csv"),
        &[arms, &["fresh test"]].concat(),
    );
    for (trial, stored) in lab
        .trials_of(&evaluated)
        .iter()
        .zip(printed["trials"].as_array().unwrap())
    {
        let stored = lines(&lab.read(&format!(
            "{commit}/{}/predictions/test.jsonl",
            stored["dir"].as_str().unwrap()
        )));
        let (new, old): (Vec<_>, Vec<_>) = trial
            .predictions("test")
            .into_iter()
            .partition(|row| row["set"] == "fresh");
        assert_eq!((old, new.len()), (stored, 2), "{}", trial.row["arm"]);
    }
}

#[test]
fn the_store_of_d818912_opens_whole() {
    assert_opens_whole("d818912", &["plain", "dcn", "once", "staged", "ensemble"]);
}

#[test]
fn the_store_of_d9fb5a0_opens_whole() {
    assert_opens_whole("d9fb5a0", &ARMS);
}

#[test]
fn every_arm_of_d9fb5a0_gives_the_answers_that_it_gave() {
    let (lab, _) = unpacked("d9fb5a0");
    let assert_answers = |folder: &Path, runs: &str| {
        for arm in ARMS {
            let line = format!("predict --model study:{arm} --runs {runs}");
            let (stdout, _) = expect(
                lab.command(&line, &[])
                    .arg(lab.path("d9fb5a0/hard.csv"))
                    .current_dir(folder),
                0,
            );
            assert_same_answers(
                &lines(&stdout),
                &lines(&lab.read(&format!("d9fb5a0/answers/{arm}.jsonl"))),
                arm,
            );
        }
    };
    // The working directory has another `bert`.
    assert_answers(&lab.path(""), "d9fb5a0/runs");
    fs::rename(lab.path("d9fb5a0/runs"), lab.path("apart")).unwrap();
    assert_answers(&lab.path("d9fb5a0"), "../apart");
}

#[test]
fn the_stored_spec_of_d9fb5a0_trains_nothing() {
    let (lab, printed) = unpacked("d9fb5a0");
    let again = lab.json(
        "run d9fb5a0/runs/study/v0001/spec.toml --runs d9fb5a0/runs",
        &["name=pretrained"],
    );
    let trials = again["trials"].as_array().unwrap();
    assert_eq!(trials.len(), printed["trials"].as_array().unwrap().len());
    for (trial, stored) in trials.iter().zip(printed["trials"].as_array().unwrap()) {
        assert_eq!(
            trial["dir"],
            format!("d9fb5a0/{}", stored["dir"].as_str().unwrap())
        );
        assert_eq!([&trial["cached"], &trial["trained"]], [true, false]);
    }
}
