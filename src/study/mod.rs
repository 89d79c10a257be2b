//! From a spec to a stored run: what must run, what it will cost, where it runs, and seeing it through.

pub(crate) mod forecast;
pub(crate) mod launch;
pub(crate) mod plan;
pub(crate) mod run;
