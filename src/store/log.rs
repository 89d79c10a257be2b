//! What happened, for people to read. A lock on the log is also the right to write into its folder.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::Utc;

use super::open_to_append;
use crate::base::{files, terminal};
use crate::{Error, Result};

const FILE: &str = "log";
const RETRY: Duration = Duration::from_millis(50);

/// The system takes the lock back when the last process that holds this file ends.
pub(crate) struct Log(File);

impl Log {
    /// Takes the lock if it can, and goes on if it cannot.
    pub(super) fn join(folder: &Path) -> Result<Self> {
        let file = open_to_append(folder, FILE)?;
        let _ = file.try_lock();
        Ok(Self(file))
    }

    /// None while another process holds the folder.
    pub(super) fn try_lock(folder: &Path) -> Result<Option<Self>> {
        let file = open_to_append(folder, FILE)?;
        match file.try_lock() {
            Ok(()) => files::remove_unfinished(folder).map(|()| Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::writing(&Self::path(folder))(cause)),
        }
    }

    /// Waits for the folder, which the user knows as `name`. Its holder may remove it, so the log is opened anew each time.
    pub(super) fn lock(folder: &Path, name: &str) -> Result<Self> {
        let mut has_waited = false;
        loop {
            if let Some(log) = Self::try_lock(folder)? {
                return Ok(log);
            }
            if !std::mem::replace(&mut has_waited, true) {
                tracing::info!(
                    "waiting for another command, which is working on {}",
                    terminal::on_one_line(name)
                );
            }
            std::thread::sleep(RETRY);
        }
    }

    pub(super) fn is_locked(folder: &Path) -> bool {
        File::open(folder.join(FILE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(super) fn path(folder: &Path) -> PathBuf {
        folder.join(FILE)
    }

    /// A handle for a child's stderr, through which the child holds the lock too.
    pub fn share(&self) -> std::io::Result<File> {
        self.0.try_clone()
    }

    /// A line that cannot be written is no reason to stop training.
    pub fn note(&self, line: &str) {
        let line = terminal::escaped(line);
        let _ = (&self.0).write_all(format!("{} {line}\n", Utc::now().format("%FT%TZ")).as_bytes());
    }
}
