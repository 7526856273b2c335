//! Exchanging an outside provider's word for a token.
//!
//! The servers keep nothing between the two steps of an OIDC login, so any leader can complete one.
//! The nonce ties them together, and it is for the user's program to check the state.

use std::sync::Arc;

use axum::Extension;
use axum::http::StatusCode;
use herder_acl::{AuthMethod, MethodKind};
use herder_control::{Control, Refusal, RoleLink, TokenDraft};
use herder_identity::Claims;
use herder_identity::binding::{Bindings, Mapped};
use herder_oidc::Callback;
use herder_wire as wire;

use super::{Enabled, tokens};
use crate::Api;
use crate::error::{Error, Result};
use crate::write::Write;

const LONGEST_FIELD: usize = 8192;

impl From<herder_oidc::Error> for Error {
    fn from(why: herder_oidc::Error) -> Self {
        use herder_oidc::Error::*;
        let status = match why {
            Invalid(_) | Refused(_) => StatusCode::UNAUTHORIZED,
            Redirect => StatusCode::BAD_REQUEST,
            Provider { .. } | Slow => StatusCode::BAD_GATEWAY,
            Busy => StatusCode::TOO_MANY_REQUESTS,
        };
        Self::new(status, why)
    }
}

fn require(fields: &[(&str, &str)]) -> Result<()> {
    fields.iter().try_for_each(|(name, text)| match text.len() {
        0 => Err(Error::bad_request(format_args!("`{name}` is missing"))),
        1..=LONGEST_FIELD => Ok(()),
        _ => Err(Error::bad_request(format_args!(
            "`{name}` is over the limit of {LONGEST_FIELD} bytes"
        ))),
    })
}

async fn method(write: &Write, name: &str, kind: MethodKind) -> Result<Arc<AuthMethod>> {
    require(&[("AuthMethodName", name)])?;
    write.server.catch_up().await?;
    let found = write.server.state().auth_method(name).map(|row| row.value.clone());
    let method = found.ok_or_else(|| {
        let hint = "see `herder acl auth-method list`";
        Error::bad_request(format_args!("auth-method \"{name:.128}\" not found; {hint}"))
    })?;
    match method.kind == kind {
        true => Ok(method),
        false => Err(Error::bad_request(format_args!(
            "auth-method {name:?} is of type {}, and this route is for {}",
            method.kind.name(),
            kind.name()
        ))),
    }
}

pub(crate) async fn with_jwt(
    _: Enabled,
    Extension(api): Extension<Arc<Api>>,
    write: Write,
) -> Result {
    let request: wire::AclLoginRequest = tokens::secret_body(&write, "LoginToken")?;
    let method = method(&write, &request.auth_method_name, MethodKind::Jwt).await?;
    let token = request.login_token.0;
    if token.is_empty() {
        return Err(Error::bad_request("`LoginToken` is missing"));
    }
    let claims = api.providers.with(&method, |it| async move { it.verify(&token).await }).await?;
    admit(&write, method, claims).await
}

pub(crate) async fn auth_url(
    _: Enabled,
    Extension(api): Extension<Arc<Api>>,
    write: Write,
) -> Result {
    let wire::AclOidcRequest { auth_method_name, redirect_uri, client_nonce, .. } = write.body()?;
    require(&[("RedirectURI", &redirect_uri), ("ClientNonce", &client_nonce)])?;
    let method = method(&write, &auth_method_name, MethodKind::Oidc).await?;
    let state = format!("st_{}", tokens::new_secret()?.expose());
    let auth_url = api
        .providers
        .with(&method, |it| async move { it.auth_url(&redirect_uri, &client_nonce, &state).await })
        .await?;
    write.json(&wire::AclOidcAuthUrl { auth_url })
}

pub(crate) async fn complete(
    _: Enabled,
    Extension(api): Extension<Arc<Api>>,
    write: Write,
) -> Result {
    let wire::AclOidcRequest { auth_method_name, redirect_uri, client_nonce, state, code } =
        tokens::secret_body(&write, "Code")?;
    require(&[("RedirectURI", &redirect_uri), ("ClientNonce", &client_nonce)])?;
    require(&[("State", &state), ("Code", &code.0)])?;
    let method = method(&write, &auth_method_name, MethodKind::Oidc).await?;
    let callback = Callback { code: code.0, redirect_uri, nonce: client_nonce };
    let claims =
        api.providers.with(&method, |it| async move { it.complete(&callback).await }).await?;
    admit(&write, method, claims).await
}

async fn admit(write: &Write, method: Arc<AuthMethod>, claims: Claims) -> Result {
    let mapped = Mapped::new(&method.config, claims).map_err(herder_oidc::Error::from)?;
    let bind = || Bindings::of(&write.server.state(), &method.name, &mapped);
    let Bindings { is_management, roles, policies } = tokio::task::block_in_place(bind)
        .ok_or_else(|| {
            let hint = "an operator can see them with `herder acl binding-rule list`";
            Error::bad_request(format_args!("no role or policy bindings matched; {hint}"))
        })?;
    let (ttl, secret) = (method.token_ttl, tokens::new_secret()?);
    let draft = TokenDraft {
        name: format!("{}-{}", method.kind.name(), method.name),
        is_management,
        policies: policies.into_iter().collect(),
        roles: roles.into_iter().map(RoleLink::Id).collect(),
        global: method.global,
        expires: None,
        ttl: Some(ttl),
    };
    let create = move |control: &mut Control, now| {
        // The provider may have taken a while.
        if control.state().auth_method(&method.name).is_none_or(|row| row.value != method) {
            return Err(Refusal::Invalid("the auth method has just changed; log in again".into()));
        }
        control.create_token(draft, secret, ttl..=ttl, now)
    };
    tokens::commit(write, create).await
}
