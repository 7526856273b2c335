//! Beginning and ending drains. The reconciler moves the allocations.

use std::collections::BTreeMap;

use herder_model::job::JobKind;
use herder_model::{
    Blocker, Departure, Drain, DrainStatus, Duration, EvalId, NodeId, Reason, Subsystem, Time,
    Trigger, Wait,
};
use herder_reconcile::waits::{allocations, next_multiple};
use herder_state::{AllocEntry, NodeEntry, State};

use crate::{Control, Refusal};

const BLOCKERS_NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DrainOrder {
    /// Also changes one that is under way.
    Begin {
        within: Option<Duration>,
        ignore_system_jobs: bool,
    },
    Cancel {
        make_eligible: bool,
    },
}

impl Control {
    pub fn drain_node(
        &mut self,
        id: NodeId,
        order: DrainOrder,
        meta: BTreeMap<String, String>,
        now: Time,
    ) -> Result<Vec<EvalId>, Refusal> {
        let mut node = self.node(id)?;
        let under_way = node.draining().cloned();
        let meta = under_way.iter().flat_map(|drain| drain.meta.clone()).chain(meta).collect();
        match order {
            DrainOrder::Begin { within, ignore_system_jobs } => {
                let started = under_way.map_or(now, |drain| drain.started);
                let (status, deadline) =
                    (DrainStatus::Draining, within.map(|length| now + length.max(Duration::ZERO)));
                node.drain = Some(Drain {
                    status,
                    started,
                    updated: now,
                    deadline,
                    ignore_system_jobs,
                    meta,
                });
                node.eligible = false;
                node.record(now, Subsystem::Drain, "Node drain strategy set");
            }
            DrainOrder::Cancel { make_eligible } => {
                if let Some(drain) = under_way {
                    node.drain =
                        Some(Drain { status: DrainStatus::Canceled, updated: now, meta, ..drain });
                    node.record(now, Subsystem::Drain, "Node drain disabled");
                }
                node.eligible |= make_eligible;
            }
        }
        Ok(self.transact(now, |control| {
            control.put_node(node);
            control.follow_drain(id);
            control.evaluate_jobs_on(id, Trigger::NodeDrain)
        }))
    }

    /// Drains a node at its own wish, and says whether it may go. It asks until it may.
    pub fn depart(&mut self, id: NodeId, departure: Departure, now: Time) -> bool {
        let Departure { within, ignore_system_jobs } = departure;
        let state = self.state();
        let Some(node) = state.node(id) else { return true };
        // An operator's drain goes on as it was ordered, if it ends in time.
        match node.draining() {
            Some(drain) if drain.deadline.is_some_and(|end| end <= now + within) => return false,
            None if !node.eligible
                && state.node_allocs(node).all(|it| may_stay(state, it, ignore_system_jobs)) =>
            {
                return true;
            }
            _ => {}
        }
        let meta = [("message".to_owned(), "shutting down".to_owned())].into();
        let order = DrainOrder::Begin { within: Some(within), ignore_system_jobs };
        self.drain_node(id, order, meta, now).is_err()
    }

    /// After an allocation of the node has ended. A drain is over when its processes are gone.
    pub(crate) fn follow_drain(&mut self, id: NodeId) {
        let (state, now) = (self.state(), self.head.now);
        let Some(entry) = state.node(id).filter(|node| node.draining().is_some()) else { return };
        if state.node_allocs(entry).any(|alloc| must_leave(state, alloc)) {
            // It may be the turn of system jobs now.
            return self.mark_everywhere();
        }
        let mut node = herder_model::Node::clone(entry);
        node.drain
            .iter_mut()
            .for_each(|drain| (drain.status, drain.updated) = (DrainStatus::Complete, now));
        node.record(now, Subsystem::Drain, "Node drain complete");
        self.put_node(node);
    }
}

/// Whether a drain is waiting for this allocation to end.
pub(crate) fn must_leave(state: &State, alloc: &AllocEntry) -> bool {
    let drain = state.node(alloc.node).and_then(|node| node.draining());
    drain.is_some_and(|drain| !may_stay(state, alloc, drain.ignore_system_jobs))
}

fn may_stay(state: &State, alloc: &AllocEntry, ignore_system_jobs: bool) -> bool {
    let is_system = || kind(state, alloc).is_some_and(JobKind::runs_on_every_node);
    alloc.has_ended() || ignore_system_jobs && is_system()
}

fn kind(state: &State, alloc: &AllocEntry) -> Option<JobKind> {
    state.version_of(alloc).map(|version| version.job.kind)
}

fn surges(state: &State, alloc: &AllocEntry) -> bool {
    let current = state.job(&alloc.job).and_then(|job| job.current());
    current
        .and_then(|row| row.version.job.group(&alloc.group))
        .is_some_and(|it| it.migrate_surge() > 0)
}

pub(crate) fn wait(state: &State, node: &NodeEntry, now: Time) -> Option<Wait> {
    let drain = node.draining()?;
    let left: Vec<_> = state.node_allocs(node).filter(|alloc| must_leave(state, alloc)).collect();
    let name = |alloc: &&AllocEntry| {
        let why = match kind(state, alloc) {
            _ if !alloc.is_wanted() => "stopping",
            Some(JobKind::Batch | JobKind::SysBatch) => "may finish first",
            Some(JobKind::System) => "leaves last",
            Some(JobKind::Service) if surges(state, alloc) => {
                "stays until its successor is healthy"
            }
            Some(JobKind::Service) | None => "waits until those moved before it are healthy",
        };
        format!("{} ({}, {why})", alloc.name(), alloc.id.short())
    };
    let mut names: Vec<_> = left.iter().take(BLOCKERS_NAMED).map(name).collect();
    names.extend((left.len() > BLOCKERS_NAMED).then(|| "and more".to_owned()));
    let message =
        format!("{} yet to leave: {}", allocations(left.len(), "has", "have"), names.join(", "));
    let remedy = format!("herder node drain -enable -force {}", node.info.id.short());
    let wait = match drain.deadline {
        None => Wait::open(Reason::Drain, message, drain.started, remedy),
        Some(deadline) if deadline > now => Wait::bounded(
            Reason::Drain,
            message,
            drain.started,
            deadline,
            "whatever is left is stopped",
        )
        .with_remedy(remedy),
        // They have all been told to stop, and each has a deadline of its own.
        Some(deadline) => {
            let until = next_multiple(deadline, Duration::from_mins(1), now);
            Wait::bounded(
                Reason::Drain,
                message,
                drain.started,
                until,
                "the drain is over, if they have ended",
            )
        }
    };
    Some(wait.blocked_on(Blocker::Allocation(left.first()?.id)))
}
