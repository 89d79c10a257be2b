//! All that another process needs to train one trial.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Plan;
use super::attempt::{Ending, attempt};
use super::job::Job;
use crate::store::{Store, TrialFolder};
use crate::train::{Context, News, Trial};
use crate::{Machine, Problem, Registry, Result, Spec};

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    spec: Value,
    seed: u64,
    hash: String,
    folder: String,
    machine: Machine,
    writes_model: bool,
    shares_stages: bool,
    rate_place: String,
}

impl Order {
    pub fn of(job: &Job, machine: Machine) -> Self {
        let mut spec = job.recipe.settings.json();
        (spec["name"], spec["budget"]) = ("trial".into(), json!({ "questions": job.recipe.questions() }));
        Self {
            spec,
            seed: job.seed,
            hash: job.recipe.trial_hash(job.seed),
            folder: job.folder.name(),
            machine,
            writes_model: job.writes_model,
            shares_stages: !job.fresh,
            rate_place: job.rate_place.clone(),
        }
    }

    /// Plans the trial again, and refuses unless that gives the same hash.
    pub fn planned(&self, registry: &Registry, then: impl FnOnce(&Plan<'_>) -> Result<Ending>) -> Result<Ending> {
        let spec = Spec::from_json(registry, &self.spec)?;
        let plan = Plan::new(registry, &spec, &self.machine, Store::at(&self.machine.runs).cache())?;
        if plan.arm(None)?.1.trial_hash(self.seed) != self.hash {
            let problem =
                Problem::new("the data, the checkpoint or a component's file has changed since the run was planned");
            return Err(problem.hint("run the spec again").into());
        }
        then(&plan)
    }

    /// Its results go to `results`, or else to its own folder.
    pub fn attempt(
        &self,
        context: Context<'_>,
        plan: &Plan<'_>,
        results: Option<&TrialFolder>,
        tell: &dyn Fn(News),
    ) -> Result<Ending> {
        let store = &Store::at(&self.machine.runs);
        let folder = &store.trial_named(&self.folder);
        let trial = Trial {
            recipe: plan.arm(None)?.1,
            seed: self.seed,
            store,
            folder,
            results: results.unwrap_or(folder),
            tell,
            writes_model: self.writes_model,
            shares_stages: self.shares_stages,
        };
        Ok(attempt(context, trial, &self.rate_place))
    }
}
