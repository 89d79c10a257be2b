//! The training questions, as a curriculum sees them.

use std::ops::Range;

use indexmap::IndexMap;

use super::{Lesson, Stage, scaled};
use crate::Problem;
use crate::data::Example;

/// What is known before training: the sets that have a train split, and their sizes.
#[derive(Debug)]
pub struct Outline {
    pub(crate) sizes: IndexMap<String, usize>,
    pub(crate) epochs: f64,
}

impl Outline {
    /// A stage on these sets, or on all, for this many epochs, or for `train.epochs`.
    pub fn stage(&self, sets: Option<&[String]>, epochs: Option<f64>) -> Result<Stage, Problem> {
        let sets = sets.map_or_else(|| self.sizes.keys().cloned().collect(), <[String]>::to_vec);
        if sets.is_empty()
            || sets
                .iter()
                .enumerate()
                .any(|(index, set)| sets[..index].contains(set))
        {
            return Err(Problem::new(
                "`sets` must name at least one set, and none twice",
            ));
        }
        let epoch = sets
            .iter()
            .map(|set| self.size(set))
            .sum::<Result<usize, Problem>>()?;
        Ok(Stage {
            sets,
            questions: scaled(epoch, epochs.unwrap_or(self.epochs)).max(1),
            by_set: Vec::new(),
            epoch,
            reset: true,
            shareable: false,
            learning_rate: None,
            batch_size: None,
            warmup: None,
            weight_decay: None,
        })
    }

    /// How many training questions a set has, augmented copies included.
    pub fn size(&self, set: &str) -> Result<usize, Problem> {
        self.sizes.get(set).copied().ok_or_else(|| {
            Problem::new(format!("there is no set `{set}` with training questions"))
                .suggest(set, self.sizes.keys().map(String::as_str))
        })
    }
}

/// The training questions of every set that the stages name, augmented copies included.
#[derive(Debug, Default)]
pub struct Pool {
    pub(crate) examples: Vec<Example>,
    pub(crate) sets: IndexMap<String, Range<usize>>,
    originals: Vec<usize>,
}

impl Pool {
    /// Each copy comes with the index of its original within the set.
    pub(crate) fn add_set(
        &mut self,
        name: &str,
        originals: &[Example],
        copies: Vec<(usize, Example)>,
    ) {
        let start = self.examples.len();
        for (original, example) in originals.iter().cloned().enumerate().chain(copies) {
            self.originals.push(start + original);
            self.examples.push(example);
        }
        self.sets
            .insert(name.to_owned(), start..self.examples.len());
    }

    pub(crate) fn questions_of(&self, sets: &[String]) -> Vec<usize> {
        sets.iter().flat_map(|set| self.sets[set].clone()).collect()
    }

    /// The question at an index.
    pub fn example(&self, question: usize) -> &Example {
        &self.examples[question]
    }

    /// The name of a question's set.
    pub fn set_of(&self, question: usize) -> &str {
        self.sets
            .iter()
            .find(|(_, range)| range.contains(&question))
            .map_or("", |(name, _)| name)
    }

    /// The question that this one is an augmented copy of, or else itself.
    pub fn original(&self, question: usize) -> usize {
        self.originals[question]
    }

    /// A lesson towards the question's own label.
    pub fn lesson(&self, question: usize) -> Lesson {
        Lesson::new(
            question,
            self.examples[question]
                .question()
                .label
                .expect("training questions have labels"),
        )
    }

    /// A question's loss, given the probabilities of its options.
    pub fn loss(&self, question: usize, probabilities: &[f32]) -> f64 {
        -f64::from(probabilities[self.lesson(question).target].max(f32::MIN_POSITIVE)).ln()
    }
}
