//! Dynamic host volumes. The leader writes what it is about to ask of a node, asks, and writes the
//! answer.

use std::time::Duration;

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use herder_acl::Capability::{
    self, HostVolumeCreate, HostVolumeDelete, HostVolumeRead, HostVolumeRegister, HostVolumeWrite,
};
use herder_control::VolumeDraft;
use herder_model::job::{AccessMode, At, AttachmentMode, Constraint, Field, Problems};
use herder_model::{DynamicVolume, NodeId, NodeStatus, Provisioned, VolumeId, VolumeMode};
use herder_server::Server;
use herder_state::Topic;
use herder_wire as wire;

use crate::client::volumes::{Order, Unfilled, place};
use crate::error::{Error, Result};
use crate::read::{INDEX, Read};
use crate::views::{alloc, volume};
use crate::write::Write;
use crate::{audit, params};

pub(super) const READ: &[Capability] =
    &[HostVolumeRead, HostVolumeCreate, HostVolumeRegister, HostVolumeWrite];
pub(crate) const CREATE: &[Capability] = &[HostVolumeCreate, HostVolumeRegister, HostVolumeWrite];
pub(super) const REGISTER: &[Capability] = &[HostVolumeRegister, HostVolumeWrite];
pub(crate) const DELETE: &[Capability] = &[HostVolumeDelete, HostVolumeWrite];

/// For a node's new description to follow its answer.
const OFFER_PATIENCE: Duration = Duration::from_secs(10);

/// There are no CSI volumes, which are what is listed without `type=host`.
pub(super) async fn list(read: Read) -> Result {
    let (node, pool) = (read.parse::<NodeId>("node_id")?, read.text("node_pool"));
    let (prefix, is_host) = (read.prefix(), read.text("type") == Some("host"));
    let ids = VolumeId::starting_with(prefix);
    let seen = read.at(Topic::Volumes).await?;
    let rows = seen.volumes(..).filter(|row| {
        is_host
            && (row.name.starts_with(prefix) || ids.as_ref().is_some_and(|it| it.contains(&row.id)))
            && read.only_namespace().is_none_or(|name| name == row.namespace.as_str())
            && read.caller().sees(&row.namespace)
            && node.is_none_or(|node| node == row.node)
            && pool.is_none_or(|pool| pool == row.pool)
    });
    seen.list(rows, |row| (row.stamps.created, row.id), |row| Some(volume::stub(&seen, row)))
}

pub(super) async fn one(read: Read, Path(id): Path<String>) -> Result {
    let id = super::id("volume", &id)?;
    let seen = read.at(Topic::Volumes).await?;
    let row = seen.volume(id).filter(|row| {
        read.only_namespace().is_none_or(|name| name == row.namespace.as_str())
            && read.caller().sees(&row.namespace)
    });
    let view = row.map(|row| {
        let may_see = read.caller().namespace(&row.namespace, Capability::ReadJob);
        let users = seen.volume_users(row).filter(|_| may_see);
        let detail = alloc::Detail { resources: false, tasks: false };
        let allocations = users.filter_map(|(user, _)| alloc::stub(&seen, user, detail)).collect();
        wire::Volume { allocations, ..volume::stub(&seen, row) }
    });
    seen.found("volume", view)
}

pub(super) async fn create(headers: HeaderMap, write: Write) -> Result {
    let wire::VolumeEnvelope { volume: mut given, .. } = write.body()?;
    let plugin = Some(std::mem::take(&mut given.plugin_id)).filter(|name| !name.is_empty());
    let plugin = Some(plugin.unwrap_or_else(|| DynamicVolume::MKDIR.to_owned()));
    let is_new = given.id.is_empty();
    let warning = (is_new && !given.host_path.is_empty())
        .then_some("`host_path` is ignored, since the plugin chooses it");
    let draft = VolumeDraft { plugin, existing: Provisioned::default(), ..draft(&write, given)? };
    make(draft, warning, headers, write).await
}

pub(super) async fn register(headers: HeaderMap, write: Write) -> Result {
    let wire::VolumeEnvelope { volume: given, .. } = write.body()?;
    let warning = (!given.plugin_id.is_empty())
        .then_some("`plugin_id` is ignored: no plugin runs for a volume that is registered");
    make(draft(&write, given)?, warning, headers, write).await
}

fn draft(write: &Write, mut given: wire::Volume) -> Result<VolumeDraft> {
    let namespace = match write.text("namespace") {
        None if !given.namespace.is_empty() => given.namespace.as_str(),
        _ => write.namespace(),
    };
    write.caller.require_in(namespace)?;
    for constraint in given.constraints.iter_mut().filter(|it| it.operator.is_empty()) {
        "=".clone_into(&mut constraint.operator);
    }
    let ((constraints, modes), problems) = At::collect(|at| {
        let capability = at.field("capability");
        let modes = given.requested_capabilities.iter().map(|it| VolumeMode {
            access: AccessMode::resolve(&it.access_mode, capability.field("access_mode")),
            attachment: AttachmentMode::resolve(
                &it.attachment_mode,
                capability.field("attachment_mode"),
            ),
        });
        (Vec::<Constraint>::resolve(&given.constraints, at.field("constraint")), modes.collect())
    });
    if !problems.is_empty() {
        return Err(Error::bad_request(Problems(problems)));
    }
    let state = write.server.state();
    let denied = state.pools().map(|pool| &pool.name).filter(|it| !write.caller.runs_in_pool(it));
    let given_if = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    Ok(VolumeDraft {
        id: given_if(&given.id).map(|id| id.parse()).transpose().map_err(Error::bad_request)?,
        node: given_if(&given.node_id)
            .map(|id| id.parse())
            .transpose()
            .map_err(Error::bad_request)?,
        pool: given_if(&given.node_pool),
        denied_pools: denied.cloned().collect(),
        namespace: namespace.into(),
        name: given.name,
        plugin: None,
        existing: Provisioned { path: given.host_path, bytes: given.capacity_bytes },
        parameters: given.parameters,
        constraints,
        modes,
        least_bytes: given.requested_capacity_min_bytes,
        most_bytes: given.requested_capacity_max_bytes,
    })
}

async fn make(
    draft: VolumeDraft,
    warning: Option<&'static str>,
    headers: HeaderMap,
    write: Write,
) -> Result {
    to_the_end(async move {
        let (server, is_new) = (&write.server, draft.id.is_none());
        let planned = server.write(move |control, now| control.plan_volume(draft, now)).await?.0?;
        let id = planned.id;
        let provisioned = match place(server, Order::Make, &planned, &headers).await {
            Ok(provisioned) => provisioned,
            Err(Unfilled::Refused(why)) => {
                if is_new {
                    server.write(move |control, now| control.forget_volume(id, now)).await?;
                }
                return Err(Error::failed(why));
            }
            Err(Unfilled::Unknown(why)) => {
                return Err(Error::failed(format_args!(
                    "{why}; try again with the volume's id {id}, or delete it"
                )));
            }
        };
        let made = DynamicVolume { provisioned, ..planned };
        // If this runs out, the volume is shown as unavailable until its node is heard.
        let _ = tokio::time::timeout(OFFER_PATIENCE, offered(server, &made)).await;
        let noted = audit::wrote(&made.namespace, &id.to_string());
        let view = |row, _| wire::VolumeEnvelope {
            volume: volume::stub(&server.state(), &row),
            warnings: warning.unwrap_or_default().to_owned(),
        };
        write.commit(move |control, now| control.confirm_volume(made, now), view).await.map(noted)
    })
    .await
}

async fn offered(server: &Server, volume: &DynamicVolume) {
    let topic = Topic::Node(volume.node);
    loop {
        let state = server.state();
        if state.is_offered(volume) {
            return;
        }
        server.changed(&topic, state.revision_of(&topic)).await;
    }
}

/// With `force`, a volume whose node is down or gone is only forgotten.
pub(super) async fn delete(Path(id): Path<String>, headers: HeaderMap, write: Write) -> Result {
    let (id, force) = (super::id("volume", &id)?, write.flag("force")?);
    let namespace = write.namespace().to_owned();
    if namespace == params::ALL_NAMESPACES {
        return Err(Error::bad_request("a volume is in one namespace; name it, in place of *"));
    }
    to_the_end(async move {
        let server = &write.server;
        let state = server.state();
        let row = state.volume(id).filter(|row| row.namespace.as_str() == namespace);
        let node = row.ok_or(Error::not_found("volume"))?.node;
        let is_up = state.node(node).is_some_and(|node| node.status == NodeStatus::Ready);
        if !is_up && !force {
            return Err(Error::bad_request(format_args!(
                "the volume's node {} is away; bring it back, or add -force, which leaves the data there",
                node.short()
            )));
        }
        let doomed = server.write(move |it, now| it.condemn_volume(&namespace, id, now)).await?.0?;
        if is_up {
            place(server, Order::Delete, &doomed, &headers).await.map_err(|why| {
                Error::failed(format_args!("{why}; no job can use the volume until you try again"))
            })?;
        }
        let ((), index) = server.write(move |control, now| control.forget_volume(id, now)).await?;
        Ok(([(INDEX, index.0)], write.json(&serde_json::Map::new())?).into_response())
    })
    .await
}

/// A caller who goes away must not leave the work half done.
async fn to_the_end(work: impl Future<Output = Result> + Send + 'static) -> Result {
    tokio::spawn(work).await.map_err(Error::failed)?
}
