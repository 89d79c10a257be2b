//! Intervals, corrections and spreads, from plain numbers.

mod groups;
mod holm;
mod interval;
mod ranks;
#[cfg(test)]
mod simulation;
mod spread;

pub(crate) use groups::group_by;
pub(crate) use holm::holm;
pub(crate) use interval::{
    ALPHA, Estimate, MIN_DIFFERING, Profile, Tally, Variance, accuracy_interval,
    effective_passages, estimate_difference, estimate_difference_by_seed,
};
pub(crate) use ranks::{all_pairs, rank_ranges};
pub(crate) use spread::Spread;
