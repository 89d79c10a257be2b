//! A stretch of training that a curriculum declares.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::{Fraction, NonNegative, Positive};

/// Made by [`Outline::stage`](super::Outline::stage). Settings that are `None` come from `[train]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    /// The sets that it draws from.
    pub sets: Vec<String>,
    /// How many questions it trains on in all.
    pub questions: usize,
    /// How many questions each of `sets` supplies, if that is fixed. A budget leaves these as they are.
    pub by_set: Vec<usize>,
    /// How many questions its sets hold.
    pub(crate) epoch: usize,
    /// Start a new optimiser and schedule, in place of going on with those of the stage before.
    pub reset: bool,
    /// A promise that what it feeds follows from these fields and the seed alone, and that later stages need nothing
    /// that it leaves in the curriculum's state. Arms that begin with the same such stages train them once.
    pub shareable: bool,
    /// The peak learning rate.
    pub learning_rate: Option<Positive>,
    /// Questions in a step.
    pub batch_size: Option<NonZeroUsize>,
    /// The share of the schedule that warms up.
    pub warmup: Option<Fraction>,
    /// AdamW's weight decay.
    pub weight_decay: Option<NonNegative>,
}
