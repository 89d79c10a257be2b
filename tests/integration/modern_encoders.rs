//! ModernBERT, isolated options, and a plugin's family.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tripos::nn::{Family, Transformer};
use tripos::{Backend, Component, Machine, Problem, Registry, Spec, Status};

use crate::lab::{BACKENDS, UNCONFIRMED, assert_mentions, distance, lines};
use crate::tiny_families::{self, ISOLATED, MODERNBERT, configure};

#[test]
fn every_head_trains_alike_on_both_back_ends_and_with_checkpointing() {
    let lab = tiny_families::lab();
    let study = [
        MODERNBERT,
        UNCONFIRMED,
        r#"sweep.axes={ "model.head" = ["linear", "dcn", "aoa"] }"#,
        "model.freeze_layers=1",
        "train.learning_rate=1e-3",
    ];
    let usual = lab.run("--backend flex", &study);
    let again = lab.run(
        &format!(
            "--backend {} --fresh --gradient-checkpointing",
            BACKENDS[BACKENDS.len() - 1]
        ),
        &study,
    );
    for (usual, again) in usual.iter().zip(&again) {
        assert!(
            distance(&usual.predictions("test"), &again.predictions("test")) < 1e-4,
            "{}",
            usual.row["arm"]
        );
    }
    assert_eq!(usual.len(), 3);
}

#[test]
fn isolated_options_score_the_same_in_any_order_even_under_a_window() {
    let lab = tiny_families::lab();
    let ask = |options: &str| {
        format!(
            "passage,question,A,B,C\ntom bought the pen . anna did not,what did tom buy?,{options}\n"
        )
    };
    lab.write("forwards.csv", ask("the pen,a hat it was not,cup"));
    lab.write("backwards.csv", ask("cup,a hat it was not,the pen"));
    let gap = |overrides: &[&str]| {
        let trial = lab.train(overrides);
        let [forwards, mut backwards] = ["forwards", "backwards"].map(|name| {
            lines(&lab.stdout(&format!("predict --model {} {name}.csv", trial.dir()), &[]))
        });
        backwards[0]["probabilities"]
            .as_array_mut()
            .unwrap()
            .reverse();
        distance(&forwards, &backwards)
    };
    assert!(gap(&[ISOLATED]) < 1e-6 && gap(&[MODERNBERT, ISOLATED]) < 1e-6);
    assert!(
        gap(&[
            MODERNBERT,
            "input.layout={ type = 'single_pass', isolated = false }"
        ]) > 1e-3
    );
}

#[test]
fn what_changes_the_maths_and_is_not_implemented_is_refused() {
    let refusal = |model: &str, key, value| {
        let lab = tiny_families::lab();
        configure(&lab, model, key, value);
        lab.refusal("check spec.toml", &[&format!("model.pretrained={model}")])
    };
    assert_mentions(
        &refusal(
            "llama",
            "rope_scaling",
            json!({ "type": "yarn", "factor": 4 }),
        ),
        &["RoPE scaling \"yarn\""],
    );
    assert_mentions(
        &refusal(
            "modernbert",
            "rope_scaling",
            json!({ "rope_type": "dynamic" }),
        ),
        &["\"dynamic\""],
    );
    assert_mentions(
        &refusal("llama", "quantization_config", json!({ "bits": 4 })),
        &["`quantization_config` is set"],
    );
    assert_mentions(
        &refusal("llama", "num_key_value_heads", json!(0)),
        &["cannot share 0 heads"],
    );
    assert_mentions(
        &refusal("modernbert", "num_hidden_layers", json!(1_u64 << 40)),
        &["the limit of 1000"],
    );
    assert_mentions(
        &refusal("bert", "tokenizer_class", json!("BertJapaneseTokenizer")),
        &["`BertJapaneseTokenizer` splits text"],
    );
}

/// The tiny BERT, as a plugin would describe it.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Described {
    hidden_size: usize,
    vocab_size: usize,
}

impl Component for Described {}

impl Family for Described {
    fn transformer(&self) -> Result<Transformer, Problem> {
        let mut model = Transformer::default();
        model.hidden = self.hidden_size;
        model.intermediate = 2 * self.hidden_size;
        model.vocabulary = self.vocab_size;
        model.layers = 2;
        model.style.heads = 2;
        model.position_rows = 48;
        Ok(model)
    }
}

#[test]
fn a_plugin_that_describes_its_family_gets_the_fused_layer() {
    let lab = tiny_families::lab();
    let overrides = ["model.adapter=lora", ISOLATED];
    let built_in = lab.run("--backend flex", &overrides).remove(0);
    configure(&lab, "bert", "model_type", json!("described"));
    let mut registry = Registry::builtin();
    let mut machine = Machine::default();
    registry.add_encoder::<Described>("described");
    machine.runs = lab.path("plugin");
    machine.backend = Some(Backend::Flex);
    let spec = Spec::load(
        &registry,
        &lab.path("spec.toml"),
        &overrides.map(String::from),
    )
    .unwrap();
    let result = tripos::run(&registry, &spec, &machine).unwrap();
    assert_eq!(result.trials[0].status, Status::Done);
    assert_eq!(lab.trials_of(&json!(result))[0].losses(), built_in.losses());
}
