//! Folders to hand over: a model's export, and a run's pack.

mod card;
mod export;
mod external;
mod listing;
mod pack;
mod reads;

pub(crate) use export::{Exported, Exporter};
pub(crate) use pack::{PackOptions, Packed, pack};
