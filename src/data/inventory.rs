//! Digests of a set's questions, which tell how two versions of it differ.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Cache, Example, Set, Split};
use crate::Seed;

const CACHE_KEY: &str = "inventory of training questions";

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Digest {
    /// Its passage, text, options and key.
    whole: u64,
    /// Its id and tags, which a curriculum may go by.
    names: u64,
    /// What an edit may leave as it was: the question with its options, and its passage or else its id.
    parts: [u64; 2],
}

impl Digest {
    /// By which to know it in another version, the surest first.
    fn clues(self) -> [u64; 3] {
        [self.whole, self.parts[0], self.parts[1]]
    }
}

/// By split.
pub(crate) struct Inventory(BTreeMap<Split, Vec<Digest>>);

/// What became of a question, as seen from one split.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Edited,
    Renamed,
    CameFrom(Split),
    WentTo(Split),
    Added,
    Removed,
}

pub(crate) struct SplitChange {
    pub split: Split,
    pub questions: usize,
    fates: BTreeMap<Fate, usize>,
}

impl Inventory {
    pub fn new(set: &Set, splits: &[Split]) -> Self {
        let of_split = |&split| (split, digests(set.split(split)));
        Self(splits.iter().map(of_split).collect())
    }

    /// A store keeps the text of dev and test questions alone, so the rest is remembered in its cache.
    pub fn remember(set: &Set, cache: &Cache) {
        let _ = cache.get_or_make(set, &CACHE_KEY, || Ok(digests(set.split(Split::Train))));
    }

    /// Adds the training questions of the set that had these hashes. Returns whether they were remembered.
    pub fn recall(&mut self, cache: &Cache, evaluated: &str, fingerprint: &str) -> bool {
        let recalled = cache.get_by_hashes(evaluated, fingerprint, &CACHE_KEY);
        self.0.extend(recalled.map(|train| (Split::Train, train)));
        self.0.contains_key(&Split::Train)
    }

    /// For each of its splits in which the set now has other questions.
    pub fn changes_in(&self, set: &Set) -> Vec<SplitChange> {
        let now = Self::new(set, &Vec::from_iter(self.0.keys().copied()));
        let mut left: Vec<_> = self.beyond(&now).into_iter().map(Some).collect();
        let mut by_part = HashMap::<_, Vec<_>>::new();
        for (index, (_, digest)) in left.iter().flatten().enumerate() {
            for part in digest.clues() {
                by_part.entry(part).or_default().push(index);
            }
        }
        let mut fates = BTreeMap::<Split, BTreeMap<Fate, usize>>::new();
        let mut count = |split, fate| {
            *fates.entry(split).or_default().entry(fate).or_default() += 1;
        };
        for (split, digest) in now.beyond(self) {
            let mut take_match = |part| {
                let candidates = by_part.get_mut(&part)?;
                std::iter::from_fn(|| candidates.pop()).find_map(|index| left[index].take())
            };
            let Some((before, old)) = digest.clues().into_iter().find_map(&mut take_match) else {
                count(split, Fate::Added);
                continue;
            };
            if old.whole != digest.whole {
                count(split, Fate::Edited);
            } else if before == split {
                count(split, Fate::Renamed);
            }
            if before != split {
                count(split, Fate::CameFrom(before));
                count(before, Fate::WentTo(split));
            }
        }
        for (split, _) in left.into_iter().flatten() {
            count(split, Fate::Removed);
        }
        let change = |(split, fates)| SplitChange {
            split,
            questions: set.split(split).len(),
            fates,
        };
        fates.into_iter().map(change).collect()
    }

    /// Its questions that the other lacks in the same split.
    fn beyond(&self, other: &Self) -> Vec<(Split, Digest)> {
        let mut unmatched = HashMap::<_, usize>::new();
        for (split, digest) in other.all() {
            *unmatched
                .entry((split, digest.whole, digest.names))
                .or_default() += 1;
        }
        let is_lacking = |(split, digest): &(Split, Digest)| {
            let copies = unmatched
                .entry((*split, digest.whole, digest.names))
                .or_default();
            std::mem::replace(copies, copies.saturating_sub(1)) == 0
        };
        self.all().filter(is_lacking).collect()
    }

    fn all(&self) -> impl Iterator<Item = (Split, Digest)> {
        let splits = self.0.iter();
        splits.flat_map(|(&split, digests)| digests.iter().map(move |&digest| (split, digest)))
    }
}

fn digests(examples: &[Example]) -> Vec<Digest> {
    let root = Seed::new(0);
    let mut digests = Vec::new();
    for examples in Example::by_passage(examples) {
        let text = &examples[0].passage().text;
        let passage = root.of(text);
        for question in examples.iter().map(Example::question) {
            // A shuffle changes no question.
            let mut options = Vec::from_iter(&question.options);
            options.sort_unstable();
            let options = options.into_iter();
            let asked = options.fold(root.of(&question.text), |seed, option| seed.of(option));
            let key = question.label.map_or("", |label| &question.options[label]);
            let anchor = match text.is_empty() {
                true => root.of(&question.id),
                false => passage,
            };
            let tags = question.tags.iter();
            let names = tags.fold(root.of(&question.id), |seed, (tag, value)| {
                seed.of(tag).of(value)
            });
            digests.push(Digest {
                names: names.value(),
                whole: asked.of(key).value() ^ passage.value(),
                parts: [asked.value(), anchor.value()],
            });
        }
    }
    digests
}

/// `4 edited, 2 moved to test`.
impl fmt::Display for SplitChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(fate, count): (&Fate, &usize)| match fate {
            Fate::Edited => format!("{count} edited"),
            Fate::Renamed => format!("{count} with another id or tag"),
            Fate::CameFrom(split) => format!("{count} moved in from {split}"),
            Fate::WentTo(split) => format!("{count} moved to {split}"),
            Fate::Added => format!("{count} added"),
            Fate::Removed => format!("{count} removed"),
        };
        f.write_str(&Vec::from_iter(self.fates.iter().map(describe)).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Passage, Remarks, Sampling};

    /// Each is a passage's text, its split, and its one question.
    fn set(rows: &[(&str, Split, &str)]) -> Set {
        let passage = |(index, &(text, split, question)): (usize, &(&str, Split, &str))| {
            let mut passage = Passage::new(index.to_string(), text, Some(split));
            passage.ask(question, vec!["yes".into(), "no".into()], Some(0));
            passage
        };
        let passages = rows.iter().enumerate().map(passage).collect();
        Set::new(
            "own",
            passages,
            &Sampling::default(),
            &mut Remarks::default(),
        )
        .unwrap()
    }

    #[test]
    fn edits_and_moves_are_told_from_questions_that_come_and_go() {
        use Split::{Test, Train};
        let before = set(&[
            ("same", Train, "same?"),
            ("tpyo", Train, "who?"),
            ("text", Train, "whre?"),
            ("mvoed", Train, "why?"),
            ("old", Test, "when?"),
        ]);
        let after = set(&[
            ("same", Train, "same?"),
            ("typo", Train, "who?"),
            ("text", Train, "where?"),
            ("moved", Test, "why?"),
            ("new", Test, "how?"),
        ]);
        let inventory = Inventory::new(&before, &Split::ALL);
        let changes = inventory.changes_in(&after);
        assert_eq!(
            Vec::from_iter(changes.iter().map(|own| format!("{}: {own}", own.split))),
            [
                "train: 2 edited, 1 moved to test",
                "test: 1 edited, 1 moved in from train, 1 added, 1 removed"
            ]
        );
        let swapped = set(&[("a", Train, "who?"), ("b", Train, "why?")]);
        let inventory_of_swapped = Inventory::new(&swapped, &Split::ALL);
        let changes =
            inventory_of_swapped.changes_in(&set(&[("b", Train, "why?"), ("a", Train, "who?")]));
        assert_eq!(changes[0].to_string(), "2 with another id or tag");
        assert!(inventory.changes_in(&before.shuffled(1)).is_empty());
    }
}
