//! Feeds the machine and carries out what it says.
//!
//! Whoever has an event steps the machine there and then, under a lock that is never held across
//! a wait. So there is no queue between a task's exit and its report.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use herder_config::Client;
use herder_drivers::Drivers;
use herder_lifecycle::{CallId, Effect, Event, Machine, Refusal, Request, RequestId};
use herder_model::{NodeInfo, Time};
use herder_network::Networks;
use herder_protocol::{Token, Up};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::AbortHandle;

use crate::consul::Dealings;
use crate::outside::Followers;
use crate::session::{Link, Uplink};
use crate::store::Store;
use crate::task_api::Sockets;
use crate::tokens::Signings;
use crate::{Error, calls, vault};

pub struct Engine {
    core: Mutex<Core>,
    pub drivers: Drivers,
    pub networks: Networks,
    pub consul: Dealings,
    pub vault: vault::Dealings,
    pub store: Store,
    pub signings: Signings<Token>,
    pub sockets: Sockets,
    pub alloc_dir: PathBuf,
    pub client: Client,
    pub link: watch::Receiver<Link>,
    pub info: watch::Sender<Arc<NodeInfo>>,
    pub oom_kills: crate::census::OomKills,
    pub drained: Notify,
    wake: watch::Sender<Option<Time>>,
    changed: watch::Sender<()>,
}

struct Core {
    machine: Machine,
    clock: Clock,
    calls: HashMap<CallId, AbortHandle>,
    answers: HashMap<RequestId, oneshot::Sender<Result<(), Refusal>>>,
    followers: Followers,
    requests_made: u64,
    uplink: Option<Uplink>,
    closed: bool,
}

/// The system's clock, except that when that is set back this one runs at half speed until they
/// meet again. Otherwise every deadline would move away by the whole step.
struct Clock {
    last: Time,
    read: Instant,
}

impl Clock {
    fn now(&mut self) -> Time {
        let least = self.last + (self.read.elapsed() / 2).into();
        *self = Self { last: herder_linux::now().max(least), read: Instant::now() };
        self.last
    }
}

impl Engine {
    pub fn new(
        machine: Machine,
        drivers: Drivers,
        (networks, consul, vault): (Networks, Dealings, vault::Dealings),
        store: Store,
        client: Client,
        link: watch::Receiver<Link>,
        info: Arc<NodeInfo>,
    ) -> Self {
        let core = Core {
            machine,
            clock: Clock { last: herder_linux::now(), read: Instant::now() },
            calls: HashMap::new(),
            answers: HashMap::new(),
            followers: Followers::default(),
            requests_made: 0,
            uplink: None,
            closed: false,
        };
        Self {
            core: Mutex::new(core),
            drivers,
            networks,
            consul,
            vault,
            store,
            signings: Signings::default(),
            sockets: Sockets::default(),
            alloc_dir: client.alloc_dir.clone(),
            client,
            link,
            info: watch::Sender::new(info),
            oom_kills: Default::default(),
            drained: Notify::new(),
            wake: watch::Sender::new(None),
            changed: watch::Sender::new(()),
        }
    }

    pub fn feed(self: &Arc<Self>, event: Event) {
        self.step(&mut self.core.lock(), event);
    }

    /// Changes what the node says about itself. The machine and the servers hear of it if it is news.
    pub fn change_info(self: &Arc<Self>, change: impl FnOnce(&mut NodeInfo)) {
        let is_changed = self.info.send_if_modified(|info| {
            let mut next = NodeInfo::clone(info);
            change(&mut next);
            let is_changed = next != **info;
            if is_changed {
                *info = Arc::new(next);
            }
            is_changed
        });
        if is_changed {
            // Read under the lock, or of two changes at once the older could reach the machine last.
            let core = &mut *self.core.lock();
            let info = self.info.borrow().clone();
            self.step(core, Event::NodeChanged(info));
        }
    }

    fn step(self: &Arc<Self>, core: &mut Core, event: Event) {
        if let Event::Finished(id, _) = &event {
            core.calls.remove(id);
        }
        if core.closed {
            return;
        }
        for effect in core.machine.step(event, core.clock.now()) {
            self.carry_out(core, effect);
        }
        let next = core.machine.next_wake();
        self.wake.send_if_modified(|wake| std::mem::replace(wake, next) != next);
    }

    fn carry_out(self: &Arc<Self>, core: &mut Core, effect: Effect) {
        match effect {
            Effect::Call { id, action, .. } => {
                let (engine, call) = (self.clone(), calls::begin(self, id, action));
                let task =
                    tokio::spawn(async move { engine.feed(Event::Finished(id, call.await)) });
                core.calls.insert(id, task.abort_handle());
            }
            Effect::Cancel(id) => core.calls.remove(&id).iter().for_each(AbortHandle::abort),
            Effect::Report(report) => drop(core.uplink.take_if(|it| !it.tell(Up::Report(report)))),
            Effect::Watch { add, remove } => {
                drop(core.uplink.take_if(|uplink| !uplink.tell(Up::Watch { add, remove })));
            }
            Effect::Follow { add, remove } => core.followers.change(self, add, &remove),
            Effect::Register(alloc, roll) => self.consul.registrar.set(alloc, roll),
            Effect::Attest(check, verdict) => self.consul.registrar.attest(check, verdict),
            Effect::HangUp(why) => core.uplink.take().into_iter().for_each(|up| up.hang_up(why)),
            Effect::Answer(id, answer) => {
                // Whoever asked may have stopped waiting.
                let _ = core.answers.remove(&id).map(|asker| asker.send(answer));
            }
            Effect::Changed(_) => self.changed.send_replace(()),
        }
    }

    pub async fn keep_time(self: Arc<Self>) {
        let mut wake = self.wake.subscribe();
        loop {
            let next = *wake.borrow_and_update();
            let left = next.map(|at| (at - self.core.lock().clock.now()).to_std());
            tokio::select! {
                () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => {
                    self.feed(Event::Timer);
                }
                _ = wake.changed() => {}
            }
        }
    }

    pub async fn ask(self: &Arc<Self>, request: Request) -> Result<(), Error> {
        let (asker, answer) = oneshot::channel();
        let id = {
            let mut core = self.core.lock();
            if core.closed {
                return Err(Error::ShuttingDown);
            }
            core.requests_made += 1;
            let id = RequestId(core.requests_made);
            core.answers.insert(id, asker);
            id
        };
        self.feed(Event::Request(id, request));
        Ok(answer.await.map_err(|_| Error::ShuttingDown)??)
    }

    pub fn look<T>(&self, at: impl FnOnce(&Machine) -> T) -> T {
        at(&self.core.lock().machine)
    }

    /// Fires whenever any allocation changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub async fn until(&self, holds: impl Fn(&Machine) -> bool) {
        let mut changes = self.changes();
        while !self.look(&holds) && changes.changed().await.is_ok() {}
    }

    pub fn set_uplink(self: &Arc<Self>, uplink: Option<Uplink>) {
        let event = if uplink.is_some() { Event::Connected } else { Event::Disconnected };
        self.signings.abandon();
        self.vault.derivations.abandon();
        self.core.lock().uplink = uplink;
        self.feed(event);
    }

    pub fn with_uplink(&self, act: impl FnOnce(&Uplink)) {
        self.core.lock().uplink.as_ref().map(act);
    }

    /// Drops every call and writes what is left. Tasks go on running.
    pub async fn close(&self) -> Result<(), String> {
        let batch = {
            let mut core = self.core.lock();
            if std::mem::replace(&mut core.closed, true) {
                return Ok(());
            }
            core.calls.drain().for_each(|(_, call)| call.abort());
            core.followers.close();
            core.answers.clear();
            core.uplink = None;
            core.machine.last_batch()
        };
        self.sockets.close_all();
        self.store.save(batch, true).await
    }
}
