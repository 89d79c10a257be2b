//! A paper's tables of differences: between arms, and along a sweep's axes.

use indexmap::IndexSet;

use super::latex::{Block, Cell, PaperTable, Row};
use super::paper::{CORRECTED, arrow, reference_rows, seeds, unmarked};
use super::style::Style;
use super::table::{Format, cells, markdown_text, percent};
use crate::analysis::compare::{Comparison, Contrast, Effect, Findings, Revision, signed};
use crate::analysis::stats::{Spread, group_by};
use crate::base::names::joined_names;
use crate::methods::search::{DEFAULT_VARIANT, short_axis};

impl Findings {
    /// Its comparisons, its effects and, in Markdown, its prompts. A spreadsheet takes only the first of these.
    pub fn render(&self, style: Style) -> String {
        if style.format == Format::Latex {
            return self.latex(style);
        }
        let pairs = Comparison::table(
            self.comparisons.iter().chain(&self.by_tag),
            &self.asked_seeds,
            style,
        );
        let prompts = self.prompts.iter().flat_map(|study| study.tables());
        let mut tables = [pairs, Effect::table_in(&self.effects, style)]
            .into_iter()
            .map(|table| (String::new(), table))
            .chain(prompts)
            .filter(|(_, table)| !table.rows.is_empty());
        if style.format == Format::Csv {
            return tables
                .next()
                .map_or(String::new(), |(_, table)| table.csv());
        }
        let captioned = tables.map(|(caption, table)| match caption.is_empty() {
            true => table.markdown(),
            false => format!("{}\n\n{}", markdown_text(&caption), table.markdown()),
        });
        Vec::from_iter(captioned).join("\n")
    }

    fn latex(&self, style: Style) -> String {
        let tables = [
            comparisons_table(&self.comparisons, style),
            comparisons_table(&self.by_tag, style),
            effects_table(&self.effects),
        ];
        let mut parts = Vec::new();
        for mut table in tables.into_iter().filter(|table| !table.blocks.is_empty()) {
            table
                .note
                .extend(self.corrections.iter().map(Revision::headline));
            parts.push(table.latex());
        }
        parts.join("\n\\medskip\n")
    }
}

/// A block for each set and baseline.
fn comparisons_table(comparisons: &[Comparison], style: Style) -> PaperTable {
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
            let accuracy = style.paper_cell(spread, Some(interval), Some(&best));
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
        style.legend(max_seeds),
        "Differences are in points from each block's first row, with 95% intervals.".to_owned(),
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
    let meaning = format!(
        "Differences are in points, with 95% intervals. ↑↓: a clear rise or fall; {CORRECTED}."
    );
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
