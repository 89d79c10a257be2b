//! One request to the server, and what its failure means. No other file sees the key.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderValue, StatusCode};

use super::protocol::{CHAT_PATH, Completion, Request, TEXT_PATH};
use super::{Method, Served};
use crate::Problem;
use crate::base::error::quoted;
use crate::base::files::MAX_RECORD_BYTES;
use crate::base::http::{self, Origin};
use crate::base::machine::{ApiKeys, default_server};

pub(super) const CONTEXT_HINT: &str = "give the server a longer context (llama.cpp's `--ctx-size`, vLLM's \
    `--max-model-len`, OLLAMA_CONTEXT_LENGTH), or use fewer `shots`";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A clock cannot add just any number of seconds.
const MAX_TIMEOUT_SECONDS: f64 = 1e7;
/// A reply must fit into a line of predictions.
const MAX_RESPONSE_BYTES: u64 = MAX_RECORD_BYTES / 2;
const MAX_QUOTED_CHARS: usize = 400;
/// A shorter key is a placeholder such as `EMPTY`, and may be a word of a reply.
const MIN_SECRET_BYTES: usize = 8;
const NEWER_LIMIT_FIELD: &str = "max_completion_tokens";

pub(super) struct Client {
    agent: Agent,
    url: String,
    origin: Origin,
    method: Method,
    /// The one that the machine names for this origin.
    key_variable: Option<String>,
    key: Option<String>,
    /// OpenAI's reasoning models refuse `max_tokens`, and Ollama knows no other.
    wants_newer_limit_field: AtomicBool,
}

pub(super) struct Failure {
    pub problem: Problem,
    pub kind: FailureKind,
    /// As the server asks.
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FailureKind {
    Unreachable,
    RateLimited,
    Transient,
    Permanent,
}

impl FailureKind {
    pub fn with(self, problem: Problem) -> Failure {
        Failure {
            problem,
            kind: self,
            wait: None,
        }
    }
}

/// A proxy would read the key of a plain request, and cannot reach this machine's own servers.
fn may_use_proxy(origin: &Origin) -> bool {
    origin.is_https && !origin.is_loopback()
}

impl Client {
    pub fn new(settings: &Served, is_chat: bool, keys: &ApiKeys) -> Result<Self, Problem> {
        let origin = settings.origin()?;
        let key_variable = keys.variable_for(&origin, &default_server());
        let key = key_variable
            .and_then(std::env::var_os)
            .map(|key| key.to_string_lossy().trim().to_owned())
            .filter(|key| !key.is_empty());
        if let Some((variable, key)) = key_variable.zip(key.as_ref())
            && !(key.is_ascii() && HeaderValue::from_str(key).is_ok())
        {
            let problem = Problem::new(format!("{variable} holds characters that no key has"));
            return Err(problem.hint("set it to the key alone"));
        }
        let timeout = Duration::from_secs_f64(settings.timeout.get().min(MAX_TIMEOUT_SECONDS));
        let config = http::agent_config()
            .proxy(ureq::Proxy::try_from_env().filter(|_| may_use_proxy(&origin)))
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(timeout))
            .max_idle_connections(settings.concurrency.get())
            .max_idle_connections_per_host(settings.concurrency.get());
        let path = if is_chat { CHAT_PATH } else { TEXT_PATH };
        Ok(Self {
            agent: config.build().into(),
            url: format!("{}{path}", settings.url),
            origin,
            method: settings.answer,
            key_variable: key_variable.map(str::to_owned),
            key,
            wants_newer_limit_field: false.into(),
        })
    }

    pub fn send(&self, request: &Request) -> Result<Completion, Failure> {
        let mut body = request.0.clone();
        if self.wants_newer_limit_field.load(Ordering::Relaxed)
            && let Some(limit) = body
                .as_object_mut()
                .and_then(|body| body.shift_remove("max_tokens"))
        {
            body[NEWER_LIMIT_FIELD] = limit;
        }
        let mut post = self.agent.post(&self.url).content_type("application/json");
        if let Some(key) = &self.key {
            post = post.header("authorization", format!("Bearer {key}"));
        }
        let mut response = post.send(body.to_string()).map_err(transport_failure)?;
        let wait = http::retry_after(&response);
        let limited = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES);
        let bytes = limited.read_to_vec().map_err(transport_failure)?;
        let text = String::from_utf8_lossy(&bytes);
        let json = serde_json::from_str(&text).map(|mut json| {
            self.redact(&mut json);
            json
        });
        let status = response.status();
        let message = || self.message(json.as_ref().ok(), &text);
        if status.is_success() {
            return self.completion(&json, message);
        }
        let message = message();
        if body.get("max_tokens").is_some() && message.contains(NEWER_LIMIT_FIELD) && status == 400
        {
            self.wants_newer_limit_field.store(true, Ordering::Relaxed);
            return self.send(request);
        }
        Err(Failure {
            wait,
            ..self.refusal(status, &message)
        })
    }

    fn completion(
        &self,
        json: &serde_json::Result<Value>,
        message: impl Fn() -> String,
    ) -> Result<Completion, Failure> {
        let strange = || {
            Problem::new(format!(
                "the server's response is no completion:{}",
                quoted([message().as_str()])
            ))
        };
        match json
            .as_ref()
            .map(|json| Completion::read(json, self.method))
        {
            Ok(Some(read)) => read.map_err(|problem| FailureKind::Permanent.with(problem)),
            // A gateway may tell of an error only after it has sent its status.
            Ok(None) => Err(FailureKind::Transient.with(strange())),
            Err(cause) if cause.is_eof() => {
                Err(FailureKind::Transient.with(Problem::new("the server's response was cut off")))
            }
            Err(_) => Err(FailureKind::Permanent
                .with(strange().hint("check `url`, which usually ends in `/v1`"))),
        }
    }

    /// A server may repeat what it was sent.
    fn redact(&self, json: &mut Value) {
        let Some(key) = self
            .key
            .as_deref()
            .filter(|key| key.len() >= MIN_SECRET_BYTES)
        else {
            return;
        };
        match json {
            Value::String(text) => *text = text.replace(key, "[key]"),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact(item)),
            Value::Object(table) => table.values_mut().for_each(|item| self.redact(item)),
            _ => {}
        }
    }

    /// The server's own words, on one line.
    fn message(&self, json: Option<&Value>, text: &str) -> String {
        let stated = json.and_then(|json| {
            let fields = [
                &json["error"]["message"],
                &json["error"],
                &json["message"],
                &json["detail"],
            ];
            fields.into_iter().find_map(Value::as_str)
        });
        let mut message = stated
            .map(str::to_owned)
            .or(json.map(Value::to_string))
            .unwrap_or(text.to_owned());
        if let Some(key) = &self.key {
            message = message.replace(key, "[key]");
        }
        let words: Vec<_> = message.split_whitespace().collect();
        words.join(" ").chars().take(MAX_QUOTED_CHARS).collect()
    }

    fn refusal(&self, status: StatusCode, message: &str) -> Failure {
        use FailureKind::{Permanent, RateLimited, Transient};
        let lowercase = message.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lowercase.contains(sign));
        let is_too_long = says(&[
            "context length",
            "context size",
            "context window",
            "is too long",
            "maximum model length",
        ]);
        let (kind, hint) = match status.as_u16() {
            300..=399 => (
                Permanent,
                "set `url` to where it leads; no redirect is followed, since it could take the key along",
            ),
            // The message may show part of the key.
            401 | 403 => {
                let problem = Problem::new(format!("the server answered {status}"));
                return Permanent.with(problem.hint(self.key_hint()));
            }
            404 | 405 => (
                Permanent,
                "check `model`, and `url`, which usually ends in `/v1`",
            ),
            429 if says(&["exceeded your current quota"]) => {
                (Permanent, "add to the account's credit, and run again")
            }
            429 => (RateLimited, "lower `concurrency`, or run again later"),
            code if code == 413 || is_too_long => (Permanent, CONTEXT_HINT),
            408 | 409 | 500.. => (Transient, "see the server's log, and run again"),
            _ if says(&["logprobs"]) => (
                Permanent,
                "set `answer = \"generate\"`, or ask for fewer, as in `extra_body.top_logprobs = 5`",
            ),
            _ if says(&["temperature"]) => (
                Permanent,
                "set `answer = \"generate\"` and a `temperature` that the model takes",
            ),
            _ => (
                Permanent,
                "check the learner's settings against what this server takes",
            ),
        };
        let words = quoted(Some(message).filter(|message| !message.is_empty()));
        kind.with(Problem::new(format!("the server answered {status}{words}")).hint(hint))
    }

    fn key_hint(&self) -> String {
        match (&self.key_variable, &self.key) {
            (Some(variable), Some(_)) => {
                format!("check the key in {variable}, and that it may use this model")
            }
            (Some(variable), None) => format!("set {variable} to your key"),
            (None, _) => format!(
                "no key was sent; to send one, put `api_keys.\"{}\" = \"MY_API_KEY\"` in tripos.toml, and set that variable",
                self.origin
            ),
        }
    }
}

fn transport_failure(error: ureq::Error) -> Failure {
    use FailureKind::{Permanent, Transient, Unreachable};
    use std::io::ErrorKind::{ConnectionRefused, ConnectionReset, UnexpectedEof};
    let unreachable = |cause: &dyn std::fmt::Display| {
        let problem = Problem::new(format!("the server cannot be reached: {cause}"));
        Unreachable.with(problem.hint("start it, or check `url`"))
    };
    match error {
        ureq::Error::Timeout(ureq::Timeout::Connect) => unreachable(&"connecting timed out"),
        ureq::Error::Timeout(_) => Transient.with(
            Problem::new("the request timed out").hint("raise `timeout`, or lower `concurrency`"),
        ),
        ureq::Error::BodyExceedsLimit(bytes) => {
            let problem = Problem::new(format!("the server's response is over {bytes} bytes"));
            Permanent.with(problem.hint("set `max_tokens`"))
        }
        ureq::Error::Io(cause) if matches!(cause.kind(), ConnectionReset | UnexpectedEof) => {
            Transient.with(
                Problem::new("the server's response was cut off")
                    .hint("see the server's log, and run again"),
            )
        }
        ureq::Error::Io(cause) if cause.kind() == ConnectionRefused => {
            unreachable(&"it refuses the connection")
        }
        ureq::Error::Io(cause) => unreachable(&cause),
        other => unreachable(&other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_encrypted_and_leaves_the_machine_may_go_through_a_proxy() {
        for (url, expected) in [
            ("https://lab.example/v1", true),
            ("http://lab.example/v1", false),
            ("https://localhost:8080/v1", false),
            ("https://127.0.0.2/v1", false),
            ("https://[::1]:8080/v1", false),
        ] {
            assert_eq!(
                may_use_proxy(&Origin::parse(url).unwrap()),
                expected,
                "{url}"
            );
        }
    }
}
