//! Plans a spec's trials, and sees them through.

pub(crate) mod evaluation;
pub(crate) mod forecast;
mod inputs;
mod inspection;
pub(crate) mod launch;
pub(crate) mod lineage;

mod placement;
mod plan;
mod planner;
mod predictor;

pub(crate) mod provenance;
mod questions;
mod screening;
mod task;
mod workload;

pub(crate) use placement::{Finder, Placement};
pub(crate) use plan::Plan;
pub use predictor::Predictor;
pub(crate) use predictor::StoredModel;

pub(crate) use screening::Screen;
