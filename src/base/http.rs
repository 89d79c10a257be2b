//! What every HTTP client of ours shares.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use ureq::config::ConfigBuilder;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body};

/// It trusts the system's certificates, and takes no status for an error.
pub(crate) fn agent_config() -> ConfigBuilder<AgentScope> {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange; the provider that has it is slow to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider);
    Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .accept_encoding("identity")
        .user_agent(concat!("tripos/", env!("CARGO_PKG_VERSION")))
}

pub(crate) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// From OpenAI's `retry-after-ms`, or else from `Retry-After`, which holds seconds or a date.
pub(crate) fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let text = |name| header(response, name).map(str::trim);
    let number = |name| text(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = DateTime::parse_from_rfc2822(text("retry-after")?).ok()?;
        Some((date.timestamp() - Utc::now().timestamp()).max(0) as f64)
    };
    let seconds = number("retry-after-ms")
        .map(|milliseconds| milliseconds / 1000.0)
        .or_else(|| number("retry-after"))
        .or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// A scheme, a host and a port: who gets a request.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    pub is_https: bool,
    host: String,
    port: u16,
}

impl Origin {
    /// By the parser that sends the requests. None unless the URL is HTTP's.
    pub fn parse(url: &str) -> Option<Self> {
        let url: Uri = url.parse().ok()?;
        let is_https = url.scheme_str()? == "https";
        let host = url.host().filter(|host| !host.is_empty())?;
        // A port that is no number would be taken for the default one.
        let port = match url.authority()?.as_str().rsplit_once(host)?.1 {
            "" => default_port(is_https),
            _ => url.port_u16()?,
        };
        (is_https || url.scheme_str()? == "http").then(|| Self {
            is_https,
            host: host.to_ascii_lowercase(),
            port,
        })
    }

    pub fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }
}

fn default_port(is_https: bool) -> u16 {
    if is_https { 443 } else { 80 }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_https { "https" } else { "http" };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port != default_port(self.is_https) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}
