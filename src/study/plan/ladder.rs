//! The rungs on which a search thins out its points before they train in full.

use std::sync::Arc;

use indexmap::IndexMap;

use super::planner::Planner;
use crate::base::warnings::Cause;
use crate::methods::search::{Rung, with_share};
use crate::spec::{Arm, Variant};
use crate::train::Recipe;
use crate::{Problem, Result};

type PlannedArm = (Arm, Arc<Recipe>);

pub(crate) struct Ladder {
    /// Never empty.
    pub rungs: Vec<Rung>,
    /// Every point, as it would train in full.
    pub full_arms: Vec<PlannedArm>,
    /// For each rung, one point's recipe on the next. It stands for those that will go on.
    pub stand_ins: Vec<Arc<Recipe>>,
}

impl Ladder {
    pub fn finalists(&self) -> usize {
        self.rungs
            .iter()
            .fold(self.full_arms.len(), |left, rung| left.min(rung.keep))
    }

    /// For each rung, and last for the full training: how many points it has, and their share's divisor.
    pub fn sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        let keeps = self.rungs.iter().map(|rung| rung.keep);
        let divisors = self.rungs.iter().map(|rung| rung.divisor);
        std::iter::once(self.full_arms.len())
            .chain(keeps)
            .zip(divisors.chain([1]))
    }
}

impl Planner<'_> {
    /// By variant. Where one has a ladder, its arms give way to those of its first rung.
    pub fn ladders(&mut self, arms: &mut Vec<PlannedArm>) -> Result<IndexMap<String, Ladder>> {
        let mut ladders = IndexMap::new();
        for variant in &self.spec.variants {
            let Some(sweep) = &variant.sweep else {
                continue;
            };
            let start = arms.iter().position(|(arm, _)| arm.variant == variant.name);
            let rest = &arms[start.unwrap_or(arms.len())..];
            let own = rest
                .iter()
                .take_while(|(arm, _)| arm.variant == variant.name);
            let steps = own.clone().map(|(_, recipe)| recipe.steps()).min();
            let points = own.count();
            let (Some(start), Some(steps), 2..) = (start, steps, points) else {
                continue;
            };
            let search = self.context.registry.build(&sweep.search)?;
            let Some(rungs) = search.rungs(points, steps) else {
                continue;
            };
            if steps == 0 {
                let problem = Problem::new(format!(
                    "{} has an arm that trains nothing, so its sweep cannot train it briefly",
                    variant.name
                ));
                return Err(problem.hint("use `type = \"random\"` or `\"grid\"`").into());
            } else if rungs.is_empty() {
                let case = format!(
                    "the {points} points of {}, some of {steps} steps",
                    variant.name
                );
                self.warnings.add(Cause::NO_RUNG, case);
                continue;
            }
            let own = start..start + points;
            let (ladder, first_rung) = self.ladder(variant, rungs, arms[own.clone()].to_vec())?;
            arms.splice(own, first_rung);
            ladders.insert(variant.name.clone(), ladder);
        }
        Ok(ladders)
    }

    /// Also returns the arms of its first rung.
    fn ladder(
        &mut self,
        variant: &Variant,
        rungs: Vec<Rung>,
        full_arms: Vec<PlannedArm>,
    ) -> Result<(Ladder, Vec<PlannedArm>)> {
        let (middle, full_recipe) = &full_arms[full_arms.len() / 2];
        let mut by = self.spec.compare.by.iter();
        if let Some(axis) = by.find(|&axis| middle.point.contains_key(axis)) {
            let problem = Problem::new(format!(
                "`compare.by` names `{axis}`, but the sweep of {} drops most of its values",
                variant.name
            ));
            return Err(problem.hint("make a variant for each value").into());
        }
        let registry = self.context.registry;
        let on =
            |rung: &Rung, arm: &Arm| variant.arm(registry, &with_share(&arm.point, rung.divisor));
        let first_rung = full_arms.iter().map(|(arm, _)| on(&rungs[0], arm));
        let first_rung = self.recipes(first_rung.collect::<Result<_>>()?);
        let later = rungs[1..].iter().map(|rung| on(rung, middle));
        let later = self.recipes(later.collect::<Result<_>>()?);
        let stand_ins = later.into_iter().map(|(_, recipe)| recipe);
        let ladder = Ladder {
            stand_ins: stand_ins.chain([full_recipe.clone()]).collect(),
            rungs,
            full_arms,
        };
        Ok((ladder, first_rung))
    }
}
