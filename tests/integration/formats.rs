//! Runs that earlier releases stored. The fixtures never change.

use serde_json::Value;

use crate::lab::{Lab, assert_mentions, column, distance, lines};

#[test]
fn a_run_of_format_1_opens_whole() {
    let lab = Lab::new();
    lab.copy_fixture("format-1");
    let summary: Value = serde_json::from_str(&lab.read("runs/study/v0001/summary.json")).unwrap();
    let compared = lab.json("compare study", &[]);
    for key in ["arm", "baseline", "difference"] {
        assert_eq!(
            column(&compared["comparisons"], key),
            column(&summary["comparisons"], key)
        );
    }
    assert_eq!(
        column(&lab.json("show study", &[])["trials"], "status"),
        Value::from(vec!["done"; 6])
    );
    assert_eq!(lab.json("gc", &[])["garbage"], Value::Array(Vec::new()));
    lab.stdout("report study", &[]);
    let report = lab.read("runs/study/v0001/report.html");
    assert_mentions(&report, &["Training loss", "tag skill", "bought the"]);
    assert!(!report.contains("are missing"));

    // The ensemble loads the models of both heads.
    let stored = lab.read("runs/study/v0001/ensemble/seed-1/test.jsonl");
    let predicted = lab.stdout("predict --model runs/study/v0001 own.csv", &[]);
    let stored = lines(&stored);
    let predicted = lines(&predicted);
    let again = stored.iter().map(|old| {
        predicted
            .iter()
            .find(|new| new["id"] == old["id"])
            .unwrap()
            .clone()
    });
    assert!(distance(&stored, &again.collect::<Vec<_>>()) < 1e-5);
}
