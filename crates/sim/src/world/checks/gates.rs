//! What must hold of `depends_on`, `max_concurrent`, `max_surge` and `max_run_duration`.

use std::cmp::Reverse;

use herder_model::{
    Allocation, Blocker, Desired, JobKey, JobVersion, Phase, Reason, StopReason, Wait,
};
use herder_state::{AllocEntry, Change, JobEntry, Transaction};

use crate::world::World;

impl World {
    /// The simulation's own reading of a dependency. `None` if it leaves that open.
    pub(super) fn is_met(&self, key: &JobKey) -> Option<bool> {
        let state = &self.log.committed;
        let (Some(run), Some(entry)) = (self.ledger.runs.get(key), state.job(key)) else {
            return Some(false);
        };
        let current = &entry.current()?.version;
        let job = &current.job;
        let is_enough = job.groups.iter().all(|group| {
            let serves = |it: &&AllocEntry| {
                it.group == group.name
                    && (it.desired, it.phase()) == (Desired::Run, Phase::Running)
                    && !it.is_follower()
                    && it.status.as_ref().is_some_and(|status| status.ailment.is_none())
                    && (it.healthy() == Some(true)
                        || it.deployment.is_none() && group.migrate.is_none())
            };
            let done = run.completed.iter().filter(|it| (&it.0, it.2) == (&group.name, current.id));
            group.count as usize
                <= match job.kind.runs_to_completion() {
                    true => done.count(),
                    false => state.live_allocs(entry).filter(serves).count(),
                }
        });
        let is_idle = job.groups.iter().all(|group| group.count == 0);
        let is_enough = is_enough && !is_idle;
        // A sysbatch job has more to do whenever a node comes.
        let may_go_on = job.kind.runs_to_completion() && job.kind.runs_on_every_node();
        (!(is_enough && may_go_on)).then_some(is_enough && !job.is_launcher())
    }

    /// Before a new allocation is applied.
    pub(super) fn check_dependencies(&self, alloc: &Allocation) {
        for key in self.log.committed.dependencies(&alloc.job) {
            let (name, is_met) = (alloc.name(), self.is_met(&key) != Some(false));
            ensure!(self, "a dependency comes first", is_met, "{name} is placed before {}", key.id);
        }
    }

    /// When the leader is idle.
    pub(super) fn check_holds(&self, version: &JobVersion, waits: &[Wait]) {
        for wait in waits {
            let is_true = match (wait.reason, &wait.blocked_on) {
                (Reason::Dependency, Some(Blocker::Job(key))) => self.is_met(key) != Some(true),
                (Reason::DispatchQueue, _) => {
                    let (limit, siblings) = self.queue_of(version);
                    let is_busy = |it: &&&JobEntry| it.journal().has_turn || it.live_count() > 0;
                    limit > 0 && siblings.iter().filter(is_busy).count() >= limit
                }
                _ => true,
            };
            ensure!(self, "G4 a wait is true", is_true, "{}: {}", version.job.id, wait.message);
        }
    }

    /// The limit that a dispatched job is under, and all that were dispatched like it.
    fn queue_of(&self, child: &JobVersion) -> (usize, Vec<&JobEntry>) {
        let (state, parent) = (&self.log.committed, &child.job.parent_id);
        let key = JobKey::new(child.job.namespace.clone(), parent.clone());
        let block =
            state.job(&key).and_then(|job| job.current()?.version.job.parameterized.as_ref());
        let prefix = format!("{parent}/");
        let siblings = state.jobs(..).filter(|(key, _)| key.id.starts_with(&prefix));
        // Without the parent, each goes by its own copy, which is 1 at the least.
        (block.map_or(1, |it| it.max_concurrent as usize), siblings.map(|(_, job)| job).collect())
    }

    /// After `transaction` has been applied.
    pub(super) fn check_turns(&self, transaction: &Transaction) {
        let (state, check) = (&self.log.committed, "dispatches keep to their queue");
        let place = |job: &JobEntry| {
            Some((Reverse(job.current()?.version.job.priority), job.stamps()?.created))
        };
        for change in &transaction.changes {
            let (key, is_given) = match change {
                Change::Journal(key, journal) if journal.has_turn => (key, true),
                Change::Alloc(alloc) if alloc.is_wanted() => (&alloc.job, false),
                _ => continue,
            };
            let Some((job, row)) = state.job(key).and_then(|job| Some((job, job.current()?)))
            else {
                continue;
            };
            let (child, id) = (&row.version, &key.id);
            let has_turn = job.journal().has_turn || !child.job.takes_turns();
            ensure!(self, check, has_turn, "{id} runs without a turn");
            if !is_given {
                continue;
            }
            let (limit, siblings) = self.queue_of(child);
            let parent = JobKey::new(key.namespace.clone(), child.job.parent_id.clone());
            let is_limited =
                limit > 0 && state.job(&parent).is_some_and(|it| it.current().is_some());
            let turns = siblings.iter().filter(|it| it.journal().has_turn).count();
            ensure!(self, check, !is_limited || turns <= limit, "{id} makes it {turns} of {limit}");
            let is_queued = |job: &JobEntry| {
                let mut waits = job.outlook().groups.values().flat_map(|group| &group.waits);
                !job.journal().has_turn && waits.any(|wait| wait.reason == Reason::DispatchQueue)
            };
            let jumps = siblings.iter().any(|other| is_queued(other) && place(other) < place(job));
            ensure!(self, check, !jumps, "{id} goes ahead of another");
        }
    }

    /// Before the change from `old` to `new` is applied.
    pub(super) fn check_gap(
        &self,
        old: &Allocation,
        new: &Allocation,
        transaction: &Transaction,
    ) -> Option<()> {
        let state = &self.log.committed;
        let job = state.job(&old.job)?;
        // A failed deployment may revert the job in this same transaction, to other settings.
        let reverted = transaction.changes.iter().rev().find_map(|change| match change {
            Change::Job(key, id) if *key == old.job => self.ledger.jobs.get(id)?.get(key),
            _ => None,
        });
        let group = reverted.unwrap_or(&job.current()?.version.job).group(&old.group)?;
        let serves = old.desired == Desired::Run && !(old.is_follower() || old.is_absent());
        let next = state
            .occupants(job, &old.group, old.slot)
            .find(|it| it.is_active() && it.is_follower());
        let deadline = state.node(old.node)?.draining().and_then(|drain| drain.deadline);
        let is_promised = match new.desired {
            Desired::Stop(StopReason::Drained)
                if deadline.is_some_and(|it| it <= transaction.at) =>
            {
                false
            }
            Desired::Stop(StopReason::Drained | StopReason::Rebalanced) => {
                group.migrate_surge() > 0
            }
            // A successor that was staged by an earlier version goes on as it began.
            Desired::Stop(StopReason::Updated) => {
                next.map_or(group.update_surge() > 0, |next| next.extras.surge)
            }
            _ => false,
        };
        let is_kept = !(serves && is_promised) || next.is_some_and(|it| it.healthy() == Some(true));
        ensure!(
            self,
            "a surge leaves no gap",
            is_kept,
            "{:?} stops with no healthy successor",
            old.id
        );
        Some(())
    }

    /// When the leader is idle.
    pub(super) fn check_run_time(&self, alloc: &AllocEntry) -> Option<()> {
        let life = self.ledger.lives.get(&alloc.id).filter(|_| !alloc.is_absent())?;
        let is_in_time = self.now <= life.ordered? + life.group()?.max_run_duration?;
        ensure!(self, "G4 no deadline is overdue", is_in_time, "{:?} runs for too long", alloc.id);
        Some(())
    }
}
