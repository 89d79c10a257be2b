//! The time left for a whole study, from the speed that each kind of trial has shown so far.

use std::collections::HashMap;
use std::fmt;
use std::time::Instant;

use indexmap::IndexMap;

use super::backlog::{Span, TrialWork, makespan, rough_time};
use crate::data::Split;
use crate::train::Recipe;
use crate::{Registry, fingerprint};

/// Work is counted in questions answered. A backward pass costs about two forward ones.
const ANSWERS_IN_A_LESSON: f64 = 3.0;
const SAMPLED_QUESTIONS: usize = 16;

pub(super) struct TimeLeft {
    slots: usize,
    kinds: IndexMap<String, Kind>,
    /// This round's trials that have not ended, by their jobs' indices.
    running: IndexMap<usize, Running>,
    waiting: std::collections::BTreeMap<usize, PlannedTrial>,
    later_rounds: Vec<Vec<PlannedTrial>>,
}

struct Kind {
    /// One kind's speed says something of another's only within a family, in proportion to their sizes.
    family: String,
    size: f64,
    trains: bool,
    seen: Pace,
}

#[derive(Clone, Copy, Default)]
struct Pace {
    starts: f64,
    starting_seconds: f64,
    work: f64,
    working_seconds: f64,
}

struct PlannedTrial {
    kind: usize,
    work: TrialWork,
}

struct Running {
    trial: PlannedTrial,
    /// Its latest step, once it has taken one.
    step: Option<usize>,
    /// The time of that step, or else of its start.
    since: Instant,
}

#[derive(Debug, PartialEq)]
pub(super) struct Forecast {
    seconds: f64,
    /// Trials that are reckoned from the speed of another kind.
    guessed: usize,
    /// Trials that are not counted, since nothing like them has run.
    unknown: usize,
}

impl TimeLeft {
    pub fn new(slots: usize) -> Self {
        Self {
            slots,
            kinds: IndexMap::new(),
            running: IndexMap::new(),
            waiting: Default::default(),
            later_rounds: Vec::new(),
        }
    }

    /// `round` has each trial's index among the jobs.
    pub fn expect(&mut self, registry: &Registry, round: Vec<(usize, TrialWork)>, later: &[Vec<TrialWork>]) {
        let mut trial = |work: TrialWork| {
            let entry = self.kinds.entry(work.kind());
            let kind = entry.index();
            entry.or_insert_with(|| Kind::of(registry, &work));
            PlannedTrial { kind, work }
        };
        self.waiting = round.into_iter().map(|(index, work)| (index, trial(work))).collect();
        self.later_rounds = later.iter().map(|round| round.iter().cloned().map(&mut trial).collect()).collect();
        self.running.clear();
    }

    pub fn started(&mut self, index: usize, now: Instant) {
        let trial = self.waiting.remove(&index);
        self.running.extend(trial.map(|trial| (index, Running { trial, step: None, since: now })));
    }

    pub fn stepped(&mut self, index: usize, step: usize, now: Instant) {
        let Some(running) = self.running.get_mut(&index) else { return };
        let seen = &mut self.kinds[running.trial.kind].seen;
        let seconds = (now - running.since).as_secs_f64();
        match running.step.filter(|&last| last <= step) {
            Some(last) => seen.worked(running.trial.work_at(last) - running.trial.work_at(step), seconds),
            None => {
                *seen = Pace { starts: seen.starts + 1.0, starting_seconds: seen.starting_seconds + seconds, ..*seen }
            }
        }
        running.step = Some(step);
        running.since = now;
    }

    /// `steps` are all that it took, if it finished here.
    pub fn ended(&mut self, index: usize, steps: Option<usize>, now: Instant) {
        self.waiting.remove(&index);
        let Some((Running { trial, step, since }, steps)) = self.running.shift_remove(&index).zip(steps) else {
            return;
        };
        let spared = trial.work_after(steps) - trial.work_after(usize::MAX);
        let work = step.map_or(trial.work_after(steps), |step| trial.work_at(step)) - spared;
        self.kinds[trial.kind].seen.worked(work, (now - since).as_secs_f64());
    }

    /// None until something has been timed.
    pub fn forecast(&self, now: Instant) -> Option<Forecast> {
        let families = self.family_paces();
        let mut forecast = Forecast { seconds: 0.0, guessed: 0, unknown: 0 };
        let mut counted = 0;
        let mut seconds_after = |trial: &PlannedTrial, step: Option<usize>| {
            let kind = &self.kinds[trial.kind];
            let borrowed = [true, false].iter().find_map(|&trains| families.get(&(kind.family.as_str(), trains)));
            let work = step.map_or(trial.work_after(trial.work.steps_done), |step| trial.work_at(step));
            let (pace, work) = match borrowed {
                _ if kind.seen.work > 0.0 => (&kind.seen, work),
                _ if work == 0.0 => return 0.0,
                Some(pace) => {
                    forecast.guessed += 1;
                    (pace, work * kind.size)
                }
                None => {
                    forecast.unknown += 1;
                    return 0.0;
                }
            };
            counted += 1;
            let start = if step.is_none() { pace.starting_seconds / pace.starts.max(1.0) } else { 0.0 };
            start + work * pace.working_seconds / pace.work
        };
        let mut round = Vec::new();
        for Running { trial, step, since } in self.running.values() {
            round.push(Span::of((seconds_after(trial, *step) - (now - *since).as_secs_f64()).max(0.0)));
        }
        round.extend(self.waiting.values().map(|trial| Span::of(seconds_after(trial, None))));
        let mut seconds = makespan(&round, self.slots);
        for later in &self.later_rounds {
            let round: Vec<_> = later.iter().map(|trial| Span::of(seconds_after(trial, None))).collect();
            seconds += makespan(&round, self.slots);
        }
        (counted > 0).then_some(Forecast { seconds, ..forecast })
    }

    /// For a size of 1. Trials that only answer lie apart, since their start cannot be told from their work.
    fn family_paces(&self) -> HashMap<(&str, bool), Pace> {
        let mut paces = HashMap::<_, Pace>::new();
        for Kind { family, size, trains, seen } in self.kinds.values().filter(|kind| kind.seen.work > 0.0) {
            let pace = paces.entry((family.as_str(), *trains)).or_default();
            pace.starts += seen.starts;
            pace.starting_seconds += seen.starting_seconds;
            pace.worked(seen.work * size, seen.working_seconds);
        }
        paces
    }
}

impl Pace {
    fn worked(&mut self, work: f64, seconds: f64) {
        self.work += work;
        self.working_seconds += seconds;
    }
}

impl PlannedTrial {
    /// What is left when a step is reported, which is before the evaluation that may follow it.
    fn work_at(&self, step: usize) -> f64 {
        self.work_left(step, step.saturating_sub(1))
    }

    fn work_after(&self, step: usize) -> f64 {
        self.work_left(step, step)
    }

    fn work_left(&self, trained_until: usize, evaluated_until: usize) -> f64 {
        if self.work.recipe.abilities.replayed_seeds.is_some() {
            return 0.0;
        }
        let lessons: f64 = self.work.stages_after(trained_until).map(|stage| stage.questions).sum();
        let evaluations: usize = self.work.stages_after(evaluated_until).map(|stage| stage.evaluations).sum();
        let answers = evaluations * self.work.recipe.count(Split::Dev) + self.work.answers.iter().sum::<usize>();
        ANSWERS_IN_A_LESSON * lessons + answers as f64
    }
}

impl Kind {
    fn of(registry: &Registry, work: &TrialWork) -> Self {
        let recipe = &work.recipe;
        let size = multiplications(registry, recipe);
        // Of another learner's size, all that is known is whether it starts from the same files.
        let model = size.is_none().then_some((&recipe.inputs.checkpoint, &recipe.inputs.learner));
        Self {
            family: fingerprint::of(&(recipe.settings.learner.name(), model)),
            size: size.unwrap_or(1.0),
            trains: work.trains(),
            seen: Pace::default(),
        }
    }
}

/// In proportion to what the native learner does for a question.
fn multiplications(registry: &Registry, recipe: &Recipe) -> Option<f64> {
    let checkpoint = recipe.abilities.checkpoint.as_ref()?;
    let all: Vec<_> = recipe.sets.values().flat_map(|set| Split::ALL.map(|split| set.split(split))).flatten().collect();
    let sample: Vec<_> = all.iter().step_by(all.len().div_ceil(SAMPLED_QUESTIONS).max(1)).copied().cloned().collect();
    let tokens = checkpoint.encoding(registry, &recipe.applied.reader()).ok()?.count_tokens(&sample).ok()?;
    let in_layers = checkpoint.transformer.layers.max(1) * checkpoint.transformer.hidden.pow(2);
    Some(tokens.max(1) as f64 / sample.len().max(1) as f64 * in_layers as f64)
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = rough_time(self.seconds);
        let trials =
            |count: usize| format!("{count} trial{} unlike any timed so far", if count == 1 { "" } else { "s" });
        match *self {
            Self { unknown: 0, guessed: 0, .. } => write!(f, "about {time} left"),
            Self { unknown: 0, guessed, .. } => write!(f, "about {time} left, with a guess for {}", trials(guessed)),
            Self { unknown, .. } => write!(f, "more than {time} left, which leaves out {}", trials(unknown)),
        }
    }
}

#[cfg(test)]
mod tests;
