//! Which keys each query sees.

use std::ops::Range;

use super::padding::longest;
use crate::encode::{Batch, Segment, spans};
use crate::nn::Positioning;

/// Sequence `i` of the queries attends within sequence `i` of the keys.
#[derive(Clone, Debug)]
pub struct AttentionMask {
    pub queries: Vec<usize>,
    pub keys: Vec<usize>,
    /// Every query is in one, and none crosses the end of a sequence.
    pub segments: Vec<Segment>,
    /// Of a segment's keys, a query sees those within its window.
    pub positioning: Positioning,
    /// Of the queries and of the keys. They are needed only where there is a window.
    pub positions: [Vec<u32>; 2],
}

impl AttentionMask {
    pub fn whole(queries: &[usize], keys: &[usize]) -> Self {
        let segments = spans(queries)
            .zip(spans(keys))
            .map(|(queries, keys)| Segment {
                queries,
                keys: vec![keys],
            })
            .collect();
        Self {
            queries: queries.to_vec(),
            keys: keys.to_vec(),
            segments,
            positioning: Positioning::default(),
            positions: Default::default(),
        }
    }

    pub fn new(batch: &Batch, positioning: Positioning) -> Self {
        let mut segments = Vec::new();
        let mut restricted = batch.segments.iter().peekable();
        for sequence in batch.sequences() {
            let free = |queries| Segment {
                queries,
                keys: vec![sequence.clone()],
            };
            let mut next = sequence.start;
            while let Some(segment) =
                restricted.next_if(|segment| segment.queries.start < sequence.end)
            {
                segments.extend([free(next..segment.queries.start), segment.clone()]);
                next = segment.queries.end;
            }
            segments.push(free(next..sequence.end));
        }
        segments.retain(|segment| !segment.queries.is_empty());
        let positions = [batch.positions.clone(), batch.positions.clone()];
        Self {
            queries: batch.lengths.clone(),
            keys: batch.lengths.clone(),
            segments,
            positioning,
            positions,
        }
    }

    /// With only these of the queries. They ascend, and every sequence has one.
    pub fn for_rows(&self, rows: &[usize]) -> Self {
        let before = |end| rows.partition_point(|&row| row < end);
        let among = |range: &Range<usize>| before(range.start)..before(range.end);
        let segments = self.segments.iter().map(|segment| Segment {
            queries: among(&segment.queries),
            keys: segment.keys.clone(),
        });
        Self {
            queries: spans(&self.queries)
                .map(|span| among(&span).len())
                .collect(),
            keys: self.keys.clone(),
            segments: segments
                .filter(|segment| !segment.queries.is_empty())
                .collect(),
            positioning: self.positioning,
            positions: [
                rows.iter().map(|&row| self.positions[0][row]).collect(),
                self.positions[1].clone(),
            ],
        }
    }

    /// Whether each segment is a sequence that has all its keys.
    #[cfg(feature = "libtorch")]
    pub fn has_whole_segments(&self) -> bool {
        let is_whole = |(segment, keys): (&Segment, Range<usize>)| segment.keys == [keys];
        self.segments.len() == self.keys.len()
            && self.segments.iter().zip(spans(&self.keys)).all(is_whole)
    }

    /// These queries of the segment, without the keys at either end of a range that lie in none of their windows.
    pub fn trimmed(&self, segment: &Segment, queries: Range<usize>) -> Segment {
        let windows = self.positions[0][queries.clone()]
            .iter()
            .map(|&position| self.positioning.window(position));
        let (from, to) = windows.fold((u32::MAX, 0), |(from, to), one| {
            (from.min(*one.start()), to.max(*one.end()))
        });
        let in_window = |key: &usize| (from..=to).contains(&self.positions[1][*key]);
        let trim = |keys: &Range<usize>| {
            Some(keys.clone().find(in_window)?..keys.clone().rfind(in_window)? + 1)
        };
        Segment {
            queries,
            keys: segment.keys.iter().filter_map(trim).collect(),
        }
    }

    /// For each sequence, its queries, its keys and its segments.
    pub fn by_sequence<'a>(
        &self,
        mut segments: &'a [Segment],
    ) -> Vec<([Range<usize>; 2], &'a [Segment])> {
        let with_segments = |(queries, keys): (Range<usize>, Range<usize>)| {
            let own = segments.split_off(
                ..segments.partition_point(|segment| segment.queries.start < queries.end),
            );
            ([queries, keys], own.unwrap_or_default())
        };
        spans(&self.queries)
            .zip(spans(&self.keys))
            .map(with_segments)
            .collect()
    }

    /// The most queries, and the most keys, of any sequence.
    pub fn longest(&self) -> [usize; 2] {
        [longest(&self.queries), longest(&self.keys)]
    }
}
