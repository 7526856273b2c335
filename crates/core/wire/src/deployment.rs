//! Deployments.

use herder_model::{Duration, Time};

use crate::{Map, Timestamp};

shapes! {
    struct Deployment {
        id as "ID": String,
        namespace: String,
        job_id as "JobID": String,
        job_version: u64,
        job_modify_index: u64,
        job_spec_modify_index: u64,
        job_create_index: u64,
        is_multiregion: bool,
        task_groups: Map<DeploymentGroup>,
        /// `running`, `paused`, `successful`, `failed` or `cancelled`, with two l.
        status: String,
        status_description: String,
        eval_priority: i32,
        create_index: u64,
        modify_index: u64,
        create_time: Time,
        modify_time: Time,
    }

    struct DeploymentGroup {
        auto_revert: bool,
        auto_promote: bool,
        promoted: bool,
        placed_canaries: Vec<String>,
        progress_deadline: Duration,
        require_progress_by: Timestamp,
        desired_canaries: u32,
        desired_total: u32,
        placed_allocs: u32,
        healthy_allocs: u32,
        unhealthy_allocs: u32,
    }

    /// `PUT /v1/deployment/promote/:id`.
    struct DeploymentPromoteRequest {
        deployment_id as "DeploymentID": String,
        all: bool,
        groups: Vec<String>,
    }

    /// `PUT /v1/deployment/pause/:id`.
    struct DeploymentPauseRequest {
        deployment_id as "DeploymentID": String,
        /// False resumes.
        pause: bool,
    }

    /// `PUT /v1/deployment/fail/:id`.
    struct DeploymentFailRequest {
        deployment_id as "DeploymentID": String,
    }

    /// `PUT /v1/deployment/allocation-health/:id`.
    struct DeploymentAllocHealthRequest {
        deployment_id as "DeploymentID": String,
        healthy_allocation_ids as "HealthyAllocationIDs": Vec<String>,
        unhealthy_allocation_ids as "UnhealthyAllocationIDs": Vec<String>,
    }

    /// The reply to each of the four requests above.
    struct DeploymentUpdateResponse {
        eval_id as "EvalID": String,
        eval_create_index: u64,
        deployment_modify_index: u64,
        /// The version that the job went back to, if it did.
        reverted_job_version: Option<u64>,
        index: u64,
    }
}
