//! Files from the Hugging Face hub. Only what has been verified enters the cache, which Transformers shares.

mod cache;
mod client;
mod environment;
mod failure;
mod integrity;
mod transfer;

use std::fs;
use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::files;
use crate::Result;
use cache::{Cache, MAIN};
use client::Client;
pub(crate) use failure::Failure;
use transfer::{Transfer, retrying};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(crate) struct Repository {
    /// As in `models/owner/name`.
    path: String,
    /// A branch, a tag or a commit.
    revision: String,
    cache: Cache,
}

/// The files that the cache holds of one commit.
pub(crate) struct Snapshot {
    pub commit: String,
    pub folder: PathBuf,
}

/// Downloads files of one commit: the one that was asked for, or else that of the first file.
pub(crate) struct Download<'a> {
    repository: &'a Repository,
    client: Client,
    commit: Option<String>,
}

impl Repository {
    pub fn model(name: &str, revision: Option<&str>) -> Self {
        Self::new(format!("models/{name}"), revision.unwrap_or(MAIN))
    }

    pub fn data_set(name: &str) -> Self {
        Self::new(format!("datasets/{name}"), MAIN)
    }

    fn new(path: String, revision: &str) -> Self {
        Self {
            cache: Cache::new(&path),
            path,
            revision: revision.to_owned(),
        }
    }

    /// The revision, as it was last downloaded.
    pub fn cached(&self) -> Option<Snapshot> {
        self.cache.commit_of(&self.revision).map(|commit| Snapshot {
            folder: self.cache.snapshot(&commit),
            commit,
        })
    }

    pub fn download(&self, commit: Option<String>) -> Result<Download<'_>, Failure> {
        Ok(Download {
            repository: self,
            client: Client::new()?,
            commit,
        })
    }
}

impl Snapshot {
    pub fn has(&self, file: &str) -> bool {
        self.folder.join(file).exists()
    }

    /// None for a file that is sound, or absent.
    pub fn fault(&self, file: &str) -> Option<String> {
        cache::fault(&self.folder, file)
    }
}

impl Download<'_> {
    /// The path of every file.
    pub fn list(&self) -> Result<Vec<String>, Failure> {
        #[derive(Deserialize)]
        struct Entry {
            r#type: String,
            path: String,
        }
        let endpoint = &self.client.endpoint;
        let path = &self.repository.path;
        let url = format!(
            "{endpoint}/api/{path}/tree/{}?recursive=true",
            self.revision()
        );
        let listing = retrying(
            || 0,
            || Ok(self.client.get(&url, 0)?.into_body().read_to_vec()?),
        )?;
        let entries: Vec<Entry> = serde_json::from_slice(&listing).map_err(|_| {
            Failure::Transfer("what the server sent is no list of files".to_owned())
        })?;
        let stays_inside = |path: &String| {
            Path::new(path)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        let files = entries.into_iter().filter(|entry| entry.r#type == "file");
        Ok(files.map(|entry| entry.path).filter(stays_inside).collect())
    }

    /// The file's place in the cache. A sound copy there is kept, and a damaged one is replaced.
    pub fn file(&mut self, name: &str) -> Result<PathBuf, Failure> {
        let Repository { path, cache, .. } = self.repository;
        let endpoint = &self.client.endpoint;
        let path = path.strip_prefix("models/").unwrap_or(path);
        let url = |revision: &str| {
            format!(
                "{endpoint}/{path}/resolve/{}/{}",
                revision.replace('/', "%2F"),
                utf8_percent_encode(name, ESCAPED)
            )
        };
        let metadata = retrying(|| 0, || self.client.metadata(&url(self.revision())))?;
        let commit = self.commit.get_or_insert_with(|| metadata.commit.clone());

        let lock = cache.lock(&metadata.etag);
        let is_intact = |file: &Path| {
            file.metadata()
                .is_ok_and(|found| metadata.size.is_none_or(|size| size == found.len()))
                && integrity::fault(file, name, metadata.checksum.as_ref())
                    .is_ok_and(|fault| fault.is_none())
        };
        let place = cache.snapshot(commit).join(name);
        let blob = cache.blobs().join(&metadata.etag);
        if !place.is_symlink() && is_intact(&place) {
            return Ok(place);
        } else if is_intact(&blob) {
            cache.publish(&blob, commit, name, &metadata.etag)?;
            return Ok(place);
        }
        fs::create_dir_all(cache.blobs())?;
        // Without a lock, two programs could write into one file.
        let private = lock
            .is_none()
            .then(|| tempfile::tempdir_in(cache.blobs()))
            .transpose()?;
        let folder = private
            .as_ref()
            .map_or_else(|| cache.blobs(), |private| private.path().to_owned());
        let partial = &folder.join(&metadata.etag).with_extension("incomplete");
        Transfer {
            client: &self.client,
            url: &url(commit),
            name,
            metadata: &metadata,
            partial,
        }
        .complete()?;
        cache.publish(partial, commit, name, &metadata.etag)?;
        Ok(place)
    }

    /// As [`file`](Self::file), for one that the repository may lack. The cache then lacks it too, and this is false.
    pub fn optional_file(&mut self, name: &str) -> Result<bool, Failure> {
        match self.file(name) {
            Err(Failure::NotFound) => {
                let stray = self.repository.cache.snapshot(self.revision()).join(name);
                if stray.symlink_metadata().is_ok() {
                    fs::remove_file(stray)?;
                }
                Ok(false)
            }
            other => other.map(|_| true),
        }
    }

    /// Makes the revision mean this commit in the cache. Until then, an older one stays in use.
    pub fn finish(self) -> Result<Snapshot> {
        let Repository {
            cache, revision, ..
        } = self.repository;
        let commit = self.revision().to_owned();
        if *revision != commit {
            files::write_whole(&cache.reference(revision), |writer| {
                writer.write_all(commit.as_bytes())
            })?;
        }
        Ok(Snapshot {
            folder: cache.snapshot(&commit),
            commit,
        })
    }

    fn revision(&self) -> &str {
        self.commit.as_deref().unwrap_or(&self.repository.revision)
    }
}
