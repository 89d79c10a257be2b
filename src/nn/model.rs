//! An encoder and a head, with their weights.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use burn::tensor::{DType, Tensor};

use super::adapter::is_adapter;
use super::heads::AnyScore;
use super::kernels::tensors::{floats, take_rows};
use super::loss::cross_entropy;
use super::parameters::Parameter;
use super::states::States;
use super::used_words::UsedWords;
use super::weights::to_host;
use super::{
    Arithmetic, Checkpoint, Init, ModelSettings, Optimizer, Pass, Reader, Transformer, Update,
    Weights,
};
use crate::encode::{Batch, Part, Ranges};
use crate::methods::curriculum::Lesson;
use crate::{Registry, Result, Seed};

pub(crate) struct Model {
    weights: Weights,
    checkpoint: Arc<Checkpoint>,
    head: Box<dyn AnyScore>,
    /// What the head reads.
    reads: Vec<Part>,
    /// All weights but the head's.
    parameters: HashMap<String, Parameter>,
    pass: Pass,
    arithmetic: Arithmetic,
}

/// The loss of each batch. Reading it waits for the device, so that is left until the step is under way.
pub(crate) struct Loss(Tensor<1>);

impl Loss {
    pub fn read(self) -> f64 {
        to_host(self.0).into_iter().map(f64::from).sum()
    }
}

impl Model {
    /// `seed` gives the first values of whatever the checkpoint lacks.
    pub fn new(
        registry: &Registry,
        checkpoint: Arc<Checkpoint>,
        settings: &ModelSettings,
        arithmetic: &Arithmetic,
        seed: Seed,
    ) -> Result<Self> {
        let model = &checkpoint.transformer;
        let device = &arithmetic.tensors;
        let lora = settings.lora(registry)?;
        let mut init = Init::new(model.hidden, model.style.heads, device, seed.of("head"));
        let head = checkpoint.head(registry, &settings.head)?;
        let reads = head.reads();
        let (head, new_weights) = head.build(&mut init);
        let parameters = Parameter::all(&checkpoint, settings, lora);
        let loader = checkpoint.loader(device, lora.is_none())?;
        let mut weights = Weights::default();
        for Parameter { spec, trains, .. } in &parameters {
            let mut weight = loader.weight(
                spec,
                seed.of(if is_adapter(&spec.name) {
                    "adapter"
                } else {
                    "pooler"
                }),
            )?;
            // The kernels would round it at every use.
            if arithmetic.is_bf16_on_a_card
                && lora.is_some()
                && !trains
                && checkpoint.is_multiplied_as_it_is(spec)
            {
                weight.values = weight.values.cast(DType::BF16);
            }
            weights.0.insert(spec.name.clone(), weight);
        }
        weights
            .0
            .extend(loader.head(&settings.head, new_weights)?.0);
        let pass = Pass {
            forced_rate: settings.dropout.map(crate::Fraction::get),
            head_rate: model.head_dropout,
            gradient_checkpointing: arithmetic.gradient_checkpointing,
            lora,
            ..Pass::evaluating(arithmetic.kernels)
        };
        let parameters = parameters
            .into_iter()
            .map(|parameter| (parameter.spec.name.clone(), parameter))
            .collect();
        Ok(Self {
            weights,
            head,
            reads,
            parameters,
            pass,
            arithmetic: arithmetic.clone(),
            checkpoint,
        })
    }

    /// The score of every option, with dropout off.
    pub fn scores(&self, batch: &Batch) -> Vec<f32> {
        to_host(self.forward(&self.weights, batch, None))
    }

    /// The parts of the input that its head reads.
    pub fn reads(&self) -> &[Part] {
        &self.reads
    }

    /// A language model's, of the batch's targets.
    pub fn log_probs(&self, batch: &Batch) -> Vec<f32> {
        if batch.targets.is_empty() {
            return Vec::new();
        }
        let model = &self.checkpoint.transformer;
        to_host(log_probs(model, &self.weights, batch, self.pass.nth(0)))
    }

    /// As [`scores`](Self::scores), for options whose parts lie among these log-probabilities.
    pub fn scores_from(&self, log_probs: Vec<f32>, options: &[Ranges]) -> Vec<f32> {
        let tokens = floats([log_probs.len(), 1], log_probs, &self.arithmetic.tensors);
        to_host(self.score(&self.weights, tokens, options, self.pass))
    }

    /// The sum of the lessons' weighted losses, and its gradients. The batches hold the lessons' questions in order.
    /// Frozen weights are not tracked, so the backward pass ends at the lowest trainable one.
    pub fn gradients(
        &self,
        mut batches: Vec<Batch>,
        mut lessons: &[Lesson],
        smoothing: f32,
        dropout: Seed,
    ) -> (Loss, Weights) {
        let mut weights = self.weights.clone();
        let trains = |name: &str| self.trains(name);
        let model = &self.checkpoint.transformer;
        let words = Some(model.word_table()).filter(|name| trains(name) && !model.is_tied());
        let words = words.map(|name| UsedWords::take(name, &mut weights, &mut batches));
        let mut losses = Vec::new();
        let mut sum = Weights::default();
        for (index, batch) in batches.iter().enumerate() {
            let these = lessons
                .split_off(..batch.questions.len())
                .expect("each question has a lesson");
            let tracked = weights.tracked(trains);
            let scores = self.forward(&tracked, batch, Some(dropout.nth(index)));
            let loss = cross_entropy(scores, &batch.questions, these, smoothing);
            sum = sum.add(tracked.gradients(&loss));
            losses.push(loss.without_autodiff());
        }
        words.into_iter().for_each(|words| words.restore(&mut sum));
        (Loss(Tensor::cat(losses, 0)), sum)
    }

    /// Returns the gradients' norm before clipping.
    pub fn update(&mut self, optimizer: &mut Optimizer, gradients: Weights, update: Update) -> f64 {
        let depth = |name: &str| {
            self.parameters
                .get(name)
                .map_or(0, |parameter| parameter.depth)
        };
        optimizer.step(
            self.pass.kernels,
            &mut self.weights,
            gradients,
            update,
            depth,
        )
    }

    /// What must be stored: all weights or, under an adapter, those that the model it adapts does not have.
    pub fn own_weights(&self) -> Weights {
        let is_saved = |name| {
            self.checkpoint
                .adapter
                .as_ref()
                .is_some_and(|saved| saved.holds(name))
        };
        let own =
            self.weights.0.iter().filter(|(name, _)| {
                self.pass.lora.is_none() || self.trains(name) || is_saved(name)
            });
        Weights(
            own.map(|(name, weight)| (name.clone(), weight.clone()))
                .collect(),
        )
    }

    /// Takes back what [`own_weights`](Self::own_weights) gave.
    pub fn set_weights(&mut self, weights: Weights) {
        self.weights.0.extend(weights.0);
    }

    pub fn save(&self, folder: &Path, reader: &Reader) -> Result<()> {
        self.checkpoint
            .save(folder, &self.own_weights(), self.pass.lora, reader)
    }

    /// Takes back what [`save`](Self::save) wrote.
    pub fn restore(&mut self, folder: &Path) -> Result<()> {
        let saved =
            self.checkpoint
                .saved_weights(folder, &self.own_weights(), &self.arithmetic.tensors)?;
        self.set_weights(saved);
        Ok(())
    }

    /// Writes a folder that Transformers loads or, under an adapter, that PEFT does.
    pub fn export(&self, folder: &Path, reader: &Reader) -> Result<()> {
        self.checkpoint
            .export(folder, &self.own_weights(), self.pass.lora, reader)
    }

    fn trains(&self, name: &str) -> bool {
        self.parameters
            .get(name)
            .is_none_or(|parameter| parameter.trains)
    }

    fn forward(&self, weights: &Weights, batch: &Batch, seed: Option<Seed>) -> Tensor<1> {
        let model = &self.checkpoint.transformer;
        let pass = Pass { seed, ..self.pass };
        let reads = &self.reads;
        let (tokens, options) = if self.checkpoint.is_language_model() {
            (
                log_probs(model, weights, batch, pass.nth(0)),
                batch.options.clone(),
            )
        } else {
            let widened = model.pools_mean.then(|| batch.with_wide_summaries());
            let batch = widened.as_ref().unwrap_or(batch);
            // The passage is most of the tokens.
            let (rows, options) = (!reads.contains(&Part::Passage))
                .then(|| batch.rows_in(reads))
                .unzip();
            (
                model.encode(weights, batch, rows.as_deref(), pass.nth(0)),
                options.unwrap_or_else(|| batch.options.clone()),
            )
        };
        self.score(weights, tokens, &options, pass)
    }

    fn score(
        &self,
        weights: &Weights,
        tokens: Tensor<2>,
        options: &[Ranges],
        pass: Pass,
    ) -> Tensor<1> {
        let reads = &self.reads;
        let mut states = States {
            tokens,
            summary: None,
            options,
            reads,
            weights,
        };
        if reads.contains(&Part::Summary) {
            let summary = states.padded(&[Part::Summary]);
            let mean = summary.mean(summary.values.clone()).squeeze_dim(1);
            states.summary = Some(if self.checkpoint.is_language_model() {
                mean
            } else {
                self.checkpoint.transformer.pool(weights, mean, pass)
            });
        }
        self.head.score_with(&states, pass.nth(1))
    }
}

/// Of the batch's targets: `[targets, 1]`.
fn log_probs(model: &Transformer, weights: &Weights, batch: &Batch, pass: Pass) -> Tensor<2> {
    let mut rows: Vec<_> = batch.targets.iter().map(|target| target.row).collect();
    rows.sort_unstable();
    rows.dedup();
    let states = model.encode(weights, batch, Some(&rows), pass);
    let states = take_rows(
        states,
        batch
            .targets
            .iter()
            .map(|target| rows.partition_point(|&row| row < target.row)),
    );
    let tokens: Vec<_> = batch
        .targets
        .iter()
        .map(|target| target.token as usize)
        .collect();
    model.log_probs(weights, states, &tokens, pass)
}
