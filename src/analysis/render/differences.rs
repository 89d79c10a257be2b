//! A paper's tables of differences: between arms, and along a sweep's axes.

use indexmap::IndexSet;

use super::latex::{Block, Cell, PaperTable, Row};
use super::paper::{CORRECTED, INTERVALS, accuracy_cell, arrow, reference_rows, seeds, unmarked};
use super::table::{Format, Table, cells, percent};
use crate::analysis::compare::{Comparison, Contrast, Effect, Findings, Revision, signed};
use crate::analysis::stats::{Spread, group_by};
use crate::base::names::joined_names;
use crate::methods::search::{DEFAULT_VARIANT, short_axis};

impl Findings {
    /// Its comparisons, and then its effects. A spreadsheet takes only the first of these tables.
    pub fn render(&self, format: Format) -> String {
        let mut pairs = self.table();
        pairs.rows.extend(self.long_tag_table().rows);
        let tables = [pairs, Effect::table(&self.effects)]
            .into_iter()
            .filter(|table| !table.rows.is_empty());
        let parts: Vec<_> = match format {
            Format::Markdown => tables.map(|table| table.markdown()).collect(),
            Format::Csv => {
                let with_full_names = |mut table: Table| {
                    for (cells, row) in table
                        .rows
                        .iter_mut()
                        .zip(self.comparisons.iter().chain(&self.by_tag))
                    {
                        cells.splice(..2, [row.arm.clone(), row.baseline.clone()]);
                    }
                    table.csv()
                };
                tables.take(1).map(with_full_names).collect()
            }
            Format::Latex => {
                let mut tables = [
                    comparisons_table(&self.comparisons),
                    comparisons_table(&self.by_tag),
                    effects_table(&self.effects),
                ];
                for table in &mut tables {
                    table
                        .note
                        .extend(self.corrections.iter().map(Revision::headline));
                }
                tables
                    .iter()
                    .filter(|table| !table.blocks.is_empty())
                    .map(PaperTable::latex)
                    .collect()
            }
        };
        let gap = if matches!(format, Format::Latex) {
            "\n\\medskip\n"
        } else {
            "\n"
        };
        parts.join(gap) + &format.note_on(self.corrections.as_ref())
    }
}

/// A block for each set and baseline.
fn comparisons_table(comparisons: &[Comparison]) -> PaperTable {
    let groups = group_by(comparisons, |row| {
        (
            &row.sets,
            row.tag.as_ref().map(|tag| &tag.value),
            row.questions,
            &row.baseline,
            row.baseline_accuracy.mean.to_bits(),
        )
    });
    let max_seeds = comparisons
        .iter()
        .flat_map(|row| [row.arm_accuracy.seeds, row.baseline_accuracy.seeds])
        .max()
        .unwrap_or(0);
    let block = |group: Vec<&Comparison>| {
        let first = group[0];
        let best = percent(
            group
                .iter()
                .map(|row| row.arm_accuracy.mean)
                .fold(first.baseline_accuracy.mean, f64::max),
        );
        let row = |label: &str, spread: Spread, interval, contrast: [Cell; 2]| {
            let name = if spread.seeds == max_seeds {
                label.to_owned()
            } else {
                format!("{label} ({})", seeds(spread.seeds))
            };
            let accuracy = accuracy_cell(spread.mean, Some(interval), Some(&best));
            (name, [accuracy].into_iter().chain(contrast).collect())
        };
        let mut rows: Vec<Row> = vec![row(
            &first.baseline_label,
            first.baseline_accuracy,
            first.baseline_interval,
            Default::default(),
        )];
        rows.extend(group.iter().map(|arm| {
            row(
                &arm.arm_label,
                arm.arm_accuracy,
                arm.arm_interval,
                contrast_cells(&arm.contrast),
            )
        }));
        let mut references = reference_rows(vec![Some(&first.references)]);
        references
            .iter_mut()
            .for_each(|(_, cells)| cells.resize(3, Cell::default()));
        Block {
            corner: match &first.tag {
                Some(tag) => tag.value.clone(),
                None => format!("{} {}", joined_names(&first.sets), first.split)
                    .trim()
                    .to_owned(),
            },
            header: cells!["accuracy", "difference", "p"],
            rows,
            references,
        }
    };
    let mut note = vec![
        format!(
            "Accuracy (%) over {}, and the difference in points from each block's first row, {INTERVALS}.",
            seeds(max_seeds)
        ),
        format!(
            "Bold: the highest, clearly so or not. ↑↓: clearly above or below; {CORRECTED} over all rows."
        ),
    ];
    note.extend(unmarked(comparisons.iter().map(|row| &row.contrast)));
    note.extend(
        comparisons
            .iter()
            .any(|row| row.confirmed)
            .then(|| "A sweep's winner is judged on fresh seeds.".to_owned()),
    );
    PaperTable {
        blocks: groups.into_values().map(block).collect(),
        note,
    }
}

fn effects_table(effects: &[Effect]) -> PaperTable {
    let axes: IndexSet<_> = effects.iter().map(|effect| effect.axis.as_str()).collect();
    let groups = group_by(effects, |effect| (&effect.variant, &effect.sets));
    let block = |group: Vec<&Effect>| {
        let Effect {
            variant_label: variant,
            sets,
            split,
            ..
        } = group[0];
        let variant = if variant == DEFAULT_VARIANT {
            String::new()
        } else {
            format!("{variant}, ")
        };
        let row = |effect: &&Effect| {
            let name = format!(
                "{}: {} → {}",
                short_axis(&effect.axis, &axes),
                effect.from,
                effect.to
            );
            (name, contrast_cells(&effect.contrast).into())
        };
        Block {
            corner: format!("{variant}{} {split}", joined_names(sets)),
            header: cells!["difference", "p"],
            rows: group.iter().map(row).collect(),
            references: Vec::new(),
        }
    };
    let meaning =
        format!("Differences are in points, {INTERVALS}. ↑↓: a clear rise or fall; {CORRECTED}.");
    let note = Effect::caption(effects)
        .into_iter()
        .chain([meaning])
        .collect();
    PaperTable {
        blocks: groups.into_values().map(block).collect(),
        note,
    }
}

/// The difference, and p.
fn contrast_cells(contrast: &Contrast) -> [Cell; 2] {
    let number = |share| signed(share).replace('-', "−");
    let interval = contrast.interval.map(number).join(", ");
    [
        Cell {
            interval,
            mark: arrow(contrast).to_owned(),
            ..Cell::plain(number(contrast.difference))
        },
        Cell::plain(contrast.format_p()),
    ]
}
