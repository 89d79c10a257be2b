//! `[slurm]` in `tripos.toml`.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Device;

/// What each trial's task asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct SlurmSettings {
    partition: Option<SlurmValue>,
    account: Option<SlurmValue>,
    /// A count, or a type and a count, as in `h100:1`.
    gpus: Option<SlurmValue>,
    pub cpus: Option<NonZeroUsize>,
    memory: Option<SlurmValue>,
    time: Option<SlurmValue>,
    pub concurrency: Option<NonZeroUsize>,
    /// How many seconds before the time limit a trial saves its state.
    warning: u16,
    /// Slurm's own default limit is 1001.
    pub array_size: NonZeroUsize,
    /// More arguments for `sbatch`.
    options: Vec<String>,
    /// Lines of shell that run before each trial.
    pub setup: Vec<String>,
}

impl Default for SlurmSettings {
    fn default() -> Self {
        Self {
            partition: None,
            account: None,
            gpus: None,
            cpus: None,
            memory: None,
            time: None,
            concurrency: None,
            warning: 120,
            array_size: const { NonZeroUsize::new(1000).unwrap() },
            options: Vec::new(),
            setup: Vec::new(),
        }
    }
}

/// Slurm's to interpret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text or a whole number")]
enum SlurmValue {
    Number(u64),
    Text(String),
}

impl fmt::Display for SlurmValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl SlurmSettings {
    fn gpus(&self) -> Option<String> {
        self.gpus
            .as_ref()
            .map(SlurmValue::to_string)
            .filter(|gpus| gpus != "0")
    }

    /// What a task trains on. Slurm numbers a task's GPUs from 0.
    pub fn device(&self, wanted: Option<Device>) -> Device {
        if wanted.map_or(self.gpus().is_some(), |device| device != Device::Cpu) {
            Device::Cuda(0)
        } else {
            Device::Cpu
        }
    }

    /// The clusters that `sbatch` will choose from, if they are not just the local one.
    pub fn clusters(&self) -> Option<String> {
        let named = |(index, option): (usize, &String)| match option
            .split_once('=')
            .unwrap_or((option, ""))
        {
            ("-M" | "--clusters" | "--cluster", "") => self.options.get(index + 1).cloned(),
            ("--clusters" | "--cluster", names) => Some(names.to_owned()),
            _ => option
                .strip_prefix("-M")
                .map(|names| names.trim().to_owned()),
        };
        self.options
            .iter()
            .enumerate()
            .filter_map(named)
            .next_back()
            .or(std::env::var("SBATCH_CLUSTERS").ok())
    }

    /// The arguments of `sbatch`. Tasks print into `folder`.
    pub fn options(
        &self,
        folder: &Path,
        array: &str,
        tasks: usize,
        device: Device,
        threads: usize,
        after: Option<String>,
    ) -> Vec<String> {
        let text = |word: &Option<SlurmValue>| word.as_ref().map(SlurmValue::to_string);
        let limit = self
            .concurrency
            .map(|limit| format!("%{limit}"))
            .unwrap_or_default();
        let gpus = (device != Device::Cpu).then(|| self.gpus().unwrap_or("1".to_owned()));
        let chosen = [
            ("partition", text(&self.partition)),
            ("account", text(&self.account)),
            ("gres", gpus.map(|gpus| format!("gpu:{gpus}"))),
            ("cpus-per-task", Some(threads.to_string())),
            ("mem", text(&self.memory)),
            ("time", text(&self.time)),
            ("dependency", after.map(|id| format!("afterany:{id}"))),
            ("signal", Some(format!("B:USR1@{}", self.warning))),
        ];
        let chosen = chosen
            .into_iter()
            .filter_map(|(key, value)| Some(format!("--{key}={}", value?)));
        // Slurm reads the path as a pattern, in which a backslash cannot be written.
        let folder = folder.display().to_string().replace('%', "%%");
        let output = if folder.contains('\\') {
            "/dev/null".to_owned()
        } else {
            format!("{folder}/{array}_%a.log")
        };
        // Last, since the tasks are found by these.
        let fixed = [
            format!("--job-name={array}"),
            format!("--array=0-{}{limit}", tasks - 1),
            format!("--output={output}"),
            "--open-mode=append".to_owned(),
        ];
        chosen
            .chain(["--requeue".to_owned()])
            .chain(self.options.iter().cloned())
            .chain(fixed)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_gpu_is_asked_for_and_the_output_path_is_no_pattern() {
        let slurm = json!({ "partition": "a b", "gpus": "h100:1", "time": 90, "concurrency": 2 });
        let slurm: SlurmSettings = serde_json::from_value(slurm).unwrap();
        let options = slurm.options("/50%".as_ref(), "name", 5, slurm.device(None), 4, None);
        assert_eq!(
            options[..4],
            [
                "--partition=a b",
                "--gres=gpu:h100:1",
                "--cpus-per-task=4",
                "--time=90"
            ]
        );
        assert_eq!(
            options[7..9],
            ["--array=0-4%2", "--output=/50%%/name_%a.log"]
        );
    }
}
