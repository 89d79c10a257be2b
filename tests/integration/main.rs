//! Tests that use Tripos from outside: through the binary, or through the public API.
//!
//! Those that need the hub, WordNet or RACE are ignored by a plain `cargo test`; `scripts/test` runs them.

mod augmentation;
mod bad_input;
mod checkpoints;
mod commands;
mod curricula;
mod hub;
mod lab;
mod learning;
mod plugins;
mod real_data;
mod resuming;
mod store;
mod tiny_bert;
mod training;
