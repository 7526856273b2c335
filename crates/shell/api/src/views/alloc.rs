use herder_model::job::{Group, JobKind};
use herder_model::{Desired, Phase, StopReason};
use herder_state::{AllocEntry, State};
use herder_wire as wire;

use super::job::{self, JobView};
use super::{id_or_empty, resources, task};

/// What a list includes.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub resources: bool,
    pub tasks: bool,
}

pub(crate) fn stub(
    state: &State,
    entry: &AllocEntry,
    detail: Detail,
) -> Option<wire::AllocationStub> {
    let version = state.version_of(entry)?;
    let group = version.job.group(&entry.group)?;
    let stop = match entry.desired {
        Desired::Stop(reason) => Some(reason),
        Desired::Staged { .. } | Desired::Held | Desired::Run => None,
    };
    let preempted_by = stop.and_then(|reason| match reason {
        StopReason::Preempted { by } => Some(by),
        _ => None,
    });
    let is_moved = stop.map_or(entry.extras.bound_for.is_some(), |reason| {
        matches!(reason, StopReason::Drained | StopReason::Requested | StopReason::Rebalanced)
    });
    let tasks = entry.status.iter().filter(|_| detail.tasks).flat_map(|status| &status.tasks);
    let events = entry.reschedules.iter().map(|event| wire::RescheduleEvent {
        reschedule_time: event.at,
        prev_alloc_id: event.failed.to_string(),
        prev_node_id: event.node.to_string(),
        delay: event.delay,
    });
    Some(wire::AllocationStub {
        id: entry.id.to_string(),
        eval_id: entry.eval.to_string(),
        name: entry.name(),
        namespace: entry.job.namespace.to_string(),
        node_id: entry.node.to_string(),
        node_name: state.node(entry.node).map(|node| node.info.name.clone()).unwrap_or_default(),
        job_id: entry.job.id.to_string(),
        job_type: version.job.kind.to_string(),
        job_version: version.number,
        task_group: entry.group.to_string(),
        allocated_resources: detail.resources.then(|| resources::allocated(entry, group)),
        desired_status: match (stop, preempted_by) {
            (None, _) => "run",
            (Some(_), None) => "stop",
            (Some(_), Some(_)) => "evict",
        }
        .to_owned(),
        desired_description: id_or_empty(stop),
        desired_transition: wire::DesiredTransition {
            migrate: is_moved.then_some(true),
            no_shutdown_delay: entry.extras.hurried.then_some(true),
            ..Default::default()
        },
        client_status: entry.phase().to_string(),
        client_description: describe(entry, version.job.kind, group).to_owned(),
        task_states: tasks.map(|(name, status)| (name.to_string(), task::state(status))).collect(),
        deployment_status: deployment_status(entry),
        followup_eval_id: String::new(),
        next_allocation: id_or_empty(entry.next),
        reschedule_tracker: (events.len() > 0)
            .then(|| wire::RescheduleTracker { events: events.collect() }),
        preempted_allocations: entry.extras.preempted.iter().map(ToString::to_string).collect(),
        preempted_by_allocation: id_or_empty(preempted_by),
        create_index: entry.stamps.created.0,
        modify_index: entry.stamps.modified.0,
        create_time: entry.stamps.created_at,
        modify_time: entry.stamps.modified_at,
    })
}

pub(crate) fn full<'a>(
    state: &'a State,
    entry: &AllocEntry,
) -> Option<wire::Allocation<JobView<'a>>> {
    let stub = stub(state, entry, Detail { resources: true, tasks: true })?;
    let job_entry = state.job(&entry.job)?;
    let row = job_entry.versions().find(|row| row.version.id == entry.version)?;
    let allocated_resources = stub.allocated_resources?;
    let (resources, task_resources) = resources::flat(&allocated_resources);
    let score = wire::NodeScore {
        node_id: stub.node_id.clone(),
        scores: entry.score.parts().map(|(name, part)| (name.to_owned(), part.into())).collect(),
        norm_score: entry.score.total().into(),
    };
    Some(wire::Allocation {
        id: stub.id,
        namespace: stub.namespace,
        eval_id: stub.eval_id,
        name: stub.name,
        node_id: stub.node_id,
        node_name: stub.node_name,
        job_id: stub.job_id,
        job: Some(job::full(job_entry, row)),
        task_group: stub.task_group,
        resources,
        task_resources,
        allocated_resources,
        metrics: wire::AllocMetric {
            nodes_evaluated: entry.score.compared,
            score_meta_data: vec![score],
            ..Default::default()
        },
        desired_status: stub.desired_status,
        desired_description: stub.desired_description,
        desired_transition: stub.desired_transition,
        client_status: stub.client_status,
        client_description: stub.client_description,
        task_states: stub.task_states,
        deployment_id: id_or_empty(entry.deployment),
        deployment_status: stub.deployment_status,
        followup_eval_id: stub.followup_eval_id,
        previous_allocation: id_or_empty(entry.previous),
        next_allocation: stub.next_allocation,
        reschedule_tracker: stub.reschedule_tracker,
        network_status: network_status(entry, row.version.job.group(&entry.group)?),
        preempted_allocations: stub.preempted_allocations,
        preempted_by_allocation: stub.preempted_by_allocation,
        create_index: stub.create_index,
        modify_index: stub.modify_index,
        alloc_modify_index: entry.decided.0,
        create_time: stub.create_time,
        modify_time: stub.modify_time,
    })
}

fn describe(entry: &AllocEntry, kind: JobKind, group: &Group) -> &'static str {
    let is_done = || entry.status.as_ref().is_some_and(|it| it.work_done(group).is_some());
    match entry.phase() {
        Phase::Pending if entry.status.is_none() => "",
        Phase::Pending => "No task has started",
        Phase::Running => "Tasks are running",
        Phase::Complete if entry.desired == Desired::Stop(StopReason::OutOfTime) => {
            wire::OUT_OF_TIME
        }
        Phase::Complete if kind.runs_to_completion() && !entry.is_wanted() && !is_done() => {
            wire::CUT_SHORT
        }
        Phase::Complete => "All tasks have ended",
        Phase::Failed => "A task has failed",
        Phase::Lost => "Its node lost touch with the servers",
        Phase::Unknown => "Its node is disconnected",
    }
}

/// As in Nomad, it is blank for an allocation on the host's network.
fn network_status(entry: &AllocEntry, group: &Group) -> Option<wire::AllocNetworkStatus> {
    let own = entry.status.as_ref()?.network.as_ref();
    let view = own.map(|network| wire::AllocNetworkStatus {
        interface_name: network.interface.clone(),
        address: id_or_empty(network.address),
        dns: group.own_network().and_then(resources::dns),
    });
    Some(view.unwrap_or_default())
}

pub(super) fn deployment_status(entry: &AllocEntry) -> Option<wire::AllocDeploymentStatus> {
    let (judged, healthy) = (entry.health(), entry.healthy());
    (healthy.is_some() || entry.is_canary()).then(|| wire::AllocDeploymentStatus {
        healthy,
        timestamp: judged.map(|health| health.at).into(),
        canary: entry.is_canary(),
        modify_index: entry.stamps.modified.0,
    })
}
