//! `compare` and `show`, on runs and on other tools' files.

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, assert_mentions, column};

/// 200 questions on 50 passages; the label is always 0.
fn answers(is_right: impl Fn(usize) -> bool) -> Vec<Value> {
    let row = |index: usize| {
        let probabilities = if is_right(index) {
            [0.75, 0.25]
        } else {
            [0.25, 0.75]
        };
        json!({ "id": format!("q{index}"), "set": "exam", "passage": format!("p{}", index / 4), "probabilities": probabilities, "label": 0 })
    };
    (0..200).map(row).collect()
}

fn without(key: &'static str) -> impl Fn(Value) -> Value {
    move |mut row| {
        row.as_object_mut().unwrap().remove(key);
        row
    }
}

fn compared(lab: &Lab, a: Vec<Value>, b: Vec<Value>) -> Value {
    lab.write_lines("a.jsonl", a);
    lab.write_lines("b.jsonl", b);
    lab.json("compare a.jsonl b.jsonl --questions", &[])
}

#[test]
fn gains_that_cluster_in_a_few_passages_count_for_less() {
    let lab = Lab::new();
    let baseline = || answers(|index| index >= 100);
    let spread = &compared(
        &lab,
        baseline(),
        answers(|index| index >= 100 || index % 9 == 0),
    )["comparisons"][0];
    let clustered = &compared(&lab, baseline(), answers(|index| index >= 88))["comparisons"][0];
    for comparison in [spread, clustered] {
        assert!((comparison["difference"].as_f64().unwrap() - 0.06).abs() < 1e-12);
        assert_eq!([&comparison["wins"], &comparison["losses"]], [12, 0]);
    }
    assert_eq!(
        [&spread["outcome"], &clustered["outcome"]],
        ["better", "unclear"]
    );
    assert_eq!(
        spread["decided"]["won"][0],
        json!({ "set": "exam", "id": "q0" })
    );
    assert_mentions(
        clustered["verdict"].as_str().unwrap(),
        &["No clear difference", "+6.0 points", "reliably detect"],
    );
    assert_eq!(
        compared(&lab, baseline(), baseline())["comparisons"][0]["outcome"],
        "tie"
    );
}

#[test]
fn a_file_reads_alike_in_any_order_and_however_it_was_saved() {
    let lab = Lab::new();
    let a = answers(|index| index % 3 == 0);
    let b = answers(|index| index % 2 == 0);
    let clean = compared(&lab, a.clone(), b.clone());
    let bare = b
        .into_iter()
        .rev()
        .map(without("set"))
        .map(without("passage"))
        .map(without("label"));
    assert_eq!(compared(&lab, a, bare.collect()), clean);
    lab.write(
        "b.jsonl",
        format!("\u{feff}{}\r\n", lab.read("b.jsonl").replace('\n', "\r\n")),
    );
    lab.write(
        "a.jsonl",
        lab.read("a.jsonl").replace("\"label\":0", "\"label\":0.0"),
    );
    assert_eq!(lab.json("compare a.jsonl b.jsonl --questions", &[]), clean);
}

#[test]
fn different_questions_and_missing_passages_are_warned_of() {
    let lab = Lab::new();
    let all = || answers(|index| index % 3 == 0);
    let result = compared(&lab, all()[..150].to_vec(), all()[50..].to_vec());
    assert_eq!(result["comparisons"][0]["questions"], 200);
    assert_mentions(
        &result["warnings"].to_string(),
        &["count as wrong: 50 of 200 in a.jsonl; 50 of 200 in b.jsonl"],
    );
    assert_mentions(
        &lab.stdout("compare a.jsonl b.jsonl --shared", &[]),
        &["only the 100 that they share"],
    );
    let bare = || all().into_iter().map(without("passage")).collect();
    assert_mentions(
        &compared(&lab, bare(), bare())["warnings"].to_string(),
        &["count as independent"],
    );
}

#[test]
fn bad_prediction_files_are_refused_with_their_line() {
    let lab = Lab::new();
    lab.write_lines("a.jsonl", answers(|_| true));
    for (line, cause) in [
        (r#"{"id": "q1", "prediction": 0"#, ["b.jsonl:2", "cut off"]),
        (
            r#"{"id": "q0", "prediction": 1}"#,
            ["b.jsonl:2", "also on line 1"],
        ),
        (
            r#"{"id": "q1", "probabilities": [2.5, -1.0]}"#,
            ["b.jsonl:2", "softmax"],
        ),
        (
            r#"{"id": "q1", "probabilities": [0.5, 0.5], "label": 2}"#,
            ["b.jsonl:2", "outside the options"],
        ),
        (r#"{"id": "q1"}"#, ["b.jsonl:2", "neither"]),
        (
            r#"{"id": "q1", "prediction": 0, "label": 1}"#,
            ["b.jsonl", "another label"],
        ),
        (
            r#"{"id": "q1", "probabilities": [0.5, 0.25, 0.25]}"#,
            ["b.jsonl", "another number of options"],
        ),
    ] {
        lab.write(
            "b.jsonl",
            format!("{{\"id\": \"q0\", \"prediction\": 0}}\n{line}\n"),
        );
        assert_mentions(&lab.refusal("compare a.jsonl b.jsonl", &[]), &cause);
    }
    lab.write("b.jsonl", "");
    assert_mentions(
        &lab.refusal("compare a.jsonl b.jsonl", &[]),
        &["share no labelled test question"],
    );
    assert_mentions(
        &lab.refusal("compare a.jsonl c.jsonl", &[]),
        &["`c.jsonl` is no file"],
    );
}

#[test]
fn runs_arms_trials_and_files_all_compare_from_predictions_alone() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.short]\n[variants.long]\ntrain.epochs = 2"
    ));
    let result = lab.json(
        "run spec.toml --jobs 2",
        &["seeds=[1, 2]", "keep_weights=none"],
    );
    std::fs::remove_dir_all(lab.path("bert")).unwrap();
    let trials = &result["trials"];
    let comparisons = &result["comparisons"];
    let test = |trial: usize| trials[trial]["test"]["accuracy"].as_f64().unwrap();
    assert_eq!(column(comparisons, "set"), json!(["all", "easy", "hard"]));
    assert!(
        (comparisons[0]["difference"].as_f64().unwrap()
            - (test(2) + test(3) - test(0) - test(1)) / 2.0)
            .abs()
            < 1e-12
    );
    assert_mentions(
        &result["warnings"].to_string(),
        &["Unequal budgets: long trained on 80 questions, against 40 for short"],
    );
    for line in [
        "compare study",
        "compare runs/study/v0001",
        "compare study:short study/v0001:long",
    ] {
        assert_eq!(&lab.json(line, &[])["comparisons"], comparisons, "{line}");
    }
    assert_eq!(
        column(
            &lab.json("compare study study --on all", &[])["comparisons"],
            "outcome"
        ),
        json!(["tie", "tie"])
    );

    let [a, b] = [0, 2].map(|trial| trials[trial]["dir"].as_str().unwrap());
    let single =
        &lab.json(&format!("compare {a} {b}/predictions/test.jsonl"), &[])["comparisons"][0];
    assert!((single["difference"].as_f64().unwrap() - (test(2) - test(0))).abs() < 1e-12);
    assert_eq!(
        lab.json(&format!("compare {a} {b}/predictions/dev.jsonl"), &[])["comparisons"][0]["split"],
        "dev"
    );
}

#[test]
fn a_collapsed_seed_counts_and_is_shown_apart() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.a]\n[variants.b]\nmodel.head = 'aoa'"
    ));
    let trials = lab.run("--jobs 2", &["seeds=[1, 2]"]);
    let before = lab.json("compare study --on all", &[])["comparisons"][0].clone();
    lab.write(
        &format!("{}/trial.json", trials[3].dir()),
        trials[3]
            .read("trial.json")
            .replace("\"done\"", "\"collapsed\""),
    );
    let result = lab.json("compare study --on all", &[]);
    let after = &result["comparisons"][0];
    let test = |trial: usize| trials[trial].row["test"]["accuracy"].as_f64().unwrap();
    assert_eq!(
        (&after["difference"], &before["without_collapsed"]),
        (&before["difference"], &Value::Null)
    );
    assert!(
        (after["without_collapsed"].as_f64().unwrap() - (test(2) - (test(0) + test(1)) / 2.0))
            .abs()
            < 1e-12
    );
    assert_mentions(
        &result["warnings"].to_string(),
        &["Trials have collapsed: seed 2 of b"],
    );
}

#[test]
fn show_slices_an_arms_accuracy_and_measures_its_calibration() {
    let lab = Lab::new();
    let trial = lab.train(&["input.max_length=24"]);
    let slices = &lab.json("show study:default", &[])["slices"];
    assert_eq!(
        slices.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["set", "passage length", "truncated", "kind of question"]
    );
    assert_eq!(column(&slices["truncated"], "questions"), json!([8, 6]));
    assert_eq!(
        slices["truncated"][1]["accuracy"]["mean"],
        trial.test_accuracy("hard")
    );

    lab.write_lines("a.jsonl", answers(|index| index < 100));
    let expected =
        json!({ "error": 0.25, "bins": [{ "confidence": 0.75, "accuracy": 0.5, "answers": 200 }] });
    assert_eq!(lab.json("show a.jsonl", &[])["calibration"], expected);
}
