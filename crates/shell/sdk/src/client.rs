//! Where the agent is, and what goes with every request.

use std::net::IpAddr;
use std::time::Duration;

use herder_tls::root_cause;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Url, redirect};

use crate::{Error, Result};

pub const DEFAULT_ADDRESS: &str = "http://127.0.0.1:4646";

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Config {
    /// `http://host:port`, `https://host:port` or `unix:///path`. The default is [`DEFAULT_ADDRESS`].
    pub address: Option<String>,
    pub token: Option<String>,
    /// `user` or `user:password`, for a proxy in front of the agent.
    pub basic_auth: Option<String>,
    pub namespace: Option<String>,
    pub region: Option<String>,
    /// Lets a server that is not the leader answer reads.
    pub stale: bool,
    /// Its files are read only for an `https://` address.
    pub tls: herder_tls::Client,
}

/// Cheap to clone; clones share connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    /// The address for messages: without a password.
    shown: String,
    config: Config,
}

impl Client {
    /// Checks the settings. Nothing is sent yet.
    pub fn new(config: Config) -> Result<Self> {
        let address = config.address.as_deref().unwrap_or(DEFAULT_ADDRESS).trim();
        let socket = address.strip_prefix("unix://");
        let base = parse_url(if socket.is_some() { "localhost" } else { address })?;
        let shown =
            socket.map_or_else(|| base.origin().ascii_serialization(), |_| address.to_owned());
        let http =
            if base.scheme() == "https" { config.tls.http()? } else { herder_tls::http_client() };
        let mut http = http
            .user_agent(concat!("herder/", env!("CARGO_PKG_VERSION")))
            .default_headers(token_header(config.token.as_deref())?)
            .connect_timeout(CONNECT_LIMIT)
            // A redirect would carry the token to another host.
            .redirect(redirect::Policy::none());
        if let Some(path) = socket {
            http = http.unix_socket(path);
        }
        if is_loopback(&base) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| Error::Address(root_cause(error)))?;
        Ok(Self { http, base, shown, config })
    }

    pub fn namespace(&self) -> Option<&str> {
        self.config.namespace.as_deref()
    }

    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let mut client = self.clone();
        client.config.namespace = Some(namespace.to_owned());
        client
    }

    #[must_use]
    pub fn in_region(&self, region: &str) -> Self {
        let mut client = self.clone();
        client.config.region = Some(region.to_owned());
        client
    }

    /// The address of a page of the agent's web UI.
    pub fn page(&self, segments: &[&str], namespace: Option<&str>) -> Result<String> {
        if self.shown.starts_with("unix://") {
            return Err(Error::Address("is a socket, which a browser cannot reach".to_owned()));
        }
        if let Some(name) = misfit(segments) {
            return Err(Error::Name(name));
        }
        // Without any password.
        let mut url = parse_url(&self.shown)?;
        url.set_path(self.base.path());
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("ui").extend(segments);
        }
        if let Some(namespace) = namespace {
            url.query_pairs_mut().append_pair("namespace", namespace);
        }
        Ok(url.to_string())
    }

    /// Each segment is escaped, so a name cannot reach another endpoint, unless it is a [`misfit`].
    pub(crate) fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(segments);
        }
        let Config { namespace, region, stale, .. } = &self.config;
        let stale = stale.then(|| "true".to_owned());
        for (key, value) in [("namespace", namespace), ("region", region), ("stale", &stale)] {
            if let Some(value) = value {
                url.query_pairs_mut().append_pair(key, value);
            }
        }
        url
    }

    pub(crate) fn prepare(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.http.request(method, url);
        match &self.config.basic_auth {
            Some(auth) => {
                let (user, password) = auth.split_once(':').unwrap_or((auth, ""));
                request.basic_auth(user, Some(password))
            }
            None => request,
        }
    }

    pub(crate) fn failed(&self, error: reqwest::Error) -> Error {
        if herder_tls::is_not_tls(&error) {
            Error::NotHttps { address: self.shown.clone() }
        } else if let Some(cause) = herder_tls::explain(&error) {
            Error::Handshake { address: self.shown.clone(), cause }
        } else if error.is_connect() {
            Error::Unreachable { address: self.shown.clone(), cause: root_cause(error) }
        } else {
            self.broken(root_cause(error))
        }
    }

    pub(crate) fn broken(&self, cause: impl ToString) -> Error {
        Error::Broken { address: self.shown.clone(), cause: cause.to_string() }
    }

    pub(crate) fn malformed(&self, cause: impl ToString) -> Error {
        Error::Malformed { address: self.shown.clone(), cause: cause.to_string() }
    }

    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let late = |_| Error::Timeout { address: self.shown.clone(), limit };
        tokio::time::timeout(limit, work).await.map_err(late)?
    }
}

/// The first segment that a URL would not keep as it is, however it were escaped here.
pub(crate) fn misfit(segments: &[&str]) -> Option<String> {
    let is_lost = |name: &&str| matches!(*name, "." | "..") || name.contains(['\t', '\n', '\r']);
    segments.iter().copied().find(is_lost).map(str::to_owned)
}

fn token_header(token: Option<&str>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    if let Some(token) = token {
        let mut value = HeaderValue::from_str(token.trim()).map_err(|_| Error::Token)?;
        value.set_sensitive(true);
        headers.insert("X-Nomad-Token", value);
    }
    Ok(headers)
}

fn parse_url(address: &str) -> Result<Url> {
    let scheme = if address.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{address}"))
        .map_err(|error| Error::Address(format!("is not valid: {error}")))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        other => Err(Error::Address(format!("has the unknown scheme {other:?}"))),
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(address: &str) -> Result<Client> {
        Client::new(Config { address: Some(address.into()), ..Config::default() })
    }

    #[test]
    fn addresses_become_urls() {
        let cases = [
            ("http://a:4646", "http://a:4646/v1/jobs", "http://a:4646"),
            ("https://a:4646", "https://a:4646/v1/jobs", "https://a:4646"),
            ("a:4646/ ", "http://a:4646/v1/jobs", "http://a:4646"),
            ("http://me:secret@a/proxy/", "http://me:secret@a/proxy/v1/jobs", "http://a"),
            ("unix:///run/api.sock", "http://localhost/v1/jobs", "unix:///run/api.sock"),
        ];
        for (address, url, shown) in cases {
            let client = at(address).unwrap();
            assert_eq!((client.url(&["jobs"]).as_str(), client.shown.as_str()), (url, shown));
        }
        for address in ["ftp://a", "http://a:port", "http://"] {
            assert!(matches!(at(address), Err(Error::Address(_))), "{address}");
        }
    }

    #[test]
    fn names_stay_inside_their_segment() {
        let url = at("a").unwrap().in_namespace("x&y").url(&["job", "b/c?d#e"]);
        assert_eq!(url.as_str(), "http://a/v1/job/b%2Fc%3Fd%23e?namespace=x%26y");
    }
}
