//! Cleaning as the RACE-C paper did it, with a record of what went.

mod rules;

use std::collections::{BTreeMap, HashMap, HashSet};

use clap::ValueEnum;
use rayon::prelude::*;
pub(crate) use rules::Rule;
use serde::Serialize;

use super::group::group_by;
use super::remarks::RejectReason;
use super::{Passage, Question, Remarks, Shares, Split, splitting};
use crate::{Fraction, Problem, Result, Seed};

#[derive(Serialize)]
pub(crate) struct Cleaning {
    /// The rules that are switched off.
    pub skip: Vec<Rule>,
    pub options: usize,
    pub drop_bad: bool,
    pub shares: Shares,
    pub seed: u64,
    /// Whether sets that have splits are split anew.
    pub resplit: bool,
}

/// A line of `removed.jsonl`.
#[derive(Serialize)]
pub(crate) struct Removal {
    pub rule: Rule,
    pub place: Option<String>,
    pub passage: Option<String>,
    /// None where the whole passage went, or the record could not be read.
    pub question: Option<String>,
    pub reason: String,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Amount {
    pub passages: usize,
    pub questions: usize,
}

impl Amount {
    pub fn count<'a>(passages: impl IntoIterator<Item = &'a Passage>) -> Self {
        let mut total = Self::default();
        for passage in passages {
            total.passages += 1;
            total.questions += passage.questions.len();
        }
        total
    }
}

impl Cleaning {
    /// The passages that stay, each with a split, and what was removed.
    pub fn apply(
        &self,
        mut passages: Vec<Passage>,
        remarks: &mut Remarks,
    ) -> Result<(Vec<Passage>, Vec<Removal>)> {
        let mut removed = self.remove_unreadable(remarks)?;
        passages.retain_mut(|passage| {
            let figure =
                rules::figure_in_passage(&passage.text).filter(|_| self.uses(Rule::Figures));
            let fault = figure
                .map(|words| (Rule::Figures, format!("it says {words:?}")))
                .or_else(|| {
                    self.remove_questions(passage, &mut removed);
                    (self.uses(Rule::Empty) && passage.questions.is_empty())
                        .then(|| (Rule::Empty, "it has no questions left".into()))
                });
            fault
                .map(|(rule, reason)| removed.push(Removal::for_passage(rule, passage, reason)))
                .is_none()
        });
        if self.uses(Rule::Duplicates) {
            remove_duplicates(&mut passages, &mut removed);
        }
        if passages.is_empty() {
            let counts = self
                .totals(&removed)
                .into_iter()
                .filter(|(_, amount)| amount.questions > 0);
            let causes: Vec<_> = counts
                .map(|(rule, amount)| format!("{} by `{rule}`", amount.questions))
                .collect();
            let problem = Problem::new(format!(
                "no question is left; removed were {}",
                causes.join(", ")
            ));
            return Err(problem
                .hint("switch a rule off with `--skip`, or give the right number of `--options`")
                .into());
        }
        Ok((self.split(passages)?, removed))
    }

    /// What each rule that was on has removed.
    pub fn totals(&self, removed: &[Removal]) -> BTreeMap<Rule, Amount> {
        let used = Rule::value_variants()
            .iter()
            .filter(|&&rule| self.uses(rule));
        let mut totals: BTreeMap<_, _> = used.map(|&rule| (rule, Amount::default())).collect();
        for removal in removed {
            let total = totals.entry(removal.rule).or_default();
            total.passages += removal.amount.passages;
            total.questions += removal.amount.questions;
        }
        totals
    }

    fn uses(&self, rule: Rule) -> bool {
        !self.skip.contains(&rule)
    }

    /// What no rule removes stays a bad record, since it cannot be written as a question.
    fn remove_unreadable(&self, remarks: &mut Remarks) -> Result<Vec<Removal>> {
        let rule_for = |flaw| match flaw {
            RejectReason::MismatchedCounts if self.uses(Rule::Mismatched) => Rule::Mismatched,
            RejectReason::TooFewOptions if self.uses(Rule::Options) => Rule::Options,
            _ => Rule::Bad,
        };
        let removed = remarks.rejected.iter().map(|rejected| Removal {
            rule: rule_for(rejected.flaw),
            place: rejected.problem.place.clone(),
            passage: None,
            question: None,
            reason: rejected.problem.message.clone(),
            amount: Amount {
                passages: usize::from(rejected.flaw == RejectReason::MismatchedCounts),
                questions: rejected.questions,
            },
        });
        let removed = removed.collect();
        remarks
            .rejected
            .retain(|rejected| rule_for(rejected.flaw) == Rule::Bad);
        remarks
            .settle(self.drop_bad, "`--drop-bad`")
            .map(|()| removed)
    }

    fn remove_questions(&self, passage: &mut Passage, removed: &mut Vec<Removal>) {
        passage.questions.retain(|question| {
            let Some((rule, reason)) = self.fault(question) else {
                return true;
            };
            removed.push(Removal {
                rule,
                place: question.place.as_ref().map(ToString::to_string),
                passage: Some(passage.id.clone()),
                question: Some(question.id.clone()),
                reason,
                amount: Amount {
                    passages: 0,
                    questions: 1,
                },
            });
            false
        });
    }

    fn fault(&self, question: &Question) -> Option<(Rule, String)> {
        let text = &question.text;
        let options = question.options.len();
        let figure = rules::figure_in_question(text).or_else(|| {
            question
                .options
                .iter()
                .find_map(|option| rules::figure_in_passage(option))
        });
        let faults = [
            (options != self.options).then(|| (Rule::Options, format!("it has {options} options"))),
            figure.map(|words| (Rule::Figures, format!("it says {words:?}: {text}"))),
            rules::mentions_underlining(text).then(|| (Rule::Underlined, text.clone())),
        ];
        faults
            .into_iter()
            .flatten()
            .find(|(rule, _)| self.uses(*rule))
    }

    /// A small set still gives a passage to each split, if it has one for each.
    fn shares_of(&self, passages: usize) -> Shares {
        let raised = |share: Option<Fraction>| {
            let wanted = share.filter(|share| share.get() > 0.0 && passages >= Split::ALL.len());
            wanted.map(|share| Fraction::new(share.get().max(1.0 / passages as f64)))
        };
        Shares {
            dev: raised(self.shares.dev),
            test: raised(self.shares.test),
        }
    }

    /// Each level by itself, so that all have the same shares.
    fn split(&self, passages: Vec<Passage>) -> Result<Vec<Passage>> {
        let mut levels = group_by(passages, |passage| passage.level.clone());
        for (level, passages) in &mut levels {
            if self.resplit
                || passages
                    .iter()
                    .all(|passage| matches!(passage.split, None | Some(Split::Train)))
            {
                passages.iter_mut().for_each(|passage| passage.split = None);
                let name = level.as_deref().unwrap_or("input");
                let seed = Seed::new(self.seed).of("split");
                let shares = self.shares_of(passages.len());
                splitting::take_shares(name, passages, &shares, seed).map_err(
                    |(split, problem)| {
                        problem.hint(format!("change `--{split}`; 0 makes no such split"))
                    },
                )?;
            }
        }
        let mut passages: Vec<_> = levels.into_values().flatten().collect();
        make_ids_unique(&mut passages);
        Ok(passages)
    }
}

/// A copy in test is kept before one in dev, and that before one in train, so that results stay comparable.
fn remove_duplicates(passages: &mut Vec<Passage>, removed: &mut Vec<Removal>) {
    let signatures: Vec<_> = passages.par_iter().map(Passage::signature).collect();
    let mut kept = HashMap::new();
    for (index, signature) in signatures.iter().enumerate() {
        let best = kept.entry(signature).or_insert(index);
        let merit = |at: usize| (passages[at].split, passages[at].questions.len());
        if merit(index) > merit(*best) {
            *best = index;
        }
    }
    for (index, signature) in signatures
        .iter()
        .enumerate()
        .filter(|&(index, signature)| kept[signature] != index)
    {
        let reason = format!("it repeats `{}`", passages[kept[signature]].id);
        removed.push(Removal::for_passage(
            Rule::Duplicates,
            &passages[index],
            reason,
        ));
    }
    let mut stays = signatures
        .iter()
        .enumerate()
        .map(|(index, signature)| kept[signature] == index);
    passages.retain(|_| stays.next() == Some(true));
}

/// Ids that were unique within their old split or input may meet in a new one.
fn make_ids_unique(passages: &mut [Passage]) {
    let mut taken = HashMap::<_, (HashSet<String>, usize)>::new();
    let mut claim = |scope, id: &mut String| {
        let (taken, renamed) = taken.entry(scope).or_default();
        while !taken.insert(id.clone()) {
            *renamed += 1;
            *id = format!("{id}~{renamed}");
        }
    };
    for passage in passages {
        passage.split = passage.split.or(Some(Split::Train));
        claim((passage.split, "passage"), &mut passage.id);
        passage
            .questions
            .iter_mut()
            .for_each(|question| claim((passage.split, "question"), &mut question.id));
    }
}

impl Removal {
    fn for_passage(rule: Rule, passage: &Passage, reason: String) -> Self {
        let place = passage
            .questions
            .first()
            .and_then(|question| question.place.as_ref())
            .map(ToString::to_string);
        Self {
            rule,
            place,
            passage: Some(passage.id.clone()),
            question: None,
            reason,
            amount: Amount::count([passage]),
        }
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
