//! Attention, one head of one sequence at a time. Its probabilities stay in the cache, and are recomputed backwards.

use std::ops::Range;

use rayon::prelude::*;

use super::super::engine::Attending;
use super::super::sight::Sight;
use super::math::{LANES, exp, largest, sum_of, vectorized};
use super::matrix::{Matrix, View, add_to, by_rows};
use super::product::{product_into, product_onto};
use crate::encode::Run;

/// Where reach is limited, queries go in blocks of this many, each with only the keys that it may see.
const BLOCK: usize = 48;

/// One head, for queries that are given the same keys.
#[derive(Clone, Copy)]
struct Block<'a> {
    how: &'a Attending,
    run: &'a Run,
    /// The keys in all its ranges.
    keys: usize,
    /// The first query and the first key of its sequence.
    origin: [usize; 2],
    /// The head's first column among the queries and among the keys.
    columns: [usize; 2],
    head_dim: usize,
    /// The dropout index of the sequence's first probability, and how far that moves with each query.
    mask: [usize; 2],
}

pub fn forward([query, key, value]: &[Matrix; 3], how: &Attending) -> Matrix {
    let [context] = by_heads(query, key, how, |block, [context], [probs, _]| {
        block.multiply_rows(probs, query, key);
        vectorized(
            #[inline(always)]
            || {
                for (row, probs) in probs.chunks_mut(block.stride()).enumerate() {
                    block.softmax(row, probs);
                    block.dropout(row, probs);
                }
            },
        );
        block.weigh_keys(context, probs, value);
    });
    context
}

pub fn backward([query, key, value]: &[Matrix; 3], gradient: &Matrix, how: &Attending) -> [Matrix; 3] {
    let found = by_heads(query, key, how, |block, [grad_query, grad_key, grad_value], [probs, grad_scores]| {
        block.multiply_rows(probs, query, key);
        block.multiply_rows(grad_scores, gradient, value);
        vectorized(
            #[inline(always)]
            || {
                let scale = block.scale();
                let stride = block.stride();
                for (row, (probs, found)) in probs.chunks_mut(stride).zip(grad_scores.chunks_mut(stride)).enumerate() {
                    block.softmax(row, probs);
                    found[block.keys..].fill(0.0);
                    block.dropout(row, found);
                    let mean = sum_of(probs, found, |prob, found| prob * found);
                    for (found, prob) in found.iter_mut().zip(&*probs) {
                        *found = prob * (*found - mean) * scale;
                    }
                    block.dropout(row, probs);
                }
            },
        );
        block.weigh_keys(grad_query, grad_scores, key);
        block.weigh_queries(grad_key, grad_scores, query);
        block.weigh_queries(grad_value, probs, gradient);
    });
    let [grad_query, grad_key, grad_value] = found;
    let head_dim = query.columns / how.heads;
    [grad_query, summed_by_group(grad_key, key.columns, head_dim), summed_by_group(grad_value, key.columns, head_dim)]
}

/// Makes matrices with columns for every head; the first has a row for each query, and the others for each key.
/// `fill` gets one head's part of each for one sequence to add to, and room for two matrices of probabilities.
fn by_heads<const N: usize>(
    query: &Matrix,
    key: &Matrix,
    how: &Attending,
    fill: impl Fn(Block<'_>, [&mut [f32]; N], [&mut Vec<f32>; 2]) + Sync,
) -> [Matrix; N] {
    let hidden = query.columns;
    let heads = how.heads;
    let longest = how.sight.longest();
    let runs = blocks_of(&how.sight);
    let head_dim = hidden / heads;
    let group = hidden / key.columns;
    let mut outputs: [_; N] = std::array::from_fn(|index| vec![0.0; [query, key][index.min(1)].shape()[0] * hidden]);
    // For each head, its part of every row of its sequence.
    let mut rows = outputs.each_mut().map(|values| values.chunks_mut(hidden));
    let mut tasks = Vec::new();
    for (sides, runs) in how.sight.by_sequence(&runs) {
        let first = tasks.len();
        let origin = sides.each_ref().map(|side| side.start);
        let new_parts = || std::array::from_fn::<Vec<&mut [f32]>, N, _>(|_| Vec::with_capacity(sides[1].len()));
        tasks.extend((0..heads).map(|_| (origin, runs, new_parts())));
        for (output, rows) in rows.iter_mut().enumerate() {
            for row in rows.take(sides[output.min(1)].len()) {
                row.chunks_mut(head_dim).zip(&mut tasks[first..]).for_each(|(part, task)| task.2[output].push(part));
            }
        }
    }
    let new_room = || (std::array::from_fn::<Vec<f32>, N, _>(|_| Vec::new()), [Vec::new(), Vec::new()]);
    tasks.into_par_iter().enumerate().for_each_init(new_room, |(sums, probs), (task, (origin, runs, parts))| {
        for (sums, parts) in sums.iter_mut().zip(&parts) {
            sums.clear();
            sums.resize(parts.len() * head_dim, 0.0);
        }
        let head = task % heads;
        let mask = [task * longest[0] * longest[1], longest[1]];
        for run in runs {
            let keys = run.keys.iter().map(Range::len).sum();
            let columns = [head * head_dim, head / group * head_dim];
            let block = Block { how, run, keys, origin, columns, head_dim, mask };
            fill(block, sums.each_mut().map(Vec::as_mut_slice), probs.each_mut());
        }
        for (sums, parts) in sums.iter().zip(parts) {
            parts.into_iter().zip(sums.chunks(head_dim)).for_each(|(part, values)| part.copy_from_slice(values));
        }
    });
    outputs.map(|values| Matrix::new(values, hidden))
}

fn blocks_of(sight: &Sight) -> Vec<Run> {
    if sight.positioning.is_unlimited() {
        return sight.runs.clone();
    }
    let starts = sight.runs.iter().flat_map(|run| run.queries.clone().step_by(BLOCK).map(move |start| (run, start)));
    starts.map(|(run, start)| sight.part_of(run, start..run.queries.end.min(start + BLOCK))).collect()
}

/// Adds up the heads that share a key.
fn summed_by_group(by_head: Matrix, columns: usize, head_dim: usize) -> Matrix {
    let all = by_head.view();
    let group = by_head.columns / columns;
    if group == 1 {
        return by_head;
    }
    let ([sums], []) = by_rows(
        [all.shape[0], columns],
        #[inline(always)]
        |row, [sums], []| {
            for (head, terms) in all.row(row).chunks(head_dim).enumerate() {
                add_to(&mut sums[head / group * head_dim..], terms);
            }
        },
    );
    sums
}

impl<'a> Block<'a> {
    fn queries(self, matrix: &Matrix) -> View<'_> {
        matrix.view().block([self.run.queries.start, self.columns[0]], [self.run.queries.len(), self.head_dim])
    }

    fn keys<'m>(self, matrix: &'m Matrix, keys: &Range<usize>) -> View<'m> {
        matrix.view().block([keys.start, self.columns[1]], [keys.len(), self.head_dim])
    }

    /// Each range of keys, with its first column among the probabilities.
    #[inline(always)]
    fn ranges(self) -> impl Iterator<Item = (usize, &'a Range<usize>)> {
        self.run.keys.iter().scan(0, |next, keys| Some((std::mem::replace(next, *next + keys.len()), keys)))
    }

    /// Rows of probabilities are padded to whole vectors.
    fn stride(self) -> usize {
        self.keys.next_multiple_of(LANES)
    }

    fn scale(self) -> f32 {
        1.0 / (self.head_dim as f32).sqrt()
    }

    fn probs<'s>(self, values: &'s [f32], column: usize, keys: &Range<usize>) -> View<'s> {
        View { values: &values[column..], shape: [self.run.queries.len(), keys.len()], strides: [self.stride(), 1] }
    }

    /// Every query's row of `left` times every key's row of `right`.
    fn multiply_rows(self, output: &mut Vec<f32>, left: &Matrix, right: &Matrix) {
        output.resize(self.run.queries.len() * self.stride(), 0.0);
        for (column, keys) in self.ranges() {
            product_into(&mut output[column..], self.stride(), self.queries(left), self.keys(right, keys).transposed());
        }
    }

    /// Adds to each query's row of `sums` the keys' rows of `matrix`, by their probabilities.
    fn weigh_keys(self, sums: &mut [f32], probs: &[f32], matrix: &Matrix) {
        let sums = &mut sums[(self.run.queries.start - self.origin[0]) * self.head_dim..];
        for (column, keys) in self.ranges() {
            product_onto(sums, self.head_dim, self.probs(probs, column, keys), self.keys(matrix, keys));
        }
    }

    /// The same the other way round.
    fn weigh_queries(self, sums: &mut [f32], probs: &[f32], matrix: &Matrix) {
        for (column, keys) in self.ranges() {
            let sums = &mut sums[(keys.start - self.origin[1]) * self.head_dim..];
            product_onto(sums, self.head_dim, self.probs(probs, column, keys).transposed(), self.queries(matrix));
        }
    }

    #[inline(always)]
    fn softmax(self, query: usize, row: &mut [f32]) {
        let Sight { positioning, positions: [query_positions, key_positions], .. } = &*self.how.sight;
        if !positioning.is_unlimited() {
            let (from, to) = positioning.reach(query_positions[self.run.queries.start + query]).into_inner();
            for (column, keys) in self.ranges() {
                for (score, &position) in row[column..].iter_mut().zip(&key_positions[keys.clone()]) {
                    *score = if (position < from) | (position > to) { f32::NEG_INFINITY } else { *score };
                }
            }
        }
        row[self.keys..].fill(f32::NEG_INFINITY);
        let top = largest(row);
        let scale = self.scale();
        for score in row.iter_mut() {
            *score = exp((*score - top) * scale);
        }
        let inverse_sum = 1.0 / sum_of(row, row, |odds, _| odds);
        for odds in row {
            *odds *= inverse_sum;
        }
    }

    #[inline(always)]
    fn dropout(self, query: usize, row: &mut [f32]) {
        let first = self.mask[0] + (self.run.queries.start - self.origin[0] + query) * self.mask[1];
        for (column, keys) in self.ranges() {
            // The last range takes the padding with it, so that its loop has only whole vectors.
            let end = if column + keys.len() == self.keys { row.len() } else { column + keys.len() };
            self.how.dropout.apply(first + keys.start - self.origin[1], &mut row[column..end]);
        }
    }
}
