//! One allocation's machine: it tells its tasks when they may start and when they must stop.

mod grounds;
mod health;
mod stop;
mod turns;

use std::sync::Arc;

use herder_model::job::{Group, JobKind};
use herder_model::{
    AllocId, AllocStatus, Allocation, Blocker, Desired, JobVersion, NetworkStatus, Phase, Reason,
    TaskPhase, Time, Wait,
};

use self::grounds::Grounds;
pub use self::grounds::{GroundsRecord, Inheritance};
pub use self::health::Judge;
pub use self::stop::{Cause, Stop};
pub use self::turns::Turn;
use crate::AllocRecord;
use crate::context::{Context, Scope};
use crate::errand::{Arrived, earliest};
use crate::services::Services;
use crate::task::Task;

#[derive(Debug)]
pub struct Alloc {
    pub spec: Spec,
    /// In the order of the group's.
    pub tasks: Vec<Task>,
    pub gate: Gate,
    /// Since when it has come from the disk alone. It may have been replaced meanwhile, or
    /// reported as ended just before a crash, so nothing starts until a server confirms it or
    /// one of its tasks is found running. A system job has no other node to go to, and is exempt.
    unconfirmed: Option<Time>,
    turn: Turn,
    stop: Option<Stop>,
    /// Its files go as soon as it has ended.
    pub removed: bool,
    judge: Judge,
    grounds: Grounds,
    pub services: Services,
}

/// An allocation with the version of its job, which is known to have its group.
#[derive(Clone, Debug)]
pub struct Spec {
    pub alloc: Arc<Allocation>,
    pub version: Arc<JobVersion>,
    group: usize,
}

/// Whether the node lets the allocation start tasks.
#[derive(Clone, Debug, PartialEq)]
pub enum Gate {
    Closed,
    Behind { other: AllocId, holds: String, since: Time, until: Time },
    Open,
}

impl Spec {
    pub fn new(alloc: Arc<Allocation>, version: Arc<JobVersion>) -> Option<Self> {
        let group = version.job.groups.iter().position(|group| group.name == alloc.group)?;
        Some(Self { alloc, version, group })
    }

    pub fn group(&self) -> &Group {
        &self.version.job.groups[self.group]
    }

    pub fn scopes(&self) -> impl Iterator<Item = Scope<'_>> {
        let (alloc, job, group) = (&*self.alloc, &*self.version.job, self.group());
        group.tasks.iter().map(move |task| Scope { alloc, job, group, task })
    }
}

impl Alloc {
    pub fn new(spec: Spec, now: Time) -> Self {
        Self {
            tasks: spec.scopes().map(|scope| Task::new(scope, now)).collect(),
            gate: Gate::Closed,
            unconfirmed: None,
            turn: Turn::Prestart(None),
            stop: None,
            removed: false,
            judge: Judge::Idle,
            grounds: Grounds::new(&spec),
            services: Services::default(),
            spec,
        }
    }

    pub fn restore(spec: Spec, mut record: AllocRecord, now: Time) -> Option<Self> {
        let restore = |scope: Scope<'_>| {
            Some(Task::restore(scope, record.tasks.remove(&scope.task.name)?, now))
        };
        let AllocRecord { admitted, turn, removed, judge, grounds, .. } = record;
        Some(Self {
            tasks: spec.scopes().map(restore).collect::<Option<_>>()?,
            gate: if admitted { Gate::Open } else { Gate::Closed },
            unconfirmed: (spec.version.job.kind != JobKind::System).then_some(now),
            turn,
            stop: record.stop,
            removed,
            judge,
            grounds: Grounds::restore(grounds),
            services: Services::default(),
            spec,
        })
    }

    pub fn record(&self) -> AllocRecord {
        AllocRecord {
            alloc: self.spec.alloc.clone(),
            admitted: self.gate == Gate::Open,
            turn: self.turn,
            stop: self.stop.clone(),
            removed: self.removed,
            judge: self.judge,
            grounds: self.grounds.record(),
            tasks: self.tasks.iter().map(|task| (task.name.clone(), task.record())).collect(),
        }
    }

    /// Takes a newer row, and a newer version that has the same tasks in any order.
    pub fn update(&mut self, spec: Spec) {
        let place = |task: &Task| spec.group().tasks.iter().position(|new| new.name == task.name);
        if spec.group().tasks.len() == self.tasks.len()
            && self.tasks.iter().all(|task| place(task).is_some())
        {
            self.tasks.sort_by_key(place);
            self.spec = spec;
        }
    }

    pub const fn confirm(&mut self) {
        self.unconfirmed = None;
    }

    pub fn advance(&mut self, cx: &mut Context, result: &mut Arrived) {
        if let Gate::Behind { other, holds, until, .. } = &self.gate
            && self.stop.is_none()
            && *until <= cx.now
        {
            let why = format!("allocation {} has not let go of {holds}", other.short());
            for (task, scope) in self.tasks.iter_mut().zip(self.spec.scopes()) {
                task.refuse(cx, scope, &why);
            }
        }
        // What one task does can be the cause of another's start or end, so go round until
        // nothing is new.
        loop {
            let before = self.outline();
            self.inherit(cx, result);
            self.take_turns(cx);
            self.pass_on_stop(cx.now);
            let cleared: Vec<_> = self.spec.scopes().map(|scope| self.clearance(scope)).collect();
            let tasks = self.tasks.iter_mut().zip(self.spec.scopes());
            for ((task, scope), clearance) in tasks.zip(cleared) {
                task.advance(cx, scope, clearance, result);
            }
            self.unconfirmed.take_if(|_| self.tasks.iter().any(Task::is_alive));
            if let Some(cause) = self.own_cause(cx) {
                self.judge_health(cx);
                self.stop(cx, cause);
            }
            self.serve(cx, result);
            if before == self.outline() {
                break;
            }
        }
        self.judge_health(cx);
        self.services.register(cx, self.spec.alloc.id, matches!(self.judge, Judge::Watching(_)));
        self.release(cx, result);
    }

    /// All that the tasks and their allocation decide by.
    fn outline(&self) -> impl PartialEq + use<> {
        let tasks = self.tasks.iter().map(Task::standing).collect::<Vec<_>>();
        (tasks, self.turn, self.stop.clone(), self.unconfirmed)
    }

    fn serve(&mut self, cx: &mut Context, result: &mut Arrived) {
        let is_open = self.gate == Gate::Open && self.stop.is_none() && !self.tasks_have_ended();
        let network = self.network().and_then(|network| network.address);
        self.services.advance(cx, &self.spec, &mut self.tasks, (is_open, network), result);
    }

    fn judge_health(&mut self, cx: &Context) {
        if self.stop.is_none() && self.spec.alloc.desired == Desired::Run {
            self.judge.advance(&self.spec, &mut self.tasks, &self.services, cx.now);
        }
    }

    pub fn scoped(&self) -> impl Iterator<Item = (&Task, Scope<'_>)> {
        self.tasks.iter().zip(self.spec.scopes())
    }

    fn tasks_have_ended(&self) -> bool {
        self.tasks.iter().all(Task::is_dead)
    }

    pub fn has_ended(&self) -> bool {
        self.tasks_have_ended() && !self.holds_ports()
    }

    pub fn is_wanted(&self) -> bool {
        self.stop.is_none() && !self.tasks_have_ended()
    }

    /// Whether the gate is all that keeps it from starting tasks.
    pub fn is_at_gate(&self) -> bool {
        self.is_wanted() && self.gate != Gate::Open && self.spec.alloc.desired == Desired::Run
    }

    pub fn finished(&self) -> Option<Time> {
        self.tasks.iter().filter_map(|task| task.status().finished).max()
    }

    /// As the task that started last found it.
    fn network(&self) -> Option<&NetworkStatus> {
        let found =
            self.tasks.iter().filter_map(|task| Some((task.status().started, task.network()?)));
        found.max_by_key(|(started, _)| *started).map(|(_, network)| network)
    }

    pub fn wake(&self, cx: &Context) -> Option<Time> {
        let gate = match self.gate {
            Gate::Behind { until, .. } if self.is_wanted() => Some(until),
            Gate::Behind { .. } | Gate::Closed | Gate::Open => None,
        };
        let own = [
            gate,
            self.judge.wake(&self.spec, &self.tasks, &self.services),
            self.stop_wake(cx),
            self.grounds.wake(),
            self.services.wake(),
        ];
        earliest(self.tasks.iter().map(Task::wake).chain(own))
    }

    pub fn phase(&self) -> Phase {
        let mut statuses = self.tasks.iter().map(Task::status);
        match self.has_ended() {
            // Its work is not done, and it has not failed.
            true if self.has_given_up() => Phase::Lost,
            true if statuses.any(|status| status.failed) => Phase::Failed,
            true => Phase::Complete,
            false if statuses.any(|status| status.phase == TaskPhase::Running) => Phase::Running,
            // Between two of its tasks, or on its way out.
            false if self.stop.is_some() && self.has_run() => Phase::Running,
            false if self.tasks_have_ended() && self.has_run() => Phase::Running,
            false => Phase::Pending,
        }
    }

    fn has_run(&self) -> bool {
        self.tasks.iter().any(|task| task.status().started.is_some())
    }

    pub fn status(&self, cx: &Context) -> AllocStatus {
        let of_tasks = self.scoped().filter_map(|(task, scope)| task.wait(cx, scope));
        let own = [
            self.gate_wait(),
            self.grounds_wait(),
            self.prestart_wait(),
            self.poststop_wait(),
            self.judge.wait(&self.spec, &self.tasks, &self.services),
            self.services.wait(),
        ];
        // Its predecessor still serves, so nobody need be sent to one that may not be listening.
        let takes_requests =
            !self.spec.alloc.extras.surge || self.judge.verdict().is_some_and(|it| it.healthy);
        AllocStatus {
            phase: self.phase(),
            tasks: self.tasks.iter().map(|t| (t.name.clone(), t.status().clone())).collect(),
            ready: self.tasks.iter().all(Task::is_prepared),
            health: self.judge.verdict(),
            ailment: self.judge.ailment(&self.spec, &self.services),
            waits: of_tasks.chain(own.into_iter().flatten()).collect(),
            services: self.services.offers().filter(|_| takes_requests).collect(),
            network: self.network().cloned().map(Box::new),
        }
    }

    fn gate_wait(&self) -> Option<Wait> {
        match (&self.gate, self.unconfirmed) {
            (Gate::Behind { other, holds, since, until }, _) if self.is_wanted() => {
                let message =
                    format!("allocation {} is stopping, and still holds {holds}", other.short());
                let then = "this allocation fails, and its reschedule policy applies";
                let wait = Wait::bounded(Reason::PreviousAllocation, message, *since, *until, then);
                Some(wait.blocked_on(Blocker::Allocation(*other)))
            }
            (_, Some(since)) if self.is_wanted() || self.awaits_poststop() => {
                let message = "the agent has restarted, and no server has confirmed it since";
                let remedy = "check that the node can reach a server";
                Some(Wait::open(Reason::Delivery, message, since, remedy))
            }
            _ => None,
        }
    }
}
