//! LoRA in the native learner.

use std::fs;

use serde_json::json;

use crate::lab::{Lab, assert_mentions, distance, lines, signal, wait_until};
use crate::tiny_bert;
use crate::tiny_families::{self, LLAMA, MODERNBERT};

const LORA: &str = "model.adapter={ rank = 2, dropout = 0.1 }";

fn predicted(lab: &Lab, model: &str) -> Vec<serde_json::Value> {
    lab.write_passage("new/1.txt", "tom bought the pen", "A");
    lines(&lab.stdout(&format!("predict --model {model} new"), &[]))
}

#[test]
fn a_trial_stores_only_its_adapter_and_answers_as_its_exports_do() {
    let lab = tiny_families::lab();
    for (index, model) in ["model.pretrained=bert", MODERNBERT, LLAMA]
        .into_iter()
        .enumerate()
    {
        let trial = lab.train(&[model, LORA, "model.freeze_layers=1"]);
        let stored = fs::read(trial.folder.join("model/adapter_model.safetensors")).unwrap();
        let stored = safetensors::SafeTensors::deserialize(&stored).unwrap();
        let is_own = |name: &&str| {
            name.contains(".1.") == name.contains("lora_")
                && !name.contains("embed")
                && !name.contains(".0.")
        };
        assert!(
            stored.names().iter().all(is_own)
                && !trial.folder.join("model/model.safetensors").exists(),
            "{model}"
        );

        lab.stdout(&format!("export {} adapter{index}", trial.dir()), &[]);
        lab.stdout(
            &format!("export {} merged{index} --merge", trial.dir()),
            &[],
        );
        let own = predicted(&lab, trial.dir());
        assert_eq!(own, predicted(&lab, &format!("adapter{index}")));
        assert!(
            distance(&own, &predicted(&lab, &format!("merged{index}"))) < 1e-5,
            "{model}"
        );
    }
    assert!(distance(&predicted(&lab, "llama"), &predicted(&lab, "merged2")) > 1e-3);
}

#[test]
fn another_head_keeps_its_weights_beside_the_adapter() {
    let lab = tiny_families::lab();
    let study = [MODERNBERT, LORA, "model.head=dcn", "train.eval_every=3"];
    let more = "data.more={ type = 'generated', train = 0, dev = 0, test = 6 }";
    lab.train(&study);
    let [loaded, straight] = ["", "--runs straight"]
        .map(|flags| lab.run(flags, &[&study[..], &[more]].concat()).remove(0));
    assert_eq!(
        (&loaded.row["trained"], loaded.predictions("test")),
        (&json!(false), straight.predictions("test"))
    );
}

#[test]
fn an_interrupted_trial_resumes_to_the_same_answers() {
    let lab = tiny_families::lab();
    let long = [LLAMA, LORA, "train.epochs=12", "train.checkpoint_every=13"];
    let mut child = lab.start("", &long);
    wait_until(|| !lab.trials_with("resume.safetensors").is_empty());
    signal(child.id(), libc::SIGKILL);
    child.wait().unwrap();
    let resumed = lab.train(&long);
    assert_mentions(&resumed.read("log"), &["resuming after step"]);
    assert_eq!(
        resumed.predictions("test"),
        lab.run("--runs straight", &long)[0].predictions("test")
    );
}

#[test]
fn an_adapter_that_does_not_fit_its_model_is_refused() {
    let lab = tiny_families::lab();
    lab.stdout(
        &format!("export {} adapter", lab.train(&[LLAMA, LORA]).dir()),
        &[],
    );
    let refusal = |overrides: &[&str]| {
        lab.refusal(
            "check spec.toml",
            &[&["model.pretrained=adapter"], overrides].concat(),
        )
    };
    assert_mentions(
        &refusal(&["model.adapter.rank=4"]),
        &["an adapter already, of rank 2", "--merge"],
    );
    assert_mentions(
        &refusal(&[LORA, "model.freeze_layers=2"]),
        &["nothing to adapt"],
    );

    let config = lab.read("adapter/adapter_config.json");
    lab.write(
        "adapter/adapter_config.json",
        config.replacen('{', "{ \"use_dora\": true,", 1),
    );
    assert_mentions(&refusal(&[]), &["`use_dora` is true"]);
    lab.write("adapter/adapter_config.json", config);
    let mut weights = tiny_bert::load(&lab.path("llama"));
    weights.get_mut("model.norm.weight").unwrap().1[0] += 1.0;
    tiny_bert::save(&lab.path("adapter/base"), &weights);
    assert_mentions(&refusal(&[]), &["these weights have changed since"]);
}

#[test]
fn an_adapter_has_a_higher_default_rate_and_options_are_normalised_by_default() {
    let lab = tiny_families::lab();
    lab.write(
        "spec.toml",
        lab.read("spec.toml").replace("learning_rate = 1e-2", ""),
    );
    for (overrides, rate) in [
        (&[LLAMA][..], 5e-5),
        (&[LLAMA, LORA], 5e-4),
        (&[LLAMA, LORA, "train.learning_rate=1e-4"], 1e-4),
    ] {
        let settings = &lab.train(overrides).record()["settings"];
        assert_eq!(settings["train"]["learning_rate"], rate);
        assert_eq!(settings["model"]["head"]["normalize"], "characters");
    }
}
