use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use indexmap::IndexMap;
use serde::Serialize;

use super::changes;
use super::flags::{LauncherFlag, SpecFlags, inspect, programs};
use super::output::{Output, counted, paragraphs, tabulate, warn};
use crate::base::stop::Stop;
use crate::base::terminal::{on_one_line, shortened};
use crate::data::leakage::Leak;
use crate::spec::Arm;
use crate::store::Store;
use crate::study::forecast::Estimate;
use crate::study::plan::{Changes, Ladder, Placement, Plan, Requests, TrialFinder};
use crate::train::Recipe;
use crate::{Backend, Device, Machine, Registry, Result};

const MAX_REPLY_CHARS: usize = 200;

/// Find everything wrong with a spec, its data and its checkpoints, and count its work; trains nothing, and sends each served model one request
#[derive(Args)]
pub(super) struct Check {
    /// Also time a few steps of each kind of arm, and give the study's time, memory and disk; stores nothing
    #[arg(long)]
    estimate: bool,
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
    /// By variant, the rungs of its sweep, and last its full trainings. `trials` counts them.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    halving: IndexMap<String, Vec<RungWork>>,
    /// Whether all arms that train in full see as many questions.
    #[serde(skip)]
    is_even: bool,
    /// The most that `compare.confirm_seeds` adds. `trials` counts them.
    confirmation_trials: usize,
    trials: usize,
    /// How many of the trials are finished already.
    cached: usize,
    /// How many have their model, and only need to answer other questions.
    to_evaluate: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes>,
    backend: Backend,
    device: Device,
    programs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requests: Vec<Requests>,
    warnings: Vec<String>,
    leaks: Vec<Leak>,
    left_out: indexmap::IndexSet<crate::train::outcome::LeftOut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    estimate: Option<Estimate>,
}

#[derive(Serialize)]
struct ArmWork {
    name: String,
    label: String,
    steps: usize,
    questions_seen: usize,
    stages: Vec<crate::train::outcome::StageRecord>,
}

#[derive(Serialize)]
struct RungWork {
    points: usize,
    /// It trains on an arm's questions divided by this.
    divisor: usize,
}

impl Check {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let started = Instant::now();
        let report = self.spec.with_plan(
            registry,
            self.launcher.launcher,
            Store::read_only_cache,
            |plan, machine| {
                let mut report = report(registry, plan, machine)?;
                if self.estimate {
                    // A run begins with all that has been done so far.
                    let planning = started.elapsed().as_secs_f64();
                    let estimate = plan.estimate(registry, machine, &Stop::on_signals())?;
                    report.estimate = Some(Estimate {
                        seconds: planning + estimate.seconds,
                        ..estimate
                    });
                }
                Ok(report)
            },
        )?;
        self.output.print(&report, |report| {
            let estimate = report.estimate.as_ref().map(super::estimate::describe);
            let requests: Vec<_> = report.requests.iter().map(describe_requests).collect();
            let changes = report.changes.as_ref();
            let changes = changes.map(|changes| changes::describe(changes, report.arms.len()));
            paragraphs(vec![
                describe(report),
                changes.unwrap_or_default(),
                requests.join("\n"),
                estimate.unwrap_or_default(),
            ])
        })
    }
}

fn report(registry: &Registry, plan: &mut Plan<'_>, machine: &Machine) -> Result<Report> {
    let store = &Store::new(&machine.runs);
    let (mut warnings, leaks) = inspect(registry, plan)?;
    let work = |((arm, recipe), label): (&(Arm, Arc<Recipe>), String)| ArmWork {
        name: arm.name.clone(),
        label,
        steps: recipe.steps(),
        questions_seen: recipe.questions(),
        stages: recipe.stage_records(),
    };
    let finder = TrialFinder::new(registry, store);
    let mut placements = Vec::new();
    let mut confirmed = 0;
    for (arm, recipe) in &plan.arms {
        for &seed in &recipe.seeds {
            placements.push((arm.name.as_str(), finder.place(recipe, seed)?));
        }
        confirmed += finder.count_confirmed(recipe, &plan.spec.compare.confirm_seeds)?;
    }
    let changes = plan.changes(registry, store)?;
    let mut more = Vec::from_iter(Placement::warning(
        placements
            .iter()
            .filter(|(_, place)| place.trains_again)
            .map(|(arm, _)| *arm),
    ));
    more.extend(changes.as_ref().and_then(changes::warning));
    warn(&more);
    warnings.extend(more);
    let count =
        |holds: fn(&Placement) -> bool| placements.iter().filter(|(_, place)| holds(place)).count();
    let seeds = &plan.spec.seeds;
    let confirm_seeds = &plan.spec.compare.confirm_seeds;
    let arms: Vec<_> = plan.arms.iter().zip(plan.short_names()).map(work).collect();
    let design = plan.design(registry)?;
    let undrawn_arms: usize = plan.undrawn_arms(registry)?.values().sum();
    let rungs = |ladder: &Ladder| {
        Vec::from_iter(
            ladder
                .sizes()
                .map(|(points, divisor)| RungWork { points, divisor }),
        )
    };
    let halving = IndexMap::<_, _>::from_iter(
        plan.ladders
            .iter()
            .map(|(variant, ladder)| (variant.clone(), rungs(ladder))),
    );
    let promoted: usize = halving
        .values()
        .flat_map(|rungs| &rungs[1..])
        .map(|rung| rung.points)
        .sum();
    let full_work = plan
        .full_arms()
        .into_iter()
        .map(|(_, recipe)| recipe.questions());
    let full_work = Vec::from_iter(full_work.filter(|&questions| questions > 0));
    let confirmation_trials = design.max_confirmed_arms() * confirm_seeds.len();
    let trials = placements.len() + (undrawn_arms + promoted) * seeds.len() + confirmation_trials;
    let cached = count(|place| place.is_finished) + confirmed.min(confirmation_trials);
    Ok(Report {
        arms,
        undrawn_arms,
        halving,
        is_even: full_work.iter().all(|&questions| questions == full_work[0]),
        confirmation_trials,
        trials,
        cached,
        to_evaluate: count(|place| !place.is_finished && place.task.evaluation.is_some()),
        changes,
        backend: plan.compute.backend,
        device: plan.compute.device,
        programs: programs(registry, plan.spec, machine),
        requests: plan.try_requests(registry, store)?,
        warnings,
        leaks,
        left_out: plan.left_out(),
        estimate: None,
    })
}

fn describe(report: &Report) -> String {
    let row = |arm: &ArmWork| {
        let stages: Vec<_> = arm
            .stages
            .iter()
            .map(|stage| stage.sets.join(" + "))
            .collect();
        [
            arm.label.clone(),
            arm.steps.to_string(),
            arm.questions_seen.to_string(),
            stages.join(" -> "),
        ]
    };
    let arms = tabulate(
        ["arm", "steps", "questions seen", "stages"],
        report.arms.iter().map(row),
        1..3,
    );
    let undrawn = match report.undrawn_arms {
        0 => String::new(),
        arms => {
            format!(
                "\nThat counts up to {} that a search will draw from these results.",
                counted(arms, "more arm")
            )
        }
    };
    let confirming = match report.confirmation_trials {
        0 => String::new(),
        trials => format!("\nUp to {trials} of them confirm a sweep's winner on fresh seeds."),
    };
    let Report {
        cached,
        backend,
        device,
        ..
    } = report;
    let evaluated = match report.to_evaluate {
        0 => String::new(),
        trials => format!(", {trials} only to be evaluated"),
    };
    let halving = String::from_iter(
        report
            .halving
            .iter()
            .map(|(variant, rungs)| describe_rungs(variant, rungs)),
    );
    let note = if report.is_even {
        ""
    } else {
        "\nThe arms do unequal work; `budget = { match = \"VARIANT\" }` holds them to one budget."
    };
    format!(
        "{arms}\n\n{}, {cached} finished already{evaluated}; {backend} on {device}.{halving}{undrawn}{confirming}{note}",
        counted(report.trials, "trial")
    )
}

fn describe_rungs(variant: &str, rungs: &[RungWork]) -> String {
    let describe = |&RungWork { points, divisor }: &RungWork| match divisor {
        1 => format!("{points} in full"),
        _ => format!("{points} on 1/{divisor} of the questions"),
    };
    let cost: f64 = rungs
        .iter()
        .map(|rung| rung.points as f64 / rung.divisor as f64)
        .sum();
    format!(
        "\nOf its points, {variant} trains {}: the work of {cost:.1} full trainings in place of {}.",
        Vec::from_iter(rungs.iter().map(describe)).join(", then "),
        rungs[0].points
    )
}

fn describe_requests(requests: &Requests) -> String {
    let label = on_one_line(&requests.label);
    let mut line = format!("{label}: {} to send", counted(requests.left, "request"));
    if let Some(tokens @ 1..) = requests.prompt_tokens {
        line += &format!(", with about {tokens} prompt tokens");
    }
    if let Some(tried) = &requests.tried
        && let Some(reply) = &tried.reply
    {
        let model = on_one_line(reply.model.as_deref().unwrap_or("the model"));
        let text = shortened(&reply.text, MAX_REPLY_CHARS);
        line += &format!(". To one more, {model} replied {text:?}");
        if !tried.names_an_option {
            line += ", which names no option";
        }
    }
    line + "."
}
