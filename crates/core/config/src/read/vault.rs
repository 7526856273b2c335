//! The `vault` block, and the variables that stand in for its keys.

use herder_hcl::Diagnostic;
use herder_model::Duration;

use super::{Reader, split_port};
use crate::{Credential, Machine, Vault};

const DEFAULT_ADDRESS: &str = "https://vault.service.consul:8200";

/// `None` unless it is enabled.
pub(crate) fn vault(root: &Reader) -> Option<Vault> {
    let block = root.within("vault");
    block.get("enabled").filter(|&is_on: &bool| is_on)?;
    let address = block.get("address").unwrap_or_else(|| DEFAULT_ADDRESS.to_owned());
    if !is_address(&address) {
        // It is not quoted, since it may hold a password.
        let message = "vault.address: it must be http://HOST:PORT or https://HOST:PORT";
        block.within("address").report_secret(Diagnostic::error(message));
    }
    let trimmed = |key| block.get::<String>(key).map(|it| it.trim_matches('/').to_owned());
    let vault = Vault {
        address: address.trim_end_matches('/').to_owned(),
        namespace: trimmed("namespace").unwrap_or_default(),
        ca_file: block.get("ca_file"),
        ca_path: block.get("ca_path"),
        cert_file: block.get("cert_file"),
        key_file: block.get("key_file"),
        tls_server_name: block.get("tls_server_name"),
        tls_skip_verify: block.get("tls_skip_verify").unwrap_or_default(),
        token: block.get("token").map(Credential),
        create_from_role: block.get("create_from_role"),
        task_token_ttl: block.duration("task_token_ttl", Duration::from_hours(72)),
        allow_unauthenticated: block.get("allow_unauthenticated").unwrap_or(true),
        jwt_auth_backend_path: trimmed("jwt_auth_backend_path").unwrap_or("jwt-nomad".to_owned()),
    };
    if vault.cert_file.is_some() != vault.key_file.is_some() {
        block.error("cert_file", "it and `key_file` need each other; set both, or neither");
    }
    Some(vault)
}

/// A key outranks its variable.
pub(crate) fn vault_on(machine: &Machine, mut vault: Vault) -> Vault {
    let env = |name: &str| (machine.env)(name).filter(|value| !value.is_empty());
    vault.token = vault.token.or_else(|| env("VAULT_TOKEN").map(Credential));
    if vault.namespace.is_empty() {
        vault.namespace = env("VAULT_NAMESPACE").unwrap_or_default();
    }
    vault
}

/// A path may follow, for a Vault behind a proxy.
fn is_address(address: &str) -> bool {
    let rest = address.strip_prefix("https://").or(address.strip_prefix("http://"));
    let (rest, is_plain) =
        (rest.unwrap_or_default(), |c: char| c.is_ascii_alphanumeric() || ".-_:[]/".contains(c));
    let host = rest.split('/').next().unwrap_or_default();
    rest.chars().all(is_plain) && split_port(host).is_ok_and(|(name, _)| !name.is_empty())
}
