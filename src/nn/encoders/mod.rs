//! Pretrained encoders and language models, chosen by the `model_type` in a checkpoint's `config.json`.

mod bert;
mod distilbert;
mod forward;
mod llama;
mod modernbert;
mod rotary;
mod transformer;

pub(super) use forward::Memory;
pub use transformer::{Family, Names, Transformer};

use crate::Registry;

pub(super) const ELSEWHERE: &str = "the `transformers` learner may run an encoder, and a `command` learner any model; or bring its `predictions`";

crate::component::kind!(
    /// Adds the family of the checkpoints whose `config.json` has this name as its `model_type`.
    add_encoder: Family as Family, "encoder"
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
