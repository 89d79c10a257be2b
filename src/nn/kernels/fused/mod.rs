//! Each operation as one step of autodiff, with its backward pass written out over the steps of an [`Engine`].

mod attention;
mod ends;
mod layer;
mod mlp;
mod parts;

use super::engine::Engine;

/// The gradient of each input, as far as it is known.
pub struct Gradients<M> {
    pub required: Vec<bool>,
    pub values: Vec<Option<M>>,
}

/// Takes the output's gradient, and fills in those that are required.
pub type BackwardFn<M> = Box<dyn FnOnce(M, &mut Gradients<M>) + Send>;

pub trait Fused: Clone + Send + 'static {
    fn forward<E: Engine>(
        self,
        engine: E,
        inputs: &[E::Matrix],
    ) -> (E::Matrix, BackwardFn<E::Matrix>);
}

impl<M> Gradients<M> {
    fn set(&mut self, input: impl Into<Option<usize>>, gradient: impl FnOnce() -> M) {
        if let Some(input) = input.into() {
            self.values[input] = self.required[input].then(gradient);
        }
    }
}
