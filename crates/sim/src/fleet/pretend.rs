//! What a node would report if everything that it is asked to do took no time and never failed.

use herder_model::{
    AllocStatus, Allocation, Desired, EventKind, Health, JobVersion, Phase, TaskEvent, TaskPhase,
    TaskStatus, Time,
};

pub fn status(alloc: &Allocation, version: &JobVersion, now: Time) -> AllocStatus {
    let (phase, task_phase, event) = match alloc.desired {
        Desired::Staged { .. } | Desired::Held => {
            (Phase::Pending, TaskPhase::Pending, EventKind::Received)
        }
        Desired::Run if version.job.kind.runs_to_completion() => {
            (Phase::Complete, TaskPhase::Dead, EventKind::Terminated)
        }
        Desired::Run => (Phase::Running, TaskPhase::Running, EventKind::Started),
        Desired::Stop(_) => (Phase::Complete, TaskPhase::Dead, EventKind::Killed),
    };
    let task = TaskStatus {
        phase: task_phase,
        started: (alloc.desired == Desired::Run).then_some(now),
        finished: phase.has_ended().then_some(now),
        events: vec![TaskEvent::new(now, event, "Simulated")],
        ..TaskStatus::pending()
    };
    let tasks = version.job.group(&alloc.group).into_iter().flat_map(|group| &group.tasks);
    let healthy = Health { deployment: alloc.deployment, healthy: true, at: now };
    AllocStatus {
        services: Vec::new(),
        network: None,
        phase,
        tasks: tasks.map(|spec| (spec.name.clone(), task.clone())).collect(),
        ready: true,
        health: (phase == Phase::Running).then_some(healthy),
        ailment: None,
        waits: Vec::new(),
    }
}
