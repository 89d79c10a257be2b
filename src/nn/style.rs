//! The options of the one layer that serves every family.

use burn::tensor::Tensor;
use burn::tensor::activation::{gelu, gelu_approximate, relu, silu};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    pub(super) const fn bert(heads: usize, epsilon: f64, dropout: f64) -> Self {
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
