use std::path::PathBuf;

use clap::Args;

use super::FAILED;
use crate::base::stop::INTERRUPTED;
use crate::study::launch::{slurm, worker};
use crate::{Registry, Result, Status};

/// Train one trial for `tripos run`
#[derive(Args)]
pub(super) struct Worker {
    /// As a Slurm task, the trial in this folder
    #[arg(long, value_name = "DIR")]
    slurm: Option<PathBuf>,
}

impl Worker {
    /// Returns the exit status.
    pub fn execute(self, registry: &Registry) -> Result<u8> {
        let Some(folder) = self.slurm else {
            return worker::serve(registry).map(|()| 0);
        };
        Ok(match slurm::task::serve(registry, &folder)? {
            Status::Done | Status::Collapsed => 0,
            Status::Failed => FAILED,
            Status::Pending => INTERRUPTED,
        })
    }
}
