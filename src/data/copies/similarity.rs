//! Near copies among distinct texts. An index of shingles finds the pairs that are worth a look.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::{Unit, tokens};
use crate::data::Question;
use crate::data::words::hash;

const SHINGLE_WORDS: usize = 5;
/// A near copy shares this much of the shorter text's own shingles.
const NEAR_SHARE: f64 = 0.5;
/// Short texts share a few shingles by chance.
const MIN_SHARED: usize = 20;
/// A shingle in more than a twentieth of the texts is boilerplate, with that number held within these limits.
const BOILERPLATE_HOLDERS: [usize; 2] = [4, 30];
/// Past this, not even texts that ask the same are looked at, which keeps the search linear.
const MAX_HOLDERS: usize = 100;
/// A text may be this many times as long as a short one that it holds.
const MAX_GROWTH: f64 = 1.5;
/// The share of its words that a reworded text keeps.
const KEPT_WORDS: f64 = 0.8;

/// What some exact copies have in common.
pub(super) struct Text<'a> {
    pub tokens: Vec<u64>,
    pub units: Vec<Unit<'a>>,
}

/// Which texts hold the same keys, apart from boilerplate.
struct Index {
    /// For each key that several texts hold, those texts in order.
    holders: Vec<Vec<usize>>,
    /// By text, its keys among `holders`.
    shared: Vec<Vec<usize>>,
    /// By text, how many of its keys are no boilerplate.
    own: Vec<usize>,
}

impl Index {
    /// `keys` are each text's. More than `limit` texts share only boilerplate, unless they `are_versions`.
    fn new(
        keys: &[Vec<u64>],
        limit: usize,
        are_versions: impl Fn(&[usize]) -> bool + Sync,
    ) -> Self {
        // A key's low bits make room for its text, which halves the memory and the time to sort.
        let low_bits = keys.len().next_power_of_two() as u64 - 1;
        let entries = keys
            .iter()
            .zip(0..)
            .flat_map(|(keys, text)| keys.iter().map(move |key| key & !low_bits | text));
        let mut entries: Vec<_> = entries.collect();
        entries.par_sort_unstable();
        entries.dedup();
        let mut index = Self {
            holders: Vec::new(),
            shared: vec![Vec::new(); keys.len()],
            own: vec![0; keys.len()],
        };
        for same in entries.chunk_by(|a, b| (a ^ b) <= low_bits) {
            if let [only] = same {
                index.own[(only & low_bits) as usize] += 1;
                continue;
            }
            let holders: Vec<_> = same
                .iter()
                .map(|entry| (entry & low_bits) as usize)
                .collect();
            if holders.len() <= limit || (holders.len() <= MAX_HOLDERS && are_versions(&holders)) {
                for &text in &holders {
                    index.own[text] += 1;
                    index.shared[text].push(index.holders.len());
                }
                index.holders.push(holders);
            }
        }
        index
    }

    /// The later texts that share keys with this one, and how many.
    fn neighbours(&self, text: usize) -> Vec<(usize, usize)> {
        let holders = self.shared[text].iter().flat_map(|&key| &self.holders[key]);
        let mut others: Vec<_> = holders.copied().filter(|&other| other > text).collect();
        others.sort_unstable();
        others
            .chunk_by(|a, b| a == b)
            .map(|same| (same[0], same.len()))
            .collect()
    }
}

/// Each is two texts, and how much of the shorter one they share.
pub(super) fn near_copies(texts: &[Text<'_>]) -> Vec<(usize, usize, f64)> {
    let shingles: Vec<_> = texts
        .par_iter()
        .map(|text| text.tokens.windows(SHINGLE_WORDS).map(hash).collect())
        .collect();
    let answers: Vec<Vec<_>> = texts
        .par_iter()
        .map(|text| text.questions().map(answer_key).collect())
        .collect();
    let are_versions = |holders: &[usize]| {
        let is_asked_by_all = |key| holders.iter().all(|&text| answers[text].contains(key));
        2 * holders.len() <= texts.len() && answers[holders[0]].iter().any(is_asked_by_all)
    };
    let [least, most] = BOILERPLATE_HOLDERS;
    let by_shingle = Index::new(
        &shingles,
        (texts.len() / 20).clamp(least, most),
        are_versions,
    );
    let by_answer = Index::new(&answers, least, |_| false);
    let copies_of = |a: usize| {
        let overlapping = by_shingle
            .neighbours(a)
            .into_iter()
            .filter_map(|(b, shared)| {
                let share = shared as f64 / by_shingle.own[a].min(by_shingle.own[b]) as f64;
                let is_long_enough = shared >= MIN_SHARED || texts[a].is_nested_with(&texts[b]);
                (share >= NEAR_SHARE && is_long_enough).then_some((b, share))
            });
        let reworded = by_answer
            .neighbours(a)
            .into_iter()
            .filter_map(|(b, _)| Some((b, texts[a].rewords(&texts[b])?)));
        let mut found: Vec<_> = overlapping.chain(reworded).collect();
        found.sort_by_key(|&(b, _)| b);
        found.dedup_by_key(|&mut (b, _)| b);
        found.retain(|&(b, _)| {
            !(texts[a].is_decided_apart(&texts[b]) && texts[b].is_decided_apart(&texts[a]))
        });
        found.into_iter().map(move |(b, share)| (a, b, share))
    };
    (0..texts.len())
        .into_par_iter()
        .flat_map_iter(copies_of)
        .collect()
}

/// The same for questions with the same options and the same answer.
fn answer_key(question: &Question) -> u64 {
    hash(&(
        tokens::from_options(question),
        tokens::from_answer(question),
    ))
}

/// The tokens of `a` that `b` lacks, and those of `b` that `a` lacks.
fn differences(a: &[u64], b: &[u64]) -> [Vec<u64>; 2] {
    let mut counts = HashMap::<u64, isize>::new();
    a.iter()
        .for_each(|&token| *counts.entry(token).or_default() += 1);
    b.iter()
        .for_each(|&token| *counts.entry(token).or_default() -= 1);
    [1, -1].map(|side| {
        counts
            .iter()
            .flat_map(|(&token, count)| std::iter::repeat_n(token, (side * count).max(0) as usize))
            .collect()
    })
}

fn has_other_numbers(differences: &[Vec<u64>; 2]) -> bool {
    differences
        .iter()
        .all(|own| own.iter().copied().any(tokens::is_number))
}

impl Text<'_> {
    fn questions(&self) -> impl Iterator<Item = &Question> {
        self.units.iter().flat_map(|unit| unit.questions)
    }

    fn stands_alone(&self) -> bool {
        self.units[0].stands_alone
    }

    /// Whether one is the other with a few more words around it.
    fn is_nested_with(&self, other: &Self) -> bool {
        let mut both = [&self.tokens, &other.tokens];
        both.sort_by_key(|tokens| tokens.len());
        let [shorter, longer] = both;
        longer.len() as f64 <= MAX_GROWTH * shorter.len() as f64
            && longer
                .windows(shorter.len())
                .any(|part| part == &shorter[..])
    }

    /// For texts with the same options and answer: the share of the words that are kept, if that makes a copy.
    fn rewords(&self, other: &Self) -> Option<f64> {
        let [own, others] = match (self.stands_alone(), other.stands_alone()) {
            (true, true) => {
                [self, other].map(|text| tokens::from_text(&text.units[0].questions[0].text))
            }
            (false, false) => {
                let asked: HashSet<_> = self.questions().map(tokens::from_question).collect();
                other
                    .questions()
                    .find(|question| asked.contains(&tokens::from_question(question)))?;
                [self, other].map(|text| text.tokens.clone())
            }
            _ => return None,
        };
        let differences = differences(&own, &others);
        let kept = (own.len() - differences[0].len()) as f64 / own.len().max(others.len()) as f64;
        (kept >= KEPT_WORDS && !has_other_numbers(&differences)).then_some(kept)
    }

    /// Whether the other's answers are of no use for any of its questions, as with two fillings of one template.
    fn is_decided_apart(&self, other: &Self) -> bool {
        if self.stands_alone() && other.stands_alone() {
            let outcome = |text: &Self| {
                let question = &text.units[0].questions[0];
                tokens::from_answer(question).unwrap_or_else(|| tokens::from_options(question))
            };
            let stems =
                [self, other].map(|text| tokens::from_text(&text.units[0].questions[0].text));
            return outcome(self) != outcome(other)
                || has_other_numbers(&differences(&stems[0], &stems[1]));
        }
        let held: HashSet<_> = other.tokens.iter().collect();
        let particular: HashSet<_> = self
            .tokens
            .iter()
            .filter(|token| !held.contains(token))
            .collect();
        let answered: HashMap<_, _> = other
            .questions()
            .filter_map(|asked| Some((tokens::from_text(&asked.text), tokens::from_answer(asked)?)))
            .collect();
        self.questions().all(|question| {
            let stem = tokens::from_text(&question.text);
            let answer = tokens::from_answer(question);
            let turns_on_a_difference = stem
                .iter()
                .chain(answer.iter().flatten())
                .any(|token| particular.contains(token));
            match answered.get(&stem).zip(answer.as_ref()) {
                Some((theirs, ours)) => theirs != ours,
                None => turns_on_a_difference,
            }
        })
    }
}
