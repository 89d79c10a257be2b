//! Which version of a run a result comes from, so that a what-if never passes for the study.

use std::fmt;

use serde::Serialize;

use super::{RunFolder, Store, entries, name_of};
use crate::Result;
use crate::base::terminal::on_one_line;
use crate::spec::{Sources, typed_flags};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Version {
    /// `name/v0001`.
    pub run: String,
    /// Its `--set` flags.
    pub set: Vec<String>,
}

impl Store {
    /// None if that spec has never run here.
    pub fn latest_run(&self, name: &str) -> Option<RunFolder> {
        RunFolder::latest_in(&self.root.join(name)).ok().flatten()
    }
}

impl RunFolder {
    pub(super) fn latest_in(folder: &std::path::Path) -> Result<Option<Self>> {
        Ok(entries(folder)?
            .iter()
            .rev()
            .find_map(|path| Self::at(path)))
    }

    /// `name` is the spec's.
    pub fn version(&self, name: &str) -> Version {
        let folder = self.path.canonicalize();
        Version {
            run: format!("{name}/{}", name_of(folder.as_ref().unwrap_or(&self.path))),
            set: Sources::flags_of(&self.path),
        }
    }

    /// The latest version beside this one that ran without flags.
    pub fn latest_without_flags(&self) -> Option<Self> {
        let versions = entries(self.path.parent()?).ok()?;
        let mut versions = versions.iter().rev().filter_map(|path| Self::at(path));
        versions.find(|version| Sources::flags_of(&version.path).is_empty())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&on_one_line(&self.run))?;
        typed_flags(&self.set).map_or(Ok(()), |flags| write!(f, " (run with {flags})"))
    }
}
