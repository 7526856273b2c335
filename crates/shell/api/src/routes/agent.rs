//! The agent itself, and its peers.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use futures_util::future::join_all;
use herder_config::Config;
use herder_membership::{Peer, Status};
use herder_model::NOMAD_VERSION;
use herder_server::Server;
use herder_wire as wire;
use serde_json::json;

use crate::Api;
use crate::error::{Error, Result};
use crate::params::Params;
use crate::read::Read;
use crate::views::pairs;

const MOST_ADDRESSES: usize = 64;

pub(super) async fn describe(State(api): State<Api>, params: Params) -> Result {
    let Api { config, server, node, .. } = &api;
    let mut stats = wire::Map::new();
    stats.insert(
        "runtime".to_owned(),
        pairs([
            ("arch", std::env::consts::ARCH.to_owned()),
            ("kernel.name", std::env::consts::OS.to_owned()),
            ("version", concat!("herder ", env!("CARGO_PKG_VERSION")).to_owned()),
        ]),
    );
    if let Some(server) = server {
        let (view, indexes) = (server.view(), server.indexes());
        stats.insert(
            "nomad".to_owned(),
            pairs([
                ("server", true.to_string()),
                ("leader", view.is_leader.to_string()),
                ("leader_addr", view.leader.map(|peer| peer.rpc).unwrap_or_default()),
                ("known_regions", 1.to_string()),
            ]),
        );
        stats.insert(
            "raft".to_owned(),
            pairs([
                ("state", if view.is_leader { "Leader" } else { "Follower" }.to_owned()),
                ("term", indexes.term.to_string()),
                ("last_log_index", indexes.last.to_string()),
                ("applied_index", indexes.applied.to_string()),
                ("last_snapshot_index", indexes.snapshot.to_string()),
                (
                    "num_peers",
                    view.seats
                        .iter()
                        .filter(|seat| seat.is_voter)
                        .count()
                        .saturating_sub(1)
                        .to_string(),
                ),
            ]),
        );
    }
    if let Some(node) = node {
        stats.insert(
            "client".to_owned(),
            pairs([
                ("node_id", node.id().to_string()),
                ("known_servers", node.servers().join(",")),
                ("connected_to", node.server().unwrap_or_default()),
                ("num_allocations", node.allocation_count().to_string()),
            ]),
        );
    }
    let this = server.as_ref().map(|server| member(config, server.this(), Status::Alive));
    let member = this.unwrap_or_default();
    let mut settings = settings(config);
    settings["TLSConfig"] = tls_settings(&api);
    params.json(&wire::AgentSelf { config: settings, member, stats })
}

/// The settings that clients read, under Nomad's names. None is a secret.
fn settings(config: &Config) -> serde_json::Value {
    let Config { http, rpc, serf, .. } = config;
    json!({
        "NodeName": config.name,
        "Region": config.region,
        "Datacenter": config.datacenter,
        "DataDir": config.data_dir.to_string_lossy(),
        "DevMode": config.dev,
        "LogLevel": format!("{:?}", config.log.level).to_uppercase(),
        "BindAddr": rpc.bind.ip(),
        "Ports": {"HTTP": http.advertise.port(), "RPC": rpc.bind.port(), "Serf": serf.bind.port()},
        "AdvertiseAddrs": {"HTTP": http.advertise, "RPC": rpc.advertise, "Serf": serf.advertise},
        "Server": {"Enabled": config.server.is_some()},
        "Client": {"Enabled": config.client.is_some()},
        "ACL": {"Enabled": config.acl.enabled},
        "Version": {"Version": NOMAD_VERSION, "VersionPrerelease": "", "VersionMetadata": "herder"},
    })
}

/// As last reloaded.
fn tls_settings(api: &Api) -> serde_json::Value {
    let tls = &api.security.credentials().settings;
    json!({
        "EnableHTTP": tls.http,
        "EnableRPC": tls.rpc,
        "RPCUpgradeMode": tls.rpc_upgrade_mode,
        "VerifyServerHostname": tls.verify_server_hostname,
        "VerifyHTTPSClient": tls.verify_https_client,
    })
}

pub(super) fn status_word(status: Status) -> &'static str {
    match status {
        Status::Alive => "alive",
        Status::Failed => "failed",
        Status::Left | Status::Pruned | Status::Replaced => "left",
    }
}

fn member(config: &Config, peer: &Peer, status: Status) -> wire::Member {
    let split = |address: &str| {
        let address = address.parse::<SocketAddr>();
        address.map(|address| (address.ip().to_string(), address.port())).unwrap_or_default()
    };
    let ((addr, port), (rpc_addr, rpc_port)) = (split(&peer.serf), split(&peer.rpc));
    wire::Member {
        name: format!("{}.{}", peer.name, config.region),
        addr,
        port,
        status: status_word(status).to_owned(),
        tags: pairs([
            ("role", "nomad".to_owned()),
            ("id", peer.id.to_string()),
            ("region", config.region.clone()),
            ("dc", peer.datacenter.clone()),
            ("port", rpc_port.to_string()),
            ("rpc_addr", rpc_addr),
            ("build", NOMAD_VERSION.to_owned()),
            ("herder", peer.version.clone()),
            ("raft_vsn", 3.to_string()),
        ]),
        ..wire::Member::default()
    }
}

fn trouble(server: &Server) -> Option<String> {
    let no_leader = || match server.not_yet() {
        Some(why) => format!("no leader: {why}"),
        None => "no leader".to_owned(),
    };
    server.trouble().map(|why| why.to_string()).or_else(|| (!server.is_ready()).then(no_leader))
}

pub(super) async fn health(State(api): State<Api>, params: Params) -> Result {
    let asked =
        |role: &str| params.text("type").is_none() || params.all("type").any(|it| it == role);
    let verdict = |trouble: Option<String>| wire::Health {
        ok: trouble.is_none(),
        message: trouble.unwrap_or_else(|| "ok".to_owned()),
    };
    let of_server = |server: &Server| verdict(trouble(server));
    let of_node =
        |node: &herder_node::Node| verdict(node.server().err().map(|why| why.to_string()));
    let absent = |role| params.text("type").map(|_| verdict(Some(format!("{role} not enabled"))));
    let health = wire::AgentHealth {
        server: api
            .server
            .as_ref()
            .map(of_server)
            .or_else(|| absent("server"))
            .filter(|_| asked("server")),
        client: api
            .node
            .as_ref()
            .map(of_node)
            .or_else(|| absent("client"))
            .filter(|_| asked("client")),
    };
    let mut reply = params.json(&health)?;
    if health.server.iter().chain(&health.client).any(|role| !role.ok) {
        *reply.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    }
    Ok(reply)
}

/// For the routes that only one kind of agent has.
fn part<T>(part: Option<T>, role: &str) -> Result<T> {
    part.ok_or_else(|| {
        Error::new(StatusCode::NOT_IMPLEMENTED, format_args!("this agent is not a {role}"))
    })
}

fn addresses(params: &Params) -> Result<Vec<&str>> {
    match params.all("address").filter(|address| !address.is_empty()).collect::<Vec<_>>() {
        none if none.is_empty() => Err(Error::bad_request("give an `address`")),
        many if many.len() > MOST_ADDRESSES => Err(Error::bad_request(format_args!(
            "that is over the limit of {MOST_ADDRESSES} addresses"
        ))),
        addresses => Ok(addresses),
    }
}

pub(super) async fn servers(State(api): State<Api>, params: Params) -> Result {
    params.json(&part(api.node, "client")?.servers())
}

pub(super) async fn set_servers(State(api): State<Api>, params: Params) -> Result<()> {
    let (node, addresses) = (part(api.node, "client")?, addresses(&params)?);
    let check = |address: &&str| herder_config::with_port(address, 0).map(drop);
    addresses.iter().try_for_each(check).map_err(Error::bad_request)?;
    node.set_servers(addresses.into_iter().map(str::to_owned).collect());
    Ok(())
}

pub(super) async fn join(State(api): State<Api>, params: Params) -> Result {
    let server = part(api.server, "server")?;
    let outcomes = join_all(addresses(&params)?.into_iter().map(|one| server.join(one))).await;
    let num_joined = outcomes.iter().filter(|outcome| outcome.is_ok()).count();
    let failures = outcomes.into_iter().filter_map(Result::err).collect::<Vec<_>>().join("; ");
    let (error, warning) =
        if num_joined == 0 { (failures, String::new()) } else { (String::new(), failures) };
    params.json(&wire::JoinResponse { num_joined, error, warning })
}

pub(super) async fn force_leave(State(api): State<Api>, params: Params) -> Result<()> {
    let server = part(api.server, "server")?;
    let name = params.text("node").ok_or_else(|| Error::bad_request("give a `node`"))?;
    let bare = name.strip_suffix(&format!(".{}", api.config.region));
    let mut named = server.members();
    named.retain(|(peer, _)| peer.name == name || Some(&*peer.name) == bare);
    if named.is_empty() {
        let message = format_args!("server {name:?} not found; see `herder server members`");
        return Err(Error::new(StatusCode::NOT_FOUND, message));
    }
    // A machine may have been replaced by one of the same name.
    let has_namesake = named.iter().any(|(_, status)| *status != Status::Alive);
    named.retain(|(_, status)| !has_namesake || *status != Status::Alive);
    let prune = params.flag("prune")?;
    named.iter().for_each(|(peer, _)| server.force_leave(peer.id, prune));
    Ok(())
}

pub(super) async fn regions(State(api): State<Api>, params: Params) -> Result {
    params.json(&[&api.config.region])
}

pub(super) async fn members(Extension(api): Extension<Arc<Api>>, read: Read) -> Result {
    let members = read.server.members();
    read.json(&wire::Members {
        server_name: api.config.name.clone(),
        server_region: api.config.region.clone(),
        server_dc: api.config.datacenter.clone(),
        members: members.iter().map(|(peer, status)| member(&api.config, peer, *status)).collect(),
    })
}

pub(super) async fn leader(read: Read) -> Result {
    let is_stale = read.freshen().await?;
    let leader = read.server.view().leader.filter(|_| !is_stale || read.server.is_ready());
    read.json(&leader.map(|peer| peer.rpc).unwrap_or_default())
}

pub(super) async fn peers(read: Read) -> Result {
    let voters = read.server.view().seats.into_iter().filter(|seat| seat.is_voter);
    read.json(&voters.map(|seat| seat.peer.rpc).collect::<Vec<_>>())
}
