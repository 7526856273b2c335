//! Allocations and the state of their tasks.

use herder_model::job::JobSpec;
use herder_model::{Duration, Time};

use crate::{AllocMetric, AllocatedResources, Dns, Map, Resources, Timestamp};

/// The `ClientDescription`s of allocations that are called complete, though their work is not.
pub const OUT_OF_TIME: &str = "It ran out of its max_run_duration";
pub const CUT_SHORT: &str = "It was stopped before its work was done";

shapes! {
    /// `GET /v1/allocation/:id`, and the items of `GET /v1/node/:id/allocations`.
    struct Allocation<J = JobSpec> {
        id as "ID": String,
        namespace: String,
        eval_id as "EvalID": String,
        name: String,
        node_id as "NodeID": String,
        node_name: String,
        job_id as "JobID": String,
        job: Option<J>,
        task_group: String,
        /// The sum over the tasks. Nomad's command line reads this and `task_resources`.
        resources: Resources,
        task_resources: Map<Resources>,
        allocated_resources: AllocatedResources,
        metrics: AllocMetric,
        desired_status: String,
        desired_description: String,
        desired_transition: DesiredTransition,
        client_status: String,
        client_description: String,
        task_states: Map<TaskState>,
        deployment_id as "DeploymentID": String,
        deployment_status: Option<AllocDeploymentStatus>,
        followup_eval_id as "FollowupEvalID": String,
        previous_allocation: String,
        next_allocation: String,
        reschedule_tracker: Option<RescheduleTracker>,
        network_status: Option<AllocNetworkStatus>,
        preempted_allocations: Vec<String>,
        preempted_by_allocation: String,
        create_index: u64,
        modify_index: u64,
        alloc_modify_index: u64,
        create_time: Time,
        modify_time: Time,
    }

    /// An item of every other list of allocations.
    struct AllocationStub {
        id as "ID": String,
        eval_id as "EvalID": String,
        name: String,
        namespace: String,
        node_id as "NodeID": String,
        node_name: String,
        job_id as "JobID": String,
        job_type: String,
        job_version: u64,
        task_group: String,
        /// Only with `?resources=true`.
        #[serde(skip_serializing_if = "Option::is_none")]
        allocated_resources: Option<AllocatedResources>,
        desired_status: String,
        desired_description: String,
        desired_transition: DesiredTransition,
        client_status: String,
        client_description: String,
        task_states: Map<TaskState>,
        deployment_status: Option<AllocDeploymentStatus>,
        followup_eval_id as "FollowupEvalID": String,
        next_allocation: String,
        reschedule_tracker: Option<RescheduleTracker>,
        preempted_allocations: Vec<String>,
        preempted_by_allocation: String,
        create_index: u64,
        modify_index: u64,
        create_time: Time,
        modify_time: Time,
    }

    struct DesiredTransition {
        migrate: Option<bool>,
        reschedule: Option<bool>,
        force_reschedule: Option<bool>,
        no_shutdown_delay: Option<bool>,
    }

    struct AllocDeploymentStatus {
        /// `None` until health is decided.
        healthy: Option<bool>,
        timestamp: Timestamp,
        canary: bool,
        modify_index: u64,
    }

    struct AllocNetworkStatus {
        interface_name: String,
        address: String,
        dns as "DNS": Option<Dns>,
    }

    struct RescheduleTracker {
        events: Vec<RescheduleEvent>,
    }

    struct RescheduleEvent {
        reschedule_time: Time,
        prev_alloc_id as "PrevAllocID": String,
        prev_node_id as "PrevNodeID": String,
        delay: Duration,
    }

    struct TaskState {
        /// `pending`, `running` or `dead`.
        state: String,
        failed: bool,
        restarts: u64,
        last_restart: Timestamp,
        started_at: Timestamp,
        finished_at: Timestamp,
        /// Oldest first.
        events: Vec<TaskEvent>,
    }

    /// People are shown `display_message`. The fields after `details` repeat its facts for scripts.
    struct TaskEvent {
        kind as "Type": String,
        time: Time,
        display_message: String,
        message: String,
        details: Map<String>,
        fails_task: bool,
        exit_code: i32,
        signal: i32,
        restart_reason: String,
        start_delay: Duration,
        setup_error: String,
        driver_error: String,
        driver_message: String,
        kill_reason: String,
        kill_timeout: Duration,
        kill_error: String,
        download_error: String,
        validation_error: String,
        failed_sibling: String,
        vault_error: String,
        task_signal: String,
        task_signal_reason: String,
    }

    /// The reply to `PUT /v1/allocation/:id/stop`, which takes `?no_shutdown_delay=`.
    struct AllocStopResponse {
        eval_id as "EvalID": String,
        index: u64,
    }

    /// `PUT /v1/client/allocation/:id/restart`.
    struct AllocationRestartRequest {
        /// Empty for every running task.
        task_name: String,
        /// Also those that have finished.
        all_tasks: bool,
    }

    /// `PUT /v1/client/allocation/:id/signal`.
    struct AllocSignalRequest {
        /// Empty for every running task.
        task: String,
        signal: String,
    }
}
