//! The head of `BertForMultipleChoice`.

use burn::module::Module;
use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Component;
use crate::encode::Part;
use crate::nn::layers::INITIALIZER_RANGE;
use crate::nn::{Dense, Head, Init, Pass, Score, States};

/// Dropout and a linear layer on the pooled `[CLS]`, as in Transformers.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Linear {}

impl Component for Linear {}

#[derive(Module, Debug)]
pub struct LinearModule {
    classifier: Dense,
}

impl Head for Linear {
    type Module = LinearModule;

    fn reads(&self) -> Vec<Part> {
        vec![Part::Summary]
    }

    fn build(&self, init: &mut Init) -> LinearModule {
        LinearModule {
            classifier: init.dense(init.hidden, 1, INITIALIZER_RANGE),
        }
    }
}

impl Score for LinearModule {
    fn score(&self, states: &States<'_>, pass: Pass) -> Tensor<1> {
        self.classifier
            .forward(pass.dropout(states.summary()))
            .squeeze_dim(1)
    }
}
