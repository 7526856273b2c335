//! What must hold of each transaction, and of the state that it leaves.

use std::collections::BTreeSet;
use std::sync::Arc;

use herder_model::job::Job;
use herder_model::{
    AllocId, AllocStatus, Allocation, Capacity, Desired, DrainStatus, JobKey, JobVersion, Node,
    NodeId, NodeStatus, Phase, StopReason, TaskPhase,
};
use herder_state::{AllocEntry, Change, JobStatus, NodeEntry, State, Transaction};

use super::ledger::{JobRun, Life};
use crate::world::World;
use crate::world::leader::{FAILOVER, PATIENCE};

/// How long a leader may doubt the silence of many nodes, and then take to commit its verdict.
const DOUBT: herder_model::Duration = herder_model::Duration::from_secs(40);

impl World {
    /// Before it is applied.
    pub(in crate::world) fn check_transaction(&mut self, transaction: &Transaction) {
        let (revision, last) = (transaction.revision, self.log.committed.revision());
        ensure!(self, "replicas agree", revision == last.next(), "index {revision} follows {last}");
        for change in &transaction.changes {
            self.narrate(revision, change);
            match change {
                Change::Version(row) => self.record_version(&row.version, transaction),
                Change::RemoveJob(key) => drop(self.ledger.runs.remove(key)),
                Change::Alloc(row) => self.record_alloc(row, transaction),
                Change::Status(id, status) => {
                    self.record_status(*id, status);
                    if status.phase == Phase::Lost {
                        self.note_loss(*id, transaction.at);
                    }
                }
                _ => {}
            }
        }
    }

    fn record_version(&mut self, version: &JobVersion, transaction: &Transaction) {
        let (key, since) = (version.job.key(), transaction.revision);
        let known = self.ledger.jobs.entry(version.id).or_default();
        if let Some(old) = known.insert(key.clone(), version.job.clone()) {
            let id = &key.id;
            return ensure!(self, "a version never changes", old == version.job, "one of {id} did");
        }
        if version.stopped {
            self.ledger.runs.remove(&key);
        } else {
            self.check_launch(&version.job, transaction);
            let (completed, failed) = Default::default();
            self.ledger.runs.entry(key).or_insert(JobRun { since, completed, failed });
        }
    }

    fn check_launch(&self, child: &Job, transaction: &Transaction) {
        let state = &self.log.committed;
        let parent = state.job(&JobKey::new(child.namespace.clone(), child.parent_id.clone()));
        let Some(parent) = parent.and_then(|job| job.current()).map(|row| &row.version.job) else {
            return;
        };
        // A launch by hand may overlap. It leaves the job's schedule as it is.
        let by_clock =
            transaction.changes.iter().any(|change| matches!(change, Change::Journal(..)));
        if by_clock && parent.periodic.as_ref().is_some_and(|it| it.prohibit_overlap) {
            let overlaps = state.children(parent).any(|sibling| sibling.live_count() > 0);
            ensure!(self, "a launch happens once", !overlaps, "{} overlaps another", child.id);
        }
        let token = &child.dispatch_idempotency_token;
        for sibling in state.children(parent).filter_map(|job| job.current()) {
            let sibling = &sibling.version.job;
            let is_twin = !token.is_empty() && sibling.dispatch_idempotency_token == *token;
            let is_new = sibling.id != child.id && !is_twin;
            ensure!(self, "a launch happens once", is_new, "{} repeats {}", child.id, sibling.id);
        }
    }

    fn record_alloc(&mut self, row: &Arc<Allocation>, transaction: &Transaction) {
        let (id, revision) = (row.id, transaction.revision);
        let job = self.ledger.jobs.get(&row.version).and_then(|jobs| jobs.get(&row.job)).cloned();
        let Some(job) = job else {
            return fail!(self, "a version never changes", "{id:?} has one that never was");
        };
        match self.ledger.lives.get(&id).map(|life| &life.row) {
            Some(old) => {
                self.check_order(old, row, transaction);
                self.check_gap(old, row, transaction);
            }
            None => {
                self.check_dependencies(row);
                let done = (row.group.clone(), row.slot, row.version);
                let run = self.ledger.runs.get(&row.job);
                ensure!(self, "a stopped job starts nothing", run.is_some(), "{id:?} is placed");
                let is_new = run.is_none_or(|run| !run.completed.contains(&done));
                ensure!(self, "finished work stays finished", is_new, "{} runs again", row.name());
            }
        }
        if row.desired == Desired::Stop(StopReason::OutOfTime)
            && let Some(run) = self.ledger.runs.get_mut(&row.job).filter(|it| it.since <= row.run.0)
        {
            run.failed.insert(row.group.clone());
        }
        // Its node has since said that it was done in time.
        if let Some(life) = self.ledger.lives.get(&id)
            && life.row.desired == Desired::Stop(StopReason::OutOfTime)
            && row.desired != life.row.desired
        {
            let is_done = life.ended == Some(Phase::Complete);
            ensure!(self, "finished work stays finished", is_done, "{id:?} is credited early");
            if let Some(run) = self.ledger.runs.get_mut(&row.job).filter(|it| it.since <= row.run.0)
            {
                run.completed.insert((row.group.clone(), row.slot, row.version));
            }
        }
        let life = self.ledger.lives.entry(id);
        life.or_insert_with(|| Life::new(row.clone(), job.clone(), revision)).update(
            row.clone(),
            job,
            revision,
        );
    }

    fn check_order(&self, old: &Allocation, new: &Allocation, transaction: &Transaction) {
        let stage = |alloc: &Allocation| match alloc.desired {
            Desired::Staged { .. } => 0,
            Desired::Held => 1,
            Desired::Run => 2,
            Desired::Stop(_) => 3,
        };
        let (id, from, to) = (new.id, old.desired, new.desired);
        let is_onward = stage(old) <= stage(new) && (old.node, old.slot) == (new.node, new.slot);
        ensure!(self, "orders only move on", is_onward, "{id:?} goes from {from:?} to {to:?}");
        if !(old.is_wanted() && to == Desired::Stop(StopReason::Updated)) {
            return;
        }
        let state = &self.log.committed;
        let follows =
            |it: &&AllocEntry| it.is_active() && it.desired == Desired::Staged { holder: id };
        if let Some(next) = state.unsettled_allocs().find(follows) {
            let group = self.ledger.lives.get(&next.id).and_then(Life::group);
            let patience = group.and_then(|group| Some(group.update.as_ref()?.healthy_deadline));
            let is_late = next.desired_since + patience.unwrap_or_default() <= transaction.at;
            let is_ready = next.status.as_ref().is_some_and(|status| status.ready);
            let check = "G4 the successor downloads first";
            ensure!(self, check, is_ready || is_late, "{id:?} stops before {:?} is ready", next.id);
        }
    }

    fn record_status(&mut self, id: AllocId, status: &AllocStatus) {
        let Some(life) = self.ledger.lives.get_mut(&id) else { return };
        ensure!(
            self,
            "an end is final",
            life.ended.is_none(),
            "{id:?} is {} after it",
            status.phase
        );
        if !status.phase.has_ended() {
            return;
        }
        life.ended = Some(status.phase);
        let are_dead = status.tasks.values().all(|task| task.phase == TaskPhase::Dead);
        ensure!(self, "G2 an ended allocation shows no live task", are_dead, "{id:?} does");
        let run = self.ledger.runs.get_mut(&life.row.job).filter(|run| run.since <= life.created);
        if let Some(run) = run.filter(|_| life.row.is_wanted()) {
            if status.phase == Phase::Complete && life.job.kind.runs_to_completion() {
                run.completed.insert((life.row.group.clone(), life.row.slot, life.row.version));
            } else {
                run.failed.insert(life.row.group.clone());
            }
        }
    }

    /// After `transaction` has been applied.
    pub(in crate::world) fn check_state(&self, transaction: &Transaction) {
        let state = &self.log.committed;
        let only_reports = |change: &Change| matches!(change, Change::Status(_, it) if !it.phase.has_ended() && !it.is_unkillable());
        if transaction.changes.iter().all(only_reports) {
            return;
        }
        self.check_evidence(transaction);
        self.check_turns(transaction);
        if let Err(violation) = state.verify() {
            fail!(self, "a recount changes nothing", "{violation}");
        }
        for alloc in state.allocs(..).filter(|alloc| !alloc.has_ended()) {
            let is_up = state.node(alloc.node).is_some_and(|node| node.status != NodeStatus::Down);
            ensure!(self, "G2 a lost node strands nothing", is_up, "{:?} is left on it", alloc.id);
        }
        for node in state.nodes(..) {
            self.check_room(state, node);
            self.check_disconnected(node);
        }
        for change in &transaction.changes {
            if let Change::Node(node) = change {
                self.check_drain(node, transaction);
            }
        }
        let live = self.ledger.lives.iter().filter(|(_, life)| life.ended.is_none());
        for (id, _) in live.filter(|(id, _)| state.alloc(**id).is_none()) {
            fail!(self, "collection takes nothing in use", "{id:?} is gone and has not ended");
        }
        for (key, job) in state.jobs(..).filter(|(_, job)| job.status() == JobStatus::Dead) {
            let is_over =
                |alloc: &AllocEntry| !alloc.is_wanted() || !job.includes(alloc.stamps.created);
            let is_true =
                !self.ledger.runs.contains_key(key) || state.live_allocs(job).all(is_over);
            ensure!(self, "a job's status is true", is_true, "{} is dead, with work", key.id);
        }
    }

    /// Counts what is wanted on the node. A staged allocation never runs beside its slot's holder.
    fn check_room(&self, state: &State, node: &NodeEntry) {
        let (mut used, mut ports) = (Capacity::default(), BTreeSet::new());
        let name = &node.info.name;
        for alloc in state.node_allocs(node).filter(|alloc| alloc.is_active()) {
            let holder = match alloc.desired {
                Desired::Staged { holder } => state.alloc(holder),
                Desired::Held | Desired::Run | Desired::Stop(_) => None,
            };
            let holder = holder.filter(|holder| holder.is_active() && holder.node == alloc.node);
            used = used + (alloc.size - holder.map(|holder| holder.size).unwrap_or_default());
            for port in alloc.ports.iter().map(|port| port.number) {
                let is_shared = holder.is_some_and(|it| it.ports.iter().any(|p| p.number == port));
                let is_free = is_shared || ports.insert(port);
                ensure!(self, "no node is overcommitted", is_free, "{name} gave port {port} twice");
            }
        }
        if let Some(dimension) = node.info.usable().short_of(used) {
            fail!(self, "no node is overcommitted", "{name} gave too much {}", dimension.name());
        }
    }

    fn check_drain(&self, node: &Node, transaction: &Transaction) {
        let has_just_ended = |drain: &&herder_model::Drain| {
            drain.status == DrainStatus::Complete && drain.updated == transaction.at
        };
        let Some(drain) = node.drain.as_ref().filter(has_just_ended) else { return };
        for (id, life) in &self.ledger.lives {
            let may_stay = drain.ignore_system_jobs && life.job.kind.runs_on_every_node();
            let is_gone = life.row.node != node.info.id || life.ended.is_some() || may_stay;
            ensure!(self, "a drain ends when its work is gone", is_gone, "{id:?} is still there");
        }
    }

    /// `other` must have the same rows, and derive the same from them.
    pub(in crate::world) fn check_equal(&self, what: &str, other: &State) {
        let ours = &self.log.committed;
        // Loads and counts follow from the rows if both states pass their recount.
        if let Err(violation) = other.verify() {
            fail!(self, "a recount changes nothing", "in {what}: {violation}");
        }
        let (mut theirs, check) = (other.records(), "replicas agree");
        for record in ours.records() {
            let same = theirs.next().is_some_and(|theirs| theirs == record);
            ensure!(self, check, same, "{what} differs from the log's state at {record:?}");
        }
        ensure!(self, check, theirs.next().is_none(), "{what} has more than the log's state");
    }

    pub(in crate::world) fn check_silence(&self, silent: &[NodeId]) {
        for host in silent.iter().filter_map(|node| self.host_of(*node)) {
            let (name, silence) = (&host.info.name, self.now - host.last_heard);
            ensure!(self, "G2 only silence is loss", silence >= PATIENCE, "{name} was just heard");
        }
    }

    pub(super) fn check_liveness(&self) {
        let Some(leader) = &self.leader else { return };
        for host in &self.hosts {
            let due = (host.last_heard + PATIENCE).max(leader.since + FAILOVER) + DOUBT;
            let node = leader.control.state().node(host.info.id);
            let is_true =
                self.now < due || node.is_none_or(|node| node.status != NodeStatus::Ready);
            ensure!(self, "G2 a silent node is marked down", is_true, "{} is not", host.info.name);
        }
    }
}
