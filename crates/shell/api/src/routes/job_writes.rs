//! Submitting, planning, launching and stopping jobs.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Path;
use herder_acl::Capability;
use herder_config::Config;
use herder_control::{Dispatch, Launched, Refusal, Registered, Registration, preview};
use herder_model::Revision;
use herder_model::job::{Job, JobSpec, Problems, Resolved, VolumeKind};
use herder_state::{NodePool, Source};
use herder_wire as wire;

use super::job_files::{resolve, unsupported};
use crate::Api;
use crate::error::{Error, Result};
use crate::write::Write;
use crate::{audit, views};

pub(super) async fn register(Extension(api): Extension<Arc<Api>>, write: Write) -> Result {
    submit(&api.config, &write, None).await
}

pub(super) async fn update(
    Extension(api): Extension<Arc<Api>>,
    Path(id): Path<String>,
    write: Write,
) -> Result {
    submit(&api.config, &write, Some(&id)).await
}

async fn submit(config: &Config, write: &Write, id_in_path: Option<&str>) -> Result {
    let request: wire::JobRegisterRequest = write.body()?;
    let vault_token =
        request.job.as_ref().and_then(|it| it.vault_token.clone()).unwrap_or_default();
    let (registration, mut warnings) =
        admit(config, write, request.job, &request.namespace, id_in_path)?;
    write.server.check_vault_policies(&registration.job, &vault_token).await?;
    let limit = write.server.settings().job_max_source_size;
    let source = request.submission.map(|given| Source {
        text: given.source,
        format: given.format,
        variable_flags: given.variable_flags,
        variable_files: given.variables,
    });
    let source = source.filter(|source| {
        let flags: usize =
            source.variable_flags.iter().map(|(name, value)| name.len() + value.len()).sum();
        let fits = (source.text.len() + source.variable_files.len() + flags) as u64 <= limit;
        if !fits && limit > 0 {
            warnings.push(format!(
                "the job's source is over `job_max_source_size` ({limit} bytes), and is not kept"
            ));
        }
        fits
    });
    let registration = Registration {
        source: source.map(Arc::new),
        check_index: request.enforce_index.then_some(Revision(request.job_modify_index)),
        preserve_counts: request.preserve_counts,
        preserve_resources: request.preserve_resources,
        ..registration
    };
    let view = |mut done: Registered, index| {
        done.warnings.splice(..0, warnings);
        written(done, index)
    };
    let noted = audit::wrote(&registration.job.namespace, &registration.job.id);
    write.commit(|control, now| control.register_job(registration, now), view).await.map(noted)
}

/// A valid job, and the warnings about it.
fn admit(
    config: &Config,
    write: &Write,
    spec: Option<JobSpec>,
    namespace_in_body: &str,
    id_in_path: Option<&str>,
) -> Result<(Registration, Vec<String>)> {
    match (spec.as_ref().map(|spec| spec.id.as_deref().unwrap_or_default()), id_in_path) {
        (Some(""), _) => return Err(Error::bad_request("the job has no `ID`")),
        (Some(id), Some(in_path)) if id != in_path => {
            return Err(Error::bad_request(format_args!(
                "the job's ID is {id:?}, but the path names {in_path:?}"
            )));
        }
        _ => {}
    }
    let stopped = spec.as_ref().and_then(|spec| spec.stop).unwrap_or(false);
    let Resolved { job, warnings } =
        resolve(config, write, spec, namespace_in_body)?.map_err(Error::failed)?;
    check_use(write, &job)?;
    let unsupported = unsupported(&job);
    if !unsupported.is_empty() {
        return Err(Refusal::Unsupported(Problems(unsupported)).into());
    }
    Ok((Registration { stopped, ..job.into() }, warnings.iter().map(ToString::to_string).collect()))
}

/// What a job uses outside its namespace has rules of its own.
fn check_use(write: &Write, job: &Job) -> Result<()> {
    let caller = &write.caller;
    if caller.is_management() {
        return Ok(());
    }
    for volume in job.groups.iter().flat_map(|group| group.volumes.values()) {
        let (source, read_only) = (&volume.source, volume.read_only);
        match volume.kind {
            VolumeKind::Host if caller.host_volume(source, read_only) => {}
            VolumeKind::Host => {
                let mount = if read_only { "mount-readonly" } else { "mount-readwrite" };
                return Err(Error::denied(format_args!(
                    "this needs {mount} on the host volume {source:?}"
                )));
            }
            VolumeKind::Csi => caller.require(&job.namespace, Capability::CsiMountVolume)?,
        }
    }
    let state = write.server.state();
    let others = state.pools().filter(|_| job.node_pool == NodePool::ALL).map(|pool| &pool.name);
    match others.chain([&job.node_pool]).find(|pool| !caller.runs_in_pool(pool)) {
        Some(pool) => Err(Error::denied(format_args!(
            "the job could run in the node pool {pool:?}, which is denied"
        ))),
        None => Ok(()),
    }
}

pub(super) fn written(done: Registered, index: Revision) -> wire::JobWriteResponse {
    wire::JobWriteResponse {
        eval_id: views::id_or_empty(done.eval),
        eval_create_index: done.eval.map_or(0, |_| index.0),
        job_modify_index: done.job_index.0,
        warnings: done.warnings.join("\n"),
        index: index.0,
    }
}

pub(super) async fn plan(
    Extension(api): Extension<Arc<Api>>,
    Path(id): Path<String>,
    write: Write,
) -> Result {
    let request: wire::JobPlanRequest = write.body()?;
    let (registration, warnings) =
        admit(&api.config, &write, request.job, &request.namespace, Some(&id))?;
    write.server.catch_up().await?;
    let (state, settings) = (write.server.state(), write.server.control_settings());
    let caller = write.caller.clone();
    let plan = move || {
        let job = registration.job.clone();
        let mut preview = preview(&state, settings, registration, herder_linux::now())?;
        let is_readable = |namespace: &str| caller.namespace(namespace, Capability::ReadJob);
        preview
            .preempted
            .retain(|id| state.alloc(*id).is_some_and(|it| is_readable(&it.job.namespace)));
        Ok::<_, Error>(views::plan::full(&state, &job, preview, request.diff, warnings))
    };
    write.json(&tokio::task::spawn_blocking(plan).await.map_err(Error::failed)??)
}

pub(super) async fn stop(Path(id): Path<String>, write: Write) -> Result {
    let (key, purge) = (write.job(id), write.flag("purge")?);
    if purge {
        let purgers = [Capability::SubmitJob, Capability::PurgeJob];
        write.caller.require_one_of(&key.namespace, &purgers)?;
    }
    let hurried = write.flag("no_shutdown_delay")?;
    write.commit(move |control, now| Ok(control.stop_job(&key, purge, hurried, now)), written).await
}

pub(super) async fn evaluate(Path(id): Path<String>, write: Write) -> Result {
    let key = write.job(id);
    let force = write.body::<wire::JobEvaluateRequest>()?.eval_options.force_reschedule;
    write.commit(move |control, now| control.evaluate_job(&key, force, now), written).await
}

pub(super) async fn retry(Path(id): Path<String>, write: Write) -> Result {
    let key = write.job(id);
    write.commit(move |control, now| control.retry_job(&key, now), written).await
}

pub(super) async fn revert(Path(id): Path<String>, write: Write) -> Result {
    let wire::JobRevertRequest {
        job_version, enforce_prior_version, namespace, vault_token, ..
    } = write.body()?;
    let key = write.job_or_in(id, &namespace)?;
    write.server.catch_up().await?;
    let job = {
        let state = write.server.state();
        let mut history = state.job(&key).into_iter().flat_map(|job| job.history());
        let row = history.find(|row| row.version.number == job_version);
        let row = row.ok_or_else(|| match state.job(&key) {
            Some(_) => Refusal::NoSuchVersion(key.id.clone(), job_version),
            None => Refusal::NoSuchJob(key.id.clone()),
        })?;
        row.version.job.clone()
    };
    check_use(&write, &job)?;
    write.server.check_vault_policies(&job, &vault_token).await?;
    let noted = audit::wrote(&key.namespace, &key.id);
    write
        .commit(
            move |control, now| control.revert_job(&key, job_version, enforce_prior_version, now),
            written,
        )
        .await
        .map(noted)
}

pub(super) async fn mark_stable(Path(id): Path<String>, write: Write) -> Result {
    let wire::JobStabilityRequest { job_version, stable, namespace, .. } = write.body()?;
    let key = write.job_or_in(id, &namespace)?;
    let view = |job: Revision, index: Revision| wire::JobStabilityResponse {
        job_modify_index: job.0,
        index: index.0,
    };
    let noted = audit::wrote(&key.namespace, &key.id);
    write
        .commit(move |control, now| control.mark_stable(&key, job_version, stable, now), view)
        .await
        .map(noted)
}

pub(super) async fn dispatch(Path(id): Path<String>, write: Write) -> Result {
    let (key, request) = (write.job(id), write.body::<wire::JobDispatchRequest>()?);
    let (asked, highest) = (request.priority, write.server.settings().job_max_priority);
    let priority = u32::try_from(asked).ok().filter(|it| *it <= highest).ok_or_else(|| {
        Error::bad_request(format_args!(
            "the priority must be between 1 and {highest}, not {asked}"
        ))
    })?;
    let dispatch = Dispatch {
        priority: Some(priority).filter(|priority| *priority > 0),
        payload: request.payload.0,
        meta: request.meta,
        idempotency_token: write.text("idempotency_token").map(str::to_owned),
        id_prefix: Some(request.id_prefix_template).filter(|prefix| !prefix.is_empty()),
    };
    let view = |child: Launched, index: Revision| wire::JobDispatchResponse {
        dispatched_job_id: child.job.to_string(),
        eval_id: views::id_or_empty(child.eval),
        eval_create_index: child.eval.map_or(0, |_| index.0),
        job_create_index: child.job_index.0,
        index: index.0,
    };
    write.commit(move |control, now| control.dispatch_job(&key, dispatch, now), view).await
}

pub(super) async fn force_launch(Path(id): Path<String>, write: Write) -> Result {
    let key = write.job(id);
    let view = |child: Launched, index: Revision| wire::PeriodicForceResponse {
        eval_id: views::id_or_empty(child.eval),
        eval_create_index: index.0,
        index: index.0,
    };
    write.commit(move |control, now| control.force_launch(&key, now), view).await
}
