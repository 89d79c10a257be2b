use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::flags::RunsFlag;
use super::output::{Output, tabulate, warn};
use crate::analysis::{Conclusions, FigureFiles, Run, write_figures};
use crate::{Problem, Result};

/// Write a run's figures as SVG files, each with its points as CSV
#[derive(Args)]
pub(super) struct Figures {
    /// A run's folder, or its name for the latest
    run: String,
    /// The folder to write them into
    #[arg(long, value_name = "DIR", default_value = "figures")]
    out: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

#[derive(Serialize)]
struct Report {
    figures: Vec<FigureFiles>,
    warnings: Vec<String>,
}

impl Figures {
    pub fn execute(self) -> Result<()> {
        let run = Run::open(self.runs.store()?.find_run(&self.run)?)?;
        run.require_intact()?;
        let damage = run.damage(true);
        let conclusions = Conclusions::new(&run);
        let figures = write_figures(&run, &conclusions, damage.is_empty(), &self.out)?;
        if figures.is_empty() {
            let problem = Problem::new(format!("{} has no finished trial to draw", run.title()));
            return Err(problem.hint("run its spec again").into());
        }
        let mut warnings = conclusions.findings.warnings.sentences();
        warnings.extend(
            damage
                .first()
                .map(|loss| format!("The figures of training are left out: in {loss}.")),
        );
        let report = Report { figures, warnings };
        warn(&report.warnings);
        self.output.print(&report, |Report { figures, .. }| {
            let rows = figures
                .iter()
                .map(|figure| [figure.svg.display().to_string(), figure.title.clone()]);
            let listing = tabulate(["file", "shows"], rows, 0..0);
            format!("{listing}\n\nEach has its points beside it, in a .csv of the same name.")
        })
    }
}
