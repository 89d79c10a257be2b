//! The warnings of `compare` that can be known before training.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::arm::ArmResults;
use super::fairness::{self, Concern, Pick, Tense, unequal_picks};
use super::pairing::{Matchup, matchups};
use super::set_groups::SetGroup;
use crate::Prediction;
use crate::analysis::questions::{Texts, hash};
use crate::analysis::stats::group_by;
use crate::base::warnings::Warnings;
use crate::data::answers::PredictionFile;
use crate::data::{Example, Sets, Split};
use crate::spec::CompareSettings;

/// A spec's first round of arms, each with one trial that holds the work planned for it.
pub(crate) struct Design<'a> {
    pub arms: Vec<(ArmResults, &'a Sets)>,
    /// By variant, how many more points its search may try.
    pub unlisted: HashMap<&'a str, usize>,
    pub settings: &'a CompareSettings,
}

fn is_random(arms: &[&ArmResults]) -> bool {
    arms.iter().any(|arm| arm.origin.is_random)
}

impl Design<'_> {
    pub fn warn(&self, warnings: &mut Warnings) {
        let mut seen = HashSet::new();
        for (arm, sets) in self
            .arms
            .iter()
            .filter(|(arm, _)| seen.insert(hash(arm.questions.as_slice())))
        {
            self.warn_of_questions(arm, sets, warnings);
        }
        let confirms = !self.settings.confirm_seeds.is_empty();
        let points = self.points();
        for [baselines, arms] in self.matchups() {
            let sides = [&baselines, &arms].map(|arms| match points(arms) {
                1 => Pick {
                    name: &arms[0].label,
                    points: 1,
                },
                points => Pick {
                    name: &arms[0].variant,
                    points,
                },
            });
            for (cause, case) in unequal_picks(sides)
                .filter(|_| !confirms)
                .into_iter()
                .chain(self.concerns(&baselines, &arms))
            {
                warnings.add(cause, case);
            }
        }
    }

    /// How many arms `confirm_seeds` trains again. It is fewer where a winner is its own baseline.
    pub fn max_confirmed_arms(&self) -> usize {
        let mut matchups = self.matchups();
        let points = self.points();
        matchups.retain(|sides| sides.iter().any(|arms| points(arms) > 1));
        let side =
            |arms: &Vec<&ArmResults>| arms.iter().map(|arm| arm.name.clone()).collect::<Vec<_>>();
        matchups
            .iter()
            .flatten()
            .filter(|arms| is_random(arms))
            .map(side)
            .collect::<HashSet<_>>()
            .len()
    }

    fn matchups(&self) -> Vec<Matchup<'_>> {
        matchups(
            &self.arms.iter().map(|(arm, _)| arm).collect::<Vec<_>>(),
            self.settings,
        )
    }

    /// Among how many points one side of a matchup may be picked for its seeds' luck.
    fn points(&self) -> impl Fn(&[&ArmResults]) -> usize {
        let variants = group_by(&self.arms, |(arm, _)| arm.variant.as_str());
        move |arms| {
            let variant = arms[0].variant.as_str();
            let unlisted = self
                .unlisted
                .get(variant)
                .filter(|_| variants[variant].len() == arms.len())
                .unwrap_or(&0);
            if is_random(arms) {
                arms.len() + unlisted
            } else {
                1
            }
        }
    }

    /// Those that hold whichever points win. Where both sides share a sweep, like points are taken to meet.
    fn concerns(&self, baselines: &[&ArmResults], arms: &[&ArmResults]) -> Vec<Concern> {
        let key = |arm: &ArmResults| {
            let mut pairs: Vec<_> = arm
                .point
                .iter()
                .map(|(axis, value)| format!("{axis}={value}"))
                .collect();
            pairs.sort_unstable();
            pairs
        };
        let by_point: HashMap<_, _> = arms.iter().map(|&arm| (key(arm), arm)).collect();
        let are_two = |[baseline, arm]: &[&ArmResults; 2]| baseline.name != arm.name;
        let like = baselines
            .iter()
            .filter_map(|&baseline| Some([baseline, *by_point.get(&key(baseline))?]));
        let mut pairs: Vec<_> = like.filter(are_two).collect();
        if pairs.is_empty() {
            // Each against the other side's first stands for all pairs, of which there may be billions.
            let rivals = arms.iter().map(|&arm| [baselines[0], arm]);
            pairs = rivals
                .chain(baselines[1..].iter().map(|&baseline| [baseline, arms[0]]))
                .filter(are_two)
                .collect();
        }
        let mut pairs = pairs.into_iter();
        let for_pair = |[baseline, arm]: [&ArmResults; 2]| {
            let shared = baseline
                .questions
                .keys()
                .filter(|&set| arm.questions.contains_key(set));
            let groups = self.groups(
                &shared.map(String::as_str).collect(),
                [baseline, arm],
                Split::Test,
            );
            let main: Vec<_> = groups
                .iter()
                .filter(|row| row.is_main())
                .map(|row| &row.sets[..])
                .collect();
            fairness::concerns(baseline, arm, &main, Tense::Future)
        };
        let mut concerns = pairs.next().map(for_pair).unwrap_or_default();
        for pair in pairs {
            if concerns.is_empty() {
                break;
            }
            let others = for_pair(pair);
            concerns.retain(|(cause, _)| others.iter().any(|(other, _)| other == cause));
        }
        concerns
    }

    fn groups(&self, sets: &IndexSet<&str>, pair: [&ArmResults; 2], split: Split) -> Vec<SetGroup> {
        SetGroup::all(sets, &self.settings.on, pair, split).unwrap_or_default()
    }

    fn warn_of_questions(&self, arm: &ArmResults, sets: &Sets, warnings: &mut Warnings) {
        let is_labelled = |example: &Example| example.question().label.is_some();
        let has_test = sets
            .values()
            .any(|set| set.split(Split::Test).iter().any(is_labelled));
        let split = if has_test { Split::Test } else { Split::Dev };
        let mut texts = Texts::default();
        let mut rows = Vec::new();
        for (name, set) in sets {
            texts.insert(&set.evaluated, set.split(split));
            rows.extend(
                set.split(split)
                    .iter()
                    .map(|example| Prediction::new(name, example, Vec::new(), false)),
            );
        }
        let files = [PredictionFile::new(Default::default(), rows)];
        let questions = arm.labelled(&files, &texts);
        for group in self.groups(&questions.sets(), [arm; 2], split) {
            group.warn_of_questions(&questions.on(&group.sets), split, warnings);
        }
    }
}
