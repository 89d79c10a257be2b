//! Finds a file's questions by their text, since another tool's ids may be only row numbers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{PredictionFile, order};
use crate::Prediction;
use crate::base::fingerprint;
use crate::data::rows::normalize_name;
use crate::data::{Example, option_prefixes};

const PASSAGE_COLUMNS: [&str; 5] = ["article", "passage", "context", "story", "paragraph"];
/// Among more questions than this with the same options, only the exact text of one is looked for.
const MAX_SEARCHED: usize = 200;

/// The text that a record holds of its question. Only the options must be told from the rest.
#[derive(Debug)]
pub(super) struct QuestionText {
    pub options: Vec<String>,
    question: String,
    passage: String,
    texts: Vec<String>,
}

/// The questions that a file may answer.
#[derive(Default)]
pub(crate) struct Reference {
    questions: Vec<ReferenceQuestion>,
    by_options: HashMap<Vec<String>, SameOptions>,
    /// Whether they come from another file of answers, whose passages no source has tidied.
    is_of_file: bool,
}

struct ReferenceQuestion {
    set: String,
    id: String,
    passage_id: String,
    passage: Arc<str>,
    question: String,
    options: Vec<String>,
}

#[derive(Default)]
struct SameOptions {
    all: Vec<usize>,
    by_question: HashMap<String, Vec<usize>>,
    /// By question and passage, since a whole set may share one question and its options.
    by_both: HashMap<(String, Arc<str>), Vec<usize>>,
}

/// Without case and spacing. Signs count, or "2 + 2" would be "2 - 2".
fn compact(text: &str) -> String {
    text.chars()
        .filter(|letter| !letter.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Another tool's log keeps the prefixes that a source leaves off.
fn compact_options(options: &[String]) -> Vec<String> {
    match option_prefixes::in_sequence(options) {
        Some(_) => compact_options(&option_prefixes::bare(options)),
        None => options.iter().map(|option| compact(option)).collect(),
    }
}

/// For a text that may have been quoted or escaped within another.
fn letters(text: &str) -> String {
    text.chars()
        .filter(|letter| letter.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn sorted(options: &[String]) -> Vec<String> {
    let mut options = options.to_vec();
    options.sort_unstable();
    options
}

impl QuestionText {
    pub fn new(
        options: Vec<String>,
        question: Option<String>,
        fields: &Map<String, Value>,
        prompt: &str,
    ) -> Self {
        let named = |wanted: &str| {
            fields
                .iter()
                .find(|(name, _)| normalize_name(name) == wanted)?
                .1
                .as_str()
        };
        // Our own `passage` is an id.
        let passage = PASSAGE_COLUMNS
            .into_iter()
            .filter_map(named)
            .find(|text| text.split_whitespace().count() > 3);
        let mut texts = vec![compact(prompt)];
        fields.values().for_each(|value| gather(value, &mut texts));
        Self {
            options: compact_options(&options),
            question: question.unwrap_or_default(),
            passage: passage.unwrap_or_default().to_owned(),
            texts,
        }
    }

    pub fn passage_id(&self) -> String {
        if self.passage.is_empty() {
            String::new()
        } else {
            fingerprint::hash(&self.passage)
        }
    }
}

fn gather(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(compact(text)),
        Value::Array(items) => items.iter().for_each(|item| gather(item, texts)),
        Value::Object(table) => table.values().for_each(|item| gather(item, texts)),
        _ => {}
    }
}

impl Reference {
    /// Each example comes with the name of its set.
    pub fn from_examples<'a>(examples: impl IntoIterator<Item = (&'a str, &'a Example)>) -> Self {
        let mut reference = Self::default();
        let mut passages = HashMap::<&str, Arc<str>>::new();
        for (set, example) in examples {
            let passage = example.passage();
            let question = example.question();
            reference.add(ReferenceQuestion {
                set: set.to_owned(),
                id: question.id.clone(),
                passage_id: passage.id.clone(),
                passage: passages
                    .entry(&passage.text)
                    .or_insert_with(|| letters(&passage.text).into())
                    .clone(),
                question: question.text.clone(),
                options: compact_options(&question.options),
            });
        }
        reference
    }

    pub(super) fn from_file(file: &PredictionFile) -> Self {
        let mut reference = Self {
            is_of_file: true,
            ..Self::default()
        };
        for (row, wording) in file
            .rows
            .iter()
            .filter_map(|row| Some((row, file.wording(row)?)))
        {
            reference.add(ReferenceQuestion {
                set: row.set.clone(),
                id: row.id.clone(),
                passage_id: row.passage.clone(),
                passage: letters(&wording.passage).into(),
                question: wording.question.clone(),
                options: wording.options.clone(),
            });
        }
        reference
    }

    fn add(&mut self, known: ReferenceQuestion) {
        let same = self.by_options.entry(sorted(&known.options)).or_default();
        same.all.push(self.questions.len());
        same.by_question
            .entry(compact(&known.question))
            .or_default()
            .push(self.questions.len());
        same.by_both
            .entry((compact(&known.question), known.passage.clone()))
            .or_default()
            .push(self.questions.len());
        self.questions.push(known);
    }

    /// Those with the record's options and question, and whether the record holds their passage too.
    fn candidates(&self, wording: &QuestionText) -> Vec<(usize, bool)> {
        let Some(same) = self.by_options.get(&sorted(&wording.options)) else {
            return Vec::new();
        };
        let both = (compact(&wording.question), letters(&wording.passage).into());
        if let Some(found) = same
            .by_both
            .get(&both)
            .filter(|_| !wording.passage.is_empty())
        {
            return found.iter().map(|&index| (index, true)).collect();
        }
        let whole: String = wording.texts.iter().map(|text| letters(text)).collect();
        let texts = wording.texts.iter().filter(|text| !text.is_empty());
        let mut found: Vec<_> = texts
            .filter_map(|text| same.by_question.get(text))
            .flatten()
            .copied()
            .collect();
        if found.is_empty() && same.all.len() <= MAX_SEARCHED {
            found.extend(
                same.all
                    .iter()
                    .filter(|&&index| whole.contains(&letters(&self.questions[index].question))),
            );
        }
        found
            .into_iter()
            .map(|index| (index, whole.contains(&*self.questions[index].passage)))
            .collect()
    }

    /// None where questions on different passages fit equally well.
    fn choose(&self, row: &Prediction, candidates: &[usize]) -> Option<usize> {
        let known = |index: &usize| &self.questions[*index];
        let namesakes = || candidates.iter().filter(|index| known(index).id == row.id);
        let first = candidates.first()?;
        let are_copies = candidates
            .iter()
            .all(|index| known(index).passage == known(first).passage);
        let namesake = namesakes()
            .find(|index| known(index).set == row.set)
            .or_else(|| namesakes().next());
        namesake.or(are_copies.then_some(first)).copied()
    }
}

impl PredictionFile {
    pub fn has_text(&self) -> bool {
        self.contents.values().any(|content| content.text.is_some())
    }

    /// Gives each row the id, set and order of options of the question that has its text. If no row has the text of
    /// any, the file stays as it is.
    pub fn identify(&mut self, reference: &Reference) {
        let of_row = |row| {
            self.wording(row)
                .map(|wording| reference.candidates(wording))
                .unwrap_or_default()
        };
        let candidates: Vec<_> = self.rows.iter().map(of_row).collect();
        let mut all = candidates.iter().flatten();
        let has_own_passages = self
            .contents
            .values()
            .any(|content| !content.passage.is_empty());
        let has_passages = (reference.is_of_file && has_own_passages)
            || all.any(|&(index, holds)| holds && !reference.questions[index].passage.is_empty());

        let mut taken = HashSet::new();
        let mut identify = |(row, candidates): (&Prediction, Vec<(usize, bool)>)| {
            let fitting = candidates
                .into_iter()
                .filter(|(index, holds)| (*holds || !has_passages) && !taken.contains(index));
            let fitting: Vec<_> = fitting.map(|(index, _)| index).collect();
            let Some((index, wording)) = reference.choose(row, &fitting).zip(self.wording(row))
            else {
                return Prediction {
                    id: self.id_apart(row),
                    ..row.clone()
                };
            };
            taken.insert(index);
            let ReferenceQuestion {
                set,
                id,
                passage_id,
                options,
                ..
            } = &reference.questions[index];
            let mut row = Prediction {
                id: id.clone(),
                set: set.clone(),
                passage: passage_id.clone(),
                ..row.clone()
            };
            row.reorder(&wording.options, options);
            row
        };
        let mut rows: Vec<_> = self
            .rows
            .iter()
            .zip(candidates)
            .map(&mut identify)
            .collect();
        if !taken.is_empty() {
            rows.sort_by(|a, b| order(a, b, true));
            self.rows = rows;
            self.contents = Arc::default();
        }
    }
}
