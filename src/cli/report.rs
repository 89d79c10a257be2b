use std::path::PathBuf;

use clap::Args;

use super::compare::tell;
use super::output::Output;
use super::sides::{Judged, RankFlags, SIDES_HELP, SideFlags};
use crate::analysis::{Conclusions, Run, is_report_of, write_ranking_report, write_report};
use crate::base::terminal::shell_line;
use crate::{Problem, Result};

/// Write a run's report again, from what is stored now, or the report of a ranking
#[derive(Args)]
#[command(after_help = SIDES_HELP)]
pub(super) struct Report {
    /// A run, or any sides to rank
    #[arg(value_name = "SIDE", required = true)]
    arguments: Vec<String>,
    /// A new file, or an earlier report of this study or of a ranking [default: report.html; in the run's folder, for a run by its own key]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Rank the sides on each value of this tag too
    #[arg(long, value_name = "TAG")]
    by: Option<String>,
    #[command(flatten)]
    ranks: RankFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sides: SideFlags,
}

impl Report {
    pub fn execute(self) -> Result<()> {
        let judged = self.sides.open(&self.arguments, None)?;
        let is_ranking = !judged.is_one_run() || self.ranks.rank || self.by.is_some();
        let path = if is_ranking {
            self.of_ranking(&judged)?
        } else if judged.data.is_some() || judged.corrections.is_some() {
            // The run's own report must agree with its summary.
            let (run, conclusions) = judged.concluded()?;
            let path = self.new_file(Some(&run))?;
            tell(conclusions.findings.corrections.as_ref());
            write_report(&run, &conclusions, &path).map(|()| path)?
        } else {
            self.of_run(&Run::open(judged.store.find_run(&self.arguments[0])?)?)?
        };
        self.output.print(
            &serde_json::json!({ "report": path.to_string_lossy() }),
            |_| format!("report: {}", path.display()),
        )
    }

    /// For a report of this run, or else of a ranking.
    fn new_file(&self, run: Option<&Run>) -> Result<PathBuf, Problem> {
        let path = self.out.clone().unwrap_or_else(|| "report.html".into());
        // `mktemp` makes an empty file.
        let is_free = path
            .metadata()
            .map_or(true, |found| found.is_file() && found.len() == 0);
        if !is_free && !is_report_of(&path, run) {
            let subject = run.map_or("a ranking", |run| &run.record.name);
            let message = format!(
                "this exists already and is no report of {subject}, so Tripos never overwrites it"
            );
            return Err(
                Problem::in_file(&path, message).hint("name a new file with `--out`, or remove it")
            );
        }
        Ok(path)
    }

    fn of_ranking(&self, judged: &Judged<'_>) -> Result<PathBuf> {
        let path = self.new_file(None)?;
        let mut panel = judged.panel(self.ranks, &[])?;
        let ranking = judged.rank(&mut panel, &[], self.by.as_deref())?;
        tell(ranking.corrections.as_ref());
        let words = std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned());
        let command = format!(
            "tripos {}",
            shell_line(Vec::from_iter(words).iter().map(String::as_str))
        );
        write_ranking_report(panel, &ranking, command, &path).map(|()| path)
    }

    fn of_run(&self, run: &Run) -> Result<PathBuf> {
        let path = match self.out {
            Some(_) => self.new_file(Some(run))?,
            None => run.folder.report(),
        };
        if let Some(problem) = run.damage_problem(&run.damage(true)) {
            if path.exists() {
                let hint = format!(
                    "{} is left as it is; `--out NEW.html` reports what remains; {}",
                    path.display(),
                    run.repair_hint()
                );
                return Err(problem.hint(hint).into());
            }
            tracing::warn!("warning: {}", problem.message);
        }
        write_report(run, &Conclusions::new(run), &path).map(|()| path)
    }
}
