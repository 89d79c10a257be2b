//! Folders and a note as one safetensors file, so that they are saved whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path};

use memmap2::Mmap;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::base::files;
use crate::{Error, Problem, Result};

const NOTE: &str = "note";
const CHECKSUM: &str = "checksum";

pub(super) struct Archive(Mmap);

fn map(path: &Path) -> io::Result<Mmap> {
    // SAFETY: Tripos replaces files by renaming, and never writes into one.
    File::open(path).and_then(|file| unsafe { Mmap::map(&file) })
}

fn write_tensors<'a>(
    path: &Path,
    tensors: impl IntoIterator<Item = (String, TensorView<'a>)>,
) -> io::Result<()> {
    match safetensors::serialize_to_file(tensors, None, path) {
        Err(SafeTensorError::IoError(cause)) => Err(cause),
        other => other.map_err(io::Error::other),
    }
}

fn checksum_entries<'a>(entries: impl Iterator<Item = (String, &'a [u8])>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for (name, bytes) in std::collections::BTreeMap::from_iter(entries) {
        hasher
            .update(name.as_bytes())
            .update(&(bytes.len() as u64).to_le_bytes())
            .update(bytes);
    }
    hasher.finalize()
}

impl Archive {
    /// Each folder's files go under its prefix.
    pub fn write(path: &Path, folders: &[(&str, &Path)], note: &[u8]) -> Result<()> {
        let mut contents = Vec::new();
        for (prefix, folder) in folders {
            for name in files::list_files(folder)? {
                let bytes = map(&folder.join(&name))
                    .map_err(|cause| Problem::unreadable(&folder.join(&name), cause))?;
                contents.push((format!("{prefix}{}", name.display()), bytes));
            }
        }
        let entries = contents
            .iter()
            .map(|(name, bytes)| (name.clone(), &bytes[..]))
            .chain([(NOTE.to_owned(), note)]);
        let checksum = checksum_entries(entries.clone());
        let entries = entries.chain([(CHECKSUM.to_owned(), &checksum.as_bytes()[..])]);
        let view = |bytes| {
            TensorView::new(Dtype::U8, vec![<[u8]>::len(bytes)], bytes)
                .expect("its shape is its length")
        };
        files::replace(path, |unfinished| {
            write_tensors(unfinished, entries.map(|(name, bytes)| (name, view(bytes))))
        })
    }

    /// None if it is damaged, or cannot be read.
    pub fn open(path: &Path) -> Option<Self> {
        map(path)
            .ok()
            .filter(|bytes| SafeTensors::deserialize(bytes).is_ok())
            .map(Self)
            .filter(Self::is_whole)
    }

    fn is_whole(&self) -> bool {
        let (checksum, others): (Vec<_>, Vec<_>) = self
            .under("")
            .into_iter()
            .partition(|(name, _)| name == CHECKSUM);
        let found = checksum_entries(
            others
                .iter()
                .map(|(name, content)| (name.clone(), content.data())),
        );
        checksum
            .first()
            .is_some_and(|(_, stored)| found == *stored.data())
    }

    pub fn note(&self) -> &[u8] {
        self.under(NOTE)
            .first()
            .map_or(&[], |(_, note)| note.data())
    }

    /// Returns whether it holds any file under the prefix.
    pub fn unpack(&self, prefix: &str, folder: &Path) -> Result<bool> {
        let entries = self.under(prefix);
        let stays_inside = |name: &str| {
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        for (name, content) in entries.iter().filter(|(name, _)| stays_inside(name)) {
            let path = folder.join(name);
            let written = fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, content.data()));
            written.map_err(Error::writing(&path))?;
        }
        Ok(!entries.is_empty())
    }

    fn under(&self, prefix: &str) -> Vec<(String, TensorView<'_>)> {
        let tensors = SafeTensors::deserialize(&self.0)
            .expect("it was read when it was opened")
            .tensors();
        tensors
            .into_iter()
            .filter_map(|(name, view)| Some((name.strip_prefix(prefix)?.to_owned(), view)))
            .collect()
    }
}
