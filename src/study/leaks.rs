//! Leakage between the sets of an arm, searched once for all the arms that share them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::data::Cache;
use crate::data::leakage::{self, Index, Leak};
use crate::data::{Set, Sets, Split};

pub(super) struct Leaks {
    cache: Cache,
    /// By the hash of the evaluated questions, and their split.
    indices: HashMap<(String, Split), Index>,
    found: HashMap<Search, Vec<Leak>>,
    sealed: HashMap<Search, Arc<Set>>,
}

/// The name and hash of a training set, followed by those of every evaluated one.
type Search = Vec<(String, String)>;

impl Leaks {
    pub fn new(cache: Cache) -> Self {
        Self { cache, indices: HashMap::new(), found: HashMap::new(), sealed: HashMap::new() }
    }

    /// What the training split of `name` copies from any of the sets.
    pub fn from(&mut self, name: &str, sets: &Sets) -> &[Leak] {
        self.between(name, &sets[name], sets)
    }

    /// As `from`, for a training set that need not be among them.
    pub fn between(&mut self, name: &str, training: &Set, sets: &Sets) -> &[Leak] {
        let (indices, cache) = (&mut self.indices, &self.cache);
        self.found.entry(search(name, training, sets)).or_insert_with_key(|key| {
            // A leak's own serial form leaves its copies out.
            let with_copies = |leak: Leak| (leak.copies.clone(), leak);
            let search = || Ok(find(name, training, sets, indices).into_iter().map(with_copies).collect::<Vec<_>>());
            let found = cache.get_or_make(training, &("leaks", key), search).expect("the search cannot fail");
            found.into_iter().map(|(copies, leak)| Leak { copies, ..leak }).collect()
        })
    }

    /// The sets without their training passages that copy an evaluated one.
    pub fn sealed(&mut self, sets: &Sets) -> Sets {
        let seal = |(name, set): (&String, &Arc<Set>)| {
            let key = search(name, set, sets);
            if !self.sealed.contains_key(&key) {
                let copies: HashSet<_> = self.from(name, sets).iter().flat_map(|leak| &leak.copies).collect();
                let sealed = Arc::new(set.without_training(|passage| copies.contains(&passage.id)));
                self.sealed.insert(key.clone(), sealed);
            }
            (name.clone(), self.sealed[&key].clone())
        };
        sets.iter().map(seal).collect()
    }
}

fn find(name: &str, training: &Set, sets: &Sets, indices: &mut HashMap<(String, Split), Index>) -> Vec<Leak> {
    let splits = || sets.iter().flat_map(|(name, set)| [Split::Dev, Split::Test].map(|split| (name, set, split)));
    for (_, set, split) in splits() {
        indices.entry((set.evaluated.clone(), split)).or_insert_with(|| Index::new(&set.passages(split)));
    }
    let evaluated: Vec<_> =
        splits().map(|(name, set, split)| (name.as_str(), split, &indices[&(set.evaluated.clone(), split)])).collect();
    let mut leaks = leakage::search(name, &training.passages(Split::Train), &evaluated);
    leaks.retain(|leak| !leak.copied.is_empty());
    leaks
}

fn search(name: &str, training: &Set, sets: &Sets) -> Search {
    let evaluated = sets.iter().map(|(name, set)| (name.clone(), set.evaluated.clone()));
    std::iter::once((name.to_owned(), training.fingerprint.clone())).chain(evaluated).collect()
}
