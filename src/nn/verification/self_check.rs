//! Before a model runs on a kind of card, the fused kernels must match their twins there, at that model's sizes.

use std::path::PathBuf;
use std::{env, panic};

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cases::{Case, DroppedAttention, adamw_start, adamw_steps};
use crate::base::files::{self, MIB};
use crate::base::{crash, fingerprint};
use crate::nn::card::Card;
use crate::nn::kernels::{Dropout, Kernels, torch};
use crate::nn::weights::to_host;
use crate::nn::{Compute, LayerStyle, Precision, Transformer, Weights, release_abandoned_passes};

/// Of [`relative_error`]. Rounding gives about 1e-6 in f32, or 1e-4 where it flips a ReLU, and 0.02 in bf16.
const F32_TOLERANCE: f32 = 5e-3;
const BF16_TOLERANCE: f32 = 0.1;
const OPTIMIZER_TOLERANCE: f32 = 1e-4;
const DROPOUT: f64 = 0.25;

#[derive(Debug)]
struct Gap {
    part: &'static str,
    error: f32,
    tolerance: f32,
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    /// For whoever opens the file.
    subject: serde_json::Value,
    fault: Option<String>,
}

/// Why the fused kernels must not be used on this card, if they must not.
pub fn fault_on(
    card: &Card,
    compute: &Compute,
    model: &Transformer,
    precision: Precision,
) -> Option<String> {
    if !torch::has_compiler() {
        return Some("LibTorch's CUDA compiler (NVRTC) is missing".to_owned());
    }
    let Transformer {
        names,
        style,
        hidden,
        intermediate,
        head_width,
        key_heads,
        positionings,
        ..
    } = &Case::for_family(model)[0].model;
    let program = env::current_exe().and_then(|path| path.metadata()).ok();
    let subject = json!({
        "card": card.name, "capability": card.capability, "driver": card.driver, "cuda": torch::cuda_version(),
        "program": program.map(|file| (file.len(), file.modified().ok())), "sizes": [hidden, style.heads, intermediate],
        "precision": precision, "layers": [names.class, style.activation, head_width, key_heads, positionings],
    });
    let path = folder().join(format!("{}.json", fingerprint::hash(&subject)));
    let remembered = files::read_json(&path, MIB).unwrap_or_else(|_| {
        let remembered = Remembered {
            subject,
            fault: check(compute, model, precision),
        };
        // If it can't be kept, the next trial checks again.
        let _ = files::write_json(&path, &remembered);
        remembered
    });
    remembered
        .fault
        .map(|fault| format!("{fault} (delete {} to check again)", path.display()))
}

fn folder() -> PathBuf {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let caches = || {
        variable("XDG_CACHE_HOME")
            .unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"))
    };
    variable("TRIPOS_CACHE")
        .unwrap_or_else(|| caches().join("tripos"))
        .join("cards")
}

/// A card that is busy or full says nothing of the kernels, so that ends as the crash that it is.
fn check(compute: &Compute, model: &Transformer, precision: Precision) -> Option<String> {
    to_host(Tensor::<1>::zeros([1], &compute.tensors));
    match crash::catching(|| measure(compute, model, precision)) {
        Ok(gaps) => {
            let gap = gaps
                .into_iter()
                .find(|gap| gap.error.is_nan() || gap.error > gap.tolerance)?;
            Some(format!(
                "the fused {} differs from its plain twin by {:.1e} of its size",
                gap.part, gap.error
            ))
        }
        Err(crash) if crash.is_out_of_memory() => {
            panic::resume_unwind(Box::new(crash.summary().to_owned()))
        }
        Err(crash) => {
            release_abandoned_passes();
            Some(format!(
                "the fused kernels failed there with \"{}\"",
                crash.summary()
            ))
        }
    }
}

fn measure(compute: &Compute, model: &Transformer, precision: Precision) -> Vec<Gap> {
    let kernels = compute.kernels(precision);
    let device = &compute.tensors;
    let tolerance = if precision == Precision::Bf16 {
        BF16_TOLERANCE
    } else {
        F32_TOLERANCE
    };
    let heads = model.style.heads;
    let hidden = model.hidden.next_multiple_of(heads);
    let style = LayerStyle {
        attention_dropout: 0.0,
        ..LayerStyle::bert(heads, 1e-5, DROPOUT)
    };
    let of_head = [Case::bert(hidden, model.intermediate, style)];
    let mut gaps = Vec::new();
    for (part, cases) in [
        ("layer", &of_head[..]),
        ("layer of this family", &Case::for_family(model)),
    ] {
        let weights = cases[0].weights(device);
        for case in cases {
            let error = relative_error(
                &case.outcome(&weights, kernels),
                &case.outcome(&weights, Kernels::Plain),
            );
            gaps.push(Gap {
                part,
                error,
                tolerance,
            });
        }
    }

    let attention = DroppedAttention::new(
        kernels,
        device,
        heads,
        hidden / heads,
        Dropout::new(DROPOUT, 1),
    );
    gaps.push(Gap {
        part: "attention",
        error: relative_error(&attention.fused, &attention.twin),
        tolerance,
    });
    // A mask that drops everything would agree with itself. The tolerance is about five standard errors.
    let error = (attention.dropped / DROPOUT as f32 - 1.0).abs();
    gaps.push(Gap {
        part: "dropout rate",
        error,
        tolerance: 8.0 / ((hidden * hidden / heads) as f32).sqrt(),
    });

    let [fused, twin] = [kernels, Kernels::Plain].map(|kernels| {
        let mut weights = adamw_start(device);
        adamw_steps(kernels, &mut weights, device);
        weights
    });
    gaps.push(Gap {
        part: "optimiser",
        error: relative_error(&fused, &twin),
        tolerance: OPTIMIZER_TOLERANCE,
    });
    gaps
}

/// The largest root-mean-square difference of any tensor, relative to that tensor's own size.
fn relative_error(found: &Weights, expected: &Weights) -> f32 {
    let squares = expected.0.iter().flat_map(|(name, weight)| {
        let difference = found.0[name].values.clone() - weight.values.clone();
        [
            difference.square().mean(),
            weight.values.clone().square().mean(),
        ]
    });
    let squares = to_host(Tensor::cat(squares.collect(), 0));
    // The gradient of a key's bias is zero but for rounding, so a tensor counts as no smaller than this.
    let least = 1e-3
        * squares
            .as_chunks()
            .0
            .iter()
            .map(|[_, size]| *size)
            .fold(0.0, f32::max);
    let errors = squares
        .as_chunks()
        .0
        .iter()
        .map(|[difference, size]| (difference / size.max(least)).sqrt());
    errors
        .map(f32::abs)
        .max_by(f32::total_cmp)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::verification::tests::{computes, family};

    #[test]
    fn sound_kernels_pass_with_room_to_spare_at_the_sizes_of_real_models() {
        let sized = |name, hidden: usize, heads: usize| {
            family(
                name,
                &json!({ "hidden_size": hidden, "num_attention_heads": heads, "intermediate_size": 4 * hidden }),
            )
        };
        let smol = json!({ "hidden_size": 576, "num_attention_heads": 9, "num_key_value_heads": 3, "intermediate_size": 1536 });
        let models = [
            sized("bert", 8, 2),
            sized("bert", 128, 2),
            sized("bert", 384, 12),
            sized("bert", 768, 12),
            sized("modernbert", 16, 2),
            sized("llama", 16, 2),
            family("modernbert", &json!({})),
            family("llama", &smol),
        ];
        for compute in computes() {
            // The large ones are slow on a CPU, whose kernels no user's program checks.
            for model in &models[..if compute.card().is_some() {
                models.len()
            } else {
                2
            }] {
                for precision in [Precision::F32, Precision::Bf16]
                    .into_iter()
                    .flat_map(|one| compute.settle(one))
                {
                    let gaps = measure(&compute, model, precision);
                    let has_room = gaps.iter().all(|gap| gap.error < 0.6 * gap.tolerance);
                    assert!(
                        has_room,
                        "{} of width {}: {gaps:?}",
                        model.names.class, model.hidden
                    );
                }
            }
        }
    }
}
