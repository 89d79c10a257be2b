//! All that another process needs to train one trial.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::attempt::{Attempt, Ending};
use super::{Job, Plan, Task};
use crate::learner::Context;
use crate::nn::Compute;
use crate::store::{Store, TrialFolder};
use crate::train::News;
use crate::{Machine, Problem, Registry, Result, Spec};

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    spec: Value,
    seed: u64,
    hash: String,
    folder: String,
    machine: Machine,
    #[serde(default)]
    slot: usize,
    #[serde(default)]
    task: Task,
}

impl Order {
    pub fn of(job: &Job, compute: &Compute, store: &Store) -> Self {
        let mut spec = job.recipe.settings.json();
        // The branch may have moved by the time that a worker starts.
        if let Some((name, commit)) =
            job.recipe.abilities.checkpoint.as_ref().and_then(|checkpoint| checkpoint.pinned())
        {
            spec["model"]["pretrained"] = format!("{name}@{commit}").into();
        }
        spec["name"] = "trial".into();
        spec["seeds"] = json!(job.recipe.seeds);
        spec["budget"] =
            if job.recipe.stages.is_empty() { Value::Null } else { json!({ "questions": job.recipe.questions() }) };
        Self {
            spec,
            seed: job.seed,
            hash: job.recipe.hash(job.seed),
            folder: job.folder.name(),
            machine: compute.as_machine(&store.root, job.recipe.is_native()),
            slot: compute.slot,
            task: job.task.clone(),
        }
    }

    /// Plans the trial again, and refuses unless that gives the same hash.
    pub fn planned(&self, registry: &Registry, then: impl FnOnce(&Plan<'_>) -> Result<Ending>) -> Result<Ending> {
        let spec = Spec::from_json(registry, &self.spec)?;
        let mut plan = Plan::new(registry, &spec, &self.machine, Store::at(&self.machine.runs).cache())?;
        if plan.arm(None)?.1.hash(self.seed) != self.hash {
            let problem =
                Problem::new("the data, the checkpoint or a component's file has changed since the run was planned");
            return Err(problem.hint("run the spec again").into());
        }
        plan.compute.slot = self.slot;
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
        let attempt = Attempt {
            recipe: plan.arm(None)?.1,
            seed: self.seed,
            store,
            folder,
            results: results.unwrap_or(folder),
            tell,
            task: &self.task,
        };
        Ok(attempt.make(context))
    }
}
