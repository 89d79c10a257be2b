//! What a program prints besides its replies.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::{DRAIN_TIMEOUT, wait_until};
use crate::base::crash::locked;
use crate::base::files::MIB;

/// Bytes of the end that a message shows.
const TAIL: usize = 4000;
const MAX_ECHOED: u64 = 4 * MIB;

/// A stream that another thread drains.
pub(super) struct Capture {
    captured: Arc<Mutex<Buffer>>,
    reader: JoinHandle<()>,
}

#[derive(Default)]
struct Buffer {
    tail: VecDeque<u8>,
    /// The bytes that have come since the echo began.
    echoed: Option<u64>,
}

impl Buffer {
    fn add(&mut self, bytes: &[u8]) {
        if let Some(before) = self.echoed {
            self.echoed = Some(before + bytes.len() as u64);
            if before <= MAX_ECHOED {
                let _ = io::stderr().write_all(bytes);
            }
            if before <= MAX_ECHOED && self.is_cut() {
                let _ = writeln!(
                    io::stderr(),
                    "\n[past {} MiB, only the end of its output is kept]",
                    MAX_ECHOED / MIB
                );
            }
        }
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    fn is_cut(&self) -> bool {
        self.echoed.is_some_and(|bytes| bytes > MAX_ECHOED)
    }
}

impl Capture {
    pub fn drain(mut stream: impl Read + Send + 'static) -> Self {
        let captured = Arc::new(Mutex::new(Buffer::default()));
        let shared = captured.clone();
        let drain = move || {
            let mut buffer = [0; TAIL];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                locked(&shared).add(&buffer[..count]);
            }
            let mut captured = locked(&shared);
            if captured.is_cut() {
                let _ = io::stderr().write_all(captured.tail.make_contiguous());
            }
        };
        Self {
            captured,
            reader: thread::spawn(drain),
        }
    }

    pub fn echo(&self) {
        locked(&self.captured).echoed.get_or_insert(0);
    }

    /// For when the program has ended.
    pub fn tail(&self) -> String {
        wait_until(DRAIN_TIMEOUT, || self.reader.is_finished());
        String::from_utf8_lossy(locked(&self.captured).tail.make_contiguous())
            .trim()
            .to_owned()
    }
}
