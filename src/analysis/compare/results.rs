//! Accuracy over seeds, of some runs' arms on some sets and splits.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::arm::read_texts;
use super::comparison::{Comparison, Scope};
use super::findings::Findings;
use super::run::Run;
use super::summary::{ArmSummary, SetAccuracy};
use crate::analysis::questions::References;
use crate::base::names::{ALL_SETS, joined_names};
use crate::base::warnings::Warnings;
use crate::data::Split;
use crate::methods::search::Point;
use crate::{Problem, Result};

#[derive(Serialize)]
pub(crate) struct Results {
    pub columns: Vec<String>,
    pub rows: Vec<ResultRow>,
    /// By column, where all its rows answer the same questions.
    pub references: IndexMap<String, References>,
    pub warnings: Warnings,
    /// The split and the set of each column.
    #[serde(skip)]
    pub keys: Vec<(Split, String)>,
}

#[derive(Serialize)]
pub(crate) struct ResultRow {
    pub run: String,
    pub arm: String,
    pub label: String,
    pub variant: String,
    pub point: Point,
    pub seeds: usize,
    pub collapsed_seeds: Vec<u64>,
    pub failed_seeds: Vec<u64>,
    pub cells: IndexMap<String, Option<SetAccuracy>>,
    #[serde(skip)]
    pub variant_label: String,
    #[serde(skip)]
    pub is_confirmation: bool,
    /// Those of `compare` in which this row meets a baseline.
    #[serde(skip)]
    pub comparisons: Vec<Comparison>,
}

impl Results {
    pub fn new(runs: &[Run], sets: &[String], splits: &[Split], only_best: bool) -> Result<Self> {
        let mut arms = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            for mut arm in run.summaries().into_iter().filter(|arm| arm.chosen || !only_best) {
                let name = arm.name.clone();
                let confirmation = arm.confirmation.take();
                // A winner's own seeds flatter it, so a table of winners leaves them out where it can.
                arms.extend((!only_best || confirmation.is_none()).then(|| (arm, index, name.clone())));
                arms.extend(confirmation.map(|arm| (*arm, index, name)));
            }
        }
        let present = |split| ArmSummary::sets(arms.iter().map(|(arm, ..)| arm), split);
        let known: IndexSet<_> = splits.iter().flat_map(|&split| present(split)).chain([ALL_SETS.to_owned()]).collect();
        if let Some(stranger) = sets.iter().find(|&set| !known.contains(set)) {
            return Err(Problem::new(format!("no arm has results on `{stranger}`"))
                .suggest(stranger, known.iter().map(String::as_str))
                .into());
        }
        let of_split = |&split: &Split| {
            if sets.is_empty() { present(split) } else { sets.to_vec() }
                .into_iter()
                .map(move |set| (format!("{set} {split}"), (split, set)))
        };
        let columns: IndexMap<_, _> = splits.iter().flat_map(of_split).collect();

        let mut references = IndexMap::new();
        let mut texts = IndexMap::new();
        for (column, (split, set)) in &columns {
            let answering: Vec<_> = arms.iter().filter_map(|row| Some((row, row.0.on(*split).get(set)?))).collect();
            let Some(&((_, run, name), first)) = answering.first() else { continue };
            let Some(arm) =
                runs[*run].arm(name).filter(|_| answering.iter().all(|(_, cell)| cell.questions == first.questions))
            else {
                continue;
            };
            let texts = texts
                .entry((*run, *split))
                .or_insert_with(|| read_texts(runs[*run].everything(), *split).unwrap_or_default());
            let files = arm.confirmed().as_ref().unwrap_or(arm).answers(*split)?.files;
            let pooled = arm.labelled(&files, texts).on(std::slice::from_ref(set));
            references.insert(column.clone(), References::new(&pooled));
        }

        let findings: Vec<_> = runs.iter().map(|run| findings_on(run, sets)).collect();
        let titles: Vec<_> = runs.iter().map(Run::title).collect();
        let row = |(arm, run, name): (ArmSummary, usize, String)| {
            let is_confirmation = arm.name != name;
            let is_own = |row: &&Comparison| row.arm == name && row.is_arm_confirmed == is_confirmation;
            let cell =
                |(name, (split, set)): (&String, &(Split, String))| (name.clone(), arm.on(*split).get(set).cloned());
            ResultRow {
                cells: columns.iter().map(cell).collect(),
                run: titles[run].clone(),
                variant_label: runs[run].arm(&name).map_or(&arm.variant, |own| &own.variant_label).clone(),
                is_confirmation,
                comparisons: findings[run].comparisons.iter().filter(is_own).cloned().collect(),
                arm: arm.name,
                label: arm.label,
                variant: arm.variant,
                point: arm.point,
                seeds: arm.finished,
                collapsed_seeds: arm.collapsed_seeds,
                failed_seeds: arm.failed_seeds,
            }
        };
        let rows = arms.into_iter().map(row).collect();
        let mut warnings = Warnings::default();
        for (title, findings) in titles.iter().zip(&findings) {
            let clauses = findings.warnings.clauses().into_iter();
            warnings
                .extend(clauses.map(|clause| if runs.len() > 1 { format!("in {title}, {clause}") } else { clause }));
        }
        let (columns, keys) = columns.into_iter().unzip();
        Ok(Self { columns, rows, references, warnings, keys })
    }

    pub fn has_several_runs(&self) -> bool {
        self.rows.iter().any(|row| row.run != self.rows[0].run)
    }

    /// A column's name, with the sets that `all` stands for if all its rows pool the same.
    pub fn title(&self, column: usize) -> String {
        let cells = self.rows.iter().filter_map(|row| row.cells[column].as_ref());
        let pools: IndexSet<_> = cells.map(|cell| joined_names(&cell.sets)).collect();
        match pools.first().filter(|_| pools.len() == 1) {
            Some(sets) => format!("{sets} {}", self.keys[column].0),
            None => self.columns[column].clone(),
        }
    }
}

/// Those of `compare`, on the sets that are shown.
fn findings_on(run: &Run, sets: &[String]) -> Findings {
    let has = |set: &&String| *set == ALL_SETS || run.arms.iter().any(|arm| arm.questions.contains_key(*set));
    let own: Vec<_> = sets.iter().filter(has).cloned().collect();
    run.findings_or_warnings(if own.is_empty() { run.scope() } else { Scope { sets: &own, ..run.scope() } })
}
