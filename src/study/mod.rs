//! Plans a spec's trials, and sees them through.

mod attempt;
mod backlog;
mod display;
pub(crate) mod evaluation;
mod inputs;
mod inspection;
mod job;
mod launcher;
pub(crate) mod lineage;
mod local;
mod order;
mod placement;
mod plan;
mod planner;
mod predictor;
mod probe;
pub(crate) mod provenance;
mod questions;
mod screening;
pub(crate) mod slurm;
mod throttle;
mod time_left;
pub(crate) mod worker;
mod workload;

pub(crate) use backlog::{Backlog, Span, TrialWork, makespan, rough_time};
pub(crate) use job::{Job, Task};
pub(crate) use launcher::{Launcher, Venue, Watch};
pub(crate) use local::LocalLauncher;
pub(crate) use placement::{Finder, Placement};
pub(crate) use plan::Plan;
pub use predictor::Predictor;
pub(crate) use predictor::StoredModel;
pub(crate) use probe::{Measurement, Prober};
pub(crate) use screening::Screen;
pub(crate) use slurm::{Slurm, Standing};
pub(crate) use throttle::Throttle;
