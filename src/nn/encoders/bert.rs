//! BERT, and RoBERTa, which has BERT's configuration and counts positions from another start.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::transformer::{Family, Names, Transformer};
use crate::nn::layers::{Activation, LayerStyle};
use crate::{Component, Problem};

const BERT: Names = Names {
    prefix: "bert.",
    class: "BertForMultipleChoice",
    layers: "encoder.layer",
    attention: ["attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"],
    feed_forward: ["intermediate.dense", "output.dense"],
    norms: ["attention.output.LayerNorm", "output.LayerNorm"],
    pooler: "bert.pooler.dense",
};
const ROBERTA: Names =
    Names { prefix: "roberta.", class: "RobertaForMultipleChoice", pooler: "roberta.pooler.dense", ..BERT };

/// BERT of any size, cased or uncased, and models built like it, such as MiniLM.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Bert {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    hidden_act: Activation,
    hidden_dropout_prob: f64,
    attention_probs_dropout_prob: f64,
    classifier_dropout: Option<f64>,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
    pad_token_id: Option<usize>,
    position_embedding_type: Option<String>,
    is_decoder: bool,
}

// Transformers' defaults, which apply to the keys that a config.json leaves out.
impl Default for Bert {
    fn default() -> Self {
        Self {
            vocab_size: 30522,
            hidden_size: 768,
            num_hidden_layers: 12,
            num_attention_heads: 12,
            intermediate_size: 3072,
            hidden_act: Activation::Gelu,
            hidden_dropout_prob: 0.1,
            attention_probs_dropout_prob: 0.1,
            classifier_dropout: None,
            max_position_embeddings: 512,
            type_vocab_size: 2,
            layer_norm_eps: 1e-12,
            pad_token_id: None,
            position_embedding_type: None,
            is_decoder: false,
        }
    }
}

/// RoBERTa of any size.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Roberta(Bert);

impl Component for Bert {}
impl Component for Roberta {}

impl Family for Bert {
    fn transformer(&self) -> Transformer {
        Transformer {
            names: BERT,
            style: LayerStyle {
                heads: self.num_attention_heads,
                activation: self.hidden_act,
                epsilon: self.layer_norm_eps,
                attention_dropout: self.attention_probs_dropout_prob,
                projection_dropout: self.hidden_dropout_prob,
                hidden_dropout: self.hidden_dropout_prob,
            },
            hidden: self.hidden_size,
            intermediate: self.intermediate_size,
            layers: self.num_hidden_layers,
            vocabulary: self.vocab_size,
            position_rows: self.max_position_embeddings,
            first_position: 0,
            token_types: self.type_vocab_size,
            pooler_activation: Tensor::tanh,
            head_dropout: self.classifier_dropout.unwrap_or(self.hidden_dropout_prob),
        }
    }

    fn check_supported(&self) -> Result<(), Problem> {
        match self.position_embedding_type.as_deref() {
            _ if self.is_decoder => Err(Problem::new("`is_decoder` is set, and Tripos reads only encoders")),
            None | Some("absolute") => Ok(()),
            Some(other) => Err(Problem::new(format!("`{other}` positions are not supported, only `absolute` ones"))),
        }
    }
}

impl Family for Roberta {
    fn transformer(&self) -> Transformer {
        let first_position = self.0.pad_token_id.unwrap_or(1).saturating_add(1);
        Transformer { names: ROBERTA, first_position, ..self.0.transformer() }
    }

    fn check_supported(&self) -> Result<(), Problem> {
        self.0.check_supported()
    }
}
