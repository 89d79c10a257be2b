//! The built-in ways to choose weights.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ensembler, Members};
use crate::{Component, NonNegative, Problem, Registry, Seed};

const MAX_DRAWS: usize = 1_000_000;
const MAX_ROUNDS: usize = 10_000;

pub(crate) fn register(registry: &mut Registry) {
    registry
        .add_ensembler::<Fixed>("fixed")
        .add_ensembler::<Uniform>("uniform")
        .add_ensembler::<RandomSearch>("random_search")
        .add_ensembler::<Greedy>("greedy");
}

/// Weights that you choose.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fixed {
    /// Member -> weight. They are scaled to add up to 1.
    weights: IndexMap<String, NonNegative>,
}

impl Component for Fixed {
    fn check(&self) -> Result<(), Problem> {
        if self.weights.values().all(|weight| weight.get() == 0.0) {
            return Err(Problem::new("no weight is above 0")
                .hint("write `weights = { mixed = 0.4, staged = 0.6 }`"));
        }
        Ok(())
    }
}

impl Ensembler for Fixed {
    fn members(&self) -> Vec<String> {
        self.weights.keys().cloned().collect()
    }

    fn weights(&self, members: &Members) -> Result<Vec<f64>, Problem> {
        let mut weights = vec![0.0; members.names().len()];
        for (name, weight) in &self.weights {
            let unknown = || {
                Problem::new(format!("`weights` names `{name}`, which is no member"))
                    .suggest(name, members.names().iter().map(String::as_str))
            };
            weights[members.position(name).ok_or_else(unknown)?] += weight.get();
        }
        Ok(weights)
    }
}

/// The same weight for every member.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Uniform {}

impl Component for Uniform {}

impl Ensembler for Uniform {
    fn weights(&self, members: &Members) -> Result<Vec<f64>, Problem> {
        Ok(uniform(members))
    }
}

fn uniform(members: &Members) -> Vec<f64> {
    vec![1.0 / members.names().len() as f64; members.names().len()]
}

/// The best on dev of each member alone, the uniform mix, and weights drawn from a flat Dirichlet.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct RandomSearch {
    /// How many weightings to draw.
    draws: usize,
    /// Another seed gives other draws.
    seed: u64,
}

impl Default for RandomSearch {
    fn default() -> Self {
        Self {
            draws: 10_000,
            seed: 0,
        }
    }
}

impl Component for RandomSearch {
    fn check(&self) -> Result<(), Problem> {
        at_most("draws", self.draws, MAX_DRAWS)
    }
}

impl Ensembler for RandomSearch {
    fn weights(&self, members: &Members) -> Result<Vec<f64>, Problem> {
        let count = members.names().len();
        let mut random = Seed::new(self.seed).of("ensemble").generator();
        // Exponential draws over their sum are Dirichlet(1).
        let draw = |_| {
            let draws: Vec<f64> = (0..count)
                .map(|_| random.sample(rand_distr::Exp1))
                .collect();
            let sum: f64 = draws.iter().sum();
            draws.into_iter().map(|draw| draw / sum).collect()
        };
        let mut tried: Vec<_> = (0..count)
            .map(|member| members.alone(member))
            .chain([uniform(members)])
            .chain((0..self.draws).map(draw))
            .collect();
        Ok(tried.swap_remove(members.best(&tried)))
    }
}

/// Adds the most helpful member again and again, repeats allowed, and keeps the best round (Caruana et al. 2004).
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Greedy {
    /// How many times a member is added.
    rounds: NonZeroUsize,
}

impl Default for Greedy {
    fn default() -> Self {
        Self {
            rounds: const { NonZeroUsize::new(50).unwrap() },
        }
    }
}

impl Component for Greedy {
    fn check(&self) -> Result<(), Problem> {
        at_most("rounds", self.rounds.get(), MAX_ROUNDS)
    }
}

impl Ensembler for Greedy {
    fn weights(&self, members: &Members) -> Result<Vec<f64>, Problem> {
        let mut picks = vec![0.0; members.names().len()];
        let mut rounds = Vec::new();
        for round in 1..=self.rounds.get() {
            let with = |member| {
                picks
                    .iter()
                    .zip(members.alone(member))
                    .map(|(picks, added)| (picks + added) / round as f64)
                    .collect()
            };
            let mut tried: Vec<Vec<f64>> = (0..picks.len()).map(with).collect();
            let best = members.best(&tried);
            picks[best] += 1.0;
            rounds.push(tried.swap_remove(best));
        }
        Ok(rounds.swap_remove(members.best(&rounds)))
    }
}

fn at_most(key: &str, count: usize, limit: usize) -> Result<(), Problem> {
    if count > limit {
        Err(Problem::new(format!("`{key}` is too large")).hint(format!("the limit is {limit}")))
    } else {
        Ok(())
    }
}
