//! The keys of `[train]` that shape a step.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fraction, NonNegative, Positive};

/// Declares each setting once: its name, type, default and baseline. The spec, the schema, the hash and the learners'
/// protocol all follow from this.
macro_rules! step_settings {
    ($($(#[$doc:meta])* $key:ident: $kind:ty = $default:expr, baseline $baseline:tt;)*) => {
        #[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub(crate) struct StepSettings {
            $($(#[$doc])* #[schemars(extend("baseline" = serde_json::json!($baseline)))] pub $key: $kind,)*
        }

        impl StepSettings {
            pub const KEYS: &[&str] = &[$(stringify!($key)),*];
        }

        impl Default for StepSettings {
            fn default() -> Self {
                Self { $($key: $default),* }
            }
        }
    };
}

step_settings! {
    /// The largest norm of all gradients together; 0 turns clipping off.
    clip: NonNegative = NonNegative::new(1.0), baseline 1.0;
    /// `auto` is `bf16` on a GPU that has it, and otherwise `f32`.
    precision: Precision = Precision::Auto, baseline "auto";
    /// The share of each target that is spread over all of its question's options.
    label_smoothing: Fraction = Fraction::new(0.0), baseline 0.0;
    /// Each layer down from the head learns at this share of the rate above it. The embeddings are one more layer.
    layer_decay: Fraction = Fraction::new(1.0), baseline 1.0;
    /// AdamW's, each below 1.
    betas: [Fraction; 2] = [0.9, 0.999].map(Fraction::new), baseline [0.9, 0.999];
    /// AdamW's.
    epsilon: Positive = Positive::new(1e-8), baseline 1e-8;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Precision {
    Auto,
    F32,
    Bf16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
