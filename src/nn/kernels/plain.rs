//! Every kernel in plain burn operations.

use burn::tensor::activation::{log_softmax, softmax};
use burn::tensor::{Tensor, module};

use super::ops::{Attention, Embed, FinalNorm, Input, Inputs, Layer, Linear, LogProbs, Norm};
use super::padding::{padded_rows, unpadded_rows};
use super::tensors::{MASKED, floats, indices, masked, project, take_rows};
use super::{AdamStep, AttentionConfig, AttentionMask, Slot};
use crate::nn::weights::to_host;

pub trait Plain {
    fn plain(self, inputs: &Inputs) -> Tensor<2>;
}

impl Inputs {
    /// A vector is one row.
    fn get(&self, index: usize) -> Tensor<2> {
        match self.0[index].clone() {
            Input::Matrix(matrix) => matrix,
            Input::Vector(vector) => vector.unsqueeze(),
        }
    }
}

impl Plain for Embed {
    fn plain(self, inputs: &Inputs) -> Tensor<2> {
        let terms = self
            .lookups
            .into_iter()
            .map(|lookup| take_rows(inputs.get(lookup.table), lookup.rows));
        let sum = terms.reduce(|a, b| a + b).expect("there is a word table");
        masked(
            self.norm
                .iter()
                .fold(sum, |sum, norm| norm.plain(inputs, sum)),
            self.dropout,
        )
    }
}

impl Plain for Layer {
    fn plain(self, inputs: &Inputs) -> Tensor<2> {
        let input = inputs.get(self.input);
        let states = self
            .input_norm
            .iter()
            .fold(input.clone(), |input, norm| norm.plain(inputs, input));
        let pick = |all: Tensor<2>| self.rows.clone().into_iter().fold(all, take_rows);
        let angles = self.angles.map(|at| [pick(inputs.get(at)), inputs.get(at)]);
        let branches = self.attentions.iter().map(|attention| {
            let memory = if attention.memory == self.input {
                states.clone()
            } else {
                inputs.get(attention.memory)
            };
            attention.plain(inputs, [pick(states.clone()), memory], angles.as_ref())
        });
        let branch = branches.reduce(|a, b| a + b).expect("a layer attends");
        let stream = pick(input) + masked(branch, self.attention_norm.config.dropout);
        let normalized = self.attention_norm.plain(inputs, stream.clone());

        let activate = self.mlp.activation.function();
        let up = self.mlp.up_proj.plain(inputs, normalized.clone());
        let activated = match self.mlp.gate_proj {
            Some(gate_proj) => activate(gate_proj.plain(inputs, normalized.clone())) * up,
            None => activate(up),
        };
        let branch = masked(
            self.mlp
                .down_proj
                .plain(inputs, masked(activated, self.mlp.dropout)),
            self.dropout,
        );
        match self.output_norm {
            Some(norm) => norm.plain(inputs, normalized + branch),
            None => stream + branch,
        }
    }
}

impl Plain for FinalNorm {
    fn plain(self, inputs: &Inputs) -> Tensor<2> {
        self.norm.plain(inputs, inputs.get(self.input))
    }
}

impl Plain for LogProbs {
    fn plain(self, inputs: &Inputs) -> Tensor<2> {
        let logits = self.lm_head.plain(inputs, inputs.get(self.states));
        let targets = indices(self.targets, &logits.device().without_autodiff());
        log_softmax(logits, 1).gather(1, targets.unsqueeze_dim(1))
    }
}

impl Linear {
    pub fn plain(self, inputs: &Inputs, input: Tensor<2>) -> Tensor<2> {
        let output = project(input.clone(), inputs.get(self.weight));
        let output = self
            .bias
            .into_iter()
            .fold(output, |output, bias| output + inputs.get(bias));
        let Some(lora) = self.lora else { return output };
        output + project(masked(input, lora.dropout), inputs.get(lora.a)).matmul(inputs.get(lora.b))
    }
}

impl Norm {
    pub fn plain(self, inputs: &Inputs, input: Tensor<2>) -> Tensor<2> {
        let epsilon = f64::from(self.config.epsilon);
        if !self.config.is_rms {
            let vector = |at| inputs.get(at).squeeze_dim(0);
            return module::layer_norm(input, vector(self.scale), self.shift.map(vector), epsilon);
        }
        let scaled =
            input.clone() / (input.square().mean_dim(1) + epsilon).sqrt() * inputs.get(self.scale);
        self.shift
            .into_iter()
            .fold(scaled, |scaled, shift| scaled + inputs.get(shift))
    }
}

impl Attention {
    /// `sources` and `angles` are those of the queries and of the keys.
    fn plain(
        &self,
        inputs: &Inputs,
        sources: [Tensor<2>; 2],
        angles: Option<&[Tensor<2>; 2]>,
    ) -> Tensor<2> {
        let AttentionConfig {
            ref mask,
            heads,
            dropout,
        } = self.config;
        let count = mask.queries.len();
        let hidden = inputs.get(self.projections[0].weight).dims()[0];
        let head_dim = hidden / heads;
        let [query, key, value] = [0, 1, 2].map(|index| {
            let projected = self.projections[index].plain(inputs, sources[index.min(1)].clone());
            let [tokens, columns] = projected.dims();
            let own_heads = columns / head_dim;
            let norm = self.head_norms.iter().filter_map(|norms| norms.get(index));
            let by_head = projected.reshape([tokens * own_heads, head_dim]);
            let by_head = norm.fold(by_head, |values, norm| norm.plain(inputs, values));
            let by_head = by_head.reshape([tokens, own_heads, head_dim]);
            let rotated = angles
                .and_then(|angles| angles.get(index))
                .into_iter()
                .fold(by_head, rotate);
            let repeated = indices(
                (0..heads).map(|head| head * own_heads / heads),
                &rotated.device().without_autodiff(),
            );
            let values = if own_heads == heads {
                rotated
            } else {
                rotated.select(1, repeated)
            };
            let rows = padded_rows([&mask.queries, &mask.keys][index.min(1)]);
            let longest = rows.len() / count;
            let padded = take_rows(values.reshape([tokens, hidden]), rows)
                .reshape([count, longest, heads, head_dim]);
            padded.swap_dims(1, 2) // [sequences, heads, tokens, head_dim]
        });
        let [queries, keys] = mask.longest();
        let penalty = floats(
            [count, 1, queries, keys],
            penalties(mask),
            &query.device().without_autodiff(),
        );
        let scores = (query / (head_dim as f64).sqrt()).matmul(key.transpose()) + penalty;
        let attention_weights = masked(softmax(scores, 3), dropout);
        let context = attention_weights
            .matmul(value)
            .swap_dims(1, 2)
            .reshape([count * queries, hidden]);
        self.projections[3].plain(inputs, take_rows(context, unpadded_rows(&mask.queries)))
    }
}

/// For each sequence, query and key, what hides that key from that query if it must not be seen.
fn penalties(mask: &AttentionMask) -> Vec<f32> {
    let [height, width] = mask.longest();
    let [query_positions, key_positions] = &mask.positions;
    let mut all = vec![MASKED; mask.queries.len() * height * width];
    for (([queries, keys], segments), square) in mask
        .by_sequence(&mask.segments)
        .into_iter()
        .zip(all.chunks_mut(height * width))
    {
        for (query, segment) in segments
            .iter()
            .flat_map(|segment| segment.queries.clone().map(move |query| (query, segment)))
        {
            let in_window = |key: &usize| {
                mask.positioning.is_unlimited()
                    || mask
                        .positioning
                        .window(query_positions[query])
                        .contains(&key_positions[*key])
            };
            for key in segment.keys.iter().cloned().flatten().filter(in_window) {
                square[(query - queries.start) * width + key - keys.start] = 0.0;
            }
        }
    }
    all
}

fn rotate(by_head: Tensor<3>, angles: &Tensor<2>) -> Tensor<3> {
    let half = by_head.dims()[2] / 2;
    let halves = |values: Tensor<3>| [0, half].map(|start| values.clone().narrow(2, start, half));
    let [first, second] = halves(by_head);
    let [cos, sin] = halves(angles.clone().unsqueeze_dim(1));
    Tensor::cat(
        vec![
            first.clone() * cos.clone() - second.clone() * sin.clone(),
            second * cos + first * sin,
        ],
        2,
    )
}

pub fn adamw(slots: Vec<Slot>, step: AdamStep) -> (Vec<[Tensor<1>; 3]>, f64) {
    let squares = slots
        .iter()
        .map(|slot| slot.gradient.clone().square().sum())
        .collect();
    let norm = to_host(Tensor::cat(squares, 0))
        .into_iter()
        .map(f64::from)
        .sum::<f64>()
        .sqrt();
    let [first_bias, second_bias] = step.biases();
    let update = |Slot {
                      state: [weight, first, second],
                      gradient,
                      learning_rate,
                      decay,
                  }| {
        let gradient = gradient / step.divisor(norm);
        let first = first * step.betas[0] + gradient.clone() * (1.0 - step.betas[0]);
        let second = second * step.betas[1] + gradient.clone() * gradient * (1.0 - step.betas[1]);
        let denominator = second.clone().sqrt() / second_bias.sqrt() + step.epsilon;
        let change = first.clone() / denominator * (learning_rate / first_bias);
        [
            weight * (1.0 - learning_rate * decay) - change,
            first,
            second,
        ]
    };
    (
        slots
            .into_iter()
            .map(|slot| {
                if norm.is_finite() {
                    update(slot)
                } else {
                    slot.state
                }
            })
            .collect(),
        norm,
    )
}
