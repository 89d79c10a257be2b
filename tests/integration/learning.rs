//! A pretrained model learns the generated exam, and only by reading it.

use crate::lab::{Lab, SMALL_BERT};

fn quickstart() -> Lab {
    let spec = include_str!("../../experiments/quickstart.toml");
    assert!(spec.contains(SMALL_BERT));
    // One trial of its `mixed` variant.
    Lab::with_spec(&spec[..spec.find("[variants").unwrap()].replace("[1, 2, 3]", "[1]"))
}

#[test]
#[ignore = "needs the hub"]
fn the_quickstart_ends_far_above_chance() {
    let trial = quickstart().train(&[]);
    assert!(
        trial.test_accuracy("easy") > 0.95 && trial.test_accuracy("medium") > 0.9,
        "{}",
        trial.row
    );
}

#[test]
#[ignore = "needs the hub"]
fn without_the_passage_it_stays_at_chance() {
    let trial = quickstart().train(&["input.omit=['passage']"]);
    // Three standard errors of guessing on 450 questions.
    assert!(
        (trial.row["test"]["accuracy"].as_f64().unwrap() - 0.25).abs() < 0.061,
        "{}",
        trial.row
    );
}

#[test]
#[ignore = "needs the hub"]
fn aoa_learns_with_its_summary_zeroed() {
    let trial = quickstart().train(&["model.head={ type = 'aoa', summary = false }"]);
    assert!(trial.test_accuracy("easy") > 0.9, "{}", trial.row);
}
