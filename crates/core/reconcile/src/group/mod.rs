//! The slots of one group: who holds each, who follows, and what is asked for.

mod moves;

use herder_model::job::{Group, JobKind, Reschedule};
use herder_model::{
    Deployment, Desired, JobVersion, NodeId, Rescheduled, Slot, StopReason, Time, VersionId, Wait,
};
use herder_state::{AllocEntry, Ending, State, Vacancy};

use crate::deployment::rolling;
use crate::rollout::{Gate, Rollout};
use crate::slots::{Occupants, Slots, take_turn};
use crate::verdicts::Verdicts;
use crate::{Action, Comparisons, GroupPlan, Plan, Request, Role, absence, backoff, drain, waits};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub state: &'a State,
    pub current: &'a JobVersion,
    pub spec: &'a Group,
    pub now: Time,
    /// Why nothing of the job is placed just now.
    pub hold: Option<&'a Wait>,
}

/// What has to be done about a slot's holder.
#[derive(Clone, Copy)]
enum Due {
    Update,
    /// It has to leave its node. It may be outdated as well.
    Move,
}

struct Reconciler<'a, 'p> {
    cx: Context<'a>,
    rollout: Rollout<'a>,
    comparisons: &'p mut Comparisons,
    plan: &'p mut Plan,
    requests: Vec<Request>,
    fallback: Vec<Request>,
    verdicts: Verdicts<'a>,
}

pub(crate) fn reconcile<'a>(
    cx: Context<'a>,
    mut slots: Slots<'a>,
    deployment: Option<&'a Deployment>,
    comparisons: &mut Comparisons,
    plan: &mut Plan,
) {
    // The rest would be judging slots that are about to change; the next look does it.
    if drain::reconcile(cx, &slots, plan) {
        return;
    }
    let rollout = Rollout::of(deployment, &cx.spec.name);
    let (requests, fallback, verdicts) = Default::default();
    let mut this = Reconciler { cx, rollout, comparisons, plan, requests, fallback, verdicts };
    this.open_wanted_slots(&mut slots);
    let (mut outdated, mut moving) = (Vec::new(), Vec::new());
    for (&slot, occupants) in &slots {
        match this.tend(slot, occupants) {
            Some(Due::Update) => outdated.push((slot, occupants)),
            Some(Due::Move) => moving.push((slot, occupants)),
            None => {}
        }
    }
    match rollout.gate {
        _ if this.is_rolling() => this.roll(&slots, &outdated),
        Gate::Canaries => this.try_canaries(&slots, &outdated),
        Gate::Open | Gate::Paused | Gate::Failed => this.verdicts.held_back += outdated.len(),
    }
    this.move_on(&slots, &moving);
    let Reconciler { requests, fallback, mut verdicts, .. } = this;
    verdicts.has_requests = !requests.is_empty();
    let (delayed, waits) = (verdicts.delayed(), verdicts.into_waits(cx, rollout, plan));
    plan.groups.insert(cx.spec.name.clone(), GroupPlan { requests, fallback, delayed, waits });
}

/// When an allocation that is to run has used up its `max_run_duration`.
pub(crate) fn run_deadline(cx: Context<'_>, alloc: &AllocEntry) -> Option<Time> {
    let group = match alloc.version == cx.current.id {
        true => cx.spec,
        false => cx.state.version_of(alloc)?.job.group(&alloc.group)?,
    };
    let limit = group.max_run_duration.filter(|_| alloc.desired == Desired::Run)?;
    Some(alloc.desired_since + limit)
}

impl<'a> Reconciler<'a, '_> {
    /// Whether holders give way to the current version. A system job's do so for its canaries too.
    fn is_rolling(&self) -> bool {
        let everywhere = self.cx.current.job.kind.runs_on_every_node();
        self.rollout.gate == Gate::Open || self.rollout.gate == Gate::Canaries && everywhere
    }

    fn passes(&mut self, version: &JobVersion, node: NodeId) -> bool {
        let both = version.job.group(&self.cx.spec.name).zip(self.cx.state.node(node));
        both.is_some_and(|(group, node)| self.comparisons.filter(version, group).passes(node))
    }

    fn open_wanted_slots(&mut self, slots: &mut Slots<'a>) {
        let Context { state, current, spec, .. } = self.cx;
        let mut open = |slot| {
            slots.entry(slot).or_default();
        };
        if current.job.kind.runs_on_every_node() {
            let filter = self.comparisons.filter(current, spec);
            let nodes = state.nodes(..).filter(|node| spec.count > 0 && filter.passes(node));
            nodes.for_each(|node| open(Slot::Node(node.info.id)));
        } else {
            (0..spec.count).map(Slot::Index).for_each(open);
        }
    }

    fn wants(&mut self, slot: Slot) -> bool {
        let Context { state, current, spec, .. } = self.cx;
        match slot {
            Slot::Index(index) => index < spec.count,
            Slot::Node(id) => state.node(id).is_some_and(|node| {
                spec.count > 0 && self.comparisons.filter(current, spec).keeps(node)
            }),
        }
    }

    /// Does all that a slot needs short of beginning to replace its holder, and returns why
    /// that is needed.
    fn tend(&mut self, slot: Slot, occupants: &Occupants<'a>) -> Option<Due> {
        let is_on_trial = self.rollout.is_unpromoted() && self.rollout.gate != Gate::Failed;
        if !self.wants(slot) {
            // There may be more canaries than slots.
            let follower = occupants.follower.filter(|f| is_on_trial && self.is_our_canary(f));
            // A node that was away, or even forgotten, does not run finished work again on its return.
            let current = self.cx.current;
            let is_done = |vacancy: &Vacancy| {
                current.job.kind == JobKind::SysBatch
                    && vacancy.version == current.id
                    && matches!(vacancy.ending, Ending::Completed | Ending::OutOfTime)
            };
            let vacancy = occupants
                .vacancy
                .filter(|vacancy| !(is_on_trial && vacancy.follower || is_done(vacancy)));
            let unwanted = Occupants {
                holder: occupants.holder,
                follower: occupants.follower.filter(|_| follower.is_none()),
                absent: occupants.absent.clone(),
                vacancy,
                ..Occupants::default()
            };
            unwanted.clear(&self.cx.spec.name, slot, StopReason::NotNeeded, self.plan);
            follower.inspect(|canary| self.release(canary, occupants));
            return None;
        }
        if absence::reconcile(self.cx, slot, occupants, self.comparisons, self.plan)
            || self.call_off_move(occupants)
        {
            return None;
        }
        let is_outdated = occupants.holder.is_some_and(|holder| self.is_outdated(holder));
        if let Some(follower) = occupants.follower
            && self.tend_follower(follower, occupants, is_outdated)
        {
            return None;
        }
        let Some(holder) = occupants.holder else {
            self.fill(slot, occupants);
            return None;
        };
        // One that is about to be carried over gets the new version's limit.
        if (is_outdated || holder.version == self.cx.current.id) && self.expire(holder) {
            return None;
        }
        self.release(holder, occupants);
        if !is_outdated {
            self.carry_over(holder);
        }
        let has_follower = occupants.follower.is_some();
        let is_moving = self.is_moved_here(holder);
        let is_settled = !(is_outdated || is_on_trial || is_moving);
        if occupants.vacancy.is_some() && (is_settled || has_follower) {
            self.plan.actions.push(Action::ForgetVacancy(self.cx.spec.name.clone(), slot));
        }
        match has_follower {
            true => None,
            false if is_moving => Some(Due::Move),
            false => is_outdated.then_some(Due::Update),
        }
    }

    /// Returns whether its time is up.
    fn expire(&mut self, holder: &AllocEntry) -> bool {
        let Some(deadline) = run_deadline(self.cx, holder) else { return false };
        match deadline <= self.cx.now {
            true => self.plan.actions.push(Action::Expire(holder.id, deadline)),
            false => self.plan.wake_by(deadline),
        }
        deadline <= self.cx.now
    }

    /// Returns whether the slot is changing hands, and so is not to be judged further this time.
    fn tend_follower(
        &mut self,
        follower: &AllocEntry,
        slot: &Occupants<'a>,
        holder_is_outdated: bool,
    ) -> bool {
        if follower.extras.surge {
            return self.tend_surge(follower, slot, holder_is_outdated);
        }
        let Rollout { gate, .. } = self.rollout;
        let is_needed = if follower.canary {
            self.is_our_canary(follower) && (gate != Gate::Failed || !self.rollout.is_unpromoted())
        } else {
            let is_ours = match self.rollout.is_unpromoted() {
                true => self.is_our_trial(follower),
                false => !self.is_outdated(follower),
            };
            is_ours
                && gate != Gate::Failed
                && !self.is_kept_for_good(slot)
                && (holder_is_outdated || slot.holder.is_none())
        };
        if !is_needed {
            self.plan.actions.push(Action::Stop(follower.id, StopReason::RolloutAbandoned));
            return true;
        }
        let takes_over = if follower.canary {
            !self.rollout.is_unpromoted()
        } else {
            self.carry_over(follower);
            let deadline = waits::staging_deadline(follower, self.cx.spec);
            let is_ready = follower.status.as_ref().is_some_and(|status| status.ready);
            if deadline > self.cx.now {
                self.plan.wake_by(deadline);
            }
            slot.holder.is_none() || self.is_rolling() && (is_ready || deadline <= self.cx.now)
        };
        if takes_over {
            self.plan
                .actions
                .extend(slot.holder.map(|old| Action::Stop(old.id, StopReason::Updated)));
            self.plan.actions.push(Action::TakeOver(follower.id));
        } else {
            self.release(follower, slot);
            self.verdicts.held_back += usize::from(gate == Gate::Paused);
        }
        takes_over
    }

    fn is_our_canary(&self, alloc: &AllocEntry) -> bool {
        alloc.canary && self.rollout.part.is_some_and(|(ours, _)| alloc.deployment == Some(ours.id))
    }

    fn is_our_trial(&self, alloc: &AllocEntry) -> bool {
        alloc.extras.on_trial && alloc.version == self.cx.current.id
    }

    fn is_kept_for_good(&self, slot: &Occupants<'a>) -> bool {
        slot.holder.is_none()
            && !slot.absent.is_empty()
            && absence::is_for_good(&self.cx.current.job, self.cx.spec)
    }

    fn is_outdated(&mut self, alloc: &AllocEntry) -> bool {
        self.comparisons.is_outdated(self.cx.state, alloc, self.cx.current, self.cx.spec)
    }

    fn carry_over(&mut self, alloc: &AllocEntry) {
        // A system job's deployment begins late if no node took work at first.
        let deployment = self.rollout.active();
        let is_left_out = deployment.is_some() && alloc.deployment != deployment;
        if alloc.version != self.cx.current.id || is_left_out {
            self.plan.actions.push(Action::UpdateInPlace(alloc.id, deployment));
        } else if alloc.extras.on_trial && !self.rollout.is_unpromoted() {
            self.plan.actions.push(Action::Approve(alloc.id));
        }
    }

    /// Lets a held allocation start once the slot's earlier holders have ended.
    fn release(&mut self, alloc: &AllocEntry, slot: &Occupants<'a>) {
        if alloc.desired != Desired::Held {
            return;
        }
        if slot.obstructed_node() == Some(alloc.node) {
            self.plan.actions.push(Action::Displace(alloc.id, StopReason::Obstructed));
        } else if !slot.is_lingered_in() {
            self.plan.actions.push(Action::Start(alloc.id));
        }
    }

    fn fill(&mut self, slot: Slot, occupants: &Occupants<'a>) {
        if absence::is_awaited(self.cx, occupants) {
            self.verdicts.is_awaiting |= self.is_kept_for_good(occupants);
            return;
        }
        let Context { state, current, spec, .. } = self.cx;
        if let Slot::Node(id) = slot {
            let filter = self.comparisons.filter(current, spec);
            let takes_work = state.node(id).is_some_and(|node| filter.passes(node));
            if !takes_work || occupants.obstructed_node().is_some() {
                return;
            }
        }
        // A slot changes version only when the rollout moves it.
        let had =
            occupants.vacancy.filter(|vacancy| !vacancy.follower).map(|vacancy| vacancy.version);
        let version = match (self.rollout.gate, had, slot) {
            (Gate::Open, ..) => current.id,
            (_, Some(version), _) => version,
            (_, None, Slot::Node(node)) => self.proven_version(node).unwrap_or(current.id),
            (Gate::Failed, None, _) if !self.rollout.is_unpromoted() => current.id,
            (Gate::Canaries | Gate::Paused | Gate::Failed, None, _) => {
                self.verdicts.held_back += 1;
                return;
            }
        };
        self.request(slot, occupants, version, Role::Holder);
    }

    /// For a node that joins while a system job's rollout is held up, and must not go without.
    fn proven_version(&mut self, node: NodeId) -> Option<VersionId> {
        let Context { state, current, .. } = self.cx;
        let mut history = state.job(&current.job.key())?.history();
        let stable = &history.find(|row| row.stable && row.version.run == current.run)?.version;
        self.passes(stable, node).then_some(stable.id)
    }

    /// How many more of a system job's slots may take the current version before a promotion.
    fn trials_left(&self, slots: &Slots<'a>) -> Option<usize> {
        let (_, group) = self.rollout.part.filter(|_| self.rollout.is_unpromoted())?;
        let has_begun = |slot: &&Occupants<'a>| {
            slot.holder.iter().chain(&slot.follower).any(|alloc| self.is_our_trial(alloc))
                || self.has_failed_follower(slot)
        };
        let asked = self.requests.iter().filter(|request| request.on_trial).count();
        let begun = slots.values().filter(has_begun).count() + asked;
        Some((group.desired_canaries as usize).saturating_sub(begun))
    }

    /// Asks for successors of as many outdated holders as `max_parallel` or `max_surge` allows.
    fn roll(&mut self, slots: &Slots<'a>, outdated: &[(Slot, &Occupants<'a>)]) {
        if outdated.is_empty() {
            return;
        }
        let surge = self.cx.spec.update_surge();
        let at_once = match surge {
            0 => rolling(self.cx.spec).map_or(usize::MAX, |update| update.max_parallel as usize),
            _ => surge,
        };
        let under_way = slots.iter().filter(|(slot, with)| self.is_under_way(**slot, with)).count();
        let unfilled =
            self.requests.iter().filter(|request| matches!(request.slot, Slot::Index(_))).count();
        let mut turns = at_once.saturating_sub(under_way);
        let mut turns_of_unfilled =
            at_once.saturating_sub(under_way.saturating_sub(unfilled)) - turns;
        let trials_left = self.trials_left(slots);
        turns = turns.min(trials_left.unwrap_or(usize::MAX));
        for &(slot, occupants) in outdated {
            let Some(holder) = occupants.holder else { continue };
            let (version, holder) = (self.cx.current.id, holder.id);
            let role = if surge > 0 { Role::Surge { holder } } else { Role::Staged { holder } };
            // It uses no turn. Asking all the same gets the wait that says what is wrong with it.
            let is_closed = matches!(slot, Slot::Node(node) if !self.passes(self.cx.current, node));
            if is_closed && trials_left.is_some() {
                self.verdicts.held_back += 1;
                continue;
            }
            // A successor that failed keeps its turn, so a bad version gets no further.
            if is_closed || self.has_failed_follower(occupants) || take_turn(&mut turns) {
                self.request(slot, occupants, version, role);
                continue;
            }
            self.verdicts.held_back += 1;
            if take_turn(&mut turns_of_unfilled) {
                let request = self.due(slot, occupants, version, role);
                self.fallback.extend(request);
            }
        }
    }

    fn has_failed_follower(&self, slot: &Occupants<'a>) -> bool {
        slot.vacancy
            .is_some_and(|vacancy| vacancy.follower && vacancy.version == self.cx.current.id)
    }

    /// Whether the slot has begun to move to the current version and not yet proved itself.
    fn is_under_way(&mut self, slot: Slot, occupants: &Occupants<'a>) -> bool {
        let Context { current, spec, now, .. } = self.cx;
        match (occupants.holder, slot) {
            _ if occupants.follower.is_some() || self.has_failed_follower(occupants) => true,
            (Some(holder), _) if self.is_outdated(holder) => false,
            // The extra copy lasts until the predecessor is gone.
            (Some(_), _) if spec.update_surge() > 0 && occupants.is_lingered_in() => true,
            (Some(holder), Slot::Index(index)) => {
                index < spec.count
                    && (holder.version != current.id || holder.healthy() != Some(true))
            }
            (None, Slot::Index(index)) => {
                index < spec.count && !absence::is_awaited(self.cx, occupants)
            }
            // System jobs go by `stagger` as well.
            (Some(holder), Slot::Node(_)) => {
                let until =
                    holder.desired_since + rolling(spec).map(|u| u.stagger).unwrap_or_default();
                let is_recent = holder.previous.is_some() && until > now;
                if is_recent {
                    self.verdicts.next_turn_by(until);
                }
                let is_unproven = self.rollout.active().is_some()
                    && (holder.version != current.id || holder.healthy() != Some(true));
                is_recent || is_unproven || holder.desired == Desired::Held
            }
            (None, Slot::Node(_)) => false,
        }
    }

    fn try_canaries(&mut self, slots: &Slots<'a>, outdated: &[(Slot, &Occupants<'a>)]) {
        let wanted = self.rollout.part.map_or(0, |(_, group)| group.desired_canaries);
        let alive = slots.values().filter(|slot| slot.follower.is_some_and(|it| it.canary)).count();
        let empty = Occupants::default();
        let at = |slot| (slot, slots.get(&slot).unwrap_or(&empty));
        let spare = (self.cx.spec.count..).map(Slot::Index).map(at);
        let retries: Vec<_> = (slots.iter().map(|(slot, with)| (*slot, with)))
            .filter(|(_, with)| with.follower.is_none() && self.has_failed_follower(with))
            .filter(|(_, with)| !with.holder.is_some_and(|holder| self.is_moved_here(holder)))
            .collect();
        let is_new = |(slot, with): &(Slot, &Occupants<'a>)| {
            with.follower.is_none() && retries.iter().all(|(retried, _)| retried != slot)
        };
        let places =
            retries.iter().copied().chain(outdated.iter().copied().chain(spare).filter(is_new));
        for (slot, occupants) in places.take((wanted as usize).saturating_sub(alive)) {
            self.request(slot, occupants, self.cx.current.id, Role::Canary);
        }
        self.verdicts.held_back += outdated.len();
    }

    fn request(&mut self, slot: Slot, occupants: &Occupants<'a>, version: VersionId, role: Role) {
        let request = self.due(slot, occupants, version, role);
        self.requests.extend(request);
    }

    /// `None` if the slot's last allocation has settled for now that there is to be no other.
    fn due(
        &mut self,
        slot: Slot,
        occupants: &Occupants<'a>,
        version: VersionId,
        role: Role,
    ) -> Option<Request> {
        let vacancy = occupants.vacancy;
        // A new version is a fresh start.
        let reschedules = match vacancy.filter(|vacancy| vacancy.version == version) {
            Some(vacancy) => self.history_after(vacancy)?,
            None => Vec::new(),
        };
        // A canary that is rescheduled follows the one that failed.
        let is_retry = role == Role::Canary && !reschedules.is_empty();
        let replaced = occupants.holder.filter(|_| !is_retry).map(|holder| holder.id);
        Some(Request {
            slot,
            version,
            role,
            held: occupants.is_lingered_in(),
            on_trial: matches!(slot, Slot::Node(_))
                && version == self.cx.current.id
                && self.rollout.is_unpromoted(),
            deployment: self.rollout.active().filter(|_| version == self.cx.current.id),
            previous: replaced.or(vacancy.map(|vacancy| vacancy.alloc)),
            reschedules,
            barred: occupants.obstructed_node(),
        })
    }

    /// The reschedules that a replacement would carry, or `None` if none is due.
    fn history_after(&mut self, vacancy: &'a Vacancy) -> Option<Vec<Rescheduled>> {
        let Context { current, spec, now, .. } = self.cx;
        let kind = current.job.kind;
        let policy: Option<&Reschedule> = match kind {
            JobKind::System => Some(&backoff::SYSTEM),
            JobKind::Service | JobKind::Batch | JobKind::SysBatch => spec.reschedule.as_ref(),
        };
        let delay = match vacancy.ending {
            Ending::Completed if kind.runs_to_completion() => return None,
            Ending::Displaced => return Some(vacancy.reschedules.clone()),
            Ending::Retried => return Some(Vec::new()),
            Ending::OutOfTime => None,
            Ending::Forgiven => Some(Default::default()),
            Ending::Completed | Ending::Failed { .. } => policy
                .and_then(|policy| backoff::delay(policy, &vacancy.reschedules, vacancy.since)),
        };
        match delay {
            Some(delay) if vacancy.since + delay <= now => {
                let event =
                    Rescheduled { at: now, failed: vacancy.alloc, node: vacancy.node, delay };
                let attempts = policy.map_or(0, |policy| policy.attempts);
                return Some(backoff::extend(attempts, &vacancy.reschedules, event));
            }
            Some(delay) => self.verdicts.delayed.push((vacancy.since + delay, vacancy)),
            None => self.verdicts.exhausted.push(vacancy),
        }
        None
    }
}
