//! How a command adds to a stored run while others are at work.

use std::path::Path;

use super::{CLAIMS, Log, RunFolder, RunRecord, Store, entries, name_of};
use crate::Result;
use crate::base::files;
use crate::base::names::RUN_RECORD;

/// The sole right to add to a stored run, and a record that counts as a run's while this process lives.
pub(crate) struct Claim {
    store: Store,
    folder: RunFolder,
    _log: Log,
}

impl Store {
    /// Waits until no other process has a claim on the run of that name.
    pub fn claim(&self, name: &str) -> Result<Claim> {
        let folder = RunFolder {
            path: self.root.join(CLAIMS).join(name_of(Path::new(name))),
        };
        let log = Log::lock(&folder.path, name)?;
        Ok(Claim {
            store: self.clone(),
            folder,
            _log: log,
        })
    }

    /// The records of the claims that are held.
    pub(super) fn claimed(&self) -> Result<Vec<RunRecord>> {
        let folders = entries(&self.root.join(CLAIMS))?
            .into_iter()
            .map(|path| RunFolder { path });
        // A claim may end at any moment.
        Ok(folders
            .filter(RunFolder::is_live)
            .filter_map(|folder| folder.record().ok())
            .collect())
    }
}

impl Claim {
    /// From now on, nothing that the record names is garbage, and none of its weights.
    pub fn keep(&self, record: &RunRecord) -> Result<()> {
        let mut record = record.clone();
        record
            .arms
            .iter_mut()
            .for_each(|arm| arm.keeps_weights = true);
        self.folder.write_record(&record, &self.store.lock()?)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = files::remove(&self.folder.path.join(RUN_RECORD));
    }
}
