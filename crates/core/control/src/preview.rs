//! `job plan`: the same code as a real submission, on a copy of the state that is then dropped.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::job::Job;
use herder_model::{AllocId, GroupName, Reason, Revision, Shortfall, Time};
use herder_state::State;

use crate::{Control, Refusal, Registration, Settings, Tally};

#[derive(Clone, Debug)]
pub struct Preview {
    /// The job as it is now, and its index; 0 if there is none.
    pub current: Option<Arc<Job>>,
    pub job_index: Revision,
    /// For each group, what would be done, and how many allocations would be left alone.
    pub groups: BTreeMap<GroupName, (Tally, u32)>,
    pub unplaced: BTreeMap<GroupName, Shortfall>,
    pub warnings: Vec<String>,
    /// Allocations of other jobs that would be evicted.
    pub preempted: Vec<AllocId>,
}

pub fn preview(
    state: &State,
    settings: Settings,
    request: Registration,
    now: Time,
) -> Result<Preview, Refusal> {
    let key = request.job.key();
    let mut tallies: BTreeMap<_, _> =
        request.job.groups.iter().map(|g| (g.name.clone(), Tally::default())).collect();
    let mut control = Control::idle(state.clone(), settings, [0; 32], now);
    let current = control.current(&key).cloned();
    let mut warnings = control.register_job(request, now)?.warnings;
    let mut outcome = control.pass_within(&key, usize::MAX, now);
    tallies.append(&mut outcome.tallies);
    let groups = control.state().job(&key).into_iter().flat_map(|it| it.outlook().groups.values());
    let hold = groups.flat_map(|group| &group.waits).find(|it| it.reason == Reason::Dependency);
    warnings.extend(hold.map(|wait| format!("nothing would be placed yet: {}", wait.message)));

    let untouched = |group: &GroupName, tally: &Tally| {
        let active = state.job(&key).map_or(0, |job| job.counts(group).active);
        active.saturating_sub(tally.stop + tally.migrate + tally.in_place + tally.destructive)
    };
    let is_everywhere = control.current(&key).is_some_and(|it| it.job.kind.runs_on_every_node());
    let is_on_trial = |group: &GroupName| {
        let after = control.state();
        let all = after.job(&key).into_iter().flat_map(|job| after.job_deployments(job));
        let mut active = all.filter(|it| it.status.is_active());
        active.any(|it| it.groups.get(group).is_some_and(|part| part.is_trying_canaries()))
    };
    // A system job's canaries replace allocations, and until the promotion nothing else does.
    let shown = |group: &GroupName, tally: Tally| match is_everywhere && is_on_trial(group) {
        true => Tally { canary: tally.canary + tally.destructive, destructive: 0, ..tally },
        false => tally,
    };
    Ok(Preview {
        job_index: current.as_ref().map(|version| version.id.0).unwrap_or_default(),
        current: current.map(|version| version.job.clone()),
        groups: tallies
            .iter()
            .map(|(name, tally)| (name.clone(), (shown(name, *tally), untouched(name, tally))))
            .collect(),
        unplaced: outcome.unplaced,
        warnings,
        preempted: outcome.preempted,
    })
}
