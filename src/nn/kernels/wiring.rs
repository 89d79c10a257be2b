//! Describes weights and settings as a fused operation.

use std::sync::Arc;

use burn::tensor::Tensor;

use super::bridge::Inputs;
use super::engine::{Attending, Normalizing};
use super::{Attends, Dropout, Embeddings, Sight, fused};
use crate::nn::composed::{AttentionWeights, LayerWeights, Linear, NormWeights};
use crate::nn::{LayerStyle, Pass};

pub fn embed(embeddings: Embeddings, style: LayerStyle, pass: Pass) -> (fused::Embed, Inputs) {
    let mut inputs = Inputs::default();
    let operation = fused::Embed {
        lookups: embeddings.lookups.into_iter().map(|lookup| (inputs.matrix(lookup.table), lookup.rows)).collect(),
        norm: embeddings.norm.map(|weights| norm(&mut inputs, &weights, style, Dropout::OFF)),
        dropout: pass.mask(embeddings.dropout),
    };
    (operation, inputs)
}

pub fn layer(
    layer: &LayerWeights,
    input: Tensor<2>,
    to: Attends<'_>,
    style: LayerStyle,
    pass: Pass,
) -> (fused::Layer, Inputs) {
    let mut all = Inputs::default();
    let inputs = &mut all;
    let input = inputs.matrix(input);
    let (rows, angles, memories) = match to {
        Attends::Itself { rows, angles, sight } => (rows, angles.cloned(), vec![(input, sight.clone())]),
        Attends::Others { lengths, memories } => {
            let sight = |keys| Arc::new(Sight::whole(lengths, keys));
            (None, None, memories.iter().map(|one| (inputs.matrix(one.values.clone()), sight(&one.lengths))).collect())
        }
    };
    let attention = |(index, (weights, (memory, sight))): (usize, (&AttentionWeights, _))| fused::Attention {
        memory,
        projections: weights.projections.each_ref().map(|weights| linear(inputs, weights)),
        head_norms: (weights.head_norms.as_ref())
            .map(|norms| norms.each_ref().map(|weights| norm(inputs, weights, style, Dropout::OFF))),
        how: Attending { sight, heads: style.heads, dropout: pass.nth(2 + index).mask(style.attention_dropout) },
    };
    let attentions = layer.attentions.iter().zip(memories).enumerate().map(attention).collect();
    let dropout = pass.nth(0).mask(style.hidden_dropout);
    let operation = fused::Layer {
        input,
        rows: rows.map(<[usize]>::to_vec),
        angles: angles.map(|angles| inputs.matrix(angles)),
        input_norm: layer.input_norm.as_ref().map(|weights| norm(inputs, weights, style, Dropout::OFF)),
        attentions,
        attention_norm: norm(inputs, &layer.attention_norm, style, pass.nth(1).mask(style.projection_dropout)),
        feed_forward: fused::FeedForward {
            gate: layer.gate.as_ref().map(|weights| linear(inputs, weights)),
            expand: linear(inputs, &layer.expand),
            activation: style.activation,
            dropout: pass.named("activation").mask(style.activation_dropout),
            contract: linear(inputs, &layer.contract),
        },
        output_norm: layer.output_norm.as_ref().map(|weights| norm(inputs, weights, style, dropout)),
        dropout,
    };
    (operation, all)
}

pub fn final_norm(input: Tensor<2>, weights: &NormWeights, style: LayerStyle) -> (fused::FinalNorm, Inputs) {
    let mut inputs = Inputs::default();
    (fused::FinalNorm { input: inputs.matrix(input), norm: norm(&mut inputs, weights, style, Dropout::OFF) }, inputs)
}

pub fn log_probs(states: Tensor<2>, output: &Linear, targets: &[usize]) -> (fused::LogProbs, Inputs) {
    let mut inputs = Inputs::default();
    let (states, output) = (inputs.matrix(states), linear(&mut inputs, output));
    (fused::LogProbs { states, output, targets: targets.to_vec() }, inputs)
}

fn linear(inputs: &mut Inputs, weights: &Linear) -> fused::Linear {
    let Linear { weight, bias, adapter } = weights.clone();
    fused::Linear {
        weight: inputs.matrix(weight),
        bias: bias.map(|bias| inputs.vector(bias)),
        adapter: adapter.map(|adapter| ([inputs.matrix(adapter.down), inputs.matrix(adapter.up)], adapter.dropout)),
    }
}

fn norm(inputs: &mut Inputs, weights: &NormWeights, style: LayerStyle, dropout: Dropout) -> fused::Norm {
    let NormWeights { scale, shift } = weights.clone();
    let how = Normalizing { is_rms: style.is_rms_norm, epsilon: style.epsilon as f32, dropout };
    fused::Norm { scale: inputs.vector(scale), shift: shift.map(|shift| inputs.vector(shift)), how }
}
