//! Whether an encoder from an earlier trial was trained on today's dev or test passages.
//!
//! A trial stores only the hashes of its training questions, so its sets are read again and held to those.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::leaks::Leaks;
use crate::component::{PathFinder, Places};
use crate::data::{Cache, Remarks, Set, Sets, Source};
use crate::spec::SetSettings;
use crate::store::{TrialFolder, TrialRecord};
use crate::warnings::{Cause, Warnings};
use crate::{Choice, Registry, Spec};

/// The sets that are evaluated on, and where they come from.
pub(crate) struct Today<'a> {
    pub registry: &'a Registry,
    pub sets: &'a Sets,
    pub sources: &'a [Choice<dyn Source>],
    /// Where the paths in the trials' records lead now, if they may have moved.
    pub places: Places,
}

impl Today<'_> {
    /// Each folder is a trial's.
    pub fn inspect_all<'a>(&self, folders: impl Iterator<Item = &'a Path>, cache: Cache, warnings: &mut Warnings) {
        let mut leaks = Leaks::new(cache);
        folders.for_each(|folder| self.inspect(folder, &mut leaks, warnings));
    }

    pub(super) fn inspect(&self, model: &Path, leaks: &mut Leaks, warnings: &mut Warnings) {
        let trained = |path: &Path| {
            TrialFolder::holding(path).and_then(|(folder, record)| TrialFolder::holding(&folder.trainer(&record).path))
        };
        let mut seen = HashSet::new();
        let mut next = trained(model);
        while let Some((folder, record)) = next.filter(|(_, record)| seen.insert(record.hash.clone())) {
            let trial = folder.name();
            match training_sets(self, &record, leaks) {
                Ok(sets) => {
                    for (name, set) in &sets {
                        for leak in leaks.between(name, set, self.sets) {
                            warnings.add(Cause::INHERITED_LEAKAGE, format!("in the trial {trial}, {leak}"));
                        }
                    }
                }
                Err(set) => {
                    let case = format!("the set {set} of the trial {trial} cannot be read as it was");
                    warnings.add(Cause::UNKNOWN_LINEAGE, case);
                }
            }
            next = record.settings["model"]["pretrained"].as_str().and_then(|path| trained(Path::new(path)));
        }
    }
}

/// The error is the name of a set that was not found.
fn training_sets(today: &Today<'_>, record: &TrialRecord, leaks: &mut Leaks) -> Result<Sets, String> {
    let was_sealed = record.settings["train"]["drop_leaked"] == true;
    let is_trained = |name: &String| record.stages.iter().any(|stage| stage.sets.contains(name));
    let mut sets = Sets::new();
    // What was dropped from one set depends on all the others.
    for (name, fingerprint) in record.inputs.sets.iter().filter(|(name, _)| was_sealed || is_trained(name)) {
        let is_it = |set: &Arc<Set>| {
            set.fingerprint == *fingerprint || (was_sealed && record.questions.get(name) == Some(&set.evaluated))
        };
        let at_hand = today.sets.values().find(|set| set.fingerprint == *fingerprint).cloned();
        let set = at_hand.or_else(|| readings(today, record, name).find(is_it));
        sets.insert(name.clone(), set.ok_or(name)?);
    }
    if was_sealed {
        sets = leaks.sealed(&sets);
    }
    sets.retain(|name, _| is_trained(name));
    match sets.iter().find(|(name, set)| set.fingerprint != record.inputs.sets[*name]) {
        Some((changed, _)) => Err(changed.clone()),
        None => Ok(sets),
    }
}

/// The set from where it lay then, and from each of today's sources in case it has moved.
fn readings<'a>(today: &Today<'a>, record: &TrialRecord, name: &'a str) -> impl Iterator<Item = Arc<Set>> + use<'a> {
    let Today { registry, sources, .. } = *today;
    let stored = &record.settings["data"][name];
    let spec = json!({ "name": "earlier", "data": { name: stored } });
    // A source with files of its own is a program, and a stored record is no reason to run one.
    let here = PathFinder::knowing(today.places.clone()).within(Path::new(""));
    let arm = Spec::from_json_in(registry, &spec, here).ok().and_then(|mut spec| spec.arms.pop());
    let own = arm.filter(|arm| arm.uses.files().is_empty()).map(|arm| arm.settings.data[name].source.clone());
    let sampling = serde_json::from_value::<SetSettings>(stored.clone()).ok().map(|settings| settings.sampling);
    let sources = own.into_iter().chain(sources.iter().cloned());
    sources.filter_map(move |source| {
        let mut remarks = Remarks::default();
        let passages = registry.build(&source).ok()?.read(&mut remarks).ok()?;
        Set::new(name, passages, sampling.as_ref()?, &mut remarks).ok().map(Arc::new)
    })
}
