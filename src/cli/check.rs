use clap::Args;
use serde::Serialize;

use super::flags::{LauncherFlag, SpecFlags, inspect};
use super::output::{Output, counted, table};
use crate::analysis::Table;
use crate::data::leakage::Leak;
use crate::store::Store;
use crate::study::Plan;
use crate::{Backend, Device, Registry, Result};

/// Find everything wrong with a spec, its data and its checkpoints, and count its work; trains nothing
#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    launcher: LauncherFlag,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    spec: SpecFlags,
}

#[derive(Serialize)]
struct Report {
    arms: Vec<ArmWork>,
    /// Arms that a search may add in later rounds. `trials` counts them.
    undrawn_arms: usize,
    trials: usize,
    /// How many of the trials are finished already.
    cached: usize,
    backend: Backend,
    device: Device,
    warnings: Vec<String>,
    leaks: Vec<Leak>,
}

#[derive(Serialize)]
struct ArmWork {
    name: String,
    steps: usize,
    questions_seen: usize,
    stages: Vec<crate::store::StageRecord>,
}

impl Check {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let report =
            self.spec.planned_with(registry, self.launcher.launcher, Store::cache_to_read, |plan, machine| {
                report(registry, plan, &Store::at(&machine.runs))
            })?;
        self.output.print(&report, describe)
    }
}

fn report(registry: &Registry, plan: &mut Plan<'_>, store: &Store) -> Result<Report> {
    let (warnings, leaks) = inspect(registry, plan)?;
    let (mut arms, mut cached) = (Vec::new(), 0);
    for (arm, recipe) in &plan.arms {
        let (steps, questions_seen) = (recipe.steps(), recipe.questions());
        arms.push(ArmWork { name: arm.name.clone(), steps, questions_seen, stages: recipe.stage_records() });
        for &seed in &plan.spec.seeds {
            cached += usize::from(store.trial(&recipe.trial_hash(seed), false)?.finished()?.is_some());
        }
    }
    let undrawn_arms = plan.undrawn_arms(registry)?.values().sum();
    let trials = (arms.len() + undrawn_arms) * plan.spec.seeds.len();
    Ok(Report {
        arms,
        undrawn_arms,
        trials,
        cached,
        backend: plan.compute.backend,
        device: plan.compute.device,
        warnings,
        leaks,
    })
}

fn describe(report: &Report) -> String {
    let row = |arm: &ArmWork| {
        let stages: Vec<_> = arm.stages.iter().map(|stage| stage.sets.join(" + ")).collect();
        vec![arm.name.clone(), arm.steps.to_string(), arm.questions_seen.to_string(), stages.join(" -> ")]
    };
    let header = ["arm", "steps", "questions seen", "stages"].map(String::from).into();
    let arms = table(&Table { header, rows: report.arms.iter().map(row).collect(), figures: 1..3 });
    let undrawn = match report.undrawn_arms {
        0 => String::new(),
        arms => {
            format!("\nThat counts up to {} that a search will draw from these results.", counted(arms, "more arm"))
        }
    };
    let Report { cached, backend, device, .. } = report;
    let is_even = report.arms.iter().all(|arm| arm.questions_seen == report.arms[0].questions_seen);
    let note = if is_even {
        ""
    } else {
        "\nThe arms do unequal work; `budget = { match = \"VARIANT\" }` holds them to one budget."
    };
    format!(
        "{arms}\n\n{}, {cached} finished already; {backend} on {device}.{undrawn}{note}",
        counted(report.trials, "trial")
    )
}
