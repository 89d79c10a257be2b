//! Models that rest on a checkpoint, after it or they have moved.

use std::fs;

use serde_json::json;

use crate::exporting::predicted;
use crate::lab::{Lab, assert_mentions, column};
use crate::{tiny_bert, tiny_families};

const STUDY: [&str; 2] = [
    "seeds=[1]",
    "variants={ tuned = { model.adapter = 'lora' }, untrained = { model.pretrained = 'llama', train.epochs = 0 } }",
];

fn moved(from: &Lab, names: &[&str], to: &Lab, folder: &str) {
    fs::create_dir_all(to.path(folder)).unwrap();
    names
        .iter()
        .for_each(|name| fs::rename(from.path(name), to.path(folder).join(name)).unwrap());
}

#[test]
fn models_answer_after_the_project_or_its_runs_folder_has_moved() {
    let lab = tiny_families::lab();
    let elsewhere = Lab::new();
    let tuned = lab.run("", &STUDY).remove(0);
    let start = format!(
        "model.pretrained={}",
        lab.train(&["seeds=[1]", "name=full"]).dir()
    );
    lab.train(&["seeds=[1]", "name=on_a_trial", &start, "model.adapter=lora"]);
    let models = ["study:tuned", "study:untrained", "on_a_trial:default"];
    let answers = |lab: &Lab, runs: &str| {
        models.map(|model| predicted(lab, &format!("{model} --runs {runs}")))
    };
    let before = answers(&lab, "runs");
    moved(&lab, &["runs"], &lab, "deep/down");
    assert_eq!(answers(&lab, "deep/down/runs"), before);
    fs::rename(lab.path("deep/down/runs"), lab.path("runs")).unwrap();

    // A namesake with other weights lies nearer than the checkpoint.
    moved(&lab, &["runs", "bert", "llama"], &elsewhere, "project");
    tiny_bert::write(&elsewhere.path("project/runs/bert"));
    let mut weights = tiny_bert::load(&elsewhere.path("bert"));
    weights.get_mut("bert.pooler.dense.bias").unwrap().1[0] += 1.0;
    ["project/runs/bert", "bert"]
        .iter()
        .for_each(|folder| tiny_bert::save(&elsewhere.path(folder), &weights));
    assert_eq!(answers(&elsewhere, "project/runs"), before);
    fs::remove_dir_all(elsewhere.path("project/bert")).unwrap();
    let refusal = elsewhere.refusal(&format!("predict --model project/{} new", tuned.dir()), &[]);
    assert_mentions(&refusal, &["these weights have changed"]);
}

#[test]
fn running_the_spec_again_finds_a_checkpoint_that_was_renamed() {
    let lab = Lab::new();
    let settings = ["seeds=[1]", "model.adapter=lora"];
    lab.run("", &settings);
    let before = predicted(&lab, "study:default");
    fs::rename(lab.path("bert"), lab.path("renamed")).unwrap();
    assert_mentions(
        &lab.refusal("predict --model study:default new", &[]),
        &["bert", "is missing", "run that again"],
    );
    let again = lab.json(
        "run spec.toml",
        &[settings[0], settings[1], "model.pretrained=renamed"],
    );
    assert_eq!(column(&again["trials"], "cached"), json!([true]));
    assert_eq!(predicted(&lab, "study/v0001:default"), before);
}
