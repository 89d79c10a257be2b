//! Why a file could not be had, and what the user can do about it.

use std::io;
use std::time::Duration;

use crate::Problem;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0} is set")]
    Offline(&'static str),
    #[error("the hub has no such repository or file")]
    NotFound,
    /// Without a token, the hub says the same of a repository that doesn't exist.
    #[error("the hub has no such public repository")]
    NotPublic,
    #[error("the hub refused the token in {0}, which has expired or is wrong")]
    BadToken(String),
    #[error("it is gated")]
    Gated,
    #[error("the hub forbids access (HTTP 403)")]
    Forbidden,
    /// With how long it asks us to wait, if it says.
    #[error("the hub limits how often it is asked{}", describe_wait(*.0))]
    RateLimited(Option<Duration>),
    /// Another try may work.
    #[error("{0}")]
    Transfer(String),
    #[error("the cache cannot be written: {0}")]
    Cache(#[from] io::Error),
}

impl Failure {
    /// `what` was to be downloaded, and `by_hand` says how to do without the hub.
    pub fn explain(&self, what: &str, by_hand: &str) -> Problem {
        let hint = match self {
            Self::Offline(_) => {
                format!("try again with a network and without that variable, or {by_hand}")
            }
            Self::NotFound | Self::NotPublic => {
                "check the name; a private repository needs HF_TOKEN".to_owned()
            }
            Self::BadToken(_) => {
                "make a new token on the hub, or remove this one: public files need none".to_owned()
            }
            Self::Gated => {
                "ask for access on its page on the hub, and set HF_TOKEN to your token".to_owned()
            }
            Self::Forbidden => {
                "check the name, and that your token and any mirror allow this repository"
                    .to_owned()
            }
            Self::RateLimited(_) => {
                "run again later, or set HF_TOKEN: an account has limits of its own".to_owned()
            }
            Self::Transfer(_) => {
                format!("check the network and run again, which resumes the download; or {by_hand}")
            }
            Self::Cache(_) => {
                "make room, or set HF_HOME to a folder that you can write to".to_owned()
            }
        };
        Problem::new(format!("cannot download {what}: {self}")).hint(hint)
    }
}

fn describe_wait(wait: Option<Duration>) -> String {
    wait.map(|wait| format!(", and says to wait {} s", wait.as_secs()))
        .unwrap_or_default()
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        Self::Transfer(match error {
            ureq::Error::Timeout(_) => "the connection timed out".to_owned(),
            ureq::Error::Io(cause) => cause.to_string(),
            other => other.to_string(),
        })
    }
}
