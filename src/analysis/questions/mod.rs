//! The questions that some files answer: their text, their passages, shortcuts and breakdowns. No arm is known here.

mod breakdown;
mod pooling;
mod shortcuts;
mod tags;
mod texts;
mod votes;

pub(crate) use breakdown::Breakdown;
pub(crate) use pooling::{Item, PooledQuestions, Questions};
pub(crate) use shortcuts::{References, warn_of_shortcuts};
pub(crate) use tags::{MAX_TAG_VALUES, SET_TAG};
pub(crate) use texts::{QuestionFiles, Texts, hash};
pub(crate) use votes::{Dispute, Votes};
