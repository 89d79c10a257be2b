use std::path::PathBuf;

use clap::Args;

use super::output::{Output, table};
use crate::analysis::Table;
use crate::data::stats::{Counts, Stats};
use crate::{Result, data};

/// Count the passages and questions in a file or folder
#[derive(Args)]
pub(super) struct DataStats {
    /// A file or folder of questions
    path: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl DataStats {
    pub fn execute(self) -> Result<()> {
        self.output.print(&Stats::of(&data::read_path(&self.path)?), |stats| {
            let splits = stats.splits.iter().map(|(split, counts)| row(&split.to_string(), counts));
            let header = ["split", "passages", "questions", "labelled", "options"].map(String::from).into();
            table(&Table { header, rows: splits.chain([row("all", &stats.total)]).collect(), figures: 1..5 })
        })
    }
}

fn row(name: &str, counts: &Counts) -> Vec<String> {
    let options: Vec<_> = counts.options.keys().map(usize::to_string).collect();
    let [passages, questions, labelled] =
        [counts.passages, counts.questions, counts.labelled].map(|count| count.to_string());
    vec![name.to_owned(), passages, questions, labelled, options.join(", ")]
}
