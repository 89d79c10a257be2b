//! The components that some settings name, nested ones included.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// In the order of the settings, so that two components that swap their files hash differently.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses(pub(super) Vec<Use>);

#[derive(Clone, Debug)]
pub(super) struct Use {
    /// Where it is named, as in `curriculum.difficulty`.
    pub key: String,
    /// As in `head/dcn`.
    pub identity: String,
    pub version: u32,
    pub files: Vec<PathBuf>,
}

impl Uses {
    /// Those at or below the keys that `is_wanted` picks.
    pub fn within(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let is_kept = |used: &&Use| {
            let above = used.key.match_indices('.').map(|(dot, _)| &used.key[..dot]);
            above.chain([used.key.as_str()]).any(&is_wanted)
        };
        Self(self.0.iter().filter(is_kept).cloned().collect())
    }

    pub fn versions(&self) -> BTreeMap<String, u32> {
        self.0
            .iter()
            .map(|used| (used.identity.clone(), used.version))
            .collect()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.0.iter().flat_map(|used| used.files.clone()).collect()
    }
}
