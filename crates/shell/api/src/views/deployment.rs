use herder_model::{Deployment, GroupRollout};
use herder_state::{Row, State};
use herder_wire as wire;

pub(crate) fn full(state: &State, row: &Row<Deployment>) -> wire::Deployment {
    let job = state.job(&row.job);
    let priority =
        job.and_then(|job| job.version(row.version)).map_or(0, |version| version.job.priority);
    wire::Deployment {
        id: row.id.to_string(),
        namespace: row.job.namespace.to_string(),
        job_id: row.job.id.to_string(),
        job_version: row.version_number,
        job_modify_index: row.version.0.0,
        job_spec_modify_index: row.version.0.0,
        job_create_index: job.and_then(|job| job.stamps()).map_or(0, |stamps| stamps.created.0),
        is_multiregion: false,
        task_groups: row
            .groups
            .iter()
            .map(|(name, rollout)| (name.to_string(), group(rollout)))
            .collect(),
        status: row.status.to_string(),
        status_description: row.description.clone(),
        eval_priority: super::priority(priority),
        create_index: row.stamps.created.0,
        modify_index: row.stamps.modified.0,
        create_time: row.stamps.created_at,
        modify_time: row.stamps.modified_at,
    }
}

fn group(rollout: &GroupRollout) -> wire::DeploymentGroup {
    wire::DeploymentGroup {
        auto_revert: rollout.auto_revert,
        auto_promote: rollout.auto_promote,
        promoted: rollout.promoted,
        placed_canaries: rollout.canaries.iter().map(ToString::to_string).collect(),
        progress_deadline: rollout.progress_deadline,
        require_progress_by: rollout.progress_by.into(),
        desired_canaries: rollout.desired_canaries,
        desired_total: rollout.desired,
        placed_allocs: rollout.placed,
        healthy_allocs: rollout.healthy,
        unhealthy_allocs: rollout.unhealthy,
    }
}
