//! Attention, one head of one sequence at a time. Its shares never leave the cache, and are found again on the way back.

use rayon::prelude::*;

use super::super::engine::Attending;
use super::math::{LANES, exp, join, sum_of, vectorized};
use super::matrix::{Matrix, View};
use super::product::product_into;
use crate::encode::spans;

/// One head of one sequence.
#[derive(Clone, Copy)]
struct Head<'a> {
    how: &'a Attending,
    /// Its first row among the queries and among the keys, and its first column.
    corner: [usize; 3],
    queries: usize,
    keys: usize,
    width: usize,
    /// The dropout index of its first share, and how far that moves with each query.
    mask: [usize; 2],
}

pub fn forward(projected: &[Matrix; 3], how: &Attending) -> Matrix {
    let [context] = by_heads([&projected[0]], how, |head, [context], [shares, _]| {
        let [query, key, value] = head.blocks(projected);
        head.multiply_rows(shares, query, key);
        vectorized(
            #[inline(always)]
            || {
                for (row, shares) in shares.chunks_mut(head.stride()).enumerate() {
                    head.softmax(shares);
                    head.dropout(row, shares);
                }
            },
        );
        product_into(context, head.width, head.square(shares), value);
    });
    context
}

pub fn backward(projected: &[Matrix; 3], gradient: &Matrix, how: &Attending) -> [Matrix; 3] {
    by_heads(projected.each_ref(), how, |head, [of_query, of_key, of_value], [shares, of_scores]| {
        let ([query, key, value], gradient) = (head.blocks(projected), head.block(gradient, 0));
        head.multiply_rows(shares, query, key);
        head.multiply_rows(of_scores, gradient, value);
        vectorized(
            #[inline(always)]
            || {
                let (scale, stride) = (head.scale(), head.stride());
                for (row, (shares, found)) in shares.chunks_mut(stride).zip(of_scores.chunks_mut(stride)).enumerate() {
                    head.softmax(shares);
                    found[head.keys..].fill(0.0);
                    head.dropout(row, found);
                    let mean = sum_of(shares, found, |share, found| share * found);
                    for (found, share) in found.iter_mut().zip(&*shares) {
                        *found = share * (*found - mean) * scale;
                    }
                    head.dropout(row, shares);
                }
            },
        );
        product_into(of_query, head.width, head.square(of_scores), key);
        product_into(of_key, head.width, head.square(of_scores).transposed(), query);
        product_into(of_value, head.width, head.square(shares).transposed(), gradient);
    })
}

/// Makes matrices of the shapes of `like`; the first has a row for each query, and the others for each key.
/// `fill` gets a head's block of each, and room for two matrices of shares.
fn by_heads<const N: usize>(
    like: [&Matrix; N],
    how: &Attending,
    fill: impl Fn(Head<'_>, [&mut [f32]; N], [&mut Vec<f32>; 2]) + Sync,
) -> [Matrix; N] {
    let (hidden, heads) = (like[0].columns, how.heads);
    let (width, longest) =
        (hidden / heads, [&how.queries, &how.keys].map(|all| all.iter().copied().max().unwrap_or(0)));
    let mut outputs = like.map(|matrix| vec![0.0; matrix.values().len()]);
    // For each head, its part of every row of its sequence.
    let (mut rows, mut tasks) = (outputs.each_mut().map(|values| values.chunks_mut(hidden)), Vec::new());
    for (queries, keys) in spans(&how.queries).zip(spans(&how.keys)) {
        let first = tasks.len();
        tasks.extend((0..heads).map(|head| {
            let (corner, mask) = ([queries.start, keys.start, head * width], (first + head) * longest[0] * longest[1]);
            let head = Head { how, corner, queries: queries.len(), keys: keys.len(), width, mask: [mask, longest[1]] };
            (head, std::array::from_fn::<Vec<&mut [f32]>, N, _>(|_| Vec::with_capacity(keys.len())))
        }));
        for (output, rows) in rows.iter_mut().enumerate() {
            for row in rows.take(if output == 0 { queries.len() } else { keys.len() }) {
                row.chunks_mut(width).zip(&mut tasks[first..]).for_each(|(part, task)| task.1[output].push(part));
            }
        }
    }
    let new_room = || (std::array::from_fn::<Vec<f32>, N, _>(|_| Vec::new()), [Vec::new(), Vec::new()]);
    tasks.into_par_iter().for_each_init(new_room, |(blocks, shares), (head, parts)| {
        blocks.iter_mut().zip(&parts).for_each(|(block, parts)| block.resize(parts.len() * width, 0.0));
        fill(head, blocks.each_mut().map(Vec::as_mut_slice), shares.each_mut());
        for (block, parts) in blocks.iter().zip(parts) {
            parts.into_iter().zip(block.chunks(width)).for_each(|(part, values)| part.copy_from_slice(values));
        }
    });
    outputs.map(|values| Matrix::new(values, hidden))
}

impl Head<'_> {
    fn block(self, matrix: &Matrix, side: usize) -> View<'_> {
        matrix.view().block([self.corner[side], self.corner[2]], [[self.queries, self.keys][side], self.width])
    }

    fn blocks(self, [query, key, value]: &[Matrix; 3]) -> [View<'_>; 3] {
        [self.block(query, 0), self.block(key, 1), self.block(value, 1)]
    }

    /// Rows of shares are padded to whole vectors.
    fn stride(self) -> usize {
        self.keys.next_multiple_of(LANES)
    }

    fn scale(self) -> f32 {
        1.0 / (self.width as f32).sqrt()
    }

    fn square(self, values: &[f32]) -> View<'_> {
        View { values, shape: [self.queries, self.keys], strides: [self.stride(), 1] }
    }

    /// Every row of `left` times every row of `right`.
    fn multiply_rows(self, output: &mut Vec<f32>, left: View<'_>, right: View<'_>) {
        output.resize(self.queries * self.stride(), 0.0);
        product_into(output, self.stride(), left, right.transposed());
    }

    #[inline(always)]
    fn softmax(self, row: &mut [f32]) {
        row[self.keys..].fill(f32::NEG_INFINITY);
        let (larger, scale) = (|a: f32, b: f32| if a > b { a } else { b }, self.scale());
        let mut lanes = [f32::NEG_INFINITY; LANES];
        for scores in row.as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                lanes[lane] = larger(lanes[lane], scores[lane]);
            }
        }
        let top = join(lanes, larger);
        for score in row.iter_mut() {
            *score = exp((*score - top) * scale);
        }
        let share = 1.0 / sum_of(row, row, |odds, _| odds);
        for odds in row {
            *odds *= share;
        }
    }

    #[inline(always)]
    fn dropout(self, row: usize, values: &mut [f32]) {
        self.how.dropout.apply(self.mask[0] + row * self.mask[1], values);
    }
}
