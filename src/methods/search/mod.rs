//! Sweeps: which points of a spec's settings are trained.

mod axes;
mod grid;
mod halving;
mod prompt_axes;
mod random;
mod short_names;
mod tpe;

use indexmap::IndexMap;
pub(crate) use prompt_axes::{is_prompt_axis, numbered_values};
use serde_json::Value;
pub(crate) use short_names::{DEFAULT_VARIANT, Naming, short_axis, short_names};

use crate::{Problem, Registry};

crate::component::kind!(
    /// Adds a `type` for `[sweep]`.
    add_search: Search as Search, "sweep"
);

pub(crate) fn register(registry: &mut Registry) {
    registry
        .add_search::<grid::Grid>("grid")
        .add_search::<grid::OneAtATime>("one_at_a_time")
        .add_search::<random::Random>("random")
        .add_search::<halving::Halving>("halving")
        .add_search::<tpe::Tpe>("tpe");
}

/// A value for each of some dotted keys, such as `model.freeze_layers`.
pub type Point = IndexMap<String, Value>;

/// Proposes points in rounds. Given the same results it must propose the same points: that is how a run is replayed.
pub trait Search {
    /// Each key that it sets, with values that span it: a whole list, or both ends of a range.
    fn axes(&self) -> IndexMap<String, Vec<Value>>;

    /// The most points that it proposes in all rounds together.
    fn most_points(&self) -> usize;

    /// The next round, given the results of all earlier ones in the order proposed. An empty round ends the search.
    fn propose(&self, finished: &[Finished]) -> Result<Vec<Point>, Problem>;

    /// For a search that tries its first round briefly: the rungs that thin it out, shortest first. The round has this
    /// many points, and the shortest of their full trainings this many steps. A point that is dropped has no result.
    fn rungs(&self, _points: usize, _steps: usize) -> Option<Vec<Rung>> {
        None
    }
}

/// A brief training of some points, with a whole schedule of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rung {
    /// It trains on an arm's questions divided by this, which is 2 or more.
    pub divisor: usize,
    /// How many of the best on dev go on.
    pub keep: usize,
}

/// The key under which a point on a rung has its share of the questions, such as `1/9`. No axis has this name.
const SHARE: &str = "share";

/// The point on the rung with this divisor. With 1, it trains in full.
pub(crate) fn with_share(point: &Point, divisor: usize) -> Point {
    let mut point = point.clone();
    point.shift_remove(SHARE);
    point.extend((divisor > 1).then(|| (SHARE.to_owned(), format!("1/{divisor}").into())));
    point
}

/// The inverse of [`with_share`].
pub(crate) fn divisor_of(point: &Point) -> usize {
    let divisor = || point.get(SHARE)?.as_str()?.strip_prefix("1/")?.parse().ok();
    divisor().unwrap_or(1)
}

/// The result of a point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// As it was proposed.
    pub point: Point,
    /// Mean dev accuracy over seeds. None if every seed failed.
    pub dev: Option<f64>,
}

/// A value as arms' names and plots show it.
pub(crate) fn label(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(",");
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => {
            match number
                .as_f64()
                .filter(|float| number.is_f64() && *float != 0.0 && float.abs() < 0.01)
            {
                Some(small) => format!("{small:e}"),
                None => number.to_string(),
            }
        }
        Value::Array(items) => format!("[{}]", joined(items.iter().map(label).collect())),
        Value::Object(table) => {
            format!(
                "{{{}}}",
                joined(
                    table
                        .iter()
                        .map(|(key, value)| format!("{key}={}", label(value)))
                        .collect()
                )
            )
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests;
