//! What comes before the first layer, and after the last.

use super::{BackwardFn, Fused, Gradients};
use crate::nn::kernels::engine::Engine;
use crate::nn::kernels::ops::{Embed, FinalNorm, LogProbs, Lookup};

impl Fused for Embed {
    fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
    ) -> (E::Matrix, BackwardFn<E::Matrix>) {
        let mut terms = self
            .lookups
            .iter()
            .map(|Lookup { table, rows }| engine.take_rows(&inputs[*table], rows));
        let words = engine.autocast(&terms.next().expect("there is a word table"));
        let rest = terms
            .reduce(|sum, term| engine.add(&sum, &term))
            .map(|sum| engine.autocast(&sum));
        let (output, norm) = self
            .norm
            .map(|norm| norm.forward(engine, inputs, &words, rest.as_ref()))
            .unzip();
        let output =
            output.unwrap_or_else(|| rest.iter().fold(words, |sum, rest| engine.add(&sum, rest)));
        let output = engine.dropout(&output, self.dropout);
        let inputs = inputs.to_vec();
        let backward = move |gradient, gradients: &mut Gradients<_>| {
            let mut gradient = engine.dropout(&gradient, self.dropout);
            if let Some(norm) = norm {
                [gradient, _, _] = norm.backward(&gradient, None, gradients);
            }
            for Lookup { table, rows } in self.lookups {
                gradients.set(table, || {
                    engine.scatter_add_rows(&inputs[table], &rows, &gradient)
                });
            }
        };
        (output, Box::new(backward))
    }
}

impl Fused for FinalNorm {
    fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
    ) -> (E::Matrix, BackwardFn<E::Matrix>) {
        let (output, norm) =
            self.norm
                .forward(engine, inputs, &engine.autocast(&inputs[self.input]), None);
        let backward = move |gradient, gradients: &mut Gradients<_>| {
            let [grad_input, ..] = norm.backward(&gradient, None, gradients);
            gradients.set(self.input, || grad_input);
        };
        (output, Box::new(backward))
    }
}

impl Fused for LogProbs {
    fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
    ) -> (E::Matrix, BackwardFn<E::Matrix>) {
        let states = engine.autocast(&inputs[self.states]);
        let (logits, lm_head) = self.lm_head.forward(engine, inputs, &states);
        let (log_probs, logits_backward) = engine.log_probs(logits, &self.targets);
        let backward = move |gradient, gradients: &mut Gradients<_>| {
            let lm_head = lm_head.backward(logits_backward(&gradient));
            lm_head.grad_weights(&states, None, gradients);
            gradients.set(self.states, || lm_head.grad_input(None));
        };
        (log_probs, Box::new(backward))
    }
}
