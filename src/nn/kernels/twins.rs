//! Small cases that reach every fused kernel, and what the plain twins make of them.

use std::sync::Arc;

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};

use super::bridge::Inputs;
use super::engine::{Attending, Engine};
use super::fused::{Back, Gradients, Operation};
use super::{Dropout, Embeddings, Kernels, Lookup, Sight, Stack, co_attend, encode, floats, run};
use crate::encode::{Batch, spans};
use crate::nn::composed::{AttentionWeights, LayerWeights, Linear, NormWeights};
use crate::nn::layers::{Dense, normal};
use crate::nn::states::Ragged;
use crate::nn::weights::Weight;
use crate::nn::{LayerStyle, Optimizer, Pass, Positioning, StepSettings, Update, Weights};
use crate::{Fraction, Positive, Seed};

const TABLES: [(&str, usize); 3] = [("words", 5), ("places", 301), ("types", 2)];

/// Two encoder layers, and then one that attends to two memories.
#[derive(Clone, Copy)]
pub struct Case {
    pub hidden: usize,
    pub intermediate: usize,
    /// Of the input's sequences, and of the first memory's.
    pub lengths: [&'static [usize]; 2],
    pub rows: Option<&'static [usize]>,
    pub style: LayerStyle,
    pub trains: fn(&str) -> bool,
    pub recomputes: bool,
}

impl Case {
    pub fn weights(self, device: &Device) -> Weights {
        let Self { hidden, intermediate, .. } = self;
        let dense =
            (0..8).map(|_| vec![hidden, hidden]).chain([vec![intermediate, hidden], vec![hidden, intermediate]]);
        let named = dense.enumerate().map(|(index, shape)| (index.to_string(), shape));
        let pairs = named
            .chain(["a", "b"].map(|norm| (norm.to_owned(), vec![hidden])))
            .flat_map(|(name, shape)| [(format!("{name}.bias"), vec![shape[0]]), (format!("{name}.weight"), shape)]);
        let tables = TABLES.into_iter().chain([("memory", self.lengths[1].iter().sum())]);
        random(device, pairs.chain(tables.map(|(name, rows)| (name.to_owned(), vec![rows, hidden]))))
    }

    pub fn forward(self, weights: &Weights, pass: Pass) -> Tensor<2> {
        let lookup = |(table, count)| {
            let rows = self.lengths[0].iter().flat_map(|&length| (0..length).map(move |at| (at * 3 + length) % count));
            Lookup { table: weights.get(table), rows: rows.collect() }
        };
        let batch = batch_of(self.lengths[0]);
        let layers = vec![layer(weights, &[0]), layer(weights, &[4])];
        let stack = stack(weights, TABLES.map(lookup).into(), layers, self.style, &batch);
        let sight = Sight::of(&batch, Positioning::default());
        let lengths = self.rows.map_or(batch.lengths.clone(), |rows| sight.for_rows(rows).queries);
        let states = Ragged { values: encode(stack, self.rows, pass.nth(0)), lengths };
        let memory = Ragged { values: weights.get("memory"), lengths: self.lengths[1].to_vec() };
        co_attend(&layer(weights, &[0, 4]), &states, &[&memory, &states], self.style, pass.nth(1)).values
    }

    pub fn outcome(self, weights: &Weights, kernels: Kernels) -> Weights {
        let pass = Pass { seed: Some(Seed::new(1)), recomputes: self.recomputes, ..Pass::evaluating(kernels) };
        let tracked = weights.tracked(self.trains);
        outcome(&tracked, self.forward(&tracked, pass))
    }
}

/// Sequences of these lengths, all of one token.
pub fn batch_of(lengths: &[usize]) -> Batch {
    let positions: Vec<_> = lengths.iter().flat_map(|&length| 0..length as u32).collect();
    let zeros = vec![0; positions.len()];
    Batch { tokens: zeros.clone(), types: zeros, positions, lengths: lengths.to_vec(), ..Batch::default() }
}

pub fn stack<'a>(
    weights: &Weights,
    lookups: Vec<Lookup>,
    layers: Vec<LayerWeights>,
    style: LayerStyle,
    batch: &'a Batch,
) -> Stack<'a> {
    let embeddings = Embeddings { lookups, norm: Some(norm(weights, "a")), dropout: style.hidden_dropout };
    let layers = layers.into_iter().map(|layer| (layer, Positioning::default())).collect();
    Stack { embeddings, projection: None, layers, final_norm: None, style, batch }
}

/// A layer of a case's weights, with an attention for each of these first projections.
pub fn layer(weights: &Weights, attentions: &[usize]) -> LayerWeights {
    let dense = |index: usize| Linear::from(&Dense::named(weights, &index.to_string()));
    let attention =
        |at: &usize| AttentionWeights { projections: std::array::from_fn(|index| dense(at + index)), head_norms: None };
    LayerWeights {
        input_norm: None,
        attentions: attentions.iter().map(attention).collect(),
        attention_norm: norm(weights, "a"),
        gate: None,
        expand: dense(8),
        contract: dense(9),
        output_norm: Some(norm(weights, "b")),
    }
}

fn norm(weights: &Weights, name: &str) -> NormWeights {
    NormWeights { scale: weights.get(&format!("{name}.weight")), shift: weights.find(&format!("{name}.bias")) }
}

/// The gradients, and the output beside them.
pub fn outcome(tracked: &Weights, output: Tensor<2>) -> Weights {
    let shape = output.dims().to_vec();
    let values = output.clone().without_autodiff().flatten(0, 1);
    // Uses the output up, so that burn would overwrite it if it could.
    let mut outcome = tracked.gradients(&((output * 2.0).sin().sum() / shape[0] as f32));
    outcome.0.insert("output".to_owned(), Weight { values, shape });
    outcome
}

pub fn random(device: &Device, shapes: impl IntoIterator<Item = (String, Vec<usize>)>) -> Weights {
    let weight = |(name, shape): (String, Vec<usize>)| {
        let std = if shape.len() == 1 { 0.7 } else { 1.2 / (shape[1] as f32).sqrt() };
        let values = normal(shape.iter().product(), std, Seed::new(1).of(&name));
        (name, Weight::new(values, shape, device))
    };
    Weights(shapes.into_iter().map(weight).collect())
}

/// Attention with dropout. A GPU draws LibTorch's masks, so the twin is given the mask that the kernel shows.
pub struct DroppedAttention {
    pub fused: Weights,
    pub twin: Weights,
    /// The share of the attention weights that the kernel dropped.
    pub dropped: f32,
}

impl DroppedAttention {
    pub fn new(kernels: Kernels, device: &Device, [heads, head_dim]: [usize; 2], dropout: Dropout) -> Self {
        let lengths = vec![head_dim.div_ceil(2), head_dim];
        let shape @ [tokens, hidden] = [lengths.iter().sum(), heads * head_dim];
        let how = Attending { sight: Arc::new(Sight::whole(&lengths, &lengths)), heads, dropout };
        let attend = |projected: [Tensor<2>; 3]| {
            let mut inputs = Inputs::default();
            projected.into_iter().for_each(|matrix| _ = inputs.matrix(matrix));
            run((Attend(how.clone()), inputs), Pass::evaluating(kernels), false)
        };
        // With each key's value marking its place, the context is the attention weights themselves.
        let places = lengths.iter().flat_map(|&length| 0..length);
        let marks = places.flat_map(|place| (0..hidden).map(move |column| f32::from(column % head_dim == place)));
        let zeros = || Tensor::zeros(shape, device);
        let kept = attend([zeros(), zeros(), floats(shape, marks.collect(), device)]).greater_elem(0.0).float();

        let weights = random(device, ["query", "key", "value"].map(|name| (name.to_owned(), vec![tokens * hidden])));
        let projected = |tracked: &Weights| ["query", "key", "value"].map(|name| tracked.get::<1>(name).reshape(shape));
        let tracked = weights.tracked(|_| true);
        let fused = outcome(&tracked, attend(projected(&tracked)));

        let tracked = weights.tracked(|_| true);
        let contexts = spans(&lengths).map(|span| {
            let by_head = |matrix: Tensor<2>| {
                matrix.narrow(0, span.start, span.len()).reshape([span.len(), heads, head_dim]).swap_dims(0, 1)
            };
            let [query, key, value] = projected(&tracked).map(by_head); // [heads, tokens, head_dim]
            let probs = softmax(query.matmul(key.transpose()) / (head_dim as f64).sqrt(), 2);
            let mask = by_head(kept.clone()).narrow(2, 0, span.len()) / (1.0 - dropout.rate());
            (probs * mask).matmul(value).swap_dims(0, 1).reshape([span.len(), hidden])
        });
        let twin = outcome(&tracked, Tensor::cat(contexts.collect(), 0));
        let all = heads * lengths.iter().map(|length| length * length).sum::<usize>();
        Self { fused, twin, dropped: 1.0 - crate::nn::weights::to_host(kept.sum())[0] / all as f32 }
    }
}

/// An engine's attention by itself.
#[derive(Clone)]
struct Attend(Attending);

impl Operation for Attend {
    fn forward<E: Engine>(self, engine: E, inputs: &[E::Matrix]) -> (E::Matrix, Back<E::Matrix>) {
        let (context, back) = engine.attend([0, 1, 2].map(|at| engine.working(&inputs[at])), &self.0);
        let back = move |gradient, gradients: &mut Gradients<_>| gradients.found = back(&gradient).map(Some).into();
        (context, Box::new(back))
    }
}

pub fn adamw_start(device: &Device) -> Weights {
    let shapes = [("matrix", vec![8, 8]), ("twin", vec![8, 8]), ("bias", vec![64])];
    random(device, shapes.map(|(name, shape)| (name.to_owned(), shape)))
}

/// Five steps from [`adamw_start`], on gradients that share memory or are strided. Those of the third are NaN.
/// Returns the optimiser, and each step's norm.
pub fn adamw_steps(kernels: Kernels, weights: &mut Weights, device: &Device) -> (Optimizer, [f64; 5]) {
    let mut optimizer = Optimizer::default();
    let norms = std::array::from_fn(|step| {
        let std = [0.05, 0.1, f32::NAN, 0.15, 0.2][step];
        let draw = |count| floats([count], normal(count, std, Seed::new(2).nth(step)), device);
        let shared = draw(64);
        let strided = draw(128).reshape([64, 2]).narrow(1, 0, 1).squeeze_dim(1);
        let named = weights.0.iter().zip([shared.clone(), shared, strided]);
        let gradients = named.map(|((name, weight), values)| (name.clone(), weight.with(values))).collect();
        let (betas, layer_decay) = ([0.8, 0.95].map(Fraction::new), Fraction::new(0.5));
        let settings = StepSettings { betas, layer_decay, epsilon: Positive::new(1e-3), ..StepSettings::default() };
        let update = Update { learning_rate: 0.01, weight_decay: 0.1, settings };
        optimizer.step(kernels, weights, Weights(gradients), update, |name| usize::from(name == "twin"))
    });
    (optimizer, norms)
}
