//! What a record says of its question, by which two files' rows are paired. A row's number alone pairs nothing.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use regex::regex;
use serde_json::{Map, Value};

use super::wording::{QuestionText, Reference};
use super::{PredictionFile, order};
use crate::Prediction;

/// Two files with other options or spellings may pair by id if this share of their ids have the same question.
const MIN_AGREEING_SHARE: f64 = 0.9;

#[derive(Debug)]
pub(super) struct Content {
    /// None where the options are unknown.
    pub text: Option<QuestionText>,
    /// A hash of the passage, or empty.
    pub passage: String,
    question: Option<u64>,
    /// Of all that it says, whatever the order of the options. None if that is only the options.
    digest: Option<u64>,
    /// Of the names of a document's fields. Documents of one form are the same question only if their digests are equal.
    form: Option<u64>,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Without case and spacing.
fn text_digest(text: &str) -> u64 {
    digest(text.split_whitespace().collect::<String>().to_lowercase())
}

/// Whatever the order of its lists and tables.
fn value_digest(value: &Value) -> u64 {
    match value {
        Value::String(text) => text_digest(text),
        Value::Array(items) => items.iter().map(value_digest).fold(0, u64::wrapping_add),
        Value::Object(table) => fields_digest(table.iter()),
        other => digest(other.to_string()),
    }
}

fn fields_digest<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> u64 {
    fields
        .map(|(name, value)| digest((name, value_digest(value))))
        .fold(0, u64::wrapping_add)
}

impl Content {
    /// `options` is empty if they are unknown. The passage is looked for in `fields`.
    pub fn new(
        options: Vec<String>,
        question: Option<String>,
        fields: &Map<String, Value>,
        prompt: &str,
    ) -> Self {
        let asked = question.as_deref().map(text_digest);
        let offered = options
            .iter()
            .map(|option| text_digest(option))
            .fold(0, u64::wrapping_add);
        let text = QuestionText::new(options, question, fields, prompt);
        let passage = text.passage_id();
        Self {
            digest: (asked.is_some() || !passage.is_empty())
                .then(|| digest((asked, &passage, offered))),
            text: (!text.options.is_empty()).then_some(text),
            passage,
            question: asked,
            form: None,
        }
    }

    /// Where passage and question are one text. The question is then most often its last line.
    pub fn from_input(options: Vec<String>, input: String, mut fields: Map<String, Value>) -> Self {
        let last_line = input.lines().next_back().unwrap_or_default();
        let question = last_line.strip_prefix("Question:").unwrap_or(last_line);
        fields.insert("question".to_owned(), question.into());
        Self::new(options, Some(input.clone()), &fields, &input)
    }

    /// Tells it from others by these fields of a data set's record, whatever they are called.
    pub fn known_by<'a>(
        self,
        fields: impl Iterator<Item = (&'a String, &'a Value)> + Clone,
    ) -> Self {
        let mut names: Vec<_> = fields.clone().map(|(name, _)| name).collect();
        if names.is_empty() {
            return self;
        }
        names.sort_unstable();
        Self {
            digest: Some(fields_digest(fields)),
            form: Some(digest(names)),
            ..self
        }
    }

    /// For two that did not match as wholes: whether they may yet be one question.
    fn agrees_with(&self, other: &Self) -> bool {
        let passages = [&self.passage, &other.passage];
        let is_same_question = match self.question.zip(other.question) {
            Some((ours, theirs)) => ours == theirs,
            None => self.text.is_none() || other.text.is_none(),
        };
        is_same_question
            && (passages[0] == passages[1] || passages.iter().any(|passage| passage.is_empty()))
    }
}

/// Gives the files' rows the ids, sets and order of options that the same questions have in one of them.
pub(super) fn match_by_text(files: &mut [PredictionFile]) {
    let fullest = files.iter().position(PredictionFile::has_text);
    let Some(at) = fullest.or_else(|| files.iter().position(|file| !file.contents.is_empty()))
    else {
        return;
    };
    let (before, rest) = files.split_at_mut(at);
    let (first, after) = rest.split_first_mut().expect("it was found there");
    let first = &*first;
    let reference = LazyCell::new(|| Reference::from_file(first));
    let forms: HashSet<_> = first.forms().collect();
    for file in before
        .iter_mut()
        .chain(after)
        .filter(|file| !file.contents.is_empty())
    {
        let found = file.find_exactly(first);
        let is_whole = found.iter().flatten().count() == file.rows.len().min(first.rows.len());
        if !is_whole && !file.forms().any(|form| forms.contains(&form)) {
            if file.has_text() {
                file.identify(&reference);
            }
            if file.contents.is_empty() || !file.is_numbered() || file.agrees_by_id(first) {
                continue;
            }
        }
        file.rename(&found, first);
    }
}

impl PredictionFile {
    pub(super) fn content(&self, row: &Prediction) -> Option<&Content> {
        if self.contents.is_empty() {
            return None;
        }
        self.contents.get(&[row.set.clone(), row.id.clone()])
    }

    pub(super) fn digests(&self) -> impl Iterator<Item = u64> {
        self.contents.values().filter_map(|content| content.digest)
    }

    fn forms(&self) -> impl Iterator<Item = u64> {
        self.contents.values().filter_map(|content| content.form)
    }

    /// For a row whose question was not found. Another such row has it only if it has the same text too.
    pub(super) fn id_apart(&self, row: &Prediction) -> String {
        let digest = self.content(row).and_then(|content| content.digest);
        format!(
            "{} (with another text, {:08x})",
            row.id,
            digest.unwrap_or(0) as u32
        )
    }

    /// Whether its ids only count, as `7`, `doc 7` and `q7` do.
    fn is_numbered(&self) -> bool {
        self.rows
            .iter()
            .all(|row| regex!(r"\A\D*\d+\z").is_match(&row.id))
    }

    /// The row with this one's id, and with its set unless either has none.
    pub(super) fn namesake(&self, row: &Prediction) -> Option<&Prediction> {
        let at = |by_set| {
            self.rows
                .binary_search_by(|own| order(own, row, by_set))
                .ok()
        };
        let unplaced =
            || at(false).filter(|&at| row.set.is_empty() || self.rows[at].set.is_empty());
        at(true).or_else(unplaced).map(|at| &self.rows[at])
    }

    pub(super) fn agrees_by_id(&self, other: &Self) -> bool {
        let agrees = |row| {
            Some(
                self.content(row)?
                    .agrees_with(other.content(other.namesake(row)?)?),
            )
        };
        let shared: Vec<_> = self.rows.iter().filter_map(agrees).collect();
        let agreeing = shared.iter().filter(|&&agrees| agrees).count();
        agreeing > 0 && agreeing as f64 >= MIN_AGREEING_SHARE * shared.len() as f64
    }

    /// For each row, the other's row that has its digest. Among copies, one of its set and id comes first.
    fn find_exactly(&self, other: &Self) -> Vec<Option<usize>> {
        let digests = |file: &Self| -> Vec<_> {
            file.rows
                .iter()
                .map(|row| file.content(row)?.digest)
                .collect()
        };
        let ours = digests(self);
        let mut untaken = digests(other);
        let mut found = vec![None; ours.len()];
        for (by_set, by_id) in [(true, true), (true, false), (false, true), (false, false)] {
            let key = |content: u64, row: &Prediction| {
                digest((
                    content,
                    by_set.then_some(&row.set),
                    by_id.then_some(&row.id),
                ))
            };
            let mut candidates = HashMap::<_, Vec<_>>::new();
            for (at, content) in untaken.iter().enumerate().rev() {
                if let Some(content) = *content {
                    candidates
                        .entry(key(content, &other.rows[at]))
                        .or_default()
                        .push(at);
                }
            }
            for ((row, content), found) in self.rows.iter().zip(&ours).zip(&mut found) {
                if found.is_none()
                    && let Some(content) = *content
                    && let Some(at) = candidates.get_mut(&key(content, row)).and_then(Vec::pop)
                {
                    *found = Some(at);
                    untaken[at] = None;
                }
            }
            if found.iter().all(Option::is_some) {
                break;
            }
        }
        found
    }

    fn rename(&mut self, found: &[Option<usize>], other: &Self) {
        let renamed = |(row, found): (&Prediction, &Option<usize>)| {
            let mut renamed = row.clone();
            let Some(known) = found.map(|at| &other.rows[at]) else {
                renamed.id = self.id_apart(row);
                return renamed;
            };
            renamed.id.clone_from(&known.id);
            if !known.set.is_empty() {
                renamed.set.clone_from(&known.set);
            }
            if let Some((own, wanted)) = self.wording(row).zip(other.wording(known)) {
                renamed.reorder(&own.options, &wanted.options);
            }
            renamed
        };
        self.rows = self.rows.iter().zip(found).map(renamed).collect();
        self.rows.sort_by(|a, b| order(a, b, true));
        self.contents = Arc::default();
    }
}
