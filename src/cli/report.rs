use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;

use super::compare::tell;
use super::output::Output;
use super::sides::{Judged, RankFlags, SIDES_HELP, SideFlags};
use crate::analysis::{Conclusions, Run, write_ranking_report, write_report};
use crate::base::terminal::shell_line;
use crate::base::{files, fingerprint};
use crate::{Problem, Result};

/// Write a run's report again, from what is stored now, or the report of a ranking
#[derive(Args)]
#[command(after_help = SIDES_HELP)]
pub(super) struct Report {
    /// A run, or any sides to rank
    #[arg(value_name = "SIDE", required = true)]
    arguments: Vec<String>,
    /// A new file, or an earlier report of the same run or sides [default: report.html; in the run's folder, for a run by its own key]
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
            let path = self.file_for(&run.record.id.to_string())?;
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

    /// `id` is the run's or the ranking's, as a report of any release has it under Provenance.
    fn file_for(&self, id: &str) -> Result<PathBuf, Problem> {
        let path = self.out.clone().unwrap_or_else(|| "report.html".into());
        // `mktemp` makes an empty file.
        let is_free = path
            .metadata()
            .map_or(true, |found| found.is_file() && found.len() == 0);
        let is_same = || files::start_of(&path, u64::MAX).contains(&format!("<dd>{id}</dd>"));
        if is_free || (is_report(&path) && is_same()) {
            return Ok(path);
        }
        let held = match is_report(&path) {
            true => "is the report of another run or ranking",
            false => "is no report",
        };
        let message = format!("this exists already and {held}, so Tripos never overwrites it");
        Err(Problem::in_file(&path, message).hint("name a new file with `--out`, or remove it"))
    }

    fn of_ranking(&self, judged: &Judged<'_>) -> Result<PathBuf> {
        let mut panel = judged.panel(self.ranks, &[])?;
        let id = ranking_id(judged);
        let path = self.file_for(&id)?;
        let ranking = judged.rank(&mut panel, &[], self.by.as_deref())?;
        tell(ranking.corrections.as_ref());
        let words = std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned());
        let command = format!(
            "tripos {}",
            shell_line(Vec::from_iter(words).iter().map(String::as_str))
        );
        write_ranking_report(panel, &ranking, id, command, &path).map(|()| path)
    }

    fn of_run(&self, run: &Run) -> Result<PathBuf> {
        let path = match self.out {
            Some(_) => self.file_for(&run.record.id.to_string())?,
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

/// The same for the same sides, however they are named or ordered.
fn ranking_id(judged: &Judged<'_>) -> String {
    let identify = |side: &String| match Run::find(&judged.store, side) {
        Ok((run, arm)) => format!("{}:{}", run.record.id, arm.unwrap_or_default()),
        Err(_) => files::real_path(side.as_ref())
            .map_or_else(|_| side.clone(), |path| path.display().to_string()),
    };
    fingerprint::hash(&BTreeSet::from_iter(judged.arguments.iter().map(identify)))
}

fn is_report(path: &Path) -> bool {
    let start = files::start_of(path, 4096);
    start.trim_start().starts_with("<!DOCTYPE html>") && start.contains(" · Tripos</title>")
}
