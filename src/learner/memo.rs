//! What is slow for a learner to find out, found out once for all the arms of a plan.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Abilities;
use super::predictions::Replays;
use super::program::Session;
use crate::nn::Checkpoint;
use crate::{Error, Problem, Result};

#[derive(Default)]
pub(crate) struct Memo {
    pub(super) checkpoints: Results<PathBuf, Arc<Checkpoint>>,
    /// By the files of their weights.
    pub(super) checkpoint_hashes: Results<Vec<PathBuf>, String>,
    /// By a hash of the learner's settings and of the questions.
    pub(super) replays: Results<String, Arc<Replays>>,
    verified: Results<PathBuf, ()>,
    /// By the program and the call.
    pub(super) checks: Results<(String, String), Abilities>,
    /// Programs that have only checked settings so far. Python takes seconds to start.
    sessions: Mutex<HashMap<String, Session>>,
}

/// A failure is remembered too, so that a download is not tried again for each arm.
pub(super) struct Results<K, V>(Mutex<HashMap<K, Result<V, Vec<Problem>>>>);

impl<K, V> Default for Results<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Results<K, V> {
    pub fn get_or_find(&self, key: K, find: impl FnOnce() -> Result<V>) -> Result<V> {
        locked(&self.0).entry(key).or_insert_with(|| find().map_err(Error::into_problems)).clone().map_err(Error::Input)
    }
}

impl Memo {
    pub fn verify_once(&self, model: &Path, verify: fn(&Path) -> Result<()>) -> Result<()> {
        self.verified.get_or_find(model.to_owned(), || verify(model))
    }

    pub(super) fn take_session(&self, program: &str) -> Option<Session> {
        locked(&self.sessions).remove(program)
    }

    pub(super) fn keep_session(&self, program: String, session: Session) {
        locked(&self.sessions).insert(program, session);
    }

    /// For a process that trains in others, to which these would only be a burden.
    pub fn close_sessions(&self) {
        locked(&self.sessions).clear();
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
