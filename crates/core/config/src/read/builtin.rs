//! The keys of the `consul` block with which the agent stands in for Consul.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::Reader;
use crate::address::{Machine, hosts};
use crate::{Builtin, Credential};

const OWN_KEYS: [&str; 6] =
    ["bind_addr", "dns_bind_addr", "http_port", "dns_port", "datacenter", "dns_token"];
/// These say how to reach a Consul agent.
const OTHER_KEYS: [&str; 8] =
    ["address", "token", "auth", "namespace", "ssl", "ca_file", "cert_file", "key_file"];
const OFF: i64 = -1;

/// On loopback, until [`builtin_on`] has seen the machine.
pub(super) fn builtin(block: &Reader) -> Option<Builtin> {
    let is_on = block.get("builtin").unwrap_or(false);
    let (unused, why) = match is_on {
        true => (&OTHER_KEYS[..], "it is ignored, since `builtin` is on and no Consul is asked"),
        false => (&OWN_KEYS[..], "it is ignored without `builtin = true`"),
    };
    for key in block.names().filter(|key| unused.contains(key)) {
        block.warn(key, why);
    }
    let on_loopback = |key, default| {
        let given = block.get::<i64>(key).unwrap_or(default);
        let port = u16::try_from(given).ok();
        if port.is_none() && given != OFF {
            block.error(key, format!("{given} is not from 1 to 65535, or {OFF} for none"));
        }
        Vec::from_iter(port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))))
    };
    let datacenter = block.parsed("datacenter", |name| {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        match is_plain && name.len() < 64 {
            true => Ok(name.to_ascii_lowercase()),
            false => {
                Err("it is part of names in DNS: use up to 63 letters, digits, - and _".into())
            }
        }
    });
    is_on.then_some(Builtin {
        http: on_loopback("http_port", 8500),
        dns: on_loopback("dns_port", 8600),
        datacenter: datacenter.unwrap_or_else(|| "dc1".to_owned()),
        dns_token: block.get("dns_token").map(Credential),
    })
}

pub(super) fn builtin_on(machine: &Machine, block: &Reader, builtin: Builtin) -> Builtin {
    let given = |key| block.parsed(key, |text| hosts(text, machine));
    let (common, of_dns) = (given("bind_addr"), given("dns_bind_addr"));
    let moved = |sockets: Vec<SocketAddr>, to: Option<&Vec<IpAddr>>| match (&sockets[..], to) {
        ([one], Some(ips)) => ips.iter().map(|ip| SocketAddr::new(*ip, one.port())).collect(),
        _ => sockets,
    };
    let dns = moved(builtin.dns, of_dns.as_ref().or(common.as_ref()));
    Builtin { http: moved(builtin.http, common.as_ref()), dns, ..builtin }
}
