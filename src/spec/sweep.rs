//! A variant, and the arms that its sweep makes of it.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::Override;
use super::settings::{SECTIONS, Settings, with_default_type};
use super::{Arm, Recorded, parse};
use crate::base::error::Problems;
use crate::component::SettingsReader;
use crate::component::node::{Node, Origin};
use crate::methods::search::{Point, Search, divisor_of, label, with_share};
use crate::{Choice, Problem, Registry, Result};

#[derive(Debug)]
pub(crate) struct Variant {
    pub name: String,
    label: Option<String>,
    pub sweep: Option<Sweep>,
    tree: Node,
    overrides: Vec<Override>,
    recorded: Option<Arc<Recorded>>,
}

#[derive(Debug)]
pub(crate) struct Sweep {
    pub search: Choice<dyn Search>,
    pub most_points: usize,
    pub axes: IndexMap<String, Axis>,
    origin: Origin,
}

#[derive(Debug)]
pub(crate) struct Axis {
    values: Vec<Value>,
    origin: Origin,
    /// False for a key that this variant doesn't have, such as another head's setting.
    applies: bool,
}

/// Arms that differ along one axis alone. If they all train alike, the axis does nothing.
#[derive(Debug)]
pub(crate) struct Probe {
    pub axis: String,
    pub place: String,
    pub arms: Vec<Arm>,
}

impl Variant {
    pub(super) fn read(
        registry: &Registry,
        name: String,
        label: Option<String>,
        mut tree: Node,
        overrides: &[Override],
        recorded: Option<Arc<Recorded>>,
    ) -> Result<Self> {
        let written = tree
            .get("sweep")
            .filter(|node| node.table().is_none_or(|table| !table.is_empty()));
        let sweep = written
            .map(|node| Sweep::read(registry, node))
            .transpose()?;
        // Each arm copies the tree, and a copy of every value in each would take quadratic room.
        tree.remove("sweep");
        Ok(Self {
            name,
            label,
            sweep,
            tree,
            overrides: overrides.to_vec(),
            recorded,
        })
    }

    /// The arm at a point. Keys that are no axis of this variant are left out.
    pub fn arm(&self, registry: &Registry, point: &Point) -> Result<Arm> {
        let axis = |key: &str| {
            self.sweep
                .as_ref()?
                .axes
                .get(key)
                .filter(|axis| axis.applies)
        };
        let mut tree = self.tree.clone();
        let mut taken = Point::new();
        for (key, value) in point {
            let Some(axis) = axis(key) else { continue };
            let Some(keys) = parse::dotted_key(key) else {
                continue;
            };
            tree.set(&keys, Node::from_json(value, &axis.origin))?;
            taken.insert(key.clone(), value.clone());
        }
        if !taken.is_empty() {
            // A flag has the last word. Any that fits no arm has been reported.
            self.overrides
                .iter()
                .for_each(|(keys, value)| drop(tree.set(keys, value.clone())));
        }
        let taken = with_share(&taken, divisor_of(point));
        self.recorded
            .iter()
            .for_each(|recorded| recorded.fill_arm(&self.name, &taken, &mut tree));
        let (settings, uses) = Settings::read(registry, &tree)?;
        let pairs: Vec<_> = taken
            .iter()
            .map(|(key, value)| format!("{key}={}", label(value)))
            .collect();
        let name = if pairs.is_empty() {
            self.name.clone()
        } else {
            format!("{}[{}]", self.name, pairs.join(","))
        };
        Ok(Arm {
            name,
            variant: self.name.clone(),
            label: self.label.clone(),
            point: taken,
            settings,
            uses,
            tree,
        })
    }

    /// The points of the round after these results.
    pub fn propose(
        &self,
        registry: &Registry,
        finished: &[crate::methods::search::Finished],
    ) -> Result<Vec<Point>> {
        let Some(sweep) = &self.sweep else {
            return Ok(if finished.is_empty() {
                vec![Point::new()]
            } else {
                Vec::new()
            });
        };
        let mut points = registry
            .build(&sweep.search)?
            .propose(finished)
            .map_err(|problem| problem.or_at(&sweep.origin))?;
        points.truncate(sweep.most_points - finished.len());
        Ok(points)
    }

    /// The arms along one axis, with the keys of `others` held still.
    fn along(
        &self,
        registry: &Registry,
        key: &str,
        others: &Point,
    ) -> impl Iterator<Item = Result<Arm>> {
        let values = self
            .sweep
            .iter()
            .flat_map(move |sweep| &sweep.axes[key].values);
        let point = move |value: &Value| {
            others
                .clone()
                .into_iter()
                .chain([(key.to_owned(), value.clone())])
                .collect()
        };
        values.map(move |value| self.arm(registry, &point(value)))
    }

    fn axis_keys(&self) -> Vec<String> {
        self.sweep
            .iter()
            .flat_map(|sweep| sweep.axes.keys().cloned())
            .collect()
    }

    fn set_applies(&mut self, key: &str, applies: bool) {
        self.sweep
            .iter_mut()
            .for_each(|sweep| sweep.axes[key].applies = applies);
    }
}

impl Sweep {
    fn read(registry: &Registry, written: &Node) -> Result<Self> {
        let node = &with_default_type(written, "grid");
        let search: Choice<dyn Search> = SettingsReader::new(registry).read(node, "sweep")?;
        let built = registry.build(&search)?;
        let mut problems = Problems::default();
        let axis = |(key, values): (String, Vec<Value>)| {
            let origin = node.origin_of(&["axes", &key]).clone();
            let section = parse::dotted_key(&key)
                .unwrap_or_default()
                .into_iter()
                .next()
                .unwrap_or_default();
            if !SECTIONS.contains(&section.as_str()) {
                let problem =
                    Problem::new(format!("the axis `{key}` is no key of an arm")).at(&origin);
                problems.push(problem.hint(format!(
                    "a key starts with one of `{}`",
                    SECTIONS.join("`, `")
                )));
            }
            (
                key,
                Axis {
                    values,
                    origin,
                    applies: true,
                },
            )
        };
        let axes = built.axes().into_iter().map(axis).collect();
        problems.check()?;
        Ok(Self {
            search,
            most_points: built.most_points(),
            axes,
            origin: node.origin.clone(),
        })
    }
}

/// Tries every listed value and both ends of every range, and switches off axes in the variants that lack their key.
pub(super) fn probe(
    registry: &Registry,
    variants: &mut [Variant],
    problems: &mut Problems,
) -> Vec<Probe> {
    let fits = |variant: &Variant, key: &str| {
        variant
            .along(registry, key, &Point::new())
            .any(|arm| arm.is_ok())
    };
    let fitting: Vec<Vec<_>> = variants
        .iter()
        .map(|variant| {
            variant
                .axis_keys()
                .into_iter()
                .filter(|key| fits(variant, key))
                .collect()
        })
        .collect();
    let fits_somewhere: std::collections::HashSet<_> = fitting.iter().flatten().collect();
    let mut probes = Vec::new();
    for (variant, fitting) in variants.iter_mut().zip(&fitting) {
        for key in variant.axis_keys() {
            variant.set_applies(
                &key,
                fitting.contains(&key) || !fits_somewhere.contains(&key),
            );
        }
        let Some(sweep) = &variant.sweep else {
            continue;
        };
        let first_points = problems
            .keep(variant.propose(registry, &[]))
            .unwrap_or_default();
        for (key, axis) in sweep.axes.iter().filter(|(_, axis)| axis.applies) {
            // One axis may matter only at some values of another, so both ends of the first round are tried.
            let mut holding = first_points.iter().filter(|point| point.contains_key(key));
            let mut ends: Vec<_> = [holding.next(), holding.next_back()]
                .into_iter()
                .flatten()
                .collect();
            ends.dedup_by(|a, b| {
                a.len() == b.len()
                    && a.iter()
                        .all(|(other, at)| other == key || b.get(other) == Some(at))
            });
            for others in ends {
                let mut arms: Vec<_> = variant
                    .along(registry, key, others)
                    .filter_map(|arm| problems.keep(arm))
                    .collect();
                if axis.values.len() == 1 {
                    let without: Point = others
                        .clone()
                        .into_iter()
                        .filter(|(other, _)| other != key)
                        .collect();
                    arms.extend(variant.arm(registry, &without));
                }
                probes.push(Probe {
                    axis: key.clone(),
                    place: axis.origin.to_string(),
                    arms,
                });
            }
        }
    }
    probes
}
