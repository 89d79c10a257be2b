//! Which weights are kept, and what `gc` removes.

use std::fs;

use serde_json::json;

use crate::exporting::predicted;
use crate::lab::{Lab, UNCONFIRMED, assert_mentions, column};

const SWEEP: &str = "sweep.axes={ 'train.learning_rate' = [1e-4, 3e-3, 3e-2] }";

#[test]
fn a_spec_keeps_all_weights_the_best_arms_or_none() {
    let lab = Lab::new();
    let result = lab.json(
        "run spec.toml --jobs 2",
        &[SWEEP, UNCONFIRMED, "keep_weights=best"],
    );
    let best = column(&result["arms"], "chosen")
        .as_array()
        .unwrap()
        .iter()
        .position(|chosen| chosen == true)
        .unwrap();
    assert_eq!(
        lab.trials_with("model"),
        [lab.path(result["trials"][best]["dir"].as_str().unwrap())]
    );

    let without = lab.train(&["keep_weights=none"]);
    assert_eq!(
        (
            lab.trials_with("model").len(),
            lab.trials_with("predictions").len()
        ),
        (1, 4)
    );
    assert_mentions(
        &lab.refusal(&format!("export {} out", without.dir()), &[]),
        &["weights were not kept", "--fresh"],
    );
}

#[test]
fn weights_that_another_run_keeps_are_never_pruned() {
    let lab = Lab::new();
    lab.run("--jobs 2", &[SWEEP, UNCONFIRMED]);
    lab.run("", &[SWEEP, UNCONFIRMED, "keep_weights=none"]);
    assert_eq!(lab.trials_with("model").len(), 3);
    fs::remove_dir_all(lab.path("runs/study/v0001")).unwrap();
    lab.stdout("gc --yes", &[]);
    assert_eq!(
        (
            lab.trials_with("model").len(),
            lab.trials_with("predictions").len()
        ),
        (0, 3)
    );
}

#[test]
fn gc_shows_first_and_removes_only_what_no_run_needs() {
    let lab = Lab::new();
    let parent = lab.train(&["name=old"]);
    let orphan = lab.train(&[
        "name=old",
        "data.easy.test=9",
        "curriculum={ type = 'staged', stages = [{ sets = ['easy'] }, { sets = ['hard'] }] }",
    ]);
    let child = lab.train(&[&format!("model.pretrained={}", parent.dir())]);
    fs::remove_dir_all(lab.path("runs/old")).unwrap();
    fs::rename(
        lab.path("runs/study/v0001"),
        lab.path("runs/study/for the paper"),
    )
    .unwrap();
    for own in ["runs/trials/notes/idea.txt", "runs/stages/notes.txt"] {
        lab.write(own, "mine");
    }

    let shown = lab.json("gc", &[]);
    let reasons = [
        "no run names this trial",
        "no unfinished trial starts from this stage",
        "no run has these questions",
    ];
    let reasons = json!(
        [
            &reasons[..],
            &["no run has the set that this was worked out from"; 6]
        ]
        .concat()
    );
    assert_eq!(
        (
            column(&shown["garbage"], "reason"),
            &shown["garbage"][0]["path"]
        ),
        (reasons, &json!(orphan.dir()))
    );
    assert!(orphan.folder.exists());
    assert_eq!(lab.json("gc --yes", &[])["garbage"], shown["garbage"]);
    assert_eq!(
        [&orphan, &parent, &child].map(|trial| trial.folder.join("model").exists()),
        [false, true, true]
    );
    assert_eq!(
        [
            lab.read("runs/trials/notes/idea.txt"),
            lab.read("runs/stages/notes.txt")
        ],
        ["mine", "mine"]
    );
    assert_mentions(&lab.stdout("gc", &[]), &["is needed"]);
}

#[test]
fn gc_removes_nothing_while_a_run_cannot_be_read() {
    let lab = Lab::new();
    let trial = lab.train(&[]);
    lab.write("runs/study/v0001/run.json", "{");
    assert_mentions(&lab.refusal("gc --yes", &[]), &["run.json", "cut off"]);
    assert!(trial.folder.join("model").exists());
}

#[test]
fn the_model_under_a_kept_adapter_outlasts_its_run_a_move_gc_and_pruning() {
    let lab = Lab::new();
    let first = ["seeds=[1]", "name=a"];
    let a = lab.train(&first);
    let b = lab.train(&[
        "seeds=[1]",
        "name=b",
        &format!("model.pretrained={}", a.dir()),
        "model.adapter=lora",
    ]);
    lab.train(&[
        "seeds=[1]",
        "name=c",
        &format!("model.pretrained={}", b.dir()),
        "model.adapter=lora",
    ]);
    let answers = predicted(&lab, "c:default");
    fs::rename(lab.path("runs"), lab.path("moved")).unwrap();
    ["moved/a", "moved/b"]
        .iter()
        .for_each(|run| fs::remove_dir_all(lab.path(run)).unwrap());
    lab.stdout("gc --yes --runs moved", &[]);
    lab.run("--runs moved", &[first[0], first[1], "keep_weights=none"]);
    assert_eq!(predicted(&lab, "c:default --runs moved"), answers);

    ["moved/a", "moved/c"]
        .iter()
        .for_each(|run| fs::remove_dir_all(lab.path(run)).unwrap());
    lab.stdout("gc --yes --runs moved", &[]);
    assert_eq!(fs::read_dir(lab.path("moved/trials")).unwrap().count(), 0);
}
