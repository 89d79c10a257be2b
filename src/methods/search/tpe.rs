//! The tree-structured Parzen estimator (Bergstra et al. 2011).

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::axes::{Axes, Axis};
use super::random::{default_points, draw, new_points};
use super::{Finished, Point, Search};
use crate::{Component, Problem, Seed};

/// The best quarter of the points count as good.
const GOOD_SHARE: f64 = 0.25;
/// An estimator that repeats itself this often gives way to a random draw.
const MAX_REPEATS: usize = 20;

/// Starts at random, then draws rounds of points near those with the best dev accuracy.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tpe {
    /// Dotted key -> list of values, or `{ min = 1e-5, max = 1e-3, log = true }`.
    axes: Axes,
    /// How many points to try in all.
    #[serde(default = "default_points")]
    points: NonZeroUsize,
    /// Points in the first round, which is random.
    #[serde(default = "default_startup")]
    startup: NonZeroUsize,
    /// Points in each later round. A round ends before the next is drawn, so this bounds how many train at once.
    #[serde(default = "default_round")]
    round: NonZeroUsize,
    /// Another seed gives other points.
    #[serde(default)]
    seed: u64,
}

fn default_startup() -> NonZeroUsize {
    const { NonZeroUsize::new(6).unwrap() }
}

fn default_round() -> NonZeroUsize {
    const { NonZeroUsize::new(2).unwrap() }
}

impl Component for Tpe {}

impl Search for Tpe {
    fn axes(&self) -> IndexMap<String, Vec<Value>> {
        self.axes.spans()
    }

    fn most_points(&self) -> usize {
        self.points.get()
    }

    fn propose(&self, finished: &[Finished]) -> Result<Vec<Point>, Problem> {
        let size = if finished.is_empty() {
            self.startup
        } else {
            self.round
        };
        let count = size
            .get()
            .min(self.points.get().saturating_sub(finished.len()));
        Ok(new_points(count, finished, |attempt, repeats| {
            let seed = Seed::new(self.seed).nth(finished.len()).nth(attempt);
            if finished.is_empty() || repeats >= MAX_REPEATS {
                return draw(&self.axes, seed);
            }
            self.axes
                .0
                .iter()
                .map(|(key, axis)| (key.clone(), suggest(key, axis, finished, seed.of(key))))
                .collect()
        }))
    }
}

fn suggest(key: &str, axis: &Axis, finished: &[Finished], seed: Seed) -> Value {
    let (estimator, width) = match axis {
        Axis::List(values) => (tpe::histogram_estimator(), values.len() as f64),
        Axis::Range(_) => (tpe::parzen_estimator(), 1.0),
    };
    let range = tpe::range(0.0, width).expect("an axis is never empty");
    let mut optimizer = tpe::TpeOptimizerBuilder::new()
        .gamma(GOOD_SHARE)
        .build(estimator, range)
        .expect("the share is valid");
    for Finished { point, dev } in finished {
        // It minimises, and a failed point is worse than any other.
        optimizer
            .tell(axis.share_of(&point[key]) * width, -dev.unwrap_or(-1.0))
            .expect("a share is below 1");
    }
    let place = optimizer
        .ask(&mut seed.generator())
        .expect("the estimators take any finite points");
    axis.at(if width > 1.0 {
        (place.floor() + 0.5) / width
    } else {
        place
    })
}
