//! A language model's own head.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Component;
use crate::component::Kind;
use crate::encode::{Batch, Normalize};
use crate::nn::kernels::floats;
use crate::nn::states::{Ragged, take_rows};
use crate::nn::{Pass, Transformer, Weights};

pub(crate) const LIKELIHOOD: &str = "likelihood";

/// For language models: the log-probability of each option's continuation, as in lm-evaluation-harness.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Likelihood {
    /// What makes up for an option's length.
    #[schemars(extend("baseline" = "none"))]
    pub normalize: Normalize,
}

impl Component for Likelihood {}

/// It needs the output matrix, which no [`Head`](super::Head) is given.
impl Kind for Likelihood {
    const NAME: &'static str = "head";
}

impl Likelihood {
    /// The layout has put the normalisation into the weights of the batch's terms.
    pub(in crate::nn) fn scores(model: &Transformer, weights: &Weights, batch: &Batch, pass: Pass) -> Tensor<1> {
        let terms = batch.terms.concat();
        let mut rows: Vec<_> = terms.iter().map(|term| term.row).collect();
        rows.sort_unstable();
        rows.dedup();
        let states = model.encode(weights, batch, Some(&rows), pass);
        let states = take_rows(states, terms.iter().map(|term| rows.partition_point(|&row| row < term.row)));
        let targets: Vec<_> = terms.iter().map(|term| term.token as usize).collect();
        let log_probs = model.log_probs(weights, states, &targets, pass);
        let factors = terms.iter().map(|term| term.weight).collect();
        let factors = floats([terms.len(), 1], factors, &log_probs.device().without_autodiff());
        let by_option =
            Ragged { values: log_probs * factors, lengths: batch.terms.iter().map(Vec::len).collect() }.padded();
        (by_option.values * by_option.mask).sum_dim(1).flatten(0, 2)
    }
}
