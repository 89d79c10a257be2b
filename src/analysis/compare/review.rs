//! The questions that a person should look at: those whose key a panel disputes, duplicates, and those that need no
//! passage. Nothing here changes a score, since dropping what a panel gets wrong would flatter that panel.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use serde::Serialize;

use super::panel::{Panel, Side};
use super::set_groups::SetGroup;
use crate::analysis::questions::{Dispute, Item, Votes};
use crate::analysis::stats::{Spread, group_by};
use crate::base::warnings::{Cause, Warnings};
use crate::data::prediction::NO_ANSWER;
use crate::data::{Split, option_letter};
use crate::{Problem, Result};

/// Below these, a panel's disputes are mostly its own mistakes.
const MIN_VOTERS: usize = 5;
const MIN_ACCURACY: f64 = 0.7;
/// Without the passage, the key must get this mean probability or, from bare answers, all of so many.
const SURE_WITHOUT_PASSAGE: f64 = 0.8;
const MIN_BARE_ANSWERS: usize = 3;

#[derive(Serialize)]
pub(crate) struct Review {
    pub split: Split,
    pub sets: Vec<String>,
    /// The sides that vote.
    pub panel: Vec<String>,
    /// Their mean.
    pub accuracy: f64,
    /// How many questions were looked at.
    pub judged: usize,
    /// The most suspect first.
    pub questions: Vec<Suspect>,
    pub warnings: Warnings,
}

#[derive(Serialize)]
pub(crate) struct Suspect {
    pub id: String,
    pub set: String,
    /// The panel's margin against the key, from -1 to 1.
    pub suspicion: f64,
    pub reason: String,
    pub key: String,
    pub favoured: String,
    pub flags: Vec<Flag>,
    #[serde(flatten)]
    pub wording: Option<Wording>,
    #[serde(skip)]
    dispute: Dispute,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Wording {
    pub question: String,
    pub options: Vec<String>,
    pub passage: String,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flag {
    Disputed,
    Duplicate,
    NeedsNoPassage,
}

impl Review {
    pub fn new(panel: &Panel, sets: &[String]) -> Result<Self> {
        let questions = panel.questions();
        SetGroup::all(
            &questions.sets(),
            sets,
            [&panel.sides[0].arm; 2],
            panel.split,
        )?;
        let items = questions.within(sets);
        let sides_that = |omit: fn(&[String]) -> bool| -> Vec<_> {
            panel
                .sides
                .iter()
                .filter(|side| omit(&side.arm.origin.omitted))
                .collect()
        };
        let voters = sides_that(<[_]>::is_empty);
        let blind = sides_that(|omitted| omitted.iter().any(|part| part == "passage"));
        let pooled = questions.on(sets);
        let accuracies = voters
            .iter()
            .filter_map(|side| Some(pooled.spread(&side.tally(&pooled))?.mean));
        let Some(accuracy) = Spread::from_values(accuracies) else {
            let problem = Problem::new(
                "every side leaves out the passage or the question, so none can judge a key",
            );
            return Err(problem.hint("add one that read both").into());
        };

        let duplicates = duplicates(&items);
        let suspect =
            |item: &Item<'_>| Suspect::new(item, &voters, &blind, duplicates.get(&item.row));
        let mut suspects: Vec<_> = items.par_iter().filter_map(suspect).collect();
        suspects.sort_by(|a, b| a.dispute.most_suspect_first(&b.dispute));

        let mut warnings = Warnings::default();
        warnings.extend(limits(&voters, accuracy.mean));
        if items.iter().all(|item| item.text.is_none()) {
            warnings.note(
                "without `--data` there is no text to review, and no duplicates were looked for",
            );
        } else if blind.is_empty() && items.iter().any(has_passage) {
            warnings.note(
                "no side answered without the passages, so questions that need none were not looked for; add a variant \
                with `input.omit = [\"passage\"]`, or name such answers with `--without-passage`",
            );
        }
        // A review has no score and no interval.
        let mut of_panel = panel.warnings.clone();
        of_panel.remove(Cause::NO_PASSAGES);
        of_panel.remove(Cause::UNANSWERED);
        warnings.extend(of_panel.clauses());
        Ok(Self {
            split: panel.split,
            sets: pooled.sets,
            panel: voters.iter().map(|side| side.arm.name.clone()).collect(),
            accuracy: accuracy.mean,
            judged: items.len(),
            questions: suspects,
            warnings,
        })
    }

    pub fn count(&self, flag: Flag) -> usize {
        self.questions
            .iter()
            .filter(|suspect| suspect.flags.contains(&flag))
            .count()
    }
}

/// Why this panel can tell little.
fn limits(voters: &[&Side], accuracy: f64) -> Vec<String> {
    let mut limits = Vec::new();
    match voters.len() {
        1 => limits.push(
            "this is one model, and its seeds share its mistakes: the list is mostly what it gets wrong, and says little about the key"
                .to_owned(),
        ),
        count @ ..MIN_VOTERS => limits.push(format!(
            "{count} models often agree on a wrong answer, so expect most of the disputed keys to be right"
        )),
        _ => {}
    }
    if accuracy < MIN_ACCURACY {
        limits.push(format!(
            "the panel is weak, at {:.0}%: most questions that it disputes are hard, and not faulty",
            100.0 * accuracy
        ));
    }
    if voters
        .iter()
        .filter(|side| side.arm.origin.trained_on.is_some())
        .count()
        > 1
    {
        limits.push("arms that were trained on the same questions share mistakes, so their votes are not independent".to_owned());
    }
    limits
}

impl Suspect {
    fn new(
        item: &Item<'_>,
        voters: &[&Side],
        blind: &[&Side],
        duplicate: Option<&String>,
    ) -> Option<Self> {
        let votes = votes(voters, item);
        let dispute = votes.dispute(item.label);
        let findings = [
            (
                Flag::Disputed,
                dispute
                    .is_disputed()
                    .then(|| votes.describe(item.label, dispute.favoured)),
            ),
            (Flag::Duplicate, duplicate.cloned()),
            (Flag::NeedsNoPassage, needs_no_passage(blind, item)),
        ];
        let (flags, reasons): (Vec<_>, Vec<_>) = findings
            .into_iter()
            .filter_map(|(flag, reason)| Some((flag, reason?)))
            .unzip();
        (!flags.is_empty()).then(|| Self {
            id: item.asked.id.clone(),
            set: item.asked.set.clone(),
            suspicion: dispute.margin,
            reason: reasons.join("; "),
            key: option_letter(item.label),
            favoured: option_letter(dispute.favoured),
            flags,
            wording: item.text.map(|text| {
                let question = text.example.question();
                Wording {
                    question: question.text.clone(),
                    options: question.options.clone(),
                    passage: text.example.passage().text.clone(),
                    tags: question.tags.clone(),
                }
            }),
            dispute,
        })
    }
}

fn votes(sides: &[&Side], item: &Item<'_>) -> Votes {
    let mut votes = Votes::default();
    for side in sides {
        let given = side.seeds.iter().map(|seed| seed.get(item.row));
        votes.add(given.map(|given| {
            given.map_or((NO_ANSWER, &[][..]), |given| {
                (given.prediction, given.probabilities)
            })
        }));
    }
    votes
}

fn has_passage(item: &Item<'_>) -> bool {
    item.text
        .is_none_or(|text| !text.example.passage().text.trim().is_empty())
}

/// One right answer could be a guess, so it takes a sure one, or several.
fn needs_no_passage(blind: &[&Side], item: &Item<'_>) -> Option<String> {
    let votes = votes(blind, item);
    let answers: usize = blind.iter().map(|side| side.seeds.len()).sum();
    let support = votes.support(item.label);
    if !has_passage(item) || votes.share_choosing(item.label) < 0.999 {
        None
    } else if votes.has_probabilities() {
        (support >= SURE_WITHOUT_PASSAGE)
            .then(|| format!("without the passage, the key gets {:.0}%", 100.0 * support))
    } else {
        (answers >= MIN_BARE_ANSWERS)
            .then(|| format!("without the passage, all {answers} answers are right"))
    }
}

/// By row, a reason for each copy but the first. If their keys differ, the first has one too.
fn duplicates(items: &[Item<'_>]) -> HashMap<usize, String> {
    let with_text = items.iter().filter_map(|item| Some((item, item.text?)));
    let mut reasons = HashMap::new();
    for copies in group_by(with_text, |(_, text)| text.signature).into_values() {
        let (first, first_text) = copies[0];
        for &(item, text) in &copies[1..] {
            let name = |of: &Item<'_>| match item.asked.set == first.asked.set {
                true => of.asked.id.clone(),
                false => format!("{} in {}", of.asked.id, of.asked.set),
            };
            if text.answer(item.label) == first_text.answer(first.label) {
                reasons.insert(item.row, format!("a duplicate of {}", name(first)));
            } else {
                for (own, other) in [(item, first), (first, item)] {
                    reasons.insert(
                        own.row,
                        format!(
                            "a duplicate of {}, whose key is another option",
                            name(other)
                        ),
                    );
                }
            }
        }
    }
    reasons
}
