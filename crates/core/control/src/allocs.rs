//! Changes to allocations that exist: what nodes report, and what the servers order.

use std::sync::Arc;

use herder_model::{
    AllocId, AllocStatus, Allocation, Desired, EvalId, NodeId, NodeStatus, Phase, StopReason, Time,
    Trigger,
};
use herder_state::{AllocEntry, Change, Ending, Vacancy};

use crate::{Control, Refusal, standing, why};

impl Control {
    /// Statuses of allocations that are not this node's, or that have ended, are dropped.
    pub fn report(&mut self, node: NodeId, statuses: Vec<(AllocId, Arc<AllocStatus>)>, now: Time) {
        // It may have been given up on just as it spoke.
        if let Some(entry) =
            self.state().node(node).filter(|it| it.status == NodeStatus::Disconnected)
        {
            self.node_is_up(entry.info.clone(), now);
        }
        self.transact(now, |control| {
            for (id, status) in statuses {
                let entry = control.state().alloc(id).filter(|entry| entry.node == node);
                let status = herder_catalog::with_known_results(entry, status);
                match entry.cloned() {
                    Some(entry) if entry.extras.fence.is_some() && status.phase.has_ended() => {
                        control.lift_fence(&entry);
                    }
                    Some(entry) if !entry.has_ended() && entry.status.as_ref() != Some(&status) => {
                        control.take_status(&entry, status);
                    }
                    Some(_) | None => {}
                }
            }
        });
    }

    fn take_status(&mut self, entry: &AllocEntry, status: Arc<AllocStatus>) {
        let ending = match status.phase {
            // Only the servers can say this.
            Phase::Unknown => return,
            Phase::Pending | Phase::Running => None,
            Phase::Complete => Some(Ending::Completed),
            Phase::Failed => Some(Ending::Failed {
                cause: status.failure().unwrap_or_else(|| "its node gave no cause".to_owned()),
            }),
            // Its node stopped it for want of a server.
            Phase::Lost => Some(Ending::Displaced),
        };
        let is_staged = matches!(entry.desired, Desired::Staged { .. });
        let bearing = |status: Option<&AllocStatus>| {
            let health = status.and_then(|status| status.health);
            (
                health,
                status.is_some_and(|s| is_staged && s.ready),
                status.is_some_and(AllocStatus::is_unkillable),
            )
        };
        if ending.is_some()
            || entry.is_absent()
            || bearing(entry.status.as_deref()) != bearing(Some(&status))
        {
            self.agenda.mark_soon(
                &entry.job,
                standing(self.head.state(), &entry.job),
                self.head.now,
            );
        }
        let service = |it: &AllocStatus| (it.phase, it.health, it.ailment.clone());
        if entry.status.as_deref().map(service) != Some(service(&status)) {
            self.mark_dependents(&entry.job);
        }
        self.record_failures(entry, &status);
        self.head.put(Change::Status(entry.id, status.clone()));
        self.forget_withdrawals(entry, &status);
        if let Some(ending) = ending {
            self.vacate(entry, ending, self.head.now);
            self.credit_if_in_time(entry, &status);
            self.follow_drain(entry.node);
        }
    }

    /// Work that was done within its `max_run_duration` has not run out of it, however late the
    /// news comes.
    fn credit_if_in_time(&mut self, entry: &AllocEntry, status: &AllocStatus) -> Option<()> {
        if entry.desired != Desired::Stop(StopReason::OutOfTime) {
            return None;
        }
        let (state, group) = (self.state(), &entry.group);
        let done = status.work_done(state.version_of(entry)?.job.group(group)?)?;
        let vacancy = state.job(&entry.job)?.vacancy(group, entry.slot)?;
        let is_blamed = (vacancy.alloc, &vacancy.ending) == (entry.id, &Ending::OutOfTime);
        if is_blamed && done <= vacancy.since {
            let row = Arc::new(Vacancy { ending: Ending::Completed, ..Vacancy::clone(vacancy) });
            self.head.put(Change::Vacancy(entry.job.clone(), group.clone(), entry.slot, row));
            self.order(entry.id, Desired::Stop(StopReason::NotNeeded));
        }
        Some(())
    }

    /// Stops an allocation, and has its slot filled again. A `hurried` stop skips `shutdown_delay`.
    pub fn stop_alloc(
        &mut self,
        id: AllocId,
        hurried: bool,
        now: Time,
    ) -> Result<Option<EvalId>, Refusal> {
        let entry = self.state().alloc(id).cloned().ok_or(Refusal::NotFound("alloc"))?;
        if entry.has_ended() {
            let state_of_things = why::describe(self.state(), &entry, now);
            return Err(Refusal::Invalid(format!("there is nothing to stop: {state_of_things}")));
        }
        Ok(self.transact(now, |control| {
            if hurried {
                control.amend(id, |alloc| alloc.extras.hurried = true);
            }
            if entry.is_wanted() {
                control.displace(&entry, StopReason::Requested);
            }
            let version = control.current(&entry.job).cloned()?;
            control.evaluate(&version, Trigger::AllocStop).eval
        }))
    }

    /// Stops an allocation whose slot is still wanted.
    pub(crate) fn displace(&mut self, entry: &AllocEntry, reason: StopReason) {
        self.order(entry.id, Desired::Stop(reason));
        self.vacate(entry, Ending::Displaced, self.head.now);
    }

    pub(crate) fn vacate(&mut self, entry: &AllocEntry, ending: Ending, since: Time) {
        if entry.is_absent() && !self.ends_its_slot(entry, &ending) {
            return;
        }
        let job = self
            .state()
            .job(&entry.job)
            .filter(|job| job.current().is_some_and(|row| row.version.run == entry.run));
        let Some(job) = job.filter(|_| entry.is_wanted()) else { return };
        // What became of the holder matters more than what became of the one in line.
        if entry.is_follower() && job.vacancy(&entry.group, entry.slot).is_some_and(|v| !v.follower)
        {
            return;
        }
        let vacancy = Vacancy {
            alloc: entry.id,
            node: entry.node,
            run: entry.run,
            version: entry.version,
            follower: entry.is_follower(),
            since,
            ending,
            reschedules: entry.reschedules.clone(),
        };
        self.head.put(Change::Vacancy(
            entry.job.clone(),
            entry.group.clone(),
            entry.slot,
            Arc::new(vacancy),
        ));
    }

    pub(crate) fn order(&mut self, id: AllocId, desired: Desired) {
        let now = self.head.now;
        self.amend(id, |alloc| (alloc.desired, alloc.desired_since) = (desired, now));
        let entry = self.state().alloc(id);
        if let Some(entry) = entry.filter(|it| it.phase() == Phase::Unknown && !it.is_wanted()) {
            self.stop_awaiting(&entry.clone());
        }
    }

    pub(crate) fn amend(&mut self, id: AllocId, edit: impl FnOnce(&mut Allocation)) {
        if let Some(entry) = self.state().alloc(id) {
            let mut alloc = Allocation::clone(entry);
            edit(&mut alloc);
            self.head.put(Change::Alloc(Arc::new(alloc)));
        }
    }
}
