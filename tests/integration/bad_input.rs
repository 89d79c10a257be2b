//! Wrong data and impossible settings are named before any training.

use std::fs;

use crate::lab::{Lab, assert_mentions};

const SPEC: &str = "name = 'study'\nseeds = [1]\nmodel.pretrained = 'bert'\n[data.race]\ntype = 'race'\npath = 'race'\n";

fn lab() -> Lab {
    let lab = Lab::with_spec(SPEC);
    for (split, noun, answer) in [
        ("train", "hat", "B"),
        ("dev", "pen", "A"),
        ("test", "cup", "C"),
    ] {
        lab.write_passage(
            &format!("race/{split}/middle/1.txt"),
            &format!("tom bought the {noun}"),
            answer,
        );
    }
    lab
}

#[test]
fn check_and_run_find_every_problem_at_once_and_write_nothing() {
    let lab = lab();
    let wrong = [
        "data.race.path=nowhere",
        "input.max_length=49",
        "model.freeze_layers=3",
    ];
    for command in ["check", "run"] {
        let message = lab.refusal(&format!("{command} spec.toml --device cuda:99"), &wrong);
        assert_mentions(
            &message,
            &[
                "cannot read nowhere",
                "past the model's 48 positions",
                "cannot freeze 3 layers",
                "cuda:99",
            ],
        );
    }
    assert!(!lab.path("runs").exists());
}

#[test]
fn each_bad_passage_is_named_with_its_cause() {
    let lab = lab();
    lab.write(
        "race/train/middle/2.txt",
        &lab.read("race/train/middle/1.txt")[..40],
    );
    lab.write_passage("race/train/middle/3.txt", "text", "E");
    lab.write(
        "race/train/middle/4.txt",
        r#"{"article": "", "questions": ["why?"], "options": [], "answers": ["A"]}"#,
    );
    lab.write("race/train/middle/5.txt", "[".repeat(100_000));
    lab.write("race/train/middle/6.txt", b"{\"article\": \"caf\xe9\"}");
    for command in ["check spec.toml", "data stats race"] {
        let message = lab.refusal(command, &[]);
        assert_mentions(
            &message,
            &[
                "2.txt:1:",
                "cut off",
                "3.txt",
                "\"E\" to question 1 is outside its 4 options",
            ],
        );
        assert_mentions(
            &message,
            &[
                "4.txt",
                "0 lists of options",
                "5.txt",
                "6.txt:1",
                "not UTF-8",
            ],
        );
    }
}

#[test]
fn an_empty_dev_split_is_refused_unless_nothing_needs_it() {
    let lab = lab();
    fs::remove_file(lab.path("race/dev/middle/1.txt")).unwrap();
    assert_mentions(
        &lab.refusal("run spec.toml", &[]),
        &["race/dev", "the dev split is empty"],
    );
    fs::remove_dir_all(lab.path("race/dev")).unwrap();
    assert_mentions(
        &lab.refusal("run spec.toml", &[]),
        &["the dev split of `race` is empty", "spec.toml:4"],
    );
    assert!(lab.train(&["train.keep=last"]).row["dev"]["accuracy"].is_null());
}

#[test]
fn impossible_settings_are_refused_with_their_cause() {
    let lab = lab();
    for (setting, cause) in [
        ("data.race.level=midle", "did you mean `middle`"),
        ("data.race.limit.train=0", "no set has training questions"),
        ("train.select_on=['rase']", "did you mean `race`"),
        ("train.select_on=[]", "names no set"),
        ("train.epochs=1e300", "too many questions"),
        ("budget.questions=9223372036854775807", "too many questions"),
        ("input.max_length=3", "no room for text"),
        ("model.dropout=1", "drops everything"),
        ("model.head={ type = 'dcn', layers = 1000000 }", "layers"),
        ("curriculum.sets=['college']", "no set `college`"),
        ("train.precision=bf16", "has no bf16"),
        ("model.pretrained=./nowhere", "no such folder"),
    ] {
        assert_mentions(
            &lab.refusal("check spec.toml --backend flex", &[setting]),
            &[cause],
        );
    }
    assert_mentions(
        &lab.refusal("run nowhere.toml", &[]),
        &["cannot read nowhere.toml"],
    );
    assert_mentions(
        &lab.refusal("run spec.toml --runs spec.toml", &[]),
        &["cannot write spec.toml"],
    );
}

#[test]
fn files_as_people_save_them_give_the_same_trial() {
    let lab = lab();
    let clean = lab.train(&[]);
    let pretty = format!(
        "{:#}",
        serde_json::from_str::<serde_json::Value>(&lab.read("race/dev/middle/1.txt")).unwrap()
    );
    lab.write(
        "race/dev/middle/1.txt",
        format!(
            "\u{feff}{}\r\n",
            pretty.replace('\n', "\r\n").replace("\"A\"", "\"a\"")
        ),
    );
    for stray in [
        "race/README.txt",
        "race/train/.DS_Store",
        "race/train/middle/._1.txt",
        "race/test/Thumbs.db",
    ] {
        lab.write(stray, [0, 5, 255]);
    }
    assert_eq!(lab.train(&[]).dir(), clean.dir());
}

#[test]
fn wrong_cluster_settings_and_a_missing_sbatch_are_explained() {
    let lab = Lab::new();
    assert_mentions(
        &lab.refusal("run spec.toml --detach", &[]),
        &["--launcher slurm"],
    );
    let (_, message) = crate::lab::expect(
        lab.command("run spec.toml --launcher slurm", &[])
            .env("PATH", lab.path("bert")),
        2,
    );
    assert_mentions(&message, &["cannot start `sbatch`", "--launcher local"]);
    lab.write("tripos.toml", "[slurm]\npartion = 'a'");
    assert_mentions(
        &lab.refusal("check spec.toml", &[]),
        &["tripos.toml", "did you mean `partition`?"],
    );
}

#[test]
fn control_characters_in_ids_and_tags_never_reach_the_terminal() {
    let lab = Lab::with_spec(&format!(
        "{}[data.own]\ntype = 'table'\npath = 'q.jsonl'\nsplit = 'test'",
        crate::lab::SPEC
    ));
    let id = "a\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}";
    let row = |answer| serde_json::json!({ "id": id, "skill": id, "question": "what?", "options": ["pen", "hat"], "answer": answer });
    lab.write_lines("q.jsonl", [row("A")]);
    lab.write_lines("twice.jsonl", [row("A"), row("B")]);
    lab.train(&[]);
    let predicted = lab.stdout("predict --model study:default q.jsonl", &[]);
    assert_eq!(crate::lab::lines(&predicted)[0]["id"], id);
    let shown = ["data stats q.jsonl", "show study:default"].map(|line| lab.stdout(line, &[]));
    for text in shown
        .into_iter()
        .chain([predicted, lab.refusal("data stats twice.jsonl", &[])])
    {
        assert_mentions(&text, &["a\\u001b]0;title"]);
        assert!(!text.contains(
            |letter: char| (letter.is_control() && letter != '\n') || letter == '\u{202e}'
        ));
    }
}
