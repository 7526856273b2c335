//! What goes into the machine, and what comes out.

use std::sync::Arc;

use herder_model::consul::{Roll, Standing, Verdict};
use herder_model::driver::{DriverKind, Found, RunExit, RunId, Running};
use herder_model::vault::{Grant, Renewal};
use herder_model::{AllocId, Data, NetworkStatus, NodeInfo, TaskName, Time};
use herder_protocol::{Assignments, Rejected, Report, Token, TokenRequest, Want};

use crate::{
    Batch, Download, Inheritance, Network, Payload, Plan, Probe, Probed, Render, Rendered,
    SecretItems, SecretRequest, TokenFile, VaultCall,
};

#[derive(Clone, Debug)]
pub enum Event {
    /// The agent has started. This comes first and once; an id other than the stored one means
    /// that the machine has rebooted.
    Booted {
        boot_id: String,
    },
    /// Harmless at any time.
    Timer,
    /// A server has welcomed the node.
    Connected,
    Disconnected,
    Assignments(Assignments),
    ReportAck(u64),
    /// What [`Effect::Watch`] or [`Effect::Follow`] asked for.
    Data(Vec<(Want, Arc<Data>)>),
    /// News of what [`Effect::Register`] asked for, by the services' ids.
    Standings(Vec<(String, Standing)>),
    NodeChanged(Arc<NodeInfo>),
    /// An [`Action::Prepare`] has found that it must download something.
    Downloading(CallId),
    Finished(CallId, Outcome),
    Request(RequestId, Request),
    /// The node is going away for good: everything is stopped and removed.
    Abandon,
}

#[derive(Clone, Debug)]
pub enum Effect {
    /// Comes back as [`Event::Finished`]. Only [`Action::Watch`] has no deadline.
    Call {
        id: CallId,
        deadline: Option<Time>,
        action: Action,
    },
    /// The call's deadline has passed, or its result is no longer wanted.
    Cancel(CallId),
    Report(Report),
    /// Changes what the session's server keeps the node told of.
    Watch {
        add: Vec<Want>,
        remove: Vec<Want>,
    },
    /// Changes what the node itself keeps fetching from outside systems, with or without a session.
    /// A want that is in both lists is fetched anew, since its task has another Vault token.
    Follow {
        add: Vec<Want>,
        remove: Vec<Want>,
    },
    /// Replaces what Consul is to list for this allocation.
    Register(AllocId, Roll),
    /// What a script has found, for the check in Consul that has this id.
    Attest(String, Verdict),
    /// Ends the session, and leaves the tasks as they are.
    HangUp(Rejected),
    /// Each request gets exactly one.
    Answer(RequestId, Result<(), Refusal>),
    /// What the machine shows of this allocation may be different now.
    Changed(AllocId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId {
    /// Set if one of this allocation's tasks made the call.
    pub(crate) alloc: Option<AllocId>,
    pub(crate) serial: u64,
}

impl CallId {
    /// The allocation for which it was made, if it was for one.
    pub const fn allocation(self) -> Option<AllocId> {
        self.alloc
    }
}

/// Any of these may be repeated. Each is answered by [`Reply::Done`] unless it names another.
#[derive(Clone, Debug)]
pub enum Action {
    /// All or nothing, durable before it is done, and never overtaken by a later one.
    Save(Batch),
    /// With the size of the secrets folder in MB, or 0 for the default.
    MakeFolders(AllocId, TaskName, u32),
    RemoveFolders(AllocId),
    /// [`Reply::Disk`].
    MeasureDisk,
    /// [`Reply::Stderr`].
    ReadStderr(AllocId, TaskName),
    /// [`Reply::Inherited`].
    Inherit(Inheritance),
    WritePayload(Payload),
    Fetch(Box<Download>),
    /// [`Reply::Signed`], by the leader.
    Sign(Box<TokenRequest>),
    WriteToken(Box<TokenFile>),
    Vault(Box<VaultCall>),
    /// [`Reply::Secret`], from a plugin.
    ReadSecret(Box<SecretRequest>),
    /// [`Reply::Rendered`].
    Render(Box<Render>),
    Prepare(Box<Plan>),
    /// [`Reply::Attached`].
    Attach(Box<Network>),
    /// Takes away an allocation's network, mounts and secrets.
    Release(AllocId),
    /// [`Reply::Probed`].
    Probe(Box<Probe>),
    /// [`Reply::Ran`], of a command inside the task.
    Script(DriverKind, RunId, Vec<String>),
    /// [`Reply::Started`].
    Start(Box<Plan>),
    /// [`Reply::Found`].
    Find(DriverKind, RunId),
    /// [`Reply::Exited`], once all of the run's processes are gone.
    Watch(DriverKind, RunId),
    Signal(DriverKind, RunId, String),
    /// With the task's `kill_signal`, if it has one.
    AskToStop(DriverKind, RunId, Option<String>),
    Kill(DriverKind, RunId),
    Destroy(DriverKind, RunId),
}

pub type Outcome = Result<Reply, Failure>;

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Started(Running),
    Found(Found),
    Exited(RunExit),
    Disk(DiskUsage),
    /// Its last few KB.
    Stderr(String),
    /// Whether there was a disk to take over.
    Inherited(bool),
    Signed(Token),
    Granted(Grant),
    Renewed(Renewal),
    Secret(SecretItems),
    /// One for each page.
    Rendered(Vec<Rendered>),
    /// `None` in the host's network.
    Attached(Option<NetworkStatus>),
    Probed(Probed),
    /// With the exit code.
    Ran(i32),
}

/// Of the file system that holds the allocations' folders, in percent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DiskUsage {
    pub space: f64,
    pub inodes: f64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub message: String,
    pub restart_may_help: bool,
}

impl Failure {
    pub fn transient(message: impl ToString) -> Self {
        Self { message: message.to_string(), restart_may_help: true }
    }

    pub fn permanent(message: impl ToString) -> Self {
        Self { message: message.to_string(), restart_may_help: false }
    }

    /// Says in front what it was that failed.
    pub fn of(self, what: &str) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }
}

/// Chosen by whoever asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u64);

/// What a user asks of the node. No `task` means every task that the request can apply to.
#[derive(Clone, Debug)]
pub enum Request {
    Restart {
        alloc: AllocId,
        task: Option<TaskName>,
        finished_too: bool,
    },
    Signal {
        alloc: AllocId,
        task: Option<TaskName>,
        signal: String,
    },
    /// Removes the files of one finished allocation, or of all.
    Collect(Option<AllocId>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("Unknown allocation \"{0}\": this node never had it, or has removed its files")]
    UnknownAllocation(AllocId),
    #[error("unknown task name {task:?}; the allocation has {known:?}")]
    UnknownTask { task: TaskName, known: Vec<TaskName> },
    #[error("task {0:?} is not running")]
    TaskNotRunning(TaskName),
    #[error("allocation {} has no running task", .0.short())]
    NotRunning(AllocId),
    #[error("allocation {} is stopping or has ended", .0.short())]
    Stopped(AllocId),
    #[error(
        "allocation {} is not eligible for removal until it has ended and the servers know that",
        .0.short()
    )]
    InUse(AllocId),
    #[error("{0}")]
    Failed(String),
}
