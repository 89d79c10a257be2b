//! Other tools' logs give the figures that those tools meant. `tests/oracle/test_logs.py` has the tools write their own.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, expect, lines};

const DATE: &str = "2026-01-02T03-04-05.000001";

fn case(name: &str) -> Lab {
    let lab = Lab::new();
    lab.copy_fixture(&format!("answers/{name}"));
    lab
}

/// The baseline's and the arm's accuracy over all sets, the count of questions, and the warnings.
fn compared(lab: &Lab, line: &str) -> (Value, String) {
    let result = lab.json(&format!("compare {line}"), &[]);
    let rows = result["comparisons"].as_array().unwrap();
    let row = rows
        .iter()
        .max_by_key(|row| row["questions"].as_u64())
        .unwrap();
    let figures = json!([
        row["baseline_accuracy"]["mean"],
        row["arm_accuracy"]["mean"],
        row["questions"]
    ]);
    (figures, result["warnings"].to_string())
}

fn half_against_three_quarters() -> Value {
    json!([0.5, 0.75, 24])
}

fn edit_lines(lab: &Lab, name: &str, edit: impl Fn(usize, &mut Value)) {
    let mut rows = lines(&lab.read(name));
    rows.iter_mut()
        .enumerate()
        .for_each(|(index, row)| edit(index, row));
    lab.write_lines(name, rows);
}

fn edit_document(lab: &Lab, name: &str, edit: impl FnOnce(&mut Value)) {
    let mut document: Value = serde_json::from_str(&lab.read(name)).unwrap();
    edit(&mut document);
    lab.write(name, document.to_string());
}

#[test]
fn each_kind_of_file_gives_its_own_figures_and_names_its_score() {
    for (name, sides, note) in [
        (
            "harness-acc-norm-only",
            "a.jsonl b.jsonl",
            "own `acc_norm`: a.jsonl; b.jsonl",
        ),
        ("harness-multiple-input", "a.jsonl b.jsonl", "own `acc`"),
        ("harness-tasks-as-seeds", "a b", "own `acc`: a; b"),
        (
            "harness-two-filters",
            "a.jsonl b.jsonl --filter flexible-extract",
            "the filter `flexible-extract`",
        ),
        ("helm-scenario-state", "a.json b.json", "own `exact_match`"),
        ("inspect-log", "a.json b.json", "own `choice`"),
        ("letter-and-text-prediction", "a.jsonl b.jsonl", ""),
        (
            "numeric-text-prediction",
            "a.jsonl b.jsonl",
            "read as the text of options",
        ),
        ("opencompass-keyed-object", "a.json b.json", ""),
    ] {
        let (figures, warnings) = compared(&case(name), sides);
        assert_eq!(figures, half_against_three_quarters(), "{name}");
        assert_mentions(&warnings, &[note]);
    }
}

#[test]
fn the_first_filter_counts_unless_another_is_chosen() {
    let lab = case("harness-two-filters");
    let (figures, warnings) = compared(&lab, "a.jsonl b.jsonl");
    assert_eq!(figures, json!([0.25, 0.375, 24]));
    assert_mentions(
        &warnings,
        &["`strict-match` (`--filter` can choose `flexible-extract`)"],
    );
    let (figures, _) = compared(&lab, "a.jsonl b.jsonl --filter other,flexible-extract");
    assert_eq!(figures, half_against_three_quarters());
    assert_mentions(
        &lab.refusal("compare a.jsonl b.jsonl --filter flexible", &[]),
        &["no filter `flexible`", "`flexible-extract`"],
    );
    assert_mentions(
        &lab.refusal("compare a.jsonl b.jsonl --metric acc", &[]),
        &["no metric `acc`", "`exact_match`"],
    );
}

#[test]
fn a_trial_is_named_by_the_metric_that_its_log_is_read_by() {
    let lab = case("harness-acc-norm-only");
    lab.write_lines(
        "exam.jsonl",
        lines(&lab.read("b.jsonl"))
            .into_iter()
            .map(|mut row| row["doc"].take()),
    );
    edit_lines(&lab, "b.jsonl", |_, row| {
        row["metrics"] = json!(["acc_norm", "acc"]);
        row["acc"] = json!(0.0);
    });
    let trial = |more: &str| {
        let learner = format!("learner={{ type = 'predictions', test = ['b.jsonl']{more} }}");
        lab.train(&[
            "data.exam={ type = 'table', path = 'exam.jsonl', split = 'test' }",
            &learner,
        ])
    };
    assert_eq!(trial("").test_accuracy("exam"), 0.0);
    assert_eq!(trial(", metric = 'acc_norm'").test_accuracy("exam"), 0.75);
}

#[test]
fn a_score_that_differs_from_ours_is_refused() {
    for (name, line, metric) in [
        ("harness-acc-norm-only", 2, "acc_norm"),
        ("harness-multiple-input", 2, "acc"),
        ("harness-two-filters", 0, "exact_match"),
    ] {
        let lab = case(name);
        edit_lines(&lab, "a.jsonl", |index, row| {
            if index == line {
                row[metric] = json!(1.0 - row[metric].as_f64().unwrap());
            }
        });
        let place = format!("a.jsonl:{}", line + 1);
        assert_mentions(
            &lab.refusal("compare a.jsonl b.jsonl", &[]),
            &[metric, "on 1 of 24 questions", &place],
        );
    }

    let lab = case("inspect-log");
    edit_document(&lab, "a.json", |log| {
        log["samples"][1]["scores"]["choice"]["value"] = json!("I")
    });
    assert_mentions(
        &lab.refusal("compare a.json b.json", &[]),
        &["calls `sample 2` wrong"],
    );

    lab.write(
        "ours.csv",
        "id,prediction,label,is_correct\n1,A,A,True\n2,A,B,True\n3,C,C,TRUE\n",
    );
    lab.write("other.csv", lab.read("ours.csv"));
    assert_mentions(
        &lab.refusal("compare ours.csv other.csv", &[]),
        &["calls `2` right", "ours.csv:3"],
    );
    assert_eq!(
        compared(&lab, "ours.csv other.csv --column correct=").0[2],
        3
    );
}

/// A yes-or-no task whose documents have no field that is known by name. The key is always the first option.
fn entailment(id: usize, day: usize, is_right: bool) -> Value {
    let request = |option| json!(["Does it follow?", option]);
    json!({
        "doc_id": id, "doc": { "premise": "Ada bought a kite, and then she went home", "hypothesis": format!("It was day {day}") },
        "target": 0, "arguments": [request(" yes"), request(" no")],
        "filtered_resps": [[if is_right { -1.0 } else { -3.0 }, false], [-2.0, false]], "acc": f64::from(is_right),
    })
}

#[test]
fn rows_are_never_paired_by_their_number() {
    let lab = case("harness-other-questions");
    let assert_strangers = |sides: &str| {
        assert_mentions(
            &lab.refusal(&format!("compare {sides}"), &[]),
            &["share no"],
        )
    };
    assert_strangers("a.jsonl b.jsonl");

    lab.write_lines("c.jsonl", (0..8).map(|id| entailment(id, id, id < 4)));
    lab.write_lines("d.jsonl", (0..8).map(|id| entailment(id, 100 + id, true)));
    assert_strangers("c.jsonl d.jsonl");
    lab.write_lines("e.jsonl", (0..8).map(|id| entailment(id, 2 + id, id < 2)));
    assert_eq!(
        compared(&lab, "c.jsonl e.jsonl --shared").0,
        json!([2.0 / 6.0, 2.0 / 6.0, 6])
    );

    for (name, first) in [("f.jsonl", 0), ("g.jsonl", 100)] {
        let passage = |id| format!("on day {} Ada bought a kite", first + id);
        let row = |id| json!({ "id": id, "context": passage(id), "question": "What?", "options": ["a kite", "a hat"], "pred": "A", "gold": "A" });
        lab.write_lines(name, (0..8).map(row));
    }
    assert_strangers("f.jsonl g.jsonl");

    lab.copy_fixture("answers/opencompass-keyed-object");
    lab.write("b.json", lab.read("b.json").replace("walked", "ran"));
    assert_strangers("a.json b.json");
    assert_eq!(
        compared(&lab, "a.json b.json --column question=").0,
        half_against_three_quarters()
    );
}

#[test]
fn logs_of_different_tools_meet_by_their_text() {
    let lab = case("inspect-log");
    lab.write("inspect.json", lab.read("a.json"));
    lab.copy_fixture("answers/helm-scenario-state");
    edit_document(&lab, "b.json", |log| {
        log["request_states"].as_array_mut().unwrap().reverse()
    });
    assert_eq!(
        compared(&lab, "inspect.json b.json").0,
        half_against_three_quarters()
    );
}

#[test]
fn a_folder_of_tasks_is_sets_and_its_files_are_seeds_only_if_they_say_so() {
    let lab = case("harness-tasks-as-seeds");
    let log = |side: &str, task: &str| lab.read(&format!("{side}/samples_{task}_{DATE}.jsonl"));
    let result = lab.json("compare a b --on toys", &[]);
    assert_eq!(result["comparisons"][0]["questions"], 12);
    assert_eq!(result["comparisons"][0]["arm_accuracy"]["seeds"], 1);

    for (side, seed) in [("a", 1), ("b", 2)] {
        for task in ["tools", "toys"] {
            lab.write(
                &format!("seeded/seed-{seed}/out__train/samples_{task}_{DATE}.jsonl"),
                log(side, task),
            );
            lab.write(
                &format!("models/{side}/samples_{task}_{DATE}.jsonl"),
                log(side, task),
            );
            lab.write(&format!("renamed-{side}/{task}.jsonl"), log(side, task));
        }
    }
    assert_eq!(compared(&lab, "a seeded").0, json!([0.5, 0.625, 24]));
    assert_eq!(
        compared(&lab, "renamed-a renamed-b").0,
        half_against_three_quarters()
    );
    assert_mentions(
        &lab.refusal("compare a models", &[]),
        &["nothing says that they are seeds"],
    );
    std::fs::remove_file(lab.path(format!(
        "seeded/seed-2/out__train/samples_toys_{DATE}.jsonl"
    )))
    .unwrap();
    assert_mentions(
        &lab.refusal("compare a seeded", &[]),
        &["only one has `toys`"],
    );

    let table = "id,prediction,label\n0,A,A\n1,B,C\n";
    for (folder, names) in [
        ("sizes", ["llama-7b", "llama-13b"]),
        ("mixed", ["bert_seed1", "roberta_seed2"]),
        ("stray", ["seed1", "other"]),
    ] {
        names
            .iter()
            .for_each(|name| lab.write(&format!("{folder}/{name}.csv"), table));
        assert_mentions(
            &lab.refusal(&format!("compare a {folder}"), &[]),
            &["name each as a side"],
        );
    }
    for side in ["x", "y"] {
        lab.write(&format!("{side}/middle.csv"), table);
        lab.write(
            &format!("{side}/high_test.csv"),
            "id,prediction,label\n0,D,D\n1,B,B\n",
        );
    }
    assert_eq!(compared(&lab, "x y --on high").0, json!([1.0, 1.0, 2]));
}

#[test]
fn the_race_task_is_told_from_race_and_its_other_questions_are_not_held_against_it() {
    let lab = case("harness-acc-norm-only");
    let name = format!("samples_race_{DATE}.jsonl");
    lab.write_lines(&name, lines(&lab.read("b.jsonl")).into_iter().take(6));
    let (figures, warnings) = compared(&lab, &format!("a.jsonl {name}"));
    assert_eq!(figures[2], 6);
    let (_, shown) = expect(&mut lab.command(&format!("show {name}"), &[]), 0);
    assert_mentions(&shown, &["own `acc_norm`", "not RACE's"]);
    assert_mentions(
        &warnings,
        &["only the last question of each passage, so its figure is not RACE's"],
    );
}

#[test]
fn numbers_that_may_be_texts_or_positions_are_refused() {
    let lab = Lab::new();
    let rows = |prediction: Value| {
        (0..4).map(move |id| json!({ "id": id, "question": id, "options": ["1", "0"], "prediction": prediction, "label": "A" }))
    };
    lab.write_lines("texts.jsonl", rows(json!("0")));
    lab.write_lines("numbers.jsonl", rows(json!(0)));
    lab.write_lines("clash.jsonl", rows(json!("A. 0")));
    lab.write_lines("both.jsonl", rows(json!("(B) 0")));
    assert_eq!(
        compared(&lab, "numbers.jsonl both.jsonl").0,
        json!([1.0, 0.0, 4])
    );
    assert_mentions(
        &lab.refusal("compare numbers.jsonl texts.jsonl", &[]),
        &["the text of an option or its position"],
    );
    assert_mentions(
        &lab.refusal("compare numbers.jsonl clash.jsonl", &[]),
        &["A. 0 is outside the options"],
    );
}

#[test]
fn a_table_may_hold_replies_that_state_their_choice() {
    let lab = Lab::new();
    let write = |name: &str, replies: [&str; 4]| {
        let row = |(id, reply)| json!({ "id": id, "prediction": reply, "label": "B" });
        lab.write_lines(name, replies.into_iter().enumerate().map(row));
    };
    write("letters.jsonl", ["B"; 4]);
    write(
        "replies.jsonl",
        [
            "The answer is B.",
            "Not A. I would choose **B**",
            "Answer: C",
            "B",
        ],
    );
    assert_eq!(
        compared(&lab, "letters.jsonl replies.jsonl").0,
        json!([1.0, 0.75, 4])
    );
    for unclear in ["A or B", "A. No, the answer is B."] {
        write("replies.jsonl", ["B", "B", "B", unclear]);
        assert_mentions(
            &lab.refusal("compare letters.jsonl replies.jsonl", &[]),
            &["replies.jsonl:4"],
        );
    }
}

#[test]
fn an_inspect_archive_reads_as_its_json_does_and_only_if_it_is_whole() {
    let lab = case("inspect-log");
    let mut log: Value = serde_json::from_str(&lab.read("b.json")).unwrap();
    let samples = log["samples"].take();
    let archive = |header: &str| {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Zstd);
        for sample in samples.as_array().unwrap() {
            zip.start_file(format!("samples/{}_epoch_1.json", sample["id"]), options)
                .unwrap();
            write!(zip, "{sample}").unwrap();
        }
        zip.start_file(header, options).unwrap();
        write!(
            zip,
            "{}",
            log.to_string()
                .replace("\"samples\":null", "\"results\":{\"stderr\":NaN}")
        )
        .unwrap();
        zip.finish().unwrap().into_inner()
    };
    lab.write("b.eval", archive("header.json"));
    assert_eq!(
        compared(&lab, "a.json b.eval").0,
        half_against_three_quarters()
    );
    lab.write("b.eval", archive("_journal/start.json"));
    assert_mentions(
        &lab.refusal("compare a.json b.eval", &[]),
        &["did not finish"],
    );
    lab.write("b.eval", &archive("header.json")[..900]);
    assert_mentions(
        &lab.refusal("compare a.json b.eval", &[]),
        &["cannot be read as an Inspect log"],
    );
    edit_document(&lab, "b.json", |log| log["status"] = json!("cancelled"));
    assert_mentions(&lab.refusal("compare a.json b.json", &[]), &["`cancelled`"]);
}

#[test]
fn a_helm_run_is_read_by_its_split_and_checked_against_its_stats() {
    let lab = case("helm-scenario-state");
    let run =
        |side: &str| format!("{side}/mmlu:subject=shops,method=multiple_choice_joint,model={side}");
    for side in ["a", "b"] {
        let state = format!("{}/scenario_state.json", run(side));
        lab.write(&state, lab.read(&format!("{side}.json")));
        lab.write(
            &format!("{}/run_spec.json", run(side)),
            "{\"name\": \"mmlu\"}",
        );
        edit_document(&lab, &state, |log| {
            let states = log["request_states"].as_array_mut().unwrap();
            states.truncate(5);
            states[4]["instance"]["split"] = json!("valid");
            states[1]["result"]["completions"][0]["text"] = json!("B. a fork");
        });
    }
    let (figures, warnings) = compared(&lab, "a b --on mmlu:subject=shops");
    assert_eq!(figures, json!([0.75, 0.75, 4]));
    assert_mentions(&warnings, &["only the test instances"]);

    let stats = json!([{ "instance_id": "id0", "train_trial_index": 0, "stats": [{ "name": { "name": "exact_match" }, "mean": 0.0 }] }]);
    lab.write(
        &format!("{}/per_instance_stats.json", run("b")),
        stats.to_string(),
    );
    assert_mentions(&lab.refusal("compare a b", &[]), &["calls `id0` wrong"]);
}

#[test]
fn helm_options_that_were_scored_apart_go_by_their_method() {
    let lab = Lab::new();
    let instance = json!({ "id": "id0", "input": { "text": "Ada bought" }, "references": [
        { "output": { "text": "a red kite" }, "tags": ["correct"] }, { "output": { "text": "hats" }, "tags": [] },
    ] });
    let request = |option: usize, mode: &str, words: &[&str], logprob: f64| {
        let tokens = words
            .iter()
            .map(|word| json!({ "text": word, "logprob": logprob }));
        let tokens: Vec<_> = [json!({ "text": " bought", "logprob": -90.0 * option as f64 })]
            .into_iter()
            .chain(tokens)
            .collect();
        json!({ "instance": instance, "reference_index": option, "request_mode": mode, "result": { "completions": [{ "text": "", "tokens": tokens }] } })
    };
    let kite = [" a", " red", " kite"];
    let requests = json!([
        request(0, "original", &kite, -2.0),
        request(1, "original", &[" hats"], -3.0),
        request(0, "calibration", &kite, -2.0),
        request(1, "calibration", &[" hats"], -4.0),
    ]);
    for method in ["original", "calibrated"] {
        let state = json!({ "adapter_spec": { "method": format!("multiple_choice_separate_{method}") }, "request_states": requests });
        lab.write(&format!("{method}.json"), state.to_string());
    }
    assert_eq!(
        compared(&lab, "original.json calibrated.json").0,
        json!([1.0, 0.0, 1])
    );
}
