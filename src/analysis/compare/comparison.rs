//! Two arms on some sets: the difference, its interval, and what more seeds would do for it.

use std::cmp::Ordering;
use std::fmt;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::arm::ArmResults;
use super::set_groups::{Domain, Prominence, SetGroup};
use crate::Status;
use crate::analysis::questions::{Item, PooledQuestions, References};
use crate::analysis::stats::{
    ALPHA, Estimate, Spread, Tally, Variance, accuracy_interval, estimate_difference,
    estimate_difference_by_seed, holm,
};
use crate::data::Split;
use crate::data::answers::PredictionFile;

/// The numbers of seeds that every comparison has a forecast for.
const DEFAULT_FORECASTS: [usize; 2] = [5, 10];
const UNLIMITED: &str = "unlimited";

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Comparison {
    pub arm: String,
    pub baseline: String,
    pub arm_label: String,
    pub baseline_label: String,
    pub set: String,
    /// The sets that `set` stands for.
    pub sets: Vec<String>,
    /// Where it is on only those questions of the sets that have this tag.
    #[serde(flatten)]
    pub tag: Option<TagValue>,
    pub trained_by: Option<Domain>,
    pub split: Split,
    #[serde(flatten)]
    pub contrast: Contrast,
    /// The verdict: its finding, and then any advice.
    #[serde(rename = "verdict", serialize_with = "as_one_text")]
    pub sentences: Vec<String>,
    /// Whether the verdict is among those that are spelled out.
    pub headline: bool,
    /// Whether it rests on `compare.confirm_seeds`.
    pub confirmed: bool,
    pub arm_accuracy: Spread,
    pub baseline_accuracy: Spread,
    pub arm_interval: [f64; 2],
    pub baseline_interval: [f64; 2],
    /// None with one seed, or too few passages.
    pub noise: Option<Noise>,
    pub without_collapsed: Option<f64>,
    pub questions: usize,
    pub passages: usize,
    pub differing_passages: usize,
    /// Questions that most of the arm's seeds get right and most of the baseline's get wrong.
    pub wins: usize,
    pub losses: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided: Option<Decided>,
    #[serde(skip)]
    pub prominence: Prominence,
    #[serde(skip)]
    pub is_arm_confirmed: bool,
    #[serde(skip)]
    pub references: References,
}

fn as_one_text<S: Serializer>(sentences: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&sentences.join(" "))
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct TagValue {
    pub tag: String,
    pub value: String,
}

/// A difference in accuracy, and whether it is real.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Contrast {
    pub difference: f64,
    pub interval: [f64; 2],
    /// Holm-corrected among the rows shown together.
    pub p: f64,
    pub p_uncorrected: f64,
    /// A real difference of this size would be found four times in five.
    pub detectable: f64,
    pub outcome: Decision,
    /// Why a clear difference is only a lead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
}

/// Luck that the interval does not cover.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Caveat {
    ChosenOnDev,
    FailedSeeds,
    Unconfirmed,
    OneSeed,
}

impl Caveat {
    pub fn find(arms: &[&ArmResults], split: Split) -> Option<Self> {
        let was_chosen = |arm: &&ArmResults| arm.origin.chooses_on_dev || arm.best_of > 1;
        if split == Split::Dev && arms.iter().any(was_chosen) {
            Some(Self::ChosenOnDev)
        } else if arms.iter().any(|arm| arm.has(Status::Failed)) {
            Some(Self::FailedSeeds)
        } else if arms.iter().any(|arm| arm.awaits_confirmation()) {
            Some(Self::Unconfirmed)
        } else {
            arms.iter()
                .any(|arm| arm.is_single_seed())
                .then_some(Self::OneSeed)
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Noise {
    /// Shares of the variance.
    pub seeds: f64,
    pub passages: f64,
    /// By the number of seeds in each arm.
    pub detectable: IndexMap<String, f64>,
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
pub(crate) enum Decision {
    Better,
    Worse,
    /// A clear difference with a [`Caveat`].
    Ahead,
    Behind,
    Unclear,
    Tie,
}

impl Decision {
    /// Of the baseline against the arm.
    pub fn reversed(self) -> Self {
        match self {
            Self::Better => Self::Worse,
            Self::Worse => Self::Better,
            Self::Ahead => Self::Behind,
            Self::Behind => Self::Ahead,
            Self::Unclear | Self::Tie => self,
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What to compare on.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// By default each set, and all together if there are several.
    pub sets: &'a [String],
    pub split: Split,
    /// A tag, each of whose values gets a verdict too.
    pub by_tag: Option<&'a str>,
    pub lists_questions: bool,
    /// Whether a question that another tool's file lacks is left out, in place of counting as wrong.
    pub only_shared: bool,
    /// Numbers of seeds to forecast for, besides the default ones.
    pub seeds: &'a [usize],
}

impl Contrast {
    pub fn new(estimate: &Estimate, caveat: Option<Caveat>) -> Self {
        let &Estimate {
            difference,
            interval,
            p,
            detectable,
            is_tie,
            ..
        } = estimate;
        let outcome = if is_tie {
            Decision::Tie
        } else {
            Decision::Unclear
        };
        Self {
            difference,
            interval,
            p,
            p_uncorrected: p,
            detectable,
            outcome,
            caveat,
        }
    }

    /// Corrects them together, and gives each its outcome.
    pub fn judge<'a>(contrasts: impl IntoIterator<Item = &'a mut Self>) {
        let contrasts: Vec<_> = contrasts.into_iter().collect();
        let corrected = holm(
            &contrasts
                .iter()
                .map(|contrast| contrast.p_uncorrected)
                .collect::<Vec<_>>(),
        );
        for (contrast, p) in contrasts.into_iter().zip(corrected) {
            contrast.p = p;
            contrast.outcome = match (contrast.difference > 0.0, contrast.caveat) {
                _ if p >= ALPHA => contrast.outcome,
                (true, None) => Decision::Better,
                (false, None) => Decision::Worse,
                (true, Some(_)) => Decision::Ahead,
                (false, Some(_)) => Decision::Behind,
            };
        }
    }

    pub fn is_clear(&self) -> bool {
        !matches!(self.outcome, Decision::Unclear | Decision::Tie)
    }
}

impl Noise {
    fn new(variance: Variance, more_seeds: &[usize]) -> Self {
        let counts = DEFAULT_FORECASTS
            .iter()
            .chain(more_seeds)
            .map(|&seeds| (seeds.to_string(), seeds as f64));
        let forecast = |(name, seeds)| (name, variance.with_seeds(seeds).detectable());
        let passages = variance.passage_part() / variance.total();
        let detectable = counts
            .chain([(UNLIMITED.to_owned(), f64::INFINITY)])
            .map(forecast)
            .collect();
        Self {
            seeds: 1.0 - passages,
            passages,
            detectable,
        }
    }
}

impl Decided {
    fn new(
        pooled: &PooledQuestions<'_>,
        baseline: &[PredictionFile],
        arm: &[PredictionFile],
    ) -> Self {
        let majority = |files: &[PredictionFile], item: &Item<'_>| {
            (2 * files.iter().filter(|file| item.is_right(file)).count()).cmp(&files.len())
        };
        let mut decided = Self::default();
        for item in pooled.items() {
            let name = || QuestionName {
                set: item.asked.set.clone(),
                id: item.asked.id.clone(),
            };
            match (majority(arm, item), majority(baseline, item)) {
                (Ordering::Greater, Ordering::Less) => decided.won.push(name()),
                (Ordering::Less, Ordering::Greater) => decided.lost.push(name()),
                _ => {}
            }
        }
        decided
    }
}

impl Comparison {
    /// Its outcome and verdict come once all rows are known.
    pub fn new(
        arms: [&ArmResults; 2],
        files: [&[PredictionFile]; 2],
        pooled: &PooledQuestions<'_>,
        group: &SetGroup,
        scope: Scope<'_>,
    ) -> Self {
        let [baseline, arm] = arms;
        let sizes = pooled.sizes();
        let [baseline_tally, arm_tally] = files.map(|files| pooled.tally(files));
        let estimate = match arm.shares_models_with(baseline) {
            true => estimate_difference_by_seed(&baseline_tally, &arm_tally, &sizes),
            false => estimate_difference(&baseline_tally, &arm_tally, &sizes),
        };
        let decided = Decided::new(pooled, files[0], files[1]);
        let healthy_mean = |arm: &ArmResults, tally: &Tally| {
            let healthy = arm
                .finished()
                .zip(tally)
                .filter(|(trial, _)| trial.outcome.status == Status::Done);
            Some(Spread::from_values(healthy.map(|(_, right)| pooled.accuracy(right)))?.mean)
        };
        let without_collapsed =
            || Some(healthy_mean(arm, &arm_tally)? - healthy_mean(baseline, &baseline_tally)?);
        let has_collapsed = arms.iter().any(|arm| arm.has(Status::Collapsed));
        let has_seeds = files.iter().any(|files| files.len() > 1)
            && !arms.iter().any(|arm| arm.is_single_seed());
        Self {
            arm: arm.name.clone(),
            baseline: baseline.name.clone(),
            arm_label: arm.label.clone(),
            baseline_label: baseline.label.clone(),
            set: group.name.clone(),
            sets: pooled.sets.clone(),
            tag: None,
            trained_by: group.domain,
            split: scope.split,
            contrast: Contrast::new(&estimate, Caveat::find(&arms, scope.split)),
            sentences: Vec::new(),
            headline: false,
            confirmed: baseline.is_confirmed || arm.is_confirmed,
            arm_accuracy: pooled.spread(&arm_tally).expect("it has a finished trial"),
            baseline_accuracy: pooled
                .spread(&baseline_tally)
                .expect("it has a finished trial"),
            arm_interval: accuracy_interval(&arm_tally, &sizes),
            baseline_interval: accuracy_interval(&baseline_tally, &sizes),
            noise: estimate
                .variance
                .filter(|_| has_seeds)
                .map(|variance| Noise::new(variance, scope.seeds)),
            without_collapsed: has_collapsed.then(without_collapsed).flatten(),
            questions: pooled.items().count(),
            passages: sizes.len(),
            differing_passages: estimate.differing,
            wins: decided.won.len(),
            losses: decided.lost.len(),
            decided: scope.lists_questions.then_some(decided),
            prominence: group.prominence,
            is_arm_confirmed: arm.is_confirmed,
            references: References::new(pooled),
        }
    }
}
