//! One repository's part of the cache that Hugging Face's libraries share.
//!
//! `refs/BRANCH` names a commit. `snapshots/COMMIT/FILE` is a link to `blobs/ETAG` or, on a file system without
//! links, the file itself.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::environment;
use super::integrity::{self, Checksum};

pub(super) const MAIN: &str = "main";

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    /// `path` is as in `models/owner/name`.
    pub fn new(path: &str) -> Self {
        let root = environment::cache();
        let name = path.replace('/', "--");
        Self {
            folder: root.join(&name),
            locks: root.join(".locks").join(name),
        }
    }

    pub fn commit_of(&self, revision: &str) -> Option<String> {
        let named = fs::read_to_string(self.reference(revision))
            .ok()
            .map(|commit| commit.trim().to_owned());
        named.or_else(|| {
            self.snapshot(revision)
                .is_dir()
                .then(|| revision.to_owned())
        })
    }

    pub fn reference(&self, revision: &str) -> PathBuf {
        self.folder.join("refs").join(revision)
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub fn blobs(&self) -> PathBuf {
        self.folder.join("blobs")
    }

    /// Waits until no other program writes this blob, and keeps them from it while the file is open. None where the
    /// file system has no locks.
    pub fn lock(&self, etag: &str) -> Option<File> {
        fs::create_dir_all(&self.locks).ok()?;
        let file = File::create(self.locks.join(format!("{etag}.lock"))).ok()?;
        file.lock().ok().map(|()| file)
    }

    /// Puts `file`, which is the blob or is to become it, into the snapshot.
    pub fn publish(&self, file: &Path, commit: &str, name: &str, etag: &str) -> io::Result<()> {
        let path = self.snapshot(commit).join(name);
        let folder = path.parent().expect("it is in the snapshot");
        let blob = self.blobs().join(etag);
        let target = PathBuf::from("../".repeat(1 + Path::new(name).components().count()))
            .join("blobs")
            .join(etag);
        fs::create_dir_all(folder)?;
        match tempfile::Builder::new().make_in(folder, |at| std::os::unix::fs::symlink(&target, at))
        {
            Ok(link) => {
                fs::rename(file, blob)?;
                link.persist(path)?;
            }
            // Another snapshot may link to it.
            Err(_) if file == blob => {
                _ = tempfile::Builder::new()
                    .make_in(folder, |at| fs::copy(file, at))?
                    .persist(path)?
            }
            Err(_) => fs::rename(file, path)?,
        }
        Ok(())
    }
}

/// What is wrong with a snapshot's file, as far as that can be told quickly and without the hub.
pub(super) fn fault(snapshot: &Path, name: &str) -> Option<String> {
    let path = snapshot.join(name);
    let blob = fs::read_link(&path).unwrap_or_default();
    let checksum = blob
        .file_name()
        .and_then(|etag| Checksum::from_git_etag(etag.to_str()?));
    match integrity::fault(&path, name, checksum.as_ref()) {
        Ok(fault) => fault.map(str::to_owned),
        Err(_) if !path.is_symlink() && !path.exists() => None,
        Err(cause) => Some(cause.to_string()),
    }
}
