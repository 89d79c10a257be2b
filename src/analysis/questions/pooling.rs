//! The questions that a figure rests on: each counted once, and grouped by passage.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::texts::{QuestionFiles, Text, Texts, hash};
use crate::Prediction;
use crate::analysis::stats::{Spread, Tally, effective_passages};
use crate::base::names::{covers, joined_names};
use crate::base::warnings::{Cause, Warnings};
use crate::data::Split;
use crate::data::answers::PredictionFile;
use crate::data::copies::connected;

/// Two sets that agree on fewer shared ids could do so by chance.
const MIN_COPIES: usize = 5;
/// With this many effective passages, their sizes cost little.
const MANY_PASSAGES: f64 = 20.0;
/// Under this many passages, even those of like size tell little, however many questions they hold.
const FEW_PASSAGES: usize = 10;
/// Passages of like size have an effective count above this share of their number.
const EVEN: f64 = 0.6;

/// The labelled questions that some joined files answer, set by set.
pub(crate) struct Questions<'a>(Vec<Item<'a>>);

#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    /// Its index in each of the files.
    pub row: usize,
    pub asked: &'a Prediction,
    pub label: usize,
    /// 0 if no file tells.
    pub options: usize,
    pub text: Option<&'a Text>,
    /// The same for copies.
    content: Option<u64>,
    /// The same where passages are copies.
    family: Option<usize>,
}

/// The questions of some sets together.
pub(crate) struct PooledQuestions<'a> {
    /// Copies of a passage, and the passages of one group, are one.
    pub passages: Vec<Vec<Item<'a>>>,
    pub sets: Vec<String>,
    /// For a set and an earlier one, how many questions were left out as copies.
    copies: IndexMap<[&'a str; 2], usize>,
}

impl<'a> Questions<'a> {
    /// The files are joined, and answer the questions of these sides.
    pub fn new(files: &'a [PredictionFile], sides: &[&QuestionFiles], texts: &'a Texts) -> Self {
        let rows = files.first().map_or(&[][..], |file| &file.rows);
        let item = |(row, asked): (usize, &'a Prediction)| {
            let text = sides.iter().find_map(|sets| texts.get(sets, asked));
            let options = files
                .iter()
                .map(|file| file.rows[row].probabilities.len())
                .chain(text.map(|text| text.example.question().options.len()))
                .max()
                .unwrap_or(0);
            let content = text.map(|text| text.signature);
            let family = text.map(|text| texts.family(text));
            Some(Item {
                row,
                asked,
                label: asked.label?,
                options,
                text,
                content,
                family,
            })
        };
        let mut items: Vec<_> = rows.iter().enumerate().filter_map(item).collect();
        if items.iter().all(|item| item.text.is_none()) {
            mark_copied_sets(&mut items, files);
        }
        let rank = |set: &str| sides.iter().find_map(|sets| sets.get_index_of(set));
        items.sort_by_cached_key(|item| (rank(&item.asked.set), &item.asked.set));
        Self(items)
    }

    /// A file that names no sets has the one set "".
    pub fn sets(&self) -> IndexSet<&'a str> {
        self.0.iter().map(|item| item.asked.set.as_str()).collect()
    }

    /// Those of some sets, copies included.
    pub fn within(&self, sets: &[String]) -> Vec<Item<'a>> {
        let items = self.0.iter().copied();
        items.filter(|item| covers(sets, &item.asked.set)).collect()
    }

    pub fn on(&self, sets: &[String]) -> PooledQuestions<'a> {
        let items = self.within(sets);
        let mut first_sets = HashMap::new();
        let mut copies = IndexMap::new();
        let mut is_repeat = vec![false; items.len()];
        for (item, is_repeat) in items.iter().zip(&mut is_repeat) {
            let set = item.asked.set.as_str();
            let first = item
                .content
                .map_or(set, |content| *first_sets.entry(content).or_insert(set));
            if first != set {
                *copies.entry([set, first]).or_default() += 1;
                *is_repeat = true;
            }
        }
        let clusters = connected(items.len(), |at| items[at].cluster_keys()).into_iter();
        let counted = |members: Vec<usize>| {
            members
                .into_iter()
                .filter(|&at| !is_repeat[at])
                .map(|at| items[at])
                .collect()
        };
        let names: IndexSet<_> = items
            .iter()
            .map(|item| &item.asked.set)
            .filter(|set| !set.is_empty())
            .collect();
        PooledQuestions {
            passages: clusters.map(counted).collect(),
            sets: names.into_iter().cloned().collect(),
            copies,
        }
    }
}

/// What makes the answers to two questions depend on each other.
#[derive(PartialEq, Eq, Hash)]
enum ClusterKey<'a> {
    Passage { set: &'a str, id: &'a str },
    Group { set: &'a str, name: &'a str },
    Family(usize),
    Content(u64),
}

/// Without their text, two sets are copies if every id that they share has the same passage, label and answers.
fn mark_copied_sets(items: &mut [Item<'_>], files: &[PredictionFile]) {
    let is_alike = |a: &Item<'_>, b: &Item<'_>| {
        let answers_alike = |file: &PredictionFile| {
            let [a, b] = [a, b].map(|item| &file.rows[item.row]);
            a.prediction == b.prediction
                && a.probabilities
                    .iter()
                    .zip(&b.probabilities)
                    .all(|(a, b)| (a - b).abs() < 0.01)
        };
        a.asked.passage == b.asked.passage && a.label == b.label && files.iter().all(answers_alike)
    };
    // Rows are sorted by id, and then by set. None once two sets have differed.
    let mut alike = HashMap::<_, Option<usize>>::new();
    for same_id in items.chunk_by(|a, b| a.asked.id == b.asked.id) {
        for (index, item) in same_id.iter().enumerate() {
            for earlier in &same_id[..index] {
                let count = alike
                    .entry([&earlier.asked.set, &item.asked.set])
                    .or_insert(Some(0));
                *count = count
                    .filter(|_| is_alike(earlier, item))
                    .map(|count| count + 1);
            }
        }
    }
    for same_id in items.chunk_by_mut(|a, b| a.asked.id == b.asked.id) {
        for index in 0..same_id.len() {
            let asked = same_id[index].asked;
            let is_original =
                |earlier: &&Item<'_>| alike[&[&earlier.asked.set, &asked.set]] >= Some(MIN_COPIES);
            let original = same_id[..index]
                .iter()
                .find(is_original)
                .and_then(|original| original.content);
            same_id[index].content = original.or(Some(hash((&asked.set, &asked.id))));
        }
    }
}

impl<'a> PooledQuestions<'a> {
    pub(super) fn from_passages(passages: Vec<Vec<Item<'a>>>) -> Self {
        let sets = passages.iter().flatten().map(|item| &item.asked.set);
        let sets: IndexSet<_> = sets.filter(|set| !set.is_empty()).collect();
        Self {
            sets: sets.into_iter().cloned().collect(),
            passages,
            copies: IndexMap::new(),
        }
    }

    pub fn items(&self) -> impl Iterator<Item = &Item<'a>> {
        self.passages.iter().flatten()
    }

    /// The same for the same questions, in any order.
    pub fn identity(&self) -> u64 {
        self.items()
            .map(|item| item.content.unwrap_or(hash(&item.asked.id)))
            .fold(0, u64::wrapping_add)
    }

    pub fn sizes(&self) -> Vec<f64> {
        self.passages
            .iter()
            .map(|items| items.len() as f64)
            .collect()
    }

    pub fn tally(&self, files: &[PredictionFile]) -> Tally {
        let right = |file| self.count(|item| item.is_right(file));
        files.iter().map(right).collect()
    }

    /// For each passage, the questions of which this holds.
    pub fn count(&self, holds: impl Fn(&Item<'_>) -> bool) -> Vec<f64> {
        let count = |items: &Vec<Item<'_>>| items.iter().filter(|item| holds(item)).count() as f64;
        self.passages.iter().map(count).collect()
    }

    /// The accuracy over the tally's seeds.
    pub fn spread(&self, tally: &Tally) -> Option<Spread> {
        Spread::from_values(tally.iter().map(|right| self.accuracy(right)))
    }

    pub fn accuracy(&self, right: &[f64]) -> f64 {
        right.iter().sum::<f64>() / self.passages.iter().map(Vec::len).sum::<usize>() as f64
    }

    /// `easy + hard test`.
    pub fn title(&self, split: Split) -> String {
        format!("{} {split}", joined_names(&self.sets))
            .trim_start()
            .to_owned()
    }

    pub fn warn_of_copies(&self, split: Split, warnings: &mut Warnings) {
        for ([set, first], count) in &self.copies {
            warnings.add(
                Cause::COPIES,
                format!("{count} of {set} {split} are also in {first}"),
            );
        }
    }

    pub fn warn_of_sizes(&self, split: Split, warnings: &mut Warnings) {
        let mut sizes = self.sizes();
        let passages = sizes.len();
        let questions: f64 = sizes.iter().sum();
        let effective = effective_passages(&sizes);
        let title = self.title(split);
        let case = if effective < MANY_PASSAGES && effective < EVEN * passages as f64 {
            sizes.sort_by(|a, b| b.total_cmp(a));
            let held = |largest: usize| sizes[..largest].iter().sum::<f64>();
            let largest = (1..passages)
                .find(|&largest| 2.0 * held(largest) >= questions)
                .unwrap_or(passages);
            format!(
                "{} of the {questions} in {title} are on {largest} of its {passages} passages",
                held(largest)
            )
        } else if (1..FEW_PASSAGES).contains(&passages) && questions >= 2.0 * passages as f64 {
            format!("all {questions} in {title} are on {passages}")
        } else {
            return;
        };
        warnings.add(Cause::LARGE_PASSAGES, case);
    }
}

impl<'a> Item<'a> {
    fn cluster_keys(&self) -> impl Iterator<Item = ClusterKey<'a>> + use<'a> {
        let Prediction { set, passage, .. } = self.asked;
        let groups = self
            .text
            .into_iter()
            .flat_map(|text| &text.example.passage().groups);
        let passage = (!passage.is_empty()).then_some(ClusterKey::Passage { set, id: passage });
        let own = [
            passage,
            self.family.map(ClusterKey::Family),
            self.content.map(ClusterKey::Content),
        ];
        own.into_iter()
            .flatten()
            .chain(groups.map(move |name| ClusterKey::Group { set, name }))
    }

    pub fn is_right(&self, file: &PredictionFile) -> bool {
        file.rows[self.row].prediction == self.label
    }
}
