use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::new_folder::{fill_new, refuse_to_overwrite};
use super::output::{Output, warn};
use crate::base::files;
use crate::data::clean::Amount;
use crate::data::fetch::DataSet;
use crate::data::{Remarks, write_race};
use crate::{Error, Result};

/// Download RACE or RACE-C from the Hugging Face hub, into a folder in RACE's format
#[derive(Args)]
pub(super) struct DataFetch {
    /// Both are for non-commercial research only
    data_set: DataSet,
    /// The new folder [default: data/RACE or data/RACE-C]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Leave out bad records, in place of stopping
    #[arg(long)]
    drop_bad: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    out: PathBuf,
    levels: &'static [&'static str],
    terms: String,
    #[serde(flatten)]
    amount: Amount,
}

impl DataFetch {
    pub fn execute(self) -> Result<()> {
        let entry = self.data_set.entry();
        let mut remarks = Remarks::default();
        let out = self
            .out
            .unwrap_or_else(|| Path::new("data").join(entry.title));
        refuse_to_overwrite(&out)?;
        let terms = format!(
            "{} The full terms are at https://huggingface.co/datasets/{}",
            entry.terms, entry.repository
        );
        tracing::info!("{terms}");
        let passages = entry.download(&mut remarks)?;
        remarks.settle(self.drop_bad, "`--drop-bad`")?;
        warn(&remarks.warnings);
        fill_new(&out, |folder| {
            write_race(folder, &passages).map_err(Error::writing(&out))?;
            files::write_whole(&folder.join("README.md"), |writer| {
                writeln!(writer, "{terms}")
            })
        })?;
        self.output.print(
            &Report {
                out,
                levels: entry.levels,
                terms,
                amount: Amount::count(&passages),
            },
            describe,
        )
    }
}

fn describe(
    Report {
        out,
        levels,
        amount,
        ..
    }: &Report,
) -> String {
    let set = |name: &str, level: String| {
        format!("\n[data.{name}]\ntype = \"race\"\npath = {out:?}\n{level}")
    };
    let sets: String = match levels {
        [] => set("college", String::new()),
        _ => levels
            .iter()
            .map(|level| set(level, format!("level = {level:?}\n")))
            .collect(),
    };
    format!(
        "Wrote {} passages with {} questions. A spec in this folder names them so:\n{sets}",
        amount.passages, amount.questions
    )
}
