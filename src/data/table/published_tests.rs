//! Made-up records in the shapes of published sets.

use std::fs;

use serde_json::{Value, json};

use super::tests::{assert_refused, questions, questions_with, read, read_with};
use super::{Shape, Table};
use crate::data::{Remarks, Sampling, Set, Source, Split, read_path};

/// A record for each of four answers.
fn records(record: impl Fn(usize) -> Value) -> String {
    [2, 0, 3, 1]
        .map(|answer| format!("{}\n", record(answer)))
        .concat()
}

const OPTIONS: [&str; 4] = ["pen", "hat", "cup", "book"];
const LETTERS: [&str; 4] = ["A", "B", "C", "D"];

fn marks(answer: usize) -> Vec<usize> {
    (0..4).map(|option| usize::from(option == answer)).collect()
}

#[test]
fn answers_and_options_are_found_by_what_columns_hold() {
    let q = "What is it?";
    let shapes: [&dyn Fn(usize) -> Value; 13] = [
        &|at| json!({ "input": q, "target_scores": Value::from_iter(OPTIONS.into_iter().zip(marks(at))) }),
        &|at| json!({ "question": q, "mc1_targets": { "choices": OPTIONS, "labels": marks(at) } }),
        &|at| json!({ "question": q, "answers": Value::from_iter((0..4).map(|n| json!({ "text": OPTIONS[n], "label": marks(at)[n] }))) }),
        &|at| json!({ "question": q, "options": OPTIONS, "answer": OPTIONS[at], "answer_idx": LETTERS[at] }),
        &|at| json!({ "question": q, "options": OPTIONS, "answer": null, "label": [LETTERS[at]] }),
        &|at| json!({ "question": q, "prompt": format!("Q: {q} A:"), "options": OPTIONS, "richtig": LETTERS[at] }),
        &|at| json!({ "number_in_text": at % 2 + 1, "question": q, "options": OPTIONS, "ra": at + 1 }),
        &|at| json!({ "question": q, "mc1": "pen", "mc2": "hat", "mc3": "cup", "mc4": "book", "mc_num": at + 1 }),
        &|at| json!({ "question": q, "alternativas": OPTIONS, "resposta": OPTIONS[at] }),
        &|at| json!({ "Problem": q, "options": "a ) pen , b ) hat , c ) cup , d ) book", "correct": LETTERS[at].to_lowercase() }),
        &|at| json!({ "qtext": q, "answers": OPTIONS.map(|text| json!({ "atext": text })), "ra": at + 1 }),
        &|at| json!({ "question": q, "choices": OPTIONS, "A": "pen", "B": "hat", "C": "cup", "D": "book", "gold": [at] }),
        &|at| json!({ "question": q, "options": OPTIONS, "answer": at, "cot_content": "Think. ".repeat(40) }),
    ];
    let expected = [2, 0, 3, 1].map(|answer| format!("|{q}|pen/hat/cup/book|Some({answer})"));
    for content in shapes.map(records) {
        assert_eq!(questions("t.jsonl", &content), expected, "{content}");
    }
    let warnings = read("t.jsonl", records(shapes[5])).unwrap().1.warnings;
    assert!(
        warnings[0].contains("`richtig` is taken as the answer"),
        "{warnings:?}"
    );
}

#[test]
fn a_doubtful_answer_is_asked_for_and_a_counter_is_none() {
    let with = |key: &str, value: &dyn Fn(usize) -> Value| {
        (0..4)
            .map(|row| {
                json!({ "question": "q", "options": OPTIONS, key: value(row) }).to_string() + "\n"
            })
            .collect::<String>()
    };
    assert_eq!(
        questions("t.jsonl", with("idx", &|row| row.into()))[1],
        "|q|pen/hat/cup/book|None"
    );
    assert_refused(
        "t.jsonl",
        with("version", &|_| 1.into()),
        &["`version` could name options", "`--column answer=`"],
    );
    let differing = records(
        |at| json!({ "question": "q", "options": OPTIONS, "answer": LETTERS[at], "label": LETTERS[at.min(2)] }),
    );
    assert_refused(
        "t.jsonl",
        differing,
        &["`answer` or `label`", "here they differ", "t.jsonl:3"],
    );
}

#[test]
fn a_context_that_two_columns_hold_is_read_once() {
    let long = "It rained all day. ".repeat(9) + "So";
    let record = json!({ "ctx_a": long, "ctx_b": "he", "ctx": format!("{long} he"), "endings": ["ran", "sat"], "label": 0 });
    assert_eq!(
        questions("t.jsonl", record.to_string()),
        [format!("|{long} he|ran/sat|Some(0)")]
    );
    let named = json!({ "columns": { "passage": "ctx_a" } });
    assert_eq!(
        questions_with("t.jsonl", record.to_string(), named),
        [format!("{long}|he|ran/sat|Some(0)")]
    );
}

#[test]
fn yes_or_no_and_dialogues_without_a_question_are_read() {
    let truth = "question,passage,answer\nis it,p,True\nwas it,p,False\n";
    let expected = ["p|is it|no/yes|Some(1)", "p|was it|no/yes|Some(0)"];
    assert_eq!(questions("t.csv", truth), expected);
    let numbered = truth.replace("True", "1").replace("False", "0");
    assert_refused("t.csv", &numbered, &["--choices no,yes"]);
    assert_eq!(
        questions_with("t.csv", &numbered, json!({ "choices": ["no", "yes"] })),
        expected
    );
    let dialogue = json!({ "answers": "B", "options": ["f : no", "f : yes"], "article": "m : ready ?", "id": "dev_1" });
    assert_eq!(
        questions("t.txt", dialogue.to_string()),
        ["m : ready ?||f : no/f : yes|Some(1)"]
    );
    let story = "s1,s2,A,B,answer\nOne.,Two.,x,y,B\n";
    assert_eq!(
        questions_with(
            "t.csv",
            story,
            json!({ "columns": { "passage": ["s1", "s2"] } })
        ),
        ["One.\nTwo.||x/y|Some(1)"]
    );
}

#[test]
fn what_is_not_supported_is_called_by_its_name() {
    let several = "questions with several right answers are not supported";
    for answer in [
        json!(["A", "D"]),
        json!("AD"),
        json!("A, D"),
        json!([1, 0, 0, 1]),
    ] {
        assert_refused(
            "t.jsonl",
            json!({ "question": "q", "options": OPTIONS, "label": answer }).to_string(),
            &[several],
        );
    }
    let answers = [1, 0, 1].map(|label| json!({ "text": "x", "label": label }));
    let nested = records(
        |_| json!({ "passage": { "text": "p", "questions": [{ "question": "q", "answers": answers }] } }),
    );
    let message = read("t.jsonl", nested).unwrap_err();
    assert!(
        message.contains(several)
            && message.matches("error").count() == 2
            && !message.contains("drop"),
        "{message}"
    );
    let blocks = "\na\nHe walked, looked, and left.\nWhat did he do?\nA.walk\nB.sit\n".repeat(2);
    assert_refused(
        "t.txt",
        blocks,
        &["this is no table", "`type = \"command\"`"],
    );
}

#[test]
fn a_foreign_header_is_listed_with_all_that_it_needs() {
    let content = "Absatz,Frage,W1,W2,W3,Loesung\nTom kaufte einen Hut.,Was kaufte Tom?,Stift,Hut,Buch,B\nAnna las ein Buch.,Was las sie?,Stift,Hut,Buch,C\n";
    let flags = [
        "question=Frage",
        "options=W1,W2,W3",
        "answer=Loesung",
        "passage=Absatz",
        "`Absatz`, `Frage`, `W1`",
    ];
    assert_refused("t.csv", content, &flags);
}

#[test]
fn an_encoding_is_named_and_never_detected() {
    let content = b"question,a,b,answer\nZo\xeb\x92s?,x,y,B\n";
    assert_refused(
        "t.csv",
        content,
        &["not UTF-8", "t.csv:2", "--encoding", "windows-1252"],
    );
    assert_eq!(
        questions_with("t.csv", content, json!({ "encoding": "windows-1252" })),
        ["|Zoë’s?|x/y|Some(1)"]
    );
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

/// Each question's split, id and label, and the warnings. A spec's source and a bare path must agree.
fn folder(files: &[(&str, &[u8])]) -> Result<(Vec<String>, String), String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), content).unwrap();
    }
    let table: Table = serde_json::from_value(json!({ "path": folder.path() })).unwrap();
    let [by_spec, bare] = [true, false].map(|is_spec| {
        let mut remarks = Remarks::default();
        let passages = if is_spec {
            table.read(&mut remarks)
        } else {
            read_path(folder.path(), &Shape::default(), &mut remarks)
        };
        let set = passages
            .and_then(|passages| Set::new("own", passages, &Sampling::default(), &mut remarks));
        let set = set.map_err(|error| error.to_string())?;
        let listed = Split::ALL.into_iter().flat_map(|split| {
            set.split(split)
                .iter()
                .map(move |example| (split, example.question()))
        });
        Ok((
            listed
                .map(|(split, asked)| format!("{split} {} {:?}", asked.id, asked.label))
                .collect(),
            remarks.warnings.join("\n"),
        ))
    });
    assert_eq!(by_spec, bare);
    bare
}

#[test]
fn a_folder_reads_as_its_files_do_and_names_what_it_leaves() {
    let table = |id: usize| format!("id,question,a,b,answer\n{id},q{id},x,y,B\n");
    let (listed, warnings) = folder(&[
        ("train-0.csv", table(0).as_bytes()),
        ("train-0.csv.gz", &gzipped(&table(0))),
        ("train-1.csv.gz", &gzipped(&table(1))),
        ("license_exam_dev.txt.gz", &gzipped(&table(2))),
        (
            "test.txt",
            br#"{"id": 3, "question": "q", "options": ["x", "y"]}"#,
        ),
        ("test.xml", b"<q/>"),
        ("train notes.txt", b"From 2020, mostly."),
        ("extra.jsonl", b"{}"),
        ("README.txt", b""),
    ])
    .unwrap();
    assert_eq!(
        listed,
        [
            "train 0 Some(1)",
            "train 1 Some(1)",
            "dev 2 Some(1)",
            "test 3 None"
        ]
    );
    assert_eq!(warnings.lines().count(), 4, "{warnings}");
    assert!(
        [
            "train-0.csv.gz",
            "test.xml",
            "train notes.txt",
            "extra.jsonl"
        ]
        .iter()
        .all(|name| warnings.contains(name))
    );
}

#[test]
fn labels_beside_a_table_are_its_answers() {
    let table = b"{\"id\": 1, \"goal\": \"q\", \"sol1\": \"x\", \"sol2\": \"y\"}\n{\"id\": 2, \"goal\": \"r\", \"sol1\": \"x\", \"sol2\": \"y\"}";
    let (listed, warnings) = folder(&[
        ("train.jsonl", table),
        ("train-labels.lst", b"1\r\n0\r\n"),
        ("tests.jsonl", table),
    ])
    .unwrap();
    assert_eq!(
        listed,
        [
            "train 1 Some(1)",
            "train 2 Some(0)",
            "test 1 None",
            "test 2 None"
        ]
    );
    assert_eq!(warnings, "");
    let short = folder(&[("train.jsonl", table), ("train-labels.lst", b"1")]).unwrap_err();
    assert!(short.contains("1 answers here, and 2 records"), "{short}");
}

#[test]
fn ids_that_each_file_counts_for_itself_are_kept_apart() {
    let table = |question: &str| format!("id,question,a,b,answer\n0,{question},x,y,A\n");
    let ids = |names: [&str; 2]| {
        folder(&[
            (names[0], table("q").as_bytes()),
            (names[1], table("r").as_bytes()),
        ])
        .unwrap()
        .0
    };
    assert_eq!(
        ids(["art_dev.csv", "law_dev.csv"]),
        ["dev art_dev/0 Some(0)", "dev law_dev/0 Some(0)"]
    );
    assert_eq!(
        ids(["art/dev.csv", "law/dev.csv"]),
        ["dev art/0 Some(0)", "dev law/0 Some(0)"]
    );
    let taken = read("t.csv", table("q") + "0,r,x,y,A").unwrap_err();
    assert!(
        taken.contains("`--column id=`") && !taken.contains("drop"),
        "{taken}"
    );
    let per_passage = "context_id,question_id,context,question,a,b\nf1,0,p,q,x,y\nf1,1,p,r,x,y\nf2,0,o,s,x,y\nf2,1,o,t,x,y\n";
    assert_eq!(questions("t.csv", per_passage).len(), 4);
}

#[test]
fn files_without_a_header_get_one_error_that_suggests_it() {
    let rows = "\"What is 2 + 2, then?\",1,2,3,4,D\nPick a key.,key,text,1,1,A\nWhy?,w,x,y,z,B\n";
    let message = folder(&[
        ("dev/art_dev.csv", rows.as_bytes()),
        ("test/art_test.csv", rows.replace("Why", "How").as_bytes()),
    ])
    .unwrap_err();
    assert!(
        message.matches("error").count() == 1
            && message.contains("`--header question,A,B,C,D,answer`"),
        "{message}"
    );
}

#[test]
fn a_story_in_several_columns_is_not_cut_short_without_a_word() {
    let content = records(
        |at| json!({ "obs1": "Tom went to a shop.", "obs2": "He came back home.", "choices": OPTIONS, "label": at }),
    );
    assert_refused("t.jsonl", &content, &["--column passage=obs1,obs2"]);
    let warnings = |columns: Value| {
        read_with("t.jsonl", &content, json!({ "columns": columns }))
            .unwrap()
            .1
            .warnings
    };
    assert!(
        warnings(json!({ "question": "obs2" }))[0].contains("the sentences in `obs1` are not read")
    );
    assert!(warnings(json!({ "passage": ["obs1", "obs2"] })).is_empty());
}

/// Each premise with each of two values in `column`, and opposite answers. Without `twice`, with only one of them.
fn causes(premise: &str, column: &str, values: [&str; 2], twice: bool) -> String {
    let record = |row: usize| {
        let thing = if twice { row / 2 } else { row };
        let text = format!("Kite {thing} fell down.");
        let record = json!({ "index": format!("d-{row}"), premise: text, column: values[row % 2], "choices": ["wind", "mud"], "label": row % 2 });
        format!("{record}\n")
    };
    (0..8).map(record).collect()
}

#[test]
fn a_word_that_says_what_is_asked_is_the_question() {
    for (column, values) in [
        ("asks-for", ["why", "so"]),
        ("relation", ["cause", "effect"]),
        ("type", ["reason", "result"]),
    ] {
        let found = questions("t.jsonl", causes("premise", column, values, false));
        assert_eq!(
            found[1],
            format!("Kite 1 fell down.|{}|wind/mud|Some(1)", values[1])
        );
    }
}

#[test]
fn any_other_column_that_the_question_may_depend_on_is_asked_about() {
    let times = ["before", "after"];
    for (premise, column, values, twice, fault, named) in [
        (
            "premise",
            "when",
            times,
            false,
            "no question was recognised",
            "when",
        ),
        (
            "premise",
            "type",
            times,
            false,
            "no question was recognised",
            "type",
        ),
        (
            "premise",
            "category",
            times,
            true,
            "rows that read alike",
            "category",
        ),
        (
            "question",
            "shift",
            ["-1", "1"],
            true,
            "rows that read alike",
            "question,shift",
        ),
        (
            "p",
            "asks-for",
            times,
            false,
            "what is asked seems",
            "p,asks-for",
        ),
    ] {
        let content = causes(premise, column, values, twice);
        assert_refused(
            "t.jsonl",
            &content,
            &[
                fault,
                &format!("question={named}`"),
                &format!("tags={column}`"),
            ],
        );
        let first = |columns: Value| {
            questions_with("t.jsonl", &content, json!({ "columns": columns })).remove(0)
        };
        assert!(
            first(json!({ "question": Vec::from_iter(named.split(',')) }))
                .contains(&format!("{}|wind", values[0]))
        );
        assert!(!first(json!({ "tags": column })).contains(values[0]));
    }
    assert_refused(
        "t.jsonl",
        causes("p", "question", times, false),
        &["`p` holds sentences", "passage=p"],
    );
}

#[test]
fn ids_subjects_and_columns_beside_a_real_question_are_not_asked_about() {
    let subjects = ["art", "law"];
    for content in [
        causes("premise", "subject", subjects, false),
        causes("premise", "source", ["web"; 2], true),
        causes("question", "source", subjects, false),
        causes("question", "asks-for", subjects, false).replace("down.", "down. Why?"),
    ] {
        assert_eq!(questions("t.jsonl", &content).len(), 8);
    }
}

#[test]
fn a_passage_is_told_from_an_explanation() {
    let long = "It rained on the kites all day. ".repeat(5);
    let long = long.trim();
    let with = |name: &str, text: Value| {
        records(|at| json!({ "question": "Why?", "options": OPTIONS, "label": at, name: text }))
    };
    let passage = |content: String| read("t.jsonl", content).unwrap().0.remove(0).text;
    for name in ["wiki_passage", "sourceArticle"] {
        assert_eq!(passage(with(name, json!(long))), long);
    }
    for name in ["LONG_ANSWER", "answer_detail", "solution_paragraph"] {
        assert_eq!(passage(with(name, json!(long))), "");
    }
    assert_eq!(passage(with("keywords", json!(vec!["wet kites"; 40]))), "");
    assert_eq!(passage(with("old_choices", json!([long, long]))), "");
    for (name, text) in [
        ("adoption_report", json!(long)),
        ("history", json!(long)),
        ("answer_context", json!(long)),
        ("abstract", json!([long, long])),
    ] {
        assert_refused(
            "t.jsonl",
            with(name, text),
            &[&format!("`--column passage={name}`")],
        );
    }
}

#[test]
fn neither_a_flag_nor_a_models_answers_are_taken_for_the_key() {
    let flagged = records(|at| json!({ "question": "q", "options": OPTIONS, "difficult": at % 2 }));
    assert!(
        questions("t.jsonl", flagged)
            .iter()
            .all(|asked| asked.ends_with("None"))
    );
    let predicted =
        records(|at| json!({ "question": "q", "options": OPTIONS, "gpt_pred": LETTERS[at] }));
    assert_refused("t.jsonl", predicted, &["`gpt_pred` could name options"]);
}

#[test]
fn passage_ids_that_start_again_are_dropped_and_a_slip_is_refused() {
    let table = |ids: &[usize]| {
        let row = |(row, id)| format!("{id},text {row},q,x,y\n");
        let rows = String::from_iter(ids.iter().enumerate().map(row));
        format!("passage_id,passage,question,a,b\n{rows}")
    };
    let (passages, remarks) = read("t.csv", table(&[1, 2, 3, 1, 2])).unwrap();
    assert_eq!(passages.len(), 5);
    assert!(remarks.notes.concat().contains("the passages' ids repeat"));
    assert_refused("t.csv", table(&[1, 2, 3, 4, 4]), &["`4` has another text"]);
    assert_refused(
        "t.csv",
        table(&[1, 2, 1, 2]) + "2,,r,x,y\n",
        &["`1` has another text"],
    );
}

#[test]
fn a_split_is_told_by_an_extension_and_not_by_a_column_without_train_or_test() {
    let record = br#"{"id": 1, "question": "q", "options": ["x", "y"], "answer": "B"}"#;
    let (listed, warnings) =
        folder(&[("set.v1.0.dev", record), ("words.train", b"pen\nhat")]).unwrap();
    assert_eq!(listed, ["dev 1 Some(1)"]);
    assert!(warnings.contains("words.train"), "{warnings}");

    let table = |first: &str| format!("question,a,b,split\nq,x,y,{first}\nr,x,y,devtest\n");
    assert!(
        read("t.csv", table("dev"))
            .unwrap()
            .0
            .iter()
            .all(|passage| passage.split.is_none())
    );
    assert_refused("t.csv", table("train"), &["\"devtest\" is none of"]);
}
