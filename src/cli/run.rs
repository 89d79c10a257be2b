use clap::Args;

use super::FAILED;
use super::flags::SpecFlags;
use super::output::{Output, counted, table};
use crate::stop::{INTERRUPTED, Stop};
use crate::store::Store;
use crate::{Registry, Result, RunResult, Status, TrialResult};

/// Train every trial of a spec that is not stored yet, and record a run
#[derive(Args)]
pub(super) struct Run {
    /// Train finished trials again, into new folders
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Run {
    /// Returns the exit status.
    pub fn execute(self, registry: &Registry) -> Result<u8> {
        let result = self.spec.planned(registry, |plan, machine| {
            plan.run(registry, &Store::at(&machine.runs), self.fresh, &Stop::on_signals())
        })?;
        let printed = self.output.print(&result, describe);
        match (count(&result, Status::Pending), count(&result, Status::Failed)) {
            (0, 0) => printed.map(|()| 0),
            (0, _) => Ok(FAILED),
            _ => Ok(INTERRUPTED),
        }
    }
}

fn count(result: &RunResult, status: Status) -> usize {
    result.trials.iter().filter(|trial| trial.status == status).count()
}

fn describe(result: &RunResult) -> String {
    let row = |trial: &TrialResult| {
        let status = format!("{}{}", trial.status, if trial.cached { " (cached)" } else { "" });
        let (dev, test, folder) = (trial.dev.to_string(), trial.test.to_string(), trial.dir.display().to_string());
        vec![trial.arm.clone(), trial.seed.to_string(), status, dev, test, folder]
    };
    let header = ["arm", "seed", "status", "dev %", "test %", "trial"];
    let mut text = table(&header, result.trials.iter().map(row), |column| column == 1) + "\n\n";
    for (status, note) in [
        (Status::Collapsed, "collapsed: the loss ended a stage at that of guessing, or all scores tie"),
        (Status::Failed, "failed: the cause is above, and in the trial's log"),
        (Status::Pending, "left to do: run again to resume"),
    ] {
        if count(result, status) > 0 {
            text += &format!("{} {note}\n", counted(count(result, status), "trial"));
        }
    }
    text + &format!("run: {}", result.run.display())
}
