//! The deep co-matching network of Xu, Tin and Kim.

use burn::module::{Module, Param};
use burn::tensor::Tensor;
use burn::tensor::activation::{relu, softmax};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::encode::Part;
use crate::nn::encoders::Memory;
use crate::nn::kernels::tensors::project;
use crate::nn::layers::INITIALIZER_RANGE;
use crate::nn::states::Ragged;
use crate::nn::{Dense, Head, Init, LayerStyle, Names, Padded, Pass, Score, States, Transformer};
use crate::{Component, Problem};

const MAX_LAYERS: usize = 100;

/// A new block's output starts this small, so that it doesn't wreck pretrained states.
const QUIET_STD: f32 = INITIALIZER_RANGE / 10.0;

/// Co-attention layers between passage, question and option, then co-matching.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Dcn {
    /// Co-attention layers. With 0, this is the dual co-matching network (DCMN).
    #[schemars(extend("baseline" = 3))]
    pub(super) layers: usize,
}

impl Default for Dcn {
    fn default() -> Self {
        Self { layers: 3 }
    }
}

impl Component for Dcn {
    fn check(&self) -> Result<(), Problem> {
        if self.layers > MAX_LAYERS {
            return Err(Problem::new("there are too many layers")
                .hint(format!("the limit is {MAX_LAYERS}")));
        }
        Ok(())
    }
}

#[derive(Module, Debug)]
pub struct DcnModule {
    layers: Vec<CoAttention>,
    option: CoMatching,
    question: CoMatching,
    score: Dense,
    heads: usize,
}

#[derive(Module, Debug)]
struct CoAttention {
    passage: Layer,
    question: Layer,
    option: Layer,
}

/// These fields only name and start the weights, which the transformer's layer then looks up. Saved models have these names.
#[derive(Module, Debug)]
struct Layer {
    /// One for each memory.
    attentions: Vec<Attention>,
    attention_norm: Norm,
    expand: Dense,
    contract: Dense,
    output_norm: Norm,
}

#[derive(Module, Debug)]
struct Attention {
    query: Dense,
    key: Dense,
    value: Dense,
    output: Dense,
}

#[derive(Module, Debug)]
struct Norm {
    weight: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
}

/// Matches the passage with one other part.
#[derive(Module, Debug)]
struct CoMatching {
    bilinear: Dense,
    passage: Param<Tensor<2>>,
    other: Param<Tensor<2>>,
}

impl Head for Dcn {
    type Module = DcnModule;

    fn reads(&self) -> Vec<Part> {
        vec![Part::Passage, Part::Question, Part::Option]
    }

    fn build(&self, init: &mut Init) -> DcnModule {
        let layer = |_| CoAttention {
            passage: new_layer(init, 2),
            question: new_layer(init, 1),
            option: new_layer(init, 1),
        };
        DcnModule {
            layers: (0..self.layers).map(layer).collect(),
            option: CoMatching::new(init),
            question: CoMatching::new(init),
            score: init.dense(4 * init.hidden, 1, INITIALIZER_RANGE),
            heads: init.attention_heads,
        }
    }
}

fn new_layer(init: &mut Init, memories: usize) -> Layer {
    let hidden = init.hidden;
    let norm = |init: &Init| Norm {
        weight: init.values([hidden], vec![1.0; hidden]),
        bias: init.values([hidden], vec![0.0; hidden]),
    };
    let attention = |_| {
        let [query, key, value, output] = [
            INITIALIZER_RANGE,
            INITIALIZER_RANGE,
            INITIALIZER_RANGE,
            QUIET_STD,
        ]
        .map(|std| init.dense(hidden, hidden, std));
        Attention {
            query,
            key,
            value,
            output,
        }
    };
    Layer {
        attentions: (0..memories).map(attention).collect(),
        attention_norm: norm(init),
        expand: init.dense(hidden, 4 * hidden, INITIALIZER_RANGE),
        contract: init.dense(4 * hidden, hidden, QUIET_STD),
        output_norm: norm(init),
    }
}

impl Score for DcnModule {
    fn score(&self, states: &States<'_>, pass: Pass) -> Tensor<1> {
        let hidden = states.tokens.dims()[1];
        let names = Names {
            attention: ["query", "key", "value", "output"],
            attention_norm: "attention_norm",
            feed_forward: ["expand", "contract"],
            output_norm: Some("output_norm"),
            ..Names::default()
        };
        let style = LayerStyle::bert(self.heads, 1e-5, pass.head_rate);
        let model = Transformer {
            names,
            style,
            hidden,
            intermediate: 4 * hidden,
            ..Transformer::default()
        };
        let mut parts =
            [Part::Passage, Part::Question, Part::Option].map(|part| states.ragged(&[part]));
        for index in 0..self.layers.len() {
            let [passage, question, option] = &parts;
            let attend = |name: &str, input, others: &[&Ragged], part| {
                let prefix = format!("{}.layers.{index}.{name}.", super::PREFIX);
                let memory = |(at, &states)| Memory {
                    states,
                    prefix: format!("{prefix}attentions.{at}."),
                };
                let memories: Vec<_> = others.iter().enumerate().map(memory).collect();
                model.cross_attend(
                    states.weights,
                    &prefix,
                    input,
                    &memories,
                    pass.nth(1 + index).nth(part),
                )
            };
            parts = [
                attend("passage", passage, &[question, option], 0),
                attend("question", question, &[passage], 1),
                attend("option", option, &[passage], 2),
            ];
        }
        let [passage, question, option] = parts.each_ref().map(Ragged::padded);
        let matches = [
            self.option.pooled(&passage, &option),
            self.question.pooled(&passage, &question),
        ];
        self.score
            .forward(pass.nth(0).dropout(Tensor::cat(matches.concat(), 1)))
            .squeeze_dim(1)
    }
}

impl CoMatching {
    fn new(init: &mut Init) -> Self {
        let hidden = init.hidden;
        Self {
            // So that matching starts as the similarity of pretrained states.
            bilinear: Dense {
                weight: init.identity(),
                bias: init.values([hidden], vec![0.0; hidden]),
            },
            passage: init.normal([hidden, 2 * hidden], INITIALIZER_RANGE),
            other: init.normal([hidden, 2 * hidden], INITIALIZER_RANGE),
        }
    }

    /// The max-pooled match of the passage, and that of the other part: `[options, hidden]` each.
    fn pooled(&self, passage: &Padded, other: &Padded) -> [Tensor<2>; 2] {
        let scale = (passage.values.dims()[2] as f64).sqrt();
        let keys = self.bilinear.forward(other.values.clone()) / scale;
        let affinity = passage.values.clone().matmul(keys.transpose()); // [options, passage, other]
        let for_passage =
            softmax(affinity.clone() + other.penalty().transpose(), 2).matmul(other.values.clone());
        let for_other = softmax(affinity + passage.penalty(), 1)
            .transpose()
            .matmul(passage.values.clone());
        [
            compare(for_passage, passage, self.passage.val()),
            compare(for_other, other, self.other.val()),
        ]
    }
}

fn compare(matched: Tensor<3>, part: &Padded, weight: Tensor<2>) -> Tensor<2> {
    let features = Tensor::cat(
        vec![
            matched.clone() - part.values.clone(),
            matched * part.values.clone(),
        ],
        2,
    );
    // ReLU after the maximum gives the same as before it, on far fewer numbers.
    relu((project(features, weight) + part.penalty()).max_dim(1)).squeeze_dim(1)
}
