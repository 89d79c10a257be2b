//! A model's answer to one question, and how many answers were right.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Example, Sets, Split};
use crate::Seed;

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
    /// One for each option, in the source's order.
    pub probabilities: Vec<f32>,
    /// The likeliest option, counted from 0. A tie is broken by lot. It is past every option, and null in JSON, where
    /// the model gave no answer.
    #[serde(with = "answer_or_null")]
    pub prediction: usize,
    /// The right option, if it is known.
    pub label: Option<usize>,
    /// Whether any of the passage, question or options did not fit.
    pub truncated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reply: Option<Arc<Reply>>,
}

/// What a served model said to one question.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub text: String,
    /// Where the server gives it apart from the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking: Option<String>,
    /// Whether the server ended it before the model did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// As the server names it.
    pub model: Option<String>,
    pub prompt_tokens: Option<usize>,
    pub completion_tokens: Option<usize>,
}

pub(crate) const NO_ANSWER: usize = usize::MAX;

mod answer_or_null {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(option: &usize, serializer: S) -> Result<S::Ok, S::Error> {
        Some(option)
            .filter(|&&option| option != super::NO_ANSWER)
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
        Ok(Option::deserialize(deserializer)?.unwrap_or(super::NO_ANSWER))
    }
}

impl Prediction {
    /// The answer of a model that gives these probabilities to the options as they are shown.
    pub(crate) fn new(
        set: &str,
        example: &Example,
        probabilities: Vec<f32>,
        truncated: bool,
    ) -> Self {
        let question = example.question();
        // By their text, so that neither order nor id matters. Only identical options need more.
        let lot = |shown: usize| {
            let by_text = Seed::new(0)
                .of(&example.passage().text)
                .of(&question.text)
                .of(&question.options[shown]);
            (
                by_text.value(),
                by_text.nth(question.source_position(shown)).value(),
            )
        };
        Self {
            id: question.id.clone(),
            set: set.to_owned(),
            passage: example.passage().id.clone(),
            prediction: if probabilities.is_empty() {
                NO_ANSWER
            } else {
                question.source_position(likeliest_by(&probabilities, lot))
            },
            probabilities: question.in_source_order(probabilities),
            label: question.label.map(|label| question.source_position(label)),
            truncated,
            reply: None,
        }
    }

    /// The answers of a model that knows nothing.
    pub(crate) fn guesses(sets: &Sets, split: Split) -> Vec<Self> {
        let examples = sets
            .iter()
            .flat_map(|(name, set)| set.split(split).iter().map(move |example| (name, example)));
        let guess = |(set, example): (&String, &Example)| {
            let options = example.question().options.len();
            Self::new(set, example, vec![1.0 / options as f32; options], false)
        };
        examples.map(guess).collect()
    }

    pub(crate) fn is_answered(&self) -> bool {
        self.prediction != NO_ANSWER
    }

    /// Numbers the options as `wanted` lists them, where it has them as `own` does. Both must hold the same options.
    pub(crate) fn reorder(&mut self, own: &[String], wanted: &[String]) {
        let mut order = Vec::new();
        for option in wanted {
            order.extend((0..own.len()).find(|at| own[*at] == *option && !order.contains(at)));
        }
        if order.len() != own.len() || order.len() != wanted.len() {
            return;
        }
        if self.probabilities.len() == order.len() {
            self.probabilities = order.iter().map(|&old| self.probabilities[old]).collect();
        }
        for option in self.label.iter_mut().chain([&mut self.prediction]) {
            *option = order
                .iter()
                .position(|old| old == option)
                .unwrap_or(*option);
        }
    }

    pub(crate) fn is_tie(&self) -> bool {
        let first = self.probabilities.first();
        first.is_some_and(|first| {
            self.probabilities
                .iter()
                .all(|probability| (probability - first).abs() < 1e-7)
        })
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
    /// How many of those questions got no answer, and so count as wrong.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unanswered: usize,
}

pub(crate) fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Accuracy {
    /// Over the questions of these sets together. No names, or `all`, means every set.
    pub(crate) fn on(&self, sets: &[String]) -> Option<f64> {
        let chosen = self
            .sets
            .iter()
            .zip(self.questions.values())
            .filter(|((set, _), _)| crate::base::names::covers(sets, set));
        let counts = chosen.map(|((_, accuracy), &questions)| {
            ((accuracy * questions as f64).round(), questions as f64)
        });
        counts
            .reduce(|a, b| (a.0 + b.0, a.1 + b.1))
            .map(|(right, all)| right / all)
    }

    /// As it is displayed, but a lone set is named too.
    pub(crate) fn with_set_names(&self) -> String {
        match self.sets.first() {
            Some((set, _)) if self.sets.len() == 1 && !set.is_empty() => format!("{self} ({set})"),
            _ => self.to_string(),
        }
    }

    pub(crate) fn with_percent_sign(&self) -> String {
        let shown = self.to_string();
        let (figure, rest) = shown.split_at(shown.find([' ', ',']).unwrap_or(shown.len()));
        format!("{figure}%{rest}")
    }

    pub(crate) fn from_predictions<'a>(
        predictions: impl IntoIterator<Item = &'a Prediction>,
    ) -> Self {
        let mut counts = IndexMap::<&str, (f64, f64)>::new();
        let mut unanswered = 0;
        for prediction in predictions {
            let Some(label) = prediction.label else {
                continue;
            };
            let (right, all) = counts.entry(&prediction.set).or_default();
            *right += f64::from(label == prediction.prediction);
            *all += 1.0;
            unanswered += usize::from(!prediction.is_answered());
        }
        let total = counts
            .values()
            .copied()
            .reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        Self {
            accuracy: total.map(|(right, all)| right / all),
            unanswered,
            questions: counts
                .iter()
                .map(|(&set, &(_, all))| (set.to_owned(), all as usize))
                .collect(),
            sets: counts
                .into_iter()
                .map(|(set, (right, all))| (set.to_owned(), right / all))
                .collect(),
        }
    }
}

/// In percent, with each set in brackets if there are several.
impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(accuracy) = self.accuracy else {
            return f.write_str("-");
        };
        write!(f, "{:.1}", 100.0 * accuracy)?;
        if self.sets.len() > 1 {
            let sets: Vec<_> = self
                .sets
                .iter()
                .map(|(set, accuracy)| format!("{set} {:.1}", 100.0 * accuracy))
                .collect();
            write!(f, " ({})", sets.join(", "))?;
        }
        if self.unanswered > 0 {
            write!(f, ", {} unanswered", self.unanswered)?;
        }
        Ok(())
    }
}

/// Of options that tie, the one with the lowest lot.
fn likeliest_by<Lot: Ord>(probabilities: &[f32], lot: impl Fn(usize) -> Lot) -> usize {
    let first = argmax(probabilities);
    let tied = (first..probabilities.len())
        .filter(|&option| probabilities[option] == probabilities[first]);
    if tied.clone().count() > 1 {
        tied.min_by_key(|&option| lot(option)).unwrap_or(first)
    } else {
        first
    }
}

/// Breaks the ties of a question that is known only by its id.
pub(crate) fn lot(id: &str, option: usize) -> u64 {
    Seed::new(0).of(id).nth(option).value()
}

pub(crate) fn likeliest(probabilities: &[f32], id: &str) -> usize {
    likeliest_by(probabilities, |option| lot(id, option))
}

/// The first of the greatest.
pub(crate) fn argmax(probabilities: &[f32]) -> usize {
    (0..probabilities.len()).fold(0, |best, option| {
        if probabilities[option] > probabilities[best] {
            option
        } else {
            best
        }
    })
}

pub(crate) fn softmax(scores: &[f32]) -> Vec<f32> {
    let top = scores
        .get(argmax(scores))
        .map_or(0.0, |&top| f64::from(top));
    let exps: Vec<_> = scores
        .iter()
        .map(|&score| (f64::from(score) - top).exp())
        .collect();
    let sum: f64 = exps.iter().sum();
    exps.into_iter().map(|exps| (exps / sum) as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_favour_no_position() {
        let mut counts = [0; 4];
        (0..900).for_each(|id| counts[likeliest(&[0.1, 0.3, 0.3, 0.3], &id.to_string())] += 1);
        assert!(
            counts[0] == 0 && counts[1..].iter().all(|count| (250..350).contains(count)),
            "{counts:?}"
        );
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
            reply: None,
        };
        let rows = [
            ("a", Some(0)),
            ("b", Some(1)),
            ("b", Some(1)),
            ("b", Some(1)),
            ("b", None),
            ("c", None),
        ];
        let expected = serde_json::json!({ "accuracy": 0.25, "sets": { "a": 1.0, "b": 0.0 }, "questions": { "a": 1, "b": 3 } });
        assert_eq!(
            serde_json::to_value(Accuracy::from_predictions(&rows.map(answered))).unwrap(),
            expected
        );
    }
}
