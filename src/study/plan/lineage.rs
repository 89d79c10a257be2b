//! Whether an encoder from an earlier trial was trained on today's dev or test passages.
//!
//! A trial stores only the hashes of its training questions, so its sets are read again and held to those.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::LeakFilter;
use crate::base::warnings::{Cause, Warnings};
use crate::component::{PathFinder, Places};
use crate::data::leakage::Leakage;
use crate::data::{Remarks, Set, Sets, Source, Split};
use crate::spec::SetSettings;
use crate::store::{Store, TrialFolder, TrialRecord};
use crate::{Choice, Registry, Spec};

/// The sets that are evaluated on, and where they come from.
pub(crate) struct Lineage<'a> {
    pub registry: &'a Registry,
    pub sets: &'a Sets,
    pub sources: &'a [Choice<dyn Source>],
    /// Where the paths in the trials' records lead now, if they may have moved.
    pub places: Places,
}

impl Lineage<'_> {
    /// One case for each split that the model, or one that it started from, was trained on copies of.
    pub fn leaks(
        &self,
        model: &Path,
        leak_filter: &mut LeakFilter,
        warnings: &mut Warnings,
    ) -> Vec<String> {
        let mut cases = Vec::new();
        for (trial, training) in self.training_sets(model, leak_filter, warnings) {
            let trained = training
                .iter()
                .map(|(name, set)| (name.as_str(), [set.passages(Split::Train), vec![], vec![]]));
            let evaluated = self.sets.iter().map(|(name, set)| {
                (
                    name.as_str(),
                    [vec![], set.passages(Split::Dev), set.passages(Split::Test)],
                )
            });
            let leaks = Leakage::find(trained.chain(evaluated)).leaks;
            cases.extend(
                leaks
                    .iter()
                    .map(|leak| format!("in the trial {trial}, {leak}")),
            );
        }
        cases
    }

    /// By trial, what the model and those that it started from were trained on.
    pub fn training_sets(
        &self,
        model: &Path,
        leak_filter: &mut LeakFilter,
        warnings: &mut Warnings,
    ) -> Vec<(String, Sets)> {
        let trained = |path: &Path| {
            TrialFolder::containing(path)
                .and_then(|(folder, record)| TrialFolder::containing(&folder.trainer(&record).path))
        };
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut next = trained(model);
        while let Some((folder, record)) =
            next.filter(|(_, record)| seen.insert(record.hash.clone()))
        {
            let trial = folder.name();
            match self.trained_by(&folder, &record, leak_filter) {
                Ok(sets) => found.push((trial, sets)),
                Err(set) => {
                    let case =
                        format!("the set {set} of the trial {trial} cannot be read as it was");
                    warnings.add(Cause::UNKNOWN_LINEAGE, case);
                }
            }
            let start = record.settings.model.pretrained.as_deref().map(Path::new);
            next = start
                .and_then(|path| trained(path).or_else(|| trained(&folder.sibling_at(path).path)));
        }
        found
    }

    /// The error is the name of a set that was not found.
    fn trained_by(
        &self,
        folder: &TrialFolder,
        record: &TrialRecord,
        leak_filter: &mut LeakFilter,
    ) -> Result<Sets, String> {
        let was_sealed = record.settings.train.drop_leaked;
        let is_trained =
            |name: &String| record.stages.iter().any(|stage| stage.sets.contains(name));
        let mut sets = Sets::new();
        for (name, used) in record
            .inputs
            .sets
            .iter()
            .filter(|(name, _)| is_trained(name))
        {
            let as_read = record.inputs.as_read.get(name);
            let is_it = |set: &Arc<Set>| match as_read {
                Some(hash) => set.fingerprint == *hash,
                // Not every record tells what a set was before it was sealed.
                None => {
                    set.fingerprint == *used
                        || (was_sealed && record.questions.get(name) == Some(&set.evaluated))
                }
            };
            let at_hand = self
                .sets
                .values()
                .find(|set| set.fingerprint == *used)
                .cloned();
            sets.insert(
                name.clone(),
                at_hand
                    .or_else(|| self.reread(record, name).find(is_it))
                    .ok_or(name)?,
            );
        }
        if !was_sealed
            || sets
                .iter()
                .all(|(name, set)| set.fingerprint == record.inputs.sets[name])
        {
            return Ok(sets);
        }
        // What was dropped from one set depends on the dev and test questions of all the others.
        let mut others = record.questions.clone();
        others.retain(|name, _| !is_trained(name));
        sets.extend(
            Store::containing(&folder.path)
                .sets(&others)
                .unwrap_or_default(),
        );
        let mut sealed = leak_filter.apply(&sets).sealed.clone();
        sealed.retain(|name, _| is_trained(name));
        Ok(sealed)
    }

    /// The set from where it lay then, and from each of today's sources in case it has moved.
    fn reread(&self, record: &TrialRecord, name: &str) -> impl Iterator<Item = Arc<Set>> {
        let Self {
            registry, sources, ..
        } = *self;
        let stored = &json!(record.settings.data.get(name));
        let spec = json!({ "name": "earlier", "data": { name: stored } });
        // A source with files of its own is a program, and a stored record is no reason to run one.
        let here = PathFinder::new(self.places.clone()).within(Path::new(""));
        let arm = Spec::from_json_in(registry, &spec, here)
            .ok()
            .and_then(|mut spec| spec.arms.pop());
        let own = arm
            .filter(|arm| arm.uses.files().is_empty())
            .map(|arm| arm.settings.data[name].source.clone());
        let sampling = serde_json::from_value::<SetSettings>(stored.clone())
            .ok()
            .map(|settings| settings.sampling);
        let sources = own.into_iter().chain(sources.iter().cloned());
        sources.filter_map(move |source| {
            let mut remarks = Remarks::default();
            let passages = registry.build(&source).ok()?.read(&mut remarks).ok()?;
            Set::new(name, passages, sampling.as_ref()?, &mut remarks)
                .ok()
                .map(Arc::new)
        })
    }
}
