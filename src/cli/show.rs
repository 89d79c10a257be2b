use std::collections::HashMap;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::flags::{ColumnFlags, EvaluatedSplit, RunsFlag};
use super::ls::{RunSummary, job_states};
use super::output::{Output, percent, table, tabulate, warn};
use super::versions::announce_versions;
use crate::analysis::{ArmResults, ArmSummary, Breakdown, Run, Table, Target, pooled_column};
use crate::base::warnings::Warnings;
use crate::study::launch::JobState;
use crate::train::outcome::{Metric, Usage};
use crate::{Accuracy, Result, Status};

const SMOOTHED_STEPS: usize = 20;

/// Show a run's arms and trials, also while it trains; or where an arm's errors lie
#[derive(Args)]
pub(super) struct Show {
    /// A run (its folder, or its name for the latest), RUN:ARM, a trial's folder, or a file or folder of predictions
    target: String,
    /// The split whose errors are analysed
    #[arg(long, default_value = "test")]
    split: EvaluatedSplit,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

#[derive(Serialize)]
struct RunReport {
    name: String,
    run: PathBuf,
    state: &'static str,
    arms: Vec<ArmSummary>,
    trials: Vec<ShownTrial>,
}

#[derive(Serialize)]
struct ArmReport {
    arm: String,
    trials: Vec<ShownTrial>,
    #[serde(flatten)]
    breakdown: Breakdown,
}

#[derive(Serialize)]
struct ShownTrial {
    arm: String,
    label: String,
    seed: u64,
    dir: PathBuf,
    status: Status,
    training: bool,
    steps: usize,
    /// Of an unfinished trial: the mean of its latest steps.
    loss: Option<f64>,
    /// Of an unfinished trial: its latest evaluation.
    dev: Accuracy,
    test: Accuracy,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    error: Option<String>,
}

impl Show {
    pub fn execute(self) -> Result<()> {
        let warn_of_damage = |run: &Run| {
            warn(run.damage(true));
            Ok(())
        };
        let store = self.runs.store()?;
        announce_versions(&store, [&self.target]);
        match Target::find_with(&store, &self.target, &self.columns.read()?, warn_of_damage)? {
            Target::Run(run) => self.run(&run),
            Target::Arm(arm) => self.arm(&arm),
        }
    }

    fn run(&self, run: &Run) -> Result<()> {
        let job_states = job_states(run);
        let listed = RunSummary::new(run, &job_states);
        let shown = RunReport {
            name: listed.name,
            run: listed.run,
            state: listed.state,
            arms: run.summaries(),
            trials: run
                .recorded_arms()
                .flat_map(|arm| trials(arm, &job_states))
                .collect(),
        };
        self.output.print(&shown, |shown| {
            let state = format!(
                "{}: {}, {} of {} trials finished",
                shown.run.display(),
                shown.state,
                listed.finished,
                listed.trials
            );
            format!(
                "{state}\n\n{}\n\n{}",
                table(&ArmSummary::table(&shown.arms)),
                describe(&shown.trials)
            )
        })
    }

    fn arm(&self, arm: &ArmResults) -> Result<()> {
        if arm.origin.store.is_none() {
            let mut warnings = Warnings::default();
            for file in arm.files(self.split.into())? {
                file.warn(&mut warnings);
            }
            warn(warnings.clauses());
        }
        let shown = ArmReport {
            arm: arm.name.clone(),
            trials: trials(arm, &HashMap::new()),
            breakdown: arm.breakdown(self.split.into())?,
        };
        self.output.print(
            &shown,
            |ArmReport {
                 trials, breakdown, ..
             }| {
                let mut parts = vec![describe(trials)];
                parts.extend(
                    Breakdown::tables(&[format!("{} %", breakdown.split)], &[breakdown])
                        .iter()
                        .map(table),
                );
                if let Some(calibration) = &breakdown.calibration {
                    let rows = calibration.bins.iter().map(|bin| {
                        [
                            percent(bin.confidence),
                            bin.answers.to_string(),
                            percent(bin.accuracy),
                        ]
                    });
                    parts.push(tabulate(
                        ["confidence %", "answers", "accuracy %"],
                        rows,
                        0..3,
                    ));
                    parts.push(format!(
                        "Expected calibration error: {} points",
                        percent(calibration.error)
                    ));
                }
                parts.join("\n\n").trim_start_matches('\n').to_owned()
            },
        )
    }
}

fn trials(arm: &ArmResults, job_states: &HashMap<String, JobState>) -> Vec<ShownTrial> {
    let mut shown = Vec::new();
    for (trial, folder) in arm
        .all_trials()
        .filter_map(|trial| Some((trial, trial.folder()?)))
    {
        let outcome = trial.outcome.clone();
        let is_pending = outcome.status == Status::Pending;
        let mut losses = Vec::new();
        let mut dev = outcome.dev;
        for metric in if is_pending {
            folder.metrics()
        } else {
            Vec::new()
        } {
            match metric {
                Metric::Step { loss, .. } => losses.push(loss),
                Metric::Evaluation { dev: latest, .. } => dev = latest,
                Metric::Scoring { .. } => {}
            }
        }
        shown.push(ShownTrial {
            arm: arm.name.clone(),
            label: arm.label.clone(),
            seed: trial.seed,
            dir: folder.path.clone(),
            status: outcome.status,
            training: is_pending
                && (folder.is_live() || job_states.get(&folder.name()) == Some(&JobState::Running)),
            steps: outcome.work.steps.max(losses.len()),
            loss: crate::analysis::Spread::from_values(
                losses.into_iter().rev().take(SMOOTHED_STEPS),
            )
            .map(|spread| spread.mean),
            dev,
            test: outcome.test,
            usage: outcome.usage,
            error: outcome.error,
        });
    }
    shown
}

fn describe(trials: &[ShownTrial]) -> String {
    let of_trials = |header: &str, cell: &dyn Fn(&ShownTrial) -> String| {
        (header.to_owned(), trials.iter().map(cell).collect())
    };
    let accuracies = |split: &str, of: fn(&ShownTrial) -> &Accuracy| {
        let cell = |accuracy: &Accuracy| {
            Some((
                match accuracy.unanswered {
                    0 => percent(accuracy.accuracy?),
                    count => format!("{}, {count} unanswered", percent(accuracy.accuracy?)),
                },
                accuracy.sets.keys().cloned().collect(),
            ))
        };
        pooled_column(trials.iter().map(of).map(cell).collect(), |sets| {
            format!("{split} % {sets}")
        })
    };
    let status = |trial: &ShownTrial| {
        let status = if trial.training {
            "training".to_owned()
        } else {
            trial.status.to_string()
        };
        status
            + &trial
                .loss
                .map_or(String::new(), |loss| format!(", loss {loss:.3}"))
    };
    let mut columns = vec![
        of_trials("arm", &|trial| trial.label.clone()),
        of_trials("seed", &|trial| trial.seed.to_string()),
        of_trials("steps", &|trial| trial.steps.to_string()),
        accuracies("dev", |trial| &trial.dev),
        accuracies("test", |trial| &trial.test),
        of_trials("status", &status),
        of_trials("trial", &|trial| trial.dir.display().to_string()),
    ];
    if trials.iter().any(|trial| trial.usage.is_some()) {
        let usage = |trial: &ShownTrial| trial.usage.iter().map(Usage::to_string).collect();
        columns.push(of_trials("server", &usage));
    }
    let errors = trials.iter().filter_map(|trial| {
        Some(format!(
            "\n\n{}, seed {}:\n{}",
            trial.label,
            trial.seed,
            trial.error.as_ref()?
        ))
    });
    table(&Table::from_columns(columns, 1..5)) + &errors.collect::<String>()
}
