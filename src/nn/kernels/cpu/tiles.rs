//! One thread's block of a matrix product, in tiles that stay in registers.

use std::cell::RefCell;

use pulp::{Simd, WithSimd};

use super::math::dispatch;
use super::matrix::View;

/// A block of the right factor is `DEPTH` by `BREADTH`, and stays in the second-level cache.
const DEPTH: usize = 256;
pub const BREADTH: usize = 384;
/// Rows of a transposed left factor that are copied at once.
pub const HEIGHT: usize = 48;
/// Values in a cache line.
const LINE: usize = 16;
/// The side of what is transposed at once.
const SQUARE: usize = 8;
/// Room for the widest tile's overhang, and for aligning it.
const SPARE: usize = 64;

thread_local! {
    static PACKED: RefCell<Vec<f32>> = RefCell::new(vec![0.0; (HEIGHT + BREADTH + SPARE) * DEPTH]);
}

/// Both pointers come with their row stride, and reach over the whole of the result's shape.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub left: View<'a>,
    pub right: View<'a>,
    pub output: (*mut f32, usize),
    /// What the sums start from, unless that is zero. It may be the output.
    pub first: Option<(*const f32, usize)>,
}

// SAFETY: threads only run blocks that don't overlap.
unsafe impl Sync for Task<'_> {}

impl Task<'_> {
    #[inline(always)]
    pub fn block(&self, [row, column]: [usize; 2], [height, breadth]: [usize; 2]) -> Self {
        let [rows, depth] = self.left.shape;
        let columns = self.right.shape[1];
        Self {
            left: self.left.block([row, 0], [height.min(rows - row), depth]),
            right: self
                .right
                .block([0, column], [depth, breadth.min(columns - column)]),
            output: (
                self.output.0.wrapping_add(row * self.output.1 + column),
                self.output.1,
            ),
            first: self
                .first
                .map(|(first, stride)| (first.wrapping_add(row * stride + column), stride)),
        }
    }

    /// # Safety
    /// The pointers must reach as far as they promise, and no other thread may use this block of the output.
    pub unsafe fn run(self) {
        assert!(
            self.left.shape[1] == self.right.shape[0]
                && self.left.shape[1] > 0
                && self.right.shape[1] <= BREADTH
        );
        PACKED.with_borrow_mut(|packed| dispatch(Running(self, packed)));
    }

    /// A tile of the result is `ROWS` by `VECTORS` vectors, which are `COLUMNS` values, and stays in registers.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn run_with<S: Simd, const ROWS: usize, const VECTORS: usize, const COLUMNS: usize>(
        mut self,
        simd: S,
        packed: &mut [f32],
    ) {
        let [rows, depth] = self.left.shape;
        let columns = self.right.shape[1];
        let aligned = packed.as_ptr().align_offset(64).min(SPARE);
        let (lefts, rights) = packed[aligned..].split_at_mut(HEIGHT * DEPTH);
        let rights = rights.as_chunks_mut::<COLUMNS>().0;
        for from in (0..depth).step_by(DEPTH) {
            let terms = DEPTH.min(depth - from);
            pack(self.right.block([from, 0], [terms, columns]), rights);
            for top in (0..rows).step_by(HEIGHT) {
                let left = self
                    .left
                    .block([top, from], [HEIGHT.min(rows - top), terms]);
                let is_by_row = left.strides[1] == 1;
                if !is_by_row {
                    pack(left.transposed(), lefts.as_chunks_mut::<ROWS>().0);
                }
                for row in (0..left.shape[0]).step_by(ROWS) {
                    // Rows that overhang repeat the last, and are not stored.
                    let last = left.shape[0] - 1 - row;
                    let starts: [_; ROWS] =
                        std::array::from_fn(|at| (row + at.min(last)) * left.strides[0]);
                    for (panel, right) in rights
                        .chunks(terms)
                        .take(columns.div_ceil(COLUMNS))
                        .enumerate()
                    {
                        let tile = self.block([top + row, panel * COLUMNS], [ROWS, COLUMNS]);
                        // Each tile fetches a row of the next strip.
                        let ahead = (row + ROWS + panel % ROWS) * left.strides[0];
                        // SAFETY: the starts ascend, and the tile lies within the block that the caller vouches for.
                        unsafe {
                            let sums: [[_; VECTORS]; ROWS] = if is_by_row {
                                tile.multiply(
                                    simd,
                                    left.values,
                                    starts,
                                    1,
                                    right,
                                    left.values.as_ptr().wrapping_add(ahead),
                                )
                            } else {
                                let starts = std::array::from_fn(|at| at);
                                tile.multiply(
                                    simd,
                                    &lefts[row * terms..],
                                    starts,
                                    ROWS,
                                    right,
                                    lefts.as_ptr(),
                                )
                            };
                            tile.store::<S, ROWS, VECTORS, COLUMNS>(simd, sums);
                        }
                    }
                }
            }
            self.first = Some((self.output.0.cast_const(), self.output.1));
        }
    }

    /// Each row has its start in `left`, and its terms lie `stride` apart. On the way, this fetches the
    /// tile and a row at `ahead` into the cache, a line at a time.
    ///
    /// # Safety
    /// The starts must ascend.
    #[inline(always)]
    unsafe fn multiply<S: Simd, const ROWS: usize, const VECTORS: usize, const COLUMNS: usize>(
        &self,
        simd: S,
        left: &[f32],
        starts: [usize; ROWS],
        stride: usize,
        right: &[[f32; COLUMNS]],
        ahead: *const f32,
    ) -> [[S::f32s; VECTORS]; ROWS] {
        assert!(
            COLUMNS == VECTORS * S::F32_LANES
                && left.len() > starts[ROWS - 1] + (right.len() - 1) * stride
        );
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        let mut add_term = {
            #[inline(always)]
            |term: usize| {
                // SAFETY: both reads were checked above, since the starts ascend.
                let right = unsafe {
                    right
                        .as_ptr()
                        .add(term)
                        .cast::<[S::f32s; VECTORS]>()
                        .read_unaligned()
                };
                for (sums, start) in sums.iter_mut().zip(starts) {
                    let left =
                        simd.splat_f32s(unsafe { *left.get_unchecked(start + term * stride) });
                    for vector in 0..VECTORS {
                        sums[vector] = simd.mul_add_e_f32s(left, right[vector], sums[vector]);
                    }
                }
            }
        };
        for line in 0..right.len() / LINE {
            prefetch(ahead.wrapping_add(line * LINE));
            if line < ROWS {
                let row = self.output.0.wrapping_add(line * self.output.1);
                (0..=COLUMNS / LINE).for_each(|part| prefetch(row.wrapping_add(part * LINE)));
            }
            for term in line * LINE..(line + 1) * LINE {
                add_term(term);
            }
        }
        for term in right.len() / LINE * LINE..right.len() {
            add_term(term);
        }
        sums
    }

    /// # Safety
    /// As for [`run`](Self::run), and `VECTORS` vectors must be `COLUMNS` values.
    #[inline(always)]
    unsafe fn store<S: Simd, const ROWS: usize, const VECTORS: usize, const COLUMNS: usize>(
        &self,
        simd: S,
        sums: [[S::f32s; VECTORS]; ROWS],
    ) {
        let rows = self.left.shape[0];
        let columns = self.right.shape[1];
        // SAFETY: both pointers reach over `rows` by `columns` values.
        unsafe {
            if rows == ROWS && columns == COLUMNS {
                for (row, mut sums) in sums.into_iter().enumerate() {
                    if let Some((first, stride)) = self.first {
                        let first = first
                            .add(row * stride)
                            .cast::<[S::f32s; VECTORS]>()
                            .read_unaligned();
                        for vector in 0..VECTORS {
                            sums[vector] = simd.add_f32s(sums[vector], first[vector]);
                        }
                    }
                    self.output
                        .0
                        .add(row * self.output.1)
                        .cast::<[S::f32s; VECTORS]>()
                        .write_unaligned(sums);
                }
            } else {
                let sums = std::hint::black_box(sums);
                for (row, sums) in sums.iter().enumerate().take(rows) {
                    for (column, &sum) in bytemuck::cast_slice::<_, f32>(sums)[..columns]
                        .iter()
                        .enumerate()
                    {
                        let first = self
                            .first
                            .map_or(0.0, |(first, stride)| *first.add(row * stride + column));
                        self.output
                            .0
                            .add(row * self.output.1 + column)
                            .write(sum + first);
                    }
                }
            }
        }
    }
}

/// Only [`Task::run`] makes one, whose caller has vouched for the task.
struct Running<'a>(Task<'a>, &'a mut [f32]);

impl WithSimd for Running<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(task, packed) = self;
        // SAFETY: see the type.
        unsafe {
            match S::F32_LANES {
                // The narrow tiles are for an adapter's products.
                16 if task.right.shape[1] <= 16 => task.run_with::<S, 12, 1, 16>(simd, packed),
                16 => task.run_with::<S, 6, 4, 64>(simd, packed),
                8 if task.right.shape[1] <= 8 => task.run_with::<S, 12, 1, 8>(simd, packed),
                8 => task.run_with::<S, 6, 2, 16>(simd, packed),
                4 => task.run_with::<S, 6, 4, 16>(simd, packed),
                _ => task.run_with::<S, 6, 2, 2>(simd, packed),
            }
        }
    }
}

/// Lays the columns out in panels of `WIDTH`, one after another. What overhangs is zero.
#[inline(always)]
fn pack<const WIDTH: usize>(view: View<'_>, packed: &mut [[f32; WIDTH]]) {
    let [rows, columns] = view.shape;
    if !columns.is_multiple_of(WIDTH) {
        packed[columns / WIDTH * rows..][..rows].fill([0.0; WIDTH]);
    }
    if view.strides[1] == 1 {
        for row in 0..rows {
            let ahead = view
                .values
                .as_ptr()
                .wrapping_add((row + 4) * view.strides[0]);
            (0..=columns / LINE).for_each(|line| prefetch(ahead.wrapping_add(line * LINE)));
            let (whole, rest) = view.row(row).as_chunks::<WIDTH>();
            for (panel, values) in whole.iter().enumerate() {
                packed[panel * rows + row] = *values;
            }
            if !rest.is_empty() {
                packed[whole.len() * rows + row][..rest.len()].copy_from_slice(rest);
            }
        }
    } else {
        assert_eq!(view.strides[0], 1);
        let lines = view.transposed();
        let size = if WIDTH.is_multiple_of(SQUARE) {
            SQUARE
        } else {
            WIDTH + columns
        };
        let whole_columns = columns / size * size;
        let whole_rows = rows / SQUARE * SQUARE;
        for column in (0..whole_columns).step_by(SQUARE) {
            let sources: [_; SQUARE] =
                std::array::from_fn(|at| lines.row(column + at).as_chunks::<SQUARE>().0);
            let panel = packed[column / WIDTH * rows..][..rows]
                .as_chunks_mut::<SQUARE>()
                .0;
            for (index, packed) in panel.iter_mut().enumerate() {
                let square = sources.map(|source| source[index]);
                for (row, packed) in packed.iter_mut().enumerate() {
                    packed[column % WIDTH..][..SQUARE]
                        .copy_from_slice(&square.map(|line| line[row]));
                }
            }
        }
        for column in 0..columns {
            for row in if column < whole_columns {
                whole_rows
            } else {
                0
            }..rows
            {
                packed[column / WIDTH * rows + row][column % WIDTH] = lines.row(column)[row];
            }
        }
    }
}

#[inline(always)]
fn prefetch(_value: *const f32) {
    // SAFETY: a prefetch reads nothing.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_value.cast());
    }
}

#[cfg(test)]
mod tests {
    use super::super::product::tests::{by_loops, numbers, view};
    use super::*;

    #[test]
    fn narrower_vectors_give_the_same_product() {
        let left = numbers(19 * 300, 3);
        let right = numbers(300 * 37, 7);
        let left = view(&left, [19, 300], true);
        let right = view(&right, [300, 37], true);
        let with = |run: &dyn Fn(Running<'_>)| {
            let mut output = vec![0.0; 19 * 37];
            let task = Task {
                left,
                right,
                output: (output.as_mut_ptr(), 37),
                first: None,
            };
            PACKED.with_borrow_mut(|packed| run(Running(task, packed)));
            assert_eq!(output, by_loops(left, right));
        };
        with(&|task| Simd::vectorize(pulp::Scalar, task));
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().inspect(|&avx2| with(&|task| Simd::vectorize(avx2, task)));
    }
}
