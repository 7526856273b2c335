//! What the node has and runs, for metrics.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_drivers::RunId;
use herder_lifecycle::Run;
use herder_model::{AllocId, AllocStatus, Allocation, TaskName};
use parking_lot::Mutex;

use crate::Node;
use crate::engine::Engine;

/// An allocation that is on this node, ended or not.
pub struct Resident {
    pub alloc: Allocation,
    pub status: Arc<AllocStatus>,
    pub tasks: Vec<ResidentTask>,
}

pub struct ResidentTask {
    pub name: TaskName,
    pub cpu_mhz: u64,
    pub memory_mb: u32,
    /// If it has a limit other than `memory_mb`.
    pub memory_max_mb: Option<u32>,
    /// Since this agent started.
    pub oom_kills: u32,
    /// If it has processes.
    pub run: Option<Run>,
}

/// A task's status keeps only its latest events, so these are counted as they happen.
pub type OomKills = Mutex<BTreeMap<(AllocId, TaskName), u32>>;

impl Engine {
    pub fn count_oom_kill(&self, run: &RunId) {
        self.look(|machine| {
            let mut kills = self.oom_kills.lock();
            kills.retain(|(alloc, _), _| machine.view(*alloc).is_ok());
            *kills.entry((run.alloc, run.task.clone())).or_default() += 1;
        });
    }
}

impl Node {
    pub fn residents(&self) -> Vec<Resident> {
        let engine = &self.0.engine;
        engine.look(|machine| {
            let kills = engine.oom_kills.lock();
            let resident = |id| {
                let view = machine.view(id).ok()?;
                let (alloc, group, runs) = (view.row(), view.group(), view.runs(None).ok()?);
                let tasks = group.tasks.iter().map(|task| ResidentTask {
                    name: task.name.clone(),
                    cpu_mhz: alloc.cpu_of(group, task),
                    memory_mb: task.resources.total_memory_mb(),
                    memory_max_mb: task
                        .resources
                        .total_memory_max_mb()
                        .size()
                        .filter(|_| alloc.extras.oversubscribed),
                    oom_kills: kills.get(&(id, task.name.clone())).copied().unwrap_or(0),
                    run: runs.iter().find(|run| run.id.task == task.name).cloned(),
                });
                let status = machine.status(id)?.clone();
                Some(Resident { alloc: alloc.clone(), status, tasks: tasks.collect() })
            };
            machine.allocations().filter_map(resident).collect()
        })
    }
}
