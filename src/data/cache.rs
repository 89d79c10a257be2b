//! What is slow to work out from a set, and can be worked out again: its leaks, its tokens and their log-probabilities.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Set;
use crate::Result;
use crate::base::stop::Stop;
use crate::base::{files, fingerprint};

/// Raise this when the same key starts to give another value.
const VERSION: u32 = 2;
const LOCK_POLL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Cache {
    pub folder: PathBuf,
    pub writes: bool,
}

impl Cache {
    /// `key` is all that the value depends on, besides the set. A file that is damaged counts as missing.
    pub fn get_or_make<T: Serialize + DeserializeOwned>(
        &self,
        set: &Set,
        key: &impl Serialize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(value) = self.get(set, key) {
            return Ok(value);
        }
        make().inspect(|value| self.put(set, key, value))
    }

    /// As [`get_or_make`](Self::get_or_make), and waits while another process makes the same value.
    pub fn get_or_make_once<T: Serialize + DeserializeOwned>(
        &self,
        set: &Set,
        key: &impl Serialize,
        stop: &Stop,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let path = self
            .path(&set.evaluated, &set.fingerprint, key)
            .with_extension("lock");
        // Without a lock, the worst is that two make it.
        let lock = self.writes.then(|| File::create(&path).ok()).flatten();
        while let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            stop.check()?;
            std::thread::sleep(LOCK_POLL);
        }
        let value = self.get_or_make(set, key, make);
        if lock.is_some() {
            let _ = std::fs::remove_file(&path);
        }
        value
    }

    pub fn get<T: DeserializeOwned>(&self, set: &Set, key: &impl Serialize) -> Option<T> {
        self.get_by_hashes(&set.evaluated, &set.fingerprint, key)
    }

    /// As [`get`](Self::get), for a set that is no longer at hand.
    pub fn get_by_hashes<T: DeserializeOwned>(
        &self,
        evaluated: &str,
        fingerprint: &str,
        key: &impl Serialize,
    ) -> Option<T> {
        let stored = std::fs::read(self.path(evaluated, fingerprint, key)).ok()?;
        let (checksum, bytes) = stored.split_first_chunk()?;
        (blake3::hash(bytes) == *checksum).then(|| postcard::from_bytes(bytes).ok())?
    }

    pub fn put(&self, set: &Set, key: &impl Serialize, value: &impl Serialize) {
        if self.writes {
            let bytes = postcard::to_stdvec(value).expect("cached types are plain data");
            // Saving time is no reason to fail a run.
            let _ = files::write_whole(
                &self.path(&set.evaluated, &set.fingerprint, key),
                |writer| {
                    writer.write_all(blake3::hash(&bytes).as_bytes())?;
                    writer.write_all(&bytes)
                },
            );
        }
    }

    fn path(&self, evaluated: &str, whole: &str, key: &impl Serialize) -> PathBuf {
        // The first part tells `gc` whether any run still has the set.
        let name = fingerprint::hash(&(VERSION, whole, key));
        self.folder.join(format!("{evaluated}-{name}"))
    }
}
