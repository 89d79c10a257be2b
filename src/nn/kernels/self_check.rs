//! Before a model runs on a kind of card, the fused kernels must match their twins there, at that model's sizes.

use std::path::PathBuf;
use std::{env, panic};

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::family_twins::FamilyCase;
use super::twins::{Case, DroppedAttention, adamw_start, adamw_steps};
use super::{Dropout, Kernels, torch};
use crate::files::{self, MIB};
use crate::nn::Precision;
use crate::nn::card::Card;
use crate::nn::weights::to_host;
use crate::nn::{Activation, Checkpoint, Compute, LayerStyle, Role, Transformer, Weights, release_abandoned_passes};
use crate::{crash, fingerprint};

/// Of [`relative_error`]. Rounding gives about 1e-6 in f32, or 1e-4 where it flips a ReLU, and 0.02 in bf16.
const F32_TOLERANCE: f32 = 5e-3;
const BF16_TOLERANCE: f32 = 0.1;
const OPTIMIZER_TOLERANCE: f32 = 1e-4;
const DROPOUT: f64 = 0.25;

#[derive(Clone, Copy, Serialize)]
struct Sizes {
    hidden: usize,
    heads: usize,
    intermediate: usize,
}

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
pub fn fault_on(card: &Card, compute: &Compute, checkpoint: &Checkpoint, precision: Precision) -> Option<String> {
    if !torch::has_compiler() {
        return Some("LibTorch's CUDA compiler (NVRTC) is missing".to_owned());
    }
    let (architecture, family) = (&checkpoint.architecture, checkpoint.transformer.as_ref());
    let in_layers = architecture.weights.iter().filter(|weight| matches!(weight.role, Role::Layer(_)));
    let heads = architecture.attention_heads.max(1);
    let sizes = Sizes {
        hidden: architecture.hidden.next_multiple_of(heads),
        heads,
        intermediate: in_layers.flat_map(|weight| weight.shape.first().copied()).max().unwrap_or(architecture.hidden),
    };
    let layers = family.map(|model| {
        let Transformer { names, style, head_width, key_heads, positionings, .. } =
            &FamilyCase::all_of(model)[0].transformer;
        json!([names.class, style.activation, head_width, key_heads, positionings])
    });
    let program = env::current_exe().and_then(|path| path.metadata()).ok();
    let subject = json!({
        "card": card.name, "capability": card.capability, "driver": card.driver, "cuda": torch::cuda_version(),
        "program": program.map(|file| (file.len(), file.modified().ok())), "sizes": sizes, "precision": precision,
        "layers": layers,
    });
    let path = folder().join(format!("{}.json", fingerprint::of(&subject)));
    let remembered = files::read_json(&path, MIB).unwrap_or_else(|_| {
        let remembered = Remembered { subject, fault: check(compute, sizes, family, precision) };
        // If it can't be kept, the next trial checks again.
        let _ = files::write_json(&path, &remembered);
        remembered
    });
    remembered.fault.map(|fault| format!("{fault} (delete {} to check again)", path.display()))
}

fn folder() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || variable("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    variable("TRIPOS_CACHE").unwrap_or_else(|| caches().join("tripos")).join("cards")
}

/// A card that is busy or full says nothing of the kernels, so that ends as the crash that it is.
fn check(compute: &Compute, sizes: Sizes, family: Option<&Transformer>, precision: Precision) -> Option<String> {
    to_host(Tensor::<1>::zeros([1], &compute.tensors));
    match crash::catching(|| measure(compute, sizes, family, precision)) {
        Ok(gaps) => {
            let gap = gaps.into_iter().find(|gap| gap.error.is_nan() || gap.error > gap.tolerance)?;
            Some(format!("the fused {} differs from its plain twin by {:.1e} of its size", gap.part, gap.error))
        }
        Err(crash) if crash.is_out_of_memory() => panic::resume_unwind(Box::new(crash.summary().to_owned())),
        Err(crash) => {
            release_abandoned_passes();
            Some(format!("the fused kernels failed there with \"{}\"", crash.summary()))
        }
    }
}

fn measure(compute: &Compute, sizes: Sizes, family: Option<&Transformer>, precision: Precision) -> Vec<Gap> {
    let (kernels, device) = (compute.kernels(precision), &compute.tensors);
    let tolerance = if precision == Precision::Bf16 { BF16_TOLERANCE } else { F32_TOLERANCE };
    let Sizes { hidden, heads, intermediate } = sizes;
    let cases = [Activation::Gelu, Activation::GeluNew, Activation::Relu].map(|activation| Case {
        hidden,
        intermediate,
        lengths: [&[70, 1, 29], &[3, 5, 1]],
        rows: None,
        style: LayerStyle { activation, attention_dropout: 0.0, ..LayerStyle::usual(heads, 1e-5, DROPOUT) },
        trains: |_| true,
        recomputes: false,
    });
    let weights = cases[0].weights(device);
    let layer = |case: Case| relative_error(&case.outcome(&weights, kernels), &case.outcome(&weights, Kernels::Plain));
    let mut gaps: Vec<_> = cases.map(|case| Gap { part: "layer", error: layer(case), tolerance }).into();

    drop(weights);
    if let Some(cases) = family.map(FamilyCase::all_of) {
        let weights = cases[0].weights(device);
        let error = |case: FamilyCase| {
            relative_error(&case.outcome(&weights, kernels), &case.outcome(&weights, Kernels::Plain))
        };
        gaps.extend(cases.map(|case| Gap { part: "layer of this family", error: error(case), tolerance }));
    }

    let attention = DroppedAttention::new(kernels, device, [heads, hidden / heads], Dropout::new(DROPOUT, 1));
    gaps.push(Gap { part: "attention", error: relative_error(&attention.fused, &attention.twin), tolerance });
    // A mask that drops everything would agree with itself. The tolerance is about five standard errors.
    let error = (attention.dropped / DROPOUT as f32 - 1.0).abs();
    gaps.push(Gap { part: "dropout rate", error, tolerance: 8.0 / ((hidden * hidden / heads) as f32).sqrt() });

    let [fused, twin] = [kernels, Kernels::Plain].map(|kernels| {
        let mut weights = adamw_start(device);
        adamw_steps(kernels, &mut weights, device);
        weights
    });
    gaps.push(Gap { part: "optimiser", error: relative_error(&fused, &twin), tolerance: OPTIMIZER_TOLERANCE });
    gaps
}

/// The largest root-mean-square difference of any tensor, relative to that tensor's own size.
fn relative_error(found: &Weights, expected: &Weights) -> f32 {
    let squares = expected.0.iter().flat_map(|(name, weight)| {
        let difference = found.0[name].values.clone() - weight.values.clone();
        [difference.square().mean(), weight.values.clone().square().mean()]
    });
    let squares = to_host(Tensor::cat(squares.collect(), 0));
    // The gradient of a key's bias is zero but for rounding, so a tensor counts as no smaller than this.
    let least = 1e-3 * squares.as_chunks().0.iter().map(|[_, size]| *size).fold(0.0, f32::max);
    let errors = squares.as_chunks().0.iter().map(|[difference, size]| (difference / size.max(least)).sqrt());
    errors.map(f32::abs).max_by(f32::total_cmp).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::kernels::tests::{computes, family};

    #[test]
    fn sound_kernels_pass_with_room_to_spare_at_the_sizes_of_real_models() {
        for compute in computes() {
            // The large ones are slow on a CPU, whose kernels no user's program checks.
            let models = [(8, 2), (128, 2), (384, 12), (768, 12)];
            for (hidden, heads) in models.into_iter().take(if compute.card().is_some() { 4 } else { 2 }) {
                for precision in [Precision::F32, Precision::Bf16].into_iter().flat_map(|one| compute.settle(one)) {
                    let gaps = measure(&compute, Sizes { hidden, heads, intermediate: 4 * hidden }, None, precision);
                    assert!(gaps.iter().all(|gap| gap.error < 0.6 * gap.tolerance), "width {hidden}: {gaps:?}");
                }
            }
        }
    }

    #[test]
    fn so_do_the_families_that_have_layers_of_their_own() {
        for compute in computes().into_iter().filter(|compute| compute.card().is_some()) {
            let smol = json!({ "hidden_size": 576, "num_attention_heads": 9, "num_key_value_heads": 3, "intermediate_size": 1536 });
            let tiny = json!({ "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24 });
            for model in [
                family("bert", &tiny),
                family("modernbert", &tiny),
                family("llama", &tiny),
                family("modernbert", &json!({})),
                family("llama", &smol),
            ] {
                for precision in [Precision::F32, Precision::Bf16].into_iter().flat_map(|one| compute.settle(one)) {
                    let gaps =
                        measure(&compute, Sizes { hidden: 128, heads: 2, intermediate: 8 }, Some(&model), precision);
                    assert!(gaps.iter().all(|gap| gap.error < 0.6 * gap.tolerance), "{}: {gaps:?}", model.names.class);
                }
            }
        }
    }
}
