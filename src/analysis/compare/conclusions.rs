//! All that a run has found.

use serde::Serialize;

use super::ensemble_summary::EnsembleSummary;
use super::findings::Findings;
use super::halving::Halving;
use super::run::Run;
use super::summary::ArmSummary;

/// `summary.json`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Conclusions {
    pub arms: Vec<ArmSummary>,
    #[serde(flatten)]
    pub findings: Findings,
    pub ensemble: Option<EnsembleSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub halving: Vec<Halving>,
}

impl Conclusions {
    pub fn new(run: &Run) -> Self {
        Self {
            arms: run.summaries(),
            findings: run.findings_or_warnings(run.scope()),
            halving: run.halvings(),
            ensemble: run
                .ensemble
                .as_ref()
                .map(|(_, record)| EnsembleSummary::new(record, Some(run))),
        }
    }
}
