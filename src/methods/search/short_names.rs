//! Arms' names for tables and figures: the variant's label, and of a sweep's point only what differs.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::{Point, label, numbered_values};

/// The name of the one variant of a spec that has none.
pub(crate) const DEFAULT_VARIANT: &str = "default";
/// Stored runs have `encoder` for `pretrained`.
const LOCATION_KEYS: [&str; 4] = ["pretrained", "encoder", "path", "script"];

pub(crate) struct Naming<'a> {
    pub name: &'a str,
    pub variant: &'a str,
    pub label: Option<&'a str>,
    pub point: &'a Point,
}

/// One for each arm, and no two alike.
pub(crate) fn short_names(arms: &[Naming<'_>]) -> Vec<String> {
    let mut by_variant = IndexMap::<_, Vec<_>>::new();
    arms.iter()
        .for_each(|arm| by_variant.entry(arm.variant).or_default().push(arm.point));
    let axes: IndexSet<_> = arms
        .iter()
        .flat_map(|arm| arm.point.keys())
        .map(String::as_str)
        .collect();
    let differing = |points: &[&Point]| -> HashSet<&str> {
        axes.iter()
            .copied()
            .filter(|&axis| {
                points
                    .iter()
                    .any(|point| point.get(axis) != points[0].get(axis))
            })
            .collect()
    };
    let differing: HashMap<_, _> = by_variant
        .iter()
        .map(|(&variant, points)| (variant, differing(points)))
        .collect();
    let numbered = numbered_values(arms.iter().map(|arm| arm.point));
    let short_name = |arm: &Naming<'_>| {
        let settings = arm
            .point
            .iter()
            .filter(|(axis, _)| differing[arm.variant].contains(axis.as_str()));
        let settings = settings.map(|(axis, value)| {
            let value = numbered.get(axis.as_str()).map_or_else(
                || short_value(axis, value),
                |numbers| numbers[value].clone(),
            );
            format!("{}={value}", short_axis(axis, &axes))
        });
        let settings = settings.collect::<Vec<_>>().join(", ");
        match arm.label.unwrap_or(arm.variant) {
            variant if settings.is_empty() => variant.to_owned(),
            DEFAULT_VARIANT if by_variant.len() == 1 => settings,
            variant => format!("{variant} ({settings})"),
        }
    };
    let names: Vec<_> = arms.iter().map(short_name).collect();
    let mut counts = HashMap::<_, usize>::new();
    names
        .iter()
        .for_each(|name| *counts.entry(name).or_default() += 1);
    names
        .iter()
        .zip(arms)
        .map(|(name, arm)| if counts[name] > 1 { arm.name } else { name }.to_owned())
        .collect()
}

/// The fewest last parts of a key that tell it from the other axes, and that mean something by themselves.
pub(crate) fn short_axis<'a>(axis: &'a str, axes: &IndexSet<&str>) -> &'a str {
    let is_vague = |end: &str| {
        ["train", "dev", "test", "type"].contains(&end) || end.starts_with(char::is_numeric)
    };
    let is_shared = |end: &str| {
        axes.iter()
            .any(|other| *other != axis && format!(".{other}").ends_with(&format!(".{end}")))
    };
    let mut ends = axis.rmatch_indices('.').map(|(dot, _)| &axis[dot + 1..]);
    ends.find(|end| !is_vague(end) && !is_shared(end))
        .unwrap_or(axis)
}

/// A model on the hub goes without its owner, and a file without its folder.
fn short_value(axis: &str, value: &serde_json::Value) -> String {
    let is_location = axis
        .rsplit('.')
        .next()
        .is_some_and(|key| LOCATION_KEYS.contains(&key));
    let last = value
        .as_str()
        .filter(|_| is_location)
        .and_then(|text| text.rsplit('/').next())
        .filter(|last| !last.is_empty());
    last.map_or_else(|| label(value), String::from)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn names(arms: &[(&str, Option<&str>, Value)]) -> Vec<String> {
        let points: Vec<Point> = arms
            .iter()
            .map(|(.., point)| serde_json::from_value(point.clone()).unwrap())
            .collect();
        let arms = arms
            .iter()
            .zip(&points)
            .map(|(&(variant, label, _), point)| Naming {
                name: "full",
                variant,
                label,
                point,
            });
        short_names(&arms.collect::<Vec<_>>())
    }

    #[test]
    fn only_what_differs_is_named_and_no_two_names_are_alike() {
        let point =
            |layers: usize| json!({ "model.freeze_layers": layers, "input.max_length": 64 });
        assert_eq!(
            names(&[("default", None, point(0)), ("default", None, point(1))]),
            ["freeze_layers=0", "freeze_layers=1"]
        );
        let point = |size: usize| json!({ "data.a.limit.train": size, "train.epochs": size, "curriculum.stages.0.epochs": size });
        let named = names(&[
            ("a", Some("BERT"), point(1)),
            ("a", Some("BERT"), point(2)),
            ("b", None, json!({})),
        ]);
        assert_eq!(
            named[1..],
            [
                "BERT (limit.train=2, train.epochs=2, stages.0.epochs=2)",
                "b"
            ]
        );
        let model = |name: &str| ("a", None, json!({ "model.pretrained": name }));
        assert_eq!(
            names(&[model("x/bert"), model("y/bert"), model("z/big")]),
            ["full", "full", "a (pretrained=big)"]
        );
    }
}
