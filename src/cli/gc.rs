use clap::Args;
use indicatif::HumanBytes;
use serde::Serialize;

use super::flags::RunsFlag;
use super::output::{Output, counted, tabulate};
use crate::Result;
use crate::store::Garbage;

/// Show what no run needs and, with --yes, remove it; delete a run's folder first to let go of its trials
#[derive(Args)]
pub(super) struct Gc {
    /// Remove it too
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

#[derive(Serialize)]
struct Report {
    garbage: Vec<Garbage>,
    bytes: u64,
    removed: bool,
}

impl Gc {
    pub fn execute(self) -> Result<()> {
        let store = self.runs.store()?;
        let mut garbage = store.garbage()?;
        if self.yes {
            garbage = store.remove_garbage(&garbage.into_iter().map(|item| item.path).collect())?;
        }
        let report = Report {
            bytes: garbage.iter().map(|item| item.bytes).sum(),
            garbage,
            removed: self.yes,
        };
        self.output.print(
            &report,
            |Report {
                 garbage,
                 bytes,
                 removed,
             }| {
                let rows = garbage.iter().map(|item| {
                    [
                        item.path.display().to_string(),
                        HumanBytes(item.bytes).to_string(),
                        item.reason.to_owned(),
                    ]
                });
                let listed = tabulate(["path", "size", "why"], rows, 1..2);
                let total = format!(
                    "{} in {}",
                    HumanBytes(*bytes),
                    counted(garbage.len(), "item")
                );
                match (garbage.is_empty(), removed) {
                    (true, _) => format!("Everything in {} is needed.", store.root.display()),
                    (false, true) => format!("{listed}\n\nRemoved {total}."),
                    (false, false) => format!(
                        "{listed}\n\nNothing was removed. `tripos gc --yes` removes {total}."
                    ),
                }
            },
        )
    }
}
