//! Passages and questions, and the sources that read them.

mod generated;
mod race;
mod set;
pub(crate) mod stats;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
pub(crate) use set::Set;

use crate::{Registry, Result};

pub(crate) fn register(registry: &mut Registry) {
    registry.add_source::<race::Race>("race").add_source::<generated::Generated>("generated");
}

/// Reads a set of questions.
pub trait Source {
    /// Every passage, in an order that is the same on every machine.
    fn read(&self) -> Result<Vec<Passage>>;
}

/// Everything that a file or folder holds, for commands that take a path and no spec.
pub(crate) fn read_path(path: &Path) -> Result<Vec<Passage>> {
    race::Race { path: path.to_owned().into(), level: None }.read()
}

/// What a question is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    /// Trained on.
    Train,
    /// Selects checkpoints and settings.
    Dev,
    /// Selects nothing.
    Test,
}

impl Split {
    pub(crate) const ALL: [Self; 3] = [Self::Train, Self::Dev, Self::Test];

    /// The split that a folder of this name holds.
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "dev" | "val" | "valid" | "validation" => Some(Self::Dev),
            "test" => Some(Self::Test),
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
}

impl Passage {
    /// A passage with no questions yet.
    pub fn new(id: impl Into<String>, text: impl Into<String>, split: Option<Split>) -> Self {
        Self { id: id.into(), text: text.into(), split, questions: Vec::new() }
    }

    /// Adds a question, whose id is the passage's and its number from 0, as in `high12.txt:3`.
    pub fn ask(&mut self, text: impl Into<String>, options: Vec<String>, label: Option<usize>) -> &mut Question {
        let id = format!("{}:{}", self.id, self.questions.len());
        self.questions.push_mut(Question { id, text: text.into(), options, label, tags: BTreeMap::new() })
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
    /// Two or more. Their order is never changed.
    pub options: Vec<String>,
    /// The right option, counted from 0, if it is known.
    pub label: Option<usize>,
    /// Whatever else the source says about it, for error analysis.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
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

    pub(crate) fn all_of(passages: impl IntoIterator<Item = Passage>) -> Vec<Self> {
        let of_one = |passage: Passage| {
            let passage = Arc::new(passage);
            (0..passage.questions.len()).map(move |index| Self { passage: passage.clone(), index })
        };
        passages.into_iter().flat_map(of_one).collect()
    }

    /// Runs of examples that are on one passage.
    pub(crate) fn by_passage(examples: &[Self]) -> impl Iterator<Item = &[Self]> {
        examples.chunk_by(|a, b| Arc::ptr_eq(&a.passage, &b.passage))
    }
}
