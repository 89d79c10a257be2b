//! An estimate of the memory that training takes, from the shapes of the weights alone.

use super::parameters::Parameter;
use super::{Checkpoint, Compute, ModelSettings, Precision};
use crate::{Problem, Registry, Result};

pub(super) const F32: f64 = 4.0;
/// A weight, its gradient and its two moments.
const MIN_COPIES: f64 = 4.0;

/// Refuses a model whose weights alone, with what training them takes, are more than the device holds.
pub(crate) fn check_memory(
    registry: &Registry,
    compute: &Compute,
    checkpoint: &Checkpoint,
    settings: &ModelSettings,
    precision: Precision,
    trains: bool,
) -> Result<()> {
    let Some((holder, memory)) = compute.memory() else {
        return Ok(());
    };
    let Sizes {
        in_f32,
        adapted,
        trained,
    } = Sizes::new(registry, checkpoint, settings)?;
    let trained = if trains { trained } else { 0.0 };
    let narrow = if compute.card().is_some() && precision == Precision::Bf16 {
        2.0
    } else {
        F32
    };
    let needed = (in_f32 + trained * (MIN_COPIES - 1.0)) * F32 + adapted * narrow;
    if needed <= memory as f64 {
        return Ok(());
    }
    let gibibytes = |bytes: f64| bytes / f64::from(1 << 30);
    let work = if trains { "training" } else { "running" };
    let problem = Problem::new(format!(
        "{work} this model needs at least {:.1} GiB, and {holder} has {:.1} GiB",
        gibibytes(needed),
        gibibytes(memory as f64)
    ));
    let may_adapt = trains && settings.adapter.is_none();
    let first = if may_adapt {
        "add `model.adapter = \"lora\"`, choose"
    } else {
        "choose"
    };
    Err(problem
        .hint(format!(
            "{first} a smaller model, or run it on a larger machine"
        ))
        .into())
}

/// Counts of the values in a model's weights.
#[derive(Default)]
pub(super) struct Sizes {
    /// Those that an adapter leaves as they are.
    pub adapted: f64,
    /// All the others.
    pub in_f32: f64,
    trained: f64,
}

impl Sizes {
    pub fn new(
        registry: &Registry,
        checkpoint: &Checkpoint,
        settings: &ModelSettings,
    ) -> Result<Self> {
        let lora = settings.lora(registry)?;
        let mut sizes = Self::default();
        for Parameter { spec, trains, .. } in Parameter::all(checkpoint, settings, lora) {
            let size: f64 = spec.shape.iter().map(|&size| size as f64).product();
            *if lora.is_some() && !trains {
                &mut sizes.adapted
            } else {
                &mut sizes.in_f32
            } += size;
            sizes.trained += if trains { size } else { 0.0 };
        }
        Ok(sizes)
    }
}
