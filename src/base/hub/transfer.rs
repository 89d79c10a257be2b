//! One file's bytes, through stalls and broken connections.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use ureq::http::StatusCode;

use super::client::{Client, Metadata};
use super::failure::Failure;
use super::integrity;
use crate::base::http::header;

/// Tries that get no further than an earlier one.
const MAX_IDLE_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(300);
const MAX_WAITS: u32 = 5;
/// Two of the hub's windows.
const MAX_WAIT: Duration = Duration::from_secs(600);

/// Repeats a transfer that fails, for as long as `progress` rises and a few times after that.
pub(super) fn retrying<T>(
    progress: impl Fn() -> u64,
    mut transfer: impl FnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut furthest = progress();
    let mut idle_tries = 0;
    let mut waits = 0;
    loop {
        let outcome = transfer();
        let pause = match &outcome {
            Err(limit @ Failure::RateLimited(asked))
                if waits < MAX_WAITS && *asked <= Some(MAX_WAIT) =>
            {
                // The hub counts whole seconds, and may have rounded down.
                let seconds = asked.map_or(1 << waits, |asked| asked.as_secs() + 1);
                tracing::info!("{limit}; trying again in {seconds} s");
                waits += 1;
                Duration::from_secs(seconds)
            }
            Err(Failure::Transfer(_)) => {
                idle_tries = if progress() > furthest {
                    0
                } else {
                    idle_tries + 1
                };
                furthest = furthest.max(progress());
                if idle_tries == MAX_IDLE_TRIES {
                    return outcome;
                }
                PAUSE * idle_tries * idle_tries
            }
            _ => return outcome,
        };
        std::thread::sleep(pause);
    }
}

pub(super) struct Transfer<'a> {
    pub client: &'a Client,
    pub url: &'a str,
    pub name: &'a str,
    pub metadata: &'a Metadata,
    /// Holds what earlier tries got.
    pub partial: &'a Path,
}

impl Transfer<'_> {
    /// On success, `partial` is the whole file, and verified.
    pub fn complete(&self) -> Result<(), Failure> {
        let template = "{msg} {wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::no_length()
            .with_style(style)
            .with_message(self.name.to_owned());
        self.metadata
            .size
            .into_iter()
            .for_each(|size| bar.set_length(size));
        retrying(
            || self.received(),
            || self.receive(&bar).and_then(|()| self.verify()),
        )
    }

    fn received(&self) -> u64 {
        self.partial.metadata().map_or(0, |metadata| metadata.len())
    }

    fn receive(&self, bar: &ProgressBar) -> Result<(), Failure> {
        let size = self.metadata.size;
        let wanted = if size.is_some_and(|size| self.received() < size) {
            self.received()
        } else {
            0
        };
        let response = self.client.get(self.url, wanted)?;
        let start = if response.status() == StatusCode::PARTIAL_CONTENT {
            wanted
        } else {
            0
        };
        let length =
            header(&response, "content-length").and_then(|length| length.parse::<u64>().ok());
        // Before anything is written, so that an error page costs nothing of what has come.
        if let Some((size, length)) = size
            .zip(length)
            .filter(|&(size, length)| size - start != length)
        {
            return Err(Failure::Transfer(format!(
                "the server sent {length} bytes in place of {}",
                size - start
            )));
        }
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(self.partial)?;
        file.set_len(start)?;
        bar.set_position(start);
        let mut body = response
            .into_body()
            .into_reader()
            .take(size.map_or(u64::MAX, |size| size - start + 1));
        let mut buffer = vec![0; 1 << 17];
        loop {
            let count = body.read(&mut buffer).map_err(ureq::Error::from)?;
            if count == 0 {
                return Ok(file.sync_all()?);
            }
            file.write_all(&buffer[..count])?;
            bar.inc(count as u64);
        }
    }

    fn verify(&self) -> Result<(), Failure> {
        let fault = match self.metadata.size {
            Some(size) if size != self.received() => Some("its size is wrong"),
            _ => integrity::fault(self.partial, self.name, self.metadata.checksum.as_ref())?,
        };
        let Some(fault) = fault else { return Ok(()) };
        fs::remove_file(self.partial)?;
        Err(Failure::Transfer(format!(
            "what the server sent is not that file: {fault}"
        )))
    }
}
