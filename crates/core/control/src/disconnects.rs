//! What becomes of the allocations of a node that has gone silent.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::job::Group;
use herder_model::{
    AllocStatus, Desired, Duration, EventKind, NodeId, NodeStatus, Period, Phase, StopReason,
    Subsystem, TaskEvent, TaskPhase, TaskStatus, Time,
};
use herder_reconcile::is_for_good;
use herder_state::{AllocEntry, Change, Ending};

use crate::Control;

impl Control {
    /// Marks the nodes and their allocations, all in one transaction. An allocation is lost, or
    /// unknown if its group says to wait for it; a node is down unless it has such a one.
    pub fn nodes_are_down(&mut self, nodes: &[NodeId], now: Time) {
        self.transact(now, |control| nodes.iter().for_each(|id| control.mark_silent(*id)));
    }

    fn mark_silent(&mut self, id: NodeId) {
        let Some(mut node) = self.node(id).ok().filter(|node| node.status == NodeStatus::Ready)
        else {
            return;
        };
        let mut is_awaited = false;
        for alloc in self.pick_allocs(id, |alloc| !alloc.has_ended()) {
            if alloc.phase() != Phase::Unknown {
                match self.patience_for(&alloc) {
                    Some(patience) => self.await_return(&alloc, patience),
                    None => self.lose_and_fence(&alloc),
                }
            }
            is_awaited |= self.state().alloc(alloc.id).is_some_and(|alloc| !alloc.has_ended());
            self.mark(&alloc.job);
        }
        node.status = if is_awaited { NodeStatus::Disconnected } else { NodeStatus::Down };
        node.since = self.head.now;
        node.record(node.since, Subsystem::Cluster, "Node heartbeat missed");
        self.put_node(node);
        self.follow_drain(id);
    }

    /// Only a slot's holder that is running has anything to lose by being replaced. One that must
    /// never run twice is awaited if it so much as may have started.
    fn patience_for(&self, alloc: &AllocEntry) -> Option<Duration> {
        let holds = alloc.desired == Desired::Run && !alloc.is_follower();
        let job = &self.state().version_of(alloc).filter(|_| holds)?.job;
        let group = job.group(&alloc.group)?;
        match is_for_good(job, group) {
            true => Some(group.lost_after().unwrap_or_default()),
            false => group.lost_after().filter(|_| alloc.phase() == Phase::Running),
        }
    }

    fn await_return(&mut self, alloc: &AllocEntry, patience: Duration) {
        let since = self.head.now;
        let last = alloc.status.as_deref().cloned().unwrap_or(AllocStatus::bare(Phase::Unknown));
        self.vacate(alloc, Ending::Displaced, self.head.now);
        let absence = Period { since, until: since + patience };
        self.amend(alloc.id, |alloc| alloc.extras.absence = Some(absence));
        let (waits, services) = Default::default();
        let status = AllocStatus { phase: Phase::Unknown, waits, services, ..last };
        self.head.put(Change::Status(alloc.id, Arc::new(status)));
    }

    fn lose_and_fence(&mut self, alloc: &AllocEntry) {
        self.lose(alloc);
        self.fence(alloc, self.head.now);
    }

    /// The node had heard its last by `since`. It has yet to notice that, wait as its group says, stop
    /// the tasks, at worst one after another, and run the poststop ones.
    fn fence(&mut self, alloc: &AllocEntry, since: Time) {
        let may_run = matches!(alloc.desired, Desired::Run | Desired::Stop(_));
        let fence = self.group_of(alloc).filter(|_| may_run).and_then(|group| {
            let after = group.stop_on_client_after()? + self.settings.heartbeat;
            let begun = since
                + after
                + group.shutdown_delay.unwrap_or_default()
                + group.poststop_patience();
            let each = group.tasks.iter().map(|task| task.shutdown_delay + task.kill_timeout);
            Some(Period { since, until: each.fold(begun, |by, own| by + own) })
        });
        if fence.is_some_and(|fence| fence.until > self.head.now) {
            self.amend(alloc.id, |alloc| alloc.extras.fence = fence);
        }
    }

    pub(crate) fn lift_fence(&mut self, alloc: &AllocEntry) {
        self.amend(alloc.id, |alloc| alloc.extras.fence = None);
        self.mark(&alloc.job);
    }

    /// Gives up on an allocation of a node that cannot be heard.
    pub(crate) fn lose(&mut self, alloc: &AllocEntry) {
        if alloc.is_wanted() {
            self.displace(alloc, StopReason::NodeDown);
        }
        if let Some(alloc) = self.state().alloc(alloc.id).filter(|it| !it.has_ended()).cloned() {
            self.end_as_lost(&alloc);
        }
        self.mark(&alloc.job);
    }

    /// An unknown allocation that is told to stop cannot hear it, and so is not awaited any more.
    pub(crate) fn stop_awaiting(&mut self, alloc: &AllocEntry) {
        self.end_as_lost(alloc);
        let silent = self.state().node(alloc.node).filter(|it| it.status != NodeStatus::Ready);
        self.fence(alloc, silent.map_or(self.head.now, |node| node.since));
        if let Ok(mut node) = self.node(alloc.node)
            && node.status == NodeStatus::Disconnected
            && self.pick_allocs(alloc.node, |other| !other.has_ended()).is_empty()
        {
            node.status = NodeStatus::Down;
            node.record(
                self.head.now,
                Subsystem::Cluster,
                "Node has no allocation that is awaited",
            );
            self.put_node(node);
        }
        self.follow_drain(alloc.node);
    }

    /// Its tasks end with it, in the change that says so.
    fn end_as_lost(&mut self, alloc: &AllocEntry) {
        let now = self.head.now;
        let mut tasks: BTreeMap<_, _> =
            alloc.status.iter().flat_map(|status| &status.tasks).cloned().collect();
        for task in self.group_of(alloc).into_iter().flat_map(|group| &group.tasks) {
            tasks.entry(task.name.clone()).or_insert_with(TaskStatus::pending);
        }
        for task in tasks.values_mut().filter(|task| task.phase != TaskPhase::Dead) {
            (task.phase, task.finished) = (TaskPhase::Dead, Some(now));
            task.record(TaskEvent::new(now, EventKind::Lost, "The node is down"));
        }
        let health = alloc.status.as_ref().and_then(|status| status.health);
        let status = AllocStatus { tasks: tasks.into(), health, ..AllocStatus::bare(Phase::Lost) };
        self.record_failures(alloc, &status);
        self.head.put(Change::Status(alloc.id, Arc::new(status)));
    }

    /// Whether the end of an absent allocation is still the end of its slot. If it has done a
    /// batch's work it is, and its stand-in is stopped.
    pub(crate) fn ends_its_slot(&mut self, alloc: &AllocEntry, ending: &Ending) -> bool {
        let state = self.state();
        let Some(job) = state.job(&alloc.job) else { return false };
        let is_done = *ending == Ending::Completed
            && self.current(&alloc.job).is_some_and(|current| {
                current.id == alloc.version && current.job.kind.runs_to_completion()
            });
        if !is_done {
            return job.vacancy(&alloc.group, alloc.slot).is_some_and(|it| it.alloc == alloc.id);
        }
        let others = state.occupants(job, &alloc.group, alloc.slot).filter(|it| it.is_wanted());
        for other in others.map(|other| other.id).collect::<Vec<_>>() {
            self.order(other, Desired::Stop(StopReason::Duplicate));
        }
        true
    }

    /// Copies, so that the caller can change the state while it goes through them.
    pub(crate) fn pick_allocs(
        &self,
        id: NodeId,
        only: impl Fn(&AllocEntry) -> bool,
    ) -> Vec<AllocEntry> {
        let all = self.state().node(id).into_iter().flat_map(|node| self.state().node_allocs(node));
        all.filter(|alloc| only(alloc)).cloned().collect()
    }

    fn group_of(&self, alloc: &AllocEntry) -> Option<&Group> {
        self.state().version_of(alloc)?.job.group(&alloc.group)
    }
}
