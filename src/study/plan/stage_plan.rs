//! How much each arm trains, and on what.

use indexmap::IndexMap;

use crate::data::{Sets, Split};
use crate::methods::augment;
use crate::methods::curriculum::{Outline, Stage};
use crate::spec::{Arm, Keep};
use crate::{Problem, Registry};

/// Over 10,000 epochs of RACE.
const MAX_QUESTIONS: usize = 1_000_000_000;

/// An arm's stages, before they are scheduled as steps.
#[derive(Default)]
pub(super) struct StagePlan {
    pub stages: Vec<Stage>,
    /// The sets that are trained on, and how many copies each augmenter adds to each.
    pub copies: IndexMap<String, Vec<usize>>,
}

impl StagePlan {
    pub fn new(registry: &Registry, arm: &Arm, sets: &Sets) -> Result<Self, Problem> {
        if !arm.settings.trains() {
            return Ok(Self::default());
        }
        let sizes = sets
            .iter()
            .map(|(name, set)| (name.clone(), set.split(Split::Train).len()));
        let mut outline = Outline {
            sizes: sizes.filter(|&(_, size)| size > 0).collect(),
            epochs: arm.settings.train.epochs.get(),
        };
        if outline.sizes.is_empty() {
            let problem = Problem::new("no set has training questions").at(arm.place(&["data"]));
            return Err(problem.hint(
                "add a set with a train split, or check `split` and `limit`; `train.epochs = 0` only evaluates",
            ));
        }
        let curriculum = registry.build(&arm.settings.curriculum)?;
        let stages_for = |outline: &Outline| {
            let stages = curriculum
                .stages(outline)
                .and_then(|stages| check_stages(stages, outline));
            stages.map_err(|problem| problem.or_at(arm.place(&["curriculum"])))
        };

        // Copies are shared out among the sets that are trained on, which only the stages tell.
        let stages = stages_for(&outline)?;
        outline
            .sizes
            .retain(|name, _| stages.iter().any(|stage| stage.sets.contains(name)));
        let originals: Vec<_> = outline.sizes.values().copied().collect();
        let mut copies: IndexMap<_, _> = outline
            .sizes
            .keys()
            .map(|name| (name.clone(), Vec::new()))
            .collect();
        for choice in &arm.settings.augment {
            for (set, count) in augment::shares(&*registry.build(choice)?, &originals)
                .into_iter()
                .enumerate()
            {
                copies[set].push(count);
                outline.sizes[set] += count;
            }
        }
        let stage_plan = Self {
            stages: stages_for(&outline)?,
            copies,
        };
        check_size(stage_plan.questions())
            .map_err(|problem| problem.at(arm.place(&["train", "epochs"])))?;
        Ok(stage_plan)
    }

    pub fn questions(&self) -> usize {
        self.stages
            .iter()
            .fold(0, |sum, stage| sum.saturating_add(stage.questions))
    }

    /// Keeps the stages' proportions, and comes to exactly `budget`.
    pub fn scale_to(&mut self, budget: usize) -> Result<(), Problem> {
        check_size(budget)?;
        let total = self.questions() as f64;
        let mut before = 0;
        let mut after = 0;
        for stage in &mut self.stages {
            before += stage.questions;
            let end = (before as f64 / total * budget as f64).round() as usize;
            stage.questions = end - std::mem::replace(&mut after, end);
            if stage.questions == 0 {
                return Err(Problem::new(format!(
                    "a budget of {budget} questions leaves a stage empty"
                ))
                .hint("raise it"));
            }
        }
        Ok(())
    }

    /// The dev sets that choose the checkpoint.
    pub fn select_on(&self, arm: &Arm, sets: &Sets) -> Result<Vec<String>, Problem> {
        let train = &arm.settings.train;
        let place = arm.place(&["train", "select_on"]);
        let Some(Stage {
            sets: last_sets, ..
        }) = self.stages.last()
        else {
            return Ok(Vec::new());
        };
        let named = train.select_on.as_ref().unwrap_or(last_sets);
        if let Some(unknown) = named.iter().find(|&name| !sets.contains_key(name)) {
            let problem =
                Problem::new(format!("`select_on` names `{unknown}`, which is no set")).at(place);
            return Err(problem.suggest(unknown, sets.keys().map(String::as_str)));
        }
        let (usable, empty): (Vec<_>, Vec<_>) = named
            .iter()
            .cloned()
            .partition(|name| !sets[name].split(Split::Dev).is_empty());
        let needs_dev = train.keep == Keep::Best || train.patience.is_some();
        match empty.first() {
            Some(name) if train.select_on.is_some() || (needs_dev && usable.is_empty()) => {
                let problem = Problem::new(format!(
                    "the dev split of `{name}` is empty, so it cannot choose a checkpoint"
                ));
                let hint = "add `split = { dev = 0.1 }`, name another set in `train.select_on`, or set `train.keep = \"last\"`";
                Err(problem.at(arm.place(&["data", name])).hint(hint))
            }
            _ if needs_dev && usable.is_empty() => Err(Problem::new("`select_on` names no set")
                .at(place)
                .hint("remove it")),
            _ => Ok(usable),
        }
    }
}

fn check_stages(stages: Vec<Stage>, outline: &Outline) -> Result<Vec<Stage>, Problem> {
    if stages.is_empty() || stages.iter().any(|stage| stage.questions == 0) {
        return Err(Problem::new("the curriculum has no stage, or an empty one"));
    }
    stages
        .iter()
        .try_for_each(|stage| outline.stage(Some(&stage.sets), None).map(drop))?;
    Ok(stages)
}

fn check_size(questions: usize) -> Result<(), Problem> {
    if questions > MAX_QUESTIONS {
        return Err(Problem::new("the arm trains on too many questions")
            .hint(format!("the limit is {MAX_QUESTIONS}")));
    }
    Ok(())
}
