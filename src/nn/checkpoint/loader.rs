//! The first values of a model's weights.

use burn::tensor::{Device, Tensor};

use super::published::PublishedWeights;
use super::saved_adapter::AdapterWeights;
use super::tensors::Tensors;
use super::{Checkpoint, names};
use crate::nn::adapter::is_adapter;
use crate::nn::heads::TRANSFORMERS_HEAD;
use crate::nn::layers::{INITIALIZER_RANGE, normal};
use crate::nn::weights::Weight;
use crate::nn::{AnyHead, Lora, WeightSpec, Weights};
use crate::{Choice, Result, Seed};

pub(in crate::nn) struct Loader<'a> {
    checkpoint: &'a Checkpoint,
    files: PublishedWeights,
    adapter: Option<AdapterWeights>,
    /// A saved adapter that is added into the weights that it adapts.
    merged: Option<Lora>,
    device: &'a Device,
}

impl Checkpoint {
    pub(in crate::nn) fn loader<'a>(
        &'a self,
        device: &'a Device,
        merges: bool,
    ) -> Result<Loader<'a>> {
        let saved = self.adapter.as_ref();
        let prefix = self.transformer.names.prefix;
        Ok(Loader {
            checkpoint: self,
            files: PublishedWeights::open(&self.folder)?,
            adapter: saved
                .map(|saved| AdapterWeights::open(&saved.file, prefix))
                .transpose()?,
            merged: saved.filter(|_| merges).map(|saved| saved.lora),
            device,
        })
    }
}

impl Loader<'_> {
    /// `seed` is for a weight that the checkpoint lacks.
    pub fn weight(&self, wanted: &WeightSpec, seed: Seed) -> Result<Weight> {
        let Checkpoint {
            weights,
            stored_names,
            ..
        } = self.checkpoint;
        let index = weights.iter().position(|weight| weight.name == wanted.name);
        let weight = match (
            self.adapted(&wanted.name, &wanted.shape)?,
            index.and_then(|at| stored_names[at].as_ref()),
        ) {
            (Some(weight), _) => weight,
            (None, Some(stored)) => self.files.weight(stored, &wanted.shape, self.device)?,
            (None, None) => Weight::new(
                first_values(wanted, seed.of(&wanted.name)),
                wanted.shape.clone(),
                self.device,
            ),
        };
        let Some((lora, matrices)) = self
            .merged
            .and_then(|lora| Some((lora, lora.matrices(wanted)?)))
        else {
            return Ok(weight);
        };
        let [down, up] = matrices.map(
            |WeightSpec { name, shape, .. }| -> Result<Option<Tensor<2>>> {
                Ok(self
                    .adapted(&name, &shape)?
                    .map(|matrix| matrix.values.reshape([shape[0], shape[1]])))
            },
        );
        let Some((down, up)) = down?.zip(up?) else {
            return Ok(weight);
        };
        Ok(weight.with(weight.values.clone() + (up.matmul(down) * lora.scale()).flatten(0, 1)))
    }

    /// The checkpoint's own weights if it has this head, or else `new`.
    pub fn head(&self, head: &Choice<dyn AnyHead>, mut new: Weights) -> Result<Weights> {
        let prefix = self.checkpoint.transformer.names.prefix;
        for (name, weight) in new.0.iter_mut().filter(|_| self.checkpoint.has_head(head)) {
            let is_ours = self.files.form(name).is_some() || head.name() != TRANSFORMERS_HEAD;
            let stored = if is_ours {
                name
            } else {
                names::in_transformers(prefix, name)
            };
            *weight = match self.adapted(name, &weight.shape)? {
                Some(adapted) => adapted,
                None => self.files.weight(stored, &weight.shape, self.device)?,
            };
        }
        Ok(new)
    }

    fn adapted(&self, name: &str, shape: &[usize]) -> Result<Option<Weight>> {
        self.adapter
            .as_ref()
            .and_then(|adapter| adapter.weight(name, shape, self.device))
            .transpose()
    }
}

fn first_values(weight: &WeightSpec, seed: Seed) -> Vec<f32> {
    let count = weight.shape.iter().product();
    match weight.shape.len() {
        _ if is_adapter(&weight.name) => Lora::first_values(weight, seed),
        // A norm's scale.
        1 if weight.name.ends_with(".weight") => vec![1.0; count],
        rank => normal(count, if rank > 1 { INITIALIZER_RANGE } else { 0.0 }, seed),
    }
}
