//! Downloads over HTTP and HTTPS.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use herder_config::Artifacts;
use herder_model::Progress;
use herder_tls::root_cause;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Response, Url, redirect};
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::error::{Cap, Doing};
use crate::source::shown;
use crate::stage::{Fetched, Stage};
use crate::{Error, Result, blocking};

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
const SILENCE_LIMIT: Duration = Duration::from_mins(5);
const MAX_REDIRECTS: usize = 10;
/// For a list of checksums, or a page of a bucket's keys.
const MAX_TEXT: usize = 4 << 20;
const BUFFER: usize = 256 << 10;

pub struct Http<'a> {
    client: Client,
    pub limits: &'a Artifacts,
    progress: &'a (dyn Fn(Progress) + Send + Sync),
    /// The bytes of all files so far.
    saved: AtomicU64,
}

impl<'a> Http<'a> {
    pub async fn new(
        limits: &'a Artifacts,
        insecure: bool,
        progress: &'a (dyn Fn(Progress) + Send + Sync),
    ) -> Result<Self> {
        let names = &limits.set_environment_variables;
        let proxied = names.iter().any(|name| name.to_uppercase().ends_with("_PROXY"));
        let client =
            blocking(move || client(proxied, insecure).doing("cannot prepare for HTTPS")).await?;
        Ok(Self { client, limits, progress, saved: AtomicU64::new(0) })
    }

    pub async fn artifact(
        &self,
        url: &Url,
        given: &BTreeMap<String, String>,
        stage: &Stage,
    ) -> Result<Fetched> {
        let response = self.get(url, headers(given)?).await?;
        self.save(response, stage.create_download()?, None).await.map(|()| Fetched::File)
    }

    /// Follows redirects. The headers, and the URL's user and password, go only to the first host.
    pub async fn get(&self, first: &Url, headers: HeaderMap) -> Result<Response> {
        let mut url = first.clone();
        let failed = |cause: String| Error::Transfer { url: shown(first), cause };
        for _ in 0..=MAX_REDIRECTS {
            let is_upgrade = url.scheme() == "https"
                && (url.host(), url.port(), first.port()) == (first.host(), None, None);
            let request = match url.origin() == first.origin() || is_upgrade {
                true => self.client.get(with_login(url.clone(), first)).headers(headers.clone()),
                false => self.client.get(url.clone()),
            };
            let response = request.send().await.map_err(|error| failed(root_cause(error)))?;
            let location = response.headers().get(LOCATION).and_then(|to| to.to_str().ok());
            url = match (response.status(), location) {
                (status, _) if status.is_success() => return Ok(response),
                (status, Some(location)) if status.is_redirection() => url
                    .join(location)
                    .ok()
                    .filter(|next| matches!(next.scheme(), "http" | "https"))
                    .ok_or_else(|| failed("it redirects to no http or https URL".to_owned()))?,
                (status, _) => return Err(Error::Status { url: shown(first), status }),
            };
        }
        Err(failed(format!("it redirects over {MAX_REDIRECTS} times, the limit")))
    }

    /// `total` is the size of the whole artifact, if that is more than this file.
    pub async fn save(&self, mut response: Response, file: File, total: Option<u64>) -> Result<()> {
        let cap = Cap { limit: self.limits.http_max_size, unit: "bytes", setting: "http_max_size" };
        let total = total.or(response.content_length()).unwrap_or(0);
        cap.check(total)?;
        let mut file = BufWriter::with_capacity(BUFFER, tokio::fs::File::from_std(file));
        while let Some(chunk) = next(&mut response).await? {
            let length = chunk.as_ref().len() as u64;
            let done = self.saved.fetch_add(length, Ordering::Relaxed) + length;
            cap.check(done)?;
            file.write_all(chunk.as_ref()).await.doing("cannot save the download")?;
            (self.progress)(Progress { done, total });
        }
        file.flush().await.doing("cannot save the download")
    }
}

fn client(proxied: bool, insecure: bool) -> std::io::Result<Client> {
    let builder = match insecure {
        true => {
            let tls = herder_tls::Client { skip_verify: true, ..Default::default() };
            tls.http().map_err(std::io::Error::other)?
        }
        false => herder_tls::https_client(),
    };
    let builder = builder
        .user_agent(concat!("herder/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_LIMIT)
        .read_timeout(SILENCE_LIMIT)
        .redirect(redirect::Policy::none());
    if proxied { builder } else { builder.no_proxy() }.build().map_err(std::io::Error::other)
}

pub fn headers(given: &BTreeMap<String, String>) -> Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        parsed.ok_or_else(|| Error::Invalid(format!("the header {name:?} cannot be sent in HTTP")))
    };
    given.iter().map(header).collect()
}

fn with_login(mut url: Url, from: &Url) -> Url {
    if url.username().is_empty() && url.password().is_none() {
        // These fail only for a URL without a host.
        let _ = (url.set_username(from.username()), url.set_password(from.password()));
    }
    url
}

pub async fn text(mut response: Response) -> Result<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = next(&mut response).await? {
        bytes.extend(chunk.as_ref());
        if bytes.len() > MAX_TEXT {
            let cause = format!("the reply is over the limit of {MAX_TEXT} bytes");
            return Err(Error::Transfer { url: shown(response.url()), cause });
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn next(response: &mut Response) -> Result<Option<impl AsRef<[u8]> + use<>>> {
    let chunk = response.chunk().await;
    chunk.map_err(|error| Error::Transfer { url: shown(response.url()), cause: root_cause(error) })
}
