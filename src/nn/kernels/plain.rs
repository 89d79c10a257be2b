//! Every kernel in plain burn operations.

use burn::tensor::activation::{gelu, gelu_approximate, relu, softmax};
use burn::tensor::{Tensor, module};

use super::{ADAM_EPSILON, AdamStep, Attends, BETAS, Lookup, Slot};
use crate::nn::Pass;
use crate::nn::layers::{Activation, Attention, Layer, LayerStyle, Norm};
use crate::nn::states::{Ragged, take_rows};
use crate::nn::weights::to_host;

pub fn embed(lookups: Vec<Lookup>, norm: &Norm, style: LayerStyle, pass: Pass) -> Tensor<2> {
    let sum = lookups.into_iter().map(|lookup| take_rows(lookup.table, lookup.rows)).reduce(|a, b| a + b);
    pass.dropout_at(style.hidden_dropout, normalize(sum.expect("there is a word table"), norm, style))
}

pub fn layer(layer: &Layer, input: &Ragged, to: Attends<'_>, style: LayerStyle, pass: Pass) -> Tensor<2> {
    let (asking, memories) = match to {
        Attends::Itself(None) => (input.clone(), &[input][..]),
        Attends::Itself(Some(rows)) => {
            let values = take_rows(input.values.clone(), rows.iter().copied());
            (Ragged { values, lengths: input.lengths_of(rows) }, &[input][..])
        }
        Attends::Others(memories) => (input.clone(), memories),
    };
    let branches = layer.attentions.iter().zip(memories).enumerate();
    let branches =
        branches.map(|(index, (weights, memory))| attend(weights, &asking, memory, style, pass.nth(2 + index)));
    let branch =
        pass.nth(1).dropout_at(style.projection_dropout, branches.reduce(|a, b| a + b).expect("a layer attends"));
    let attended = normalize(asking.values + branch, &layer.attention_norm, style);
    let expanded = layer.expand.forward(attended.clone());
    let activated = match style.activation {
        Activation::Gelu => gelu(expanded),
        Activation::GeluNew => gelu_approximate(expanded),
        Activation::Relu => relu(expanded),
    };
    let contracted = pass.nth(0).dropout_at(style.hidden_dropout, layer.contract.forward(activated));
    normalize(attended + contracted, &layer.output_norm, style)
}

fn attend(attention: &Attention, input: &Ragged, memory: &Ragged, style: LayerStyle, pass: Pass) -> Tensor<2> {
    let (count, hidden) = (input.lengths.len(), input.values.dims()[1]);
    let width = hidden / style.heads;
    let by_head = |padded: Tensor<3>| {
        let longest = padded.dims()[1];
        padded.reshape([count, longest, style.heads, width]).swap_dims(1, 2) // [sequences, heads, tokens, width]
    };
    let query = input.with(attention.query.forward(input.values.clone()) / (width as f64).sqrt()).padded();
    let key = memory.with(attention.key.forward(memory.values.clone())).padded();
    let value = memory.with(attention.value.forward(memory.values.clone())).padded();

    let penalty = key.penalty().reshape([count, 1, 1, memory.longest()]);
    let affinity = by_head(query.values).matmul(by_head(key.values).transpose()) + penalty;
    let shares = pass.dropout_at(style.attention_dropout, softmax(affinity, 3));
    let context = shares.matmul(by_head(value.values)).swap_dims(1, 2).reshape([count, input.longest(), hidden]);
    attention.output.forward(input.unpad(context))
}

fn normalize(input: Tensor<2>, norm: &Norm, style: LayerStyle) -> Tensor<2> {
    module::layer_norm(input, norm.weight.val(), Some(norm.bias.val()), style.epsilon)
}

pub fn adamw(slots: Vec<Slot>, step: AdamStep) -> (Vec<[Tensor<1>; 3]>, f64) {
    let squares = slots.iter().map(|slot| slot.gradient.clone().square().sum()).collect();
    let norm = to_host(Tensor::cat(squares, 0)).into_iter().map(f64::from).sum::<f64>().sqrt();
    let [first_bias, second_bias] = step.biases();
    let update = |Slot { state: [weight, first, second], gradient, decay }| {
        let gradient = gradient / step.divisor(norm);
        let first = first * BETAS[0] + gradient.clone() * (1.0 - BETAS[0]);
        let second = second * BETAS[1] + gradient.clone() * gradient * (1.0 - BETAS[1]);
        let spread = second.clone().sqrt() / second_bias.sqrt() + ADAM_EPSILON;
        let change = first.clone() / spread * (step.learning_rate / first_bias);
        [weight * (1.0 - step.learning_rate * decay) - change, first, second]
    };
    (slots.into_iter().map(|slot| if norm.is_finite() { update(slot) } else { slot.state }).collect(), norm)
}
