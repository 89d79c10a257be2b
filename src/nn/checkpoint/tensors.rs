//! Stored tensors, in whichever format.

use std::io;
use std::path::Path;

use burn::tensor::Device;
use half::{bf16, f16};

use crate::nn::weights::Weight;
use crate::{Problem, Result};

pub(super) trait Tensors {
    fn path(&self) -> &Path;

    fn names(&self) -> Vec<String>;

    /// A tensor's type, as in `BF16`, and its shape.
    fn form(&self, name: &str) -> Option<(String, &[usize])>;

    /// Hands over a tensor's values, row by row and with the low byte first.
    fn with_bytes(&self, name: &str, read: &mut dyn FnMut(&[u8])) -> io::Result<()>;

    /// Fails unless the tensor is there, has this shape, and holds floating-point numbers. Returns their type.
    fn expect(&self, name: &str, shape: &[usize]) -> Result<String, Problem> {
        let message = match self.form(name) {
            None => format!("the weight `{name}` is missing"),
            Some((_, found)) if found != shape => {
                format!("`{name}` has the shape {found:?}, not {shape:?}")
            }
            Some((kind, _)) if matches!(kind.as_str(), "F32" | "F16" | "BF16") => return Ok(kind),
            Some((kind, _)) => format!("`{name}` is stored as {kind}, not as F32, F16 or BF16"),
        };
        Err(Problem::in_file(self.path(), message))
    }

    /// Whether two tensors have the same type, shape and bits.
    fn are_equal(&self, first: &str, second: &str) -> io::Result<bool> {
        let mut compared = Ok(());
        let mut have_same_bits = false;
        self.with_bytes(first, &mut |one| {
            compared = self.with_bytes(second, &mut |other| have_same_bits = one == other)
        })?;
        compared.map(|()| have_same_bits && self.form(first) == self.form(second))
    }

    fn weight(&self, name: &str, shape: &[usize], device: &Device) -> Result<Weight> {
        let kind = self.expect(name, shape)?;
        let mut values = Vec::new();
        let mut read = |bytes: &[u8]| {
            let halves = || bytes.as_chunks().0.iter().copied();
            values = match kind.as_str() {
                "F16" => halves()
                    .map(|half| f16::from_le_bytes(half).to_f32())
                    .collect(),
                "BF16" => halves()
                    .map(|half| bf16::from_le_bytes(half).to_f32())
                    .collect(),
                _ => bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(f32::from_le_bytes)
                    .collect(),
            };
        };
        self.with_bytes(name, &mut read)
            .map_err(|cause| Problem::unreadable(self.path(), cause))?;
        if !values
            .iter()
            .fold(true, |all, value| all & value.is_finite())
        {
            let problem = Problem::in_file(
                self.path(),
                format!("`{name}` holds NaN or infinite values"),
            );
            return Err(problem
                .hint("the file is damaged, or was saved from a model that had diverged")
                .into());
        }
        Ok(Weight::new(values, shape.to_vec(), device))
    }
}
