//! The `server` block.

use std::path::PathBuf;

use herder_membership::AutopilotConfig;
use herder_model::{Duration, Scheduler};

use crate::Identities;

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// How many servers found a cluster together. With 0, this one only joins.
    pub bootstrap_expect: u32,
    pub encrypt: Encrypt,
    /// Until an operator sets another through the API.
    pub autopilot: AutopilotConfig,
    pub data_dir: PathBuf,
    pub join: Join,
    pub identities: Identities,
    pub heartbeat: Heartbeat,
    pub job_default_priority: u32,
    pub job_max_priority: u32,
    pub job_tracked_versions: u32,
    /// The largest job file, in bytes, that is kept beside its job.
    pub job_max_source_size: u64,
    pub gc: ServerGc,
    pub raft: Raft,
    /// How many commits are kept for event streams that resume. `None` if there are no streams.
    pub event_buffer_size: Option<usize>,
    pub search: Search,
    /// What a new cluster starts with.
    pub default_scheduler_config: Scheduler,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            bootstrap_expect: 0,
            encrypt: Encrypt::default(),
            autopilot: AutopilotConfig::default(),
            data_dir: PathBuf::new(),
            join: Join::default(),
            identities: Identities::default(),
            heartbeat: Heartbeat {
                interval: Duration::from_secs(10),
                grace: Duration::from_secs(10),
                failover: Duration::from_mins(5),
            },
            job_default_priority: 50,
            job_max_priority: 100,
            job_tracked_versions: 6,
            job_max_source_size: 1_000_000,
            gc: ServerGc {
                job_interval: Duration::from_mins(5),
                job_threshold: Duration::from_hours(4),
                eval_threshold: Duration::from_hours(1),
                batch_eval_threshold: Duration::from_hours(24),
                deployment_threshold: Duration::from_hours(1),
                node_threshold: Duration::from_hours(24),
                acl_token_threshold: Duration::from_hours(1),
                root_key_interval: Duration::from_mins(10),
                root_key_threshold: Duration::from_hours(1),
                root_key_rotation: Duration::from_hours(720),
            },
            raft: Raft { multiplier: 1, snapshot_threshold: None, trailing_logs: 64 },
            event_buffer_size: Some(100),
            search: Search {
                fuzzy_enabled: true,
                limit_query: 20,
                limit_results: 100,
                min_term_length: 2,
            },
            default_scheduler_config: Scheduler::default(),
        }
    }
}

/// The key that servers must know to meet. Empty if none is set.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Encrypt(pub Vec<u8>);

impl std::fmt::Debug for Encrypt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

/// How a server finds its peers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    /// Hosts, each with or without a port.
    pub addresses: Vec<String>,
    pub retry_interval: Duration,
    /// `None` tries for ever.
    pub retry_max: Option<u32>,
}

impl Default for Join {
    fn default() -> Self {
        Self { addresses: Vec::new(), retry_interval: Duration::from_secs(30), retry_max: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    /// `min_heartbeat_ttl`: a node sends two heartbeats in this time.
    pub interval: Duration,
    /// `heartbeat_grace`: how late one may be before the node is down.
    pub grace: Duration,
    /// `failover_heartbeat_ttl`: how long a new leader waits for a node's first one.
    pub failover: Duration,
}

/// A threshold is how long a finished thing is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServerGc {
    pub job_interval: Duration,
    pub job_threshold: Duration,
    pub eval_threshold: Duration,
    pub batch_eval_threshold: Duration,
    pub deployment_threshold: Duration,
    pub node_threshold: Duration,
    pub acl_token_threshold: Duration,
    pub root_key_interval: Duration,
    pub root_key_threshold: Duration,
    /// `root_key_rotation_threshold`: how long one key is the active one.
    pub root_key_rotation: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Raft {
    /// Stretches election and heartbeat times, from 1 to 10.
    pub multiplier: u32,
    pub snapshot_threshold: Option<u64>,
    pub trailing_logs: u64,
}

/// Fuzzy search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Search {
    pub fuzzy_enabled: bool,
    /// How many jobs, nodes and so on may match.
    pub limit_query: usize,
    /// How many matches of one kind are given. A job may have many.
    pub limit_results: usize,
    pub min_term_length: usize,
}
