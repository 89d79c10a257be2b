//! The rows of the word table that one step reads. Each of its batches then has a gradient for those alone.

use burn::tensor::{IndexingUpdateOp, Int, Tensor};

use super::Weights;
use super::kernels::tensors::indices;
use super::weights::Weight;
use crate::encode::Batch;

pub(super) struct UsedWords {
    name: String,
    /// That of the whole table.
    shape: [usize; 2],
    rows: Tensor<1, Int>,
}

impl UsedWords {
    /// Leaves only those rows in the table, and renumbers the tokens to match.
    pub fn take(name: String, weights: &mut Weights, batches: &mut [Batch]) -> Self {
        let table: Tensor<2> = weights.get(&name);
        let shape = table.dims();
        let mut numbers = vec![None; shape[0]];
        let mut used = Vec::new();
        for token in batches.iter_mut().flat_map(|batch| &mut batch.tokens) {
            *token = *numbers[*token as usize].get_or_insert_with(|| {
                used.push(*token as usize);
                used.len() as u32 - 1
            });
        }
        let few = vec![used.len(), shape[1]];
        let rows = indices(used, &table.device());
        weights.0[&name] = Weight {
            values: table.select(0, rows.clone()).flatten(0, 1),
            shape: few,
        };
        Self { name, shape, rows }
    }

    /// Turns the gradient of those rows into that of the whole table.
    pub fn restore(self, gradients: &mut Weights) {
        if !gradients.0.contains_key(&self.name) {
            return;
        }
        let few: Tensor<2> = gradients.get(&self.name);
        let whole = Tensor::zeros(self.shape, &few.device()).select_assign(
            0,
            self.rows,
            few,
            IndexingUpdateOp::Add,
        );
        gradients.0[&self.name] = Weight {
            values: whole.flatten(0, 1),
            shape: self.shape.to_vec(),
        };
    }
}
