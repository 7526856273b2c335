//! One look at one job: reconcile, carry the plan out, and repeat until nothing is left to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::{
    AllocId, DeploymentId, Desired, Duration, GroupName, JobKey, Reason, Shortfall, StopReason,
    Time, Trigger, Wait,
};
use herder_placement::has_preferences;
use herder_reconcile::waits::allocations;
use herder_reconcile::{Action, Comparisons, GroupPlan, Plan, reconcile};
use herder_state::{Change, Ending, GroupOutlook, Outlook};

use crate::blocked::Need;
use crate::head::random_bits;
use crate::place::{Unplaceable, tally};
use crate::{Control, priority, standing};

/// A look ends after this many placements, so that a large job does not hold up small ones.
const SLICE: usize = 256;
/// A search with preferences goes through every node, which only a longer look pays for.
const SLICE_WITH_PREFERENCES: usize = 1024;
/// Until it has this many, a job does not make way for other large ones. Jobs that took turns would
/// fill the same nodes, whose fit would then outweigh that they have a copy.
const TURN: usize = 1024;
/// A plan takes a handful of rounds to run dry. This many means that two rules undo each other.
const MAX_ROUNDS: usize = 16;
/// A look costs time for each live allocation, so reports earn a large job one only now and then.
const REST_PER_ALLOC: Duration = Duration::from_nanos(20_000);
pub(crate) const SMALL_JOB: usize = 100;

/// What a look did to a group, in the terms of `job plan`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub place: u32,
    pub stop: u32,
    pub migrate: u32,
    pub in_place: u32,
    pub destructive: u32,
    pub canary: u32,
    pub preemptions: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// Whether an allocation or a deployment's status changed.
    pub acted: bool,
    pub tallies: BTreeMap<GroupName, Tally>,
    pub unplaced: BTreeMap<GroupName, Shortfall>,
    pub preempted: Vec<AllocId>,
    /// Why allocations were asked for, in case no evaluation says so.
    pub trigger: Option<Trigger>,
    /// How many more may be placed in this look.
    pub allowance: usize,
}

impl Control {
    pub(crate) fn pass(&mut self, key: &JobKey, now: Time) -> Outcome {
        let prefers = self.current(key).is_some_and(|version| has_preferences(&version.job));
        let slice = if prefers { SLICE_WITH_PREFERENCES } else { SLICE };
        self.pass_within(key, slice.max(self.live_count(key) / 8), now)
    }

    pub(crate) fn pass_within(&mut self, key: &JobKey, allowance: usize, now: Time) -> Outcome {
        self.transact(now, |control| {
            let mut outcome = Outcome { allowance, ..Outcome::default() };
            let (asked, before) = (control.asked(key), control.state().revision());
            if control.queues.contains(key) {
                control.give_turns(key);
            }
            let mut comparisons = Comparisons::default();
            for _ in 0..MAX_ROUNDS {
                let Some(mut plan) = control.plan(key, &mut comparisons) else { return outcome };
                let mut changed = plan.is_interim || !plan.actions.is_empty();
                if let Some(deployment) = plan.deployment.take() {
                    control.put_deployment(deployment);
                }
                for action in plan.actions.drain(..) {
                    control.carry_out(key, action, &mut outcome.tallies);
                }
                let mut unplaceable = Vec::new();
                let is_paused = control.state().scheduler().pause_eval_broker;
                for (name, group) in plan.groups.iter().filter(|_| !is_paused && !plan.is_held) {
                    changed |=
                        control.place(key, name, group, asked.id, &mut outcome, &mut unplaceable);
                }
                outcome.acted |= changed;
                if !changed || outcome.allowance == 0 {
                    let is_held =
                        is_paused && plan.groups.values().any(|group| !group.requests.is_empty());
                    let is_whole = outcome.allowance > 0 && !is_held;
                    unplaceable.extend(control.groups_without_nodes(key));
                    plan.wake = plan.wake.into_iter().chain(control.launch_if_due(key)).min();
                    control.settle(key, plan, unplaceable, &mut outcome);
                    control.answer(
                        key,
                        asked,
                        outcome.trigger,
                        is_whole.then_some(&outcome.unplaced),
                    );
                    control.follow_queue(key);
                    if control.state().revision() != before {
                        control.mark_dependents(key);
                    }
                    return outcome;
                }
            }
            control.head.faults.push(format!("the plan for {key:?} does not run dry"));
            control.agenda.looked_at(key, Some(now + Duration::from_secs(10)), None);
            outcome
        })
    }

    fn plan(&mut self, key: &JobKey, comparisons: &mut Comparisons) -> Option<Plan> {
        let now = self.head.now;
        let (state, _, rng) = self.head.placing();
        let fresh_id = || DeploymentId::from_bits(random_bits(rng));
        Some(reconcile(state, state.job(key)?, now, comparisons, fresh_id))
    }

    fn carry_out(
        &mut self,
        key: &JobKey,
        action: Action,
        tallies: &mut BTreeMap<GroupName, Tally>,
    ) {
        let now = self.head.now;
        let mut count = |control: &Self, id, part: fn(&mut Tally) -> &mut u32| {
            let entry = control.state().alloc(id).cloned();
            entry.inspect(|entry| *part(tallies.entry(entry.group.clone()).or_default()) += 1)
        };
        match action {
            Action::Stop(id, reason) => {
                count(self, id, |tally| &mut tally.stop);
                self.order(id, Desired::Stop(reason));
            }
            Action::Displace(id, reason) => {
                if let Some(entry) = count(self, id, |tally| &mut tally.migrate) {
                    self.displace(&entry, reason);
                }
            }
            Action::TakeOver(id) => {
                self.amend(id, |alloc| {
                    if !alloc.runs_beside() {
                        (alloc.desired, alloc.desired_since) = (Desired::Held, now);
                    }
                    (alloc.canary, alloc.extras.surge) = (false, false);
                });
                if let Some(entry) = self.state().alloc(id).cloned() {
                    self.drop_claims_elsewhere(&entry);
                }
            }
            Action::Expire(id, deadline) => {
                if let Some(entry) = count(self, id, |tally| &mut tally.stop) {
                    self.order(id, Desired::Stop(StopReason::OutOfTime));
                    self.vacate(&entry, Ending::OutOfTime, deadline);
                }
            }
            Action::Approve(id) => self.amend(id, |alloc| alloc.extras.on_trial = false),
            Action::Stay(id) => self.amend(id, |alloc| alloc.extras.bound_for = None),
            Action::Start(id) => self.order(id, Desired::Run),
            Action::UpdateInPlace(id, deployment) => {
                count(self, id, |tally| &mut tally.in_place);
                if let Some(version) = self.current(key).map(|version| version.id) {
                    self.amend(id, |alloc| {
                        (alloc.version, alloc.deployment) = (version, deployment);
                        alloc.extras.on_trial = false;
                    });
                }
            }
            Action::Reinstate(id) => {
                self.amend(id, |alloc| (alloc.extras.absence, alloc.next) = (None, None));
            }
            Action::LiftFence(id) => self.amend(id, |alloc| alloc.extras.fence = None),
            Action::ForgetVacancy(group, slot) => {
                self.head.put(Change::RemoveVacancy(key.clone(), group, slot))
            }
        }
    }

    /// Records what is left waiting, and what should bring the next look.
    fn settle(
        &mut self,
        key: &JobKey,
        plan: Plan,
        unplaceable: Vec<Unplaceable>,
        outcome: &mut Outcome,
    ) {
        let now = self.head.now;
        let is_paused = self.state().scheduler().pause_eval_broker;
        let is_held = is_paused || plan.is_held;
        for (name, group) in plan.groups.iter().filter(|_| is_held) {
            let total = outcome.tallies.entry(name.clone()).or_default();
            group.requests.iter().for_each(|request| total.add(tally(request)));
        }
        let outlook = |GroupPlan { requests, delayed, mut waits, .. }| {
            let queued = if is_held { requests.len() } else { 0 };
            waits.extend((is_paused && queued > 0).then(|| paused(queued, now)));
            GroupOutlook { queued: queued.try_into().unwrap_or(u32::MAX), delayed, waits }
        };
        let mut groups: BTreeMap<_, _> =
            plan.groups.into_iter().map(|(name, group)| (name, outlook(group))).collect();
        let mut needs: Vec<Need> = Vec::new();
        for Unplaceable { group, unplaced, need, tally } in unplaceable {
            let outlook = groups.entry(group.clone()).or_default();
            outlook.queued += tally.place + tally.destructive + tally.canary;
            outlook.waits.retain(|wait| wait.reason != unplaced.wait.reason);
            outlook.waits.push(unplaced.wait);
            outcome.tallies.entry(group.clone()).or_default().add(tally);
            outcome.unplaced.insert(group, unplaced.shortfall);
            needs.push(need);
        }
        groups.retain(|_, group| *group != GroupOutlook::default());
        self.put_outlook(key, Outlook { groups });

        let priority = priority(self.state(), key);
        self.blocked.file(key, priority, now, needs);
        let live = self.live_count(key);
        let rest = (live > SMALL_JOB).then(|| now + REST_PER_ALLOC * live as i64);
        self.agenda.looked_at(key, plan.wake, rest);
        match outcome.allowance {
            0 if live < TURN => self.agenda.resume(key, standing(self.head.state(), key)),
            0 => self.mark(key),
            _ => {}
        }
        if self.current(key).is_some_and(|v| !v.stopped && v.job.kind.runs_on_every_node()) {
            self.everywhere.insert(key.clone());
        } else {
            self.everywhere.remove(key);
        }
    }

    fn put_outlook(&mut self, key: &JobKey, mut outlook: Outlook) {
        let Some(old) = self.state().job(key).map(|job| job.outlook()) else { return };
        // An open wait has gone on since it was first seen, however its message has changed.
        for (name, group) in &mut outlook.groups {
            for wait in group.waits.iter_mut().filter(|wait| wait.deadline.is_none()) {
                let is_same =
                    |old: &&Wait| (old.reason, &old.blocked_on) == (wait.reason, &wait.blocked_on);
                let before = old.groups.get(name).and_then(|old| old.waits.iter().find(is_same));
                wait.since = before.map_or(wait.since, |before| before.since);
            }
        }
        if outlook != *old {
            self.head.put(Change::Outlook(key.clone(), Arc::new(outlook)));
        }
    }

    fn live_count(&self, key: &JobKey) -> usize {
        self.state().job(key).map_or(0, |job| job.live_count())
    }
}

fn paused(queued: usize, now: Time) -> Wait {
    let message =
        format!("the scheduler is paused, and {} no node", allocations(queued, "has", "have"));
    Wait::open(
        Reason::SchedulerPaused,
        message,
        now,
        "herder operator scheduler set-config -pause-eval-broker=false",
    )
}

impl Tally {
    pub(crate) fn add(&mut self, other: Self) {
        self.place += other.place;
        self.destructive += other.destructive;
        self.canary += other.canary;
        self.preemptions += other.preemptions;
    }
}
