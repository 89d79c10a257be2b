//! One progress bar for each trial in training, and the lines above them.

use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::store::Log;
use crate::train::News;

/// How often a trial's log, and a stderr that shows no bar, hear of progress.
const LINE_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct ProgressDisplay {
    bars: MultiProgress,
    is_silent: bool,
}

pub(super) struct Row<'a> {
    display: &'a ProgressDisplay,
    bar: ProgressBar,
    log: &'a Log,
    last_line: Option<Instant>,
}

impl ProgressDisplay {
    /// Its rows write only to their logs.
    pub fn silent() -> Self {
        Self { is_silent: true, ..Self::default() }
    }

    pub fn say(&self, line: &str) {
        if !self.is_silent {
            self.bars.suspend(|| tracing::info!("{line}"));
        }
    }

    pub fn row<'a>(&'a self, label: String, steps: usize, log: &'a Log) -> Row<'a> {
        let template = "{prefix} {wide_bar} {pos}/{len} steps, {msg}, {eta} left";
        let bar = ProgressBar::new(steps as u64)
            .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
            .with_prefix(label)
            .with_finish(ProgressFinish::AndClear);
        Row { display: self, bar: self.bars.add(bar), log, last_line: None }
    }
}

impl Row<'_> {
    pub fn show(&mut self, news: News) {
        match news {
            News::Line(line) => self.say(&line),
            News::Progress { step, status } => {
                self.bar.set_position(step as u64);
                match self.last_line {
                    // Steps taken before a resume would make the estimate too hopeful.
                    None => self.bar.reset_eta(),
                    Some(last) if last.elapsed() < LINE_EVERY => return self.bar.set_message(status),
                    Some(_) => {
                        let line = format!("step {step}/{}, {status}", self.bar.length().unwrap_or_default());
                        if self.bar.is_hidden() { self.say(&line) } else { self.log.note(&line) }
                    }
                }
                self.last_line = Some(Instant::now());
                self.bar.set_message(status);
            }
        }
    }

    fn say(&self, line: &str) {
        self.log.note(line);
        self.display.say(&format!("{}: {line}", self.bar.prefix()));
    }
}
