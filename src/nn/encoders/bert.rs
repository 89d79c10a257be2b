//! BERT, and the families that have its configuration: RoBERTa, XLM-RoBERTa and ELECTRA.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Family, Names, Transformer};
use crate::nn::{Activation, LayerStyle};
use crate::{Component, Problem};

impl Default for Names {
    fn default() -> Self {
        NAMES
    }
}

pub(super) const NAMES: Names = Names {
    prefix: "bert.",
    class: "BertForMultipleChoice",
    words: "embeddings.word_embeddings",
    positions: Some("embeddings.position_embeddings"),
    types: Some("embeddings.token_type_embeddings"),
    embedding_norm: Some("embeddings.LayerNorm"),
    embedding_projection: "embeddings_project",
    layers: "encoder.layer",
    input_norm: None,
    attention: [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
    ],
    head_norms: None,
    attention_norm: "attention.output.LayerNorm",
    gate: None,
    feed_forward: ["intermediate.dense", "output.dense"],
    output_norm: Some("output.LayerNorm"),
    final_norm: None,
    pooler: Some("bert.pooler.dense"),
    pooler_norm: None,
    output: None,
};
const ROBERTA: Names = Names {
    prefix: "roberta.",
    class: "RobertaForMultipleChoice",
    pooler: Some("roberta.pooler.dense"),
    ..NAMES
};
const ELECTRA: Names = Names {
    prefix: "electra.",
    class: "ElectraForMultipleChoice",
    pooler: Some("sequence_summary.summary"),
    ..NAMES
};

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

/// XLM-RoBERTa of any size.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct XlmRoberta(Roberta);

/// ELECTRA's discriminators and generators.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Electra {
    #[serde(flatten)]
    bert: Bert,
    embedding_size: usize,
    summary_type: String,
    summary_use_proj: bool,
    summary_activation: Activation,
    summary_last_dropout: f64,
}

impl Default for Electra {
    fn default() -> Self {
        Self {
            bert: Bert::default(),
            embedding_size: 128,
            summary_type: "first".to_owned(),
            summary_use_proj: true,
            summary_activation: Activation::Gelu,
            summary_last_dropout: 0.1,
        }
    }
}

impl Component for Bert {}
impl Component for Roberta {}
impl Component for XlmRoberta {}
impl Component for Electra {}

impl Family for Bert {
    fn transformer(&self) -> Result<Transformer, Problem> {
        if self.is_decoder {
            return Err(Problem::new(
                "`is_decoder` is set, and Tripos reads this family only as an encoder",
            ));
        } else if let Some(other) = self
            .position_embedding_type
            .as_deref()
            .filter(|&kind| kind != "absolute")
        {
            return Err(Problem::new(format!(
                "`{other}` positions are not supported, only `absolute` ones"
            )));
        }
        Ok(Transformer {
            style: LayerStyle {
                activation: self.hidden_act,
                attention_dropout: self.attention_probs_dropout_prob,
                ..LayerStyle::bert(
                    self.num_attention_heads,
                    self.layer_norm_eps,
                    self.hidden_dropout_prob,
                )
            },
            hidden: self.hidden_size,
            intermediate: self.intermediate_size,
            layers: self.num_hidden_layers,
            vocabulary: self.vocab_size,
            position_rows: self.max_position_embeddings,
            token_types: self.type_vocab_size,
            embedding_dropout: Some(self.hidden_dropout_prob),
            head_dropout: self.classifier_dropout.unwrap_or(self.hidden_dropout_prob),
            ..Transformer::default()
        })
    }
}

impl Family for Roberta {
    fn transformer(&self) -> Result<Transformer, Problem> {
        let first_position = self.0.pad_token_id.unwrap_or(1).saturating_add(1);
        Ok(Transformer {
            names: ROBERTA,
            first_position,
            ..self.0.transformer()?
        })
    }
}

impl Family for XlmRoberta {
    fn transformer(&self) -> Result<Transformer, Problem> {
        Ok(Transformer {
            names: Names {
                class: "XLMRobertaForMultipleChoice",
                ..ROBERTA
            },
            ..self.0.transformer()?
        })
    }
}

impl Family for Electra {
    fn transformer(&self) -> Result<Transformer, Problem> {
        if self.summary_type != "first" {
            return Err(Problem::new(format!(
                "the `summary_type` `{}` is not supported",
                self.summary_type
            )));
        }
        Ok(Transformer {
            names: Names {
                pooler: ELECTRA.pooler.filter(|_| self.summary_use_proj),
                ..ELECTRA
            },
            embedding_width: Some(self.embedding_size),
            pooler_activation: self.summary_activation.function(),
            head_dropout: self.summary_last_dropout,
            ..self.bert.transformer()?
        })
    }
}
