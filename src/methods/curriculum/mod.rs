//! Which questions are trained on, in which order.

mod active;
mod competence;
mod difficulty;
mod mixed;
mod pool;
mod rounds;
mod sampler;
mod self_paced;
mod self_training;
mod stage;
mod staged;
#[cfg(test)]
mod tests;

pub use difficulty::Difficulty;
pub use pool::{Outline, Pool};
pub(crate) use sampler::BatchBy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use stage::Stage;

use crate::{Choice, Problem, Registry, Result, Seed};

crate::component::kind!(
    /// Adds a `type` for `[curriculum]`.
    add_curriculum: Curriculum as AnyCurriculum, "curriculum"
);

pub(crate) fn register(registry: &mut Registry) {
    registry
        .add_curriculum::<mixed::Mixed>("mixed")
        .add_curriculum::<staged::Staged>("staged")
        .add_curriculum::<competence::Competence>("competence")
        .add_curriculum::<self_paced::SelfPaced>("self_paced")
        .add_curriculum::<self_training::SelfTraining>("self_training")
        .add_curriculum::<active::Active>("active");
    difficulty::register(registry);
}

/// A state machine over question indices. It declares its work beforehand, and then chooses each step's questions.
pub trait Curriculum {
    /// All that it remembers between steps. It is saved with every checkpoint.
    type State: Default + Serialize + DeserializeOwned;

    /// The stages, in order. A budget may scale their lengths.
    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem>;

    /// What to do now. After a [`Request::Score`], it is asked again with the answer in [`Turn::scores`].
    fn next(&self, state: &mut Self::State, turn: &Turn<'_>) -> Result<Request>;
}

/// What a curriculum wants from the trainer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Request {
    /// Take one optimiser step on exactly [`Turn::size`] questions.
    Train(Vec<Lesson>),
    /// Score these questions with dropout off.
    Score(Vec<usize>),
}

impl Request {
    /// What a curriculum did wrong, if anything.
    pub(crate) fn fault(&self, turn: &Turn<'_>) -> Option<&'static str> {
        let options = |question: usize| {
            turn.pool
                .examples
                .get(question)
                .map(|example| example.question().options.len())
        };
        let is_sound = |lesson: &Lesson| {
            options(lesson.question).is_some_and(|options| lesson.target < options)
                && lesson.weight.is_finite()
        };
        match self {
            Self::Train(lessons) if lessons.len() != turn.size => {
                Some("gave a step the wrong number of questions")
            }
            Self::Train(lessons) if !lessons.iter().all(is_sound) => {
                Some("gave a question, target or weight out of range")
            }
            Self::Score(questions)
                if questions
                    .iter()
                    .any(|&question| options(question).is_none()) =>
            {
                Some("asked to score a question outside the pool")
            }
            _ => None,
        }
    }
}

/// One question of a step. The trainer knows no label but this `target`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Lesson {
    /// An index into the [`Pool`].
    pub question: usize,
    /// The option to train towards.
    pub target: usize,
    /// Multiplies the question's loss.
    pub weight: f32,
}

impl Lesson {
    /// A lesson of weight 1.
    pub fn new(question: usize, target: usize) -> Self {
        Self {
            question,
            target,
            weight: 1.0,
        }
    }
}

/// Where training stands when a curriculum is asked.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Turn<'a> {
    /// The training questions.
    pub pool: &'a Pool,
    /// The questions of this stage's sets, set by set.
    pub questions: &'a [usize],
    /// The stage, from 0.
    pub stage: usize,
    /// The step within the stage, from 0.
    pub step: usize,
    /// How many steps the stage has.
    pub steps: usize,
    /// How many questions this step takes.
    pub size: usize,
    /// The stage's [`Stage::by_set`].
    pub by_set: &'a [usize],
    /// The probabilities of each question of the [`Request::Score`] just made, in its order.
    pub scores: Option<&'a [Vec<f32>]>,
    /// The curriculum's own branch of the trial's seed.
    pub seed: Seed,
    pub(crate) batch_by: BatchBy,
    pub(crate) registry: &'a Registry,
}

impl<'a> Turn<'a> {
    /// The difficulty measure that a setting names.
    pub fn difficulty(&self, choice: &Choice<dyn Difficulty>) -> Result<Box<dyn Difficulty>> {
        Ok(self.registry.build(choice)?)
    }

    /// Each of the stage's questions, towards its own label.
    fn lessons(&self) -> Vec<Lesson> {
        self.questions
            .iter()
            .map(|&question| self.pool.lesson(question))
            .collect()
    }

    fn questions_by_set(&self) -> impl Iterator<Item = &'a [usize]> {
        self.questions
            .chunk_by(|&a, &b| self.pool.set_of(a) == self.pool.set_of(b))
    }
}

/// `count` times `factor`, to the nearest whole number.
fn scaled(count: usize, factor: f64) -> usize {
    (count as f64 * factor).round() as usize
}

/// Questions with their values, the lowest first. Shuffled before a stable sort, so that ties fall at random.
fn ranked(ties: Seed, questions: impl Iterator<Item = (usize, f64)>) -> Vec<(usize, f64)> {
    let mut ranked = ties.shuffled(questions);
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    ranked
}

/// A [`Curriculum`] with its state's type erased.
pub(crate) trait AnyCurriculum {
    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem>;
    fn start(self: Box<Self>) -> Box<dyn Running>;
}

pub(crate) trait Running {
    fn next(&mut self, turn: &Turn<'_>) -> Result<Request>;
    fn save(&self) -> serde_json::Result<Value>;
    fn restore(&mut self, saved: Value) -> serde_json::Result<()>;
}

impl<C: Curriculum + 'static> AnyCurriculum for C {
    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        Curriculum::stages(self, outline)
    }

    fn start(self: Box<Self>) -> Box<dyn Running> {
        Box::new((*self, C::State::default()))
    }
}

impl<C: Curriculum> Running for (C, C::State) {
    fn next(&mut self, turn: &Turn<'_>) -> Result<Request> {
        self.0.next(&mut self.1, turn)
    }

    fn save(&self) -> serde_json::Result<Value> {
        serde_json::to_value(&self.1)
    }

    fn restore(&mut self, saved: Value) -> serde_json::Result<()> {
        serde_json::from_value(saved).map(|state| self.1 = state)
    }
}
