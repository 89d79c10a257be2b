//! The questions that files of answers are held against. Their key counts, whatever the files say of it.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::answers::{Joined, PredictionFile, Reference, describe_ids};
use super::{Example, Split};
use crate::{Prediction, Problem, Result};

/// Other questions under the same ids would have another label in half of the rows or more.
const MAX_OLD_LABELS: f64 = 1.0 / 3.0;
/// So many may differ however small the file is.
const FEW_OLD_LABELS: usize = 2;

pub(crate) struct AnswerKey {
    pub split: Split,
    /// Each with the name of its set, which is empty where the data names none.
    pub examples: Vec<(String, Example)>,
    /// Unanswered rows, whose probabilities only tell the number of options.
    asked: PredictionFile,
    /// It is slow to make, and only files with text need it.
    reference: OnceLock<Reference>,
}

/// A file's answers to the key's questions, with the key's ids, passages and labels.
pub(crate) struct KeyedFile {
    pub file: PredictionFile,
    /// The ids of the rows that had another label.
    pub old_labels: Vec<String>,
    /// How many rows answered other questions.
    pub unknown_rows: usize,
}

impl AnswerKey {
    /// `title` is for messages.
    pub fn new(title: PathBuf, split: Split, examples: Vec<(String, Example)>) -> Result<Self> {
        let unanswered = |(set, example): &(String, Example)| Prediction {
            probabilities: vec![0.0; example.question().options.len()],
            ..Prediction::new(set, example, Vec::new(), false)
        };
        let asked = PredictionFile::new(title, examples.iter().map(unanswered).collect());
        let is_repeat =
            |pair: &&[Prediction]| pair[0].id == pair[1].id && pair[0].set == pair[1].set;
        if let Some(pair) = asked.rows.windows(2).find(is_repeat) {
            let message = format!("two questions have the id `{}`", pair[0].id);
            let problem = Problem::in_file(&asked.path, message);
            return Err(problem.hint("give each question an id of its own").into());
        }
        Ok(Self {
            split,
            examples,
            asked,
            reference: OnceLock::new(),
        })
    }

    /// An empty set, on either side, stands for any.
    pub fn index_of(&self, set: &str, id: &str) -> Option<usize> {
        let rows = &self.asked.rows;
        let first = rows.partition_point(|row| row.id.as_str() < id);
        let mut namesakes = rows[first..].iter().take_while(|row| row.id == id);
        let found =
            namesakes.position(|row| row.set == set || row.set.is_empty() || set.is_empty());
        found.map(|offset| first + offset)
    }

    /// How many a question has.
    pub fn options(&self, set: &str, id: &str) -> Option<usize> {
        Some(self.asked.rows[self.index_of(set, id)?].probabilities.len())
    }

    /// If the file may skip questions, it gains those that it lacks in the sets that it answers, as unanswered.
    pub fn apply(&self, mut file: PredictionFile) -> Result<KeyedFile> {
        let looks = file.looks();
        if file.has_text() {
            file.identify(
                self.reference
                    .get_or_init(|| Reference::from_examples(self.in_sets())),
            );
        }
        let own_rows = file.rows.len();
        // Labels that all agree, or are all one higher, tell best how the file counts its options.
        let joined = Joined::new(vec![self.asked.clone(), file.clone()]).or_else(|_| {
            let mut unlabelled = self.asked.clone();
            unlabelled.rows.iter_mut().for_each(|row| row.label = None);
            Joined::new(vec![unlabelled, file])
        })?;
        let [asked, mut file] = joined.files.try_into().expect("two were joined");
        if asked.rows.is_empty() {
            return Err(self.no_shared_question(&file, &looks).into());
        }

        let mut old_labels = Vec::new();
        let labelled = file.rows.iter().filter(|row| row.label.is_some()).count();
        for (row, asked) in file.rows.iter_mut().zip(asked.rows) {
            let index = self.index_of(&asked.set, &asked.id);
            let label = index.and_then(|index| self.asked.rows[index].label);
            if label.zip(row.label).is_some_and(|(new, old)| new != old) {
                old_labels.push(asked.id);
            }
            row.label = label.or(row.label);
            row.set = asked.set;
            row.passage = asked.passage;
        }
        if old_labels.len() > FEW_OLD_LABELS.max((MAX_OLD_LABELS * labelled as f64) as usize) {
            let message = format!(
                "{} of its {labelled} questions, such as `{}`, have another label than in {}",
                old_labels.len(),
                old_labels[0],
                self.asked.path.display()
            );
            let hint = "that is too many for a corrected key: these are other questions, or their options are in \
                another order, or the file counts options from 1";
            return Err(Problem::in_file(&file.path, message).hint(hint).into());
        }
        Ok(KeyedFile {
            unknown_rows: own_rows.saturating_sub(file.rows.len()),
            file,
            old_labels,
        })
    }

    fn in_sets(&self) -> impl Iterator<Item = (&str, &Example)> + Clone {
        self.examples
            .iter()
            .map(|(set, example)| (set.as_str(), example))
    }

    fn no_shared_question(&self, file: &PredictionFile, looks: &str) -> Problem {
        let title = self.asked.path.display();
        let ids = self
            .in_sets()
            .map(|(set, example)| (set, example.question().id.as_str()));
        let rule =
            "questions are matched by their `question` and `options`, or else by `set` and `id`";
        Problem::in_file(&file.path, format!("the file answers none of {title}")).hint(format!(
            "{rule}: {looks}, and those have {}",
            describe_ids(ids)
        ))
    }
}
