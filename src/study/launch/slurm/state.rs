//! Where the trials stand that were left with Slurm.

use std::collections::HashMap;

use super::Ticket;
use super::client::Queue;
use crate::store::TrialFolder;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    /// Slurm cannot be asked from here.
    Submitted,
    Queued,
    Running,
}

impl Standing {
    /// By name, those of these unfinished trials that Slurm may still hold.
    pub fn of<'a>(trials: impl Iterator<Item = &'a TrialFolder>) -> HashMap<String, Self> {
        let tickets: Vec<(_, Ticket)> =
            trials.filter_map(|trial| Some((trial.name(), trial.ticket().ok()??))).collect();
        let queue = Queue::of(tickets.iter().map(|(_, ticket)| ticket));
        let standing = |(name, ticket): (String, Ticket)| match &queue {
            Ok(queue) => Some((name, if queue.is_running(&ticket)? { Self::Running } else { Self::Queued })),
            Err(_) => Some((name, Self::Submitted)),
        };
        tickets.into_iter().filter_map(standing).collect()
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Queued => "queued",
            Self::Running => "running",
        }
    }
}
