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
mod pass;
mod settings;
mod states;
mod used_words;
mod weights;

pub(crate) use adapter::Adapter;
pub(crate) use arithmetic::{Arithmetic, release_abandoned_passes};
pub(crate) use checkpoint::{Checkpoint, Reader, TensorFile, is_hub_name};
pub(crate) use compute::Compute;
pub use encoders::{Architecture, Encoder, Role, WeightSpec};
pub(crate) use heads::AnyHead;
pub use heads::{Head, Score};
pub use kit::check_head;
pub use layers::{Dense, Init};
pub(crate) use model::{Loss, Model};
pub(crate) use optimizer::{Optimizer, Update};
pub use pass::Pass;
pub(crate) use settings::{ModelSettings, Precision};
pub use states::{Padded, States};
pub use weights::Weights;

pub(crate) fn register(registry: &mut crate::Registry) {
    adapter::register(registry);
    encoders::register(registry);
    heads::register(registry);
}
