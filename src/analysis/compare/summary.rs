//! Each arm's accuracy over its seeds.

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde::Serialize;

use super::arm::{ArmResults, read_texts};
use super::run::Run;
use crate::Status;
use crate::analysis::questions::Texts;
use crate::analysis::stats::{Spread, accuracy_interval};
use crate::base::names::{ALL_SETS, covers};
use crate::data::Split;
use crate::data::prediction::is_zero;
use crate::methods::search::Point;

/// An arm's accuracy on one set, or on all together.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SetAccuracy {
    #[serde(flatten)]
    pub spread: Spread,
    /// None if its predictions cannot be read.
    pub interval: Option<[f64; 2]>,
    pub sets: Vec<String>,
    /// Over all seeds.
    #[serde(skip_serializing_if = "is_zero")]
    pub unanswered: usize,
    /// The same for arms that answer the same questions.
    #[serde(skip)]
    pub questions: u64,
}

impl SetAccuracy {
    /// By set, after `all`.
    fn by_set(arm: &ArmResults, split: Split, texts: &Texts) -> IndexMap<String, Self> {
        let mut sets: IndexSet<_> = arm
            .finished()
            .flat_map(|trial| trial.accuracy(split).sets.keys().cloned())
            .collect();
        sets.sort_by_cached_key(|set| arm.questions.get_index_of(set));
        let joined = arm.answers(split).ok();
        let files = joined.as_ref().map_or(&[][..], |joined| &joined.files);
        let questions = arm.labelled(files, texts);
        let on = |name: &String| {
            let on = std::slice::from_ref(name);
            let pooled = questions.on(on);
            // The trials' records count a question in each set that holds it, so they only stand in.
            let tally = Some(pooled.tally(files)).filter(|_| !pooled.passages.is_empty());
            let measured = tally.as_ref().and_then(|tally| pooled.spread(tally));
            let rows = pooled
                .items()
                .flat_map(|item| files.iter().map(|file| &file.rows[item.row]));
            let accuracy = Self {
                unanswered: rows.filter(|row| !row.is_answered()).count(),
                spread: measured.or(arm.spread(split, on))?,
                interval: tally.map(|tally| accuracy_interval(&tally, &pooled.sizes())),
                sets: sets.iter().filter(|set| covers(on, set)).cloned().collect(),
                questions: pooled.identity(),
            };
            Some((name.clone(), accuracy))
        };
        std::iter::once(&ALL_SETS.to_owned())
            .chain(&sets)
            .filter_map(on)
            .collect()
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
    /// The spec's `compare.on`.
    #[serde(skip)]
    pub compared_on: Vec<String>,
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
    fn new(
        run: &Run,
        arm: &ArmResults,
        chosen: bool,
        choosing_sets: &[String],
        texts: &[Texts; 2],
    ) -> Self {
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
            compared_on: run.record.compare.on.clone(),
            confirmation: arm
                .confirmed()
                .map(|arm| Self::new(run, &renamed(arm), false, choosing_sets, texts).into()),
            finished: arm.finished().count(),
            trials: arm.distinct_trials().len(),
            collapsed_seeds: arm.seeds_with(Status::Collapsed),
            diverged_seeds: arm
                .finished()
                .filter(|trial| trial.outcome.diverged.is_some())
                .map(|trial| trial.seed)
                .collect(),
            failed_seeds: arm.seeds_with(Status::Failed),
            dev: SetAccuracy::by_set(arm, Split::Dev, &texts[0]),
            test: SetAccuracy::by_set(arm, Split::Test, &texts[1]),
        }
    }

    pub fn on(&self, split: Split) -> &IndexMap<String, SetAccuracy> {
        if split == Split::Dev {
            &self.dev
        } else {
            &self.test
        }
    }

    /// The sets that some arm has in this split. `all` comes first, if there are several.
    pub fn sets<'a>(arms: impl IntoIterator<Item = &'a Self>, split: Split) -> Vec<String> {
        let sets: IndexSet<_> = arms
            .into_iter()
            .flat_map(|arm| arm.on(split).keys())
            .collect();
        sets.iter()
            .skip(usize::from(sets.len() == 2))
            .map(ToString::to_string)
            .collect()
    }
}

impl Run {
    pub fn summaries(&self) -> Vec<ArmSummary> {
        let chosen: IndexSet<_> = self
            .chosen_arms()
            .into_iter()
            .map(|arm| &arm.name)
            .collect();
        let texts = [Split::Dev, Split::Test]
            .map(|split| read_texts(self.all_arms(), split).unwrap_or_default());
        let summarise = |arms: Vec<&ArmResults>| -> Vec<_> {
            let sets = self.choosing_sets(&arms);
            arms.par_iter()
                .map(|arm| ArmSummary::new(self, arm, chosen.contains(&arm.name), &sets, &texts))
                .collect()
        };
        self.by_variant()
            .into_values()
            .flat_map(summarise)
            .collect()
    }
}
