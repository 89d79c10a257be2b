//! The steps that a layer is made of, forwards and backwards. `cpu` and `cuda` each supply them.

use std::sync::Arc;

use super::dropout::Dropout;
use super::mask::AttentionMask;
use crate::nn::Activation;

#[derive(Clone)]
pub struct AttentionConfig {
    pub mask: Arc<AttentionMask>,
    /// Of the queries. Keys and values may have fewer, each of which serves that many more in a row.
    pub heads: usize,
    pub dropout: Dropout,
}

/// `normalize(residual + dropout(branch))`.
#[derive(Clone, Copy)]
pub struct NormConfig {
    pub is_rms: bool,
    pub epsilon: f32,
    pub dropout: Dropout,
}

/// The gradients of a [`NormConfig`].
pub struct NormGradients<M> {
    pub residual: M,
    pub branch: M,
    pub scale: M,
    pub shift: M,
    /// The column sums of `branch`.
    pub bias: M,
}

/// From the gradient of the context to those of query, key and value.
pub type AttentionBackward<M> = Box<dyn FnOnce(&M) -> [M; 3] + Send>;

/// From the gradient of the log-probabilities to that of the logits.
pub type LogitsBackward<M> = Box<dyn FnOnce(&M) -> M + Send>;

/// A matrix that is passed by value may be overwritten.
pub trait Engine: Copy + Send + 'static {
    /// Clones share their values. A vector is one row.
    type Matrix: Clone + Send + 'static;

    /// The matrix in the precision of activations. A norm's weights stay in f32.
    fn autocast(self, matrix: &Self::Matrix) -> Self::Matrix;

    fn columns(self, matrix: &Self::Matrix) -> usize;

    /// The same values, in rows of another width.
    fn reshaped(self, matrix: &Self::Matrix, columns: usize) -> Self::Matrix;

    fn take_rows(self, table: &Self::Matrix, rows: &[usize]) -> Self::Matrix;

    /// The gradient of [`take_rows`](Self::take_rows).
    fn scatter_add_rows(
        self,
        table: &Self::Matrix,
        rows: &[usize],
        gradient: &Self::Matrix,
    ) -> Self::Matrix;

    fn add(self, left: &Self::Matrix, right: &Self::Matrix) -> Self::Matrix;

    fn column_sums(self, matrix: &Self::Matrix) -> Self::Matrix;

    fn dropout(self, matrix: &Self::Matrix, dropout: Dropout) -> Self::Matrix;

    /// `input · weightᵀ + bias`.
    fn linear(
        self,
        input: &Self::Matrix,
        weight: &Self::Matrix,
        bias: Option<&Self::Matrix>,
    ) -> Self::Matrix;

    /// `gradient · weight + onto`.
    fn input_gradient(
        self,
        gradient: &Self::Matrix,
        weight: &Self::Matrix,
        onto: Option<Self::Matrix>,
    ) -> Self::Matrix;

    /// `gradientᵀ · input`.
    fn weight_gradient(self, gradient: &Self::Matrix, input: &Self::Matrix) -> Self::Matrix;

    /// Turns each head's two halves against each other. `angles` holds a row's cosines and then its sines, in f32.
    /// Turning back gives the gradient.
    fn rotate(self, matrix: &Self::Matrix, angles: &Self::Matrix, inverse: bool) -> Self::Matrix;

    /// From query, key and value to the context.
    fn attend(
        self,
        projected: [Self::Matrix; 3],
        config: &AttentionConfig,
    ) -> (Self::Matrix, AttentionBackward<Self::Matrix>);

    fn activate(self, input: &Self::Matrix, activation: Activation) -> Self::Matrix;

    /// The output again, which saves keeping it; the input's gradient; and that gradient's column sums.
    fn activate_backward(
        self,
        input: &Self::Matrix,
        gradient: &Self::Matrix,
        activation: Activation,
    ) -> [Self::Matrix; 3];

    /// The activation of `gate`, times `up`.
    fn gate(self, gate: &Self::Matrix, up: &Self::Matrix, activation: Activation) -> Self::Matrix;

    /// The output again, and the gradient of each input.
    fn gate_backward(
        self,
        gate: &Self::Matrix,
        up: &Self::Matrix,
        gradient: &Self::Matrix,
        activation: Activation,
    ) -> [Self::Matrix; 3];

    /// Returns the output, and the sum that was normalised.
    fn normalize(
        self,
        residual: &Self::Matrix,
        branch: Option<&Self::Matrix>,
        scale: &Self::Matrix,
        shift: Option<&Self::Matrix>,
        config: NormConfig,
    ) -> [Self::Matrix; 2];

    /// `grad_residual` is that of the sum, if it was used too.
    fn normalize_backward(
        self,
        sum: &Self::Matrix,
        scale: &Self::Matrix,
        gradient: &Self::Matrix,
        grad_residual: Option<&Self::Matrix>,
        config: NormConfig,
    ) -> NormGradients<Self::Matrix>;

    /// One column in f32: each row's log-softmax at its target.
    fn log_probs(
        self,
        logits: Self::Matrix,
        targets: &[usize],
    ) -> (Self::Matrix, LogitsBackward<Self::Matrix>);
}
