//! Many sides at once: `compare`, `table`, `figures` and `report`, with `--data` and `--by`.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, column};

pub const QUESTIONS: usize = 120;
pub const LETTERS: [&str; 4] = ["A", "B", "C", "D"];

pub fn key(index: usize) -> usize {
    index % 4
}

/// The first half is on art, and the second on law.
pub fn question(index: usize) -> Value {
    let options: Vec<_> = (0..4)
        .map(|option| format!("{}", 1000 + 4 * index + option))
        .collect();
    let subject = if index < QUESTIONS / 2 { "art" } else { "law" };
    json!({ "id": format!("q{index}"), "question": format!("which is number {index}?"), "options": options, "answer": LETTERS[key(index)], "subject": subject })
}

pub fn write_answers(lab: &Lab, path: &str, choice: impl Fn(usize) -> usize) {
    let row = |index| {
        format!(
            "q{index},{},{}\n",
            LETTERS[choice(index)],
            LETTERS[key(index)]
        )
    };
    let rows: String = (0..QUESTIONS).map(row).collect();
    lab.write(path, format!("id,prediction,label\n{rows}"));
}

fn write_model(lab: &Lab, path: &str, is_right: impl Fn(usize) -> bool) {
    write_answers(lab, path, |index| {
        (key(index) + usize::from(!is_right(index))) % 4
    });
}

const SIDES: &str = "m/weak.csv m/twin.csv m/top.csv m/good.csv";

/// `good` and `twin` differ on two questions. All that `top` gains on them is in law.
fn lab() -> Lab {
    let lab = Lab::new();
    lab.write_lines("exam.jsonl", (0..QUESTIONS).map(question));
    write_model(&lab, "m/top.csv", |index| index >= 6);
    write_model(&lab, "m/good.csv", |index| (6..96).contains(&index));
    write_model(&lab, "m/twin.csv", |index| (6..94).contains(&index));
    write_model(&lab, "m/weak.csv", |index| (6..60).contains(&index));
    lab
}

fn ranks(result: &Value) -> Vec<[u64; 2]> {
    let rows = result["ranking"].as_array().unwrap().iter();
    rows.map(|row| ["best_rank", "worst_rank"].map(|end| row[end].as_u64().unwrap()))
        .collect()
}

#[test]
fn three_or_more_sides_are_ranked_as_far_as_their_pairs_differ() {
    let lab = lab();
    let result = lab.json(&format!("compare {SIDES}"), &[]);
    assert_eq!(
        column(&result["ranking"], "arm"),
        json!(["top.csv", "good.csv", "twin.csv", "weak.csv"])
    );
    assert_eq!(
        column(&result["ranking"], "accuracy"),
        json!([0.95, 0.75, 88.0 / 120.0, 0.45])
    );
    assert_eq!(ranks(&result), [[1, 1], [2, 3], [2, 3], [4, 4]]);

    let pair = &lab.json("compare m/good.csv m/top.csv", &[])["comparisons"][0];
    for field in ["difference", "interval", "p_uncorrected"] {
        assert_eq!(result["comparisons"][0][field], pair[field], "{field}");
    }
    assert_eq!(result["ranking"][0]["interval"], pair["arm_interval"]);
    assert!(result["comparisons"][0]["p"].as_f64() > pair["p"].as_f64());

    let reversed = lab.json("compare m/good.csv m/top.csv m/twin.csv m/weak.csv", &[]);
    assert_eq!(reversed["ranking"], result["ranking"]);
    assert_mentions(
        &lab.stdout(&format!("compare {SIDES}"), &[]),
        &[
            "2-3  - \\ . +",
            "top scores highest on test, with 95.0% of 120 questions, and is clearly first",
            "clearly: 5 of 6",
        ],
    );
}

#[test]
fn a_ranking_keeps_the_rules_of_a_pair_for_what_a_file_lacks() {
    let lab = lab();
    let half: Vec<_> = lab
        .read("m/top.csv")
        .lines()
        .take(61)
        .map(String::from)
        .collect();
    lab.write("half.csv", half.join("\n"));
    for line in [
        "half.csv m/good.csv m/top.csv",
        "m/good.csv m/top.csv half.csv",
    ] {
        let result = lab.json(&format!("compare {line}"), &[]);
        assert_eq!(
            column(&result["ranking"], "accuracy"),
            json!([0.95, 0.75, 0.45])
        );
        assert_mentions(
            &result["warnings"].to_string(),
            &["count as wrong: 60 of 120 in half"],
        );
        let shared = lab.json(&format!("compare {line} --shared"), &[]);
        assert_eq!(
            column(&shared["ranking"], "accuracy"),
            json!([0.9, 0.9, 0.9])
        );
        assert_mentions(
            &shared["warnings"].to_string(),
            &["only the 60 that all sides share", "half has the fewest"],
        );
    }
}

#[test]
fn a_set_that_one_side_lacks_is_left_out_for_all() {
    let lab = Lab::new();
    let row = |set: &str, id: usize| json!({ "set": set, "id": format!("{set}{id}"), "prediction": "A", "label": "A" });
    let both = || (0..8).flat_map(|id| [row("x", id), row("y", id)]);
    lab.write_lines("a.jsonl", both());
    lab.write_lines("b.jsonl", both());
    lab.write_lines("c.jsonl", (0..6).map(|id| row("y", id)));
    for line in ["a.jsonl b.jsonl c.jsonl", "c.jsonl a.jsonl b.jsonl"] {
        let result = lab.json(&format!("compare {line}"), &[]);
        assert_eq!(result["sets"], json!(["y"]));
        assert_eq!(
            column(&result["ranking"], "accuracy"),
            json!([1.0, 1.0, 0.75])
        );
        assert_mentions(
            &result["warnings"].to_string(),
            &["only the 8 that all sides share"],
        );
    }
}

#[test]
fn sides_that_cannot_be_ranked_together_are_refused() {
    let lab = lab();
    lab.write("other.csv", "id,prediction,label\nx1,A,A\n");
    lab.write(
        "rekeyed.csv",
        lab.read("m/top.csv").replace("q7,D,D", "q7,D,A"),
    );
    let from_1 = (0..QUESTIONS).map(|index| format!("q{index},{}\n", key(index) + 1));
    let from_1 = format!("id,prediction\n{}", String::from_iter(from_1));
    lab.write("one.csv", &from_1);
    lab.write("two.csv", &from_1);
    for (line, cause) in [
        (
            "m/top.csv m/good.csv other.csv",
            "shares no test question with m/top.csv",
        ),
        ("m/top.csv m/good.csv rekeyed.csv", "another label"),
        ("m/top.csv m/good.csv m/top.csv", "named twice"),
        (
            "one.csv two.csv m/top.csv",
            "one seems to count its options from 1",
        ),
        ("m", "write `m/*`"),
        (
            "m/top.csv m/good.csv m/weak.csv --by subject",
            "`--data PATH`",
        ),
        (
            "m/top.csv m/good.csv --data exam.jsonl --by topic",
            "they have `subject`",
        ),
        (
            "m/top.csv other.csv --data exam.jsonl",
            "answers none of the questions of exam.jsonl",
        ),
    ] {
        assert_mentions(&lab.refusal(&format!("compare {line}"), &[]), &[cause]);
    }
    let result = lab.json("compare one.csv two.csv m/top.csv --data exam.jsonl", &[]);
    assert_eq!(
        column(&result["ranking"], "accuracy"),
        json!([1.0, 1.0, 0.95])
    );
}

#[test]
fn files_of_one_name_are_told_apart_by_their_paths() {
    let lab = lab();
    lab.write("n/top.csv", lab.read("m/weak.csv"));
    let result = lab.json("compare m/top.csv n/top.csv m/good.csv", &[]);
    assert_eq!(
        column(&result["ranking"], "arm"),
        json!(["m/top.csv", "good.csv", "n/top.csv"])
    );
}

#[test]
fn the_key_of_the_data_counts_and_its_other_questions_do_not() {
    let lab = lab();
    let mut questions: Vec<_> = (0..QUESTIONS + 30).map(question).collect();
    // Every model gives the option after the old key.
    for (index, question) in questions.iter_mut().enumerate().take(3) {
        question["answer"] = LETTERS[key(index) + 1].into();
    }
    lab.write_lines("exam.jsonl", questions);
    let result = lab.json(&format!("compare {SIDES} --data exam.jsonl"), &[]);
    assert_eq!(result["ranking"][0]["accuracy"], 117.0 / 120.0);
    assert_eq!(result["references"]["chance"], 0.25);
    assert_mentions(
        &result["warnings"].to_string(),
        &[
            "differ from the data's key: 3 in weak",
            "the data has 150, and the sides answer 120",
        ],
    );
    let pair = lab.json("compare m/good.csv m/top.csv --data exam.jsonl", &[]);
    assert_eq!(
        pair["comparisons"][0]["arm_accuracy"]["mean"],
        117.0 / 120.0
    );

    let shifted = (0..QUESTIONS).map(|index| {
        let mut question = question(index);
        question["answer"] = LETTERS[index / 4 % 4].into();
        question
    });
    lab.write_lines("exam.jsonl", shifted);
    assert_mentions(
        &lab.refusal(&format!("compare {SIDES} --data exam.jsonl"), &[]),
        &["90 of its 120 questions", "too many for a corrected key"],
    );
}

#[test]
fn each_value_of_a_tag_gets_verdicts_that_are_corrected_for_their_number() {
    let lab = lab();
    let line = "compare m/good.csv m/top.csv --data exam.jsonl --by subject";
    let rows = &lab.json(line, &[])["by_tag"];
    assert_eq!(column(rows, "value"), json!(["art", "law"]));
    assert_eq!(column(rows, "outcome"), json!(["tie", "better"]));
    assert_eq!(column(rows, "questions"), json!([60, 60]));
    assert_eq!(
        rows[1]["p"].as_f64(),
        rows[1]["p_uncorrected"].as_f64().map(|p| 2.0 * p)
    );
    assert_mentions(
        &lab.stdout(line, &[]),
        &["corrected for 2 comparisons", "+40.0"],
    );
    assert_mentions(
        &lab.stdout(&format!("{line} --format csv"), &[]),
        &["m/top.csv,m/good.csv,subject=law,100.00,,60.00"],
    );

    let parts = &lab.json(
        &format!("compare {SIDES} --data exam.jsonl --by subject"),
        &[],
    )["by_tag"];
    assert_eq!(ranks(&parts[0]), [[1, 4]; 4]);
    assert_eq!(ranks(&parts[1]), [[1, 1], [2, 3], [2, 3], [4, 4]]);
}

#[test]
fn tables_figures_and_a_report_need_no_spec() {
    let lab = lab();
    let table = lab.stdout(
        &format!("table {SIDES} --data exam.jsonl --by subject --format csv"),
        &[],
    );
    let cells: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split(',').collect())
        .collect();
    let of_good = |header: &str| cells[2][cells[0].iter().position(|own| *own == header).unwrap()];
    assert_eq!(
        [
            "arm",
            "all test mean",
            "best rank",
            "worst rank",
            "subject=law test mean"
        ]
        .map(of_good),
        ["good.csv", "75.00", "2", "3", "60.00"]
    );
    assert_mentions(
        &lab.stdout(&format!("table {SIDES} --format latex"), &[]),
        &["& 2--3 \\\\", "all true ranks"],
    );

    let figures = lab.json(&format!("figures {SIDES}"), &[]);
    assert_eq!(
        column(&figures["figures"], "csv"),
        json!([
            "figures/ranking-accuracy-test.csv",
            "figures/ranking-pairs-test.csv"
        ])
    );
    assert_mentions(
        &lab.read("figures/ranking-pairs-test.csv"),
        &["good.csv,twin.csv,unclear,1.67"],
    );

    lab.stdout(&format!("report {SIDES} --data exam.jsonl"), &[]);
    assert_mentions(
        &lab.read("report.html"),
        &[
            "is clearly first",
            "4 of 4 models choose B, and none the key, A",
        ],
    );
    lab.write("report.html", "mine");
    assert_mentions(
        &lab.refusal(&format!("report {SIDES}"), &[]),
        &["never overwrites"],
    );
}

/// A run whose arms replay the files.
pub fn run_of_files(lab: &Lab, arms: &[&str]) -> Value {
    let variant = |arm: &&str| {
        format!("variants.{arm}.learner = {{ type = 'predictions', test = ['m/{arm}.csv'] }}\n")
    };
    let data = "data.exam = { type = 'table', path = 'exam.jsonl', split = 'test' }";
    lab.write(
        "spec.toml",
        format!(
            "name = 'study'\n{data}\n{}",
            String::from_iter(arms.iter().map(variant))
        ),
    );
    lab.json("run spec.toml", &[])
}

#[test]
fn a_runs_arms_rank_as_their_files_do_and_beside_files() {
    let lab = lab();
    run_of_files(&lab, &["weak", "twin", "top"]);
    let own = lab.json("compare study --rank", &[]);
    assert_eq!(
        column(&own["ranking"], "arm"),
        json!(["top", "twin", "weak"])
    );
    let mixed = lab.json("compare m/good.csv study --rank --by subject", &[]);
    let files = lab.json(
        &format!("compare {SIDES} --data exam.jsonl --by subject"),
        &[],
    );
    assert_eq!(
        column(&mixed["ranking"], "interval"),
        column(&files["ranking"], "interval")
    );
    assert_eq!(ranks(&mixed["by_tag"][1]), ranks(&files["by_tag"][1]));
    assert_eq!(
        column(
            &lab.json("compare study --by subject", &[])["by_tag"],
            "outcome"
        ),
        json!(["tie", "better", "tie", "better"])
    );
}

#[test]
fn a_lead_on_one_random_seed_narrows_no_range() {
    let lab = Lab::with_spec(&format!(
        "{}[variants.a]\n[variants.b]\ntrain.epochs = 2",
        crate::lab::SPEC
    ));
    let trials = lab.run("", &["data.easy.test=60"]);
    for (trial, is_right) in trials.iter().zip([true, false]) {
        trial.forge_predictions(trial.predictions("test").into_iter().map(|mut row| {
            let label = row["label"].as_u64().unwrap();
            row["prediction"] = if is_right { label } else { (label + 1) % 3 }.into();
            row
        }));
    }
    let result = lab.json("compare study --rank --by set", &[]);
    assert_eq!(result["comparisons"][0]["outcome"], "ahead");
    assert_eq!(
        [ranks(&result), ranks(&result["by_tag"][0])],
        [[[1, 2]; 2]; 2]
    );
    assert_mentions(&result["warnings"].to_string(), &["Unequal budgets"]);
}

#[test]
fn a_key_corrected_in_the_data_does_not_stop_a_run_of_files_with_the_old_one() {
    let lab = lab();
    run_of_files(&lab, &["good", "top"]);
    let mut questions: Vec<_> = (0..QUESTIONS).map(question).collect();
    questions[0]["answer"] = "B".into();
    lab.write_lines("exam.jsonl", questions);
    let result = run_of_files(&lab, &["good", "top"]);
    assert_eq!(result["trials"][1]["test"]["accuracy"], 115.0 / 120.0);
    assert_mentions(
        &result["warnings"].to_string(),
        &["another key than the data for 1 of the test questions, such as `q0`"],
    );
}

#[test]
fn logs_are_ranked_by_their_text_and_their_metric_is_named() {
    let lab = Lab::new();
    lab.copy_fixture("answers/harness-acc-norm-only");
    let reversed = lab.read("b.jsonl");
    lab.write("c.jsonl", Vec::from_iter(reversed.lines().rev()).join("\n"));
    let result = lab.json("compare a.jsonl b.jsonl c.jsonl", &[]);
    assert_eq!(
        column(&result["ranking"], "accuracy"),
        json!([0.75, 0.75, 0.5])
    );
    assert_mentions(&result["warnings"].to_string(), &["acc_norm"]);
}
