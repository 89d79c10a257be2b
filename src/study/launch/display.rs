//! One progress bar for each trial in training, the time left for the study, and the lines above them.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::throttle::Throttle;
use crate::learner::show_answered;
use crate::store::Log;
use crate::study::forecast::Forecast;
use crate::train::ProgressEvent;

/// How often a trial's log, and a stderr that shows no bar, hear of progress.
const LINE_EVERY: Duration = Duration::from_secs(60);
/// The time left is told this soon at first, and after a trial has ended.
const EARLY_LINE: Duration = Duration::from_secs(10);
const FORECAST_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct ProgressDisplay {
    bars: MultiProgress,
    is_silent: bool,
    /// When a plain line last told the time left.
    last_forecast: Mutex<Option<Instant>>,
}

/// The time left for the whole study: a row above the bars, or else plain lines.
pub(super) struct TimeLeftBar<'a> {
    display: &'a ProgressDisplay,
    bar: ProgressBar,
    forecasts: Throttle,
    started: Instant,
    pub has_trial_ended: bool,
}

pub(super) struct TrialBar<'a> {
    display: &'a ProgressDisplay,
    bar: ProgressBar,
    log: &'a Log,
    last_line: Cell<Option<Instant>>,
}

impl ProgressDisplay {
    /// Its bars write only to their logs.
    pub fn silent() -> Self {
        Self {
            is_silent: true,
            ..Self::default()
        }
    }

    pub fn say(&self, line: &str) {
        if !self.is_silent {
            self.bars.suspend(|| tracing::info!("{line}"));
        }
    }

    fn add_bar(&self, bar: ProgressBar, template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        self.bars
            .add(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn time_left_bar(&self) -> TimeLeftBar<'_> {
        TimeLeftBar {
            display: self,
            bar: self.add_bar(ProgressBar::no_length(), "{wide_msg}"),
            forecasts: Throttle::new(if self.bars.is_hidden() {
                Duration::ZERO
            } else {
                FORECAST_EVERY
            }),
            started: Instant::now(),
            has_trial_ended: false,
        }
    }

    pub fn trial_bar<'a>(&'a self, label: String, steps: usize, log: &'a Log) -> TrialBar<'a> {
        let bar = self.add_bar(
            ProgressBar::new(steps as u64).with_prefix(label),
            "{prefix} {wide_bar} {pos}/{len} steps, {msg}, {eta} left",
        );

        TrialBar {
            display: self,
            bar,
            log,
            last_line: Cell::default(),
        }
    }
}

impl TimeLeftBar<'_> {
    /// May be called at any rate.
    pub fn show(&mut self, forecast: impl FnOnce() -> Forecast) {
        let mut last = self
            .display
            .last_forecast
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        let is_line_due = match *last {
            Some(last) => {
                last.elapsed()
                    >= if self.has_trial_ended {
                        EARLY_LINE
                    } else {
                        LINE_EVERY
                    }
            }
            None => self.has_trial_ended || self.started.elapsed() >= EARLY_LINE,
        };
        if self.bar.is_hidden() && !is_line_due {
            return;
        }
        let Some(forecast) = self.forecasts.run(forecast) else {
            return;
        };
        let line = format!("the whole study: {forecast}");
        if self.bar.is_hidden() {
            self.display.say(&line)
        } else {
            self.bar.set_message(line)
        }
        *last = Some(Instant::now());
        self.has_trial_ended = false;
    }
}

impl TrialBar<'_> {
    pub fn show(&self, event: ProgressEvent) {
        match event {
            ProgressEvent::Message(line) => self.say(&line),
            ProgressEvent::Evaluated { .. } => {}
            ProgressEvent::Answered { done, of } => {
                show_answered(&self.bar, done, of);
                self.now_and_then(|| format!("{done}/{of} answers"));
            }
            ProgressEvent::Step { step, status } => {
                self.bar.set_position(step as u64);
                // Steps taken before a resume would make the estimate too hopeful.
                if self.last_line.get().is_none() {
                    self.bar.reset_eta();
                }
                let steps = self.bar.length().unwrap_or_default();
                self.now_and_then(|| format!("step {step}/{steps}, {status}"));
                self.bar.set_message(status);
            }
        }
    }

    fn now_and_then(&self, line: impl FnOnce() -> String) {
        match self.last_line.get() {
            None => {}
            Some(last) if last.elapsed() < LINE_EVERY => return,
            Some(_) if self.bar.is_hidden() => self.say(&line()),
            Some(_) => self.log.note(&line()),
        }
        self.last_line.set(Some(Instant::now()));
    }

    fn say(&self, line: &str) {
        self.log.note(line);
        self.display.say(&format!("{}: {line}", self.bar.prefix()));
    }
}
