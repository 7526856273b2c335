//! Dynamic host volumes.

use herder_model::Time;
use herder_model::job::ConstraintSpec;

use crate::shape::is_default;
use crate::{AllocationStub, Map};

shapes! {
    /// `GET /v1/volume/host/:id`, and without allocations each of `GET /v1/volumes?type=host`.
    struct Volume {
        id as "ID": String,
        namespace: String,
        name: String,
        /// Empty in one that was registered.
        plugin_id as "PluginID": String,
        node_pool: String,
        node_id as "NodeID": String,
        constraints: Vec<ConstraintSpec>,
        requested_capacity_min_bytes: u64,
        requested_capacity_max_bytes: u64,
        requested_capabilities: Vec<VolumeCapability>,
        capacity_bytes: u64,
        parameters: Map<String>,
        host_path: String,
        /// `pending`, `ready`, `unavailable` or `deleting`.
        state: String,
        create_index: u64,
        create_time: Time,
        modify_index: u64,
        modify_time: Time,
        #[serde(skip_serializing_if = "is_default")]
        allocations: Vec<AllocationStub>,
    }

    /// Each of `GET /v1/volumes/claims`.
    struct VolumeClaim {
        id as "ID": String,
        namespace: String,
        job_id as "JobID": String,
        task_group_name: String,
        alloc_id as "AllocID": String,
        volume_id as "VolumeID": String,
        volume_name: String,
        create_index: u64,
        modify_index: u64,
    }

    struct VolumeCapability {
        access_mode: String,
        attachment_mode: String,
    }

    /// `PUT /v1/volume/host/create` and `PUT /v1/volume/host/register`, and the reply to both.
    struct VolumeEnvelope {
        volume: Volume,
        warnings: String,
    }
}
