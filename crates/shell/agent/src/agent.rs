//! Starting and stopping the parts.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use herder_api::Api;
use herder_config::Config;
use herder_node::Node;
use herder_server::{Listeners, Running, Server};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use crate::consul::{Membership, Ports};
use crate::systemd::{Notice, notify};
use crate::{Loaded, tls};

/// Thousands of nodes may dial at once.
const BACKLOG: u32 = 4096;
/// What systemd gives a unit to stop in, unless a drain has used it up.
const SHUTDOWN_TIME: Duration = Duration::from_secs(90);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot listen for {what} on {address}: {cause}; stop what uses it, or change `ports` or `bind_addr`"
    )]
    Listen { what: &'static str, address: SocketAddr, cause: std::io::Error },
    #[error(
        "the built-in catalog cannot listen on {address}: {cause}; stop the Consul or the agent that uses it, or change `consul.{key}`, where -1 is none"
    )]
    Catalog { key: &'static str, address: SocketAddr, cause: std::io::Error },
    #[error("cannot open the audit log {0}; change the `path` of its sink")]
    Audit(std::io::Error),
    #[error(transparent)]
    Server(#[from] herder_server::Error),
    #[error(transparent)]
    Node(#[from] herder_node::Error),
    #[error(transparent)]
    Tls(#[from] herder_tls::Error),
    #[error(transparent)]
    Consul(#[from] herder_consul::Error),
}

pub struct Agent {
    api: Api,
    server: Option<Running>,
    serving: JoinSet<()>,
    consul: Membership,
    /// Last, so that it is removed after everything that uses it has gone.
    _scratch: Option<TempDir>,
}

impl Agent {
    /// A port that is 0 in the configuration is given a free one. Needs a multi-threaded runtime.
    pub async fn start(Loaded { mut config, scratch }: Loaded) -> Result<Self, Error> {
        let security = tls::start(&config)?;
        let http = (config.http.bind.iter_mut())
            .map(|address| listen("HTTP", address, &mut config.http.advertise))
            .collect::<Result<Vec<_>, _>>()?;
        let rpc = (config.server.is_some())
            .then(|| listen("RPC", &mut config.rpc.bind, &mut config.rpc.advertise));
        let serf = (config.server.is_some() && !config.dev)
            .then(|| listen("other servers", &mut config.serf.bind, &mut config.serf.advertise));
        let (rpc, serf) = (rpc.transpose()?, serf.transpose()?);
        let catalog = match &config.consul.builtin {
            Some(builtin) => Some(Ports::open(builtin).await?),
            None => None,
        };
        let config = Arc::new(config);
        let audit = herder_api::Audit::open(&config).map_err(Error::Audit)?;

        let (server, from_agents) = match config.server.as_ref().zip(rpc) {
            Some((settings, rpc)) => {
                let listeners = Listeners { rpc, serf, security: security.clone() };
                Some(Server::start(&config, settings, listeners).await?)
            }
            None => None,
        }
        .unzip();
        let (node, tunnels) = match &config.client {
            Some(client) => {
                Some(Node::start(&config, client, servers(&config), security.clone()).await?)
            }
            None => None,
        }
        .unzip();

        let api = Api {
            config,
            server: server.as_ref().map(|running| running.server().clone()),
            node,
            grants: herder_api::Grants::default(),
            providers: Default::default(),
            audit,
            readings: herder_api::Readings::default(),
            security,
        };
        let mut serving = JoinSet::new();
        if let Some(streams) = from_agents {
            serving.spawn(herder_api::serve_agents(api.clone(), streams));
        }
        if let Some(tunnels) = tunnels {
            serving.spawn(herder_api::serve_tunnels(api.clone(), tunnels));
        }
        for sink in &api.config.telemetry.sinks {
            serving.spawn(herder_api::feed_sink(api.clone(), sink.clone()));
        }
        if let Some(node) = api.node.clone() {
            serving.spawn(herder_api::serve_tasks(api.clone(), node));
        }
        for listener in http {
            serving.spawn(herder_api::serve_tcp(api.clone(), listener));
        }
        if let Some(ports) = catalog {
            ports.serve(&api, &mut serving);
        }
        let consul = Membership::begin(&api)?;
        Ok(Self { api, server, serving, consul, _scratch: scratch })
    }

    pub fn config(&self) -> &Config {
        &self.api.config
    }

    /// Where a program on this machine reaches the API.
    pub fn http_address(&self) -> SocketAddr {
        let http = &self.config().http;
        http.bind.first().copied().map_or(http.advertise, reachable)
    }

    /// Takes over what can change while the agent runs.
    pub(crate) fn reload(&self, config: &Config) {
        // Whether there is a server or a client changes only with a restart, whatever `config` says.
        if let (Some(node), None, Some(client)) = (&self.api.node, &self.server, &config.client) {
            node.set_servers(client.servers.clone());
        }
        if let Some(Err(why)) = self.api.server.as_ref().map(|server| server.reload_vault(config)) {
            tracing::error!("{why}; the server goes on with its old `vault` block");
        }
        self.api.node.iter().for_each(Node::find_plugins);
        match tls::reload(&self.api.security, self.config(), &config.tls) {
            Ok(()) => {
                self.api.node.iter().for_each(|node| node.set_https(config.tls.http));
                self.consul.relist(self.config(), &config.tls);
            }
            Err(why) => {
                tracing::error!("{why}; TLS was not reloaded, and the old files stay in use")
            }
        }
    }

    /// Ends only if the agent cannot go on.
    pub async fn failure(&mut self) -> Error {
        match &mut self.server {
            Some(server) => server.failure().await.into(),
            None => std::future::pending().await,
        }
    }

    /// Comes before a shutdown that is on purpose. A leader hands over. If the agent is leaving,
    /// its node is drained if it is set to be, and its server gives up its seat.
    pub async fn retire(&self, is_leaving: bool) {
        if let Some(node) = self.api.node.as_ref().filter(|_| is_leaving) {
            drain(node).await;
        }
        if let Some(server) = &self.api.server {
            server.retire(is_leaving).await;
        }
    }

    /// A dev agent stops its tasks and removes its files. Any other leaves them to the next agent.
    pub async fn shutdown(mut self) {
        self.consul.end().await;
        if let Some(node) = &self.api.node {
            node.shutdown(self.config().dev).await;
        }
        self.serving.shutdown().await;
        if let Some(server) = self.server.take() {
            server.shutdown().await;
        }
    }
}

async fn drain(node: &Node) {
    let Some(patience) = node.departure_patience() else { return };
    notify(Notice::Needs(patience));
    tracing::info!(
        "draining this node first, for at most {} s; `herder why {}` says what is left, and a second signal ends the wait",
        patience.as_secs(),
        node.id().short(),
    );
    match node.depart().await {
        Ok(()) => tracing::info!("the node is drained, and stays ineligible when it is back"),
        Err(error) => tracing::error!("the node was not drained, and its tasks go on: {error}"),
    }
    notify(Notice::Needs(SHUTDOWN_TIME));
}

/// A node dials its own agent's server like any other.
fn servers(config: &Config) -> Vec<String> {
    match (&config.server, &config.client) {
        (Some(_), _) => vec![reachable(config.rpc.bind).to_string()],
        (None, Some(client)) => client.servers.clone(),
        (None, None) => Vec::new(),
    }
}

pub(crate) fn reachable(mut bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() {
        bound.set_ip(if bound.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    bound
}

fn listen(
    what: &'static str,
    bind: &mut SocketAddr,
    advertise: &mut SocketAddr,
) -> Result<TcpListener, Error> {
    let address = *bind;
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
    };
    let (bound, listener) = open().map_err(|cause| Error::Listen { what, address, cause })?;
    *bind = bound;
    if advertise.port() == 0 {
        advertise.set_port(bound.port());
    }
    Ok(listener)
}
