//! Removing the files of finished allocations, oldest first.

use std::collections::{BTreeMap, BTreeSet};

use herder_model::{AllocId, Duration, Time};

use super::Machine;
use crate::alloc::Alloc;
use crate::context::Context;
use crate::errand::{Arrived, Errand, earliest};
use crate::task::PATIENCE;
use crate::{Action, Effect, Reply, Tombstone};

const REMOVE_PATIENCE: Duration = Duration::from_mins(10);
const RETRY: Duration = Duration::from_secs(30);
/// Keeps a removal from competing for the disk with the start that called for it.
const AFTER_A_START: Duration = Duration::from_secs(1);
/// A server that lags, or was restored from a snapshot, can offer a finished allocation again.
const MAX_TOMBSTONES: usize = 4096;

#[derive(Default)]
pub struct Collector {
    /// When the limits are checked next. `None` while no allocation has ended.
    due: Option<Time>,
    disk: Errand,
    /// The disk was too full, so it is measured again after the removals under way.
    pressed: bool,
    /// Ended and to be removed.
    queue: BTreeSet<AllocId>,
    removals: BTreeMap<AllocId, Errand>,
}

impl Collector {
    /// For an allocation that has ended.
    pub fn consider(&mut self, cx: &Context, id: AllocId, alloc: &Alloc) {
        if alloc.removed {
            if !self.removals.contains_key(&id) {
                self.queue.insert(id);
            }
        } else {
            self.due.get_or_insert(cx.now + cx.settings.client.gc.interval.max(AFTER_A_START));
        }
    }

    /// The node is about to have `count` allocations.
    pub fn make_room(&mut self, cx: &Context, count: usize) {
        if count > cx.settings.client.gc.max_allocs as usize {
            self.due = self.due.map(|due| due.min(cx.now + AFTER_A_START));
        }
    }

    pub fn wake(&self) -> Option<Time> {
        earliest(self.removals.values().map(Errand::wake).chain([self.due, self.disk.wake()]))
    }
}

impl Machine {
    /// Has the allocation's files removed once it has ended.
    pub(super) fn remove(&mut self, id: AllocId) {
        let Some(alloc) = self.allocs.get_mut(&id).filter(|alloc| !alloc.removed) else { return };
        alloc.removed = true;
        self.cx.journal.note(Some(id), self.cx.now);
        if alloc.has_ended() {
            self.collector.consider(&self.cx, id, alloc);
        }
    }

    /// What may be removed, oldest first. A disk is kept for a successor, unless it is `asked` for by id.
    pub(super) fn collectable(&self, asked: bool) -> Vec<AllocId> {
        let kept = self.allocs.iter().filter(|(_, alloc)| alloc.has_ended() && !alloc.removed);
        let known = kept.filter(|(id, _)| self.reporter.is_acknowledged(**id));
        let awaited: BTreeSet<_> = self.allocs.values().filter_map(Alloc::heir_of).collect();
        let known = known.filter(|(id, alloc)| {
            !awaited.contains(id) && (asked || !alloc.may_have_heir(self.cx.now))
        });
        let by_age: BTreeSet<_> = known.map(|(&id, alloc)| (alloc.finished(), id)).collect();
        by_age.into_iter().map(|(_, id)| id).collect()
    }

    pub(super) fn collect(&mut self, result: &mut Arrived) {
        self.finish_removals(result);
        self.check_limits(result);
        self.begin_removals();
    }

    fn check_limits(&mut self, result: &mut Arrived) {
        let (limits, now) = (self.cx.settings.client.gc, self.cx.now);
        if let Some(Ok(Reply::Disk(used))) = self.collector.disk.outcome(&mut self.cx, result)
            && (used.space > limits.disk_usage_threshold
                || used.inodes > limits.inode_usage_threshold)
            && let Some(&oldest) = self.collectable(false).first()
        {
            self.remove(oldest);
            self.collector.pressed = true;
        }
        let idle = self.collector.queue.is_empty() && self.collector.removals.is_empty();
        let due = self.collector.due.take_if(|due| *due <= now).is_some();
        if !(due || self.collector.pressed && idle) {
            return;
        }
        self.collector.pressed = false;
        let kept = self.allocs.values().filter(|alloc| !alloc.removed).count();
        let excess = kept.saturating_sub(limits.max_allocs as usize);
        self.collectable(false).into_iter().take(excess).for_each(|id| self.remove(id));
        let left = self.allocs.iter().find(|(_, alloc)| alloc.has_ended() && !alloc.removed);
        if let Some((&id, alloc)) = left {
            self.collector.consider(&self.cx, id, alloc);
            self.collector.disk.send(&mut self.cx, None, Action::MeasureDisk, Some(PATIENCE));
        }
    }

    fn begin_removals(&mut self) {
        let Collector { queue, removals, .. } = &mut self.collector;
        let parallel = self.cx.settings.client.gc.parallel_destroys.max(1) as usize;
        let busy = removals.values().filter(|call| matches!(call, Errand::Out { .. })).count();
        // A driver's clean-up waits for the disk, which may need this very removal first.
        let disk_failing = self.cx.journal.error().is_some();
        let cleaned_up =
            |alloc: &Alloc| alloc.is_cleaned_up() || disk_failing && !alloc.has_grounds();
        let may_go = |id: &AllocId| {
            self.allocs.get(id).is_some_and(cleaned_up) && !self.witness.is_reading(*id)
        };
        for id in queue.extract_if(.., may_go).take(parallel.saturating_sub(busy)) {
            let call = removals.entry(id).or_default();
            call.send(&mut self.cx, None, Action::RemoveFolders(id), Some(REMOVE_PATIENCE));
        }
    }

    fn finish_removals(&mut self, result: &mut Arrived) {
        let Collector { queue, removals, .. } = &mut self.collector;
        let mut gone = Vec::new();
        removals.retain(|&id, call| {
            match call.outcome(&mut self.cx, result) {
                Some(Ok(_)) => gone.push(id),
                Some(Err(_)) => *call = Errand::Resting(self.cx.now + RETRY),
                None if call.is_free(self.cx.now) => drop(queue.insert(id)),
                None => {}
            }
            !matches!(call, Errand::Idle)
        });
        gone.into_iter().for_each(|id| self.bury(id));
    }

    fn bury(&mut self, id: AllocId) {
        let Some(alloc) = self.allocs.remove(&id) else { return };
        let now = self.cx.now;
        if self.tombstones.len() >= MAX_TOMBSTONES
            && let Some((&oldest, _)) = self.tombstones.iter().min_by_key(|(_, stone)| stone.at)
        {
            self.tombstones.remove(&oldest);
            self.cx.journal.note(Some(oldest), now);
        }
        self.tombstones.insert(id, Tombstone { phase: alloc.phase(), at: now });
        self.cx.journal.note(Some(id), now);
        self.timers.set(&id, None);
        self.reporter.forget(id);
        self.cx.effects.push(Effect::Changed(id));
    }
}
