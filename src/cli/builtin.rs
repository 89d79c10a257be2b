//! The components that come with Tripos.

use crate::methods::{augment, command, curriculum, search, weighting};
use crate::{Registry, data, encode, learner, nn};

impl Registry {
    /// The components that come with Tripos.
    pub fn builtin() -> Self {
        let mut registry = Self::empty();
        data::register(&mut registry);
        augment::register(&mut registry);
        encode::register(&mut registry);
        curriculum::register(&mut registry);
        nn::register(&mut registry);
        learner::register(&mut registry);
        search::register(&mut registry);
        weighting::register(&mut registry);
        command::register(&mut registry);
        registry
    }
}
