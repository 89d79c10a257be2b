//! What a column's values look like.

use serde_json::Value;

use super::options;
use crate::data::Split;
use crate::data::rows::{Row, parse_list};

/// A column whose texts are this long on average may well be the passage.
const PASSAGE_BYTES: usize = 120;

#[derive(Default)]
pub(super) struct Profile {
    pub filled: usize,
    lists: usize,
    sentences: usize,
    questions: usize,
    text_bytes: usize,
    pub names_a_split: bool,
}

impl Profile {
    pub fn from_column(rows: &[Row], column: &str) -> Self {
        let mut profile = Self::default();
        rows.iter()
            .filter_map(|row| row.get(column))
            .for_each(|value| profile.add(value));
        profile
    }

    pub fn add(&mut self, value: &Value) {
        let text = value.as_str().map(str::trim);
        self.filled += usize::from(!value.is_null() && text != Some(""));
        self.lists += usize::from(match text {
            // One is proof enough that the column's brackets are lists.
            Some(text) if text.starts_with(['[', '{']) => {
                self.lists > 0 || parse_list(text).is_some()
            }
            Some(text) => options::parse_lettered(text).is_some(),
            None => value.is_array() || value.is_object(),
        });
        let Some(text) = text else { return };
        // Chinese and Japanese have no spaces.
        let is_sentence = text.split_whitespace().nth(2).is_some()
            || text.len() > 2 * text.chars().take(99).count().max(5);
        self.sentences += usize::from(is_sentence || asks(text));
        self.questions += usize::from(asks(text));
        self.text_bytes += text.len();
        self.names_a_split |= text.len() <= "development".len() && Split::named(text).is_some();
    }

    pub fn holds_lists(&self) -> bool {
        2 * self.lists > self.filled
    }

    pub fn holds_sentences(&self) -> bool {
        2 * self.sentences > self.filled && !self.holds_lists()
    }

    pub fn holds_questions(&self) -> bool {
        2 * self.questions > self.filled
    }

    pub fn holds_long_texts(&self) -> bool {
        self.text_bytes > PASSAGE_BYTES * self.filled
    }
}

/// Whether a text ends as a question does, or has a blank.
pub(super) fn asks(text: &str) -> bool {
    text.ends_with(['?', '？', '؟']) || text.contains("__") || text.contains(" _ ")
}

/// Whether nearly every text of `inner` is also in `outer`, so that reading both would read it twice.
pub(super) fn is_within(rows: &[Row], inner: &str, outer: &str) -> bool {
    let filled = || rows.iter().filter(|row| !row.text(inner).is_empty());
    10 * filled()
        .filter(|row| row.text(outer).contains(row.text(inner)))
        .count()
        > 9 * filled().count()
}
