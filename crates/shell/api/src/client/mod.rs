//! `/v1/client/…`, for this agent's own node. Requests for another node are forwarded before they
//! get here.

mod exec;
mod files;
mod meta;
mod request;
pub(crate) mod volumes;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, on};
use axum::{Router, middleware};
use herder_acl::{Capability, Level};
use herder_model::TaskName;
use herder_node::Node;
use serde::Deserialize;

use self::request::Target;
use crate::access::Object::Alloc;
use crate::access::Post;
use crate::access::Rule::{self, Of};
use crate::body::{Sent, parse_body};
use crate::error::{Error, Result};
use crate::params::Params;
use crate::routes::Table;
use crate::{Api, forward};

const READ: Rule = Of(Alloc, &[Capability::ReadJob]);
const FILES: Rule = Of(Alloc, &[Capability::ReadFs]);
const LOGS: Rule = Of(Alloc, &[Capability::ReadLogs, Capability::ReadFs]);
const EXEC: Rule = Of(Alloc, &[Capability::AllocExec]);
const LIFECYCLE: Rule = Of(Alloc, &[Capability::AllocLifecycle]);
const COLLECT: Rule = Of(Alloc, &[Capability::SubmitJob, Capability::GcAllocation]);

pub(crate) fn table() -> Table<Node> {
    Table::new()
        .get("/v1/client/fs/ls/{id}", FILES, files::list)
        .get("/v1/client/fs/stat/{id}", FILES, files::stat)
        .get("/v1/client/fs/cat/{id}", FILES, files::cat)
        .get("/v1/client/fs/readat/{id}", FILES, files::read_at)
        .get("/v1/client/fs/stream/{id}", FILES, files::stream)
        .get("/v1/client/fs/logs/{id}", LOGS, files::logs)
        .get("/v1/client/allocation/{id}/stats", READ, allocation_stats)
        .get("/v1/client/allocation/{id}/checks", READ, checks)
        .get("/v1/allocation/{id}/checks", READ, checks)
        .get("/v1/client/allocation/{id}/snapshot", FILES, snapshot)
        .get("/v1/client/allocation/{id}/exec", EXEC, exec::open)
        .get("/v1/job/{id}/action", Rule::Namespace(&[Capability::AllocExec]), exec::action)
        .put("/v1/client/allocation/{id}/restart", LIFECYCLE, restart)
        .put("/v1/client/allocation/{id}/signal", LIFECYCLE, signal)
        .get("/v1/client/allocation/{id}/gc", COLLECT, collect)
        .put("/v1/client/allocation/{id}/gc", COLLECT, collect)
        .get("/v1/client/metadata", Rule::Node(Level::Read), meta::read)
        .put("/v1/client/metadata", Rule::Node(Level::Write), meta::apply)
        .get("/v1/client/stats", Rule::Node(Level::Read), host_stats)
        .get("/v1/client/gc", Rule::Node(Level::Write), collect_all)
        .put("/v1/client/gc", Rule::Node(Level::Write), collect_all)
}

/// A request for another node is checked as far as this agent can, and passed on.
pub(crate) fn of_any_node(api: &Api) -> Router {
    let to_node = middleware::from_fn_with_state(api.clone(), forward::to_node);
    table().mount(api, Post::Agent, |route, handler| {
        let handler: MethodRouter = match &api.node {
            Some(node) => handler.with_state(node.clone()),
            None => on(route.verb.methods(), async || Error::not_found("node")),
        };
        handler.route_layer(to_node.clone())
    })
}

/// For what servers pass on.
pub(crate) fn of_this_node(api: &Api) -> Router {
    let Some(node) = &api.node else { return Router::new() };
    table()
        .mount(api, Post::Tunnel, |_, handler| handler.with_state(node.clone()))
        .merge(volumes::table().mount(api, Post::Tunnel, |_, it| it.with_state(node.clone())))
        .merge(crate::routes::monitor::of_this_agent(api))
}

async fn allocation_stats(
    State(node): State<Node>,
    Target { id, .. }: Target,
    params: Params,
) -> Result {
    params.json(&node.allocation_stats(id).await?)
}

async fn checks(State(node): State<Node>, Target { id, .. }: Target, params: Params) -> Result {
    params.json(&node.checks(id)?)
}

async fn snapshot(State(node): State<Node>, target: Target) -> Result {
    let archive = Body::from_stream(node.snapshot(target.id)?);
    Ok(target.streams(([(CONTENT_TYPE, "application/x-tar")], archive).into_response()))
}

async fn host_stats(State(node): State<Node>, params: Params) -> Result {
    params.json(&node.host_stats().await?)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "PascalCase")]
struct Restart {
    #[serde(alias = "Task")]
    task_name: Option<TaskName>,
    all_tasks: Option<bool>,
}

async fn restart(
    State(node): State<Node>,
    Target { id, .. }: Target,
    params: Params,
    sent: Sent,
) -> Result {
    let Restart { task_name, all_tasks } = parse_body(&sent)?;
    node.restart(id, task_name.filter(|name| !name.is_empty()), all_tasks == Some(true)).await?;
    params.json(&serde_json::Map::new())
}

/// A misspelt key is refused, since it would mean SIGKILL, or every task.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "PascalCase")]
struct Signal {
    #[serde(alias = "task")]
    task: Option<TaskName>,
    #[serde(alias = "signal")]
    signal: Option<String>,
}

async fn signal(
    State(node): State<Node>,
    Target { id, .. }: Target,
    params: Params,
    sent: Sent,
) -> Result {
    let Signal { task, signal } = parse_body(&sent)?;
    let signal = signal.filter(|name| !name.is_empty()).unwrap_or_else(|| "SIGKILL".to_owned());
    node.signal(id, task.filter(|name| !name.is_empty()), signal).await?;
    params.json(&serde_json::Map::new())
}

async fn collect(State(node): State<Node>, Target { id, .. }: Target) -> Result {
    node.collect(Some(id)).await?;
    Ok(Response::default())
}

async fn collect_all(State(node): State<Node>) -> Result {
    node.collect(None).await?;
    Ok(Response::default())
}
