//! Which of a run's arms are compared with which.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::arm::ArmResults;
use super::run::{Run, can_choose};
use crate::Result;
use crate::analysis::stats::group_by;
use crate::base::names::ENSEMBLE;
use crate::spec::CompareSettings;

/// The arms of a baseline and of its rival. Each side is represented by its best on dev.
pub(crate) type Matchup<'a> = [Vec<&'a ArmResults>; 2];

impl Run {
    /// The names of every sweep's winner and of the arm that it meets.
    pub fn arms_to_confirm(&self) -> IndexSet<String> {
        let matchups = matchups(&self.arms.iter().collect::<Vec<_>>(), &self.record.compare);
        let is_lucky = |arms: &Vec<&ArmResults>| {
            let picked = self.pick(arms);
            picked.best_of > 1 && picked.origin.is_random
        };
        let picked = matchups.iter().filter(|sides| sides.iter().any(is_lucky));
        let picked = picked.filter(|sides| sides.iter().all(|arms| can_choose(arms)));
        let arms = picked.flatten().map(|arms| self.pick(arms));
        arms.filter(|arm| arm.has_finished())
            .map(|arm| arm.name)
            .collect()
    }

    /// Each is a baseline and an arm.
    pub fn pairs(&self, settings: &CompareSettings) -> Result<Vec<[ArmResults; 2]>> {
        // An ensemble that could not be fitted has been warned of.
        let names = settings
            .pairs
            .iter()
            .flatten()
            .chain(&settings.baseline)
            .filter(|name| *name != ENSEMBLE);
        for name in names {
            self.named(name)?;
        }
        let mut matchups = matchups(&self.all_arms().collect::<Vec<_>>(), settings);
        matchups.retain(|sides| sides.iter().all(|arms| can_choose(arms)));
        if let Some((ensemble, record)) = &self.ensemble {
            matchups.extend(
                self.arm(&record.best_member)
                    .map(|member| [vec![member], vec![ensemble]]),
            );
        }
        let mut pairs: Vec<_> = matchups
            .iter()
            .map(|sides| sides.each_ref().map(|arms| self.pick(arms)))
            .collect();
        let mut seen = HashSet::new();
        pairs.retain(|[baseline, arm]| {
            baseline.name != arm.name && seen.insert((baseline.name.clone(), arm.name.clone()))
        });
        Ok(pairs)
    }
}

/// The pair on the seeds that judge it. A picked arm is judged on its confirmation seeds, and so are two that both have them.
pub(crate) fn on_judged_seeds(pair: &[ArmResults; 2]) -> [ArmResults; 2] {
    let are_both_confirmed = pair.iter().all(|arm| arm.confirmed().is_some());
    pair.each_ref().map(|arm| {
        arm.confirmed()
            .filter(|_| are_both_confirmed || arm.best_of > 1)
            .unwrap_or_else(|| arm.clone())
    })
}

/// It needs no results, so `check` knows them too. No side is empty.
pub(crate) fn matchups<'a>(
    arms: &[&'a ArmResults],
    settings: &CompareSettings,
) -> Vec<Matchup<'a>> {
    let named = |name: &str| -> Vec<_> {
        arms.iter()
            .copied()
            .filter(|arm| arm.is_named(name))
            .collect()
    };
    if !settings.pairs.is_empty() {
        let for_pair = |[baseline, arm]: &[String; 2]| {
            point_by_point(&named(baseline), &named(arm), &settings.by)
        };
        return settings.pairs.iter().flat_map(for_pair).collect();
    }
    let variants = group_by(
        arms.iter().copied().filter(|arm| arm.name != ENSEMBLE),
        |arm| &arm.variant,
    );
    let Some((_, first)) = variants.first() else {
        return Vec::new();
    };
    let baseline = settings
        .baseline
        .as_deref()
        .map(named)
        .filter(|arms| !arms.is_empty())
        .unwrap_or(first.clone());
    let mut matchups = Vec::new();
    for (&variant, arms) in &variants {
        if *variant != baseline[0].variant || baseline.len() < arms.len() {
            matchups.extend(point_by_point(&baseline, arms, &settings.by));
        } else if variants.len() == 1 {
            matchups.extend(within_a_sweep(arms, &settings.by));
        }
    }
    matchups
}

/// An arm that lacks one of the axes meets the other side at every value of it.
fn point_by_point<'a>(
    baselines: &[&'a ArmResults],
    arms: &[&'a ArmResults],
    axes: &[String],
) -> Vec<Matchup<'a>> {
    let baselines = by_point(baselines, axes);
    let mut matchups = Vec::new();
    for (point, arms) in by_point(arms, axes) {
        let meets = |other: &[Option<&Value>]| match baselines.contains_key(&point) {
            true => other == point,
            false => other
                .iter()
                .zip(&point)
                .all(|(a, b)| a.is_none() || b.is_none() || a == b),
        };
        let met = baselines.iter().filter(|(other, _)| meets(other));
        matchups.extend(met.map(|(_, baselines)| [baselines.clone(), arms.clone()]));
    }
    matchups
}

/// Without variants, the first point is the baseline. Under `axes`, the other axes take the part of variants.
fn within_a_sweep<'a>(arms: &[&'a ArmResults], axes: &[String]) -> Vec<Matchup<'a>> {
    if axes.is_empty() {
        return vec![[vec![arms[0]], arms.to_vec()]];
    }
    let mut groups: Vec<_> = by_point(arms, axes)
        .into_values()
        .filter(|group| group.len() > 1)
        .collect();
    if groups.is_empty() {
        // No other axis is left, so the values meet each other.
        groups.push(arms.to_vec());
    }
    let within = |group: &Vec<&'a ArmResults>| {
        let first = group[0];
        let neighbours: Vec<_> = group[1..]
            .iter()
            .filter(|arm| differing_axes(first, arm) == 1)
            .collect();
        match neighbours.is_empty() {
            // A random search may have drawn none.
            true => vec![[vec![first], group.clone()]],
            false => neighbours
                .into_iter()
                .map(|&arm| [vec![first], vec![arm]])
                .collect(),
        }
    };
    groups.iter().flat_map(within).collect()
}

fn differing_axes(a: &ArmResults, b: &ArmResults) -> usize {
    let axes: HashSet<_> = a.point.keys().chain(b.point.keys()).collect();
    axes.into_iter()
        .filter(|&axis| a.point.get(axis) != b.point.get(axis))
        .count()
}

fn by_point<'a>(
    arms: &[&'a ArmResults],
    axes: &[String],
) -> IndexMap<Vec<Option<&'a Value>>, Vec<&'a ArmResults>> {
    group_by(arms.iter().copied(), |arm| {
        axes.iter().map(|axis| arm.point.get(axis)).collect()
    })
}
