//! A layer's second block.

use super::Gradients;
use super::parts::SavedLinear;
use crate::nn::kernels::engine::Engine;
use crate::nn::kernels::ops::Mlp;

pub struct SavedMlp<E: Engine> {
    engine: E,
    mlp: Mlp,
    input: E::Matrix,
    /// Each with its output.
    gate: Option<(E::Matrix, SavedLinear<E>)>,
    up: (E::Matrix, SavedLinear<E>),
    down_proj: SavedLinear<E>,
}

impl Mlp {
    pub(super) fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
        input: E::Matrix,
    ) -> (E::Matrix, SavedMlp<E>) {
        let gate = self
            .gate_proj
            .map(|gate_proj| gate_proj.forward(engine, inputs, &input));
        let up = self.up_proj.forward(engine, inputs, &input);
        let activated = match &gate {
            Some((gate, _)) => engine.gate(gate, &up.0, self.activation),
            None => engine.activate(&up.0, self.activation),
        };
        let (output, down_proj) =
            self.down_proj
                .forward(engine, inputs, &engine.dropout(&activated, self.dropout));
        (
            output,
            SavedMlp {
                engine,
                mlp: self,
                input,
                gate,
                up,
                down_proj,
            },
        )
    }
}

impl<E: Engine> SavedMlp<E> {
    /// The input's gradient, added to `onto`. `grad_bias` is the column sums of `grad_output`, if they are known.
    pub fn backward(
        self,
        grad_output: E::Matrix,
        grad_bias: Option<E::Matrix>,
        onto: Option<E::Matrix>,
        gradients: &mut Gradients<E::Matrix>,
    ) -> E::Matrix {
        let Self {
            engine,
            mlp,
            input,
            gate,
            up: (up, up_proj),
            down_proj,
        } = self;
        let down_proj = down_proj.backward(grad_output);
        let grad_activated = engine.dropout(&down_proj.grad_input(None), mlp.dropout);
        let (activated, branches) = if let Some((gate, gate_proj)) = gate {
            let [activated, grad_gate, grad_up] =
                engine.gate_backward(&gate, &up, &grad_activated, mlp.activation);
            (
                activated,
                vec![
                    (gate_proj.backward(grad_gate), None),
                    (up_proj.backward(grad_up), None),
                ],
            )
        } else {
            let [activated, grad_up, grad_bias] =
                engine.activate_backward(&up, &grad_activated, mlp.activation);
            (
                activated,
                vec![(up_proj.backward(grad_up), Some(grad_bias))],
            )
        };
        drop(grad_activated);
        down_proj.grad_weights(
            &engine.dropout(&activated, mlp.dropout),
            grad_bias,
            gradients,
        );
        let grad_input = branches
            .into_iter()
            .fold(onto, |onto, (linear, grad_bias)| {
                linear.grad_weights(&input, grad_bias, gradients);
                Some(linear.grad_input(onto))
            });
        grad_input.expect("there is a branch")
    }
}
