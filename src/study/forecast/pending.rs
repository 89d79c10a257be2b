//! What is left to do for a study's trials, and how long that takes on a number of slots.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::json;

use super::Task;
use crate::data::Split;
use crate::fingerprint;
use crate::store::{Store, TrialFolder};
use crate::train::Recipe;

/// These change a step's numbers, and not its cost.
const FREE_KEYS: [&str; 5] =
    ["train.clip", "train.label_smoothing", "train.layer_decay", "train.betas", "train.epsilon"];

/// What is left of one trial.
#[derive(Clone)]
pub(crate) struct TrialWork {
    pub recipe: Arc<Recipe>,
    /// The steps that are stored already, or that another trial will take.
    pub steps_done: usize,
    /// The dev and test questions that it answers when training is over.
    pub answers: [usize; 2],
    /// The place in the round of the trial that takes those steps.
    pub follows: Option<usize>,
    /// How many states it leaves for other trials to start from.
    pub shared_stages: usize,
}

/// What is left of one stage.
pub(crate) struct StageWork {
    pub questions: f64,
    pub evaluations: usize,
}

impl TrialWork {
    pub fn whole(recipe: &Arc<Recipe>) -> Self {
        // The kept checkpoint's answers on dev are at hand.
        let dev = if recipe.stages.is_empty() { recipe.count(Split::Dev) } else { 0 };
        let answers = [dev, recipe.count(Split::Test)];
        Self { recipe: recipe.clone(), steps_done: 0, answers, follows: None, shared_stages: 0 }
    }

    /// For a trained model that has answered these sets.
    pub fn evaluation(recipe: &Arc<Recipe>, answered: &IndexMap<String, String>) -> Self {
        let new = recipe.sets.values().filter(|set| !answered.values().any(|hash| *hash == set.evaluated));
        let answers = [Split::Dev, Split::Test].map(|split| new.clone().map(|set| set.split(split).len()).sum());
        Self { steps_done: recipe.steps(), answers, ..Self::whole(recipe) }
    }

    pub fn trains(&self) -> bool {
        self.steps_done < self.recipe.steps()
    }

    /// For each stage, what lies after this step of the trial.
    pub fn stages_after(&self, mut step: usize) -> impl Iterator<Item = StageWork> {
        self.recipe.stages.iter().map(move |stage| {
            let done = step.min(stage.steps);
            step -= done;
            let gap = stage.evaluation_gap(self.recipe.settings.train.eval_every);
            StageWork {
                questions: stage.questions as f64 * (stage.steps - done) as f64 / stage.steps as f64,
                evaluations: if done == stage.steps { 0 } else { stage.steps.div_ceil(gap) - done / gap },
            }
        })
    }

    /// The same for trials that take the same time and memory for a question, however many they see.
    pub fn kind(&self) -> String {
        let Recipe { identity, inputs, stages, .. } = &*self.recipe;
        let mut applied = identity.settings.applied.clone();
        applied.retain(|key, _| !FREE_KEYS.contains(&key.as_str()));
        if let Some(dropout) = applied.get_mut("model.dropout") {
            *dropout = (dropout.as_f64() != Some(0.0)).into();
        }
        let stages = stages.iter().map(|stage| {
            let percent: Vec<_> = stage.by_set.iter().map(|questions| 100 * questions / stage.questions).collect();
            json!([stage.sets, percent, stage.size(0)])
        });
        let training = self
            .trains()
            .then(|| json!([identity.settings.curriculum, identity.settings.augment, stages.collect::<Vec<_>>()]));
        fingerprint::of(&(&identity.settings.learner, applied, &inputs.checkpoint, &inputs.sets, training))
    }
}

/// One round's trials, in the order in which they start.
pub(crate) struct Backlog<'a> {
    count: usize,
    store: &'a Store,
    /// By its hash, the trial that will train a shared stage.
    stage_trainers: HashMap<String, usize>,
}

impl<'a> Backlog<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { count: 0, store, stage_trainers: HashMap::new() }
    }

    /// Returns what is left of the trial, given the store and the trials before it.
    pub fn add(&mut self, recipe: &Arc<Recipe>, seed: u64, folder: &TrialFolder, task: &Task) -> TrialWork {
        let place = self.count;
        self.count += 1;
        let record = |folder: &TrialFolder| folder.record().ok().flatten();
        if let Some(evaluation) = &task.evaluation {
            let answered = record(&self.store.trial_named(&evaluation.model)).map(|record| record.questions);
            return TrialWork::evaluation(recipe, &answered.unwrap_or_default());
        }
        let mut work = TrialWork::whole(recipe);
        if !task.fresh && folder.resume_state().exists() {
            work.steps_done = record(folder).map_or(0, |record| record.outcome.work.steps).min(recipe.steps());
        }
        for (count, hash) in recipe.stage_hashes(seed) {
            let steps = recipe.stages[..count].iter().map(|stage| stage.steps).sum();
            let is_stored = self.store.shared_stage(&hash).exists();
            let trainer = self.stage_trainers.get(&hash).copied();
            if steps <= work.steps_done {
                continue;
            } else if !task.fresh && (is_stored || trainer.is_some()) {
                work.steps_done = steps;
                work.follows = trainer;
            } else {
                work.shared_stages += 1;
                self.stage_trainers.insert(hash, place);
            }
        }
        work
    }
}

/// A trial on a slot.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub seconds: f64,
    /// It cannot start until the span at this earlier place has run for so many seconds.
    pub waits_for: Option<(usize, f64)>,
}

impl Span {
    pub fn of(seconds: f64) -> Self {
        Self { seconds, waits_for: None }
    }
}

/// The seconds until the last ends, if each in turn takes the slot that is free first.
pub(crate) fn makespan(spans: &[Span], slots: usize) -> f64 {
    let duration = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    let mut free_at = BinaryHeap::from(vec![Reverse(Duration::ZERO); slots.min(spans.len())]);
    let mut starts = Vec::<Duration>::new();
    for span in spans {
        let Reverse(free) = free_at.pop().unwrap_or_default();
        let ready = span.waits_for.map(|(other, seconds)| starts[other].saturating_add(duration(seconds)));
        let start = free.max(ready.unwrap_or_default());
        starts.push(start);
        free_at.push(Reverse(start.saturating_add(duration(span.seconds))));
    }
    free_at.into_iter().map(|Reverse(end)| end).max().unwrap_or_default().as_secs_f64()
}

/// Rounded as far as a forecast deserves.
pub(crate) fn rough_time(seconds: f64) -> String {
    const MINUTE: f64 = 60.0;
    const HOUR: f64 = 60.0 * MINUTE;
    const DAY: f64 = 24.0 * HOUR;
    match seconds {
        ..100.0 => format!("{:.0} s", seconds.max(1.0)),
        ..600.0 => format!("{:.1} min", seconds / MINUTE),
        ..6000.0 => format!("{:.0} min", seconds / MINUTE),
        _ if seconds < 2.0 * DAY => format!("{:.1} h", seconds / HOUR),
        _ => format!("{:.1} days", seconds / DAY),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trials_take_the_first_free_slot_and_wait_for_a_shared_stage() {
        let spans = [4.0, 1.0, 1.0, 3.0].map(Span::of);
        assert_eq!([1, 2, usize::MAX].map(|slots| makespan(&spans, slots)), [9.0, 5.0, 4.0]);
        assert_eq!(makespan(&[Span::of(4.0), Span { seconds: 2.0, waits_for: Some((0, 3.0)) }], 2), 5.0);
        assert_eq!(makespan(&[], 2), 0.0);
    }

    #[test]
    fn a_time_takes_the_unit_that_suits_it() {
        let times = [0.2, 150.0, 1500.0, 9000.0, 259_200.0].map(rough_time);
        assert_eq!(times, ["1 s", "2.5 min", "25 min", "2.5 h", "3.0 days"]);
    }
}
