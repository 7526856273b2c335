//! `job rebalance`: choosing the moves, and asking for them. The reconciler makes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::job::JobKind;
use herder_model::{Desired, JobKey, JobVersion, Time, Trigger};
pub use herder_placement::Move;
use herder_placement::Placer;
use herder_state::{AllocEntry, JobEntry, State};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::{Control, Refusal, Registered};

/// The moves that would put the job's allocations where they would be placed today. It compares
/// every node, so it works on a snapshot and not in the control loop.
pub fn rebalancing(state: &State, key: &JobKey) -> Result<Vec<Move>, Refusal> {
    let (entry, current) = at_rest(state, key)?;
    let (mut placer, mut rng) = (Placer::new(state), ChaCha8Rng::from_seed([0; 32]));
    let mut moves = Vec::new();
    for group in &current.job.groups {
        // Its files would be left behind.
        let disk = &group.ephemeral_disk;
        if disk.sticky && !disk.migrate || group.sticky_volumes().next().is_some() {
            continue;
        }
        let own = state.live_allocs(entry).filter(|alloc| alloc.group == group.name);
        let movable: Vec<_> =
            own.filter(|it| is_movable(state, it, current)).map(|it| &*it.alloc).collect();
        moves.extend(placer.search(state, &current.job, group).rebalance(&movable, &mut rng));
    }
    Ok(moves)
}

impl Control {
    /// These moves take the place of any that have yet to be made, so none calls a rebalancing off.
    pub fn rebalance_job(
        &mut self,
        key: &JobKey,
        moves: &[Move],
        now: Time,
    ) -> Result<Registered, Refusal> {
        let (state, current) = (self.state(), self.existing(key)?);
        if !moves.is_empty() {
            at_rest(state, key)?;
        }
        let targets: BTreeMap<_, _> = moves.iter().map(|it| (it.alloc, it.to)).collect();
        let live = state.job(key).into_iter().flat_map(|entry| state.live_allocs(entry));
        let changes: Vec<_> = (live.filter(|alloc| alloc.is_wanted()))
            .filter_map(|alloc| {
                let target = targets.get(&alloc.id).filter(|_| is_movable(state, alloc, &current));
                (target != alloc.extras.bound_for.as_ref()).then_some((alloc.id, target.copied()))
            })
            .collect();
        if changes.is_empty() {
            return Ok(Registered { job_index: current.id.0, ..Registered::default() });
        }
        Ok(self.transact(now, |control| {
            for (id, target) in changes {
                control.amend(id, |alloc| alloc.extras.bound_for = target);
            }
            control.evaluate(&current, Trigger::AllocStop)
        }))
    }
}

fn at_rest<'a>(
    state: &'a State,
    key: &JobKey,
) -> Result<(&'a JobEntry, &'a Arc<JobVersion>), Refusal> {
    let found = state.job(key).and_then(|entry| Some((entry, &entry.current()?.version)));
    let (entry, current) = found.ok_or_else(|| Refusal::NoSuchJob(key.id.clone()))?;
    let (id, kind) = (&key.id, current.job.kind);
    if current.stopped {
        Err(Refusal::Stopped(id.clone()))
    } else if kind != JobKind::Service {
        Err(Refusal::Invalid(format!(
            "job {id:?} is a {kind} job; only a service can be rebalanced"
        )))
    } else if state.job_deployments(entry).next().is_some_and(|latest| latest.status.is_active()) {
        Err(Refusal::Invalid(format!("job {id:?} has a deployment under way; wait for it to end")))
    } else {
        Ok((entry, current))
    }
}

/// What a drain or an update is going to move is left to that.
fn is_movable(state: &State, alloc: &AllocEntry, current: &JobVersion) -> bool {
    (alloc.desired, alloc.version) == (Desired::Run, current.id)
        && !(alloc.is_follower() || alloc.is_absent())
        && state.node(alloc.node).is_some_and(|node| node.draining().is_none())
}
