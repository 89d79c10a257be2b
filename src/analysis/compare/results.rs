//! Accuracy over seeds, of some runs' arms on some sets and splits.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::arm::{ArmResults, read_texts};
use super::comparison::{Comparison, Scope};
use super::findings::Findings;
use super::panel::Panel;
use super::ranking::{Ranking, Standing, Standings};
use super::revision::Revision;
use super::run::Run;
use super::summary::{ArmSummary, SetAccuracy};
use crate::analysis::questions::{References, SET_TAG};
use crate::base::names::{ALL_SETS, joined_names};
use crate::base::warnings::{Cause, Warnings};
use crate::data::Split;
use crate::methods::search::Point;
use crate::{Problem, Result, Status};

#[derive(Serialize)]
pub(crate) struct Results {
    pub columns: IndexSet<ResultColumn>,
    pub rows: Vec<ResultRow>,
    /// By column, where all its rows answer the same questions.
    pub references: IndexMap<String, References>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrections: Option<Revision>,
    /// Where the rows are ranked, one for each, on the first column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranking: Vec<Standing>,
    pub warnings: Warnings,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub(crate) struct ResultColumn {
    pub name: String,
    #[serde(skip)]
    pub split: Split,
    #[serde(skip)]
    pub set: String,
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

impl ResultRow {
    pub fn cell(&self, column: &ResultColumn) -> Option<&SetAccuracy> {
        self.cells[&column.name].as_ref()
    }
}

/// What a row is made from.
struct RowSource<'a> {
    /// Of the arm's own seeds, or of its confirmation seeds.
    summary: ArmSummary,
    arm: &'a ArmResults,
    run: usize,
}

impl Results {
    pub fn new(runs: &[Run], sets: &[String], splits: &[Split], only_best: bool) -> Result<Self> {
        let mut sources = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            let unchosen: IndexSet<_> = run
                .unchosen_arms()
                .into_iter()
                .map(|arm| &arm.name)
                .collect();
            for mut summary in run
                .summaries()
                .into_iter()
                .filter(|arm| arm.chosen || !only_best || unchosen.contains(&arm.name))
            {
                let arm = run
                    .arm(&summary.name)
                    .expect("a run summarises its own arms");
                let confirmation = summary.confirmation.take().map(|summary| *summary);
                // A winner's own seeds flatter it, so a table of winners leaves them out where it can.
                let own = (!only_best || confirmation.is_none()).then_some(summary);
                sources.extend(
                    own.into_iter()
                        .chain(confirmation)
                        .map(|summary| RowSource {
                            summary,
                            arm,
                            run: index,
                        }),
                );
            }
        }
        let present = |split| ArmSummary::sets(sources.iter().map(|source| &source.summary), split);
        let known: IndexSet<_> = splits
            .iter()
            .flat_map(|&split| present(split))
            .chain([ALL_SETS.to_owned()])
            .collect();
        if let Some(unknown) = sets.iter().find(|&set| !known.contains(set)) {
            return Err(Problem::new(format!("no arm has results on `{unknown}`"))
                .suggest(unknown, known.iter().map(String::as_str))
                .into());
        }
        let mut columns = IndexSet::new();
        for &split in splits {
            for set in if sets.is_empty() {
                present(split)
            } else {
                sets.to_vec()
            } {
                columns.insert(ResultColumn {
                    name: format!("{set} {split}"),
                    split,
                    set,
                });
            }
        }

        let mut warnings = Warnings::default();
        let mut references = IndexMap::new();
        let mut texts = IndexMap::new();
        for &ResultColumn {
            ref name,
            split,
            ref set,
        } in &columns
        {
            let mut answering = sources
                .iter()
                .filter_map(|source| Some((source, source.summary.on(split).get(set)?.questions)));
            let Some((&RowSource { arm, run, .. }, first)) = answering.next() else {
                continue;
            };
            if answering.all(|(_, questions)| questions == first) {
                let texts = texts
                    .entry((run, split))
                    .or_insert_with(|| read_texts(runs[run].all_arms(), split).unwrap_or_default());
                let files = arm
                    .confirmed()
                    .as_ref()
                    .unwrap_or(arm)
                    .answers(split)?
                    .files;
                let pooled = arm.labelled(&files, texts).on(std::slice::from_ref(set));
                references.insert(name.clone(), References::new(&pooled));
            } else if runs.len() > 1 {
                let case =
                    format!("the rows of {name} answer different ones, and are not comparable");
                warnings.add(Cause::OTHER_QUESTIONS, case);
            }
        }

        let findings: Vec<_> = runs.iter().map(|run| findings_on(run, sets)).collect();
        let titles: Vec<_> = runs.iter().map(Run::title).collect();
        let mut rows = Vec::new();
        for RowSource { summary, arm, run } in sources {
            let is_confirmation = summary.name != arm.name;
            let is_own =
                |row: &&Comparison| row.arm == arm.name && row.is_arm_confirmed == is_confirmation;
            let cell = |column: &ResultColumn| {
                (
                    column.name.clone(),
                    summary.on(column.split).get(&column.set).cloned(),
                )
            };
            rows.push(ResultRow {
                cells: columns.iter().map(cell).collect(),
                run: titles[run].clone(),
                variant_label: arm.variant_label.clone(),
                is_confirmation,
                comparisons: findings[run]
                    .comparisons
                    .iter()
                    .filter(is_own)
                    .cloned()
                    .collect(),
                arm: summary.name,
                label: summary.label,
                variant: summary.variant,
                point: summary.point,
                seeds: summary.finished,
                collapsed_seeds: summary.collapsed_seeds,
                failed_seeds: summary.failed_seeds,
            });
        }
        for (title, findings) in titles.iter().zip(&findings) {
            let clauses = findings.warnings.clauses().into_iter();
            warnings.extend(clauses.map(|clause| {
                if runs.len() > 1 {
                    format!("in {title}, {clause}")
                } else {
                    clause
                }
            }));
        }
        Ok(Self {
            columns,
            rows,
            references,
            corrections: None,
            ranking: Vec::new(),
            warnings,
        })
    }

    /// A column for all the questions, and one for each value of the ranking's tag.
    pub fn from_ranking(ranking: &Ranking, panel: &Panel) -> Self {
        let split = ranking.split;
        let pooled = match &ranking.overall.sets[..] {
            [set] => set,
            _ => ALL_SETS,
        };
        let tagged = ranking.by_tag.iter().map(|part| match part.tag.as_str() {
            SET_TAG => (part.value.clone(), &part.standings),
            tag => (format!("{tag}={}", part.value), &part.standings),
        });
        let column = |(set, standings)| {
            let name = format!("{set} {split}");
            (ResultColumn { name, split, set }, standings)
        };
        let parts: IndexMap<_, &Standings> = std::iter::once((pooled.to_owned(), &ranking.overall))
            .chain(tagged)
            .map(column)
            .collect();
        let row = |standing: &Standing| {
            let arm = &panel.sides[standing.side].arm;
            let cell = |(column, part): (&ResultColumn, &&Standings)| {
                let own = part.ranking.iter().find(|own| own.side == standing.side);
                let accuracy = own.map(|own| SetAccuracy {
                    spread: own.spread(),
                    interval: Some(own.interval),
                    sets: part.sets.clone(),
                    unanswered: 0, // the ranking warns of them
                    questions: 0,
                });
                (column.name.clone(), accuracy)
            };
            ResultRow {
                run: String::new(),
                arm: arm.name.clone(),
                label: arm.label.clone(),
                variant: arm.variant.clone(),
                point: arm.point.clone(),
                seeds: standing.seeds,
                collapsed_seeds: arm.seeds_with(Status::Collapsed),
                failed_seeds: arm.seeds_with(Status::Failed),
                cells: parts.iter().map(cell).collect(),
                variant_label: arm.variant_label.clone(),
                is_confirmation: arm.is_confirmed,
                comparisons: Vec::new(),
            }
        };
        Self {
            rows: ranking.overall.ranking.iter().map(row).collect(),
            references: parts
                .iter()
                .map(|(column, part)| (column.name.clone(), part.references.clone()))
                .collect(),
            columns: parts.into_keys().collect(),
            corrections: ranking.corrections.clone(),
            ranking: ranking.overall.ranking.clone(),
            warnings: ranking.warnings.clone(),
        }
    }

    pub fn has_several_runs(&self) -> bool {
        self.rows.iter().any(|row| row.run != self.rows[0].run)
    }

    /// A name of this row's, after its run if there are several.
    pub fn qualified(&self, row: &ResultRow, name: &str) -> String {
        if self.has_several_runs() {
            format!("{}: {name}", row.run)
        } else {
            name.to_owned()
        }
    }

    /// A column's name, with the sets that `all` stands for if all its rows pool the same.
    pub fn title(&self, column: &ResultColumn) -> String {
        let pools: IndexSet<_> = self
            .rows
            .iter()
            .filter_map(|row| row.cell(column))
            .map(|cell| joined_names(&cell.sets))
            .collect();
        if pools.len() == 1 {
            format!("{} {}", pools[0], column.split)
        } else {
            column.name.clone()
        }
    }
}

/// Those of `compare`, on the sets that are shown.
fn findings_on(run: &Run, sets: &[String]) -> Findings {
    let has = |set: &&String| {
        *set == ALL_SETS || run.arms.iter().any(|arm| arm.questions.contains_key(*set))
    };
    let own: Vec<_> = sets.iter().filter(has).cloned().collect();
    run.findings_or_warnings(if own.is_empty() {
        run.scope()
    } else {
        Scope {
            sets: &own,
            ..run.scope()
        }
    })
}
