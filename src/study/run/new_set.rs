//! The questions that `evaluate` adds to a run, without those that its models have seen.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use crate::analysis::Run;
use crate::base::warnings::{Cause, Warnings};
use crate::data::leakage::Corpus;
use crate::data::{Passage, Set, Sets, Split};
use crate::encode::Shot;
use crate::study::plan::{LeakFilter, Lineage};
use crate::train::outcome::LeftOut;
use crate::{Problem, Registry, Result};

#[derive(Clone)]
pub(crate) struct NewSet {
    pub name: String,
    pub path: PathBuf,
    pub set: Arc<Set>,
    /// Whether questions stay that copy what a model was trained or chosen on.
    pub keeps_leaked: bool,
}

impl NewSet {
    /// The set as these arms are asked it, and what it lost.
    pub(super) fn filtered(
        &self,
        registry: &Registry,
        run: &Run,
        arms: &[String],
        warnings: &mut Warnings,
    ) -> Result<(Self, Option<LeftOut>)> {
        let store = run.folder.store();
        let leak_filter = &mut LeakFilter::new(store.read_only_cache());
        let sets = &Sets::from([(self.name.clone(), self.set.clone())]);
        let lineage = Lineage {
            registry,
            sets,
            sources: &[],
            places: run.folder.places(),
        };
        let mut shots = Vec::new();
        let mut seen = IndexMap::new();
        let mut inspected = HashSet::new();
        for (record, arm) in run
            .record
            .arms
            .iter()
            .zip(run.recorded_arms())
            .filter(|(arm, _)| arms.contains(&arm.name))
        {
            let examples =
                Vec::<Shot>::deserialize(&json!(record.settings.input)["layout"]["examples"])
                    .unwrap_or_default();
            shots.extend(examples.iter().map(|shot| shot.as_passage(0)));
            let drops_leaked = record.settings.train.drop_leaked && !self.keeps_leaked;
            if drops_leaked && (arm.origin.chooses_on_dev || !arm.point.is_empty()) {
                for (hash, set) in record
                    .questions
                    .values()
                    .zip(store.sets(&record.questions)?.into_values())
                {
                    seen.insert((hash.clone(), Split::Dev), set);
                }
            }
            let Some(trial) = arm.finished().find_map(|trial| trial.folder()) else {
                continue;
            };
            let Some(trained) = trial.finished()? else {
                continue;
            };
            if !inspected.insert(
                json!([
                    trained.inputs.sets,
                    trained.inputs.checkpoint,
                    trained.stages
                ])
                .to_string(),
            ) {
                continue;
            } else if drops_leaked {
                let training = lineage
                    .training_sets(&trial.path, leak_filter, warnings)
                    .into_iter()
                    .flat_map(|(_, sets)| sets);
                seen.extend(
                    training.map(|(_, set)| ((set.fingerprint.clone(), Split::Train), set)),
                );
            } else {
                for case in lineage.leaks(&trial.path, leak_filter, warnings) {
                    warnings.add(Cause::INHERITED_LEAKAGE, case);
                }
            }
        }
        let seen = seen
            .iter()
            .flat_map(|((_, split), set)| set.passages(*split));
        self.without_copies(seen.chain(&shots).collect())
    }

    fn without_copies(&self, seen: Vec<&Passage>) -> Result<(Self, Option<LeftOut>)> {
        let copies = Corpus::new([self.set.passages(Split::Test), seen]).copying(0, &[1]);
        let of = self.set.split(Split::Test).len();
        if copies.len() == of {
            let message =
                "every question copies a shot, or a passage that a model was trained or chosen on";
            let hint = "name other questions; `--keep-leaked` takes all but the shots, with too high an accuracy";
            return Err(Problem::in_file(&self.path, message).hint(hint).into());
        }
        let mut set = self.set.without(Split::Test, |example| {
            copies.contains(&example.question().id)
        });
        if set.favoured_position().is_some() {
            set = set.shuffled(0).into();
        }
        let left_out = LeftOut {
            set: self.name.clone(),
            split: Split::Test,
            questions: copies.len(),
            of,
        };
        Ok((
            Self {
                set,
                ..self.clone()
            },
            (!copies.is_empty()).then_some(left_out),
        ))
    }
}
