//! Row-major matrices of f32, and passes over their rows.

use std::mem::MaybeUninit;
use std::sync::Arc;

use rayon::prelude::*;

use super::math::vectorized;

/// Rows in one task. It is fixed, so that column sums don't depend on the number of threads.
const BAND: usize = 64;

#[derive(Clone)]
pub struct Matrix {
    values: Arc<Values>,
    pub columns: usize,
}

enum Values {
    Own(Vec<f32>),
    /// A back end's tensor.
    Lent(Box<dyn AsRef<[f32]> + Send + Sync>),
}

/// Values with any distance between their rows and between their columns.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub values: &'a [f32],
    pub shape: [usize; 2],
    pub strides: [usize; 2],
}

impl<'a> View<'a> {
    pub fn transposed(self) -> Self {
        let flip = |[rows, columns]: [usize; 2]| [columns, rows];
        Self {
            values: self.values,
            shape: flip(self.shape),
            strides: flip(self.strides),
        }
    }

    /// The block of this shape whose first value is at `corner`.
    pub fn block(self, corner: [usize; 2], shape: [usize; 2]) -> Self {
        Self {
            values: &self.values[corner[0] * self.strides[0] + corner[1] * self.strides[1]..],
            shape,
            ..self
        }
    }

    /// Only for a view that is not transposed.
    #[inline(always)]
    pub fn row(self, index: usize) -> &'a [f32] {
        &self.values[index * self.strides[0]..][..self.shape[1]]
    }
}

impl Matrix {
    pub fn new(values: Vec<f32>, columns: usize) -> Self {
        Self {
            values: Arc::new(Values::Own(values)),
            columns,
        }
    }

    pub fn lent(values: impl AsRef<[f32]> + Send + Sync + 'static, columns: usize) -> Self {
        Self {
            values: Arc::new(Values::Lent(Box::new(values))),
            columns,
        }
    }

    pub fn values(&self) -> &[f32] {
        match &*self.values {
            Values::Own(values) => values,
            Values::Lent(values) => (**values).as_ref(),
        }
    }

    /// Copies them only if they are shared.
    pub fn into_values(mut self) -> Vec<f32> {
        match Arc::get_mut(&mut self.values) {
            Some(Values::Own(values)) => std::mem::take(values),
            _ => self.values().to_vec(),
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.values().len() / self.columns, self.columns]
    }

    pub fn view(&self) -> View<'_> {
        View {
            values: self.values(),
            shape: self.shape(),
            strides: [self.columns, 1],
        }
    }
}

/// Makes `N` matrices of one shape, and `S` rows of sums. `fill` gets a row's index, that row of each matrix, and the
/// sums to add to. Mark it `#[inline(always)]`, or it is compiled without the processor's vector instructions.
pub fn by_rows<const N: usize, const S: usize>(
    [rows, columns]: [usize; 2],
    fill: impl Fn(usize, [&mut [f32]; N], [&mut [f32]; S]) + Sync,
) -> ([Matrix; N], [Matrix; S]) {
    let mut matrices: [Vec<f32>; N] = std::array::from_fn(|_| Vec::with_capacity(rows * columns));
    let mut bands = matrices
        .each_mut()
        .map(|all| all.spare_capacity_mut()[..rows * columns].chunks_mut(BAND * columns));
    let next_band = |_| {
        bands
            .each_mut()
            .map(|bands| bands.next().expect("all have one shape"))
    };
    let tasks: Vec<_> = (0..rows.div_ceil(BAND)).map(next_band).collect();
    let fill_band = |(band, mut outputs): (usize, [&mut [MaybeUninit<f32>]; N])| {
        let mut sums: [Vec<f32>; S] = std::array::from_fn(|_| vec![0.0; columns]);
        vectorized(
            #[inline(always)]
            || {
                for (at, row) in (band * BAND..rows).take(BAND).enumerate() {
                    let outputs = outputs
                        .each_mut()
                        .map(|band| zeroed(&mut band[at * columns..][..columns]));
                    fill(row, outputs, sums.each_mut().map(Vec::as_mut_slice));
                }
            },
        );
        sums
    };
    let partial_sums: Vec<_> = tasks.into_par_iter().enumerate().map(fill_band).collect();
    // SAFETY: every row was zeroed before it was filled.
    matrices
        .iter_mut()
        .for_each(|values| unsafe { values.set_len(rows * columns) });
    let total = |index: usize| {
        let mut total = vec![0.0; columns];
        partial_sums
            .iter()
            .for_each(|sums| add_to(&mut total, &sums[index]));
        Matrix::new(total, columns)
    };
    (
        matrices.map(|values| Matrix::new(values, columns)),
        std::array::from_fn(total),
    )
}

/// Zeroing a row just before it is filled costs little, where zeroing a whole matrix is a pass through memory.
#[inline(always)]
fn zeroed(row: &mut [MaybeUninit<f32>]) -> &mut [f32] {
    row.fill(MaybeUninit::new(0.0));
    // SAFETY: it was just filled.
    unsafe { row.assume_init_mut() }
}

#[inline(always)]
pub fn add_to(sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}
