//! How the agent stands in for Consul.

use std::net::SocketAddr;

use crate::Credential;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Builtin {
    /// Either is empty if its port is switched off.
    pub http: Vec<SocketAddr>,
    pub dns: Vec<SocketAddr>,
    /// What the one datacenter of the catalog is called, whichever the nodes are in.
    pub datacenter: String,
    /// DNS has no place for a token, so its questions are asked with this one.
    pub dns_token: Option<Credential>,
}
