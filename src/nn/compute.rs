//! A machine's settings, checked against what is really there.

use std::num::NonZeroUsize;
use std::path::Path;

use super::kernels::{self, Kernels};
use crate::machine::{Backend, Device, LauncherName, Machine};
use crate::spec::Precision;
use crate::{Problem, Result};

/// Small enough that activations stay near the caches, large enough for efficient matrix products.
const CPU_TOKEN_BUDGET: usize = 4096;
const GPU_TOKEN_BUDGET: usize = 32_768;

#[derive(Clone, Debug)]
pub(crate) struct Compute {
    pub backend: Backend,
    pub device: Device,
    /// Those that jobs are shared out among. The first is `device`.
    pub devices: Vec<Device>,
    pub threads: usize,
    pub token_budget: usize,
    pub gradient_checkpointing: bool,
    /// The device is another machine's.
    pub is_remote: bool,
    pub tensors: burn::tensor::Device,
}

impl Compute {
    pub fn open(machine: &Machine) -> Result<Self> {
        let backend = machine.backend.unwrap_or(kernels::BEST_BACKEND);
        let threads = machine.start_threads();
        let (devices, tensors) = kernels::open(backend, machine.device, threads)?;
        Ok(Self::with(machine, backend, devices, threads, tensors))
    }

    /// As [`open`](Self::open), unless trials go to a cluster. Its nodes are then taken to be as its settings say.
    pub fn of_trials(machine: &Machine) -> Result<Self> {
        if machine.launcher == LauncherName::Local {
            return Self::open(machine);
        }
        let (backend, device) =
            (machine.backend.unwrap_or(kernels::BEST_BACKEND), machine.slurm.device(machine.device));
        // Flex refuses a GPU without looking for one.
        let (_, tensors) =
            kernels::open(backend, Some(if backend == Backend::Flex { device } else { Device::Cpu }), 1)?;
        let threads = machine.slurm.cpus.or(machine.threads).map_or(1, NonZeroUsize::get);
        Ok(Self { is_remote: true, ..Self::with(machine, backend, vec![device], threads, tensors) })
    }

    fn with(
        machine: &Machine,
        backend: Backend,
        devices: Vec<Device>,
        threads: usize,
        tensors: burn::tensor::Device,
    ) -> Self {
        let (device, gradient_checkpointing) = (devices[0], machine.gradient_checkpointing);
        let usual_budget = match device {
            Device::Cpu => CPU_TOKEN_BUDGET,
            _ if gradient_checkpointing => GPU_TOKEN_BUDGET / 2,
            _ => GPU_TOKEN_BUDGET,
        };
        let token_budget = machine.token_budget.map_or(usual_budget, NonZeroUsize::get);
        Self { backend, device, devices, threads, token_budget, gradient_checkpointing, is_remote: false, tensors }
    }

    /// The settings with which another process gets just this.
    pub fn as_machine(&self, runs: &Path) -> Machine {
        Machine {
            runs: runs.to_owned(),
            device: Some(self.device),
            backend: Some(self.backend),
            threads: NonZeroUsize::new(self.threads),
            token_budget: NonZeroUsize::new(self.token_budget),
            gradient_checkpointing: self.gradient_checkpointing,
            ..Machine::default()
        }
    }

    pub(super) fn every_cpu_backend() -> Vec<Self> {
        let on = |backend| Machine { backend: Some(backend), device: Some(Device::Cpu), ..Machine::default() };
        [Backend::Flex, Backend::Libtorch].into_iter().filter_map(|backend| Self::open(&on(backend)).ok()).collect()
    }

    /// Turns `auto` into a precision, and refuses one that this device lacks.
    pub fn settle(&self, precision: Precision) -> Result<Precision, Problem> {
        let has_bf16 =
            || (self.is_remote && self.device != Device::Cpu) || kernels::has_bf16(self.backend, self.device);
        match precision {
            Precision::Auto if self.device != Device::Cpu && has_bf16() => Ok(Precision::Bf16),
            Precision::Bf16 if !has_bf16() => {
                Err(Problem::new(format!("{} on {} has no bf16", self.backend, self.device)).hint(
                    "set `train.precision = \"f32\"`; bf16 needs the libtorch back end and, on a GPU, Ampere or later",
                ))
            }
            Precision::Bf16 => Ok(Precision::Bf16),
            Precision::Auto | Precision::F32 => Ok(Precision::F32),
        }
    }

    pub(super) fn kernels(&self, precision: Precision) -> Kernels {
        Kernels::of(self.backend, self.device, precision == Precision::Bf16)
    }

    /// The most that this process has held at once: in the GPU's memory, or else in the host's.
    pub fn peak_memory(&self) -> u64 {
        kernels::peak_gpu_memory(self.device).unwrap_or_else(peak_host_memory)
    }
}

/// Not `getrusage`, whose figure on Linux starts from that of the parent process.
#[cfg(target_os = "linux")]
fn peak_host_memory() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(0) * 1024
}

#[cfg(not(target_os = "linux"))]
fn peak_host_memory() -> u64 {
    // SAFETY: `rusage` is plain integers, and `getrusage` only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}
