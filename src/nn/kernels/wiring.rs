//! Describes a layer's weights and settings as a fused operation.

use super::bridge::Inputs;
use super::engine::{Attending, Normalizing};
use super::{Attends, Lookup, fused};
use crate::nn::Pass;
use crate::nn::layers::{Attention, Layer, LayerStyle, Norm};
use crate::nn::states::Ragged;

pub fn embed(lookups: Vec<Lookup>, norm: &Norm, style: LayerStyle, pass: Pass) -> (fused::Embed, Inputs) {
    let mut inputs = Inputs::default();
    let operation = fused::Embed {
        lookups: lookups.into_iter().map(|lookup| (inputs.matrix(lookup.table), lookup.rows)).collect(),
        norm: inputs.norm(norm),
        epsilon: style.epsilon as f32,
        dropout: pass.mask(style.hidden_dropout),
    };
    (operation, inputs)
}

pub fn layer(layer: &Layer, input: &Ragged, to: Attends<'_>, style: LayerStyle, pass: Pass) -> (fused::Layer, Inputs) {
    let mut inputs = Inputs::default();
    let place = inputs.matrix(input.values.clone());
    let (rows, memories) = match to {
        Attends::Itself(rows) => (rows, vec![(place, &input.lengths)]),
        Attends::Others(all) => {
            (None, all.iter().map(|one| (inputs.matrix(one.values.clone()), &one.lengths)).collect())
        }
    };
    let queries = rows.map_or_else(|| input.lengths.clone(), |rows| input.lengths_of(rows));
    let attention =
        |(index, (weights, (memory, keys))): (usize, (&Attention, (usize, &Vec<usize>)))| fused::Attention {
            memory,
            projections: [&weights.query, &weights.key, &weights.value, &weights.output]
                .map(|dense| inputs.dense(dense)),
            how: Attending {
                queries: queries.clone(),
                keys: keys.clone(),
                heads: style.heads,
                dropout: pass.nth(2 + index).mask(style.attention_dropout),
            },
        };
    let normalizing = |part, rate| Normalizing { epsilon: style.epsilon as f32, dropout: pass.nth(part).mask(rate) };
    let operation = fused::Layer {
        input: place,
        rows: rows.map(<[usize]>::to_vec),
        attentions: layer.attentions.iter().zip(memories).enumerate().map(attention).collect(),
        attention_norm: (inputs.norm(&layer.attention_norm), normalizing(1, style.projection_dropout)),
        expand: inputs.dense(&layer.expand),
        activation: style.activation,
        contract: inputs.dense(&layer.contract),
        output_norm: (inputs.norm(&layer.output_norm), normalizing(0, style.hidden_dropout)),
    };
    (operation, inputs)
}
