//! Which of a run's arms are compared with which.

use indexmap::IndexMap;
use serde_json::Value;

use super::comparison::Scope;
use super::{Arm, ENSEMBLE, Findings, Run, compare};
use crate::Result;
use crate::data::Split;
use crate::spec::CompareSettings;

impl Run {
    /// The split that verdicts use: test, unless none of its questions has a label.
    pub fn judged_split(&self) -> Split {
        let has = |split| self.arms.iter().any(|arm| arm.spread(split, &[]).is_some());
        if has(Split::Dev) && !has(Split::Test) { Split::Dev } else { Split::Test }
    }

    /// `scope` replaces the settings' sets and the usual split.
    pub fn findings(&self, settings: &CompareSettings, scope: Option<Scope<'_>>) -> Result<Findings> {
        let scope = scope.unwrap_or(Scope { sets: &settings.on, split: self.judged_split(), lists_questions: false });
        let mut findings = compare(&self.pairs(settings)?, scope)?;
        self.arms.iter().for_each(|arm| findings.warn_of_seeds(arm));
        findings.warnings.extend(self.planning_warnings());
        if scope.split == Split::Dev && !findings.comparisons.is_empty() {
            findings.warnings.insert("These verdicts use dev, which also chose checkpoints and arms, so they flatter whichever had more choices.".into());
        }
        Ok(findings)
    }

    /// As sentences.
    pub(super) fn planning_warnings(&self) -> impl Iterator<Item = String> {
        self.record.warnings.iter().map(|warning| super::sentence(warning))
    }

    /// Each is a baseline and an arm.
    pub(super) fn pairs(&self, settings: &CompareSettings) -> Result<Vec<[&Arm; 2]>> {
        let mut variants = self.by_variant();
        variants.shift_remove(ENSEMBLE);
        // An ensemble that could not be fitted has been warned of.
        let is_there = |name: &String| name != ENSEMBLE || self.ensemble.is_some();
        let mut pairs = Vec::new();
        for [baseline, arm] in settings.pairs.iter().filter(|pair| pair.iter().all(is_there)) {
            pairs.extend(self.point_by_point(&self.named(baseline)?, &self.named(arm)?, &settings.by));
        }
        if let (true, Some((_, first))) = (settings.pairs.is_empty(), variants.first()) {
            let baseline = settings
                .baseline
                .iter()
                .find(|name| is_there(name))
                .map_or_else(|| Ok(first.clone()), |name| self.named(name))?;
            for (&variant, arms) in &variants {
                if variant != baseline[0].variant || baseline.len() < arms.len() {
                    pairs.extend(self.point_by_point(&baseline, arms, &settings.by));
                } else if variants.len() == 1 {
                    // A lone sweep is compared with its own first point.
                    let groups = self.best_by_point(arms, &settings.by).into_values();
                    let first = if settings.by.is_empty() { arms[0] } else { groups.clone().next().unwrap_or(arms[0]) };
                    pairs.extend(groups.map(|arm| [first, arm]));
                }
            }
        }
        if let Some((ensemble, record)) = &self.ensemble {
            pairs.extend(self.arm(&record.best_member).map(|member| [member, ensemble]));
        }
        let mut seen = std::collections::HashSet::new();
        pairs.retain(|[baseline, arm]| baseline.name != arm.name && seen.insert((&baseline.name, &arm.name)));
        Ok(pairs)
    }

    /// An arm that lacks one of the axes meets the other side at every value of it.
    fn point_by_point<'a>(&self, baselines: &[&'a Arm], arms: &[&'a Arm], axes: &[String]) -> Vec<[&'a Arm; 2]> {
        let (baselines, mut pairs) = (self.best_by_point(baselines, axes), Vec::new());
        for (point, arm) in self.best_by_point(arms, axes) {
            let meets = |other: &&Vec<Option<&Value>>| {
                other.iter().zip(&point).all(|(a, b)| a.is_none() || b.is_none() || a == b)
            };
            match baselines.get(&point) {
                Some(&baseline) => pairs.push([baseline, arm]),
                None => pairs.extend(baselines.keys().filter(meets).map(|other| [baselines[other], arm])),
            }
        }
        pairs
    }

    fn best_by_point<'a>(&self, arms: &[&'a Arm], axes: &[String]) -> IndexMap<Vec<Option<&'a Value>>, &'a Arm> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for &arm in arms {
            groups.entry(axes.iter().map(|axis| arm.point.get(axis)).collect::<Vec<_>>()).or_default().push(arm);
        }
        groups.into_iter().filter_map(|(point, arms)| Some((point, self.best(arms)?))).collect()
    }
}
