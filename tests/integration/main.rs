//! Tests that use Tripos from outside: through the binary, or through the public API.
//!
//! Those that need the hub, WordNet, Slurm or RACE are ignored by a plain `cargo test`; `scripts/test` runs them.

mod adapters;
mod answering;
mod augmentation;
mod bad_input;
mod chat;
mod checkpoints;
mod choosing_a_build;
mod cleaning;
mod commands;
mod comparing;
mod concurrent;
mod curricula;
mod defaults;
mod disk;
mod ensembles;
mod estimating;
mod evaluating;
mod every_trait;
mod experiments;
mod exporting;
mod false_findings;
mod formats;
mod halving;
mod hub;
#[cfg(target_os = "linux")]
mod jobs;
mod lab;
mod language_models;
mod layers;
mod learners;
mod learning;
mod modern_encoders;
mod moving;
mod on_slurm;
mod outside_answers;
mod outside_logs;
mod own_data;
mod packing;
mod papers;
mod plugins;
mod prompt_studies;
mod real_data;
mod released;
mod released_stores;
mod repairs;
mod reporting;
mod resuming;
mod scripts;
mod shared_passages;
#[cfg(all(feature = "libtorch", target_os = "linux"))]
mod simulated_gpu;
mod soak;
mod speed_settings;
mod stale_cache;
mod stand_in_hub;
mod store;
mod sweeps;
mod tiny_bert;
mod tiny_families;
mod training;
mod verdicts;
mod warnings;
mod watching;
