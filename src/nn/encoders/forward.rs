//! Hands a transformer's weights to the kernels.

use burn::tensor::Tensor;

use super::Transformer;
use crate::encode::Batch;
use crate::nn::composed::{AttentionWeights, LayerWeights, Linear, LowRank, NormWeights};
use crate::nn::kernels::{self, Embeddings, Lookup, Stack};
use crate::nn::{Pass, Weights};

impl Transformer {
    pub(in crate::nn) fn encode(
        &self,
        weights: &Weights,
        batch: &Batch,
        rows: Option<&[usize]>,
        pass: Pass,
    ) -> Tensor<2> {
        let lookup = |(name, rows, place): (String, usize, usize)| {
            let (ids, first) = [(&batch.tokens, 0), (&batch.positions, self.first_position), (&batch.types, 0)][place];
            // RoBERTa has one token type, whatever a layout asks for.
            let last = if place == 2 { rows - 1 } else { usize::MAX };
            let rows = ids.iter().map(|&id| (first + id as usize).min(last)).collect();
            Lookup { table: weights.get(&format!("{name}.weight")), rows }
        };
        let norm = |name| norm(weights, &self.prefixed(name));
        let is_projected = self.embedding_width.is_some_and(|width| width != self.hidden);
        let layers = (0..self.layers).map(|index| self.layer(weights, index, pass));
        let stack = Stack {
            embeddings: Embeddings {
                lookups: self.tables().map(lookup).collect(),
                norm: self.names.embedding_norm.map(norm),
                dropout: self.embedding_dropout,
            },
            projection: is_projected.then(|| linear(weights, &self.prefixed(self.names.embedding_projection))),
            layers: layers.zip(self.positionings.iter().copied().cycle()).collect(),
            final_norm: self.names.final_norm.map(norm),
            style: self.style,
            batch,
        };
        kernels::encode(stack, rows, pass)
    }

    pub(super) fn pool(&self, weights: &Weights, summary: Tensor<2>) -> Tensor<2> {
        let mapped =
            self.names.pooler.iter().fold(summary, |it, name| kernels::plain_linear(it, &linear(weights, name)));
        let normalize = |pooled, name: &&str| kernels::plain_norm(pooled, &norm(weights, name), self.style);
        self.names.pooler_norm.iter().fold((self.pooler_activation)(mapped), normalize)
    }

    /// The log-probability that a language model gives each target, after the state in its row.
    pub(in crate::nn) fn log_probs(
        &self,
        weights: &Weights,
        states: Tensor<2>,
        targets: &[usize],
        pass: Pass,
    ) -> Tensor<2> {
        kernels::log_probs(states, &linear(weights, self.names.output.expect("it is a language model")), targets, pass)
    }

    fn layer(&self, weights: &Weights, index: usize, pass: Pass) -> LayerWeights {
        let mut linears = Vec::new();
        for stacked in self.maps().chunk_by(|a, b| a.name == b.name) {
            let name = self.in_layer(index, stacked[0].name);
            let adapter = pass.lora.and_then(|lora| lora.applied(weights, &name, pass));
            let (whole, mut start) = (Linear { adapter, ..linear(weights, &name) }, 0);
            for map in stacked {
                linears.push(if stacked.len() == 1 { whole.clone() } else { outputs_of(&whole, start, map.outputs) });
                start += map.outputs;
            }
        }
        let (mut linears, norm) = (linears.into_iter(), |part| norm(weights, &self.in_layer(index, part)));
        let mut next = || linears.next().expect("the maps come in this order");
        LayerWeights {
            input_norm: self.input_norm(index).map(norm),
            attentions: vec![AttentionWeights {
                projections: std::array::from_fn(|_| next()),
                head_norms: self.names.head_norms.map(|names| names.map(norm)),
            }],
            attention_norm: norm(self.names.attention_norm),
            gate: self.names.gate.map(|_| next()),
            expand: next(),
            contract: next(),
            output_norm: self.names.output_norm.map(norm),
        }
    }
}

fn linear(weights: &Weights, name: &str) -> Linear {
    Linear {
        weight: weights.get(&format!("{name}.weight")),
        bias: weights.find(&format!("{name}.bias")),
        adapter: None,
    }
}

fn norm(weights: &Weights, name: &str) -> NormWeights {
    NormWeights { scale: weights.get(&format!("{name}.weight")), shift: weights.find(&format!("{name}.bias")) }
}

fn outputs_of(stacked: &Linear, start: usize, count: usize) -> Linear {
    let Linear { weight, bias, adapter } = stacked.clone();
    Linear {
        weight: weight.narrow(0, start, count),
        bias: bias.map(|bias| bias.narrow(0, start, count)),
        adapter: adapter.map(|adapter| LowRank { up: adapter.up.narrow(1, start, count), ..adapter }),
    }
}
