//! How commands keep out of each other's way.
//!
//! What is needed is what some run's record names. A record is written only under the store's lock, and garbage is
//! removed only under it, so neither misses the other.

use std::fs::{self, File};
use std::path::Path;

use super::{Log, RunFolder, RunRecord, Store, entries, name_of};
use crate::base::files;
use crate::base::names::RUN_RECORD;
use crate::{Error, Result};

pub(super) const CLAIMS: &str = ".claims";

/// Held briefly, and never twice by one process.
pub(crate) struct StoreLock {
    _file: File,
}

/// The sole right to add to a stored run, and a record that counts as a run's while this process lives.
pub(crate) struct Claim {
    store: Store,
    folder: RunFolder,
    _log: Log,
}

impl Store {
    pub fn lock(&self) -> Result<StoreLock> {
        let path = self.root.join(".lock");
        let file = fs::create_dir_all(&self.root).and_then(|()| File::options().create(true).append(true).open(&path));
        file.and_then(|file| file.lock().map(|()| StoreLock { _file: file })).map_err(Error::writing(&path))
    }

    /// Waits until no other process has a claim on the run of that name.
    pub fn claim(&self, name: &str) -> Result<Claim> {
        let folder = RunFolder { path: self.root.join(CLAIMS).join(name_of(Path::new(name))) };
        let log = Log::lock(&folder.path, name)?;
        Ok(Claim { store: self.clone(), folder, _log: log })
    }

    /// The records of the claims that are held.
    pub(super) fn claimed(&self) -> Result<Vec<RunRecord>> {
        let folders = entries(&self.root.join(CLAIMS))?.into_iter().map(|path| RunFolder { path });
        // A claim may end at any moment.
        Ok(folders.filter(RunFolder::is_live).filter_map(|folder| folder.record().ok()).collect())
    }
}

impl Claim {
    /// From now on, nothing that the record names is garbage, and none of its weights.
    pub fn keep(&self, record: &RunRecord) -> Result<()> {
        let mut record = record.clone();
        record.arms.iter_mut().for_each(|arm| arm.keeps_weights = true);
        self.folder.write_record(&record, &self.store.lock()?)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = files::remove(&self.folder.path.join(RUN_RECORD));
    }
}
