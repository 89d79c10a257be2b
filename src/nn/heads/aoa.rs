//! Attention over attention (Cui et al. 2017), adapted to scoring an option.

use burn::module::{Module, Param};
use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Component;
use crate::encode::Part;
use crate::nn::kernels::tensors::project;
use crate::nn::layers::INITIALIZER_RANGE;
use crate::nn::{Dense, Head, Init, Pass, Score, States};

/// Attention over attention between the passage and the question with its option.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Aoa {
    /// Read the pooled `[CLS]` too. When false it is zeroed, which shows what the attention learns alone.
    #[schemars(extend("baseline" = true))]
    pub(super) summary: bool,
}

impl Default for Aoa {
    fn default() -> Self {
        Self { summary: true }
    }
}

impl Component for Aoa {}

#[derive(Module, Debug)]
pub struct AoaModule {
    bilinear: Param<Tensor<2>>,
    combine: Dense,
    score: Dense,
    summary: bool,
}

impl Head for Aoa {
    type Module = AoaModule;

    fn reads(&self) -> Vec<Part> {
        [Part::Passage, Part::Question, Part::Option]
            .into_iter()
            .chain(self.summary.then_some(Part::Summary))
            .collect()
    }

    fn build(&self, init: &mut Init) -> AoaModule {
        AoaModule {
            // So that matching starts as the similarity of pretrained states.
            bilinear: init.identity(),
            combine: init.dense(4 * init.hidden, init.hidden, INITIALIZER_RANGE),
            score: init.dense(init.hidden, 1, INITIALIZER_RANGE),
            summary: self.summary,
        }
    }
}

impl Score for AoaModule {
    fn score(&self, states: &States<'_>, pass: Pass) -> Tensor<1> {
        let passage = states.padded(&[Part::Passage]);
        let query = states.padded(&[Part::Question, Part::Option]);
        let scale = (passage.values.dims()[2] as f64).sqrt();
        let keys = project(query.values.clone(), self.bilinear.val()) / scale;
        let affinity = passage.values.clone().matmul(keys.transpose()); // [options, passage, query]

        let alpha = softmax(affinity.clone() + passage.penalty(), 1);
        let beta = passage.mean(softmax(affinity + query.penalty().transpose(), 2)); // [options, 1, query]
        // This sums to 1 for every option, so the score must come from what it attends to, never from its sum.
        let attention = beta.clone().matmul(alpha.transpose()); // [options, 1, passage]
        let evidence: Tensor<2> = attention.matmul(passage.values).squeeze_dim(1);
        let claim: Tensor<2> = beta.matmul(query.values).squeeze_dim(1);

        let summary = if self.summary {
            states.summary()
        } else {
            claim.zeros_like()
        };
        let features = Tensor::cat(
            vec![summary, evidence.clone(), claim.clone(), evidence * claim],
            1,
        );
        self.score
            .forward(self.combine.forward(pass.dropout(features)).tanh())
            .squeeze_dim(1)
    }
}
