//! Where a result came from.

use std::env::consts::{ARCH, OS};
use std::path::Path;
use std::process::Command;

use crate::nn::Compute;
use crate::store::{Commit, MachineRecord};

pub(crate) fn machine(compute: &Compute) -> MachineRecord {
    MachineRecord {
        tripos: env!("CARGO_PKG_VERSION").to_owned(),
        platform: format!("{OS} {ARCH}"),
        backend: compute.backend.to_string(),
        device: compute.device.to_string(),
        threads: compute.threads,
        card: compute.card_name(),
        token_budget: compute.largest_token_budget(),
        fallback: None,
        versions: Default::default(),
    }
}

/// The commit of the repository that holds the spec, if there is one.
pub(crate) fn commit(spec: &Path) -> Option<Commit> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git")
            .arg("-C")
            .arg(spec.parent()?)
            .args(arguments)
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let changes = || {
        git(&[
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=no",
        ])
    };
    Some(Commit {
        commit: git(&["rev-parse", "HEAD"])?,
        dirty: !changes()?.is_empty(),
    })
}

pub(crate) fn command() -> Vec<String> {
    std::env::args_os()
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect()
}
