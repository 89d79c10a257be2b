//! What the trainer trains. A learner sees text, and no label but a lesson's target. No tensor crosses this seam.

mod answer_log;
mod calls;
mod checkpoints;
mod command;
mod export;
mod journal;
mod memo;
pub(crate) mod native;
mod predictions;
mod program;
mod served;
mod settings;
mod setup;
mod transformers;
mod watching;

use std::path::Path;

pub(crate) use answer_log::AnswerLog;
pub use calls::{Answer, Contents, Description, Query, Step, StepReport, TextLesson};
pub(crate) use checkpoints::recognise;
pub(crate) use export::{ExportRequest, ExportedModel};
pub(crate) use memo::Memo;
pub(crate) use settings::LearnerSettings;
pub use setup::{Abilities, Setup};
pub(crate) use setup::{ArmData, Context, Resources};
pub(crate) use watching::{Update, Watcher, show_answered, terminal_watcher};

use crate::{Choice, Error, Problem, Registry, Result};

/// Stands in the model folder of a learner that only answers.
pub(crate) const NO_WEIGHTS: &str = "no-weights";
pub(crate) const NATIVE: &str = "native";
const TRANSFORMERS: &str = "transformers";

pub(crate) fn default_learner() -> Choice<dyn Learner> {
    Choice::named(NATIVE)
}

crate::component::kind!(
    /// Adds a `type` for `learner`.
    add_learner: Learner as Learner, "learner"
);

pub(crate) fn register(registry: &mut Registry) {
    registry
        .add_learner::<native::Native>(NATIVE)
        .add_learner::<command::Command>("command")
        .add_learner::<transformers::Transformers>(TRANSFORMERS)
        .add_learner::<served::Served>("served")
        .add_learner::<predictions::Predictions>("predictions");
}

/// A kind of model. The trainer keeps the schedule, the budget, the choice on dev and resuming.
pub trait Learner {
    /// Runs while a study is planned. It refuses settings that it cannot honour, and says which it reads.
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities>;

    /// A new model. Whatever starts at random must follow from [`Setup::seed`].
    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>>;

    /// The model whose weights were saved into `folder`.
    fn load(&self, setup: &Setup<'_>, folder: &Path) -> Result<Box<dyn Model>> {
        let mut model = self.start(setup)?;
        if !folder.join(NO_WEIGHTS).exists() {
            model.restore(folder)?;
        }
        Ok(model)
    }

    /// Whether what it saves is a checkpoint: it needs no other file to be loaded, and its answers depend on a
    /// question's text alone.
    fn saves_checkpoints(&self) -> bool {
        false
    }

    /// None if it saves its model in a form of its own.
    #[doc(hidden)]
    fn export(&self, _: &Setup<'_>, _: &ExportRequest<'_>) -> Result<Option<ExportedModel>> {
        Ok(None)
    }

    /// The words of the program that it runs, if it runs one. The user is told before any starts.
    fn command_line(&self, _python: &str) -> Option<Vec<String>> {
        None
    }
}

/// One trial's model. Every model answers. One whose learner [trains](Abilities::trains) also steps, saves and restores.
pub trait Model {
    /// One answer for each question, with dropout off.
    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>>;

    /// As [`probabilities`](Self::probabilities), and tells how far it has come.
    #[doc(hidden)]
    fn answer_watched(&mut self, questions: &[Query<'_>], _: Watcher<'_>) -> Result<Vec<Answer>> {
        self.probabilities(questions)
    }

    /// The questions that would each cost a request: their indices, and the bytes of their prompts.
    #[doc(hidden)]
    fn unasked(&self, _: &[Query<'_>]) -> Result<Vec<(usize, usize)>> {
        Ok(Vec::new())
    }

    /// Takes one optimiser step. Its loss is the sum of weight times cross-entropy, over the count of lessons.
    fn step(&mut self, _step: &Step<'_>) -> Result<StepReport> {
        Err(only_answers("step"))
    }

    /// Writes into `folder`, which exists and is empty.
    fn save(&mut self, _folder: &Path, _contents: Contents) -> Result<()> {
        Err(only_answers("save"))
    }

    /// Reads whichever contents were saved into `folder`. That may be removed afterwards.
    fn restore(&mut self, _folder: &Path) -> Result<()> {
        Err(only_answers("restore"))
    }

    /// Its weights stay those of the checkpoint with this hash, so it may share its work with other such models.
    #[doc(hidden)]
    fn share_passes(&mut self, _checkpoint: &str) {}

    /// What a trial records of where it ran.
    fn describe(&self) -> Description {
        Description::default()
    }
}

fn only_answers(method: &str) -> Error {
    let problem = Problem::new(format!("the learner's model has no `{method}`"));
    Error::Training(problem.hint("implement it, or have `check` return `Abilities::answering()`"))
}
