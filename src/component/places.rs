//! Where the paths of a spec lead, also when it is read again from somewhere else.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::values;
use crate::base::crash::locked;
use crate::base::files;

/// The files and folders that some settings name, by the name that each had when it was first read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Places(pub IndexMap<String, Place>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    /// Whether a set of questions names it.
    pub data: bool,
    /// Where to look, in order. In a stored file, these are relative to its folder.
    pub at: Vec<String>,
}

/// Follows paths to known places, and notes where each has led.
#[derive(Debug, Default)]
pub(crate) struct PathFinder {
    known: Places,
    met: Mutex<Places>,
}

/// What a relative path is relative to.
#[derive(Clone, Debug)]
pub(crate) struct Folder {
    path: Arc<Path>,
    finder: Option<Arc<PathFinder>>,
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl Place {
    pub fn found(&self) -> Option<PathBuf> {
        self.at
            .iter()
            .find_map(|path| files::real_path(Path::new(path)).ok())
    }
}

impl Places {
    /// Of places that were stored in `folder`.
    pub fn read_in(mut self, folder: &Path) -> Self {
        for path in self.0.values_mut().flat_map(|place| &mut place.at) {
            *path = text(&folder.join(&*path));
        }
        self
    }

    /// To be stored in `folder`. The relative way holds when both move together, and the absolute one when only
    /// `folder` does. What leads nowhere, such as a hub name, is left out.
    pub fn stored_in(&self, folder: &Path) -> Self {
        let stored = |(name, place): (&String, &Place)| {
            let found = place.found()?;
            let at = vec![
                text(&files::relative_path(folder, &found).ok()?),
                text(&found),
            ];
            Some((
                name.clone(),
                Place {
                    data: place.data,
                    at,
                },
            ))
        };
        Self(self.0.iter().filter_map(stored).collect())
    }
}

impl PathFinder {
    pub fn new(known: Places) -> Arc<Self> {
        Arc::new(Self {
            known,
            met: Mutex::default(),
        })
    }

    pub fn met(&self) -> Places {
        locked(&self.met).clone()
    }

    pub fn within(self: &Arc<Self>, folder: &Path) -> Folder {
        Folder {
            path: folder.into(),
            finder: Some(self.clone()),
        }
    }
}

impl From<&Path> for Folder {
    fn from(path: &Path) -> Self {
        Self {
            path: path.into(),
            finder: None,
        }
    }
}

impl Folder {
    /// The name of a path that is written here. It is the same on every machine.
    pub fn name_of(&self, written: &str) -> String {
        if written.starts_with("~/") {
            written.to_owned()
        } else {
            text(&self.path.join(written))
        }
    }

    /// Where a path that is written here leads.
    pub fn resolve(&self, written: &str, is_data: bool) -> PathBuf {
        let name = self.name_of(written);
        // The folder's own name may start with `~/`.
        let plain = values::expand_home(&name);
        let Some(finder) = &self.finder else {
            return plain;
        };
        let path = finder
            .known
            .0
            .get(&name)
            .and_then(Place::found)
            .map_or(plain, shortened);
        locked(&finder.met).0.insert(
            name,
            Place {
                data: is_data,
                at: vec![text(&path)],
            },
        );
        path
    }
}

/// Records and messages then show the path as a spec in the working directory would write it.
fn shortened(path: PathBuf) -> PathBuf {
    let below = std::env::current_dir()
        .ok()
        .and_then(|here| path.strip_prefix(here).ok().map(PathBuf::from));
    below
        .filter(|below| !below.as_os_str().is_empty())
        .unwrap_or(path)
}
