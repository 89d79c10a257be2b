//! Runs jobs: in this process, in workers, or on Slurm.

mod display;
mod executor;
mod job;
mod launcher;
mod local;
mod probe;
pub(crate) mod provenance;
mod request;
pub(crate) mod slurm;
mod throttle;
pub(crate) mod worker;

pub(crate) use job::Job;
pub(crate) use launcher::{Callbacks, LaunchMode, Launcher};
pub(crate) use local::LocalLauncher;
pub(crate) use slurm::{JobState, SlurmLauncher};
pub(crate) use throttle::Throttle;
