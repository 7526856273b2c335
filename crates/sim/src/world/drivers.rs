//! A machine's drivers, disk and processes, on good days and bad.

use herder_lifecycle::{
    Action, CallId, DiskUsage, Event, Failure, Outcome, Plan, Reply, SecretItems,
};
use herder_model::driver::{Found, RunExit, RunId, Running};
use herder_model::{Duration, Time};
use herder_protocol::Token;

use super::jobs::Program;
use super::{Step, World};

pub struct Process {
    since: Time,
    pub exit: Option<RunExit>,
    /// Not even SIGKILL ends it before then.
    pub stuck_until: Time,
    ignores_requests: bool,
    /// It fails its checks until the calm.
    pub is_deaf: bool,
    /// What its template said when it started, or was last signalled.
    pub has_read: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Trouble {
    pub symptom: Symptom,
    pub part: Part,
    pub until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    Slow,
    Fails,
    Hangs,
    /// The call takes effect, and its answer never comes.
    Mute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Disk,
    Downloads,
    Starts,
    /// Requests to stop, but not SIGKILL.
    Stops,
    WholeDriver,
}

impl Part {
    const fn handles(self, action: &Action) -> bool {
        let own = match action {
            Action::Save(_)
            | Action::MakeFolders(..)
            | Action::RemoveFolders(_)
            | Action::WritePayload(_)
            | Action::WriteToken(_)
            | Action::Render(_)
            | Action::ReadStderr(..)
            | Action::MeasureDisk => return matches!(self, Self::Disk),
            Action::Prepare(_)
            | Action::Fetch(_)
            | Action::Inherit(_)
            | Action::Sign(_)
            | Action::ReadSecret(_) => {
                matches!(self, Self::Downloads)
            }
            Action::Start(_) | Action::Attach(_) => matches!(self, Self::Starts),
            Action::AskToStop(..) | Action::Release(_) => matches!(self, Self::Stops),
            Action::Find(..)
            | Action::Watch(..)
            | Action::Signal(..)
            | Action::Script(..)
            | Action::Probe(_)
            | Action::Vault(_)
            | Action::Kill(..)
            | Action::Destroy(..) => false,
        };
        own || matches!(self, Self::WholeDriver)
    }
}

impl World {
    fn symptom(&self, host: usize, action: &Action) -> Option<Symptom> {
        let trouble = self.hosts[host].trouble.filter(|trouble| self.now < trouble.until);
        let symptom = trouble.filter(|trouble| trouble.part.handles(action))?.symptom;
        // A watch has no deadline, so a driver owes it an answer in the end.
        let is_silent = matches!(symptom, Symptom::Hangs | Symptom::Mute);
        Some(if is_silent && matches!(action, Action::Watch(..)) { Symptom::Slow } else { symptom })
    }

    pub(super) fn begin_call(&mut self, host: usize, call: CallId, action: Action) {
        self.note_call(&action);
        let slowest = match (self.symptom(host, &action), &action) {
            (Some(Symptom::Slow), _) => 40_000,
            (_, Action::Prepare(plan)) if Program::downloads(plan) => 8_000,
            (_, Action::Fetch(_) | Action::Inherit(_)) => 8_000,
            _ => 20,
        };
        let (delay, life) = (self.dice.millis(0, slowest), self.hosts[host].lives);
        self.after(delay, Step::Perform { host, life, call });
        if let Some(agent) = &mut self.hosts[host].agent {
            agent.calls.insert(call, action);
        }
    }

    pub(super) fn perform(&mut self, host: usize, life: u32, call: CallId) {
        let is_current = self.hosts[host].lives == life;
        let agent = self.hosts[host].agent.as_mut().filter(|_| is_current);
        let Some(action) = agent.and_then(|agent| agent.calls.remove(&call)) else { return };
        let symptom = self.symptom(host, &action);
        let outcome = match symptom {
            Some(Symptom::Hangs) => None,
            Some(Symptom::Fails) => Some(Err(Failure::transient("a simulated fault"))),
            Some(Symptom::Slow | Symptom::Mute) | None => self.take_effect(host, call, action),
        };
        if self.survives(host)
            && let Some(outcome) = outcome.filter(|_| symptom != Some(Symptom::Mute))
        {
            self.feed(host, Event::Finished(call, outcome));
        }
    }

    /// `None` for a watch that has to go on.
    fn take_effect(&mut self, index: usize, call: CallId, action: Action) -> Option<Outcome> {
        let (host, now) = (&mut self.hosts[index], self.now);
        let running = |since| Running { since, address: None };
        let reply = match action {
            Action::Save(batch) => {
                host.disk.apply(batch);
                Reply::Done
            }
            Action::MakeFolders(alloc, ..) => {
                host.folders.insert(alloc);
                Reply::Done
            }
            Action::RemoveFolders(alloc) => {
                let check = "collection takes nothing in use";
                ensure!(self, check, !host.runs(alloc), "the files of {alloc:?} go while it runs");
                host.folders.remove(&alloc);
                Reply::Done
            }
            Action::MeasureDisk => Reply::Disk(DiskUsage::default()),
            Action::ReadStderr(..) => Reply::Stderr("last words".to_owned()),
            Action::WritePayload(_) | Action::Fetch(_) | Action::Prepare(_) => Reply::Done,
            Action::Inherit(it) => Reply::Inherited(it.migrate || host.folders.contains(&it.from)),
            Action::Sign(_) => {
                Reply::Signed(Token { jwt: String::new(), life: Some(Duration::from_mins(2)) })
            }
            Action::WriteToken(_) => Reply::Done,
            Action::Vault(_) => return Some(Err(Failure::transient("no Vault is simulated"))),
            Action::Render(render) => Reply::Rendered(host.memory.render(&render)),
            Action::Attach(network) => Reply::Attached(Some(host.memory.attach(&network))),
            Action::Release(alloc) => {
                let check = "collection takes nothing in use";
                ensure!(
                    self,
                    check,
                    !host.runs(alloc),
                    "{alloc:?} loses its network while it runs"
                );
                host.memory.keep(|other| other != alloc);
                Reply::Done
            }
            Action::Probe(_) => Reply::Probed(self.probe(index, call.allocation())),
            Action::Script(..) => Reply::Ran(0),
            Action::ReadSecret(_) => Reply::Secret(SecretItems(Default::default())),
            Action::Signal(_, run, _) => {
                if let Some(process) = host.processes.get_mut(&run) {
                    process.has_read = host.memory.secrets.get(&(run.alloc, run.task)).cloned();
                }
                Reply::Done
            }
            Action::Start(plan) => {
                self.spawn(index, &plan);
                Reply::Started(running(now))
            }
            Action::Find(_, run) => Reply::Found(match host.processes.get(&run) {
                Some(Process { exit: Some(exit), .. }) => Found::Exited(exit.clone()),
                Some(process) => Found::Running(running(process.since)),
                None => Found::Gone,
            }),
            Action::Watch(driver, run) => match host.processes.get(&run) {
                Some(Process { exit: Some(exit), .. }) => Reply::Exited(exit.clone()),
                Some(_) => {
                    host.agent.as_mut()?.calls.insert(call, Action::Watch(driver, run));
                    return None;
                }
                None => Reply::Exited(RunExit::unknown("there is no such process", now)),
            },
            Action::AskToStop(_, run, _) => {
                if host.processes.get(&run).is_some_and(|process| !process.ignores_requests) {
                    let delay = self.dice.any_scale(6_000);
                    self.after(delay, Step::Exit(index, run, RunExit::by_signal(2, now)));
                }
                Reply::Done
            }
            Action::Kill(_, run) => {
                let exit = Step::Exit(index, run, RunExit::by_signal(9, now));
                self.after(Duration::from_millis(3), exit);
                Reply::Done
            }
            Action::Destroy(_, run) => {
                let has_ended = host.processes.remove(&run).is_none_or(|it| it.exit.is_some());
                ensure!(self, "every process has an owner", has_ended, "{run} is forgotten alive");
                Reply::Done
            }
        };
        Some(Ok(reply))
    }

    fn spawn(&mut self, host: usize, plan: &Plan) {
        note!(self, self.hosts[host].info.name, "process {} starts", plan.run);
        self.check_start(host, plan);
        let ignores_requests = self.dice.one_in(6);
        let file = (plan.run.alloc, plan.run.task.clone());
        let (is_deaf, has_read) =
            (self.dice.one_in(8), self.hosts[host].memory.secrets.get(&file).cloned());
        let process = Process {
            since: self.now,
            exit: None,
            stuck_until: self.now,
            ignores_requests,
            is_deaf,
            has_read,
        };
        self.hosts[host].processes.insert(plan.run.clone(), process);
        let (is_batch, is_broken) = (Program::finishes(plan), Program::is_broken(plan));
        // What was broken works in the calm, or some jobs would be retried for ever.
        let code = match (is_broken && !self.is_calm(), is_batch) {
            (true, _) => 1,
            (false, true) => 0,
            (false, false) => return,
        };
        let lifetime = self.dice.any_scale(if is_broken || *plan.run.task != *"main" {
            15_000
        } else {
            60_000
        });
        self.after(
            lifetime,
            Step::Exit(host, plan.run.clone(), RunExit::with_code(code, self.now)),
        );
    }

    pub(super) fn exit(&mut self, index: usize, run: &RunId, exit: RunExit) {
        let host = &mut self.hosts[index];
        let Some(process) = host.processes.get_mut(run).filter(|it| it.exit.is_none()) else {
            return;
        };
        if process.stuck_until > self.now {
            let until = process.stuck_until;
            return self.at(until, Step::Exit(index, run.clone(), exit));
        }
        note!(self, host.info.name, "process {run} exits with {}", exit.code);
        if exit.is_success() {
            match *run.task == *"init" {
                true => drop(host.memory.prestarted.insert(run.alloc)),
                false => self.ledger.note_success(run),
            }
        }
        process.exit = Some(RunExit { at: self.now, ..exit });
        let mut calls = host.agent.iter().flat_map(|agent| &agent.calls);
        let watch = calls.find(|(_, action)| matches!(action, Action::Watch(_, it) if it == run));
        if let Some((&call, _)) = watch {
            let step = Step::Perform { host: index, life: host.lives, call };
            self.after(Duration::from_millis(1), step);
        }
    }

    /// The drivers forget what has ended and is nobody's, as the agent has them do now and then.
    pub(super) fn sweep_strays(&mut self) {
        for host in &mut self.hosts {
            if let Some(agent) = &host.agent {
                host.processes.retain(|run, it| it.exit.is_none() || agent.machine.owns(run));
                host.memory.keep(|alloc| agent.machine.owns_grounds(alloc));
            }
        }
    }
}
