//! The operations that a model is made of. `fused` and `plain` each compute them from this one description.
//!
//! An operation names a tensor by its index among its [`Inputs`].

use burn::tensor::Tensor;

use super::Dropout;
use super::engine::{AttentionConfig, NormConfig};
use crate::nn::Activation;

#[derive(Default)]
pub struct Inputs(pub Vec<Input>);

#[derive(Clone)]
pub enum Input {
    Matrix(Tensor<2>),
    Vector(Tensor<1>),
}

impl Inputs {
    /// Returns its index.
    pub fn add(&mut self, input: Input) -> usize {
        self.0.push(input);
        self.0.len() - 1
    }
}

#[derive(Clone)]
pub struct Embed {
    /// They are summed.
    pub lookups: Vec<Lookup>,
    pub norm: Option<Norm>,
    pub dropout: Dropout,
}

/// A table, and the row of it that each token takes.
#[derive(Clone)]
pub struct Lookup {
    pub table: usize,
    pub rows: Vec<usize>,
}

#[derive(Clone)]
pub struct Layer {
    pub input: usize,
    /// The rows of the input that get an output, unless all do.
    pub rows: Option<Vec<usize>>,
    /// Of rotary positions, for each row of the input.
    pub angles: Option<usize>,
    pub input_norm: Option<Norm>,
    /// They are summed.
    pub attentions: Vec<Attention>,
    /// Between the two blocks. Its dropout is that of the attentions' sum.
    pub attention_norm: Norm,
    pub mlp: Mlp,
    /// With this, the residual stream goes through the norms, as in BERT. Without it, the layer is pre-norm.
    pub output_norm: Option<Norm>,
    /// After the MLP. An output norm has it too.
    pub dropout: Dropout,
}

#[derive(Clone)]
pub struct Attention {
    /// What keys and values come from. In self-attention, it is the layer's input.
    pub memory: usize,
    /// Query, key, value and output. Where keys are narrower than queries, heads share them in groups.
    pub projections: [Linear; 4],
    /// Of each head's query and key.
    pub head_norms: Option<[Norm; 2]>,
    pub config: AttentionConfig,
}

#[derive(Clone, Copy)]
pub struct Mlp {
    /// With this, the activation is of its output, and multiplies that of `up_proj`.
    pub gate_proj: Option<Linear>,
    pub up_proj: Linear,
    pub activation: Activation,
    pub dropout: Dropout,
    pub down_proj: Linear,
}

#[derive(Clone)]
pub struct FinalNorm {
    pub input: usize,
    pub norm: Norm,
}

/// The log-probability of one token after each state.
#[derive(Clone)]
pub struct LogProbs {
    pub states: usize,
    pub lm_head: Linear,
    pub targets: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Linear {
    pub weight: usize, // [outputs, inputs]
    pub bias: Option<usize>,
    pub lora: Option<LowRank<usize>>,
}

/// Adds `dropout(input) · aᵀ · b` to a linear layer.
#[derive(Clone, Copy)]
pub struct LowRank<M> {
    pub a: M, // [rank, inputs]
    pub b: M, // [rank, outputs]
    pub dropout: Dropout,
}

#[derive(Clone, Copy)]
pub struct Norm {
    pub scale: usize,
    pub shift: Option<usize>,
    pub config: NormConfig,
}
