//! The shapes of options, and their prefixes.

use serde_json::{Value, json};

use super::tests::{assert_refused, questions};

const OPTIONS: [&str; 3] = ["a pen", "a hat", "2 cups"];
const LETTERS: [&str; 3] = ["A", "B", "C"];

/// A question for each answer. `fields` gives all but its text.
fn records(fields: impl Fn(usize) -> Value) -> String {
    let record = |answer| {
        let mut record = fields(answer);
        record["question"] = json!(format!("q{answer}?"));
        format!("{record}\n")
    };
    [1, 0, 2].map(record).concat()
}

#[track_caller]
fn assert_plain(content: &str) {
    let expected = [1, 0, 2].map(|answer| format!("|q{answer}?|a pen/a hat/2 cups|Some({answer})"));
    assert_eq!(questions("t.jsonl", content), expected, "{content}");
}

fn keyed(keys: [&str; 3]) -> Value {
    Value::from_iter(keys.into_iter().zip(OPTIONS))
}

#[test]
fn options_in_objects_or_lines_are_read_under_any_name() {
    let shapes = [
        (keyed(LETTERS), LETTERS),
        (keyed(["a", "b", "c"]), LETTERS),
        (keyed(["1", "2", "3"]), ["1", "2", "3"]),
        (keyed(["(A)", "(B)", "(C)"]), OPTIONS),
        (keyed(["А", "Б", "В"]), ["А", "Б", "В"]),
        (json!({ "text": OPTIONS, "label": LETTERS }), LETTERS),
        (
            json!([{ "A": "a pen" }, { "B": "a hat" }, { "C": "2 cups" }]),
            LETTERS,
        ),
        (
            json!([{ "A": "a pen", "B": null }, { "A": null, "B": "a hat" }, { "C": "2 cups" }, { "C": null }]),
            LETTERS,
        ),
        (json!("a pen\na hat\n2 cups"), OPTIONS),
        (json!(" a pen\r\n\r\na hat \r\n2 cups\r\n"), OPTIONS),
        (json!("A. a pen\nB. a hat\nC. 2 cups"), LETTERS),
        (json!("1)a pen\n2)a hat\n3)2 cups"), ["1", "2", "3"]),
    ];
    for (options, answers) in shapes {
        for name in ["options", "answers", "Auswahl"] {
            assert_plain(&records(
                |at| json!({ name: options, "answer": answers[at] }),
            ));
        }
    }
    assert_plain(&records(
        |at| json!({ "options": OPTIONS.join("\n"), "answer": at }),
    ));
    let marked = |at| Value::from_iter((0..3).map(|own| json!({ OPTIONS[own]: own == at })));
    assert_plain(&records(|at| json!({ "options": marked(at) })));
    let unanswered = records(
        |_| json!({ "opts": keyed(LETTERS), "rationales": { "A": "no", "B": "so", "C": "oh" } }),
    );
    assert_eq!(
        questions("t.jsonl", unanswered)[0],
        "|q1?|a pen/a hat/2 cups|None"
    );
}

#[test]
fn other_objects_and_lines_are_no_options() {
    for other in [
        keyed(["author", "title", "source"]),
        json!("One.\nTwo.\nThree."),
    ] {
        let content = records(|at| json!({ "meta": other, "answer": LETTERS[at] }));
        assert_refused("t.jsonl", &content, &["recognised as the options"]);
    }
    let paragraphs = records(|at| json!({ "Contexts": OPTIONS, "label": at }));
    assert_refused("t.jsonl", paragraphs, &["recognised as the options"]);
    let garbled = records(|_| json!({ "options": "['a pen'\n 'a hat", "answer": "A" }));
    assert_refused("t.jsonl", garbled, &["holds no list of options"]);
}

#[test]
fn a_prefix_on_every_option_is_left_off_however_the_answer_is_written() {
    let forms = [
        ["A) ", "B) ", "C) "],
        ["(a)", "(b)", "(c)"],
        ["A.", "B.", "C."],
        ["A: ", "B: ", "C: "],
        ["[A] ", "[B] ", "[C] "],
        ["(A). ", "(B). ", "(C). "],
        ["1) ", "2) ", "3) "],
        ["1. ", "2. ", "3. "],
        ["0) ", "1) ", "2) "],
        ["Ａ．", "Ｂ．", "Ｃ．"],
        ["（１）", "（２）", "（３）"],
        ["A、", "B、", "C、"],
        ["А) ", "Б) ", "В) "],
    ];
    for prefixes in forms {
        let written = [0, 1, 2].map(|at| format!("{}{}", prefixes[at], OPTIONS[at]));
        for answers in [
            json!(LETTERS),
            json!([0, 1, 2]),
            json!(OPTIONS),
            json!(written),
            json!(prefixes),
        ] {
            assert_plain(&records(
                |at| json!({ "options": written, "answer": answers[at] }),
            ));
        }
        let [a, b, c] = &written;
        assert_plain(&records(
            |at| json!({ "A": a, "B": b, "C": c, "answer": LETTERS[at] }),
        ));
    }
    let answered = |letters: [&str; 3]| {
        records(
            |at| json!({ "options": OPTIONS, "answer": format!("{}) {}", letters[at], OPTIONS[at]) }),
        )
    };
    assert_plain(&answered(LETTERS));
    assert_refused(
        "t.jsonl",
        answered(["A", "B", "A"]),
        &["\"A) 2 cups\" is outside"],
    );
}

#[test]
fn what_only_looks_like_a_prefix_stays() {
    for options in [
        ["A. Lincoln", "B. Franklin", "T. Edison"],
        ["B. Franklin", "A. Lincoln", "C. Darwin"],
        ["B. Franklin", "C. Darwin", "D. Hume"],
        ["1.5", "2.5", "3.5"],
        ["1.5 hours", "2.5 hours", "3.5 hours"],
        ["1:2", "2:3", "3:4"],
        ["1.", "2.", "3."],
        ["(A)", "(B)", "(C)"],
        ["(1, 2)", "(2, 3)", "(3, 4)"],
        ["A) a pen", "B) a hat", "neither"],
    ] {
        let content = records(|at| json!({ "options": options, "answer": LETTERS[at] }));
        assert_eq!(
            questions("t.jsonl", content)[0],
            format!("|q1?|{}|Some(1)", options.join("/"))
        );
    }
}

#[test]
fn a_lone_question_loses_only_prefixes_that_can_be_nothing_else() {
    let read_among_others = |options: [&str; 3], join: fn([&str; 3]) -> Value| {
        let content = records(
            |at| json!({ "options": join(if at == 1 { options } else { OPTIONS }), "answer": at }),
        );
        questions("t.jsonl", content).remove(0)
    };
    for options in [
        ["A. Lincoln", "B. Franklin", "C. Darwin"],
        ["A. Lincoln", "B. Franklin", "T. Edison"],
        ["(a) only", "(b) only", "(c) only"],
        ["(1) and (2)", "(2) and (3)", "(3) and (1)"],
    ] {
        let expected = format!("|q1?|{}|Some(1)", options.join("/"));
        assert_eq!(read_among_others(options, |list| json!(list)), expected);
        assert_eq!(
            read_among_others(options, |list| json!(list.join("\n"))),
            expected
        );
    }
    assert_eq!(
        read_among_others(["A) x", "B) y", "C) z"], |list| json!(list)),
        "|q1?|x/y/z|Some(1)"
    );
}
