use std::num::NonZeroUsize;

use clap::Args;

use super::flags::SpecFlags;
use super::output::{Output, counted};
use crate::base::files::MIB;
use crate::train::bench;
use crate::{Registry, Result};

/// Time real training steps, after a warm-up; stores nothing
#[derive(Args)]
pub(super) struct Bench {
    /// Steps to time
    #[arg(long, value_name = "N", default_value = "20")]
    steps: NonZeroUsize,
    /// The arm to time [default: the first]
    #[arg(long)]
    arm: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Bench {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let speed = self.spec.with_first_trial(
            registry,
            self.arm.as_deref(),
            |context, recipe, seed| bench::measure(context, recipe, seed, self.steps.get()),
        )?;
        self.output.print(&speed, |speed| {
            format!(
                "{:.2} questions/s, {:.0} tokens/s{}; predicting, {:.2} questions/s\n{}{} on {}, {}",
                speed.questions_per_second,
                speed.tokens_per_second,
                speed.peak_memory_bytes.map_or(String::new(), |bytes| format!(", {} MiB at peak", bytes / MIB)),
                speed.predictions_per_second,
                counted(speed.steps, "step"),
                speed.backend.map_or(String::new(), |backend| format!(" with {backend}")),
                speed.device,
                counted(speed.threads, "thread"),
            )
        })
    }
}
