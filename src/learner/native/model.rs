//! The native learner's steps, answers and files.

use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::log_probs::{PassCache, Scorer};
use super::tokens::TokenStore;
use crate::base::fingerprint;
use crate::base::stop::Stop;
use crate::data::prediction::softmax;
use crate::encode::{Batch, spans};
use crate::learner::{
    Answer, Contents, Description, Model, Query, Setup, Step, StepReport, TextLesson,
};
use crate::methods::curriculum;
use crate::nn::{
    self, Arithmetic, Checkpoint, Loss, Optimizer, Reader, StepSettings, TensorFile, Update,
    Weights,
};
use crate::{Error, Problem, Result, Seed};

pub(crate) struct NativeModel {
    network: nn::Model,
    optimizer: Optimizer,
    checkpoint: Arc<Checkpoint>,
    reader: Reader,
    tokens: TokenStore,
    passes: PassCache,
    arithmetic: Arithmetic,
    settings: StepSettings,
    /// An untrained language model is large, and is stored elsewhere already.
    is_unchanged: bool,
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
    const STATE: &str = "state.safetensors";

    pub fn new(setup: &Setup<'_>) -> Result<Self> {
        let context = setup.context;
        let settings = setup.settings;
        if !context.compute.faults.is_empty() {
            return Err(Error::Input(context.compute.faults.clone()));
        }
        context.compute.mention_an_idle_card();
        let checkpoint = super::open_checkpoint(setup)?;
        let precision = context.compute.settle(settings.train.precision)?;
        let arithmetic = Arithmetic::new(
            context.registry,
            context.compute,
            &checkpoint,
            &settings.model,
            precision,
            setup.trains,
        )?;
        let mut encoding = checkpoint.encoding(context.registry, &settings.reader())?;
        encoding.context.token_budget = arithmetic.token_budget;
        encoding.copies_prefixes = arithmetic.copies_prefixes;
        Ok(Self {
            tokens: TokenStore::new(setup, encoding)?,
            passes: PassCache {
                cache: context.cache.clone(),
                sets: setup.data.sets.cloned().unwrap_or_default(),
                arithmetic: fingerprint::hash(&(
                    env!("CARGO_PKG_VERSION"),
                    context.compute.describe(),
                    precision,
                    &arithmetic.fallback,
                    &settings.model.adapter,
                )),
                checkpoint: None,
            },
            network: nn::Model::new(
                context.registry,
                checkpoint.clone(),
                &settings.model,
                &arithmetic,
                setup.seed(),
            )?,
            optimizer: Optimizer::default(),
            reader: settings.reader(),
            settings: settings.train,
            is_unchanged: !setup.trains
                && checkpoint.is_language_model()
                && checkpoint.adapter.is_none(),
            device: context.compute.tensors.clone(),
            stop: context.stop.clone(),
            checkpoint,
            arithmetic,
        })
    }

    pub fn export(&self, folder: &Path) -> Result<()> {
        self.network.export(folder, &self.reader)
    }

    /// Micro-batches share one divisor, so that they add up to the step of one large batch.
    pub fn gradients(&mut self, lessons: &[TextLesson<'_>], dropout: Seed) -> Result<Gradients> {
        let share = |(question, lesson): (usize, &TextLesson<'_>)| curriculum::Lesson {
            question,
            target: lesson.target,
            weight: lesson.weight / lessons.len() as f32,
        };
        let shares: Vec<_> = lessons.iter().enumerate().map(share).collect();
        let questions: Vec<_> = lessons.iter().map(|lesson| lesson.query).collect();
        let batches = self.tokens.batches(&questions)?;
        let tokens = batches.iter().map(|batch| batch.tokens.len()).sum();
        let (loss, weights) = self.network.gradients(
            batches,
            &shares,
            self.settings.label_smoothing.get() as f32,
            dropout,
        );
        Ok(Gradients {
            loss,
            weights,
            tokens,
        })
    }
}

impl Model for NativeModel {
    fn step(&mut self, step: &Step<'_>) -> Result<StepReport> {
        if step.reset_optimizer {
            self.optimizer = Optimizer::default();
        }
        let Gradients {
            loss,
            weights,
            tokens,
        } = self.gradients(step.lessons, step.seed)?;
        let update = Update {
            learning_rate: step.learning_rate,
            weight_decay: step.weight_decay,
            settings: self.settings,
        };
        let gradient_norm = self.network.update(&mut self.optimizer, weights, update);
        Ok(StepReport {
            loss: loss.read(),
            gradient_norm: Some(gradient_norm),
            tokens: Some(tokens),
        })
    }

    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let mut answers = Vec::with_capacity(questions.len());
        let mut take = |batch: &Batch, scores: Vec<f32>| {
            if scores.iter().any(|score| !score.is_finite()) {
                return Err(Error::Diverged(Problem::new(
                    "the model's scores turned NaN or infinite",
                )));
            }
            for (span, cut) in spans(&batch.questions).zip(&batch.cuts) {
                // Rounding depends on a row's place in the batch, and must not choose between identical options.
                let tied: Vec<_> = batch.first_copies[span.clone()]
                    .iter()
                    .map(|first| scores[span.start + first])
                    .collect();
                answers.push(Answer {
                    truncated: cut.any(),
                    ..Answer::new(softmax(&tied))
                });
            }
            Ok(())
        };
        if self.checkpoint.is_language_model() {
            let mut scorer = Scorer {
                network: &self.network,
                tokens: &mut self.tokens,
                passes: &self.passes,
                stop: &self.stop,
            };
            scorer.score(questions, take)?;
        } else {
            self.tokens.for_each_batch(questions, |batch| {
                self.stop.check()?;
                take(&batch, self.network.scores(&batch))
            })?;
        }
        Ok(answers)
    }

    fn share_passes(&mut self, checkpoint: &str) {
        self.passes.checkpoint = Some(checkpoint.to_owned());
    }

    fn save(&mut self, folder: &Path, contents: Contents) -> Result<()> {
        if contents == Contents::Weights && self.is_unchanged {
            return self.checkpoint.save_reference(folder, &self.reader);
        } else if contents == Contents::Weights {
            return self.network.save(folder, &self.reader);
        }
        let Optimizer {
            first,
            second,
            steps,
        } = &self.optimizer;
        let note = json!(Note {
            optimizer_steps: *steps
        })
        .to_string();
        let groups = [
            ("model/", &self.network.own_weights()),
            ("first/", first),
            ("second/", second),
        ];
        TensorFile::write(&folder.join(Self::STATE), &groups, Some(note.as_bytes()))
    }

    fn restore(&mut self, folder: &Path) -> Result<()> {
        // Given up first, so that a card never holds two sets of weights beside the moments.
        self.optimizer = Optimizer::default();
        if !folder.join(Self::STATE).exists() {
            return self.network.restore(folder);
        }
        let file = TensorFile::open(&folder.join(Self::STATE))?;
        let note: Note = serde_json::from_slice(file.note())
            .map_err(|cause| Problem::unreadable(&file.path, cause))?;
        let group = |prefix| file.group(prefix, &self.device);
        self.network.set_weights(group("model/")?);
        self.optimizer = Optimizer {
            first: group("first/")?,
            second: group("second/")?,
            steps: note.optimizer_steps,
        };
        Ok(())
    }

    fn describe(&self) -> Description {
        let Arithmetic {
            token_budget,
            fallback,
            ..
        } = &self.arithmetic;
        let versions = self.checkpoint.snapshot.iter().cloned().collect();
        Description {
            versions,
            token_budget: Some(*token_budget),
            fallback: fallback.clone(),
            batch_size: std::num::NonZeroUsize::new(1024),
            ..Description::default()
        }
    }
}
