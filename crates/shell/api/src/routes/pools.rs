//! Node pools.

use axum::extract::Path;
use herder_acl::PoolCapability;
use herder_state::{NodePool, Row, Topic};
use herder_wire as wire;

use super::{jobs, name_in, nodes};
use crate::error::{Error, Result};
use crate::read::Read;
use crate::write::Write;

pub(crate) fn view(row: &Row<NodePool>) -> wire::NodePool {
    wire::NodePool {
        name: row.name.clone(),
        description: row.description.clone(),
        meta: row.meta.clone(),
        scheduler_configuration: None,
        create_index: row.stamps.created.0,
        modify_index: row.stamps.modified.0,
    }
}

pub(super) async fn list(read: Read) -> Result {
    let seen = read.at(Topic::Settings).await?;
    let rows = seen.pools().filter(|row| {
        row.name.starts_with(read.prefix())
            && read.caller().node_pool(&row.name, PoolCapability::Read)
    });
    seen.list(rows, |row| row.name.clone(), |row| Some(view(row)))
}

pub(super) async fn one(read: Read, Path(name): Path<String>) -> Result {
    let seen = read.at(Topic::Settings).await?;
    seen.found("node pool", seen.pool(&name).map(view))
}

async fn check_exists(read: &Read, name: &str) -> Result<()> {
    read.freshen().await?;
    read.server.state().pool(name).map(drop).ok_or_else(|| Error::not_found("node pool"))
}

pub(super) async fn nodes(read: Read, Path(name): Path<String>) -> Result {
    check_exists(&read, &name).await?;
    nodes::list_where(&read, |node| name == NodePool::ALL || node.pool == name).await
}

pub(super) async fn jobs(read: Read, Path(name): Path<String>) -> Result {
    check_exists(&read, &name).await?;
    jobs::list_where(&read, |job| job.node_pool == name).await
}

pub(super) async fn put(in_path: Option<Path<String>>, write: Write) -> Result {
    let a_day = [86_400_000_000_000_u64.into(), "24h0m0s".into(), "24h".into(), "0s".into()];
    let given: wire::NodePool = write.body_refusing(&[(&["NodeIdentityTTL"], &a_day)])?;
    if given.scheduler_configuration.is_some() {
        return Err(Error::bad_request(
            "a node pool cannot have its own `scheduler_config`; use `operator scheduler`",
        ));
    }
    let pool = NodePool {
        name: name_in(in_path, given.name)?,
        description: given.description,
        meta: given.meta,
    };
    if !write.caller.node_pool(&pool.name, PoolCapability::Write) {
        return Err(Error::denied("this needs write on the node pool"));
    }
    let noted = crate::audit::wrote("", &pool.name);
    write.commit_quietly(|control, now| control.put_pool(pool, now)).await.map(noted)
}

pub(super) async fn delete(Path(name): Path<String>, write: Write) -> Result {
    write.commit_quietly(|control, now| control.remove_pool(name, now)).await
}
