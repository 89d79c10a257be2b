//! `report.html`: one file that needs nothing else.

mod axis;
mod browser;
mod chart;
mod curves;
mod figure;
mod figures;
mod print;
mod ranks;
mod replies;
mod results;
mod selection;
mod settings;
mod style;
mod svg;
mod sweeps;

use std::cmp::Ordering;
use std::path::Path;

use askama::{Template, filters};
pub(crate) use figures::{FigureFiles, write_figures, write_ranking_figures};
use figures::{Figures, unfinished};
use indexmap::IndexSet;
use selection::{Selection, ShownArm};

use crate::Result;
use crate::analysis::compare::{
    ArmSummary, Comparison, Conclusions, Decision, Effect, EnsembleSummary, Panel, Ranking,
    Revision, Run, describe_error,
};
use crate::analysis::questions::Breakdown;
use crate::analysis::render::table::Table;
use crate::analysis::stats::group_by;
use crate::base::files;
use crate::spec::typed_flags;
use crate::store::ArmAudit;

/// More verdicts or warnings than this are folded away.
const MAX_UNFOLDED: usize = 8;
/// A table with more rows than this scrolls in a box of its own.
const MAX_ROWS_IN_FULL: usize = 60;

#[derive(Default, Template)]
#[template(path = "page.html")]
struct Page {
    title: String,
    /// Names the leader, and says whether that is clear.
    headline: String,
    /// The `--set` flags of a what-if.
    flags: Option<String>,
    unfinished: Option<String>,
    split: String,
    /// What corrections of the key came to.
    revision: Vec<String>,
    verdicts: Vec<(&'static str, String)>,
    warnings: Vec<String>,
    figures: Figures,
    comparisons: Table,
    ranking: Table,
    /// With its caption.
    by_tag: Option<(Table, String)>,
    /// With its caption.
    effects: Option<(String, Table)>,
    /// Each with its caption.
    prompts: Vec<(String, Table)>,
    arms: Table,
    /// Says which arms the figures, the errors and the settings leave out.
    selection: String,
    /// Each with its caption.
    halving: Vec<(String, Table)>,
    audits: Table,
    ensemble: Option<Table>,
    slices: Vec<Table>,
    /// The browser's data. Empty where there is nothing to browse.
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
        run.damage(true)
            .into_iter()
            .take(1)
            .map(|damage| format!("this run is not whole, starting with {damage}")),
    );
    let warn = |error| {
        warnings.note(format!(
            "parts of this report are missing: {}",
            describe_error(&error)
        ))
    };
    let selection = Selection::new(run, findings, warn);

    let class = |outcome| match outcome {
        Decision::Better => "better",
        Decision::Worse => "worse",
        _ => "unclear",
    };
    let mut by_arm = group_by(findings.verdicts(), |row| row.arm.as_str());
    if findings.verdicts().count() > MAX_UNFOLDED {
        // The fold must not hide the leader. An arm's first verdict is its main one.
        let lead = |row: &Comparison| (row.contrast.is_clear(), row.contrast.difference);
        by_arm.sort_by(|_, a, _, b| {
            lead(b[0])
                .partial_cmp(&lead(a[0]))
                .unwrap_or(Ordering::Equal)
        });
    }
    let mut verdicts: Vec<_> = by_arm
        .into_values()
        .flatten()
        .map(|row| (class(row.contrast.outcome), row.sentences.join(" ")))
        .collect();
    let of_prompts = findings.prompts.iter().flat_map(|study| study.verdicts());
    verdicts.extend(of_prompts.map(|verdict| ("unclear", verdict)));
    let page = Page {
        title: run.title(),
        headline: conclusions.headline().sentence,
        flags: typed_flags(&run.version().set),
        unfinished: unfinished(run),
        revision: findings
            .corrections
            .iter()
            .flat_map(Revision::lines)
            .collect(),
        verdicts,
        warnings: warnings.sentences(),
        figures: Figures::new(run, conclusions, &selection),
        comparisons: findings.table(),
        effects: Effect::caption(&findings.effects)
            .map(|caption| (caption, Effect::table(&findings.effects))),
        prompts: findings
            .prompts
            .iter()
            .flat_map(|study| study.tables())
            .collect(),
        arms: ArmSummary::table(&conclusions.arms),
        halving: Vec::from_iter(
            conclusions
                .halving
                .iter()
                .map(|halving| (halving.caption(), halving.table())),
        ),
        audits: ArmAudit::table(run, &run.audits),
        ensemble: conclusions.ensemble.as_ref().map(EnsembleSummary::table),
        settings: settings::differences(run, &selection.arms),
        provenance: settings::provenance(run),
        spec: run.folder.spec(),
        trials: settings::trials(run),
        ..Page::of_errors(&selection, false)
    };
    files::write_whole(path, |writer| page.write_into(writer))
}

/// Whether the file is a report, of any release, of some version of this run or else of a ranking.
pub(crate) fn is_report_of(path: &Path, run: Option<&Run>) -> bool {
    let subject = run.map_or(format!("{} ", ranks::TITLE), |run| {
        format!("{}/", run.record.name)
    });
    let Ok(subject) = filters::escape(subject, filters::Html);
    let start = files::start_of(path, 4096);
    start.contains(&format!("<title>{}", subject.0)) && start.contains(" · Tripos</title>")
}

/// `command` is what made it.
pub(crate) fn write_ranking_report(
    panel: Panel,
    ranking: &Ranking,
    command: String,
    path: &Path,
) -> Result<()> {
    let has_text = panel
        .questions()
        .within(&[])
        .iter()
        .any(|item| item.text.is_some());
    let selection = Selection::from_panel(panel, ranking)?;
    let verdicts = ranking.verdicts();
    let mut page = Page {
        title: ranks::TITLE.to_owned(),
        headline: verdicts[0].clone(),
        revision: ranking
            .corrections
            .iter()
            .flat_map(Revision::lines)
            .collect(),
        verdicts: verdicts
            .into_iter()
            .map(|verdict| ("unclear", verdict))
            .collect(),
        warnings: ranking.warnings.sentences(),
        figures: Figures {
            ranks: ranks::figures(ranking),
            calibration: results::calibration(&selection),
            ..Figures::default()
        },
        ranking: ranking.table(usize::MAX),
        by_tag: ranking.tag_table(usize::MAX),
        provenance: vec![
            ("Command", command),
            ("Tripos", env!("CARGO_PKG_VERSION").to_owned()),
        ],
        ..Page::of_errors(&selection, true)
    };
    page.selection = format!("A # is that row of the ranking. {}", page.selection);
    if !has_text {
        page.errors.clear();
    }
    files::write_whole(path, |writer| page.write_into(writer))
}

impl Page {
    /// With that section alone.
    fn of_errors(selection: &Selection, is_ranked: bool) -> Self {
        // Many models' names would not fit side by side.
        let label = |(index, shown): (usize, &ShownArm)| match is_ranked {
            true => format!("#{}", index + 1),
            false => shown.arm.label.clone(),
        };
        let labels = Vec::from_iter(selection.arms.iter().enumerate().map(label));
        let breakdowns = Vec::from_iter(selection.arms.iter().map(|shown| &shown.breakdown));
        let mut slices = Breakdown::tables(&labels, &breakdowns);
        // A slice of one group would only repeat each arm's accuracy.
        slices.retain(|table| {
            let groups = breakdowns
                .iter()
                .filter_map(|own| own.slices.get(&table.header[0]));
            IndexSet::<_>::from_iter(groups.flatten().map(|group| &group.name)).len() > 1
        });
        Self {
            split: selection.split.to_string(),
            selection: selection.note.clone(),
            slices,
            errors: match labels.is_empty() {
                true => String::new(),
                false => browser::data(&selection.arms, &selection.texts, is_ranked),
            },
            ..Self::default()
        }
    }
}
