//! A model in training: asks the curriculum, and takes a step.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use tempfile::TempDir;

use super::outcome::Metric;
use super::progress::Progress;
use super::{Recipe, ScheduledStage};
use crate::base::files;
use crate::learner::{
    Answer, Contents, Context, Model, NO_WEIGHTS, Query, Step, StepReport, TextLesson,
};
use crate::methods::curriculum::{Lesson, Pool, Request, Running, Turn};
use crate::{Error, Problem, Result, Seed};

/// A curriculum that asks for more than this before one step is taken to be stuck.
const MAX_SCORINGS_IN_A_ROW: usize = 100;

pub(super) struct Trainer<'a> {
    pub context: Context<'a>,
    pub recipe: &'a Recipe,
    pub pool: Pool,
    pub model: Box<dyn Model>,
    pub curriculum: Box<dyn Running>,
    pub progress: Progress,
    /// None while the weights to keep are the model's own.
    pub kept_weights: Option<TempDir>,
    /// Where it makes such folders.
    pub scratch: &'a Path,
    seed: Seed,
    stage_questions: Vec<Vec<usize>>,
}

impl<'a> Trainer<'a> {
    pub fn new(
        context: Context<'a>,
        recipe: &'a Recipe,
        seed: u64,
        scratch: &'a Path,
    ) -> Result<Self> {
        let registry = context.registry;
        let pool = recipe.pool(registry, Seed::new(seed))?;
        let trained: Vec<_> = recipe.copies.keys().cloned().collect();
        Ok(Self {
            model: registry
                .build(&recipe.settings.learner)?
                .start(&recipe.setup(context, seed, &trained))?,
            curriculum: registry.build(&recipe.settings.curriculum)?.start(),
            progress: Progress::default(),
            kept_weights: None,
            stage_questions: recipe
                .stages
                .iter()
                .map(|stage| pool.questions_of(&stage.sets))
                .collect(),
            seed: Seed::new(seed),
            context,
            recipe,
            pool,
            scratch,
        })
    }

    pub fn stage(&self) -> &'a ScheduledStage {
        &self.recipe.stages[self.progress.stage]
    }

    pub fn is_done(&self) -> bool {
        self.progress.stage == self.recipe.stages.len()
    }

    pub fn is_stage_over(&self) -> bool {
        let patience = self.recipe.settings.train.patience;
        self.progress.step == self.stage().steps
            || patience
                .is_some_and(|patience| self.progress.evaluations_since_best >= patience.get())
    }

    /// Returns what it trained on.
    pub fn step(&mut self) -> Result<Vec<Lesson>> {
        let started = Instant::now();
        let lessons = self.lessons()?;
        let stage = self.stage();
        let number = self.progress.work.steps + 1;
        let learning_rate = stage.learning_rate(self.progress.step);
        let step = Step {
            lessons: &as_text(&self.pool, self.recipe, &lessons),
            learning_rate,
            weight_decay: stage.weight_decay,
            reset_optimizer: stage.reset && self.progress.step == 0,
            seed: self.dropout_seed(),
        };
        let StepReport {
            loss,
            gradient_norm,
            tokens,
        } = self.model.step(&step)?;
        if !loss.is_finite() {
            return Err(diverged(&format!("at step {number} the loss")));
        } else if gradient_norm.is_some_and(|norm| !norm.is_finite()) {
            return Err(diverged(&format!(
                "at step {number} the gradient of the loss"
            )));
        }

        let progress = &mut self.progress;
        let mut sets = BTreeMap::new();
        let mut chance = 0.0;
        for lesson in &lessons {
            let set = self.pool.set_of(lesson.question);
            *sets.entry(set.to_owned()).or_default() += 1;
            *progress
                .work
                .questions_by_set
                .entry(set.to_owned())
                .or_default() += 1;
            let options = self.pool.example(lesson.question).question().options.len() as f64;
            chance += f64::from(lesson.weight) * options.ln() / lessons.len() as f64;
        }
        let stage = progress.stage;
        progress.metrics.push(Metric::Step {
            step: number,
            stage,
            loss,
            chance,
            learning_rate,
            gradient_norm,
            sets,
        });
        progress.step += 1;
        progress.work.steps = number;
        progress.work.questions_seen += lessons.len();
        progress.work.tokens += tokens.unwrap_or(0);
        progress.work.seconds += started.elapsed().as_secs_f64();
        Ok(lessons)
    }

    /// Moves the curriculum on by a step, and trains nothing. Returns what it would have trained on.
    pub fn skip_step(&mut self) -> Result<Vec<Lesson>> {
        let lessons = self.lessons()?;
        self.progress.step += 1;
        if self.is_stage_over() {
            self.progress.end_stage();
        }
        Ok(lessons)
    }

    /// The probabilities of these training questions, with dropout off.
    pub fn score(&mut self, questions: &[usize]) -> Result<Vec<Vec<f32>>> {
        let questions: Vec<_> = questions
            .iter()
            .map(|&index| query(&self.pool, self.recipe, index))
            .collect();
        let probabilities = |(answer, query): (Answer, &Query<'_>)| match query.options().len() {
            options if answer.probabilities.is_empty() => vec![1.0 / options as f32; options],
            _ => answer.probabilities,
        };
        Ok(self
            .model
            .answers(&questions)?
            .into_iter()
            .zip(&questions)
            .map(probabilities)
            .collect())
    }

    pub fn save_weights(&mut self, folder: &Path) -> Result<()> {
        match self.recipe.abilities.trains {
            true => self.model.save(folder, Contents::Weights),
            false => files::write_whole(&folder.join(NO_WEIGHTS), |_| Ok(())),
        }
    }

    pub fn dropout_seed(&self) -> Seed {
        self.seed.of("dropout").nth(self.progress.work.steps)
    }

    /// Answers the curriculum's requests for scores until it names the next step's lessons.
    fn lessons(&mut self) -> Result<Vec<Lesson>> {
        for _ in 0..=MAX_SCORINGS_IN_A_ROW {
            let scores = self.answer_scoring_request()?;
            let stage = self.stage();
            let step = self.progress.step;
            let turn = Turn {
                pool: &self.pool,
                questions: &self.stage_questions[self.progress.stage],
                stage: self.progress.stage,
                step,
                steps: stage.steps,
                size: stage.size(step),
                by_set: &stage.by_set,
                scores: scores.as_deref(),
                seed: self.seed.of("curriculum"),
                batch_by: self.recipe.settings.train.batch_by,
                registry: self.context.registry,
            };
            let request = self.curriculum.next(&turn)?;
            if let Some(fault) = request.fault(&turn) {
                return Err(self.curriculum_error(fault));
            }
            match request {
                Request::Train(lessons) => return Ok(lessons),
                Request::Score(questions) => self.progress.to_score = Some(questions),
            }
        }
        Err(self.curriculum_error("keeps asking for scores, and never trains"))
    }

    fn answer_scoring_request(&mut self) -> Result<Option<Vec<Vec<f32>>>> {
        let Some(questions) = self.progress.to_score.clone() else {
            return Ok(None);
        };
        let scores = self.score(&questions)?;
        let Progress {
            to_score,
            work,
            metrics,
            stage,
            ..
        } = &mut self.progress;
        *to_score = None;
        work.scoring_passes += 1;
        work.questions_scored += scores.len();
        metrics.push(Metric::Scoring {
            step: work.steps,
            stage: *stage,
            questions: scores.len(),
        });
        Ok(Some(scores))
    }

    pub fn curriculum_error(&self, fault: impl std::fmt::Display) -> Error {
        Error::Training(Problem::new(format!(
            "the curriculum `{}` {fault}",
            self.recipe.settings.curriculum.name()
        )))
    }
}

fn query<'a>(pool: &'a Pool, recipe: &'a Recipe, question: usize) -> Query<'a> {
    Query::new(
        pool.set_of(question),
        pool.example(question),
        &recipe.settings.input.omit,
    )
}

pub(super) fn as_text<'a>(
    pool: &'a Pool,
    recipe: &'a Recipe,
    lessons: &[Lesson],
) -> Vec<TextLesson<'a>> {
    let as_text = |&Lesson {
                       question,
                       target,
                       weight,
                   }| TextLesson {
        query: query(pool, recipe, question),
        target,
        weight,
    };
    lessons.iter().map(as_text).collect()
}

fn diverged(what: &str) -> Error {
    Error::Diverged(Problem::new(format!("{what} turned NaN or infinite")))
}
