//! The HTTP API, which is Nomad's, and `/v1/why`.
//!
//! Any agent answers any route. What it cannot answer itself it passes on, as HTTP inside a stream
//! between agents: a client to its server, a follower to the leader, and a server to the node that
//! has the allocation.

mod access;
mod audit;
mod body;
mod catalog;
mod client;
mod connection;
mod error;
mod events;
mod forward;
mod front;
mod leader;
mod listen;
mod memory;
mod metrics;
mod paging;
mod params;
mod read;
mod routes;
mod task_api;
mod views;
mod write;

use std::sync::Arc;

use herder_config::Config;
use herder_node::Node;
use herder_server::Server;

pub use access::{Grants, Object, Rule};
pub use audit::Audit;
pub use catalog::{list_agents, serve_catalog, serve_dns};
pub use listen::{serve_agents, serve_tcp, serve_tunnels};
pub use metrics::{Readings, feed_sink};
pub use routes::{Route, Verb, catalogue};
pub use task_api::serve_tasks;

/// The parts of one agent. At least one of `server` and `node` is set.
#[derive(Clone)]
pub struct Api {
    pub config: Arc<Config>,
    pub server: Option<Server>,
    pub node: Option<Node>,
    pub grants: Grants,
    /// One for all listeners, so that the limit on logins holds for the agent as a whole.
    pub providers: herder_oidc::Providers,
    pub audit: Option<Audit>,
    pub readings: Readings,
    pub security: herder_transport::Security,
}
