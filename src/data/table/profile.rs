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
    with_lines: usize,
    sentences: usize,
    questions: usize,
    text_bytes: usize,
    splits: usize,
    names_train_or_test: bool,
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
        let is_list = match text {
            // One is proof enough that the column's brackets are lists.
            Some(text) if text.starts_with(['[', '{']) => {
                self.lists > 0 || parse_list(text).is_some()
            }
            Some(text) => options::parse_lettered(text).is_some(),
            None => value.is_array() || value.is_object(),
        };
        self.lists += usize::from(is_list);
        if let Some(bytes) = value.as_array().and_then(|items| prose_bytes(items)) {
            self.sentences += 1;
            self.text_bytes += bytes;
        }
        let Some(text) = text else { return };
        // Chinese and Japanese have no spaces.
        let is_sentence = text.split_whitespace().nth(2).is_some()
            || text.len() > 2 * text.chars().take(99).count().max(5);
        self.sentences += usize::from(!is_list && (is_sentence || asks(text)));
        self.questions += usize::from(asks(text));
        self.with_lines += usize::from(text.contains('\n'));
        self.text_bytes += text.len();
        if text.len() <= "development".len()
            && let Some(split) = Split::named(text)
        {
            self.splits += 1;
            self.names_train_or_test |= split != Split::Dev;
        }
    }

    /// A column of `dev` and `devtest` only tells where the texts came from.
    pub fn holds_splits(&self) -> bool {
        self.names_train_or_test || (self.splits > 0 && self.splits == self.filled)
    }

    pub fn holds_lists(&self) -> bool {
        2 * self.lists > self.filled
    }

    pub fn holds_lines(&self) -> bool {
        2 * self.with_lines > self.filled && !self.holds_lists()
    }

    pub fn holds_sentences(&self) -> bool {
        2 * self.sentences > self.filled
    }

    pub fn holds_questions(&self) -> bool {
        2 * self.questions > self.filled
    }

    pub fn holds_long_texts(&self) -> bool {
        self.text_bytes > PASSAGE_BYTES * self.filled
    }
}

/// The length of a text that comes as a list of its sentences or paragraphs. Keywords are none.
fn prose_bytes(items: &[Value]) -> Option<usize> {
    let texts = items.iter().filter_map(Value::as_str);
    let is_prose = |text: &&str| text.split_whitespace().nth(4).is_some() || text.contains('。');
    (2 * texts.clone().filter(is_prose).count() > items.len()).then(|| texts.map(str::len).sum())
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
