//! A checkpoint's weights and their adapters, and which of them a trial trains.

use super::{Checkpoint, Lora, ModelSettings, Role, WeightSpec};

pub(super) struct Parameter {
    pub spec: WeightSpec,
    pub trains: bool,
    /// How many times `train.layer_decay` multiplies its learning rate.
    pub depth: usize,
}

impl Parameter {
    pub fn all(checkpoint: &Checkpoint, settings: &ModelSettings, lora: Option<Lora>) -> Vec<Self> {
        let layers = checkpoint.transformer.layers;
        let new = |spec: WeightSpec, is_adapter: bool| {
            let (is_frozen, depth) = match spec.role {
                Role::Embedding => (settings.freeze_embeddings, layers + 1),
                Role::Layer(index) => {
                    (index < settings.freeze_layers, layers.saturating_sub(index))
                }
                Role::Top | Role::Pooler => (false, 0),
            };
            Self {
                trains: !is_frozen && (lora.is_none() || is_adapter || spec.role == Role::Pooler),
                depth,
                spec,
            }
        };
        let own = &checkpoint.weights;
        let adapters = own
            .iter()
            .filter_map(|weight| lora?.matrices(weight))
            .flatten()
            .map(|spec| new(spec, true));
        // A saved adapter goes on with the maps that it has.
        let is_there = |adapter: &Self| match &checkpoint.adapter {
            Some(saved) => saved.holds(&adapter.spec.name),
            None => adapter.trains,
        };
        own.iter()
            .map(|spec| new(spec.clone(), false))
            .chain(adapters.filter(is_there))
            .collect()
    }
}
