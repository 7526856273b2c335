//! Running the cluster itself: Raft's peers, autopilot and snapshots.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use herder_membership::{AutopilotConfig, Health};
use herder_model::{NOMAD_VERSION, Revision};
use herder_server::{LARGEST_SNAPSHOT_MB, Server, Which};
use herder_state::Topic;
use herder_wire as wire;
use sha2::{Digest, Sha256};

use super::agent::status_word;
use crate::Api;
use crate::body::read_body_within;
use crate::error::{Error, Result};
use crate::params::Params;
use crate::read::{INDEX, Read};
use crate::write::Write;

const UPLOAD_PATIENCE: Duration = Duration::from_mins(30);

pub(super) async fn peers(Extension(api): Extension<Arc<Api>>, read: Read) -> Result {
    let seen = read.at(Topic::Settings).await?;
    let view = read.server.view();
    let servers = view.seats.iter().map(|seat| wire::RaftServer {
        id: seat.peer.id.to_string(),
        node: format!("{}.{}", seat.peer.name, api.config.region),
        address: seat.peer.rpc.clone(),
        leader: view.leader.as_ref().is_some_and(|leader| leader.id == seat.peer.id),
        voter: seat.is_voter,
        raft_protocol: 3.to_string(),
    });
    seen.reply(&wire::RaftConfiguration { servers: servers.collect(), index: seen.revision().0 })
}

fn which(params: &Params) -> Result<Which> {
    match (params.text("id"), params.text("address")) {
        (Some(id), None) => Ok(Which::Id(id.to_owned())),
        (None, Some(address)) => Ok(Which::Address(address.to_owned())),
        _ => Err(Error::bad_request("give either the server's `id` or its `address`")),
    }
}

pub(super) async fn remove_peer(write: Write) -> Result<()> {
    Ok(write.server.remove_peer(which(&write)?).await?)
}

pub(super) async fn transfer_leadership(write: Write) -> Result {
    let (from, to) = (write.server.this(), write.server.transfer_leadership(which(&write)?).await?);
    let [from, to] = [from, &to]
        .map(|peer| wire::RaftPeer { address: peer.rpc.clone(), id: peer.id.to_string() });
    write.json(&wire::LeadershipTransfer { noop: from == to, from, to })
}

pub(super) async fn autopilot(read: Read) -> Result {
    let seen = read.at(Topic::Settings).await?;
    let stamps = seen.autopilot().map(|row| row.stamps);
    let config = seen.autopilot().map_or(read.server.settings().autopilot, |row| **row);
    seen.reply(&wire::AutopilotConfiguration {
        cleanup_dead_servers: config.cleanup_dead_servers,
        last_contact_threshold: config.last_contact_threshold.into(),
        max_trailing_logs: config.max_trailing_logs,
        min_quorum: config.min_quorum,
        server_stabilization_time: config.server_stabilization_time.into(),
        create_index: stamps.map_or(0, |stamps| stamps.created.0),
        modify_index: stamps.map_or(0, |stamps| stamps.modified.0),
        ..Default::default()
    })
}

pub(super) async fn configure_autopilot(write: Write) -> Result {
    let (given, expected) = (write.body::<wire::AutopilotConfiguration>()?, write.parse("cas")?);
    if given.enable_redundancy_zones
        || given.disable_upgrade_migration
        || given.enable_custom_upgrades
    {
        return Err(Error::bad_request(
            "`EnableRedundancyZones`, `DisableUpgradeMigration` and `EnableCustomUpgrades` belong to Nomad Enterprise",
        ));
    }
    let config = AutopilotConfig {
        cleanup_dead_servers: given.cleanup_dead_servers,
        last_contact_threshold: given.last_contact_threshold.0,
        max_trailing_logs: given.max_trailing_logs,
        min_quorum: given.min_quorum,
        server_stabilization_time: given.server_stabilization_time.0,
    };
    if config.last_contact_threshold.min(config.server_stabilization_time).as_nanos() < 0 {
        return Err(Error::bad_request("a length of time must not be negative"));
    }
    let configure = move |control: &mut herder_control::Control, now| {
        Ok(control.configure_autopilot(config, expected.map(Revision), now))
    };
    write.commit(configure, |updated, _| updated).await
}

pub(super) async fn health(Extension(api): Extension<Arc<Api>>, read: Read) -> Result {
    let seen = read.at(Topic::Settings).await?;
    let (review, term) = (read.server.health().await?, read.server.indexes().term);
    let view = |server: &Health| wire::ServerHealth {
        id: server.seat.peer.id.to_string(),
        name: format!("{}.{}", server.seat.peer.name, api.config.region),
        address: server.seat.peer.rpc.clone(),
        serf_status: status_word(server.status).to_owned(),
        version: NOMAD_VERSION.to_owned(),
        leader: server.is_leader,
        last_contact: server.progress.last_contact.unwrap_or(server.stable_for).into(),
        last_term: server.progress.last_contact.map_or(0, |_| term),
        last_index: server.progress.last_index,
        healthy: server.is_healthy,
        voter: server.seat.is_voter,
        stable_since: (herder_linux::now() - server.stable_for).into(),
    };
    let ids = |is: fn(&Health) -> bool| {
        review.servers.iter().filter(move |it| is(it)).map(|it| it.seat.peer.id.to_string())
    };
    let health = wire::ClusterHealth {
        leader: ids(|it| it.is_leader).next().unwrap_or_default(),
        voters: ids(|it| it.seat.is_voter).collect(),
        healthy: review.servers.iter().all(|server| server.is_healthy),
        failure_tolerance: review.failure_tolerance(),
        servers: review.servers.iter().map(view).collect(),
    };
    let status = if health.healthy { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS };
    Ok((status, seen.reply(&health)?).into_response())
}

pub(super) async fn save(read: Read) -> Result {
    let seen = read.at(Topic::Everything).await?;
    let file = read.server.save_snapshot(&seen).await?;
    let digest = tokio::task::block_in_place(|| BASE64_STANDARD.encode(Sha256::digest(&file)));
    let kind = [(header::CONTENT_TYPE, "application/x-gzip")];
    Ok(seen.stamp((kind, [("digest", format!("sha-256={digest}"))], file).into_response()))
}

pub(super) async fn restore(
    State(server): State<Server>,
    params: Params,
    request: Request,
) -> Result {
    let force = params.flag("force")?;
    let file = read_body_within(request.into_body(), LARGEST_SNAPSHOT_MB, UPLOAD_PATIENCE).await?;
    let index = server.restore_snapshot(file, force).await?;
    Ok([(INDEX, index.0)].into_response())
}
