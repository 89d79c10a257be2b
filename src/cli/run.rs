use clap::Args;
use indexmap::{IndexMap, IndexSet};

use super::flags::{LauncherFlag, SpecFlags, inspect};
use super::output::{Output, counted, warn};
use super::run_summary::{count, describe};
use super::{FAILED, changes};
use crate::base::machine::LauncherName;
use crate::base::stop::{INTERRUPTED, Stop};
use crate::store::Store;
use crate::study::launch::LaunchMode;
use crate::study::plan::Plan;
use crate::study::run::Options;
use crate::{Problem, Registry, Result, Status};

/// Train every trial of a spec that is not stored yet, compare the arms, and write a report
#[derive(Args)]
pub(super) struct Run {
    /// Train finished trials again, into new folders
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    launcher: LauncherFlag,
    /// Submit to Slurm and return; run again to wait, or to collect the results
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Run {
    /// Returns the exit status.
    pub fn execute(self, registry: &Registry) -> Result<u8> {
        let stop = &mut Stop::default();
        let mut other_test = None;
        let mut result = self.spec.with_plan(
            registry,
            self.launcher.launcher,
            Store::cache,
            |plan, machine| {
                let mode = match machine.launcher {
                    LauncherName::Slurm => LaunchMode::Slurm {
                        detaches: self.detach,
                    },
                    LauncherName::Local if self.detach => {
                        return Err(Problem::new("only Slurm can go on by itself")
                            .at("--detach")
                            .hint("pass `--launcher slurm`")
                            .into());
                    }
                    LauncherName::Local => LaunchMode::Workers,
                };
                inspect(registry, plan)?;
                if let Some(changes) = plan.changes(registry, &Store::new(&machine.runs))? {
                    tracing::info!("{}", changes::describe(&changes, plan.arms.len()));
                    other_test = changes::warning(&changes);
                    warn(&other_test);
                }
                describe_arithmetic(plan)
                    .into_iter()
                    .for_each(|line| tracing::info!("{line}"));
                *stop = Stop::on_signals();
                plan.run(
                    registry,
                    machine,
                    &Options {
                        mode,
                        fresh: self.fresh,
                        stop,
                    },
                )
            },
        )?;
        result.conclusions.findings.warnings.extend(other_test);
        let printed = self.output.print(&result, |result| {
            if self.detach && !result.is_complete {
                let pending = counted(count(result, Status::Pending), "trial");
                return format!("{pending} to go.\nrun: {}", result.run.display());
            }
            describe(result)
        });
        match count(&result, Status::Failed) {
            _ if !result.is_complete && stop.is_raised() => Ok(INTERRUPTED),
            0 => printed.map(|()| 0),
            _ => Ok(FAILED),
        }
    }
}

/// One line for the native learner, and one for each other that reads a precision.
fn describe_arithmetic(plan: &Plan<'_>) -> Vec<String> {
    let mut precisions = IndexMap::<_, IndexSet<_>>::new();
    for (_, recipe) in plan
        .arms
        .iter()
        .filter(|(_, recipe)| recipe.abilities.applies("train.precision"))
    {
        let device = match recipe.abilities.uses_backend {
            true => format!("device: {}", plan.compute.describe()),
            false => format!("learner: {}", recipe.settings.learner.name()),
        };
        precisions
            .entry(device)
            .or_default()
            .insert(recipe.settings.train.step.precision.to_string());
    }
    precisions
        .into_iter()
        .map(|(device, all)| format!("{device}; precision: {}", Vec::from_iter(all).join(" and ")))
        .collect()
}
