//! Sweeps over prompts, which choose nothing.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::lab::{Lab, Trial, assert_mentions, column, distance, expect};
use crate::tiny_families;

const SPEC: &str = r#"
name = "study"
data.exam = { type = "generated", train = 0, dev = 0, test = 40 }
train.epochs = 0
model.pretrained = "llama"
"#;
const MODELS: &str = "[variants.llama]\n[variants.qwen]\nmodel.pretrained = 'qwen3'\n";
const TEMPLATES: &str = r#"sweep.axes."input.layout.template" = ["{passage}\n{question}", "{question} it was", "the {passage} a"]"#;

fn lab(more: &str) -> Lab {
    let lab = tiny_families::lab();
    lab.write("spec.toml", format!("{SPEC}{more}"));
    lab
}

fn answers(trial: &Trial) -> Vec<Value> {
    let rows = trial.predictions("test");
    rows.iter().map(|row| row["prediction"].clone()).collect()
}

#[track_caller]
fn assert_near(figure: &Value, expected: f64) {
    assert!(
        (figure.as_f64().unwrap() - expected).abs() < 1e-9,
        "{figure} is not {expected}"
    );
}

#[test]
fn spread_flips_and_ranking_are_those_of_the_predictions() {
    let lab = lab(&format!("{TEMPLATES}\n{MODELS}"));
    let result = lab.json("run spec.toml", &["seeds=[1]"]);
    let trials = lab.trials_of(&result);
    let study = &result["prompts"];
    let mut accuracies = Vec::new();
    for (model, own) in study["models"]
        .as_array()
        .unwrap()
        .iter()
        .zip(trials.chunks(3))
    {
        let right: Vec<_> = own
            .iter()
            .map(|trial| trial.test_accuracy("exam"))
            .collect();
        let [a, b, c] = [0, 1, 2].map(|at| answers(&own[at]));
        let share =
            |holds: &dyn Fn(usize) -> bool| (0..40).filter(|&at| holds(at)).count() as f64 / 40.0;
        let between = |x: &[Value], y: &[Value]| share(&|at| x[at] != y[at]);
        assert_near(&model["mean"], right.iter().sum::<f64>() / 3.0);
        assert_near(&model["lowest"], right.iter().copied().fold(1.0, f64::min));
        assert_near(&model["highest"], right.iter().copied().fold(0.0, f64::max));
        assert_near(
            &model["flipped"],
            share(&|at| a[at] != b[at] || b[at] != c[at]),
        );
        assert_near(
            &model["flipped_between_two"],
            (between(&a, &b) + between(&b, &c) + between(&a, &c)) / 3.0,
        );
        assert!(model["flipped"].as_f64() > Some(0.0));
        accuracies.push(right);
    }
    accuracies.sort_by(|a, b| b.iter().sum::<f64>().total_cmp(&a.iter().sum()));
    let ahead = (0..3)
        .filter(|&at| accuracies[0][at] > accuracies[1][at])
        .count();
    let ranking = &study["ranking"];
    assert_eq!(
        [&ranking["same_order"], &ranking["pairs"][0]["ahead"]],
        [ahead; 2]
    );
    assert_eq!(ranking["holds"], ahead == 3);

    assert_eq!(column(&result["arms"], "chosen"), json!(vec![false; 6]));
    assert_eq!(result["comparisons"], json!([]));
    let printed = lab.stdout("compare study", &[]);
    for text in [&printed, &lab.read("runs/study/v0001/report.html")] {
        assert_mentions(
            text,
            &["flip between two", "The ranking", "#3", "the {passage} a"],
        );
    }
    assert!(!lab.stdout("show study", &[]).contains("best on dev"));
    assert_mentions(
        &lab.stdout("table study --best", &[]),
        &["qwen (template=#3)"],
    );
    assert_mentions(
        &lab.refusal("export study:llama out", &[]),
        &["no dev questions", "llama (template=#1)"],
    );
    expect(lab.command("show", &[]).arg("study:llama (template=#2)"), 0);
}

#[test]
fn a_model_that_is_always_right_leads_under_every_prompt() {
    let lab = lab("");
    let rows = lab.train(&[]).predictions("test");
    let right = |row: &Value| json!({ "id": row["id"], "prediction": row["label"] });
    lab.write_lines("right.jsonl", rows.iter().map(right));
    let variants = "[variants.llama]\n[variants.key]\nlearner = { type = 'predictions', test = ['right.jsonl'] }";
    lab.write("spec.toml", format!("{SPEC}{TEMPLATES}\n{variants}"));
    let study = lab.json("run spec.toml", &[])["prompts"].take();
    assert_eq!(column(&study["models"], "model"), json!(["llama"]));
    let ranking = &study["ranking"];
    assert_eq!(
        [
            &ranking["order"],
            &ranking["holds"],
            &ranking["pairs"][0]["ahead"]
        ],
        [&json!(["key", "llama"]), &json!(true), &json!(3)]
    );
    assert!(ranking["pairs"][0]["p"].as_f64() < Some(0.05));
}

#[test]
fn without_training_questions_all_arms_give_up_the_same_ones_for_shots() {
    let lab = lab("[sweep.axes]\n'input.layout.shots' = [0, 1]\n'input.layout.shot_seed' = [0, 1]");
    let result = lab.json("run spec.toml --jobs 2", &["seeds=[1]"]);
    assert_mentions(&result["warnings"].to_string(), &["are set aside"]);
    let trials = lab.trials_of(&result);
    let ids = |trial: &Trial| column(&trial.predictions("test").into(), "id");
    assert!(trials.iter().all(|trial| ids(trial) == ids(&trials[0])));
    assert!((30..40).contains(&trials[0].predictions("test").len()));
    let asked = lab.json("data show spec.toml --count 40", &[])["questions"].take();
    let shots =
        [2, 3].map(|at| trials[at].record()["settings"]["input"]["layout"]["examples"][0].take());
    for shot in &shots {
        assert!(
            asked
                .as_array()
                .unwrap()
                .iter()
                .all(|one| one["passage"] != shot["passage"])
        );
    }
    // No shots are one prompt, whatever their seed.
    assert_eq!(
        result["prompts"]["models"][0]["prompts"],
        1 + HashSet::<_>::from(shots).len()
    );
    let refusal = lab.refusal("check spec.toml", &["data.exam.shot_pool=40"]);
    assert_mentions(&refusal, &["`shot_pool` of 40"]);
    lab.refusal("check spec.toml", &["train.epochs=1", "train.keep=last"]);
}

#[test]
fn a_sweep_that_would_choose_still_needs_dev_questions() {
    for sweep in [
        "sweep.axes.'input.max_length' = [20, 40]",
        "sweep = { type = 'tpe', points = 2, startup = 1, axes.'input.layout.style' = ['cloze', 'letter'] }",
    ] {
        assert_mentions(
            &lab(sweep).refusal("check spec.toml", &[]),
            &["no dev questions"],
        );
    }
    let lab = lab(
        "[sweep.axes]\n'input.layout.style' = ['cloze', 'letter']\n'model.pretrained' = ['llama', 'qwen3']",
    );
    let study = lab.json("run spec.toml", &[])["prompts"].take();
    assert_eq!(
        column(&study["models"], "model"),
        json!(["pretrained=llama", "pretrained=qwen3"])
    );
}

#[test]
fn one_pass_gives_every_normalization() {
    let lab = lab("sweep.axes.'model.head.normalize' = ['pmi', 'none', 'characters', 'tokens']");
    let passes = |runs: &str| {
        let files = std::fs::read_dir(lab.path(runs).join(".cache")).unwrap();
        files.count()
    };
    let apart = lab.run("--fresh --runs apart", &["seeds=[1]"]);
    let shared = lab.run("--jobs 2", &["seeds=[1]"]);
    // One pass over the prompts, and one over the options alone.
    assert_eq!(passes("runs"), passes("apart") + 2);
    for (apart, shared) in apart.iter().zip(&shared) {
        assert_eq!(apart.predictions("test"), shared.predictions("test"));
    }
    assert!(
        distance(
            &shared[0].predictions("test"),
            &shared[1].predictions("test")
        ) > 1e-3
    );
    let other = lab.run("", &["seeds=[1]", "model.pretrained=qwen3"]);
    assert!(
        distance(
            &other[1].predictions("test"),
            &shared[1].predictions("test")
        ) > 1e-3
    );
}
