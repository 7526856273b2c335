//! The handle by which an agent starts, asks and stops its node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use herder_config::{Client, Config};
use herder_drivers::{Drivers, Exec, Watcher};
use herder_lifecycle::{Event, Machine, Refusal, Request, Settings};
use herder_model::{AllocId, NodeId, NodeInfo, TaskName};
use herder_network::Networks;
use herder_protocol::Purpose;
use herder_transport::{Security, Stream};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::consul::{self, Dealings};
use crate::engine::Engine;
use crate::error::{Doing, blocking};
use crate::session::{Link, Session};
use crate::stats::Samples;
use crate::store::Store;
use crate::volumes::{self, Shelf};
use crate::{Error, fingerprint, folders, meta, network, secrets, upkeep, vault};

/// What the drivers get to be in the node's first registration. A slower one follows by itself.
const FIRST_FINGERPRINTS: Duration = Duration::from_millis(100);
const LINK_PATIENCE: Duration = Duration::from_secs(5);
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);
/// On top of `max_kill_timeout`, for killing tasks and removing their files.
const ABANDON_PATIENCE: Duration = Duration::from_secs(20);
const COLLECT_PATIENCE: Duration = Duration::from_mins(1);
const MAX_QUEUED_TUNNELS: usize = 256;

/// The streams that servers ask for. Each carries HTTP/1.1 requests for this node's API.
pub type Tunnels = mpsc::Receiver<Stream>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Node(pub(crate) Arc<Parts>);

pub struct Parts {
    pub engine: Arc<Engine>,
    pub watcher: Watcher,
    pub samples: Samples,
    pub overrides: tokio::sync::Mutex<meta::Overrides>,
    pub shelf: tokio::sync::Mutex<Shelf>,
    servers: watch::Sender<Vec<String>>,
    security: Security,
    background: Mutex<JoinSet<()>>,
}

impl Node {
    /// Takes back the tasks of an earlier agent and begins to dial `servers`, each `host` or
    /// `host:port`. Waits for no server.
    pub async fn start(
        config: &Config,
        client: &Client,
        servers: Vec<String>,
        security: Security,
    ) -> Result<(Self, Tunnels), Error> {
        let (config, mut client) = (config.clone(), client.clone());
        let (region, builtin_consul) = (config.region.clone(), config.consul.builtin.is_some());
        let consul = herder_consul::Consul::new(&config.consul)?;
        let vault = config.vault.as_ref().map(herder_vault::Vault::new).transpose()?;
        let (client, networks, store, stored, mut info, overrides) = blocking(move || {
            client.state_dir = std::path::absolute(&client.state_dir).doing("client.state_dir")?;
            client.alloc_dir = folders::make_alloc_dir(&client.alloc_dir)?;
            for folder in [&mut client.host_volumes_dir, &mut client.host_volume_plugin_dir] {
                *folder = std::path::absolute(&folder).doing("the folders of host volumes")?;
            }
            client.common_plugin_dir =
                std::path::absolute(&client.common_plugin_dir).doing("client.common_plugin_dir")?;
            let (store, id, stored) =
                Store::open(&client.state_dir, fingerprint::new_id(&client)?)?;
            folders::remove_strays(&client.alloc_dir, |id| stored.allocs.contains_key(&id))
                .unwrap_or_else(|error| tracing::warn!(%error, "cannot remove stray folders"));
            let overrides = meta::load(&client.state_dir)?;
            let meta = meta::overlay(&client.meta, &overrides);
            let networks = Networks::new(&client.state_dir, &client.networks);
            let found = fingerprint::node(id, &config, &client, &networks.modes())?;
            let info = NodeInfo { meta, ..found };
            Ok((client, networks, store, stored, info, overrides.into()))
        })
        .await?;
        let drivers = Drivers::new(&client.plugins, &driver_settings(&client, &info))?;
        let boot_id =
            herder_linux::boot_id().doing("cannot tell whether the machine has rebooted")?;
        // Before any task starts, and before the servers hear what the node has.
        let shelf = Shelf::open(&client, &boot_id, &mut info).await?.into();
        let info = Arc::new(info);
        let seed = getrandom::u64().doing("cannot get random numbers")?;
        let settings =
            Settings { region, client: client.clone(), host_env: host_env(), builtin_consul };
        let machine = Machine::new(settings, info.clone(), stored, seed, herder_linux::now())
            .map_err(|id| store.error(format!("the rows of allocation {id} are damaged")))?;
        let (linker, link) = watch::channel(Link::Down("it has only just started".to_owned()));
        let outside = (networks, Dealings::new(consul, info.id), vault::Dealings::new(vault));
        let engine =
            Arc::new(Engine::new(machine, drivers, outside, store, client.clone(), link, info));
        if engine.look(|machine| machine.allocations().next().is_some()) {
            let engine = engine.clone();
            blocking(move || {
                engine.reopen_sockets();
                Ok(())
            })
            .await?;
        }
        engine.feed(Event::Booted { boot_id: boot_id.clone() });

        let mut background = JoinSet::new();
        background.spawn(engine.clone().keep_time());
        if client.fingerprints.permits("plugins_cni") {
            background.spawn(network::advertise_plugins(engine.clone()));
        }
        background.spawn(upkeep::sweep_grounds(engine.clone()));
        if !builtin_consul {
            background.spawn(consul::keep_up(engine.clone()));
        }
        background.spawn(vault::keep_looking(engine.clone()));
        background.spawn(volumes::advertise_plugins(engine.clone()));
        background.spawn(secrets::advertise_plugins(engine.clone()));
        let mut offered = 0;
        for (kind, driver) in engine.drivers.iter() {
            background.spawn(upkeep::sweep(engine.clone(), kind, driver.clone()));
            // A driver that is not offered any more still looks after the tasks that it has.
            if client.drivers.permits(kind.name()) {
                offered += 1;
                background.spawn(upkeep::watch_health(engine.clone(), kind, driver.clone()));
            }
        }
        let mut info = engine.info.subscribe();
        let _ =
            timeout(FIRST_FINGERPRINTS, info.wait_for(|info| info.drivers.len() == offered)).await;

        let (servers, listed) = watch::channel(servers);
        let (tunnels, opened) = mpsc::channel(MAX_QUEUED_TUNNELS);
        let session = Session {
            engine: engine.clone(),
            boot_id,
            security: security.clone(),
            servers: listed,
            link: linker,
            tunnels,
        };
        background.spawn(session.keep());
        let (watcher, samples) = (Watcher::default(), Samples::default());
        let background = Mutex::new(background);
        let parts =
            Parts { engine, watcher, samples, overrides, shelf, servers, security, background };
        Ok((Self(Arc::new(parts)), opened))
    }

    pub fn id(&self) -> NodeId {
        self.0.engine.info.borrow().id
    }

    pub fn info(&self) -> Arc<NodeInfo> {
        self.0.engine.info.borrow().clone()
    }

    /// The server that it is connected to, or why there is none.
    pub fn server(&self) -> Result<String, Error> {
        self.0.engine.connection().map(|(server, _)| server)
    }

    /// Those that it was given, and those that the cluster has named.
    pub fn servers(&self) -> Vec<String> {
        let learned = match &*self.0.engine.link.borrow() {
            Link::Up { servers, .. } => servers.clone(),
            Link::Down(_) => Vec::new(),
        };
        crate::dial::candidates(&self.0.servers.borrow(), &learned)
    }

    /// A session that works goes on.
    pub fn set_servers(&self, servers: Vec<String>) {
        self.0.servers.send_replace(servers);
    }

    /// Looks again, in the background, for plugins that make volumes or provide secrets.
    pub fn find_plugins(&self) {
        tokio::spawn(volumes::advertise_plugins(self.0.engine.clone()));
        tokio::spawn(secrets::advertise_plugins(self.0.engine.clone()));
    }

    /// Tells the servers whether this agent's API now speaks HTTPS.
    pub fn set_https(&self, https: bool) {
        let change = |info: &mut Arc<NodeInfo>| {
            std::mem::replace(&mut Arc::make_mut(info).https, https) != https
        };
        self.0.engine.info.send_if_modified(change);
    }

    /// Puts `new` in the place of `old` among its servers. Returns those that it did not have.
    pub fn swap_servers(&self, old: &[String], mut new: Vec<String>) -> Vec<String> {
        self.0.servers.send_modify(|all| {
            all.retain(|server| !old.contains(server));
            new.retain(|server| !all.contains(server));
            all.extend(new.clone());
        });
        new
    }

    /// A stream for HTTP/1.1 requests to a server's API. Waits a few seconds for a connection.
    pub async fn open_api(&self) -> Result<Stream, Error> {
        self.0.engine.open(Purpose::Api).await
    }

    /// For what any server can answer, also while there is no leader and so no session.
    pub async fn open_any_api(&self) -> Result<Stream, Error> {
        if self.server().is_err()
            && let Some(stream) = crate::dial::any_api(self.servers(), &self.0.security).await
        {
            return Ok(stream);
        }
        self.open_api().await
    }

    /// Also one that has ended, as long as it has its files.
    pub fn has_allocation(&self, id: AllocId) -> bool {
        self.0.engine.look(|machine| machine.view(id).is_ok())
    }

    pub fn namespace_of(&self, id: AllocId) -> Result<herder_model::Namespace, Error> {
        Ok(self
            .0
            .engine
            .look(|machine| machine.view(id).map(|it| it.row().job.namespace.clone()))?)
    }

    /// Whether the task is kept from the node's own files.
    pub fn is_isolated(&self, id: AllocId, task: &TaskName) -> Result<bool, Error> {
        use herder_model::driver::DriverKind::{Docker, Exec, Java, Podman};
        let isolates = |driver: &str| matches!(driver.parse(), Ok(Docker | Exec | Java | Podman));
        Ok(self.0.engine.look(|machine| {
            let tasks = &machine.view(id)?.group().tasks;
            Ok::<_, Refusal>(tasks.iter().all(|it| it.name != *task || isolates(&it.driver)))
        })?)
    }

    /// The command of one of a task's `action` blocks.
    pub fn action(&self, id: AllocId, task: &TaskName, name: &str) -> Result<Vec<String>, Error> {
        let found = self.0.engine.look(|machine| {
            let actions = machine.view(id)?.group().task(task).map(|task| &task.actions);
            Ok::<_, Refusal>(actions.into_iter().flatten().find(|it| it.name == name).cloned())
        })?;
        let missing = || Error::NoSuchAction { task: task.to_string(), name: name.to_owned() };
        let action = found.ok_or_else(missing)?;
        Ok([action.command].into_iter().chain(action.args).collect())
    }

    pub fn allocation_count(&self) -> usize {
        self.0.engine.look(|machine| machine.allocations().count())
    }

    /// Returns once the restart has begun. No `task` means all that have not finished.
    pub async fn restart(
        &self,
        alloc: AllocId,
        task: Option<TaskName>,
        finished_too: bool,
    ) -> Result<(), Error> {
        self.0.engine.ask(Request::Restart { alloc, task, finished_too }).await
    }

    /// No `task` means all that run.
    pub async fn signal(
        &self,
        alloc: AllocId,
        task: Option<TaskName>,
        signal: String,
    ) -> Result<(), Error> {
        self.0.engine.ask(Request::Signal { alloc, task, signal }).await
    }

    /// Removes the files of one finished allocation, or of all, and returns when they are gone.
    pub async fn collect(&self, only: Option<AllocId>) -> Result<(), Error> {
        self.0.engine.ask(Request::Collect(only)).await?;
        let going = self.0.engine.look(|machine| {
            let chosen = machine.allocations().filter(|&id| only.is_none_or(|only| only == id));
            chosen
                .filter(|&id| machine.view(id).is_ok_and(|view| view.is_going()))
                .collect::<Vec<_>>()
        });
        let gone = self.0.engine.until(|machine| going.iter().all(|&id| machine.view(id).is_err()));
        timeout(COLLECT_PATIENCE, gone).await.map_err(|_| Error::TimedOut("removing the files"))
    }

    /// Runs a command in a task, and returns its exit code after the last of its output.
    pub async fn exec(&self, alloc: AllocId, task: TaskName, exec: Exec) -> Result<i32, Error> {
        if self.0.engine.client.disable_remote_exec {
            return Err(Error::ExecDisabled);
        }
        let runs = self.0.engine.look(|machine| machine.view(alloc)?.runs(Some(&task)))?;
        let run = runs.first().ok_or(Refusal::TaskNotRunning(task))?;
        Ok(self.0.engine.driver(run.driver)?.exec(&run.id, exec).await?)
    }

    /// With `stop_tasks`, every task is stopped and its files are removed. Without, they go on
    /// running for the next agent to take back.
    pub async fn shutdown(&self, stop_tasks: bool) {
        let Parts { engine, background, .. } = &*self.0;
        if stop_tasks {
            engine.feed(Event::Abandon);
            // A group stops in up to three rounds.
            let patience = (engine.client.max_kill_timeout * 3).to_std() + ABANDON_PATIENCE;
            let emptied = engine.until(|machine| machine.allocations().next().is_none());
            if timeout(patience, emptied).await.is_err() {
                let left: Vec<_> = engine.look(|machine| machine.allocations().collect());
                tracing::warn!(?left, "some allocations could not be stopped and removed");
            }
        }
        background.lock().abort_all();
        if stop_tasks {
            consul::withdraw(engine).await;
        }
        match timeout(CLOSE_PATIENCE, engine.close()).await {
            Ok(Ok(())) => {}
            Ok(Err(cause)) => tracing::error!(cause, "cannot write the node's last state"),
            Err(_) => tracing::error!("the node's last state was not written in time"),
        }
        let ending = engine.drivers.iter().map(|(_, driver)| driver.shutdown());
        if timeout(CLOSE_PATIENCE, join_all(ending)).await.is_err() {
            tracing::warn!("a driver did not shut down in time");
        }
    }
}

impl Engine {
    fn connection(&self) -> Result<(String, herder_transport::Connection), Error> {
        match self.link.borrow().clone() {
            Link::Up { server, connection, .. } => Ok((server, connection)),
            Link::Down(why) => Err(Error::NoServer(why)),
        }
    }

    /// Waits a few seconds for one.
    pub async fn await_connection(&self) -> Result<(String, herder_transport::Connection), Error> {
        let mut link = self.link.clone();
        let _ = timeout(LINK_PATIENCE, link.wait_for(|link| matches!(link, Link::Up { .. }))).await;
        self.connection()
    }

    pub async fn open(&self, purpose: Purpose) -> Result<Stream, Error> {
        let (server, connection) = self.await_connection().await?;
        let opened = connection.open(&purpose.to_string()).await;
        opened.map_err(|error| Error::NoServer(format!("server {server}: {error}")))
    }
}

fn driver_settings(client: &Client, info: &NodeInfo) -> herder_drivers::Settings {
    herder_drivers::Settings {
        node_id: info.id,
        state_dir: client.state_dir.join("drivers"),
        chroot_env: client.chroot_env.iter().map(|(from, to)| (from.into(), to.into())).collect(),
        cgroup_parent: client.cgroup_parent.clone(),
        mhz_per_core: info.mhz_per_core(),
    }
}

/// A variable that is not UTF-8 is not passed on, nor is the socket on which systemd hears the agent.
fn host_env() -> BTreeMap<String, String> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter(|(name, _)| name != "NOTIFY_SOCKET").filter_map(text).collect()
}
