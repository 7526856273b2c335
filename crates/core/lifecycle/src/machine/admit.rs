//! Holding back a start until what it needs has been let go of.
//!
//! The servers may place an allocation on what a stopping one still holds; only the node knows
//! when that is really free.

use herder_model::{AllocId, Allocation, AssignedPort, Capacity, Duration, Time};

use super::Machine;
use crate::alloc::{Alloc, Gate};
use crate::task::Task;

/// What the servers get to move an allocation away from one that has proved unkillable.
const GRACE: Duration = Duration::from_secs(30);

struct Leaving<'a> {
    alloc: &'a Allocation,
    by: Time,
    unkillable: bool,
}

impl Machine {
    /// Judges the gate of each allocation that stands at it, and returns those that changed.
    pub(super) fn admit(&mut self) -> Vec<AllocId> {
        let changes = self.judge_gates();
        for (id, gate) in &changes {
            if let Some(alloc) = self.allocs.get_mut(id) {
                alloc.gate = gate.clone();
            }
        }
        changes.into_iter().map(|(id, _)| id).collect()
    }

    fn judge_gates(&self) -> Vec<(AllocId, Gate)> {
        let mut free = self.cx.node.usable();
        let mut leaving = Vec::new();
        let mut waiting = Vec::new();
        for alloc in self.allocs.values() {
            if alloc.is_at_gate() {
                waiting.push(alloc);
            } else if alloc.gate == Gate::Open && !alloc.has_ended() {
                free = free - alloc.spec.alloc.size;
                let unkillable = alloc.tasks.iter().any(Task::is_unkillable);
                let by = alloc.stopped_by(&self.cx);
                leaving.extend(by.map(|by| Leaving { alloc: &alloc.spec.alloc, by, unkillable }));
            }
        }
        // The one that may take longest is named, so that the deadline covers them all.
        leaving.sort_by_key(|other| std::cmp::Reverse(other.by));
        waiting.sort_by_key(|alloc| alloc.spec.alloc.desired_since);
        let mut changes = Vec::new();
        for alloc in waiting {
            let gate = self.gate(alloc, free, &leaving);
            if gate == Gate::Open {
                free = free - alloc.spec.alloc.size;
            }
            if gate != alloc.gate {
                changes.push((alloc.spec.alloc.id, gate));
            }
        }
        changes
    }

    fn gate(&self, alloc: &Alloc, free: Capacity, leaving: &[Leaving<'_>]) -> Gate {
        let since = match alloc.gate {
            Gate::Behind { since, .. } => since,
            Gate::Closed | Gate::Open => self.cx.now,
        };
        let row = &alloc.spec.alloc;
        let clash = leaving.iter().find_map(|other| Some((other, other.holds_of(row)?)));
        let room = || {
            let dimension = free.short_of(row.size)?;
            Some((leaving.first()?, format!("the {} that this one needs", dimension.name())))
        };
        match clash.or_else(room) {
            Some((other, holds)) => {
                let until = other.by.max(since) + GRACE;
                Gate::Behind { other: other.alloc.id, holds, since, until }
            }
            None => Gate::Open,
        }
    }
}

impl Leaving<'_> {
    fn holds_of(&self, new: &Allocation) -> Option<String> {
        let old = self.alloc;
        let taken = |port: &&AssignedPort| old.ports.iter().any(|held| overlap(held, port));
        let port = new.ports.iter().find(taken).map(|port| format!("port {}", port.number));
        let same_slot = old.slot == new.slot && old.group == new.group && old.job == new.job;
        let is_held = |(_, core): &&(_, u16)| old.extras.cores.iter().any(|(_, held)| held == core);
        let core = new.extras.cores.iter().find(is_held).map(|(_, core)| format!("core {core}"));
        port.or(core)
            .or_else(|| (same_slot && !self.unkillable).then(|| format!("the name {}", new.name())))
    }
}

fn overlap(a: &AssignedPort, b: &AssignedPort) -> bool {
    let any = a.address.is_unspecified() || b.address.is_unspecified();
    a.number == b.number && (any || a.address == b.address) && !(a.is_shared && b.is_shared)
}
