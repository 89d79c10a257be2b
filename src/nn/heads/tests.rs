//! Each head against the kit, and against its equations worked out with loops.

use burn::module::Module;
use burn::tensor::Tensor;

use super::aoa::Aoa;
use super::dcn::Dcn;
use super::likelihood::Normalize;
use super::linear::Linear;
use super::*;
use crate::Seed;
use crate::nn::kit::Bench;
use crate::nn::layers::normal;
use crate::nn::weights::{Weight, to_host};
use crate::nn::{Compute, Dense, check_head};

#[test]
fn linear_passes_the_kit() {
    check_head(&Linear {}).unwrap();
}

#[test]
fn dcn_passes_the_kit() {
    check_head(&Dcn { layers: 0 }).unwrap();
    check_head(&Dcn { layers: 2 }).unwrap();
}

#[test]
fn aoa_passes_the_kit() {
    check_head(&Aoa { summary: true }).unwrap();
    check_head(&Aoa { summary: false }).unwrap();
}

#[test]
fn likelihood_passes_the_kit() {
    for normalize in [
        Normalize::None,
        Normalize::Characters,
        Normalize::Tokens,
        Normalize::Pmi,
    ] {
        check_head(&Likelihood { normalize }).unwrap();
    }
}

struct Careless;

#[derive(Module, Debug)]
struct CarelessModule {
    used: Dense,
    forgotten: Dense,
    unsaved: f32,
}

impl Head for Careless {
    type Module = CarelessModule;

    fn reads(&self) -> Vec<Part> {
        vec![Part::Passage, Part::Option]
    }

    fn build(&self, init: &mut Init) -> CarelessModule {
        let unsaved = to_host(init.normal([1], 1.0).val())[0];
        CarelessModule {
            used: init.dense(init.hidden, 1, 1.0),
            forgotten: init.dense(1, 1, 1.0),
            unsaved,
        }
    }
}

impl Score for CarelessModule {
    fn score(&self, states: &States<'_>, _: Pass) -> Tensor<1> {
        let unmasked = states.padded(&[Part::Passage]).values.mean_dim(1);
        let scores: Tensor<1> = self
            .used
            .forward(unmasked.clone() / unmasked.abs().sum_dim(2))
            .flatten(0, 2);
        scores.cumsum(0).tanh() * 0.01 + self.unsaved * 0.01
    }
}

#[test]
fn the_kit_names_every_promise_that_a_head_breaks() {
    let message = check_head(&Careless).unwrap_err().to_string();
    let faults = [
        "padding",
        "permuting",
        "not finite",
        "saving",
        "overfit",
        "forgotten.weight",
        "part Option",
        "option's tokens",
    ];
    for fault in faults {
        assert!(message.contains(fault), "no `{fault}` in {message}");
    }
}

type Matrix = Vec<Vec<f64>>;

fn matrix(tensor: Tensor<2>) -> Matrix {
    let width = tensor.dims()[1];
    to_host(tensor)
        .chunks(width)
        .map(|row| row.iter().map(|&value| value.into()).collect())
        .collect()
}

fn transposed(a: &Matrix) -> Matrix {
    (0..a[0].len())
        .map(|column| a.iter().map(|row| row[column]).collect())
        .collect()
}

fn product(a: &Matrix, b: &Matrix) -> Matrix {
    a.iter()
        .map(|row| {
            (0..b[0].len())
                .map(|j| row.iter().zip(b).map(|(x, other)| x * other[j]).sum())
                .collect()
        })
        .collect()
}

fn each(a: &Matrix, change: impl Fn(f64) -> f64) -> Matrix {
    a.iter()
        .map(|row| row.iter().map(|&value| change(value)).collect())
        .collect()
}

/// `b` may be a single row, which then serves every row of `a`.
fn paired(a: &Matrix, b: &Matrix, join: impl Fn(f64, f64) -> f64) -> Matrix {
    a.iter()
        .zip(b.iter().cycle())
        .map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| join(a, b)).collect())
        .collect()
}

fn beside(parts: &[Matrix]) -> Matrix {
    (0..parts[0].len())
        .map(|row| parts.iter().flat_map(|part| part[row].clone()).collect())
        .collect()
}

fn row_softmax(a: &Matrix) -> Matrix {
    a.iter()
        .map(|row| {
            row.iter()
                .map(|x| 1.0 / row.iter().map(|y| (y - x).exp()).sum::<f64>())
                .collect()
        })
        .collect()
}

fn affinity(a: &Matrix, b: &Matrix) -> Matrix {
    each(&product(a, &transposed(b)), |value| {
        value / (a[0].len() as f64).sqrt()
    })
}

struct ByHand<'a>(&'a Weights);

impl ByHand<'_> {
    fn times(&self, input: &Matrix, name: &str) -> Matrix {
        product(
            input,
            &transposed(&matrix(self.0.get(&format!("head.{name}")))),
        )
    }

    fn vector(&self, name: &str) -> Matrix {
        matrix(self.0.get::<1>(&format!("head.{name}")).unsqueeze())
    }

    fn dense(&self, input: &Matrix, name: &str) -> Matrix {
        paired(
            &self.times(input, &format!("{name}.weight")),
            &self.vector(&format!("{name}.bias")),
            |a, b| a + b,
        )
    }

    fn norm(&self, input: &Matrix, name: &str) -> Matrix {
        let standard = input.iter().map(|row| {
            let mean = row.iter().sum::<f64>() / row.len() as f64;
            let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64;
            row.iter()
                .map(|x| (x - mean) / (variance + 1e-5).sqrt())
                .collect()
        });
        let scaled = paired(
            &standard.collect(),
            &self.vector(&format!("{name}.weight")),
            |a, b| a * b,
        );
        paired(&scaled, &self.vector(&format!("{name}.bias")), |a, b| a + b)
    }

    fn attention(&self, input: &Matrix, memory: &Matrix, name: &str) -> Matrix {
        let heads = [0..8, 8..16].map(|columns| {
            let part = |of, role| {
                transposed(
                    &transposed(&self.dense(of, &format!("{name}.{role}")))[columns.clone()]
                        .to_vec(),
                )
            };
            product(
                &row_softmax(&affinity(&part(input, "query"), &part(memory, "key"))),
                &part(memory, "value"),
            )
        });
        self.dense(&beside(&heads), &format!("{name}.output"))
    }

    fn layer(&self, input: &Matrix, memories: &[&Matrix], name: &str) -> Matrix {
        let sum = memories
            .iter()
            .enumerate()
            .fold(input.clone(), |sum, (index, memory)| {
                paired(
                    &sum,
                    &self.attention(input, memory, &format!("{name}.attentions.{index}")),
                    |a, b| a + b,
                )
            });
        let attended = self.norm(&sum, &format!("{name}.attention_norm"));
        let gelu = |x: f64| 0.5 * x * (1.0 + statrs::function::erf::erf(x / 2_f64.sqrt()));
        let fed = self.dense(
            &each(&self.dense(&attended, &format!("{name}.expand")), gelu),
            &format!("{name}.contract"),
        );
        self.norm(
            &paired(&attended, &fed, |a, b| a + b),
            &format!("{name}.output_norm"),
        )
    }

    fn co_matching(&self, passage: &Matrix, other: &Matrix, name: &str) -> Matrix {
        let energy = affinity(passage, &self.dense(other, &format!("{name}.bilinear")));
        let sides = [
            (product(&row_softmax(&energy), other), passage, "passage"),
            (
                product(&row_softmax(&transposed(&energy)), passage),
                other,
                "other",
            ),
        ];
        beside(&sides.map(|(matched, own, side)| {
            let features = beside(&[
                paired(&matched, own, |m, h| m - h),
                paired(&matched, own, |m, h| m * h),
            ]);
            let rectified = each(&self.times(&features, &format!("{name}.{side}")), |value| {
                value.max(0.0)
            });
            vec![
                transposed(&rectified)
                    .into_iter()
                    .map(|column| column.into_iter().fold(f64::MIN, f64::max))
                    .collect(),
            ]
        }))
    }
}

/// `equations` gets the summary, passage, question and option. Weights are random, so that no term is near zero.
fn assert_matches(head: &dyn AnyHead, equations: impl Fn(ByHand<'_>, [Matrix; 4]) -> Matrix) {
    for compute in Compute::every_cpu_backend() {
        let mut bench = Bench::new(head, &compute, 1);
        for (name, weight) in bench
            .weights
            .0
            .iter_mut()
            .filter(|(name, _)| name.starts_with(PREFIX))
        {
            let values = normal(weight.shape.iter().product(), 0.3, Seed::new(3).of(name));
            *weight = Weight::new(values, weight.shape.clone(), &compute.tensors);
        }
        let states = matrix(bench.states());
        for (ranges, score) in bench
            .options
            .iter()
            .zip(bench.scores(&bench.options))
            .step_by(5)
        {
            let parts = [Part::Summary, Part::Passage, Part::Question, Part::Option]
                .map(|part| states[ranges.get(part)].to_vec());
            let expected = equations(ByHand(&bench.weights), parts)[0][0];
            assert!(
                (f64::from(score) - expected).abs() < 1e-4,
                "{}: {score} is not {expected}",
                compute.backend
            );
        }
    }
}

#[test]
fn linear_matches_its_equation() {
    assert_matches(&Linear {}, |by_hand, [summary, ..]| {
        by_hand.dense(&summary, "classifier")
    });
}

#[test]
fn dcn_matches_its_equations() {
    for layers in [0, 2] {
        assert_matches(&Dcn { layers }, |by_hand, [_, mut p, mut q, mut a]| {
            for index in 0..layers {
                [p, q, a] = [
                    by_hand.layer(&p, &[&q, &a], &format!("layers.{index}.passage")),
                    by_hand.layer(&q, &[&p], &format!("layers.{index}.question")),
                    by_hand.layer(&a, &[&p], &format!("layers.{index}.option")),
                ];
            }
            by_hand.dense(
                &beside(&[
                    by_hand.co_matching(&p, &a, "option"),
                    by_hand.co_matching(&p, &q, "question"),
                ]),
                "score",
            )
        });
    }
}

#[test]
fn aoa_matches_its_equations() {
    for summary in [true, false] {
        assert_matches(&Aoa { summary }, |by_hand, [cls, p, q, a]| {
            let u = [q, a].concat();
            let m = affinity(&p, &by_hand.times(&u, "bilinear"));
            let alpha = transposed(&row_softmax(&transposed(&m)));
            let beta = product(&vec![vec![1.0 / p.len() as f64; p.len()]], &row_softmax(&m));
            let s = product(&alpha, &transposed(&beta));
            let r = product(&transposed(&s), &p);
            let v = product(&beta, &u);
            let features = beside(&[
                each(&cls, |x| x * f64::from(summary)),
                r.clone(),
                v.clone(),
                paired(&r, &v, |r, v| r * v),
            ]);
            by_hand.dense(
                &each(&by_hand.dense(&features, "combine"), f64::tanh),
                "score",
            )
        });
    }
}
