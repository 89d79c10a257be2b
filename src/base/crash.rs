//! Panics as values. LibTorch's errors arrive as panics, as do a component's faults.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) struct Crash(String);

/// Runs `work`. What it leaves half done after a crash is for the caller to throw away.
pub(crate) fn catching<T>(work: impl FnOnce() -> T) -> Result<T, Crash> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let message = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref().copied());
        Crash(message.unwrap_or_default().to_owned())
    })
}

/// Also after a holder has crashed.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Crash {
    pub fn is_out_of_memory(&self) -> bool {
        ["out of memory", "can't allocate memory", "_ALLOC_FAILED"]
            .iter()
            .any(|sign| self.0.contains(sign))
    }

    /// Without the wrapping and the backtrace that tch gives LibTorch's message.
    pub fn summary(&self) -> &str {
        let line = self.0.lines().next().unwrap_or_default();
        line.split_once("Torch(\"").map_or(line, |(_, message)| {
            message
                .split("\\n")
                .next()
                .unwrap_or_default()
                .trim_end_matches("\")")
        })
    }
}
