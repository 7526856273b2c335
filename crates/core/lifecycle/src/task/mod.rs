//! One task's machine.
//!
//! ```text
//! New → MakingFolders → Queued → WritingPayload → Fetching → Identifying → Rendering → Preparing
//!  ↑                                                                                       ↓
//! Delayed ← Stopping ← Running ← Starting ←─────────────────────────────── Connecting ⇄ Ready
//!              ↓          ↑
//!             Dead     Finding
//! ```
//!
//! Each attempt takes the whole way, so a restart and a restore share the first start's path.

mod changes;
mod cleanup;
mod end;
mod identities;
mod prepare;
mod restore;
mod secrets;
mod start;
mod stop;
mod templates;
mod vault;
mod wait;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use herder_model::driver::{DriverKind, RunId};
use herder_model::{
    Data, Duration, EventKind, NetworkStatus, Source, TaskEvent, TaskName, TaskPhase, TaskStatus,
    Time,
};
use serde::{Deserialize, Serialize};

use self::changes::Notices;
use self::cleanup::Cleanup;
pub use self::identities::HeldToken;
use self::identities::Identities;
use self::secrets::Secrets;
pub use self::stop::{StopOrder, longest_stop};
pub use self::templates::Sheet;
use self::templates::Templates;
use self::vault::VaultToken;
pub use self::vault::{HeldVaultToken, VaultCall, VaultLogin, VaultWay};
pub use self::wait::look_after;
use crate::context::{Context, Scope};
use crate::errand::{Arrived, Errand, earliest};
use crate::journal::Ticket;
use crate::launch::Private;
use crate::restart::{Budget, Delay};
use crate::{Action, CallId, Failure, Outcome, Reply};

/// For a call that has nothing to download and no process to wait for.
pub const PATIENCE: Duration = Duration::from_secs(30);
const WATCH_RETRY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Task {
    pub name: TaskName,
    /// `None` for a driver that herder does not have. Such a task fails before any call needs it.
    driver: Option<DriverKind>,
    stage: Stage,
    /// When it entered `stage`.
    since: Time,
    attempt: Attempt,
    /// The call that belongs to `stage`.
    call: Errand,
    watch: Errand,
    /// Its allocation has told it to stop, so nothing follows this attempt.
    order: Option<StopOrder>,
    /// It has once got as far as it can before its turn.
    prepared: bool,
    /// How many of its artifacts are in place.
    fetched: usize,
    identities: Identities,
    pub vault: VaultToken,
    secrets: Secrets,
    templates: Templates,
    notices: Notices,
    /// The group's network, as its latest attempt found it.
    network: Option<NetworkStatus>,
    /// The one that its driver gave it.
    address: Option<IpAddr>,
    budget: Budget,
    cleanup: Cleanup,
    status: TaskStatus,
}

#[derive(Debug, Default)]
struct Attempt {
    number: u32,
    /// Once the journal holds this, a later agent will ask the driver about the attempt.
    intent: Option<Ticket>,
    /// The driver has been asked to start it.
    launched: bool,
    started: bool,
    /// An artifact could not be fetched before its turn.
    fetches_later: bool,
    is_prepared: bool,
    connected: bool,
    ending: Option<Ending>,
    /// Its start failed, and whatever that left behind is being killed.
    failure: Option<Failure>,
}

/// How far its allocation lets a task go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clearance {
    /// Other tasks, or an inherited disk, may yet change its files.
    Wait,
    Prepare,
    Start,
}

/// Why an attempt is stopped although its allocation goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Requested,
    Changed,
    /// The restart policy applies.
    Unhealthy(String),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq)]
enum Stage {
    New,
    MakingFolders,
    /// Waits for its turn.
    Queued,
    WritingPayload,
    Fetching {
        source: String,
        /// Before its turn, only to save time.
        ahead: bool,
    },
    /// Waits for the tokens that it is given, and for its `secret` blocks.
    Identifying,
    Rendering,
    Preparing {
        download: Option<String>,
        downloading: bool,
        /// Before its turn, only to save time.
        ahead: bool,
    },
    Connecting,
    /// Starts once its allocation allows it and its intent is on disk. `until` bounds the latter.
    Ready {
        until: Option<Time>,
    },
    Starting,
    /// The agent has restarted, and asks the driver what became of the attempt.
    Finding {
        rebooted: bool,
        error: Option<String>,
    },
    Running,
    Stopping {
        step: stop::Step,
        until: Time,
    },
    Delayed(Delay),
    Dead,
}

impl Stage {
    /// Whether the attempt certainly has no process yet.
    const fn is_before_start(&self) -> bool {
        !matches!(
            self,
            Self::Starting
                | Self::Finding { .. }
                | Self::Running
                | Self::Stopping { .. }
                | Self::Dead
        )
    }
}

impl Task {
    pub fn new(scope: Scope<'_>, now: Time) -> Self {
        let mut task = Self {
            name: scope.task.name.clone(),
            driver: scope.task.driver.parse().ok(),
            stage: Stage::New,
            since: now,
            attempt: Attempt::default(),
            call: Errand::Idle,
            watch: Errand::Idle,
            order: None,
            prepared: false,
            fetched: 0,
            identities: Identities::new(scope, Vec::new()),
            vault: VaultToken::default(),
            secrets: Secrets::default(),
            templates: Templates::new(scope, Vec::new()),
            notices: Notices::default(),
            network: None,
            address: None,
            budget: Budget::new(now),
            cleanup: Cleanup::default(),
            status: TaskStatus::pending(),
        };
        task.note(now, EventKind::Received, "Task received by client");
        task
    }

    /// Takes the result if it is this task's, and moves on as far as it can.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        scope: Scope<'_>,
        clearance: Clearance,
        result: &mut Arrived,
    ) {
        self.secrets.begin(cx, scope);
        match self.watch.outcome(cx, result) {
            Some(Ok(Reply::Exited(exit))) => self.exited(cx, scope, &exit),
            Some(_) => self.watch = Errand::Resting(cx.now + WATCH_RETRY),
            None => {}
        }
        if let Some(outcome) = self.call.outcome(cx, result) {
            self.called_back(cx, scope, outcome);
        }
        self.take_rendering(cx, scope, result);
        self.go_on(cx, scope, clearance, result);
        self.take_answers(cx, scope, result);
        if !self.templates.is_empty() {
            self.give_notices(cx, scope);
            self.go_on(cx, scope, clearance, result);
            // Last, so that data that keeps changing cannot hold up a start.
            self.follow_templates(cx, scope);
        }
        if self.has_processes() && self.watch.is_free(cx.now) {
            let action = self.run(scope).map(|(driver, run)| Action::Watch(driver, run));
            if let Some(action) = action {
                self.watch.send(cx, Some(scope.alloc.id), action, None);
            }
        }
        if let Some((driver, run)) = self.run(scope) {
            self.cleanup.advance(cx, driver, run, result);
        }
    }

    fn go_on(
        &mut self,
        cx: &mut Context,
        scope: Scope<'_>,
        clearance: Clearance,
        result: &mut Arrived,
    ) {
        loop {
            while self.move_on(cx, scope, clearance) {}
            let has_moved = !self.identities.is_empty() && self.tend_identities(cx, scope, result);
            if !(self.tend_vault(cx, scope, result) || has_moved) {
                break;
            }
        }
    }

    fn called_back(&mut self, cx: &mut Context, scope: Scope<'_>, outcome: Outcome) {
        match self.stage.clone() {
            Stage::MakingFolders => self.folders_made(cx, scope, outcome),
            Stage::WritingPayload => self.payload_written(cx, scope, outcome),
            Stage::Fetching { source, ahead } => {
                self.fetch_ended(cx, scope, &source, ahead, outcome)
            }
            Stage::Identifying => self.plugin_answered(cx, scope, outcome),
            Stage::Preparing { .. } => self.preparation_ended(cx, scope, outcome),
            Stage::Connecting => self.connection_ended(cx, scope, outcome),
            Stage::Starting => self.start_ended(cx, scope, outcome),
            Stage::Finding { rebooted, .. } => self.search_ended(cx, scope, rebooted, outcome),
            // Whatever became of a signal, the stop goes on by the clock.
            Stage::Stopping { .. } => {}
            Stage::New
            | Stage::Queued
            | Stage::Rendering
            | Stage::Ready { .. }
            | Stage::Running
            | Stage::Delayed(_)
            | Stage::Dead => {}
        }
    }

    /// Takes one step that needs no result, and says whether there was one.
    fn move_on(&mut self, cx: &mut Context, scope: Scope<'_>, clearance: Clearance) -> bool {
        let ending = self.order.is_some() || self.attempt.ending.is_some();
        let may_start = clearance == Clearance::Start;
        match self.stage {
            _ if self.order.is_some() && self.stage.is_before_start() => {
                self.cancel_start(cx, scope)
            }
            Stage::New => self.make_folders(cx, scope),
            // Written while the folders are made, so that the start waits for only the slower.
            // With templates or tokens, it has to say what the task starts with.
            Stage::MakingFolders
                if may_start
                    && self.attempt.intent.is_none()
                    && self.templates.is_empty()
                    && self.identities.is_empty()
                    && scope.task.vault.is_none()
                    && scope.task.secrets.is_empty() =>
            {
                self.attempt.intent = Some(cx.journal.commit(scope.alloc.id, cx.now));
            }
            Stage::Queued => return self.leave_queue(cx, scope, clearance),
            Stage::Identifying if self.has_tokens(scope, cx.now) && self.secrets.are_read() => {
                self.leave_identifying(cx, scope);
            }
            Stage::Identifying if self.has_tokens(scope, cx.now) => {
                return self.ask_plugin(cx, scope);
            }
            Stage::Rendering if self.templates.are_complete() => match self.attempt.is_prepared {
                true => self.enter(cx, Stage::Ready { until: None }),
                false => self.prepare(cx, scope),
            },
            Stage::Ready { until } if may_start => return self.try_start(cx, scope, until),
            Stage::Ready { until: Some(_) } => self.enter(cx, Stage::Ready { until: None }),
            Stage::Finding { .. } if self.call.is_free(cx.now) => self.search(cx, scope),
            Stage::Running if ending => self.begin_stop(cx, scope),
            Stage::Stopping { step, until } if until <= cx.now => self.escalate(cx, scope, step),
            Stage::Delayed(Delay { until, .. }) if until <= cx.now => self.enter(cx, Stage::New),
            Stage::MakingFolders
            | Stage::WritingPayload
            | Stage::Fetching { .. }
            | Stage::Identifying
            | Stage::Rendering
            | Stage::Preparing { .. }
            | Stage::Connecting
            | Stage::Ready { .. }
            | Stage::Starting
            | Stage::Finding { .. }
            | Stage::Running
            | Stage::Stopping { .. }
            | Stage::Delayed(_)
            | Stage::Dead => return false,
        }
        true
    }

    fn has_tokens(&self, scope: Scope<'_>, now: Time) -> bool {
        self.identities.are_ready(now) && self.vault.is_ready(scope, now)
    }

    fn enter(&mut self, cx: &mut Context, stage: Stage) {
        self.call.cancel(cx);
        self.stage = stage;
        self.since = cx.now;
    }

    /// Makes the stage's call about the current attempt.
    fn ask_driver(
        &mut self,
        cx: &mut Context,
        scope: Scope<'_>,
        action: impl FnOnce(DriverKind, RunId) -> Action,
    ) {
        match self.run(scope) {
            Some((driver, run)) => {
                self.call.send(cx, Some(run.alloc), action(driver, run), Some(PATIENCE));
            }
            None => self.give_up(cx, scope, "This agent does not have the task's driver"),
        }
    }

    pub fn wake(&self) -> Option<Time> {
        let stage = match self.stage {
            Stage::Ready { until } => until,
            Stage::Stopping { until, .. } | Stage::Delayed(Delay { until, .. }) => Some(until),
            _ => None,
        };
        let calls =
            [self.call.wake(), self.watch.wake(), self.cleanup.wake(), self.identities.wake()];
        let parts = [stage, self.templates.wake(), self.notices.wake(), self.vault.wake()];
        earliest(parts.into_iter().chain(calls))
    }

    pub fn note(&mut self, at: Time, kind: EventKind, message: impl Into<String>) {
        self.status.record(TaskEvent::new(at, kind, message));
    }

    pub fn downloading(&mut self, call: CallId, now: Time) {
        if let Stage::Preparing { download: Some(image), downloading: begun @ false, .. } =
            &mut self.stage
            && self.call.awaits(call)
        {
            *begun = true;
            let message = format!("Downloading image {image}");
            self.note(now, EventKind::Driver, message);
        }
    }

    pub const fn status(&self) -> &TaskStatus {
        &self.status
    }

    /// The current attempt, whether or not it has been started.
    pub fn run(&self, scope: Scope<'_>) -> Option<(DriverKind, RunId)> {
        let attempt = self.attempt.number;
        Some((self.driver?, RunId { alloc: scope.alloc.id, task: self.name.clone(), attempt }))
    }

    /// Whether the driver is to keep what it knows of that attempt.
    pub fn owns(&self, attempt: u32) -> bool {
        (attempt == self.attempt.number && self.attempt.launched) || self.cleanup.holds(attempt)
    }

    const fn has_processes(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::Stopping { .. })
    }

    /// Whether there is something to signal, measure or run a command in.
    pub const fn is_alive(&self) -> bool {
        self.has_processes() && self.attempt.started
    }

    /// `None` also while it is on its way out, or nobody knows.
    pub fn running_since(&self) -> Option<Time> {
        self.status.started.filter(|_| self.stage == Stage::Running)
    }

    /// It runs, and nobody has asked for its end.
    pub fn is_up(&self) -> bool {
        self.stage == Stage::Running && self.order.is_none() && self.attempt.ending.is_none()
    }

    /// Also one that was up when the last agent ended, until the driver says otherwise.
    pub fn is_in_service(&self) -> bool {
        let was_up =
            matches!(self.stage, Stage::Finding { rebooted: false, .. }) && self.attempt.started;
        self.is_up() || was_up && self.attempt.ending.is_none()
    }

    pub const fn is_fetching(&self) -> bool {
        matches!(self.stage, Stage::Fetching { .. })
    }

    pub const fn is_sought(&self) -> bool {
        matches!(self.stage, Stage::Finding { .. })
    }

    pub const fn is_told_to_stop(&self) -> bool {
        self.order.is_some()
    }

    pub fn is_restarting_on_request(&self) -> bool {
        self.attempt.ending == Some(Ending::Requested)
    }

    /// All that its allocation decides by.
    pub fn standing(&self) -> impl PartialEq + use<> {
        (
            std::mem::discriminant(&self.stage),
            self.is_up(),
            self.is_unkillable(),
            self.is_told_to_stop(),
        )
    }

    pub const fn attempt(&self) -> u32 {
        self.attempt.number
    }

    /// What its templates add to its environment.
    pub const fn env(&self) -> &BTreeMap<String, String> {
        self.templates.env()
    }

    pub fn private(&self, scope: Scope<'_>) -> Private {
        private(&self.identities, &self.vault, &self.secrets, scope)
    }

    pub const fn env_edition(&self) -> u32 {
        self.templates.env_edition()
    }

    pub fn is_env_known(&self, scope: Scope<'_>) -> bool {
        self.templates.is_env_known(scope)
    }

    /// What its templates and its `secret` blocks read.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let is_due = |source: &&Source| {
            let has_token = self.vault.token().is_some() || !matches!(source, Source::Vault(_));
            self.stage == Stage::Identifying && has_token
        };
        self.templates
            .sources()
            .filter(|_| !self.is_dead())
            .chain(self.secrets.sources().filter(is_due))
    }

    pub fn receive(&mut self, source: Source, data: Arc<Data>, now: Time) {
        if matches!((&source, &*data), (Source::Vault(_), Data::Outage(_))) {
            self.vault.doubt();
        }
        if !self.is_dead() {
            self.secrets.receive(&source, &data);
            self.templates.receive(source, data, now);
        }
    }

    pub const fn network(&self) -> Option<&NetworkStatus> {
        self.network.as_ref()
    }

    pub const fn address(&self) -> Option<IpAddr> {
        self.address
    }

    pub fn is_dead(&self) -> bool {
        self.status.phase == TaskPhase::Dead
    }

    pub const fn is_prepared(&self) -> bool {
        self.prepared
    }

    pub fn is_cleaned_up(&self) -> bool {
        self.cleanup.is_done() && !self.vault.is_busy()
    }
}

fn private(
    identities: &Identities,
    vault: &VaultToken,
    secrets: &Secrets,
    scope: Scope<'_>,
) -> Private {
    let tokens = identities.env(scope).into_iter().chain(vault.env(scope)).collect();
    Private { tokens, secrets: secrets.values() }
}
