//! A family of models, described by its names and sizes. The fused layer does the rest.

use burn::tensor::Tensor;

use super::{Architecture, Encoder, Role, WeightSpec};
use crate::Problem;
use crate::encode::Batch;
use crate::nn::{LayerStyle, Pass, Positioning, Weights};

pub(super) const MOST_LAYERS: usize = 1000;

/// A `config.json` that describes a [`Transformer`]. It is then an [`Encoder`] that runs on the fused kernels, with
/// bf16, gradient checkpointing, adapters and isolated options.
pub trait Family: Send + Sync {
    /// The model, or why this configuration is not supported.
    fn transformer(&self) -> Result<Transformer, Problem>;
}

/// What a family calls its parts, without `.weight`. A part that is `None` is not there. The default is BERT's.
///
/// Maps of one name are stacked in one weight, in the order of these fields. `head.` is taken by Tripos's heads, so a
/// part whose name starts so is given the prefix too.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Names {
    /// Goes before the names from `words` to `final_norm`.
    pub prefix: &'static str,
    /// The Transformers class that an export is for.
    pub class: &'static str,
    /// The word table.
    pub words: &'static str,
    /// The table of positions.
    pub positions: Option<&'static str>,
    /// The table of token types.
    pub types: Option<&'static str>,
    /// Of the tables' sum.
    pub embedding_norm: Option<&'static str>,
    /// From the embeddings' width to the layers', where the two differ.
    pub embedding_projection: &'static str,
    /// Goes with a layer's number before the names from `input_norm` to `output_norm`.
    pub layers: &'static str,
    /// Before the attention.
    pub input_norm: Option<&'static str>,
    /// Query, key, value and output.
    pub attention: [&'static str; 4],
    /// Of each head's query and key.
    pub head_norms: Option<[&'static str; 2]>,
    /// Between the attention and the feed-forward block.
    pub attention_norm: &'static str,
    /// In a gated feed-forward block, the map whose output is activated.
    pub gate: Option<&'static str>,
    /// The maps into and out of the feed-forward block.
    pub feed_forward: [&'static str; 2],
    /// After that block. With it, the residual stream goes through the norms; without it, past them.
    pub output_norm: Option<&'static str>,
    /// After the last layer.
    pub final_norm: Option<&'static str>,
    /// The map of the summary.
    pub pooler: Option<&'static str>,
    /// After the pooler's activation.
    pub pooler_norm: Option<&'static str>,
    /// A language model's output matrix, which may be its word table.
    pub output: Option<&'static str>,
}

/// A model's parts and sizes. Start from the default, which is BERT-base, and change what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transformer {
    /// Which parts there are.
    pub names: Names,
    /// The layers' options.
    pub style: LayerStyle,
    /// The width of a state.
    pub hidden: usize,
    /// The width of the tables, if it is not `hidden`.
    pub embedding_width: Option<usize>,
    /// The width of a head, if it is not its share of `hidden`.
    pub head_width: Option<usize>,
    /// The heads of keys and values, if they are fewer than those of queries.
    pub key_heads: Option<usize>,
    /// The width inside the feed-forward block.
    pub intermediate: usize,
    /// Layers.
    pub layers: usize,
    /// For each layer. A shorter list is repeated.
    pub positionings: Vec<Positioning>,
    /// Rows of the word table.
    pub vocabulary: usize,
    /// The positions that there are, of which the first `first_position` are never used.
    pub position_rows: usize,
    /// See `position_rows`.
    pub first_position: usize,
    /// Rows of the table of token types.
    pub token_types: usize,
    /// Whether query, key, value and output have a bias.
    pub attention_biases: [bool; 4],
    /// Whether the feed-forward block has biases.
    pub has_feed_forward_biases: bool,
    /// Whether norms have a bias.
    pub has_norm_biases: bool,
    /// Whether the pooler has one.
    pub has_pooler_bias: bool,
    /// Whether the embeddings' norm stands in for the first layer's `input_norm`.
    pub skips_first_norm: bool,
    /// Whether `[CLS]` as a summary means the mean of its whole sequence.
    pub pools_mean: bool,
    /// After the pooler.
    pub pooler_activation: fn(Tensor<2>) -> Tensor<2>,
    /// After the embeddings.
    pub embedding_dropout: Option<f64>,
    /// The rate for a head.
    pub head_dropout: f64,
}

/// A linear map of a layer.
#[derive(Clone, Copy)]
pub(super) struct Map {
    pub name: &'static str,
    pub outputs: usize,
    inputs: usize,
    has_bias: bool,
}

impl Default for Names {
    fn default() -> Self {
        super::bert::NAMES
    }
}

impl Default for Transformer {
    fn default() -> Self {
        Self {
            names: Names::default(),
            style: LayerStyle::usual(12, 1e-12, 0.1),
            hidden: 768,
            embedding_width: None,
            head_width: None,
            key_heads: None,
            intermediate: 3072,
            layers: 12,
            positionings: vec![Positioning::default()],
            vocabulary: 30522,
            position_rows: 512,
            first_position: 0,
            token_types: 2,
            attention_biases: [true; 4],
            has_feed_forward_biases: true,
            has_norm_biases: true,
            has_pooler_bias: true,
            skips_first_norm: false,
            pools_mean: false,
            pooler_activation: Tensor::tanh,
            embedding_dropout: Some(0.1),
            head_dropout: 0.1,
        }
    }
}

impl<F: Family> Encoder for F {
    fn architecture(&self) -> Result<Architecture, Problem> {
        self.transformer()?.architecture()
    }

    fn encode(&self, weights: &Weights, batch: &Batch, pass: Pass) -> Tensor<2> {
        checked(self).encode(weights, batch, None, pass)
    }

    fn encode_rows(&self, weights: &Weights, batch: &Batch, rows: &[usize], pass: Pass) -> Tensor<2> {
        checked(self).encode(weights, batch, Some(rows), pass)
    }

    fn word_table(&self) -> Option<String> {
        let transformer = checked(self);
        (!transformer.is_tied()).then(|| format!("{}.weight", transformer.prefixed(transformer.names.words)))
    }

    fn pool(&self, weights: &Weights, summary: Tensor<2>) -> Tensor<2> {
        checked(self).pool(weights, summary)
    }

    fn as_transformer(&self) -> Option<Transformer> {
        self.transformer().ok()
    }
}

fn checked(family: &impl Family) -> Transformer {
    family.transformer().expect("it was checked with the architecture")
}

impl Transformer {
    pub(in crate::nn) fn architecture(&self) -> Result<Architecture, Problem> {
        self.check()?;
        let (hidden, names, width) = (self.hidden, self.names, self.embedding_width.unwrap_or(self.hidden));
        let mut weights = Vec::new();
        let mut add = |name: String, shape: &[usize], has_bias: bool, role| {
            weights.push(WeightSpec { name: format!("{name}.weight"), shape: shape.to_vec(), role });
            weights.extend(has_bias.then(|| WeightSpec { name: format!("{name}.bias"), shape: vec![shape[0]], role }));
        };
        self.tables().for_each(|(name, rows, _)| add(name, &[rows, width], false, Role::Embedding));
        if let Some(norm) = names.embedding_norm {
            add(self.prefixed(norm), &[width], self.has_norm_biases, Role::Embedding);
        }
        if width != hidden {
            add(self.prefixed(names.embedding_projection), &[hidden, width], true, Role::Embedding);
        }
        for index in 0..self.layers {
            let mut add =
                |part, shape: &[usize], bias| add(self.in_layer(index, part), shape, bias, Role::Layer(index));
            for stacked in self.maps().chunk_by(|a, b| a.name == b.name) {
                let Map { name, inputs, has_bias, .. } = stacked[0];
                add(name, &[stacked.iter().map(|map| map.outputs).sum(), inputs], has_bias);
            }
            let norms = [self.input_norm(index), Some(names.attention_norm), names.output_norm];
            norms.into_iter().flatten().for_each(|part| add(part, &[hidden], self.has_norm_biases));
            names.head_norms.into_iter().flatten().for_each(|part| add(part, &[self.head_dim()], self.has_norm_biases));
        }
        let ends = [
            (names.final_norm.map(|name| self.prefixed(name)), &[hidden][..], self.has_norm_biases, Role::Top),
            (names.output.filter(|_| !self.is_tied()).map(Into::into), &[self.vocabulary, hidden], false, Role::Top),
            (names.pooler.map(Into::into), &[hidden, hidden], self.has_pooler_bias, Role::Pooler),
            (names.pooler_norm.map(Into::into), &[hidden], self.has_norm_biases, Role::Pooler),
        ];
        for (name, shape, has_bias, role) in ends {
            name.into_iter().for_each(|name| add(name, shape, has_bias, role));
        }
        Ok(Architecture {
            hidden,
            attention_heads: self.style.heads,
            layers: self.layers,
            positions: self.position_rows.saturating_sub(self.first_position),
            vocabulary: self.vocabulary,
            dropout: self.head_dropout,
            prefix: names.prefix,
            multiple_choice_class: names.class,
            weights,
        })
    }

    fn check(&self) -> Result<(), Problem> {
        let (hidden, style, heads) = (self.hidden, self.style, self.style.heads);
        let places = [style.projection_dropout, style.activation_dropout, style.hidden_dropout, self.embedding_dropout];
        let mut rates = places.into_iter().flatten().chain([style.attention_dropout, self.head_dropout]);
        let is_rotary = self.positionings.iter().any(|positioning| positioning.rotary_base.is_some());
        let message = if hidden == 0 || heads == 0 || (self.head_width.is_none() && hidden % heads != 0) {
            format!("a width of {hidden} cannot be shared by {heads} attention heads")
        } else if let Some(key_heads) = self.key_heads.filter(|&key_heads| heads.checked_rem(key_heads) != Some(0)) {
            format!("{heads} attention heads cannot share {key_heads} heads of keys")
        } else if self.head_dim() == 0 || (is_rotary && self.head_dim() % 2 == 1) {
            format!("a head cannot be {} wide", self.head_dim())
        } else if self.layers > MOST_LAYERS {
            format!("{} layers are more than the limit of {MOST_LAYERS}", self.layers)
        } else if self.positionings.is_empty() && self.layers > 0 {
            "the layers' kinds of attention are missing".to_owned()
        } else if !rates.all(|rate| (0.0..1.0).contains(&rate)) {
            "a dropout rate must be at least 0 and under 1".to_owned()
        } else {
            return Ok(());
        };
        Err(Problem::new(message))
    }

    fn head_dim(&self) -> usize {
        self.head_width.unwrap_or(self.hidden / self.style.heads)
    }

    pub(in crate::nn) fn is_tied(&self) -> bool {
        self.names.output == Some(&self.prefixed(self.names.words))
    }

    /// Query, key, value and output; the gate, if there is one; and the two others of the feed-forward block.
    pub(super) fn maps(&self) -> Vec<Map> {
        let (Self { names, hidden, intermediate, .. }, heads) = (self, self.style.heads);
        let [queries, keys] =
            [heads, self.key_heads.unwrap_or(heads)].map(|heads| heads.saturating_mul(self.head_dim()));
        let shapes = [[queries, *hidden], [keys, *hidden], [keys, *hidden], [*hidden, queries]];
        let attention = names.attention.into_iter().zip(shapes).zip(self.attention_biases);
        let expanding =
            names.gate.into_iter().chain([names.feed_forward[0]]).map(|name| (name, [*intermediate, *hidden]));
        let feed_forward = expanding.chain([(names.feed_forward[1], [*hidden, *intermediate])]);
        let all = attention.chain(feed_forward.map(|map| (map, self.has_feed_forward_biases)));
        all.map(|((name, [outputs, inputs]), has_bias)| Map { name, outputs, inputs, has_bias }).collect()
    }

    /// Each table's name and rows, and its place among words, positions and types.
    pub(super) fn tables(&self) -> impl Iterator<Item = (String, usize, usize)> {
        let names = [Some(self.names.words), self.names.positions, self.names.types.filter(|_| self.token_types > 0)];
        let rows = [self.vocabulary, self.position_rows, self.token_types];
        (0..3).filter_map(move |place| Some((self.prefixed(names[place]?), rows[place], place)))
    }

    pub(super) fn input_norm(&self, index: usize) -> Option<&'static str> {
        self.names.input_norm.filter(|_| index > 0 || !self.skips_first_norm)
    }

    pub(super) fn prefixed(&self, name: &str) -> String {
        format!("{}{name}", self.names.prefix)
    }

    pub(super) fn in_layer(&self, index: usize, part: &str) -> String {
        self.prefixed(&format!("{}.{index}.{part}", self.names.layers))
    }
}
