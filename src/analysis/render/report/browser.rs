//! The questions that some arm gets wrong, for the page's script to show.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::replies::Replies;
use super::selection::ShownArm;
use crate::analysis::questions::{Texts, Votes};
use crate::base::names::ENSEMBLE;
use crate::data::Example;

/// All of RACE's test split fits, in about 4 MB.
const MAX_QUESTIONS: usize = 5000;

#[derive(Serialize)]
struct Errors<'a> {
    arms: Vec<&'a str>,
    passages: IndexSet<&'a str>,
    questions: Vec<Entry<'a>>,
    left_out: usize,
    suspects_first: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: &'a str,
    set: &'a str,
    /// An index into `passages`.
    passage: usize,
    question: &'a str,
    options: &'a [String],
    label: usize,
    tags: &'a std::collections::BTreeMap<String, String>,
    /// Its place among those whose key the arms dispute, and why they do.
    #[serde(skip_serializing_if = "Option::is_none")]
    suspect: Option<(usize, String)>,
    /// One for each arm; None where it was not asked this question.
    answers: Vec<Option<Replies>>,
}

/// What the arms make of one question.
struct Asked<'a> {
    example: &'a Example,
    label: usize,
    answers: Vec<Option<Replies>>,
    votes: Votes,
}

/// JSON that is safe inside a script element.
pub(super) fn data(shown: &[ShownArm], texts: &Texts, suspects_first: bool) -> String {
    let mut asked = IndexMap::<_, Asked<'_>>::new();
    for (column, ShownArm { arm, answers, .. }) in shown.iter().enumerate() {
        let has_vote = arm.name != ENSEMBLE && arm.origin.omitted.is_empty();
        for (row, question) in answers.questions().iter().enumerate() {
            let Some((label, text)) = question.label.zip(texts.get(&arm.questions, question))
            else {
                continue;
            };
            let example = &text.example;
            let rows = Vec::from_iter(answers.files.iter().map(|file| &file.rows[row]));
            let key = (
                question.set.as_str(),
                question.id.as_str(),
                example.question().text.as_str(),
            );
            let own = asked.entry(key).or_insert_with(|| Asked {
                example,
                label,
                answers: vec![None; shown.len()],
                votes: Votes::default(),
            });
            own.answers[column] = Some(Replies::new(&rows, example.question(), label));
            if has_vote {
                own.votes.add(
                    rows.iter()
                        .map(|row| (row.prediction, &row.probabilities[..])),
                );
            }
        }
    }
    asked.retain(|_, own| {
        own.answers
            .iter()
            .flatten()
            .any(|replies| replies.has_mistake(own.label))
    });
    let mut suspects = suspects(asked.values());
    let left_out = asked.len().saturating_sub(MAX_QUESTIONS);
    let mut room_for_others = MAX_QUESTIONS - suspects.len();
    let mut passages = IndexSet::new();
    let mut questions = Vec::new();
    for (index, ((set, id, question), own)) in asked.into_iter().enumerate() {
        let suspect = suspects.remove(&index);
        match (&suspect, room_for_others) {
            (None, 0) => continue,
            (None, _) => room_for_others -= 1,
            _ => {}
        }
        let stored = own.example.question();
        questions.push(Entry {
            id,
            set,
            passage: passages.insert_full(own.example.passage().text.as_str()).0,
            question,
            options: &stored.options,
            label: own.label,
            tags: &stored.tags,
            suspect,
            answers: own.answers,
        });
    }
    let errors = Errors {
        arms: shown.iter().map(|shown| shown.arm.label.as_str()).collect(),
        passages,
        questions,
        left_out,
        suspects_first,
    };
    serde_json::json!(errors)
        .to_string()
        .replace('<', "\\u003c")
}

/// By their index, as many as fit, each with its place and its reason.
fn suspects<'a>(asked: impl Iterator<Item = &'a Asked<'a>>) -> HashMap<usize, (usize, String)> {
    let disputes = asked
        .enumerate()
        .map(|(index, own)| (index, own, own.votes.dispute(own.label)));
    let mut disputed: Vec<_> = disputes
        .filter(|(.., dispute)| dispute.is_disputed())
        .collect();
    disputed.sort_by(|a, b| a.2.most_suspect_first(&b.2));
    let places = disputed.into_iter().take(MAX_QUESTIONS).enumerate();
    places
        .map(|(place, (index, own, dispute))| {
            (
                index,
                (place, own.votes.describe(own.label, dispute.favoured)),
            )
        })
        .collect()
}
