//! What training passages copy from dev and test, and dev passages from test.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::copies::{Copies, Match, Unit};
use super::{Passage, Split};

/// What one set's training passages copy from one evaluated split.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Leak {
    pub train_set: String,
    pub set: String,
    pub split: Split,
    /// All that the split holds.
    pub passages: usize,
    pub exact: usize,
    pub near: usize,
    /// Each copied passage, with its closest copy.
    pub copied: Vec<Copied>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Copied {
    pub passage: String,
    pub train_passage: String,
    pub exact: bool,
    /// How much of the shorter one they share.
    pub share: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leakage {
    pub leaks: Vec<Leak>,
    /// By set, the ids of the training questions that copy a dev or a test passage.
    pub training: IndexMap<String, BTreeSet<String>>,
    /// By set, the ids of the dev questions that copy a test passage.
    pub dev: IndexMap<String, BTreeSet<String>>,
}

/// Some passages, all searched at once.
pub(crate) struct Corpus<'a> {
    units: Vec<Unit<'a>>,
    /// Each part's units.
    parts: Vec<Range<usize>>,
    copies: Copies,
}

impl<'a> Corpus<'a> {
    pub fn new(parts: impl IntoIterator<Item = Vec<&'a Passage>>) -> Self {
        let mut units = Vec::new();
        let add = |passages: Vec<&'a Passage>| {
            let start = units.len();
            units.extend(passages.into_iter().flat_map(Passage::units));
            start..units.len()
        };
        let parts = parts.into_iter().map(add).collect();
        Self {
            copies: Copies::find(&units),
            units,
            parts,
        }
    }

    /// The units of one part that have a copy in the others.
    fn matches(
        &self,
        part: usize,
        others: &[usize],
    ) -> impl Iterator<Item = (&Unit<'a>, Match)> + use<'a, '_> {
        let others = others.iter().flat_map(|&other| self.parts[other].clone());
        let matches = self.copies.closest(self.parts[part].clone(), others);
        self.units[self.parts[part].clone()]
            .iter()
            .zip(matches)
            .filter_map(|(unit, found)| Some((unit, found?)))
    }

    /// The ids of their questions.
    pub fn copying(&self, part: usize, others: &[usize]) -> BTreeSet<String> {
        self.matches(part, others)
            .flat_map(|(unit, _)| unit.questions)
            .map(|question| question.id.clone())
            .collect()
    }
}

impl Leakage {
    /// Each set is its name, and its passages in the order of [`Split::ALL`].
    pub fn find<'a>(sets: impl IntoIterator<Item = (&'a str, [Vec<&'a Passage>; 3])>) -> Self {
        let (names, splits): (Vec<_>, Vec<_>) = sets.into_iter().unzip();
        let has = |split: &Split| splits.iter().any(|own| !own[*split as usize].is_empty());
        if Split::ALL.into_iter().filter(has).count() < 2 {
            return Self::default();
        }
        let corpus = Corpus::new(splits.into_iter().flatten());
        let part = |set: usize, split: Split| set * Split::ALL.len() + split as usize;
        let evaluated: Vec<_> = (0..names.len())
            .flat_map(|set| [(set, Split::Dev), (set, Split::Test)])
            .collect();
        let held_out: Vec<_> = evaluated
            .iter()
            .map(|&(set, split)| part(set, split))
            .collect();
        let tests: Vec<_> = (0..names.len()).map(|set| part(set, Split::Test)).collect();

        let mut leakage = Self::default();
        for (own, &name) in names.iter().enumerate() {
            leakage.training.insert(
                name.to_owned(),
                corpus.copying(part(own, Split::Train), &held_out),
            );
            leakage.dev.insert(
                name.to_owned(),
                corpus.copying(part(own, Split::Dev), &tests),
            );
            for &(set, split) in &evaluated {
                let copied = corpus
                    .matches(part(set, split), &[part(own, Split::Train)])
                    .map(|(unit, found)| Copied {
                        passage: unit.id().to_owned(),
                        train_passage: corpus.units[found.unit].id().to_owned(),
                        exact: found.is_exact,
                        share: found.share,
                    })
                    .collect::<Vec<_>>();
                let exact = copied.iter().filter(|copied| copied.exact).count();
                leakage.leaks.extend((!copied.is_empty()).then(|| Leak {
                    train_set: name.to_owned(),
                    set: names[set].to_owned(),
                    split,
                    passages: corpus.parts[part(set, split)].len(),
                    exact,
                    near: copied.len() - exact,
                    copied,
                }));
            }
        }
        leakage
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            train_set,
            set,
            split,
            passages,
            exact,
            near,
            ..
        } = self;
        let count = exact + near;
        let percent = 100.0 * count as f64 / *passages as f64;
        write!(
            f,
            "{train_set} train copies {count} of the {passages} passages of {set} {split} ({percent:.1}%: {exact} exactly, {near} nearly)"
        )
    }
}
