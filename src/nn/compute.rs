//! A machine's settings, checked against what is really there.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::card::{self, Capability, Card, Installed};
use super::kernels::{self, Kernels};
use crate::base::machine::{ApiKeys, Backend, Device, LauncherName, Machine};
use crate::nn::Precision;
use crate::{Problem, Result};

/// Small enough that activations stay near the caches, large enough for efficient matrix products.
const CPU_TOKEN_BUDGET: usize = 4096;
/// Enough to keep the largest cards busy.
const GPU_TOKEN_BUDGET: usize = 32_768;

#[derive(Clone, Debug)]
pub(crate) struct Compute {
    pub backend: Backend,
    pub device: Device,
    /// Those that jobs are shared out among. The first is `device`.
    pub devices: Vec<Device>,
    /// What those devices are. Empty for the CPU, and for another machine's.
    cards: Vec<Card>,
    pub threads: usize,
    /// The trials that train on `device` at once.
    pub jobs: usize,
    /// The user's, if they gave one.
    pub token_budget: Option<NonZeroUsize>,
    pub gradient_checkpointing: bool,
    /// The device is another machine's.
    pub is_remote: bool,
    pub tensors: burn::tensor::Device,
    /// Why our own back end cannot do as the machine's settings ask. Another learner's may.
    pub faults: Vec<Problem>,
    /// The device as the settings have it, for a learner that finds its own.
    pub wanted_device: Option<Device>,
    /// Which of the trials that train at once this is, from 0.
    pub slot: usize,
    pub python: Option<PathBuf>,
    pub api_keys: ApiKeys,
    is_flex_by_default: bool,
}

impl Compute {
    /// No card is opened until a tensor is made, so a parent leaves them all to its workers.
    pub fn open(machine: &Machine) -> Result<Self> {
        let backend = machine.backend.unwrap_or(kernels::BEST_BACKEND);
        let threads = machine.start_threads();
        let (cards, tensors) = kernels::open(backend, machine.device, threads)?;
        let devices = if cards.is_empty() {
            vec![Device::Cpu]
        } else {
            cards.iter().map(Card::device).collect()
        };
        Ok(Self {
            backend,
            device: devices[0],
            jobs: machine
                .jobs
                .map_or(1, NonZeroUsize::get)
                .div_ceil(devices.len()),
            devices,
            cards,
            threads,
            token_budget: machine.token_budget,
            gradient_checkpointing: machine.gradient_checkpointing,
            is_remote: false,
            tensors,
            faults: Vec::new(),
            wanted_device: machine.device,
            slot: 0,
            python: machine.python.clone(),
            api_keys: machine.api_keys.clone(),
            is_flex_by_default: backend == Backend::Flex
                && machine.backend.is_none()
                && machine.device.is_none(),
        })
    }

    /// As [`open`](Self::open), but what our back end cannot do becomes one of the `faults`.
    pub fn for_any_learner(machine: &Machine) -> Result<Self> {
        Self::open(machine).or_else(|error| {
            let plain = Machine {
                backend: Some(Backend::Flex),
                device: Some(Device::Cpu),
                ..machine.clone()
            };
            Ok(Self {
                faults: error.into_problems(),
                wanted_device: machine.device,
                ..Self::open(&plain)?
            })
        })
    }

    /// As [`for_any_learner`](Self::for_any_learner), unless trials go to a cluster. Its nodes are then taken to be as its settings say.
    pub fn for_trials(machine: &Machine) -> Result<Self> {
        if machine.launcher == LauncherName::Local {
            return Self::for_any_learner(machine);
        }
        let backend = machine.backend.unwrap_or(kernels::BEST_BACKEND);
        let device = machine.slurm.device(machine.device);
        // Flex refuses a GPU without looking for one.
        let here = Machine {
            device: Some(if backend == Backend::Flex {
                device
            } else {
                Device::Cpu
            }),
            ..machine.clone()
        };
        let threads = machine
            .slurm
            .cpus
            .or(machine.threads)
            .map_or(1, NonZeroUsize::get);
        let here = Self::for_any_learner(&here)?;
        Ok(Self {
            device,
            devices: vec![device],
            wanted_device: Some(device),
            threads,
            jobs: 1,
            is_remote: true,
            ..here
        })
    }

    /// The part of this that one job gets. Only a process that is started with it makes tensors on another device.
    pub fn shared(&self, slot: usize, device: Device, threads: usize, jobs: usize) -> Self {
        Self {
            slot,
            device,
            threads,
            jobs,
            ..self.clone()
        }
    }

    /// The settings with which another process gets just this. A learner that isn't ours chooses its own device.
    pub fn as_machine(&self, runs: &Path, uses_backend: bool) -> Machine {
        Machine {
            runs: runs.to_owned(),
            jobs: NonZeroUsize::new(self.jobs),
            device: if uses_backend {
                Some(self.device)
            } else {
                self.wanted_device
            },
            python: self.python.clone(),
            api_keys: self.api_keys.clone(),
            backend: Some(self.backend),
            threads: NonZeroUsize::new(self.threads),
            token_budget: self.token_budget,
            gradient_checkpointing: self.gradient_checkpointing,
            ..Machine::default()
        }
    }

    pub(super) fn every_cpu_backend() -> Vec<Self> {
        let on = |backend| Machine {
            backend: Some(backend),
            device: Some(Device::Cpu),
            ..Machine::default()
        };
        [Backend::Flex, Backend::Libtorch]
            .into_iter()
            .filter_map(|backend| Self::open(&on(backend)).ok())
            .collect()
    }

    pub(super) fn card(&self) -> Option<&Card> {
        self.cards.iter().find(|card| card.device() == self.device)
    }

    /// What holds a trial's weights, and its bytes. None for another machine's device.
    pub(super) fn memory(&self) -> Option<(String, usize)> {
        let of_card = |card: &Card| (card.name.clone(), card.memory);
        let smallest = self
            .cards
            .iter()
            .min_by_key(|card| card.memory)
            .map(of_card);
        smallest
            .or_else(|| Some(("this machine".to_owned(), host_memory()?)))
            .filter(|_| !self.is_remote)
    }

    pub fn card_name(&self) -> Option<String> {
        self.card().map(|card| card.name.clone())
    }

    pub fn mention_an_idle_card(&self) {
        static ONCE: std::sync::Once = std::sync::Once::new();
        if self.is_flex_by_default {
            ONCE.call_once(|| {
                if let Some(Installed { name, .. }) = card::installed() {
                    tracing::warn!(
                        "note: this binary cannot use the GPU ({name}); to use it, {}",
                        kernels::REBUILD
                    );
                }
            });
        }
    }

    /// Every device, for people.
    pub fn describe(&self) -> String {
        match &self.cards[..] {
            [] if self.is_remote => format!("{} on the cluster", self.device),
            [] => format!("{} ({})", self.device, self.backend),
            cards => cards
                .iter()
                .map(Card::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        }
    }

    /// The user's token budget, or else the most that is of use on this kind of device.
    pub fn largest_token_budget(&self) -> usize {
        let default = match self.device {
            Device::Cpu => CPU_TOKEN_BUDGET,
            _ if self.gradient_checkpointing => GPU_TOKEN_BUDGET / 2,
            _ => GPU_TOKEN_BUDGET,
        };
        self.token_budget.map_or(default, NonZeroUsize::get)
    }

    /// Turns `auto` into a precision, and refuses one that a device lacks. A trial may land on any of them.
    pub fn settle(&self, precision: Precision) -> Result<Precision, Problem> {
        let lacking_bf16 = match self
            .cards
            .iter()
            .find(|card| card.capability < Capability::AMPERE)
        {
            _ if self.backend == Backend::Flex => {
                Some(format!("{} on {}", self.backend, self.device))
            }
            Some(card) => Some(card.to_string()),
            None if !self.cards.is_empty() && !kernels::has_cuda_compiler() => {
                Some("a LibTorch without NVRTC".into())
            }
            None => None,
        };
        match (precision, lacking_bf16) {
            (Precision::Bf16, Some(lacking)) => Err(Problem::new(format!("{lacking} has no bf16")).hint(
                "set `train.precision = \"f32\"`; bf16 needs the libtorch back end and, on a GPU, Ampere or later",
            )),
            (Precision::Bf16, None) => Ok(Precision::Bf16),
            (Precision::Auto, None) if self.device != Device::Cpu => Ok(Precision::Bf16),
            (Precision::Auto | Precision::F32, _) => Ok(Precision::F32),
        }
    }

    /// Whether this processor would do bf16's products without instructions for them, which is slower than f32.
    pub fn emulates(&self, precision: Precision) -> bool {
        #[cfg(target_arch = "x86_64")]
        let has_bf16 = is_x86_feature_detected!("avx512bf16"); // as has every processor with AMX
        #[cfg(not(target_arch = "x86_64"))]
        let has_bf16 = std::arch::is_aarch64_feature_detected!("bf16");
        precision == Precision::Bf16 && self.device == Device::Cpu && !self.is_remote && !has_bf16
    }

    /// The fused kernels. On a GPU, only [`Arithmetic`](super::Arithmetic) knows whether they can be trusted.
    pub(super) fn kernels(&self, precision: Precision) -> Kernels {
        Kernels::new(self.backend, self.device, precision == Precision::Bf16)
    }

    /// The most that this process has held at once: in the GPU's memory, or else in the host's.
    pub fn peak_memory(&self) -> u64 {
        self.peak_gpu_memory().unwrap_or_else(peak_host_memory)
    }

    pub fn peak_gpu_memory(&self) -> Option<u64> {
        kernels::peak_gpu_memory(self.device)
    }
}

/// A container may have less than its host.
fn host_memory() -> Option<usize> {
    // SAFETY: `sysconf` only reads.
    let [pages, size] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    Some(
        (usize::try_from(pages).ok()? * usize::try_from(size).ok()?)
            .min(limit.unwrap_or(usize::MAX)),
    )
}

/// Not `getrusage`, whose figure on Linux starts from that of the parent process.
#[cfg(target_os = "linux")]
pub(crate) fn peak_host_memory() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    kibibytes.unwrap_or(0) * 1024
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn peak_host_memory() -> u64 {
    peak_resident_memory(libc::RUSAGE_SELF)
}

/// Of the largest child process that has ended.
pub(crate) fn peak_child_memory() -> u64 {
    peak_resident_memory(libc::RUSAGE_CHILDREN)
}

fn peak_resident_memory(whose: libc::c_int) -> u64 {
    // SAFETY: `rusage` is plain integers, and `getrusage` only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &raw mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}
