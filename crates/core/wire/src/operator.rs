//! Raft's peers, and autopilot.

use herder_model::Duration;
use serde::{Deserialize, Serialize, Serializer};

use crate::Timestamp;

/// A length of time that is written as text, such as `"200ms"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Spelled(pub Duration);

impl From<Duration> for Spelled {
    fn from(length: Duration) -> Self {
        Self(length)
    }
}

impl Serialize for Spelled {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

shapes! {
    /// `PUT /v1/agent/join`.
    struct JoinResponse {
        num_joined as "num_joined": usize,
        /// Set if no address could be joined.
        error as "error": String,
        /// Set if only some could.
        warning as "warning": String,
    }

    /// `GET /v1/operator/raft/configuration`.
    struct RaftConfiguration {
        servers: Vec<RaftServer>,
        index: u64,
    }

    struct RaftServer {
        id as "ID": String,
        node: String,
        address: String,
        leader: bool,
        voter: bool,
        raft_protocol: String,
    }

    /// `PUT /v1/operator/raft/transfer-leadership`.
    struct LeadershipTransfer {
        from: RaftPeer,
        to: RaftPeer,
        noop: bool,
    }

    struct RaftPeer {
        address: String,
        id as "ID": String,
    }

    /// `/v1/operator/autopilot/configuration`.
    struct AutopilotConfiguration {
        cleanup_dead_servers: bool,
        last_contact_threshold: Spelled,
        max_trailing_logs: u64,
        min_quorum: u32,
        server_stabilization_time: Spelled,
        enable_redundancy_zones: bool,
        disable_upgrade_migration: bool,
        enable_custom_upgrades: bool,
        create_index: u64,
        modify_index: u64,
    }

    /// `GET /v1/operator/autopilot/health`.
    struct ClusterHealth {
        healthy: bool,
        failure_tolerance: usize,
        /// The ids of servers.
        leader: String,
        voters: Vec<String>,
        servers: Vec<ServerHealth>,
    }

    struct ServerHealth {
        id as "ID": String,
        name: String,
        address: String,
        serf_status: String,
        version: String,
        leader: bool,
        last_contact: Spelled,
        last_term: u64,
        last_index: u64,
        healthy: bool,
        voter: bool,
        stable_since: Timestamp,
    }
}
