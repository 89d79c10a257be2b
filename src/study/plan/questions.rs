//! The questions of one arm, from those that its sources hold to those that its model meets.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::leak_filter::{FilteredSets, LeakFilter};
use crate::Problem;
use crate::data::leakage::Leak;
use crate::data::{Sets, Split};
use crate::encode::Shot;
use crate::learner::Abilities;
use crate::spec::{Arm, Settings};
use crate::train::outcome::LeftOut;

pub(super) struct Questions {
    pub sets: Sets,
    /// As `sets`, and without leaked training questions even where the arm keeps them.
    pub sealed: Sets,
    as_read: Sets,
    filtered: Arc<FilteredSets>,
    drops_leaked: bool,
}

fn count(sets: &Sets, split: Split) -> usize {
    sets.values().map(|set| set.split(split).len()).sum()
}

impl Questions {
    pub fn filtered(
        arm: &Arm,
        as_read: Sets,
        leak_filter: &mut LeakFilter,
    ) -> Result<Self, Problem> {
        let filtered = leak_filter.apply(&as_read);
        let drops_leaked = arm.settings.train.drop_leaked;
        let all = count(&as_read, Split::Train);
        let copies = all - count(&filtered.sealed, Split::Train);
        if 2 * copies > all && arm.settings.trains() && !arm.states("train.drop_leaked") {
            let problem = Problem::new(format!(
                "{copies} of the {all} training questions copy a dev or test passage"
            ));
            return Err(problem.hint(
                "`train.drop_leaked = true` trains on the rest, and `train.drop_leaked = false` on them all, which \
                rewards memorising; `tripos data stats` lists the copies",
            ));
        }
        let mut sets = if drops_leaked {
            &filtered.sealed
        } else {
            &filtered.sets
        }
        .clone();
        for (name, set) in &mut sets {
            // A pool is for shots alone.
            if arm.settings.data[name].sampling.shot_pool.is_some() {
                *set = set.without(Split::Train, |_| true);
            }
        }
        Ok(Self {
            sets,
            sealed: filtered.sealed.clone(),
            as_read,
            filtered,
            drops_leaked,
        })
    }

    /// Shuffles the sets that the spec or their answers call for, and notes it in `settings`. Returns whether any is.
    pub fn shuffle(
        &mut self,
        settings: &mut Settings,
        abilities: &Abilities,
        leak_filter: &mut LeakFilter,
    ) -> bool {
        let mut is_any_shuffled = false;
        for (name, set) in settings
            .data
            .iter_mut()
            .filter(|_| abilities.reads_questions)
        {
            let sampling = &mut set.sampling;
            let gives_answers_away =
                || abilities.may_see_order && self.sets[name].favoured_position().is_some();
            if sampling.shuffle_options.unwrap_or_else(gives_answers_away) {
                sampling.shuffle_options = Some(true);
                is_any_shuffled = true;
                for sets in [&mut self.sets, &mut self.sealed] {
                    sets[name] = leak_filter.shuffled(&sets[name], sampling.sample_seed);
                }
            }
        }
        is_any_shuffled
    }

    /// A shot is shown with its answer, so it is neither trained on nor asked.
    pub fn set_shots_aside(
        &mut self,
        shots: &[Shot],
        trains: bool,
        leak_filter: &mut LeakFilter,
    ) -> Result<(), Problem> {
        if shots.is_empty() {
            return Ok(());
        } else if let Some(index) = leak_filter.copied_shot(shots, &self.sealed) {
            let problem = Problem::new(format!(
                "item {index} of `examples` copies a dev or test passage, and shows its answer"
            ));
            return Err(
                problem.hint("write another, or have `shots` drawn from the training questions")
            );
        }
        for set in self.sets.values_mut().filter(|_| trains) {
            *set = set.without(Split::Train, |example| {
                shots.iter().any(|shot| shot.is(example))
            });
        }
        Ok(())
    }

    /// Not where the verdict will have to rest on dev, nor where all of dev was a copy of test.
    pub fn may_choose_on_dev(&self) -> bool {
        let mut test = self.sets.values().flat_map(|set| set.split(Split::Test));
        let has_lost_dev =
            count(&self.sets, Split::Dev) == 0 && count(&self.as_read, Split::Dev) > 0;
        test.any(|example| example.question().label.is_some()) && !has_lost_dev
    }

    pub fn hashes_as_read(&self) -> BTreeMap<String, String> {
        let changed = self
            .as_read
            .iter()
            .filter(|(name, set)| self.sets[*name].fingerprint != set.fingerprint);
        changed
            .map(|(name, set)| (name.clone(), set.fingerprint.clone()))
            .collect()
    }

    /// `trained` has the sets that are trained on as its keys.
    pub fn left_out<T>(&self, trained: &IndexMap<String, T>) -> Vec<LeftOut> {
        let mut left_out = Vec::new();
        for (name, set) in &self.as_read {
            let drops_training = self.drops_leaked && trained.contains_key(name);
            for split in drops_training
                .then_some(Split::Train)
                .into_iter()
                .chain([Split::Dev])
            {
                let of = set.split(split).len();
                let questions = of - self.filtered.sealed[name].split(split).len();
                left_out.extend((questions > 0).then(|| LeftOut {
                    set: name.clone(),
                    split,
                    questions,
                    of,
                }));
            }
        }
        left_out
    }

    /// What the sets that are `trained` on still copy.
    pub fn leaks<T>(&self, trained: &IndexMap<String, T>) -> Vec<Leak> {
        let is_kept = |leak: &&Leak| !self.drops_leaked && trained.contains_key(&leak.train_set);
        self.filtered
            .leaks
            .iter()
            .filter(is_kept)
            .cloned()
            .collect()
    }
}
