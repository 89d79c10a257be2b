//! The time left for a whole study, from the rates that each kind of trial has shown so far.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::Instant;

use super::pending::PendingTrial;
use super::units::{Timeline, Units, format_duration};
use crate::train::{ProgressEvent, Rates};

/// A trial that is later than this many seconds is no longer said to be about to end.
const GRACE: f64 = 5.0;

#[derive(Default)]
pub(crate) struct TimeLeft {
    /// By kind. No kind says anything of another.
    rates: HashMap<String, Rates>,
    /// This round's trials that have not ended, by their jobs' indices.
    round: BTreeMap<usize, Tracked>,
    later_rounds: Vec<Vec<Tracked>>,
}

struct Tracked {
    trial: PendingTrial,
    kind: String,
    left: Units,
    /// When that was left. None until it starts.
    since: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Forecast {
    seconds: f64,
    /// The trials that this leaves out.
    untimed: usize,
    overdue: usize,
}

impl Tracked {
    fn new(trial: PendingTrial) -> Self {
        // The first step pays for all that is loaded or allocated once, so it counts as part of the start.
        let left = Units {
            starts: 1.0,
            ..units_at(&trial, trial.steps_done + 1)
        };
        Self {
            kind: trial.kind(),
            trial,
            left,
            since: None,
        }
    }

    fn elapsed(&self, now: Instant) -> f64 {
        self.since.map_or(0.0, |since| (now - since).as_secs_f64())
    }
}

/// A step is reported before the evaluation that may follow it.
fn units_at(trial: &PendingTrial, step: usize) -> Units {
    Units {
        answers: trial.units_after(step - 1).answers,
        ..trial.units_after(step)
    }
}

impl TimeLeft {
    /// `round` has each trial's index among the jobs.
    pub fn begin_round(
        &mut self,
        round: impl Iterator<Item = (usize, PendingTrial)>,
        later: &[Vec<PendingTrial>],
    ) {
        self.round = round
            .map(|(index, trial)| (index, Tracked::new(trial)))
            .collect();
        self.later_rounds = later
            .iter()
            .map(|round| round.iter().cloned().map(Tracked::new).collect())
            .collect();
    }

    pub fn started(&mut self, index: usize, now: Instant) {
        self.round
            .entry(index)
            .and_modify(|tracked| tracked.since = Some(now));
    }

    /// The time since the trial's last event goes to the one unit that this event ends.
    pub fn observe(&mut self, index: usize, event: &ProgressEvent, now: Instant) {
        let Some(tracked) = self.round.get_mut(&index) else {
            return;
        };
        let rates = self.rates.entry(tracked.kind.clone()).or_default();
        let before = tracked.left;
        tracked.left = match *event {
            ProgressEvent::Step { step, .. } => units_at(&tracked.trial, step),
            ProgressEvent::Evaluated { step } => tracked.trial.units_after(step),
            ProgressEvent::Answered { .. } | ProgressEvent::Message(_) => return,
        };
        let lessons = before.lessons - tracked.left.lessons;
        // A trial that has run out of memory goes back, and starts again.
        if before.starts > 0.0 || lessons < 0.0 {
            rates.start.add(1.0, tracked.elapsed(now));
        } else if lessons > 0.0 {
            rates.lesson.add(lessons, tracked.elapsed(now));
        } else {
            rates
                .answer
                .add(before.answers - tracked.left.answers, tracked.elapsed(now));
        }
        tracked.since = Some(now);
    }

    /// `has_answered` says whether it came to its last answers, and in this run.
    pub fn ended(&mut self, index: usize, has_answered: bool, now: Instant) {
        let Some(tracked) = self.round.remove(&index).filter(|_| has_answered) else {
            return;
        };
        let seconds = tracked.elapsed(now);
        let answers = tracked.trial.final_answers as f64;
        let rates = self.rates.entry(tracked.kind).or_default();
        if tracked.left.starts == 0.0 {
            rates.answer.add(answers, seconds);
        } else if !tracked.trial.trains() {
            // It reports nothing, so its answers cannot be told from its start.
            rates.start.add(1.0, seconds);
            rates.answer.add(answers, 0.0);
        }
    }

    pub fn forecast(&self, slots: usize, now: Instant) -> Forecast {
        let mut forecast = Forecast::default();
        let mut round = Vec::from_iter(self.round.values());
        round.sort_by_key(|tracked| tracked.since.is_none());
        for round in [round]
            .into_iter()
            .chain(self.later_rounds.iter().map(Vec::from_iter))
        {
            let mut timeline = Timeline::new(slots);
            for tracked in round {
                let seconds = self
                    .rates
                    .get(&tracked.kind)
                    .and_then(|rates| tracked.left.seconds(rates));
                match seconds.map(|seconds| seconds - tracked.elapsed(now)) {
                    None => forecast.untimed += 1,
                    Some(left) if left < -GRACE => forecast.overdue += 1,
                    Some(left) => _ = timeline.add(left.max(0.0), 0.0),
                }
            }
            forecast.seconds += timeline.end;
        }
        forecast
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = format_duration(self.seconds);
        let mut left_out = Vec::new();
        for (count, why) in [
            (self.untimed, "unlike any timed so far"),
            (self.overdue, "taking longer than expected"),
        ] {
            left_out.extend(
                (count > 0)
                    .then(|| format!("{count} trial{} {why}", if count == 1 { "" } else { "s" })),
            );
        }
        match left_out.join(" and ") {
            trials if trials.is_empty() => write!(f, "about {time} left"),
            trials if self.seconds == 0.0 => write!(f, "no forecast for {trials}"),
            trials => write!(f, "more than {time} left, which leaves out {trials}"),
        }
    }
}

#[cfg(test)]
mod tests;
