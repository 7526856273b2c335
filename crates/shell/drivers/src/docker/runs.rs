//! Creating, finding and removing a run's container.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bollard::models::{ContainerSummary, ContainerSummaryStateEnum};
use herder_linux::cgroup::Cgroup;
use herder_linux::task::run_key;
use herder_linux::{Gates, now};
use herder_model::Time;
use herder_model::driver::{DockerConfig, TaskConfig};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::engine::{Dialect, Engine};
use super::holder::{self, Holders};
use super::image::Images;
use super::request::Policy;
use super::store::{Record, Store};
use super::watch::Watch;
use super::{labels, podman};
use crate::error::blocking;
use crate::{Error, Isolation, Keep, Launch, Result, RunId};

const REMOVAL_PATIENCE: Duration = Duration::from_mins(1);
const REMOVAL_RETRY: Duration = Duration::from_secs(2);

/// Held while a run's container is being made, looked for or removed.
type Gate = AsyncMutex<()>;

pub struct Runs {
    pub engine: Arc<Engine>,
    pub policy: Policy,
    pub images: Images,
    pub holders: Holders,
    pub store: Arc<Store>,
    pub shut_down: CancellationToken,
    pub live: Mutex<Live>,
}

#[derive(Default)]
pub struct Live {
    gates: Gates<RunId, Gate>,
    watches: BTreeMap<RunId, Arc<Watch>>,
    /// Cancelled once the run's container is gone.
    removals: BTreeMap<RunId, CancellationToken>,
    searched_for_dangling: Option<Instant>,
}

impl Runs {
    async fn enter(&self, id: &RunId) -> OwnedMutexGuard<()> {
        let gate = self.live.lock().gates.of(id.clone());
        gate.lock_owned().await
    }

    pub async fn start(
        self: &Arc<Self>,
        launch: &Launch,
        config: &DockerConfig,
    ) -> Result<Arc<Watch>> {
        let id = &launch.id;
        if self.store.get(id)?.is_some_and(|record| is_void(&record)) {
            self.destroy(id);
        }
        let removal = self.live.lock().removals.get(id).cloned();
        if let Some(removed) = removal {
            removed.cancelled().await;
        }
        let mut gate = self.enter(id).await;
        if let Some(watch) = self.watched(id)? {
            return Ok(watch);
        }
        let record = match self.store.get(id)? {
            Some(record) => record,
            None => {
                let container;
                (container, gate) = self.create(launch, config, gate).await?;
                let record = Record {
                    id: id.clone(),
                    container,
                    tty: config.tty,
                    prefer_ipv6: config.advertise_ipv6_address,
                    logs: launch
                        .log_settings()
                        .filter(|_| !self.policy.plugin.disable_log_collection),
                    started: None,
                    exit: None,
                    destroyed: false,
                };
                self.store.put(&record)?;
                record
            }
        };
        // An earlier call may have started it, and to start an ended container runs it again.
        if let Some(watch) = self.adopt(record.clone(), &gate).await? {
            return Ok(watch);
        }
        if let Some(network) = self.held_network(launch, config) {
            self.holders.start(id, network).await?;
        }
        self.engine.start(&record.container).await?;
        let lost = || Error::Transient("the engine lost the container as it started".into());
        self.adopt(record, &gate).await?.ok_or_else(lost)
    }

    /// The network that a task needs a holder to join.
    fn held_network<'a>(&self, launch: &'a Launch, config: &DockerConfig) -> Option<&'a Isolation> {
        holder::network_of(launch, config).filter(|_| !self.engine.is_podman())
    }

    /// The request outlives a caller that gives up, and keeps the gate. So a container that comes
    /// late is started by nobody, and is there when the removal looks for it.
    async fn create(
        self: &Arc<Self>,
        launch: &Launch,
        config: &DockerConfig,
        gate: OwnedMutexGuard<()>,
    ) -> Result<(String, OwnedMutexGuard<()>)> {
        let mac_per_network =
            !config.mac_address.is_empty() && self.engine.has_mac_per_network().await?;
        let image = self.images.name_for(launch, config)?;
        let mut request = self.policy.request(launch, config, &image, mac_per_network)?;
        if let (TaskConfig::Podman(task), Dialect::Podman(plugin)) =
            (&launch.config, &self.engine.dialect)
        {
            podman::request::adapt(&mut request, self, launch, (task, plugin))?;
        }
        let for_holder = self.held_network(launch, config).map(|network| {
            self.holders.request(launch, config, network, labels::of(launch, self.policy.node, &[]))
        });
        let (runs, id, for_holder) = (self.clone(), launch.id.clone(), for_holder.transpose()?);
        let create = async move {
            if let Some(request) = &for_holder {
                runs.holders.create(&id, request).await?;
            }
            for name in labels::names(&id) {
                if let Some(container) = runs.engine.create(&name, &request).await? {
                    return Ok((container, gate));
                }
                let other = runs.engine.inspect(&name).await?.unwrap_or_default();
                let labels = other.config.and_then(|config| config.labels);
                let ours =
                    labels::run(labels.as_ref(), runs.policy.node).is_some_and(|run| run == id);
                if let Some(container) = other.id.filter(|_| ours) {
                    return Ok((container, gate));
                }
            }
            Err(Error::Transient("another container has this task's name".into()))
        };
        let created = tokio::spawn(self.shut_down.clone().run_until_cancelled_owned(create)).await;
        created.ok().flatten().unwrap_or(Err(Error::Transient("the agent is shutting down".into())))
    }

    /// Asks the engine whether the container has started, and if so begins to watch it.
    async fn adopt(
        &self,
        mut record: Record,
        _: &OwnedMutexGuard<()>,
    ) -> Result<Option<Arc<Watch>>> {
        let found = self.engine.inspect(&record.container).await?;
        record.started = found.and_then(|found| record.observe(&self.engine, found));
        if record.started.is_none() || self.live.lock().removals.contains_key(&record.id) {
            return Ok(None);
        }
        self.store.put(&record)?;
        self.watched(&record.id)
    }

    /// The watch on a run that is known to have started. It needs no engine.
    pub fn watched(&self, id: &RunId) -> Result<Option<Arc<Watch>>> {
        let mut live = self.live.lock();
        if let Some(watch) = live.watches.get(id) {
            return Ok(Some(watch.clone()));
        }
        let record = self.store.get(id)?.filter(|r| !is_void(r) && !live.removals.contains_key(id));
        let Some((started, record)) = record.and_then(|r| Some((r.started.clone()?, r))) else {
            return Ok(None);
        };
        self.images.cleanup.hold(id, &started.image);
        let abandoned = self.shut_down.child_token();
        let watch =
            Watch::begin(self.engine.clone(), self.store.clone(), record, started, abandoned);
        live.watches.insert(id.clone(), watch.clone());
        Ok(Some(watch))
    }

    /// Also asks the engine about a run whose start was cut short.
    pub async fn find(&self, id: &RunId) -> Result<Option<Arc<Watch>>> {
        if let Some(watch) = self.watched(id)? {
            return Ok(Some(watch));
        }
        let Some(record) = self.unconfirmed(id)? else { return Ok(None) };
        let gate = self.enter(id).await;
        match self.watched(id)? {
            None if self.unconfirmed(id)?.is_some() => self.adopt(record, &gate).await,
            settled => Ok(settled),
        }
    }

    /// The record of a container that the engine was perhaps asked to start.
    pub fn unconfirmed(&self, id: &RunId) -> Result<Option<Record>> {
        Ok(self.store.get(id)?.filter(|record| record.started.is_none() && !record.destroyed))
    }

    pub async fn kill(self: &Arc<Self>, id: &RunId) -> Result<()> {
        if let Some(watch) = self.watched(id)? {
            if watch.exit().is_none() && !watch.kill_directly() {
                self.engine.signal(&watch.container, "SIGKILL").await?;
            }
        } else if let Some(Record { container, .. }) = self.unconfirmed(id)? {
            // The engine may start it yet, and only its removal rules that out.
            self.destroy(id);
            let mark = self.engine.cgroup_mark(&container);
            blocking(move || Ok(Cgroup::search(&mark).map(|cgroup| cgroup.kill()))).await?;
        }
        Ok(())
    }

    /// The work goes on in the background until the engine has done its part.
    pub fn destroy(self: &Arc<Self>, id: &RunId) -> CancellationToken {
        let mut live = self.live.lock();
        if let Some(removed) = live.removals.get(id) {
            return removed.clone();
        }
        let (removed, watch) = (CancellationToken::new(), live.watches.remove(id));
        live.removals.insert(id.clone(), removed.clone());
        let (runs, id, done) = (self.clone(), id.clone(), removed.clone().drop_guard());
        tokio::spawn(self.shut_down.clone().run_until_cancelled_owned(async move {
            if let Some(watch) = watch {
                watch.abandon().await;
            }
            runs.remove(&id).await;
            runs.live.lock().removals.remove(&id);
            drop(done);
        }));
        removed
    }

    /// Returns once no watch writes to a log any more.
    pub async fn shut_down(&self) {
        self.shut_down.cancel();
        let watches = std::mem::take(&mut self.live.lock().watches);
        for watch in watches.into_values() {
            watch.abandon().await;
        }
    }

    /// Whether the run is, or may be about to be, one of this engine's.
    pub fn knows(&self, id: &RunId) -> bool {
        let is_live = {
            let live = self.live.lock();
            live.watches.contains_key(id) || live.gates.is_in_use(id)
        };
        is_live || matches!(self.store.get(id), Ok(Some(_)))
    }

    pub fn running_container(&self, is_wanted: impl Fn(&RunId) -> bool) -> Option<String> {
        let live = self.live.lock();
        let found =
            live.watches.iter().rfind(|(id, watch)| is_wanted(id) && watch.exit().is_none());
        found.map(|(_, watch)| watch.container.clone())
    }

    pub fn is_being_removed(&self, id: &RunId) -> bool {
        self.live.lock().removals.contains_key(id)
    }

    async fn remove(&self, id: &RunId) {
        let _gate = self.enter(id).await;
        let record = self.store.get(id).ok().flatten();
        // With `gc.container` off, a container that has run is left for people to look at.
        let spare = !self.policy.plugin.gc.container
            && record.as_ref().is_some_and(|r| r.started.is_some());
        if let Some(record) = record {
            // Without this, the next agent finds the container by its sweep.
            let _ = self.store.put(&Record { destroyed: true, ..record });
        }
        let (node, run) = (self.policy.node.to_string(), run_key(id));
        let attempt = async || {
            for found in self.engine.list(&[(labels::NODE, &node), (labels::RUN, &run)]).await? {
                let container = found.id.unwrap_or_default();
                if spare && !labels::is_holder(found.labels.as_ref()) {
                    self.engine.signal(&container, "SIGKILL").await?;
                } else {
                    self.engine.remove(&container).await?;
                }
            }
            self.store.remove(id)
        };
        while !matches!(timeout(REMOVAL_PATIENCE, attempt()).await, Ok(Ok(()))) {
            sleep(REMOVAL_RETRY).await;
        }
        self.images.cleanup.release(id);
    }

    /// Looks for this node's containers that belong to no run, at most once a `period`.
    pub async fn remove_dangling(&self, keep: Keep<'_>) -> Result<()> {
        let rules = &self.policy.plugin.gc.dangling_containers;
        let last = self.live.lock().searched_for_dangling;
        if !rules.enabled || last.is_some_and(|last| last.elapsed() < rules.period.to_std()) {
            return Ok(());
        }
        for found in self.engine.list(&[(labels::NODE, &self.policy.node.to_string())]).await? {
            let Some(run) = labels::run(found.labels.as_ref(), self.policy.node) else { continue };
            if !self.is_dangling(&found) || keep(&run) || self.is_being_removed(&run) {
                continue;
            }
            tracing::warn!(%run, dry_run = rules.dry_run, "removing a dangling container");
            if !rules.dry_run {
                self.engine.remove(&found.id.unwrap_or_default()).await?;
            }
        }
        self.live.lock().searched_for_dangling = Some(Instant::now());
        Ok(())
    }

    fn is_dangling(&self, found: &ContainerSummary) -> bool {
        let gc = &self.policy.plugin.gc;
        let created =
            Time::default() + herder_model::Duration::from_secs(found.created.unwrap_or(0));
        let spared = !gc.container
            && !labels::is_holder(found.labels.as_ref())
            && found.state == Some(ContainerSummaryStateEnum::EXITED);
        !spared && now() - created >= gc.dangling_containers.creation_grace
    }
}

/// Destroyed, or cut short by a reboot.
fn is_void(record: &Record) -> bool {
    let rebooted = record.local().is_some_and(|l| matches!(l.process.is_of_this_boot(), Ok(false)));
    record.destroyed || (rebooted && record.exit.is_none())
}
