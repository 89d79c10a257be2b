//! How commands keep out of each other's way.
//!
//! What is needed is what some run's record names. A record is written only under the store's lock, and garbage is
//! removed only under it, so neither misses the other.

use std::fs::{self, File};

use super::Store;
use crate::{Error, Result};

pub(super) const CLAIMS: &str = ".claims";

/// Held briefly, and never twice by one process.
pub(crate) struct StoreLock {
    _file: File,
}

impl Store {
    pub fn lock(&self) -> Result<StoreLock> {
        let path = self.root.join(".lock");
        let file = fs::create_dir_all(&self.root).and_then(|()| File::options().create(true).append(true).open(&path));
        file.and_then(|file| file.lock().map(|()| StoreLock { _file: file })).map_err(Error::writing(&path))
    }
}
