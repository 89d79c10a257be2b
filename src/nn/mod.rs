//! Encoders, heads, checkpoints and kernels.

mod adapter;
mod arithmetic;
mod card;
mod checkpoint;
mod compute;
mod encoders;
mod footprint;
mod heads;
mod kernels;
mod kit;
mod layers;
mod loss;
mod model;
mod optimizer;
mod parameters;
mod pass;
mod settings;
mod states;
mod step_settings;
mod style;
mod used_words;
mod verification;
mod weights;

pub(crate) use adapter::Lora;
pub(crate) use arithmetic::Arithmetic;
pub(crate) use checkpoint::{
    BaseModel, Checkpoint, CheckpointFiles, ExportNotes, Reader, TensorFile, copy_tokenizer,
    is_hub_name, strip_local_paths,
};
pub(crate) use compute::{Compute, peak_child_memory, peak_host_memory};
pub use encoders::{Family, Names, Transformer};
pub(crate) use footprint::check_memory;
pub(crate) use heads::{AnyHead, LIKELIHOOD, Likelihood};
pub use heads::{Head, Score};
pub use kernels::positions::Positioning;
pub(crate) use kernels::tensors::release_abandoned_passes;
pub use kit::check_head;
pub use layers::{Dense, Init};
pub(crate) use model::{Loss, Model};
pub(crate) use optimizer::{Optimizer, Update};
pub use pass::Pass;
pub(crate) use settings::ModelSettings;
pub use states::{Padded, States};
pub(crate) use step_settings::{Precision, StepSettings};
pub use style::{Activation, LayerStyle};
pub(crate) use weights::Weights;
use weights::{Role, WeightSpec};

pub(crate) fn register(registry: &mut crate::Registry) {
    adapter::register(registry);
    encoders::register(registry);
    heads::register(registry);
}
