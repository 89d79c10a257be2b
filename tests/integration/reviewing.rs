//! `tripos questions`, its sheet, and `--corrections`.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, column, expect};
use crate::ranking::{LETTERS, QUESTIONS, key, question, run_of_files, write_answers};

const SIDES: &str = "m/a.csv m/b.csv m/c.csv";

/// All three dispute q5. Only `a` gives the key of the last twelve questions, which the others dispute.
fn lab() -> Lab {
    let lab = Lab::new();
    lab.write_lines("exam.jsonl", (0..QUESTIONS).map(question));
    for name in ["a", "b", "c"] {
        let disputes = |index| index == 5 || (index >= 108 && name != "a");
        write_answers(&lab, &format!("m/{name}.csv"), |index| {
            (key(index) + usize::from(disputes(index))) % 4
        });
    }
    lab
}

fn read_sheet(lab: &Lab, path: &str) -> Vec<Vec<String>> {
    let text = lab.read(path);
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(text.as_bytes());
    reader
        .records()
        .map(|row| row.unwrap().iter().map(String::from).collect())
        .collect()
}

/// Takes the panel's word for every question, and saves as a spreadsheet in Germany does.
fn review(lab: &Lab, retype_id: impl Fn(&str) -> String) {
    let mut rows = read_sheet(lab, "review.csv");
    let [id, favoured, correction] = ["id", "favoured", "correction"]
        .map(|name| rows[0].iter().position(|own| own == name).unwrap());
    for row in &mut rows[1..] {
        assert_eq!(row[correction], "");
        row[correction] = row[favoured].to_lowercase();
        row[id] = retype_id(&row[id]);
    }
    rows[1][correction] = "Drop".to_owned();
    let mut writer = csv::WriterBuilder::new()
        .delimiter(b';')
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    rows.iter()
        .for_each(|row| writer.write_record(row).unwrap());
    lab.write("review.csv", writer.into_inner().unwrap());
}

#[test]
fn disputed_keys_come_most_suspect_first_with_a_reason() {
    let lab = lab();
    let result = lab.json(&format!("questions {SIDES}"), &[]);
    let suspects = result["questions"].as_array().unwrap();
    let reason = "3 of 3 models choose C, and none the key, B";
    assert_eq!(
        suspects[0],
        json!({ "id": "q5", "set": "", "suspicion": 1.0, "reason": reason, "key": "B", "favoured": "C", "flags": ["disputed"] })
    );
    assert_eq!(suspects.len(), 13);
    assert!((suspects[1]["suspicion"].as_f64().unwrap() - 1.0 / 3.0).abs() < 1e-6);
    assert_mentions(
        &result["warnings"].to_string(),
        &["3 models often agree on a wrong answer"],
    );
}

#[test]
fn seeds_share_one_vote_and_probabilities_count_where_all_have_them() {
    let lab = Lab::new();
    let row = |seed: usize, id: &str, first: f64| json!({ "seed": seed, "id": id, "probabilities": [first, 1.0 - first], "label": 0 });
    lab.write_lines(
        "many.jsonl",
        (1..=5).flat_map(|seed| [row(seed, "near", 0.375), row(seed, "sure", 0.125)]),
    );
    lab.write_lines("one.jsonl", [row(1, "near", 0.875), row(1, "sure", 0.625)]);
    let suspects = &lab.json("questions many.jsonl one.jsonl", &[])["questions"];
    assert_eq!(
        [column(suspects, "id"), column(suspects, "suspicion")],
        [json!(["sure"]), json!([0.25])]
    );

    lab.write("bare.csv", "id,prediction\nnear,B\nsure,B\n");
    let suspects = &lab.json("questions many.jsonl one.jsonl bare.csv", &[])["questions"];
    assert_eq!(column(suspects, "id"), json!(["sure", "near"]));
    assert_eq!(suspects[0]["suspicion"], suspects[1]["suspicion"]);
    assert_mentions(
        &lab.json("questions many.jsonl", &[])["warnings"].to_string(),
        &[
            "This is one model, and its seeds share its mistakes",
            "The panel is weak, at 0%",
        ],
    );
}

#[test]
fn duplicates_and_questions_that_need_no_passage_are_listed() {
    let lab = Lab::new();
    let asked = |id: &str, passage: &str, options: [&str; 2], answer: &str| json!({ "id": id, "passage": passage, "question": "what was it?", "options": options, "answer": answer });
    lab.write_lines(
        "exam.jsonl",
        [
            asked("a", "tom bought a pen", ["pen", "hat"], "A"),
            asked("b", "tom bought a pen", ["hat", "pen"], "B"),
            asked("c", "ann lost a cup", ["cup", "map"], "A"),
            asked("d", "ann lost a cup", ["cup", "map"], "B"),
            asked("e", "the sky was blue", ["blue", "green"], "A"),
        ],
    );
    lab.write("reader.csv", "id,prediction\na,A\nb,B\nc,A\nd,B\ne,A\n");
    lab.write(
        "blind.csv",
        "id,p0,p1\na,0.6,0.4\nb,0.9,0.1\nc,0.4,0.6\nd,0.4,0.6\ne,0.95,0.05\n",
    );
    let result = lab.json(
        "questions reader.csv --data exam.jsonl --without-passage blind.csv",
        &[],
    );
    assert_eq!(result["panel"], json!(["reader.csv"]));
    assert_eq!(
        column(&result["questions"], "reason"),
        json!([
            "a duplicate of a",
            "a duplicate of d, whose key is another option",
            "a duplicate of c, whose key is another option",
            "without the passage, the key gets 95%"
        ])
    );
}

#[test]
fn a_variant_that_omits_the_passage_has_no_vote() {
    let lab = Lab::with_spec(&format!(
        "{}[variants.full]\n[variants.blind]\ninput.omit = ['passage']",
        crate::lab::SPEC
    ));
    lab.run("", &[]);
    let result = lab.json("questions study", &[]);
    assert_eq!(result["panel"], json!(["full"]));
    assert!(
        !result["warnings"]
            .to_string()
            .contains("were not looked for")
    );
}

#[test]
fn a_reviewed_sheet_changes_the_verdicts_of_every_command_and_says_which() {
    let lab = lab();
    run_of_files(&lab, &["a", "b", "c"]);
    let stored = lab.read("runs/study/v0001/report.html");
    lab.stdout(
        &format!("questions {SIDES} --data exam.jsonl --out review.csv"),
        &[],
    );
    assert_mentions(
        &read_sheet(&lab, "review.csv")[1].join("|"),
        &["|B|C||which is number 5?|1020|1021|"],
    );
    review(&lab, str::to_owned);
    assert_mentions(
        &lab.refusal(
            &format!("questions {SIDES} --data exam.jsonl --out review.csv"),
            &[],
        ),
        &["never overwrites"],
    );

    let corrected = |line: &str| lab.json(&format!("{line} --corrections review.csv"), &[]);
    let ranked = corrected(&format!("compare {SIDES}"));
    assert_eq!(
        column(&ranked["ranking"], "accuracy"),
        json!([1.0, 1.0, 107.0 / 119.0])
    );
    assert_eq!(ranked["ranking"][2]["before"]["worst_rank"], 1);
    let change = |arm: &str, baseline: &str, on: &str| json!({ "arm": arm, "baseline": baseline, "on": on, "before": "worse", "after": "better" });
    let revision = |changed: Vec<Value>| json!({ "file": "review.csv", "new_keys": 12, "dropped": 1, "unused": 0, "changed": changed });
    assert_eq!(
        ranked["corrections"],
        revision(vec![change("b", "a", "test"), change("c", "a", "test")])
    );
    assert_eq!(
        corrected("compare m/a.csv m/b.csv")["corrections"],
        revision(vec![change("m/b.csv", "m/a.csv", "all test")])
    );
    let of_run = revision(vec![
        change("b", "a", "exam test"),
        change("c", "a", "exam test"),
    ]);
    assert_eq!(corrected("compare study")["corrections"], of_run);
    let table = corrected("table study");
    assert_eq!(table["corrections"], of_run);
    assert_mentions(
        &lab.stdout("table study --corrections review.csv", &[]),
        &["12 with a new key, 1 dropped"],
    );
    assert_eq!(
        table["rows"][0]["cells"]["exam test"]["mean"],
        107.0 / 119.0
    );

    corrected("report study");
    assert_mentions(
        &lab.read("report.html"),
        &["12 with a new key, 1 dropped", "b is better than a"],
    );
    assert_eq!(lab.read("runs/study/v0001/report.html"), stored);
    assert_eq!(
        corrected(&format!("questions {SIDES}"))["questions"],
        json!([])
    );
}

#[test]
fn ids_that_a_spreadsheet_has_retyped_still_find_their_questions() {
    let lab = lab();
    lab.stdout(&format!("questions {SIDES} --out review.csv"), &[]);
    review(&lab, |id| format!("{}:00", &id[1..]));
    let result = lab.json(&format!("compare {SIDES} --corrections review.csv"), &[]);
    assert_eq!(
        [
            &result["corrections"]["new_keys"],
            &result["corrections"]["dropped"]
        ],
        [12, 1]
    );
}

#[test]
fn a_sheet_keeps_text_as_text() {
    let lab = lab();
    let mut questions: Vec<_> = (0..QUESTIONS).map(question).collect();
    questions[5]["question"] = "=HYPERLINK(\"x\") é".into();
    lab.write_lines("exam.jsonl", questions);
    lab.stdout(
        &format!("questions {SIDES} --data exam.jsonl --out review.csv"),
        &[],
    );
    assert!(lab.read("review.csv").starts_with("\u{feff}number,id,"));
    assert!(read_sheet(&lab, "review.csv")[1].contains(&"'=HYPERLINK(\"x\") é".to_owned()));
    let mut unfilled = lab.command(&format!("compare {SIDES} --corrections review.csv"), &[]);
    assert_mentions(
        &expect(&mut unfilled, 0).1,
        &["has no `correction` in any row"],
    );
}

#[test]
fn a_correction_that_does_not_fit_is_refused_with_its_line() {
    let lab = lab();
    for (row, cause) in [
        ("q999,,B", "no test question `q999`"),
        ("q1,,maybe", "neither a letter nor `drop`"),
        ("q1,,E", "has 4 options"),
        (
            "q1,D,C",
            "the sheet has the key D for `q1`, and here it is B",
        ),
        ("q5,,D", "also corrected on line 2"),
    ] {
        lab.write(
            "review.csv",
            format!("id,key,correction\nq5,B,{}\n{row}\n", LETTERS[2]),
        );
        for sides in [SIDES, "m/a.csv m/b.csv"] {
            let message = lab.refusal(&format!("compare {sides} --corrections review.csv"), &[]);
            assert_mentions(&message, &["review.csv:3", cause]);
        }
    }
    lab.write("review.csv", "id,fault\nq5,wrong\n");
    assert_mentions(
        &lab.refusal(&format!("table {SIDES} --corrections review.csv"), &[]),
        &["no column `correction`"],
    );
}
