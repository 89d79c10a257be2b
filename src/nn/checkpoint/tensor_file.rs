//! Safetensors files, read and written one tensor at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use burn::tensor::Device;
use half::{bf16, f16};
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensorError, SafeTensors, View};

use crate::nn::Weights;
use crate::nn::weights::{Weight, to_host};
use crate::{Problem, Result, files};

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
        Ok(Self { path: path.to_owned(), bytes, data_start: size_of::<u64>() + header, metadata })
    }

    pub fn names(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.metadata.info(name).map(|info| &info.shape[..])
    }

    /// Fails unless the tensor is there, has this shape, and holds floating-point numbers.
    pub fn expect(&self, name: &str, shape: &[usize]) -> Result<(), Problem> {
        let message = match self.metadata.info(name) {
            None => format!("the weight `{name}` is missing"),
            Some(info) if info.shape != shape => format!("`{name}` has the shape {:?}, not {shape:?}", info.shape),
            Some(info) if matches!(info.dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) => return Ok(()),
            Some(info) => format!("`{name}` is stored as {}, not as F32, F16 or BF16", info.dtype),
        };
        Err(Problem::in_file(&self.path, message))
    }

    pub(in crate::nn) fn weight(&self, name: &str, shape: &[usize], device: &Device) -> Result<Weight> {
        self.expect(name, shape)?;
        let (dtype, bytes) = self.raw(name).expect("it was just found");
        let halves = || bytes.as_chunks().0.iter().copied();
        let values: Vec<f32> = match dtype {
            Dtype::F16 => halves().map(|half| f16::from_le_bytes(half).to_f32()).collect(),
            Dtype::BF16 => halves().map(|half| bf16::from_le_bytes(half).to_f32()).collect(),
            _ => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        };
        if !values.iter().fold(true, |all, value| all & value.is_finite()) {
            let problem = Problem::in_file(&self.path, format!("`{name}` holds NaN or infinite values"));
            return Err(problem.hint("the file is damaged, or was saved from a model that had diverged").into());
        }
        Ok(Weight::new(values, shape.to_vec(), device))
    }

    /// The weights that were written under this prefix.
    pub fn group(&self, prefix: &str, device: &Device) -> Result<Weights> {
        let mut group = Weights::default();
        for full in self.names() {
            if let (Some(name), Some(shape)) = (full.strip_prefix(prefix), self.shape(&full)) {
                group.0.insert(name.to_owned(), self.weight(&full, shape, device)?);
            }
        }
        Ok(group)
    }

    pub fn note(&self) -> &[u8] {
        self.raw(NOTE).map_or(&[], |(_, bytes)| bytes)
    }

    fn raw(&self, name: &str) -> Option<(Dtype, &[u8])> {
        let info = self.metadata.info(name)?;
        Some((info.dtype, &self.bytes[self.data_start..][info.data_offsets.0..info.data_offsets.1]))
    }

    /// Writes groups of weights, each under its prefix, and a note of any bytes.
    pub fn write(path: &Path, groups: &[(&str, &Weights)], note: Option<&[u8]>) -> Result<()> {
        let weights = groups.iter().flat_map(|(prefix, weights)| {
            weights.0.iter().map(move |(name, weight)| (format!("{prefix}{name}"), Entry::Weight(weight)))
        });
        let entries = weights.chain(note.map(|bytes| (NOTE.to_owned(), Entry::Note(bytes, [bytes.len()]))));
        let format = HashMap::from([("format".to_owned(), "pt".to_owned())]);
        files::replace(path, |unfinished| match safetensors::serialize_to_file(entries, Some(format), unfinished) {
            Err(SafeTensorError::IoError(cause)) => Err(cause),
            other => other.map_err(io::Error::other),
        })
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
            Self::Weight(weight) => to_host(weight.values.clone()).into_iter().flat_map(f32::to_le_bytes).collect(),
            Self::Note(bytes, _) => Cow::Borrowed(bytes),
        }
    }

    fn data_len(&self) -> usize {
        self.shape().iter().product::<usize>() * self.dtype().bitsize() / 8
    }
}
