//! Which keys each query sees.

use std::ops::Range;

use crate::encode::{Batch, Run, spans};
use crate::nn::Positioning;
use crate::nn::states::longest;

/// Sequence `i` of the queries attends within sequence `i` of the keys.
#[derive(Clone, Debug)]
pub struct Sight {
    pub queries: Vec<usize>,
    pub keys: Vec<usize>,
    /// Every query is in one, and none crosses the end of a sequence.
    pub runs: Vec<Run>,
    /// Of a run's keys, a query sees those within its reach.
    pub positioning: Positioning,
    /// Of the queries and of the keys. They are needed only where the reach is limited.
    pub positions: [Vec<u32>; 2],
}

impl Sight {
    pub fn whole(queries: &[usize], keys: &[usize]) -> Self {
        let runs = spans(queries).zip(spans(keys)).map(|(queries, keys)| Run { queries, keys: vec![keys] }).collect();
        Self {
            queries: queries.to_vec(),
            keys: keys.to_vec(),
            runs,
            positioning: Positioning::default(),
            positions: Default::default(),
        }
    }

    pub fn of(batch: &Batch, positioning: Positioning) -> Self {
        let mut runs = Vec::new();
        let mut restricted = batch.runs.iter().peekable();
        for sequence in batch.sequences() {
            let free = |queries| Run { queries, keys: vec![sequence.clone()] };
            let mut next = sequence.start;
            while let Some(run) = restricted.next_if(|run| run.queries.start < sequence.end) {
                runs.extend([free(next..run.queries.start), run.clone()]);
                next = run.queries.end;
            }
            runs.push(free(next..sequence.end));
        }
        runs.retain(|run| !run.queries.is_empty());
        let positions = [batch.positions.clone(), batch.positions.clone()];
        Self { queries: batch.lengths.clone(), keys: batch.lengths.clone(), runs, positioning, positions }
    }

    /// With only these of the queries. They ascend, and every sequence has one.
    pub fn for_rows(&self, rows: &[usize]) -> Self {
        let before = |end| rows.partition_point(|&row| row < end);
        let among = |range: &Range<usize>| before(range.start)..before(range.end);
        let runs = self.runs.iter().map(|run| Run { queries: among(&run.queries), keys: run.keys.clone() });
        Self {
            queries: spans(&self.queries).map(|span| among(&span).len()).collect(),
            keys: self.keys.clone(),
            runs: runs.filter(|run| !run.queries.is_empty()).collect(),
            positioning: self.positioning,
            positions: [rows.iter().map(|&row| self.positions[0][row]).collect(), self.positions[1].clone()],
        }
    }

    /// Whether each run is a sequence that has all its keys.
    #[cfg(feature = "libtorch")]
    pub fn has_whole_runs(&self) -> bool {
        let is_whole = |(run, keys): (&Run, Range<usize>)| run.keys == [keys];
        self.runs.len() == self.keys.len() && self.runs.iter().zip(spans(&self.keys)).all(is_whole)
    }

    /// These queries of the run, without the keys at either end of a range that none of them reaches.
    pub fn part_of(&self, run: &Run, queries: Range<usize>) -> Run {
        let reaches = self.positions[0][queries.clone()].iter().map(|&position| self.positioning.reach(position));
        let (from, to) = reaches.fold((u32::MAX, 0), |(from, to), one| (from.min(*one.start()), to.max(*one.end())));
        let is_reached = |key: &usize| (from..=to).contains(&self.positions[1][*key]);
        let trimmed = |keys: &Range<usize>| Some(keys.clone().find(is_reached)?..keys.clone().rfind(is_reached)? + 1);
        Run { queries, keys: run.keys.iter().filter_map(trimmed).collect() }
    }

    /// For each sequence, its queries, its keys and its runs.
    pub fn by_sequence<'a>(&self, mut runs: &'a [Run]) -> Vec<([Range<usize>; 2], &'a [Run])> {
        let with_runs = |(queries, keys): (Range<usize>, Range<usize>)| {
            let own = runs.split_off(..runs.partition_point(|run| run.queries.start < queries.end));
            ([queries, keys], own.unwrap_or_default())
        };
        spans(&self.queries).zip(spans(&self.keys)).map(with_runs).collect()
    }

    /// The most queries, and the most keys, of any sequence.
    pub fn longest(&self) -> [usize; 2] {
        [longest(&self.queries), longest(&self.keys)]
    }
}
