//! The native learner's steps, answers and files.

use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::tokens::TokenStore;
use crate::encode::{Batch, Tokens};
use crate::learner::{Answer, Contents, Description, Model, Query, Setup, Step, StepReport, TextLesson};
use crate::nn::{self, Arithmetic, Checkpoint, Loss, Optimizer, Reader, TensorFile, Update, Weights};
use crate::prediction::softmax;
use crate::stop::Stop;
use crate::{Error, Problem, Result, Seed, curriculum};

pub(crate) struct NativeModel {
    network: nn::Model,
    optimizer: Optimizer,
    checkpoint: Arc<Checkpoint>,
    reader: Reader,
    tokens: TokenStore,
    arithmetic: Arithmetic,
    clip: f64,
    device: Device,
    stop: Stop,
}

/// The mean loss of a step's lessons, its gradients, and the tokens read.
pub(crate) struct Gradients {
    loss: Loss,
    pub weights: Weights,
    tokens: usize,
}

#[derive(Serialize, Deserialize)]
struct Note {
    optimizer_steps: usize,
}

impl NativeModel {
    /// Holds [`Contents::Everything`]. Format 1's state of a trial is such a file too.
    pub const STATE: &str = "state.safetensors";

    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let (context, settings) = (setup.context, setup.settings);
        if !context.compute.faults.is_empty() {
            return Err(Error::Input(context.compute.faults.clone()));
        }
        context.compute.mention_an_idle_card();
        let checkpoint = super::checkpoint_of(setup)?;
        let precision = context.compute.settle(settings.train.precision)?;
        let arithmetic =
            Arithmetic::new(context.registry, context.compute, &checkpoint.architecture, &settings.model, precision)?;
        Ok(Self {
            tokens: TokenStore::new(setup, checkpoint.encoding(context.registry, &settings.input)?)?,
            network: nn::Model::new(context.registry, checkpoint.clone(), &settings.model, &arithmetic, setup.seed())?,
            optimizer: Optimizer::default(),
            reader: Reader { head: settings.model.head.clone(), input: settings.input.clone() },
            clip: settings.train.clip.get(),
            device: context.compute.tensors.clone(),
            stop: context.stop.clone(),
            checkpoint,
            arithmetic,
        })
    }

    /// Writes a folder that Transformers loads as a multiple-choice model.
    pub fn export(&self, folder: &Path) -> Result<()> {
        self.checkpoint.export(folder, &self.network.weights, &self.reader.head)
    }

    /// Micro-batches share one divisor, so that they add up to the step of one large batch.
    pub fn gradients(&mut self, lessons: &[TextLesson<'_>], dropout: Seed) -> Result<Gradients> {
        let share = |(question, lesson): (usize, &TextLesson<'_>)| curriculum::Lesson {
            question,
            target: lesson.target,
            weight: lesson.weight / lessons.len() as f32,
        };
        let shares: Vec<_> = lessons.iter().enumerate().map(share).collect();
        let questions = self.tokens.of(&lessons.iter().map(|lesson| lesson.query).collect::<Vec<_>>())?;
        let batches: Vec<_> = self.batches(&questions).collect();
        let tokens = batches.iter().map(|batch| batch.tokens.len()).sum();
        let (loss, weights) = self.network.gradients(batches, &shares, dropout);
        Ok(Gradients { loss, weights, tokens })
    }

    fn batches(&self, questions: &[Arc<Tokens>]) -> impl Iterator<Item = Batch> {
        Batch::pack(questions.iter().map(|tokens| self.tokens.encoding.arrange(tokens)), self.arithmetic.token_budget)
    }
}

impl Model for NativeModel {
    fn step(&mut self, step: &Step<'_>) -> Result<StepReport> {
        if step.reset_optimizer {
            self.optimizer = Optimizer::default();
        }
        let Gradients { loss, weights, tokens } = self.gradients(step.lessons, step.seed)?;
        let update = Update { learning_rate: step.learning_rate, weight_decay: step.weight_decay, clip: self.clip };
        let gradient_norm = self.network.update(&mut self.optimizer, weights, update);
        Ok(StepReport { loss: loss.read(), gradient_norm: Some(gradient_norm), tokens: Some(tokens) })
    }

    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let questions = self.tokens.of(questions)?;
        let mut answers = Vec::with_capacity(questions.len());
        for batch in self.batches(&questions) {
            self.stop.check()?;
            let scores = self.network.scores(&batch);
            if scores.iter().any(|score| !score.is_finite()) {
                let problem = Problem::new("the model's scores turned NaN or infinite");
                return Err(Error::Training(problem.hint("lower `train.learning_rate`")));
            }
            for span in batch.option_spans() {
                let tokens = &questions[answers.len()];
                let answer = Answer::new(softmax(&tie_identical(&scores[span], &tokens.options)));
                answers.push(Answer { truncated: self.tokens.encoding.arrange(tokens).cut.any(), ..answer });
            }
        }
        Ok(answers)
    }

    fn save(&mut self, folder: &Path, contents: Contents) -> Result<()> {
        let weights = &self.network.weights;
        if contents == Contents::Weights {
            return self.checkpoint.save(folder, weights, &self.reader);
        }
        let Optimizer { first, second, steps } = &self.optimizer;
        let note = json!(Note { optimizer_steps: *steps }).to_string();
        let groups = [("model/", weights), ("first/", first), ("second/", second)];
        TensorFile::write(&folder.join(Self::STATE), &groups, Some(note.as_bytes()))
    }

    fn restore(&mut self, folder: &Path) -> Result<()> {
        // Given up first, so that a card never holds two sets of weights beside the moments.
        self.optimizer = Optimizer::default();
        if !folder.join(Self::STATE).exists() {
            self.network.weights = Checkpoint::saved_weights(folder, &self.device)?;
            return Ok(());
        }
        let file = TensorFile::open(&folder.join(Self::STATE))?;
        let note: Note = serde_json::from_slice(file.note()).map_err(|cause| Problem::unreadable(&file.path, cause))?;
        let group = |prefix| file.group(prefix, &self.device);
        self.network.weights = group("model/")?;
        self.optimizer = Optimizer { first: group("first/")?, second: group("second/")?, steps: note.optimizer_steps };
        Ok(())
    }

    fn describe(&self) -> Description {
        let Arithmetic { token_budget, fallback, .. } = &self.arithmetic;
        Description { token_budget: Some(*token_budget), fallback: fallback.clone(), ..Description::default() }
    }
}

/// Rounding depends on a row's place in the batch, and must not choose between identical options.
fn tie_identical(scores: &[f32], options: &[Vec<u32>]) -> Vec<f32> {
    let first_like = |option| options.iter().position(|other| other == option).unwrap_or_default();
    options.iter().map(|option| scores[first_like(option)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identical_options_tie_whatever_the_rounding() {
        let tied = tie_identical(&[0.1, 0.5, 0.500_001], &[vec![7], vec![8, 9], vec![8, 9]]);
        assert_eq!(tied, [0.1, 0.5, 0.5]);
    }
}
