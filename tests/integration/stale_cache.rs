//! What is stored is never served after what it rests on has changed.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, column, lines};

const GUESSER: &str = "
name = 'study'
seeds = [1, 2]
data.g = { type = 'generated', train = 40, dev = 40, test = 200 }
learner = { type = 'command', script = 'guesser.py' }
";
const BLIND: &str = "def score(question, option): return 0";
const READING: &str = "def score(question, option): return option in question.passage";

pub fn lab_with_guesser() -> Lab {
    let lab = Lab::with_spec(GUESSER);
    lab.write("guesser.py", include_str!("../fixtures/guesser.py"));
    lab.write("helper.py", BLIND);
    lab
}

fn accuracy(result: &Value) -> f64 {
    let trials = result["trials"].as_array().unwrap();
    trials
        .iter()
        .map(|trial| trial["test"]["accuracy"].as_f64().unwrap())
        .sum::<f64>()
        / trials.len() as f64
}

#[test]
fn an_edit_to_a_module_that_a_learner_imports_trains_again() {
    let lab = lab_with_guesser();
    assert!(accuracy(&lab.json("run spec.toml", &[])) < 0.4);
    lab.write("helper.py", READING);
    lab.write_passage("new/1.txt", "tom bought the pen", "A");
    assert_mentions(
        &lab.refusal("predict --model study:default new", &[]),
        &["helper.py", "has changed"],
    );

    let again = lab.json("run spec.toml", &[]);
    assert_eq!(column(&again["trials"], "cached"), json!([false, false]));
    assert!(
        (accuracy(&again) - 0.985).abs() < 0.005,
        "{}",
        accuracy(&again)
    );
    lab.write("unrelated.py", "");
    assert_eq!(lab.json("check spec.toml", &[])["cached"], 2);
}

#[test]
fn an_import_is_hashed_once_and_a_library_not_at_all() {
    let lab = lab_with_guesser();
    lab.write("counter.py", include_str!("../fixtures/counter.py"));
    let hashed = |setting| {
        lab.train(&["seeds=[1]", setting]).record()["inputs"]["files"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [
            hashed("learner.script=counter.py"),
            hashed("learner.files=['./helper.py']")
        ],
        [1, 2]
    );
}

#[test]
fn an_edit_to_a_module_that_a_difficulty_imports_trains_again() {
    let lab = Lab::new();
    let script = "import json, sys\nfrom rules import easiest\nfor line in sys.stdin:\n    \
        print(json.dumps({'difficulty': int(json.loads(line)['set'] != easiest.SET)}))";
    lab.write("own/it.py", script);
    let curriculum = "curriculum={ type = 'competence', difficulty = { type = 'command', script = 'own/it.py', \
        interpreter = ['python3', '-B'] } }";
    for easiest in ["hard", "easy"] {
        lab.write("own/rules/easiest.py", format!("SET = '{easiest}'"));
        assert_eq!(
            lab.train(&["seeds=[1]", curriculum]).feed()[1],
            [easiest; 4]
        );
    }
}

fn make_every_answer_right(lab: &Lab, file: &str) {
    let right = |mut row: Value| {
        row["prediction"] = row["label"].clone();
        row
    };
    lab.write_lines(file, lines(&lab.read(file)).into_iter().map(right));
}

#[test]
fn edited_predictions_are_refused_by_every_command_and_made_again() {
    let lab = lab_with_guesser();
    let variants = ["variants={ a = {}, b = { learner = { settings = { name = 'b' } } } }"];
    let trials = lab.run("", &variants);
    let before = lab.json("compare study", &[]);
    let a = trials[0].dir();
    let b = trials[3].dir();
    let file = format!("{b}/predictions/test.jsonl");
    make_every_answer_right(&lab, &file);
    lab.write_passage("new/1.txt", "tom bought the pen", "A");

    let of_run = [
        "compare study",
        "table study",
        "report study",
        "figures study",
        "ensemble study",
        "audit study",
    ];
    let of_more = ["pack study out", "evaluate study new"];
    let of_trial = [b.to_owned(), file.clone(), format!("{b}/predictions")]
        .map(|side| format!("compare {a} {side}"));
    for line in of_run
        .into_iter()
        .chain(of_more)
        .chain(of_trial.iter().map(String::as_str))
    {
        assert_mentions(&lab.refusal(line, &[]), &[&file, "was edited"]);
    }
    lab.stdout("report study --out remains.html", &[]);
    assert!(!lab.read("remains.html").contains("is better than"));

    assert_eq!(
        column(&lab.json("run spec.toml", &variants)["trials"], "cached"),
        json!([true, true, true, false])
    );
    assert_eq!(lab.json("compare study/v0001", &[]), before);
}

#[test]
fn an_ensembles_edited_predictions_are_refused() {
    let lab = Lab::new();
    lab.run(
        "",
        &[
            "seeds=[1]",
            "variants={ a = {}, b = { train = { warmup = 0 } } }",
            "ensemble.type=uniform",
        ],
    );
    make_every_answer_right(&lab, "runs/study/v0001/ensemble/seed-1/test.jsonl");
    for line in ["table study", "pack study out", "export study out"] {
        assert_mentions(&lab.refusal(line, &[]), &["edited"]);
    }
}
