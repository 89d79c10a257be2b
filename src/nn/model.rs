//! An encoder and a head, with their weights.

use std::collections::HashSet;
use std::sync::Arc;

use burn::tensor::Tensor;

use super::heads::AnyScore;
use super::kernels::Kernels;
use super::loss::cross_entropy;
use super::states::States;
use super::used_words::UsedWords;
use super::weights::to_host;
use super::{Arithmetic, Checkpoint, Init, Optimizer, Pass, Role, Update, Weights};
use crate::curriculum::Lesson;
use crate::encode::{Batch, Part};
use crate::nn::ModelSettings;
use crate::{Registry, Result, Seed};

pub(crate) struct Model {
    pub weights: Weights,
    checkpoint: Arc<Checkpoint>,
    head: Box<dyn AnyScore>,
    reads: Vec<Part>,
    frozen: HashSet<String>,
    dropout: Option<f64>,
    kernels: Kernels,
    recomputes: bool,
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
        let (architecture, head) = (&checkpoint.architecture, registry.build(&settings.head)?);
        let mut init =
            Init::new(architecture.hidden, architecture.attention_heads, &arithmetic.tensors, seed.of("head"));
        let (module, new_weights) = head.build(&mut init);
        let is_frozen = |role| match role {
            Role::Embedding => settings.freeze_embeddings,
            Role::Layer(index) => index < settings.freeze_layers,
            Role::Pooler => false,
        };
        let frozen = architecture.weights.iter().filter(|weight| is_frozen(weight.role));
        Ok(Self {
            weights: checkpoint.load(&settings.head, new_weights, &arithmetic.tensors, seed.of("pooler"))?,
            frozen: frozen.map(|weight| weight.name.clone()).collect(),
            head: module,
            reads: head.reads(),
            dropout: settings.dropout.map(crate::Fraction::get),
            kernels: arithmetic.kernels,
            recomputes: arithmetic.recomputes,
            checkpoint,
        })
    }

    /// The score of every option, with dropout off.
    pub fn scores(&self, batch: &Batch) -> Vec<f32> {
        to_host(self.forward(&self.weights, batch, None))
    }

    /// The sum of the lessons' weighted losses, and its gradients. The batches hold the lessons' questions in order.
    /// Frozen weights are not tracked, so the backward pass ends at the lowest trainable one.
    pub fn gradients(&self, mut batches: Vec<Batch>, mut lessons: &[Lesson], dropout: Seed) -> (Loss, Weights) {
        let (mut weights, trains) = (self.weights.clone(), |name: &str| !self.frozen.contains(name));
        let words = self.checkpoint.encoder.word_table().filter(|name| trains(name));
        let words = words.map(|name| UsedWords::take(name, &mut weights, &mut batches));
        let (mut losses, mut sum) = (Vec::new(), Weights::default());
        for (index, batch) in batches.iter().enumerate() {
            let these = lessons.split_off(..batch.questions.len()).expect("each question has a lesson");
            let tracked = weights.tracked(trains);
            let loss = cross_entropy(self.forward(&tracked, batch, Some(dropout.nth(index))), &batch.questions, these);
            sum = sum.add(tracked.gradients(&loss));
            losses.push(loss.without_autodiff());
        }
        words.into_iter().for_each(|words| words.restore(&mut sum));
        (Loss(Tensor::cat(losses, 0)), sum)
    }

    /// Returns the gradients' norm before clipping.
    pub fn update(&mut self, optimizer: &mut Optimizer, gradients: Weights, update: Update) -> f64 {
        optimizer.step(self.kernels, &mut self.weights, gradients, update)
    }

    fn forward(&self, weights: &Weights, batch: &Batch, seed: Option<Seed>) -> Tensor<1> {
        let Checkpoint { encoder, architecture, .. } = &*self.checkpoint;
        let (kernels, recomputes) = (self.kernels, self.recomputes);
        let pass = Pass { kernels, seed, forced_rate: self.dropout, head_rate: architecture.dropout, recomputes };
        // The passage is most of the tokens.
        let few = (!self.reads.contains(&Part::Passage)).then(|| batch.rows_of(&self.reads));
        let (tokens, options) = match &few {
            Some((rows, options)) => (encoder.encode_rows(weights, batch, rows, pass.nth(0)), options),
            None => (encoder.encode(weights, batch, pass.nth(0)), &batch.options),
        };
        let mut states = States { tokens, summary: None, options, reads: &self.reads };
        if self.reads.contains(&Part::Summary) {
            let summary = states.padded(&[Part::Summary]);
            states.summary = Some(encoder.pool(weights, summary.mean(summary.values.clone()).squeeze_dim(1)));
        }
        self.head.score_with(weights, &states, pass.nth(1))
    }
}
