//! A BERT small enough to train in a blink, with seeded random weights.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rand::RngExt;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::json;
use tripos::Seed;

const WORDS: &str = "[PAD] [UNK] [CLS] [SEP] [MASK] . ? _ what did not buy bought the it was a tom anna ben mary jack lucy \
    sam kate paul emma mike rose pen hat cup book ball lamp coat bag map ring cake bike clock chair shirt phone apple boat \
    key box knife drum bell rope";

/// Name -> shape and values.
pub type Tensors = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

pub fn write(folder: &Path) {
    write_sized(folder, 2, 48);
}

pub fn write_sized(folder: &Path, layers: usize, positions: usize) {
    write_wide(folder, layers, positions, 8);
}

pub fn write_wide(folder: &Path, layers: usize, positions: usize, hidden: usize) {
    let words: Vec<_> = WORDS.split(' ').collect();
    let config = json!({
        "model_type": "bert", "vocab_size": words.len(), "hidden_size": hidden, "num_hidden_layers": layers,
        "num_attention_heads": 2, "intermediate_size": 2 * hidden, "max_position_embeddings": positions, "type_vocab_size": 2,
        "hidden_act": "gelu", "hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1,
    });
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    fs::write(folder.join("vocab.txt"), words.join("\n")).unwrap();

    let mut tensors = Tensors::new();
    let mut add = |name: String, shape: &[usize], centre: f32| {
        let mut random = Seed::new(0).of(&name).generator();
        let values = (0..shape.iter().product())
            .map(|_| centre + random.random_range(-0.5..0.5))
            .collect();
        tensors.insert(format!("bert.{name}"), (shape.to_vec(), values));
    };
    for (table, rows) in [
        ("word", words.len()),
        ("position", positions),
        ("token_type", 2),
    ] {
        add(
            format!("embeddings.{table}_embeddings.weight"),
            &[rows, hidden],
            0.0,
        );
    }
    let square = &[hidden, hidden][..];
    let norm = &[hidden][..];
    let layer = [
        ("attention.self.query", square),
        ("attention.self.key", square),
        ("attention.self.value", square),
        ("attention.output.dense", square),
        ("attention.output.LayerNorm", norm),
        ("intermediate.dense", &[2 * hidden, hidden]),
        ("output.dense", &[hidden, 2 * hidden]),
        ("output.LayerNorm", norm),
    ];
    let layers = (0..layers).flat_map(|index| {
        layer.map(|(name, shape)| (format!("encoder.layer.{index}.{name}"), shape))
    });
    for (name, shape) in layers.chain([
        ("embeddings.LayerNorm".into(), norm),
        ("pooler.dense".into(), square),
    ]) {
        add(format!("{name}.weight"), shape, f32::from(shape.len() == 1));
        add(format!("{name}.bias"), &shape[..1], 0.0);
    }
    save(folder, &tensors);
}

pub fn save(folder: &Path, tensors: &Tensors) {
    let bytes: Vec<Vec<u8>> = tensors
        .values()
        .map(|(_, values)| {
            values
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect()
        })
        .collect();
    let views = tensors
        .iter()
        .zip(&bytes)
        .map(|((name, (shape, _)), bytes)| {
            (
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap(),
            )
        });
    fs::write(
        folder.join("model.safetensors"),
        safetensors::serialize(views, None).unwrap(),
    )
    .unwrap();
}

/// Splits a folder's weights into two files and their index.
pub fn shard(folder: &Path) {
    let (first, second): (Tensors, Tensors) = load(folder)
        .into_iter()
        .partition(|(name, _)| name.ends_with("bias"));
    let mut index = json!({});
    for (file, tensors) in [
        ("model-1.safetensors", first),
        ("model-2.safetensors", second),
    ] {
        save(folder, &tensors);
        fs::rename(folder.join("model.safetensors"), folder.join(file)).unwrap();
        tensors
            .keys()
            .for_each(|name| index["weight_map"][name] = file.into());
    }
    fs::write(
        folder.join("model.safetensors.index.json"),
        index.to_string(),
    )
    .unwrap();
}

pub fn load(folder: &Path) -> Tensors {
    let bytes = fs::read(folder.join("model.safetensors")).unwrap();
    let values = |view: &TensorView<'_>| {
        view.data()
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect()
    };
    SafeTensors::deserialize(&bytes)
        .unwrap()
        .iter()
        .map(|(name, view)| (name.to_owned(), (view.shape().to_vec(), values(&view))))
        .collect()
}
