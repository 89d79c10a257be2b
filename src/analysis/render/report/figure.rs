//! A chart with its caption and its numbers.

use super::chart::Chart;
use super::print::Print;
use super::svg;
use crate::analysis::render::table::Table;

/// In bytes, well within what file systems allow.
const MAX_NAME_PART: usize = 100;
/// In pixels, as the report shows it.
const SCREEN_WIDTH: f64 = 420.0;
/// Across a column, this many pixels make the text 7.6 points high.
const PRINT_WIDTH: f64 = 400.0;

pub(super) const UNFINISHED: &str = "Unfinished run";
pub(super) const CORRECTED: &str = "Corrected key";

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
        svg::draw(&self.chart, SCREEN_WIDTH, &self.title, &self.note)
    }

    /// Without its title and note, which a paper has in the caption.
    pub fn print(&self) -> Print {
        Print::new(&svg::draw(
            &self.chart,
            PRINT_WIDTH,
            &self.chart.stamps.join("; "),
            "",
        ))
    }

    pub fn caption(&self) -> String {
        format!("{}. {}", self.title, self.note)
    }

    /// Says why it may not be the final one. A figure travels without the report's warnings, and even without its caption.
    pub fn qualify(&mut self, stamp: &str, sentence: &str) {
        self.chart.stamps.push(stamp.to_owned());
        self.note += &format!(" {sentence}");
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
