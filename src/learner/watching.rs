//! What a model that is slow to answer tells while it does.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub enum Update {
    /// Of the questions of one call that had no stored answer. The first has none done.
    Answered {
        done: usize,
        of: usize,
    },
    Message(String),
}

pub type Watcher<'a> = &'a dyn Fn(Update);

/// Has a bar show how many questions are answered.
pub(crate) fn show_answered(bar: &ProgressBar, done: usize, of: usize) {
    if done == 0 {
        let template = "{prefix} {wide_bar} {pos}/{len} answers, {eta} left";
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        bar.set_length(of as u64);
        bar.reset();
    }
    bar.set_position(done as u64);
}

/// For answers outside a run, which has its own display.
pub(crate) fn terminal_watcher() -> impl Fn(Update) {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    move |update| match update {
        Update::Answered { done, of } if done == of => bar.finish_and_clear(),
        Update::Answered { done, of } => show_answered(&bar, done, of),
        Update::Message(line) if bar.length().is_none() => tracing::info!("{line}"),
        Update::Message(line) => bar.suspend(|| tracing::info!("{line}")),
    }
}
