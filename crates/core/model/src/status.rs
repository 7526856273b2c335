//! What a node says about an allocation. A report is the whole current status, never a difference.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::job::Group;
use crate::{DeploymentId, Offer, Reason, TaskStatuses, Time, Wait};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllocStatus {
    pub phase: Phase,
    pub tasks: TaskStatuses,
    /// Everything has been downloaded, so the tasks could start at once.
    pub ready: bool,
    pub health: Option<Health>,
    /// What is wrong with a check that counts towards its health, whatever the verdict was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ailment: Option<Box<str>>,
    /// What keeps the node from bringing the allocation to where the servers want it.
    pub waits: Vec<Wait>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Offer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Box<NetworkStatus>>,
}

/// The network of an allocation that has one of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkStatus {
    pub interface: String,
    /// `None` in mode `none`.
    pub address: Option<IpAddr>,
}

impl AllocStatus {
    /// A status that gives the phase and nothing else.
    pub const fn bare(phase: Phase) -> Self {
        Self {
            phase,
            tasks: TaskStatuses::NONE,
            ready: false,
            health: None,
            ailment: None,
            waits: Vec::new(),
            services: Vec::new(),
            network: None,
        }
    }

    pub fn is_unkillable(&self) -> bool {
        self.waits.iter().any(|wait| wait.reason == Reason::Unkillable)
    }

    /// When the last of the group's main tasks, or its leader, ended by itself and well.
    pub fn work_done(&self, group: &Group) -> Option<Time> {
        let has_leader = group.tasks.iter().any(|task| task.leader);
        let mut work = (group.tasks.iter())
            .filter(|task| if has_leader { task.leader } else { task.lifecycle.is_none() });
        let done = work.try_fold(Time::default(), |latest, task| {
            let last = self.tasks.get(&task.name)?.events.last()?;
            (last.kind == EventKind::Terminated).then(|| latest.max(last.at))
        });
        done.filter(|_| self.phase == Phase::Complete)
    }

    /// The task that failed the allocation, and its last exit or error.
    pub fn failure(&self) -> Option<String> {
        let (name, task) = self.tasks.iter().find(|(_, task)| task.failed)?;
        let mut latest_first = task.events.iter().rev();
        let event = latest_first.clone().find(|e| e.kind.is_cause()).or(latest_first.next())?;
        Some(format!("task {name:?}: {}", event.message))
    }
}

named_states! {
    /// The API's `ClientStatus`. An allocation has ended only when none of its processes is left.
    pub enum Phase {
        Pending = "pending",
        Running = "running",
        Complete = "complete",
        Failed = "failed",
        /// Set by the servers while they wait for its silent node to return.
        Unknown = "unknown",
        /// Set by the servers, or by a node that stopped it for want of one. It is final.
        Lost = "lost",
    }
}

impl Phase {
    pub const fn has_ended(self) -> bool {
        match self {
            Self::Pending | Self::Running | Self::Unknown => false,
            Self::Complete | Self::Failed | Self::Lost => true,
        }
    }
}

/// A verdict, given once for each deployment that the allocation takes part in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub deployment: Option<DeploymentId>,
    pub healthy: bool,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskStatus {
    pub phase: TaskPhase,
    pub failed: bool,
    pub restarts: u32,
    pub last_restart: Option<Time>,
    pub started: Option<Time>,
    pub finished: Option<Time>,
    /// The latest few, oldest first.
    pub events: Vec<TaskEvent>,
}

impl TaskStatus {
    const EVENTS_KEPT: usize = 10;

    pub const fn pending() -> Self {
        Self {
            phase: TaskPhase::Pending,
            failed: false,
            restarts: 0,
            last_restart: None,
            started: None,
            finished: None,
            events: Vec::new(),
        }
    }

    pub fn record(&mut self, event: TaskEvent) {
        if self.events.len() >= Self::EVENTS_KEPT {
            self.events.remove(0);
        }
        self.events.push(event);
    }
}

named_states! {
    pub enum TaskPhase {
        Pending = "pending",
        Running = "running",
        Dead = "dead",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskEvent {
    pub at: Time,
    pub kind: EventKind,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
}

impl TaskEvent {
    pub fn new(at: Time, kind: EventKind, message: impl Into<String>) -> Self {
        Self { at, kind, message: message.into(), exit: None }
    }
}

named_states! {
    /// Named as in Nomad, where it has the event.
    pub enum EventKind {
        Received = "Received",
        Setup = "Task Setup",
        SetupFailure = "Setup Failure",
        FailedValidation = "Failed Validation",
        DownloadingArtifacts = "Downloading Artifacts",
        ArtifactFailed = "Failed Artifact Download",
        Identity = "Identity",
        Vault = "Vault",
        Template = "Template",
        HookFailed = "Task hook failed",
        HookMessage = "Task hook message",
        Driver = "Driver",
        DriverFailure = "Driver Failure",
        Waiting = "Waiting",
        Started = "Started",
        Terminated = "Terminated",
        Restarting = "Restarting",
        NotRestarting = "Not Restarting",
        RestartSignaled = "Restart Signaled",
        Signaling = "Signaling",
        ShutdownDelay = "Waiting for shutdown delay",
        Killing = "Killing",
        Killed = "Killed",
        SiblingFailed = "Sibling Task Failed",
        LeaderDead = "Leader Task Dead",
        MainDead = "Main Tasks Dead",
        Reconnected = "Reconnected",
        Unhealthy = "Alloc Unhealthy",
        Lost = "Lost",
    }
}

impl EventKind {
    /// Whether such an event says why a task failed, rather than what was done about it.
    const fn is_cause(self) -> bool {
        matches!(
            self,
            Self::SetupFailure
                | Self::FailedValidation
                | Self::ArtifactFailed
                | Self::HookFailed
                | Self::DriverFailure
                | Self::Terminated
        )
    }
}

/// How a task's process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub code: i32,
    pub signal: Option<i32>,
    pub out_of_memory: bool,
}

/// How far a download has come, in bytes. Shown to users, and never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}
