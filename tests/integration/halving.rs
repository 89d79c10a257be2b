//! A sweep that drops its losers early.

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, assert_mentions, column};

/// A full training has 40 questions in 10 steps.
const SWEEP: &str = r#"
[variants.plain]
[variants.tuned.sweep]
type = "halving"
points = 8
factor = 2
min_steps = 2
axes."train.learning_rate" = { min = 1e-3, max = 1e-1, log = true }
"#;

fn lab() -> Lab {
    Lab::with_spec(&format!("{SPEC}{SWEEP}"))
}

#[test]
fn check_counts_every_rung_and_warns_of_no_unequal_work() {
    let lab = lab();
    let report = lab.json("check spec.toml", &[]);
    assert_eq!(
        report["halving"]["tuned"],
        json!([{ "points": 8, "divisor": 4 }, { "points": 2, "divisor": 2 }, { "points": 1, "divisor": 1 }])
    );
    assert_eq!(report["trials"], 1 + 11 + 2);
    let text = lab.stdout("check spec.toml", &[]);
    assert_mentions(&text, &["the work of 4.0 full trainings in place of 8"]);
    assert!(
        !format!("{text}{report}").contains("budget"),
        "{text}{report}"
    );
    let estimate = &lab.json("check spec.toml --estimate", &[])["estimate"];
    assert_eq!(estimate["trials"], report["trials"]);

    let short = lab.json("check spec.toml", &["variants.tuned.sweep.min_steps=6"]);
    assert_mentions(&short["warnings"].to_string(), &["halving drops no point"]);
    assert_eq!(short["trials"], 1 + 8 + 2);
    for (setting, cause) in [
        ("variants.tuned.sweep.factor=1", "at least 2"),
        (
            "variants.tuned.sweep.axes={ 'train.epochs' = [0, 1] }",
            "trains nothing",
        ),
        (
            "compare.by=['train.learning_rate']",
            "drops most of its values",
        ),
    ] {
        assert_mentions(&lab.refusal("check spec.toml", &[setting]), &[cause]);
    }
}

#[test]
fn the_best_on_dev_go_on_and_early_rungs_enter_no_conclusion() {
    let lab = lab();
    let result = lab.json("run spec.toml", &["ensemble=uniform", "keep_weights=best"]);
    let seen = column(&result["trials"], "questions_seen");
    assert_eq!(
        seen,
        json!([40, 40, 10, 10, 10, 10, 10, 10, 10, 10, 20, 20, 40, 40])
    );

    let points = result["halving"][0]["points"].as_array().unwrap();
    let reached = |rungs: usize| {
        points
            .iter()
            .filter(move |point| point["dev"].as_array().unwrap().len() > rungs)
    };
    assert_eq!([0, 1, 2].map(|rungs| reached(rungs).count()), [8, 2, 1]);
    for rung in 0..2 {
        let dev = |point: &Value| point["dev"][rung].as_f64().unwrap();
        let mut all = Vec::from_iter(reached(rung).map(dev));
        all.sort_by(|a, b| b.total_cmp(a));
        assert!(
            rung > 0 || all[0] > all[7],
            "the points must differ: {all:?}"
        );
        let cut = all[reached(rung + 1).count() - 1];
        assert!(reached(rung + 1).all(|point| dev(point) >= cut));
    }

    assert_eq!(result["arms"][1]["point"], points[0]["point"]);
    assert_eq!(result["arms"][1]["confirmation"]["finished"], 1);
    for part in ["arms", "comparisons", "effects", "ensemble"] {
        assert!(
            !result[part].to_string().contains("share"),
            "{}",
            result[part]
        );
    }
    assert_eq!(lab.trials_with("model").len(), 4);
    assert_mentions(
        &lab.read("runs/study/v0001/report.html"),
        &["Which points went on", "after 1/4"],
    );

    let again = lab.json("run runs/study/v0001/spec.toml", &[]);
    assert_eq!(column(&again["trials"], "cached"), json!(vec![true; 14]));
    assert_eq!(again["halving"], result["halving"]);
}

#[test]
fn a_run_that_is_still_on_its_first_rung_can_be_looked_at() {
    let sweep = "sweep={ type = 'halving', points = 2, factor = 2, min_steps = 1, axes.'train.warmup' = [0, 0.5] }";
    let lab = Lab::new();
    assert_mentions(
        &lab.stdout("run spec.toml", &[sweep]),
        &["is best on dev, and scores"],
    );
    let path = "runs/study/v0001/run.json";
    let mut record: Value = serde_json::from_str(&lab.read(path)).unwrap();
    record["arms"].as_array_mut().unwrap().truncate(2);
    record["finished"] = Value::Null;
    lab.write(path, record.to_string());
    lab.stdout("report study", &[]);
    assert_mentions(
        &lab.read("runs/study/v0001/report.html"),
        &["after 1/2", "no arm has a finished trial in full"],
    );
    for command in [
        "show study",
        "compare study",
        "table study",
        "figures study",
        "audit study",
        "export study --out x",
    ] {
        let output = lab.command(command, &[]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(0 | 2)),
            "{command}: {said}"
        );
    }
}
