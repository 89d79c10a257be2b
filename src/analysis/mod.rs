//! Conclusions from stored predictions. Nothing here loads a model.

mod breakdown;
mod comparison;
mod ensemble;
mod findings;
mod interval;
mod numbering;
mod pairing;
mod record;
mod report;
mod run;
mod sheet;
mod summary;
mod table;
mod target;

pub(crate) use breakdown::Breakdown;
pub(crate) use comparison::Scope;
pub(crate) use ensemble::{Ensemble, EnsembleSummary, member_names, mix};
pub use ensemble::{Ensembler, Members, Score};
pub(crate) use findings::{Findings, compare};
pub(crate) use report::write_report;
pub(crate) use run::{Arm, Run, Trial};
use serde::Serialize;
pub(crate) use summary::{ArmSummary, Spread};
pub(crate) use table::{Format, Results, Table};
pub(crate) use target::Target;

use crate::{Error, Registry, Result};

/// In a list of sets, this stands for all of them together.
pub(crate) const ALL_SETS: &str = "all";
/// The name of the arm that a run's ensemble shows as.
pub(crate) const ENSEMBLE: &str = "ensemble";

pub(crate) fn register(registry: &mut Registry) {
    ensemble::register(registry);
}

/// Whether a list of sets includes this one. An empty list includes all.
pub(crate) fn covers(sets: &[String], set: &str) -> bool {
    sets.is_empty() || sets.iter().any(|name| name == set || name == ALL_SETS)
}

/// `summary.json`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Conclusions {
    pub arms: Vec<ArmSummary>,
    #[serde(flatten)]
    pub findings: Findings,
    pub ensemble: Option<EnsembleSummary>,
}

impl Conclusions {
    pub fn of(run: &Run) -> Self {
        let findings = run.findings(&run.record.compare, None).unwrap_or_else(|error| {
            let mut findings = Findings::only_warning("nothing was compared", &error);
            findings.warnings.extend(run.planning_warnings());
            findings
        });
        Self {
            arms: run.summaries(),
            findings,
            ensemble: run.ensemble.as_ref().map(|(_, record)| EnsembleSummary::of(record)),
        }
    }
}

/// Fits the run's ensemble if all its trials have ended, and writes its summary and report.
pub(crate) fn conclude(registry: &Registry, run: &mut Run, is_complete: bool) -> Result<Conclusions> {
    let mut warnings = indexmap::IndexSet::new();
    if let (Some(settings), true) = (&run.record.ensemble, is_complete) {
        match Ensemble::of_run(registry, run, settings) {
            Ok(ensemble) => {
                ensemble.write(&run.folder.ensemble())?;
                run.read_ensemble()?;
                warnings = ensemble.warnings.into_iter().collect();
            }
            Err(error) => warnings = Findings::only_warning("there is no ensemble", &error).warnings,
        }
    }
    let mut conclusions = Conclusions::of(run);
    conclusions.findings.warnings.extend(warnings);
    run.folder.write_summary(&conclusions)?;
    write_report(run, &conclusions, &run.folder.report())?;
    Ok(conclusions)
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    format!("{}{}.", letters.next().map(|first| first.to_uppercase().to_string()).unwrap_or_default(), letters.as_str())
}

/// An error's first problem, for use within a sentence.
fn cause_of(error: &Error) -> String {
    match error {
        Error::Input(problems) if !problems.is_empty() => {
            let place = problems[0].place.as_ref().map_or(String::new(), |place| format!(" ({place})"));
            format!("{}{place}", problems[0].message)
        }
        other => other.to_string(),
    }
}
