//! Requests that have a body, or change the state.

use std::ops::Deref;

use axum::extract::{FromRequest, Request};
use axum::response::IntoResponse;
use herder_control::{Control, Refusal};
use herder_model::{JobKey, Revision, Time};
use herder_server::Server;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::access::Caller;
use crate::body::{Sent, parse_body};
use crate::error::{Error, Result};
use crate::params::Params;
use crate::read::INDEX;

pub(crate) struct Write {
    pub server: Server,
    pub caller: Caller,
    params: Params,
    body: Sent,
}

impl FromRequest<Server> for Write {
    type Rejection = Error;

    async fn from_request(request: Request, server: &Server) -> Result<Self> {
        let params = Params::of(request.uri());
        let caller = Caller::of(request.extensions())?;
        let body = Sent::read(request.into_body()).await?;
        Ok(Self { server: server.clone(), caller, params, body })
    }
}

impl Deref for Write {
    type Target = Params;

    fn deref(&self) -> &Params {
        &self.params
    }
}

impl Write {
    pub(crate) fn body<T: DeserializeOwned + Default>(&self) -> Result<T> {
        parse_body(&self.body)
    }

    /// The body, unless it sets one of these fields of newer Nomads. Each is a path of keys, with
    /// the values that ask for nothing.
    pub(crate) fn body_refusing<T: DeserializeOwned + Default>(
        &self,
        fields: &[(&[&str], &[Value])],
    ) -> Result<T> {
        let body: Value = self.body()?;
        if let Some((path, _)) = fields.iter().find(|(path, usual)| sets(&body, path, usual)) {
            let name = path.last().copied().unwrap_or_default();
            return Err(Error::bad_request(format_args!(
                "herder does not implement `{name}`; leave it out"
            )));
        }
        // Only the text can say at which line a mistake is.
        T::deserialize(&body).or_else(|_| self.body())
    }

    pub(crate) fn body_len(&self) -> usize {
        self.body.len()
    }

    /// Gives back the body's room, so that none is held while waiting for more.
    pub(crate) fn into_params(self) -> Params {
        self.params
    }

    pub(crate) async fn make_room_for_hcl(&mut self) -> Result<()> {
        self.body.make_room_for_hcl().await
    }

    /// An error gives only the place, since the cause would quote what may be a secret.
    pub(crate) fn variable(&self) -> Result<herder_wire::Variable> {
        serde_json::from_slice(&self.body).map_err(|cause| {
            Error::bad_request(format_args!(
                "cannot read the request's body at line {} column {}; write it like {{\"Items\": {{\"key\": \"text\"}}}}",
                cause.line(),
                cause.column()
            ))
        })
    }

    /// The job of a request that may name its namespace in the body, if the caller may touch it.
    pub(crate) fn job_or_in(&self, id: String, namespace: &str) -> Result<JobKey> {
        let key = match self.text("namespace") {
            None if !namespace.is_empty() => JobKey::new(namespace, id),
            _ => self.job(id),
        };
        self.caller.require_in(&key.namespace).map(|()| key)
    }

    /// For a write whose reply has no body.
    pub(crate) async fn commit_quietly(
        &self,
        request: impl FnOnce(&mut Control, Time) -> Result<(), Refusal> + Send + 'static,
    ) -> Result {
        let (result, index) = self.server.write(request).await?;
        result?;
        Ok([(INDEX, index.0)].into_response())
    }

    /// Runs `request` on the leader and, once that has been committed, answers with `view` of it.
    pub(crate) async fn commit<T: Send + 'static, V: Serialize>(
        &self,
        request: impl FnOnce(&mut Control, Time) -> Result<T, Refusal> + Send + 'static,
        view: impl FnOnce(T, Revision) -> V,
    ) -> Result {
        let is_management = self.caller.is_checked() && self.caller.is_management();
        let request = move |control: &mut Control, now| {
            control.on_behalf(is_management, |control| request(control, now))
        };
        let (result, index) = self.server.write(request).await?;
        let mut reply = self.json(&view(result?, index))?;
        reply.headers_mut().insert(INDEX, index.0.into());
        Ok(reply)
    }
}

/// A key may be in any case, as it may for the fields that are read.
fn sets(value: &Value, path: &[&str], usual: &[Value]) -> bool {
    let Some((first, rest)) = path.split_first() else {
        let unset = [Value::Null, false.into(), "".into(), 0.into()];
        return !unset.contains(value) && !usual.contains(value);
    };
    let mut entries = value.as_object().into_iter().flatten();
    entries.any(|(key, inner)| key.eq_ignore_ascii_case(first) && sets(inner, rest, usual))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_field_is_set_in_any_case_unless_it_asks_for_nothing() {
        let cases = [
            (json!({"Config": {"Mode": "new"}}), true),
            (json!({"config": {"Mode": false, "MODE": true}}), true),
            (json!({"Config": {"Mode": "usual"}}), false),
            (json!({"Config": {"Mode": null}}), false),
            (json!({"Mode": "new", "Config": 1}), false),
        ];
        for (body, want) in cases {
            assert_eq!(super::sets(&body, &["Config", "Mode"], &["usual".into()]), want, "{body}");
        }
    }
}
