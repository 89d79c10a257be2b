//! Which cards this LibTorch can use, and why it can't use the others.

use regex::Regex;

use super::{cuda, shim};
use crate::Problem;
use crate::base::machine::Device;
use crate::nn::card::{self, Capability, Card, Installed};

const REBUILD: &str =
    "build again with `scripts/libtorch`, which chooses a LibTorch for this driver and card";
const USE_THE_CPU: &str = "or pass `--device cpu`";

/// The cards to train on. None means the CPU, which is never chosen over a card without a word.
pub fn find(wanted: Option<Device>) -> Result<Vec<Card>, Problem> {
    if wanted == Some(Device::Cpu) {
        return Ok(Vec::new());
    }
    let count = tch::Cuda::device_count() as usize;
    let indices = match (wanted, count) {
        (_, 0) => return no_cards(wanted).map_or(Ok(Vec::new()), Err),
        (Some(Device::Cuda(index)), _) if index < count => index..index + 1,
        (Some(device @ Device::Cuda(_)), _) => return Err(no_such(device, count)),
        _ => 0..count,
    };
    let unknown = |cause| {
        Problem::new(format!("the driver cannot describe the GPU: {cause}"))
            .hint(format!("check `nvidia-smi`, {USE_THE_CPU}"))
    };
    let cards: Vec<_> = indices
        .map(cuda::card)
        .collect::<Result<_, _>>()
        .map_err(unknown)?;
    let targets = Targets::parse(&shim::cuda_configuration().map_err(unknown)?);
    let (usable, others): (Vec<_>, Vec<_>) = cards
        .into_iter()
        .partition(|card| targets.cover(card.capability));
    for card in others {
        let lack = format!(
            "this LibTorch has no code for {card}, of compute capability {}",
            card.capability
        );
        if usable.is_empty() {
            return Err(Problem::new(lack).hint(format!("{REBUILD}, {USE_THE_CPU}")));
        }
        tracing::warn!("warning: {lack}, so it is left out");
    }
    Ok(usable)
}

/// None if the CPU is right: no GPU was asked for, and the machine has none.
fn no_cards(wanted: Option<Device>) -> Option<Problem> {
    let Some(Installed { name, driver }) = card::installed() else {
        return wanted.map(|device| match shim::cuda_version() {
            Some(_) => no_such(device, 0),
            None => no_such(device, 0).hint(format!(
                "this LibTorch has no CUDA: build with `scripts/libtorch --cuda`, {USE_THE_CPU}"
            )),
        });
    };
    let series = driver
        .split('.')
        .next()
        .and_then(|series| series.parse::<u32>().ok());
    let (cause, remedy) = match shim::cuda_version().map(|version| version / 1000) {
        None => ("this LibTorch was built without CUDA".to_owned(), REBUILD),
        Some(cuda) if series.is_some_and(|series| series < oldest_driver(cuda)) => (
            format!(
                "CUDA {cuda} needs driver {} or later, and this is {driver}",
                oldest_driver(cuda)
            ),
            REBUILD,
        ),
        Some(_) => (
            "CUDA finds no GPU".to_owned(),
            "check CUDA_VISIBLE_DEVICES and the driver",
        ),
    };
    Some(
        Problem::new(format!("the GPU ({name}) cannot be used: {cause}"))
            .hint(format!("{remedy}, {USE_THE_CPU}")),
    )
}

fn no_such(device: Device, count: usize) -> Problem {
    Problem::new(format!(
        "there is no device {device}: LibTorch finds {count} GPUs"
    ))
    .hint(format!(
        "check `nvidia-smi` and CUDA_VISIBLE_DEVICES, {USE_THE_CPU}"
    ))
}

/// `scripts/libtorch` has the same figures.
fn oldest_driver(cuda: u32) -> u32 {
    if cuda >= 13 { 580 } else { 525 }
}

/// What LibTorch's own kernels were compiled for: a capability, and whether as code that the driver compiles further.
struct Targets(Vec<(Capability, bool)>);

impl Targets {
    fn parse(configuration: &str) -> Self {
        let target = Regex::new(r"code=(sm|compute)_(\d+)(\d)").expect("the pattern is valid");
        let targets = target.captures_iter(configuration).filter_map(|found| {
            let (_, [kind, major, minor]) = found.extract();
            Some((
                Capability {
                    major: major.parse().ok()?,
                    minor: minor.parse().ok()?,
                },
                kind == "compute",
            ))
        });
        Self(targets.collect())
    }

    fn cover(&self, card: Capability) -> bool {
        let runs = |&(target, is_portable): &(Capability, bool)| {
            target <= card && (is_portable || target.major == card.major)
        };
        self.0.is_empty() || self.0.iter().any(runs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machine_code_serves_its_own_generation_and_portable_code_later_ones() {
        let flags = "-gencode;arch=compute_75,code=sm_75;-gencode;arch=compute_80,code=sm_80;-gencode;arch=compute_100,code=sm_100";
        let cards = [(7, 0), (7, 5), (8, 9), (9, 0), (10, 3), (12, 0)]
            .map(|(major, minor)| Capability { major, minor });
        let covered = |flags: &str| cards.map(|card| Targets::parse(flags).cover(card));
        assert_eq!(covered(flags), [false, true, true, false, true, false]);
        assert_eq!(
            covered("-gencode;arch=compute_90,code=compute_90"),
            [false, false, false, true, true, true]
        );
        assert_eq!(covered("no flags"), [true; 6]);
    }
}
