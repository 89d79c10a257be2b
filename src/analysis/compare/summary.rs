//! Means and spreads over seeds.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde::Serialize;

use super::pooling::Questions;
use super::texts::Texts;
use super::{ALL_SETS, ArmResults, Run, Table, covers, interval, joined_names, pooled_column};
use crate::Status;
use crate::answers::Joined;
use crate::data::Split;
use crate::search::Point;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Spread {
    pub mean: f64,
    /// The sample standard deviation. None with one seed.
    pub sd: Option<f64>,
    pub seeds: usize,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<_> = values.into_iter().collect();
        let (seeds, mean) = (values.len(), values.iter().sum::<f64>() / values.len() as f64);
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        (seeds > 0).then(|| Self { mean, sd: (seeds > 1).then(|| (squares / (seeds - 1) as f64).sqrt()), seeds })
    }
}

/// In percent.
impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}", 100.0 * self.mean)?;
        self.sd.map_or(Ok(()), |sd| write!(f, " ± {:.1}", 100.0 * sd))
    }
}

/// An arm's accuracy on one set, or on all together.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SetAccuracy {
    #[serde(flatten)]
    pub spread: Spread,
    /// None if its predictions cannot be read.
    pub interval: Option<[f64; 2]>,
    pub sets: Vec<String>,
    /// The same for arms that answer the same questions.
    #[serde(skip)]
    pub(super) questions: u64,
}

impl SetAccuracy {
    /// By set, after `all`.
    fn of(arm: &ArmResults, split: Split, texts: &Texts) -> IndexMap<String, Self> {
        let mut sets: IndexSet<_> =
            arm.finished().flat_map(|trial| trial.accuracy(split).sets.keys().cloned()).collect();
        sets.sort_by_cached_key(|set| arm.questions.get_index_of(set));
        let joined = arm.files(split).and_then(Joined::of).ok();
        let files = joined.as_ref().map_or(&[][..], |joined| &joined.files);
        let questions = Questions::of(files, &[arm], texts);
        let on = |name: &String| {
            let on = std::slice::from_ref(name);
            let pooled = questions.on(on);
            // The trials' records count a question in each set that holds it, so they only stand in.
            let tally = Some(pooled.tally(files)).filter(|_| !pooled.passages.is_empty());
            let measured = Spread::of(tally.iter().flatten().map(|right| pooled.accuracy(right)));
            let accuracy = Self {
                spread: measured.or(arm.spread(split, on))?,
                interval: tally.map(|tally| interval::of_accuracy(&tally, &pooled.sizes())),
                sets: sets.iter().filter(|set| covers(on, set)).cloned().collect(),
                questions: pooled.identity(),
            };
            Some((name.clone(), accuracy))
        };
        std::iter::once(&ALL_SETS.to_owned()).chain(&sets).filter_map(on).collect()
    }

    /// For [`pooled_column`].
    pub fn cell(&self) -> (String, Vec<String>) {
        (self.spread.to_string(), self.sets.clone())
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ArmSummary {
    pub name: String,
    pub label: String,
    pub variant: String,
    pub point: Point,
    /// Whether it is its variant's best on dev, and so stands for it.
    pub chosen: bool,
    /// The dev sets on which its variant's arms compete.
    pub chosen_on: Vec<String>,
    /// The same arm on `compare.confirm_seeds` alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Box<ArmSummary>>,
    pub finished: usize,
    pub trials: usize,
    pub collapsed_seeds: Vec<u64>,
    /// Those of the collapsed ones that count as guessing.
    pub diverged_seeds: Vec<u64>,
    pub failed_seeds: Vec<u64>,
    /// By set, and under `all` for the sets together.
    pub dev: IndexMap<String, SetAccuracy>,
    pub test: IndexMap<String, SetAccuracy>,
}

impl ArmSummary {
    fn of(arm: &ArmResults, chosen: bool, choosing_sets: &[String], texts @ [dev, test]: &[Texts; 2]) -> Self {
        let renamed = |confirmed| ArmResults {
            name: format!("{} (confirmation seeds)", arm.name),
            label: format!("{} (confirmation seeds)", arm.label),
            ..confirmed
        };
        Self {
            name: arm.name.clone(),
            label: arm.label.clone(),
            variant: arm.variant.clone(),
            point: arm.point.clone(),
            chosen,
            chosen_on: arm.dev_sets(choosing_sets),
            confirmation: arm.confirmed().map(|arm| Self::of(&renamed(arm), false, choosing_sets, texts).into()),
            finished: arm.finished().count(),
            trials: arm.distinct_trials().len(),
            collapsed_seeds: arm.seeds_with(Status::Collapsed),
            diverged_seeds: arm
                .finished()
                .filter(|trial| trial.outcome.diverged.is_some())
                .map(|trial| trial.seed)
                .collect(),
            failed_seeds: arm.seeds_with(Status::Failed),
            dev: SetAccuracy::of(arm, Split::Dev, dev),
            test: SetAccuracy::of(arm, Split::Test, test),
        }
    }

    pub fn on(&self, split: Split) -> &IndexMap<String, SetAccuracy> {
        if split == Split::Dev { &self.dev } else { &self.test }
    }

    /// The sets that some arm has in this split. `all` comes first, if there are several.
    pub fn sets<'a>(arms: impl IntoIterator<Item = &'a Self>, split: Split) -> Vec<String> {
        let sets: IndexSet<_> = arms.into_iter().flat_map(|arm| arm.on(split).keys()).collect();
        sets.iter().skip(usize::from(sets.len() == 2)).map(ToString::to_string).collect()
    }

    /// Accuracy in percent: on dev as a whole, and on test set by set.
    pub fn table(arms: &[Self]) -> Table {
        let is_swept = arms.iter().any(|arm| !arm.chosen);
        let arms: Vec<_> = arms.iter().flat_map(|arm| [Some(arm), arm.confirmation.as_deref()]).flatten().collect();
        let column = |split: Split, set: &str| {
            let cells = arms.iter().map(|arm| arm.on(split).get(set).map(SetAccuracy::cell));
            pooled_column(cells.collect(), |sets| format!("{split} {sets}"))
        };
        let of_arms = |header: &str, cell: &dyn Fn(&Self) -> String| {
            (header.to_owned(), arms.iter().copied().map(cell).collect())
        };
        let mut columns = vec![of_arms("arm", &|arm| arm.label.clone()), of_arms("seeds", &Self::seeds)];
        columns.push(column(Split::Dev, ALL_SETS));
        columns.extend(Self::sets(arms.iter().copied(), Split::Test).iter().map(|set| column(Split::Test, set)));
        let figures = 1..columns.len();
        columns.push(of_arms("", &|arm| arm.notes(is_swept)));
        Table::of_columns(columns, figures)
    }

    fn seeds(&self) -> String {
        if self.finished == self.trials {
            self.trials.to_string()
        } else {
            format!("{} of {}", self.finished, self.trials)
        }
    }

    fn notes(&self, is_swept: bool) -> String {
        let is_best = is_swept && self.chosen && self.name != self.variant && self.finished > 0;
        let best = is_best.then(|| format!("best on dev {}", joined_names(&self.chosen_on)));
        let diverged = self.diverged_seeds.len();
        let counts = [
            (self.collapsed_seeds.len() - diverged, "collapsed"),
            (diverged, "diverged"),
            (self.failed_seeds.len(), "failed"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}"));
        best.into_iter().chain(counts).collect::<Vec<_>>().join(", ")
    }
}

impl Run {
    /// Each variant's best arm on dev, and then the ensemble.
    pub fn chosen_arms(&self) -> Vec<&ArmResults> {
        self.by_variant().into_values().filter_map(|arms| self.best(arms)).collect()
    }

    pub(super) fn by_variant(&self) -> IndexMap<&str, Vec<&ArmResults>> {
        let mut variants = IndexMap::<_, Vec<_>>::new();
        self.everything().for_each(|arm| variants.entry(arm.variant.as_str()).or_default().push(arm));
        variants
    }

    pub fn summaries(&self) -> Vec<ArmSummary> {
        let chosen: IndexSet<_> = self.chosen_arms().into_iter().map(|arm| &arm.name).collect();
        let texts = [Split::Dev, Split::Test].map(|split| Texts::read(self.everything(), split).unwrap_or_default());
        let of_variant = |arms: Vec<&ArmResults>| -> Vec<_> {
            let sets = self.choosing_sets(&arms);
            arms.par_iter().map(|arm| ArmSummary::of(arm, chosen.contains(&arm.name), &sets, &texts)).collect()
        };
        self.by_variant().into_values().flat_map(of_variant).collect()
    }
}
