//! A ModernBERT, a Llama, a Qwen3 and a RoBERTa that are as small as the tiny BERT, and have its words.

use rand::RngExt;
use serde_json::{Value, json};
use tripos::Seed;

use crate::lab::Lab;
use crate::tiny_bert::{self, Tensors};

pub const LLAMA: &str = "model.pretrained=llama";
pub const MODERNBERT: &str = "model.pretrained=modernbert";
pub const ISOLATED: &str = "input.layout={ type = 'single_pass', isolated = true }";

const WORDS: usize = 53;
const HIDDEN: usize = 16;
const INNER: usize = 24;

/// Its spec still names the BERT.
pub fn lab() -> Lab {
    let lab = Lab::new();
    let config = json!({ "model_type": "modernbert", "local_attention": 6, "global_attn_every_n_layers": 2 });
    let layer = [
        ("attn.Wqkv", &[3 * HIDDEN, HIDDEN][..]),
        ("attn.Wo", &[HIDDEN, HIDDEN]),
        ("mlp_norm", &[HIDDEN]),
        ("mlp.Wi", &[2 * INNER, HIDDEN]),
        ("mlp.Wo", &[HIDDEN, INNER]),
    ];
    let others = [
        ("model.embeddings.tok_embeddings", &[WORDS, HIDDEN][..]),
        ("model.embeddings.norm", &[HIDDEN]),
        ("model.layers.1.attn_norm", &[HIDDEN]),
        ("model.final_norm", &[HIDDEN]),
        ("head.dense", &[HIDDEN, HIDDEN]),
        ("head.norm", &[HIDDEN]),
    ];
    write(&lab, config, &layer, &others);

    let config = json!({ "model_type": "llama", "num_key_value_heads": 1, "tie_word_embeddings": true, "bos_token_id": 2 });
    let layer = [
        ("input_layernorm", &[HIDDEN][..]),
        ("self_attn.q_proj", &[HIDDEN, HIDDEN]),
        ("self_attn.k_proj", &[HIDDEN / 2, HIDDEN]),
        ("self_attn.v_proj", &[HIDDEN / 2, HIDDEN]),
        ("self_attn.o_proj", &[HIDDEN, HIDDEN]),
        ("post_attention_layernorm", &[HIDDEN]),
        ("mlp.gate_proj", &[INNER, HIDDEN]),
        ("mlp.up_proj", &[INNER, HIDDEN]),
        ("mlp.down_proj", &[HIDDEN, INNER]),
    ];
    let others = [
        ("model.embed_tokens", &[WORDS, HIDDEN][..]),
        ("model.norm", &[HIDDEN]),
    ];
    write(&lab, config, &layer, &others);

    let config = json!({ "model_type": "qwen3", "num_key_value_heads": 1, "head_dim": HIDDEN / 2, "tie_word_embeddings": true });
    let head_norms = [
        ("self_attn.q_norm", &[HIDDEN / 2][..]),
        ("self_attn.k_norm", &[HIDDEN / 2]),
    ];
    write(&lab, config, &[&layer[..], &head_norms].concat(), &others);
    configure(&lab, "qwen3", "max_position_embeddings", json!(2048));
    lab.write(
        "qwen3/tokenizer_config.json",
        json!({ "bos_token": "[CLS]" }).to_string(),
    );

    write_roberta(&lab);
    lab
}

/// BERT's weights under other names. Its positions start at 2.
fn write_roberta(lab: &Lab) {
    let folder = lab.path("roberta");
    tiny_bert::write_sized(&folder, 2, 514);
    let renamed = tiny_bert::load(&folder)
        .into_iter()
        .map(|(name, tensor)| (name.replace("bert.", "roberta."), tensor));
    tiny_bert::save(&folder, &renamed.collect());
    configure(lab, "roberta", "model_type", json!("roberta"));
}

fn write(lab: &Lab, mut config: Value, layer: &[(&str, &[usize])], others: &[(&str, &[usize])]) {
    let folder = config["model_type"].as_str().unwrap().to_owned();
    let sizes = json!({
        "vocab_size": WORDS, "hidden_size": HIDDEN, "intermediate_size": INNER, "num_hidden_layers": 2,
        "num_attention_heads": 2, "max_position_embeddings": 512,
    });
    config
        .as_object_mut()
        .unwrap()
        .extend(sizes.as_object().unwrap().clone());
    lab.write(&format!("{folder}/config.json"), config.to_string());
    lab.write(&format!("{folder}/vocab.txt"), lab.read("bert/vocab.txt"));
    let layers = (0..2).flat_map(|index| {
        layer
            .iter()
            .map(move |(name, shape)| (format!("model.layers.{index}.{name}"), shape))
    });
    let tensor = |(name, shape): (String, &&[usize])| {
        let mut random = Seed::new(0).of(&name).generator();
        let centre = f32::from(shape.len() == 1);
        let values = (0..shape.iter().product())
            .map(|_| centre + random.random_range(-0.4..0.4))
            .collect();
        (format!("{name}.weight"), (shape.to_vec(), values))
    };
    let tensors: Tensors = layers
        .chain(others.iter().map(|(name, shape)| (name.to_string(), shape)))
        .map(tensor)
        .collect();
    tiny_bert::save(&lab.path(folder), &tensors);
}

/// Sets a key of a model's `config.json`.
pub fn configure(lab: &Lab, model: &str, key: &str, value: Value) {
    let path = format!("{model}/config.json");
    let mut config: Value = serde_json::from_str(&lab.read(&path)).unwrap();
    config[key] = value;
    lab.write(&path, config.to_string());
}
