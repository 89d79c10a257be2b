//! Settings that belong to the machine and not to the experiment. None of them enters a hash.

mod api_keys;
mod slurm;

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub(crate) use api_keys::{ApiKeys, OPENAI_URL, default_server};
use figment::Figment;
use figment::providers::{Env, Format, Serialized, Toml};
use serde::{Deserialize, Serialize};
pub(crate) use slurm::SlurmSettings;

use super::files::{self, MIB};
use crate::{Error, Problem, Result};

pub(crate) const KEYS: [&str; 12] = [
    "runs",
    "jobs",
    "device",
    "backend",
    "threads",
    "token_budget",
    "gradient_checkpointing",
    "python",
    "tensorboard",
    "launcher",
    "slurm",
    "api_keys",
];
const FILE: &str = "tripos.toml";

/// Where and how trials run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Machine {
    /// The folder that holds runs and trials.
    pub runs: PathBuf,
    /// Trials that the command line trains at once, sharing the threads and GPUs. By default 1.
    pub jobs: Option<NonZeroUsize>,
    /// By default the GPUs, if there are any and the back end can use them.
    pub device: Option<Device>,
    /// By default LibTorch, if it is built in.
    pub backend: Option<Backend>,
    /// By default, every core.
    pub threads: Option<NonZeroUsize>,
    /// The most tokens in one forward pass. It trades memory for speed, and leaves the step as it is.
    pub token_budget: Option<NonZeroUsize>,
    /// Keep only each layer's input, and run it again on the way back. It saves memory, and leaves the step as it is.
    pub gradient_checkpointing: bool,
    /// What runs the `transformers` learner, and a `command` learner's `.py` script. By default `python3`.
    pub python: Option<PathBuf>,
    /// Also write each trial's metrics as TensorBoard's events, into the run's folder.
    pub tensorboard: bool,
    pub(crate) launcher: LauncherName,
    pub(crate) slurm: SlurmSettings,
    pub(crate) api_keys: ApiKeys,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            runs: "runs".into(),
            jobs: None,
            device: None,
            backend: None,
            threads: None,
            token_budget: None,
            gradient_checkpointing: false,
            python: None,
            tensorboard: false,
            launcher: LauncherName::Local,
            slurm: SlurmSettings::default(),
            api_keys: ApiKeys::default(),
        }
    }
}

/// Where the command line has trials trained.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LauncherName {
    /// In child processes on this machine.
    Local,
    /// As Slurm job arrays.
    Slurm,
}

impl Machine {
    /// Sizes the pool that readers and kernels share, and returns that size. Any parallel work before this would fix it
    /// at one thread for each core.
    pub(crate) fn start_threads(&self) -> usize {
        let threads = self
            .threads
            .or(std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        // Fails only where the pool has been sized already, which is an embedding program's right.
        let _ = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global();
        threads
    }

    /// For work that this process does itself.
    pub(crate) fn here(self) -> Self {
        Self {
            launcher: LauncherName::Local,
            ..self
        }
    }

    /// Layers `tripos.toml` in the working directory, `TRIPOS_*` variables and `flags`; the last wins.
    pub(crate) fn load(flags: impl Serialize) -> Result<Self> {
        let path = Path::new(FILE);
        let text = if path.exists() {
            files::read_text(path, MIB)?
        } else {
            String::new()
        };
        Figment::from(Toml::string(&text))
            .merge(Env::prefixed("TRIPOS_").only(&KEYS))
            // figment would read a folder named `2026` as a number.
            .merge(Serialized::defaults(BTreeMap::from_iter(
                std::env::var("TRIPOS_RUNS").map(|runs| ("runs", runs)),
            )))
            .merge(Serialized::defaults(flags))
            .extract()
            .map_err(|errors| {
                Error::Input(errors.into_iter().map(|error| explain(&error)).collect())
            })
    }
}

fn explain(error: &figment::Error) -> Problem {
    let key = error.path.join(".");
    let from_environment = error
        .metadata
        .as_ref()
        .is_some_and(|source| source.name.contains("environment"));
    let place = if from_environment {
        format!("TRIPOS_{}", key.to_uppercase())
    } else {
        FILE.to_owned()
    };
    match &error.kind {
        figment::error::Kind::UnknownField(name, known) => {
            Problem::new(format!("unknown key `{name}`")).suggest(name, known.iter().copied())
        }
        // The value may be a key.
        figment::error::Kind::InvalidType(..) if key.starts_with("api_keys") => {
            Problem::new("`api_keys` must be a table of origins, each with the name of a variable")
                .hint("write `api_keys.\"https://example.org\" = \"MY_API_KEY\"`")
        }
        cause if key.is_empty() => Problem::new(cause.to_string()),
        cause => Problem::new(format!("wrong value for `{key}`: {cause}")),
    }
    .at(place)
}

/// What does the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Device {
    /// The processor.
    Cpu,
    /// An NVIDIA GPU, counted from 0.
    Cuda(usize),
    /// Every NVIDIA GPU. Each job takes one, in turn.
    EveryGpu,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (
            text,
            text.strip_prefix("cuda:")
                .and_then(|index| index.parse().ok()),
        ) {
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::EveryGpu),
            (_, Some(index)) => Ok(Self::Cuda(index)),
            _ => Err(format!(
                "`{text}` is no device; expected `cpu`, `cuda` or `cuda:N`"
            )),
        }
    }
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Device> for String {
    fn from(device: Device) -> Self {
        device.to_string()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::EveryGpu => f.write_str("cuda"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// The tensor library under burn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// Pure Rust, on the CPU.
    Flex,
    /// On the CPU and on CUDA; needs the `libtorch` feature.
    Libtorch,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flex => "flex",
            Self::Libtorch => "libtorch",
        })
    }
}
