//! Llama, and the language models that have its configuration: Qwen2 and Qwen3.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rotary::{self, LayerType};
use super::{Family, Names, Transformer};
use crate::nn::{Activation, LayerStyle, Positioning};
use crate::{Component, Problem};

const NAMES: Names = Names {
    prefix: "model.",
    class: "LlamaForCausalLM",
    words: "embed_tokens",
    positions: None,
    types: None,
    embedding_norm: None,
    layers: "layers",
    input_norm: Some("input_layernorm"),
    attention: [
        "self_attn.q_proj",
        "self_attn.k_proj",
        "self_attn.v_proj",
        "self_attn.o_proj",
    ],
    attention_norm: "post_attention_layernorm",
    gate: Some("mlp.gate_proj"),
    feed_forward: ["mlp.up_proj", "mlp.down_proj"],
    output_norm: None,
    final_norm: Some("norm"),
    pooler: None,
    output: Some("lm_head"),
    ..super::bert::NAMES
};
const QWEN_POSITIONS: usize = 32_768;

/// The language models of the Llama family, such as SmolLM2.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Llama {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    hidden_act: Activation,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: f64,
    tie_word_embeddings: bool,
    attention_bias: bool,
    mlp_bias: bool,
    attention_dropout: f64,
    is_causal: bool,
    rope_theta: f64,
    rope_parameters: rotary::Parameters,
    rope_scaling: rotary::Parameters,
    partial_rotary_factor: Option<f64>,
    use_sliding_window: bool,
    sliding_window: Option<u32>,
    max_window_layers: usize,
    layer_types: Option<Vec<LayerType>>,
}

// Transformers' defaults, which apply to the keys that a config.json leaves out.
impl Default for Llama {
    fn default() -> Self {
        Self {
            vocab_size: 32000,
            hidden_size: 4096,
            intermediate_size: 11008,
            num_hidden_layers: 32,
            num_attention_heads: 32,
            num_key_value_heads: None,
            head_dim: None,
            hidden_act: Activation::Silu,
            max_position_embeddings: None,
            rms_norm_eps: 1e-6,
            tie_word_embeddings: false,
            attention_bias: false,
            mlp_bias: false,
            attention_dropout: 0.0,
            is_causal: true,
            rope_theta: 10_000.0,
            rope_parameters: None,
            rope_scaling: None,
            partial_rotary_factor: None,
            use_sliding_window: false,
            sliding_window: Some(4096),
            max_window_layers: 28,
            layer_types: None,
        }
    }
}

/// The language models of Qwen2 and Qwen2.5.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Qwen2(Llama);

/// The dense language models of Qwen3.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Qwen3(Qwen2);

impl Component for Llama {}
impl Component for Qwen2 {}
impl Component for Qwen3 {}

impl Family for Llama {
    fn transformer(&self) -> Result<Transformer, Problem> {
        if !self.is_causal {
            return Err(Problem::new(
                "`is_causal` is off, and Tripos reads this family only as a language model",
            ));
        }
        rotary::check_whole(self.partial_rotary_factor)?;
        let rotary = rotary::positioning(
            self.rope_theta,
            [self.rope_parameters.as_ref(), self.rope_scaling.as_ref()],
        )?;
        Ok(Transformer {
            names: if self.tie_word_embeddings {
                Names {
                    output: Some("model.embed_tokens"),
                    ..NAMES
                }
            } else {
                NAMES
            },
            style: LayerStyle {
                activation: self.hidden_act,
                is_rms_norm: true,
                projection_dropout: None,
                hidden_dropout: None,
                ..LayerStyle::bert(
                    self.num_attention_heads,
                    self.rms_norm_eps,
                    self.attention_dropout,
                )
            },
            hidden: self.hidden_size,
            head_width: self.head_dim,
            key_heads: self.num_key_value_heads,
            intermediate: self.intermediate_size,
            layers: self.num_hidden_layers,
            positionings: vec![Positioning {
                after: Some(0),
                ..rotary
            }],
            vocabulary: self.vocab_size,
            position_rows: self.max_position_embeddings.unwrap_or(2048),
            attention_biases: [self.attention_bias; 4],
            has_feed_forward_biases: self.mlp_bias,
            has_norm_biases: false,
            embedding_dropout: None,
            head_dropout: 0.0,
            ..Transformer::default()
        })
    }
}

impl Family for Qwen2 {
    fn transformer(&self) -> Result<Transformer, Problem> {
        let config = &self.0;
        let llama = self.0.transformer()?;
        let window = config.sliding_window.filter(|_| config.use_sliding_window);
        let kinds = rotary::layer_types(config.layer_types.as_ref(), llama.layers, |index| {
            index >= config.max_window_layers
        })?;
        // A window counts the token itself.
        let before = |kind| {
            window
                .filter(|_| kind == LayerType::SlidingAttention)
                .map(|size| size.saturating_sub(1))
        };
        Ok(Transformer {
            names: Names {
                class: "Qwen2ForCausalLM",
                ..llama.names
            },
            positionings: (kinds.into_iter())
                .map(|kind| Positioning {
                    before: before(kind),
                    ..llama.positionings[0]
                })
                .collect(),
            position_rows: config.max_position_embeddings.unwrap_or(QWEN_POSITIONS),
            attention_biases: [true, true, true, false],
            has_feed_forward_biases: false,
            ..llama
        })
    }
}

impl Family for Qwen3 {
    fn transformer(&self) -> Result<Transformer, Problem> {
        let config = &self.0.0;
        let qwen2 = self.0.transformer()?;
        let head_norms = Some(["self_attn.q_norm", "self_attn.k_norm"]);
        Ok(Transformer {
            names: Names {
                class: "Qwen3ForCausalLM",
                head_norms,
                ..qwen2.names
            },
            head_width: config.head_dim.or(Some(128)),
            attention_biases: [config.attention_bias; 4],
            ..qwen2
        })
    }
}
