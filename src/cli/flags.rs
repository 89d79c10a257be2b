//! Flags that several commands take.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::output::warn;
use crate::analysis::Uncertainty;
use crate::base::machine::LauncherName;
use crate::base::stop::Stop;
use crate::base::terminal::on_one_line;
use crate::data::answers::Columns;
use crate::data::leakage::Leak;
use crate::data::{Cache, Split};
use crate::learner::Context;
use crate::store::Store;
use crate::study::plan::Plan;
use crate::train::Recipe;
use crate::{Backend, Device, Machine, Problem, Registry, Result, Spec};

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
    /// Plans the spec, and hands on the recipe and first seed of an arm, to train in this process. Nothing is written.
    pub fn with_first_trial<T>(
        &self,
        registry: &Registry,
        arm: Option<&str>,
        then: impl FnOnce(Context<'_>, &Recipe, u64) -> Result<T>,
    ) -> Result<T> {
        self.with_plan(
            registry,
            Some(LauncherName::Local),
            Store::read_only_cache,
            |plan, _| {
                then(
                    plan.context(registry, &Stop::default()),
                    plan.arm(arm)?.1,
                    plan.spec.seeds[0],
                )
            },
        )
    }

    /// Plans the spec, and hands the plan on.
    pub fn with_plan<T>(
        &self,
        registry: &Registry,
        launcher: Option<LauncherName>,
        cache: fn(&Store) -> Cache,
        then: impl FnOnce(&mut Plan<'_>, &Machine) -> Result<T>,
    ) -> Result<T> {
        let spec = Spec::load(registry, &self.spec, &self.overrides)?;
        let mut machine = self.machine.load()?;
        machine.launcher = launcher.unwrap_or(machine.launcher);
        announce_programs(registry, &spec, &machine);
        let mut plan = Plan::new(registry, &spec, &machine, cache(&Store::new(&machine.runs)))?;
        plan.changes_to_questions()
            .iter()
            .for_each(|change| tracing::info!("{change}"));
        warn(plan.warnings.clauses());
        let result = then(&mut plan, &machine);
        plan.memo.close_sessions();
        // The process is about to end, and freeing a large set takes a noticeable time.
        std::mem::forget(plan);
        result
    }
}

pub(super) fn programs(registry: &Registry, spec: &Spec, machine: &Machine) -> Vec<String> {
    spec.programs(
        registry,
        &machine
            .python
            .as_deref()
            .map_or("python3".into(), Path::to_string_lossy),
    )
}

/// Planning runs some of them already.
pub(super) fn announce_programs(registry: &Registry, spec: &Spec, machine: &Machine) {
    programs(registry, spec, machine)
        .iter()
        .for_each(|line| tracing::info!("the spec runs: {}", on_one_line(line)));
}

/// Prints what planning has not warned of yet, and returns all warnings and the leaks.
pub(super) fn inspect(
    registry: &Registry,
    plan: &mut Plan<'_>,
) -> Result<(Vec<String>, Vec<Leak>)> {
    let printed = plan.warnings.clauses().len();
    let leaks = plan.inspect(registry)?;
    // The run does not store those of its design, since its results tell them better.
    let mut warnings = plan.warnings.clone();
    plan.design(registry)?.warn(&mut warnings);
    let warnings = warnings.clauses();
    warn(&warnings[printed..]);
    Ok((warnings, leaks))
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Machine (also from tripos.toml and TRIPOS_* variables)")]
pub(super) struct MachineFlags {
    #[command(flatten)]
    #[serde(flatten)]
    runs: RunsFlag,
    /// Trials to train at once, sharing the threads and GPUs [default: 1]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<NonZeroUsize>,
    /// `cpu`, `cuda` (every GPU) or `cuda:N` [default: cuda, if the machine has a GPU and the back end is libtorch]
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
    /// Run each layer again on the way back, which saves most of the activations' memory
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    gradient_checkpointing: bool,
    /// The Python of the `transformers` learner, and of a `command` learner's `.py` script [default: python3]
    #[arg(long, value_name = "PROGRAM")]
    #[serde(skip_serializing_if = "Option::is_none")]
    python: Option<PathBuf>,
    /// Have `run` also write TensorBoard's events, into the run's folder
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tensorboard: bool,
}

#[derive(Args)]
pub(super) struct LauncherFlag {
    /// Where trials are trained [default: local]
    #[arg(long)]
    pub launcher: Option<LauncherName>,
}

#[derive(Args, Serialize)]
pub(super) struct RunsFlag {
    /// The folder for runs and trials [default: runs]
    #[arg(long, value_name = "DIR")]
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<PathBuf>,
}

impl RunsFlag {
    pub fn store(&self) -> Result<Store> {
        Ok(Store::new(&Machine::load(self)?.runs))
    }
}

impl MachineFlags {
    pub fn load(&self) -> Result<Machine> {
        Machine::load(self)
    }
}

#[derive(Args)]
pub(super) struct ColumnFlags {
    /// A column of another tool's predictions that is not recognised, such as `prediction=guess` or `id=number`
    #[arg(long = "column", value_name = "KEY=NAME")]
    columns: Vec<String>,
    /// Which of a log's scores counts, such as `acc_norm`, or an Inspect scorer. Of several, with commas, the first that a log has
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Which of a harness log's filters counts, such as `flexible-extract`. Several are taken likewise
    #[arg(long, value_name = "NAME")]
    filter: Option<String>,
}

impl ColumnFlags {
    pub fn read(&self) -> Result<Columns, Problem> {
        let columns =
            Columns::from_flags(&self.columns).map_err(|problem| problem.at("--column"))?;
        Ok(columns.scored_by(self.metric.as_deref(), self.filter.as_deref()))
    }
}

#[derive(Args)]
pub(super) struct UncertaintyFlag {
    /// What stands beside each accuracy [default: sd; interval in LaTeX or a ranking; none in a grid's CSV]
    #[arg(long)]
    pub spread: Option<Uncertainty>,
}

/// A split that has predictions.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum EvaluatedSplit {
    Dev,
    Test,
}

impl From<EvaluatedSplit> for Split {
    fn from(split: EvaluatedSplit) -> Self {
        match split {
            EvaluatedSplit::Dev => Self::Dev,
            EvaluatedSplit::Test => Self::Test,
        }
    }
}
