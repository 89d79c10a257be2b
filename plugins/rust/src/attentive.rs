//! The attentive reader of Chen, Bolton and Manning (2016), adapted to scoring an option.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tripos::burn::module::Module;
use tripos::burn::tensor::Tensor;
use tripos::burn::tensor::activation::softmax;
use tripos::encode::Part;
use tripos::nn::{Dense, Head, Init, Pass, Score, States};
use tripos::{Component, burn};

const SPREAD: f32 = 0.05;

/// Looks in the passage for what the question and option claim, and scores how well the two agree.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Attentive {
    /// Units in the layer that compares claim and evidence.
    #[schemars(extend("baseline" = 128))]
    width: NonZeroUsize,
}

impl Default for Attentive {
    fn default() -> Self {
        Self {
            width: const { NonZeroUsize::new(128).unwrap() },
        }
    }
}

impl Component for Attentive {}

#[derive(Module, Debug)]
pub struct AttentiveModule {
    query: Dense,
    compare: Dense,
    score: Dense,
}

impl Head for Attentive {
    type Module = AttentiveModule;

    fn reads(&self) -> Vec<Part> {
        vec![Part::Passage, Part::Question, Part::Option]
    }

    fn build(&self, init: &mut Init) -> AttentiveModule {
        AttentiveModule {
            query: init.dense(init.hidden, init.hidden, SPREAD),
            compare: init.dense(3 * init.hidden, self.width.get(), SPREAD),
            score: init.dense(self.width.get(), 1, SPREAD),
        }
    }
}

impl Score for AttentiveModule {
    fn score(&self, states: &States<'_>, pass: Pass) -> Tensor<1> {
        let [passage, question, option] =
            [Part::Passage, Part::Question, Part::Option].map(|part| states.padded(&[part]));
        let claim = question.mean(question.values.clone()) + option.mean(option.values.clone()); // [options, 1, hidden]
        let query = self.query.forward(claim.clone()) / (claim.dims()[2] as f64).sqrt();
        let affinity = passage.values.clone().matmul(query.transpose()); // [options, passage, 1]
        let evidence = softmax(affinity + passage.penalty(), 1)
            .transpose()
            .matmul(passage.values);
        let features = Tensor::cat(vec![claim.clone(), evidence.clone(), claim * evidence], 2);
        self.score
            .forward(self.compare.forward(pass.dropout(features)).tanh())
            .flatten(0, 2)
    }
}

#[test]
fn it_passes_the_conformance_kit() {
    tripos::nn::check_head(&Attentive::default()).unwrap();
}
