//! What the trainer and a model hand each other.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Model, Watcher};
use crate::data::Example;
use crate::data::prediction::{NO_ANSWER, Reply};
use crate::encode::Omitted;
use crate::{Error, Prediction, Problem, Result, Seed};

/// Room for probabilities in half precision.
const SUM_TOLERANCE: f32 = 0.02;

/// A question without its label. A part that `input.omit` names is empty.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    set: &'a str,
    pub(super) example: &'a Example,
    pub(super) omit: &'a BTreeSet<Omitted>,
}

impl<'a> Query<'a> {
    pub(crate) fn new(set: &'a str, example: &'a Example, omit: &'a BTreeSet<Omitted>) -> Self {
        Self { set, example, omit }
    }

    /// The name of its set.
    pub fn set(&self) -> &'a str {
        self.set
    }

    /// Unique within its set and split.
    pub fn id(&self) -> &'a str {
        &self.example.question().id
    }

    /// The id of its passage.
    pub fn passage_id(&self) -> &'a str {
        &self.example.passage().id
    }

    /// The passage's text.
    pub fn passage(&self) -> &'a str {
        if self.omit.contains(&Omitted::Passage) {
            ""
        } else {
            &self.example.passage().text
        }
    }

    /// The question's text.
    pub fn question(&self) -> &'a str {
        if self.omit.contains(&Omitted::Question) {
            ""
        } else {
            &self.example.question().text
        }
    }

    /// Two or more.
    pub fn options(&self) -> &'a [String] {
        &self.example.question().options
    }
}

/// One question of a step.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct TextLesson<'a> {
    /// The question.
    pub query: Query<'a>,
    /// The option to train towards.
    pub target: usize,
    /// Multiplies the question's loss.
    pub weight: f32,
}

/// One optimiser step.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Step<'a> {
    /// What to train on.
    pub lessons: &'a [TextLesson<'a>],
    /// This step's rate, after warm-up and decay.
    pub learning_rate: f64,
    /// As AdamW takes it.
    pub weight_decay: f64,
    /// Whether the optimiser first forgets all earlier steps.
    pub reset_optimizer: bool,
    /// For dropout, so that a resumed trial drops the same units.
    pub seed: Seed,
}

/// What a step came to.
#[derive(Clone, Copy, Debug, Deserialize)]
#[non_exhaustive]
pub struct StepReport {
    /// Before the step.
    pub loss: f64,
    /// Of all gradients together, before clipping.
    pub gradient_norm: Option<f64>,
    /// How many it read.
    pub tokens: Option<usize>,
}

impl StepReport {
    /// A report of the loss alone.
    pub fn new(loss: f64) -> Self {
        Self {
            loss,
            gradient_norm: None,
            tokens: None,
        }
    }
}

/// A model's answer to one question.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// One for each option. They add up to 1.
    pub probabilities: Vec<f32>,
    /// Whether any of the text did not fit.
    pub truncated: bool,
    /// A model need not give probabilities to name its choice.
    pub(super) stated: Stated,
    #[serde(skip)]
    pub(crate) reply: Option<Arc<Reply>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Stated {
    Likeliest,
    Option(usize),
    /// The file answers no question of this set.
    Nothing,
}

impl Answer {
    /// An answer for which nothing was cut.
    pub fn new(probabilities: Vec<f32>) -> Self {
        Self {
            probabilities,
            truncated: false,
            stated: Stated::Likeliest,
            reply: None,
        }
    }

    /// For a model that names no option. It counts as wrong.
    pub fn none() -> Self {
        Self {
            stated: Stated::Option(NO_ANSWER),
            ..Self::new(Vec::new())
        }
    }

    /// What is wrong with a model's answers, if anything.
    pub(super) fn fault(answers: &[Self], questions: &[Query<'_>]) -> Option<String> {
        if answers.len() != questions.len() {
            return Some(format!(
                "gave {} rows of probabilities for {} questions",
                answers.len(),
                questions.len()
            ));
        }
        let mut computed = answers
            .iter()
            .zip(questions)
            .filter(|(answer, _)| answer.stated == Stated::Likeliest);
        computed.find_map(|(Self { probabilities, .. }, query)| {
            let given = probabilities.len();
            let options = query.options().len();
            let fault = if given != options {
                format!("{given} probabilities, for {options} options")
            } else if !probabilities.iter().all(|share| share.is_finite()) {
                "a probability that is NaN or infinite".to_owned()
            } else if probabilities.iter().any(|&share| share < 0.0)
                || (probabilities.iter().sum::<f32>() - 1.0).abs() > SUM_TOLERANCE
            {
                format!("{probabilities:?}, which are not probabilities that add up to 1")
            } else {
                return None;
            };
            Some(format!(
                "gave the question `{}` {fault}",
                query.id().escape_debug()
            ))
        })
    }
}

impl dyn Model {
    /// As [`Model::probabilities`], but checked.
    pub(crate) fn answers(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        self.watched_answers(questions, &drop)
    }

    fn watched_answers(
        &mut self,
        questions: &[Query<'_>],
        watch: Watcher<'_>,
    ) -> Result<Vec<Answer>> {
        let answers = if questions.is_empty() {
            Vec::new()
        } else {
            self.answer_watched(questions, watch)?
        };
        match Answer::fault(&answers, questions) {
            Some(fault) => {
                let is_finite = answers
                    .iter()
                    .flat_map(|answer| &answer.probabilities)
                    .all(|share| share.is_finite());
                let error = if is_finite {
                    Error::Training
                } else {
                    Error::Diverged
                };
                Err(error(Problem::new(format!("the learner {fault}"))))
            }
            None => Ok(answers),
        }
    }

    pub(crate) fn predictions(
        &mut self,
        set: &str,
        examples: &[Example],
        omit: &BTreeSet<Omitted>,
        watch: Watcher<'_>,
    ) -> Result<Vec<Prediction>> {
        let questions: Vec<_> = examples
            .iter()
            .map(|example| Query::new(set, example, omit))
            .collect();
        let predict = |(answer, example): (Answer, &Example)| {
            let prediction = Prediction {
                reply: answer.reply,
                ..Prediction::new(set, example, answer.probabilities, answer.truncated)
            };
            match answer.stated {
                Stated::Likeliest => Some(prediction),
                Stated::Option(option) => Some(Prediction {
                    prediction: option,
                    ..prediction
                }),
                Stated::Nothing => None,
            }
        };
        Ok(self
            .watched_answers(&questions, watch)?
            .into_iter()
            .zip(examples)
            .filter_map(predict)
            .collect())
    }
}

/// What a model saves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contents {
    /// Enough to answer questions, or to train on with a new optimiser.
    Weights,
    /// All that the next step depends on.
    Everything,
}

/// Where a model runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Description {
    /// Such as `cuda:0`.
    pub device: Option<String>,
    /// Of the libraries that its results depend on.
    pub versions: BTreeMap<String, String>,
    /// The most tokens in one forward pass.
    pub token_budget: Option<usize>,
    /// How many questions it is asked at once where it is not trained. Each batch's answers are stored as they come.
    pub batch_size: Option<NonZeroUsize>,
    /// Why our own model runs the plain kernels.
    pub(crate) fallback: Option<String>,
    /// Whether it keeps each reply by itself, and so needs no log of its answers.
    #[serde(skip)]
    pub(crate) stores_replies: bool,
}

impl Description {
    /// For work that has no trial's log to tell it to.
    pub(crate) fn warned(self) -> Self {
        self.fallback
            .iter()
            .for_each(|fallback| tracing::warn!("warning: {fallback}"));
        self
    }
}
