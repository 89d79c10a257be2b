//! Hugging Face's environment variables, read as its own client reads them.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use regex::{Captures, Regex};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Mirrors ask for timeouts of decades, which a clock cannot add.
const MAX_TIMEOUT: Duration = Duration::from_secs(86_400);

/// A token, and where it came from.
pub(super) struct Token {
    pub secret: String,
    pub source: String,
}

/// The variable that forbids the network, if one does.
pub(super) fn offline_variable() -> Option<&'static str> {
    ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]
        .into_iter()
        .find(|name| is_true(name))
}

pub(super) fn endpoint() -> String {
    text("HF_ENDPOINT").map_or("https://huggingface.co".to_owned(), |url| {
        url.trim_end_matches('/').to_owned()
    })
}

pub(super) fn cache() -> PathBuf {
    path("HF_HUB_CACHE")
        .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
        .unwrap_or_else(|| home().join("hub"))
}

pub(super) fn token() -> Option<Token> {
    if is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    if let Some(secret) = text("HF_TOKEN") {
        return Some(Token {
            secret,
            source: "HF_TOKEN".to_owned(),
        });
    }
    let file = path("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"));
    let secret = std::fs::read_to_string(&file).ok()?.trim().to_owned();
    (!secret.is_empty()).then(|| Token {
        secret,
        source: file.display().to_string(),
    })
}

/// How long the hub may be silent before it describes a file.
pub(super) fn metadata_timeout() -> Duration {
    seconds("HF_HUB_ETAG_TIMEOUT")
}

/// How long the hub may be silent in a download.
pub(super) fn download_timeout() -> Duration {
    seconds("HF_HUB_DOWNLOAD_TIMEOUT")
}

fn seconds(name: &str) -> Duration {
    let given = text(name).and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    given
        .filter(|time| !time.is_zero())
        .map_or(DEFAULT_TIMEOUT, |time| time.min(MAX_TIMEOUT))
}

fn home() -> PathBuf {
    let caches = || {
        path("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"))
    };
    path("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

fn is_true(name: &str) -> bool {
    text(name)
        .is_some_and(|value| matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on"))
}

/// With `~` and `$NAME` expanded, which a Dockerfile or an `.env` file leaves as they are.
fn path(name: &str) -> Option<PathBuf> {
    let written = env::var_os(name).filter(|value| !value.is_empty())?;
    let Some(written) = written.to_str() else {
        return Some(written.into());
    };
    let variables = Regex::new(r"\$(?:([[:word:]]+)|\{([^}=\x00]+)\})").expect("it is valid");
    let value = |found: &Captures<'_>| {
        let (whole, [name]) = found.extract();
        env::var(name).unwrap_or_else(|_| whole.to_owned())
    };
    let path = PathBuf::from(variables.replace_all(written, value).as_ref());
    let in_home = path
        .strip_prefix("~")
        .ok()
        .and_then(|rest| Some(env::home_dir()?.join(rest)));
    in_home.or(Some(path))
}

fn text(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}
