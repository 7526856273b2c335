use herder_model::Deployment;
use herder_state::{AllocEntry, JobEntry, State};
use herder_wire as wire;

pub(crate) fn full(state: &State, entry: &JobEntry) -> Option<wire::JobStatus> {
    let (version, stamps) = (&entry.current()?.version, entry.stamps()?);
    let job = &version.job;
    let allocs = state.job_allocs(entry).filter(|it| entry.includes(it.stamps.created));
    let latest = state.job_deployments(entry).next().filter(|it| entry.includes(it.stamps.created));
    let children = state.children(job).map(|child| child.status().as_str().to_owned());
    Some(wire::JobStatus {
        id: job.id.to_string(),
        namespace: job.namespace.to_string(),
        name: job.name.clone(),
        kind: job.kind.to_string(),
        node_pool: job.node_pool.clone(),
        datacenters: job.datacenters.clone(),
        priority: super::priority(job.priority),
        version: version.number,
        submit_time: version.submitted,
        modify_index: stamps.modified.0,
        allocs: allocs.filter_map(|it| alloc(state, it)).collect(),
        group_count_sum: job.groups.iter().map(|group| u64::from(group.count)).sum(),
        child_statuses: job.is_launcher().then(|| children.collect()),
        parent_id: job.parent_id.to_string(),
        latest_deployment: latest.map(|row| deployment(row)),
        stop: version.stopped,
        is_pack: job.meta.contains_key("pack.name"),
        status: entry.status().as_str().to_owned(),
    })
}

fn alloc(state: &State, entry: &AllocEntry) -> Option<wire::AllocBrief> {
    let health = super::alloc::deployment_status(entry).unwrap_or_default();
    Some(wire::AllocBrief {
        id: entry.id.to_string(),
        group: entry.group.to_string(),
        client_status: entry.phase().to_string(),
        node_id: entry.node.to_string(),
        deployment_status: wire::HealthBrief { canary: health.canary, healthy: health.healthy },
        job_version: state.version_of(entry)?.number,
        followup_eval_id: String::new(),
    })
}

fn deployment(deployment: &Deployment) -> wire::DeploymentBrief {
    let mut with_canaries = deployment.groups.values().filter(|it| it.desired_canaries > 0);
    let is_active = deployment.status.is_active();
    wire::DeploymentBrief {
        id: deployment.id.to_string(),
        is_active,
        job_version: deployment.version_number,
        status: deployment.status.to_string(),
        status_description: deployment.description.clone(),
        all_auto_promote: is_active && with_canaries.clone().all(|it| it.auto_promote),
        requires_promotion: is_active && with_canaries.any(|it| !it.promoted),
    }
}
