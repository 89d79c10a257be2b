use std::fs;
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use serde_json::{Value, json};

use super::Table;
use crate::data::{Passage, Remarks, Source, Split};

pub(super) fn read_with(
    name: &str,
    content: impl AsRef<[u8]>,
    mut settings: Value,
) -> Result<(Vec<Passage>, Remarks), String> {
    let folder = tempfile::tempdir().unwrap();
    let mut remarks = Remarks::default();
    fs::write(folder.path().join(name), content).unwrap();
    settings["path"] = json!(folder.path().join(name));
    let passages = serde_json::from_value::<Table>(settings)
        .unwrap()
        .read(&mut remarks);
    let settled =
        passages.and_then(|passages| remarks.settle(false, "a switch").map(|()| passages));
    settled
        .map(|passages| (passages, remarks))
        .map_err(|error| error.to_string())
}

pub(super) fn read(
    name: &str,
    content: impl AsRef<[u8]>,
) -> Result<(Vec<Passage>, Remarks), String> {
    read_with(name, content, json!({}))
}

#[track_caller]
pub(super) fn questions(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    questions_with(name, content, json!({}))
}

/// Each question as `passage|question|options|label`.
#[track_caller]
pub(super) fn questions_with(
    name: &str,
    content: impl AsRef<[u8]>,
    settings: Value,
) -> Vec<String> {
    let passages = read_with(name, content, settings)
        .unwrap_or_else(|message| panic!("{message}"))
        .0;
    let of_passage = |passage: &Passage| -> Vec<_> {
        let questions = passage.questions.iter();
        questions
            .map(|asked| {
                format!(
                    "{}|{}|{}|{:?}",
                    passage.text,
                    asked.text,
                    asked.options.join("/"),
                    asked.label
                )
            })
            .collect()
    };
    passages.iter().flat_map(of_passage).collect()
}

#[track_caller]
pub(super) fn assert_refused(name: &str, content: impl AsRef<[u8]>, parts: &[&str]) {
    let message = read(name, content).unwrap_err();
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "expected {parts:?} in:\n{message}"
    );
}

const CSV: &str = "passage,question,option_a,option_b,option_c,answer\n\
    \"Tom, \"\"T\"\",\nran.\",Who?,None,1.50,007,C\n\
    Ann sat.,Why?,NA,x,,A\n";
const EXPECTED: [&str; 2] = [
    "Tom, \"T\",\nran.|Who?|None/1.50/007|Some(2)",
    "Ann sat.|Why?|NA/x|Some(0)",
];

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    let between = |sign: &str| {
        CSV.replace(",\n", "\u{1}")
            .replace(", ", "\u{2}")
            .replace(',', sign)
            .replace('\u{1}', ",\n")
            .replace('\u{2}', ", ")
    };
    let utf16 = format!("\u{feff}{}", between("\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms = [
        CSV.to_owned(),
        format!("\u{feff}{}", CSV.replace('\n', "\r\n")),
        CSV.replace('\n', "\r"),
        format!("sep=;\n{}", between(";")),
        between(", ").replace("\n\"Tom", "\n \"Tom"),
        CSV.replace("option_", "Option ")
            .replace("passage", "PASSAGE "),
        format!(
            "Reading test, term 2\nQuestion\n,,\n\n{}",
            CSV.replace("\nAnn", "\n  \n,,,,,\nAnn")
        ),
        CSV.replace("answer\n", "answer,\n")
            .replace(",C\n", ",(c),\n")
            .replace(",A\n", ",a.,\n"),
        CSV.replace("\nAnn", &format!("\n{}\nAnn", CSV.lines().next().unwrap())),
    ];
    for form in forms.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            questions("t.CSV", &form),
            EXPECTED,
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn every_shape_of_options_and_answers_gives_the_same_question() {
    let records = [
        json!({ "article": "p", "question": "q", "options": ["x", 2, "z"], "answer": "C" }),
        json!({ "context": "p", "query": "q", "choices": ["x", "2", "z"], "label": 3.0 }),
        json!({ "story": ["p"], "question": "q", "choice": "['x' '2' 'z']", "gold": "Z", "Extra": {} }),
        json!({ "sent1": "p", "sent2": "q", "ending2": "z", "ending0": "x", "ending1": "2", "label": "ending2" }),
        json!({ "text": "p", "question": "q", "A": "x", "B": "2", "C": "z", "D": null, "correct": "Option C" }),
        json!({ "passage": { "text": "p" }, "question": "q", "options": { "C": "z", "A": "x", "B": "2" }, "answer": "c" }),
        json!({ "passage": "p", "question": "q", "choices": { "text": ["x", "2", "z"], "label": ["F", "G", "H"] }, "answerKey": "H" }),
        json!({ "passage": "p", "answerKey": "3", "question": { "stem": "q", "choices": [
            { "label": "1", "text": "x" }, { "label": "2", "text": "2" }, { "label": "3", "text": "z" }] } }),
        json!({ "id": 1, "article": "p", "questions": ["q"], "options": [["x", "2", "z"]], "answers": ["C"] }),
        json!({ "passage": "p", "questions": [{ "question": "q", "options": ["x", "2", "z"], "answer": "z" }] }),
    ];
    for record in records {
        let forms = [
            format!("{record}\n"),
            format!("{record:#}"),
            format!("{:#}", json!([record])),
            json!({ "version": 1, "data": [record] }).to_string(),
        ];
        for (form, name) in forms
            .iter()
            .flat_map(|form| [(form, "t.json"), (form, "t.jsonl")])
        {
            assert_eq!(questions(name, form), ["p|q|x/2/z|Some(2)"], "{form}");
        }
    }
}

#[test]
fn quotes_in_a_tsv_file_that_knows_no_quoting_are_text() {
    let content = "question\ta\tb\tanswer\n\"Hi\" means\t\"yes\tno\tA\nWhy?\tx\ty\tB\n";
    assert_eq!(
        questions("t.tsv", content),
        ["|\"Hi\" means|\"yes/no|Some(0)", "|Why?|x/y|Some(1)"]
    );
}

#[test]
fn what_cannot_be_told_is_asked_and_can_be_said() {
    let counted = "question,a,b,c,answer\nq,x,y,z,1\nr,x,y,z,2\n";
    assert_refused(
        "t.csv",
        counted,
        &[
            "numbers from 0 or numbers from 1",
            "t.csv:2",
            "answers = \"from_0\"",
        ],
    );
    assert_eq!(
        questions_with("t.csv", counted, json!({ "answers": "from_1" }))[1],
        "|r|x/y/z|Some(1)"
    );
    assert_eq!(
        questions("t.csv", format!("{counted}s,x,y,z,0"))[1],
        "|r|x/y/z|Some(2)"
    );
    assert_eq!(
        questions("t.csv", counted.replace("a,b,c", "ending0,ending1,ending2"))[1],
        "|r|x/y/z|Some(2)"
    );
    assert_refused(
        "t.csv",
        "question,a,b,answer\nq,B,A,A\n",
        &["own labels or the option's text"],
    );

    let doubled = "passage,context,question,a,b,answer,label\np,c,q,x,y,A,B\n";
    assert_refused(
        "t.csv",
        doubled,
        &[
            "`passage` or `context`",
            "`answer` or `label`",
            "columns.answer",
        ],
    );
    let settings = json!({ "columns": { "passage": "Context", "answer": "label" } });
    assert_eq!(
        questions_with("t.csv", doubled, settings),
        ["c|q|x/y|Some(1)"]
    );

    let unknown = format!("lesetext,question,a,b\n{},q,x,y\n", "word ".repeat(40));
    assert_refused("t.csv", &unknown, &["`lesetext` holds long texts"]);
    assert_eq!(
        questions_with("t.csv", &unknown, json!({ "columns": { "passage": "" } })),
        ["|q|x/y|None"]
    );
    assert_refused("t.csv", "question,a,b,d\nq,x,y,z\n", &["have a gap"]);

    assert_refused(
        "t.csv",
        "Why?,x,y,B\nHow?,x,y,A\n",
        &["has no header", "--header question,A,B,answer"],
    );
    let settings = json!({ "header": ["frage", "ja", "nein", "answer"], "columns": { "question": "frage", "options": ["ja", "nein"] } });
    assert_eq!(
        questions_with("t.csv", "Why?,x,y,B\n", settings),
        ["|Why?|x/y|Some(1)"]
    );
}

#[test]
fn rows_are_grouped_by_their_passage_and_keep_their_order() {
    let content = "passage,question,a,b,answer,Skill,split\none,q0,x,y,A,gist,val\ntwo,q1,x,y,,,test\none,q2,x,y,B,detail,val\n";
    let passages = read("t.csv", content).unwrap().0;
    let shape: Vec<_> = passages
        .iter()
        .map(|passage| (passage.split, passage.questions.len()))
        .collect();
    assert_eq!(shape, [(Some(Split::Dev), 2), (Some(Split::Test), 1)]);
    assert_eq!(passages[0].questions[1].tags["skill"], "detail");
    let ordered: Vec<_> = Passage::in_input_order(passages)
        .into_iter()
        .flat_map(|passage| passage.questions)
        .collect();
    assert_eq!(
        ordered
            .iter()
            .map(|question| &question.text)
            .collect::<Vec<_>>(),
        ["q0", "q1", "q2"]
    );

    let ids = |content: &str| -> Vec<_> {
        let passages = read("t.csv", content).unwrap().0;
        passages
            .into_iter()
            .flat_map(|passage| passage.questions)
            .map(|question| question.id)
            .collect()
    };
    assert_eq!(
        ids("id,passage,question,a,b\n7,one,q,x,y\n8,one,r,x,y\n"),
        ["7", "8"]
    );
    assert_eq!(
        ids("id,passage,question,a,b\n7,one,q,x,y\n7,one,r,x,y\n"),
        ["7:0", "7:1"]
    );
}

#[test]
fn an_empty_passage_is_filled_by_its_id_or_as_the_user_says_and_is_otherwise_a_bad_record() {
    let by_id = "passage_id,passage,question,a,b\n1,one,q,x,y\n1,,r,x,y\n";
    assert_eq!(questions("t.csv", by_id)[1], "one|r|x/y|None");
    let other_split = "split,passage_id,passage,question,a,b\ntrain,1,one,q,x,y\ntest,1,,r,x,y\n";
    assert_refused("t.csv", other_split, &["the passage is empty", "t.csv:3"]);

    let merged = "pid,passage,question,a,b\n1,one,q,x,y\n,,r,x,y\n,,s,x,y\n2,two,t,x,y\n,,u,x,y\n";
    assert_refused(
        "t.csv",
        merged,
        &[
            "t.csv:3",
            "t.csv:6",
            "3 bad records",
            "`--empty-passage above`",
            "`none`",
        ],
    );
    let passages = |meaning: &str| -> Vec<_> {
        let passages = read_with("t.csv", merged, json!({ "empty_passage": meaning }))
            .unwrap()
            .0;
        passages
            .iter()
            .map(|passage| format!("{}:{}", passage.text, passage.questions.len()))
            .collect()
    };
    assert_eq!(passages("above"), ["one:3", "two:2"]);
    assert_eq!(passages("none"), ["one:1", ":1", ":1", "two:1", ":1"]);
    assert_eq!(
        questions("t.csv", "passage,question,a,b\n,q,x,y\n,r,x,y\n").len(),
        2
    );
}

#[test]
fn no_passage_is_carried_past_a_bad_record_or_to_another_id() {
    for rows in [
        "2,two,r,x,\n,,s,x,y\n",
        "2,two,r\n,,s,x,y\n",
        ",,r,x,y\n2,,s,x,y\n",
    ] {
        let content = format!("pid,passage,question,a,b\n1,one,q,x,y\n{rows}");
        let message = read_with("t.csv", content, json!({ "empty_passage": "above" })).unwrap_err();
        assert!(
            message.contains("the passage is empty") && message.contains("t.csv:4"),
            "{message}"
        );
    }
}

#[test]
fn every_bad_record_is_named_with_its_line() {
    let content = "qid,question,a,b,c,answer\n1,\"two\nlines\",x,y,z,A\n\n2,q,x,y,z,D\n3,q,x,,z,A\n4,q,x,y\n5,q, well,x,y,z,A\n\
        1,q,x,y,z,B\n6,,x,y,z,B\n7,q,x,y,z,\"B\n8,q,x,y,z,B\n";
    let causes = [
        "\"D\" is outside its 3 options",
        "t.csv:5",
        "option 2 of 3 is empty",
        "t.csv:6",
        "has 4 cells",
        "t.csv:7",
        "has 7 cells",
        "t.csv:8",
        "the id `1` is also",
        "t.csv:9",
        "has no `question`",
        "t.csv:10",
        "quote is not closed",
        "t.csv:11",
        "7 bad records",
    ];
    assert_refused("t.csv", content, &causes);
    let good = json!({ "question": "q", "options": ["x", "y"], "answer": "A" });
    assert_refused(
        "t.json",
        format!("[\n{good},\n\n7,\n{{\"question\": \"q\"}}]"),
        &["t.json:4", "not a JSON object", "t.json:5", "no list"],
    );
    assert_refused(
        "t.jsonl",
        format!("{good}\n{{\"question\n{good},\n"),
        &["t.jsonl:2", "cut off", "t.jsonl:3", "not valid JSON"],
    );
    assert_refused("t.csv", "question,a,b\n", &["holds no records"]);
    assert_refused(
        "t.json",
        r#"{"question": {"0": "q"}, "options": {"0": ["x", "y"]}}"#,
        &["whole columns", "orient"],
    );
    assert_refused("t.xlsx", "PK", &["cannot be read as .xlsx"]);
    assert_refused("t.csv.gz", "no gzip", &["cannot be unpacked"]);
    assert_refused(
        "t.arrow",
        "",
        &[
            "an Arrow file",
            "Dataset.from_file",
            "t.arrow questions.parquet",
        ],
    );
}

#[test]
fn records_past_a_limit_are_refused() {
    let long = "x".repeat(4 << 20);
    assert_refused(
        "t.csv",
        format!("question,a,b\n{long},x,y\n"),
        &["t.csv:2", "limit of 4 MiB"],
    );
    assert_refused(
        "t.jsonl",
        json!({ "question": long }).to_string(),
        &["t.jsonl:1", "limit of 4 MiB"],
    );
    let nested = |depth: usize| {
        format!(
            r#"{{"question": "q", "options": [1, 2], "x": {}{}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    assert_eq!(questions("t.jsonl", nested(126)), ["|q|1/2|None"]);
    [127, 100_000]
        .into_iter()
        .for_each(|depth| assert_refused("t.jsonl", nested(depth), &["limit of 127 levels"]));
}

/// Two rows, laid out as the hub's files are.
fn parquet() -> Vec<u8> {
    let schema = "message rows { optional binary question (STRING); \
        optional group option (LIST) { repeated group list { optional binary element (STRING); } } optional int64 label; }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let mut bytes = Vec::new();
    let properties = parquet::file::properties::WriterProperties::builder()
        .set_compression(parquet::basic::Compression::SNAPPY);
    let mut writer =
        SerializedFileWriter::new(&mut bytes, Arc::new(schema), Arc::new(properties.build()))
            .unwrap();
    let mut group = writer.next_row_group().unwrap();
    for (texts, defined, repeated) in [
        (&["q", "r"][..], &[1; 2][..], None),
        (&["x", "007", "y", "z"], &[3; 4], Some(&[0, 1, 0, 1][..])),
    ] {
        let mut column = group.next_column().unwrap().unwrap();
        let texts: Vec<_> = texts.iter().map(|&text| ByteArray::from(text)).collect();
        column
            .typed::<ByteArrayType>()
            .write_batch(&texts, Some(defined), repeated)
            .unwrap();
        column.close().unwrap();
    }
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<Int64Type>()
        .write_batch(&[0, -1], Some(&[1, 1]), None)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    bytes
}

#[test]
fn parquet_is_read_and_no_damage_to_it_panics() {
    let bytes = parquet();
    assert_eq!(
        questions("t.parquet", &bytes),
        ["|q|x/007|Some(0)", "|r|y/z|None"]
    );
    assert_refused(
        "t.parquet",
        &bytes[..bytes.len() / 2],
        &["cannot be read as Parquet"],
    );
    let damaged = |at: usize| {
        read(
            "t.parquet",
            [&bytes[..at], &[bytes[at] ^ 5], &bytes[at + 1..]].concat(),
        )
    };
    assert!((0..bytes.len()).filter(|&at| damaged(at).is_err()).count() > bytes.len() / 10);
}

#[test]
fn an_answer_and_its_distractors_are_the_options() {
    let expected = ["|Who?|Tom/Ann/Ben|Some(0)"];
    assert_eq!(
        questions(
            "q.csv",
            "question,distractor2,distractor1,correct_answer\nWho?,Ann,Ben,Tom\n"
        ),
        expected
    );
    let listed =
        json!({ "question": "Who?", "correct_answer": "Tom", "incorrect_answers": ["Ann", "Ben"] });
    assert_eq!(questions("q.jsonl", listed.to_string()), expected);
}
