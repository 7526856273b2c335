//! Turning the reconciler's requests into allocations.

use std::sync::Arc;

use herder_model::job::{Group, Job};
use herder_model::{
    AllocId, Allocation, Desired, EvalId, Extras, GroupName, JobKey, JobVersion, NodeId, Phase,
    Reason, Slot, StopReason, Trigger,
};
use herder_placement::{Placement, Unplaced, Wish};
use herder_reconcile::{GroupPlan, Request, Role};
use herder_state::{Change, Ending, State};

use crate::blocked::Need;
use crate::pass::Outcome;
use crate::{Control, Tally, claims};

/// Requests of one group that found no node.
pub(crate) struct Unplaceable {
    pub group: GroupName,
    pub unplaced: Unplaced,
    pub need: Need,
    pub tally: Tally,
}

impl Control {
    /// Returns whether anything was placed.
    pub(crate) fn place(
        &mut self,
        key: &JobKey,
        group: &GroupName,
        plan: &GroupPlan,
        eval: EvalId,
        outcome: &mut Outcome,
        unplaceable: &mut Vec<Unplaceable>,
    ) -> bool {
        let mut of_fallback = Vec::new();
        let placed = self.place_all(key, group, &plan.requests, eval, outcome, unplaceable)
            || self.place_all(key, group, &plan.fallback, eval, outcome, &mut of_fallback);
        // Those are not owed a node, but they are worth another try whenever one changes.
        if let Some(failure) = unplaceable.last_mut().filter(|_| !of_fallback.is_empty()) {
            failure.need.any_size = true;
        }
        placed
    }

    /// A job that runs on every node asks for nothing if none suits it, and must still say so.
    pub(crate) fn groups_without_nodes(&mut self, key: &JobKey) -> Vec<Unplaceable> {
        let now = self.head.now;
        let (state, placer, rng) = self.head.placing();
        let Some((entry, job)) = state.job(key).and_then(|entry| {
            let current = entry.current().filter(|row| !row.version.stopped)?;
            Some((entry, &current.version.job))
                .filter(|(_, job)| job.kind.runs_on_every_node() && !job.is_launcher())
        }) else {
            return Vec::new();
        };
        let has_run = |name: &GroupName| {
            entry.vacancies().any(|(group, _, v)| group == name && v.ending != Ending::Displaced)
        };
        let idle = job
            .groups
            .iter()
            .filter(|g| g.count > 0 && entry.counts(&g.name).active == 0 && !has_run(&g.name));
        idle.filter_map(|group| {
            let search = placer.search(state, job, group);
            let need = Need { demand: search.demand().clone(), any_size: true };
            (!state.nodes(..).any(|node| need.demand.suits(node))).then(|| {
                let unplaced = search.explain(Wish::default(), 1, now, rng);
                Unplaceable { group: group.name.clone(), unplaced, need, tally: Tally::default() }
            })
        })
        .collect()
    }

    fn place_all(
        &mut self,
        key: &JobKey,
        group: &GroupName,
        requests: &[Request],
        eval: EvalId,
        outcome: &mut Outcome,
        unplaceable: &mut Vec<Unplaceable>,
    ) -> bool {
        let allowed = outcome.allowance;
        // While a rollout is held up, slots may be refilled with the versions that they had.
        for requests in requests.chunk_by(|one, next| one.version == next.version) {
            let version = self.state().job(key).and_then(|job| job.version(requests[0].version));
            let Some(version) = version.cloned().filter(|_| outcome.allowance > 0) else {
                continue;
            };
            outcome.trigger.get_or_insert_with(|| trigger(self.state(), &requests[0]));
            let (found, failure) = self.search(&version, group, requests, outcome.allowance);
            outcome.allowance -= found.len();
            for (request, placement) in found {
                let preemptions = placement.preempted.len().try_into().unwrap_or(u32::MAX);
                outcome
                    .tallies
                    .entry(group.clone())
                    .or_default()
                    .add(Tally { preemptions, ..tally(request) });
                outcome.preempted.extend(&placement.preempted);
                self.create(&version, group, request, placement, eval);
            }
            unplaceable.extend(failure);
        }
        outcome.allowance < allowed
    }

    fn search<'r>(
        &mut self,
        version: &JobVersion,
        group: &GroupName,
        requests: &'r [Request],
        allowance: usize,
    ) -> (Vec<(&'r Request, Placement)>, Option<Unplaceable>) {
        let now = self.head.now;
        let (state, placer, rng) = self.head.placing();
        let Some(spec) = version.job.group(group) else { return Default::default() };
        let mut search = placer.search(state, &version.job, spec);
        let (mut found, mut failed) = (Vec::new(), Vec::new());
        for request in requests {
            match search.place(wish(state, &version.job, spec, request, &failed_on(request)), rng) {
                Some(placement) => found.push((request, placement)),
                None => failed.push(request),
            }
            if found.len() == allowance {
                break;
            }
        }
        // Explaining looks at every node, so it waits for the round in which nothing more fits.
        let failure = failed.first().filter(|_| found.is_empty()).map(|first| {
            let missing = failed.len().try_into().unwrap_or(u32::MAX);
            let wish = wish(state, &version.job, spec, first, &[]);
            let unplaced = search.explain(wish, missing, now, rng);
            let mut total = Tally::default();
            failed.iter().for_each(|request| total.add(tally(request)));
            let any_size = unplaced.wait.reason == Reason::NoFeasibleNode
                || total.destructive > 0
                || search.may_preempt();
            let need = Need { demand: search.demand().clone(), any_size };
            Unplaceable { group: group.clone(), unplaced, need, tally: total }
        });
        (found, failure)
    }

    fn create(
        &mut self,
        version: &JobVersion,
        group: &GroupName,
        request: &Request,
        at: Placement,
        eval: EvalId,
    ) {
        let id = AllocId::made_at(self.head.revision(), self.head.random_bits());
        let (job, now) = (version.job.key(), self.head.now);
        if self.state().job(&job).is_some_and(|entry| entry.vacancy(group, request.slot).is_some())
        {
            self.head.put(Change::RemoveVacancy(job.clone(), group.clone(), request.slot));
        }
        for victim in at
            .preempted
            .iter()
            .filter_map(|victim| self.state().alloc(*victim).cloned())
            .collect::<Vec<_>>()
        {
            self.displace(&victim, StopReason::Preempted { by: id });
            self.mark(&victim.job);
        }
        let spec = version.job.group(group);
        let mut tasks = spec.into_iter().flat_map(|group| &group.tasks);
        let oversubscribed = self.state().scheduler().memory_oversubscription
            && tasks.any(|task| task.resources.memory_max_mb > 0);
        let alloc = Arc::new(Allocation {
            id,
            job,
            version: version.id,
            run: version.run,
            group: group.clone(),
            slot: request.slot,
            node: at.node,
            size: at.grant.size,
            ports: at.grant.ports,
            desired: match request.role {
                Role::Staged { holder } => Desired::Staged { holder },
                Role::Holder | Role::Surge { .. } | Role::Canary if request.held => Desired::Held,
                Role::Holder | Role::Surge { .. } | Role::Canary => Desired::Run,
            },
            desired_since: now,
            canary: request.role == Role::Canary,
            eval,
            deployment: request.deployment,
            previous: request.previous,
            next: None,
            reschedules: request.reschedules.clone(),
            score: at.score,
            extras: Extras {
                cores: at.grant.cores,
                oversubscribed,
                preempted: at.preempted,
                surge: matches!(request.role, Role::Surge { .. }),
                on_trial: request.on_trial,
                ..Extras::default()
            },
        });
        if request.role == Role::Holder {
            self.drop_claims_elsewhere(&alloc);
        }
        if let Some(spec) = spec {
            self.claim_volumes(spec, &alloc);
        }
        self.head.put(Change::Alloc(alloc));
        let rescheduled = request.reschedules.last().map(|last| last.failed);
        for earlier in request
            .previous
            .into_iter()
            .chain(rescheduled.filter(|id| Some(*id) != request.previous))
        {
            let ended =
                self.state().alloc(earlier).map(|it| it.phase()).filter(|it| it.has_ended());
            let reason = ended.map(|phase| match phase {
                Phase::Complete if version.job.kind.runs_to_completion() => StopReason::NotNeeded,
                _ => StopReason::Rescheduled,
            });
            self.amend(earlier, |earlier| {
                if let Some(reason) = reason.filter(|_| earlier.is_wanted()) {
                    (earlier.desired, earlier.desired_since) = (Desired::Stop(reason), now);
                }
                if Some(earlier.id) == request.previous || earlier.next.is_none() {
                    earlier.next = Some(id);
                }
            });
        }
    }
}

fn wish<'a>(
    state: &'a State,
    job: &Job,
    group: &Group,
    request: &Request,
    failed_on: &'a [NodeId],
) -> Wish<'a> {
    let previous = request.previous.and_then(|id| state.alloc(id));
    let target = previous.and_then(|it| it.extras.bound_for).filter(|it| !failed_on.contains(it));
    let with_files =
        previous.filter(|it| group.ephemeral_disk.is_inherited() && it.phase() != Phase::Failed);
    let claim = claims::of_slot(state, job, group, request.slot);
    Wish {
        holder: match request.role {
            Role::Staged { holder } => state.alloc(holder).map(|entry| &*entry.alloc),
            Role::Holder | Role::Surge { .. } | Role::Canary => None,
        },
        relieves: match request.role {
            Role::Surge { holder } => state.alloc(holder).map(|entry| &*entry.alloc),
            Role::Holder | Role::Staged { .. } | Role::Canary => None,
        },
        failed_on,
        barred: request.barred,
        sticks_to: target.or(with_files.map(|previous| previous.node)),
        index: request.slot.index(),
        only: match request.slot {
            Slot::Node(node) => Some(node),
            Slot::Index(_) => claim.map(|(node, _)| node),
        },
        claim: claim.map(|(_, claim)| claim.id),
    }
}

/// The longest ago first.
fn failed_on(request: &Request) -> Vec<NodeId> {
    request.reschedules.iter().map(|earlier| earlier.node).collect()
}

pub(crate) fn tally(request: &Request) -> Tally {
    match request.role {
        Role::Holder => Tally { place: 1, ..Tally::default() },
        Role::Staged { .. } | Role::Surge { .. } => Tally { destructive: 1, ..Tally::default() },
        Role::Canary => Tally { canary: 1, ..Tally::default() },
    }
}

/// For the record only: no decision depends on it.
fn trigger(state: &State, request: &Request) -> Trigger {
    let previous = request.previous.and_then(|id| state.alloc(id));
    match (request.role, previous.map(|previous| previous.desired)) {
        (Role::Surge { .. }, _) if request.deployment.is_none() => Trigger::NodeDrain,
        (Role::Staged { .. } | Role::Surge { .. } | Role::Canary, _) => Trigger::Deployment,
        _ if previous.is_some_and(|previous| previous.is_absent()) => Trigger::NodeUpdate,
        (_, Some(Desired::Stop(StopReason::NodeDown))) => Trigger::NodeUpdate,
        (_, Some(Desired::Stop(StopReason::Drained))) => Trigger::NodeDrain,
        (_, Some(Desired::Stop(StopReason::Preempted { .. }))) => Trigger::Preemption,
        (_, Some(_)) => Trigger::AllocFailure,
        (_, None) if matches!(request.slot, Slot::Node(_)) => Trigger::NodeUpdate,
        (_, None) => Trigger::Queued,
    }
}
