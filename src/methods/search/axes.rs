//! The `axes` of the built-in searches.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use crate::Problem;

/// Past this, a float lacks the halves between whole numbers.
const MAX_WHOLE: f64 = (1_u64 << 52) as f64;

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct Axes(pub IndexMap<String, Axis>);

#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Axis {
    List(Vec<Value>),
    Range(Range),
}

/// Whole numbers if both ends are.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    min: Number,
    max: Number,
    #[serde(default)]
    log: bool,
}

impl TryFrom<Map<String, Value>> for Axes {
    type Error = String;

    fn try_from(table: Map<String, Value>) -> Result<Self, String> {
        let mut axes = IndexMap::new();
        for (key, value) in table {
            match value {
                Value::Array(values) if !values.is_empty() => {
                    let mut seen = std::collections::HashSet::new();
                    if let Some(twice) = values.iter().find(|value| !seen.insert(*value)) {
                        return Err(format!("the axis `{key}` lists {twice} twice"));
                    }
                    axes.insert(key, Axis::List(values));
                }
                Value::Object(range) if range.contains_key("min") || range.contains_key("max") => {
                    let range = Range::read(range)
                        .map_err(|cause| format!("the range of `{key}` is wrong ({cause})"))?;
                    axes.insert(key, Axis::Range(range));
                }
                // TOML reads a dotted key without quotes as nested tables.
                Value::Object(nested) => {
                    let dotted: Map<_, _> = nested
                        .into_iter()
                        .map(|(inner, value)| (format!("{key}.{inner}"), value))
                        .collect();
                    axes.extend(Self::try_from(dotted)?.0);
                }
                _ => {
                    return Err(format!(
                        "the axis `{key}` must be a list of values, or a range such as {{ min = 1, max = 9 }}"
                    ));
                }
            }
        }
        if axes.is_empty() {
            Err("there is no axis".to_owned())
        } else {
            Ok(Self(axes))
        }
    }
}

impl Axes {
    pub fn spans(&self) -> IndexMap<String, Vec<Value>> {
        let span = |axis: &Axis| match axis {
            Axis::List(values) => values.clone(),
            Axis::Range(range) => vec![range.at(0.0), range.at(1.0)],
        };
        self.0
            .iter()
            .map(|(key, axis)| (key.clone(), span(axis)))
            .collect()
    }

    pub fn only_lists(&self) -> Result<(), Problem> {
        match self
            .0
            .iter()
            .find(|(_, axis)| matches!(axis, Axis::Range(_)))
        {
            Some((key, _)) => Err(Problem::new(format!("the axis `{key}` is a range"))
                .hint("list its values, or use `random`, `halving` or `tpe`")),
            None => Ok(()),
        }
    }
}

impl Axis {
    /// The value that lies this share of the way along.
    pub fn at(&self, share: f64) -> Value {
        match self {
            Self::List(values) => {
                values[((share * values.len() as f64) as usize).min(values.len() - 1)].clone()
            }
            Self::Range(range) => range.at(share),
        }
    }

    /// The inverse of [`at`](Self::at), below 1.
    pub fn share_of(&self, value: &Value) -> f64 {
        match self {
            Self::List(values) => {
                (values.iter().position(|known| known == value).unwrap_or(0) as f64 + 0.5)
                    / values.len() as f64
            }
            Self::Range(range) => {
                let [low, high] = range.scaled_ends();
                ((range.scale(value.as_f64().unwrap_or_default()) - low) / (high - low))
                    .clamp(0.0, 1.0_f64.next_down())
            }
        }
    }
}

impl Range {
    fn read(table: Map<String, Value>) -> Result<Self, String> {
        let range: Self =
            serde_json::from_value(table.into()).map_err(|cause| cause.to_string())?;
        match range.ends() {
            [min, max] if min >= max => Err("`min` must be below `max`".to_owned()),
            [min, _] if range.log && min <= 0.0 => {
                Err("with `log`, `min` must be above 0".to_owned())
            }
            [min, max]
                if (max - min).is_infinite() || (range.is_whole() && max.max(-min) > MAX_WHOLE) =>
            {
                Err("its ends are too large to draw between; list its values".to_owned())
            }
            _ => Ok(range),
        }
    }

    fn ends(&self) -> [f64; 2] {
        [&self.min, &self.max].map(|end| end.as_f64().unwrap_or_default())
    }

    fn is_whole(&self) -> bool {
        !self.min.is_f64() && !self.max.is_f64()
    }

    fn scale(&self, number: f64) -> f64 {
        if self.log { number.ln() } else { number }
    }

    /// Widened by a half for whole numbers, so that the ends are drawn as often as the rest.
    fn scaled_ends(&self) -> [f64; 2] {
        let [min, max] = self.ends();
        let margin = if self.is_whole() { 0.5 } else { 0.0 };
        [self.scale(min - margin), self.scale(max + margin)]
    }

    fn at(&self, share: f64) -> Value {
        let [low, high] = self.scaled_ends();
        let [min, max] = self.ends();
        let scaled = low + share * (high - low);
        let number = if self.log { scaled.exp() } else { scaled };
        if self.is_whole() {
            return (number.round().clamp(min, max) as i64).into();
        }
        // Few digits keep names short; a narrow range needs more of them.
        let digits = 2
            + (min.abs().max(max.abs()) / (max - min))
                .log10()
                .max(0.0)
                .round() as usize;
        format!("{number:.digits$e}")
            .parse()
            .unwrap_or(number)
            .clamp(min, max)
            .into()
    }
}
