use clap::Args;

use super::compare::tell;
use super::flags::{EvaluatedSplit, UncertaintyFlag};
use super::output::{Output, warn};
use super::sides::{Judged, RankFlags, SIDES_HELP, SideFlags};
use crate::analysis::{Format, Grid, MAX_TAG_VALUES, Results, SET_TAG, Style, TableKind};
use crate::data::Split;
use crate::{Problem, Result};

/// Print a table of accuracies, for a paper or a spreadsheet
#[derive(Args)]
#[command(after_help = SIDES_HELP)]
pub(super) struct Table {
    /// Runs or, for a ranked table, any sides
    #[arg(value_name = "SIDE", required = true)]
    arguments: Vec<String>,
    /// The sets to show; `all` pools them [default: all and each; in a grid, those that the spec compares on]
    #[arg(long, value_name = "SET", value_delimiter = ',')]
    on: Vec<String>,
    /// The splits to show [default: dev,test; in LaTeX or a grid, the one that verdicts use]
    #[arg(long, value_delimiter = ',')]
    split: Vec<EvaluatedSplit>,
    /// A ranked table with a column for each value of this tag
    #[arg(long, value_name = "TAG")]
    by: Option<String>,
    /// Set a sweep as a grid, with this axis across [default: the last]
    #[arg(long, value_name = "AXIS", num_args = 0..=1, require_equals = true, conflicts_with = "best")]
    grid: Option<Option<String>>,
    #[arg(long, default_value = "markdown")]
    format: Format,
    #[command(flatten)]
    uncertainty: UncertaintyFlag,
    #[command(flatten)]
    ranks: RankFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sides: SideFlags,
}

impl Table {
    pub fn execute(self) -> Result<()> {
        let splits: Vec<Split> = self.split.iter().map(|&split| split.into()).collect();
        let judged = self.sides.open(
            &self.arguments,
            splits.first().copied().filter(|_| splits.len() == 1),
        )?;
        // A grid has room for few sets, so it shows those that the spec compares on.
        let on = match self.grid.is_some() && self.on.is_empty() {
            true => &judged.compared_on,
            false => &self.on,
        };
        let results = match judged.are_runs() && !self.ranks.rank && self.by.is_none() {
            true => self.of_runs(&judged, on, splits)?,
            false => self.ranked(&judged)?,
        };
        let kind = match self.grid {
            Some(_) => TableKind::Grid,
            None if results.ranking.is_empty() => TableKind::List,
            None => TableKind::Ranking,
        };
        let style = Style::new(self.format, kind, self.uncertainty.spread);
        let grid = self
            .grid
            .map(|across| Grid::new(&results, across.as_deref(), !on.is_empty()))
            .transpose()?;
        warn(results.warnings.sentences());
        tell(results.corrections.as_ref());
        judged.print(&self.output, &results, |results| {
            let table = grid.map_or_else(|| results.render(style), |grid| grid.render(style));
            style.with_origin(table, &judged.versions, results.corrections.as_ref())
        })
    }

    fn of_runs(&self, judged: &Judged<'_>, on: &[String], splits: Vec<Split>) -> Result<Results> {
        let (runs, corrections) = judged.runs_as_specified()?;
        let splits = match splits.is_empty() {
            true if self.grid.is_some() || matches!(self.format, Format::Latex) => {
                vec![judged.split]
            }
            true => vec![Split::Dev, Split::Test],
            false => splits,
        };
        let results = Results::new(&runs, on, &splits, self.ranks.best)?;
        Ok(Results {
            corrections,
            ..results
        })
    }

    fn ranked(&self, judged: &Judged<'_>) -> Result<Results> {
        if self.split.len() > 1 {
            return Err(Problem::new("a ranked table is on one split")
                .hint("pass `--split dev` or `--split test`")
                .into());
        }
        let mut panel = judged.panel(self.ranks, &[])?;
        let sets = panel.questions().on(&self.on).sets.len();
        let each_set = (2..=MAX_TAG_VALUES).contains(&sets).then_some(SET_TAG);
        let ranking = judged.rank(&mut panel, &self.on, self.by.as_deref().or(each_set))?;
        Ok(Results::from_ranking(&ranking, &panel))
    }
}
