//! Changing one's mind: why trials train again, and which version a result shows.

use serde_json::json;

use crate::lab::{Lab, assert_mentions, expect};

const OWN: &str = r#"
name = "study"
seeds = [1, 2]
model.pretrained = "bert"
train = { epochs = 1, batch_size = 16 }
data.own = { type = "table", path = "own.csv" }
[variants.slow]
[variants.fast]
train.learning_rate = 1e-2
"#;

/// Twelve passages of two questions: eight to train on, two of dev and two of test.
fn questions() -> String {
    let things = "pen hat cup book ball kite lamp drum rope sock fork coin";
    let mut text = "passage,question,A,B,answer,split\n".to_owned();
    for (index, thing) in things.split(' ').enumerate() {
        let split = ["train", "dev", "test"][index.saturating_sub(6) / 2];
        for (asked, answer) in [("what", "A"), ("which", "B")] {
            text += &format!("{thing} story,{asked} {thing}?,{thing},nothing,{answer},{split}\n");
        }
    }
    text
}

fn lab() -> Lab {
    let lab = Lab::with_spec(OWN);
    lab.write("own.csv", questions());
    lab.run("", &[]);
    lab
}

#[test]
fn check_and_run_name_the_setting_that_makes_trials_train_again() {
    let lab = lab();
    assert!(lab.json("check spec.toml", &[])["changes"].is_null());
    lab.write(
        "spec.toml",
        OWN.replace("1e-2", "2e-2").replace("[1, 2]", "[1, 2, 3]"),
    );
    let changes = &lab.json("check spec.toml", &[])["changes"];
    assert_eq!(
        *changes,
        json!({
            "since": { "run": "study/v0001", "set": [] },
            "new_trials": 4,
            "reasons": {
                "seed 3 is new": ["slow", "fast"],
                "`train.learning_rate` was 0.01, and is 0.02": ["fast"],
            },
            "changed_tests": [],
        })
    );
    let told = [
        "study/v0001, which makes 4 new trials",
        "in fast: `train.learning_rate` was",
    ];
    assert_mentions(&lab.stdout("check spec.toml", &[]), &told);
    assert_mentions(&expect(&mut lab.command("run spec.toml", &[]), 0).1, &told);
}

#[test]
fn an_edit_is_counted_in_questions_and_a_changed_test_is_warned_of() {
    let lab = lab();
    let reasons = || {
        let check = lab.json("check spec.toml", &[]);
        let reasons = check["changes"]["reasons"].as_object().unwrap().keys();
        (Vec::from_iter(reasons.cloned()), check)
    };
    lab.write("own.csv", questions().replace("pen story", "pen tale"));
    let (found, check) = reasons();
    assert_eq!(found, ["questions of own train (16 now): 2 edited"]);
    assert_eq!(check["changes"]["changed_tests"], json!([]));

    let moved = questions().replace("hat,nothing,A,train", "hat,nothing,A,test");
    lab.write(
        "own.csv",
        moved.replace("hat,nothing,B,train", "hat,nothing,B,test"),
    );
    let (found, check) = reasons();
    assert_eq!(
        found,
        [
            "questions of own train (14 now): 2 moved to test",
            "questions of own test (6 now): 2 moved in from train"
        ]
    );
    let warning = ["test questions of own have changed since study/v0001"];
    assert_mentions(&check["warnings"].to_string(), &warning);
    assert_mentions(&lab.stdout("run spec.toml", &[]), &warning);
    let (_, warned) = expect(&mut lab.command("table study/v0001 study/v0002", &[]), 0);
    assert_mentions(&warned, &["rows of own test answer different ones"]);

    lab.write(
        "own.csv",
        lab.read("own.csv").replace("coin story", "coin tale"),
    );
    let (found, check) = reasons();
    assert_eq!(found, ["questions of own test (6 now): 2 edited"]);
    assert_eq!(check["changes"]["new_trials"], 0);
}

#[test]
fn a_what_if_never_passes_for_the_study() {
    let lab = lab();
    let screen = lab.stdout("run spec.toml", &["train.epochs=2"]);
    let told = [
        "study/v0002",
        "train.epochs=2",
        "without flags is study/v0001",
    ];
    for call in [
        "table",
        "compare",
        "figures",
        "report",
        "questions",
        "show",
        "ensemble",
    ] {
        let (_, stderr) = expect(&mut lab.command(&format!("{call} study"), &[]), 0);
        assert_mentions(&stderr, &told);
    }
    for format in ["markdown", "latex"] {
        let table = lab.stdout(&format!("table study --format {format}"), &[]);
        assert_mentions(&table, &told[..2]);
    }
    assert_mentions(&lab.read("runs/study/v0002/report.html"), &told[..2]);
    assert_mentions(&screen, &told[..2]);
    assert_mentions(
        &lab.read("figures/study-v0002-accuracy-test.tex"),
        &told[..2],
    );
    assert_mentions(&lab.stdout("ls", &[]), &told[..2]);
    assert_eq!(
        lab.json("compare study/v0001:fast study:fast", &[])["versions"],
        json!([
            { "run": "study/v0001", "set": [] },
            { "run": "study/v0002", "set": ["train.epochs=2"] },
        ])
    );
}
