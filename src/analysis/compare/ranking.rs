//! A panel's sides in order, with the range of ranks that the evidence allows each.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::comparison::{Caveat, Contrast, Decision};
use super::fairness::warn_of_unfairness;
use super::panel::{Panel, Side};
use super::revision::{Change, Matter, Outcomes, Revision};
use super::set_groups::SetGroup;
use crate::Result;
use crate::analysis::questions::{PooledQuestions, References, warn_of_shortcuts};
use crate::analysis::stats::{Profile, Spread, Tally, accuracy_interval, all_pairs, rank_ranges};
use crate::base::names::joined_names;
use crate::base::warnings::Warnings;
use crate::data::Split;
use crate::data::corrections::Corrections;

#[derive(Serialize)]
pub(crate) struct Ranking {
    pub split: Split,
    #[serde(flatten)]
    pub overall: Standings,
    /// Every pair, with the higher as its `arm`, in the order of [`all_pairs`].
    pub comparisons: Vec<Pair>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_tag: Vec<TagStandings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrections: Option<Revision>,
    pub warnings: Warnings,
}

/// The sides on some questions.
#[derive(Serialize)]
pub(crate) struct Standings {
    pub sets: Vec<String>,
    pub questions: usize,
    pub passages: usize,
    pub references: References,
    /// The best first.
    pub ranking: Vec<Standing>,
}

#[derive(Serialize)]
pub(crate) struct TagStandings {
    pub tag: String,
    pub value: String,
    #[serde(flatten)]
    pub standings: Standings,
}

#[derive(Clone, Serialize)]
pub(crate) struct Standing {
    pub arm: String,
    pub label: String,
    pub accuracy: f64,
    pub interval: [f64; 2],
    pub best_rank: usize,
    pub worst_rank: usize,
    pub seeds: usize,
    pub sd: Option<f64>,
    /// Without the corrections.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Box<Standing>>,
    /// Its index in the panel.
    #[serde(skip)]
    pub side: usize,
}

#[derive(Serialize)]
pub(crate) struct Pair {
    pub arm: String,
    pub baseline: String,
    #[serde(flatten)]
    pub contrast: Contrast,
}

/// What to rank on.
#[derive(Clone, Copy)]
pub(crate) struct RankScope<'a> {
    /// They are pooled. Empty for all.
    pub sets: &'a [String],
    pub by_tag: Option<&'a str>,
}

impl Ranking {
    /// With corrections, the panel keeps the corrected key.
    pub fn new(
        panel: &mut Panel,
        scope: RankScope<'_>,
        corrections: Option<&Arc<Corrections>>,
    ) -> Result<Self> {
        let Some(corrections) = corrections else {
            return Self::by_its_key(panel, scope);
        };
        let before = Self::by_its_key(
            panel,
            RankScope {
                by_tag: None,
                ..scope
            },
        )?;
        panel.correct(corrections);
        corrections.settle()?;
        let mut after = Self::by_its_key(panel, scope)?;
        let changes = Change::between(before.outcomes(), after.outcomes());
        after.corrections = Some(Revision::new(corrections, changes)?);
        for standing in &mut after.overall.ranking {
            let earlier = before
                .overall
                .ranking
                .iter()
                .find(|earlier| earlier.side == standing.side);
            standing.before = earlier.cloned().map(Box::new);
        }
        Ok(after)
    }

    fn by_its_key(panel: &Panel, scope: RankScope<'_>) -> Result<Self> {
        let split = panel.split;
        let first = &panel.sides[0].arm;
        let questions = panel.questions();
        SetGroup::all(&questions.sets(), scope.sets, [first; 2], split)?;
        let pooled = questions.on(scope.sets);
        let by_tag = match scope.by_tag {
            Some(tag) => TagStandings::all(panel, &pooled, tag)?,
            None => Vec::new(),
        };

        let sizes = pooled.sizes();
        let tallies = tallies(panel, &pooled);
        let profiles = Profile::ranked(&tallies, &sizes);
        let mut overall = Standings::new(panel, &pooled, &tallies);
        let comparisons = overall.compare(panel, &profiles);

        let mut warnings = panel.warnings.clone();
        pooled.warn_of_copies(split, &mut warnings);
        pooled.warn_of_sizes(split, &mut warnings);
        let labels = panel.sides.iter().map(|side| side.arm.label.as_str());
        warn_of_shortcuts(labels.zip(&tallies), &pooled, split, &mut warnings);
        for Side { arm, .. } in &panel.sides[1..] {
            warn_of_unfairness(first, arm, &[&pooled.sets], &mut warnings);
        }
        Ok(Self {
            split,
            overall,
            comparisons,
            by_tag,
            corrections: None,
            warnings,
        })
    }

    /// How the side in one place of the ranking fares against that in another. None against itself.
    pub fn outcome(&self, place: usize, other: usize) -> Option<Decision> {
        let higher = place.min(other);
        let skipped = place.abs_diff(other).checked_sub(1)?;
        let earlier_pairs = higher * self.overall.ranking.len() - higher * (higher + 1) / 2;
        let outcome = self.comparisons[earlier_pairs + skipped].contrast.outcome;
        Some(if place < other {
            outcome
        } else {
            outcome.reversed()
        })
    }

    /// `easy + hard test`.
    pub fn title(&self) -> String {
        let title = format!("{} {}", joined_names(&self.overall.sets), self.split);
        title.trim_start().to_owned()
    }

    fn outcomes(&self) -> Outcomes {
        let standings = &self.overall.ranking;
        let outcome = |([higher, lower], pair): ([usize; 2], &Pair)| {
            let matter = Matter {
                arm: standings[higher].label.clone(),
                baseline: standings[lower].label.clone(),
                on: self.split.to_string(),
            };
            (matter, pair.contrast.outcome)
        };
        all_pairs(standings.len())
            .zip(&self.comparisons)
            .map(outcome)
            .collect()
    }
}

impl Standing {
    pub fn spread(&self) -> Spread {
        Spread {
            mean: self.accuracy,
            sd: self.sd,
            seeds: self.seeds,
        }
    }
}

fn tallies(panel: &Panel, pooled: &PooledQuestions<'_>) -> Vec<Tally> {
    panel
        .sides
        .par_iter()
        .map(|side| side.tally(pooled))
        .collect()
}

impl Standings {
    /// Every rank is still open to every side.
    fn new(panel: &Panel, pooled: &PooledQuestions<'_>, tallies: &[Tally]) -> Self {
        let sizes = pooled.sizes();
        let standing = |(side, tally): (usize, &Tally)| {
            let arm = &panel.sides[side].arm;
            let Spread { mean, sd, seeds } = pooled.spread(tally).expect("a side has a seed");
            Standing {
                arm: arm.name.clone(),
                label: arm.label.clone(),
                accuracy: mean,
                interval: accuracy_interval(tally, &sizes),
                best_rank: 1,
                worst_rank: tallies.len(),
                seeds,
                sd,
                before: None,
                side,
            }
        };
        let mut ranking: Vec<_> = tallies.par_iter().enumerate().map(standing).collect();
        ranking.sort_by(|a, b| {
            b.accuracy
                .total_cmp(&a.accuracy)
                .then_with(|| a.arm.cmp(&b.arm))
        });
        Self {
            sets: pooled.sets.clone(),
            questions: pooled.items().count(),
            passages: sizes.len(),
            references: References::new(pooled),
            ranking,
        }
    }

    /// Judges all pairs together, and narrows the ranks by those that differ clearly.
    fn compare(&mut self, panel: &Panel, profiles: &[Profile<'_>]) -> Vec<Pair> {
        let places: Vec<_> = all_pairs(self.ranking.len()).collect();
        let pair = |places: &[usize; 2]| {
            let [arm, baseline] = places.map(|place| &self.ranking[place]);
            let estimate = profiles[arm.side]
                .minus(&profiles[baseline.side])
                .estimate();
            Pair {
                arm: arm.arm.clone(),
                baseline: baseline.arm.clone(),
                contrast: Contrast::new(&estimate, caveat(panel, [arm.side, baseline.side])),
            }
        };
        let mut pairs: Vec<_> = places.par_iter().map(pair).collect();
        Contrast::judge(pairs.iter_mut().map(|pair| &mut pair.contrast));
        for ([higher, lower], pair) in places.into_iter().zip(&pairs) {
            if pair.contrast.outcome == Decision::Better {
                self.ranking[higher].worst_rank -= 1;
                self.ranking[lower].best_rank += 1;
            }
        }
        pairs
    }
}

fn caveat(panel: &Panel, sides: [usize; 2]) -> Option<Caveat> {
    Caveat::find(&sides.map(|side| &panel.sides[side].arm), panel.split)
}

impl TagStandings {
    fn all(panel: &Panel, pooled: &PooledQuestions<'_>, tag: &str) -> Result<Vec<Self>> {
        let parts = pooled.by_tag(tag)?;
        let tallies: Vec<_> = parts.values().map(|part| tallies(panel, part)).collect();
        let profiles = parts.values().zip(&tallies);
        let profiles: Vec<_> = profiles
            .map(|(part, tallies)| Profile::ranked(tallies, &part.sizes()))
            .collect();
        let ranges = rank_ranges(&profiles, |sides| caveat(panel, sides).is_none());
        let mut all = Vec::new();
        for (((value, part), tallies), ranges) in parts.iter().zip(&tallies).zip(ranges) {
            let mut standings = Standings::new(panel, part, tallies);
            for standing in &mut standings.ranking {
                [standing.best_rank, standing.worst_rank] = ranges[standing.side];
            }
            all.push(Self {
                tag: tag.to_owned(),
                value: (*value).to_owned(),
                standings,
            });
        }
        Ok(all)
    }
}
