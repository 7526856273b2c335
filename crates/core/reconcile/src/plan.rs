//! What the reconciler asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::{
    AllocId, Deployment, DeploymentId, GroupName, NodeId, Rescheduled, Slot, StopReason, Time,
    VersionId, Wait,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// A deployment that has begun or changed.
    pub deployment: Option<Arc<Deployment>>,
    /// Nothing but the deployment has been looked at; ask again once it is written.
    pub is_interim: bool,
    /// The requests are not to be placed yet, and their groups have waits that say why.
    pub is_held: bool,
    /// In order, and before any placement, since they free room.
    pub actions: Vec<Action>,
    pub groups: BTreeMap<GroupName, GroupPlan>,
    /// When to look again, even if nothing has changed.
    pub wake: Option<Time>,
}

impl Plan {
    pub(crate) fn wake_by(&mut self, time: Time) {
        self.wake = Some(self.wake.map_or(time, |sooner| sooner.min(time)));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Stop(AllocId, StopReason),
    /// Stops it, and has its slot filled again at once.
    Displace(AllocId, StopReason),
    /// The one that is in line becomes its slot's holder.
    TakeOver(AllocId),
    /// Stops it, since its `max_run_duration` ran out at that time, and leaves its slot empty.
    Expire(AllocId, Time),
    /// A system job's canary has been promoted.
    Approve(AllocId),
    /// It is not to be rebalanced after all.
    Stay(AllocId),
    /// Every earlier holder of the slot has ended.
    Start(AllocId),
    /// Moves it to the current version without touching its tasks.
    UpdateInPlace(AllocId, Option<DeploymentId>),
    ForgetVacancy(GroupName, Slot),
    /// One that was absent holds its slot again.
    Reinstate(AllocId),
    /// The node of a lost allocation must have stopped it by now.
    LiftFence(AllocId),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupPlan {
    pub requests: Vec<Request>,
    /// Updates whose turns the requests have taken. If none of those finds a node, these go ahead,
    /// since the old version may be what takes up the room.
    pub fallback: Vec<Request>,
    /// Failed allocations that will be replaced after a delay.
    pub delayed: u32,
    pub waits: Vec<Wait>,
}

/// An allocation to be placed.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub slot: Slot,
    pub version: VersionId,
    pub role: Role,
    /// Earlier holders of the slot are still alive, so it must not start yet.
    pub held: bool,
    /// It is a system job's canary.
    pub on_trial: bool,
    pub deployment: Option<DeploymentId>,
    pub previous: Option<AllocId>,
    pub reschedules: Vec<Rescheduled>,
    /// Its predecessor cannot be killed there.
    pub barred: Option<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Holder,
    Staged { holder: AllocId },
    Surge { holder: AllocId },
    Canary,
}
