//! `check --estimate`: what it counts, and the disk that it foresees. `tests/benchmarks` holds its times to real runs.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, UNCONFIRMED, assert_mentions, column, expect};
use crate::learners::{COUNTER, lab_with_counter};
use crate::tiny_bert;

fn estimate(lab: &Lab, flags: &str, overrides: &[&str]) -> Value {
    lab.json(
        format!("check spec.toml --estimate {flags}").trim_end(),
        overrides,
    )["estimate"]
        .take()
}

fn files(folder: &Path) -> Vec<(String, u64)> {
    let files = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let files = files.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            (
                file.path().display().to_string(),
                file.metadata().unwrap().len(),
            )
        })
        .collect()
}

#[test]
fn arms_that_cost_alike_are_timed_once_and_shared_work_counts_once() {
    let stages = |rate| {
        format!(
            "curriculum = {{ type = 'staged', stages = [{{ sets = ['hard'] }}, {{ sets = ['easy'], learning_rate = {rate} }}] }}"
        )
    };
    let variants = format!(
        "[variants.plain]\n[variants.same]\n[variants.diverging]\ntrain = {{ epochs = 2, learning_rate = 1e30 }}\n\
        [variants.staged]\n{}\n[variants.sharing]\n{}\n[variants.other_test]\ndata.hard.test = 9\n",
        stages(0.1),
        stages(0.2),
    );
    let lab = Lab::with_spec(&format!("{SPEC}{variants}"));
    fs::create_dir(lab.path("tmp")).unwrap();
    let mut command = lab.command(
        "check spec.toml --estimate --jobs 2 --json",
        &["seeds=[1, 2]"],
    );
    let report: Value =
        serde_json::from_str(&expect(command.env("TMPDIR", lab.path("tmp")), 0).0).unwrap();
    let estimate = &report["estimate"];
    let arms = &estimate["arms"];
    assert_eq!(
        column(arms, "name"),
        json!(["plain", "diverging", "staged", "sharing", "other_test"])
    );
    assert_eq!(column(arms, "steps"), json!([20, 40, 20, 12, 0]));
    assert_eq!(
        [
            &estimate["trials"],
            &estimate["kinds_timed"],
            &estimate["jobs"]
        ],
        [10, 3, 2]
    );
    assert!(
        estimate["memory_bytes"].as_u64().unwrap()
            > 2 * arms[0]["trial_memory_bytes"].as_u64().unwrap()
    );
    assert!(!lab.path("runs").exists());
    assert_eq!(fs::read_dir(lab.path("tmp")).unwrap().count(), 0);
}

#[test]
fn the_disk_follows_keep_weights_and_stored_trials_are_left_out() {
    let lab = Lab::new();
    // Wide enough for weights to fill most of the folder, and short enough to train in a blink.
    tiny_bert::write_wide(&lab.path("bert"), 1, 8192, 32);
    let sweep = [
        "sweep.axes={ 'train.learning_rate' = [1e-2, 1e-3] }",
        "train.epochs=0.1",
        UNCONFIRMED,
    ];
    for keep in ["all", "best"] {
        let overrides = [
            sweep[0],
            sweep[1],
            UNCONFIRMED,
            &format!("keep_weights={keep}"),
        ];
        let foreseen = estimate(&lab, &format!("--runs {keep}"), &overrides);
        lab.run(&format!("--runs {keep}"), &overrides);
        let bytes: u64 = files(&lab.path(keep)).iter().map(|(_, bytes)| bytes).sum();
        let ratio = foreseen["disk_bytes"].as_f64().unwrap() / bytes as f64;
        assert!(
            (0.8..1.25).contains(&ratio),
            "{keep}: {foreseen} for {bytes}"
        );
        assert_eq!(
            foreseen["peak_disk_bytes"] == foreseen["disk_bytes"],
            keep == "all"
        );
    }

    let before = files(&lab.path("all"));
    assert_mentions(
        &lab.stdout("check spec.toml --estimate --runs all", &sweep),
        &["Nothing is left to train"],
    );
    let more = estimate(
        &lab,
        "--runs all",
        &[sweep[0], sweep[1], UNCONFIRMED, "seeds=[1, 2]"],
    );
    assert_eq!(column(&more["arms"], "trials"), json!([1, 1]));
    assert_eq!(files(&lab.path("all")), before);
}

#[test]
fn later_rounds_count_and_what_is_not_covered_is_said() {
    let overrides = [
        "sweep={ type = 'tpe', points = 5, startup = 2, axes = { 'train.learning_rate' = { min = 1e-4, max = 1e-2 } } }",
        "compare.confirm_seeds=[11, 12]",
        "train.patience=2",
    ];
    let lab = Lab::new();
    let printed = lab.stdout("check spec.toml --estimate", &overrides);
    assert_mentions(
        &printed,
        &[
            "9 trials, 0 finished",
            "for 9 trials, 1 at a time",
            "memory: about",
            "disk:   about",
        ],
    );
    assert_mentions(
        &printed,
        &["`train.patience` may end", "trials that depend on results"],
    );
    assert_mentions(
        &estimate(&lab, "--launcher slurm", &[])["caveats"].to_string(),
        &["Slurm's queue"],
    );
}

#[test]
fn every_learner_is_timed_and_one_that_fails_says_why() {
    let variants = format!(
        "[variants.program]\n{COUNTER}\ncurriculum = 'self_paced'\n[variants.untrained]\ntrain.epochs = 0\nmodel.pretrained = 'trained'\n\
        [variants.theirs]\nlearner = {{ type = 'predictions', test = ['theirs.jsonl'] }}"
    );
    let lab = lab_with_counter("");
    lab.write(
        "theirs.jsonl",
        lab.train(&[COUNTER]).read("predictions/test.jsonl"),
    );
    lab.stdout(&format!("export {} trained", lab.train(&[]).dir()), &[]);
    lab.write("all.toml", format!("{SPEC}{variants}"));
    let estimate = lab.json("check all.toml --estimate", &[])["estimate"].take();
    assert_eq!(
        (column(&estimate["arms"], "steps"), &estimate["kinds_timed"]),
        (json!([10, 0, 0]), &json!(3))
    );

    let mut command = lab.command(
        "check spec.toml --estimate",
        &[COUNTER, "learner.settings.fault=crash"],
    );
    assert_mentions(
        &expect(&mut command, 1).1,
        &[
            "default failed while it was timed",
            "during `step`",
            "last words",
        ],
    );
}

#[test]
fn each_script_is_timed() {
    let lab = lab_with_counter("[variants.one]\n[variants.other]\nlearner.script = 'other.py'");
    lab.write(
        "other.py",
        format!("{}\n# Another model.\n", lab.read("counter.py")),
    );
    lab.write("spec.toml", format!("{COUNTER}\n{}", lab.read("spec.toml")));
    let (_, said) = expect(&mut lab.command("check spec.toml --estimate", &[]), 0);
    assert_mentions(&said, &["[1/2] timing one", "[2/2] timing other"]);
}
