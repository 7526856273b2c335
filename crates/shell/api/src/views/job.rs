use herder_model::job::Job;
use herder_model::{Revision, Time};
use herder_state::{JobEntry, JobStatus, Row, State, VersionRow, VersionTag};
use herder_wire as wire;
use serde::Serialize;

/// What the user decided, beside what the servers keep about it.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct JobView<'a> {
    #[serde(flatten)]
    job: &'a Job,
    stop: bool,
    status: &'static str,
    status_description: &'static str,
    stable: bool,
    version: u64,
    version_tag: Option<wire::VersionTag>,
    submit_time: Time,
    create_index: Revision,
    modify_index: Revision,
    job_modify_index: Revision,
}

pub(crate) fn full<'a>(entry: &JobEntry, row: &'a Row<VersionRow>) -> JobView<'a> {
    let version = &row.version;
    let is_current = entry.current().is_some_and(|current| current.version.id == version.id);
    let stamps = entry.stamps().filter(|_| entry.includes(version.id.0)).unwrap_or(row.stamps);
    JobView {
        job: &version.job,
        stop: version.stopped,
        status: match (is_current, version.stopped) {
            (true, _) => entry.status(),
            (false, true) => JobStatus::Dead,
            (false, false) => JobStatus::Running,
        }
        .as_str(),
        status_description: "",
        stable: row.stable,
        version: version.number,
        version_tag: row.tag.as_ref().map(tag),
        submit_time: version.submitted,
        create_index: stamps.created,
        modify_index: if is_current { stamps.modified } else { row.stamps.modified },
        job_modify_index: version.id.0,
    }
}

/// The text that a version was made from, and which version that is.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct SubmissionView {
    #[serde(flatten)]
    given: wire::JobSubmission,
    #[serde(rename = "JobID")]
    job_id: String,
    namespace: String,
    version: u64,
    job_modify_index: Revision,
}

pub(crate) fn submission(row: &VersionRow) -> Option<SubmissionView> {
    let (version, source) = (&row.version, row.source.as_deref()?);
    Some(SubmissionView {
        given: wire::JobSubmission {
            source: source.text.clone(),
            format: source.format.clone(),
            variable_flags: source.variable_flags.clone(),
            variables: source.variable_files.clone(),
        },
        job_id: version.job.id.to_string(),
        namespace: version.job.namespace.to_string(),
        version: version.number,
        job_modify_index: version.id.0,
    })
}

fn tag(tag: &VersionTag) -> wire::VersionTag {
    let VersionTag { name, description, at } = tag.clone();
    wire::VersionTag { name, description, tagged_time: at }
}

pub(crate) fn stub(state: &State, entry: &JobEntry, with_meta: bool) -> Option<wire::JobStub> {
    let (version, stamps) = (&entry.current()?.version, entry.stamps()?);
    let job = &version.job;
    Some(wire::JobStub {
        id: job.id.to_string(),
        parent_id: job.parent_id.to_string(),
        name: job.name.clone(),
        namespace: job.namespace.to_string(),
        datacenters: job.datacenters.clone(),
        node_pool: job.node_pool.clone(),
        kind: job.kind.to_string(),
        priority: super::priority(job.priority),
        periodic: job.periodic.is_some(),
        parameterized_job: job.parameterized.is_some() && !job.dispatched,
        stop: version.stopped,
        status: entry.status().as_str().to_owned(),
        status_description: String::new(),
        job_summary: summary(state, entry)?,
        create_index: stamps.created.0,
        modify_index: stamps.modified.0,
        job_modify_index: version.id.0.0,
        submit_time: version.submitted,
        meta: if with_meta { job.meta.clone() } else { wire::Map::new() },
    })
}

pub(crate) fn summary(state: &State, entry: &JobEntry) -> Option<wire::JobSummary> {
    let (job, stamps) = (&entry.current()?.version.job, entry.stamps()?);
    let groups = job.groups.iter().map(|group| {
        let counts = entry.counts(&group.name);
        let summary = wire::GroupSummary {
            queued: entry.outlook().groups.get(&group.name).map_or(0, |outlook| outlook.queued),
            starting: counts.pending,
            running: counts.running,
            complete: counts.complete,
            failed: counts.failed,
            lost: counts.lost,
            unknown: counts.unknown,
        };
        (group.name.to_string(), summary)
    });
    let mut children = wire::ChildrenSummary::default();
    for child in state.children(job) {
        *match child.status() {
            JobStatus::Pending => &mut children.pending,
            JobStatus::Running => &mut children.running,
            JobStatus::Dead => &mut children.dead,
        } += 1;
    }
    Some(wire::JobSummary {
        job_id: job.id.to_string(),
        namespace: job.namespace.to_string(),
        summary: groups.collect(),
        children,
        create_index: stamps.created.0,
        modify_index: stamps.modified.0,
    })
}
