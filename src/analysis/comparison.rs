//! Two arms on one set: the difference, its interval and the verdict.

use indexmap::IndexMap;
use serde::Serialize;

use super::interval::{self, ALPHA, Tally};
use super::sheet::Sheet;
use super::{ALL_SETS, Arm, Spread};
use crate::data::Split;
use crate::{Prediction, Status};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Comparison {
    pub arm: String,
    pub baseline: String,
    pub set: String,
    pub split: Split,
    /// The arm's accuracy minus the baseline's.
    pub difference: f64,
    pub interval: [f64; 2],
    /// Holm-corrected among the comparisons shown together.
    pub p: f64,
    pub p_uncorrected: f64,
    /// A real difference of this size would be found four times in five.
    pub detectable: f64,
    pub outcome: Outcome,
    pub verdict: String,
    pub arm_accuracy: Spread,
    pub baseline_accuracy: Spread,
    pub without_collapsed: Option<f64>,
    pub questions: usize,
    pub passages: usize,
    /// Questions that most of the arm's seeds get right and most of the baseline's get wrong.
    pub wins: usize,
    pub losses: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided: Option<Decided>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Decided {
    pub won: Vec<QuestionName>,
    pub lost: Vec<QuestionName>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct QuestionName {
    pub set: String,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Better,
    Worse,
    Unclear,
    Tie,
}

/// What to compare on.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// By default each set, and all together if there are several.
    pub sets: &'a [String],
    pub split: Split,
    pub lists_questions: bool,
}

/// The labelled questions of a set, grouped by passage.
pub(super) struct Passages(Vec<Vec<(usize, usize)>>);

impl Passages {
    pub fn of(questions: &[Prediction], sets: &[String]) -> Self {
        let mut passages = IndexMap::<_, Vec<_>>::new();
        for (row, question) in questions.iter().enumerate().filter(|(_, question)| super::covers(sets, &question.set)) {
            let Some(label) = question.label else { continue };
            let alone = question.passage.is_empty().then_some(row);
            passages.entry((&question.set, &question.passage, alone)).or_default().push((row, label));
        }
        Self(passages.into_values().collect())
    }

    pub fn sizes(&self) -> Vec<f64> {
        self.0.iter().map(|questions| questions.len() as f64).collect()
    }

    pub fn tally(&self, sheets: &[Sheet]) -> Tally {
        let right = |sheet: &Sheet, questions: &[(usize, usize)]| {
            questions.iter().filter(|&&(row, label)| sheet.rows[row].prediction == label).count() as f64
        };
        sheets.iter().map(|sheet| self.0.iter().map(|questions| right(sheet, questions)).collect()).collect()
    }

    fn decided(&self, [baseline, arm]: [&[Sheet]; 2], questions: &[Prediction]) -> Decided {
        let mut decided = Decided::default();
        for &(row, label) in self.0.iter().flatten() {
            let majority = |sheets: &[Sheet]| {
                (2 * sheets.iter().filter(|sheet| sheet.rows[row].prediction == label).count()).cmp(&sheets.len())
            };
            let name = || QuestionName { set: questions[row].set.clone(), id: questions[row].id.clone() };
            match (majority(arm), majority(baseline)) {
                (ours, theirs) if ours.is_gt() && theirs.is_lt() => decided.won.push(name()),
                (ours, theirs) if ours.is_lt() && theirs.is_gt() => decided.lost.push(name()),
                _ => {}
            }
        }
        decided
    }
}

impl Comparison {
    pub(super) fn of(
        arms: [&Arm; 2],
        sheets: [&[Sheet]; 2],
        questions: &[Prediction],
        set: String,
        scope: Scope<'_>,
    ) -> Self {
        let passages = Passages::of(questions, std::slice::from_ref(&set));
        let (sizes, tallies, decided) =
            (passages.sizes(), sheets.map(|sheets| passages.tally(sheets)), passages.decided(sheets, questions));
        let count: f64 = sizes.iter().sum();
        let spread = |side: usize, counts: fn(Status) -> bool| {
            let counted = arms[side].finished().zip(&tallies[side]).filter(|(trial, _)| counts(trial.outcome.status));
            Spread::of(counted.map(|(_, right)| right.iter().sum::<f64>() / count))
        };
        let [healthy_baseline, healthy_arm] = [0, 1].map(|side| spread(side, |status| status == Status::Done));
        let has_collapsed = arms.iter().any(|arm| !arm.seeds_with(Status::Collapsed).is_empty());
        let estimate = interval::estimate(&tallies[0], &tallies[1], &sizes);
        let [baseline_accuracy, arm_accuracy] =
            [0, 1].map(|side| spread(side, |_| true).expect("both arms have a finished trial"));
        Self {
            arm: arms[1].name.clone(),
            baseline: arms[0].name.clone(),
            set,
            split: scope.split,
            difference: estimate.difference,
            interval: estimate.interval,
            p: estimate.p,
            p_uncorrected: estimate.p,
            detectable: estimate.detectable,
            outcome: Outcome::Unclear,
            verdict: String::new(),
            arm_accuracy,
            baseline_accuracy,
            without_collapsed: healthy_arm
                .zip(healthy_baseline)
                .filter(|_| has_collapsed)
                .map(|(arm, baseline)| arm.mean - baseline.mean),
            questions: count as usize,
            passages: sizes.len(),
            wins: decided.won.len(),
            losses: decided.lost.len(),
            decided: scope.lists_questions.then_some(decided),
        }
    }

    pub(super) fn judge(&mut self, p: f64, comparisons: usize) {
        self.p = p;
        self.outcome = match (p < ALPHA, self.difference > 0.0) {
            (true, true) => Outcome::Better,
            (true, false) => Outcome::Worse,
            _ if self.detectable == 0.0 => Outcome::Tie,
            _ => Outcome::Unclear,
        };
        let Self { arm, baseline, split, .. } = &*self;
        let on = if self.set == ALL_SETS { format!("on {split}") } else { format!("on {} {split}", self.set) };
        let figures = format!(
            "{} points (95% interval {} to {})",
            signed(self.difference),
            signed(self.interval[0]),
            signed(self.interval[1])
        );
        let mut verdict = match self.outcome {
            Outcome::Better => format!("{arm} is better than {baseline} {on}: {figures}."),
            Outcome::Worse => format!("{arm} is worse than {baseline} {on}: {figures}."),
            Outcome::Tie => format!("{arm} ties with {baseline} {on}: they get as many right on every passage."),
            Outcome::Unclear if self.p_uncorrected < ALPHA => {
                format!(
                    "No clear difference between {arm} and {baseline} {on}: {figures}, but chance would often give that in one of {comparisons} comparisons."
                )
            }
            Outcome::Unclear => format!(
                "No clear difference between {arm} and {baseline} {on}: {figures}. The smallest that this study would reliably detect is {:.1} points.",
                100.0 * self.detectable
            ),
        };
        verdict.extend(
            self.without_collapsed
                .map(|difference| format!(" Without the collapsed trials it is {} points.", signed(difference))),
        );
        self.verdict = verdict;
    }
}

/// In points, with a sign unless it rounds to zero.
pub(super) fn signed(share: f64) -> String {
    let points = (1000.0 * share).round() / 10.0;
    if points == 0.0 { "0.0".to_owned() } else { format!("{points:+.1}") }
}
