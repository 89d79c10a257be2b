//! Matrix products, shared out among threads. Each value is summed in one order, whatever their number.
//!
//! They are our own, since Rust's libraries are far slower than MKL on a layer's shapes, and Flex has no MKL.

use rayon::prelude::*;

use super::matrix::{View, add_to};
use super::tiles::{BREADTH, HEIGHT, Task};

/// Multiplications that are not worth another thread.
const SMALL: usize = 1 << 21;
/// A result of up to this size is shared out along the sum, in parts of `PART` terms.
const SMALL_RESULT: usize = 1 << 16;
const PART: usize = 512;

/// What a product is added to.
pub enum Start<'a> {
    Zero,
    EachRow(&'a [f32]),
    Matrix(Vec<f32>),
}

/// `start + left · right`, on every thread.
pub fn product(left: View<'_>, right: View<'_>, start: Start<'_>) -> Vec<f32> {
    let [rows, depth] = left.shape;
    let columns = right.shape[1];
    if matches!(start, Start::Zero) && rows * columns <= SMALL_RESULT && depth >= 2 * PART {
        return in_parts(left, right);
    }
    let (mut result, first) = match start {
        Start::Zero => (Vec::with_capacity(rows * columns), None),
        Start::EachRow(row) => (
            Vec::with_capacity(rows * columns),
            Some((row[..columns].as_ptr(), 0)),
        ),
        Start::Matrix(mut values) => {
            assert_eq!(values.len(), rows * columns);
            let first = Some((values.as_mut_ptr().cast_const(), columns));
            (values, first)
        }
    };
    let whole = Task {
        left,
        right,
        output: (result.as_mut_ptr(), columns),
        first,
    };
    let tasks = if rows * columns * depth < SMALL {
        1
    } else {
        2 * rayon::current_num_threads()
    };
    let height = rows
        .div_ceil(tasks.div_ceil(columns.div_ceil(BREADTH)))
        .next_multiple_of(HEIGHT);
    let corners = (0..rows).step_by(height).flat_map(|row| {
        (0..columns)
            .step_by(BREADTH)
            .map(move |column| [row, column])
    });
    // SAFETY: the blocks don't overlap, and together they cover the result.
    unsafe {
        corners
            .collect::<Vec<_>>()
            .into_par_iter()
            .for_each(|corner| whole.block(corner, [height, BREADTH]).run());
        result.set_len(rows * columns);
    }
    result
}

fn in_parts(left: View<'_>, right: View<'_>) -> Vec<f32> {
    let [rows, depth] = left.shape;
    let columns = right.shape[1];
    let part = |index: usize| {
        let from = index * PART;
        let mut sum = vec![0.0; rows * columns];
        let terms = PART.min(depth - from);
        product_into(
            &mut sum,
            columns,
            left.block([0, from], [rows, terms]),
            right.block([from, 0], [terms, columns]),
        );
        sum
    };
    let parts: Vec<_> = (0..depth.div_ceil(PART))
        .into_par_iter()
        .map(part)
        .collect();
    let add = |mut sum: Vec<f32>, part: Vec<f32>| {
        add_to(&mut sum, &part);
        sum
    };
    parts.into_iter().reduce(add).expect("there are two parts")
}

/// Writes `left · right` on this thread, with `stride` values from one row of `output` to the next.
pub fn product_into(output: &mut [f32], stride: usize, left: View<'_>, right: View<'_>) {
    on_this_thread(output, stride, left, right, false);
}

/// As [`product_into`], but adds to what is there.
pub fn product_onto(output: &mut [f32], stride: usize, left: View<'_>, right: View<'_>) {
    on_this_thread(output, stride, left, right, true);
}

fn on_this_thread(output: &mut [f32], stride: usize, left: View<'_>, right: View<'_>, adds: bool) {
    let rows = left.shape[0];
    let columns = right.shape[1];
    assert!(output.len() >= (rows - 1) * stride + columns);
    let output = output.as_mut_ptr();
    let whole = Task {
        left,
        right,
        output: (output, stride),
        first: adds.then_some((output.cast_const(), stride)),
    };
    // SAFETY: the length was checked above.
    (0..columns)
        .step_by(BREADTH)
        .for_each(|column| unsafe { whole.block([0, column], [rows, BREADTH]).run() });
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn view(values: &[f32], [rows, columns]: [usize; 2], is_transposed: bool) -> View<'_> {
        View {
            values,
            shape: [rows, columns],
            strides: if is_transposed {
                [1, rows]
            } else {
                [columns, 1]
            },
        }
    }

    /// Small whole numbers, whose sums are exact in any order.
    pub fn numbers(count: usize, step: usize) -> Vec<f32> {
        (0..count).map(|at| (at * step % 11) as f32 - 5.0).collect()
    }

    pub fn by_loops(left: View<'_>, right: View<'_>) -> Vec<f32> {
        let at = |view: View<'_>, corner| view.block(corner, [1, 1]).values[0];
        let sum = |row, column| {
            (0..left.shape[1])
                .map(|term| at(left, [row, term]) * at(right, [term, column]))
                .sum()
        };
        (0..left.shape[0])
            .flat_map(|row| (0..right.shape[1]).map(move |column| sum(row, column)))
            .collect()
    }

    #[test]
    fn products_are_exact_for_every_layout_start_and_overhang() {
        for [rows, depth, columns] in [
            [1, 1, 1],
            [6, 4, 64],
            [7, 3, 65],
            [101, 300, 400],
            [13, 1100, 17],
            [61, 300, 8],
        ] {
            let left = numbers(rows * depth, 3);
            let right = numbers(depth * columns, 7);
            for flips in [[false, false], [false, true], [true, false], [true, true]] {
                let left = view(&left, [rows, depth], flips[0]);
                let right = view(&right, [depth, columns], flips[1]);
                let expected = by_loops(left, right);
                let first = numbers(rows * columns, 5);
                let plus = |period: usize| {
                    expected
                        .iter()
                        .enumerate()
                        .map(|(at, sum)| sum + first[at % period])
                        .collect::<Vec<_>>()
                };
                assert_eq!(product(left, right, Start::Zero), expected);
                assert_eq!(product(left, right, Start::EachRow(&first)), plus(columns));
                assert_eq!(
                    product(left, right, Start::Matrix(first.clone())),
                    plus(first.len())
                );
            }
        }
    }
}
