//! Tells which version of a run an argument stands for.

use std::path::Path;

use indexmap::IndexSet;
use serde::Serialize;

use crate::store::{Store, Version};

/// A result, and the versions that it comes from.
#[derive(Serialize)]
pub(super) struct Versioned<'a, T> {
    #[serde(flatten)]
    pub result: &'a T,
    #[serde(skip_serializing_if = "IndexSet::is_empty")]
    pub versions: &'a IndexSet<Version>,
}

/// On stderr, for each argument that is `RUN` or `RUN:ARM`.
pub(super) fn announce_versions(
    store: &Store,
    arguments: impl IntoIterator<Item = impl AsRef<str>>,
) -> IndexSet<Version> {
    let mut versions = IndexSet::new();
    for argument in arguments {
        let argument = argument.as_ref();
        let found = (!Path::new(argument).is_file()).then(|| store.find_run_and_arm(argument));
        let Some(Ok((folder, _))) = found else {
            continue;
        };
        let Ok(record) = folder.record() else {
            continue;
        };
        let version = folder.version(&record.name);
        let is_what_if = !version.set.is_empty();
        let study = is_what_if.then(|| folder.latest_without_flags()).flatten();
        let study = study.map_or(String::new(), |study| {
            format!(
                "; the last without flags is {}",
                study.version(&record.name)
            )
        });
        if versions.insert(version.clone()) {
            tracing::info!("from {version}{study}");
        }
    }
    versions
}
