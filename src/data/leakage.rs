//! Dev and test passages that training passages copy, exactly or nearly.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Passage, Split, words};

const RUN_WORDS: usize = 5;
/// A near copy holds this share of the evaluated passage's runs of words.
const NEAR_SHARE: f64 = 0.5;
/// Short texts share a few runs by chance.
const FEWEST_SHARED_RUNS: usize = 20;
/// A run that more evaluated passages hold is boilerplate. Leaving it out also keeps the search linear.
const MOST_HOLDERS: usize = 100;

/// The passages of one split, ready to be searched for.
pub(crate) struct Index {
    passages: usize,
    /// By signature, so that exact copies are searched for once.
    texts: IndexMap<u64, Text>,
    /// Each run with a text that holds it, sorted.
    holders: Vec<(u64, usize)>,
    first_holder: HashMap<u64, usize, BuildHasherDefault<Hashed>>,
}

/// A run is a hash already. Without more work between look-ups, their cache misses overlap.
#[derive(Default)]
struct Hashed(u64);

impl Hasher for Hashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

struct Text {
    ids: Vec<String>,
    runs: usize,
}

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
    /// The ids of all training passages that are a copy.
    #[serde(skip)]
    pub copies: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Copied {
    pub passage: String,
    pub train_passage: String,
    pub exact: bool,
    /// The share of its runs of words that the training passage holds.
    pub share: f64,
}

impl Index {
    pub fn new(passages: &[&Passage]) -> Self {
        let (mut texts, mut holders) = (IndexMap::<_, Text>::new(), Vec::new());
        let sketches: Vec<_> = passages.par_iter().map(|passage| sketch(passage)).collect();
        for (passage, (signature, runs)) in passages.iter().zip(sketches) {
            let entry = texts.entry(signature);
            let index = entry.index();
            let text = entry.or_insert_with(|| {
                holders.extend(runs.iter().map(|&run| (run, index)));
                Text { ids: Vec::new(), runs: runs.len() }
            });
            text.ids.push(passage.id.clone());
        }
        holders.par_sort_unstable();
        let (mut first_holder, mut start) =
            (HashMap::with_capacity_and_hasher(holders.len(), BuildHasherDefault::default()), 0);
        for same in holders.chunk_by(|a, b| a.0 == b.0) {
            first_holder.extend((same.len() <= MOST_HOLDERS).then_some((same[0].0, start)));
            start += same.len();
        }
        Self { passages: passages.len(), texts, holders, first_holder }
    }

    /// The texts that a passage copies: each one's index, whether exactly, and the share of its runs.
    fn copied_by(&self, signature: u64, runs: &[u64]) -> Vec<(usize, bool, f64)> {
        let mut hits = Vec::new();
        for run in runs {
            if let Some(&start) = self.first_holder.get(run) {
                hits.extend(self.holders[start..].iter().take_while(|holder| holder.0 == *run).map(|holder| holder.1));
            }
        }
        hits.sort_unstable();
        let exact = self.texts.get_index_of(&signature);
        let shared =
            hits.chunk_by(|a, b| a == b).filter(|hits| hits.len() >= FEWEST_SHARED_RUNS && Some(hits[0]) != exact);
        let near = shared.map(|hits| (hits[0], false, hits.len() as f64 / self.texts[hits[0]].runs as f64));
        near.filter(|&(.., share)| share >= NEAR_SHARE).chain(exact.map(|index| (index, true, 1.0))).collect()
    }
}

/// A passage's signature, and its distinct runs of words.
fn sketch(passage: &Passage) -> (u64, Vec<u64>) {
    let words = words::of_passage(passage);
    let mut runs: Vec<_> = words.windows(RUN_WORDS).map(words::hash).collect();
    runs.sort_unstable();
    runs.dedup();
    (words::signature(&words), runs)
}

/// One leak, which may be empty, for each of the evaluated splits.
pub(crate) fn search(train_set: &str, training: &[&Passage], evaluated: &[(&str, Split, &Index)]) -> Vec<Leak> {
    let matches_of = |passage: &&Passage| {
        let (signature, runs) = sketch(passage);
        evaluated.iter().map(|(.., index)| index.copied_by(signature, &runs)).collect::<Vec<_>>()
    };
    let matches: Vec<_> = if evaluated.is_empty() { Vec::new() } else { training.par_iter().map(matches_of).collect() };
    let leak = |(target, &(set, split, index)): (usize, &(&str, Split, &Index))| {
        let (mut closest, mut copies) = (std::collections::BTreeMap::new(), BTreeSet::new());
        for (passage, matches) in training.iter().zip(&matches) {
            for &(text, exact, share) in &matches[target] {
                copies.insert(passage.id.clone());
                let best = closest.entry(text).or_insert((exact, share, &passage.id));
                if (exact, share) > (best.0, best.1) {
                    *best = (exact, share, &passage.id);
                }
            }
        }
        let of_text = |(text, (exact, share, copy)): (usize, (bool, f64, &String))| {
            let copy = copy.clone();
            index.texts[text].ids.iter().map(move |id| Copied {
                passage: id.clone(),
                train_passage: copy.clone(),
                exact,
                share,
            })
        };
        let copied: Vec<_> = closest.into_iter().flat_map(of_text).collect();
        let exact = copied.iter().filter(|copied| copied.exact).count();
        let (train_set, set) = (train_set.to_owned(), set.to_owned());
        Leak { train_set, set, split, passages: index.passages, exact, near: copied.len() - exact, copied, copies }
    };
    evaluated.iter().enumerate().map(leak).collect()
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { train_set, set, split, passages, exact, near, .. } = self;
        let (count, percent) = (exact + near, 100.0 * (exact + near) as f64 / *passages as f64);
        write!(
            f,
            "{train_set} train copies {count} of the {passages} passages of {set} {split} ({percent:.1}%: {exact} exactly, {near} nearly)"
        )
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn passage(id: &str, parts: &[Range<usize>]) -> Passage {
        Passage::new(id, parts.iter().cloned().flatten().map(|word| format!("w{word} ")).collect::<String>(), None)
    }

    fn found(training: &[Passage], evaluated: &[Passage]) -> Vec<(String, String, bool)> {
        let index = Index::new(&evaluated.iter().collect::<Vec<_>>());
        let leak = search("a", &training.iter().collect::<Vec<_>>(), &[("b", Split::Test, &index)]).remove(0);
        leak.copied.into_iter().map(|copied| (copied.passage, copied.train_passage, copied.exact)).collect()
    }

    #[test]
    fn exact_near_and_enclosing_copies_are_found_and_a_shared_quotation_is_not() {
        let retyped =
            Passage::new("retyped", passage("", &[0..50, 50..100]).text.to_uppercase().replace(' ', ",\n"), None);
        let training = [
            passage("cut", &[0..40, 40..90]),
            retyped,
            passage("edited", &[100..130, 900..902, 132..170, 171..200]),
            passage("enclosing", &[1000..2000, 200..300]),
            passage("quoting", &[300..340, 2000..2060]),
        ];
        let evaluated: Vec<_> =
            (0..5).map(|n| passage(&format!("t{n}"), &[100 * n..100 * n + 50, 100 * n + 50..100 * n + 100])).collect();
        let expected = [("t0", "retyped", true), ("t1", "edited", false), ("t2", "enclosing", false)];
        assert_eq!(found(&training, &evaluated), expected.map(|(a, b, exact)| (a.to_owned(), b.to_owned(), exact)));
    }

    #[test]
    fn questions_without_a_passage_leak_only_if_they_are_the_same() {
        let alone = |id: &str, text: &str| {
            let mut passage = Passage::new(id, "", None);
            passage.ask(text, vec!["0".into(), "4".into()], None);
            passage
        };
        let evaluated = [alone("same", "What is 2 + 2?"), alone("other", "What is 2 - 2?")];
        assert_eq!(found(&[alone("t", "what is  2 + 2?")], &evaluated), [("same".into(), "t".into(), true)]);
    }

    #[test]
    fn boilerplate_is_no_leak() {
        let with_notice = |n: usize| passage(&n.to_string(), &[0..80, 100 * n..100 * n + 20]);
        assert_eq!(found(&[with_notice(999)], &(1..=101).map(with_notice).collect::<Vec<_>>()), []);
    }
}
