//! A chart with its caption and its numbers.

use super::chart::Chart;
use crate::analysis::render::table::Table;

/// In bytes, well within what file systems allow.
const MAX_NAME_PART: usize = 100;

pub(super) struct Figure {
    /// What it shows, for the name of its file.
    pub name: String,
    pub title: String,
    /// What its marks mean, and what it leaves out.
    pub note: String,
    pub chart: Chart,
    pub points: Table,
}

impl Figure {
    pub fn svg(&self) -> String {
        self.chart.svg(&self.title, &self.note)
    }

    /// Without an extension.
    pub fn file_name(&self, run_title: &str) -> String {
        let safe = |text: &str| {
            let words =
                text.split(|letter: char| !letter.is_alphanumeric() && !"._=".contains(letter));
            let joined = words
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join("-");
            joined[joined.ceil_char_boundary(joined.len().saturating_sub(MAX_NAME_PART))..]
                .to_owned()
        };
        format!("{}-{}", safe(run_title), safe(&self.name))
            .trim_start_matches(['.', '-'])
            .to_owned()
    }
}
