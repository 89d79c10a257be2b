//! Successive halving (Jamieson and Talwalkar 2016).

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::axes::Axes;
use super::random::one_round;
use super::{Finished, Point, Rung, Search};
use crate::{Component, Problem};

/// Random points, trained briefly at first. The best on dev go on to longer trainings, and the last few train in full.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Halving {
    /// Dotted key -> list of values, or `{ min = 1e-5, max = 1e-3, log = true }`.
    axes: Axes,
    /// How many points to draw.
    #[serde(default = "default_points")]
    points: NonZeroUsize,
    /// Each rung has this many times fewer points than the last, and trains this many times as long.
    #[serde(default = "default_factor")]
    factor: usize,
    /// Rungs with fewer steps are skipped, since they favour high learning rates and rank by noise.
    #[serde(default = "default_min_steps")]
    min_steps: NonZeroUsize,
    /// Another seed gives other points. They are those that `random` draws.
    #[serde(default)]
    seed: u64,
}

fn default_points() -> NonZeroUsize {
    const { NonZeroUsize::new(27).unwrap() }
}

fn default_factor() -> usize {
    3
}

fn default_min_steps() -> NonZeroUsize {
    const { NonZeroUsize::new(200).unwrap() }
}

impl Component for Halving {
    fn check(&self) -> Result<(), Problem> {
        if (2..=self.points.get()).contains(&self.factor) {
            return Ok(());
        }
        let problem = Problem::new("`factor` must be at least 2, and at most `points`");
        Err(problem.hint("the usual ones are `points = 27` and `factor = 3`"))
    }
}

impl Search for Halving {
    fn axes(&self) -> IndexMap<String, Vec<Value>> {
        self.axes.spans()
    }

    fn most_points(&self) -> usize {
        self.points.get()
    }

    fn propose(&self, finished: &[Finished]) -> Result<Vec<Point>, Problem> {
        Ok(one_round(&self.axes, self.points, self.seed, finished))
    }

    fn rungs(&self, points: usize, steps: usize) -> Option<Vec<Rung>> {
        let count = points.checked_ilog(self.factor).unwrap_or(0);
        let rung = |nth: u32| Rung {
            divisor: self.factor.pow(count - nth),
            keep: points.div_ceil(self.factor.pow(nth + 1)),
        };
        // The first rung that is long enough also makes the cuts of those before it.
        let is_long_enough = |rung: &Rung| steps / rung.divisor >= self.min_steps.get();
        Some((0..count).map(rung).filter(is_long_enough).collect())
    }
}
