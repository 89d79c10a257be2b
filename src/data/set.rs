//! A source's passages, split and sampled as the spec asks.

use std::collections::HashSet;

use super::{Example, Passage, Split};
use crate::error::Problems;
use crate::spec::{Sampling, Splitting};
use crate::{Problem, Result, Seed, fingerprint};

/// The questions of one `[data.NAME]`.
#[derive(Debug)]
pub(crate) struct Set {
    splits: [Vec<Example>; 3],
    /// The hash of every question that was kept.
    pub fingerprint: String,
    /// The hash of the dev and test questions alone.
    pub evaluated: String,
}

impl Set {
    pub fn new(name: &str, mut passages: Vec<Passage>, sampling: &Sampling) -> Result<Self> {
        passages.retain(|passage| !passage.questions.is_empty());
        if passages.is_empty() {
            return Err(Problem::new(format!("the set `{name}` has no questions")).into());
        }
        let seed = Seed::new(sampling.sample_seed);
        assign_splits(name, &mut passages, sampling.split.as_ref(), seed.of("split"))?;
        let mut problems = Problems::default();
        let splits = Split::ALL.map(|split| {
            let mut kept: Vec<_> = passages.extract_if(.., |passage| passage.split == Some(split)).collect();
            check_questions(name, split, &kept, &mut problems);
            if let Some(limit) = sampling.limit.of(split) {
                sample(&mut kept, limit, seed.of("limit"));
            }
            kept
        });
        problems.check()?;
        let evaluated = fingerprint::of(&&splits[1..]);
        Ok(Self {
            fingerprint: fingerprint::of(&(&splits[0], &evaluated)),
            evaluated,
            splits: splits.map(Example::all_of),
        })
    }

    pub fn split(&self, split: Split) -> &[Example] {
        &self.splits[split as usize]
    }
}

fn assign_splits(name: &str, passages: &mut Vec<Passage>, splitting: Option<&Splitting>, seed: Seed) -> Result<()> {
    let present: HashSet<_> = passages.iter().map(|passage| passage.split).collect();
    match splitting {
        None if present.contains(&None) => {
            let hint = "add `split = { dev = 0.1, test = 0.1 }`, or `split = \"test\"` to evaluate on it alone";
            return Err(Problem::new(format!("the set `{name}` has no splits of its own")).hint(hint).into());
        }
        None => {}
        Some(&Splitting::Whole(split)) if present.contains(&Some(split)) => {
            passages.retain(|passage| passage.split == Some(split));
        }
        Some(&Splitting::Whole(split)) => passages.iter_mut().for_each(|passage| passage.split = Some(split)),
        Some(Splitting::Shares(shares)) => {
            passages.iter_mut().for_each(|passage| passage.split = passage.split.or(Some(Split::Train)));
            let mut order = drawn_order(passages, seed);
            order.retain(|&index| passages[index].split == Some(Split::Train));
            let (count, mut taken, mut start) = (order.len(), 0.0, 0);
            // Test first, so that changing the dev share leaves the test questions as they are.
            for (split, share) in [(Split::Test, shares.test), (Split::Dev, shares.dev)] {
                let Some(share) = share.map(|share| share.get()).filter(|&share| share > 0.0) else { continue };
                taken += share;
                let end = (taken * count as f64).round() as usize;
                let fault = if present.contains(&Some(split)) {
                    format!("the set `{name}` has a {split} split of its own")
                } else if taken > 1.0 + 1e-9 {
                    format!("the shares of the set `{name}` add up to more than 1")
                } else if end == start {
                    format!("a {split} share of {share} of the {count} passages of `{name}` is empty")
                } else {
                    order[start..end].iter().for_each(|&index| passages[index].split = Some(split));
                    start = end;
                    continue;
                };
                return Err(Problem::new(fault).hint(format!("change or remove `split.{split}`")).into());
            }
        }
    }
    Ok(())
}

/// A random order that depends on the passages' ids, and not on the order that they were read in.
fn drawn_order(passages: &[Passage], seed: Seed) -> Vec<usize> {
    let mut order: Vec<_> = (0..passages.len()).collect();
    order.sort_by_cached_key(|&index| seed.of(&passages[index].id).value());
    order
}

/// Takes whole passages until the limit, so that a smaller sample lies within a larger one.
fn sample(passages: &mut Vec<Passage>, limit: usize, seed: Seed) {
    let mut room = limit;
    for index in drawn_order(passages, seed) {
        passages[index].questions.truncate(room);
        room -= passages[index].questions.len();
    }
    passages.retain(|passage| !passage.questions.is_empty());
}

/// What training relies on, whichever source the questions came from.
fn check_questions(name: &str, split: Split, passages: &[Passage], problems: &mut Problems) {
    let mut ids = HashSet::new();
    for question in passages.iter().flat_map(|passage| &passage.questions) {
        let fault = match question.label {
            _ if !ids.insert(&question.id) => "has the id of another",
            _ if question.options.len() < 2 => "has fewer than two options",
            Some(label) if label >= question.options.len() => "has an answer outside its options",
            None if split != Split::Test => "has no answer, which only a test question may lack",
            _ => continue,
        };
        problems.push(Problem::new(format!("the {split} question `{}` of `{name}` {fault}", question.id)));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(sampling: serde_json::Value, split: Option<Split>) -> Result<Set> {
        let passage = |index| {
            let mut passage = Passage::new(format!("p{index}"), "text", split);
            for _ in 0..3 {
                passage.ask("why?", vec!["a".into(), "b".into()], Some(0));
            }
            passage
        };
        Set::new("exam", (0..50).map(passage).collect(), &serde_json::from_value(sampling).unwrap())
    }

    fn ids(set: &Set, split: Split) -> HashSet<String> {
        set.split(split).iter().map(|example| example.question().id.clone()).collect()
    }

    #[test]
    fn a_smaller_sample_lies_within_a_larger_one() {
        let sample =
            |limit: usize| ids(&set(json!({ "limit": { "train": limit } }), Some(Split::Train)).unwrap(), Split::Train);
        assert_eq!([sample(10).len(), sample(41).len(), sample(999).len()], [10, 41, 150]);
        assert!(sample(10).is_subset(&sample(41)));
    }

    #[test]
    fn shares_never_part_a_passage_and_test_ignores_the_dev_share() {
        let split = |dev: f64| set(json!({ "split": { "dev": dev, "test": 0.4 } }), None).unwrap();
        let (small, large) = (split(0.1), split(0.2));
        assert_eq!(Split::ALL.map(|split| large.split(split).len()), [60, 30, 60]);
        assert!(Example::by_passage(large.split(Split::Dev)).all(|questions| questions.len() == 3));
        assert_eq!(ids(&small, Split::Test), ids(&large, Split::Test));
        assert_ne!(small.fingerprint, large.fingerprint);
    }

    #[test]
    fn splits_that_cannot_be_made_are_refused() {
        let message = |sampling, split| set(sampling, split).unwrap_err().to_string();
        assert!(message(json!({}), None).contains("no splits of its own"));
        assert!(message(json!({ "split": { "dev": 0.7, "test": 0.7 } }), None).contains("more than 1"));
        assert!(message(json!({ "split": { "dev": 0.001 } }), None).contains("is empty"));
        assert!(message(json!({ "split": { "dev": 0.1 } }), Some(Split::Dev)).contains("of its own"));
    }
}
