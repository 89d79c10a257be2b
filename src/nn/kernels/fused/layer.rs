//! Both blocks, with the norms and the residual stream around them.

use super::{BackwardFn, Fused, Gradients};
use crate::nn::kernels::engine::Engine;
use crate::nn::kernels::ops::{Attention, Layer};

/// From the gradients of a norm's output and of the stream that goes past it.
type BlockBackward<M> = Box<dyn FnOnce(M, Option<M>, &mut Gradients<M>) + Send>;

impl Fused for Layer {
    fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
    ) -> (E::Matrix, BackwardFn<E::Matrix>) {
        let ([normalized, stream], attention_backward) = self.attend(engine, inputs);
        let (branch, mlp) = self.mlp.forward(engine, inputs, normalized.clone());
        let (output, norm) = self
            .output_norm
            .map(|norm| norm.forward(engine, inputs, &normalized, Some(&branch)))
            .unzip();
        let output =
            output.unwrap_or_else(|| engine.add(&stream, &engine.dropout(&branch, self.dropout)));

        let backward = move |gradient, gradients: &mut Gradients<_>| {
            let (grad_normalized, grad_stream) = if let Some(norm) = norm {
                let [grad_residual, grad_branch, grad_bias] =
                    norm.backward(&gradient, None, gradients);
                (
                    mlp.backward(grad_branch, Some(grad_bias), Some(grad_residual), gradients),
                    None,
                )
            } else {
                (
                    mlp.backward(
                        engine.dropout(&gradient, self.dropout),
                        None,
                        None,
                        gradients,
                    ),
                    Some(gradient),
                )
            };
            attention_backward(grad_normalized, grad_stream, gradients);
        };
        (output, Box::new(backward))
    }
}

impl Layer {
    /// Returns the attention norm's output, and the sum that it normalised.
    fn attend<E: Engine>(
        &self,
        engine: E,
        inputs: &[E::Matrix],
    ) -> ([E::Matrix; 2], BlockBackward<E::Matrix>) {
        let input = self.input;
        let rows = self.rows.clone();
        let all = engine.autocast(&inputs[input]);
        let pick = |all: &E::Matrix| {
            rows.as_ref()
                .map_or_else(|| all.clone(), |rows| engine.take_rows(all, rows))
        };
        let (normalized, input_norm) = self
            .input_norm
            .map(|norm| norm.forward(engine, inputs, &all, None))
            .unzip();
        let residual = pick(&all);
        let query_states = normalized.as_ref().map_or_else(|| residual.clone(), pick);
        let states = normalized.unwrap_or_else(|| all.clone());
        let angles = self
            .angles
            .map(|angles| [pick(&inputs[angles]), inputs[angles].clone()]);
        let attend = |attention: &Attention| {
            let memory = attention.memory;
            let key_states = if memory == input {
                states.clone()
            } else {
                engine.autocast(&inputs[memory])
            };
            let (branch, saved) = attention.forward(
                engine,
                inputs,
                [query_states.clone(), key_states],
                angles.clone(),
            );
            (branch, (memory, saved))
        };
        let (branches, attentions): (Vec<_>, Vec<_>) = self.attentions.iter().map(attend).unzip();
        let branch = branches
            .into_iter()
            .reduce(|sum, branch| engine.add(&sum, &branch));
        let (output, norm) =
            self.attention_norm
                .forward(engine, inputs, &residual, branch.as_ref());
        let outputs = [output, norm.sum.clone()];

        let backward = move |gradient,
                             grad_stream: Option<E::Matrix>,
                             gradients: &mut Gradients<_>| {
            let [grad_residual, grad_branch, grad_bias] =
                norm.backward(&gradient, grad_stream.as_ref(), gradients);
            let scatter = |picked| {
                rows.iter().fold(picked, |picked, rows| {
                    engine.scatter_add_rows(&all, rows, &picked)
                })
            };
            let states_need_grad = gradients.required[input]
                || input_norm
                    .as_ref()
                    .is_some_and(|it| it.norm.requires_grad(gradients));
            // Without an input norm, the residual is the queries' own input, so the two gradients add up.
            let mut grad_residual = Some(grad_residual);
            let mut grad_query_states = grad_residual.take_if(|_| input_norm.is_none());
            let mut from_memories = Vec::new();
            for (memory, attention) in attentions {
                let mut projections =
                    attention.backward(grad_branch.clone(), grad_bias.clone(), gradients);
                let query = projections.remove(0);
                if states_need_grad {
                    grad_query_states = Some(query.grad_input(grad_query_states));
                }
                if gradients.required[memory] || (memory == input && states_need_grad) {
                    from_memories.extend(
                        projections
                            .into_iter()
                            .map(|projection| (memory, projection)),
                    );
                }
            }
            gradients.values[input] = grad_query_states.filter(|_| states_need_grad).map(scatter);
            // In self-attention the memory is the input, so these add to the gradient above.
            for (memory, projection) in from_memories {
                gradients.values[memory] =
                    Some(projection.grad_input(gradients.values[memory].take()));
            }
            if let Some(norm) = input_norm
                && let Some(grad_states) = gradients.values[input].take()
            {
                let [grad_input, ..] =
                    norm.backward(&grad_states, grad_residual.map(scatter).as_ref(), gradients);
                gradients.set(input, || grad_input);
            }
        };
        (outputs, Box::new(backward))
    }
}
