//! Flags that several commands take.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use crate::study::Plan;
use crate::{Backend, Device, Machine, Registry, Result, Spec};

#[derive(Args)]
pub(super) struct SpecFlags {
    /// The TOML file
    spec: PathBuf,
    /// Override a key in every arm, such as `train.epochs=2`; the value is TOML or bare text
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    #[command(flatten)]
    machine: MachineFlags,
}

impl SpecFlags {
    /// Plans the spec, and hands the plan on.
    pub fn planned<T>(&self, registry: &Registry, then: impl FnOnce(&Plan<'_>, &Machine) -> Result<T>) -> Result<T> {
        let (spec, machine) = (Spec::load(registry, &self.spec, &self.overrides)?, self.machine.load()?);
        let plan = Plan::new(registry, &spec, &machine)?;
        plan.warnings.iter().for_each(|warning| tracing::warn!("warning: {warning}"));
        then(&plan, &machine)
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Machine (also from tripos.toml and TRIPOS_* variables)")]
pub(super) struct MachineFlags {
    /// The folder for runs and trials [default: runs]
    #[arg(long, value_name = "DIR")]
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<PathBuf>,
    /// `cpu`, `cuda` or `cuda:N` [default: a GPU, if the back end finds one]
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<Device>,
    /// [default: libtorch, if it is built in]
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    backend: Option<Backend>,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    threads: Option<NonZeroUsize>,
    /// The most tokens in one forward pass; lower it to save memory
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    token_budget: Option<NonZeroUsize>,
}

impl MachineFlags {
    pub fn load(&self) -> Result<Machine> {
        Machine::load(self)
    }
}
