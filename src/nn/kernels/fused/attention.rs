//! A layer's first block.

use super::Gradients;
use super::parts::{LinearBackward, SavedLinear, SavedNorm};
use crate::nn::kernels::engine::{AttentionBackward, Engine};
use crate::nn::kernels::ops::Attention;

pub struct SavedAttention<E: Engine> {
    engine: E,
    /// What queries come from, and what keys and values do.
    sources: [E::Matrix; 2],
    /// Of the queries and of the keys.
    angles: Option<[E::Matrix; 2]>,
    /// Query, key and value, each with its heads' norm.
    projections: [(SavedLinear<E>, Option<SavedNorm<E>>); 3],
    output: SavedLinear<E>,
    context: E::Matrix,
    backward: AttentionBackward<E::Matrix>,
}

impl Attention {
    /// `sources` and `angles` are those of the queries and of the keys.
    pub(super) fn forward<E: Engine>(
        &self,
        engine: E,
        inputs: &[E::Matrix],
        sources: [E::Matrix; 2],
        angles: Option<[E::Matrix; 2]>,
    ) -> (E::Matrix, SavedAttention<E>) {
        let [(queries, query), (keys, key), (values, value)] = [0, 1, 2].map(|index| {
            let (mut values, linear) =
                self.projections[index].forward(engine, inputs, &sources[index.min(1)]);
            let norm = self
                .head_norms
                .iter()
                .find_map(|norms| norms.get(index))
                .map(|norm| {
                    let by_head = engine.reshaped(&values, engine.columns(&inputs[norm.scale]));
                    let (normalized, saved) = norm.forward(engine, inputs, &by_head, None);
                    values = engine.reshaped(&normalized, engine.columns(&values));
                    saved
                });
            if let Some(angles) = angles.iter().find_map(|angles| angles.get(index)) {
                values = engine.rotate(&values, angles, false);
            }
            (values, (linear, norm))
        });
        let (context, backward) = engine.attend([queries, keys, values], &self.config);
        let (branch, output) = self.projections[3].forward(engine, inputs, &context);
        (
            branch,
            SavedAttention {
                engine,
                sources,
                angles,
                projections: [query, key, value],
                output,
                context,
                backward,
            },
        )
    }
}

impl<E: Engine> SavedAttention<E> {
    /// Goes back as far as the projections of query, key and value. `grad_bias` is the column sums of `grad_output`.
    pub fn backward(
        self,
        grad_output: E::Matrix,
        grad_bias: E::Matrix,
        gradients: &mut Gradients<E::Matrix>,
    ) -> Vec<LinearBackward<E>> {
        let engine = self.engine;
        let output = self.output.backward(grad_output);
        output.grad_weights(&self.context, Some(grad_bias), gradients);
        let projections = self
            .projections
            .into_iter()
            .zip((self.backward)(&output.grad_input(None)));
        let projections = projections
            .enumerate()
            .map(|(index, ((linear, norm), mut gradient))| {
                if let Some(angles) = self.angles.iter().find_map(|angles| angles.get(index)) {
                    gradient = engine.rotate(&gradient, angles, true);
                }
                if let Some(norm) = norm {
                    let by_head = engine.reshaped(&gradient, engine.columns(&norm.sum));
                    gradient = engine.reshaped(
                        &norm.backward(&by_head, None, gradients)[0],
                        engine.columns(&gradient),
                    );
                }
                let linear = linear.backward(gradient);
                linear.grad_weights(&self.sources[index.min(1)], None, gradients);
                linear
            });
        projections.collect()
    }
}
