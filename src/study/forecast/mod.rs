//! What a study will cost: its units of work, times rates that a probe or the run itself has timed.

mod cost;
mod disk;
mod estimate;
mod later_rounds;
mod pending;
mod time_left;
mod units;
mod work_queue;

pub(crate) use disk::PRUNE_EVERY;
pub(crate) use estimate::{ArmEstimate, Estimate};
pub(crate) use pending::{PendingTrial, RoundBuilder};
pub(crate) use time_left::{Forecast, TimeLeft};
pub(crate) use units::format_duration;
pub(crate) use work_queue::WorkQueue;
