//! Passages and questions, and the sources that read them.

mod answer_array;
mod answer_key;
pub(crate) mod answers;
mod cache;
pub(crate) mod clean;
mod column_names;
pub(crate) mod copies;
pub(crate) mod corrections;
mod data_file;
mod dream;
pub(crate) mod fetch;
mod folder;
mod generated;
mod group;
mod ids;
mod inventory;
pub(crate) mod leakage;
mod location;
mod mctest;
mod option_order;
mod option_prefixes;
pub(crate) mod prediction;
mod race;
mod recognise;
mod remarks;
mod rows;
mod sampling;
mod set;
mod shot_pool;
mod splitting;
mod starter;
pub(crate) mod stated_choice;
pub(crate) mod stats;
pub(crate) mod table;
mod words;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

pub(crate) use answer_array::AnswerArray;
pub(crate) use answer_key::{AnswerKey, KeyedFile};
pub(crate) use cache::Cache;
pub(crate) use inventory::Inventory;
pub(crate) use option_order::favoured_position;
pub(crate) use recognise::read_path;
pub(crate) use remarks::Guess;
pub use remarks::Remarks;
pub(crate) use sampling::{Sampling, Shares, Splitting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use set::{Set, Sets};
pub(crate) use starter::describe_sets;
pub(crate) use write::write_race;

use crate::{Registry, Result};
use rows::Place;

crate::component::kind!(
    /// Adds a `type` for `[data.NAME]`.
    add_source: Source as Source, "source"
);

pub(crate) fn register(registry: &mut Registry) {
    registry
        .add_source::<race::Race>("race")
        .add_source::<table::Table>("table")
        .add_source::<dream::Dream>("dream")
        .add_source::<mctest::McTest>("mctest")
        .add_source::<generated::Generated>("generated");
}

/// Reads a set of questions.
pub trait Source {
    /// Every passage. A bad record goes to `remarks`, and an error means that nothing could be read.
    fn read(&self, remarks: &mut Remarks) -> Result<Vec<Passage>>;
}

/// `B`, `b`, `(B)`, `B.` and `Option B` are all 1.
pub(crate) fn letter_index(answer: &str) -> Option<usize> {
    let answer = answer.trim().to_ascii_lowercase();
    match answer
        .strip_prefix("option")
        .unwrap_or(&answer)
        .trim_matches([' ', '_', '(', ')', '[', ']', '.'])
        .as_bytes()
    {
        [letter @ b'a'..=b'z'] => Some(usize::from(letter - b'a')),
        _ => None,
    }
}

/// `A`; past the alphabet, its number from 0.
pub(crate) fn option_letter(index: usize) -> String {
    ('A'..='Z')
        .nth(index)
        .map_or_else(|| index.to_string(), String::from)
}

/// `option A`.
pub(crate) fn option_name(index: usize) -> String {
    format!("option {}", option_letter(index))
}

/// What a question is used for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    /// Trained on.
    Train,
    /// Selects checkpoints and settings.
    Dev,
    /// Judges the arms, and chooses no checkpoint or setting.
    Test,
}

impl Split {
    pub(crate) const ALL: [Self; 3] = [Self::Train, Self::Dev, Self::Test];

    /// The split that a folder of this name holds.
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "dev" | "development" | "val" | "valid" | "validation" => Some(Self::Dev),
            "test" | "tests" | "testing" => Some(Self::Test),
            _ => None,
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Train => "train",
            Self::Dev => "dev",
            Self::Test => "test",
        })
    }
}

/// A text and the questions on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Passage {
    /// Unique within its set and split.
    pub id: String,
    /// Empty where the questions stand alone.
    pub text: String,
    /// None if the source has no splits.
    pub split: Option<Split>,
    /// In the source's order.
    pub questions: Vec<Question>,
    /// Passages that share one of these are never parted by a split, and count as one in an interval.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
    /// The folder that it was found in, such as `middle`.
    #[serde(skip)]
    pub(crate) level: Option<String>,
}

impl Passage {
    /// A passage with no questions yet.
    pub fn new(id: impl Into<String>, text: impl Into<String>, split: Option<Split>) -> Self {
        Self {
            id: id.into(),
            text: text.into(),
            split,
            questions: Vec::new(),
            groups: BTreeSet::new(),
            level: None,
        }
    }

    fn in_file(id: String, text: String, file: &data_file::DataFile) -> Self {
        Self {
            level: file.level.clone(),
            ..Self::new(id, text, file.split)
        }
    }

    /// Adds a question, whose id is the passage's and its number from 0, as in `high12.txt:3`.
    pub fn ask(
        &mut self,
        text: impl Into<String>,
        options: Vec<String>,
        label: Option<usize>,
    ) -> &mut Question {
        let id = self.question_id(self.questions.len());
        self.questions.push_mut(Question {
            id,
            text: text.into(),
            options,
            label,
            tags: BTreeMap::new(),
            order: Vec::new(),
            place: None,
            position: 0,
        })
    }

    /// As `ask`, for a reader that may have left out an earlier question.
    fn ask_numbered(
        &mut self,
        index: usize,
        text: String,
        options: Vec<String>,
        label: Option<usize>,
        place: &Place,
    ) -> &mut Question {
        let id = self.question_id(index);
        let question = self.ask(text, options, label);
        question.id = id;
        question.place = Some(place.clone());
        question
    }

    fn question_id(&self, index: usize) -> String {
        format!("{}:{index}", self.id)
    }

    /// The questions in the order of their rows. A passage whose rows lie apart comes more than once.
    pub(crate) fn in_input_order(mut passages: Vec<Self>) -> Vec<Self> {
        let mut questions = Vec::new();
        for (index, passage) in passages.iter_mut().enumerate() {
            questions.extend(
                passage
                    .questions
                    .drain(..)
                    .map(|question| (index, question)),
            );
        }
        questions.sort_by_key(|(_, question)| question.position);
        let passage = |run: &[(usize, Question)]| Self {
            questions: run.iter().map(|(_, question)| question.clone()).collect(),
            ..passages[run[0].0].clone()
        };
        questions.chunk_by(|a, b| a.0 == b.0).map(passage).collect()
    }
}

/// A multiple-choice question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// Unique within its set and split.
    pub id: String,
    /// The question, or a statement with a blank.
    pub text: String,
    /// Two or more, in the order in which a model is shown them.
    pub options: Vec<String>,
    /// The right option, counted from 0, if it is known.
    pub label: Option<usize>,
    /// Whatever else the source says about it, for error analysis.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// Empty unless it is shuffled. A stored question has the source's order, and this lists its options as they were
    /// shown. One that a model is given has that order, and this leads back.
    #[serde(default, rename = "shown", skip_serializing_if = "Vec::is_empty")]
    pub(crate) order: Vec<usize>,
    #[serde(skip)]
    pub(crate) place: Option<Place>,
    /// Its row among those of a table.
    #[serde(skip)]
    pub(crate) position: usize,
}

impl Question {
    /// Why no model can answer it, if so.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        match self.options.len() {
            ..2 => Some("has fewer than two options"),
            257.. => Some("has more than the limit of 256 options"),
            options => self
                .label
                .filter(|&label| label >= options)
                .map(|_| "has an answer outside its options"),
        }
    }
}

/// One question with its passage. Clones share the text.
#[derive(Clone, Debug)]
pub struct Example {
    pub(crate) passage: Arc<Passage>,
    index: usize,
}

impl Example {
    /// The passage that the question is on.
    pub fn passage(&self) -> &Passage {
        &self.passage
    }

    /// The question.
    pub fn question(&self) -> &Question {
        &self.passage.questions[self.index]
    }

    /// The same for clones, and for no other example that is alive.
    pub(crate) fn address(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.passage).addr(), self.index)
    }

    pub(crate) fn from_passages(passages: impl IntoIterator<Item = Passage>) -> Vec<Self> {
        let of_one = |passage: Passage| {
            let passage = Arc::new(passage);
            (0..passage.questions.len()).map(move |index| Self {
                passage: passage.clone(),
                index,
            })
        };
        passages.into_iter().flat_map(of_one).collect()
    }

    /// Runs of examples that are on one passage.
    pub(crate) fn by_passage(examples: &[Self]) -> impl Iterator<Item = &[Self]> {
        examples.chunk_by(|a, b| Arc::ptr_eq(&a.passage, &b.passage))
    }
}
