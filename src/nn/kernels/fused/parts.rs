//! Linear layers and norms, and what each saves for the backward pass.

use super::Gradients;
use crate::nn::kernels::engine::{Engine, NormGradients};
use crate::nn::kernels::ops::{Linear, LowRank, Norm};

pub struct SavedLinear<E: Engine> {
    engine: E,
    linear: Linear,
    weight: E::Matrix,
    /// With the values between its two matrices.
    lora: Option<(LowRank<E::Matrix>, E::Matrix)>,
}

/// A linear layer whose output's gradient is known.
pub struct LinearBackward<E: Engine> {
    saved: SavedLinear<E>,
    grad_output: E::Matrix,
    grad_low_rank: Option<E::Matrix>,
}

impl Linear {
    pub(super) fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
        input: &E::Matrix,
    ) -> (E::Matrix, SavedLinear<E>) {
        let cast = |at: usize| engine.autocast(&inputs[at]);
        let weight = cast(self.weight);
        let mut output = engine.linear(input, &weight, self.bias.map(cast).as_ref());
        let mut saved = SavedLinear {
            engine,
            linear: self,
            weight,
            lora: None,
        };
        if let Some(LowRank { a, b, dropout }) = self.lora {
            let lora = LowRank {
                a: cast(a),
                b: cast(b),
                dropout,
            };
            let low_rank = engine.linear(&engine.dropout(input, dropout), &lora.a, None);
            output = engine.input_gradient(&low_rank, &lora.b, Some(output));
            saved.lora = Some((lora, low_rank));
        }
        (output, saved)
    }
}

impl<E: Engine> SavedLinear<E> {
    pub fn backward(self, grad_output: E::Matrix) -> LinearBackward<E> {
        let grad_low_rank = self
            .lora
            .as_ref()
            .map(|(lora, _)| self.engine.linear(&grad_output, &lora.b, None));
        LinearBackward {
            saved: self,
            grad_output,
            grad_low_rank,
        }
    }
}

impl<E: Engine> LinearBackward<E> {
    /// Added to `onto`.
    pub fn grad_input(&self, onto: Option<E::Matrix>) -> E::Matrix {
        let SavedLinear {
            engine,
            weight,
            lora,
            ..
        } = &self.saved;
        let grad_input = engine.input_gradient(&self.grad_output, weight, onto);
        let (Some((lora, _)), Some(grad_low_rank)) = (lora, &self.grad_low_rank) else {
            return grad_input;
        };
        if lora.dropout.rate() == 0.0 {
            return engine.input_gradient(grad_low_rank, &lora.a, Some(grad_input));
        }
        engine.add(
            &grad_input,
            &engine.dropout(
                &engine.input_gradient(grad_low_rank, &lora.a, None),
                lora.dropout,
            ),
        )
    }

    /// `grad_bias` is the column sums of the output's gradient, if they are known.
    pub fn grad_weights(
        &self,
        input: &E::Matrix,
        grad_bias: Option<E::Matrix>,
        gradients: &mut Gradients<E::Matrix>,
    ) {
        let SavedLinear {
            engine,
            linear,
            lora,
            ..
        } = &self.saved;
        gradients.set(linear.weight, || {
            engine.weight_gradient(&self.grad_output, input)
        });
        gradients.set(linear.bias, || {
            grad_bias.unwrap_or_else(|| engine.column_sums(&self.grad_output))
        });
        if let (Some(at), Some((_, low_rank)), Some(grad_low_rank)) =
            (linear.lora, lora, &self.grad_low_rank)
        {
            gradients.set(at.a, || {
                engine.weight_gradient(grad_low_rank, &engine.dropout(input, at.dropout))
            });
            gradients.set(at.b, || engine.weight_gradient(low_rank, &self.grad_output));
        }
    }
}

pub struct SavedNorm<E: Engine> {
    engine: E,
    pub norm: Norm,
    scale: E::Matrix,
    /// What was normalised.
    pub sum: E::Matrix,
}

impl Norm {
    pub(super) fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
        residual: &E::Matrix,
        branch: Option<&E::Matrix>,
    ) -> (E::Matrix, SavedNorm<E>) {
        let scale = inputs[self.scale].clone();
        let [output, sum] = engine.normalize(
            residual,
            branch,
            &scale,
            self.shift.map(|at| &inputs[at]),
            self.config,
        );
        (
            output,
            SavedNorm {
                engine,
                norm: self,
                scale,
                sum,
            },
        )
    }

    pub(super) fn requires_grad<M>(self, gradients: &Gradients<M>) -> bool {
        gradients.required[self.scale] || self.shift.is_some_and(|shift| gradients.required[shift])
    }
}

impl<E: Engine> SavedNorm<E> {
    /// The gradients of the residual, of the branch, and of the branch's bias. `grad_residual` is that of the stream
    /// that goes past the norm.
    pub fn backward(
        self,
        grad_output: &E::Matrix,
        grad_residual: Option<&E::Matrix>,
        gradients: &mut Gradients<E::Matrix>,
    ) -> [E::Matrix; 3] {
        let NormGradients {
            residual,
            branch,
            scale,
            shift,
            bias,
        } = self.engine.normalize_backward(
            &self.sum,
            &self.scale,
            grad_output,
            grad_residual,
            self.norm.config,
        );
        gradients.set(self.norm.scale, || scale);
        gradients.set(self.norm.shift, || shift);
        [residual, branch, bias]
    }
}
