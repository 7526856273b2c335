//! Reading and checking jobs without submitting them.

use std::sync::Arc;

use axum::Extension;
use herder_config::Config;
use herder_hcl::{Diagnostics, Host, Inputs, Source};
use herder_jobspec::JobFile;
use herder_model::Namespace;
use herder_model::job::{Defaults, Job, JobSpec, Problem, Problems, Resolved};
use herder_wire as wire;
use tokio::task::block_in_place;

use crate::Api;
use crate::error::{Error, Result};
use crate::front::check_region;
use crate::write::Write;

const PLAIN_JOB_BYTES: usize = 8 << 10;

/// Gives a job that came over the network nothing of the server's own files.
struct Sealed;

impl Host for Sealed {
    fn fill_random(&self, bytes: &mut [u8]) {
        if let Err(error) = getrandom::fill(bytes) {
            tracing::error!(%error, "the system has no randomness to give");
        }
    }
}

/// With `validate`, whatever else is wrong with the job is an error too, and is shown at its line.
pub(super) async fn parse(Extension(api): Extension<Arc<Api>>, mut write: Write) -> Result {
    let checked_with = write.flag("validate")?.then(|| defaults(&api.config, &write));
    write.make_room_for_hcl().await?;
    // The thread keeps the room until it is done, also if the client hangs up.
    let answer = move || {
        let request: wire::JobParseRequest = write.body()?;
        let found = read(&request).and_then(|file| checked(file, checked_with));
        let mut spec = found.map_err(|found| Error::bad_request(found.render(false)))?;
        if request.canonicalize {
            let oversize = spec.oversize();
            if !oversize.is_empty() {
                return Err(Error::bad_request(Problems(oversize)));
            }
            spec.canonicalize();
        }
        write.json(&spec)
    };
    tokio::task::spawn_blocking(answer).await.map_err(Error::failed)?
}

fn read(request: &wire::JobParseRequest) -> Result<JobFile, Diagnostics> {
    let source = Source::new("input.hcl", &request.job_hcl)?;
    let var_files = vec![Source::new("variables.hcl", &request.variables)?];
    match request.hcl_v1 {
        true => herder_jobspec::parse_hcl1(&source),
        false => {
            herder_jobspec::parse(&source, &Inputs { var_files, ..Inputs::default() }, &Sealed)
        }
    }
}

fn checked(file: JobFile, defaults: Option<Defaults>) -> Result<JobSpec, Diagnostics> {
    let problems = match defaults.map(|defaults| herder_jobspec::resolve(&file.spec, &defaults)) {
        Some(Ok(resolved)) => herder_jobspec::unsupported(&resolved.job),
        Some(Err(Problems(problems))) => problems,
        None => Vec::new(),
    };
    if problems.is_empty() { Ok(file.spec) } else { Err(file.errors_at(&problems)) }
}

fn defaults(config: &Config, write: &Write) -> Defaults {
    let settings = write.server.settings();
    Defaults {
        namespace: Namespace::DEFAULT.into(),
        region: config.region.clone(),
        default_priority: settings.job_default_priority,
        max_priority: settings.job_max_priority,
    }
}

/// As [`herder_jobspec::unsupported`], which parses the job's templates.
pub(super) fn unsupported(job: &Job) -> Vec<Problem> {
    let mut tasks = job.groups.iter().flat_map(|group| &group.tasks);
    match tasks.any(|task| !task.templates.is_empty()) {
        true => block_in_place(|| herder_jobspec::unsupported(job)),
        false => herder_jobspec::unsupported(job),
    }
}

pub(super) async fn validate(Extension(api): Extension<Arc<Api>>, write: Write) -> Result {
    let request: wire::JobValidateRequest = write.body()?;
    let (problems, warnings) = match resolve(&api.config, &write, request.job, &request.namespace)?
    {
        Ok(Resolved { job, warnings }) => (unsupported(&job), warnings),
        Err(Problems(problems)) => (problems, Vec::new()),
    };
    write.json(&wire::JobValidateResponse {
        driver_config_validated: true,
        validation_errors: problems.iter().map(Problem::to_string).collect(),
        error: Problems(problems).to_string(),
        warnings: Problems(warnings).to_string(),
    })
}

/// The outer error is about the request, and the inner one about the job.
pub(super) fn resolve(
    config: &Config,
    write: &Write,
    spec: Option<JobSpec>,
    namespace_in_body: &str,
) -> Result<Result<Resolved, Problems>> {
    let mut spec = spec.ok_or_else(|| Error::bad_request("the request has no `Job`"))?;
    // What the request says outranks what the job says.
    if let Some(namespace) =
        write.text("namespace").or(Some(namespace_in_body).filter(|name| !name.is_empty()))
    {
        spec.namespace = Some(namespace.to_owned());
    }
    let namespace = spec.namespace.as_deref().filter(|name| !name.is_empty());
    write.caller.require_in(namespace.unwrap_or(Namespace::DEFAULT))?;
    let defaults = defaults(config, write);
    let resolve = || herder_jobspec::resolve(&spec, &defaults);
    // Handing this thread's other work over costs more than a plain job does.
    let is_slow = write.body_len() > PLAIN_JOB_BYTES || spec.needs_compiling();
    let resolved = if is_slow { block_in_place(resolve) } else { resolve() };
    if let Ok(resolved) = &resolved {
        write.caller.require_in(&resolved.job.namespace)?;
        check_region(config, &resolved.job.region)?;
    }
    Ok(resolved)
}
