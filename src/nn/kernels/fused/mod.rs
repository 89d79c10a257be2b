//! The embeddings, a whole layer and what follows the last, each as one operation with its backward pass written out.
//!
//! An operation names its weights by their places among its inputs.

mod attention;
mod ends;
mod feed_forward;
mod layer;
mod parts;

pub use attention::Attention;
pub use ends::{Embed, FinalNorm, LogProbs};
pub use feed_forward::FeedForward;
pub use layer::Layer;
pub use parts::{Linear, Norm};

use super::engine::Engine;

/// The gradient of each input, as far as it is known.
pub struct Gradients<M> {
    pub wanted: Vec<bool>,
    pub found: Vec<Option<M>>,
}

/// Takes the output's gradient, and fills in those that are wanted.
pub type Back<M> = Box<dyn FnOnce(M, &mut Gradients<M>) + Send>;

pub trait Operation: Clone + Send + 'static {
    fn forward<E: Engine>(self, engine: E, inputs: &[E::Matrix]) -> (E::Matrix, Back<E::Matrix>);
}

impl<M> Gradients<M> {
    fn set(&mut self, input: impl Into<Option<usize>>, gradient: impl FnOnce() -> M) {
        if let Some(input) = input.into() {
            self.found[input] = self.wanted[input].then(gradient);
        }
    }
}
