//! The `consul` block, and the variables of Consul's own command that stand in for its keys.

use std::path::PathBuf;

use herder_hcl::Diagnostic;
use herder_model::Duration;

use super::builtin::{builtin, builtin_on};
use super::{Reader, with_port};
use crate::{Advertising, Consul, ConsulAddress, ConsulTls, Credential, Machine};

const PORT: u16 = 8500;

/// All that does not depend on the machine.
pub(crate) fn consul(root: &Reader) -> Consul {
    let block = root.within("consul");
    let text = |key, default: &str| block.get(key).unwrap_or_else(|| default.to_owned());
    let is_on = |key| block.get(key).unwrap_or(true);
    if !is_on("allow_unauthenticated") {
        let message = "consul.allow_unauthenticated is ignored: herder does not check the Consul \
                       tokens of those who submit jobs";
        block.within("allow_unauthenticated").report_secret(Diagnostic::warning(message));
    }
    if let Some(address) = block.get::<String>("address").filter(|it| !it.contains("{{"))
        && let Err(problem) = place(&address)
    {
        block
            .within("address")
            .report_secret(Diagnostic::error(format!("consul.address: {problem}")));
    }
    let advertising = Advertising {
        client_service_name: text("client_service_name", "nomad-client"),
        tags: block.get("tags").unwrap_or_default(),
        checks_use_advertise: block.get("checks_use_advertise").unwrap_or_default(),
        client_http_check_name: text("client_http_check_name", "Nomad Client HTTP Check"),
        server_http_check_name: text("server_http_check_name", "Nomad Server HTTP Check"),
        server_rpc_check_name: text("server_rpc_check_name", "Nomad Server RPC Check"),
        server_serf_check_name: text("server_serf_check_name", "Nomad Server Serf Check"),
    };
    Consul {
        builtin: builtin(&block),
        address: ConsulAddress::Tcp(Consul::DEFAULT_ADDRESS.to_owned()),
        tls: None,
        token: block.get("token").map(Credential),
        token_file: None,
        auth: block.get("auth").map(Credential),
        namespace: block.get("namespace"),
        timeout: block.duration("timeout", Duration::from_secs(5)),
        server_service_name: text("server_service_name", "nomad"),
        advertising: is_on("auto_advertise").then_some(advertising),
        server_auto_join: is_on("server_auto_join"),
        client_auto_join: is_on("client_auto_join"),
        service_auth_method: text("service_auth_method", "nomad-workloads"),
        task_auth_method: text("task_auth_method", "nomad-workloads"),
    }
}

/// Adds how Consul is reached. A key outranks its variable.
pub(crate) fn consul_on(machine: &Machine, root: &Reader, consul: Consul) -> Consul {
    let block = root.within("consul");
    if let Some(builtin) = consul.builtin.clone() {
        return Consul { builtin: Some(builtin_on(machine, &block, builtin)), ..consul };
    }
    let env = |name: &str| (machine.env)(name).filter(|value| !value.is_empty());
    let complain = |name: &str, problem: &str| {
        root.diagnostics.borrow_mut().push(Diagnostic::error(format!("{name}: {problem}")));
    };
    let switch = |key, name| {
        block.get(key).or_else(|| match env(name)?.to_lowercase().as_str() {
            "1" | "t" | "true" => Some(true),
            "0" | "f" | "false" => Some(false),
            _ => {
                complain(name, "it must be true or false");
                None
            }
        })
    };
    let file = |key, name| block.get(key).or_else(|| env(name)).map(PathBuf::from);
    let of_env = || {
        let name = "CONSUL_HTTP_ADDR";
        place(&env(name)?).map_err(|problem| complain(name, &problem)).ok()
    };
    let given = block.parsed("address", |text| match text.contains("{{") {
        true => place(&machine.one(text)?),
        false => place(text),
    });
    let (address, is_https) = given.or_else(of_env).unwrap_or((consul.address, false));
    let tls = (is_https || switch("ssl", "CONSUL_HTTP_SSL") == Some(true)).then(|| ConsulTls {
        ca_file: file("ca_file", "CONSUL_CACERT"),
        ca_path: env("CONSUL_CAPATH").map(PathBuf::from),
        cert_file: file("cert_file", "CONSUL_CLIENT_CERT"),
        key_file: file("key_file", "CONSUL_CLIENT_KEY"),
        server_name: env("CONSUL_TLS_SERVER_NAME"),
        verify: switch("verify_ssl", "CONSUL_HTTP_SSL_VERIFY").unwrap_or(true),
    });
    if tls.as_ref().is_some_and(|tls| tls.cert_file.is_some() != tls.key_file.is_some()) {
        complain("consul", "`cert_file` and `key_file` need each other; set both, or neither");
    }
    Consul {
        address,
        tls,
        token: consul.token.or_else(|| env("CONSUL_HTTP_TOKEN").map(Credential)),
        token_file: env("CONSUL_HTTP_TOKEN_FILE").map(PathBuf::from),
        auth: consul.auth.or_else(|| env("CONSUL_HTTP_AUTH").map(Credential)),
        namespace: consul.namespace.or_else(|| env("CONSUL_NAMESPACE")),
        ..consul
    }
}

/// With whether its scheme asks for TLS. An error does not quote it, since it may hold a password.
fn place(address: &str) -> Result<(ConsulAddress, bool), String> {
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let host = rest.trim_end_matches('/');
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
    let port = match scheme {
        "unix" if !rest.is_empty() => return Ok((ConsulAddress::Unix(rest.into()), false)),
        _ if host.is_empty() || !host.chars().all(is_plain) => None,
        "" => Some(PORT),
        "http" => Some(80),
        "https" => Some(443),
        _ => None,
    };
    let host = port.and_then(|port| with_port(host, port).ok());
    let host =
        host.ok_or("it must be HOST:PORT, with or without http:// or https://, or unix://PATH")?;
    Ok((ConsulAddress::Tcp(host), scheme == "https"))
}
