//! The messages. A field may be added with a default; any other change needs a new [`Purpose`] path.

use std::fmt;
use std::sync::Arc;

use herder_model::vault::Grant;
use herder_model::{
    AllocId, AllocStatus, Allocation, ClusterId, Data, Departure, Duration, JobVersion, NodeInfo,
    Progress, Revision, Source, TaskName, Time,
};
use serde::{Deserialize, Serialize};

use crate::{Derivation, Token, TokenRequest, Unsigned};

/// Why a stream to a server is opened. Its path carries the protocol's version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A call, answered with [`Directions`], or with why there is no leader.
    Directions,
    /// A call, answered with the address at which this server meets other servers.
    SerfAddress,
    /// [`Up`] and [`Down`] messages.
    Session,
    /// HTTP/1.1 requests for the server's API.
    Api,
    /// The answer to [`Down::OpenTunnel`]: the server sends HTTP/1.1 requests for the node's API.
    Tunnel(TunnelId),
    /// One [`DiskRequest`] up, and [`DiskPart`]s down.
    Disk,
}

impl Purpose {
    pub fn from_path(path: &str) -> Option<Self> {
        match path.strip_prefix("/v1/")? {
            "directions" => Some(Self::Directions),
            "serf-address" => Some(Self::SerfAddress),
            "session" => Some(Self::Session),
            "api" => Some(Self::Api),
            "disk" => Some(Self::Disk),
            other => Some(Self::Tunnel(TunnelId(other.strip_prefix("tunnel/")?.parse().ok()?))),
        }
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directions => f.write_str("/v1/directions"),
            Self::SerfAddress => f.write_str("/v1/serf-address"),
            Self::Session => f.write_str("/v1/session"),
            Self::Api => f.write_str("/v1/api"),
            Self::Disk => f.write_str("/v1/disk"),
            Self::Tunnel(TunnelId(id)) => write!(f, "/v1/tunnel/{id}"),
        }
    }
}

/// Where a node had best open its session. Any server that gives these would pass it on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directions {
    /// The leader's RPC address, unless that is the server that was asked.
    pub leader: Option<String>,
    /// The RPC addresses of all servers.
    pub servers: Vec<String>,
}

/// Random, so that only the node that was asked can answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TunnelId(pub u64);

/// From a node to a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Up {
    Hello(Hello),
    Heartbeat,
    /// Its fingerprints or drivers have changed.
    Changed(Arc<NodeInfo>),
    Report(Report),
    /// At most one a second for each task. Kept in the server's memory only.
    Progress {
        alloc: AllocId,
        task: TaskName,
        progress: Progress,
    },
    /// Changes what the node is kept told of, which is nothing when a session begins.
    Watch {
        add: Vec<Want>,
        remove: Vec<Want>,
    },
    /// Answered by the [`Down::Signed`] with the same number.
    Sign(u64, TokenRequest),
    /// Answered by the [`Down::Derived`] with the same number.
    Derive(u64, Derivation),
    /// Repeated until it is answered with [`Down::Drained`].
    Depart(Departure),
}

/// What a task's templates read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Want {
    pub alloc: AllocId,
    pub task: TaskName,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub node: Arc<NodeInfo>,
    /// Tells a restarted agent from a second machine with a copy of its data.
    pub boot_id: String,
    /// The newest assignments that it has acted on, in this or an earlier life.
    pub seen: Option<Stamp>,
    /// False for a simulated node that only registers and sends heartbeats.
    pub wants_assignments: bool,
    /// A simulated node has none.
    #[serde(default)]
    pub secret: Option<NodeSecret>,
}

/// Made by a node and kept beside its id. It proves that the id is its own.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeSecret(pub [u8; 32]);

impl fmt::Debug for NodeSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NodeSecret(..)")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Counts from 1 in each session.
    pub sequence: u64,
    pub statuses: Vec<(AllocId, Arc<AllocStatus>)>,
    /// Never ahead of the status that shows the failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stderr: Vec<Stderr>,
}

/// The end of what a task wrote before it failed. A server stores it only sealed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stderr {
    pub alloc: AllocId,
    pub task: TaskName,
    pub failed_at: Time,
    pub text: String,
}

impl Stderr {
    /// In bytes.
    pub const LONGEST: usize = 4096;
}

/// From a server to a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Down {
    /// The node is registered. It sends a heartbeat twice in each `heartbeat`, and dials again
    /// when it has heard nothing for a whole one.
    Welcome {
        heartbeat: Duration,
    },
    /// Ends the session. The node keeps its tasks running, and tries again later.
    Refused {
        reason: String,
    },
    HeartbeatAck,
    /// Asks for a heartbeat now: another agent claims to be this node.
    Probe,
    Assignments(Assignments),
    /// The report with this sequence has been committed.
    ReportAck(u64),
    OpenTunnel(TunnelId),
    /// Sent for each [`Want`] when it is added, and again whenever its data changes.
    Data(Vec<(Want, Arc<Data>)>),
    Signed(u64, Result<Token, Unsigned>),
    /// [`Unsigned::NoSuchIdentity`] if the task has no policies, or the leader no token of its own.
    Derived(u64, Result<Grant, Unsigned>),
    Drained,
}

/// A session's messages are most of what a server encodes. These are compiled once, and for speed.
macro_rules! codec {
    ($($message:ident),*) => {$(
        impl $message {
            #[inline(never)]
            pub fn encode(&self) -> Result<Vec<u8>, rmp_serde::encode::Error> {
                rmp_serde::to_vec_named(self)
            }

            #[inline(never)]
            pub fn decode(bytes: &[u8]) -> Result<Self, rmp_serde::decode::Error> {
                rmp_serde::from_slice(bytes)
            }
        }
    )*};
}

codec!(Up, Down);

/// A place in one cluster's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub cluster: ClusterId,
    /// Rises when the cluster is restored from a snapshot.
    pub epoch: u64,
    /// The cluster that this one replaced when it was restored, and whose nodes it takes over.
    #[serde(default)]
    pub formerly: Option<ClusterId>,
    pub revision: Revision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignments {
    pub stamp: Stamp,
    /// If set, an allocation in neither `live` nor `ended` counts as `removed`.
    pub whole: bool,
    /// Allocations that have not ended as far as the servers know, wanted or not.
    pub live: Vec<Arc<Allocation>>,
    /// The version of each allocation in `live`, once.
    pub versions: Vec<Arc<JobVersion>>,
    /// Ended or lost: whatever still runs is stopped, nothing is started, and the files are kept.
    pub ended: Vec<AllocId>,
    /// Forgotten by the servers: whatever still runs is stopped, and the files go.
    pub removed: Vec<AllocId>,
}
