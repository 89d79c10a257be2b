//! What sees a run's jobs through.

use super::job::Job;
use crate::Result;
use crate::study::forecast::PendingTrial;
use crate::train::outcome::Outcome;

/// Is told a job's index, its outcome, and whether that was stored already.
pub(crate) type OnEnd<'a> = dyn FnMut(usize, Outcome, bool) -> Result<()> + 'a;

/// How a run follows its jobs.
pub(crate) struct Callbacks<'a> {
    pub on_end: &'a mut OnEnd<'a>,
    /// Is called often, when there is nothing to do but wait.
    pub on_idle: &'a mut dyn FnMut(),
}

pub(crate) trait Launcher {
    /// Tells the user, without disturbing any progress bars.
    fn say(&self, line: &str);

    /// Returns when every job has ended, or after a stop, which leaves jobs out. `later` has the rounds that are
    /// expected after this one, for the time left.
    fn launch(
        &self,
        jobs: &[Job],
        later: &[Vec<PendingTrial>],
        callbacks: Callbacks<'_>,
    ) -> Result<()>;
}

/// All but the first need a program that hands its arguments to `cli::main`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LaunchMode {
    /// One trial after another.
    InProcess,
    /// In copies of this program.
    Workers,
    Slurm {
        detaches: bool,
    },
}
