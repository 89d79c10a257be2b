//! What downloads of checkpoints and of data sets have in common.

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::{ProgressBar, ProgressStyle};

pub(crate) fn is_offline() -> bool {
    let offline = std::env::var("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
    matches!(offline.as_str(), "1" | "true" | "yes" | "on")
}

pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub fn new(file: &str) -> Self {
        let template = "{msg} {wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        Self(ProgressBar::no_length().with_style(style).with_message(file.to_owned()))
    }
}

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => self.0.set_length(*total_bytes),
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                self.0.set_position(files.iter().map(|file| file.bytes_completed).sum());
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, .. }) => {
                self.0.set_position(*bytes_completed);
            }
            _ => {}
        }
    }
}
