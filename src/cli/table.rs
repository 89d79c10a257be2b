use clap::Args;

use super::flags::{EvaluatedSplit, RunsFlag};
use super::output::{Output, warn};
use crate::Result;
use crate::analysis::{Format, Grid, Results, Run};
use crate::data::Split;

/// Print a table of accuracies, for a paper or a spreadsheet
#[derive(Args)]
pub(super) struct Table {
    /// Each a run's folder, or its name for the latest
    #[arg(value_name = "RUN", required = true)]
    targets: Vec<String>,
    /// The sets to show; `all` pools them [default: all and each]
    #[arg(long, value_name = "SET", value_delimiter = ',')]
    on: Vec<String>,
    /// The splits to show [default: dev,test; in LaTeX or a grid, the one that verdicts use]
    #[arg(long, value_delimiter = ',')]
    split: Vec<EvaluatedSplit>,
    /// Only each variant's best arm on dev
    #[arg(long)]
    best: bool,
    /// Set a sweep as a grid, with this axis across [default: the last]
    #[arg(long, value_name = "AXIS", num_args = 0..=1, require_equals = true, conflicts_with = "best")]
    grid: Option<Option<String>>,
    #[arg(long, default_value = "markdown")]
    format: Format,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

impl Table {
    pub fn execute(self) -> Result<()> {
        let store = self.runs.store()?;
        let runs = self
            .targets
            .iter()
            .map(|name| Run::open(store.find_run(name)?))
            .collect::<Result<Vec<_>>>()?;
        runs.iter().try_for_each(Run::require_intact)?;
        let splits = match self.split.is_empty() {
            true if self.grid.is_some() || matches!(self.format, Format::Latex) => {
                vec![runs[0].verdict_split()]
            }
            true => vec![Split::Dev, Split::Test],
            false => self.split.iter().map(|&split| split.into()).collect(),
        };
        let results = Results::new(&runs, &self.on, &splits, self.best)?;
        let grid = self
            .grid
            .map(|across| Grid::new(&results, across.as_deref(), !self.on.is_empty()))
            .transpose()?;
        warn(results.warnings.sentences());
        self.output.print(&results, |results| match grid {
            Some(grid) => grid.render(self.format),
            None => results.render(self.format),
        })
    }
}
