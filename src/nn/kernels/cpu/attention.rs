//! Attention, one head of one sequence at a time. Its weights stay in the cache, and are recomputed backwards.

use std::ops::Range;

use rayon::prelude::*;

use super::super::engine::AttentionConfig;
use super::super::mask::AttentionMask;
use super::math::{LANES, exp, largest, sum_by, vectorized};
use super::matrix::{Matrix, View, add_to, by_rows};
use super::product::{product_into, product_onto};
use crate::encode::Segment;

/// Under a window, queries go in blocks of this many, each with only the keys that it may see.
const BLOCK: usize = 48;

/// One head, for queries that are given the same keys.
#[derive(Clone, Copy)]
struct Block<'a> {
    config: &'a AttentionConfig,
    segment: &'a Segment,
    /// The keys in all its ranges.
    keys: usize,
    /// The first query and the first key of its sequence.
    origin: [usize; 2],
    /// The head's first column among the queries and among the keys.
    columns: [usize; 2],
    head_dim: usize,
    /// The dropout index of the sequence's first weight, and how far that moves with each query.
    dropout_index: [usize; 2],
}

pub fn forward([query, key, value]: &[Matrix; 3], config: &AttentionConfig) -> Matrix {
    let [context] = by_heads(query, key, config, |block, [context], [weights, _]| {
        block.multiply_rows(weights, query, key);
        vectorized(
            #[inline(always)]
            || {
                for (row, weights) in weights.chunks_mut(block.stride()).enumerate() {
                    block.softmax(row, weights);
                    block.dropout(row, weights);
                }
            },
        );
        block.weigh_keys(context, weights, value);
    });
    context
}

pub fn backward(
    [query, key, value]: &[Matrix; 3],
    gradient: &Matrix,
    config: &AttentionConfig,
) -> [Matrix; 3] {
    let grad = by_heads(
        query,
        key,
        config,
        |block, [grad_query, grad_key, grad_value], [weights, grad_scores]| {
            block.multiply_rows(weights, query, key);
            block.multiply_rows(grad_scores, gradient, value);
            vectorized(
                #[inline(always)]
                || {
                    let scale = block.scale();
                    let stride = block.stride();
                    for (row, (weights, grad)) in weights
                        .chunks_mut(stride)
                        .zip(grad_scores.chunks_mut(stride))
                        .enumerate()
                    {
                        block.softmax(row, weights);
                        grad[block.keys..].fill(0.0);
                        block.dropout(row, grad);
                        let mean = sum_by(weights, grad, |weight, grad| weight * grad);
                        for (grad, weight) in grad.iter_mut().zip(&*weights) {
                            *grad = weight * (*grad - mean) * scale;
                        }
                        block.dropout(row, weights);
                    }
                },
            );
            block.weigh_keys(grad_query, grad_scores, key);
            block.weigh_queries(grad_key, grad_scores, query);
            block.weigh_queries(grad_value, weights, gradient);
        },
    );
    let [grad_query, grad_key, grad_value] = grad;
    let head_dim = query.columns / config.heads;
    [
        grad_query,
        summed_by_group(grad_key, key.columns, head_dim),
        summed_by_group(grad_value, key.columns, head_dim),
    ]
}

/// Makes matrices with columns for every head; the first has a row for each query, and the others for each key.
/// `fill` gets one head's part of each for one sequence to add to, and room for two matrices of attention weights.
fn by_heads<const N: usize>(
    query: &Matrix,
    key: &Matrix,
    config: &AttentionConfig,
    fill: impl Fn(Block<'_>, [&mut [f32]; N], [&mut Vec<f32>; 2]) + Sync,
) -> [Matrix; N] {
    let hidden = query.columns;
    let heads = config.heads;
    let longest = config.mask.longest();
    let segments = split_into_blocks(&config.mask);
    let head_dim = hidden / heads;
    let group = hidden / key.columns;
    let mut outputs: [_; N] =
        std::array::from_fn(|index| vec![0.0; [query, key][index.min(1)].shape()[0] * hidden]);
    // For each head, its part of every row of its sequence.
    let mut rows = outputs.each_mut().map(|values| values.chunks_mut(hidden));
    let mut tasks = Vec::new();
    for (sides, segments) in config.mask.by_sequence(&segments) {
        let first = tasks.len();
        let origin = sides.each_ref().map(|side| side.start);
        let new_parts =
            || std::array::from_fn::<Vec<&mut [f32]>, N, _>(|_| Vec::with_capacity(sides[1].len()));
        tasks.extend((0..heads).map(|_| (origin, segments, new_parts())));
        for (output, rows) in rows.iter_mut().enumerate() {
            for row in rows.take(sides[output.min(1)].len()) {
                row.chunks_mut(head_dim)
                    .zip(&mut tasks[first..])
                    .for_each(|(part, task)| task.2[output].push(part));
            }
        }
    }
    let new_room = || {
        (
            std::array::from_fn::<Vec<f32>, N, _>(|_| Vec::new()),
            [Vec::new(), Vec::new()],
        )
    };
    tasks.into_par_iter().enumerate().for_each_init(
        new_room,
        |(sums, weights), (task, (origin, segments, parts))| {
            for (sums, parts) in sums.iter_mut().zip(&parts) {
                sums.clear();
                sums.resize(parts.len() * head_dim, 0.0);
            }
            let head = task % heads;
            let dropout_index = [task * longest[0] * longest[1], longest[1]];
            for segment in segments {
                let keys = segment.keys.iter().map(Range::len).sum();
                let columns = [head * head_dim, head / group * head_dim];
                let block = Block {
                    config,
                    segment,
                    keys,
                    origin,
                    columns,
                    head_dim,
                    dropout_index,
                };
                fill(
                    block,
                    sums.each_mut().map(Vec::as_mut_slice),
                    weights.each_mut(),
                );
            }
            for (sums, parts) in sums.iter().zip(parts) {
                parts
                    .into_iter()
                    .zip(sums.chunks(head_dim))
                    .for_each(|(part, values)| part.copy_from_slice(values));
            }
        },
    );
    outputs.map(|values| Matrix::new(values, hidden))
}

fn split_into_blocks(mask: &AttentionMask) -> Vec<Segment> {
    if mask.positioning.is_unlimited() {
        return mask.segments.clone();
    }
    let starts = mask.segments.iter().flat_map(|segment| {
        segment
            .queries
            .clone()
            .step_by(BLOCK)
            .map(move |start| (segment, start))
    });
    starts
        .map(|(segment, start)| {
            mask.trimmed(segment, start..segment.queries.end.min(start + BLOCK))
        })
        .collect()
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
        matrix.view().block(
            [self.segment.queries.start, self.columns[0]],
            [self.segment.queries.len(), self.head_dim],
        )
    }

    fn keys<'m>(self, matrix: &'m Matrix, keys: &Range<usize>) -> View<'m> {
        matrix
            .view()
            .block([keys.start, self.columns[1]], [keys.len(), self.head_dim])
    }

    /// Each range of keys, with its first column among the attention weights.
    #[inline(always)]
    fn ranges(self) -> impl Iterator<Item = (usize, &'a Range<usize>)> {
        self.segment.keys.iter().scan(0, |next, keys| {
            Some((std::mem::replace(next, *next + keys.len()), keys))
        })
    }

    /// Rows of attention weights are padded to whole vectors.
    fn stride(self) -> usize {
        self.keys.next_multiple_of(LANES)
    }

    fn scale(self) -> f32 {
        1.0 / (self.head_dim as f32).sqrt()
    }

    fn weights<'s>(self, values: &'s [f32], column: usize, keys: &Range<usize>) -> View<'s> {
        View {
            values: &values[column..],
            shape: [self.segment.queries.len(), keys.len()],
            strides: [self.stride(), 1],
        }
    }

    /// Every query's row of `left` times every key's row of `right`.
    fn multiply_rows(self, output: &mut Vec<f32>, left: &Matrix, right: &Matrix) {
        output.resize(self.segment.queries.len() * self.stride(), 0.0);
        for (column, keys) in self.ranges() {
            product_into(
                &mut output[column..],
                self.stride(),
                self.queries(left),
                self.keys(right, keys).transposed(),
            );
        }
    }

    /// Adds to each query's row of `sums` the keys' rows of `matrix`, by their attention weights.
    fn weigh_keys(self, sums: &mut [f32], weights: &[f32], matrix: &Matrix) {
        let sums = &mut sums[(self.segment.queries.start - self.origin[0]) * self.head_dim..];
        for (column, keys) in self.ranges() {
            product_onto(
                sums,
                self.head_dim,
                self.weights(weights, column, keys),
                self.keys(matrix, keys),
            );
        }
    }

    /// The same the other way round.
    fn weigh_queries(self, sums: &mut [f32], weights: &[f32], matrix: &Matrix) {
        for (column, keys) in self.ranges() {
            let sums = &mut sums[(keys.start - self.origin[1]) * self.head_dim..];
            product_onto(
                sums,
                self.head_dim,
                self.weights(weights, column, keys).transposed(),
                self.queries(matrix),
            );
        }
    }

    #[inline(always)]
    fn softmax(self, query: usize, row: &mut [f32]) {
        let AttentionMask {
            positioning,
            positions: [query_positions, key_positions],
            ..
        } = &*self.config.mask;
        if !positioning.is_unlimited() {
            let (from, to) = positioning
                .window(query_positions[self.segment.queries.start + query])
                .into_inner();
            for (column, keys) in self.ranges() {
                for (score, &position) in row[column..].iter_mut().zip(&key_positions[keys.clone()])
                {
                    *score = if (position < from) | (position > to) {
                        f32::NEG_INFINITY
                    } else {
                        *score
                    };
                }
            }
        }
        row[self.keys..].fill(f32::NEG_INFINITY);
        let top = largest(row);
        let scale = self.scale();
        for score in row.iter_mut() {
            *score = exp((*score - top) * scale);
        }
        let inverse_sum = 1.0 / sum_by(row, row, |weight, _| weight);
        for weight in row {
            *weight *= inverse_sum;
        }
    }

    #[inline(always)]
    fn dropout(self, query: usize, row: &mut [f32]) {
        let first = self.dropout_index[0]
            + (self.segment.queries.start - self.origin[0] + query) * self.dropout_index[1];
        for (column, keys) in self.ranges() {
            // The last range takes the padding with it, so that its loop has only whole vectors.
            let end = if column + keys.len() == self.keys {
                row.len()
            } else {
                column + keys.len()
            };
            self.config
                .dropout
                .apply(first + keys.start - self.origin[1], &mut row[column..end]);
        }
    }
}
