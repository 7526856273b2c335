//! One check: when it is made, what it found, and when that calls for a restart.

use std::fmt;

use herder_model::consul::{CheckState, Status, Verdict};
use herder_model::driver::{DriverKind, RunId};
use herder_model::job::{self, CheckRestart, OnUpdate, Provider, Service};
use herder_model::{AllocId, Duration, Offer, TaskName, Time};

use super::{Probe, Probed};
use crate::context::Context;
use crate::errand::{Arrived, Errand, earliest};
use crate::{Action, Effect, Reply, Run};

/// A task that is warming up is asked again after this, and then less and less often.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const QUOTED_OUTPUT: usize = 200;

/// What users are shown of a check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckView {
    pub name: String,
    pub service: String,
    pub task: Option<TaskName>,
    pub counts_in_updates: bool,
    pub latest: Option<(Time, Probed)>,
}

/// Who makes a check, and how.
#[derive(Clone, PartialEq, Eq)]
pub enum Checker {
    Probe(Probe),
    /// A command, in whichever attempt of its task is up.
    Script(Vec<String>),
    Consul,
}

/// Leaves out the command, which may hold secrets.
impl fmt::Debug for Checker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Probe(probe) => probe.fmt(f),
            Self::Script(_) => f.write_str("a script"),
            Self::Consul => f.write_str("Consul"),
        }
    }
}

#[derive(Debug)]
pub struct Check {
    pub view: CheckView,
    /// The task that `check_restart` restarts, or `None` for all.
    pub target: Option<TaskName>,
    checker: Checker,
    /// In Consul, if it is registered there.
    id: Option<String>,
    provider: Provider,
    interval: Duration,
    timeout: Duration,
    on_update: OnUpdate,
    restart: Option<CheckRestart>,
    /// How many results in a row it takes to begin, and to cease, to pass.
    thresholds: (u32, u32),
    /// After how many failures in a row one that still passes warns, or 0 for never.
    warns_after: u32,
    /// How many of the latest results are against its status.
    dissent: u32,
    call: Errand,
    /// The first of the latest results that agree. Waits quote it, so they do not change with
    /// every probe.
    streak: Option<(Time, Probed)>,
    /// When its tasks last started, and whether it has passed since.
    life: Option<(Time, bool)>,
    /// Since when it has failed in a way that counts towards a restart.
    failing: Option<Time>,
}

/// The task that a check of a group's service belongs to.
pub fn named_task<'a>(service: &'a Service, check: &'a job::Check) -> Option<&'a TaskName> {
    [&check.task, &service.task].into_iter().find(|name| !name.is_empty())
}

impl Check {
    pub fn new(
        service: &Service,
        check: &job::Check,
        offer: &Offer,
        name: String,
        checker: Checker,
        id: Option<String>,
    ) -> Self {
        Self {
            view: CheckView {
                name,
                service: offer.name.clone(),
                task: offer.task.clone(),
                counts_in_updates: check.on_update != OnUpdate::Ignore,
                latest: None,
            },
            target: offer.task.clone().or(named_task(service, check).cloned()),
            checker,
            id,
            provider: service.provider,
            // Validation sees to more than this, but a node must not spin whatever it is sent.
            interval: check.interval.max(FIRST_PAUSE),
            timeout: check.timeout,
            on_update: check.on_update,
            restart: check.check_restart.clone().filter(|restart| restart.limit > 0),
            thresholds: (check.success_before_passing, check.failures_before_critical),
            warns_after: check.failures_before_warning,
            dissent: 0,
            call: Errand::Idle,
            streak: None,
            life: None,
            failing: None,
        }
    }

    /// Only a check that has not begun can be the successor of another.
    pub fn is_same_as(&self, old: &Self) -> bool {
        matches!((&self.call, &self.streak), (Errand::Idle, None))
            && (&self.view.name, &self.view.service, &self.checker, &self.id)
                == (&old.view.name, &old.view.service, &old.checker, &old.id)
    }

    pub fn continue_from(&mut self, old: Self) {
        self.view.latest = old.view.latest;
        (self.call, self.dissent, self.streak, self.life, self.failing) =
            (old.call, old.dissent, old.streak, old.life, old.failing);
    }

    pub fn cancel(&mut self, cx: &mut Context) {
        self.call.cancel(cx);
    }

    pub const fn may_restart(&self) -> bool {
        self.restart.is_some()
    }

    /// `started` is when its tasks last started, if they are up, and `run` is the first of them.
    /// Returns why they are to restart.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        alloc: AllocId,
        started: Option<Time>,
        run: impl FnOnce() -> Option<(DriverKind, RunId)>,
        result: &mut Arrived,
    ) -> Option<String> {
        if started != self.life.map(|(since, _)| since) {
            self.begin_life(cx, started);
        }
        if self.checker == Checker::Consul {
            self.restart_at().filter(|at| *at <= cx.now)?;
            return self.complaint();
        }
        let verdict = self.call.outcome(cx, result).and_then(|outcome| {
            let probed = match outcome {
                Ok(Reply::Probed(probed)) => probed,
                Ok(_) => Probed::new(Status::Critical, "there was no answer"),
                Err(failure) => Probed::new(Status::Critical, failure.message),
            };
            self.take(cx, probed)
        });
        if self.call.is_free(cx.now) {
            let probe = match &self.checker {
                Checker::Probe(probe) => probe.clone(),
                Checker::Script(command) => {
                    let (driver, id) = started.and_then(|_| run())?;
                    Probe::Script(Run { driver, id }, command.clone())
                }
                Checker::Consul => return verdict,
            };
            self.call.send(cx, Some(alloc), Action::Probe(Box::new(probe)), Some(self.timeout));
        }
        verdict
    }

    fn begin_life(&mut self, cx: &mut Context, started: Option<Time>) {
        self.life = started.map(|since| (since, false));
        match (&self.checker, started) {
            // Consul says only what is new.
            (Checker::Consul, _) => return,
            // What is known, or on its way, is about the time before.
            (_, Some(_)) => {
                self.call.cancel(cx);
                self.streak = None;
            }
            (Checker::Script(_), None) => {
                self.call.cancel(cx);
                let probed = Probed::new(Status::Critical, "the task is not running");
                self.attest(cx, &probed);
                self.record(probed, cx.now);
            }
            (Checker::Probe(_), None) => {}
        }
        self.failing = None;
    }

    /// Takes what Consul says of the check with this id. Its silence restarts nothing.
    pub fn hear(&mut self, id: &str, verdict: Option<&Verdict>, now: Time) {
        if self.checker != Checker::Consul || self.id.as_deref() != Some(id) {
            return;
        }
        // That is how Consul shows a check that it has yet to make.
        let made = verdict.filter(|it| it.status == Status::Passing || !it.output.is_empty());
        let Some(Verdict { status, output }) = made else {
            (self.view.latest, self.streak, self.failing) = (None, None, None);
            return;
        };
        self.record(Probed::new(*status, output), now);
        self.failing = self.failing.or(Some(now)).filter(|_| self.is_against(*status));
    }

    /// For a check that Consul makes. For one interval, its result may be about an earlier attempt.
    fn restart_at(&self) -> Option<Time> {
        let (restart, (started, _)) = self.restart.as_ref().zip(self.life)?;
        let from = self.failing?.max(started + restart.grace.max(self.interval));
        (self.checker == Checker::Consul).then(|| from + self.allowance(restart))
    }

    fn allowance(&self, restart: &CheckRestart) -> Duration {
        self.interval * (i64::from(restart.limit) - 1)
    }

    /// Whether it counts towards a restart.
    fn is_against(&self, status: Status) -> bool {
        let is_lenient = self.restart.as_ref().is_some_and(|restart| restart.ignore_warnings);
        status > if is_lenient { Status::Warning } else { Status::Passing }
    }

    fn attest(&self, cx: &mut Context, Probed { status, output, .. }: &Probed) {
        if let Some(id) = self.id.clone() {
            cx.effects
                .push(Effect::Attest(id, Verdict { status: *status, output: output.clone() }));
        }
    }

    /// Whether it is good enough for an update.
    fn accepts(&self, status: Status) -> bool {
        let is_lenient = self.on_update == OnUpdate::IgnoreWarnings;
        status <= if is_lenient { Status::Warning } else { Status::Passing }
    }

    fn record(&mut self, probed: Probed, now: Time) {
        let gist =
            |it: &Probed| (it.status, it.http_status.filter(|_| it.status != Status::Passing));
        let since = match &self.streak {
            Some((_, first)) if gist(first) == gist(&probed) => None,
            Some((since, first)) if self.accepts(first.status) && self.accepts(probed.status) => {
                Some(*since)
            }
            Some(_) | None => Some(now),
        };
        if let Some(since) = since {
            self.streak = Some((since, probed.clone()));
        }
        self.view.latest = Some((now, probed));
    }

    /// Whether enough results agree with this one for it to count.
    fn is_convinced(&mut self, status: Status) -> bool {
        let passes = status != Status::Critical;
        let passed = self.streak.as_ref().is_some_and(|(_, it)| it.status != Status::Critical);
        let needed = if passes { self.thresholds.0 } else { self.thresholds.1 };
        let is_convinced = passes == passed || self.dissent + 1 >= needed;
        self.dissent = if is_convinced { 0 } else { self.dissent + 1 };
        is_convinced
    }

    /// Takes a result of the node's own.
    fn take(&mut self, cx: &mut Context, probed: Probed) -> Option<String> {
        let now = cx.now;
        let mut probed = match self.provider {
            Provider::Consul => probed.seen_by_consul(),
            Provider::Nomad => probed,
        };
        let status = probed.status;
        self.life = self.life.map(|(since, ever)| (since, ever || status != Status::Critical));
        let pause = match self.life {
            Some((since, false)) => (now - since).max(FIRST_PAUSE).min(self.interval),
            Some((_, true)) | None => self.interval,
        };
        self.call = Errand::Resting(now + pause);
        if !self.is_convinced(status) {
            if status != Status::Critical || !(1..=self.dissent).contains(&self.warns_after) {
                return None;
            }
            probed.status = Status::Warning;
        }
        let status = probed.status;
        self.attest(cx, &probed);
        self.record(probed, now);

        let (restart, (started, _)) = self.restart.as_ref().zip(self.life)?;
        if !self.is_against(status) || now < started + restart.grace {
            self.failing = None;
            return None;
        }
        // By the clock, since a task that is warming up is asked more often.
        let allowed = self.allowance(restart);
        (*self.failing.get_or_insert(now) + allowed <= now).then(|| self.complaint())?
    }

    /// Puts in its result, if it has one.
    pub fn show(&self, state: &mut CheckState) {
        if let Some((_, Probed { status, output, .. })) = &self.streak {
            output[..output.floor_char_boundary(QUOTED_OUTPUT)].clone_into(&mut state.output);
            (state.status, state.is_pending) = (*status, false);
        }
    }

    /// Or what is wrong.
    pub fn passing_since(&self) -> Result<Time, String> {
        match &self.streak {
            Some((since, probed)) if self.accepts(probed.status) => Ok(*since),
            _ => Err(self.complaint().unwrap_or_else(|| self.says("has yet to answer"))),
        }
    }

    /// Whether the node makes it itself.
    pub fn is_own(&self) -> bool {
        self.checker != Checker::Consul
    }

    fn complaint(&self) -> Option<String> {
        let (_, Probed { status, http_status, output }) = self.streak.as_ref()?;
        let verb = if *status == Status::Warning { "warns" } else { "fails" };
        let code = http_status.map(|code| format!(" with status {code}")).unwrap_or_default();
        let output = &output[..output.floor_char_boundary(QUOTED_OUTPUT)];
        let output = output.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(self.says(&format!("{verb}{code}: {output}")))
    }

    fn says(&self, what: &str) -> String {
        format!("check {:?} of service {:?} {what}", self.view.name, self.view.service)
    }

    pub fn wake(&self) -> Option<Time> {
        earliest([self.call.wake(), self.restart_at()])
    }
}
