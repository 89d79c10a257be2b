//! A damaged store: nothing is replaced by something worse, and `run` mends it.

use std::fs;
use std::path::Path;

use crate::exporting::predicted;
use crate::lab::{Lab, SPEC, assert_mentions, expect};

const RESULTS: [&str; 2] = ["predictions/dev.jsonl", "predictions/test.jsonl"];

/// At the end of a line, where what is left still parses.
fn cut(path: &Path) {
    let bytes = fs::read(path).unwrap();
    let half = &bytes[..bytes.len() / 2];
    fs::write(
        path,
        &half[..half
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(half.len(), |end| end + 1)],
    )
    .unwrap();
}

#[test]
fn lost_predictions_are_made_again_in_their_place_without_a_step() {
    for damage in [|path: &Path| fs::remove_file(path).unwrap(), cut] {
        let lab = Lab::new();
        let first = lab.train(&[]);
        let before = RESULTS.map(|file| first.read(file));
        damage(&first.folder.join(RESULTS[1]));
        assert_eq!(lab.json("check spec.toml", &[])["to_evaluate"], 1);
        let again = lab.train(&[]);
        assert_eq!(
            [&again.row["cached"], &again.row["trained"]],
            [false, false]
        );
        assert_eq!(
            (again.dir(), RESULTS.map(|file| again.read(file))),
            (first.dir(), before)
        );
        lab.stdout("table study/v0001", &[]);
    }
}

#[test]
fn predictions_with_other_line_ends_count_as_unchanged() {
    let lab = Lab::new();
    let trial = lab.train(&[]);
    let before = lab.stdout("table study", &[]);
    fs::write(
        trial.folder.join(RESULTS[1]),
        trial.read(RESULTS[1]).replace('\n', "\r\n"),
    )
    .unwrap();
    assert_eq!(lab.stdout("table study", &[]), before);
    assert_eq!(lab.train(&[]).row["cached"], true);
}

#[test]
fn a_trial_whose_record_or_weights_are_damaged_is_trained_again() {
    let lab = Lab::new();
    let first = lab.train(&[]);
    let before = RESULTS.map(|file| first.read(file));
    for file in ["trial.json", "model/model.safetensors"] {
        cut(&first.folder.join(file));
        ["show study", "gc", "ls"]
            .into_iter()
            .for_each(|line| drop(lab.stdout(line, &[])));
        assert_mentions(
            &lab.refusal(&format!("export {} out", first.dir()), &[]),
            &["damaged", "run its spec again"],
        );
        let (stdout, stderr) = expect(&mut lab.command("run spec.toml --json", &[]), 0);
        assert_mentions(&stderr, &["is damaged, so that trial is trained again"]);
        let again = lab
            .trials_of(&serde_json::from_str(&stdout).unwrap())
            .remove(0);
        assert_eq!(RESULTS.map(|file| again.read(file)), before);
    }
    assert_eq!(
        fs::read(first.folder.join("model/model.safetensors")).unwrap(),
        fs::read(lab.train(&[]).folder.join("model/model.safetensors")).unwrap()
    );
}

#[test]
fn without_weights_lost_predictions_are_trained_again_and_questions_are_stored_anew() {
    let lab = Lab::new();
    let first = lab.train(&["keep_weights=none"]);
    let questions = lab.path(format!(
        "runs/questions/{}.jsonl",
        first.record()["questions"]["easy"].as_str().unwrap()
    ));
    let before = [&first.folder.join(RESULTS[0]), &questions]
        .map(|path| (path.clone(), fs::read(path).unwrap()));
    before.iter().for_each(|(path, _)| cut(path));
    assert_eq!(lab.train(&["keep_weights=none"]).row["trained"], true);
    assert!(
        before
            .iter()
            .all(|(path, bytes)| fs::read(path).unwrap() == *bytes)
    );
}

#[test]
fn a_run_without_its_trials_keeps_its_report_and_gives_no_table() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.a]\n[variants.b]\ntrain.warmup = 0"
    ));
    let trials = lab.run("", &[]);
    let report = lab.read("runs/study/v0001/report.html");
    fs::remove_dir_all(&trials[1].folder).unwrap();
    let missing = format!("b, seed 1: {} is missing", trials[1].dir());
    for line in [
        "report study",
        "table study",
        "compare study",
        "audit study",
    ] {
        assert_mentions(&lab.refusal(line, &[]), &[&missing]);
    }
    assert!(lab.read("runs/study/v0001/report.html") == report);
    assert_mentions(
        &expect(&mut lab.command("show study", &[]), 0).1,
        &[&missing],
    );
}

#[test]
fn no_other_seed_stands_in_for_a_lost_one_and_lost_curves_cost_only_their_figures() {
    let lab = Lab::new();
    let trials = lab.run("", &["seeds=[1, 2]"]);
    cut(&trials[0].folder.join("metrics.jsonl"));
    assert_mentions(
        &lab.refusal("report study", &[]),
        &["metrics.jsonl is damaged", "--fresh"],
    );
    let written = lab.json("figures study", &[]);
    assert_mentions(
        &written["warnings"].to_string(),
        &["figures of training are left out"],
    );
    assert_eq!(
        ["accuracy-test", "loss-train"].map(|name| written["figures"].to_string().contains(name)),
        [true, false]
    );

    fs::remove_dir_all(&trials[0].folder).unwrap();
    assert_mentions(
        &lab.refusal("export study:default out", &[]),
        &[trials[0].dir(), "is missing"],
    );
}

/// As a disk would: the file keeps its size and its date, which is long past.
fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let last_weight = bytes.len() - 4;
    bytes[last_weight] ^= 1;
    fs::write(path, bytes).unwrap();
    fs::File::open(path)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
}

#[test]
fn one_flipped_bit_stops_whatever_reads_the_weights_until_run_mends_them() {
    let lab = Lab::new();
    let trial = lab.train(&["seeds=[1]"]);
    let start = format!("model.pretrained={}", trial.dir());
    lab.train(&["seeds=[1]", "name=tuned", &start, "model.adapter=lora"]);
    let answers = predicted(&lab, "study:default");
    let weights = trial.folder.join("model/model.safetensors");
    flip_a_bit(&weights);
    let others = [
        format!("predict --model {}/model new", trial.dir()),
        format!("check spec.toml --set {start}"),
    ];
    let lines = [
        "evaluate study new",
        "audit study",
        "predict --model study:default new",
        "predict --model tuned:default new",
        "export study:default out",
        "pack study out --models",
    ];
    for line in lines.into_iter().chain(others.iter().map(String::as_str)) {
        assert_mentions(
            &lab.refusal(line, &[]),
            &[trial.dir(), "damaged", "spec again"],
        );
    }
    assert!(!lab.path("out").exists() && !lab.path("runs/study/v0002").exists());
    assert_eq!(lab.train(&["seeds=[1]"]).row["trained"], true);
    assert_eq!(predicted(&lab, trial.dir()), answers);
}

#[test]
fn run_answers_no_new_question_with_a_flipped_bit() {
    let lab = Lab::new();
    flip_a_bit(
        &lab.train(&["seeds=[1]"])
            .folder
            .join("model/model.safetensors"),
    );
    let more = [
        "seeds=[1]",
        "data.more={ type = 'generated', train = 0, dev = 0, test = 6 }",
    ];
    let [again, straight] = ["", "--runs straight"].map(|flags| lab.run(flags, &more).remove(0));
    assert!(
        again.row["trained"] == true && again.predictions("test") == straight.predictions("test")
    );
}
