//! A model in training: asks the curriculum, and takes a step.

use std::collections::BTreeMap;
use std::time::Instant;

use super::progress::Progress;
use super::scoring::{Scorer, diverged};
use super::{Context, Recipe, ScheduledStage};
use crate::curriculum::{Lesson, Pool, Request, Running, Turn};
use crate::encode::{Batch, Encoding, Tokens};
use crate::nn::{Arithmetic, Loss, Model, Optimizer, Update, Weights};
use crate::outcome::Metric;
use crate::{Error, Problem, Result, Seed};

/// A curriculum that asks for more than this before one step is taken to be stuck.
const MOST_SCORINGS_IN_A_ROW: usize = 100;

pub(super) struct Trainer<'a> {
    pub context: Context<'a>,
    pub recipe: &'a Recipe,
    pub pool: Pool,
    pub model: Model,
    pub optimizer: Optimizer,
    pub curriculum: Box<dyn Running>,
    pub progress: Progress,
    /// None while the weights to keep are the model's own.
    pub kept_weights: Option<Weights>,
    seed: Seed,
    token_budget: usize,
    pub encoding: Encoding,
    tokens: Vec<Tokens>,
    stage_questions: Vec<Vec<usize>>,
}

/// The mean loss of a step's lessons, its gradients, and the tokens read.
pub(super) struct Gradients {
    loss: Loss,
    pub weights: Weights,
    tokens: usize,
}

impl<'a> Trainer<'a> {
    pub fn new(context: Context<'a>, recipe: &'a Recipe, arithmetic: &Arithmetic, seed: u64) -> Result<Self> {
        let (registry, settings, seed) = (context.registry, &recipe.settings, Seed::new(seed));
        let (pool, encoding) = (recipe.pool(registry, seed)?, recipe.checkpoint.encoding(registry, &settings.input)?);
        Ok(Self {
            model: Model::new(registry, recipe.checkpoint.clone(), &settings.model, arithmetic, seed)?,
            optimizer: Optimizer::default(),
            curriculum: registry.build(&settings.curriculum)?.start(),
            progress: Progress::default(),
            kept_weights: None,
            tokens: recipe.pool_tokens(context.cache, &encoding, &pool)?,
            stage_questions: recipe.stages.iter().map(|stage| pool.questions_of(&stage.sets)).collect(),
            token_budget: arithmetic.token_budget,
            context,
            recipe,
            pool,
            seed,
            encoding,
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
            || patience.is_some_and(|patience| self.progress.evaluations_since_best >= patience.get())
    }

    pub fn end_stage(&mut self) {
        self.progress.end_stage();
        if self.is_done() || self.stage().reset {
            self.optimizer = Optimizer::default();
        }
    }

    pub fn scorer(&self) -> Scorer<'_> {
        Scorer {
            model: &self.model,
            encoding: &self.encoding,
            token_budget: self.token_budget,
            stop: self.context.stop,
        }
    }

    /// Returns what it trained on.
    pub fn step(&mut self) -> Result<Vec<Lesson>> {
        let started = Instant::now();
        let lessons = self.lessons()?;
        let (stage, number) = (self.stage(), self.progress.work.steps + 1);
        let Gradients { loss, weights, tokens } = self.gradients(&lessons);
        let (learning_rate, clip) = (stage.learning_rate(self.progress.step), self.recipe.settings.train.clip.get());
        let update = Update { learning_rate, weight_decay: stage.weight_decay, clip };
        let gradient_norm = self.model.update(&mut self.optimizer, weights, update);
        let loss = loss.read();
        if !loss.is_finite() {
            return Err(diverged(&format!("at step {number} the loss")));
        } else if !gradient_norm.is_finite() {
            return Err(diverged(&format!("at step {number} the gradient of the loss")));
        }

        let (progress, mut sets, mut chance) = (&mut self.progress, BTreeMap::new(), 0.0);
        for lesson in &lessons {
            let set = self.pool.set_of(lesson.question);
            *sets.entry(set.to_owned()).or_default() += 1;
            *progress.work.questions_by_set.entry(set.to_owned()).or_default() += 1;
            let options = self.tokens[lesson.question].options.len() as f64;
            chance += f64::from(lesson.weight) * options.ln() / lessons.len() as f64;
        }
        let stage = progress.stage;
        progress.metrics.push(Metric::Step { step: number, stage, loss, chance, learning_rate, gradient_norm, sets });
        progress.step += 1;
        progress.work.steps = number;
        progress.work.questions_seen += lessons.len();
        progress.work.tokens += tokens;
        progress.work.seconds += started.elapsed().as_secs_f64();
        Ok(lessons)
    }

    /// The probabilities of these training questions, with dropout off.
    pub fn score(&self, questions: &[usize]) -> Result<Vec<Vec<f32>>> {
        self.scorer().probabilities(&questions.iter().map(|&index| &self.tokens[index]).collect::<Vec<_>>())
    }

    /// Micro-batches share one divisor, so that they add up to the step of one large batch.
    pub fn gradients(&self, lessons: &[Lesson]) -> Gradients {
        let share = |lesson: &Lesson| Lesson { weight: lesson.weight / lessons.len() as f32, ..*lesson };
        let shares: Vec<_> = lessons.iter().map(share).collect();
        let inputs = lessons.iter().map(|lesson| self.encoding.arrange(&self.tokens[lesson.question]));
        let batches: Vec<_> = Batch::pack(inputs, self.token_budget).collect();
        let tokens = batches.iter().map(|batch| batch.tokens.len()).sum();
        let (loss, weights) =
            self.model.gradients(batches, &shares, self.seed.of("dropout").nth(self.progress.work.steps));
        Gradients { loss, weights, tokens }
    }

    /// Answers the curriculum's requests for scores until it names the next step's lessons.
    pub fn lessons(&mut self) -> Result<Vec<Lesson>> {
        for _ in 0..=MOST_SCORINGS_IN_A_ROW {
            let scores = self.answer_scoring_request()?;
            let (stage, step) = (self.stage(), self.progress.step);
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
                registry: self.context.registry,
            };
            let request = self.curriculum.next(&turn)?;
            match request.fault(&turn).map_or(Ok(request), |fault| Err(self.broken_curriculum(fault)))? {
                Request::Train(lessons) => return Ok(lessons),
                Request::Score(questions) => self.progress.to_score = Some(questions),
            }
        }
        Err(self.broken_curriculum("keeps asking for scores, and never trains"))
    }

    fn answer_scoring_request(&mut self) -> Result<Option<Vec<Vec<f32>>>> {
        let Some(questions) = &self.progress.to_score else { return Ok(None) };
        let scores = self.score(questions)?;
        let Progress { to_score, work, metrics, stage, .. } = &mut self.progress;
        *to_score = None;
        work.scoring_passes += 1;
        work.questions_scored += scores.len();
        metrics.push(Metric::Scoring { step: work.steps, stage: *stage, questions: scores.len() });
        Ok(Some(scores))
    }

    pub fn broken_curriculum(&self, fault: impl std::fmt::Display) -> Error {
        Error::Training(Problem::new(format!("the curriculum `{}` {fault}", self.recipe.settings.curriculum.name())))
    }
}
