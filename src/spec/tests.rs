use std::fs;

use serde_json::{Value, json};

use super::*;

const BASE: &str = r#"name = "study"
[data.exam]
type = "generated"
[model]
pretrained = "owner/model"
"#;

fn load_files(files: &[(&str, &str)], overrides: &[&str]) -> Result<Spec, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let overrides: Vec<_> = overrides.iter().map(ToString::to_string).collect();
    let spec = Spec::load(
        &Registry::builtin(),
        &folder.path().join(files[0].0),
        &overrides,
    );
    spec.map_err(|error| {
        error
            .to_string()
            .replace(&format!("{}/", folder.path().display()), "")
    })
}

fn arms(extra: &str, overrides: &[&str]) -> Vec<Value> {
    let spec = load_files(&[("spec.toml", &format!("{BASE}{extra}"))], overrides).unwrap();
    spec.arms
        .iter()
        .map(|arm| arm.settings.with_paths())
        .collect()
}

fn refusal(extra: &str, overrides: &[&str]) -> String {
    load_files(&[("spec.toml", &format!("{BASE}{extra}"))], overrides).unwrap_err()
}

#[test]
fn writing_a_default_changes_nothing() {
    let written = "head = { type = \"linear\" }\n[input]\nlayout = \"paired\"\n[train]\nepochs = 3.0\n[curriculum]\ntype = \"mixed\"";
    assert_eq!(arms(written, &[]), arms("", &[]));
    assert_eq!(arms("", &[])[0]["model"]["pretrained"], "owner/model");
}

#[test]
fn every_problem_is_reported_at_once_with_its_line_and_a_hint() {
    let extra = r#"freeze_layer = 1
head = { type = "dcn", layer = 2 }
[train]
epochs = "three"
batch_size = 0
warmup = 1.5
keep = "bets"
[curriculum]
type = "stagd"
[trian]
"#;
    insta::assert_snapshot!(refusal(extra, &["device=cuda", "input.omit=passage"]), @r#"
    error: unknown key `trian` in the spec
      --> spec.toml:15:2
    hint: did you mean `train`?

    error: unknown key `device` in the spec
      --> --set device=cuda
    hint: this belongs to the machine: put it in tripos.toml, or pass it as a flag

    error: unknown key `freeze_layer` in [model]
      --> spec.toml:6:1
    hint: did you mean `freeze_layers`?

    error: unknown key `layer` in [model.head]
      --> spec.toml:7:24
    hint: did you mean `layers`?

    error: `input.omit` cannot be the text "passage"
      --> --set input.omit=passage
    hint: expected a list, in square brackets

    error: `train.epochs` cannot be the text "three"
      --> spec.toml:9:1
    hint: expected a number, 0 or more

    error: `train.batch_size` cannot be `0`
      --> spec.toml:10:1
    hint: expected a whole number above 0

    error: `train.warmup` cannot be `1.5`
      --> spec.toml:11:1
    hint: expected a number from 0 to 1

    error: unknown value `bets` in `train.keep`
      --> spec.toml:12:1
    hint: did you mean `best`?

    error: unknown curriculum `stagd` in `curriculum`
      --> spec.toml:14:1
    hint: did you mean `staged`?
    "#);
}

#[test]
fn a_key_of_another_type_names_that_type() {
    let message = refusal("[sweep]\npoints = 5\naxes.'train.epochs' = [1, 2]", &[]);
    let hint =
        "`points` needs another `type` (`halving`, `random`, `tpe`); otherwise, choose from `axes`";
    assert!(message.contains(hint), "{message}");
}

#[test]
fn a_problem_in_the_base_is_reported_once_for_all_variants() {
    let message = refusal("dropuot = 0\n[variants.a]\n[variants.b]", &[]);
    assert_eq!(message.matches("error:").count(), 1, "{message}");
}

#[test]
fn tables_merge_lists_replace_and_a_new_type_drops_the_old_keys() {
    let extra = r#"head = { type = "dcn", layers = 1 }
[input]
omit = ["passage", "question"]
[train]
epochs = 2
[variants.a]
train.batch_size = 4
input.omit = ["question"]
[variants.b]
from = "a"
model.head = "aoa"
"#;
    let [a, b] = &arms(extra, &[])[..] else {
        panic!("the base is no arm")
    };
    assert_eq!(
        [
            &b["train"]["epochs"],
            &b["train"]["batch_size"],
            &b["input"]["omit"]
        ],
        [&json!(2.0), &json!(4), &json!(["question"])]
    );
    assert_eq!(a["model"]["head"], json!({ "type": "dcn", "layers": 1 }));
    assert_eq!(
        b["model"]["head"],
        json!({ "type": "aoa", "summary": true })
    );
}

#[test]
fn a_flag_has_the_last_word_and_reaches_into_lists() {
    let extra =
        "[[augment]]\ntype = \"eda\"\noperations = [\"swap\"]\n[variants.a]\ntrain.epochs = 9";
    let arm = &arms(
        extra,
        &[
            "train.epochs=1",
            "augment.0.alpha=0.3",
            "model.head=dcn",
            "model.head.layers=0",
        ],
    )[0];
    assert_eq!(
        [&arm["train"]["epochs"], &arm["augment"][0]["alpha"]],
        [&json!(1.0), &json!(0.3)]
    );
    assert_eq!(arm["model"]["head"], json!({ "type": "dcn", "layers": 0 }));
    assert!(refusal(extra, &["augment.1.alpha=0.3"]).contains("no item `1` in a list of 1"));
    assert!(refusal("", &["epochs"]).contains("expected KEY=VALUE"));
}

#[test]
fn a_path_is_relative_to_the_file_that_holds_it_and_stays_out_of_the_hash() {
    let base = format!("{BASE}[data.race]\ntype = \"race\"\npath = \"RACE\"");
    let files = [
        (
            "spec.toml",
            "extends = \"shared/base.toml\"\nname = \"mine\"",
        ),
        ("shared/base.toml", &base),
    ];
    let spec = load_files(&files, &[]).unwrap();
    let settings = &spec.arms[0].settings;
    assert_eq!(spec.name, "mine");
    assert!(
        settings.with_paths()["data"]["race"]["path"]
            .as_str()
            .unwrap()
            .ends_with("/shared/RACE")
    );
    let hashed = |settings: &Settings| {
        Registry::builtin().canonical("source", &settings.json()["data"]["race"])
    };
    assert_eq!(
        hashed(settings),
        hashed(&load_files(&files, &[]).unwrap().arms[0].settings)
    );
}

#[test]
fn circles_are_refused() {
    let files = [
        ("a.toml", "extends = \"b.toml\""),
        ("b.toml", "extends = \"a.toml\""),
    ];
    assert!(
        load_files(&files, &[])
            .unwrap_err()
            .contains("extends itself")
    );
    assert!(
        refusal(
            "[variants.a]\nfrom = \"b\"\n[variants.b]\nfrom = \"a\"",
            &[]
        )
        .contains("starts from itself")
    );
}

#[test]
fn a_name_cannot_lead_out_of_the_runs_folder() {
    for name in ["../up", "/root", "..", "trials", "Stages", " "] {
        assert!(
            refusal("", &[&format!("name=\"{name}\"")]).contains("cannot be the name"),
            "{name}"
        );
    }
}

#[test]
fn a_spec_reads_alike_with_a_byte_order_mark_and_crlf() {
    let saved = format!("\u{feff}{}", BASE.replace('\n', "\r\n"));
    assert_eq!(
        load_files(&[("spec.toml", &saved)], &[]).unwrap().arms[0]
            .settings
            .with_paths(),
        arms("", &[])[0]
    );
}

#[test]
fn broken_or_deeply_nested_toml_names_its_line() {
    assert!(refusal("dropout = \n", &[]).contains("spec.toml:6:"));
    assert!(refusal(&format!("dropout = {}", "[".repeat(100_000)), &[]).contains("invalid TOML"));
}
