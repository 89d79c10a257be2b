//! What is slow for a learner to find out, found out once for all the arms of a plan.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, OnceLock};

use crate::base::crash::locked;
use crate::{Error, Problem, Result};

type Found = OnceLock<Result<Box<dyn Any + Send + Sync>, Vec<Problem>>>;

#[derive(Default)]
pub(crate) struct Memo {
    found: Mutex<HashMap<(TypeId, String), Arc<Found>>>,
    /// Programs that have only checked settings so far. Python takes seconds to start.
    sessions: Mutex<HashMap<String, Box<dyn Any + Send>>>,
}

impl Memo {
    /// Each type of value has keys of its own. A failure is remembered too, so that a download is not tried again for
    /// each arm.
    pub fn get_or_try_init<V: Any + Clone + Send + Sync>(
        &self,
        key: impl Debug,
        find: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        let found = locked(&self.found)
            .entry((TypeId::of::<V>(), format!("{key:?}")))
            .or_default()
            .clone();
        match found.get_or_init(|| Ok(Box::new(find().map_err(Error::into_problems)?))) {
            Ok(value) => Ok(value
                .downcast_ref::<V>()
                .expect("its type is in its key")
                .clone()),
            Err(problems) => Err(Error::Input(problems.clone())),
        }
    }

    pub(super) fn take_session<S: Any>(&self, program: &str) -> Option<S> {
        locked(&self.sessions)
            .remove(program)?
            .downcast()
            .ok()
            .map(|session| *session)
    }

    pub(super) fn keep_session(&self, program: String, session: impl Any + Send) {
        locked(&self.sessions).insert(program, Box::new(session));
    }

    /// For a process that trains in others, to which these would only be a burden.
    pub fn close_sessions(&self) {
        locked(&self.sessions).clear();
    }
}
