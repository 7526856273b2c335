//! Machines that run work.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Capacity, Duration, NodeId, Time, VolumeId};

/// What a node says about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeInfo {
    pub id: NodeId,
    pub name: String,
    pub datacenter: String,
    pub class: String,
    pub pool: String,
    /// Where its agent answers HTTP, as `host:port`.
    pub http_address: String,
    /// Whether that is HTTPS.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub https: bool,
    /// Fingerprints, the drivers' included.
    pub attributes: BTreeMap<String, String>,
    pub meta: BTreeMap<String, String>,
    pub drivers: BTreeMap<String, DriverInfo>,
    pub total: Capacity,
    /// The part of `total` that is kept for the machine's own use.
    pub reserved: Capacity,
    pub cores: Vec<u16>,
    pub reserved_cores: Vec<u16>,
    pub networks: Vec<HostNetwork>,
    pub dynamic_ports: RangeInclusive<u16>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub host_volumes: BTreeMap<String, HostVolume>,
}

/// A path on a node that its operator lets jobs mount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostVolume {
    pub path: String,
    pub read_only: bool,
    /// Of a dynamic one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<VolumeId>,
}

impl NodeInfo {
    /// What allocations may use in all.
    pub fn usable(&self) -> Capacity {
        self.total - self.reserved
    }

    /// What one reserved core takes of the node's CPU.
    pub fn mhz_per_core(&self) -> u64 {
        // Not every core need be reservable.
        let counted = self.attributes.get("cpu.numcores").and_then(|count| count.parse().ok());
        self.total.cpu_mhz / counted.unwrap_or(self.cores.len() as u64).max(1)
    }

    /// The value of a name such as `node.class`, `attr.kernel.name` or `meta.rack`.
    pub fn lookup(&self, name: &str) -> Option<std::borrow::Cow<'_, str>> {
        let text = match name.split_once('.')? {
            ("attr", key) => self.attributes.get(key)?,
            ("meta", key) => self.meta.get(key)?,
            ("node", "unique.id") => return Some(self.id.to_string().into()),
            ("node", "unique.name") => &self.name,
            ("node", "datacenter") => &self.datacenter,
            ("node", "class") => &self.class,
            ("node", "pool") => &self.pool,
            _ => return None,
        };
        Some(text.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriverInfo {
    pub detected: bool,
    pub healthy: bool,
    pub description: String,
    pub attributes: BTreeMap<String, String>,
    /// When `detected` or `healthy` last changed.
    pub since: Time,
}

/// An address on which a node gives out ports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostNetwork {
    pub name: String,
    pub device: String,
    pub address: IpAddr,
    pub cidr: String,
    pub reserved_ports: Vec<RangeInclusive<u16>>,
}

impl HostNetwork {
    /// The network of a port that names none.
    pub const DEFAULT: &str = "default";
}

/// A node as the servers know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub info: Arc<NodeInfo>,
    pub status: NodeStatus,
    /// When `status` last changed.
    pub since: Time,
    /// An operator's choice; a drain clears it.
    pub eligible: bool,
    /// The one under way, or else the last.
    pub drain: Option<Drain>,
    /// The latest few, oldest first.
    pub events: Vec<NodeEvent>,
    /// Of the secret with which it first registered. Nobody else can then speak for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<SecretDigest>,
}

/// The SHA-256 of a node's secret, so that neither the log nor a snapshot has the secret itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretDigest(pub [u8; 32]);

impl Node {
    const EVENTS_KEPT: usize = 10;

    pub fn answers_to(&self, secret: Option<SecretDigest>) -> bool {
        self.secret.is_none() || self.secret == secret
    }

    pub fn takes_work(&self) -> bool {
        self.status == NodeStatus::Ready && self.eligible
    }

    pub fn draining(&self) -> Option<&Drain> {
        self.drain.as_ref().filter(|drain| drain.status == DrainStatus::Draining)
    }

    pub fn record(&mut self, at: Time, subsystem: Subsystem, message: impl Into<String>) {
        if self.events.len() >= Self::EVENTS_KEPT {
            self.events.remove(0);
        }
        self.events.push(NodeEvent { at, subsystem, message: message.into() });
    }
}

named_states! {
    pub enum NodeStatus {
        Ready = "ready",
        /// Silent, with allocations that are still awaited.
        Disconnected = "disconnected",
        Down = "down",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeEvent {
    pub at: Time,
    pub subsystem: Subsystem,
    pub message: String,
}

named_states! {
    pub enum Subsystem {
        Cluster = "Cluster",
        Drain = "Drain",
        Driver = "Driver",
    }
}

/// An order to move all work off a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    pub status: DrainStatus,
    pub started: Time,
    pub updated: Time,
    /// When whatever is left gets stopped.
    pub deadline: Option<Time>,
    pub ignore_system_jobs: bool,
    pub meta: BTreeMap<String, String>,
}

/// The drain that a node asks for when its agent is about to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    pub within: Duration,
    pub ignore_system_jobs: bool,
}

named_states! {
    pub enum DrainStatus {
        Draining = "draining",
        Complete = "complete",
        Canceled = "canceled",
    }
}
