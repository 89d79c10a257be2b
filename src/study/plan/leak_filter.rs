//! An arm's sets as it may use them: without copies of what is tested, and shuffled where it must be.
//!
//! Each result is worked out once for all the arms that share it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::base::fingerprint;
use crate::data::leakage::{Corpus, Leak, Leakage};
use crate::data::{Cache, Passage, Set, Sets, Split};
use crate::encode::Shot;
use crate::train::Repeats;

/// Each set's name and hash.
type Key = Vec<(String, String)>;

pub(crate) struct LeakFilter {
    cache: Cache,
    filtered: HashMap<Key, Arc<FilteredSets>>,
    unsaved: Vec<(Sets, Leakage)>,
    /// By the set's hash, and the seed.
    shuffled: HashMap<(String, u64), Arc<Set>>,
    copied_shots: HashMap<(Key, String), Option<usize>>,
    repeats: HashMap<Key, Arc<Repeats>>,
}

pub(crate) struct FilteredSets {
    pub leaks: Vec<Leak>,
    /// Without the dev questions that copy a test passage.
    pub sets: Sets,
    /// Also without the training questions that copy a dev or a test passage.
    pub sealed: Sets,
}

/// `ids` has the questions to leave out, by set.
fn without(sets: &Sets, split: Split, ids: &IndexMap<String, BTreeSet<String>>) -> Sets {
    let mut rest = sets.clone();
    for (name, set) in &mut rest {
        *set = set.without(split, |example| {
            ids.get(name)
                .is_some_and(|ids| ids.contains(&example.question().id))
        });
    }
    rest
}

fn key(sets: &Sets) -> Key {
    sets.iter()
        .map(|(name, set)| (name.clone(), set.fingerprint.clone()))
        .collect()
}

impl LeakFilter {
    pub fn new(cache: Cache) -> Self {
        Self {
            cache,
            filtered: HashMap::new(),
            unsaved: Vec::new(),
            shuffled: HashMap::new(),
            copied_shots: HashMap::new(),
            repeats: HashMap::new(),
        }
    }

    /// There must be a set.
    pub fn apply(&mut self, sets: &Sets) -> Arc<FilteredSets> {
        let filtered = self.filtered.entry(key(sets)).or_insert_with_key(|key| {
            let passages = sets
                .iter()
                .map(|(name, set)| (name.as_str(), Split::ALL.map(|split| set.passages(split))));
            let stored = self.cache.get(&sets[0], &("leaks", key));
            let is_new = stored.is_none();
            let found = stored.unwrap_or_else(|| Leakage::find(passages));
            let rest = without(sets, Split::Dev, &found.dev);
            let sealed = without(&rest, Split::Train, &found.training);
            let filtered = FilteredSets {
                sealed,
                sets: rest,
                leaks: found.leaks.clone(),
            };
            self.unsaved.extend(is_new.then(|| (sets.clone(), found)));
            filtered.into()
        });
        filtered.clone()
    }

    /// A spec that is refused writes nothing, so this waits until it is known to be sound.
    pub fn save(&mut self) {
        for (sets, found) in self.unsaved.drain(..) {
            self.cache.put(&sets[0], &("leaks", key(&sets)), &found);
        }
    }

    pub fn shuffled(&mut self, set: &Set, seed: u64) -> Arc<Set> {
        self.shuffled
            .entry((set.fingerprint.clone(), seed))
            .or_insert_with(|| set.shuffled(seed).into())
            .clone()
    }

    /// The first shot that copies a dev or test passage. The `sealed` sets' own training questions copy none.
    pub fn copied_shot(&mut self, shots: &[Shot], sealed: &Sets) -> Option<usize> {
        let search = || {
            let training = || sealed.values().flat_map(|set| set.split(Split::Train));
            let foreign = shots
                .iter()
                .enumerate()
                .filter(|(_, shot)| !training().any(|example| shot.is(example)));
            let foreign: Vec<_> = foreign
                .map(|(index, shot)| shot.as_passage(index))
                .collect();
            if foreign.is_empty() {
                return None;
            }
            let evaluated = sealed
                .values()
                .flat_map(|set| [Split::Dev, Split::Test].map(|split| set.passages(split)));
            let corpus = Corpus::new([foreign.iter().collect(), evaluated.flatten().collect()]);
            let copies = corpus.copying(0, &[1]);
            let is_copy = |passage: &&Passage| copies.contains(&passage.questions[0].id);
            foreign.iter().find(is_copy)?.id.parse().ok()
        };
        *self
            .copied_shots
            .entry((key(sealed), fingerprint::hash(&shots)))
            .or_insert_with(search)
    }

    /// The dev questions that would count twice in these sets together.
    pub fn dev_repeats(&mut self, sets: &Sets) -> Arc<Repeats> {
        let find = || {
            let mut first_sets = HashMap::new();
            let mut repeats = Repeats::new();
            for (name, set) in sets.iter().filter(|_| sets.len() > 1) {
                for (example, signature) in
                    set.split(Split::Dev).iter().zip(set.signatures(Split::Dev))
                {
                    if *first_sets.entry(signature).or_insert(name) != name {
                        repeats.insert((name.clone(), example.question().id.clone()));
                    }
                }
            }
            repeats.into()
        };
        self.repeats.entry(key(sets)).or_insert_with(find).clone()
    }
}
