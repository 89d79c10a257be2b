//! What a program prints besides its replies.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::{PATIENCE, wait_until};
use crate::base::crash::locked;
use crate::base::files::MIB;

/// Bytes of the end that a message shows.
const TAIL: usize = 4000;
const MOST_ECHOED: u64 = 4 * MIB;

/// A stream that another thread drains.
pub(super) struct Printed {
    kept: Arc<Mutex<Kept>>,
    reader: JoinHandle<()>,
}

#[derive(Default)]
struct Kept {
    tail: VecDeque<u8>,
    /// The bytes that have come since the echo began.
    echoed: Option<u64>,
}

impl Kept {
    fn add(&mut self, bytes: &[u8]) {
        if let Some(before) = self.echoed {
            self.echoed = Some(before + bytes.len() as u64);
            if before <= MOST_ECHOED {
                let _ = io::stderr().write_all(bytes);
            }
            if before <= MOST_ECHOED && self.is_cut() {
                let _ =
                    writeln!(io::stderr(), "\n[past {} MiB, only the end of its output is kept]", MOST_ECHOED / MIB);
            }
        }
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    fn is_cut(&self) -> bool {
        self.echoed.is_some_and(|bytes| bytes > MOST_ECHOED)
    }
}

impl Printed {
    pub fn drain(mut stream: impl Read + Send + 'static) -> Self {
        let kept = Arc::new(Mutex::new(Kept::default()));
        let shared = kept.clone();
        let drain = move || {
            let mut buffer = [0; TAIL];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                locked(&shared).add(&buffer[..count]);
            }
            let mut kept = locked(&shared);
            if kept.is_cut() {
                let _ = io::stderr().write_all(kept.tail.make_contiguous());
            }
        };
        Self { kept, reader: thread::spawn(drain) }
    }

    pub fn echo(&self) {
        locked(&self.kept).echoed.get_or_insert(0);
    }

    /// For when the program has ended.
    pub fn tail(&self) -> String {
        wait_until(PATIENCE, || self.reader.is_finished());
        String::from_utf8_lossy(locked(&self.kept).tail.make_contiguous()).trim().to_owned()
    }
}
