//! NVIDIA's cards, as the driver and `nvidia-smi` describe them.

use std::fmt;
use std::process::{Command, Stdio};

use serde::Serialize;

use crate::base::machine::Device;

/// A compute capability, such as 7.5 for a T4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Capability {
    pub major: u32,
    pub minor: u32,
}

impl Capability {
    /// The first with bf16 and flash attention.
    pub const AMPERE: Self = Self { major: 8, minor: 0 };
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[derive(Clone, Debug)]
#[cfg_attr(
    not(feature = "libtorch"),
    expect(dead_code, reason = "only LibTorch finds cards")
)]
pub(super) struct Card {
    pub index: usize,
    pub name: String,
    pub capability: Capability,
    /// In bytes.
    pub memory: usize,
    /// The newest CUDA that the driver supports, as 12080 for 12.8.
    pub driver: u32,
}

impl Card {
    pub fn device(&self) -> Device {
        Device::Cuda(self.index)
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({}, {:.0} GiB)",
            self.device(),
            self.name,
            self.memory as f64 / f64::from(1 << 30)
        )
    }
}

/// A card that is in the machine, whether or not this program can use it.
pub(super) struct Installed {
    pub name: String,
    /// As in `535.104.05`.
    #[cfg_attr(
        not(feature = "libtorch"),
        expect(dead_code, reason = "only LibTorch needs a driver")
    )]
    pub driver: String,
}

/// The first card that `nvidia-smi` lists. None also where the user has hidden every card.
pub(super) fn installed() -> Option<Installed> {
    if std::env::var("CUDA_VISIBLE_DEVICES")
        .is_ok_and(|list| matches!(list.trim(), "" | "-1" | "NoDevFiles"))
    {
        return None;
    }
    let query = ["--query-gpu=name,driver_version", "--format=csv,noheader"];
    let output = Command::new("nvidia-smi")
        .args(query)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let listing = String::from_utf8(output.stdout)
        .ok()
        .filter(|_| output.status.success())?;
    let (name, driver) = listing.lines().next()?.rsplit_once(", ")?;
    Some(Installed {
        name: name.to_owned(),
        driver: driver.to_owned(),
    })
}
