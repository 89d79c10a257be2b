//! DistilBERT: BERT's layers under other names, with no token types.

use burn::tensor::activation::relu;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Family, Names, Transformer};
use crate::nn::{Activation, LayerStyle};
use crate::{Component, Problem};

const NAMES: Names = Names {
    prefix: "distilbert.",
    class: "DistilBertForMultipleChoice",
    layers: "transformer.layer",
    attention: [
        "attention.q_lin",
        "attention.k_lin",
        "attention.v_lin",
        "attention.out_lin",
    ],
    feed_forward: ["ffn.lin1", "ffn.lin2"],
    attention_norm: "sa_layer_norm",
    output_norm: Some("output_layer_norm"),
    types: None,
    pooler: Some("pre_classifier"),
    ..super::bert::NAMES
};

/// DistilBERT, cased or uncased.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct DistilBert {
    vocab_size: usize,
    max_position_embeddings: usize,
    n_layers: usize,
    n_heads: usize,
    dim: usize,
    hidden_dim: usize,
    activation: Activation,
    dropout: f64,
    attention_dropout: f64,
    seq_classif_dropout: f64,
}

// Transformers' defaults, which apply to the keys that a config.json leaves out.
impl Default for DistilBert {
    fn default() -> Self {
        Self {
            vocab_size: 30522,
            max_position_embeddings: 512,
            n_layers: 6,
            n_heads: 12,
            dim: 768,
            hidden_dim: 3072,
            activation: Activation::Gelu,
            dropout: 0.1,
            attention_dropout: 0.1,
            seq_classif_dropout: 0.2,
        }
    }
}

impl Component for DistilBert {}

impl Family for DistilBert {
    fn transformer(&self) -> Result<Transformer, Problem> {
        Ok(Transformer {
            names: NAMES,
            style: LayerStyle {
                activation: self.activation,
                attention_dropout: self.attention_dropout,
                projection_dropout: Some(0.0),
                ..LayerStyle::bert(self.n_heads, 1e-12, self.dropout)
            },
            hidden: self.dim,
            intermediate: self.hidden_dim,
            layers: self.n_layers,
            vocabulary: self.vocab_size,
            position_rows: self.max_position_embeddings,
            pooler_activation: relu,
            embedding_dropout: Some(self.dropout),
            head_dropout: self.seq_classif_dropout,
            ..Transformer::default()
        })
    }
}
