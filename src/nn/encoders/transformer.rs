//! The stack of layers that BERT, RoBERTa and DistilBERT share. They differ in names and a few sizes.

use burn::tensor::Tensor;

use super::{Architecture, Encoder, Role, WeightSpec};
use crate::Problem;
use crate::encode::Batch;
use crate::nn::kernels::{self, Lookup, Stack};
use crate::nn::layers::{Attention, Dense, Layer, LayerStyle, Norm};
use crate::nn::{Pass, Weights};

const MOST_LAYERS: usize = 1000;

/// What a family calls its weights.
#[derive(Clone, Copy)]
pub(super) struct Names {
    pub prefix: &'static str,
    pub class: &'static str,
    pub layers: &'static str,
    /// Query, key, value and output.
    pub attention: [&'static str; 4],
    pub feed_forward: [&'static str; 2],
    pub norms: [&'static str; 2],
    pub pooler: &'static str,
}

pub(super) struct Transformer {
    pub names: Names,
    pub style: LayerStyle,
    pub hidden: usize,
    pub intermediate: usize,
    pub layers: usize,
    pub vocabulary: usize,
    /// Rows of the position table, of which the first `first_position` are never used.
    pub position_rows: usize,
    pub first_position: usize,
    pub token_types: usize,
    pub pooler_activation: fn(Tensor<2>) -> Tensor<2>,
    pub head_dropout: f64,
}

/// A configuration that describes a [`Transformer`].
pub(super) trait Family: Send + Sync {
    fn transformer(&self) -> Transformer;

    fn check_supported(&self) -> Result<(), Problem> {
        Ok(())
    }
}

impl<F: Family> Encoder for F {
    fn architecture(&self) -> Result<Architecture, Problem> {
        self.check_supported().and_then(|()| self.transformer().architecture())
    }

    fn encode(&self, weights: &Weights, batch: &Batch, pass: Pass) -> Tensor<2> {
        self.transformer().encode(weights, batch, None, pass)
    }

    fn encode_rows(&self, weights: &Weights, batch: &Batch, rows: &[usize], pass: Pass) -> Tensor<2> {
        self.transformer().encode(weights, batch, Some(rows), pass)
    }

    fn word_table(&self) -> Option<String> {
        self.transformer().tables().next().map(|(name, _)| name)
    }

    fn pool(&self, weights: &Weights, summary: Tensor<2>) -> Tensor<2> {
        let Transformer { names, pooler_activation, .. } = self.transformer();
        pooler_activation(Dense::named(weights, names.pooler).forward(summary))
    }
}

impl Transformer {
    fn architecture(&self) -> Result<Architecture, Problem> {
        let (hidden, style, names) = (self.hidden, self.style, self.names);
        let rates = [style.attention_dropout, style.hidden_dropout, self.head_dropout];
        if hidden == 0 || hidden.checked_rem(style.heads) != Some(0) {
            return Err(Problem::new(format!(
                "a width of {hidden} cannot be shared by {} attention heads",
                style.heads
            )));
        } else if self.layers > MOST_LAYERS {
            return Err(Problem::new(format!("{} layers are more than the limit of {MOST_LAYERS}", self.layers)));
        } else if !rates.iter().all(|rate| (0.0..1.0).contains(rate)) {
            return Err(Problem::new("a dropout rate must be at least 0 and under 1"));
        }

        let table = |(name, rows)| WeightSpec { name, shape: vec![rows, hidden], role: Role::Embedding };
        let mut weights: Vec<_> = self.tables().map(table).collect();
        let mut add = |name: String, shape: &[usize], role| {
            weights.push(WeightSpec { name: format!("{name}.weight"), shape: shape.to_vec(), role });
            weights.push(WeightSpec { name: format!("{name}.bias"), shape: vec![shape[0]], role });
        };
        add(self.embedding_norm(), &[hidden], Role::Embedding);
        for index in 0..self.layers {
            let mut add = |part, shape: &[usize]| add(self.in_layer(index, part), shape, Role::Layer(index));
            names.attention.into_iter().for_each(|part| add(part, &[hidden, hidden]));
            add(names.feed_forward[0], &[self.intermediate, hidden]);
            add(names.feed_forward[1], &[hidden, self.intermediate]);
            names.norms.into_iter().for_each(|part| add(part, &[hidden]));
        }
        add(names.pooler.to_owned(), &[hidden, hidden], Role::Pooler);
        Ok(Architecture {
            hidden,
            attention_heads: style.heads,
            layers: self.layers,
            positions: self.position_rows.saturating_sub(self.first_position),
            vocabulary: self.vocabulary,
            dropout: self.head_dropout,
            prefix: names.prefix,
            multiple_choice_class: names.class,
            weights,
        })
    }

    fn encode(&self, weights: &Weights, batch: &Batch, wanted: Option<&[usize]>, pass: Pass) -> Tensor<2> {
        let rows = [
            batch.tokens.iter().map(|&id| id as usize).collect(),
            batch.positions.iter().map(|&position| self.first_position + position as usize).collect(),
            batch.types.iter().map(|&id| (id as usize).min(self.token_types.saturating_sub(1))).collect(),
        ];
        let lookups = self.tables().zip(rows).map(|((name, _), rows)| Lookup { table: weights.get(&name), rows });
        let stack = Stack {
            lookups: lookups.collect(),
            norm: Norm::named(weights, &self.embedding_norm()),
            layers: (0..self.layers).map(|index| self.layer(weights, index)).collect(),
            style: self.style,
            lengths: &batch.lengths,
        };
        kernels::encode(stack, wanted, pass)
    }

    fn layer(&self, weights: &Weights, index: usize) -> Layer {
        let dense = |part| Dense::named(weights, &self.in_layer(index, part));
        let [query, key, value, output] = self.names.attention.map(dense);
        let [expand, contract] = self.names.feed_forward.map(dense);
        let [attention_norm, output_norm] =
            self.names.norms.map(|part| Norm::named(weights, &self.in_layer(index, part)));
        Layer {
            attentions: vec![Attention { query, key, value, output }],
            attention_norm,
            expand,
            contract,
            output_norm,
        }
    }

    /// The name and rows of the word, position and, if there is one, token type table.
    fn tables(&self) -> impl Iterator<Item = (String, usize)> {
        let tables = [("word", self.vocabulary), ("position", self.position_rows), ("token_type", self.token_types)];
        let tables = tables.into_iter().take(if self.token_types > 0 { 3 } else { 2 });
        tables.map(|(kind, rows)| (format!("{}embeddings.{kind}_embeddings.weight", self.names.prefix), rows))
    }

    fn embedding_norm(&self) -> String {
        format!("{}embeddings.LayerNorm", self.names.prefix)
    }

    fn in_layer(&self, index: usize, part: &str) -> String {
        format!("{}{}.{index}.{part}", self.names.prefix, self.names.layers)
    }
}
