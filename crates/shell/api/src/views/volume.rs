use herder_model::job::ConstraintSpec;
use herder_model::{DynamicVolume, NodeStatus, VolumeClaim, VolumeStatus};
use herder_state::{Row, State};
use herder_wire as wire;

pub(crate) fn stub(state: &State, row: &Row<DynamicVolume>) -> wire::Volume {
    let is_up = state.node(row.node).is_some_and(|node| node.status == NodeStatus::Ready);
    let constraints = row.constraints.iter().map(|it| ConstraintSpec {
        attribute: it.attribute.clone(),
        value: it.value.clone(),
        operator: it.operator.to_string(),
    });
    let capabilities = row.modes.iter().map(|mode| wire::VolumeCapability {
        access_mode: mode.access.to_string(),
        attachment_mode: mode.attachment.to_string(),
    });
    wire::Volume {
        id: row.id.to_string(),
        namespace: row.namespace.to_string(),
        name: row.name.clone(),
        plugin_id: row.plugin.clone().unwrap_or_default(),
        node_pool: row.pool.clone(),
        node_id: row.node.to_string(),
        constraints: constraints.collect(),
        requested_capacity_min_bytes: row.least_bytes,
        requested_capacity_max_bytes: row.most_bytes,
        requested_capabilities: capabilities.collect(),
        capacity_bytes: row.provisioned.bytes,
        parameters: row.parameters.clone(),
        host_path: row.provisioned.path.clone(),
        state: match row.status {
            VolumeStatus::Ready if !(is_up && state.is_offered(row)) => "unavailable".to_owned(),
            status => status.to_string(),
        },
        create_index: row.stamps.created.0,
        create_time: row.stamps.created_at,
        modify_index: row.stamps.modified.0,
        modify_time: row.stamps.modified_at,
        allocations: Vec::new(),
    }
}

pub(crate) fn claim(volume: &DynamicVolume, claim: &Row<VolumeClaim>) -> wire::VolumeClaim {
    wire::VolumeClaim {
        id: claim.id.to_string(),
        namespace: claim.job.namespace.to_string(),
        job_id: claim.job.id.to_string(),
        task_group_name: claim.group.to_string(),
        alloc_id: claim.alloc.to_string(),
        volume_id: volume.id.to_string(),
        volume_name: volume.name.clone(),
        create_index: claim.stamps.created.0,
        modify_index: claim.stamps.modified.0,
    }
}
