//! A language model's own head.

use burn::module::Module;
use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Component;
use crate::encode::{Part, Ranges};
use crate::nn::{Head, Init, Pass, Score, States};

pub(crate) const LIKELIHOOD: &str = "likelihood";

/// For language models: the log-probability of each option's continuation, as in lm-evaluation-harness.
#[derive(Module, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Likelihood {
    /// What makes up for an option's length.
    #[schemars(extend("baseline" = "none"))]
    #[module(skip)]
    pub normalize: Normalize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Normalize {
    /// Nothing, as for the harness's `acc`.
    None,
    /// Divide by its characters, as for `acc_norm`.
    #[default]
    Characters,
    /// Divide by its tokens.
    Tokens,
    /// Subtract its log-probability after no context, as for `acc_mutual_info`.
    Pmi,
}

impl Component for Likelihood {}

impl Head for Likelihood {
    type Module = Self;

    fn reads(&self) -> Vec<Part> {
        [Part::Option]
            .into_iter()
            .chain((self.normalize == Normalize::Pmi).then_some(Part::Unconditional))
            .collect()
    }

    fn build(&self, _: &mut Init) -> Self {
        self.clone()
    }

    fn is_for_language_models(&self) -> bool {
        true
    }
}

impl Score for Likelihood {
    fn score(&self, states: &States<'_>, _: Pass) -> Tensor<1> {
        let length = |ranges: &Ranges| match self.normalize {
            Normalize::Characters => ranges.characters.unwrap_or(1),
            Normalize::Tokens => ranges.option.len(),
            Normalize::None | Normalize::Pmi => 1,
        };
        let factors = states.per_option(|ranges| 1.0 / length(ranges).max(1) as f32);
        let sum = |part| {
            let log_probs = states.padded(&[part]); // [options, tokens, 1]
            (log_probs.values * factors.clone() * log_probs.mask)
                .sum_dim(1)
                .flatten(0, 2)
        };
        if self.normalize == Normalize::Pmi {
            sum(Part::Option) - sum(Part::Unconditional)
        } else {
            sum(Part::Option)
        }
    }
}
