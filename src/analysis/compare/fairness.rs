//! What two arms differ in besides their methods. All of it can be known before training.

use std::collections::HashSet;

use super::arm::{ArmResults, WorkCount};

use crate::base::names::{covers, joined_names};
use crate::base::warnings::{Cause, Warnings};
use crate::train::outcome::Work;

/// Rounding an epoch is no difference in budget.
const BUDGET_TOLERANCE: f64 = 0.01;
/// Part of an epoch draws from each set by luck.
const EXPOSURE_TOLERANCE: f64 = 0.1;

/// Whether the arms' work is done, or planned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tense {
    Past,
    Future,
}

pub(crate) type Concern = (Cause, String);

/// Of two arms that have been trained.
pub(crate) fn warn_of_unfairness(
    baseline: &ArmResults,
    arm: &ArmResults,
    compared: &[&[String]],
    warnings: &mut Warnings,
) {
    let picks = unequal_picks([baseline, arm].map(|arm| Pick {
        name: &arm.label,
        points: if arm.origin.is_random && !arm.awaits_confirmation() {
            arm.best_of
        } else {
            1
        },
    }));
    for (cause, case) in picks
        .into_iter()
        .chain(concerns(baseline, arm, compared, Tense::Past))
    {
        warnings.add(cause, case);
    }
}

/// `compared` are the sets of each row that conclusions are drawn from.
pub(crate) fn concerns(
    baseline: &ArmResults,
    arm: &ArmResults,
    compared: &[&[String]],
    tense: Tense,
) -> Vec<Concern> {
    let [trained, scored] = match tense {
        Tense::Past => ["trained on", "also scored"],
        Tense::Future => ["will train on", "will also score"],
    };
    let trained = unequal_work(baseline, arm, |work| work.questions_seen, trained);
    let exposures = compared
        .iter()
        .filter(|_| trained.is_none())
        .filter_map(|sets| unequal_exposure(baseline, arm, sets, tense));
    let exposures: Vec<_> = exposures.collect();
    let scored = unequal_work(baseline, arm, |work| work.questions_scored, scored);
    [same_trials(baseline, arm), trained, scored]
        .into_iter()
        .flatten()
        .chain(exposures)
        .collect()
}

/// One side of a comparison.
pub(crate) struct Pick<'a> {
    pub name: &'a str,
    /// How many points it was the best of.
    pub points: usize,
}

pub(crate) fn unequal_picks(mut sides: [Pick<'_>; 2]) -> Option<Concern> {
    sides.sort_by_key(|side| side.points);
    let [
        Pick {
            name: other,
            points: fewer,
        },
        Pick {
            name: picked,
            points: more,
        },
    ] = sides;
    let rival = match fewer {
        0 | 1 => format!("{other} was not picked at all"),
        _ => format!("{other} was picked from only {fewer}"),
    };
    let case = format!("{picked} was picked from {more} points, while {rival}");
    (more > fewer.max(1)).then_some((Cause::PICKED, case))
}

fn same_trials(baseline: &ArmResults, arm: &ArmResults) -> Option<Concern> {
    let trials = |arm: &ArmResults| {
        arm.finished()
            .map(|trial| Some(trial.folder()?.name()))
            .collect::<Option<HashSet<_>>>()
    };
    (trials(baseline)? == trials(arm)?).then(|| {
        (
            Cause::SAME_TRIALS,
            format!("{} and {}", baseline.label, arm.label),
        )
    })
}

fn unequal_work(
    baseline: &ArmResults,
    arm: &ArmResults,
    count: WorkCount,
    verb: &str,
) -> Option<Concern> {
    let (a, b) = baseline.mean_work(count).zip(arm.mean_work(count))?;
    let case = format!(
        "{} {verb} {b:.0} questions, against {a:.0} for {}",
        arm.label, baseline.label
    );
    ((a - b).abs() > BUDGET_TOLERANCE * a.max(b)).then_some((Cause::BUDGETS, case))
}

fn unequal_exposure(
    baseline: &ArmResults,
    arm: &ArmResults,
    sets: &[String],
    tense: Tense,
) -> Option<Concern> {
    let seen = |work: &Work| -> usize {
        work.questions_by_set
            .iter()
            .filter(|(set, _)| covers(sets, set))
            .map(|(_, count)| count)
            .sum()
    };
    let (a, b) = baseline.mean_work(seen).zip(arm.mean_work(seen))?;
    let verb = if tense == Tense::Past {
        "trained on"
    } else {
        "will train on about"
    };
    let case = format!(
        "{} {verb} {b:.0} questions of {}, against {a:.0} for {}",
        arm.label,
        joined_names(sets),
        baseline.label
    );
    ((a - b).abs() > EXPOSURE_TOLERANCE * a.max(b)).then_some((Cause::EXPOSURE, case))
}
