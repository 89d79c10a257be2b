//! A model's answer to one question, and how many answers were right.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// One line of a predictions file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prediction {
    /// The question's id.
    pub id: String,
    /// The name of its set.
    pub set: String,
    /// Its passage's id.
    pub passage: String,
    /// One for each option.
    pub probabilities: Vec<f32>,
    /// The likeliest option, counted from 0. Ties go to the first.
    pub prediction: usize,
    /// The right option, if it is known.
    pub label: Option<usize>,
    /// Whether any of the passage, question or options did not fit.
    pub truncated: bool,
}

impl Prediction {
    pub(crate) fn is_tie(&self) -> bool {
        self.probabilities.iter().all(|probability| (probability - self.probabilities[0]).abs() < 1e-7)
    }
}

/// Shares of right answers, from 0 to 1, among the questions that have a label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// Over all sets together. None if no question has a label.
    pub accuracy: Option<f64>,
    /// For each set that has labels.
    pub sets: IndexMap<String, f64>,
    /// How many questions of each of those sets have a label.
    pub questions: IndexMap<String, usize>,
}

impl Accuracy {
    /// Over the questions of these sets together. No names, or `all`, means every set.
    pub(crate) fn on(&self, sets: &[String]) -> Option<f64> {
        let chosen =
            self.sets.iter().zip(self.questions.values()).filter(|((set, _), _)| crate::names::covers(sets, set));
        let counts =
            chosen.map(|((_, accuracy), &questions)| ((accuracy * questions as f64).round(), questions as f64));
        counts.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(right, all)| right / all)
    }

    /// As it is displayed, but a lone set is named too.
    pub(crate) fn with_set_names(&self) -> String {
        match self.sets.first() {
            Some((set, _)) if self.sets.len() == 1 && !set.is_empty() => format!("{self} ({set})"),
            _ => self.to_string(),
        }
    }

    pub(crate) fn of<'a>(predictions: impl IntoIterator<Item = &'a Prediction>) -> Self {
        let mut counts = IndexMap::<&str, (f64, f64)>::new();
        for prediction in predictions {
            let Some(label) = prediction.label else { continue };
            let (right, all) = counts.entry(&prediction.set).or_default();
            *right += f64::from(label == prediction.prediction);
            *all += 1.0;
        }
        let total = counts.values().copied().reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        Self {
            accuracy: total.map(|(right, all)| right / all),
            questions: counts.iter().map(|(&set, &(_, all))| (set.to_owned(), all as usize)).collect(),
            sets: counts.into_iter().map(|(set, (right, all))| (set.to_owned(), right / all)).collect(),
        }
    }
}

/// In percent, with each set in brackets if there are several.
impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(accuracy) = self.accuracy else { return f.write_str("-") };
        write!(f, "{:.1}", 100.0 * accuracy)?;
        if self.sets.len() > 1 {
            let sets: Vec<_> =
                self.sets.iter().map(|(set, accuracy)| format!("{set} {:.1}", 100.0 * accuracy)).collect();
            write!(f, " ({})", sets.join(", "))?;
        }
        Ok(())
    }
}

pub(crate) fn likeliest(probabilities: &[f32]) -> usize {
    (0..probabilities.len())
        .fold(0, |best, option| if probabilities[option] > probabilities[best] { option } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_go_to_the_first_option() {
        assert_eq!(likeliest(&[0.2, 0.4, 0.4]), 1);
    }

    #[test]
    fn accuracy_pools_questions_and_passes_over_unlabelled_ones() {
        let answered = |(set, label): (&str, Option<usize>)| Prediction {
            id: String::new(),
            set: set.to_owned(),
            passage: String::new(),
            probabilities: vec![0.9, 0.1],
            prediction: 0,
            label,
            truncated: false,
        };
        let rows = [("a", Some(0)), ("b", Some(1)), ("b", Some(1)), ("b", Some(1)), ("b", None), ("c", None)];
        let expected =
            serde_json::json!({ "accuracy": 0.25, "sets": { "a": 1.0, "b": 0.0 }, "questions": { "a": 1, "b": 3 } });
        assert_eq!(serde_json::to_value(Accuracy::of(&rows.map(answered))).unwrap(), expected);
    }
}
