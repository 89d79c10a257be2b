//! What a study varies: augmenters, curricula, searches and an ensemble's weights.

pub mod augment;
pub(crate) mod command;
pub mod curriculum;
pub mod search;
pub(crate) mod weighting;
