//! The whole tool on exams whose answers can't be known. No learner should be called better there.

use std::collections::HashMap;
use std::path::Path;

use rand::RngExt;
use rand::seq::SliceRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tripos::data::{Passage, Remarks, Source, Split};
use tripos::learner::{
    Abilities, Answer, Contents, Learner, Model, Query, Setup, Step, StepReport,
};
use tripos::{Component, Machine, Registry, Result, Seed, Spec};

/// Answers are drawn by lot. Its seed also draws which traps it has.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Lottery {
    seed: u64,
    has_splits: bool,
}

impl Component for Lottery {}

fn words(random: &mut impl rand::Rng, count: usize) -> String {
    let word = |_| {
        (0..3)
            .map(|_| random.random_range('a'..='z'))
            .collect::<String>()
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

impl Source for Lottery {
    fn read(&self, _: &mut Remarks) -> Result<Vec<Passage>> {
        let random = &mut Seed::new(self.seed).generator();
        let (count, questions) = [(30, 8), (80, 3), (200, 1)][random.random_range(0..3)];
        let length = [0, 8, 40][random.random_range(0..3)];
        let skew = [0.0, 0.15, 1.0][random.random_range(0..3)];
        let copied_share = [0.0, 0.3][random.random_range(0..2)];
        let mut passages = Vec::new();
        for index in 0..count {
            let split = self.has_splits.then_some(
                [
                    Split::Train,
                    Split::Train,
                    Split::Train,
                    Split::Dev,
                    Split::Test,
                ][index % 5],
            );
            let mut passage = Passage::new(index.to_string(), words(random, length), split);
            for _ in 0..questions {
                let label = if random.random_bool(skew) {
                    0
                } else {
                    random.random_range(0..4)
                };
                passage.ask(
                    words(random, 4) + "?",
                    (0..4).map(|_| words(random, 1)).collect(),
                    Some(label),
                );
            }
            if random.random_bool(copied_share) {
                let split = split.map(|_| [Split::Train, Split::Dev][random.random_range(0..2)]);
                let text = if length > 0 && random.random() {
                    format!("{}, again", passage.text)
                } else {
                    passage.text.to_uppercase()
                };
                let mut copy = Passage::new(format!("copy of {index}"), text, split);
                for question in &passage.questions {
                    let mut options = question.options.clone();
                    options.shuffle(random);
                    let label = options
                        .iter()
                        .position(|option| *option == question.options[question.label.unwrap()]);
                    copy.ask(&question.text, options, label);
                }
                passages.push(copy);
            }
            passages.push(passage);
        }
        Ok(passages)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Trick {
    Guess,
    Tie,
    Memorise,
    /// Takes the position that was right most often.
    Position,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Cheat {
    trick: Trick,
    #[serde(default)]
    salt: usize,
}

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    answers: HashMap<String, String>,
    positions: [usize; 4],
    steps: usize,
}

struct Cheating {
    trick: Trick,
    seed: Seed,
    memory: Memory,
}

impl Component for Cheat {}

impl Learner for Cheat {
    fn check(&self, _: &Setup<'_>) -> Result<Abilities> {
        Ok(Abilities::default())
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        let seed = setup.seed().nth(self.salt).nth(self.trick as usize);
        Ok(Box::new(Cheating {
            trick: self.trick,
            seed,
            memory: Memory::default(),
        }))
    }
}

impl Model for Cheating {
    fn step(&mut self, step: &Step<'_>) -> Result<StepReport> {
        for lesson in step.lessons {
            self.memory.answers.insert(
                lesson.query.question().into(),
                lesson.query.options()[lesson.target].clone(),
            );
            self.memory.positions[lesson.target] += 1;
        }
        self.memory.steps += 1;
        Ok(StepReport::new(0.5))
    }

    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let answer = |query: &Query<'_>| {
            // Each checkpoint guesses anew, which a choice on dev can make use of.
            let guess = || {
                let seed = self.seed.nth(self.memory.steps).of(query.question());
                let mut sorted = query.options().to_vec();
                sorted.sort();
                sorted.swap_remove(seed.generator().random_range(0..4))
            };
            let chosen = match self.trick {
                Trick::Tie => return Answer::new(vec![0.25; 4]),
                Trick::Guess => guess(),
                Trick::Memorise => self
                    .memory
                    .answers
                    .get(query.question())
                    .cloned()
                    .unwrap_or_else(guess),
                Trick::Position => query.options()
                    [(0..4).max_by_key(|&at| self.memory.positions[at]).unwrap()]
                .clone(),
            };
            let at = query
                .options()
                .iter()
                .position(|option| *option == chosen)
                .unwrap_or(0);
            Answer::new((0..4).map(|option| f32::from(option == at)).collect())
        };
        Ok(questions.iter().map(answer).collect())
    }

    fn save(&mut self, folder: &Path, _: Contents) -> Result<()> {
        std::fs::write(folder.join("memory"), json!(self.memory).to_string()).unwrap();
        Ok(())
    }

    fn restore(&mut self, folder: &Path) -> Result<()> {
        self.memory =
            serde_json::from_slice(&std::fs::read(folder.join("memory")).unwrap()).unwrap();
        Ok(())
    }
}

/// How many of the studies call a learner that cheats better than one that guesses.
fn false_findings(studies: u64, change: impl Fn(&mut Value)) -> usize {
    let mut registry = Registry::builtin();
    registry
        .add_source::<Lottery>("lottery")
        .add_learner::<Cheat>("cheat");
    let finds_one = |&seed: &u64| {
        let trick = ["guess", "tie", "memorise", "position"][seed as usize % 4];
        let mut spec = json!({
            "name": "lottery",
            "keep_weights": "none",
            "data": { "exam": { "type": "lottery", "seed": seed, "has_splits": seed % 3 > 0 } },
            "train": { "batch_size": 64 },
            "variants": {
                "honest": { "learner": { "type": "cheat", "trick": "guess", "salt": 99 } },
                "cheat": { "learner": { "type": "cheat", "trick": trick } },
            },
        });
        if seed % 3 == 0 {
            spec["data"]["exam"]["split"] = json!({ "dev": 0.2, "test": 0.3 });
        }
        if seed % 5 == 0 {
            spec["variants"]["cheat"]["sweep"] =
                json!({ "axes": { "learner.salt": [0, 1, 2, 3] } });
        }
        change(&mut spec);
        let folder = tempfile::TempDir::new().unwrap();
        let mut machine = Machine::default();
        machine.runs = folder.path().into();
        let result = json!(
            tripos::run(
                &registry,
                &Spec::from_json(&registry, &spec).unwrap(),
                &machine
            )
            .unwrap()
        );
        assert_eq!(result["comparisons"].as_array().unwrap().len(), 1, "{spec}");
        result["comparisons"][0]["outcome"] == "better"
    };
    (0..studies).filter(finds_one).count()
}

#[test]
fn no_learner_that_memorises_guesses_or_picks_a_position_is_called_better() {
    let studies = std::env::var("TRIPOS_TEST_STUDIES").map_or(120, |count| count.parse().unwrap());
    let found = false_findings(studies, |_| {});
    println!("{found} of {studies} studies call a learner better");
    assert!(20 * found as u64 <= studies, "{found} of {studies}");
}

#[test]
fn the_same_exams_fool_a_spec_that_turns_the_defaults_off() {
    let found = false_findings(40, |spec| {
        spec["train"]["drop_leaked"] = false.into();
        spec["data"]["exam"]["shuffle_options"] = false.into();
    });
    assert!(found > 4, "{found} of 40");
}
