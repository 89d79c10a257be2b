//! The fused kernels against their plain twins: on every CPU back end, or on the device that TRIPOS_TEST_DEVICE names.

use serde_json::{Value, json};

use super::cases::{Case, DroppedAttention, FEW_ROWS, adamw_start, adamw_steps};
use crate::Device;
use crate::nn::adapter::is_adapter;
use crate::nn::kernels::tensors::take_rows;
use crate::nn::kernels::{Dropout, Kernels};
use crate::nn::weights::{Weight, to_host};
use crate::nn::{Activation, Compute, Family, LayerStyle, Pass, Precision, Transformer, Weights};
use crate::{Choice, Machine, Registry};

const STYLE: LayerStyle = LayerStyle::bert(2, 1e-5, 0.0);
const DROPPING: LayerStyle = LayerStyle {
    attention_dropout: 0.3,
    projection_dropout: Some(0.2),
    hidden_dropout: Some(0.1),
    ..STYLE
};

fn small(style: LayerStyle) -> Case {
    Case {
        lengths: &[3, 1, 5],
        memory: Some(&[1, 3, 2]),
        ..Case::bert(16, 48, style)
    }
}

fn few_rows(style: LayerStyle) -> Case {
    Case {
        rows: Some(&[0, 3, 4, 7]),
        ..small(style)
    }
}

fn every_size(style: LayerStyle) -> [Case; 4] {
    // No whole number of vectors fits a row.
    let odd = Case::bert(6, 18, style);
    // Long and wide enough for several tiles, tasks and partial sums.
    let large = Case {
        lengths: &[150, 1, 67, 301],
        memory: Some(&[20, 35, 1, 2]),
        ..Case::bert(272, 816, style)
    };
    [small(style), odd, large, few_rows(style)]
}

pub(super) fn computes() -> Vec<Compute> {
    let Ok(device) = std::env::var("TRIPOS_TEST_DEVICE") else {
        return Compute::every_cpu_backend();
    };
    let machine = Machine {
        device: Some(device.parse().unwrap()),
        ..Machine::default()
    };
    vec![Compute::open(&machine).unwrap_or_else(|error| panic!("{error}"))]
}

impl Case {
    fn on(&self, compute: &Compute, kernels: Kernels) -> Weights {
        self.outcome(&self.weights(&compute.tensors), kernels)
    }

    fn fused(&self, compute: &Compute) -> Weights {
        self.on(compute, compute.kernels(Precision::F32))
    }

    #[track_caller]
    fn assert_matches_its_twin(&self, compute: &Compute) {
        assert_ne!(compute.kernels(Precision::F32), Kernels::Plain);
        let gap = largest_gap(&self.fused(compute), &self.on(compute, Kernels::Plain));
        assert!(
            gap < 5e-5,
            "{} on {}, width {}: {gap}",
            compute.backend,
            compute.device,
            self.model.hidden
        );
    }
}

/// Relative to each tensor's largest value, where that is above 1.
fn largest_gap(a: &Weights, b: &Weights) -> f32 {
    assert_eq!(a.0.len(), b.0.len());
    let larger = |most: f32, value: f32| {
        if value <= most || most.is_nan() {
            most
        } else {
            value
        }
    };
    let gap = |(name, weight): (&String, &Weight)| {
        let [a, b] = [weight, &b.0[name]].map(|weight| to_host(weight.values.clone()));
        assert_eq!(a.len(), b.len());
        let size = b.iter().map(|value| value.abs()).fold(1.0, larger);
        a.iter()
            .zip(&b)
            .map(|(a, b)| (a - b).abs() / size)
            .fold(0.0, larger)
    };
    a.0.iter().map(gap).fold(0.0, larger)
}

#[test]
fn fused_layers_match_their_plain_twins() {
    for compute in computes() {
        assert_eq!(
            small(STYLE).fused(&compute).0.len(),
            small(STYLE).weights(&compute.tensors).0.len() + 1
        );
        let others = [Activation::GeluNew, Activation::Relu, Activation::Silu].map(|activation| {
            LayerStyle {
                activation,
                ..STYLE
            }
        });
        for case in every_size(STYLE).into_iter().chain(others.map(small)) {
            case.assert_matches_its_twin(&compute);
        }
    }
}

#[test]
fn both_kernels_drop_the_same_values() {
    for compute in computes() {
        // A GPU's attention draws LibTorch's masks.
        let style = if compute.device == Device::Cpu {
            DROPPING
        } else {
            LayerStyle {
                attention_dropout: 0.0,
                ..DROPPING
            }
        };
        for case in every_size(style) {
            case.assert_matches_its_twin(&compute);
        }
        let style = LayerStyle {
            attention_dropout: 0.3,
            ..STYLE
        };
        assert!(largest_gap(&small(style).fused(&compute), &small(STYLE).fused(&compute)) > 0.1);
    }
}

#[test]
fn attention_drops_its_rate_by_its_seed_and_goes_back_through_the_same_mask() {
    for compute in computes() {
        for (precision, tolerance) in [(Precision::F32, 5e-5), (Precision::Bf16, 0.05)] {
            for sizes in [[2, 64], [24, 5]]
                .into_iter()
                .filter(|_| compute.settle(precision).is_ok())
            {
                let [first, again, other] = [1, 1, 2].map(|seed| {
                    DroppedAttention::new(
                        compute.kernels(precision),
                        &compute.tensors,
                        sizes[0],
                        sizes[1],
                        Dropout::new(0.3, seed),
                    )
                });
                let gap = largest_gap(&first.fused, &first.twin);
                assert!(
                    gap < tolerance && (first.dropped - 0.3).abs() < 0.05,
                    "{sizes:?}: {gap}, {}",
                    first.dropped
                );
                assert!(
                    largest_gap(&first.twin, &again.twin) < 1e-6
                        && largest_gap(&first.twin, &other.twin) > 0.1
                );
            }
        }
    }
}

#[test]
fn a_few_rows_get_the_states_that_they_have_among_all() {
    for (compute, layers) in computes()
        .iter()
        .flat_map(|compute| [(compute, 0), (compute, 1)])
    {
        let mut case = Case {
            memory: None,
            ..few_rows(STYLE)
        };
        case.model.layers = layers;
        let weights = case.weights(&compute.tensors);
        let pass = Pass::evaluating(compute.kernels(Precision::F32));
        let all = Case {
            rows: None,
            ..case.clone()
        }
        .forward(&weights, pass);
        let gaps =
            to_host(case.forward(&weights, pass) - take_rows(all, case.rows.unwrap().to_vec()));
        assert!(gaps.len() == 4 * case.model.hidden && gaps.iter().all(|gap| gap.abs() < 5e-6));
    }
}

#[test]
fn frozen_weights_get_no_gradient_and_the_others_keep_theirs() {
    for compute in computes() {
        let above = Case {
            trains: |name| name.contains("1.attention.self"),
            ..small(STYLE)
        };
        let below = Case {
            trains: |name| name.contains("word"),
            ..few_rows(STYLE)
        };
        assert_eq!(
            [&above, &below].map(|case| case.fused(&compute).0.len()),
            [7, 2]
        );
        above.assert_matches_its_twin(&compute);
        below.assert_matches_its_twin(&compute);
    }
}

#[test]
fn gradient_checkpointing_changes_no_gradient() {
    for compute in computes() {
        let case = few_rows(DROPPING);
        let gap = largest_gap(
            &Case {
                gradient_checkpointing: true,
                ..case.clone()
            }
            .fused(&compute),
            &case.fused(&compute),
        );
        assert!(
            gap <= if compute.device == Device::Cpu {
                0.0
            } else {
                1e-5
            },
            "{gap}"
        );
    }
}

#[test]
#[cfg(feature = "libtorch")]
fn bf16_is_close_to_f32_and_not_equal() {
    let computes = computes();
    let with_bf16 = Vec::from_iter(
        computes
            .iter()
            .filter(|compute| compute.settle(Precision::Bf16).is_ok()),
    );
    let is_old_card = computes[0]
        .card()
        .is_some_and(|card| card.capability < crate::nn::card::Capability::AMPERE);
    assert_eq!(with_bf16.is_empty(), is_old_card);
    for compute in with_bf16 {
        let style = LayerStyle {
            attention_dropout: 0.0,
            ..DROPPING
        };
        let large = Case {
            lengths: &[150, 1, 67],
            ..Case::bert(128, 384, style)
        };
        for case in [
            small(STYLE),
            few_rows(STYLE),
            Case::bert(10, 30, STYLE),
            large,
        ] {
            let gap = largest_gap(
                &case.on(compute, compute.kernels(Precision::Bf16)),
                &case.fused(compute),
            );
            assert!(
                (1e-4..0.1).contains(&gap),
                "{}, width {}: {gap}",
                compute.device,
                case.model.hidden
            );
        }
    }
}

#[test]
fn fused_adamw_matches_its_twin_on_awkward_gradients() {
    for compute in computes() {
        let start = || adamw_start(&compute.tensors);
        let trained = |kernels| {
            let mut weights = start();
            let (optimizer, norms) = adamw_steps(kernels, &mut weights, &compute.tensors);
            assert_eq!(norms.map(f64::is_nan), [false, false, true, false, false]);
            assert!(largest_gap(&weights, &start()) > 0.01);
            assert!(optimizer.steps == 4 && weights.0.keys().eq(start().0.keys()));
            weights
        };
        assert!(
            largest_gap(
                &trained(compute.kernels(Precision::F32)),
                &trained(Kernels::Plain)
            ) < 1e-6
        );
    }
}

#[test]
fn a_pass_with_nothing_to_train_keeps_no_graph() {
    for compute in computes() {
        let pass = Pass::evaluating(compute.kernels(Precision::F32));
        assert!(
            !small(STYLE)
                .forward(&small(STYLE).weights(&compute.tensors), pass)
                .is_autodiff()
        );
    }
}

pub(super) fn family(name: &str, config: &Value) -> Transformer {
    let choice = Choice::<dyn Family>::with_settings(name, config.as_object().unwrap().clone());
    Registry::builtin()
        .build(&choice)
        .unwrap()
        .transformer()
        .unwrap()
}

/// Every option of the layer is in one of them, and every place of dropout but the attention's is on.
fn family_cases() -> Vec<Case> {
    let families = [
        ("electra", json!({ "embedding_size": 8 })),
        (
            "modernbert",
            json!({ "local_attention": 12, "mlp_dropout": 0.2, "embedding_dropout": 0.1 }),
        ),
        (
            "modernbert",
            json!({ "norm_bias": true, "mlp_bias": true, "attention_bias": true, "hidden_size": 24 }),
        ),
        (
            "llama",
            json!({ "num_key_value_heads": 2, "tie_word_embeddings": true }),
        ),
        (
            "qwen2",
            json!({ "use_sliding_window": true, "sliding_window": 9, "max_window_layers": 1 }),
        ),
        ("qwen3", json!({ "num_key_value_heads": 1, "head_dim": 16 })),
    ];
    let cases = |(name, own): (&str, Value)| {
        let mut config = json!({ "hidden_size": 32, "intermediate_size": 40, "num_attention_heads": 4, "num_hidden_layers": 2 });
        config
            .as_object_mut()
            .unwrap()
            .extend(own.as_object().unwrap().clone());
        Case::for_family(&family(name, &config))
    };
    let with_two_layers = |case: Case| Case {
        model: Transformer {
            layers: 2,
            ..case.model
        },
        ..case
    };
    families
        .into_iter()
        .flat_map(cases)
        .map(with_two_layers)
        .collect()
}

#[test]
fn every_family_matches_its_twin_with_branches_windows_and_adapters() {
    for (compute, case) in computes()
        .iter()
        .flat_map(|compute| family_cases().into_iter().map(move |case| (compute, case)))
    {
        let weights = case.weights(&compute.tensors);
        let kernels = compute.kernels(Precision::F32);
        // A GPU's attention draws LibTorch's masks.
        let attention_dropout = if compute.device == Device::Cpu {
            0.2
        } else {
            0.0
        };
        let style = LayerStyle {
            attention_dropout,
            ..case.model.style
        };
        let cases = [
            Case {
                model: Transformer {
                    style,
                    ..case.model.clone()
                },
                ..case.clone()
            },
            Case {
                rows: case.rows.xor(Some(FEW_ROWS)),
                gradient_checkpointing: true,
                ..case.clone()
            },
            Case {
                trains: is_adapter,
                ..case.clone()
            },
            Case {
                trains: |name| name.contains(".1.") && name.to_lowercase().contains("norm"),
                ..case.clone()
            },
        ];
        for (index, case) in cases.iter().enumerate() {
            let gap = largest_gap(
                &case.outcome(&weights, kernels),
                &case.outcome(&weights, Kernels::Plain),
            );
            assert!(
                gap < 1e-4,
                "{} on {}, {}, {index}: {gap}",
                case.model.names.class,
                compute.backend,
                case.branches
            );
        }
        if compute.settle(Precision::Bf16).is_ok() {
            let gap = largest_gap(
                &case.outcome(&weights, compute.kernels(Precision::Bf16)),
                &case.outcome(&weights, kernels),
            );
            assert!(
                (1e-4..0.2).contains(&gap),
                "{} in bf16, {}: {gap}",
                case.model.names.class,
                case.branches
            );
        }
    }
}
