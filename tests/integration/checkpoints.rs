//! Checkpoints that are damaged, old or incomplete.

use std::fs;

use serde_json::json;

use crate::lab::{Lab, assert_mentions, distance, expect, lines};
use crate::tiny_bert::{self, Tensors};
use crate::tiny_families::{self, LLAMA};

const WEIGHTS: &str = "bert/model.safetensors";

fn refusal(damage: impl FnOnce(&Lab)) -> String {
    let lab = Lab::new();
    damage(&lab);
    lab.refusal("check spec.toml", &[])
}

fn edit_weights(lab: &Lab, edit: impl FnOnce(Tensors) -> Tensors) {
    tiny_bert::save(&lab.path("bert"), &edit(tiny_bert::load(&lab.path("bert"))));
}

fn without(part: &str) -> impl FnOnce(Tensors) -> Tensors {
    move |tensors| {
        tensors
            .into_iter()
            .filter(|(name, _)| !name.contains(part))
            .collect()
    }
}

#[test]
fn incomplete_files_are_named() {
    let cut_off = refusal(|lab| lab.write(WEIGHTS, &fs::read(lab.path(WEIGHTS)).unwrap()[..5000]));
    assert_mentions(&cut_off, &[WEIGHTS, "cut off"]);
    let pointer = refusal(|lab| {
        lab.write(
            WEIGHTS,
            "version https://git-lfs.github.com/spec/v1\noid sha256:1\nsize 9\n",
        )
    });
    assert_mentions(&pointer, &[WEIGHTS, "Git LFS pointer"]);
    let pickle =
        refusal(|lab| fs::rename(lab.path(WEIGHTS), lab.path("bert/pytorch_model.bin")).unwrap());
    assert_mentions(
        &pickle,
        &["pytorch_model.bin", "cannot be read as PyTorch's weights"],
    );
    assert_mentions(
        &refusal(|lab| fs::remove_file(lab.path("bert/vocab.txt")).unwrap()),
        &["no tokenizer.json or vocab.txt"],
    );
    assert_mentions(
        &refusal(|lab| lab.write("bert/config.json", "{")),
        &["config.json", "cut off"],
    );
}

#[test]
fn weights_must_fit_their_configuration() {
    let with = |old: &str, new: &str| {
        refusal(|lab| {
            lab.write(
                "bert/config.json",
                lab.read("bert/config.json").replace(old, new),
            )
        })
    };
    assert_mentions(
        &with("\"hidden_size\":8", "\"hidden_size\":16"),
        &[WEIGHTS, "has the shape"],
    );
    assert_mentions(
        &with("layers\":2", "layers\":3"),
        &[WEIGHTS, "layer.2", "is missing"],
    );
    assert_mentions(
        &with("layers\":2", "layers\":1"),
        &[WEIGHTS, "beyond the 1 layers"],
    );
    assert_mentions(&with("heads\":2", "heads\":3"), &["config.json"]);
    assert_mentions(
        &with("\"bert\"", "\"gpt2\""),
        &[
            "no encoder of the family `gpt2`",
            "learner = \"transformers\"",
        ],
    );
    assert_mentions(
        &refusal(|lab| edit_weights(lab, without("layer.1.output.dense.bias"))),
        &["layer.1.output.dense.bias` is missing"],
    );
    let larger = refusal(|lab| {
        lab.write(
            "bert/vocab.txt",
            lab.read("bert/vocab.txt") + "\nmore\nwords",
        )
    });
    assert_mentions(
        &larger,
        &["the tokenizer has 55 tokens, and the model has 53"],
    );
}

#[test]
fn a_layer_that_starts_at_random_is_announced() {
    let lab = Lab::new();
    let trial = lab.train(&[]);
    let warnings = |overrides: &[&str]| expect(&mut lab.command("check spec.toml", overrides), 0).1;
    let earlier = format!("model.pretrained={}", trial.dir());
    assert_eq!([warnings(&[]), warnings(&[&earlier])], ["", ""]);
    assert_mentions(
        &warnings(&[&earlier, "model.head=aoa"]),
        &["`aoa` starts at random"],
    );
    edit_weights(&lab, without("pooler"));
    assert_mentions(&warnings(&[]), &["no pooler", "starts at random"]);
}

#[test]
fn a_model_without_a_trained_head_does_not_predict() {
    let lab = Lab::new();
    lab.write_passage("new/1.txt", "tom bought the pen", "A");
    assert_mentions(
        &lab.refusal("predict --model bert new", &[]),
        &["no trained multiple-choice head"],
    );
    lab.stdout(&format!("export {} exported", lab.train(&[]).dir()), &[]);
    tiny_bert::save(
        &lab.path("exported"),
        &without("classifier")(tiny_bert::load(&lab.path("exported"))),
    );
    assert_mentions(
        &lab.refusal("predict --model exported new", &[]),
        &["`classifier.weight` is missing"],
    );
}

#[test]
fn old_weight_names_load_alike() {
    let lab = Lab::new();
    let modern = lab.train(&[]).predictions("test");
    let old = |name: &str| {
        name.replace("bert.", "")
            .replace("Norm.weight", "Norm.gamma")
            .replace("Norm.bias", "Norm.beta")
    };
    edit_weights(&lab, |tensors| {
        tensors
            .into_iter()
            .map(|(name, tensor)| (old(&name), tensor))
            .collect()
    });
    assert_eq!(lab.train(&[]).predictions("test"), modern);
}

#[test]
fn shards_load_as_one_file_does_and_a_missing_one_is_named() {
    let lab = Lab::new();
    let whole = lab.train(&[]).predictions("test");
    tiny_bert::shard(&lab.path("bert"));
    assert_eq!(lab.train(&[]).predictions("test"), whole);
    fs::remove_file(lab.path("bert/model-2.safetensors")).unwrap();
    assert_mentions(
        &lab.refusal("check spec.toml", &[]),
        &["model-2.safetensors"],
    );
    lab.write(
        "bert/model.safetensors.index.json",
        r#"{ "weight_map": { "a": "../model.safetensors" } }"#,
    );
    assert_mentions(
        &lab.refusal("check spec.toml", &[]),
        &["no file beside the index"],
    );
}

#[test]
fn a_pickle_that_names_a_function_does_not_run_it() {
    let lab = Lab::new();
    fs::remove_file(lab.path(WEIGHTS)).unwrap();
    lab.write(
        "bert/pytorch_model.bin",
        b"\x80\x02cos\nsystem\nX\x09\x00\x00\x00touch ran\x85R.",
    );
    assert_mentions(&lab.refusal("check spec.toml", &[]), &["pytorch_model.bin"]);
    assert!(!lab.path("ran").exists());
}

#[test]
fn spare_rows_of_the_word_table_are_a_warning() {
    let lab = Lab::new();
    lab.write(
        "bert/vocab.txt",
        lab.read("bert/vocab.txt").replace("\nbell\nrope", ""),
    );
    assert_mentions(
        &lab.json("check spec.toml", &[])["warnings"].to_string(),
        &["reaches 51 of its 53 words"],
    );
}

#[test]
fn a_stored_output_matrix_that_differs_is_used_though_the_configuration_ties_it() {
    let lab = Lab::new();
    lab.copy_fixture("tied-config-own-head");
    let options = ["a fork", "a kite", "a vase"];
    let passage = "On day 1 Ada walked to the museum and bought a fork.";
    let question =
        json!({ "passage": passage, "question": "What did Ada buy on day 1?", "options": options });
    lab.write_lines("q.jsonl", [question]);
    let predicted =
        |model: &str| lines(&lab.stdout(&format!("predict --model {model} q.jsonl"), &[]));
    // Transformers' likelihoods, for each of an option's six characters.
    let likelihoods = [0.3333_f64, 0.007978, 0.6587].map(|whole| whole.powf(1.0 / 6.0));
    let sum: f64 = likelihoods.iter().sum();
    let of_transformers = [json!({ "probabilities": likelihoods.map(|one| one / sum) })];
    assert!(distance(&predicted("model"), &of_transformers) < 1e-4);
    lab.stdout("export model exported", &[]);
    assert_eq!(predicted("exported"), predicted("model"));
}

#[test]
fn a_stored_copy_of_the_word_table_stays_tied_in_training() {
    let lab = tiny_families::lab();
    let study = [LLAMA, "seeds=[1]"];
    let tied = lab.train(&study).predictions("test");
    let mut tensors = tiny_bert::load(&lab.path("llama"));
    tensors.insert(
        "lm_head.weight".into(),
        tensors["model.embed_tokens.weight"].clone(),
    );
    tiny_bert::save(&lab.path("llama"), &tensors);
    assert_eq!(lab.train(&study).predictions("test"), tied);
}

#[test]
fn an_unknown_weight_in_the_models_body_is_refused_and_a_buffer_or_another_head_is_not() {
    let with = |name: &'static str| {
        move |mut tensors: Tensors| {
            tensors.insert(name.into(), (vec![2], vec![0.5; 2]));
            tensors
        }
    };
    for name in [
        "bert.encoder.layer.1.attention.self.distance_embedding.weight",
        "embeddings.task_types.weight",
    ] {
        assert_mentions(
            &refusal(|lab| edit_weights(lab, with(name))),
            &[name, "no part of the model"],
        );
    }
    let lab = Lab::new();
    for name in [
        "bert.embeddings.position_ids",
        "encoder.layer.0.rotary_emb.inv_freq",
        "cls.predictions.bias",
    ] {
        edit_weights(&lab, with(name));
    }
    lab.stdout("check spec.toml", &[]);
}
