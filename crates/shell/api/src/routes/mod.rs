//! The table of routes.

pub(crate) mod acl;
mod agent;
mod allocs;
mod claims;
pub(crate) mod consul;
mod deployments;
mod evals;
mod fuzzy;
mod host;
mod job_files;
mod job_statuses;
mod job_writes;
mod jobs;
mod keyring;
mod locks;
pub(crate) mod monitor;
mod namespaces;
mod node_writes;
mod nodes;
mod operator;
mod pages;
pub(crate) mod pools;
mod rebalance;
mod scaling;
mod scheduler;
mod search;
pub(crate) mod services;
mod summary;
mod table;
mod tags;
mod variables;
pub(crate) mod volumes;
mod well_known;
mod why;

use std::str::FromStr;

use axum::Router;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use herder_acl::Capability::{
    self, AllocLifecycle, DispatchJob, ListJobs, ListScalingPolicies, ParseJob, ReadJob,
    ReadJobScaling, ReadScalingPolicy, ScaleJob, SubmitJob,
};
use herder_acl::Level::{Read, Write};
use herder_acl::OperatorCapability::{KeyringDelete, KeyringRead, KeyringRotate, SnapshotSave};
use herder_acl::{PoolCapability, VariableCapability};
use herder_server::Server;

pub(crate) use self::table::Table;
pub use self::table::{Route, Verb};
use crate::access::Object::{Alloc, Deployment, Eval};
use crate::access::Post;
use crate::access::Rule::{
    self, Agent, All, Any, Body, Entrusted, Joining, Management, Namespace, Node, Of, Open,
    Operator, Pool, Services, Token, Variable,
};
use crate::error::{Error, Result};
use crate::{Api, client, forward, leader};

/// What may follow a job's id in a path.
const JOB_VERBS: &[&str] = &[
    "action",
    "actions",
    "allocations",
    "deployment",
    "deployments",
    "dispatch",
    "evaluate",
    "evaluations",
    "periodic/force",
    "plan",
    "rebalance",
    "retry",
    "revert",
    "scale",
    "services",
    "stable",
    "submission",
    "summary",
    "versions",
];

const READ: &[Capability] = &[ReadJob];
const SUBMIT: &[Capability] = &[SubmitJob];
const LAUNCH: &[Capability] = &[DispatchJob, SubmitJob, Capability::ForcePeriodicJob];
const REGISTER: &[Capability] = &[SubmitJob, Capability::RegisterJob];
const PLAN: &[Capability] = &[SubmitJob, Capability::PlanJob];
const REVERT: &[Capability] = &[SubmitJob, Capability::RevertJob];
const STOP: &[Capability] = &[SubmitJob, Capability::DeregisterJob, Capability::PurgeJob];
const EVALUATE: &[Capability] = &[SubmitJob, Capability::EvaluateJob];
const STABLE: &[Capability] = &[SubmitJob, Capability::StableJob];
const TAG: &[Capability] = &[SubmitJob, Capability::TagJobVersion];
const JUDGE: &[Capability] = &[SubmitJob, Capability::SetAllocHealthDeployment];
const FAIL: &[Capability] = &[SubmitJob, Capability::FailDeployment];
const PAUSE: &[Capability] = &[SubmitJob, Capability::PauseDeployment];
const PROMOTE: &[Capability] = &[SubmitJob, Capability::PromoteDeployment];
const DELIST: &[Capability] = &[SubmitJob, Capability::DeleteServiceRegistration];
const READ_POOL: Rule = Pool(PoolCapability::Read);

fn of_server() -> Table<Server> {
    Table::new()
        .get("/v1/jobs", Namespace(&[ListJobs]), jobs::list)
        .put("/v1/jobs", Body(REGISTER), job_writes::register)
        .put("/v1/jobs/parse", Namespace(&[ParseJob, SubmitJob]), job_files::parse)
        .get("/v1/jobs/statuses", Namespace(READ), job_statuses::list)
        .put("/v1/jobs/statuses", Namespace(READ), job_statuses::list)
        .put("/v1/validate/job", Body(READ), job_files::validate)
        .get("/v1/job/{id}", Namespace(READ), jobs::one)
        .put("/v1/job/{id}", Body(REGISTER), job_writes::update)
        .delete("/v1/job/{id}", Namespace(STOP), job_writes::stop)
        .get("/v1/job/{id}/actions", Namespace(READ), jobs::actions)
        .get("/v1/job/{id}/allocations", Namespace(READ), allocs::of_job)
        .get("/v1/job/{id}/deployment", Namespace(READ), deployments::latest_of_job)
        .get("/v1/job/{id}/deployments", Namespace(READ), deployments::of_job)
        .put("/v1/job/{id}/dispatch", Namespace(&[DispatchJob]), job_writes::dispatch)
        .put("/v1/job/{id}/evaluate", Namespace(EVALUATE), job_writes::evaluate)
        .get("/v1/job/{id}/evaluations", Namespace(READ), evals::of_job)
        .put("/v1/job/{id}/plan", Body(PLAN), job_writes::plan)
        .put("/v1/job/{id}/periodic/force", Namespace(LAUNCH), job_writes::force_launch)
        .put("/v1/job/{id}/rebalance", Namespace(SUBMIT), rebalance::begin)
        .delete("/v1/job/{id}/rebalance", Namespace(SUBMIT), rebalance::cancel)
        .put("/v1/job/{id}/retry", Namespace(SUBMIT), job_writes::retry)
        .put("/v1/job/{id}/revert", Body(REVERT), job_writes::revert)
        .get("/v1/job/{id}/scale", Namespace(&[ReadJobScaling, ReadJob]), scaling::status)
        .put("/v1/job/{id}/scale", Body(&[ScaleJob, SubmitJob]), scaling::scale)
        .get("/v1/job/{id}/services", Namespace(READ), services::of_job)
        .put("/v1/job/{id}/stable", Body(STABLE), job_writes::mark_stable)
        .get("/v1/job/{id}/submission", Namespace(READ), jobs::submission)
        .get("/v1/job/{id}/summary", Namespace(READ), jobs::summary)
        .get("/v1/job/{id}/versions", Namespace(READ), jobs::versions)
        .put("/v1/job/{id}/versions/{tag}/tag", Namespace(TAG), tags::apply)
        .delete("/v1/job/{id}/versions/{tag}/tag", Namespace(TAG), tags::unset)
        .get("/v1/scaling/policies", Namespace(&[ListScalingPolicies, ReadJob]), scaling::policies)
        .get("/v1/scaling/policy/{id}", Body(&[ReadScalingPolicy, ReadJob]), scaling::policy)
        .get("/v1/allocations", Namespace(READ), allocs::list)
        .get("/v1/allocation/{id}", Of(Alloc, READ), allocs::one)
        .get("/v1/allocation/{id}/services", Of(Alloc, READ), services::of_alloc)
        .put("/v1/allocation/{id}/stop", Of(Alloc, &[AllocLifecycle]), allocs::stop)
        .get("/v1/evaluations", Namespace(READ), evals::list)
        .get("/v1/evaluations/count", Namespace(READ), evals::count)
        .get("/v1/evaluation/{id}", Of(Eval, READ), evals::one)
        .get("/v1/evaluation/{id}/allocations", Of(Eval, READ), allocs::of_eval)
        .get("/v1/deployments", Namespace(READ), deployments::list)
        .get("/v1/deployment/{id}", Of(Deployment, READ), deployments::one)
        .get("/v1/deployment/allocations/{id}", Of(Deployment, READ), allocs::of_deployment)
        .put("/v1/deployment/allocation-health/{id}", Of(Deployment, JUDGE), deployments::judge)
        .put("/v1/deployment/fail/{id}", Of(Deployment, FAIL), deployments::fail)
        .put("/v1/deployment/pause/{id}", Of(Deployment, PAUSE), deployments::pause)
        .put("/v1/deployment/promote/{id}", Of(Deployment, PROMOTE), deployments::promote)
        .get("/v1/nodes", Node(Read), nodes::list)
        .get("/v1/node/{id}", Node(Read), nodes::one)
        .get("/v1/node/{id}/allocations", Node(Read), allocs::of_node)
        .put("/v1/node/{id}/drain", Node(Write), node_writes::drain)
        .put("/v1/node/{id}/eligibility", Node(Write), node_writes::eligibility)
        .put("/v1/node/{id}/evaluate", Node(Write), node_writes::evaluate)
        .put("/v1/node/{id}/purge", Node(Write), node_writes::purge)
        .get("/v1/node/pools", Token, pools::list)
        .put("/v1/node/pools", Pool(PoolCapability::Write), pools::put)
        .get("/v1/node/pool/{name}", READ_POOL, pools::one)
        .put("/v1/node/pool/{name}", Pool(PoolCapability::Write), pools::put)
        .delete("/v1/node/pool/{name}", Pool(PoolCapability::Delete), pools::delete)
        .get(
            "/v1/node/pool/{name}/jobs",
            All(&[READ_POOL, Namespace(&[ListJobs, ReadJob])]),
            pools::jobs,
        )
        .get("/v1/node/pool/{name}/nodes", All(&[READ_POOL, Node(Read)]), pools::nodes)
        .get("/v1/services", Services, services::list)
        .get("/v1/service/{name}", Services, services::one)
        .delete("/v1/service/{name}/{*id}", Namespace(DELIST), services::delete)
        .get("/v1/vars", Token, variables::list)
        .get("/v1/var/{*path}", Variable(VariableCapability::Read), variables::one)
        .put("/v1/var/{*path}", Variable(VariableCapability::Write), variables::put)
        .delete("/v1/var/{*path}", Variable(VariableCapability::Destroy), variables::delete)
        .get("/v1/volumes", Namespace(volumes::READ), volumes::list)
        .get("/v1/volumes/claims", Namespace(volumes::READ), claims::list)
        .delete("/v1/volumes/claim/{id}", Namespace(volumes::DELETE), claims::delete)
        .put("/v1/volume/host/create", Body(volumes::CREATE), volumes::create)
        .put("/v1/volume/host/register", Body(volumes::REGISTER), volumes::register)
        .get("/v1/volume/host/{id}", Namespace(volumes::READ), volumes::one)
        .delete("/v1/volume/host/{id}", Namespace(volumes::DELETE), volumes::delete)
        .get("/v1/operator/keyring/keys", Entrusted(KeyringRead), keyring::list)
        .put("/v1/operator/keyring/rotate", Entrusted(KeyringRotate), keyring::rotate)
        .delete("/v1/operator/keyring/key/{id}", Entrusted(KeyringDelete), keyring::delete)
        .get("/v1/namespaces", Token, namespaces::list)
        .put("/v1/namespace", Management, namespaces::put)
        .get("/v1/namespace/{name}", Token, namespaces::one)
        .put("/v1/namespace/{name}", Management, namespaces::put)
        .delete("/v1/namespace/{name}", Management, namespaces::delete)
        .get("/v1/operator/scheduler/configuration", Operator(Read), scheduler::configuration)
        .put("/v1/operator/scheduler/configuration", Operator(Write), scheduler::configure)
        .get("/v1/operator/autopilot/configuration", Operator(Read), operator::autopilot)
        .put("/v1/operator/autopilot/configuration", Operator(Write), operator::configure_autopilot)
        .get("/v1/operator/autopilot/health", Operator(Read), operator::health)
        .get("/v1/operator/raft/configuration", Management, operator::peers)
        .delete("/v1/operator/raft/peer", Management, operator::remove_peer)
        .put("/v1/operator/raft/transfer-leadership", Management, operator::transfer_leadership)
        .get("/v1/operator/snapshot", Entrusted(SnapshotSave), operator::save)
        .put("/v1/operator/snapshot", Management, operator::restore)
        .put("/v1/system/gc", Management, scheduler::collect_garbage)
        .put("/v1/system/reconcile/summaries", Management, scheduler::recount)
        .put("/v1/search", Token, search::by_prefix)
        .put("/v1/search/fuzzy", Token, fuzzy::find)
        .get("/v1/event/stream", Any(&[Namespace(READ), Node(Read)]), crate::events::stream)
        .get("/v1/summary/cluster", Any(&[Namespace(READ), Node(Read)]), summary::cluster)
        .get("/v1/summary/nodes", Node(Read), summary::nodes)
        .get("/v1/summary/job/{*id}", Namespace(READ), summary::job)
        .get("/v1/summary/allocation/{id}", Of(Alloc, READ), summary::allocation)
        .get("/v1/summary/node/{id}", Node(Read), summary::node)
        .get("/v1/why", Any(&[Namespace(READ), Node(Read)]), why::cluster)
        .get("/v1/why/failures", Namespace(READ), why::failures)
        .get("/v1/why/job/{*id}", Namespace(READ), why::job)
        .get("/v1/why/allocation/{id}", Of(Alloc, READ), why::allocation)
        .get("/v1/why/deployment/{id}", Of(Deployment, READ), why::deployment)
        .get("/v1/why/node/{id}", Node(Read), why::node)
        .put("/v1/acl/bootstrap", Open, acl::tokens::bootstrap)
        .get("/v1/acl/grant", Token, acl::tokens::grant)
        .get("/v1/acl/tokens", Management, acl::tokens::list)
        .put("/v1/acl/token", Management, acl::tokens::put)
        .get("/v1/acl/token/self", Token, acl::tokens::itself)
        .put("/v1/acl/token/onetime", Token, acl::tokens::one_time)
        .put("/v1/acl/token/onetime/exchange", Open, acl::tokens::exchange)
        .get("/v1/acl/token/{id}", Token, acl::tokens::one)
        .put("/v1/acl/token/{id}", Management, acl::tokens::put)
        .delete("/v1/acl/token/{id}", Management, acl::tokens::delete)
        .put("/v1/acl/import/token", Management, acl::import::token)
        .put("/v1/acl/import/role", Management, acl::import::role)
        .get("/v1/acl/policies", Token, acl::policies::list)
        .get("/v1/acl/policy/{name}", Token, acl::policies::one)
        .put("/v1/acl/policy/{name}", Management, acl::policies::put)
        .delete("/v1/acl/policy/{name}", Management, acl::policies::delete)
        .get("/v1/acl/roles", Token, acl::roles::list)
        .put("/v1/acl/role", Management, acl::roles::put)
        .get("/v1/acl/role/name/{name}", Token, acl::roles::named)
        .get("/v1/acl/role/{id}", Token, acl::roles::one)
        .put("/v1/acl/role/{id}", Management, acl::roles::put)
        .delete("/v1/acl/role/{id}", Management, acl::roles::delete)
        .get("/v1/acl/auth-methods", Open, acl::methods::list)
        .put("/v1/acl/auth-method", Management, acl::methods::put)
        .get("/v1/acl/auth-method/{name}", Management, acl::methods::one)
        .put("/v1/acl/auth-method/{name}", Management, acl::methods::put)
        .delete("/v1/acl/auth-method/{name}", Management, acl::methods::delete)
        .get("/v1/acl/binding-rules", Management, acl::bindings::list)
        .put("/v1/acl/binding-rule", Management, acl::bindings::put)
        .get("/v1/acl/binding-rule/{id}", Management, acl::bindings::one)
        .put("/v1/acl/binding-rule/{id}", Management, acl::bindings::put)
        .delete("/v1/acl/binding-rule/{id}", Management, acl::bindings::delete)
        .put("/v1/acl/login", Open, acl::login::with_jwt)
        .put("/v1/acl/oidc/auth-url", Open, acl::login::auth_url)
        .put("/v1/acl/oidc/complete-auth", Open, acl::login::complete)
        .get("/.well-known/jwks.json", Open, well_known::keys)
        .get("/.well-known/openid-configuration", Open, well_known::discovery)
        .get("/v1/agent/members", Node(Read), agent::members)
        .get("/v1/status/leader", Open, agent::leader)
        .get("/v1/status/peers", Open, agent::peers)
}

fn of_agent() -> Table<Api> {
    Table::new()
        .get("/v1/agent/self", Agent(Read), agent::describe)
        .get("/v1/agent/health", Open, agent::health)
        .put("/v1/agent/join", Joining, agent::join)
        .put("/v1/agent/force-leave", Agent(Write), agent::force_leave)
        .get("/v1/agent/servers", Agent(Read), agent::servers)
        .put("/v1/agent/servers", Agent(Write), agent::set_servers)
        .get("/v1/metrics", Open, crate::metrics::serve)
        .get("/v1/regions", Open, agent::regions)
        .get("/", Open, pages::serve)
        .get("/ui", Open, pages::serve)
        .get("/ui/", Open, pages::serve)
        .get("/ui/{*path}", Open, pages::serve)
}

/// Every route that an agent answers on the API's port.
pub fn catalogue() -> Vec<Route> {
    of_server()
        .routes()
        .chain(of_agent().routes())
        .chain(monitor::table().routes())
        .chain(client::table().routes())
        .collect()
}

/// For what other agents pass on, or ask for themselves.
pub(crate) fn for_agents(api: &Api) -> Router {
    consul::on_server(api).merge(all(api))
}

/// For people, their programs and tasks.
pub(crate) fn all(api: &Api) -> Router {
    let rest = match (&api.server, &api.node) {
        (Some(server), _) => {
            let finish = |route, handler| leader::within_reach(server, route, handler);
            of_server().mount(api, Post::Server, finish).fallback(unknown)
        }
        // The server checks whatever is passed on to it.
        (None, Some(node)) => Router::new().fallback(forward::to_server).with_state(node.clone()),
        (None, None) => Router::new(),
    };
    of_agent()
        .mount(api, Post::Agent, |_, handler| handler.with_state(api.clone()))
        .merge(monitor::of_any_agent(api))
        .merge(client::of_any_node(api))
        .merge(rest)
}

async fn unknown(request: Request) -> Error {
    if let Some(error) = consul::unknown(&request) {
        return error;
    }
    Error::new(StatusCode::NOT_FOUND, format_args!("herder has no route {}", request.uri().path()))
}

/// An id that is not even well formed names nothing.
fn id<T: FromStr>(what: &str, text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::not_found(what))
}

/// The name of something that is being written, which the path, the body or both may give.
fn name_in(path: Option<Path<String>>, body: String) -> Result<String> {
    match path {
        Some(Path(name)) if body.is_empty() || body == name => Ok(name),
        Some(Path(name)) => {
            Err(Error::bad_request(format_args!("the body names {body:?}, but the path {name:?}")))
        }
        None => Ok(body),
    }
}

/// A job's id may have slashes, which clients do not always escape. This does it for them, so that
/// the routes can take the id as one segment.
pub(crate) fn escape_job_id<B>(mut request: axum::http::Request<B>) -> axum::http::Request<B> {
    if let Some(uri) = escaped(request.uri()).and_then(|uri| uri.parse().ok()) {
        *request.uri_mut() = uri;
    }
    request
}

fn escaped(uri: &axum::http::Uri) -> Option<String> {
    let rest = uri.path().strip_prefix("/v1/job/").filter(|rest| rest.contains('/'))?;
    let verb = JOB_VERBS.iter().find_map(|verb| rest.strip_suffix(verb)?.strip_suffix('/'));
    let tagged = || Some(rest.strip_suffix("/tag")?.rsplit_once("/versions/")?.0);
    let (id, verb) = rest.split_at(verb.or_else(tagged).unwrap_or(rest).len());
    let query = uri.query().unwrap_or_default();
    id.contains('/').then(|| format!("/v1/job/{}{verb}?{query}", id.replace('/', "%2F")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn slashes_in_a_jobs_id_are_escaped() {
        let cases = [
            ("/v1/job/web", None),
            ("/v1/job/web/summary", None),
            ("/v1/job/summary", None),
            ("/v1/jobs/a/b", None),
            ("/v1/job/web/versions/good/tag", None),
            ("/v1/job/a/b/versions/good/tag", Some("/v1/job/a%2Fb/versions/good/tag?")),
            ("/v1/job/a/periodic-1", Some("/v1/job/a%2Fperiodic-1?")),
            ("/v1/job/a/b/allocations?all=true", Some("/v1/job/a%2Fb/allocations?all=true")),
        ];
        for (uri, want) in cases {
            assert_eq!(super::escaped(&uri.parse().unwrap()).as_deref(), want, "{uri}");
        }
    }
}
