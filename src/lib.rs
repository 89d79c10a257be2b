//! Experiments on multiple-choice reading comprehension, from one spec.
//!
//! ```no_run
//! use tripos::{Machine, Registry, Spec};
//!
//! let registry = Registry::builtin();
//! let spec = Spec::load(&registry, "experiments/quickstart.toml".as_ref(), &[])?;
//! for trial in tripos::run(&registry, &spec, &Machine::default())?.trials {
//!     println!("{} with seed {}: {:?}", trial.arm, trial.seed, trial.test.accuracy);
//! }
//! # Ok::<(), tripos::Error>(())
//! ```
//!
//! To add a component, implement [`Component`] and its kind's trait, add it to a [`Registry`], and hand that to
//! [`cli::main`].

#![warn(missing_docs)]

pub mod analysis;
mod base;
pub mod cli;
mod component;
pub mod data;
pub mod encode;
pub mod learner;
mod methods;
pub mod nn;
mod spec;
mod store;
mod study;
mod train;

pub use base::error::{Error, Problem, Result};
pub use base::machine::{Backend, Device, Machine};
pub use base::seed::Seed;
pub use burn;
pub use component::{Choice, Component, Fraction, NonNegative, Positive, Registry, SpecPath};
pub use data::prediction::{Accuracy, Prediction};
pub use methods::{augment, curriculum, search};
pub use spec::Spec;
pub use store::Predictor;
pub use study::run::{RunResult, TrialResult, run};
pub use train::outcome::Status;
