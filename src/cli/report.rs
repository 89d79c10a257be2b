use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::RunsFlag;
use super::output::Output;
use crate::analysis::{Conclusions, Run, write_report};
use crate::base::files;
use crate::{Problem, Result};

/// Write a run's report again, from what is stored now
#[derive(Args)]
pub(super) struct Report {
    /// A run's folder, or its name for the latest
    run: String,
    /// A new file, or an earlier report [default: report.html in the run's folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

impl Report {
    pub fn execute(self) -> Result<()> {
        let run = Run::open(self.runs.store()?.find_run(&self.run)?)?;
        if let Some(out) = self
            .out
            .as_ref()
            .filter(|out| out.exists() && !is_replaceable(out))
        {
            let problem = Problem::in_file(
                out,
                "this exists already and is no report, and Tripos never overwrites it",
            );
            return Err(problem.hint("name a new file").into());
        }
        let path = self.out.unwrap_or_else(|| run.folder.report());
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
        write_report(&run, &Conclusions::new(&run), &path)?;
        self.output.print(
            &serde_json::json!({ "report": path.to_string_lossy() }),
            |_| format!("report: {}", path.display()),
        )
    }
}

/// A report of any release, or an empty file such as `mktemp` makes.
fn is_replaceable(path: &Path) -> bool {
    let start = files::start_of(path, 4096);
    let is_empty = path
        .metadata()
        .is_ok_and(|found| found.is_file() && found.len() == 0);
    is_empty
        || (start.trim_start().starts_with("<!DOCTYPE html>")
            && start.contains(" · Tripos</title>"))
}
