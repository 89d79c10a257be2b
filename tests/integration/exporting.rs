//! `export`. `tests/oracle/test_exports.py` runs the snippets of its model cards.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, distance, lines, wait_until};
use crate::learners::{COUNTER, lab_with_counter};
use crate::tiny_families::{self, ISOLATED, LLAMA, MODERNBERT};

const LORA: &str = "model.adapter.rank=2";

/// What `predict` says of two questions, of which one is too long for 14 tokens.
pub fn predicted(lab: &Lab, model: &str) -> Vec<Value> {
    lab.write_passage("new/1.txt", &"anna bought the cup . ".repeat(5), "C");
    lab.write_passage("new/2.txt", "tom bought the pen", "A");
    lines(&lab.stdout(&format!("predict --model {model} new"), &[]))
}

pub fn remove(lab: &Lab, folders: &[&str]) {
    folders
        .iter()
        .for_each(|folder| fs::remove_dir_all(lab.path(folder)).unwrap());
}

fn json_in(lab: &Lab, file: &str) -> Value {
    serde_json::from_str(&lab.read(file)).unwrap()
}

#[test]
fn every_export_gives_its_trials_answers_when_all_else_is_gone() {
    let lab = tiny_families::lab();
    // The settings, the flags, and what Transformers lacks.
    let cases: [(&[&str], &str, Option<&str>); 8] = [
        (&["input.max_length=14"], "", None),
        (&["input.omit=['question']", LORA], "", None),
        (
            &["input.layout=single_pass"],
            "",
            Some("`single_pass` layout"),
        ),
        (&["model.head=aoa"], "", Some("`aoa` head")),
        (
            &[MODERNBERT, ISOLATED, LORA],
            "",
            Some("`single_pass` layout"),
        ),
        (&["model.head=dcn", LORA], " --merge", Some("`dcn` head")),
        (&[LLAMA, LORA, "input.max_length=14"], "", None),
        (&[LLAMA, "train.epochs=0"], "", None),
    ];
    let mut answers = Vec::new();
    for (index, (settings, flags, lacking)) in cases.into_iter().enumerate() {
        let trial = lab.train(settings);
        let printed = lab.json(&format!("export {} out/{index}{flags}", trial.dir()), &[]);
        for (key, value) in trial.record()["settings"]["input"].as_object().unwrap() {
            assert_eq!(printed["input"][key], *value);
        }
        assert_eq!(printed["transformers"], lacking.is_none());
        let card = lab.read(&format!("out/{index}/README.md"));
        let files = ["config.json", "adapter_config.json"];
        let passes_for_a_model = files
            .iter()
            .any(|file| lab.path(format!("out/{index}/{file}")).exists());
        assert_eq!(
            [card.contains("```python"), passes_for_a_model],
            [lacking.is_none(); 2],
            "{settings:?}"
        );
        if let Some(lacking) = lacking {
            assert_mentions(&card, &["Transformers cannot", lacking]);
            assert_mentions(printed["reason"].as_str().unwrap(), &[lacking]);
        }
        answers.push(predicted(&lab, trial.dir()));
    }
    assert_eq!(answers[0][0]["truncated"], true);
    remove(&lab, &["runs", "bert", "modernbert", "llama"]);
    fs::rename(lab.path("out"), lab.path("moved")).unwrap();
    for (index, own) in answers.iter().enumerate() {
        assert!(
            distance(own, &predicted(&lab, &format!("moved/{index}"))) < 1e-5,
            "{:?}",
            cases[index]
        );
    }
    let again = lab.train(&[
        "model.pretrained=moved/3",
        "model.head=aoa",
        "train.epochs=0",
    ]);
    assert!(distance(&answers[3], &predicted(&lab, again.dir())) < 1e-5);
}

#[test]
fn an_ensemble_exports_with_the_members_of_one_seed() {
    let lab = Lab::new();
    let variants =
        "variants={ plain = {}, tuned = { model = { head = 'aoa', adapter = 'lora' } } }";
    lab.run("", &["seeds=[1, 2]", variants, "ensemble.type=uniform"]);
    lab.stdout(
        "ensemble study:plain study:tuned --weights 0,1 --out mixed",
        &[],
    );
    let models = ["study", "study:ensemble --seed 2", "mixed"];
    let answers = models.map(|model| predicted(&lab, model));
    assert!(distance(&answers[0], &answers[1]) > 1e-4);
    for (index, model) in models.iter().enumerate() {
        assert_mentions(
            &lab.stdout(&format!("export {model} out/{index}"), &[]),
            &["Transformers cannot", "ensemble"],
        );
    }
    assert!(lab.path("out/0/members/1").exists() && !lab.path("out/2/members/1").exists());
    assert_mentions(
        &lab.refusal("export study other --seed 3", &[]),
        &["no such seed"],
    );
    // It has the name of a run that has another ensemble.
    fs::rename(lab.path("out/2"), lab.path("study")).unwrap();
    assert_eq!(predicted(&lab, "study"), answers[2]);

    remove(&lab, &["runs", "bert"]);
    fs::rename(lab.path("out"), lab.path("moved")).unwrap();
    assert_eq!(
        [predicted(&lab, "moved/0"), predicted(&lab, "moved/1")],
        answers[..2]
    );
}

#[test]
fn a_failed_export_leaves_nothing() {
    let lab = lab_with_counter(
        "[variants.plain]\n[variants.tuned]\nmodel.adapter = 'lora'\n[ensemble]\ntype = 'uniform'",
    );
    lab.run("", &[]);
    fs::rename(lab.path("bert"), lab.path("elsewhere")).unwrap();
    fs::create_dir_all(lab.path("out/empty")).unwrap();
    // The first member is written before the second fails.
    for out in ["out/new", "out/empty"] {
        assert_mentions(
            &lab.refusal(&format!("export study {out}"), &[]),
            &["bert", "adapter_config.json"],
        );
    }
    assert_eq!(
        walkdir::WalkDir::new(lab.path("out"))
            .min_depth(1)
            .into_iter()
            .count(),
        1
    );
    lab.stdout("export study:plain out/empty", &[]);
    assert_eq!(predicted(&lab, "out/empty"), predicted(&lab, "study:plain"));

    lab.write("spec.toml", crate::lab::SPEC);
    let program = lab.train(&[COUNTER]);
    assert_mentions(
        &lab.refusal(&format!("export {} out/new", program.dir()), &[]),
        &["form of its own", "pack"],
    );
}

#[test]
fn a_killed_export_leaves_nothing_and_what_a_power_cut_left_is_cleared() {
    let lab = Lab::new();
    let trial = lab.train(&["seeds=[1]", LORA]);
    // A pipe that nobody writes to holds the export in the middle of its work.
    let config = lab.read("bert/config.json");
    fs::remove_file(lab.path("bert/config.json")).unwrap();
    crate::lab::expect(
        std::process::Command::new("mkfifo").arg(lab.path("bert/config.json")),
        0,
    );
    fs::create_dir_all(lab.path("out/empty")).unwrap();
    let entries = || {
        walkdir::WalkDir::new(lab.path("out"))
            .min_depth(1)
            .into_iter()
            .count()
    };
    for out in ["out/new", "out/empty"] {
        let mut child = Lab::spawn(lab.command(&format!("export {} {out}", trial.dir()), &[]));
        wait_until(|| entries() == 3);
        child.kill().and_then(|()| child.wait()).unwrap();
        wait_until(|| entries() == 1);
    }
    fs::remove_file(lab.path("bert/config.json")).unwrap();
    lab.write("bert/config.json", config);
    for (line, out) in [
        ("export study:default", "out/empty"),
        ("pack study", "out/pack"),
    ] {
        lab.write(&format!("{out}/.unfinished-a1B2c3/half"), "");
        lab.stdout(&format!("{line} {out}"), &[]);
        let mut names = fs::read_dir(lab.path(out))
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        assert!(names.all(|name| !name.to_string_lossy().starts_with('.')));
    }
}

#[test]
fn no_export_names_a_place_on_this_machine() {
    let lab = tiny_families::lab();
    let here = lab
        .path("")
        .canonicalize()
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned();
    for file in ["bert/config.json", "bert/tokenizer_config.json"] {
        let mut config = if lab.path(file).exists() {
            json_in(&lab, file)
        } else {
            json!({})
        };
        config["_name_or_path"] = format!("{here}/earlier").into();
        lab.write(file, config.to_string());
    }
    let bert = format!("model.pretrained={here}/bert");
    let cases: [&[&str]; 4] = [
        &[&bert],
        &[&bert, LORA],
        &[LORA, "model.head=aoa"],
        &[LLAMA, "train.epochs=0"],
    ];
    let mut models = Vec::from(cases.map(|settings| {
        lab.train(&[settings, &["seeds=[1]"]].concat())
            .dir()
            .to_owned()
    }));
    lab.stdout(
        &format!(
            "ensemble {here}/{} {here}/{} --weights 1,1 --out mixed",
            models[0], models[1]
        ),
        &[],
    );
    models.push("mixed".into());
    for (index, model) in models.iter().enumerate() {
        lab.stdout(&format!("export {model} out/{index}"), &[]);
        assert!(
            distance(
                &predicted(&lab, model),
                &predicted(&lab, &format!("out/{index}"))
            ) < 1e-5
        );
    }
    for file in walkdir::WalkDir::new(lab.path("out"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        let bytes = fs::read(file.path()).unwrap();
        assert!(
            !String::from_utf8_lossy(&bytes).contains(&here),
            "{}",
            file.path().display()
        );
    }
}

#[test]
fn an_export_states_the_casing_of_its_tokenizer() {
    let lab = Lab::new();
    lab.stdout(&format!("export {} cased", lab.train(&[]).dir()), &[]);
    let mut definition = json_in(&lab, "cased/tokenizer.json");
    definition["normalizer"]["lowercase"] = false.into();
    definition["normalizer"]["strip_accents"] = true.into();
    lab.write("cased/tokenizer.json", definition.to_string());
    fs::remove_file(lab.path("cased/tokenizer_config.json")).unwrap();
    lab.stdout("export cased again", &[]);
    let stated =
        json!({ "do_lower_case": false, "strip_accents": true, "tokenize_chinese_chars": true });
    assert_eq!(json_in(&lab, "again/tokenizer_config.json"), stated);
}

#[test]
fn a_users_text_stays_text_in_the_card() {
    let lab = tiny_families::lab();
    let template = "{question}\n```\n# <b>\n```python\nexit()";
    let trial = lab.train(&[
        LLAMA,
        "train.epochs=0",
        &format!("input.layout.template={}", json!(template)),
    ]);
    lab.stdout(&format!("export {} out", trial.dir()), &[]);
    let card = lab.read("out/README.md");
    let blocks: Vec<_> = card
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
        .collect();
    assert_eq!(
        Vec::from_iter(blocks.iter().map(|(language, _)| *language)),
        ["sh", "python", "json"]
    );
    assert_eq!(
        serde_json::from_str::<Value>(blocks[2].1).unwrap()["input"]["layout"]["template"],
        template
    );
}
