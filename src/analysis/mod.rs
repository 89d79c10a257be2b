//! Conclusions from stored predictions. Nothing here loads a model.
//!
//! Each of `stats`, `questions`, `compare` and `render` imports only those before it.

mod compare;
mod questions;
mod render;
pub(crate) mod share;
mod stats;

use compare::describe_error;
pub(crate) use compare::{
    ArmResults, ArmSummary, Change, Comparison, Conclusions, Design, Effect, Ensemble,
    EnsembleSummary, Findings, Origin, Panel, RankScope, Ranking, Results, Review, Revision, Run,
    Scope, Sides, Target, TrialResults, compare, mix,
};
pub(crate) use questions::{Breakdown, MAX_TAG_VALUES, SET_TAG};
pub(crate) use render::{
    FigureFiles, Format, Grid, Style, Table, TableKind, Uncertainty, is_report_of, pooled_column,
    write_figures, write_ranking_figures, write_ranking_report, write_report,
};
pub(crate) use stats::Spread;

pub use crate::methods::weighting::{Ensembler, Members, Score};
use crate::{Registry, Result};

/// Fits the run's ensemble if all its trials have ended, and writes its summary and report.
pub(crate) fn conclude(
    registry: &Registry,
    run: &mut Run,
    is_complete: bool,
) -> Result<Conclusions> {
    let mut warnings = Vec::new();
    if is_complete && let Some(settings) = &run.record.ensemble {
        match Ensemble::from_run(registry, run, settings) {
            Ok(ensemble) => {
                ensemble.write(&run.folder.ensemble())?;
                run.read_ensemble()?;
                warnings = ensemble.warnings;
            }
            Err(error) => {
                warnings.push(format!("there is no ensemble: {}", describe_error(&error)))
            }
        }
    }
    let mut conclusions = Conclusions::new(run);
    conclusions.findings.warnings.extend(warnings);
    run.folder.write_summary(&conclusions)?;
    write_report(run, &conclusions, &run.folder.report())?;
    Ok(conclusions)
}
