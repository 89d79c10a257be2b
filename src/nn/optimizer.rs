//! AdamW with clipping, as PyTorch does both.

use super::kernels::{AdamStep, Kernels, Slot};
use super::weights::Weight;
use super::{StepSettings, Weights};

/// The settings of one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Update {
    pub learning_rate: f64,
    pub weight_decay: f64,
    pub settings: StepSettings,
}

/// A weight gets its moments with its first gradient.
#[derive(Default)]
pub(crate) struct Optimizer {
    pub first: Weights,
    pub second: Weights,
    pub steps: usize,
}

impl Optimizer {
    /// Returns the gradients' norm before clipping. If that is not finite, nothing changes. `depth` says how many
    /// times the layer decay applies to a weight.
    pub(super) fn step(
        &mut self,
        kernels: Kernels,
        weights: &mut Weights,
        mut gradients: Weights,
        update: Update,
        depth: impl Fn(&str) -> usize,
    ) -> f64 {
        let StepSettings {
            clip,
            layer_decay,
            betas,
            epsilon,
            ..
        } = update.settings;
        // Biases and norms' scales don't decay. The order is fixed, since the norm's last bit depends on it.
        let decays = |weight: &Weight| weight.shape.len() > 1;
        gradients
            .0
            .sort_by_cached_key(|name, gradient| (decays(gradient), name.clone()));
        let order = weights.0.keys().cloned().collect::<Vec<_>>();
        let mut taken = Vec::new();
        let mut slots = Vec::new();
        for (name, gradient) in gradients.0 {
            // Taken out, since Flex would copy a tensor that is shared before writing to it.
            let state = [&mut *weights, &mut self.first, &mut self.second].map(|all| {
                all.0
                    .swap_remove(&name)
                    .map_or_else(|| gradient.values.zeros_like(), |one| one.values)
            });
            let decay = if decays(&gradient) {
                update.weight_decay
            } else {
                0.0
            };
            let learning_rate = update.learning_rate * layer_decay.get().powi(depth(&name) as i32);
            slots.push(Slot {
                state,
                gradient: gradient.values,
                learning_rate,
                decay,
            });
            taken.push((name, gradient.shape));
        }
        let step = AdamStep {
            number: self.steps + 1,
            betas: betas.map(crate::Fraction::get),
            epsilon: epsilon.get(),
            clip: clip.get(),
        };
        // SAFETY: weights and moments are borrowed mutably, and a pass's clones of them end with that pass.
        let (states, norm) = unsafe { kernels.adamw(slots, step) };
        for ((name, shape), state) in taken.into_iter().zip(states) {
            for (all, values) in [&mut *weights, &mut self.first, &mut self.second]
                .into_iter()
                .zip(state)
            {
                all.0.insert(
                    name.clone(),
                    Weight {
                        values,
                        shape: shape.clone(),
                    },
                );
            }
        }
        weights.0 = order
            .iter()
            .filter_map(|name| weights.0.swap_remove_entry(name))
            .collect();
        self.steps += usize::from(norm.is_finite());
        norm
    }
}
