//! One call to the API.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::client::misfit;
use crate::{Client, Error, Result};

/// How long an agent may take, beyond the time for which it was asked to block.
pub(crate) const ANSWER_LIMIT: Duration = Duration::from_secs(60);

/// A proxy's error can be a whole page.
const LONGEST_MESSAGE: usize = 16 * 1024;

/// A call whose reply is a `T`.
#[must_use = "a request does nothing until it is awaited"]
pub struct Request<T> {
    pub(crate) client: Client,
    method: Method,
    url: Url,
    /// A name that `url` has lost, so that the call must not be made.
    misfit: Option<String>,
    body: Option<Arc<[u8]>>,
    blocks_for: Duration,
    reply: PhantomData<fn() -> T>,
}

#[derive(Debug)]
pub struct Reply<T> {
    pub value: T,
    /// What to give [`Request::after`] to wait for a change; 0 if the endpoint cannot block.
    pub index: u64,
    /// Where the next page starts, if there is one.
    pub next_token: Option<String>,
}

impl Client {
    /// A call to `/v1/` followed by `path`, for endpoints that have no method of their own.
    pub fn get<T>(&self, path: &[&str]) -> Request<T> {
        self.request(Method::GET, path, None)
    }

    pub fn delete<T>(&self, path: &[&str]) -> Request<T> {
        self.request(Method::DELETE, path, None)
    }

    pub fn put<T>(&self, path: &[&str], body: &impl Serialize) -> Result<Request<T>> {
        self.write(Method::PUT, path, body)
    }

    pub(crate) fn write<T>(
        &self,
        method: Method,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<Request<T>> {
        let body = serde_json::to_vec(body).map_err(Error::Encode)?;
        Ok(self.request(method, path, Some(body.into())))
    }

    /// A PUT with no body.
    pub(crate) fn trigger<T>(&self, path: &[&str]) -> Request<T> {
        self.request(Method::PUT, path, None)
    }

    fn request<T>(&self, method: Method, path: &[&str], body: Option<Arc<[u8]>>) -> Request<T> {
        let (client, url, misfit) = (self.clone(), self.url(path), misfit(path));
        Request {
            client,
            method,
            url,
            misfit,
            body,
            blocks_for: Duration::ZERO,
            reply: PhantomData,
        }
    }

    /// Returns when the reply's head has come, and turns a status of failure into an error.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let mut response = request.send().await.map_err(|error| self.failed(error))?;
        let status = response.status();
        if status.is_success() || status.is_informational() {
            return Ok(response);
        }
        let mut body = Vec::new();
        while body.len() < LONGEST_MESSAGE
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        let message = match String::from_utf8_lossy(&body).trim() {
            "" => status.canonical_reason().unwrap_or("the agent gave no reason").to_owned(),
            text => text.to_owned(),
        };
        Err(Error::Refused { status: status.as_u16(), message })
    }
}

impl<T> Request<T> {
    pub fn param(mut self, key: &str, value: impl ToString) -> Self {
        self.url.query_pairs_mut().append_pair(key, &value.to_string());
        self
    }

    pub fn param_if(self, key: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.param(key, value),
            None => self,
        }
    }

    /// Makes this a blocking query: it is answered once the index passes `index`, or after `wait`.
    pub fn after(mut self, index: u64, wait: Duration) -> Self {
        self.blocks_for = wait;
        self.param("index", index).param("wait", format!("{}ms", wait.as_millis()))
    }

    /// Gives the agent this much more time to answer.
    pub(crate) fn slow(self, extra: Duration) -> Self {
        Self { blocks_for: extra, ..self }
    }

    /// The same call with its reply read as a `U`, such as `serde_json::Value` to keep every field.
    pub fn read_as<U>(&self) -> Request<U> {
        Request {
            client: self.client.clone(),
            method: self.method.clone(),
            url: self.url.clone(),
            misfit: self.misfit.clone(),
            body: self.body.clone(),
            blocks_for: self.blocks_for,
            reply: PhantomData,
        }
    }

    pub(crate) fn prepare(&self) -> Result<RequestBuilder> {
        if let Some(name) = &self.misfit {
            return Err(Error::Name(name.clone()));
        }
        let request = self.client.prepare(self.method.clone(), self.url.clone());
        Ok(match &self.body {
            Some(body) => request.header(CONTENT_TYPE, "application/json").body(body.to_vec()),
            None => request,
        })
    }

    /// For replies that have no end in time.
    pub(crate) async fn open(&self) -> Result<Response> {
        self.client.within(ANSWER_LIMIT, self.client.send(self.prepare()?)).await
    }
}

impl Request<()> {
    /// For replies that say nothing beyond their status, and may be empty.
    pub async fn done(self) -> Result<()> {
        self.open().await.map(drop)
    }
}

impl<T: DeserializeOwned> Request<T> {
    /// Like awaiting the request, but with what the reply's headers say.
    pub async fn reply(self) -> Result<Reply<T>> {
        let client = &self.client;
        let exchange = async {
            let response = client.send(self.prepare()?).await?;
            let header = |name| response.headers().get(name)?.to_str().ok();
            let index = header("X-Nomad-Index").and_then(|text| text.parse().ok()).unwrap_or(0);
            let next_token =
                header("X-Nomad-NextToken").filter(|token| !token.is_empty()).map(str::to_owned);
            let body = response.bytes().await.map_err(|error| client.failed(error))?;
            let value = serde_json::from_slice(&body).map_err(|error| client.malformed(error))?;
            Ok(Reply { value, index, next_token })
        };
        client.within(ANSWER_LIMIT + self.blocks_for, exchange).await
    }
}

impl<T: DeserializeOwned + 'static> IntoFuture for Request<T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'static, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { Ok(self.reply().await?.value) })
    }
}
