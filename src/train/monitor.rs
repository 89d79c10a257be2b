//! The progress bar, and the lines beside it.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::progress::Progress;
use crate::Accuracy;
use crate::store::Log;

const SMOOTHED_STEPS: usize = 20;
/// How often the log, and a stderr that shows no bar, hear of progress.
const LINE_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Monitor<'a> {
    bar: ProgressBar,
    label: &'a str,
    log: &'a Log,
    last_line: Instant,
}

impl<'a> Monitor<'a> {
    pub fn new(label: &'a str, log: &'a Log, done: usize, steps: usize) -> Self {
        let template = "{prefix} {wide_bar} {pos}/{len} steps, {msg}, {eta} left";
        let bar = ProgressBar::new(steps as u64)
            .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
            .with_prefix(label.to_owned())
            .with_finish(ProgressFinish::AndClear)
            .with_position(done as u64);
        bar.reset_eta();
        Self { bar, label, log, last_line: Instant::now() }
    }

    pub fn stepped(&mut self, progress: &Progress) {
        let losses: Vec<_> = progress.latest_losses().take(SMOOTHED_STEPS).map(|(loss, _)| loss).collect();
        let (loss, work) = (losses.iter().sum::<f64>() / losses.len() as f64, &progress.work);
        let status = format!("loss {loss:.3}, {:.1} questions/s", work.questions_seen as f64 / work.seconds);
        self.bar.set_position(work.steps as u64);
        if self.last_line.elapsed() >= LINE_EVERY {
            self.last_line = Instant::now();
            let line = format!("{}, {status}", self.position());
            if self.bar.is_hidden() { self.say(&line) } else { self.log.note(&line) }
        }
        self.bar.set_message(status);
    }

    pub fn evaluated(&self, dev: &Accuracy) {
        if dev.accuracy.is_some() {
            self.say(&format!("{}, dev {dev}", self.position()));
        }
    }

    pub fn say(&self, line: &str) {
        self.log.note(line);
        self.bar.suspend(|| tracing::info!("{}: {line}", self.label));
    }

    fn position(&self) -> String {
        format!("step {}/{}", self.bar.position(), self.bar.length().unwrap_or_default())
    }
}
