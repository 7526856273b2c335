//! Lists of jobs, and the requests and replies that carry one.

use herder_model::Time;
use herder_model::job::{JobDiff, JobSpec};

use crate::shape::is_default;
use crate::{AllocMetric, AllocationStub, Base64, Evaluation, Map, Timestamp};

shapes! {
    /// An item of `GET /v1/jobs`.
    struct JobStub {
        id as "ID": String,
        parent_id as "ParentID": String,
        name: String,
        namespace: String,
        datacenters: Vec<String>,
        node_pool: String,
        kind as "Type": String,
        priority: i32,
        periodic: bool,
        parameterized_job: bool,
        stop: bool,
        status: String,
        status_description: String,
        job_summary: JobSummary,
        create_index: u64,
        modify_index: u64,
        job_modify_index: u64,
        submit_time: Time,
        /// Only with `?meta=true`.
        #[serde(skip_serializing_if = "is_default")]
        meta: Map<String>,
    }

    /// `GET /v1/job/:id/summary`.
    struct JobSummary {
        job_id as "JobID": String,
        namespace: String,
        /// By group.
        summary: Map<GroupSummary>,
        children: ChildrenSummary,
        create_index: u64,
        modify_index: u64,
    }

    struct GroupSummary {
        queued: u32,
        starting: u32,
        running: u32,
        complete: u32,
        failed: u32,
        lost: u32,
        unknown: u32,
    }

    struct ChildrenSummary {
        pending: u32,
        running: u32,
        dead: u32,
    }

    /// The text that a job was made from: `GET /v1/job/:id/submission`.
    struct JobSubmission {
        source: String,
        /// `hcl2`, `hcl1` or `json`.
        format: String,
        variable_flags: Map<String>,
        /// The text of the variable files.
        variables: String,
    }

    /// `PUT /v1/jobs` and `PUT /v1/job/:id`.
    struct JobRegisterRequest<J = JobSpec> {
        job: Option<J>,
        submission: Option<JobSubmission>,
        /// Refuse unless the job's index is `job_modify_index`, where 0 means "no such job".
        enforce_index: bool,
        job_modify_index: u64,
        policy_override: bool,
        preserve_counts: bool,
        preserve_resources: bool,
        eval_priority: i32,
        region: String,
        namespace: String,
    }

    /// The reply to registering, stopping, evaluating, reverting or scaling a job, and to
    /// `PUT /v1/job/:id/retry`, which is herder's own and has no body.
    struct JobWriteResponse {
        /// Empty if there was nothing to evaluate.
        eval_id as "EvalID": String,
        eval_create_index: u64,
        job_modify_index: u64,
        warnings: String,
        index: u64,
    }

    /// `PUT /v1/job/:id/plan`.
    struct JobPlanRequest<J = JobSpec> {
        job: Option<J>,
        diff: bool,
        policy_override: bool,
        region: String,
        namespace: String,
    }

    struct JobPlanResponse {
        job_modify_index: u64,
        created_evals: Vec<Evaluation>,
        /// Only if the request asked for it.
        diff: Option<JobDiff>,
        annotations: PlanAnnotations,
        failed_tg_allocs as "FailedTGAllocs": Map<AllocMetric>,
        next_periodic_launch: Timestamp,
        warnings: String,
        index: u64,
    }

    struct PlanAnnotations {
        /// By group.
        desired_tg_updates as "DesiredTGUpdates": Map<DesiredUpdates>,
        preempted_allocs: Vec<AllocationStub>,
    }

    struct DesiredUpdates {
        ignore: u32,
        place: u32,
        migrate: u32,
        stop: u32,
        in_place_update: u32,
        destructive_update: u32,
        canary: u32,
        preemptions: u32,
    }

    /// `PUT /v1/validate/job`.
    struct JobValidateRequest<J = JobSpec> {
        job: Option<J>,
        region: String,
        namespace: String,
    }

    struct JobValidateResponse {
        driver_config_validated: bool,
        validation_errors: Vec<String>,
        /// All of `validation_errors` as one text.
        error: String,
        warnings: String,
    }

    /// `PUT /v1/jobs/parse`. The reply is the job.
    struct JobParseRequest {
        job_hcl as "JobHCL": String,
        hcl_v1 as "hclv1": bool,
        /// The text of a variable file.
        variables: String,
        canonicalize: bool,
    }

    /// `PUT /v1/job/:id/evaluate`.
    struct JobEvaluateRequest {
        job_id as "JobID": String,
        eval_options: EvalOptions,
    }

    struct EvalOptions {
        force_reschedule: bool,
    }

    /// `PUT /v1/job/:id/rebalance`, which is herder's own.
    struct JobRebalanceRequest {
        dry_run: bool,
    }

    struct JobRebalanceResponse {
        moves: Vec<AllocationMove>,
        /// Empty if nothing has changed.
        eval_id as "EvalID": String,
        index: u64,
    }

    struct AllocationMove {
        alloc_id as "AllocID": String,
        name: String,
        node_id as "NodeID": String,
        node_name: String,
        target_id as "TargetID": String,
        target_name: String,
    }

    /// `GET /v1/job/:id/versions`.
    struct JobVersionsResponse<J = JobSpec> {
        /// Newest first.
        versions: Vec<J>,
        /// Only with `?diffs=true`: from each version to the one before it in `versions`.
        diffs: Vec<JobDiff>,
        index: u64,
    }

    /// `PUT /v1/job/:id/versions/:name/tag`.
    struct TagVersionRequest {
        /// The current one, if not given.
        version: Option<u64>,
        description: String,
    }

    /// When a tag is unset, it has only the index.
    struct TagVersionResponse {
        name: String,
        description: String,
        tagged_time: Time,
        index: u64,
    }

    struct VersionTag {
        name: String,
        description: String,
        tagged_time: Time,
    }

    /// Each of `GET /v1/job/:id/actions`.
    struct JobAction {
        name: String,
        command: String,
        args: Vec<String>,
        task_group_name: String,
        task_name: String,
    }

    /// `PUT /v1/job/:id/revert`.
    struct JobRevertRequest {
        job_id as "JobID": String,
        job_version: u64,
        /// Refuse unless this is the job's current version.
        enforce_prior_version: Option<u64>,
        vault_token: String,
        region: String,
        namespace: String,
    }

    /// `PUT /v1/job/:id/stable`.
    struct JobStabilityRequest {
        job_id as "JobID": String,
        job_version: u64,
        stable: bool,
        region: String,
        namespace: String,
    }

    struct JobStabilityResponse {
        job_modify_index: u64,
        index: u64,
    }

    /// `PUT /v1/job/:id/dispatch`, with `?idempotency_token=`.
    struct JobDispatchRequest {
        job_id as "JobID": String,
        payload: Base64,
        meta: Map<String>,
        id_prefix_template: String,
        /// 0 keeps the job's own.
        priority: i32,
    }

    struct JobDispatchResponse {
        dispatched_job_id as "DispatchedJobID": String,
        /// Empty if the child is periodic, or was already made with the same idempotency token.
        eval_id as "EvalID": String,
        eval_create_index: u64,
        job_create_index: u64,
        index: u64,
    }

    /// The reply to `PUT /v1/job/:id/periodic/force`.
    struct PeriodicForceResponse {
        eval_id as "EvalID": String,
        eval_create_index: u64,
        index: u64,
    }
}
