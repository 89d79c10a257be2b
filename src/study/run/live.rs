//! What shows a run while it trains: its report, and TensorBoard's events. Neither can stop the training.

use std::collections::HashSet;
use std::time::Duration;

use super::tensorboard::TensorBoard;
use crate::analysis::{Conclusions, Run, write_report};
use crate::base::crash::catching;
use crate::store::{RunFolder, RunRecord};
use crate::study::launch::{Launcher, Throttle};
use crate::{Problem, Result};

const MIN_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct LiveOutputs<'a> {
    launcher: &'a dyn Launcher,
    folder: RunFolder,
    /// Whether a trial has ended since the report was written.
    pub is_report_stale: bool,
    reports: Throttle,
    tensorboard: Option<TensorBoard>,
    events: Throttle,
    /// Each thing is said once.
    said: HashSet<&'static str>,
}

impl<'a> LiveOutputs<'a> {
    pub fn new(folder: RunFolder, writes_events: bool, launcher: &'a dyn Launcher) -> Self {
        if writes_events {
            launcher.say(&format!(
                "TensorBoard's events: {}",
                folder.tensorboard().display()
            ));
        }
        Self {
            launcher,
            tensorboard: writes_events.then(|| TensorBoard::new(&folder)),
            folder,
            is_report_stale: false,
            reports: Throttle::new(MIN_PAUSE),
            events: Throttle::new(MIN_PAUSE),
            said: HashSet::new(),
        }
    }

    /// `labels` has one for each of the record's arms.
    pub fn follow(&mut self, record: &RunRecord, labels: impl FnOnce() -> Vec<String>) {
        if let Some(tensorboard) = &mut self.tensorboard {
            tensorboard.follow(record, &labels());
        }
    }

    /// May be called at any rate.
    pub fn refresh(&mut self) {
        if let Some(written) = self
            .tensorboard
            .as_mut()
            .and_then(|board| self.events.run(|| board.write()))
        {
            self.warn_unless("TensorBoard's events", written);
        }
        if !self.is_report_stale {
            return;
        }
        if let Some(written) = self.reports.run(|| rewrite_report(&self.folder)) {
            self.is_report_stale = false;
            if written.is_ok() {
                self.say_once(
                    "path",
                    &format!("the report so far: {}", self.folder.report().display()),
                );
            }
            self.warn_unless("the report so far", written);
        }
    }

    /// The last report is the run's own business.
    pub fn finish(&mut self) {
        if let Some(written) = self.tensorboard.as_mut().map(TensorBoard::write) {
            self.warn_unless("TensorBoard's events", written);
        }
    }

    fn warn_unless(&mut self, what: &'static str, written: Result<()>) {
        if let Some(problem) = written
            .err()
            .and_then(|error| error.into_problems().into_iter().next())
        {
            self.say_once(
                what,
                &format!(
                    "warning: {what} could not be brought up to date: {}",
                    problem.message
                ),
            );
        }
    }

    fn say_once(&mut self, topic: &'static str, line: &str) {
        if self.said.insert(topic) {
            self.launcher.say(line);
        }
    }
}

fn rewrite_report(folder: &RunFolder) -> Result<()> {
    let rewrite = || {
        let run = Run::open(folder.clone())?;
        // A report that shows results is not given up for one that has lost them.
        if folder.report().exists() {
            run.require_intact()?;
        }
        write_report(&run, &Conclusions::new(&run), &folder.report())
    };
    catching(rewrite).unwrap_or_else(|crash| Err(Problem::new(crash.summary()).into()))
}
