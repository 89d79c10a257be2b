//! What happened, for people to read.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use chrono::Utc;

use crate::{Error, Result};

pub(crate) struct Log(File);

impl Log {
    pub(super) fn in_folder(folder: &Path) -> Result<Self> {
        let path = folder.join("log");
        File::options().create(true).append(true).open(&path).map(Self).map_err(Error::writing(&path))
    }

    /// A line that cannot be written is no reason to stop training.
    pub fn note(&self, line: &str) {
        let _ = (&self.0).write_all(format!("{} {line}\n", Utc::now().format("%FT%TZ")).as_bytes());
    }
}
