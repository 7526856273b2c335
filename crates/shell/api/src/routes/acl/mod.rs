//! Tokens, policies and roles.

pub(crate) mod bindings;
pub(crate) mod import;
pub(crate) mod login;
pub(crate) mod methods;
pub(crate) mod policies;
pub(crate) mod roles;
pub(crate) mod tokens;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use herder_config::Config;

use crate::Api;
use crate::error::{Error, Result};

/// An agent's settings, for a route that there is only with ACLs on.
pub(crate) struct Enabled(pub Arc<Config>);

impl<S: Sync> FromRequestParts<S> for Enabled {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let config = parts.extensions.get::<Arc<Api>>().map(|api| api.config.clone());
        config.filter(|config| config.acl.enabled).map(Self).ok_or_else(|| {
            Error::bad_request("ACL support disabled; set `acl { enabled = true }` on every agent")
        })
    }
}
