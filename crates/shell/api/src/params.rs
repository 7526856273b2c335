//! A request's query string.

use std::fmt::Display;
use std::str::FromStr;

use axum::body::Bytes;
use axum::http::{HeaderValue, Uri, header};
use axum::response::Response;
use herder_model::{JobKey, Namespace};
use serde::Serialize;

use crate::error::{Error, Result};

pub(crate) const ALL_NAMESPACES: &str = "*";
const USUAL_REPLY_BYTES: usize = 4 << 10;

pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub(crate) fn of(uri: &Uri) -> Self {
        Self(
            form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
        )
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| key != name);
    }

    fn raw(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Every value of a parameter that may be repeated.
    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// An empty value counts as none.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let invalid =
            |cause| Error::bad_request(format_args!("invalid `{name}` parameter: {cause}"));
        self.text(name).map(|value| value.parse().map_err(invalid)).transpose()
    }

    /// `?name` alone is true.
    pub(crate) fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        match self.raw(name).map(str::to_ascii_lowercase).as_deref() {
            None => Ok(default),
            Some("" | "1" | "t" | "true") => Ok(true),
            Some("0" | "f" | "false") => Ok(false),
            Some(_) => Err(Error::bad_request(format_args!("`{name}` must be true or false"))),
        }
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool> {
        self.flag_or(name, false)
    }

    pub(crate) fn prefix(&self) -> &str {
        self.text("prefix").unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> &str {
        self.text("namespace").unwrap_or(Namespace::DEFAULT)
    }

    /// `None` for all of them.
    pub(crate) fn only_namespace(&self) -> Option<&str> {
        Some(self.namespace()).filter(|name| *name != ALL_NAMESPACES)
    }

    pub(crate) fn job(&self, id: String) -> JobKey {
        JobKey::new(self.namespace(), id)
    }

    /// `value` as the reply's body, indented if `?pretty` asks for that.
    pub(crate) fn json(&self, value: &impl Serialize) -> Result<Response> {
        let mut body = Vec::with_capacity(USUAL_REPLY_BYTES);
        let written = match self.flag("pretty")? {
            true => serde_json::to_writer_pretty(&mut body, value).map(|()| body.push(b'\n')),
            false => serde_json::to_writer(&mut body, value),
        };
        written.map_err(Error::failed)?;
        let mut reply = Response::new(Bytes::from(body).into());
        let kind = const { HeaderValue::from_static("application/json") };
        reply.headers_mut().insert(header::CONTENT_TYPE, kind);
        Ok(reply)
    }
}

impl<S: Sync> axum::extract::FromRequestParts<S> for Params {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(
        parts: &mut axum::http::request::Parts,
        _: &S,
    ) -> Result<Self, Self::Rejection> {
        Ok(Self::of(&parts.uri))
    }
}
