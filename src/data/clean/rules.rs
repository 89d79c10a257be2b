//! The RACE-C paper's reasons to remove a passage or a question.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    /// Passages whose questions, lists of options and answers differ in number
    Mismatched,
    /// Questions with a wrong number of options
    Options,
    /// Passages and questions that point at an image or a table
    Figures,
    /// Questions that say "underline" or "underlined"
    Underlined,
    /// Passages that repeat another
    Duplicates,
    /// Passages without questions
    Empty,
    /// Records that could not be read, with `--drop-bad`
    #[value(skip)]
    Bad,
}

/// "Figures" are mostly numbers or people.
const FIGURE: &str =
    "(?:(?:picture|table|chart|diagram|graph|map|photo|photograph|image|illustration)s?|figure)";

/// The words with which a passage points at something that is not in its text.
pub(super) fn figure_in_passage(text: &str) -> Option<&str> {
    static POINTER: LazyLock<Regex> = LazyLock::new(|| {
        let markup = format!(r"<img\b|<table\b|!\[[^\]]*\]\(|\[{FIGURE}(?::[^\]]*| ?\d*)\]");
        let object = r"(?<object> +(?:the|an?|it|its|his|her|their|them|my|our|your)\b)?";
        let pattern = format!(
            r"(?i){markup}|\b(?:following|above) {FIGURE}\b|\b{FIGURE} (?:below|above)\b{object}"
        );
        // Unicode word boundaries would make the search many times slower.
        Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("it is valid")
    });
    // "The map above the door" points at nothing.
    POINTER
        .captures_iter(text)
        .find(|found| found.name("object").is_none())
        .map(|found| found.get_match().as_str())
}

/// A question can point more briefly than a passage.
pub(super) fn figure_in_question(text: &str) -> Option<&str> {
    static POINTER: LazyLock<Regex> = LazyLock::new(|| {
        let ways = [
            format!("(?:according to|look at|shown in) the {FIGURE}"),
            // "In the picture" mostly means one that the passage describes.
            "(?:in|from) the (?:chart|diagram|graph)".to_owned(),
            "which (?:of the |of these )?(?:picture|chart|diagram|graph|map)s?".to_owned(),
            r"(?:figure|table|picture) \d".to_owned(),
        ];
        Regex::new(&format!(r"(?i)(?-u:\b)(?:{})(?-u:\b)", ways.join("|"))).expect("it is valid")
    });
    figure_in_passage(text).or_else(|| Some(POINTER.find(text)?.as_str()))
}

pub(super) fn mentions_underlining(text: &str) -> bool {
    text.to_lowercase().contains("underline")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_counts_only_where_the_text_points_at_it() {
        assert_eq!(
            figure_in_passage("The map above the door fell. The Table below gives prices."),
            Some("Table below")
        );
        assert_eq!(
            figure_in_passage("See <img src=a.png> and [Image 2]"),
            Some("<img")
        );
        assert_eq!(
            figure_in_passage(
                "She sat at the table, in the picture of health. The following figures rose."
            ),
            None
        );
        assert_eq!(
            figure_in_question("Which of the following pictures shows the way?"),
            Some("following pictures")
        );
        assert_eq!(
            figure_in_question("According to the chart, who won?"),
            Some("According to the chart")
        );
        assert_eq!(
            figure_in_question("What's on the table? What does \"figure out\" mean?"),
            None
        );
    }
}
