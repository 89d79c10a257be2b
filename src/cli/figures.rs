use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::compare::tell;
use super::output::{Output, tabulate, warn};
use super::sides::{Judged, RankFlags, SIDES_HELP, SideFlags};
use crate::analysis::{FigureFiles, write_figures, write_ranking_figures};
use crate::base::warnings::Warnings;
use crate::{Problem, Result};

/// Write the figures of a run or a ranking as PDF, PNG and SVG, each with its caption and its points
#[derive(Args)]
#[command(after_help = SIDES_HELP)]
pub(super) struct Figures {
    /// A run, or any sides to rank
    #[arg(value_name = "SIDE", required = true)]
    arguments: Vec<String>,
    /// The folder to write them into
    #[arg(long, value_name = "DIR", default_value = "figures")]
    out: PathBuf,
    #[command(flatten)]
    ranks: RankFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sides: SideFlags,
}

#[derive(Serialize)]
struct Report {
    figures: Vec<FigureFiles>,
    warnings: Warnings,
}

impl Figures {
    pub fn execute(self) -> Result<()> {
        let judged = self.sides.open(&self.arguments, None)?;
        let mut report = match judged.is_one_run() && !self.ranks.rank {
            true => self.of_run(&judged)?,
            false => self.of_ranking(&judged)?,
        };
        for figure in &report.figures {
            figure.warn(&mut report.warnings);
        }
        warn(report.warnings.sentences());
        self.output.print(&report, |Report { figures, .. }| {
            let rows = figures
                .iter()
                .map(|figure| [figure.pdf.display().to_string(), figure.title.clone()]);
            let listing = tabulate(["file", "shows"], rows, 0..0);
            format!("{listing}\n\nBeside each are a .png, an .svg, its points as .csv, and a .tex with its caption, which says what the marks mean.")
        })
    }

    fn of_run(&self, judged: &Judged<'_>) -> Result<Report> {
        let (run, conclusions) = judged.concluded()?;
        tell(conclusions.findings.corrections.as_ref());
        let damage = run.damage(true);
        let figures = write_figures(&run, &conclusions, damage.is_empty(), &self.out)?;
        if figures.is_empty() {
            let problem = Problem::new(format!("{} has no finished trial to draw", run.title()));
            return Err(problem.hint("run its spec again").into());
        }
        let mut warnings = conclusions.findings.warnings;
        warnings.extend(
            damage
                .first()
                .map(|loss| format!("the figures of training are left out: in {loss}")),
        );
        Ok(Report { figures, warnings })
    }

    fn of_ranking(&self, judged: &Judged<'_>) -> Result<Report> {
        let ranking = judged.rank(&mut judged.panel(self.ranks, &[])?, &[], None)?;
        tell(ranking.corrections.as_ref());
        Ok(Report {
            figures: write_ranking_figures(&ranking, &self.out)?,
            warnings: ranking.warnings,
        })
    }
}
