//! The hub's HTTP interface.

use std::time::Duration;

use ureq::config::RedirectAuthHeaders;
use ureq::http::{Method, Request, Response, Uri};
use ureq::{Agent, Body};

use super::environment::{self, Token};
use super::failure::Failure;
use super::integrity::Checksum;
use crate::base::fingerprint;
use crate::base::http::{self, header};

const MAX_REDIRECTS: u32 = 10;

pub(super) struct Client {
    pub endpoint: String,
    agent: Agent,
    token: Option<Token>,
}

/// What the hub says of a file before sending it.
pub(super) struct Metadata {
    pub commit: String,
    /// The file's name in the cache.
    pub etag: String,
    pub size: Option<u64>,
    pub checksum: Option<Checksum>,
}

impl Client {
    pub fn new() -> Result<Self, Failure> {
        if let Some(switch) = environment::offline_variable() {
            return Err(Failure::Offline(switch));
        }
        let config = http::agent_config().redirect_auth_headers(RedirectAuthHeaders::SameHost);
        Ok(Self {
            endpoint: environment::endpoint(),
            agent: config.build().into(),
            token: environment::token(),
        })
    }

    /// Redirects are followed here, since the one that leads to a large file's store holds its size and checksum.
    pub fn metadata(&self, url: &str) -> Result<Metadata, Failure> {
        let mut url = url.to_owned();
        let mut commit = None;
        for _ in 0..MAX_REDIRECTS {
            let response = self.send(Method::HEAD, &url, 0, environment::metadata_timeout())?;
            commit = header(&response, "x-repo-commit")
                .map(str::to_owned)
                .or(commit);
            let is_redirect =
                response.status().is_redirection() && header(&response, "x-linked-size").is_none();
            url = match header(&response, "location").filter(|_| is_redirect) {
                Some(path) if path.starts_with('/') => {
                    format!("{}{path}", origin(&url).unwrap_or_default())
                }
                Some(elsewhere) => elsewhere.to_owned(),
                None => {
                    let strange = || {
                        Failure::Transfer(format!(
                            "{} does not answer as the hub does",
                            self.endpoint
                        ))
                    };
                    return commit
                        .and_then(|commit| describe(&response, commit))
                        .ok_or_else(strange);
                }
            };
        }
        Err(ureq::Error::TooManyRedirects.into())
    }

    /// Asks for the bytes from `start` on. A server may send them all, and then doesn't answer 206.
    pub fn get(&self, url: &str, start: u64) -> Result<Response<Body>, Failure> {
        self.send(Method::GET, url, start, environment::download_timeout())
    }

    fn send(
        &self,
        method: Method,
        url: &str,
        start: u64,
        timeout: Duration,
    ) -> Result<Response<Body>, Failure> {
        let redirects = if method == Method::GET {
            MAX_REDIRECTS
        } else {
            0
        };
        let token = self
            .token
            .as_ref()
            .filter(|_| origin(url) == origin(&self.endpoint));
        let mut request = Request::builder().method(method).uri(url);
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {}", token.secret));
        }
        if start > 0 {
            request = request.header("range", format!("bytes={start}-"));
        }
        let request = self
            .agent
            .configure_request(request.body(()).map_err(ureq::Error::Http)?);
        let request = request
            .max_redirects(redirects)
            .timeout_connect(Some(timeout))
            .timeout_per_read(Some(timeout));
        let response = self.agent.run(request.build())?;
        Err(match (response.status().as_u16(), token) {
            (..=399, _) => return Ok(response),
            _ if header(&response, "x-error-code") == Some("GatedRepo") => Failure::Gated,
            (401, Some(token)) => Failure::BadToken(token.source.clone()),
            (401, None) => Failure::NotPublic,
            (403, _) => Failure::Forbidden,
            (404, _) => Failure::NotFound,
            (429, _) => Failure::RateLimited(requested_wait(&response)),
            (503, _) if let Some(wait) = requested_wait(&response) => {
                Failure::RateLimited(Some(wait))
            }
            _ => Failure::Transfer(format!("the hub answered {}", response.status())),
        })
    }
}

/// From `RateLimit: "api";r=0;t=55`, where `r` requests are left for `t` seconds; or else from `Retry-After`.
fn requested_wait(response: &Response<Body>) -> Option<Duration> {
    let window = |limit: &str| {
        let limit = limit.replace(' ', "");
        let value = |name| {
            limit
                .split(';')
                .find_map(|part| part.strip_prefix(name)?.parse::<u64>().ok())
        };
        value("t=").filter(|_| value("r=") == Some(0))
    };
    let limits = header(response, "ratelimit").unwrap_or_default().split(',');
    limits
        .filter_map(window)
        .max()
        .map(Duration::from_secs)
        .or_else(|| http::retry_after(response))
}

fn describe(response: &Response<Body>, commit: String) -> Option<Metadata> {
    let linked = header(response, "x-linked-etag");
    let etag = linked
        .or(header(response, "etag"))?
        .trim_start_matches("W/")
        .trim_matches('"');
    let size = header(response, "x-linked-size").or(header(response, "content-length"));
    // Both become names of files.
    let is_plain = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    is_plain(&commit).then(|| Metadata {
        commit,
        etag: if is_plain(etag) {
            etag.to_owned()
        } else {
            fingerprint::hash(&etag)
        },
        size: size.and_then(|size| size.parse().ok()),
        // A mirror's own etag may be anything, so only the two kinds that the hub defines are held to.
        checksum: Checksum::from_git_etag(etag)
            .or_else(|| linked.and(Checksum::from_lfs_etag(etag))),
    })
}

fn origin(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    Some(format!("{}://{}", url.scheme()?, url.authority()?))
}
