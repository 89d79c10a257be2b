//! A fitted ensemble, as it is shown.

use indexmap::IndexMap;
use serde::Serialize;

use super::run::Run;
use crate::Accuracy;
use crate::analysis::stats::Spread;
use crate::base::names::covers;
use crate::store::{EnsembleRecord, SeedRecord};

/// What `tripos ensemble --json` prints. Accuracies are means over seeds.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct EnsembleSummary {
    #[serde(rename = "type")]
    pub method: String,
    pub members: Vec<String>,
    /// Their short names.
    pub labels: Vec<String>,
    pub weights: Vec<f64>,
    /// Each member alone, on the dev questions that the weights were fitted on.
    pub members_dev: Vec<f64>,
    /// The sets of those questions.
    pub fitted_on: Vec<String>,
    pub best_member: String,
    pub seeds: Vec<u64>,
    pub dev: Accuracy,
    pub test: Accuracy,
}

impl EnsembleSummary {
    pub fn new(record: &EnsembleRecord, run: Option<&Run>) -> Self {
        let mean = |accuracy: fn(&SeedRecord) -> &Accuracy| {
            let over_seeds = |sets: &[String]| {
                Spread::from_values(
                    record
                        .seeds
                        .iter()
                        .filter_map(|seed| accuracy(seed).on(sets)),
                )
                .map(|spread| spread.mean)
            };
            let first = record
                .seeds
                .first()
                .map(accuracy)
                .cloned()
                .unwrap_or_default();
            let named = first.sets.keys().filter(|set| !set.is_empty());
            let sets: IndexMap<_, _> = named
                .filter_map(|set| Some((set.clone(), over_seeds(std::slice::from_ref(set))?)))
                .collect();
            Accuracy {
                accuracy: over_seeds(&[]),
                questions: first
                    .questions
                    .into_iter()
                    .filter(|(set, _)| sets.contains_key(set))
                    .collect(),
                sets,
                ..Accuracy::default()
            }
        };
        let dev = mean(|seed| &seed.dev);
        Self {
            method: record.settings.method.name().to_owned(),
            members: record
                .members
                .iter()
                .map(|member| member.name.clone())
                .collect(),
            labels: record
                .members
                .iter()
                .map(|member| {
                    run.map_or(&*member.name, |run| run.label_of(&member.name))
                        .into()
                })
                .collect(),
            weights: record.members.iter().map(|member| member.weight).collect(),
            members_dev: record.members.iter().map(|member| member.dev).collect(),
            fitted_on: dev
                .sets
                .keys()
                .filter(|set| covers(&record.settings.scope.on, set))
                .cloned()
                .collect(),
            best_member: record.best_member.clone(),
            seeds: record.seeds.iter().map(|seed| seed.seed).collect(),
            dev,
            test: mean(|seed| &seed.test),
        }
    }
}
