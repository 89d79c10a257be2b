//! Means and spreads over seeds.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{ALL_SETS, Arm, Run, Table};
use crate::Status;
use crate::data::Split;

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

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ArmSummary {
    pub name: String,
    pub variant: String,
    /// Whether it is its variant's best on dev, and so stands for it.
    pub chosen: bool,
    pub finished: usize,
    pub trials: usize,
    pub collapsed_seeds: Vec<u64>,
    pub failed_seeds: Vec<u64>,
    /// By set, and under `all` for the sets together.
    pub dev: IndexMap<String, Spread>,
    pub test: IndexMap<String, Spread>,
}

impl ArmSummary {
    pub fn of(arm: &Arm, chosen: bool) -> Self {
        let by_set = |split| {
            let sets: IndexSet<_> =
                arm.finished().flat_map(|trial| trial.accuracy(split).sets.keys().cloned()).collect();
            let spread = |set: String| Some((set.clone(), arm.spread(split, &[set])?));
            std::iter::once(ALL_SETS.to_owned()).chain(sets).filter_map(spread).collect()
        };
        Self {
            name: arm.name.clone(),
            variant: arm.variant.clone(),
            chosen,
            finished: arm.finished().count(),
            trials: arm.trials.len(),
            collapsed_seeds: arm.seeds_with(Status::Collapsed),
            failed_seeds: arm.seeds_with(Status::Failed),
            dev: by_set(Split::Dev),
            test: by_set(Split::Test),
        }
    }

    pub fn on(&self, split: Split) -> &IndexMap<String, Spread> {
        if split == Split::Dev { &self.dev } else { &self.test }
    }

    /// The sets that some arm has in this split. `all` comes first, if there are several.
    pub fn sets<'a>(arms: impl IntoIterator<Item = &'a Self>, split: Split) -> Vec<String> {
        let sets: IndexSet<_> = arms.into_iter().flat_map(|arm| arm.on(split).keys()).collect();
        sets.iter().skip(usize::from(sets.len() == 2)).map(ToString::to_string).collect()
    }

    /// Accuracy in percent: on dev as a whole, and on test set by set.
    pub fn table(arms: &[Self]) -> Table {
        let (sets, is_swept) = (Self::sets(arms, Split::Test), arms.iter().any(|arm| !arm.chosen));
        let header =
            ["arm", "seeds", "dev"].map(String::from).into_iter().chain(sets.iter().map(|set| format!("test {set}")));
        let cell = |spread: Option<&Spread>| spread.map_or("-".to_owned(), Spread::to_string);
        let row = |arm: &Self| {
            let seeds = if arm.finished == arm.trials {
                arm.trials.to_string()
            } else {
                format!("{} of {}", arm.finished, arm.trials)
            };
            let notes = [(arm.collapsed_seeds.len(), "collapsed"), (arm.failed_seeds.len(), "failed")];
            let notes =
                notes.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}"));
            let is_best = is_swept && arm.chosen && arm.name != arm.variant && arm.finished > 0;
            let notes: Vec<_> = is_best.then(|| "best on dev".to_owned()).into_iter().chain(notes).collect();
            let first = [arm.name.clone(), seeds, cell(arm.dev.get(ALL_SETS))];
            first.into_iter().chain(sets.iter().map(|set| cell(arm.test.get(set)))).chain([notes.join(", ")]).collect()
        };
        Table {
            header: header.chain([String::new()]).collect(),
            rows: arms.iter().map(row).collect(),
            figures: 1..3 + sets.len(),
        }
    }
}

impl Run {
    /// Each variant's best arm on dev, and then the ensemble.
    pub fn chosen_arms(&self) -> Vec<&Arm> {
        self.by_variant().into_values().filter_map(|arms| self.best(arms)).collect()
    }

    pub(super) fn by_variant(&self) -> IndexMap<&str, Vec<&Arm>> {
        let mut variants = IndexMap::<_, Vec<_>>::new();
        self.everything().for_each(|arm| variants.entry(arm.variant.as_str()).or_default().push(arm));
        variants
    }

    pub fn summaries(&self) -> Vec<ArmSummary> {
        let chosen: IndexSet<_> = self.chosen_arms().into_iter().map(|arm| &arm.name).collect();
        self.by_variant().into_values().flatten().map(|arm| ArmSummary::of(arm, chosen.contains(&arm.name))).collect()
    }
}
