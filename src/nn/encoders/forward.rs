//! A transformer's forward pass, as operations on its named weights.

use std::sync::Arc;

use burn::tensor::Tensor;

use super::Transformer;
use super::transformer::LinearSpec;
use crate::encode::{Batch, spans};
use crate::nn::kernels::ops::{
    Attention, Embed, FinalNorm, Input, Inputs, Layer, Linear, LogProbs, Lookup, LowRank, Mlp, Norm,
};
use crate::nn::kernels::tensors::rotary_angles;
use crate::nn::kernels::tensors::take_rows;
use crate::nn::kernels::{AttentionConfig, AttentionMask, Dropout, NormConfig};
use crate::nn::states::Ragged;
use crate::nn::{Pass, Weights};

/// Rows of logits that are held at once. Each is as wide as the vocabulary.
const SCORED_AT_ONCE: usize = 384;

/// What a cross-attention reads, and what the names of that attention's weights start with.
pub(in crate::nn) struct Memory<'a> {
    pub states: &'a Ragged,
    pub prefix: String,
}

impl Transformer {
    /// The states of `rows`, or else of every token, in f32. The rows ascend, and every sequence has one.
    pub(in crate::nn) fn encode(
        &self,
        weights: &Weights,
        batch: &Batch,
        rows: Option<&[usize]>,
        pass: Pass,
    ) -> Tensor<2> {
        let mut states = self.embed(weights, batch, pass);
        // Layers that use positions alike share this work.
        let mut known: Vec<(Arc<AttentionMask>, Option<Tensor<2>>)> = Vec::new();
        for (index, &positioning) in self
            .positionings
            .iter()
            .cycle()
            .take(self.layers)
            .enumerate()
        {
            let at = known
                .iter()
                .position(|(mask, _)| mask.positioning == positioning)
                .unwrap_or_else(|| {
                    let angles = rotary_angles(
                        positioning,
                        &batch.positions,
                        self.head_dim(),
                        &states.device().without_autodiff(),
                    );
                    known.push((Arc::new(AttentionMask::new(batch, positioning)), angles));
                    known.len() - 1
                });
            let (mask, angles) = known[at].clone();
            let is_last = index + 1 == self.layers;
            let rows = rows.filter(|rows| is_last && rows.len() < batch.tokens.len());
            let mask = rows
                .iter()
                .fold(mask, |mask, rows| Arc::new(mask.for_rows(rows)));

            let prefix = self.layer_prefix(index);
            let layer_pass = pass.nth(1 + index);
            let mut op = Builder::new(self, weights, pass);
            let input = op.matrix(states);
            let attention = op.attention(&prefix, input, mask, layer_pass.nth(2));
            let layer = Layer {
                rows: rows.map(<[usize]>::to_vec),
                angles: angles.map(|angles| op.matrix(angles)),
                input_norm: self
                    .input_norm(index)
                    .map(|name| op.norm(&prefix, name, Dropout::OFF)),
                ..op.layer(&prefix, input, vec![attention], layer_pass)
            };
            states = pass.run(
                layer,
                op.inputs,
                !is_last || self.names.final_norm.is_some(),
            );
        }
        if let Some(rows) = rows.filter(|_| self.layers == 0) {
            states = take_rows(states, rows.iter().copied());
        }
        let Some(name) = self.names.final_norm else {
            return states;
        };
        let mut op = Builder::new(self, weights, pass);
        let norm = FinalNorm {
            input: op.matrix(states),
            norm: op.norm(self.names.prefix, name, Dropout::OFF),
        };
        pass.run(norm, op.inputs, false)
    }

    fn embed(&self, weights: &Weights, batch: &Batch, pass: Pass) -> Tensor<2> {
        let prefix = self.names.prefix;
        let mut op = Builder::new(self, weights, pass);
        let rows = [
            batch.tokens.iter().map(|&id| id as usize).collect(),
            batch
                .positions
                .iter()
                .map(|&id| self.first_position + id as usize)
                .collect(),
            // RoBERTa has one token type, whatever a layout asks for.
            batch
                .types
                .iter()
                .map(|&id| (id as usize).min(self.token_types.saturating_sub(1)))
                .collect(),
        ];
        let lookups = self
            .tables()
            .into_iter()
            .zip(rows)
            .filter_map(|(name, rows)| {
                Some(Lookup {
                    table: op.matrix(weights.get(&format!("{prefix}{}.weight", name?))),
                    rows,
                })
            });
        let embed = Embed {
            lookups: lookups.collect(),
            norm: self
                .names
                .embedding_norm
                .map(|name| op.norm(prefix, name, Dropout::OFF)),
            dropout: pass.nth(0).mask(self.embedding_dropout),
        };
        let is_projected = self
            .embedding_width
            .is_some_and(|width| width != self.hidden);
        let states = pass.run(embed, op.inputs, self.layers > 0 && !is_projected);
        if !is_projected {
            return states;
        }
        let mut op = Builder::new(self, weights, pass);
        op.linear(
            &format!("{prefix}{}", self.names.embedding_projection),
            self.hidden,
        )
        .plain(&op.inputs, states)
    }

    /// A layer in which sequence `i` of the input attends to sequence `i` of each memory.
    pub(in crate::nn) fn cross_attend(
        &self,
        weights: &Weights,
        prefix: &str,
        input: &Ragged,
        memories: &[Memory<'_>],
        pass: Pass,
    ) -> Ragged {
        let mut op = Builder::new(self, weights, pass);
        let at = op.matrix(input.values.clone());
        let attentions = memories
            .iter()
            .enumerate()
            .map(|(index, Memory { states, prefix })| {
                let memory = op.matrix(states.values.clone());
                op.attention(
                    prefix,
                    memory,
                    Arc::new(AttentionMask::whole(&input.lengths, &states.lengths)),
                    pass.nth(2 + index),
                )
            });
        let attentions = attentions.collect();
        let layer = op.layer(prefix, at, attentions, pass);
        Ragged {
            values: pass.run(layer, op.inputs, false),
            lengths: input.lengths.clone(),
        }
    }

    /// What a head gets as the summary, given the mean state of each summary range. Both are `[options, hidden]`.
    pub(in crate::nn) fn pool(
        &self,
        weights: &Weights,
        mut summary: Tensor<2>,
        pass: Pass,
    ) -> Tensor<2> {
        let mut op = Builder::new(self, weights, pass);
        if let Some(name) = self.names.pooler {
            summary = op.linear(name, self.hidden).plain(&op.inputs, summary);
        }
        let pooled = (self.pooler_activation)(summary);
        self.names.pooler_norm.iter().fold(pooled, |pooled, name| {
            op.norm("", name, Dropout::OFF).plain(&op.inputs, pooled)
        })
    }

    /// The log-probability that a language model gives each target, after the state in its row: `[targets, 1]`.
    pub(in crate::nn) fn log_probs(
        &self,
        weights: &Weights,
        states: Tensor<2>,
        targets: &[usize],
        pass: Pass,
    ) -> Tensor<2> {
        let parts = targets
            .chunks(SCORED_AT_ONCE)
            .enumerate()
            .map(|(index, targets)| {
                let mut op = Builder::new(self, weights, pass);
                let log_probs = LogProbs {
                    states: op.matrix(states.clone().narrow(
                        0,
                        index * SCORED_AT_ONCE,
                        targets.len(),
                    )),
                    lm_head: op.linear(
                        self.names.output.expect("it is a language model"),
                        self.vocabulary,
                    ),
                    targets: targets.to_vec(),
                };
                // Finding the logits again costs far less than a layer, and keeping them far more.
                Pass {
                    gradient_checkpointing: true,
                    ..pass
                }
                .run(log_probs, op.inputs, false)
            });
        Tensor::cat(parts.collect(), 0)
    }
}

/// Describes one operation, and gathers the tensors that it reads.
struct Builder<'a> {
    model: &'a Transformer,
    weights: &'a Weights,
    /// The whole model's, from which an adapter's dropout derives by its name.
    pass: Pass,
    inputs: Inputs,
}

impl<'a> Builder<'a> {
    fn new(model: &'a Transformer, weights: &'a Weights, pass: Pass) -> Self {
        Self {
            model,
            weights,
            pass,
            inputs: Inputs::default(),
        }
    }

    fn layer(
        &mut self,
        prefix: &str,
        input: usize,
        attentions: Vec<Attention>,
        pass: Pass,
    ) -> Layer {
        let Transformer { names, style, .. } = self.model;
        let mut linears = self.linears(prefix, &self.model.mlp_linears());
        let gate_proj = names.gate.map(|_| linears.remove(0));
        let dropout = pass.nth(0).mask(style.hidden_dropout);
        Layer {
            input,
            rows: None,
            angles: None,
            input_norm: None,
            attentions,
            attention_norm: self.norm(
                prefix,
                names.attention_norm,
                pass.nth(1).mask(style.projection_dropout),
            ),
            mlp: Mlp {
                gate_proj,
                up_proj: linears[0],
                activation: style.activation,
                dropout: pass.named("activation").mask(style.activation_dropout),
                down_proj: linears[1],
            },
            output_norm: names
                .output_norm
                .map(|name| self.norm(prefix, name, dropout)),
            dropout,
        }
    }

    fn attention(
        &mut self,
        prefix: &str,
        memory: usize,
        mask: Arc<AttentionMask>,
        pass: Pass,
    ) -> Attention {
        let Transformer { names, style, .. } = self.model;
        let linears = self.linears(prefix, &self.model.attention_linears());
        Attention {
            memory,
            projections: std::array::from_fn(|index| linears[index]),
            head_norms: names
                .head_norms
                .map(|names| names.map(|name| self.norm(prefix, name, Dropout::OFF))),
            config: AttentionConfig {
                mask,
                heads: style.heads,
                dropout: pass.mask(style.attention_dropout),
            },
        }
    }

    fn linears(&mut self, prefix: &str, specs: &[LinearSpec]) -> Vec<Linear> {
        let stacks = specs.chunk_by(|a, b| a.name == b.name).flat_map(|stack| {
            let outputs: Vec<_> = stack.iter().map(|spec| spec.outputs).collect();
            self.stacked(&format!("{prefix}{}", stack[0].name), &outputs)
        });
        stacks.collect()
    }

    fn linear(&mut self, name: &str, outputs: usize) -> Linear {
        self.stacked(name, &[outputs])[0]
    }

    /// The linear layers whose rows lie one after another in one weight.
    fn stacked(&mut self, name: &str, outputs: &[usize]) -> Vec<Linear> {
        let weight = self.weights.get(&format!("{name}.weight"));
        let bias = self.weights.find(&format!("{name}.bias"));
        let lora = self.pass.low_rank(self.weights, name);
        let linears = spans(outputs).map(|span| Linear {
            weight: self.matrix(slice(&weight, 0, &span)),
            bias: bias
                .as_ref()
                .map(|bias| self.inputs.add(Input::Vector(slice(bias, 0, &span)))),
            lora: lora.as_ref().map(|lora| LowRank {
                a: self.matrix(lora.a.clone()),
                b: self.matrix(slice(&lora.b, 1, &span)),
                dropout: lora.dropout,
            }),
        });
        linears.collect()
    }

    fn norm(&mut self, prefix: &str, name: &str, dropout: Dropout) -> Norm {
        let style = self.model.style;
        Norm {
            scale: self.inputs.add(Input::Vector(
                self.weights.get(&format!("{prefix}{name}.weight")),
            )),
            shift: self
                .weights
                .find(&format!("{prefix}{name}.bias"))
                .map(|bias| self.inputs.add(Input::Vector(bias))),
            config: NormConfig {
                is_rms: style.is_rms_norm,
                epsilon: style.epsilon as f32,
                dropout,
            },
        }
    }

    fn matrix(&mut self, matrix: Tensor<2>) -> usize {
        self.inputs.add(Input::Matrix(matrix))
    }
}

/// A slice's backward pass copies, so the whole is not sliced.
fn slice<const D: usize>(
    tensor: &Tensor<D>,
    dim: usize,
    span: &std::ops::Range<usize>,
) -> Tensor<D> {
    if span.len() == tensor.dims()[dim] {
        tensor.clone()
    } else {
        tensor.clone().narrow(dim, span.start, span.len())
    }
}
