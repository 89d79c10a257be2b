//! `data clean`.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, column, lines};

/// Three sound passages, and one fault for each rule.
fn lab() -> Lab {
    let lab = Lab::new();
    let four = json!(["a", "b", "c", "d"]);
    let write = |name: &str, article: &str, questions: Value, options: Value, answers: Value| {
        let record = json!({ "article": article, "questions": questions, "options": options, "answers": answers });
        lab.write(&format!("raw/{name}.txt"), record.to_string());
    };
    lab.write_passage("raw/train/high/1.txt", "Tom ran home.", "A");
    lab.write_passage("raw/test/high/2.txt", "TOM ran  home!", "B");
    lab.write_passage("raw/dev/high/3.txt", "Ann sat.", "C");
    lab.write_passage("raw/train/high/4.txt", "The chart below shows it.", "A");
    write(
        "train/high/5",
        "Counts differ.",
        json!(["q", "r"]),
        json!([four]),
        json!(["A", "B"]),
    );
    write(
        "train/high/6",
        "No questions.",
        json!([]),
        json!([]),
        json!([]),
    );
    let questions = json!([
        "The Underlined word means",
        "Three?",
        "In paragraph 2, who?"
    ]);
    write(
        "train/high/7",
        "Ben left.",
        questions,
        json!([four, ["a", "b", "c"], four]),
        json!(["A", "B", "D"]),
    );
    lab
}

#[test]
fn each_rule_removes_what_it_should_and_says_so() {
    let lab = lab();
    let before = lab.read("raw/train/high/7.txt");
    let report = lab.json("data clean raw --out clean", &[]);
    let amount =
        |passages: usize, questions: usize| json!({ "passages": passages, "questions": questions });
    let expected = json!({
        "mismatched": amount(1, 2), "options": amount(0, 1), "figures": amount(1, 1),
        "underlined": amount(0, 1), "duplicates": amount(1, 1), "empty": amount(1, 0),
    });
    assert_eq!(report["removed"], expected);
    let removed = Value::from(lines(&lab.read("clean/removed.jsonl")));
    assert_eq!(
        column(&removed, "passage"),
        json!([
            null,
            "high4.txt",
            "high6.txt",
            "high7.txt",
            "high7.txt",
            "high1.txt"
        ])
    );
    let kept: Value = serde_json::from_str(&lab.read("clean/train/high/7.txt")).unwrap();
    assert_eq!(
        [&kept["question_ids"], &kept["answers"]],
        [&json!(["high7.txt:2"]), &json!(["D"])]
    );
    assert!(lab.path("clean/test/high/2.txt").exists());
    assert_eq!(lab.read("raw/train/high/7.txt"), before);

    let anew = lab.json("data clean raw --out anew --resplit", &[]);
    assert_eq!(
        ["train", "dev", "test"].map(|split| &anew["splits"][split]["passages"]),
        [1; 3]
    );

    let again = lab.json("data clean clean --out again", &[]);
    assert_eq!(
        [&again["passages"], &again["questions"], &again["splits"]],
        [&json!(3), &json!(3), &report["splits"]]
    );
}

#[test]
fn each_rule_can_be_switched_off() {
    let lab = lab();
    for (rule, kept) in [
        ("options", [3, 4]),
        ("figures", [4, 4]),
        ("underlined", [3, 4]),
        ("duplicates", [4, 4]),
        ("empty", [4, 3]),
    ] {
        let report = lab.json(&format!("data clean raw --out {rule} --skip {rule}"), &[]);
        assert_eq!([&report["passages"], &report["questions"]], kept, "{rule}");
    }
    assert_mentions(
        &lab.refusal("data clean raw --out x --skip mismatched", &[]),
        &["5.txt", "2 questions, 1 lists"],
    );
    assert_mentions(
        &lab.refusal("data clean raw --out x --options 9", &[]),
        &["no question is left"],
    );
    assert!(!lab.path("x").exists());
}

#[test]
fn a_table_joins_as_a_level_with_a_seeded_split_and_its_tags() {
    let lab = lab();
    let rows: String = (0..80)
        .map(|n| format!("../{n},text {},why?,w,x,y,z,B,gist\n", n / 2))
        .collect();
    lab.write(
        "own.csv",
        format!("id,passage,question,a,b,c,d,answer,skill\n{rows}"),
    );
    let test_passage = |out: &str, seed: u8| {
        lab.stdout(
            &format!("data clean raw college=own.csv --out {out} --seed {seed}"),
            &[],
        );
        lab.read(&format!("{out}/test/college/1.txt"))
    };
    assert_eq!(test_passage("one", 1), test_passage("same", 1));
    assert_ne!(test_passage("two", 2), lab.read("one/test/college/1.txt"));
    let college = &lab.json("data stats one", &[])["sets"]["college"];
    assert_eq!(
        ["train", "dev", "test"].map(|split| &college["splits"][split]["questions"]),
        [72, 4, 4]
    );
    assert_eq!(college["tags"]["skill"]["gist"], 1.0);
}

#[test]
fn nothing_is_written_over_or_into_the_input() {
    let lab = lab();
    assert_mentions(
        &lab.refusal("data clean raw --out raw", &[]),
        &["never overwrites"],
    );
    assert_mentions(
        &lab.refusal("data clean raw --out bert/../raw/new/deeper", &[]),
        &["lies within the input"],
    );
    assert_mentions(
        &lab.refusal("data clean ../up=raw --out new", &[]),
        &["cannot be the name of a level"],
    );
}
