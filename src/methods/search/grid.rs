//! Searches that try every listed value.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::axes::Axes;
use super::{Finished, Point, Search};
use crate::{Component, Problem};

/// Every combination of the axes' values.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grid {
    /// Dotted key -> list of values.
    axes: Axes,
}

impl Component for Grid {
    fn check(&self) -> Result<(), Problem> {
        self.axes.only_lists()
    }
}

impl Search for Grid {
    fn axes(&self) -> IndexMap<String, Vec<Value>> {
        self.axes.spans()
    }

    fn most_points(&self) -> usize {
        self.axes()
            .values()
            .fold(1, |product, values| product.saturating_mul(values.len()))
    }

    fn propose(&self, finished: &[Finished]) -> Result<Vec<Point>, Problem> {
        let mut points = if finished.is_empty() {
            vec![Point::new()]
        } else {
            Vec::new()
        };
        for (key, values) in self.axes() {
            let with = |point: &Point, value: &Value| {
                point
                    .clone()
                    .into_iter()
                    .chain([(key.clone(), value.clone())])
                    .collect()
            };
            points = points
                .iter()
                .flat_map(|point| values.iter().map(|value| with(point, value)))
                .collect();
        }
        Ok(points)
    }
}

/// Each value of each axis, with the other keys as the spec has them.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OneAtATime {
    /// Dotted key -> list of values.
    axes: Axes,
}

impl Component for OneAtATime {
    fn check(&self) -> Result<(), Problem> {
        self.axes.only_lists()
    }
}

impl Search for OneAtATime {
    fn axes(&self) -> IndexMap<String, Vec<Value>> {
        self.axes.spans()
    }

    fn most_points(&self) -> usize {
        self.axes().values().map(Vec::len).sum()
    }

    fn propose(&self, finished: &[Finished]) -> Result<Vec<Point>, Problem> {
        let axes = self.axes().into_iter().filter(|_| finished.is_empty());
        Ok(axes
            .flat_map(|(key, values)| {
                values
                    .into_iter()
                    .map(move |value| [(key.clone(), value)].into())
            })
            .collect())
    }
}
