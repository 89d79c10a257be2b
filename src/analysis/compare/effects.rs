//! What each axis of a sweep does to accuracy, averaged over the other axes. No arm is picked, so none is flattered.

use std::collections::HashMap;

use indexmap::IndexSet;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::arm::ArmResults;
use super::comparison::{Caveat, Contrast, Scope};
use super::set_groups::SetGroup;
use crate::Result;
use crate::analysis::questions::{PooledQuestions, Texts, hash};
use crate::analysis::stats::{Tally, estimate_difference, group_by};
use crate::data::Split;
use crate::data::answers::PredictionFile;
use crate::methods::search::label;

/// An axis with more numbers than this is judged by its upper half against its lower.
const MAX_LEVELS: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Effect {
    pub variant: String,
    #[serde(skip)]
    pub variant_label: String,
    pub axis: String,
    /// A value or a range, as arms' names spell it.
    pub from: String,
    pub to: String,
    pub set: String,
    pub sets: Vec<String>,
    pub split: Split,
    #[serde(flatten)]
    pub contrast: Contrast,
    /// The arms on both sides together.
    pub arms: usize,
    pub seeds: usize,
    /// Whether each arm meets one that differs in this axis alone.
    pub matched: bool,
}

/// An arm's right answers on some sets.
#[derive(Clone)]
pub(super) struct Score {
    tally: Tally,
    sizes: Vec<f64>,
    sets: Vec<String>,
    /// The same for arms that answer the same questions.
    questions: u64,
}

/// Those that comparing has found already, by the names of the arm and of the sets.
pub(super) type Scores = HashMap<(String, Vec<String>), Score>;

struct Scored<'a> {
    arm: &'a ArmResults,
    score: Score,
}

/// The arms at one value of an axis, or in one range of values.
struct Level<'a> {
    name: String,
    arms: Vec<&'a Scored<'a>>,
}

impl Effect {
    /// Of one variant's arms. Their outcomes come once all effects are known.
    pub(super) fn all(
        arms: &[&ArmResults],
        texts: &Texts,
        known: &Scores,
        scope: Scope<'_>,
    ) -> Result<Vec<Self>> {
        let arms: Vec<_> = arms
            .iter()
            .copied()
            .filter(|arm| arm.spread(scope.split, &[]).is_some())
            .collect();
        let [first, _, ..] = arms[..] else {
            return Ok(Vec::new());
        };
        let joined = first.answers(scope.split)?;
        let present = first.labelled(&joined.files, texts).sets();
        let mut groups = SetGroup::all(&present, scope.sets, [first; 2], scope.split)?;
        groups.retain(SetGroup::is_main);
        let scored = arms
            .par_iter()
            .map(|arm| Scored::on(&groups, arm, texts, known, scope.split));
        let scored = scored.collect::<Result<Vec<_>>>()?;

        let mut effects = Vec::new();
        for axis in arms
            .iter()
            .flat_map(|arm| arm.point.keys())
            .collect::<IndexSet<_>>()
        {
            for (index, group) in groups.iter().enumerate() {
                let levels = levels(axis, scored.iter().map(|by_group| &by_group[index]));
                let between = |to| Self::between(axis, &levels[0], to, group, scope.split);
                effects.extend(levels.iter().skip(1).filter_map(between));
            }
        }
        Ok(effects)
    }

    fn between(
        axis: &str,
        from: &Level<'_>,
        to: &Level<'_>,
        group: &SetGroup,
        split: Split,
    ) -> Option<Self> {
        let first = from
            .arms
            .first()
            .filter(|first| !first.score.sizes.is_empty())?;
        let sides = [from, to].map(|level| -> Vec<_> {
            level
                .arms
                .iter()
                .copied()
                .filter(|scored| scored.score.questions == first.score.questions)
                .collect()
        });
        let partner = |own: &Scored<'_>| {
            sides[1]
                .iter()
                .copied()
                .find(|other| own.differs_only_in(axis, other))
        };
        let (lower, upper): (Vec<_>, Vec<_>) = sides[0]
            .iter()
            .filter_map(|&own| Some((own, partner(own)?)))
            .unzip();
        // In the halves of a lone axis every arm would meet the same one.
        let is_one_value = sides.iter().all(|arms| {
            arms.iter()
                .all(|own| own.arm.point[axis] == arms[0].arm.point[axis])
        });
        let matched = is_one_value
            && !lower.is_empty()
            && 2 * lower.len() >= sides[0].len().max(sides[1].len());
        let sides = if matched { [lower, upper] } else { sides };

        let has_seed = |seed: &u64| {
            sides
                .iter()
                .flatten()
                .all(|scored| scored.for_seed(*seed).is_some())
        };
        let arms: Vec<_> = sides.iter().flatten().map(|scored| scored.arm).collect();
        let seeds: Vec<_> = arms
            .iter()
            .max_by_key(|arm| arm.finished().count())?
            .finished()
            .map(|trial| trial.seed)
            .filter(has_seed)
            .collect();
        if seeds.is_empty() || (!matched && sides.iter().any(|arms| arms.len() < 2)) {
            return None;
        }
        let [baseline, changed] = sides.each_ref().map(|arms| -> Tally {
            match matched {
                // A seed's luck is shared by its trials, so each seed counts once.
                true => seeds
                    .iter()
                    .map(|&seed| mean(arms.iter().filter_map(|arm| arm.for_seed(seed))))
                    .collect(),
                // The other axes are noise here, so arms stand where seeds do.
                false => arms
                    .iter()
                    .map(|arm| mean(seeds.iter().filter_map(|&seed| arm.for_seed(seed))))
                    .collect(),
            }
        });
        let caveat = Caveat::find(&arms, split);
        Some(Self {
            variant: first.arm.variant.clone(),
            variant_label: first.arm.variant_label.clone(),
            axis: axis.to_owned(),
            from: from.name.clone(),
            to: to.name.clone(),
            set: group.name.clone(),
            sets: first.score.sets.clone(),
            split,
            contrast: Contrast::new(
                &estimate_difference(&baseline, &changed, &first.score.sizes),
                caveat,
            ),
            arms: arms.len(),
            seeds: seeds.len(),
            matched,
        })
    }
}

impl Score {
    pub fn new(pooled: &PooledQuestions<'_>, files: &[PredictionFile]) -> Self {
        let ids: Vec<_> = pooled
            .items()
            .map(|item| (&item.asked.set, &item.asked.id))
            .collect();
        let sizes = pooled.sizes();
        Self {
            tally: pooled.tally(files),
            questions: hash((ids, sizes.len())),
            sizes,
            sets: pooled.sets.clone(),
        }
    }
}

impl<'a> Scored<'a> {
    fn on(
        groups: &[SetGroup],
        arm: &'a ArmResults,
        texts: &Texts,
        known: &Scores,
        split: Split,
    ) -> Result<Vec<Self>> {
        let known = |group: &SetGroup| known.get(&(arm.name.clone(), group.sets.clone())).cloned();
        let scores: Vec<_> = match groups.iter().map(known).collect() {
            Some(scores) => scores,
            None => {
                let files = arm.answers(split)?.files;
                let questions = arm.labelled(&files, texts);
                let score = |group: &SetGroup| Score::new(&questions.on(&group.sets), &files);
                groups.iter().map(score).collect()
            }
        };
        Ok(scores
            .into_iter()
            .map(|score| Self { arm, score })
            .collect())
    }

    fn for_seed(&self, seed: u64) -> Option<&Vec<f64>> {
        let is_any_seed = !self.arm.origin.is_random && self.score.tally.len() == 1;
        self.score.tally.get(
            self.arm
                .finished()
                .position(|trial| is_any_seed || trial.seed == seed)?,
        )
    }

    fn differs_only_in(&self, axis: &str, other: &Scored<'_>) -> bool {
        let own = &self.arm.point;
        let other = &other.arm.point;
        own.len() == other.len()
            && own
                .iter()
                .all(|(key, value)| key == axis || other.get(key) == Some(value))
    }
}

/// The arms at each value, or in each half of the values. The others are compared with the first.
fn levels<'a>(axis: &str, arms: impl Iterator<Item = &'a Scored<'a>>) -> Vec<Level<'a>> {
    let arms = arms.filter(|scored| scored.arm.point.contains_key(axis));
    let mut values = Vec::from_iter(group_by(arms, |scored| &scored.arm.point[axis]));
    let is_numeric = values.iter().all(|(value, _)| value.is_number());
    let meets_first = |arms: &[&Scored<'_>]| {
        arms.iter().any(|arm| {
            values[0]
                .1
                .iter()
                .any(|first| first.differs_only_in(axis, arm))
        })
    };
    // Numbers drawn from a range come once each, and with other values of every other axis.
    let is_drawn = values.len() >= 4
        && values
            .iter()
            .any(|(_, arms)| arms.len() == 1 && !meets_first(arms));
    if !is_numeric || (values.len() <= MAX_LEVELS && !is_drawn) {
        return values
            .into_iter()
            .map(|(value, arms)| Level {
                name: label(value),
                arms,
            })
            .collect();
    }
    values.sort_by(|a, b| {
        a.0.as_f64()
            .unwrap_or_default()
            .total_cmp(&b.0.as_f64().unwrap_or_default())
    });
    let half = |values: &[(&Value, Vec<&'a Scored<'a>>)]| {
        let name = format!(
            "{}..{}",
            label(values[0].0),
            label(values[values.len() - 1].0)
        );
        Level {
            name,
            arms: values.iter().flat_map(|(_, arms)| arms).copied().collect(),
        }
    };
    let (lower, upper) = values.split_at(values.len() / 2);
    vec![half(lower), half(upper)]
}

fn mean<'a>(rows: impl Iterator<Item = &'a Vec<f64>>) -> Vec<f64> {
    let rows: Vec<_> = rows.collect();
    (0..rows[0].len())
        .map(|at| rows.iter().map(|row| row[at]).sum::<f64>() / rows.len() as f64)
        .collect()
}
