//! The node's machine: all of its allocations, and what lies between them.

mod admit;
mod assign;
mod collect;
mod consul;
mod report;
mod request;
mod save;
mod view;
mod watch;
mod witness;

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::{AllocId, JobVersion, NodeInfo, Time, Timers, VersionId};
use herder_protocol::{Inbox, Stamp};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub use self::view::{Run, View};
use crate::alloc::{Alloc, Spec};
use crate::context::Context;
use crate::errand::{Arrived, earliest};
use crate::journal::Journal;
use crate::{AllocRecord, Effect, Event, Settings, Stored, Tombstone};

pub struct Machine {
    cx: Context,
    boot_id: String,
    abandoned: bool,
    inbox: Inbox,
    allocs: BTreeMap<AllocId, Alloc>,
    /// One copy of each version that an allocation uses.
    versions: BTreeMap<VersionId, Arc<JobVersion>>,
    tombstones: BTreeMap<AllocId, Tombstone>,
    /// When each allocation is to be looked at next.
    timers: Timers<AllocId>,
    /// Something has happened that may open a gate.
    gates_stale: bool,
    reporter: report::Reporter,
    watcher: watch::Watcher,
    witness: witness::Witness,
    saver: save::Saver,
    collector: collect::Collector,
    signals: Vec<request::Signal>,
}

impl Machine {
    /// Does nothing until [`Event::Booted`]. Fails with an allocation whose stored rows do not
    /// belong together.
    pub fn new(
        settings: Settings,
        node: Arc<NodeInfo>,
        stored: Stored,
        seed: u64,
        now: Time,
    ) -> Result<Self, AllocId> {
        let Stored { node: record, allocs, versions, tombstones } = stored;
        let restore = |(id, record): (AllocId, AllocRecord)| {
            let version = versions.get(&record.alloc.version).ok_or(id)?;
            let spec = Spec::new(record.alloc.clone(), version.clone()).ok_or(id)?;
            Ok((id, Alloc::restore(spec, record, now).ok_or(id)?))
        };
        Ok(Self {
            cx: Context {
                now,
                settings,
                node,
                alone_since: Some(now),
                consul_edition: 0,
                journal: Journal::default(),
                random: ChaCha8Rng::seed_from_u64(seed),
                calls_made: 0,
                effects: Vec::new(),
            },
            boot_id: record.boot_id,
            abandoned: false,
            inbox: Inbox::new(record.seen),
            allocs: allocs.into_iter().map(restore).collect::<Result<_, AllocId>>()?,
            saver: save::Saver::new(&versions),
            versions,
            tombstones,
            timers: Timers::default(),
            gates_stale: true,
            reporter: report::Reporter::default(),
            watcher: watch::Watcher::default(),
            witness: witness::Witness::default(),
            collector: collect::Collector::default(),
            signals: Vec::new(),
        })
    }

    pub fn step(&mut self, event: Event, now: Time) -> Vec<Effect> {
        self.cx.now = now;
        let mut result = None;
        match event {
            Event::Booted { boot_id } => self.boot(boot_id),
            Event::Timer => {}
            Event::Connected => {
                self.inbox.begin_session();
                self.pause();
            }
            Event::Disconnected => self.pause(),
            Event::Data(data) => self.take_data(data),
            Event::Assignments(assignments) => self.assign(assignments),
            Event::ReportAck(sequence) => self.reporter.acknowledge(sequence),
            Event::Standings(standings) => self.take_standings(standings),
            Event::NodeChanged(node) => self.change_node(node),
            Event::Downloading(call) => {
                if let Some(alloc) = call.alloc.and_then(|id| self.allocs.get_mut(&id)) {
                    alloc.tasks.iter_mut().for_each(|task| task.downloading(call, now));
                }
                call.alloc.into_iter().for_each(|id| self.advance(id, &mut None));
            }
            Event::Finished(call, outcome) => {
                result = Some((call, outcome));
                call.alloc.into_iter().for_each(|id| self.advance(id, &mut result));
            }
            Event::Request(id, request) => self.request(id, request),
            Event::Abandon => self.abandon(),
        }
        self.finish_save(&mut result);
        self.finish_signals(&mut result);
        for id in Vec::from_iter(self.timers.due(now).copied()) {
            self.advance(id, &mut None);
        }
        while std::mem::take(&mut self.gates_stale) {
            for id in self.admit() {
                self.advance(id, &mut None);
            }
        }
        self.witness.finish(&mut self.cx, &mut result, &mut self.reporter);
        self.collect(&mut result);
        self.begin_save();
        self.reporter.flush(&mut self.cx);
        self.watcher.flush(&mut self.cx);
        std::mem::take(&mut self.cx.effects)
    }

    /// `None` if only another event can change anything.
    pub fn next_wake(&self) -> Option<Time> {
        let parts = [
            self.timers.earliest(),
            self.cx.journal.wake(),
            self.saver.wake(),
            self.reporter.wake(),
            self.witness.wake(),
            self.collector.wake(),
        ];
        earliest(parts.into_iter().chain(self.signals.iter().map(request::Signal::wake)))
    }

    /// The newest assignments that the node has acted on.
    pub const fn seen(&self) -> Option<Stamp> {
        self.inbox.seen()
    }

    fn boot(&mut self, boot_id: String) {
        if self.boot_id != boot_id {
            self.boot_id = boot_id;
            for (&id, alloc) in self.allocs.iter_mut().filter(|(_, alloc)| !alloc.has_ended()) {
                alloc.rebooted(&mut self.cx);
                self.cx.journal.note(Some(id), self.cx.now);
            }
        }
        self.advance_all();
    }

    /// Nothing is said to a server until it has sent the whole set of assignments.
    fn pause(&mut self) {
        self.reporter.pause();
        self.watcher.pause();
        if self.cx.alone_since.is_none() {
            self.cx.alone_since = Some(self.cx.now);
            self.advance_all();
        }
    }

    fn advance_all(&mut self) {
        for id in self.allocs.keys().copied().collect::<Vec<_>>() {
            self.advance(id, &mut None);
        }
    }

    /// The one place where an allocation moves, so that no change goes unreported or unsaved.
    fn advance(&mut self, id: AllocId, result: &mut Arrived) {
        let Some(alloc) = self.allocs.get_mut(&id) else { return };
        alloc.advance(&mut self.cx, result);
        self.timers.set(&id, alloc.wake(&self.cx));
        self.watcher.observe(&mut self.cx, alloc);
        if alloc.has_ended() {
            self.collector.consider(&self.cx, id, alloc);
        }
        let Some(change) = self.reporter.observe(&self.cx, alloc) else { return };
        self.gates_stale |= change.frees_resources;
        if change.of_record {
            self.cx.journal.note(Some(id), self.cx.now);
        }
        for (task, at) in change.setbacks {
            self.witness.begin(&mut self.cx, id, task, at);
        }
        self.cx.effects.push(Effect::Changed(id));
    }
}
