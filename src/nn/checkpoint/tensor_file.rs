//! Safetensors files, read and written one tensor at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use burn::tensor::Device;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensorError, SafeTensors, View};

use super::tensors::Tensors;
use crate::base::files;
use crate::nn::Weights;
use crate::nn::weights::{Weight, to_host};
use crate::{Problem, Result};

/// The tensor that holds a file's note. The header could, but it is limited to 100 MB.
const NOTE: &str = "note";

pub(crate) struct TensorFile {
    pub path: PathBuf,
    bytes: memmap2::Mmap,
    data_start: usize,
    metadata: Metadata,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: Tripos replaces files by renaming, and never writes into one. The map is dropped after loading.
        let bytes = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
        let bytes = bytes.map_err(|cause| Problem::unreadable(path, cause))?;
        let (header, metadata) = SafeTensors::read_metadata(&bytes).map_err(|error| {
            let cause = match error {
                SafeTensorError::HeaderTooSmall
                | SafeTensorError::InvalidHeaderLength
                | SafeTensorError::MetadataIncompleteBuffer => {
                    "is cut off: its size is not what its header says".into()
                }
                other => format!("is not in the safetensors format ({other})"),
            };
            Problem::in_file(path, format!("the file {cause}")).hint("copy or download it again")
        })?;
        Ok(Self {
            path: path.to_owned(),
            bytes,
            data_start: size_of::<u64>() + header,
            metadata,
        })
    }

    /// The weights that were written under this prefix.
    pub fn group(&self, prefix: &str, device: &Device) -> Result<Weights> {
        let mut group = Weights::default();
        for full in self.names() {
            if let (Some(name), Some((_, shape))) = (full.strip_prefix(prefix), self.form(&full)) {
                group
                    .0
                    .insert(name.to_owned(), self.weight(&full, shape, device)?);
            }
        }
        Ok(group)
    }

    pub fn note(&self) -> &[u8] {
        self.raw(NOTE).unwrap_or_default()
    }

    fn raw(&self, name: &str) -> Option<&[u8]> {
        let info = self.metadata.info(name)?;
        Some(&self.bytes[self.data_start..][info.data_offsets.0..info.data_offsets.1])
    }

    /// Writes groups of weights, each under its prefix, and a note of any bytes.
    pub fn write(path: &Path, groups: &[(&str, &Weights)], note: Option<&[u8]>) -> Result<()> {
        let weights = groups.iter().flat_map(|(prefix, weights)| {
            weights
                .0
                .iter()
                .map(move |(name, weight)| (format!("{prefix}{name}"), Entry::Weight(weight)))
        });
        let entries =
            weights.chain(note.map(|bytes| (NOTE.to_owned(), Entry::Note(bytes, [bytes.len()]))));
        let format = HashMap::from([("format".to_owned(), "pt".to_owned())]);
        files::replace(path, |unfinished| {
            match safetensors::serialize_to_file(entries, Some(format), unfinished) {
                Err(SafeTensorError::IoError(cause)) => Err(cause),
                other => other.map_err(io::Error::other),
            }
        })
    }
}

impl Tensors for TensorFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn names(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    fn form(&self, name: &str) -> Option<(String, &[usize])> {
        self.metadata
            .info(name)
            .map(|info| (info.dtype.to_string(), &info.shape[..]))
    }

    fn with_bytes(&self, name: &str, read: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        let bytes = self.raw(name).ok_or(io::ErrorKind::NotFound)?;
        read(bytes);
        // Or the whole file would count as our memory, beside the weights that were made from it.
        let start = bytes.as_ptr().addr() - self.bytes.as_ptr().addr();
        // SAFETY: the map is read-only, so its pages are only read again from the file.
        let _ = unsafe {
            self.bytes.unchecked_advise_range(
                memmap2::UncheckedAdvice::DontNeed,
                start,
                bytes.len(),
            )
        };
        Ok(())
    }
}

enum Entry<'a> {
    Weight(&'a Weight),
    Note(&'a [u8], [usize; 1]),
}

impl View for Entry<'_> {
    fn dtype(&self) -> Dtype {
        match self {
            Self::Weight(_) => Dtype::F32,
            Self::Note(..) => Dtype::U8,
        }
    }

    fn shape(&self) -> &[usize] {
        match self {
            Self::Weight(weight) => &weight.shape,
            Self::Note(_, shape) => shape,
        }
    }

    fn data(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Weight(weight) => to_host(weight.values.clone())
                .into_iter()
                .flat_map(f32::to_le_bytes)
                .collect(),
            Self::Note(bytes, _) => Cow::Borrowed(bytes),
        }
    }

    fn data_len(&self) -> usize {
        self.shape().iter().product::<usize>() * self.dtype().bitsize() / 8
    }
}
