//! A checkpoint's weights as they are published: in one file or in shards, as safetensors or as PyTorch's pickles.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use pytorch_reader::PytorchReader;
use serde::Deserialize;

use super::tensors::Tensors;
use super::{TensorFile, WEIGHTS};
use crate::base::files::{self, MIB};
use crate::{Problem, Result};
use std::fs::File;
use std::io::Read;

/// In the order in which Transformers looks for them.
pub(super) const FORMS: [&str; 4] = [
    WEIGHTS,
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];

pub(super) struct PublishedWeights {
    /// The one file, or the index.
    path: PathBuf,
    shards: Vec<Box<dyn Tensors>>,
}

/// The library only parses it, and runs nothing that it names.
struct Pickle(PathBuf, PytorchReader);

impl PublishedWeights {
    pub fn open(folder: &Path) -> Result<Self> {
        let form = form_in(folder);
        let shards = shards_of(folder, form)?
            .into_iter()
            .map(|name| open_one(&folder.join(name)));
        Ok(Self {
            path: folder.join(form),
            shards: shards.collect::<Result<_>>()?,
        })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.shards
            .iter()
            .map(|shard| shard.path().to_owned())
            .collect()
    }

    fn holder(&self, name: &str) -> Option<&dyn Tensors> {
        self.shards
            .iter()
            .map(Box::as_ref)
            .find(|shard| shard.form(name).is_some())
    }
}

pub(super) fn form_in(folder: &Path) -> &'static str {
    FORMS
        .into_iter()
        .find(|name| folder.join(name).exists())
        .unwrap_or(WEIGHTS)
}

/// The files that hold the weights, given one of the [`FORMS`].
pub(super) fn shards_of(folder: &Path, form: &str) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    if !form.ends_with(".json") {
        return Ok([form.to_owned()].into());
    }
    let shards: BTreeSet<_> = files::read_json::<Index>(&folder.join(form), 64 * MIB)?
        .weight_map
        .into_values()
        .collect();
    match shards.iter().find(|name| {
        Path::new(name)
            .file_name()
            .is_none_or(|last| last != name.as_str())
    }) {
        Some(name) => Err(Problem::in_file(
            &folder.join(form),
            format!("the shard {name:?} is no file beside the index"),
        )
        .into()),
        None => Ok(shards),
    }
}

fn open_one(path: &Path) -> Result<Box<dyn Tensors>> {
    check_pointer(path)?;
    if files::extension(path) == "safetensors" {
        return Ok(Box::new(TensorFile::open(path)?));
    }
    let reader = PytorchReader::new(path).map_err(|cause| {
        Problem::in_file(
            path,
            format!("the file cannot be read as PyTorch's weights: {cause}"),
        )
        .hint("copy or download it again")
    })?;
    Ok(Box::new(Pickle(path.to_owned(), reader)))
}

impl Tensors for PublishedWeights {
    fn path(&self) -> &Path {
        &self.path
    }

    fn names(&self) -> Vec<String> {
        self.shards.iter().flat_map(|shard| shard.names()).collect()
    }

    fn form(&self, name: &str) -> Option<(String, &[usize])> {
        self.holder(name)?.form(name)
    }

    fn with_bytes(&self, name: &str, read: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        self.holder(name)
            .ok_or(io::ErrorKind::NotFound)?
            .with_bytes(name, read)
    }
}

impl Tensors for Pickle {
    fn path(&self) -> &Path {
        &self.0
    }

    fn names(&self) -> Vec<String> {
        self.1.keys()
    }

    fn form(&self, name: &str) -> Option<(String, &[usize])> {
        self.1
            .get(name)
            .map(|tensor| (format!("{:?}", tensor.dtype()), tensor.shape()))
    }

    fn with_bytes(&self, name: &str, read: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        self.1
            .get(name)
            .ok_or(io::ErrorKind::NotFound)?
            .read()
            .map(|bytes| read(&bytes))
    }
}

pub(super) fn check_pointer(path: &Path) -> Result<(), Problem> {
    let mut start = [0; 23];
    if File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && &start == b"version https://git-lfs"
    {
        let problem = Problem::in_file(path, "this is a Git LFS pointer, and not the file itself");
        return Err(problem.hint("run `git lfs pull` in that folder"));
    }
    Ok(())
}
