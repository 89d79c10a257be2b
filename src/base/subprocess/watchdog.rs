//! Cleaning up after Tripos, however it ends.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Its stdin closes when Tripos dies.
const SCRIPT: &str = r#"trap '' HUP INT TERM USR1; read -r _; rm -rf -- "$@"; kill -9 0"#;

/// The leader of a process group, which it ends when Tripos does. Dropping it ends the group too.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// If Tripos dies, it removes the `leftovers` in their order. It holds `held` open until then, and so its lock.
    pub fn spawn(leftovers: &[&Path], held: Stdio) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SCRIPT, "tripos-watchdog"])
            .args(leftovers)
            .process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(held)
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    pub(super) fn group(&self) -> i32 {
        self.0.id() as i32
    }

    pub(super) fn kill_group(&self) {
        // SAFETY: `killpg` touches no memory. The group's id cannot be another's until the watchdog is waited for.
        unsafe { libc::killpg(self.group(), libc::SIGKILL) };
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.kill_group();
        let _ = self.0.wait();
    }
}
