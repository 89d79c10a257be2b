//! The fused kernels against their plain twins: on Flex, on LibTorch, and on a GPU if there is one.

use super::*;
use crate::nn::layers::{Activation, Attention, Dense, normal};
use crate::nn::weights::{Weight, to_host};
use crate::nn::{Compute, Optimizer, Update, Weights};
use crate::spec::Precision;
use crate::{Machine, Seed};

const STYLE: LayerStyle = LayerStyle {
    heads: 2,
    activation: Activation::Gelu,
    epsilon: 1e-5,
    attention_dropout: 0.0,
    projection_dropout: 0.0,
    hidden_dropout: 0.0,
};
const DROPPING: LayerStyle =
    LayerStyle { attention_dropout: 0.3, projection_dropout: 0.2, hidden_dropout: 0.1, ..STYLE };

/// Two encoder layers, and then one that attends to two memories.
#[derive(Clone, Copy)]
struct Case {
    hidden: usize,
    /// Of the input's sequences, and of the first memory's.
    lengths: [&'static [usize]; 2],
    rows: Option<&'static [usize]>,
    style: LayerStyle,
    trains: fn(&str) -> bool,
    recomputes: bool,
}

const SMALL: Case = Case {
    hidden: 16,
    lengths: [&[3, 1, 5], &[1, 3, 2]],
    rows: None,
    style: STYLE,
    trains: |_| true,
    recomputes: false,
};
/// No whole number of vectors fits a row.
const ODD: Case = Case { hidden: 6, ..SMALL };
/// Long and wide enough for several tiles, tasks and partial sums.
const LARGE: Case = Case { hidden: 272, lengths: [&[150, 1, 67, 301], &[20, 35, 1, 2]], ..SMALL };
const FEW_ROWS: Case = Case { rows: Some(&[0, 3, 4, 7]), ..SMALL };

fn computes() -> Vec<Compute> {
    let best = Compute::open(&Machine::default()).unwrap();
    Compute::every_cpu_backend().into_iter().chain((best.device != Device::Cpu).then_some(best)).collect()
}

fn random(compute: &Compute, shapes: impl IntoIterator<Item = (String, Vec<usize>)>) -> Weights {
    let weight = |(name, shape): (String, Vec<usize>)| {
        let spread = if shape.len() == 1 { 0.7 } else { 1.2 / (shape[1] as f32).sqrt() };
        let values = normal(shape.iter().product(), spread, Seed::new(1).of(&name));
        (name, Weight::new(values, shape, &compute.tensors))
    };
    Weights(shapes.into_iter().map(weight).collect())
}

impl Case {
    fn weights(self, compute: &Compute) -> Weights {
        let (hidden, wide) = (self.hidden, 3 * self.hidden);
        let dense = (0..8).map(|_| vec![hidden, hidden]).chain([vec![wide, hidden], vec![hidden, wide]]);
        let named = dense.enumerate().map(|(index, shape)| (index.to_string(), shape));
        let pairs = named
            .chain(["a", "b"].map(|norm| (norm.to_owned(), vec![hidden])))
            .flat_map(|(name, shape)| [(format!("{name}.bias"), vec![shape[0]]), (format!("{name}.weight"), shape)]);
        let tables = [("words", 5), ("places", 301), ("types", 2), ("memory", self.lengths[1].iter().sum())];
        random(compute, pairs.chain(tables.map(|(name, rows)| (name.to_owned(), vec![rows, hidden]))))
    }

    fn forward(self, weights: &Weights, pass: Pass) -> Tensor<2> {
        let dense = |index: usize| Dense::named(weights, &index.to_string());
        let attention =
            |at| Attention { query: dense(at), key: dense(at + 1), value: dense(at + 2), output: dense(at + 3) };
        let with = |attentions| Layer {
            attentions,
            attention_norm: Norm::named(weights, "a"),
            expand: dense(8),
            contract: dense(9),
            output_norm: Norm::named(weights, "b"),
        };
        let lookup = |(table, count)| {
            let rows = self.lengths[0].iter().flat_map(|&length| (0..length).map(move |at| (at * 3 + length) % count));
            Lookup { table: weights.get(table), rows: rows.collect() }
        };
        let stack = Stack {
            lookups: [("words", 5), ("places", 301), ("types", 2)].map(lookup).into(),
            norm: Norm::named(weights, "a"),
            layers: vec![with(vec![attention(0)]), with(vec![attention(4)])],
            style: self.style,
            lengths: self.lengths[0],
        };
        let mut states = Ragged { values: encode(stack, self.rows, pass.nth(0)), lengths: self.lengths[0].to_vec() };
        states.lengths = self.rows.map_or(states.lengths.clone(), |rows| states.lengths_of(rows));
        let memory = Ragged { values: weights.get("memory"), lengths: self.lengths[1].to_vec() };
        co_attend(&with(vec![attention(0), attention(4)]), &states, &[&memory, &states], self.style, pass.nth(1)).values
    }

    /// The gradients, and the output beside them.
    fn outcome(self, compute: &Compute, kernels: Kernels) -> Weights {
        let pass = Pass { seed: Some(Seed::new(1)), recomputes: self.recomputes, ..Pass::evaluating(kernels) };
        let tracked = self.weights(compute).tracked(self.trains);
        let output = self.forward(&tracked, pass);
        let (shape, values) = (output.dims().to_vec(), output.clone().without_autodiff().flatten(0, 1));
        // Uses the output up, so that burn would overwrite it if it could.
        let mut outcome = tracked.gradients(&((output * 2.0).sin().sum() / shape[0] as f32));
        outcome.0.insert("output".to_owned(), Weight { values, shape });
        outcome
    }

    fn fused(self, compute: &Compute) -> Weights {
        self.outcome(compute, compute.kernels(Precision::F32))
    }

    #[track_caller]
    fn assert_matches_its_twin(self, compute: &Compute) {
        assert_ne!(compute.kernels(Precision::F32), Kernels::Plain);
        let gap = largest_gap(&self.fused(compute), &self.outcome(compute, Kernels::Plain));
        assert!(gap < 5e-5, "{} on {}, width {}: {gap}", compute.backend, compute.device, self.hidden);
    }
}

/// Relative to each tensor's largest value, where that is above 1.
fn largest_gap(a: &Weights, b: &Weights) -> f32 {
    assert_eq!(a.0.len(), b.0.len());
    let larger = |most: f32, value: f32| if value <= most || most.is_nan() { most } else { value };
    let gap = |(name, weight): (&String, &Weight)| {
        let [a, b] = [weight, &b.0[name]].map(|weight| to_host(weight.values.clone()));
        assert_eq!(a.len(), b.len());
        let size = b.iter().map(|value| value.abs()).fold(1.0, larger);
        a.iter().zip(&b).map(|(a, b)| (a - b).abs() / size).fold(0.0, larger)
    };
    a.0.iter().map(gap).fold(0.0, larger)
}

#[test]
fn fused_layers_match_their_plain_twins() {
    for compute in computes() {
        assert_eq!(SMALL.fused(&compute).0.len(), SMALL.weights(&compute).0.len() + 1);
        let others = [Activation::GeluNew, Activation::Relu].map(|activation| LayerStyle { activation, ..STYLE });
        for case in [SMALL, ODD, LARGE, FEW_ROWS].into_iter().chain(others.map(|style| Case { style, ..SMALL })) {
            case.assert_matches_its_twin(&compute);
        }
    }
}

#[test]
fn both_kernels_drop_the_same_values() {
    for compute in computes() {
        // A GPU's attention draws LibTorch's masks.
        let style =
            if compute.device == Device::Cpu { DROPPING } else { LayerStyle { attention_dropout: 0.0, ..DROPPING } };
        for case in [SMALL, ODD, LARGE, FEW_ROWS] {
            Case { style, ..case }.assert_matches_its_twin(&compute);
        }
        let style = LayerStyle { attention_dropout: 0.3, ..STYLE };
        assert!(largest_gap(&Case { style, ..SMALL }.fused(&compute), &SMALL.fused(&compute)) > 0.1);
    }
}

#[test]
fn a_few_rows_get_the_states_that_they_have_among_all() {
    for (compute, layers) in computes().iter().flat_map(|compute| [(compute, 0), (compute, 1)]) {
        let (weights, rows) = (SMALL.weights(compute), FEW_ROWS.rows.unwrap());
        let states = |rows| {
            let (dense, norm) =
                (|index: usize| Dense::named(&weights, &index.to_string()), || Norm::named(&weights, "a"));
            let layer = |_| Layer {
                attentions: vec![Attention { query: dense(0), key: dense(1), value: dense(2), output: dense(3) }],
                attention_norm: norm(),
                expand: dense(8),
                contract: dense(9),
                output_norm: norm(),
            };
            let lookups =
                [0, 9].map(|first| Lookup { table: weights.get("places"), rows: (first..first + 9).collect() });
            let layers = (0..layers).map(layer).collect();
            let stack =
                Stack { lookups: lookups.into(), norm: norm(), layers, style: STYLE, lengths: SMALL.lengths[0] };
            encode(stack, rows, Pass::evaluating(compute.kernels(Precision::F32)))
        };
        let gaps = to_host(states(Some(rows)) - take_rows(states(None), rows.iter().copied()));
        assert!(gaps.len() == 4 * SMALL.hidden && gaps.iter().all(|gap| gap.abs() < 1e-5));
    }
}

#[test]
fn frozen_weights_get_no_gradient_and_the_others_keep_theirs() {
    for compute in computes() {
        let above = Case { trains: |name| name.starts_with(['4', '5']), ..SMALL };
        let below = Case { trains: |name| name == "words", ..FEW_ROWS };
        assert_eq!([above, below].map(|case| case.fused(&compute).0.len()), [5, 2]);
        above.assert_matches_its_twin(&compute);
        below.assert_matches_its_twin(&compute);
    }
}

#[test]
fn gradient_checkpointing_changes_no_gradient() {
    for compute in computes() {
        let case = Case { style: DROPPING, ..FEW_ROWS };
        let gap = largest_gap(&Case { recomputes: true, ..case }.fused(&compute), &case.fused(&compute));
        assert!(gap <= if compute.device == Device::Cpu { 0.0 } else { 1e-5 }, "{gap}");
    }
}

#[test]
fn bf16_is_close_to_f32_and_not_equal() {
    for compute in computes().iter().filter(|compute| compute.settle(Precision::Bf16).is_ok()) {
        let style = LayerStyle { attention_dropout: 0.0, ..DROPPING };
        for case in [SMALL, FEW_ROWS, Case { hidden: 10, ..SMALL }, Case { hidden: 128, style, ..LARGE }] {
            let gap = largest_gap(&case.outcome(compute, compute.kernels(Precision::Bf16)), &case.fused(compute));
            assert!((1e-4..0.1).contains(&gap), "{}, width {}: {gap}", compute.device, case.hidden);
        }
    }
}

#[test]
fn fused_adamw_matches_its_twin_on_awkward_gradients_and_spares_a_snapshot() {
    for compute in computes() {
        let shapes = [("matrix", vec![8, 8]), ("twin", vec![8, 8]), ("bias", vec![64])];
        let start = || random(&compute, shapes.clone().map(|(name, shape)| (name.to_owned(), shape)));
        let trained = |kernels| {
            let (mut weights, mut optimizer) = (start(), Optimizer::default());
            let snapshot = weights.snapshot();
            for (step, spread) in [0.05, 0.1, f32::NAN, 0.15, 0.2].into_iter().enumerate() {
                let draw = |count| floats([count], normal(count, spread, Seed::new(2).nth(step)), &compute.tensors);
                let (shared, strided) = (draw(64), draw(128).reshape([64, 2]).narrow(1, 0, 1).squeeze_dim(1));
                let named = weights.0.iter().zip([shared.clone(), shared, strided]);
                let gradients = named.map(|((name, weight), values)| (name.clone(), weight.with(values))).collect();
                let update = Update { learning_rate: 0.01, weight_decay: 0.1, clip: 1.0 };
                assert_eq!(optimizer.step(kernels, &mut weights, Weights(gradients), update).is_nan(), spread.is_nan());
            }
            assert!(largest_gap(&snapshot, &start()) == 0.0 && largest_gap(&weights, &start()) > 0.01);
            assert!(optimizer.steps == 4 && weights.0.keys().eq(snapshot.0.keys()));
            weights
        };
        assert!(largest_gap(&trained(compute.kernels(Precision::F32)), &trained(Kernels::Plain)) < 1e-6);
    }
}

#[test]
fn a_pass_with_nothing_to_train_keeps_no_graph() {
    for compute in computes() {
        let pass = Pass::evaluating(compute.kernels(Precision::F32));
        assert!(!SMALL.forward(&SMALL.weights(&compute), pass).is_autodiff());
    }
}
