//! The encoder's output, as a head sees it.

use burn::tensor::Tensor;

use super::Weights;
use super::kernels::padding::{longest, padded_rows};
use super::kernels::tensors::{MASKED, floats, take_rows};
use crate::encode::{Part, Ranges};

/// The encoder's states for every option of a batch. A head may read only the parts that it declares.
pub struct States<'a> {
    pub(super) tokens: Tensor<2>,
    pub(super) summary: Option<Tensor<2>>,
    pub(super) options: &'a [Ranges],
    pub(super) reads: &'a [Part],
    /// The whole model's.
    pub(super) weights: &'a Weights,
}

impl States<'_> {
    /// The pooled summary of each option: `[options, hidden]`.
    ///
    /// # Panics
    /// If the head does not declare [`Part::Summary`].
    pub fn summary(&self) -> Tensor<2> {
        self.summary
            .clone()
            .expect("the head reads the summary without declaring it")
    }

    /// For each option, the tokens that lie in any of these parts. Where there are none, one zero vector stands in.
    ///
    /// # Panics
    /// If the head does not declare one of the parts.
    pub fn padded(&self, parts: &[Part]) -> Padded {
        self.ragged(parts).padded()
    }

    /// A constant for each option, such as its length: `[options, 1, 1]`.
    pub fn per_option(&self, value: impl Fn(&Ranges) -> f32) -> Tensor<3> {
        let values = self.options.iter().map(value).collect();
        floats(
            [self.options.len(), 1, 1],
            values,
            &self.tokens.device().without_autodiff(),
        )
    }

    pub(super) fn ragged(&self, parts: &[Part]) -> Ragged {
        assert!(
            parts.iter().all(|part| self.reads.contains(part)),
            "the head reads {parts:?} without declaring it"
        );
        let [zero_row, hidden] = self.tokens.dims();
        let mut rows = Vec::new();
        let mut lengths = Vec::new();
        for ranges in self.options {
            let mut own: Vec<_> = parts.iter().flat_map(|&part| ranges.get(part)).collect();
            own.sort_unstable();
            own.dedup();
            own.extend(own.is_empty().then_some(zero_row));
            lengths.push(own.len());
            rows.extend(own);
        }
        let mut table = self.tokens.clone();
        if rows.contains(&zero_row) {
            let zeros = Tensor::zeros([1, hidden], &table.device());
            table = Tensor::cat(vec![table, zeros], 0);
        }
        Ragged {
            values: take_rows(table, rows),
            lengths,
        }
    }
}

/// Sequences end to end, none of them empty.
#[derive(Clone)]
pub(super) struct Ragged {
    pub values: Tensor<2>, // [tokens, width]
    pub lengths: Vec<usize>,
}

impl Ragged {
    pub fn padded(&self) -> Padded {
        let count = self.lengths.len();
        let longest = longest(&self.lengths);
        let [tokens, width] = self.values.dims();
        let values = self.values.clone();
        let values = if tokens == count * longest {
            values
        } else {
            take_rows(values, padded_rows(&self.lengths))
        };
        let mask = self
            .lengths
            .iter()
            .flat_map(|&length| (0..longest).map(move |at| f32::from(at < length)));
        let mask = floats(
            [count, longest, 1],
            mask.collect(),
            &values.device().without_autodiff(),
        );
        Padded {
            values: values.reshape([count, longest, width]),
            mask,
        }
    }
}

/// One sequence for each option, padded to the longest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Padded {
    /// `[options, tokens, hidden]`. The padding holds arbitrary values.
    pub values: Tensor<3>,
    /// `[options, tokens, 1]`: 1 for a token, and 0 for padding.
    pub mask: Tensor<3>,
}

impl Padded {
    /// `[options, tokens, 1]`. Added before a softmax or a maximum, it hides the padding.
    pub fn penalty(&self) -> Tensor<3> {
        (1.0 - self.mask.clone()) * MASKED
    }

    /// The mean over real tokens of `values`, which is `[options, tokens, width]`: `[options, 1, width]`.
    pub fn mean(&self, values: Tensor<3>) -> Tensor<3> {
        (values * self.mask.clone()).sum_dim(1) / self.mask.clone().sum_dim(1)
    }
}
