//! What a layer makes of position ids: its sliding window, and the angles by which it rotates queries and keys.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// How one layer uses position ids. By default it doesn't.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Positioning {
    /// A token sees at most this many positions back.
    pub before: Option<u32>,
    /// And this many ahead. With 0, attention is causal.
    pub after: Option<u32>,
    /// The base of rotary positions, which Transformers calls `rope_theta`.
    pub rotary_base: Option<f64>,
    pub(in crate::nn) scaling: Scaling,
}

/// How rotary positions were stretched for longer texts, under the names of a `config.json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "rope_type", rename_all = "snake_case")]
pub(in crate::nn) enum Scaling {
    #[default]
    Default,
    Linear {
        factor: f32,
    },
    Llama3 {
        factor: f32,
        low_freq_factor: f32,
        high_freq_factor: f32,
        original_max_position_embeddings: f32,
    },
}

impl Positioning {
    pub(in crate::nn) fn is_unlimited(self) -> bool {
        self.before.is_none() && self.after.is_none()
    }

    /// The positions that are seen from `position`.
    #[inline(always)]
    pub(in crate::nn) fn window(self, position: u32) -> RangeInclusive<u32> {
        let [before, after] = [self.before, self.after].map(|limit| limit.unwrap_or(u32::MAX));
        position.saturating_sub(before)..=position.saturating_add(after)
    }

    /// `inv_freq`, for each pair of a head's values. None without rotary positions.
    pub(super) fn frequencies(self, head_dim: usize) -> Option<Vec<f32>> {
        let base = self.rotary_base?;
        // In f32, as in Transformers: the rounding of a large angle is part of the model.
        let frequency =
            |pair: usize| 1.0 / base.powf(f64::from((2 * pair) as f32 / head_dim as f32)) as f32;
        Some(
            (0..head_dim / 2)
                .map(|pair| self.scaling.apply(frequency(pair)))
                .collect(),
        )
    }
}

impl Scaling {
    fn apply(self, frequency: f32) -> f32 {
        match self {
            Self::Default => frequency,
            Self::Linear { factor } => frequency / factor,
            Self::Llama3 {
                factor,
                low_freq_factor,
                high_freq_factor,
                original_max_position_embeddings,
            } => {
                let turns = original_max_position_embeddings / (TAU / frequency);
                let kept = ((turns - low_freq_factor) / (high_freq_factor - low_freq_factor))
                    .clamp(0.0, 1.0);
                (1.0 - kept) * frequency / factor + kept * frequency
            }
        }
    }
}
