//! A request to stop at the next point from which work can be resumed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::{Error, Result};

pub(crate) const INTERRUPTED: u8 = 130;

/// The default is never raised.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    /// The one that [`on_signals`](Self::on_signals) gives, for code that cannot be handed it.
    pub fn global() -> &'static Self {
        static STOP: LazyLock<Stop> = LazyLock::new(Stop::default);
        &STOP
    }

    /// Raised by Ctrl-C, a hang-up or SIGTERM. A second Ctrl-C exits at once.
    pub fn on_signals() -> Self {
        let stop = Self::global().clone();
        flag::register_conditional_shutdown(SIGINT, INTERRUPTED.into(), stop.0.clone())
            .expect("it can be caught");
        // `nohup` asks to outlive a hang-up by ignoring it.
        for signal in [SIGINT, SIGTERM, SIGHUP]
            .into_iter()
            .filter(|&signal| signal != SIGHUP || !is_ignored(signal))
        {
            stop.raise_on(signal);
        }
        stop
    }

    pub fn raise_on(&self, signal: libc::c_int) {
        flag::register(signal, self.0.clone()).expect("this signal can be caught");
    }

    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_raised() {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }
}

/// Whether a child ended by one of the signals that raise a [`Stop`].
pub(crate) fn was_interrupted(status: ExitStatus) -> bool {
    status.code() == Some(INTERRUPTED.into())
        || matches!(status.signal(), Some(SIGINT | SIGTERM | SIGHUP))
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: `sigaction` is plain data, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}
