//! What can be wrong with a study whose arms are each sound.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::planner::{Planner, place_of_key};
use super::prompt_sweep::only_studies_prompts;
use crate::Problem;
use crate::base::names;
use crate::data::Split;
use crate::spec::Arm;
use crate::train::Recipe;

impl Planner<'_> {
    pub fn check_axes(&mut self) {
        let mut changes = IndexMap::<_, bool>::new();
        for probe in &self.spec.probes {
            let hashes: Vec<_> = probe
                .arms
                .iter()
                .map(|arm| self.recipe(arm).map(|recipe| recipe.hash(0)))
                .collect();
            let is_idle = hashes.len() > 1
                && hashes
                    .iter()
                    .all(|hash| hash.is_some() && *hash == hashes[0]);
            *changes.entry((&probe.axis, &probe.place)).or_default() |= !is_idle;
        }
        for ((axis, place), _) in changes.into_iter().filter(|(_, changes)| !changes) {
            let hint = "every stage, a budget or a `--set` flag may override this key; remove the axis, or sweep what overrides it";
            self.problems.push(
                Problem::new(format!("the axis `{axis}` changes no arm"))
                    .at(place)
                    .hint(hint),
            );
        }
    }

    /// Such arms would tie, as if the keys made no difference to a model that read them.
    pub fn check_ignored_keys(&mut self, arms: &[(Arm, Arc<Recipe>)]) {
        let mut firsts = HashMap::new();
        // A sweep that all variants share also reaches a file of answers.
        for (arm, recipe) in arms
            .iter()
            .filter(|(arm, recipe)| arm.point.is_empty() || recipe.abilities.reads_questions)
        {
            let (first, other) = *firsts.entry(recipe.hash(0)).or_insert((arm, recipe));
            let Some((key, _)) = recipe
                .ignored
                .iter()
                .find(|(key, value)| other.ignored.get(*key) != Some(value))
            else {
                continue;
            };
            let learner = recipe.settings.learner.name();
            let message = format!(
                "`{}` and `{}` differ only in `{key}`, which the learner `{learner}` does not read",
                first.name, arm.name
            );
            let hint =
                "remove one of them, or have the learner apply the key and list it in `reads`";
            self.problems
                .push(Problem::new(message).at(place_of_key(arm, key)).hint(hint));
        }
    }

    /// Choosing among a sweep's arms, and weighting an ensemble, both need dev questions.
    pub fn check_conclusions(&mut self, arms: &[(Arm, Arc<Recipe>)]) {
        let on = &self.spec.compare.on;
        let ensemble_on = self.spec.ensemble.as_ref().map(|ensemble| {
            if ensemble.scope.on.is_empty() {
                on
            } else {
                &ensemble.scope.on
            }
        });
        let has_dev = |recipe: &Recipe, sets| {
            recipe
                .sets
                .iter()
                .any(|(name, set)| names::covers(sets, name) && !set.split(Split::Dev).is_empty())
        };
        for (arm, recipe) in arms {
            let fault = match ensemble_on {
                Some(sets) if !has_dev(recipe, sets) => {
                    "there are no dev questions to fit the ensemble on"
                }
                _ if !arm.point.is_empty()
                    && !has_dev(recipe, &[])
                    && !only_studies_prompts(self.context.registry, self.spec, arm, recipe) =>
                {
                    "there are no dev questions to choose among the sweep's arms"
                }
                _ => continue,
            };
            self.problems.push(
                Problem::new(fault)
                    .at(arm.place(&["data"]))
                    .hint("add `split = { dev = 0.1 }` to a set, or name another in `on`"),
            );
        }
    }
}
