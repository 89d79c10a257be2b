//! `report.html`: one file that needs nothing else.

mod axis;
mod browser;
mod chart;
mod curves;
mod figures;
mod results;
mod selection;
mod settings;
mod sweeps;

use std::path::Path;

use askama::Template;
use figures::Figures;
pub(crate) use figures::{FigureFiles, write_figures};
use selection::Selection;

use super::comparison::Decision;
use super::{
    ArmResults, ArmSummary, Breakdown, Conclusions, Effect, EnsembleSummary, Run, Table, cause_of, joined_names,
};
use crate::data::Split;
use crate::store::ArmAudit;
use crate::{Result, Status, files};

/// More verdicts or warnings than this are folded away.
const MOST_UNFOLDED: usize = 8;
/// A table with more rows than this scrolls in a box of its own.
const MOST_ROWS_IN_FULL: usize = 60;

#[derive(Template)]
#[template(path = "page.html")]
struct Page {
    title: String,
    unfinished: Option<String>,
    split: Split,
    verdicts: Vec<(&'static str, String)>,
    warnings: Vec<String>,
    figures: Figures,
    comparisons: Table,
    /// With its caption.
    effects: Option<(String, Table)>,
    arms: Table,
    /// Says which arms the figures, the errors and the settings leave out.
    selection: String,
    audits: Table,
    ensemble: Option<Table>,
    slices: Vec<Table>,
    errors: String,
    settings: Option<Table>,
    provenance: Vec<(&'static str, String)>,
    spec: Option<String>,
    trials: Table,
}

pub(crate) fn write_report(run: &Run, conclusions: &Conclusions, path: &Path) -> Result<()> {
    let findings = &conclusions.findings;
    let mut warnings = findings.warnings.clone();
    warnings.extend(
        run.losses(true).into_iter().take(1).map(|loss| format!("this run is not whole, starting with {loss}")),
    );
    let warn = |error| warnings.note(format!("parts of this report are missing: {}", cause_of(&error)));
    let selection = Selection::of(run, findings, warn);

    let class = |outcome| match outcome {
        Decision::Better => "better",
        Decision::Worse => "worse",
        Decision::Ahead | Decision::Behind | Decision::Unclear | Decision::Tie => "unclear",
    };
    let mut verdicts: Vec<_> =
        findings.verdicts().map(|row| (class(row.contrast.outcome), row.verdict.clone())).collect();
    if verdicts.is_empty() {
        verdicts.push(("unclear", why_no_verdict(conclusions)));
    }
    let breakdowns: Vec<_> = selection.arms.iter().map(|shown| (shown.arm.label.as_str(), &shown.breakdown)).collect();
    let page = Page {
        title: run.title(),
        unfinished: unfinished(run),
        split: selection.split,
        verdicts,
        warnings: warnings.sentences(),
        figures: Figures::of(run, conclusions, &selection),
        comparisons: findings.table(),
        effects: Effect::caption(&findings.effects).map(|caption| (caption, Effect::table(&findings.effects))),
        arms: ArmSummary::table(&conclusions.arms),
        selection: selection.note.clone(),
        audits: ArmAudit::table(run, &run.audits),
        ensemble: conclusions.ensemble.as_ref().map(EnsembleSummary::table),
        slices: Breakdown::tables(&breakdowns),
        errors: browser::data(&selection.arms, &selection.texts),
        settings: settings::differences(run, &selection.arms),
        provenance: settings::provenance(run),
        spec: run.folder.spec(),
        trials: settings::trials(run),
    };
    files::write_whole(path, |writer| page.write_into(writer))
}

fn why_no_verdict(conclusions: &Conclusions) -> String {
    match conclusions.arms.first().filter(|first| first.chosen && !conclusions.findings.effects.is_empty()) {
        Some(first) => format!(
            "{} is ahead on {} dev. As the sweep's first point it is also the baseline, so no two arms are compared. Each axis's effect is below.",
            first.label,
            joined_names(&first.chosen_on)
        ),
        None => "No verdict: that takes two arms with finished trials.".to_owned(),
    }
}

fn unfinished(run: &Run) -> Option<String> {
    let trials = || run.arms.iter().flat_map(ArmResults::all_trials);
    let ended = trials().filter(|trial| trial.outcome.status != Status::Pending).count();
    let all = trials().count();
    (ended < all).then(|| format!("The run is not finished: {ended} of {all} trials have ended, so this may change."))
}
