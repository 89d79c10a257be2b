//! The state of the trials that were left with Slurm.

use std::collections::HashMap;

use super::client::{JobState, Queue};
use super::ticket::Ticket;
use crate::store::TrialFolder;

impl JobState {
    /// By name, those of these unfinished trials that Slurm may still hold.
    pub fn query<'a>(trials: impl Iterator<Item = &'a TrialFolder>) -> HashMap<String, Self> {
        let tickets: Vec<(_, Ticket)> =
            trials.filter_map(|trial| Some((trial.name(), trial.ticket().ok()??))).collect();
        let queue = Queue::query(tickets.iter().map(|(_, ticket)| ticket));
        let state = |ticket| queue.as_ref().map_or(Some(Self::Submitted), |queue| queue.state(ticket));
        tickets.iter().filter_map(|(name, ticket)| Some((name.clone(), state(ticket)?))).collect()
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Pending => "queued",
            Self::Running => "running",
        }
    }
}
