//! AdamW with clipping, as PyTorch does both.

use super::Weights;
use super::kernels::{AdamStep, Kernels, Slot};

/// The settings of one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Update {
    pub learning_rate: f64,
    pub weight_decay: f64,
    /// The largest norm of all gradients together; 0 for no limit.
    pub clip: f64,
}

/// A weight gets its moments with its first gradient.
#[derive(Default)]
pub(crate) struct Optimizer {
    pub first: Weights,
    pub second: Weights,
    pub steps: usize,
}

impl Optimizer {
    /// Returns the gradients' norm before clipping. If that is not finite, nothing changes.
    pub(super) fn step(
        &mut self,
        kernels: Kernels,
        weights: &mut Weights,
        mut gradients: Weights,
        update: Update,
    ) -> f64 {
        // A fixed order, since the norm's last bit depends on it.
        gradients.0.sort_unstable_keys();
        let norm = kernels.norm(gradients.0.values().map(|gradient| gradient.values.clone()).collect());
        if !norm.is_finite() {
            return norm;
        }
        self.steps += 1;
        let divisor = if update.clip > 0.0 { ((norm + 1e-6) / update.clip).max(1.0) } else { 1.0 };
        // Biases and norms' scales don't decay.
        let (matrices, vectors): (Vec<_>, Vec<_>) =
            gradients.0.into_iter().partition(|(_, weight)| weight.shape.len() > 1);
        for (group, weight_decay) in [(matrices, update.weight_decay), (vectors, 0.0)] {
            let slot = |(name, gradient): (String, super::weights::Weight)| {
                let moment = |moments: &mut Weights| {
                    moments.0.swap_remove(&name).map_or_else(|| gradient.values.zeros_like(), |moment| moment.values)
                };
                let (first, second) = (moment(&mut self.first), moment(&mut self.second));
                let slot = Slot { weight: weights.0[&name].values.clone(), first, second };
                (name, (slot, gradient.values))
            };
            let (names, slots): (Vec<_>, Vec<_>) = group.into_iter().map(slot).unzip();
            let step = AdamStep { number: self.steps, learning_rate: update.learning_rate, weight_decay, divisor };
            for (name, slot) in names.into_iter().zip(kernels.adamw(slots, step)) {
                let weight = &mut weights.0[&name];
                weight.values = slot.weight;
                self.first.0.insert(name.clone(), weight.with(slot.first));
                self.second.0.insert(name, weight.with(slot.second));
            }
        }
        norm
    }
}
