//! The sampler: the order in which any curriculum's questions fill its steps.

use std::collections::HashMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Lesson, Turn};
use crate::Seed;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BatchBy {
    Question,
    Passage,
}

impl Turn<'_> {
    /// The lessons in a random order. Under `train.batch_by = "passage"`, those on one passage stay together.
    pub fn shuffled(&self, seed: Seed, lessons: Vec<Lesson>) -> Vec<Lesson> {
        let lessons = seed.shuffled(lessons);
        if self.batch_by == BatchBy::Question {
            return lessons;
        }
        let mut repeats = HashMap::<_, usize>::new();
        let mut passages = IndexMap::<_, Vec<_>>::new();
        for lesson in lessons {
            // A question that comes again does so with another copy of its passage.
            let repeat = repeats.entry(lesson.question).or_default();
            let (passage, _) = self.pool.example(lesson.question).address();
            passages.entry((passage, *repeat)).or_default().push(lesson);
            *repeat += 1;
        }
        // Shuffled again, or passages with many questions would tend to come first.
        seed.of("passages")
            .shuffled(passages.into_values())
            .concat()
    }

    /// A step's worth of these questions, whatever earlier steps took. None comes twice unless there are too few.
    pub(super) fn draw(&self, seed: Seed, questions: &[usize]) -> Vec<Lesson> {
        let lesson = |index: usize| self.pool.lesson(questions[index]);
        let count = questions.len();
        let drawn: Vec<_> = match self.batch_by {
            BatchBy::Question => {
                rand::seq::index::sample(&mut seed.generator(), count, self.size.min(count))
                    .into_iter()
                    .map(lesson)
                    .collect()
            }
            BatchBy::Passage => self.shuffled(seed, (0..count).map(lesson).collect()),
        };
        drawn.into_iter().cycle().take(self.size).collect()
    }
}

/// Deals every lesson once before it deals any again.
#[derive(Default, Serialize, Deserialize)]
pub struct Deck {
    rest: Vec<Lesson>,
    shuffles: usize,
}

impl Deck {
    /// A step's lessons. `fill` gives a full deck, which must not be empty, whenever this one runs out.
    pub fn deal(
        &mut self,
        turn: &Turn<'_>,
        seed: Seed,
        fill: impl Fn(Seed) -> Vec<Lesson>,
    ) -> Vec<Lesson> {
        let draw = |_| {
            if self.rest.is_empty() {
                let seed = seed.nth(self.shuffles);
                self.rest = turn.shuffled(seed, fill(seed.of("fill")));
                self.shuffles += 1;
            }
            self.rest.pop()
        };
        (0..turn.size).filter_map(draw).collect()
    }
}
