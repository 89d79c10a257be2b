//! ModernBERT: norms first, a gated feed-forward block, rotary positions, and a window in most layers.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rotary::{self, LayerType};
use super::{Family, Names, Transformer};
use crate::nn::{Activation, LayerStyle, Positioning};
use crate::{Component, Problem};

const NAMES: Names = Names {
    prefix: "model.",
    class: "ModernBertForMultipleChoice",
    words: "embeddings.tok_embeddings",
    positions: None,
    types: None,
    embedding_norm: Some("embeddings.norm"),
    layers: "layers",
    input_norm: Some("attn_norm"),
    attention: ["attn.Wqkv", "attn.Wqkv", "attn.Wqkv", "attn.Wo"],
    attention_norm: "mlp_norm",
    gate: Some("mlp.Wi"),
    feed_forward: ["mlp.Wi", "mlp.Wo"],
    output_norm: None,
    final_norm: Some("final_norm"),
    pooler: Some("model.head.dense"),
    pooler_norm: Some("model.head.norm"),
    ..super::bert::NAMES
};

/// ModernBERT of any size.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ModernBert {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    hidden_activation: Activation,
    max_position_embeddings: usize,
    norm_eps: f64,
    norm_bias: bool,
    attention_bias: bool,
    mlp_bias: bool,
    embedding_dropout: f64,
    attention_dropout: f64,
    mlp_dropout: f64,
    local_attention: u32,
    global_attn_every_n_layers: NonZeroUsize,
    layer_types: Option<Vec<LayerType>>,
    global_rope_theta: f64,
    local_rope_theta: Option<f64>,
    rope_parameters: rotary::Parameters,
    rope_scaling: rotary::Parameters,
    classifier_pooling: Pooling,
    classifier_activation: Activation,
    classifier_bias: bool,
    classifier_dropout: f64,
}

#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Pooling {
    Cls,
    Mean,
}

// Transformers' defaults, which apply to the keys that a config.json leaves out.
impl Default for ModernBert {
    fn default() -> Self {
        Self {
            vocab_size: 50368,
            hidden_size: 768,
            intermediate_size: 1152,
            num_hidden_layers: 22,
            num_attention_heads: 12,
            hidden_activation: Activation::Gelu,
            max_position_embeddings: 8192,
            norm_eps: 1e-5,
            norm_bias: false,
            attention_bias: false,
            mlp_bias: false,
            embedding_dropout: 0.0,
            attention_dropout: 0.0,
            mlp_dropout: 0.0,
            local_attention: 128,
            global_attn_every_n_layers: const { NonZeroUsize::new(3).unwrap() },
            layer_types: None,
            global_rope_theta: 160_000.0,
            local_rope_theta: Some(10_000.0),
            rope_parameters: None,
            rope_scaling: None,
            classifier_pooling: Pooling::Cls,
            classifier_activation: Activation::Gelu,
            classifier_bias: false,
            classifier_dropout: 0.0,
        }
    }
}

impl Component for ModernBert {}

impl Family for ModernBert {
    fn transformer(&self) -> Result<Transformer, Problem> {
        let rotary = |kind: &str, base| {
            let own = self
                .rope_parameters
                .as_ref()
                .and_then(|all| all.get(kind)?.as_object());
            rotary::positioning(base, [own, self.rope_scaling.as_ref()])
        };
        let global = rotary("full_attention", self.global_rope_theta)?;
        let local = rotary(
            "sliding_attention",
            self.local_rope_theta.unwrap_or(self.global_rope_theta),
        )?;
        let half_window = Some(self.local_attention / 2);
        let is_sliding = |index| index % self.global_attn_every_n_layers != 0;
        let positioning = |kind| match kind {
            LayerType::FullAttention => global,
            LayerType::SlidingAttention => Positioning {
                before: half_window,
                after: half_window,
                ..local
            },
        };
        let kinds = rotary::layer_types(
            self.layer_types.as_ref(),
            self.num_hidden_layers,
            is_sliding,
        )?;
        Ok(Transformer {
            names: NAMES,
            style: LayerStyle {
                activation: self.hidden_activation,
                activation_dropout: Some(self.mlp_dropout),
                hidden_dropout: None,
                ..LayerStyle::bert(
                    self.num_attention_heads,
                    self.norm_eps,
                    self.attention_dropout,
                )
            },
            hidden: self.hidden_size,
            intermediate: self.intermediate_size,
            layers: self.num_hidden_layers,
            positionings: kinds.into_iter().map(positioning).collect(),
            vocabulary: self.vocab_size,
            position_rows: self.max_position_embeddings,
            attention_biases: [self.attention_bias; 4],
            has_feed_forward_biases: self.mlp_bias,
            has_norm_biases: self.norm_bias,
            has_pooler_bias: self.classifier_bias,
            skips_first_norm: true,
            pools_mean: self.classifier_pooling == Pooling::Mean,
            pooler_activation: self.classifier_activation.function(),
            embedding_dropout: Some(self.embedding_dropout),
            head_dropout: self.classifier_dropout,
            ..Transformer::default()
        })
    }
}
