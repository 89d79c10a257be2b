use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::claimed::find_claimed;
use super::flags::MachineFlags;
use super::output::{Output, table, warn};
use crate::learner::Resources;
use crate::store::{ArmAudit, Store};
use crate::study::run::audit;
use crate::{Registry, Result};

/// Measure how many answers change when the options are rotated, and the accuracy without the passage
#[derive(Args)]
pub(super) struct Audit {
    /// A run (its folder, or its name for the latest), or RUN:ARM
    run: String,
    /// The most questions to take from each set [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    machine: MachineFlags,
}

#[derive(Serialize)]
struct Report {
    arms: Vec<ArmAudit>,
    warnings: Vec<String>,
    report: PathBuf,
}

impl Audit {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let machine = self.machine.load()?;
        let resources = Resources::new(&machine)?;
        let (mut run, arm, _claim) = find_claimed(&Store::new(&machine.runs), &self.run)?;
        let (arms, warnings) = audit(resources.context(registry), &mut run, arm, self.limit)?;
        let report = Report {
            arms,
            warnings: warnings.sentences(),
            report: run.folder.report(),
        };
        warn(&report.warnings);
        self.output.print(&report, |Report { arms, report, .. }| {
            format!(
                "{}\n\n{}\nreport: {}",
                table(&ArmAudit::table(&run, arms)),
                ArmAudit::CAPTION,
                report.display()
            )
        })
    }
}
