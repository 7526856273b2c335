//! Forgetting what is over. It changes no decision, since scheduling reads nothing that it takes.

use std::collections::BTreeSet;

use herder_model::{Duration, JobKey, NodeStatus, Phase, Time};
use herder_state::{AllocEntry, Change, JobEntry, JobStatus, Stamps, State};

use crate::Control;

/// How long each kind of finished thing is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// How often to look.
    pub interval: Duration,
    pub jobs: Duration,
    /// Allocations too.
    pub evals: Duration,
    pub batch_evals: Duration,
    pub deployments: Duration,
    pub nodes: Duration,
    /// Counted from their expiry.
    pub tokens: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        let hours = Duration::from_hours;
        let interval = Duration::from_mins(5);
        Self {
            interval,
            jobs: hours(4),
            evals: hours(1),
            batch_evals: hours(24),
            deployments: hours(1),
            nodes: hours(24),
            tokens: hours(1),
        }
    }
}

impl Control {
    /// Takes everything that could be taken, however recent.
    pub fn collect_garbage(&mut self, now: Time) {
        let any_age = Duration::from_nanos(i64::MIN);
        let keep = Retention {
            jobs: any_age,
            evals: any_age,
            batch_evals: any_age,
            deployments: any_age,
            nodes: any_age,
            ..self.settings.retention
        };
        for key in self.state().jobs(..).map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.transact(now, |control| control.collect_job(&key, keep));
        }
        self.transact(now, |control| {
            control.collect_nodes(keep);
            control.collect_tokens(Duration::ZERO);
        });
    }

    pub(crate) fn collect_one(&mut self, now: Time) {
        let keep = self.settings.retention;
        match self.collection.next(self.head.state(), now) {
            Some(key) => self.transact(now, |control| control.collect_job(&key, keep)),
            None => self.transact(now, |control| {
                control.collect_nodes(keep);
                control.collect_failures();
                control.collect_tokens(keep.tokens);
            }),
        }
    }

    fn collect_job(&mut self, key: &JobKey, keep: Retention) {
        let Some(job) = self.state().job(key) else { return };
        let is_over = !self.queues.contains(key) && is_over(self.state(), job, keep, self.head.now);
        let mut changes = garbage(self.state(), job, is_over, keep, self.head.now);
        if is_over {
            changes.push(Change::RemoveJob(key.clone()));
            self.everywhere.remove(key);
            self.drop_job_claims(key);
        }
        changes.into_iter().for_each(|change| self.head.put(change));
        self.trim_versions(key);
    }

    fn collect_nodes(&mut self, keep: Retention) {
        let (state, now) = (self.state(), self.head.now);
        let gone = state
            .nodes(..)
            .filter(|node| node.status == NodeStatus::Down && now - node.since >= keep.nodes)
            .filter(|node| state.node_allocs(node).all(|alloc| alloc.extras.fence.is_none()));
        for id in gone.map(|node| node.info.id).collect::<Vec<_>>() {
            self.remove_node(id);
        }
    }
}

/// Whether the whole job can go. A service that has given up stays, for someone to see and mend.
fn is_over(state: &State, job: &JobEntry, keep: Retention, now: Time) -> bool {
    let Some(current) = job.current().map(|row| &row.version) else { return false };
    let last_stirred = state
        .job_allocs(job)
        .map(|alloc| alloc.stamps.modified_at)
        .fold(current.submitted, Time::max);
    (current.stopped || current.job.kind.runs_to_completion())
        && job.status() == JobStatus::Dead
        && job.live_count() == 0
        && job.history().all(|row| row.tag.is_none())
        && !job.journal().has_turn
        // That it has completed is what lets others start.
        && (current.stopped || state.dependents(&current.job.key()).next().is_none())
        && state.fenced_allocs(job).next().is_none()
        && state.open_evals(job).next().is_none()
        && state.job_deployments(job).all(|deployment| !deployment.status.is_active())
        && now - last_stirred >= keep.jobs
}

fn garbage(
    state: &State,
    job: &JobEntry,
    is_over: bool,
    keep: Retention,
    now: Time,
) -> Vec<Change> {
    let current = job.current().map(|row| &row.version);
    let is_old = |stamps: Stamps, limit| is_over || now - stamps.modified_at >= limit;
    let eval_limit = if current.is_some_and(|v| v.job.kind.runs_to_completion()) {
        keep.batch_evals
    } else {
        keep.evals
    };
    let inherits = |alloc: &&AllocEntry| {
        let group = state.version_of(alloc).and_then(|version| version.job.group(&alloc.group));
        alloc.phase() == Phase::Pending && group.is_some_and(|it| it.ephemeral_disk.is_inherited())
    };
    // Collecting one of these would have its node remove files that have yet to be handed over.
    let bequeathing: BTreeSet<_> =
        state.live_allocs(job).filter(inherits).filter_map(|heir| heir.previous).collect();
    let is_needed = |alloc: &AllocEntry| {
        // A deployment counts its allocations, and an empty slot's last one says why it is empty.
        let is_counted = alloc
            .deployment
            .and_then(|id| state.deployment(id))
            .is_some_and(|d| d.status.is_active());
        let is_evidence =
            job.vacancy(&alloc.group, alloc.slot).is_some_and(|vacancy| vacancy.alloc == alloc.id);
        let is_in_use = alloc.extras.fence.is_some() || bequeathing.contains(&alloc.id);
        !alloc.has_ended() || is_in_use || !is_over && (is_counted || is_evidence)
    };
    let (taken, kept): (Vec<_>, Vec<_>) =
        state.job_allocs(job).partition(|a| !is_needed(a) && is_old(a.stamps, eval_limit));

    let named_evals: BTreeSet<_> =
        kept.iter().map(|a| a.eval).chain(state.open_evals(job).map(|eval| eval.id)).collect();
    let evals = state
        .job_evals(job)
        .filter(|eval| !named_evals.contains(&eval.id) && is_old(eval.stamps, eval_limit));

    let named_deployments: BTreeSet<_> = kept.iter().filter_map(|alloc| alloc.deployment).collect();
    let deployments = state.job_deployments(job).filter(|deployment| {
        // The current version's says that it has had one, and how that went.
        let is_current =
            !is_over && current.is_some_and(|version| version.id == deployment.version);
        let is_used = is_current
            || deployment.status.is_active()
            || named_deployments.contains(&deployment.id);
        !is_used && is_old(deployment.stamps, keep.deployments)
    });
    (taken.iter().map(|alloc| Change::RemoveAlloc(alloc.id, alloc.node)))
        .chain(evals.map(|eval| Change::RemoveEval(eval.id)))
        .chain(deployments.map(|deployment| Change::RemoveDeployment(deployment.id)))
        .collect()
}
