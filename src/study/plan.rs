//! A spec, checked against its data, its checkpoints and the machine. Nothing is trained or written.

use std::num::NonZeroUsize;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::shelf::Shelf;
use super::workload::{Workload, budget};
use crate::data::Set;
use crate::error::Problems;
use crate::nn::{Checkpoint, Compute};
use crate::spec::{Arm, Settings};
use crate::store::Inputs;
use crate::train::{Recipe, schedule};
use crate::{Machine, Problem, Registry, Result, Spec, fingerprint};

pub(crate) struct Plan<'a> {
    pub spec: &'a Spec,
    pub compute: Compute,
    /// One for each of the spec's arms.
    pub recipes: Vec<Recipe>,
    pub warnings: IndexSet<String>,
}

/// An arm whose inputs are sound, before budgets are applied.
struct Draft {
    settings: Settings,
    sets: IndexMap<String, Arc<Set>>,
    checkpoint: Arc<Checkpoint>,
    workload: Workload,
    inputs: Inputs,
}

struct Planner<'a> {
    registry: &'a Registry,
    compute: Option<Compute>,
    shelf: Shelf,
    problems: Problems,
    warnings: IndexSet<String>,
}

impl<'a> Plan<'a> {
    pub fn new(registry: &Registry, spec: &'a Spec, machine: &Machine) -> Result<Self> {
        let mut problems = Problems::default();
        let compute = problems.keep(Compute::open(machine));
        let mut planner = Planner { registry, compute, shelf: Shelf::default(), problems, warnings: IndexSet::new() };
        let drafts: Vec<_> = spec.arms.iter().map(|arm| planner.draft(arm)).collect();

        let own: Vec<_> = drafts.iter().map(|draft| Some(draft.as_ref()?.workload.questions())).collect();
        let mut recipes = Vec::new();
        for (index, (arm, draft)) in spec.arms.iter().zip(drafts).enumerate() {
            let questions = planner.keep(arm, &["budget"], budget(&spec.arms, index, |index| own[index])).flatten();
            let (Some(mut draft), Some(questions)) = (draft, questions) else { continue };
            planner.keep(arm, &["budget"], draft.workload.scale_to(questions));
            let Draft { settings, sets, checkpoint, workload, inputs } = draft;
            let (stages, files) = (schedule(&workload.stages, &settings.train), arm.uses.files.clone());
            recipes.push(Recipe { settings, sets, checkpoint, copies: workload.copies, stages, files, inputs });
        }
        match planner.compute {
            Some(compute) if planner.problems.is_empty() => {
                Ok(Self { spec, compute, recipes, warnings: planner.warnings })
            }
            _ => Err(planner.problems.take()),
        }
    }

    pub fn arms(&self) -> impl Iterator<Item = (&Arm, &Recipe)> {
        self.spec.arms.iter().zip(&self.recipes)
    }

    /// The arm of that name, or the first.
    pub fn arm(&self, name: Option<&str>) -> Result<(&Arm, &Recipe), Problem> {
        self.arms().find(|(arm, _)| name.is_none_or(|name| arm.name == name)).ok_or_else(|| {
            let name = name.unwrap_or_default();
            Problem::new(format!("the spec has no arm `{name}`"))
                .suggest(name, self.arms().map(|(arm, _)| arm.name.as_str()))
        })
    }
}

impl Planner<'_> {
    /// Runs every check that it can before it gives up, so that the user sees all problems at once.
    fn draft(&mut self, arm: &Arm) -> Option<Draft> {
        let (registry, mut settings) = (self.registry, arm.settings.clone());
        let read = |name: &String| Some((name.clone(), self.shelf.set(registry, arm, name, &mut self.problems)?));
        let sets: Vec<_> = settings.data.keys().map(read).collect();
        let checkpoint = self.shelf.checkpoint(registry, arm, &mut self.problems);
        let max_length = checkpoint.as_ref().and_then(|(checkpoint, _)| self.check_model(arm, checkpoint));
        let precision = self.compute.as_ref().map(|compute| compute.settle(settings.train.precision));
        let precision = precision.and_then(|settled| self.keep(arm, &["train", "precision"], settled));
        let files = self.problems.keep(fingerprint::of_files(&arm.uses.files));

        let sets: IndexMap<_, _> = sets.into_iter().collect::<Option<_>>()?;
        let workload = self.keep(arm, &[], Workload::of(registry, arm, &sets))?;
        settings.train.select_on = Some(self.keep(arm, &[], workload.select_on(arm, &sets))?);
        (settings.train.precision, settings.input.max_length) = (precision?, NonZeroUsize::new(max_length?));
        let (checkpoint, checkpoint_hash) = checkpoint?;
        let inputs = Inputs {
            sets: sets.iter().map(|(name, set)| (name.clone(), set.fingerprint.clone())).collect(),
            checkpoint: checkpoint_hash,
            files: files?,
            versions: arm.uses.versions.clone(),
        };
        Some(Draft { settings, sets, checkpoint, workload, inputs })
    }

    /// Returns the settled `max_length`.
    fn check_model(&mut self, arm: &Arm, checkpoint: &Checkpoint) -> Option<usize> {
        let (model, layers) = (&arm.settings.model, checkpoint.architecture.layers);
        if model.freeze_layers > layers {
            let problem = Problem::new(format!("cannot freeze {} layers: the model has {layers}", model.freeze_layers));
            self.problems
                .push(problem.at(arm.place(&["model", "freeze_layers"])).hint(format!("choose from 0 to {layers}")));
        }
        if model.dropout.is_some_and(|rate| rate.get() == 1.0) {
            let problem = Problem::new("a dropout of 1 drops everything").hint("choose a rate below 1, such as 0.1");
            self.problems.push(problem.at(arm.place(&["model", "dropout"])));
        }
        let encoder = model.encoder.display();
        if checkpoint.lacks_pooler() {
            self.warnings.insert(format!("{encoder} has no pooler, so that layer starts at random, as the head does"));
        }
        if checkpoint.reader.is_some() && !checkpoint.has_head(&model.head) {
            let head = model.head.name();
            self.warnings.insert(format!("{encoder} was trained with another head, so `{head}` starts at random"));
        }
        let encoding = checkpoint.encoding(self.registry, &arm.settings.input);
        Some(self.keep(arm, &["input", "max_length"], encoding)?.max_length)
    }

    fn keep<T>(&mut self, arm: &Arm, keys: &[&str], result: Result<T, Problem>) -> Option<T> {
        self.problems.keep_at(arm.place(keys), result.map_err(Into::into))
    }
}
