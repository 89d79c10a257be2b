use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::flags::RunsFlag;
use super::new_folder::fill_new;
use super::output::{Output, counted};
use super::versions::announce_versions;
use crate::analysis::share::{self, PackOptions, Packed};
use crate::{Registry, Result};

/// Copy runs and all that belongs to them into a new runs folder, which works anywhere
#[derive(Args)]
pub(super) struct Pack {
    /// Each a run's folder, or a spec's name for its latest run
    #[arg(required = true, value_name = "RUN")]
    names: Vec<String>,
    /// A new or empty folder
    out: PathBuf,
    /// Add the weights, and the local checkpoints, scripts and other files that the spec names
    #[arg(long)]
    models: bool,
    /// Add the files that the spec's sets are read from
    #[arg(long)]
    data: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

#[derive(Serialize)]
struct Report {
    folder: String,
    /// The first.
    run: String,
    #[serde(flatten)]
    packed: Packed,
}

impl Pack {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let store = self.runs.store()?;
        announce_versions(&store, &self.names);
        let runs = self
            .names
            .iter()
            .map(|name| store.find_run(name))
            .collect::<Result<Vec<_>>>()?;
        let extras = PackOptions {
            models: self.models,
            data: self.data,
        };
        let packed = fill_new(&self.out, |out| share::pack(registry, &runs, extras, out))?;
        let report = Report {
            folder: self.out.to_string_lossy().into_owned(),
            run: packed.runs[0].clone(),
            packed,
        };
        self.output
            .print(&report, |report| describe(report, extras))
    }
}

fn describe(Report { folder, packed, .. }: &Report, extras: PackOptions) -> String {
    let runs = packed.runs.join(", ");
    let contents = format!(
        "{} and {}",
        counted(packed.trials, "trial"),
        counted(packed.models, "model")
    );
    let quoted = shlex::try_quote(folder).unwrap_or_default();
    format!(
        "packed {runs} into {folder}: {contents}\nUse it with `--runs {quoted}`.\n{}",
        packed.listing(extras)
    )
}
