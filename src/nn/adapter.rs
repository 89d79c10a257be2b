//! `model.adapter`.

use std::num::NonZeroUsize;

use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Role, WeightSpec};
use crate::component::Kind;
use crate::{Choice, Component, Fraction, Positive, Problem, Registry, Seed};

const NAME: &str = "lora";
/// What PEFT puts after a map's name for the two matrices.
pub(super) const SUFFIXES: [&str; 2] = [".lora_A.weight", ".lora_B.weight"];
const HIGHEST_RANK: usize = 4096;

/// Each learner applies an adapter in its own way, so this kind has settings and no trait.
impl Kind for Lora {
    const NAME: &'static str = "adapter";
}

pub(super) fn register(registry: &mut Registry) {
    registry.add::<Lora, Lora>(NAME, Box::new);
}

/// Adds a product of two thin matrices to every linear map of the layers. The head and the pooler train in full.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Lora {
    /// The width between the two matrices.
    #[schemars(extend("baseline" = 8))]
    pub rank: NonZeroUsize,
    /// The product is scaled by `alpha / rank`.
    #[schemars(extend("baseline" = 16.0))]
    pub alpha: Positive,
    /// On the product's input.
    #[schemars(extend("baseline" = 0.0))]
    pub dropout: Fraction,
}

impl Default for Lora {
    fn default() -> Self {
        Self {
            rank: const { NonZeroUsize::new(8).unwrap() },
            alpha: Positive::new(16.0),
            dropout: Fraction::new(0.0),
        }
    }
}

impl Component for Lora {
    fn check(&self) -> Result<(), Problem> {
        if self.dropout.get() == 1.0 {
            return Err(Problem::new("a dropout of 1 drops everything")
                .hint("choose a rate below 1, such as 0.1"));
        } else if self.rank.get() > HIGHEST_RANK {
            return Err(Problem::new(format!(
                "a rank of {} is past the limit of {HIGHEST_RANK}",
                self.rank
            )));
        }
        Ok(())
    }
}

impl Lora {
    pub fn choice(self) -> Choice<Self> {
        Choice::from_component(NAME, &self)
    }

    pub(super) fn scale(self) -> f64 {
        self.alpha.get() / self.rank.get() as f64
    }

    /// The two matrices beside a weight, if it is that of a linear layer in a block.
    pub(super) fn matrices(self, weight: &WeightSpec) -> Option<[WeightSpec; 2]> {
        let Role::Layer(_) = weight.role else {
            return None;
        };
        let map = weight.name.strip_suffix(".weight")?;
        let &[outputs, inputs] = weight.shape.as_array()?;
        let shapes = [
            vec![self.rank.get(), inputs],
            vec![outputs, self.rank.get()],
        ];
        Some([0, 1].map(|at| WeightSpec {
            name: format!("{map}{}", SUFFIXES[at]),
            shape: shapes[at].clone(),
            ..*weight
        }))
    }

    /// As in PEFT, the second matrix starts at zero, so that the model starts as it came.
    pub(super) fn first_values(matrix: &WeightSpec, seed: Seed) -> Vec<f32> {
        let bound = if matrix.name.ends_with(SUFFIXES[0]) {
            (matrix.shape[1] as f32).sqrt().recip()
        } else {
            0.0
        };
        let mut generator = seed.generator();
        (0..matrix.shape.iter().product())
            .map(|_| generator.random_range(-bound..=bound))
            .collect()
    }
}

pub(super) fn is_adapter(name: &str) -> bool {
    SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}
