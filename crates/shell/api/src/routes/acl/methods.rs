//! Auth methods. Only a management token sees one's settings, and with them its client's secret.

use axum::extract::Path;
use herder_acl::{AuthConfig, AuthMethod, MethodKind, Secret};
use herder_identity::login;
use herder_model::Duration;
use herder_state::{Row, Topic};
use herder_wire as wire;

use super::Enabled;
use crate::error::{Error, Result};
use crate::read::Read;
use crate::routes::name_in;
use crate::write::Write;

const WHAT: &str = "ACL auth method";
const TOKEN_NAME: &str = "${auth_method_type}-${auth_method_name}";
const LARGEST_KB: usize = 256;

fn view(row: &Row<AuthMethod>) -> wire::AclAuthMethod {
    let (config, length) = (row.config.clone(), |it: Duration| wire::Lifetime(Some(it)));
    let secret = config.client_secret.as_ref().map_or("", Secret::expose);
    wire::AclAuthMethod {
        name: row.name.clone(),
        kind: row.kind.name().to_owned(),
        token_locality: if row.global { "global" } else { "local" }.to_owned(),
        max_token_ttl: length(row.token_ttl),
        default: row.is_default,
        config: Some(wire::AclAuthMethodConfig {
            jwt_validation_pub_keys: config.public_keys,
            jwks_url: config.jwks_url,
            oidc_discovery_url: config.discovery_url,
            oidc_client_id: config.client_id,
            oidc_client_secret: wire::SecretId(secret.to_owned()),
            oidc_scopes: config.scopes,
            bound_audiences: config.audiences,
            bound_issuer: config.issuers,
            allowed_redirect_uris: config.redirect_uris,
            discovery_ca_pem: config.discovery_cas,
            jwks_ca_cert: config.jwks_ca,
            signing_algs: config.algorithms,
            expiration_leeway: length(config.expiration_leeway),
            not_before_leeway: length(config.not_before_leeway),
            clock_skew_leeway: length(config.clock_skew_leeway),
            claim_mappings: config.claims,
            list_claim_mappings: config.list_claims,
        }),
        create_time: row.stamps.created_at.into(),
        modify_time: row.stamps.modified_at.into(),
        create_index: row.stamps.created.0,
        modify_index: row.stamps.modified.0,
    }
}

/// Terraform's provider sees a change in every plan unless it reads how tokens are named.
#[derive(serde::Serialize)]
#[serde(rename_all = "PascalCase")]
struct WithNaming {
    #[serde(flatten)]
    method: wire::AclAuthMethod,
    token_name_format: &'static str,
}

fn with_naming(row: &Row<AuthMethod>) -> WithNaming {
    WithNaming { method: view(row), token_name_format: TOKEN_NAME }
}

pub(crate) fn without_secret(row: &Row<AuthMethod>) -> wire::AclAuthMethod {
    let mut method = view(row);
    method.config.iter_mut().for_each(|config| config.oidc_client_secret.0.clear());
    method
}

fn config(given: wire::AclAuthMethodConfig) -> Result<AuthConfig, String> {
    if serde_json::to_vec(&given).is_ok_and(|json| json.len() > LARGEST_KB << 10) {
        return Err(format!("the Config is over the limit of {LARGEST_KB} KB"));
    }
    let authorities = given.discovery_ca_pem.iter().map(|pem| ("DiscoveryCaPem", pem));
    for (field, pem) in authorities.chain([("JWKSCACert", &given.jwks_ca_cert)]) {
        if !pem.is_empty() {
            herder_oidc::check_certificates(pem).map_err(|why| format!("{field}: {why}"))?;
        }
    }
    Ok(AuthConfig {
        public_keys: given.jwt_validation_pub_keys,
        jwks_url: given.jwks_url,
        jwks_ca: given.jwks_ca_cert,
        discovery_url: given.oidc_discovery_url,
        discovery_cas: given.discovery_ca_pem,
        client_id: given.oidc_client_id,
        client_secret: Some(given.oidc_client_secret.0)
            .filter(|it| !it.is_empty())
            .map(Secret::new),
        scopes: given.oidc_scopes,
        redirect_uris: given.allowed_redirect_uris,
        audiences: given.bound_audiences,
        issuers: given.bound_issuer,
        algorithms: given.signing_algs,
        expiration_leeway: given.expiration_leeway.0.unwrap_or_default(),
        not_before_leeway: given.not_before_leeway.0.unwrap_or_default(),
        clock_skew_leeway: given.clock_skew_leeway.0.unwrap_or_default(),
        claims: given.claim_mappings,
        list_claims: given.list_claim_mappings,
    })
}

/// What `given` leaves out is taken from the `old` one.
fn merged(given: wire::AclAuthMethod, old: Option<&AuthMethod>) -> Result<AuthMethod, String> {
    let kind = match &*given.kind {
        "" => old.map(|old| old.kind),
        name => MethodKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name)),
    };
    let global = match &*given.token_locality {
        "" => old.map(|old| old.global),
        name => ["local", "global"].contains(&name).then_some(name == "global"),
    };
    let token_ttl = given.max_token_ttl.0.or(old.map(|old| old.token_ttl));
    let config = given.config.map(config).transpose()?.or(old.map(|old| old.config.clone()));
    let method = AuthMethod {
        name: given.name,
        kind: kind.ok_or("the Type must be OIDC or JWT")?,
        global: global.ok_or("the TokenLocality must be local or global")?,
        token_ttl: token_ttl.ok_or("MaxTokenTTL is missing; set it to a length such as \"1h\"")?,
        is_default: given.default,
        config: config.unwrap_or_default(),
    };
    login::check(method.kind, &method.config).map(|()| method)
}

pub(crate) async fn list(_: Enabled, read: Read) -> Result {
    let seen = read.at(Topic::Acl).await?;
    let stub = |row: &&Row<AuthMethod>| {
        Some(wire::AclAuthMethodStub {
            name: row.name.clone(),
            kind: row.kind.name().to_owned(),
            default: row.is_default,
            create_index: row.stamps.created.0,
            modify_index: row.stamps.modified.0,
        })
    };
    let rows = seen.auth_methods().filter(|row| row.name.starts_with(read.prefix()));
    seen.list(rows, |row| row.name.clone(), stub)
}

pub(crate) async fn one(_: Enabled, read: Read, Path(name): Path<String>) -> Result {
    let seen = read.at(Topic::Acl).await?;
    seen.found(WHAT, seen.auth_method(&name).map(with_naming))
}

pub(crate) async fn put(
    Enabled(config): Enabled,
    in_path: Option<Path<String>>,
    write: Write,
) -> Result {
    let mut given: wire::AclAuthMethod = write.body_refusing(&[
        (&["TokenNameFormat"], &[TOKEN_NAME.into()]),
        (&["Config", "OIDCEnablePKCE"], &[]),
        (&["Config", "OIDCClientAssertion"], &[]),
        (&["Config", "OIDCDisableUserInfo"], &[]),
        (&["Config", "VerboseLogging"], &[]),
    ])?;
    given.name = name_in(in_path, given.name)?;
    let old = write.server.state().auth_method(&given.name).map(|row| row.value.clone());
    let method = merged(given, old.as_deref()).map_err(Error::bad_request)?;
    let lifetimes = &config.acl.token_lifetimes;
    if !lifetimes.contains(&method.token_ttl) {
        return Err(Error::bad_request(format_args!(
            "MaxTokenTTL must be from {} to {}; see `token_min_expiration_ttl` and `token_max_expiration_ttl`",
            lifetimes.start(),
            lifetimes.end()
        )));
    }
    write
        .commit(|control, now| control.put_auth_method(method, now), |row, _| with_naming(&row))
        .await
}

pub(crate) async fn delete(_: Enabled, Path(name): Path<String>, write: Write) -> Result {
    write.commit_quietly(|control, now| control.remove_auth_method(name, now)).await
}
