//! The model. It checks what must hold at every moment, whichever test drives it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use herder_lifecycle::{
    Action, CallId, Digest, DiskUsage, Effect, Event, Failure, Machine, Outcome, Page, Plan,
    Probed, Refusal, Render, Rendered, Reply, Request, RequestId, SecretItems, Settings, Stored,
    Tried, VaultCall,
};
use herder_model::consul::{Roll, Status, Verdict};
use herder_model::driver::{Found, RunExit, RunId, Running};
use herder_model::job::JobKind;
use herder_model::vault::{Grant, Renewal, Token};
use herder_model::{
    AllocId, AllocStatus, Allocation, ClusterId, Data, Desired, Duration, JobVersion,
    NetworkStatus, Reason, Revision, Source, StopReason, Time, Variable, VariableMeta, VersionId,
};
use herder_protocol::{Assignments, Report, Stamp, Want};

use crate::jobs;

pub struct World {
    pub now: Time,
    pub machine: Machine,
    settings: Settings,
    boots: u32,
    pub calls: BTreeMap<CallId, Action>,
    /// By the name of an action, such as `Start`.
    pub hung: BTreeSet<&'static str>,
    pub failing: BTreeMap<&'static str, Failure>,
    /// Processes ignore a request to stop.
    pub stubborn: bool,
    /// With its exit, once a run has one.
    pub runs: BTreeMap<RunId, Option<RunExit>>,
    pub started: Vec<Plan>,
    /// When each action was asked for.
    log: Vec<(Time, &'static str)>,
    pub folders: BTreeSet<AllocId>,
    pub disk_usage: DiskUsage,
    disk: Stored,
    pub rows: BTreeMap<AllocId, Allocation>,
    versions: BTreeMap<VersionId, Arc<JobVersion>>,
    revision: Revision,
    connected: bool,
    pub report: Option<Report>,
    pub reported: BTreeMap<AllocId, Arc<AllocStatus>>,
    pub stderr: Vec<String>,
    /// Every template shows this variable, `v`, and is in `secrets/`.
    variable: Option<String>,
    pub file: Option<String>,
    /// With whether each has been answered.
    pub wants: BTreeMap<Want, bool>,
    /// What the node fetches itself, wants Consul to list, and has told it of scripts.
    pub followed: BTreeSet<Want>,
    pub roll: Roll,
    pub attested: Vec<Verdict>,
    /// What every template reads beside `v`.
    pub also_read: Option<Source>,
    /// What Vault says of the latest token. Each is granted for 100 s.
    pub renewal: Renewal,
    answers: Vec<Result<(), Refusal>>,
}

fn name(action: &Action) -> &'static str {
    match action {
        Action::Save(_) => "Save",
        Action::MakeFolders(..) => "MakeFolders",
        Action::RemoveFolders(_) => "RemoveFolders",
        Action::MeasureDisk => "MeasureDisk",
        Action::ReadStderr(..) => "ReadStderr",
        Action::Inherit(..) => "Inherit",
        Action::WritePayload(..) => "WritePayload",
        Action::Fetch(..) => "Fetch",
        Action::Sign(..) => "Sign",
        Action::WriteToken(..) => "WriteToken",
        Action::Vault(call) => match **call {
            VaultCall::Obtain(_) => "Obtain",
            VaultCall::Renew(_) => "Renew",
            VaultCall::Revoke(_) => "Revoke",
        },
        Action::ReadSecret(..) => "ReadSecret",
        Action::Render(..) => "Render",
        Action::Prepare(..) => "Prepare",
        Action::Attach(..) => "Attach",
        Action::Release(..) => "Release",
        Action::Probe(..) => "Probe",
        Action::Script(..) => "Script",
        Action::Start(_) => "Start",
        Action::Find(..) => "Find",
        Action::Watch(..) => "Watch",
        Action::Signal(..) => "Signal",
        Action::AskToStop(..) => "AskToStop",
        Action::Kill(..) => "Kill",
        Action::Destroy(..) => "Destroy",
    }
}

impl World {
    pub fn new() -> Self {
        Self::with(Settings::default())
    }

    pub fn with(settings: Settings) -> Self {
        let now = Time::default();
        let machine =
            Machine::new(settings.clone(), jobs::node(), Stored::default(), 0, now).unwrap();
        let mut world = Self {
            now,
            machine,
            settings,
            boots: 0,
            calls: BTreeMap::new(),
            hung: BTreeSet::new(),
            failing: BTreeMap::new(),
            stubborn: false,
            runs: BTreeMap::new(),
            started: Vec::new(),
            log: Vec::new(),
            folders: BTreeSet::new(),
            disk_usage: DiskUsage::default(),
            disk: Stored::default(),
            rows: BTreeMap::new(),
            versions: BTreeMap::new(),
            revision: Revision(0),
            connected: false,
            report: None,
            reported: BTreeMap::new(),
            stderr: Vec::new(),
            variable: None,
            file: None,
            wants: BTreeMap::new(),
            followed: BTreeSet::new(),
            roll: Roll::default(),
            attested: Vec::new(),
            also_read: None,
            renewal: Renewal::Granted(Duration::from_secs(100)),
            answers: Vec::new(),
        };
        world.crash();
        world.connect();
        world
    }

    pub fn feed(&mut self, event: Event) {
        for effect in self.machine.step(event, self.now) {
            match effect {
                Effect::Call { id, deadline, action } => {
                    assert_eq!(deadline.is_none(), name(&action) == "Watch", "{action:?}");
                    self.log.push((self.now, name(&action)));
                    self.calls.insert(id, action);
                }
                Effect::Cancel(id) => drop(self.calls.remove(&id)),
                Effect::Report(report) => assert!(self.report.replace(report).is_none()),
                Effect::Watch { add, remove } => {
                    remove.iter().for_each(|want| assert!(self.wants.remove(want).is_some()));
                    self.wants.extend(add.into_iter().map(|want| (want, false)));
                }
                Effect::Follow { add, remove } => {
                    remove.iter().for_each(|want| assert!(self.followed.remove(want)));
                    self.followed.extend(add);
                }
                Effect::Register(_, roll) => self.roll = roll,
                Effect::Attest(_, verdict) => self.attested.push(verdict),
                Effect::HangUp(why) => panic!("{why}"),
                Effect::Answer(_, answer) => self.answers.push(answer),
                Effect::Changed(_) => {}
            }
        }
        self.check();
    }

    fn check(&self) {
        let wake = self.machine.next_wake();
        assert!(wake.is_none_or(|at| at > self.now), "a timer is due and nothing was done");
        for id in self.machine.allocations() {
            let status = self.machine.status(id).unwrap();
            let ended = status.phase.has_ended();
            assert!(!ended || self.alive(id) == 0 && status.waits.is_empty(), "{status:?}");
            for deadline in status.waits.iter().filter_map(|wait| wait.deadline.as_ref()) {
                assert!(wake.is_some_and(|at| at <= deadline.at), "no timer for {status:?}");
            }
        }
        for run in self.runs.iter().filter(|(_, exit)| exit.is_none()).map(|(run, _)| run) {
            assert!(self.machine.owns(run), "{run} would be swept away");
        }
    }

    /// Answers a call, unless it hangs or has to wait. Says whether it did.
    pub fn answer(&mut self, id: CallId) -> bool {
        let action = self.calls[&id].clone();
        let outcome = match self.failing.get(name(&action)) {
            _ if self.hung.contains(name(&action)) => None,
            Some(failure) => Some(Err(failure.clone())),
            None => self.perform(action),
        };
        let Some(outcome) = outcome else { return false };
        self.calls.remove(&id);
        self.feed(Event::Finished(id, outcome));
        true
    }

    pub fn perform(&mut self, action: Action) -> Option<Outcome> {
        let running = Running { since: self.now, address: None };
        match action {
            Action::Save(mut batch) => {
                let bytes = rmp_serde::to_vec_named(&batch.allocs).unwrap();
                batch.allocs = rmp_serde::from_slice(&bytes).unwrap();
                self.disk.apply(batch);
            }
            Action::MakeFolders(alloc, ..) => drop(self.folders.insert(alloc)),
            Action::RemoveFolders(alloc) => {
                assert!(
                    self.alive(alloc) == 0
                        && (self.has_ended(alloc) || !self.rows.contains_key(&alloc))
                );
                self.folders.remove(&alloc);
            }
            Action::MeasureDisk => return Some(Ok(Reply::Disk(self.disk_usage))),
            Action::ReadStderr(alloc, _) => {
                let text = self.folders.get(&alloc).map(|_| Reply::Stderr("last words".into()));
                return Some(text.ok_or_else(|| Failure::transient("the logs are gone")));
            }
            Action::Start(plan) => {
                self.start(*plan);
                return Some(Ok(Reply::Started(running)));
            }
            Action::Find(_, run) => {
                let found = self
                    .runs
                    .get(&run)
                    .map(|exit| exit.clone().map_or(Found::Running(running), Found::Exited));
                return Some(Ok(Reply::Found(found.unwrap_or(Found::Gone))));
            }
            Action::Watch(_, run) => {
                let exit = self
                    .runs
                    .get(&run)
                    .cloned()
                    .unwrap_or(Some(RunExit::unknown("gone", self.now)));
                return exit.map(|exit| Ok(Reply::Exited(exit)));
            }
            Action::AskToStop(_, run, _) if !self.stubborn => self.end(&run, 130),
            Action::Kill(_, run) => self.end(&run, 137),
            Action::Destroy(_, run) => assert_ne!(self.runs.remove(&run), Some(None), "{run} runs"),
            Action::Render(render) => return Some(Ok(Reply::Rendered(self.render(&render)))),
            Action::Inherit(it) => {
                return Some(Ok(Reply::Inherited(self.folders.contains(&it.from))));
            }
            Action::Attach(_) => {
                let address = Some([172, 26, 64, 2].into());
                return Some(Ok(Reply::Attached(Some(NetworkStatus {
                    interface: "eth0".into(),
                    address,
                }))));
            }
            Action::Probe(_) => return Some(Ok(Reply::Probed(Probed::new(Status::Passing, "ok")))),
            Action::Script(..) => return Some(Ok(Reply::Ran(0))),
            // The plugin answers with its environment.
            Action::ReadSecret(it) => return Some(Ok(Reply::Secret(SecretItems(it.env)))),
            Action::Release(alloc) => assert_eq!(self.alive(alloc), 0),
            Action::Sign(_) => {
                let (jwt, life) = (format!("{:?}", self.now), Some(Duration::from_secs(100)));
                return Some(Ok(Reply::Signed(herder_protocol::Token { jwt, life })));
            }
            Action::Vault(call) => match *call {
                VaultCall::Obtain(login) => {
                    self.renewal = Renewal::Granted(Duration::from_secs(100));
                    let secret = format!("{:?} {}", login.ways, self.times("Obtain").len());
                    let token = Token { secret, namespace: login.namespace.unwrap_or_default() };
                    let life = Some(Duration::from_secs(100));
                    return Some(Ok(Reply::Granted(Grant { token, life, is_renewable: true })));
                }
                VaultCall::Renew(_) => return Some(Ok(Reply::Renewed(self.renewal))),
                VaultCall::Revoke(_) => {}
            },
            Action::WritePayload(_)
            | Action::WriteToken(_)
            | Action::Fetch(_)
            | Action::Prepare(_)
            | Action::Signal(..)
            | Action::AskToStop(..) => {}
        }
        Some(Ok(Reply::Done))
    }

    fn render(&mut self, render: &Render) -> Vec<Rendered> {
        let source = Source::Variable { namespace: "default".into(), path: "v".into() };
        let page = |page: &Page| {
            let tried = (page.is_stale || page.was_written && self.file.is_none()).then(|| {
                let outcome = match render.data.get(&source).map(|data| &**data) {
                    Some(Data::Variable(Some(it))) => {
                        Ok(Digest::of(self.file.insert(it.items["k"].clone()).as_bytes()))
                    }
                    _ => Err(vec![source.clone()]),
                };
                Tried { reads: self.also_read.iter().chain([&source]).cloned().collect(), outcome }
            });
            let env = |value| {
                page.template.env.then(|| ("VALUE".to_owned(), value)).into_iter().collect()
            };
            Rendered { tried, file: self.file.clone().map(env) }
        };
        render.pages.iter().map(page).collect()
    }

    pub fn set_variable(&mut self, value: Option<&str>) {
        self.variable = value.map(str::to_owned);
        self.wants.values_mut().for_each(|is_answered| *is_answered = false);
        self.settle();
    }

    pub fn push_data(&mut self) -> bool {
        let (create_index, modify_index, created, modified) = Default::default();
        let meta = VariableMeta {
            namespace: "default".into(),
            path: "v".into(),
            create_index,
            modify_index,
            created,
            modified,
        };
        let variable = self
            .variable
            .clone()
            .map(|value| Variable { meta, items: [("k".into(), value)].into() });
        let data = Arc::new(Data::Variable(variable));
        let owed = self.wants.iter_mut().filter_map(|(want, is_answered)| {
            (!std::mem::replace(is_answered, true)).then(|| (want.clone(), data.clone()))
        });
        let owed: Vec<_> = owed.collect();
        let any = !owed.is_empty();
        self.feed(Event::Data(owed));
        any
    }

    fn start(&mut self, plan: Plan) {
        let run = &plan.run;
        assert!(self.started.iter().all(|earlier| earlier.run != *run), "{run} again");
        assert!(self.folders.contains(&run.alloc), "{run} has no folder");
        let version = self.rows.get(&run.alloc).map(|row| &self.versions[&row.version]);
        let exempt = version.is_none_or(|version| version.job.kind == JobKind::System);
        assert!(exempt || !self.has_ended(run.alloc), "{run} starts after its end");
        for other in self.started.iter().filter(|other| self.runs.get(&other.run) == Some(&None)) {
            let clash = match other.run.alloc == run.alloc {
                true => other.run.task == run.task,
                false => {
                    other.ports.iter().any(|port| !port.is_shared && plan.ports.contains(port))
                }
            };
            assert!(!clash, "{run} starts while {} runs", other.run);
        }
        self.runs.insert(run.clone(), None);
        self.started.push(plan);
    }

    pub fn end(&mut self, run: &RunId, code: i32) {
        if let Some(exit @ None) = self.runs.get_mut(run) {
            *exit = Some(RunExit::with_code(code, self.now));
        }
    }

    pub fn exit(&mut self, alloc: AllocId, task: &str, code: i32) {
        let mut runs = self.runs.keys().filter(|run| run.alloc == alloc && *run.task == *task);
        let run = runs.next_back().unwrap().clone();
        self.end(&run, code);
        self.settle();
    }

    pub fn acknowledge(&mut self) -> bool {
        let Some(report) = self.report.take_if(|_| !self.hung.contains("Report")) else {
            return false;
        };
        self.stderr.extend(report.stderr.into_iter().map(|stderr| stderr.text));
        for (id, status) in report.statuses {
            if !self.has_ended(id) {
                self.reported.insert(id, status);
            }
        }
        self.feed(Event::ReportAck(report.sequence));
        true
    }

    /// Does all that takes no time.
    pub fn settle(&mut self) {
        while self.calls.keys().copied().collect::<Vec<_>>().into_iter().any(|id| self.answer(id))
            || self.acknowledge()
            || self.push_data()
        {}
    }

    pub fn pass(&mut self, seconds: i64) {
        let end = self.now + Duration::from_secs(seconds);
        self.settle();
        while let Some(at) = self.machine.next_wake().filter(|&at| at <= end) {
            self.now = at;
            self.feed(Event::Timer);
            self.settle();
        }
        self.now = end;
    }

    /// The agent dies and comes back, not yet connected.
    pub fn crash(&mut self) {
        let (settings, disk) = (self.settings.clone(), self.disk.clone());
        self.machine = Machine::new(settings, jobs::node(), disk, 0, self.now).unwrap();
        (self.calls, self.report, self.connected, self.wants) = Default::default();
        (self.followed, self.roll) = Default::default();
        self.feed(Event::Booted { boot_id: self.boots.to_string() });
    }

    pub fn reboot(&mut self) {
        self.boots += 1;
        (self.runs, self.file) = Default::default();
        self.crash();
    }

    pub fn connect(&mut self) {
        (self.report, self.connected, self.wants) = (None, true, BTreeMap::new());
        self.feed(Event::Connected);
        let (ended, live) = self.rows.keys().partition(|&&id| self.has_ended(id));
        self.send(true, live, ended, Vec::new());
    }

    pub fn send(
        &mut self,
        whole: bool,
        live: Vec<AllocId>,
        ended: Vec<AllocId>,
        removed: Vec<AllocId>,
    ) {
        self.revision = self.revision.next();
        let stamp =
            Stamp { cluster: ClusterId::MIN, epoch: 0, formerly: None, revision: self.revision };
        let live: Vec<_> = live.iter().map(|id| Arc::new(self.rows[id].clone())).collect();
        let versions = live.iter().map(|row| self.versions[&row.version].clone()).collect();
        if self.connected {
            self.feed(Event::Assignments(Assignments {
                stamp,
                whole,
                live,
                versions,
                ended,
                removed,
            }));
        }
    }

    pub fn place(
        &mut self,
        id: AllocId,
        job: &Arc<JobVersion>,
        edit: impl FnOnce(&mut Allocation),
    ) {
        self.versions.insert(job.id, job.clone());
        self.rows.insert(id, jobs::alloc(id, job));
        self.update(id, edit);
    }

    pub fn update(&mut self, id: AllocId, edit: impl FnOnce(&mut Allocation)) {
        edit(self.rows.get_mut(&id).unwrap());
        self.send(false, vec![id], Vec::new(), Vec::new());
    }

    pub fn run(&mut self, id: AllocId, job: &Arc<JobVersion>) {
        self.place(id, job, |_| {});
        self.settle();
    }

    pub fn stop(&mut self, id: AllocId) {
        self.update(id, |row| row.desired = Desired::Stop(StopReason::JobStopped));
    }

    pub fn ask(&mut self, request: Request) -> Option<Result<(), Refusal>> {
        self.feed(Event::Request(RequestId(0), request));
        self.settle();
        self.answers.pop()
    }

    /// As far as the server knows.
    pub fn has_ended(&self, id: AllocId) -> bool {
        self.reported.get(&id).is_some_and(|status| status.phase.has_ended())
    }

    pub fn alive(&self, id: AllocId) -> usize {
        self.runs.iter().filter(|(run, exit)| run.alloc == id && exit.is_none()).count()
    }

    /// The names of the tasks that have a process, in order.
    pub fn running(&self) -> String {
        let alive = self.runs.iter().filter(|(_, exit)| exit.is_none());
        alive.map(|(run, _)| run.task.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The seconds at which the action was asked for.
    pub fn times(&self, action: &str) -> Vec<i64> {
        let asked = self.log.iter().filter(|(_, name)| *name == action);
        asked.map(|(at, _)| at.unix_nanos() / 1_000_000_000).collect()
    }

    pub fn status(&self, id: AllocId) -> &AllocStatus {
        self.machine.status(id).unwrap()
    }

    pub fn waits(&self, id: AllocId) -> Vec<Reason> {
        self.status(id).waits.iter().map(|wait| wait.reason).collect()
    }

    /// The kinds of a task's events after its setup.
    pub fn events(&self, id: AllocId, task: &str) -> String {
        let kinds = self.status(id).tasks[task].events.iter().map(|event| event.kind.as_str());
        kinds
            .filter(|kind| !["Received", "Task Setup"].contains(kind))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
