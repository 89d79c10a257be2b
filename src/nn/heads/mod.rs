//! Heads: from the encoder's states to one score for each option.

mod aoa;
mod dcn;
mod likelihood;
mod linear;
#[cfg(test)]
mod tests;

use burn::module::Module;
use burn::tensor::Tensor;
pub(crate) use likelihood::{LIKELIHOOD, Likelihood};

use super::{Init, Pass, States, Weights};
use crate::Registry;
use crate::encode::Part;

/// The paths of a head's weights start with this and a dot.
pub(super) const PREFIX: &str = "head";

/// The head that Transformers' multiple-choice models have. Its weights have their names, after the prefix.
pub(super) const TRANSFORMERS_HEAD: &str = "linear";

crate::component::kind!(
    /// Adds a `type` for `model.head`.
    add_head: Head as AnyHead, "head"
);

pub(super) fn register(registry: &mut Registry) {
    registry
        .add_head::<linear::Linear>(TRANSFORMERS_HEAD)
        .add_head::<dcn::Dcn>("dcn")
        .add_head::<aoa::Aoa>("aoa")
        .add_head::<Likelihood>(LIKELIHOOD);
}

/// The settings of a head. Test it with [`check_head`](super::check_head).
pub trait Head {
    /// Its parameters. All of them are trained.
    type Module: Score;

    /// The parts of the input that it reads.
    fn reads(&self) -> Vec<Part>;

    /// A new module, with every parameter taken from `init`.
    fn build(&self, init: &mut Init) -> Self::Module;

    /// Whether it scores by likelihood. A token's state is then one number, the log-probability that the language model
    /// gives it after those before it. Such a head has no parameters.
    fn is_for_language_models(&self) -> bool {
        false
    }
}

/// A head's forward pass.
pub trait Score: Module + 'static {
    /// One score for each option of the batch: `[options]`.
    fn score(&self, states: &States<'_>, pass: Pass) -> Tensor<1>;
}

/// A [`Head`] with its module's type erased.
pub(crate) trait AnyHead {
    fn reads(&self) -> Vec<Part>;
    fn is_for_language_models(&self) -> bool;
    fn build(&self, init: &mut Init) -> (Box<dyn AnyScore>, Weights);
}

pub(crate) trait AnyScore {
    fn score_with(&self, states: &States<'_>, pass: Pass) -> Tensor<1>;
}

impl<H: Head> AnyHead for H {
    fn reads(&self) -> Vec<Part> {
        Head::reads(self)
    }

    fn is_for_language_models(&self) -> bool {
        Head::is_for_language_models(self)
    }

    fn build(&self, init: &mut Init) -> (Box<dyn AnyScore>, Weights) {
        let module = Head::build(self, init);
        let weights = Weights::from_module(&module, PREFIX);
        (Box::new(module), weights)
    }
}

impl<M: Score> AnyScore for M {
    fn score_with(&self, states: &States<'_>, pass: Pass) -> Tensor<1> {
        let scores = states.weights.bind(self, PREFIX).score(states, pass);
        assert_eq!(
            scores.dims(),
            [states.options.len()],
            "a head must give one score for each option"
        );
        scores
    }
}
