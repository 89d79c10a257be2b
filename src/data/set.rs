//! A source's passages, split and sampled as the spec asks.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rayon::prelude::*;

use super::copies::question_signatures;
use super::{
    Example, Passage, Question, Remarks, Sampling, Split, Splitting, favoured_position, ids,
    option_order, shot_pool, splitting,
};
use crate::base::error::Problems;
use crate::base::fingerprint;
use crate::{Problem, Result, Seed};

const HASHED_AT_ONCE: usize = 256;

/// An arm's sets, by name.
pub(crate) type Sets = IndexMap<String, Arc<Set>>;

/// The questions of one `[data.NAME]`.
#[derive(Clone, Debug)]
pub(crate) struct Set {
    splits: [Vec<Example>; 3],
    /// The hash of every question that was kept.
    pub fingerprint: String,
    /// The hash of the dev and test questions alone.
    pub evaluated: String,
    contents: [OnceLock<String>; 3],
    signatures: [OnceLock<Vec<u64>>; 3],
}

impl Set {
    /// `remarks` are those of the source. They gain the questions that cannot be used, and are then settled.
    pub fn new(
        name: &str,
        mut passages: Vec<Passage>,
        sampling: &Sampling,
        remarks: &mut Remarks,
    ) -> Result<Self> {
        let seed = Seed::new(sampling.sample_seed);
        let switch = format!("`drop_bad = true` in [data.{name}]");
        passages.retain(|passage| !passage.questions.is_empty());
        let levels: Vec<_> = passages
            .iter()
            .map(|passage| passage.level.clone().unwrap_or_default())
            .collect();
        ids::disambiguate(&mut passages, &levels, false);
        if sampling.resplit {
            let splits = passages
                .iter_mut()
                .map(|passage| passage.split.take().unwrap_or(Split::Train).to_string());
            let splits: Vec<_> = splits.collect();
            ids::disambiguate(&mut passages, &splits, false);
        }
        // So the order of rows or files changes no result. By length first, so that 2 comes before 10.
        passages.sort_by(|a, b| (a.id.len(), &a.id).cmp(&(b.id.len(), &b.id)));
        let assigned = assign_splits(
            name,
            &mut passages,
            sampling.split.as_ref(),
            seed.of("split"),
        );
        let checked = assigned.and_then(|()| {
            Split::ALL
                .into_iter()
                .try_for_each(|split| check_questions(name, split, &mut passages, remarks))
        });
        let mut problems = Problems::default();
        problems.keep(remarks.settle(sampling.drop_bad, &switch));
        // A set that is empty for its bad records needs no second explanation.
        if problems.is_empty() || !passages.is_empty() {
            problems.keep(checked);
        }
        problems.check()?;
        let mut splits = by_split(passages);
        for (split, kept) in Split::ALL.into_iter().zip(&mut splits) {
            if let Some(limit) = sampling.limit.get(split) {
                sample(kept, limit, seed.of("limit"));
            }
            kept.retain(|passage| !passage.questions.is_empty());
        }
        if let Some(size) = sampling.shot_pool {
            shot_pool::lend(name, &mut splits, size.get(), seed.of("shot pool"))?;
        }
        Ok(Self::from_splits(splits))
    }

    /// The split that a `shot_pool` is taken from.
    pub fn lending_split(&self) -> Split {
        shot_pool::lender(&self.splits)
    }

    /// The dev and test questions that a store holds under this hash.
    pub fn stored(hash: &str, passages: Vec<Passage>) -> Self {
        Self {
            evaluated: hash.to_owned(),
            ..Self::from_splits(by_split(passages))
        }
    }

    /// Passages of the training split don't count.
    pub fn hash_of_evaluated<'a>(
        passages: impl IntoIterator<Item = &'a Passage> + Clone,
    ) -> String {
        let within = |split| {
            Vec::from_iter(
                passages
                    .clone()
                    .into_iter()
                    .filter(|passage| passage.split == Some(split)),
            )
        };
        fingerprint::hash(&[within(Split::Dev), within(Split::Test)])
    }

    /// The passages have their options in the source's order.
    fn from_splits(splits: [Vec<Passage>; 3]) -> Self {
        let evaluated = Self::hash_of_evaluated(splits.iter().flatten());
        let training_parts: Vec<_> = splits[0]
            .par_chunks(HASHED_AT_ONCE)
            .map(|part| fingerprint::hash(&part))
            .collect();
        Self {
            fingerprint: fingerprint::hash(&(&training_parts, &evaluated)),
            evaluated,
            contents: Default::default(),
            signatures: Default::default(),
            splits: splits.map(|passages| {
                Example::from_passages(passages.into_iter().map(Passage::toggle_order))
            }),
        }
    }

    /// The hash of what a split can do to a model's weights. A curriculum may go by ids and tags, and an accuracy
    /// does not.
    pub fn content(&self, split: Split) -> &str {
        let of_passage = |passage: &&Passage| {
            let questions: Vec<_> = passage
                .questions
                .iter()
                .map(|asked| (&asked.text, &asked.options, asked.label))
                .collect();
            let names = passage
                .questions
                .iter()
                .map(|asked| (&asked.id, &asked.tags));
            let names = (split == Split::Train).then(|| (&passage.id, names.collect::<Vec<_>>()));
            fingerprint::hash(&(&passage.text, questions, names))
        };
        let hash = || {
            fingerprint::hash(
                &self
                    .passages(split)
                    .par_iter()
                    .map(of_passage)
                    .collect::<Vec<_>>(),
            )
        };
        self.contents[split as usize].get_or_init(hash)
    }

    pub fn split(&self, split: Split) -> &[Example] {
        &self.splits[split as usize]
    }

    pub fn passages(&self, split: Split) -> Vec<&Passage> {
        Example::by_passage(self.split(split))
            .map(|examples| examples[0].passage())
            .collect()
    }

    /// With their options in the source's order, as they are stored.
    pub fn source_passages(&self, split: Split) -> Vec<Passage> {
        self.passages(split)
            .into_par_iter()
            .map(|passage| passage.clone().toggle_order())
            .collect()
    }

    /// For each question of a split, what its exact copies have too.
    pub fn signatures(&self, split: Split) -> &[u64] {
        self.signatures[split as usize].get_or_init(|| question_signatures(self.split(split)))
    }

    /// Without some questions of a split.
    pub fn without(
        self: &Arc<Self>,
        split: Split,
        is_unwanted: impl Fn(&Example) -> bool,
    ) -> Arc<Self> {
        let unwanted = self
            .split(split)
            .iter()
            .filter(|example| is_unwanted(example));
        let ids: HashSet<_> = unwanted.map(|example| &example.question().id).collect();
        if ids.is_empty() {
            return self.clone();
        }
        let mut splits = Split::ALL.map(|split| self.source_passages(split));
        splits[split as usize].retain_mut(|passage| {
            passage
                .questions
                .retain(|question| !ids.contains(&question.id));
            !passage.questions.is_empty()
        });
        Self::from_splits(splits).into()
    }

    /// The splits whose answers favour a position, that position, and its share of them.
    pub fn favoured_position(&self) -> Option<(Option<Split>, usize, f64)> {
        let within = |split: Option<Split>| {
            let splits = Split::ALL
                .into_iter()
                .filter(|own| split.is_none_or(|split| split == *own));
            let (position, share) = favoured_position(
                splits
                    .flat_map(|own| self.split(own))
                    .map(Example::question),
            )?;
            Some((split, position, share))
        };
        [None]
            .into_iter()
            .chain(Split::ALL.map(Some))
            .find_map(within)
    }

    /// The same questions, shown with their options in a random order.
    pub fn shuffled(&self, sample_seed: u64) -> Self {
        let mut splits = Split::ALL.map(|split| self.source_passages(split));
        let seed = Seed::new(sample_seed).of("options");
        splits
            .par_iter_mut()
            .flatten()
            .for_each(|passage| option_order::draw_orders(passage, seed));
        Self::from_splits(splits)
    }
}

fn by_split(mut passages: Vec<Passage>) -> [Vec<Passage>; 3] {
    Split::ALL.map(|split| {
        passages
            .extract_if(.., |passage| passage.split == Some(split))
            .collect()
    })
}

fn assign_splits(
    name: &str,
    passages: &mut Vec<Passage>,
    splitting: Option<&Splitting>,
    seed: Seed,
) -> Result<()> {
    let present: HashSet<_> = passages.iter().map(|passage| passage.split).collect();
    match splitting {
        _ if passages.is_empty() => {
            return Err(Problem::new(format!("the set `{name}` has no questions")).into());
        }
        None if present.contains(&None) => {
            let hint = "add `split = { dev = 0.1, test = 0.1 }`, or `split = \"test\"` to evaluate on it alone";
            return Err(
                Problem::new(format!("the set `{name}` has no splits of its own"))
                    .hint(hint)
                    .into(),
            );
        }
        None => {}
        Some(&Splitting::Whole(split)) if present.contains(&Some(split)) => {
            passages.retain(|passage| passage.split == Some(split));
        }
        Some(&Splitting::Whole(split)) => passages
            .iter_mut()
            .for_each(|passage| passage.split = Some(split)),
        Some(Splitting::Shares(shares)) => splitting::take_shares(name, passages, shares, seed)
            .map_err(|(split, problem)| {
                let anew = if present.contains(&Some(split)) {
                    ", or split it anew with `resplit = true`"
                } else {
                    ""
                };
                problem.hint(format!("change or remove `split.{split}`{anew}"))
            })?,
    }
    Ok(())
}

/// Takes whole passages until the limit, so that a smaller sample lies within a larger one.
fn sample(passages: &mut [Passage], limit: usize, seed: Seed) {
    // The order depends on the passages' ids, and not on the order that they were read in.
    let mut drawn: Vec<_> = passages.iter_mut().collect();
    drawn.sort_by_cached_key(|passage| seed.of(&passage.id).value());
    let mut room = limit;
    for passage in drawn {
        passage.questions.truncate(room);
        room -= passage.questions.len();
    }
}

/// What training relies on, whichever source the questions came from.
fn check_questions(
    name: &str,
    split: Split,
    passages: &mut [Passage],
    remarks: &mut Remarks,
) -> Result<()> {
    let mut passages: Vec<_> = passages
        .iter_mut()
        .filter(|passage| passage.split == Some(split))
        .collect();
    let is_labelled = passages
        .iter()
        .flat_map(|passage| &passage.questions)
        .any(|question| question.label.is_some());
    if split != Split::Test && !passages.is_empty() && !is_labelled {
        let problem = Problem::new(format!(
            "no {split} question of `{name}` has an answer, which only a test question may lack"
        ));
        return Err(problem
            .hint("in a table, name the column with `columns.answer`; or set `split = \"test\"`")
            .into());
    }
    let mut ids = HashSet::new();
    let mut is_sound = |question: &Question| {
        let fault = match question.fault() {
            _ if !ids.insert(question.id.clone()) => "has the id of another",
            Some(fault) => fault,
            None if question.label.is_none() && split != Split::Test => {
                "has no answer, which only a test question may lack"
            }
            _ => return true,
        };
        let place = question.place.as_ref().map(ToString::to_string);
        remarks.reject(Problem {
            place,
            ..Problem::new(format!(
                "the {split} question `{}` of `{name}` {fault}",
                question.id
            ))
        });
        false
    };
    passages
        .iter_mut()
        .for_each(|passage| passage.questions.retain(&mut is_sound));
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sampled(passages: impl Iterator<Item = Passage>, sampling: Value) -> Result<Set> {
        Set::new(
            "exam",
            passages.collect(),
            &serde_json::from_value(sampling).unwrap(),
            &mut Remarks::default(),
        )
    }

    fn set(sampling: Value, split: Option<Split>) -> Result<Set> {
        let passage = |index| {
            let mut passage = Passage::new(format!("p{index}"), format!("text {index}"), split);
            for _ in 0..3 {
                passage.ask("why?", vec!["a".into(), "b".into()], Some(0));
            }
            passage
        };
        sampled((0..50).map(passage), sampling)
    }

    fn ids(set: &Set, split: Split) -> HashSet<String> {
        set.split(split)
            .iter()
            .map(|example| example.question().id.clone())
            .collect()
    }

    #[test]
    fn a_smaller_sample_lies_within_a_larger_one() {
        let sample = |limit: usize| {
            ids(
                &set(json!({ "limit": { "train": limit } }), Some(Split::Train)).unwrap(),
                Split::Train,
            )
        };
        assert_eq!(
            [sample(10).len(), sample(41).len(), sample(999).len()],
            [10, 41, 150]
        );
        assert!(sample(10).is_subset(&sample(41)));
    }

    #[test]
    fn shares_never_part_a_passage_and_test_ignores_the_dev_share() {
        let split = |dev: f64| set(json!({ "split": { "dev": dev, "test": 0.4 } }), None).unwrap();
        let small = split(0.1);
        let large = split(0.2);
        assert_eq!(
            Split::ALL.map(|split| large.split(split).len()),
            [60, 30, 60]
        );
        assert!(Example::by_passage(large.split(Split::Dev)).all(|questions| questions.len() == 3));
        assert_eq!(ids(&small, Split::Test), ids(&large, Split::Test));
        assert_ne!(small.fingerprint, large.fingerprint);
    }

    #[test]
    fn shares_part_neither_copies_nor_chains_of_groups() {
        // Each four are held together: 0 and 1 by their text, 1 and 2 by a group, 2 and 3 by another.
        let passage = |index: usize| {
            let four = index / 4;
            let place = index % 4;
            let mut passage = Passage::new(
                index.to_string(),
                format!("{} {four}", ["Text", "text", "b", "c"][place]),
                None,
            );
            passage.groups.extend(
                ["", "x", "xy", "y"][place]
                    .chars()
                    .map(|group| format!("{group}{four}")),
            );
            passage.ask("why?", vec!["a".into(), "b".into()], Some(0));
            passage
        };
        let set = sampled(
            (0..80).map(passage),
            json!({ "split": { "dev": 0.2, "test": 0.3 } }),
        )
        .unwrap();
        let fours = |split| {
            set.passages(split)
                .iter()
                .map(|passage| passage.id.parse::<usize>().unwrap() / 4)
                .collect::<HashSet<_>>()
        };
        assert_eq!(
            Split::ALL.map(|split| (set.split(split).len(), fours(split).len())),
            [(40, 10), (16, 4), (24, 6)]
        );
    }

    #[test]
    fn splits_that_cannot_be_made_are_refused() {
        let message = |sampling, split| set(sampling, split).unwrap_err().to_string();
        assert!(message(json!({}), None).contains("no splits of its own"));
        assert!(
            message(json!({ "split": { "dev": 0.7, "test": 0.7 } }), None).contains("more than 1")
        );
        assert!(message(json!({ "split": { "dev": 0.001 } }), None).contains("is empty"));
        assert!(
            message(json!({ "split": { "dev": 0.1 } }), Some(Split::Dev)).contains("of its own")
        );
    }
}
