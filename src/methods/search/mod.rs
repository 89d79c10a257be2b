//! Sweeps: which points of a spec's settings are trained.

mod axes;
mod grid;
mod random;
mod short_names;
mod tpe;

use indexmap::IndexMap;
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
