//! EDA within a whole trial.

use serde_json::Value;

use crate::lab::{Lab, assert_mentions};

const EDA: &str =
    "augment=[{ type = 'eda', alpha = 0.5, fraction = 0.5, synonyms = 'synonyms.txt' }]";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.write("synonyms.txt", "bought, got\nwas, seemed\n");
    lab
}

fn shown(lab: &Lab, flags: &str, overrides: &[&str]) -> Vec<Value> {
    lab.json(
        &format!("data show spec.toml --count 99 {flags}"),
        overrides,
    )["questions"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn copies_are_spread_evenly_and_originals_stay() {
    let lab = lab();
    assert_eq!(
        lab.train(&[EDA]).record()["work"]["questions_by_set"],
        serde_json::json!({ "easy": 34, "hard": 26 })
    );
    let (originals, copies): (Vec<_>, Vec<_>) = shown(&lab, "--split train", &[EDA])
        .into_iter()
        .partition(|row| row["original"].is_null());
    assert_eq!(
        (&originals, copies.len()),
        (&shown(&lab, "--split train", &[]), 20)
    );
    for copy in copies {
        let original = originals
            .iter()
            .find(|row| row["id"] == copy["original"] && row["set"] == copy["set"])
            .unwrap();
        assert_eq!(
            [&copy["options"], &copy["label"]],
            [&original["options"], &original["label"]]
        );
        assert_ne!(copy["passage"], original["passage"]);
    }
}

#[test]
fn dev_and_test_are_never_touched() {
    let lab = lab();
    // One step at a learning rate of 0, so both trials evaluate the same model.
    let plain = lab.train(&["train.batch_size=99"]);
    let augmented = lab.train(&["train.batch_size=99", EDA]);
    for split in ["dev", "test"] {
        assert_eq!(plain.predictions(split), augmented.predictions(split));
    }
}

#[test]
fn copies_follow_from_the_seed_and_not_from_the_threads() {
    let lab = lab();
    assert_eq!(
        shown(&lab, "--threads 1", &[EDA]),
        shown(&lab, "--threads 5", &[EDA])
    );
    assert_ne!(
        shown(&lab, "--threads 1", &[EDA]),
        shown(&lab, "--threads 1", &[EDA, "seeds=[2]"])
    );
}

#[test]
fn the_synonyms_are_part_of_the_hash() {
    let lab = lab();
    let before = lab.train(&[EDA]);
    lab.write("synonyms.txt", "bought, took\n");
    assert_ne!(lab.train(&[EDA]).dir(), before.dir());
}

#[test]
fn missing_wordnet_is_explained() {
    let message = Lab::new().refusal(
        "check spec.toml",
        &["augment=[{ type = 'eda', wordnet = 'nowhere' }]"],
    );
    assert_mentions(
        &message,
        &["WordNet was not found", "apt install wordnet-base"],
    );
}

#[test]
#[ignore = "needs WordNet"]
fn wordnet_supplies_synonyms() {
    let lab = Lab::new();
    let copies = shown(
        &lab,
        "--split train",
        &["augment=[{ type = 'eda', alpha = 1, fraction = 2, operations = ['replace'] }]"],
    );
    assert!(
        copies
            .iter()
            .any(|copy| copy["passage"].as_str().unwrap().contains("township")),
        "`town` never became `township`"
    );
}
