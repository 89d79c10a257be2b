//! What a trial did. These are stored as they are, so add fields, but never rename or remove one.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::data::Split;
use crate::{Accuracy, Prediction};

/// How far a trial has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Trained and evaluated.
    Done,
    /// Trained and evaluated, but it diverged, learned nothing in some stage, or gives every option the same score.
    Collapsed,
    /// Ended in an error. The next run tries again.
    Failed,
    /// Not started, in training, or interrupted.
    #[default]
    Pending,
}

impl Status {
    pub(crate) fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Collapsed)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub status: Status,
    pub error: Option<String>,
    pub dev: Accuracy,
    pub test: Accuracy,
    /// The step whose weights were kept.
    pub kept_step: Option<usize>,
    /// The stages, from 0, whose loss ended at chance.
    pub collapsed_stages: Vec<usize>,
    /// What turned NaN or infinite. Such a trial has no model, and guesses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diverged: Option<String>,
    pub work: Work,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl Outcome {
    pub fn score(&mut self, dev: &[Prediction], test: &[Prediction]) {
        self.dev = Accuracy::from_predictions(dev);
        self.test = Accuracy::from_predictions(test);
        let replies = dev
            .iter()
            .chain(test)
            .filter_map(|row| row.reply.as_deref());
        self.usage = replies.clone().next().map(|_| Usage {
            model: replies.clone().find_map(|reply| reply.model.clone()),
            replies: replies.clone().count(),
            prompt_tokens: replies.clone().map(|reply| reply.prompt_tokens).sum(),
            completion_tokens: replies.map(|reply| reply.completion_tokens).sum(),
        });
    }
}

/// What a served model's predictions took, whenever each was asked. What the server did not tell is None.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub model: Option<String>,
    pub replies: usize,
    pub prompt_tokens: Option<usize>,
    pub completion_tokens: Option<usize>,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} replies", self.replies)?;
        if let Some(model) = &self.model {
            write!(f, " from {model}")?;
        }
        if let Some((prompt, completion)) = self.prompt_tokens.zip(self.completion_tokens) {
            write!(f, ", {prompt} tokens in and {completion} out")?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Work {
    pub steps: usize,
    pub questions_seen: usize,
    pub questions_by_set: BTreeMap<String, usize>,
    pub tokens: usize,
    /// Forward passes over training questions that the curriculum asked for.
    pub scoring_passes: usize,
    pub questions_scored: usize,
    /// How many of the steps another trial had already trained.
    pub shared_steps: usize,
    /// Spent on steps and scoring passes, and not on evaluating.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StageRecord {
    pub sets: Vec<String>,
    pub steps: usize,
    pub questions: usize,
}

/// Questions that an arm does not use, since they copy a passage that it is evaluated on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LeftOut {
    pub set: String,
    pub split: Split,
    pub questions: usize,
    /// All that the split had.
    pub of: usize,
}

/// A clause for each thing left out, and for each set whose options are shuffled.
pub(crate) fn describe_changes<'a>(
    left_out: impl IntoIterator<Item = &'a LeftOut>,
    shuffled: impl Iterator<Item = &'a String>,
) -> indexmap::IndexSet<String> {
    let shuffled = shuffled
        .map(|set| format!("the options of {set} are shuffled, so that position earns nothing"));
    left_out
        .into_iter()
        .map(LeftOut::to_string)
        .chain(shuffled)
        .collect()
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            set,
            split,
            questions,
            of,
        } = self;
        let copied = match split {
            Split::Train => "dev or test",
            Split::Dev => "test",
            Split::Test => "what a model has seen",
        };
        write!(
            f,
            "{questions} of the {of} questions of {set} {split} copy {copied}, and are left out"
        )
    }
}

/// The hashes of what a trial read, and the versions of the code that it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    pub sets: IndexMap<String, String>,
    pub checkpoint: String,
    pub files: Vec<String>,
    pub versions: BTreeMap<String, u32>,
    /// The hashes that sets had before copies were left out or options shuffled, where they differ.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub as_read: BTreeMap<String, String>,
    /// Those of `files` that the learner's own settings name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub learner: Vec<String>,
}

/// A line of `metrics.jsonl`. `step` counts the steps taken so far, through all stages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Metric {
    Step {
        step: usize,
        stage: usize,
        loss: f64,
        /// The loss of guessing.
        chance: f64,
        learning_rate: f64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        gradient_norm: Option<f64>,
        sets: BTreeMap<String, usize>,
    },
    Scoring {
        step: usize,
        stage: usize,
        questions: usize,
    },
    Evaluation {
        step: usize,
        stage: usize,
        dev: Accuracy,
    },
}

impl Metric {
    pub fn step(&self) -> usize {
        let (Self::Step { step, .. } | Self::Scoring { step, .. } | Self::Evaluation { step, .. }) =
            self;
        *step
    }
}
