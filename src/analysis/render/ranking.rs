//! A ranking as tables and sentences, and verdicts by tag.

use super::table::{Column, Table, cells, percent};
use crate::analysis::compare::{
    Comparison, Decision, Findings, Ranking, Standing, TagStandings, signed,
};
use crate::analysis::stats::group_by;

/// A picture has a character for each of so many sides.
const MAX_PICTURED: usize = 40;
/// Up to so many, they stand apart.
const MAX_SPACED: usize = 10;
const MAX_NAMED: usize = 4;

impl Standing {
    /// `3`, or `1-4`.
    pub(super) fn ranks(&self) -> String {
        match self.best_rank == self.worst_rank {
            true => self.best_rank.to_string(),
            false => format!("{}-{}", self.best_rank, self.worst_rank),
        }
    }

    fn ends(&self) -> String {
        self.interval.map(percent).join(" to ")
    }

    /// What a table of accuracies gains where its rows are ranked.
    pub(super) fn columns(ranking: &[Self], as_numbers: bool) -> Vec<Column> {
        let column = |header: &str, cell: fn(&Self) -> String| {
            (header.to_owned(), ranking.iter().map(cell).collect())
        };
        match (ranking, as_numbers) {
            ([], _) => Vec::new(),
            (_, false) => vec![column("ranks", Self::ranks)],
            (_, true) => vec![
                column("best rank", |own| own.best_rank.to_string()),
                column("worst rank", |own| own.worst_rank.to_string()),
            ],
        }
    }
}

impl Ranking {
    pub const RANKS_NOTE: &str =
        "The ranges of ranks hold all true ranks at once, 95 times in 100.";

    /// Its first rows.
    pub fn table(&self, top: usize) -> Table {
        let standings = self.first(top);
        let column = |header: &str, cell: &dyn Fn(&Standing) -> String| {
            (header.to_owned(), standings.iter().map(cell).collect())
        };
        let mut columns = vec![
            (
                "#".to_owned(),
                (1..=standings.len())
                    .map(|place| place.to_string())
                    .collect(),
            ),
            column("arm", &|own| own.label.clone()),
            column("%", &|own| own.spread().to_string()),
            column("95% interval", &Standing::ends),
            column("ranks", &Standing::ranks),
        ];
        if self.corrections.is_some() {
            let before = |own: &Standing| {
                own.before
                    .as_ref()
                    .map(|own| format!("{}, {}", percent(own.accuracy), own.ranks()))
            };
            columns.push(column("before", &|own| before(own).unwrap_or_default()));
        }
        let figures = 2..columns.len();
        Table::from_columns(columns, figures)
    }

    /// As [`table`](Self::table), with a picture of which pairs differ, and what its signs mean.
    pub fn pictured_table(&self, top: usize) -> (Table, String) {
        let mut table = self.table(top);
        let sign = |outcome| match outcome {
            None => '\\',
            Some(Decision::Better) => '+',
            Some(Decision::Worse) => '-',
            Some(Decision::Ahead) => '>',
            Some(Decision::Behind) => '<',
            Some(Decision::Unclear | Decision::Tie) => '.',
        };
        self.add_picture(&mut table, top, |row, column| {
            sign(self.outcome(row, column))
        });
        let mut legend = "Each row is clearly better (+) or worse (-) than that column's #, or not clearly either (.).".to_owned();
        if self.leads().next().is_some() {
            legend += " > and < are mere leads.";
        }
        (table, legend)
    }

    /// A row for each value of the tag, and what it shows. None if there is no tag.
    pub fn tag_table(&self, top: usize) -> Option<(Table, String)> {
        let tag = &self.by_tag.first()?.tag;
        let places = &self.overall.ranking;
        let row = |TagStandings {
                       value, standings, ..
                   }: &TagStandings| {
            let highest = &standings.ranking[0];
            let place = places
                .iter()
                .position(|own| own.side == highest.side)
                .unwrap_or(0);
            let lowest = standings.ranking.last().unwrap_or(highest);
            cells![
                value,
                standings.questions,
                format!("#{}", place + 1),
                percent(highest.accuracy),
                highest.ends(),
                percent(lowest.accuracy)
            ]
        };
        let numbers = ["n", "top", "%", "95% interval", "lowest"];
        let mut table = Table::new(&[tag], &numbers, self.by_tag.iter().map(row).collect());
        self.add_picture(&mut table, top, |row, column| {
            let standings = &self.by_tag[row].standings.ranking;
            match standings.iter().find(|own| own.side == places[column].side) {
                Some(own) if own.worst_rank == 1 => '+',
                Some(own) if own.best_rank > 1 => '-',
                _ => '.',
            }
        });
        let legend = format!(
            "On these n questions, that column's # is clearly first (+), clearly not (-), or could be (.). \
            All pairs in all {} rows are corrected together; the intervals are not.",
            self.by_tag.len()
        );
        Some((table, legend))
    }

    /// A last column, with a sign for each row and each of the first sides.
    fn add_picture(&self, table: &mut Table, top: usize, sign: impl Fn(usize, usize) -> char) {
        let count = self.first(top.min(MAX_PICTURED)).len();
        let gap = if count <= MAX_SPACED { " " } else { "" };
        let line = |sign: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(sign)).join(gap);
        table
            .header
            .push(line(&|column| ((column + 1) % 10).to_string()));
        for (row, cells) in table.rows.iter_mut().enumerate() {
            cells.push(line(&|column| sign(row, column).to_string()));
        }
    }

    pub fn verdicts(&self) -> Vec<String> {
        let standings = &self.overall.ranking;
        let first = &standings[0];
        let score = format!(
            "{}% of {} questions",
            percent(first.accuracy),
            self.overall.questions
        );
        let rivals: Vec<_> = standings[1..]
            .iter()
            .filter(|own| own.best_rank == 1)
            .map(|own| own.label.as_str())
            .collect();
        let doubt = match rivals.len() {
            _ if standings.len() == 1 => {
                return vec![format!("{} has {score} on {}.", first.label, self.title())];
            }
            0 if first.worst_rank == 1 => "and is clearly first".to_owned(),
            0 => format!("but could rank as low as {}", first.worst_rank),
            1..=MAX_NAMED => format!("but {} could be first", rivals.join(" or ")),
            count => format!("but any of {count} others could be first"),
        };
        let clear = self
            .comparisons
            .iter()
            .filter(|pair| pair.contrast.outcome == Decision::Better);
        let mut sentences = vec![
            format!(
                "{} scores highest on {}, with {score}, {doubt}.",
                first.label,
                self.title()
            ),
            format!(
                "Pairs that differ clearly: {} of {}. {}",
                clear.count(),
                self.comparisons.len(),
                Self::RANKS_NOTE
            ),
        ];
        if let Some(reason) = self.leads().next() {
            sentences.push(format!(
                "Mere leads, which narrow no range: {}; {reason}.",
                self.leads().count()
            ));
        }
        sentences
    }

    /// For each, why it is no more than that.
    fn leads(&self) -> impl Iterator<Item = &'static str> {
        let leads = self
            .comparisons
            .iter()
            .filter(|pair| pair.contrast.is_clear());
        leads.filter_map(|pair| Some(pair.contrast.caveat?.describe()))
    }

    pub(super) fn first(&self, top: usize) -> &[Standing] {
        &self.overall.ranking[..top.min(self.overall.ranking.len())]
    }
}

impl Findings {
    /// For each pair of arms, a caption and a row for each value of the tag.
    pub fn tag_tables(&self) -> Vec<(String, Table)> {
        let table = |rows: Vec<&Comparison>| {
            let first = rows[0];
            let tag = &first.tag.as_ref()?.tag;
            let row = |row: &&Comparison| {
                let contrast = &row.contrast;
                Some(cells![
                    row.tag.as_ref()?.value,
                    row.questions,
                    percent(row.arm_accuracy.mean),
                    percent(row.baseline_accuracy.mean),
                    signed(contrast.difference),
                    contrast.interval.map(signed).join(" to "),
                    contrast.format_p(),
                    contrast.outcome
                ])
            };
            let numbers = [
                "n",
                "arm %",
                "base %",
                "diff",
                "95% interval",
                "p",
                "verdict",
            ];
            let table = Table {
                figures: 1..numbers.len(),
                ..Table::new(&[tag], &numbers, rows.iter().filter_map(row).collect())
            };
            let caption = format!(
                "{} against {} on {} {}, by {tag}. p and the verdict are corrected for {} comparisons; the intervals are not.",
                first.arm_label,
                first.baseline_label,
                first.set,
                first.split,
                self.by_tag.len()
            );
            Some((caption, table))
        };
        let pairs = group_by(&self.by_tag, |row| (&row.arm, &row.baseline, &row.set));
        pairs.into_values().filter_map(table).collect()
    }
}
