//! The words that every other crate uses. Nothing here reads a clock or does I/O.

#[macro_use]
mod named;

mod alloc;
pub mod consul;
mod deployment;
pub mod driver;
mod eval;
mod id;
pub mod job;
mod node;
pub mod pattern;
mod resources;
mod scheduler;
mod service;
mod source;
mod status;
mod task_statuses;
mod time;
mod timers;
pub mod vault;
mod version;
mod volume;
mod wait;

pub use alloc::{Allocation, Desired, Extras, Period, Rescheduled, Score, Slot, StopReason};
pub use deployment::{Deployment, DeploymentStatus, GroupRollout};
pub use eval::{EvalStatus, Evaluation, Shortfall, Trigger};
pub use id::{
    AllocId, ClaimId, ClusterId, DeploymentId, EvalId, GroupName, InvalidId, JobId, JobKey, LockId,
    Namespace, NodeId, Revision, SessionId, ShelvedAlloc, TaskName, VolumeId,
};
pub use node::{
    Departure, Drain, DrainStatus, DriverInfo, HostNetwork, HostVolume, Node, NodeEvent, NodeInfo,
    NodeStatus, SecretDigest, Subsystem,
};
pub use resources::{AssignedPort, Capacity, Dimension};
pub use scheduler::{Preemption, Scheduler, SchedulerAlgorithm};
pub use service::{Instance, Offer};
pub use source::{Data, Source, Variable, VariableMeta};
pub use status::{
    AllocStatus, EventKind, Exit, Health, NetworkStatus, Phase, Progress, TaskEvent, TaskPhase,
    TaskStatus,
};
pub use task_statuses::TaskStatuses;
pub use time::{Duration, InvalidDuration, Time};
pub use timers::Timers;
pub use version::{JobVersion, Run, VersionId};
pub use volume::{DynamicVolume, Provisioned, VolumeClaim, VolumeMode, VolumeStatus};
pub use wait::{Blocker, Deadline, Reason, Wait};

/// The release of Nomad whose job files, API and commands herder takes.
pub const NOMAD_VERSION: &str = "1.6.3";
