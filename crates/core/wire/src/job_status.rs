//! `/v1/jobs/statuses`: all that a table of jobs shows, in one request.

use herder_model::Time;

shapes! {
    /// As the body of a POST, it narrows the list to these jobs.
    struct JobStatusesRequest {
        jobs: Vec<NamespacedId>,
    }

    struct NamespacedId {
        id as "ID": String,
        /// `default`, if empty.
        namespace: String,
    }

    struct JobStatus {
        id as "ID": String,
        namespace: String,
        name: String,
        kind as "Type": String,
        node_pool: String,
        datacenters: Vec<String>,
        priority: i32,
        version: u64,
        submit_time: Time,
        modify_index: u64,
        allocs: Vec<AllocBrief>,
        group_count_sum: u64,
        /// Only of a periodic or parameterized job.
        child_statuses: Option<Vec<String>>,
        parent_id as "ParentID": String,
        latest_deployment: Option<DeploymentBrief>,
        stop: bool,
        /// Whether Nomad Pack has made it.
        is_pack: bool,
        status: String,
    }

    struct AllocBrief {
        id as "ID": String,
        group: String,
        client_status: String,
        node_id as "NodeID": String,
        deployment_status: HealthBrief,
        job_version: u64,
        followup_eval_id as "FollowupEvalID": String,
    }

    struct HealthBrief {
        canary: bool,
        healthy: Option<bool>,
    }

    struct DeploymentBrief {
        id as "ID": String,
        is_active: bool,
        job_version: u64,
        status: String,
        status_description: String,
        all_auto_promote: bool,
        requires_promotion: bool,
    }
}
