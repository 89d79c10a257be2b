//! An estimate of the memory that training takes, from the shapes of the weights alone.

use burn::tensor::Device;

use super::kernels::Kernels;
use super::parameters::Parameter;
use super::{Arithmetic, Checkpoint, Compute, Init, Lora, ModelSettings, Precision, Role};
use crate::encode::Part;
use crate::{Problem, Registry, Result, Seed};

const F32: f64 = 4.0;
/// A weight, its two moments, its best value so far, its gradient in this micro-batch, and that in the whole step.
const COPIES_OF_A_WEIGHT: f64 = 6.0;
/// A weight, its gradient and its two moments.
const FEWEST_COPIES: f64 = 4.0;
/// What a fused layer keeps for the way back, in units of the outputs of its linear maps.
const KEPT_BY_A_LAYER: f64 = 1.4;
/// In the same units, what the one layer at work needs besides.
const WORKING_ROOM: f64 = 2.5;
/// Plain operations keep every intermediate value, with padding.
const PLAIN_OVERHEAD: f64 = 4.0;

/// In bytes.
pub(super) struct Footprint {
    fixed: f64,
    per_token: f64,
}

impl Footprint {
    pub fn new(
        registry: &Registry,
        checkpoint: &Checkpoint,
        settings: &ModelSettings,
        arithmetic: &Arithmetic,
    ) -> Result<Self> {
        let model = &checkpoint.transformer;
        let head = checkpoint.head(registry, &settings.head)?;
        let mut init = Init::new(model.hidden, model.style.heads, &Device::flex(), Seed::new(0));
        let head_weights = head.build(&mut init).1;
        let head_shapes = || head_weights.0.values().map(|weight| &weight.shape);
        let Sizes { in_f32, adapted, .. } = Sizes::new(registry, checkpoint, settings)?;
        let trained = in_f32 + head_shapes().map(|shape| shape.iter().product::<usize>()).sum::<usize>() as f64;

        let in_layers = checkpoint.weights.iter().filter(|weight| matches!(weight.role, Role::Layer(_)));
        let layers = model.layers.max(1) as f64;
        let layer = outputs(in_layers.map(|weight| &weight.shape)) / layers;
        let hidden = model.hidden as f64;
        let is_plain = arithmetic.kernels == Kernels::Plain;
        let value = if arithmetic.is_bf16_on_a_card { 2.0 } else { F32 };
        let kept = match (is_plain, arithmetic.gradient_checkpointing) {
            (true, _) => layers * PLAIN_OVERHEAD * KEPT_BY_A_LAYER * layer,
            (false, true) => layers * hidden + KEPT_BY_A_LAYER * layer,
            (false, false) => layers * KEPT_BY_A_LAYER * layer,
        };
        // Any other head sees a few tokens of each sequence.
        let reads_passage = head.reads().contains(&Part::Passage);
        let in_head = if reads_passage { outputs(head_shapes()) + PLAIN_OVERHEAD * hidden } else { 0.0 };
        Ok(Self {
            fixed: trained * (COPIES_OF_A_WEIGHT * F32 + if value < F32 { value } else { 0.0 }) + adapted * value,
            per_token: value * (kept + WORKING_ROOM * layer) + F32 * in_head,
        })
    }

    /// A power of two, so that cards of nearly the same size train alike.
    pub fn tokens_in(&self, bytes: f64) -> usize {
        1 << (((bytes - self.fixed) / self.per_token) as usize).max(1).ilog2()
    }
}

/// Refuses a model whose weights alone, with what training them takes, are more than the device holds.
pub(crate) fn check_memory(
    registry: &Registry,
    compute: &Compute,
    checkpoint: &Checkpoint,
    settings: &ModelSettings,
    precision: Precision,
    trains: bool,
) -> Result<()> {
    let Some((holder, memory)) = compute.memory() else { return Ok(()) };
    let Sizes { in_f32, adapted, trained } = Sizes::new(registry, checkpoint, settings)?;
    let trained = if trains { trained } else { 0.0 };
    let narrow = if compute.card().is_some() && precision == Precision::Bf16 { 2.0 } else { F32 };
    let needed = (in_f32 + trained * (FEWEST_COPIES - 1.0)) * F32 + adapted * narrow;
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
    let first = if may_adapt { "add `model.adapter = \"lora\"`, choose" } else { "choose" };
    Err(problem.hint(format!("{first} a smaller model, or run it on a larger machine")).into())
}

/// Counts of the values in a model's weights.
#[derive(Default)]
struct Sizes {
    /// Those that an adapter leaves as they are.
    adapted: f64,
    /// All the others.
    in_f32: f64,
    trained: f64,
}

impl Sizes {
    fn new(registry: &Registry, checkpoint: &Checkpoint, settings: &ModelSettings) -> Result<Self> {
        let lora = Lora::from_settings(registry, settings)?;
        let mut sizes = Self::default();
        for Parameter { spec, trains, .. } in Parameter::all(checkpoint, settings, lora) {
            let size: f64 = spec.shape.iter().map(|&size| size as f64).product();
            *if lora.is_some() && !trains { &mut sizes.adapted } else { &mut sizes.in_f32 } += size;
            sizes.trained += if trains { size } else { 0.0 };
        }
        Ok(sizes)
    }
}

/// The values that these weights' linear maps give for one token.
fn outputs<'a>(shapes: impl Iterator<Item = &'a Vec<usize>>) -> f64 {
    shapes.filter(|shape| shape.len() == 2).map(|shape| shape[0]).sum::<usize>() as f64
}
