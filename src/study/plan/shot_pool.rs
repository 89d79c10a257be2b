//! Shots for a study that has no training questions.

use std::sync::Arc;

use serde_json::json;

use super::inputs::InputCache;
use crate::base::error::Problems;
use crate::base::warnings::Warnings;
use crate::data::{Set, Split};
use crate::spec::Arm;
use crate::{Registry, Spec};

/// So that other seeds draw other shots, a pool has this many passages for each shot.
const PASSAGES_PER_SHOT: usize = 4;
/// With this many at least, a few more shots leave the same questions to be asked.
const MIN_PASSAGES: usize = 16;
/// It takes no more than one passage in this many, unless the shots need them.
const ONE_IN: usize = 5;

pub(super) struct PoolPlanner<'a> {
    pub registry: &'a Registry,
    pub spec: &'a Spec,
    pub inputs: &'a mut InputCache,
    pub problems: &'a mut Problems,
    pub warnings: &'a mut Warnings,
}

impl PoolPlanner<'_> {
    /// Where any arm without training questions draws shots, every such arm gets the same `shot_pool`, so that all
    /// answer the same questions.
    pub fn settle(&mut self, arm: &mut Arm) -> Option<()> {
        let shots = self.most_shots().filter(|&shots| shots > 0)?;
        let set = self.first_set_without_training(arm)?;
        let split = set.lending_split();
        let passages = set.passages(split).len();
        let wanted = (PASSAGES_PER_SHOT * shots).max(MIN_PASSAGES);
        let size =
            Some(wanted.min(passages / ONE_IN).max(shots)).filter(|size| 2 * size <= passages)?;
        let (name, settings) = arm.settings.data.first_mut()?;
        settings.sampling.shot_pool = size.try_into().ok();
        self.warnings.note(format!(
            "there are no training questions to draw shots from, so {size} of the {passages} passages of {name} \
            {split} are set aside for that, and no arm is asked them; `shot_pool` in [data.{name}] says how many"
        ));
        Some(())
    }

    fn most_shots(&mut self) -> Option<usize> {
        if self.inputs.most_shots.is_none() {
            let mut most = 0;
            for arm in &self.spec.arms {
                let layout = json!(arm.settings.input.layout);
                let is_drawn = layout["examples"].as_array().is_some_and(Vec::is_empty);
                let shots = layout["shots"].as_u64().filter(|_| is_drawn).unwrap_or(0);
                if shots > most && self.first_set_without_training(arm).is_some() {
                    most = shots;
                }
            }
            self.inputs.most_shots = u32::try_from(most).ok().map(|most| most as usize);
        }
        self.inputs.most_shots
    }

    /// None if any of the arm's sets has training questions.
    fn first_set_without_training(&mut self, arm: &Arm) -> Option<Arc<Set>> {
        let mut first = None;
        for name in arm.settings.data.keys() {
            let set = self
                .inputs
                .set(self.registry, arm, name, self.problems, self.warnings)?;
            if !set.split(Split::Train).is_empty() {
                return None;
            }
            first.get_or_insert(set);
        }
        first
    }
}
