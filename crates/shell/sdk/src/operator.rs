//! The endpoints for running the cluster itself: its servers, autopilot and snapshots.

use std::time::Duration;

use herder_wire::{AutopilotConfiguration, JoinResponse, LeadershipTransfer, RaftConfiguration};
use serde::de::DeserializeOwned;

use crate::{Client, Error, Request, Result};

const AUTOPILOT: &[&str] = &["operator", "autopilot", "configuration"];
const SNAPSHOT: &[&str] = &["operator", "snapshot"];
const SNAPSHOT_LIMIT: Duration = Duration::from_mins(30);

/// Names one of Raft's servers.
#[derive(Clone, Debug)]
pub enum Peer {
    Id(String),
    /// Of its RPC port.
    Address(String),
}

impl<T> Request<T> {
    fn about(self, peer: &Peer) -> Self {
        match peer {
            Peer::Id(id) => self.param("id", id),
            Peer::Address(address) => self.param("address", address),
        }
    }
}

impl Client {
    pub async fn join(&self, addresses: &[String]) -> Result<JoinResponse> {
        let request = self.trigger(&["agent", "join"]);
        addresses.iter().fold(request, |request, one| request.param("address", one)).await
    }

    /// With `prune`, the server is not even listed as having left.
    pub async fn force_leave(&self, name: &str, prune: bool) -> Result<()> {
        let request = self.trigger(&["agent", "force-leave"]);
        request.param("node", name).param("prune", prune).done().await
    }

    pub fn raft_configuration(&self) -> Request<RaftConfiguration> {
        self.get(&["operator", "raft", "configuration"])
    }

    pub async fn remove_peer(&self, peer: &Peer) -> Result<()> {
        self.delete(&["operator", "raft", "peer"]).about(peer).done().await
    }

    pub async fn transfer_leadership(&self, peer: &Peer) -> Result<LeadershipTransfer> {
        self.trigger(&["operator", "raft", "transfer-leadership"]).about(peer).await
    }

    pub fn autopilot_config(&self) -> Request<AutopilotConfiguration> {
        self.get(AUTOPILOT)
    }

    /// False, with nothing changed, unless the stored configuration is still at its `modify_index`.
    pub async fn set_autopilot_config(&self, config: &AutopilotConfiguration) -> Result<bool> {
        self.put(AUTOPILOT, config)?.param("cas", config.modify_index).await
    }

    /// Read as a [`herder_wire::ClusterHealth`], or as JSON to keep every field.
    pub async fn autopilot_health<T: DeserializeOwned + 'static>(&self) -> Result<T> {
        match self.get(&["operator", "autopilot", "health"]).await {
            // The report of an unhealthy cluster comes with this status.
            Err(Error::Refused { status: 429, message }) => {
                serde_json::from_str(&message).map_err(|_| Error::Refused { status: 429, message })
            }
            other => other,
        }
    }

    pub async fn save_snapshot(&self) -> Result<Vec<u8>> {
        let download = async {
            let reply = self.send(self.get::<()>(SNAPSHOT).prepare()?).await?;
            Ok(reply.bytes().await.map_err(|error| self.failed(error))?.into())
        };
        self.within(SNAPSHOT_LIMIT, download).await
    }

    /// With `force`, variables whose root key the servers lack are left out.
    pub async fn restore_snapshot(&self, file: Vec<u8>, force: bool) -> Result<()> {
        let request = self.trigger::<()>(SNAPSHOT).param("force", force).prepare()?.body(file);
        self.within(SNAPSHOT_LIMIT, self.send(request)).await.map(drop)
    }
}
