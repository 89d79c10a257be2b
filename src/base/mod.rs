//! What all the rest builds on: errors, files, seeds, hashes, the terminal, subprocesses and downloads.

pub(crate) mod crash;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod fingerprint;
pub(crate) mod http;
pub(crate) mod hub;
pub(crate) mod machine;
pub(crate) mod names;
pub(crate) mod seed;
pub(crate) mod stop;
pub(crate) mod subprocess;
pub(crate) mod terminal;
pub(crate) mod versioned;
pub(crate) mod warnings;
