//! How commands keep out of each other's way.
//!
//! What is needed is what some run's record names. A record is written only under the store's lock, and garbage is
//! removed only under it, so neither misses the other.

use std::fs::File;

use super::{Store, open_to_append};
use crate::{Error, Result};

const FILE: &str = ".lock";

/// Held briefly, and never twice by one process.
pub(crate) struct StoreLock {
    _file: File,
}

impl Store {
    pub fn lock(&self) -> Result<StoreLock> {
        let file = open_to_append(&self.root, FILE)?;
        file.lock().map_err(Error::writing(&self.root.join(FILE)))?;
        Ok(StoreLock { _file: file })
    }
}
