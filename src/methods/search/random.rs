//! Random search (Bergstra and Bengio 2012).

use std::num::NonZeroUsize;

use indexmap::{IndexMap, IndexSet};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::axes::Axes;
use super::{Finished, Point, Search};
use crate::{Component, Problem, Seed};

/// After this many repeats in a row, the axes are taken to have no new point left.
const MAX_REPEATS: usize = 500;

/// Points drawn at random, none twice. Asking for more keeps the earlier ones.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Random {
    /// Dotted key -> list of values, or `{ min = 1e-5, max = 1e-3, log = true }`.
    axes: Axes,
    /// How many points to draw.
    #[serde(default = "default_points")]
    points: NonZeroUsize,
    /// Another seed gives other points.
    #[serde(default)]
    seed: u64,
}

pub(super) fn default_points() -> NonZeroUsize {
    const { NonZeroUsize::new(16).unwrap() }
}

impl Component for Random {}

impl Search for Random {
    fn axes(&self) -> IndexMap<String, Vec<Value>> {
        self.axes.spans()
    }

    fn most_points(&self) -> usize {
        self.points.get()
    }

    fn propose(&self, finished: &[Finished]) -> Result<Vec<Point>, Problem> {
        Ok(one_round(&self.axes, self.points, self.seed, finished))
    }
}

pub(super) fn one_round(
    axes: &Axes,
    points: NonZeroUsize,
    seed: u64,
    finished: &[Finished],
) -> Vec<Point> {
    let count = if finished.is_empty() { points.get() } else { 0 };
    new_points(count, finished, |attempt, _| {
        draw(axes, Seed::new(seed).nth(attempt))
    })
}

pub(super) fn draw(axes: &Axes, seed: Seed) -> Point {
    axes.0
        .iter()
        .map(|(key, axis)| (key.clone(), axis.at(seed.of(key).generator().random())))
        .collect()
}

/// Up to `count` points that are neither finished nor alike. `draw` gets the attempt, and the repeats just before it.
pub(super) fn new_points(
    count: usize,
    finished: &[Finished],
    mut draw: impl FnMut(usize, usize) -> Point,
) -> Vec<Point> {
    let values = |point: &Point| point.values().cloned().collect::<Vec<_>>();
    let mut seen: IndexSet<_> = finished
        .iter()
        .map(|result| values(&result.point))
        .collect();
    let mut points = Vec::new();
    let mut attempt = 0;
    let mut repeats = 0;
    while points.len() < count && repeats < MAX_REPEATS {
        let point = draw(attempt, repeats);
        attempt += 1;
        repeats += 1;
        if seen.insert(values(&point)) {
            points.push(point);
            repeats = 0;
        }
    }
    points
}
