//! What sees a run's jobs through.

use super::backlog::TrialWork;
use super::job::Job;
use crate::Result;
use crate::outcome::Outcome;

/// Is told a job's index, its outcome, and whether that was stored already.
pub(crate) type Ended<'a> = dyn FnMut(usize, Outcome, bool) -> Result<()> + 'a;

/// How a run follows its jobs.
pub(crate) struct Watch<'a> {
    pub ended: &'a mut Ended<'a>,
    /// Is called often, when there is nothing to do but wait.
    pub meanwhile: &'a mut dyn FnMut(),
    /// The rounds that are expected after this one.
    pub later: &'a [Vec<TrialWork>],
}

pub(crate) trait Launcher {
    /// Tells the user, without disturbing any progress bars.
    fn say(&self, line: &str);

    /// Returns when every job has ended, or after a stop, which leaves jobs out.
    fn work(&self, jobs: &[Job], watch: Watch<'_>) -> Result<()>;
}

/// Where trials are trained. All but the first need a program that hands its arguments to `cli::main`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Venue {
    /// In this process, one after another.
    Here,
    /// In copies of this program.
    Children,
    Slurm {
        detaches: bool,
    },
}
