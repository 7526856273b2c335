//! A server's log, and what belongs to the whole cluster. Only the leader reports that, so that
//! nothing counts twice.

use herder_model::job::{Job, JobKind};
use herder_model::{EvalStatus, NodeStatus};
use herder_server::Server;
use herder_state::{JobEntry, JobStatus, State};

use super::{Label, Labels, Sheet, waits};

pub(super) async fn gather(sheet: &mut Sheet<'_>, server: Option<&Server>) {
    let leader = server.filter(|server| server.is_ready() && server.view().is_leader);
    sheet.gauge("herder.leader", &Labels::default(), leader.is_some());
    let host = &sheet.labels([]);
    if let Some(server) = server {
        let indexes = server.indexes();
        sheet.gauge("nomad.raft.lastIndex", host, indexes.last as f64);
        sheet.gauge("nomad.raft.appliedIndex", host, indexes.applied as f64);
        sheet.gauge("nomad.raft.peers", host, server.view().seats.len() as f64);
    }
    let Some(leader) = leader else { return };
    let Some(queued) = leader.queued_requests() else {
        // It has yet to take office, and a scrape does not wait for that.
        return tokio::task::block_in_place(|| waits::gather(sheet, leader));
    };
    sheet.gauge("nomad.nomad.plan.queue_depth", host, queued as f64);
    sheet.counter("nomad.raft.apply", host, leader.state().revision().0 as f64);
    if let Ok(review) = leader.health().await {
        let is_healthy = review.servers.iter().all(|server| server.is_healthy);
        sheet.gauge("nomad.nomad.autopilot.healthy", host, is_healthy);
        let tolerance = review.failure_tolerance() as f64;
        sheet.gauge("nomad.nomad.autopilot.failure_tolerance", host, tolerance);
    }
    tokio::task::block_in_place(|| {
        let state = leader.state();
        let ready = state.nodes(..).filter(|node| node.status == NodeStatus::Ready);
        sheet.gauge("nomad.nomad.heartbeat.active", host, ready.count() as f64);
        jobs(sheet, &state, host);
        evaluations(sheet, &state, host);
        waits::gather(sheet, leader);
    });
}

fn current(state: &State) -> impl Iterator<Item = (&JobEntry, &Job)> {
    state.jobs(..).filter_map(|(_, entry)| Some((entry, &*entry.current()?.version.job)))
}

fn job_labels(job: &Job) -> Vec<Label> {
    vec![("job", job.id.to_string()), ("namespace", job.namespace.to_string())]
}

/// The labels of a job that another has launched.
fn descent(job: &Job) -> Option<[Label; 2]> {
    let rest = job.id.strip_prefix(job.parent_id.as_str()).filter(|_| !job.parent_id.is_empty())?;
    let kinds = [("dispatch_id", "/dispatch-"), ("periodic_id", "/periodic-")];
    let (key, id) = kinds.iter().find_map(|&(key, mark)| Some((key, rest.strip_prefix(mark)?)))?;
    Some([("parent_id", job.parent_id.to_string()), (key, id.to_owned())])
}

fn jobs(sheet: &mut Sheet<'_>, state: &State, host: &Labels) {
    let statuses = [
        ("nomad.nomad.job_status.pending", JobStatus::Pending),
        ("nomad.nomad.job_status.running", JobStatus::Running),
        ("nomad.nomad.job_status.dead", JobStatus::Dead),
    ];
    for (name, status) in statuses {
        let count = current(state).filter(|(entry, _)| entry.status() == status).count();
        sheet.gauge(name, host, count as f64);
    }
    let skips_dispatched = sheet.settings.disable_dispatched_job_summary_metrics;
    for (entry, job) in current(state).filter(|(_, job)| !(job.dispatched && skips_dispatched)) {
        for group in &job.groups {
            let mut labels = job_labels(job);
            labels.insert(1, ("task_group", group.name.to_string()));
            let labels =
                &sheet.labels(labels.into_iter().chain(descent(job).into_iter().flatten()));
            let queued = entry.outlook().groups.get(&group.name).map_or(0, |it| it.queued);
            let counts = entry.counts(&group.name);
            sheet.gauge("nomad.nomad.job_summary.queued", labels, queued);
            sheet.gauge("nomad.nomad.job_summary.starting", labels, counts.pending);
            sheet.gauge("nomad.nomad.job_summary.running", labels, counts.running);
            sheet.gauge("nomad.nomad.job_summary.complete", labels, counts.complete);
            sheet.gauge("nomad.nomad.job_summary.failed", labels, counts.failed);
            sheet.gauge("nomad.nomad.job_summary.lost", labels, counts.lost);
            sheet.gauge("nomad.nomad.job_summary.unknown", labels, counts.unknown);
        }
    }
}

fn evaluations(sheet: &mut Sheet<'_>, state: &State, host: &Labels) {
    let (mut ready, mut blocked, mut waiting) = (Vec::new(), 0, 0);
    let (mut all_cpu, mut all_memory) = (0.0, 0.0);
    for (entry, job) in current(state) {
        let open = |status| state.open_evals(entry).filter(move |eval| eval.status == status);
        ready.extend(open(EvalStatus::Pending).map(|eval| eval.kind));
        waiting += u32::from(entry.outlook().groups.values().any(|group| group.delayed > 0));
        if open(EvalStatus::Blocked).next().is_none() {
            continue;
        }
        let (mut cpu, mut memory) = (0.0, 0.0);
        for group in &job.groups {
            let queued = entry.outlook().groups.get(&group.name).map_or(0, |it| it.queued);
            cpu += f64::from(queued) * group.peak(|resources| resources.cpu) as f64;
            memory +=
                f64::from(queued) * group.peak(|resources| resources.total_memory_mb()) as f64;
        }
        let labels = &sheet.labels(job_labels(job));
        sheet.gauge("nomad.nomad.blocked_evals.job.cpu", labels, cpu);
        sheet.gauge("nomad.nomad.blocked_evals.job.memory", labels, memory);
        (blocked, all_cpu, all_memory) = (blocked + 1, all_cpu + cpu, all_memory + memory);
    }
    sheet.gauge("nomad.nomad.blocked_evals.total_blocked", host, blocked);
    sheet.gauge("nomad.nomad.blocked_evals.cpu", host, all_cpu);
    sheet.gauge("nomad.nomad.blocked_evals.memory", host, all_memory);
    sheet.gauge("nomad.nomad.broker.total_waiting", host, waiting);
    sheet.gauge("nomad.nomad.broker.total_ready", host, ready.len() as f64);
    let kinds = [
        ("nomad.nomad.broker.service_ready", JobKind::Service),
        ("nomad.nomad.broker.batch_ready", JobKind::Batch),
        ("nomad.nomad.broker.system_ready", JobKind::System),
        ("nomad.nomad.broker.sysbatch_ready", JobKind::SysBatch),
    ];
    for (name, kind) in kinds {
        sheet.gauge(name, host, ready.iter().filter(|found| **found == kind).count() as f64);
    }
}
