//! Small cases that reach every fused kernel, and what the plain twins make of them.

use std::sync::Arc;

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};

use crate::encode::{Batch, Segment, spans};
use crate::nn::encoders::Memory;
use crate::nn::kernels::engine::Engine;
use crate::nn::kernels::fused::{BackwardFn, Fused, Gradients};
use crate::nn::kernels::ops::{Input, Inputs};
use crate::nn::kernels::tensors::floats;
use crate::nn::kernels::{AttentionConfig, AttentionMask, Dropout, Kernels, RunOptions};
use crate::nn::layers::normal;
use crate::nn::states::Ragged;
use crate::nn::weights::Weight;
use crate::nn::{
    LayerStyle, Lora, Optimizer, Pass, Positioning, Role, StepSettings, Transformer, Update,
    Weights,
};
use crate::{Fraction, Positive, Seed};

const VOCABULARY: usize = 24;
/// Shorter than the first of a family's sequences.
const WIDEST_WINDOW: u32 = 20;
pub const FEW_ROWS: &[usize] = &[0, 49, 52, 53, 60, 69, 76];

#[derive(Clone)]
pub struct Case {
    pub model: Transformer,
    pub lengths: &'static [usize],
    /// Whether the first sequence has two branches: options that are isolated, or that continue one context.
    pub branches: bool,
    pub rows: Option<&'static [usize]>,
    /// With these lengths of a memory, one more layer attends to that and to its own input, as `dcn` has it.
    pub memory: Option<&'static [usize]>,
    pub lora: Option<Lora>,
    pub trains: fn(&str) -> bool,
    pub gradient_checkpointing: bool,
}

impl Case {
    /// Two of BERT's layers, and then cross-attention.
    pub fn bert(hidden: usize, intermediate: usize, style: LayerStyle) -> Self {
        Self {
            model: Transformer {
                hidden,
                intermediate,
                style,
                layers: 2,
                vocabulary: VOCABULARY,
                ..Transformer::default()
            },
            lengths: &[70, 1, 29],
            branches: false,
            rows: None,
            memory: Some(&[3, 5, 1]),
            lora: None,
            trains: |_| true,
            gradient_checkpointing: false,
        }
    }

    /// They keep the model's widths, with one layer of each kind, and adapters.
    pub fn for_family(model: &Transformer) -> [Self; 2] {
        let mut positionings = Vec::new();
        for &positioning in &model.positionings {
            let [before, after] = [positioning.before, positioning.after]
                .map(|side| side.map(|it| it.min(WIDEST_WINDOW)));
            let positioning = Positioning {
                before,
                after,
                ..positioning
            };
            positionings.extend((!positionings.contains(&positioning)).then_some(positioning));
        }
        let model = Transformer {
            layers: positionings
                .len()
                .max(1 + usize::from(model.skips_first_norm))
                .min(model.layers),
            positionings,
            vocabulary: VOCABULARY,
            position_rows: model.first_position + 70,
            // A GPU's attention draws LibTorch's masks.
            style: LayerStyle {
                attention_dropout: 0.0,
                ..model.style
            },
            ..model.clone()
        };
        [false, true].map(|branches| Self {
            model: model.clone(),
            lengths: &[70, 7],
            branches,
            rows: branches.then_some(FEW_ROWS),
            memory: None,
            lora: Some(Lora {
                alpha: Positive::new(2.0),
                dropout: Fraction::new(0.25),
                ..Lora::default()
            }),
            trains: |_| true,
            gradient_checkpointing: false,
        })
    }

    pub fn weights(&self, device: &Device) -> Weights {
        let mut all = self.model.weights();
        all.retain(|weight| weight.role != Role::Pooler);
        let adapters: Vec<_> = all
            .iter()
            .filter_map(|weight| self.lora?.matrices(weight))
            .flatten()
            .collect();
        let memory = self.memory.map(|lengths| {
            (
                "memory".to_owned(),
                vec![lengths.iter().sum(), self.model.hidden],
            )
        });
        random(
            device,
            all.into_iter()
                .chain(adapters)
                .map(|weight| (weight.name, weight.shape))
                .chain(memory),
        )
    }

    pub fn forward(&self, weights: &Weights, pass: Pass) -> Tensor<2> {
        let model = &self.model;
        let batch = self.batch();
        let mut states = model.encode(weights, &batch, self.rows, pass);
        if let Some(lengths) = self.memory {
            let memory = Ragged {
                values: weights.get("memory"),
                lengths: lengths.to_vec(),
            };
            let mask = AttentionMask::new(&batch, Positioning::default());
            let input = Ragged {
                values: states,
                lengths: self
                    .rows
                    .map_or(batch.lengths, |rows| mask.for_rows(rows).queries),
            };
            let memories = [0, 1].map(|at| Memory {
                states: [&memory, &input][at],
                prefix: model.layer_prefix(at),
            });
            states = model
                .cross_attend(
                    weights,
                    &model.layer_prefix(0),
                    &input,
                    &memories,
                    pass.named("cross"),
                )
                .values;
        }
        let targets: Vec<_> = (0..states.dims()[0])
            .map(|row| row * 5 % VOCABULARY)
            .collect();
        // The outcome's sine would magnify the rounding of large values.
        let log_probs = model
            .names
            .output
            .map(|_| model.log_probs(weights, states.clone(), &targets, pass) / 8.0);
        Tensor::cat([states / 2.0].into_iter().chain(log_probs).collect(), 1)
    }

    pub fn outcome(&self, weights: &Weights, kernels: Kernels) -> Weights {
        let pass = Pass {
            seed: Some(Seed::new(1)),
            lora: self.lora,
            gradient_checkpointing: self.gradient_checkpointing,
            ..Pass::evaluating(kernels)
        };
        let tracked = weights.tracked(self.trains);
        outcome(&tracked, self.forward(&tracked, pass))
    }

    fn batch(&self) -> Batch {
        let positions: Vec<_> = self
            .lengths
            .iter()
            .flat_map(|&length| 0..length as u32)
            .collect();
        let mut batch = Batch {
            tokens: (0..positions.len())
                .map(|at| (at * 7 % VOCABULARY) as u32)
                .collect(),
            types: positions.iter().map(|position| position % 2).collect(),
            positions,
            lengths: self.lengths.to_vec(),
            ..Batch::default()
        };
        if self.branches {
            let start = 0..50;
            let trunk = self.model.names.output.map(|_| Segment {
                queries: start.clone(),
                keys: vec![start],
            });
            let branches = [50..60, 60..70].map(|own| Segment {
                queries: own.clone(),
                keys: vec![0..50, own],
            });
            batch.segments = trunk.into_iter().chain(branches).collect();
            batch.positions.copy_within(50..60, 60);
        }
        batch
    }
}

/// The gradients, and the output beside them.
fn outcome(tracked: &Weights, output: Tensor<2>) -> Weights {
    let shape = output.dims().to_vec();
    let values = output.clone().without_autodiff().flatten(0, 1);
    // Uses the output up, so that burn would overwrite it if it could.
    let mut outcome = tracked.gradients(&((output * 2.0).sin().sum() / shape[0] as f32));
    outcome
        .0
        .insert("output".to_owned(), Weight { values, shape });
    outcome
}

fn random(device: &Device, shapes: impl IntoIterator<Item = (String, Vec<usize>)>) -> Weights {
    let weight = |(name, shape): (String, Vec<usize>)| {
        let std = if shape.len() == 1 {
            0.7
        } else {
            1.2 / (shape[1] as f32).sqrt()
        };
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
    pub fn new(
        kernels: Kernels,
        device: &Device,
        heads: usize,
        head_dim: usize,
        dropout: Dropout,
    ) -> Self {
        let lengths = vec![head_dim.div_ceil(2), head_dim];
        let shape @ [tokens, hidden] = [lengths.iter().sum(), heads * head_dim];
        let config = AttentionConfig {
            mask: Arc::new(AttentionMask::whole(&lengths, &lengths)),
            heads,
            dropout,
        };
        let attend = |projected: [Tensor<2>; 3]| {
            kernels.run_fused(
                Attend(config.clone()),
                Inputs(projected.map(Input::Matrix).into()),
                RunOptions {
                    gradient_checkpointing: false,
                    is_inner: false,
                },
            )
        };
        // With each key's value marking its place, the context is the attention weights themselves.
        let places = lengths.iter().flat_map(|&length| 0..length);
        let marks = places
            .flat_map(|place| (0..hidden).map(move |column| f32::from(column % head_dim == place)));
        let zeros = || Tensor::zeros(shape, device);
        let kept = attend([zeros(), zeros(), floats(shape, marks.collect(), device)])
            .greater_elem(0.0)
            .float();

        let weights = random(
            device,
            ["query", "key", "value"].map(|name| (name.to_owned(), vec![tokens * hidden])),
        );
        let projected = |tracked: &Weights| {
            ["query", "key", "value"].map(|name| tracked.get::<1>(name).reshape(shape))
        };
        let tracked = weights.tracked(|_| true);
        let fused = outcome(&tracked, attend(projected(&tracked)));

        let tracked = weights.tracked(|_| true);
        let contexts = spans(&lengths).map(|span| {
            let by_head = |matrix: Tensor<2>| {
                matrix
                    .narrow(0, span.start, span.len())
                    .reshape([span.len(), heads, head_dim])
                    .swap_dims(0, 1)
            };
            let [query, key, value] = projected(&tracked).map(by_head); // [heads, tokens, head_dim]
            let probs = softmax(query.matmul(key.transpose()) / (head_dim as f64).sqrt(), 2);
            let mask = by_head(kept.clone()).narrow(2, 0, span.len()) / (1.0 - dropout.rate());
            (probs * mask)
                .matmul(value)
                .swap_dims(0, 1)
                .reshape([span.len(), hidden])
        });
        let twin = outcome(&tracked, Tensor::cat(contexts.collect(), 0));
        let all = heads * lengths.iter().map(|length| length * length).sum::<usize>();
        Self {
            fused,
            twin,
            dropped: 1.0 - crate::nn::weights::to_host(kept.sum())[0] / all as f32,
        }
    }
}

/// An engine's attention by itself.
#[derive(Clone)]
struct Attend(AttentionConfig);

impl Fused for Attend {
    fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
    ) -> (E::Matrix, BackwardFn<E::Matrix>) {
        let (context, backward) =
            engine.attend([0, 1, 2].map(|at| engine.autocast(&inputs[at])), &self.0);
        let backward = move |gradient, gradients: &mut Gradients<_>| {
            gradients.values = backward(&gradient).map(Some).into()
        };
        (context, Box::new(backward))
    }
}

pub fn adamw_start(device: &Device) -> Weights {
    let shapes = [
        ("matrix", vec![8, 8]),
        ("twin", vec![8, 8]),
        ("bias", vec![64]),
    ];
    random(device, shapes.map(|(name, shape)| (name.to_owned(), shape)))
}

/// Five steps from [`adamw_start`], on gradients that share memory or are strided. Those of the third are NaN.
/// Returns the optimiser, and each step's norm.
pub fn adamw_steps(
    kernels: Kernels,
    weights: &mut Weights,
    device: &Device,
) -> (Optimizer, [f64; 5]) {
    let mut optimizer = Optimizer::default();
    let norms = std::array::from_fn(|step| {
        let std = [0.05, 0.1, f32::NAN, 0.15, 0.2][step];
        let draw = |count| floats([count], normal(count, std, Seed::new(2).nth(step)), device);
        let shared = draw(64);
        let strided = draw(128).reshape([64, 2]).narrow(1, 0, 1).squeeze_dim(1);
        let named = weights.0.iter().zip([shared.clone(), shared, strided]);
        let gradients = named
            .map(|((name, weight), values)| (name.clone(), weight.with(values)))
            .collect();
        let betas = [0.8, 0.95].map(Fraction::new);
        let layer_decay = Fraction::new(0.5);
        let settings = StepSettings {
            betas,
            layer_decay,
            epsilon: Positive::new(1e-3),
            ..StepSettings::default()
        };
        let update = Update {
            learning_rate: 0.01,
            weight_decay: 0.1,
            settings,
        };
        optimizer.step(kernels, weights, Weights(gradients), update, |name| {
            usize::from(name == "twin")
        })
    });
    (optimizer, norms)
}
