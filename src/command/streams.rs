//! Reading a child's output without ever blocking on it.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::quoted;
use crate::rows::LARGEST_RECORD;

pub(crate) const POLL: Duration = Duration::from_millis(5);
/// Bytes of the end of its stderr that a message shows.
const STDERR_SHOWN: usize = 4000;
/// For the last of its stderr. A child of the program may keep the pipe open for ever.
const STDERR_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn with_stderr(fault: &str, said: &str) -> String {
    let stderr = if said.is_empty() { ", and its stderr is empty" } else { "; its stderr ends with" };
    format!("{fault}{stderr}{}", quoted(said.lines()))
}

/// A line past the limit comes in parts, the first of which is just too long.
pub(crate) fn lines_of(output: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            let read = output.by_ref().take(LARGEST_RECORD + 1).read_until(b'\n', &mut line);
            if !read.is_ok_and(|count| count > 0) || sender.send(line).is_err() {
                break;
            }
        }
    });
    lines
}

/// The end of a stream that another thread drains.
pub(crate) struct Tail(Arc<Mutex<VecDeque<u8>>>, JoinHandle<()>);

impl Tail {
    pub fn of(mut stream: impl Read + Send + 'static, echo: impl Fn(&[u8]) + Send + 'static) -> Self {
        let kept = Arc::new(Mutex::new(VecDeque::new()));
        let (shared, mut buffer) = (kept.clone(), [0; STDERR_SHOWN]);
        let drain = move || {
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                echo(&buffer[..count]);
                let mut kept = shared.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(&buffer[..count]);
                let excess = kept.len().saturating_sub(STDERR_SHOWN);
                kept.drain(..excess);
            }
        };
        Self(kept, thread::spawn(drain))
    }

    pub fn text(&self) -> String {
        let started = Instant::now();
        while !self.1.is_finished() && started.elapsed() < STDERR_PATIENCE {
            thread::sleep(POLL);
        }
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(kept.make_contiguous()).trim().to_owned()
    }
}
