//! The fused kernels against their plain twins, and the traps of sharing memory with LibTorch.

use super::bridge::{self, Operand};
use super::*;
use crate::Seed;
use crate::nn::layers::{Activation, Attention, Dense, normal};
use crate::nn::weights::{Weight, floats, to_host};
use crate::nn::{Compute, Optimizer, Update, Weights};

const FUSED: Kernels = Kernels::Fused { bf16: false };
/// The lengths of the input's sequences, and of the memory's.
const RAGGED: [&[usize]; 2] = [&[3, 1, 5], &[1, 3, 2]];
const STYLE: LayerStyle = LayerStyle {
    heads: 2,
    activation: Activation::Gelu,
    epsilon: 1e-5,
    attention_dropout: 0.0,
    projection_dropout: 0.0,
    hidden_dropout: 0.0,
};

/// The GPU, if there is one, so that these tests check its kernels too.
fn compute() -> Compute {
    Compute::open(&crate::Machine::default()).unwrap()
}

fn random(shapes: impl IntoIterator<Item = (String, Vec<usize>)>) -> Weights {
    let device = compute().tensors;
    let weight = |(name, shape): (String, Vec<usize>)| {
        let values = normal(shape.iter().product(), 0.4, Seed::new(1).of(&name));
        (name, Weight::new(values, shape, &device))
    };
    Weights(shapes.into_iter().map(weight).collect())
}

fn weights() -> Weights {
    let dense = (0..10)
        .map(|index| (index.to_string(), vec![16, 16]))
        .chain([("a", vec![16]), ("b", vec![16])].map(|(n, s)| (n.to_owned(), s)));
    let pairs = dense.flat_map(|(name, shape)| [(format!("{name}.weight"), shape), (format!("{name}.bias"), vec![16])]);
    random(pairs.chain(
        [("words", vec![5, 16]), ("places", vec![9, 16]), ("memory", vec![6, 16])].map(|(n, s)| (n.to_owned(), s)),
    ))
}

/// Embeddings, self-attention, then attention to two memories.
fn forward(weights: &Weights, lengths: [&[usize]; 2], style: LayerStyle, pass: Pass) -> Tensor<2> {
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
    let lookups = vec![
        Lookup { table: weights.get("words"), rows: vec![0, 3, 3, 1, 4, 2, 3, 0, 1] },
        Lookup { table: weights.get("places"), rows: (0..9).collect() },
    ];
    let input =
        Ragged { values: embed(lookups, &Norm::named(weights, "a"), style, pass.nth(0)), lengths: lengths[0].to_vec() };
    let memory = Ragged { values: weights.get("memory"), lengths: lengths[1].to_vec() };
    let middle = layer(&with(vec![attention(0)]), &input, &[&input], style, pass.nth(1));
    layer(&with(vec![attention(0), attention(4)]), &middle, &[&memory, &input], style, pass.nth(2)).values
}

fn largest_gap(a: &Weights, b: &Weights) -> f32 {
    assert_eq!(a.0.len(), b.0.len());
    let gap =
        |(name, weight): (&String, &Weight)| to_host((weight.values.clone() - b.0[name].values.clone()).abs().max())[0];
    a.0.iter().map(gap).fold(0.0, |most, gap| if gap <= most { most } else { gap })
}

fn outcome(kernels: Kernels, style: LayerStyle, trains: impl Fn(&str) -> bool) -> Weights {
    outcome_of(RAGGED, Pass::evaluating(kernels), style, trains)
}

/// The gradients, and the output beside them.
fn outcome_of(lengths: [&[usize]; 2], pass: Pass, style: LayerStyle, trains: impl Fn(&str) -> bool) -> Weights {
    let tracked = weights().tracked(trains);
    let output = forward(&tracked, lengths, style, pass);
    let values = output.clone().without_autodiff().flatten(0, 1);
    // Uses the output up, so that burn would overwrite it if it could.
    let mut outcome = tracked.gradients(&(output * 2.0).sin().mean());
    outcome.0.insert("output".to_owned(), Weight { values, shape: vec![9, 16] });
    outcome
}

#[test]
fn fused_layers_match_their_plain_twins() {
    for activation in [Activation::Gelu, Activation::GeluNew, Activation::Relu] {
        let of = |kernels| outcome(kernels, LayerStyle { activation, ..STYLE }, |_| true);
        assert_eq!(of(FUSED).0.len(), weights().0.len() + 1);
        let gap = largest_gap(&of(FUSED), &of(Kernels::Plain));
        assert!(gap < 1e-5, "{activation:?}: {gap}");
    }
}

#[test]
fn on_the_cpu_both_kernels_drop_the_same_values() {
    if compute().device != Device::Cpu {
        return;
    }
    let style = LayerStyle { attention_dropout: 0.3, projection_dropout: 0.2, hidden_dropout: 0.1, ..STYLE };
    // Padding shifts the plain kernel's attention masks, so these sequences need none.
    let of =
        |kernels, seed| outcome_of([&[3; 3], &[2; 3]], Pass { seed, ..Pass::evaluating(kernels) }, style, |_| true);
    let seed = Some(Seed::new(1));
    assert!(largest_gap(&of(FUSED, seed), &of(Kernels::Plain, seed)) < 1e-5);
    assert!(largest_gap(&of(FUSED, seed), &of(FUSED, None)) > 0.1);
}

#[test]
fn frozen_weights_get_no_gradient_and_the_others_keep_theirs() {
    let of = |kernels| outcome(kernels, STYLE, |name| name.starts_with(['4', '5']));
    assert_eq!(of(FUSED).0.len(), 5);
    assert!(largest_gap(&of(FUSED), &of(Kernels::Plain)) < 1e-5);
}

#[test]
fn bf16_is_close_to_f32_and_not_equal() {
    let gap = largest_gap(&outcome(Kernels::Fused { bf16: true }, STYLE, |_| true), &outcome(FUSED, STYLE, |_| true));
    assert!((1e-5..0.05).contains(&gap), "{gap}");
}

#[test]
fn gradients_that_share_memory_are_not_added_in_place() {
    let tracked = random(["a", "b"].map(|name| (name.to_owned(), vec![2, 2]))).tracked(|_| true);
    let (a, b): (Tensor<2>, Tensor<2>) = (tracked.get("a"), tracked.get("b"));
    // LibTorch hands one tensor back as the gradient of both terms of a sum.
    let sum = |x: Tensor<2>, y| bridge::run(vec![Operand::new(x), Operand::new(y)], |raw| &raw[0] + &raw[1]);
    let gradients = tracked.gradients(&(sum(sum(a.clone(), b), a) * 3.0).sum());
    assert_eq!(to_host(gradients.get::<2>("a")), [6.0; 4]);
    assert_eq!(to_host(gradients.get::<2>("b")), [3.0; 4]);
}

#[test]
fn burn_does_not_overwrite_what_libtorch_saved() {
    let tracked = random([("x".to_owned(), vec![2, 2])]).tracked(|_| true);
    let x: Tensor<2> = tracked.get("x");
    let input = x.clone() + 0.0;
    // `exp` saves its output and `sin` its input; the additions below would reuse the memory of both.
    let output = bridge::run(vec![Operand::new(input.clone())], |raw| raw[0].sin().exp());
    let gradients = tracked.gradients(&((output + 5.0).sum() + (input + 5.0).sum()));
    for (found, x) in to_host(gradients.get::<2>("x")).into_iter().zip(to_host(x)) {
        assert!((found - (x.sin().exp() * x.cos() + 1.0)).abs() < 1e-5);
    }
}

#[test]
fn fused_adamw_matches_its_twin_on_awkward_gradients_and_spares_a_snapshot() {
    let start =
        || random([("matrix", vec![8, 8]), ("twin", vec![8, 8]), ("bias", vec![64])].map(|(n, s)| (n.to_owned(), s)));
    let trained = |kernels| {
        let (mut weights, mut optimizer) = (start(), Optimizer::default());
        let snapshot = weights.snapshot();
        for step in 0..5 {
            let draw = |count| {
                floats([count], normal(count, 0.05 * (1 + step) as f32, Seed::new(2).nth(step)), &compute().tensors)
            };
            let (shared, strided) = (draw(64), draw(128).reshape([64, 2]).narrow(1, 0, 1).squeeze_dim(1));
            let named = weights.0.iter().zip([shared.clone(), shared, strided]);
            let gradients =
                Weights(named.map(|((name, weight), values)| (name.clone(), weight.with(values))).collect());
            optimizer.step(
                kernels,
                &mut weights,
                gradients,
                Update { learning_rate: 0.01, weight_decay: 0.1, clip: 1.0 },
            );
        }
        assert!(largest_gap(&snapshot, &start()) == 0.0 && largest_gap(&weights, &start()) > 0.01);
        weights
    };
    assert!(largest_gap(&trained(FUSED), &trained(Kernels::Plain)) < 1e-6);
}

#[test]
fn a_pass_with_nothing_to_train_keeps_no_graph() {
    assert!(!forward(&weights(), RAGGED, STYLE, Pass::evaluating(FUSED)).is_autodiff());
}
