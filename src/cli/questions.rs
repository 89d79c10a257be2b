use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::EvaluatedSplit;
use super::output::{Output, paragraphs, table, warning_lines};
use super::sides::{RankFlags, SIDES_HELP, SideFlags};
use crate::analysis::Review;
use crate::base::files;
use crate::{Problem, Result};

/// List the questions whose key the models dispute, duplicates, and those that need no passage
#[derive(Args)]
#[command(after_help = SIDES_HELP)]
pub(super) struct Questions {
    /// The panel; each side has one vote, and so has each variant of a run
    #[arg(value_name = "SIDE", required = true)]
    arguments: Vec<String>,
    /// Write them all as a sheet, with their text and an empty column `correction`
    #[arg(long, value_name = "FILE.csv")]
    out: Option<PathBuf>,
    /// How many to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Only these sets
    #[arg(long, value_name = "SET", value_delimiter = ',')]
    on: Vec<String>,
    /// [default: test]
    #[arg(long)]
    split: Option<EvaluatedSplit>,
    /// A side that was not shown the passages; a run's arms with `input.omit` are known
    #[arg(long, value_name = "SIDE")]
    without_passage: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sides: SideFlags,
}

impl Questions {
    pub fn execute(self) -> Result<()> {
        let judged = self
            .sides
            .open(&self.arguments, self.split.map(Into::into))?;
        let mut panel = judged.panel(RankFlags::default(), &self.without_passage)?;
        if let Some(corrections) = &judged.corrections {
            panel.correct(corrections);
            corrections.settle()?;
        }
        let review = Review::new(&panel, &self.on)?;
        if let Some(path) = &self.out {
            write_sheet(path, &review.sheet())?;
        }
        judged.print(&self.output, &review, |review| {
            let mut lines = vec![review.summary()];
            let count = review.questions.len();
            lines.push(match &self.out {
                Some(path) => format!(
                    "{} has all {count}. Fill in `correction` with a letter or `drop`, and pass it to `--corrections`.",
                    path.display()
                ),
                None => format!("{} of {count} are shown. `--out review.csv` writes them all, to review.", self.top.min(count)),
            });
            lines.push("Only a person can tell a wrong key from a hard question.".to_owned());
            lines.extend(warning_lines(&review.warnings));
            paragraphs(vec![table(&review.table(self.top)), lines.join("\n")])
        })
    }
}

/// Any other content may be a person's work.
fn write_sheet(path: &Path, sheet: &str) -> Result<()> {
    if files::extension(path) != "csv" {
        let problem = Problem::in_file(path, "the sheet is CSV");
        return Err(problem
            .hint("end its name in `.csv`; a spreadsheet can then save it as `.xlsx`")
            .into());
    }
    let is_replaceable = |held: Vec<u8>| held.is_empty() || held == sheet.as_bytes();
    if path.exists() && !std::fs::read(path).is_ok_and(is_replaceable) {
        let problem = Problem::in_file(
            path,
            "this exists already and may hold a review, so Tripos never overwrites it",
        );
        return Err(problem.hint("name a new file, or remove it").into());
    }
    files::write_whole(path, |file| file.write_all(sheet.as_bytes()))
}
