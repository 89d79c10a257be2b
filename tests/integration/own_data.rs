//! Researchers' own files: in specs, in `predict`, and in `data stats`.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, column, expect, lines};

const NOUNS: [&str; 4] = ["pen", "hat", "cup", "book"];

/// Two questions on each passage, as the hub has RACE.
fn rows(split: &str, passages: usize) -> Vec<Value> {
    let row = |index: usize| {
        let passage = index / 2;
        let label = index % 4;
        json!({
            "example_id": format!("middle{passage}.txt"),
            "article": format!("{split} {passage} tom bought the {}", NOUNS[passage % 4]),
            "question": format!("what did {} buy?", ["tom", "anna"][index % 2]),
            "options": NOUNS,
            "answer": (["A", "B", "C", "D"][label]),
        })
    };
    (0..2 * passages).map(row).collect()
}

fn lab(set: &str) -> Lab {
    Lab::with_spec(&format!(
        "name = 'study'\nmodel.pretrained = 'bert'\ntrain = {{ epochs = 1, batch_size = 4 }}\n[data.own]\n{set}"
    ))
}

#[test]
fn rows_in_any_order_train_and_predict_as_folders_do() {
    let lab = lab("type = 'race'\npath = 'race'");
    for (split, file) in [("train", "train"), ("dev", "validation"), ("test", "test")] {
        let rows = rows(split, 12);
        for (number, pair) in rows.chunks(2).enumerate() {
            let all = |key: &str| json!([pair[0][key], pair[1][key]]);
            let record = json!({ "article": pair[0]["article"], "questions": all("question"), "options": all("options"), "answers": all("answer") });
            lab.write(
                &format!("race/{split}/middle/{number}.txt"),
                record.to_string(),
            );
        }
        let (first, second): (Vec<_>, Vec<_>) = rows
            .into_iter()
            .rev()
            .partition(|row| row["question"] == "what did tom buy?");
        lab.write_lines(
            &format!("rows/{file}-00000.jsonl"),
            first.into_iter().chain(second),
        );
    }
    lab.write("rows/.DS_Store", [0, 255]);
    lab.write("rows/dataset_info.json", "{}");
    let folders = lab.train(&[]);
    let by_split = "{ train = 'rows/train-00000.jsonl', dev = 'rows/validation-00000.jsonl', test = 'rows/test-00000.jsonl' }";
    for path in ["'rows'", by_split] {
        let table = lab.train(&[&format!("data.own={{ type = 'table', path = {path} }}")]);
        assert_eq!(table.predictions("test"), folders.predictions("test"));
    }
    let predicted = lines(&lab.stdout(
        &format!("predict --model {} rows/test-00000.jsonl", folders.dir()),
        &[],
    ));
    assert_eq!(
        [
            &predicted[0]["id"],
            &predicted[1]["id"],
            &predicted[12]["id"]
        ],
        ["middle11.txt:0", "middle10.txt:0", "middle11.txt:1"]
    );
}

#[test]
fn bad_records_stop_a_run_unless_they_are_dropped_and_tags_reach_the_analysis() {
    let lab = lab(
        "type = 'table'\npath = 'own.csv'\nsplit = { dev = 0.25, test = 0.25 }\ncolumns = { tags = ['kind'], group = 'book' }",
    );
    let row = |n: usize| {
        format!(
            "text {n},what?,pen,hat,{},k{},{}\n",
            ["A", "B"][n % 2],
            n % 2,
            n / 4
        )
    };
    lab.write(
        "own.csv",
        format!(
            "passage,question,a,b,answer,kind,book\n{}bad,what?,pen,hat,C,k0,0\n",
            (0..16).map(row).collect::<String>()
        ),
    );
    assert_mentions(
        &lab.refusal("run spec.toml", &[]),
        &[
            "own.csv:18",
            "outside its 2 options",
            "`drop_bad = true` in [data.own]",
        ],
    );
    assert_mentions(
        &lab.refusal("check spec.toml", &["data.own.columns.tags=kin"]),
        &["did you mean `kind`"],
    );

    let trial = lab.train(&["data.own.drop_bad=true"]);
    assert_mentions(
        &lab.read("runs/study/v0001/report.html"),
        &["dropped 1 bad record", "own.csv:18"],
    );
    assert_mentions(
        &lab.stdout("show study:default", &[]),
        &["tag kind", "k0", "k1"],
    );
    lab.write("new.csv", "Frage;A;B\nwhat?;pen;hat\n");
    let predicted = lines(&lab.stdout(
        &format!(
            "predict --model {} new.csv --column question=frage",
            trial.dir()
        ),
        &[],
    ));
    assert_eq!((predicted.len(), &predicted[0]["label"]), (1, &Value::Null));
    lab.write_lines(
        "wide.jsonl",
        [json!({ "question": "what?", "options": vec!["pen"; 257] })],
    );
    assert_mentions(
        &lab.refusal(&format!("predict --model {} wide.jsonl", trial.dir()), &[]),
        &["wide.jsonl:1", "limit of 256"],
    );
}

#[test]
fn dream_and_mctest_load_by_name_and_by_recognition() {
    let lab = lab("type = 'dream'\npath = 'dream'");
    let story = "\tAuthor: 1\t\"Tom\\newlineran\tone: Who?\ttom\tanna\tben\tsam\tmultiple: Why?\ta\tb\tc\td\r\n";
    for split in ["train", "dev"] {
        let asked =
            json!([{ "question": "Who?", "choice": ["tom", "anna", "ben"], "answer": "anna" }]);
        lab.write(
            &format!("dream/{split}.json"),
            format!(
                "{:#}",
                json!([[["M: Hi.", format!("W: {split}")], asked, "1-1"]])
            ),
        );
        lab.write(
            &format!("mc/mc500.{split}.tsv"),
            format!("mc.{split}.0{story}"),
        );
        lab.write(&format!("mc/mc500.{split}.ans"), "A\tD\r\n");
    }
    assert_eq!(
        column(&lab.train(&[]).predictions("dev").into(), "label"),
        json!([1])
    );
    let trial = lab.train(&[
        "data.own={ type = 'mctest', path = 'mc' }",
        "train.drop_leaked=false",
    ]);
    assert_eq!(
        column(&trial.predictions("dev").into(), "label"),
        json!([0, 3])
    );
    let stats = lab.json("data stats dream mc", &[]);
    assert_eq!(
        [
            &stats["passages"],
            &stats["questions"],
            &stats["sets"]["mc"]["passage_sentences"]["max"]
        ],
        [4, 6, 2]
    );
    assert_eq!(
        stats["sets"]["mc"]["tags"],
        json!({ "sentences": { "multiple": 0.5, "one": 0.5 } })
    );

    lab.write("mc/mc500.dev.ans", "A\tE\n");
    lab.write(
        "dream/dev.json",
        lab.read("dream/dev.json")
            .replace("\"answer\": \"anna\"", "\"answer\": \"ann\""),
    );
    assert_mentions(
        &lab.refusal("data stats dream mc", &[]),
        &["dev.json:2", "\"ann\"", "mc500.dev.ans:1", "\"E\""],
    );
}

#[test]
fn stats_match_a_count_by_hand() {
    let lab = Lab::new();
    lab.write("a.csv", "passage,question,a,b,answer\nTom ran. He fell!,Who?,Tom,the girl,A\nTom ran. He fell!,Why?,ice,mud,B\nAnn sat,Who?,Ann,Tom,A\n");
    lab.write("b.csv", "question,a,b\nWho?,Tom,Ben\n");
    let stats = lab.json("data stats a.csv b.csv --max-length 12", &[]);
    let expected = json!({
        "passages": 2, "questions": 3, "words": 21, "vocabulary": 15, "labels": [2.0 / 3.0, 1.0 / 3.0],
        "passage_sentences": { "min": 1, "mean": 1.5, "max": 2 },
        "passage_words": { "min": 2, "mean": 4.0, "max": 6 },
        "shortcuts": { "chance": 0.5, "commonest_label": 2.0 / 3.0, "longest_option": 1.0 / 3.0, "word_overlap": 2.5 / 3.0 },
        "cuts": [{ "max_length": 12, "questions": 1.0 / 3.0, "passage_tokens": 1.0 / 14.0 }],
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&stats["sets"]["a"][key], value, "{key}"));
    assert_eq!(
        stats["non_repetition"],
        json!({ "a": { "b": 0.8 }, "b": { "a": 0.25 } })
    );
}

#[test]
fn stats_of_a_spec_foretell_what_training_cuts() {
    let lab = Lab::new();
    let cut = lab
        .train(&["input.max_length=24"])
        .predictions("test")
        .iter()
        .filter(|row| row["truncated"] == true)
        .count();
    let stats = lab.json("data stats spec.toml --max-length 24", &[]);
    assert!((1..14).contains(&cut));
    assert_eq!(
        stats["splits"]["test"]["cuts"][0]["questions"],
        cut as f64 / 14.0
    );
}

#[test]
fn leaks_between_sets_are_warned_of_and_can_be_dropped() {
    let lab = lab(
        "type = 'table'\npath = 'own'\n[data.other]\ntype = 'table'\npath = 'other.jsonl'\nsplit = 'test'",
    );
    let long = |last: &str| (0..40).map(|word| format!("w{word} ")).collect::<String>() + last;
    let mut train = rows("train", 6);
    let mut other = rows("other", 2);
    train[..2]
        .iter_mut()
        .for_each(|row| row["article"] = long("end").into());
    other[..2]
        .iter_mut()
        .for_each(|row| row["article"] = long("other end").into());
    lab.write_lines(
        "own/dev.jsonl",
        rows("dev", 1).into_iter().chain(train[10..].to_vec()),
    );
    lab.write_lines("own/train.jsonl", train);
    lab.write_lines("other.jsonl", other);

    let kept = ["train.drop_leaked=false"];
    let warnings = [
        "own train copies 1 of the 2 passages of own dev (50.0%: 1 exactly",
        "of other test (100.0%: 0 exactly, 2 nearly",
    ];
    assert_mentions(
        &expect(&mut lab.command("check spec.toml", &kept), 0).1,
        &warnings,
    );
    assert_eq!(
        lab.json("check spec.toml", &kept)["leaks"][1]["copied"][0]["train_passage"],
        "middle0.txt"
    );
    let leaky = lab.train(&kept);
    assert_mentions(&lab.read("runs/study/v0001/report.html"), &warnings);

    let sealed = lab.train(&[]);
    assert_eq!(
        [&leaky.row["questions_seen"], &sealed.row["questions_seen"]],
        [12, 6]
    );
    assert_eq!(sealed.predictions("dev").len(), 4);
    assert_mentions(
        &lab.read("runs/study/v0002/report.html"),
        &["6 of the 12 questions of own train copy"],
    );
    assert!(!lab.read("runs/study/v0002/report.html").contains("Leakage"));
}

#[test]
fn predictions_read_alike_as_json_lines_and_as_a_spreadsheet() {
    let lab = Lab::new();
    let row = |n: usize, first: f64| json!({ "id": n, "probabilities": [first, 1.0 - first], "label": n % 2 });
    lab.write_lines("a.jsonl", (0..9).map(|n| row(n, 0.25)));
    lab.write_lines("b.jsonl", (0..9).map(|n| row(n, 0.75)));
    let cells: String = (0..9)
        .map(|n| format!("{n};0,75;0,25;{}\r\n;;;\r\n", ["A", "B"][n % 2]))
        .collect();
    lab.write(
        "b.csv",
        format!("\u{feff}My model\r\nID;Prob A;Prob B;Label\r\n{cells}"),
    );
    let interval = |file: &str| {
        lab.json(&format!("compare a.jsonl {file}"), &[])["comparisons"][0]["interval"].clone()
    };
    assert!(interval("b.jsonl").is_array());
    assert_eq!(interval("b.csv"), interval("b.jsonl"));
}

#[test]
fn init_splits_a_lone_dev_file_and_leaves_out_no_passage_where_there_is_none() {
    let lab = Lab::new();
    let row = |n: usize| json!({ "question": format!("what is in box {n}?"), "options": NOUNS, "answer": NOUNS[n % 4] });
    lab.write_lines("boxes/dev.jsonl", (0..20).map(row));
    assert_mentions(
        &expect(&mut lab.command("init boxes", &[]), 0).1,
        &["splits all the questions anew"],
    );
    let checked = lab.json(
        "check study.toml",
        &["model.pretrained=bert", "input.max_length=32"],
    );
    assert_eq!(
        column(&checked["arms"], "name"),
        json!(["full", "no_question"])
    );
    assert_eq!(checked["arms"][0]["questions_seen"], 3 * 14);
}

#[test]
fn dialogues_whose_ids_repeat_between_files_are_all_read() {
    let lab = Lab::new();
    for kind in ["d", "m"] {
        let asked = json!([{ "question": "Who?", "choice": ["tom", "anna"], "answer": "anna" }]);
        lab.write(
            &format!("c3/c3-{kind}-dev.json"),
            json!([[[kind], asked, "1-0"]]).to_string(),
        );
    }
    assert_eq!(lab.json("data stats c3", &[])["questions"], 2);
}

#[test]
fn merged_passage_cells_stop_a_run_until_the_spec_says_what_they_mean() {
    let lab = lab("type = 'table'\npath = 'q.csv'\nsplit = { dev = 0.1, test = 0.3 }");
    let row = |n: usize| {
        let passage = if n.is_multiple_of(4) {
            format!("story {n}")
        } else {
            String::new()
        };
        format!("{passage},item {n}?,pen,hat,{}\n", ["A", "B"][n % 2])
    };
    lab.write(
        "q.csv",
        format!(
            "passage,question,A,B,answer\n{}",
            (0..160).map(row).collect::<String>()
        ),
    );
    assert_mentions(
        &lab.refusal("run spec.toml", &[]),
        &["q.csv:3", "120 bad records", "empty_passage = \"above\""],
    );
    assert!(lab.trials_with("trial.json").is_empty());

    lab.write(
        "spec.toml",
        lab.read("spec.toml")
            .replace("'q.csv'", "'q.csv'\nempty_passage = 'above'"),
    );
    let stats = lab.json("data stats spec.toml", &[]);
    assert_eq!(
        [
            &stats["passages"],
            &stats["questions"],
            &stats["splits"]["test"]["questions"]
        ],
        [40, 160, 48]
    );
    assert_eq!(
        lab.json("data stats q.csv --empty-passage none", &[])["passages"],
        160
    );
    lab.stdout("init q.csv --empty-passage above", &[]);
    assert_mentions(&lab.read("study.toml"), &["empty_passage = \"above\""]);
}

#[test]
fn the_column_that_says_what_is_asked_reaches_the_model() {
    let lab = lab("type = 'table'\npath = 'q.jsonl'\nsplit = 'train'");
    let row = |n: usize| {
        let thing = NOUNS[n / 2];
        json!({
            "index": format!("d-{n}"),
            "premise": format!("The {thing} fell off the shelf."),
            "ask-for": (["cause", "effect"][n % 2]),
            "hypothesis1": format!("A cat pushed the {thing}."),
            "hypothesis2": format!("The {thing} lay on the floor."),
            "label": n % 2,
        })
    };
    lab.write_lines("q.jsonl", (0..8).map(row));
    assert_mentions(
        &expect(&mut lab.command("data stats q.jsonl", &[]), 0).1,
        &["passage = premise; question = ask-for;"],
    );
    let shown = lab.json("data show spec.toml --count 8 --split train", &[]);
    assert_eq!(shown["questions"].as_array().unwrap().len(), 8);
    for question in shown["questions"].as_array().unwrap() {
        assert_eq!(
            question["question"],
            ["cause", "effect"][question["label"].as_u64().unwrap() as usize]
        );
    }

    lab.write(
        "q.jsonl",
        lab.read("q.jsonl").replace("premise", "sentence"),
    );
    assert_mentions(
        &lab.refusal("data stats q.jsonl", &[]),
        &["q.jsonl:1", "`--column question=sentence,ask-for`"],
    );
    let stats = expect(
        &mut lab.command("data stats q.jsonl --column question=sentence,ask-for", &[]),
        0,
    )
    .1;
    assert_mentions(&stats, &["no passage; question = sentence, ask-for;"]);
}

#[test]
fn init_writes_down_the_guesses_that_other_commands_ask_about() {
    let lab = Lab::new();
    let words = ["yes", "no", "maybe"];
    let row = |n: usize| {
        json!({
            "QUESTION": format!("Does oil help kite {n}?"),
            "CONTEXTS": vec![format!("We oiled {n} kites and left the others dry."); 4],
            "first_pred": words[n % 2],
            "second_pred": words[n % 3],
            "final_decision": words[n / 9],
            "LONG_ANSWER": format!("All in all, our answer is {}. ", words[n / 9]).repeat(6),
        })
    };
    lab.write_lines("q.jsonl", (0..12).map(row));
    let refusal = lab.refusal("data stats q.jsonl --choices yes,no,maybe", &[]);
    assert_mentions(&refusal, &["passage=CONTEXTS", "answer=final_decision"]);
    assert!(!refusal.contains("LONG_ANSWER"), "{refusal}");

    let warnings = expect(
        &mut lab.command("init q.jsonl --choices yes,no,maybe", &[]),
        0,
    )
    .1;
    assert_mentions(&warnings, &["`final_decision` is taken as the answer"]);
    assert_mentions(
        &lab.read("study.toml"),
        &[
            "columns.passage = \"CONTEXTS\"    # a guess",
            "columns.answer = \"final_decision\"    # a guess",
        ],
    );
    assert_eq!(
        lab.json("data stats study.toml", &[])["labels"],
        json!([0.75, 0.25, 0.0])
    );

    // Nothing speaks for one column here.
    for (name, other, hint) in [
        ("first_pred", "first", "answer=first"),
        ("CONTEXTS", "why", "passage=why"),
    ] {
        let renamed = lab.read("q.jsonl").replace(name, other);
        lab.write("r.jsonl", renamed.replace("final_decision", "last"));
        assert_mentions(
            &lab.refusal("init r.jsonl --choices yes,no,maybe --out r.toml", &[]),
            &[hint],
        );
    }
}

#[test]
fn an_answer_that_init_names_may_be_withheld_from_the_test_file() {
    let lab = Lab::new();
    let row = |n: usize| json!({ "question": format!("what is in box {n}?"), "options": NOUNS });
    let answered = |n: usize| {
        let mut row = row(n);
        row["richtig"] = NOUNS[n % 4].into();
        row
    };
    lab.write_lines("boxes/train.jsonl", (0..20).map(answered));
    lab.write_lines("boxes/test.jsonl", (20..24).map(row));
    lab.stdout("init boxes", &[]);
    assert_mentions(&lab.read("study.toml"), &["columns.answer = \"richtig\""]);
    let stats = lab.json("data stats study.toml", &[]);
    assert_eq!([&stats["questions"], &stats["labelled"]], [24, 20]);
    assert_mentions(
        &lab.refusal("data stats boxes --column answer=richtg", &[]),
        &["did you mean `richtig`"],
    );
}

#[test]
fn answers_that_keep_the_options_prefixes_still_find_their_questions() {
    let lab = Lab::new();
    let options = ["(A)pen", "(B)hat"];
    let row = |n: usize| json!({ "question": format!("what is in box {n}?"), "options": options, "label": "B" });
    lab.write_lines("q.jsonl", (0..4).map(row));
    for (name, right) in [("a.jsonl", 1), ("b.jsonl", 3)] {
        let answered = |n: usize| {
            let mut row = row(n);
            row["id"] = n.into();
            row["prediction"] = options[usize::from(n < right)].into();
            row
        };
        lab.write_lines(name, (0..4).map(answered));
    }
    assert_mentions(
        &expect(&mut lab.command("data stats q.jsonl", &[]), 0).1,
        &["in 4 of the questions"],
    );
    let compared = &lab.json("compare a.jsonl b.jsonl --data q.jsonl", &[])["comparisons"][0];
    assert_eq!(
        [
            &compared["baseline_accuracy"]["mean"],
            &compared["arm_accuracy"]["mean"]
        ],
        [0.25, 0.75]
    );
}
