//! Pretrained encoders and language models, chosen by the `model_type` in a checkpoint's `config.json`.

mod bert;
mod distilbert;
mod forward;
mod llama;
mod modernbert;
mod rotary;
mod transformer;

use burn::tensor::Tensor;
pub use transformer::{Family, Names, Transformer};

use super::states::take_rows;
use super::{Pass, Weights};
use crate::encode::Batch;
use crate::{Problem, Registry};

pub(super) const ELSEWHERE: &str =
    "the `transformers` learner may run an encoder, and a `command` learner any model; or bring its `predictions`";

crate::component::kind!(
    /// Adds a reader for checkpoints whose `config.json` has this name as its `model_type`.
    add_encoder: Encoder as Encoder, "encoder"
);

pub(super) fn register(registry: &mut Registry) {
    registry
        .add_encoder::<bert::Bert>("bert")
        .add_encoder::<bert::Roberta>("roberta")
        .add_encoder::<bert::XlmRoberta>("xlm-roberta")
        .add_encoder::<bert::Electra>("electra")
        .add_encoder::<distilbert::DistilBert>("distilbert")
        .add_encoder::<modernbert::ModernBert>("modernbert")
        .add_encoder::<llama::Llama>("llama")
        .add_encoder::<llama::Qwen2>("qwen2")
        .add_encoder::<llama::Qwen3>("qwen3");
}

/// Turns tokens into states. Its settings are read from `config.json`, and it holds no weights itself.
///
/// Implement [`Family`] in its place wherever that can describe the model.
pub trait Encoder: Send + Sync {
    /// Its sizes and weights, or why this configuration is not supported.
    fn architecture(&self) -> Result<Architecture, Problem>;

    /// The state of every token: `[tokens, hidden]`.
    fn encode(&self, weights: &Weights, batch: &Batch, pass: Pass) -> Tensor<2>;

    /// The states of these tokens alone, which spares the last layer the rest. They ascend, and every sequence has one.
    fn encode_rows(&self, weights: &Weights, batch: &Batch, rows: &[usize], pass: Pass) -> Tensor<2> {
        take_rows(self.encode(weights, batch, pass), rows.iter().copied())
    }

    /// The weight that token ids are looked up in, if they have no other use. Training then renumbers the tokens, and
    /// passes only the rows that a step reads.
    fn word_table(&self) -> Option<String> {
        None
    }

    /// What a head gets as the summary, given the mean state of each summary range. Both are `[options, hidden]`.
    fn pool(&self, weights: &Weights, summary: Tensor<2>) -> Tensor<2>;

    /// Only a [`Family`] has one.
    #[doc(hidden)]
    fn as_transformer(&self) -> Option<Transformer> {
        None
    }
}

/// What Tripos must know of an encoder to load, freeze and export it.
#[derive(Clone, Debug)]
pub struct Architecture {
    /// The width of a state.
    pub hidden: usize,
    /// Attention heads in a layer.
    pub attention_heads: usize,
    /// Layers.
    pub layers: usize,
    /// The longest sequence.
    pub positions: usize,
    /// Rows of the word table.
    pub vocabulary: usize,
    /// The dropout rate for a head.
    pub dropout: f64,
    /// What the weights' names start with, as `bert.`. A checkpoint may leave it out.
    pub prefix: &'static str,
    /// The Transformers class that an export is for.
    pub multiple_choice_class: &'static str,
    /// Every weight.
    pub weights: Vec<WeightSpec>,
}

/// A weight that a checkpoint must hold.
#[derive(Clone, Debug)]
pub struct WeightSpec {
    /// Its name in Transformers' multiple-choice model.
    pub name: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// Where it sits.
    pub role: Role,
}

/// Where a weight sits, which decides when it is frozen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Frozen by `freeze_embeddings`.
    Embedding,
    /// In this layer, counted from 0 at the bottom. Frozen by `freeze_layers`.
    Layer(usize),
    /// Used by [`Encoder::pool`] alone. A pretrained checkpoint may lack all of these; they then start at random.
    Pooler,
    /// After the last layer. Only an adapter freezes it.
    Top,
}
