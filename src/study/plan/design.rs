//! A plan as `analysis` would see it after training, so that `check` can warn of the same things.

use std::collections::BTreeMap;

use super::Plan;
use crate::analysis::{self, Design, Origin, TrialResults};
use crate::data::Split;
use crate::methods::search::short_names;
use crate::store::TrialFolder;
use crate::train::Recipe;
use crate::train::outcome::{Outcome, Work};
use crate::{Registry, Result, Status, spec};

impl Plan<'_> {
    pub fn design(&self, registry: &Registry) -> Result<Design<'_>> {
        let arms = self.full_arms();
        let labels = short_names(&Vec::from_iter(arms.iter().map(|(arm, _)| arm.naming())));
        let arms = arms.into_iter().zip(labels);
        let arms = arms
            .map(|((arm, recipe), label)| {
                (
                    analysis::ArmResults {
                        label,
                        ..as_if_trained(arm, recipe)
                    },
                    &recipe.sets,
                )
            })
            .collect();
        let mut unlisted = self.undrawn_arms(registry)?;
        for (variant, ladder) in &self.ladders {
            *unlisted.entry(variant).or_default() += ladder.full_arms.len() - ladder.finalists();
        }
        Ok(Design {
            arms,
            unlisted,
            settings: &self.spec.compare,
        })
    }
}

fn as_if_trained(arm: &spec::Arm, recipe: &Recipe) -> analysis::ArmResults {
    let work = Work {
        questions_seen: recipe.questions(),
        questions_by_set: exposure(recipe),
        ..Work::default()
    };
    let outcome = Outcome {
        status: Status::Done,
        work,
        ..Outcome::default()
    };
    analysis::ArmResults {
        name: arm.name.clone(),
        variant: arm.variant.clone(),
        point: arm.point.clone(),
        questions: recipe.questions_files(),
        origin: Origin {
            trained_on: (!recipe.stages.is_empty())
                .then(|| recipe.copies.keys().cloned().collect()),
            is_random: recipe.is_random(),
            ..Origin::default()
        },
        trials: vec![TrialResults::in_folder(
            0,
            outcome,
            TrialFolder {
                path: recipe.hash(0).into(),
            },
        )],
        ..analysis::ArmResults::default()
    }
}

/// The questions that each set supplies, if a stage that doesn't fix them draws evenly from all that it holds.
fn exposure(recipe: &Recipe) -> BTreeMap<String, usize> {
    let size = |set: &String| {
        recipe.sets[set].split(Split::Train).len() + recipe.copies[set].iter().sum::<usize>()
    };
    let mut exposure = BTreeMap::new();
    for stage in &recipe.stages {
        let weights = if stage.by_set.is_empty() {
            stage.sets.iter().map(size).collect()
        } else {
            stage.by_set.clone()
        };
        let total = weights.iter().sum::<usize>() as f64;
        for (set, weight) in stage.sets.iter().zip(weights) {
            *exposure.entry(set.clone()).or_default() +=
                (stage.questions as f64 * weight as f64 / total).round() as usize;
        }
    }
    exposure
}
