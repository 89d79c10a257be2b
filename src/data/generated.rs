//! A made-up exam that can only be passed by reading the passage.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Passage, Remarks, Source, Split};
use crate::{Component, Problem, Result, Seed};

const MAX_QUESTIONS: usize = 1_000_000;

const NAMES: [&str; 12] = [
    "tom", "anna", "ben", "mary", "jack", "lucy", "sam", "kate", "paul", "emma", "mike", "rose",
];
const NOUNS: [&str; 24] = [
    "pen", "hat", "cup", "book", "ball", "lamp", "coat", "bag", "map", "ring", "cake", "bike",
    "clock", "chair", "shirt", "phone", "apple", "boat", "key", "box", "knife", "drum", "bell",
    "rope",
];
const FILLERS: [&str; 8] = [
    "it was a sunny day",
    "the shop was busy",
    "it began to rain",
    "the street was quiet",
    "it was getting late",
    "the market opened early",
    "the town was small",
    "it was very cold",
];

/// A seeded exam on who bought what. It needs no files, and a small model learns it in a minute.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Generated {
    /// 1 states the answer; 2 adds something that was not bought; 3 adds something that another person bought.
    level: usize,
    /// Training questions.
    train: usize,
    /// Dev questions.
    dev: usize,
    /// Test questions.
    test: usize,
    /// Options for each question, from 2 to 24.
    options: usize,
    /// Another seed gives another exam.
    seed: u64,
}

impl Default for Generated {
    fn default() -> Self {
        Self {
            level: 1,
            train: 600,
            dev: 200,
            test: 200,
            options: 4,
            seed: 0,
        }
    }
}

impl Component for Generated {
    fn check(&self) -> Result<(), Problem> {
        if !(1..=3).contains(&self.level) {
            Err(Problem::new(format!("there is no level {}", self.level))
                .hint("`level` is 1, 2 or 3"))
        } else if !(2..=NOUNS.len()).contains(&self.options) {
            Err(
                Problem::new(format!("cannot make {} options", self.options))
                    .hint("`options` is from 2 to 24"),
            )
        } else if self.train.max(self.dev).max(self.test) > MAX_QUESTIONS {
            Err(Problem::new("too many questions")
                .hint(format!("the limit is {MAX_QUESTIONS} in a split")))
        } else {
            Ok(())
        }
    }
}

impl Source for Generated {
    fn read(&self, _: &mut Remarks) -> Result<Vec<Passage>> {
        let splits = Split::ALL
            .into_iter()
            .zip([self.train, self.dev, self.test]);
        Ok(splits
            .flat_map(|(split, count)| (0..count).map(move |index| self.passage(split, index)))
            .collect())
    }
}

impl Generated {
    fn passage(&self, split: Split, index: usize) -> Passage {
        let seed = Seed::new(self.seed).of("exam").nth(self.level);
        let mut random = seed.of(&split.to_string()).nth(index).generator();
        loop {
            let names: Vec<_> = NAMES.sample(&mut random, 2).collect();
            let mut nouns = NOUNS;
            nouns.shuffle(&mut random);
            let mut sentences = vec![
                FILLERS[random.random_range(0..FILLERS.len())].to_owned(),
                format!("{} bought the {}", names[0], nouns[0]),
                format!("{} did not buy the {}", names[0], nouns[1]),
                format!("{} bought the {}", names[1], nouns[2]),
            ];
            sentences.truncate(self.level + 1);
            sentences.shuffle(&mut random);
            let text = sentences.join(". ") + ".";
            // Each text belongs to one split, so that no test passage was ever trained on.
            if split
                != [Split::Train, Split::Train, Split::Dev, Split::Test]
                    [(seed.of(&text).value() % 4) as usize]
            {
                continue;
            }
            let mut options = nouns[..self.options].to_vec();
            options.shuffle(&mut random);
            let label = options.iter().position(|&noun| noun == nouns[0]);
            let mut passage = Passage::new(format!("{split}{index}"), text, Some(split));
            passage.ask(
                format!("what did {} buy?", names[0]),
                options.into_iter().map(Into::into).collect(),
                label,
            );
            return passage;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_answer_is_what_the_passage_says_and_its_place_gives_nothing_away() {
        let passages = Generated {
            level: 3,
            train: 2000,
            ..Generated::default()
        }
        .read(&mut Remarks::default())
        .unwrap();
        let mut places = [0; 4];
        for passage in &passages {
            let question = &passage.questions[0];
            let name = question.text.split(' ').nth(2).unwrap();
            let stated = |option: &String| {
                passage
                    .text
                    .contains(&format!("{name} bought the {option}."))
            };
            assert_eq!(
                question
                    .options
                    .iter()
                    .filter(|option| stated(option))
                    .count(),
                1
            );
            assert_eq!(question.options.iter().position(stated), question.label);
            places[question.label.unwrap()] += 1;
        }
        assert!(
            places.iter().all(|count| (520..680).contains(count)),
            "{places:?}"
        );
    }

    #[test]
    fn no_passage_is_in_two_splits() {
        let passages = Generated::default().read(&mut Remarks::default()).unwrap();
        let texts: HashSet<_> = passages.iter().map(|passage| &passage.text).collect();
        let placed: HashSet<_> = passages
            .iter()
            .map(|passage| (&passage.text, passage.split))
            .collect();
        assert_eq!(texts.len(), placed.len());
    }
}
