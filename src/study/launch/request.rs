//! All that another process needs to train one trial.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::executor::{Executor, JobResult};
use super::job::Job;
use crate::base::stop::Stop;
use crate::nn::Compute;
use crate::store::{Store, TrialFolder};
use crate::study::plan::{Plan, Task};
use crate::train::ProgressEvent;
use crate::{Machine, Problem, Registry, Result, Spec};

#[derive(Serialize, Deserialize)]
pub(super) struct JobRequest {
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

impl JobRequest {
    pub fn new(job: &Job, compute: &Compute, store: &Store) -> Self {
        let mut spec = job.recipe.settings.json();
        // The branch may have moved by the time that a worker starts.
        if let Some(name) = &job.recipe.abilities.pinned_name {
            spec["model"]["pretrained"] = name.as_str().into();
        }
        spec["name"] = "trial".into();
        spec["seeds"] = json!(job.recipe.seeds);
        spec["budget"] = if job.recipe.stages.is_empty() {
            Value::Null
        } else {
            json!({ "questions": job.recipe.questions() })
        };
        Self {
            spec,
            seed: job.seed,
            hash: job.recipe.hash(job.seed),
            folder: job.folder.name(),
            machine: compute.as_machine(&store.root, job.recipe.abilities.uses_backend),
            slot: compute.slot,
            task: job.task.clone(),
        }
    }

    /// Plans the trial again, and refuses unless that gives the same hash. Its results go to the folder that `begin`
    /// returns, or else to its own.
    pub fn run(
        &self,
        registry: &Registry,
        stop: &Stop,
        emit: &dyn Fn(ProgressEvent),
        begin: impl FnOnce(&Compute) -> Result<Option<TrialFolder>>,
    ) -> Result<JobResult> {
        let store = &Store::new(&self.machine.runs);
        let spec = Spec::from_json(registry, &self.spec)?;
        let mut plan = Plan::new(registry, &spec, &self.machine, store.cache())?;
        plan.compute.slot = self.slot;
        let (_, recipe) = plan.arm(None)?;
        if recipe.hash(self.seed) != self.hash {
            let problem = Problem::new(
                "the data, the checkpoint or a component's file has changed since the run was planned",
            );
            return Err(problem.hint("run the spec again").into());
        }
        let folder = &store.trial_named(&self.folder);
        let results = &begin(&plan.compute)?.unwrap_or(folder.clone());
        let executor = Executor {
            recipe,
            seed: self.seed,
            task: &self.task,
            store,
            folder,
            results,
            emit,
        };
        Ok(executor.run(plan.context(registry, stop)))
    }
}
