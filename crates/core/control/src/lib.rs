//! The cluster's one writer.
//!
//! [`Control`] owns a *head* copy of the state. A request is checked against the head and turned
//! into a transaction, which the head takes at once; the shell commits transactions in order, and
//! answers only when what a request saw has been committed. Between requests the shell calls
//! [`Control::work`], which looks at one job that may need something.
//!
//! A `Control` lasts for one term of leadership. Whatever it holds beside the head is derived, and
//! its successor works that out again.

mod accessors;
mod acl;
mod agenda;
mod allocs;
mod auth_methods;
mod blocked;
mod catalog;
pub mod census;
mod claims;
mod cluster;
mod dependencies;
mod deployments;
mod disconnects;
mod drains;
mod evals;
pub mod events;
mod failures;
mod gc;
mod head;
mod jobs;
mod keys;
mod launches;
mod locks;
mod nodes;
mod pass;
mod place;
mod preview;
mod queue;
mod rebalance;
mod refusal;
mod restore;
mod scaling;
mod services;
mod tags;
mod variables;
mod versions;
mod volumes;
pub mod why;

use std::collections::BTreeSet;
use std::ops::Bound;

use herder_model::{Duration, JobKey, Scheduler, Time};
use herder_state::{State, Transaction};

pub use acl::{RoleDraft, RoleLink, TokenDraft};
pub use deployments::{Steered, Steering};
pub use drains::DrainOrder;
pub use failures::{FAILURES_PER_CLUSTER, FAILURES_PER_GROUP, LOSSES_PER_GROUP};
pub use gc::Retention;
pub use jobs::{Registered, Registration};
pub use keys::{KeyChore, KeyPolicy, next_activation, token_holder};
pub use launches::{Dispatch, Launched};
pub use locks::{Held, LockRequest};
pub use pass::Tally;
pub use preview::{Preview, preview};
pub use rebalance::{Move, rebalancing};
pub use refusal::Refusal;
pub use restore::restored;
pub use scaling::Scale;
pub use variables::{Written, check_variable};
pub use volumes::VolumeDraft;

const SWEEP_INTERVAL: Duration = Duration::from_mins(5);

#[derive(Clone, Debug)]
pub struct Settings {
    pub tracked_versions: usize,
    pub retention: Retention,
    /// How long a node may take to notice that it has lost its server.
    pub heartbeat: Duration,
    /// What a new cluster starts with.
    pub scheduler: Scheduler,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tracked_versions: 6,
            retention: Retention::default(),
            heartbeat: Duration::from_secs(10),
            scheduler: Scheduler::default(),
        }
    }
}

pub struct Control {
    settings: Settings,
    head: head::Head,
    agenda: agenda::Agenda,
    blocked: blocked::Blocked,
    /// Jobs that run on every node, and so must hear of each node's changes.
    everywhere: BTreeSet<JobKey>,
    /// Parameterized jobs of which dispatches are queued.
    queues: BTreeSet<JobKey>,
    /// A slow look at every job, in case something was missed. Finding anything to do is a fault.
    sweep: Round,
    collection: Round,
    catalog: catalog::Watch,
    lock_lapses: locks::Lapses,
    /// See [`Self::on_behalf`].
    serves_management: bool,
}

/// Goes through the jobs now and then, one at a time, when there is nothing else to do.
struct Round {
    interval: Duration,
    due: Time,
    last_seen: Option<JobKey>,
}

impl Round {
    fn new(interval: Duration, now: Time) -> Self {
        Self { interval, due: now + interval, last_seen: None }
    }

    /// `None` ends the round.
    fn next(&mut self, state: &State, now: Time) -> Option<JobKey> {
        let from = self.last_seen.take().map_or(Bound::Unbounded, Bound::Excluded);
        self.last_seen = state.jobs((from, Bound::Unbounded)).next().map(|(key, _)| key.clone());
        if self.last_seen.is_none() {
            self.due = now + self.interval;
        }
        self.last_seen.clone()
    }
}

impl Control {
    /// `seed` gives ids and ports, so it must be unpredictable in production.
    pub fn new(state: State, settings: Settings, seed: [u8; 32], now: Time) -> Self {
        let mut control = Self::idle(state, settings, seed, now);
        if control.state().cluster().is_none() {
            control.transact(now, Self::found);
        }
        control.mark_all();
        control.start_catalog_timers(now);
        control
    }

    fn idle(state: State, settings: Settings, seed: [u8; 32], now: Time) -> Self {
        Self {
            collection: Round::new(settings.retention.interval, now),
            settings,
            head: head::Head::new(state, seed, now),
            agenda: agenda::Agenda::default(),
            blocked: blocked::Blocked::default(),
            everywhere: BTreeSet::new(),
            catalog: catalog::Watch::default(),
            queues: BTreeSet::new(),
            serves_management: false,
            lock_lapses: locks::Lapses::new(),
            sweep: Round::new(SWEEP_INTERVAL, now),
        }
    }

    /// The head: it includes what has not been committed yet.
    pub fn state(&self) -> &State {
        self.head.state()
    }

    /// What has been decided since the last call, in order.
    pub fn take_transactions(&mut self) -> Vec<Transaction> {
        self.head.take_transactions()
    }

    /// Mistakes of herder's own that were caught and did no harm. There should never be any.
    pub fn take_faults(&mut self) -> Vec<String> {
        std::mem::take(&mut self.head.faults)
    }

    /// Does one bounded piece of work. Returns false when there is none until [`Self::next_due`].
    pub fn work(&mut self, now: Time) -> bool {
        if self.tend_catalog_timers(now) {
            return true;
        }
        for key in self.agenda.take_due(now) {
            self.mark(&key);
        }
        self.blocked.note_openings(self.head.take_openings());
        // Room goes to the highest priority that wants it, and to whoever has waited among equals.
        let woken = self.blocked.wake(self.head.state(), self.agenda.top_priority());
        match woken.or_else(|| self.agenda.pop()) {
            Some(key) => drop(self.pass(&key, now)),
            None if self.sweep.due <= now => self.sweep_one(now),
            None if self.collection.due <= now => self.collect_one(now),
            None => return false,
        }
        true
    }

    pub fn next_due(&self) -> Time {
        let rounds = self.sweep.due.min(self.collection.due);
        self.agenda.next_due().into_iter().chain(self.next_catalog_timer()).fold(rounds, Time::min)
    }

    fn sweep_one(&mut self, now: Time) {
        if let Some(key) = self.sweep.next(self.head.state(), now)
            && !self.agenda.is_resting(&key)
            && self.pass(&key, now).acted
        {
            self.head.faults.push(format!("the sweep found work that was missed in {key:?}"));
        }
    }

    fn mark_all(&mut self) {
        let jobs: Vec<_> = self.state().jobs(..).map(|(key, _)| key.clone()).collect();
        jobs.iter().for_each(|key| self.mark(key));
    }

    fn mark(&mut self, key: &JobKey) {
        self.agenda.mark(key, standing(self.head.state(), key));
    }

    /// Whatever `write` puts becomes one transaction.
    fn transact<T>(&mut self, now: Time, write: impl FnOnce(&mut Self) -> T) -> T {
        self.head.now = now;
        let result = write(self);
        self.head.finish();
        result
    }
}

/// A job that is being stopped comes first, since it frees room.
fn priority(state: &State, key: &JobKey) -> u32 {
    let current = state.job(key).and_then(|job| job.current()).filter(|row| !row.version.stopped);
    current.map_or(u32::MAX, |row| row.version.job.priority)
}

fn standing(state: &State, key: &JobKey) -> agenda::Standing {
    let size = state.job(key).map_or(0, |job| {
        let groups = job.current().into_iter().flat_map(|row| &row.version.job.groups);
        job.live_count().max(groups.map(|group| group.count as usize).sum())
    });
    agenda::Standing { priority: priority(state, key), is_large: size > pass::SMALL_JOB }
}
