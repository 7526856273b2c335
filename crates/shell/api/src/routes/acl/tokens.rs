//! Tokens.

use std::io::ErrorKind;

use axum::extract::Path;
use axum::http::HeaderMap;
use herder_acl::{AccessorId, Rejected, Secret, Token, Who};
use herder_control::{Control, Refusal, RoleLink, TokenDraft};
use herder_model::{Revision, Time};
use herder_server::Server;
use herder_state::{Row, State, Topic};
use herder_wire as wire;

use super::Enabled;
use crate::access::Caller;
use crate::error::{Error, Result};
use crate::read::{INDEX, Read};
use crate::routes::id;
use crate::write::Write;

const RESET_FILE: &str = "acl-bootstrap-reset";
const WHAT: &str = "ACL token";

/// Without its secret.
pub(crate) fn stub(state: &State, row: &Row<Token>) -> wire::AclToken {
    let roles = row.roles.iter().filter_map(|id| state.role(*id));
    wire::AclToken {
        accessor_id: row.accessor.to_string(),
        secret_id: wire::SecretId::default(),
        name: row.name.clone(),
        kind: if row.is_management { "management" } else { "client" }.to_owned(),
        policies: row.policies.clone(),
        roles: roles
            .map(|role| wire::AclRoleLink { id: role.id.to_string(), name: role.name.clone() })
            .collect(),
        global: row.global,
        create_time: row.stamps.created_at.into(),
        expiration_time: row.expires.into(),
        expiration_ttl: wire::Lifetime(row.ttl),
        create_index: row.stamps.created.0,
        modify_index: row.stamps.modified.0,
    }
}

pub(crate) fn with_secret(state: &State, row: &Row<Token>) -> wire::AclToken {
    wire::AclToken { secret_id: wire::SecretId(row.secret.expose().to_owned()), ..stub(state, row) }
}

pub(crate) fn new_secret() -> Result<Secret> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(Error::failed)?;
    Ok(Secret::from_random(bytes))
}

/// Answers with the token that `request` has written.
pub(super) async fn commit(
    write: &Write,
    request: impl FnOnce(&mut Control, Time) -> Result<Row<Token>, Refusal> + Send + 'static,
) -> Result {
    let request = |control: &mut Control, now| {
        request(control, now).map(|token| with_secret(control.state(), &token))
    };
    let mut accessor = String::new();
    let view = |token: wire::AclToken, _| {
        accessor.clone_from(&token.accessor_id);
        token
    };
    let reply = write.commit(request, view).await?;
    Ok(crate::audit::wrote("", &accessor)(reply))
}

/// An error does not say what was found, which may be a secret.
pub(super) fn secret_body<T: serde::de::DeserializeOwned + Default>(
    write: &Write,
    key: &str,
) -> Result<T> {
    write.body().map_err(|_| {
        Error::bad_request(format_args!(
            "cannot read the request's body; write it like {{\"{key}\": \"…\"}}"
        ))
    })
}

pub(crate) async fn bootstrap(_: Enabled, write: Write) -> Result {
    let request: wire::AclBootstrapRequest = secret_body(&write, "BootstrapSecret")?;
    let secret = match request.bootstrap_secret.0.trim() {
        "" => new_secret()?,
        given => Secret::new(given),
    };
    let reset = reset_index(&write.server).await?;
    commit(&write, move |control, now| control.bootstrap_acl(secret, reset, now)).await
}

/// Whoever can write to the leader's disk may bootstrap again, once for each index.
async fn reset_index(server: &Server) -> Result<Option<Revision>> {
    let text = match tokio::fs::read_to_string(server.settings().data_dir.join(RESET_FILE)).await {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Error::failed(format_args!("cannot read {RESET_FILE}: {error}"))),
    };
    let index = text.trim_start_matches('\u{feff}').trim().parse();
    let invalid =
        |_| Error::bad_request(format_args!("{RESET_FILE} must hold only the reset index"));
    index.map(|index| Some(Revision(index))).map_err(invalid)
}

pub(crate) async fn list(_: Enabled, read: Read) -> Result {
    let (seen, only_global) = (read.at(Topic::Acl).await?, read.flag("global")?);
    let rows = seen.tokens().filter(|row| {
        (row.global || !only_global) && row.accessor.to_string().starts_with(read.prefix())
    });
    let by_id = only_global || !read.prefix().is_empty();
    let key =
        |row: &&Row<Token>| (if by_id { Revision(0) } else { row.stamps.created }, row.accessor);
    seen.list(rows, key, |row| Some(stub(&seen, row)))
}

fn own(caller: &Caller) -> Option<AccessorId> {
    match caller.grant()?.who {
        Who::Token { accessor, .. } => Some(accessor),
        Who::Anonymous | Who::Workload(_) => None,
    }
}

fn require_own(caller: &Caller) -> Result<AccessorId> {
    own(caller).ok_or_else(|| Error::denied("this needs an ACL token"))
}

pub(crate) async fn one(_: Enabled, read: Read, Path(text): Path<String>) -> Result {
    let (seen, id) = (read.at(Topic::Acl).await?, text.parse().ok());
    if !read.caller().is_management() && own(read.caller()).is_none_or(|own| Some(own) != id) {
        return Err(Error::denied("this needs a management token, or the token itself"));
    }
    seen.found(WHAT, id.and_then(|id| seen.token(id)).map(|row| with_secret(&seen, row)))
}

pub(crate) async fn itself(_: Enabled, read: Read) -> Result {
    let seen = read.at(Topic::Acl).await?;
    seen.found(WHAT, seen.token(require_own(read.caller())?).map(|row| with_secret(&seen, row)))
}

/// What a client needs to know to judge the token's requests itself.
pub(crate) async fn grant(headers: HeaderMap, read: Read) -> Result {
    let seen = read.at(Topic::Acl).await?;
    match read.caller().grant() {
        Some(grant) => seen.reply(grant),
        None => seen.reply(&crate::access::presented(&read.server, &headers).await?),
    }
}

pub(super) fn draft(given: &wire::AclToken) -> Result<TokenDraft> {
    let link = |link: &wire::AclRoleLink| match link.id.as_str() {
        "" => Ok(RoleLink::Name(link.name.clone())),
        id => id
            .parse()
            .map(RoleLink::Id)
            .map_err(|_| Error::bad_request("a role's `ID` must be a UUID")),
    };
    Ok(TokenDraft {
        is_management: match given.kind.as_str() {
            "client" => false,
            "management" => true,
            _ => return Err(Error::bad_request("a token's `Type` must be client or management")),
        },
        name: given.name.clone(),
        policies: given.policies.clone(),
        roles: given.roles.iter().map(link).collect::<Result<_>>()?,
        global: given.global,
        expires: given.expiration_time.get(),
        ttl: given.expiration_ttl.0,
    })
}

pub(crate) async fn put(
    Enabled(config): Enabled,
    in_path: Option<Path<String>>,
    write: Write,
) -> Result {
    let given: wire::AclToken = write.body()?;
    let draft = draft(&given)?;
    // Neither is quoted, in case it is a secret that was given by mistake.
    let accessor = match in_path {
        Some(Path(text)) if given.accessor_id.is_empty() || given.accessor_id == text => text,
        Some(_) => return Err(Error::bad_request("the body's `AccessorID` is not the path's")),
        None => given.accessor_id,
    };
    if accessor.is_empty() {
        let (secret, lifetimes) = (new_secret()?, config.acl.token_lifetimes.clone());
        return commit(&write, |control, now| control.create_token(draft, secret, lifetimes, now))
            .await;
    }
    let accessor = id(WHAT, &accessor)?;
    commit(&write, move |control, now| control.update_token(accessor, draft, now)).await
}

pub(crate) async fn delete(_: Enabled, Path(text): Path<String>, write: Write) -> Result {
    let accessor = id(WHAT, &text)?;
    write.commit_quietly(move |control, now| control.remove_token(accessor, now)).await
}

pub(crate) async fn one_time(_: Enabled, write: Write) -> Result {
    let (accessor, secret) = (require_own(&write.caller)?, new_secret()?);
    let one_time_secret_id = wire::SecretId(secret.expose().to_owned());
    let view = |made: herder_acl::OneTimeToken, Revision(index)| wire::OneTimeTokenResponse {
        one_time_token: wire::OneTimeToken {
            one_time_secret_id,
            accessor_id: accessor.to_string(),
            expires_at: made.expires.into(),
            create_index: index,
            modify_index: index,
        },
        index,
    };
    write.commit(move |control, now| control.put_one_time_token(accessor, &secret, now), view).await
}

pub(crate) async fn exchange(_: Enabled, write: Write) -> Result {
    let request: wire::OneTimeTokenExchangeRequest = secret_body(&write, "OneTimeSecretID")?;
    let secret = Secret::new(request.one_time_secret_id.0);
    let exchange = move |control: &mut Control, now| {
        let token = control.exchange_one_time_token(&secret, now)?;
        Some(with_secret(control.state(), &token))
    };
    let (token, Revision(index)) = write.server.write(exchange).await?;
    let token = token.ok_or(Rejected::Unknown)?;
    let mut reply = write.json(&wire::OneTimeTokenExchangeResponse { token, index })?;
    reply.headers_mut().insert(INDEX, index.into());
    Ok(reply)
}
