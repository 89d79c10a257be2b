//! The questions that some arm gets wrong, for the page's script to show.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::selection::ShownArm;
use crate::analysis::questions::Texts;
use crate::data::Example;

/// All of RACE's test split fits, in about 4 MB.
const MAX_QUESTIONS: usize = 5000;

#[derive(Serialize)]
struct Errors<'a> {
    arms: Vec<&'a str>,
    passages: IndexSet<&'a str>,
    questions: Vec<Entry<'a>>,
    left_out: usize,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: &'a str,
    set: &'a str,
    /// An index into `passages`.
    passage: usize,
    question: &'a str,
    options: &'a [String],
    label: Option<usize>,
    tags: &'a std::collections::BTreeMap<String, String>,
    /// One for each arm; None where it was not asked this question.
    answers: Vec<Option<Answer>>,
}

#[derive(Clone, Serialize)]
struct Answer {
    right: usize,
    seeds: usize,
    /// The mean probability of each option.
    percent: Vec<u8>,
    truncated: bool,
}

/// JSON that is safe inside a script element.
pub(super) fn data(shown: &[ShownArm], texts: &Texts) -> String {
    let mut asked = IndexMap::<_, (&Example, Vec<Option<Answer>>)>::new();
    for (column, ShownArm { arm, answers, .. }) in shown.iter().enumerate() {
        for (row, question) in answers
            .questions()
            .iter()
            .enumerate()
            .filter(|(_, question)| question.label.is_some())
        {
            let Some(example) = texts
                .get(&arm.questions, question)
                .map(|text| &text.example)
            else {
                continue;
            };
            let rows = answers.files.iter().map(|file| &file.rows[row]);
            let seeds = answers.files.len();
            let percent = |option: usize| {
                // A file may name its choice and give no probabilities.
                let shares = rows.clone().map(|row| {
                    row.probabilities
                        .get(option)
                        .copied()
                        .unwrap_or(f32::from(row.prediction == option))
                });
                (100.0 * shares.sum::<f32>() / seeds as f32).round() as u8
            };
            let answer = Answer {
                right: rows
                    .clone()
                    .filter(|row| Some(row.prediction) == question.label)
                    .count(),
                seeds,
                percent: (0..example.question().options.len()).map(percent).collect(),
                truncated: question.truncated,
            };
            let key = (
                question.set.as_str(),
                question.id.as_str(),
                example.question().text.as_str(),
            );
            asked
                .entry(key)
                .or_insert_with(|| (example, vec![None; shown.len()]))
                .1[column] = Some(answer);
        }
    }
    asked.retain(|_, (_, answers)| {
        answers
            .iter()
            .flatten()
            .any(|answer| answer.right < answer.seeds)
    });
    let left_out = asked.len().saturating_sub(MAX_QUESTIONS);
    let mut passages = IndexSet::new();
    let mut questions = Vec::new();
    for ((set, id, question), (example, answers)) in asked.into_iter().take(MAX_QUESTIONS) {
        let passage = passages.insert_full(example.passage().text.as_str()).0;
        let stored = example.question();
        questions.push(Entry {
            id,
            set,
            passage,
            question,
            options: &stored.options,
            label: stored.label,
            tags: &stored.tags,
            answers,
        });
    }
    let errors = Errors {
        arms: shown.iter().map(|shown| shown.arm.label.as_str()).collect(),
        passages,
        questions,
        left_out,
    };
    serde_json::json!(errors)
        .to_string()
        .replace('<', "\\u003c")
}
