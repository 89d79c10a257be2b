//! Plans a spec's trials, and sees them through.

mod attempt;
mod display;
mod inputs;
mod inspection;
mod job;
mod launcher;
mod leaks;
mod lineage;
mod local;
mod order;
mod plan;
pub(crate) mod provenance;
pub(crate) mod slurm;
pub(crate) mod worker;
mod workload;

pub(crate) use job::Job;
pub(crate) use launcher::{Launcher, Venue};
pub(crate) use local::LocalLauncher;
pub(crate) use plan::Plan;
pub(crate) use slurm::Slurm;
