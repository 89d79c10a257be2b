//! Other tools' files of answers, in `compare`.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, lines};

const THINGS: [&str; 12] = [
    "pen", "hat", "cup", "book", "ball", "lamp", "coat", "bag", "map", "ring", "cake", "bike",
];

/// Every question has the same words and, but for their order, the same options. Only its passage tells it apart.
fn question(index: usize) -> (String, Vec<&'static str>, usize) {
    let mut options = vec!["pen", "hat", "cup"];
    options.rotate_left(index % 3);
    (
        format!("tom bought the {} and not the rope", THINGS[index]),
        options,
        index % 2,
    )
}

/// A run on those questions, and its predictions.
fn lab_with_run(more: &[&str]) -> (Lab, Vec<Value>) {
    let lab = Lab::new();
    let row = |(passage, options, label)| json!({ "passage": passage, "question": "what did tom buy?", "options": options, "answer": label });
    lab.write_lines("exam.jsonl", (0..12).map(question).map(row));
    let set = "data.exam={ type = 'table', path = 'exam.jsonl', split = 'test' }";
    let predictions = lab.train(&[&[set], more].concat()).predictions("test");
    (
        lab,
        predictions
            .into_iter()
            .filter(|row| row["set"] == "exam")
            .collect(),
    )
}

/// As the harness logs a `multiple_choice` task. It is right where `is_right` says so.
fn samples(
    order: impl Iterator<Item = usize>,
    is_right: impl Fn(usize) -> bool,
) -> impl Iterator<Item = Value> {
    order.enumerate().map(move |(row, index)| {
        let (passage, options, label) = question(index);
        let chosen = if is_right(index) { label } else { 2 };
        let scores: Vec<_> = (0..3).map(|option| json!([if option == chosen { "-1.5" } else { "-4.25" }, "False"])).collect();
        let request = |(at, option)| (format!("gen_args_{at}"), json!({ "arg_0": format!("{passage}\nQ: what did tom buy?"), "arg_1": format!(" {option}") }));
        json!({
            "doc_id": row, "doc": { "article": passage, "problems": "[{'question': 'what did tom buy?'}]" },
            "target": label.to_string(), "arguments": options.iter().enumerate().map(request).collect::<serde_json::Map<_, _>>(),
            "filtered_resps": scores, "filter": "none", "acc": f64::from(is_right(index)),
        })
    })
}

fn compared(lab: &Lab, line: &str) -> Value {
    lab.json(&format!("compare {line}"), &[])["comparisons"][0].take()
}

#[test]
fn the_harness_samples_are_joined_by_their_text_and_never_by_their_row() {
    let (lab, ours) = lab_with_run(&["data.exam.shuffle_options=true"]);
    lab.write_lines("samples_a.jsonl", samples(0..12, |index| index < 3));
    lab.write_lines("samples_b.jsonl", samples((0..12).rev(), |index| index < 9));
    let row = compared(&lab, "samples_a.jsonl samples_b.jsonl");
    assert_eq!(
        [
            &row["questions"],
            &row["wins"],
            &row["losses"],
            &row["difference"]
        ],
        [&json!(12), &json!(6), &json!(0), &json!(0.5)]
    );

    let row = compared(&lab, "study:default samples_b.jsonl");
    let wins = ours[..9]
        .iter()
        .filter(|row| row["prediction"] != row["label"])
        .count();
    assert_eq!(
        [&row["set"], &row["arm_accuracy"]["mean"], &row["wins"]],
        [&json!("exam"), &json!(0.75), &json!(wins)]
    );

    let arm = lab.train(&[
        "data.exam={ type = 'table', path = 'exam.jsonl', split = 'test' }",
        "learner={ type = 'predictions', test = ['samples_b.jsonl'] }",
    ]);
    assert_eq!(arm.row["test"]["sets"], json!({ "exam": 0.75 }));
}

#[test]
fn a_folder_of_files_and_a_seed_column_are_the_same_seeds() {
    let lab = Lab::new();
    let row = |seed: usize, id: usize| json!({ "seed": seed, "question_id": id, "answer": "A", "pred": if id < 4 * seed { "A" } else { "B" } });
    (1..=3).for_each(|seed| {
        lab.write_lines(
            &format!("theirs/seed{seed}/test.jsonl"),
            (0..20).map(|id| row(seed, id)),
        )
    });
    (1..=3)
        .for_each(|seed| lab.write_lines(&format!("theirs/seed{seed}/dev.jsonl"), [row(seed, 99)]));
    lab.write_lines(
        "all.jsonl",
        (1..=3).flat_map(|seed| (0..20).map(move |id| row(seed, id))),
    );
    let row = compared(&lab, "theirs all.jsonl");
    assert_eq!(row["arm_accuracy"], row["baseline_accuracy"]);
    assert!(
        row["arm_accuracy"]["seeds"] == 3
            && (row["arm_accuracy"]["sd"].as_f64().unwrap() - 0.2).abs() < 1e-9
    );
    assert_mentions(
        &lab.stdout("compare theirs all.jsonl --format markdown", &[]),
        &["| all.jsonl | theirs | all | 40.0 ± 20.0 |"],
    );
}

#[test]
fn no_answer_is_a_wrong_one_and_an_unknown_column_can_be_named() {
    let lab = Lab::new();
    lab.write("a.csv", "number,guess,label\n1,A,A\n2,,B\n3,C,C\n4,,A\n");
    assert_mentions(
        &lab.refusal("compare a.csv a.csv", &[]),
        &["`--column prediction=NAME`", "`number`, `guess`"],
    );
    let result = lab.json(
        "compare a.csv a.csv --column id=number --column prediction=guess",
        &[],
    );
    assert_eq!(result["comparisons"][0]["arm_accuracy"]["mean"], 0.5);
    assert_mentions(
        &result["warnings"].to_string(),
        &["without an answer count as wrong: 2 of 4 in a.csv"],
    );
}

#[test]
fn what_predict_prints_joins_with_its_run_and_strangers_are_shown() {
    let (lab, _) = lab_with_run(&[]);
    lab.write("renamed.jsonl", lab.read("exam.jsonl"));
    let printed = lab.stdout("predict --model study:default renamed.jsonl", &[]);
    assert_eq!(lines(&printed)[0]["set"], "renamed");
    lab.write("printed.jsonl", printed);
    let row = compared(&lab, "study:default printed.jsonl");
    assert_eq!(
        [&row["questions"], &row["wins"], &row["losses"]],
        [12, 0, 0]
    );

    lab.write("strange.csv", "set,id,prediction\nquiz,q1,A\n");
    assert_mentions(
        &lab.refusal("compare study:default strange.csv", &[]),
        &["ids such as `q1` in `quiz`", "`easy`", "`exam`"],
    );
}
