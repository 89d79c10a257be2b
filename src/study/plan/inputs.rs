//! Sets and other files, each read once for all the arms that use it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::LeakFilter;
use crate::Registry;
use crate::base::error::Problems;
use crate::base::warnings::Warnings;
use crate::data::{Cache, Remarks, Set};
use crate::spec::{Arm, SetSettings};

/// What could not be read is remembered as `None`, so that it is tried and reported once.
pub(super) struct InputCache {
    sets: Vec<(SetSettings, Option<Arc<Set>>)>,
    pub leak_filter: LeakFilter,
    /// The most shots that an arm without training questions draws, once that is known.
    pub most_shots: Option<usize>,
    pub file_hashes: HashMap<Vec<PathBuf>, Option<Vec<String>>>,
}

impl InputCache {
    pub fn new(cache: Cache) -> Self {
        Self {
            sets: Vec::new(),
            leak_filter: LeakFilter::new(cache),
            most_shots: None,
            file_hashes: HashMap::new(),
        }
    }

    /// As it is read, with no copy left out and nothing shuffled.
    pub fn set(
        &mut self,
        registry: &Registry,
        arm: &Arm,
        name: &str,
        problems: &mut Problems,
        warnings: &mut Warnings,
    ) -> Option<Arc<Set>> {
        let mut settings = arm.settings.data[name].clone();
        settings.sampling.shuffle_options = None;
        if let Some((_, set)) = self.sets.iter().find(|(known, _)| *known == settings) {
            return set.clone();
        }
        let mut remarks = Remarks::default();
        let mut read = || {
            Set::new(
                name,
                registry.build(&settings.source)?.read(&mut remarks)?,
                &settings.sampling,
                &mut remarks,
            )
        };
        let set = problems
            .keep_at(arm.place(&["data", name, "path"]), read())
            .map(Arc::new);
        warnings.extend(
            remarks
                .warnings
                .iter()
                .map(|warning| format!("in {name}, {warning}")),
        );
        self.sets.push((settings, set.clone()));
        set
    }
}
