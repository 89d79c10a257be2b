//! The plain table of each kind of result.

use indexmap::IndexSet;

use super::style::Style;
use super::table::{Field, Table, cells, fields, nonzero, percent, pooled_column, precise_percent};
use crate::analysis::compare::{
    ArmSummary, Comparison, Contrast, Effect, EnsembleSummary, Findings, Halving, HalvingPoint,
    ResultColumn, ResultRow, Results, Run, SetAccuracy, Standing, signed,
};
use crate::analysis::questions::Breakdown;
use crate::base::names::{ALL_SETS, joined_names};
use crate::data::Split;
use crate::store::ArmAudit;

/// With more arms than this, and than a slice has groups, the arms are its rows.
const FEW_ARMS: usize = 3;

fn percent_or_dash(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), percent)
}

impl Contrast {
    fn fields(&self, style: Style) -> Vec<Field> {
        let [low, high] = self.interval;
        match style.is_numeric() {
            true => fields![
                "difference" => precise_percent(self.difference),
                "low" => precise_percent(low),
                "high" => precise_percent(high),
                "p" => if self.p < 0.001 { format!("{:.2e}", self.p) } else { format!("{:.4}", self.p) },
                "detectable" => precise_percent(self.detectable),
            ],
            false => fields![
                "difference" => signed(self.difference),
                "95% interval" => self.interval.map(signed).join(" to "),
                "p" => self.format_p(),
                "detectable" => percent(self.detectable),
            ],
        }
    }

    pub fn format_p(&self) -> String {
        if self.p < 0.001 {
            "<0.001".to_owned()
        } else {
            format!("{:.3}", self.p)
        }
    }
}

impl Findings {
    pub fn table(&self) -> Table {
        Comparison::table(&self.comparisons, &self.asked_seeds, Style::TEXT)
    }
}

impl Comparison {
    /// Each of `seeds` gets a column for its forecast. A spreadsheet has the arms' full names.
    pub(super) fn table<'a>(
        rows: impl IntoIterator<Item = &'a Self>,
        seeds: &[usize],
        style: Style,
    ) -> Table {
        let fields = |row: &Self| {
            let [arm, baseline] = match style.is_numeric() {
                true => [&row.arm, &row.baseline],
                false => [&row.arm_label, &row.baseline_label],
            };
            let tag = row
                .tag
                .as_ref()
                .map(|own| format!("{}={}", own.tag, own.value));
            let accuracy = |side: &str, spread, interval| {
                style.fields(format!("{side} %"), side, Some(spread), Some(interval))
            };
            let forecast = |seeds: &usize| {
                let noise = row.noise.as_ref();
                let detectable = noise.map(|noise| noise.detectable[&seeds.to_string()]);
                (format!("with {seeds} seeds"), percent_or_dash(detectable))
            };
            [
                fields!["arm" => arm, "baseline" => baseline, "set" => tag.as_ref().unwrap_or(&row.set)],
                accuracy("arm", row.arm_accuracy, row.arm_interval),
                accuracy("baseline", row.baseline_accuracy, row.baseline_interval),
                row.contrast.fields(style),
                seeds.iter().map(forecast).collect(),
                fields!["wins" => row.wins, "losses" => row.losses, "verdict" => row.contrast.outcome],
            ]
            .concat()
        };
        Table::from_fields(rows.into_iter().map(fields).collect(), 3, 1)
    }
}

impl Halving {
    pub fn table(&self) -> Table {
        let rung = |&divisor: &usize| match divisor {
            1 => "in full".to_owned(),
            _ => format!("after 1/{divisor}"),
        };
        let row = |point: &HalvingPoint| {
            let dev = point.dev.iter().map(|&dev| percent_or_dash(dev));
            let mut cells = Vec::from_iter([point.label.clone()].into_iter().chain(dev));
            cells.resize(1 + self.divisors.len(), String::new());
            cells
        };
        Table {
            header: ["point".to_owned()]
                .into_iter()
                .chain(self.divisors.iter().map(rung))
                .collect(),
            rows: self.points.iter().map(row).collect(),
            figures: 1..1 + self.divisors.len(),
        }
    }

    pub fn caption(&self) -> String {
        format!(
            "Dev accuracy of the {} points of {}, after each share of a full training. An empty cell marks a point that was dropped.",
            self.points.len(),
            self.variant_label
        )
    }
}

impl Effect {
    pub fn table(effects: &[Self]) -> Table {
        Self::table_in(effects, Style::TEXT)
    }

    pub(super) fn table_in(effects: &[Self], style: Style) -> Table {
        let fields = |effect: &Self| {
            [
                fields![
                    "variant" => effect.variant_label,
                    "axis" => effect.axis,
                    "from" => effect.from,
                    "to" => effect.to,
                    "set" => joined_names(&effect.sets),
                    "arms" => effect.arms,
                ],
                effect.contrast.fields(style),
                fields!["verdict" => effect.contrast.outcome],
            ]
            .concat()
        };
        Table::from_fields(effects.iter().map(fields).collect(), 5, 1)
    }

    /// What the table shows. None if it is empty.
    pub fn caption(effects: &[Self]) -> Option<String> {
        let mut caption = format!(
            "Each axis's effect on {}, averaged over the other axes",
            effects.first()?.split
        );
        if let Some(caveat) = effects.iter().find_map(|effect| effect.contrast.caveat) {
            caption += &format!("; {}", caveat.describe());
        }
        if effects.iter().any(|effect| !effect.matched) {
            caption += ". Where arms do not meet in pairs, other axes may vary with this one";
        }
        Some(caption + ".")
    }
}

impl SetAccuracy {
    /// For [`pooled_column`].
    fn cell(&self, style: Style) -> (String, Vec<String>) {
        (style.text(self.spread, self.interval), self.sets.clone())
    }
}

impl ArmSummary {
    /// Accuracy in percent: on dev for the sets that are compared on, and on test set by set.
    pub fn table(arms: &[Self]) -> Table {
        let is_swept = arms.iter().any(|arm| !arm.chosen);
        let arms = arms
            .iter()
            .flat_map(|arm| [Some(arm), arm.confirmation.as_deref()])
            .flatten();
        let accuracy = |split: Split, set: &str| {
            let cells = arms
                .clone()
                .map(|arm| Some(arm.on(split).get(set)?.cell(Style::TEXT)));
            pooled_column(cells.collect(), |sets| format!("{split} {sets}"))
        };
        let column = |header: &str, cell: &dyn Fn(&Self) -> String| {
            (header.to_owned(), arms.clone().map(cell).collect())
        };
        let mut columns = vec![
            column("arm", &|arm| arm.label.clone()),
            column("seeds", &Self::seeds),
        ];
        let compared = arms.clone().flat_map(|arm| {
            let sets = arm.compared_on.iter().map(String::as_str);
            sets.filter(|&set| arm.dev.contains_key(set))
        });
        let mut on_dev = IndexSet::<_>::from_iter(compared);
        on_dev.extend(on_dev.is_empty().then_some(ALL_SETS));
        columns.extend(on_dev.into_iter().map(|set| accuracy(Split::Dev, set)));
        columns.extend(
            Self::sets(arms.clone(), Split::Test)
                .iter()
                .map(|set| accuracy(Split::Test, set)),
        );
        let figures = 1..columns.len();
        columns.push(column("", &|arm| arm.notes(is_swept)));
        Table::from_columns(columns, figures)
    }

    fn seeds(&self) -> String {
        if self.finished == self.trials {
            self.trials.to_string()
        } else {
            format!("{} of {}", self.finished, self.trials)
        }
    }

    fn notes(&self, is_swept: bool) -> String {
        let is_best =
            is_swept && self.chosen && self.name != self.variant && !self.chosen_on.is_empty();
        let best = is_best.then(|| format!("best on dev {}", joined_names(&self.chosen_on)));
        let diverged = self.diverged_seeds.len();
        let unanswered = |split| self.on(split).get(ALL_SETS).map_or(0, |all| all.unanswered);
        let counts = [
            (unanswered(Split::Dev), "unanswered on dev"),
            (unanswered(Split::Test), "unanswered on test"),
            (self.collapsed_seeds.len() - diverged, "collapsed"),
            (diverged, "diverged"),
            (self.failed_seeds.len(), "failed"),
        ];
        [Vec::from_iter(best), nonzero(&counts)].concat().join(", ")
    }
}

impl Results {
    /// A spreadsheet has the arms' full names, and headers that never change.
    pub fn table(&self, style: Style) -> Table {
        let as_numbers = style.is_numeric();
        let column = |header: &str, cell: &dyn Fn(&ResultRow) -> String| {
            (header.to_owned(), self.rows.iter().map(cell).collect())
        };
        let mut columns = Vec::from_iter(
            self.has_several_runs()
                .then(|| column("run", &|row| row.run.clone())),
        );
        columns.push(column("arm", &|row| {
            if as_numbers { &row.arm } else { &row.label }.clone()
        }));
        let first_figure = columns.len();
        columns.push(column("seeds", &|row| row.seeds.to_string()));
        let mut pooled_sets = Vec::new();
        let mut ranks = Standing::columns(&self.ranking, as_numbers);
        for ResultColumn { name, split, set } in &self.columns {
            if as_numbers {
                let fields = |row: &ResultRow| {
                    let cell = row.cells[name].as_ref();
                    let interval = cell.and_then(|cell| cell.interval);
                    style.fields(
                        format!("{name} mean"),
                        name,
                        cell.map(|cell| cell.spread),
                        interval,
                    )
                };
                columns.extend(
                    Table::from_fields(self.rows.iter().map(fields).collect(), 0, 0).columns(),
                );
                let sets = |row: &ResultRow| {
                    let cell = row.cells[name].as_ref();
                    cell.map_or(String::new(), |cell| cell.sets.join(" + "))
                };
                pooled_sets
                    .extend((set == ALL_SETS).then(|| column(&format!("{name} sets"), &sets)));
            } else {
                let cells = self
                    .rows
                    .iter()
                    .map(|row| Some(row.cells[name].as_ref()?.cell(style)));
                let named = |sets: &str| {
                    if set == ALL_SETS {
                        format!("{sets} {split}")
                    } else {
                        name.clone()
                    }
                };
                columns.push(pooled_column(cells.collect(), named));
            }
            // They go with the first column.
            columns.append(&mut ranks);
        }
        let figures = first_figure..columns.len();
        columns.extend(pooled_sets);
        Table::from_columns(columns, figures)
    }
}

impl EnsembleSummary {
    pub fn table(&self) -> Table {
        let row = |at: usize| {
            cells![
                self.labels[at],
                format!("{:.3}", self.weights[at]),
                percent(self.members_dev[at])
            ]
        };
        let dev = format!("dev % alone {}", joined_names(&self.fitted_on));
        Table::new(
            &["member"],
            &["weight", dev.trim_end()],
            (0..self.members.len()).map(row).collect(),
        )
    }
}

impl Breakdown {
    /// One table for each slice, with a column for each arm. Each has a name.
    pub fn tables(names: &[String], arms: &[&Self]) -> Vec<Table> {
        let table = |slice: &String| {
            let columns = arms
                .iter()
                .map(|arm| arm.slices.get(slice).map_or(&[][..], Vec::as_slice));
            let row = |name: &String| {
                let groups = Vec::from_iter(
                    columns
                        .clone()
                        .map(|groups| groups.iter().find(|group| group.name == *name)),
                );
                // Which inputs are cut, for one, depends on the arm.
                let sizes: IndexSet<_> = groups
                    .iter()
                    .map(|group| group.map_or(0, |group| group.questions))
                    .collect();
                let is_shared = sizes.len() == 1;
                let mut row = cells![
                    name,
                    if is_shared {
                        sizes[0].to_string()
                    } else {
                        "by arm".to_owned()
                    }
                ];
                row.extend(groups.iter().map(|group| match group {
                    Some(group) if is_shared => group.accuracy.to_string(),
                    Some(group) => format!("{} (of {})", group.accuracy, group.questions),
                    None => "-".to_owned(),
                }));
                row
            };
            let groups: IndexSet<_> = columns.clone().flatten().map(|group| &group.name).collect();
            let header = [cells![slice, "questions"], names.to_vec()].concat();
            let table = Table {
                figures: 1..header.len(),
                header,
                rows: groups.iter().copied().map(row).collect(),
            };
            if arms.len() > groups.len().max(FEW_ARMS) {
                Table {
                    figures: 1..1 + groups.len(),
                    ..table.transposed()
                }
            } else {
                table
            }
        };
        let slices: IndexSet<_> = arms.iter().flat_map(|arm| arm.slices.keys()).collect();
        slices.into_iter().map(table).collect()
    }
}

impl ArmAudit {
    pub const CAPTION: &str = "In percent, as means over seeds. An answer has changed if any rotation of the options \
        changes it. The rotated accuracy is the mean over all rotations. Questions with an option that names others are left out.";

    pub fn table(run: &Run, audits: &[Self]) -> Table {
        let row = |audit: &Self| {
            cells![
                run.label_of(&audit.arm),
                format!("{} {}", joined_names(&audit.sets), audit.split),
                audit.questions,
                match audit.unanswered {
                    0.0 => percent(audit.changed_by_order),
                    share => format!(
                        "{} ({} unanswered)",
                        percent(audit.changed_by_order),
                        percent(share)
                    ),
                },
                percent_or_dash(audit.accuracy),
                percent_or_dash(audit.accuracy_rotated),
                percent_or_dash(audit.accuracy_without_passage),
                percent(audit.chance),
            ]
        };
        let numbers = [
            "questions",
            "changed by order",
            "accuracy",
            "rotated",
            "without passage",
            "chance",
        ];
        Table::new(&["arm", "on"], &numbers, audits.iter().map(row).collect())
    }
}
