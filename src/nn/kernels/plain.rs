//! Every kernel in plain burn operations.

use burn::tensor::activation::{gelu, gelu_approximate, relu, softmax};
use burn::tensor::{Tensor, module};

use super::{ADAM_EPSILON, AdamStep, BETAS, Lookup, Slot};
use crate::nn::Pass;
use crate::nn::layers::{Activation, Attention, Layer, LayerStyle, Norm};
use crate::nn::states::{Ragged, take_rows};
use crate::nn::weights::to_host;

pub fn embed(lookups: Vec<Lookup>, norm: &Norm, style: LayerStyle, pass: Pass) -> Tensor<2> {
    let sum = lookups.into_iter().map(|lookup| take_rows(lookup.table, lookup.rows)).reduce(|a, b| a + b);
    pass.dropout_at(style.hidden_dropout, normalize(sum.expect("there is a word table"), norm, style))
}

pub fn layer(layer: &Layer, input: &Ragged, memories: &[&Ragged], style: LayerStyle, pass: Pass) -> Tensor<2> {
    let mut sum = input.values.clone();
    for (index, (attention, memory)) in layer.attentions.iter().zip(memories).enumerate() {
        sum = sum + attend(attention, input, memory, style, pass.nth(1 + index));
    }
    let attended = normalize(sum, &layer.attention_norm, style);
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
    let shares = pass.nth(0).dropout_at(style.attention_dropout, softmax(affinity, 3));
    let context = shares.matmul(by_head(value.values)).swap_dims(1, 2).reshape([count, input.longest(), hidden]);
    pass.nth(1).dropout_at(style.projection_dropout, attention.output.forward(input.unpad(context)))
}

fn normalize(input: Tensor<2>, norm: &Norm, style: LayerStyle) -> Tensor<2> {
    module::layer_norm(input, norm.weight.val(), Some(norm.bias.val()), style.epsilon)
}

pub fn norm(tensors: Vec<Tensor<1>>) -> f64 {
    let squares = tensors.into_iter().map(|tensor| (tensor.clone() * tensor).sum()).collect();
    to_host(Tensor::cat(squares, 0)).into_iter().map(f64::from).sum::<f64>().sqrt()
}

pub fn adamw(slots: Vec<(Slot, Tensor<1>)>, step: AdamStep) -> Vec<Slot> {
    let [first_bias, second_bias] = BETAS.map(|beta| 1.0 - beta.powf(step.number as f64));
    let update = |(slot, gradient): (Slot, Tensor<1>)| {
        let gradient = gradient / step.divisor;
        let first = slot.first * BETAS[0] + gradient.clone() * (1.0 - BETAS[0]);
        let second = slot.second * BETAS[1] + gradient.clone() * gradient * (1.0 - BETAS[1]);
        let spread = second.clone().sqrt() / second_bias.sqrt() + ADAM_EPSILON;
        let change = first.clone() / spread * (step.learning_rate / first_bias);
        Slot { weight: slot.weight * (1.0 - step.learning_rate * step.weight_decay) - change, first, second }
    };
    slots.into_iter().map(update).collect()
}
