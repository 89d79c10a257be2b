//! One layer for every family: its options, and its weights as the kernels take them.

use burn::tensor::Tensor;
use burn::tensor::activation::{gelu, gelu_approximate, relu, silu};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kernels::Dropout;
use super::layers::{Attention, Dense, Layer, Norm};

/// What a layer needs besides its weights. A rate of `None` is a place without dropout, even under `model.dropout`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LayerStyle {
    /// Attention heads.
    pub heads: usize,
    /// Of the feed-forward block.
    pub activation: Activation,
    /// Whether norms only scale by the root mean square, where a layer norm first subtracts the mean.
    pub is_rms_norm: bool,
    /// What a norm adds to the variance.
    pub epsilon: f64,
    /// Of the attention weights.
    pub attention_dropout: f64,
    /// After an attention's output.
    pub projection_dropout: Option<f64>,
    /// After the activation.
    pub activation_dropout: Option<f64>,
    /// After the feed-forward block.
    pub hidden_dropout: Option<f64>,
}

impl LayerStyle {
    /// BERT's, with one rate of dropout.
    pub(super) const fn usual(heads: usize, epsilon: f64, dropout: f64) -> Self {
        Self {
            heads,
            activation: Activation::Gelu,
            is_rms_norm: false,
            epsilon,
            attention_dropout: dropout,
            projection_dropout: Some(dropout),
            activation_dropout: None,
            hidden_dropout: Some(dropout),
        }
    }
}

/// An activation, under the name that a `config.json` has for it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activation {
    /// The exact GELU.
    Gelu,
    /// GELU's approximation by tanh.
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    /// ReLU.
    Relu,
    /// SiLU.
    #[serde(alias = "swish")]
    Silu,
}

impl Activation {
    pub(super) fn function(self) -> fn(Tensor<2>) -> Tensor<2> {
        match self {
            Self::Gelu => gelu,
            Self::GeluNew => gelu_approximate,
            Self::Relu => relu,
            Self::Silu => silu,
        }
    }
}

#[derive(Clone)]
pub(super) struct Linear {
    pub weight: Tensor<2>, // [outputs, inputs]
    pub bias: Option<Tensor<1>>,
    pub adapter: Option<LowRank>,
}

/// Adds `dropout(input) · downᵀ · up` to a linear map.
#[derive(Clone)]
pub(super) struct LowRank {
    pub down: Tensor<2>, // [rank, inputs]
    pub up: Tensor<2>,   // [rank, outputs]
    pub dropout: Dropout,
}

#[derive(Clone)]
pub(super) struct NormWeights {
    pub scale: Tensor<1>,
    pub shift: Option<Tensor<1>>,
}

pub(super) struct AttentionWeights {
    /// Query, key, value and output. Where keys are narrower than queries, heads share them in groups.
    pub projections: [Linear; 4],
    /// Of each head's query and key.
    pub head_norms: Option<[NormWeights; 2]>,
}

pub(super) struct LayerWeights {
    /// Before the attentions.
    pub input_norm: Option<NormWeights>,
    /// They are summed, one for each memory.
    pub attentions: Vec<AttentionWeights>,
    /// Between the two blocks.
    pub attention_norm: NormWeights,
    /// With this, the activation is of its output, and multiplies that of `expand`.
    pub gate: Option<Linear>,
    pub expand: Linear,
    pub contract: Linear,
    /// With this, the residual stream is what the norms give, as in BERT. Without it, the stream passes them by.
    pub output_norm: Option<NormWeights>,
}

impl From<&Dense> for Linear {
    fn from(dense: &Dense) -> Self {
        Self { weight: dense.weight.val(), bias: Some(dense.bias.val()), adapter: None }
    }
}

impl From<&Norm> for NormWeights {
    fn from(norm: &Norm) -> Self {
        Self { scale: norm.weight.val(), shift: Some(norm.bias.val()) }
    }
}

impl From<&Layer> for LayerWeights {
    fn from(layer: &Layer) -> Self {
        let attention = |Attention { query, key, value, output }: &Attention| AttentionWeights {
            projections: [query, key, value, output].map(Linear::from),
            head_norms: None,
        };
        Self {
            input_norm: None,
            attentions: layer.attentions.iter().map(attention).collect(),
            attention_norm: (&layer.attention_norm).into(),
            gate: None,
            expand: (&layer.expand).into(),
            contract: (&layer.contract).into(),
            output_norm: Some((&layer.output_norm).into()),
        }
    }
}
