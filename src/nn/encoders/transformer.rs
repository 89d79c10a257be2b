//! A family of models, described by its names and sizes. The fused layer does the rest.

use burn::tensor::Tensor;

use crate::Problem;
use crate::nn::weights::{Role, WeightSpec};
use crate::nn::{LayerStyle, Positioning};

pub(super) const MAX_LAYERS: usize = 1000;

/// A `config.json` that describes a [`Transformer`]. It then runs on the fused kernels, with
/// bf16, gradient checkpointing, adapters and isolated options.
pub trait Family: Send + Sync {
    /// The model, or why this configuration is not supported.
    fn transformer(&self) -> Result<Transformer, Problem>;
}

/// What a family calls its parts, without `.weight`. A part that is `None` is not there. The default is BERT's.
///
/// Linear layers of one name in one block are stacked in one weight, in the order of these fields. `head.` is taken by Tripos's heads, so a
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

pub(super) struct LinearSpec {
    pub name: &'static str,
    pub outputs: usize,
    inputs: usize,
    has_bias: bool,
}

impl Default for Transformer {
    fn default() -> Self {
        Self {
            names: Names::default(),
            style: LayerStyle::bert(12, 1e-12, 0.1),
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

impl Transformer {
    /// Every weight that a checkpoint must hold.
    pub(in crate::nn) fn weights(&self) -> Vec<WeightSpec> {
        let Self {
            hidden,
            names,
            has_norm_biases,
            ..
        } = *self;
        let width = self.embedding_width.unwrap_or(hidden);
        let mut weights = Vec::new();
        let mut add = |prefix: &str, name: Option<&str>, shape: &[usize], has_bias: bool, role| {
            let Some(name) = name else { return };
            let spec = |leaf, shape: &[usize]| WeightSpec {
                name: format!("{prefix}{name}.{leaf}"),
                shape: shape.into(),
                role,
            };
            weights.push(spec("weight", shape));
            weights.extend(has_bias.then(|| spec("bias", &shape[..1])));
        };
        for (name, rows) in
            self.tables()
                .into_iter()
                .zip([self.vocabulary, self.position_rows, self.token_types])
        {
            add(names.prefix, name, &[rows, width], false, Role::Embedding);
        }
        add(
            names.prefix,
            names.embedding_norm,
            &[width],
            has_norm_biases,
            Role::Embedding,
        );
        add(
            names.prefix,
            (width != hidden).then_some(names.embedding_projection),
            &[hidden, width],
            true,
            Role::Embedding,
        );
        for index in 0..self.layers {
            let prefix = self.layer_prefix(index);
            let mut add = |name, shape: &[usize], has_bias| {
                add(&prefix, name, shape, has_bias, Role::Layer(index))
            };
            for linears in [self.attention_linears(), self.mlp_linears()] {
                for stack in linears.chunk_by(|a, b| a.name == b.name) {
                    let LinearSpec {
                        name,
                        inputs,
                        has_bias,
                        ..
                    } = stack[0];
                    add(
                        Some(name),
                        &[stack.iter().map(|spec| spec.outputs).sum(), inputs],
                        has_bias,
                    );
                }
            }
            for name in [
                self.input_norm(index),
                Some(names.attention_norm),
                names.output_norm,
            ] {
                add(name, &[hidden], has_norm_biases);
            }
            for name in names.head_norms.into_iter().flatten() {
                add(Some(name), &[self.head_dim()], has_norm_biases);
            }
        }
        add(
            names.prefix,
            names.final_norm,
            &[hidden],
            has_norm_biases,
            Role::Top,
        );
        add(
            "",
            names.output.filter(|_| !self.is_tied()),
            &[self.vocabulary, hidden],
            false,
            Role::Top,
        );
        add(
            "",
            names.pooler,
            &[hidden, hidden],
            self.has_pooler_bias,
            Role::Pooler,
        );
        add(
            "",
            names.pooler_norm,
            &[hidden],
            has_norm_biases,
            Role::Pooler,
        );
        weights
    }

    pub(in crate::nn) fn check(&self) -> Result<(), Problem> {
        let hidden = self.hidden;
        let style = self.style;
        let heads = self.style.heads;
        let places = [
            style.projection_dropout,
            style.activation_dropout,
            style.hidden_dropout,
            self.embedding_dropout,
        ];
        let mut rates = places
            .into_iter()
            .flatten()
            .chain([style.attention_dropout, self.head_dropout]);
        let is_rotary = self
            .positionings
            .iter()
            .any(|positioning| positioning.rotary_base.is_some());
        let message = if hidden == 0
            || heads == 0
            || (self.head_width.is_none() && !hidden.is_multiple_of(heads))
        {
            format!("a width of {hidden} cannot be shared by {heads} attention heads")
        } else if let Some(key_heads) = self
            .key_heads
            .filter(|&key_heads| heads.checked_rem(key_heads) != Some(0))
        {
            format!("{heads} attention heads cannot share {key_heads} heads of keys")
        } else if self.head_dim() == 0 || (is_rotary && self.head_dim() % 2 == 1) {
            format!("a head cannot be {} wide", self.head_dim())
        } else if self.layers > MAX_LAYERS {
            format!(
                "{} layers are more than the limit of {MAX_LAYERS}",
                self.layers
            )
        } else if self.positionings.is_empty() && self.layers > 0 {
            "the layers' kinds of attention are missing".to_owned()
        } else if !rates.all(|rate| (0.0..1.0).contains(&rate)) {
            "a dropout rate must be at least 0 and under 1".to_owned()
        } else {
            return Ok(());
        };
        Err(Problem::new(message))
    }

    pub(super) fn head_dim(&self) -> usize {
        self.head_width.unwrap_or(self.hidden / self.style.heads)
    }

    pub(in crate::nn) fn is_tied(&self) -> bool {
        self.names.output == Some(&format!("{}{}", self.names.prefix, self.names.words))
    }

    pub(in crate::nn) fn word_table(&self) -> String {
        format!("{}{}.weight", self.names.prefix, self.names.words)
    }

    /// Query, key, value and output.
    pub(super) fn attention_linears(&self) -> Vec<LinearSpec> {
        let queries = self.style.heads.saturating_mul(self.head_dim());
        let keys = self
            .key_heads
            .unwrap_or(self.style.heads)
            .saturating_mul(self.head_dim());
        let linear = |index: usize| LinearSpec {
            name: self.names.attention[index],
            outputs: [queries, keys, keys, self.hidden][index],
            inputs: if index == 3 { queries } else { self.hidden },
            has_bias: self.attention_biases[index],
        };
        (0..4).map(linear).collect()
    }

    /// The gate, if there is one, and the projections up and down.
    pub(super) fn mlp_linears(&self) -> Vec<LinearSpec> {
        let [up_proj, down_proj] = self.names.feed_forward;
        let linear = |name, outputs, inputs| LinearSpec {
            name,
            outputs,
            inputs,
            has_bias: self.has_feed_forward_biases,
        };
        let widening = self
            .names
            .gate
            .into_iter()
            .chain([up_proj])
            .map(|name| linear(name, self.intermediate, self.hidden));
        widening
            .chain([linear(down_proj, self.hidden, self.intermediate)])
            .collect()
    }

    /// Of words, positions and token types.
    pub(super) fn tables(&self) -> [Option<&'static str>; 3] {
        [
            Some(self.names.words),
            self.names.positions,
            self.names.types.filter(|_| self.token_types > 0),
        ]
    }

    pub(super) fn input_norm(&self, index: usize) -> Option<&'static str> {
        self.names
            .input_norm
            .filter(|_| index > 0 || !self.skips_first_norm)
    }

    pub(in crate::nn) fn layer_prefix(&self, index: usize) -> String {
        format!("{}{}.{index}.", self.names.prefix, self.names.layers)
    }
}
