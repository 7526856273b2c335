//! `raw_exec`, `exec` and `java`. The keeper runs their tasks, and its records are their only state.

mod flavour;
mod java;
mod keeper;
mod session;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use herder_linux::cgroup::Cgroup;
use herder_linux::keeper::Request;
use herder_linux::task::{RunFolder, Spec, Tree, run_key};
use herder_linux::{Signal, User, boot_id, is_root, now};
use herder_model::driver::TaskConfig;

pub use self::flavour::Flavour;
pub use self::keeper::Keeper;
use crate::error::blocking;
use crate::{
    Driver, DriverKind, Error, Exec, Fingerprint, Found, Keep, Launch, OnProgress, Result, RunExit,
    RunId, Running, Settings, Stats,
};

pub struct ProcessDriver {
    flavour: Flavour,
    keeper: Arc<Keeper>,
    /// The cgroup that all of a machine's agents share, and how this node's names in it begin.
    parent: Option<Cgroup>,
    prefix: String,
    /// The parent is herder's own, and not one that the operator has named.
    owns_parent: bool,
    /// The parent as this driver uses it, once it has been made.
    ready: OnceLock<Option<Cgroup>>,
}

impl ProcessDriver {
    pub fn new(flavour: Flavour, keeper: Arc<Keeper>, settings: &Settings) -> Self {
        let name = settings.cgroup_parent.as_deref().filter(|name| !name.is_empty());
        let root = Cgroup::root().ok().flatten();
        Self {
            flavour,
            keeper,
            parent: root.map(|root| root.child(name.unwrap_or("herder.slice"))),
            prefix: format!("{}.", settings.node_id),
            owns_parent: name.is_none(),
            ready: OnceLock::new(),
        }
    }

    fn kind(&self) -> DriverKind {
        match self.flavour {
            Flavour::Raw(_) => DriverKind::RawExec,
            Flavour::Isolated(_) => DriverKind::Exec,
            Flavour::Java(..) => DriverKind::Java,
        }
    }

    fn set_up(&self) -> std::io::Result<Option<&Cgroup>> {
        if let Some(ready) = self.ready.get() {
            return Ok(ready.as_ref());
        }
        let ready = self.flavour.set_up(self.parent.as_ref())?;
        if let Some(Err(error)) = ready.as_ref().filter(|_| self.owns_parent).map(Cgroup::give_way)
        {
            tracing::warn!("tasks may take processor time from the agent: {error}");
        }
        if let Some(Err(error)) = ready.as_ref().map(|it| it.share_processes(self.owns_parent)) {
            tracing::warn!("a task that forks without end may starve the agent: {error}");
        }
        Ok(self.ready.get_or_init(|| ready).as_ref())
    }

    fn folder(&self, id: &RunId) -> RunFolder {
        RunFolder::of(self.keeper.runs(), id)
    }

    async fn spec(&self, launch: &Launch) -> Result<Spec> {
        let kind = self.kind();
        let refuse = |why: &str| Error::Permanent(format!("the {kind} driver {why}"));
        let parent = self.set_up().map_err(|why| refuse(&format!("is not available: {why}")))?;
        let as_exec;
        let (command, args, isolation) = match (&self.flavour, &launch.config) {
            (Flavour::Raw(_), _) if let Some(mount) = launch.mounts.first() => {
                let place = mount.task_path.display();
                return Err(refuse(&format!(
                    "cannot give the volume_mount at {place}; use exec or docker"
                )));
            }
            (Flavour::Raw(_), TaskConfig::RawExec(config)) => (&config.command, &config.args, None),
            (Flavour::Isolated(isolator), TaskConfig::Exec(config)) => {
                (&config.command, &config.args, Some(isolator.isolation(launch, config)?))
            }
            (Flavour::Java(isolator, _), TaskConfig::Java(config)) => {
                let isolation;
                (as_exec, isolation) = isolator.for_java(launch, config)?;
                (&as_exec.command, &as_exec.args, Some(isolation))
            }
            _ => return Err(refuse("was given another driver's config")),
        };
        let user = match launch.user().or(isolation.as_ref().map(|_| "nobody")) {
            Some(name) => look_up(name.to_owned()).await?,
            None => None,
        };
        let denied = self.flavour.denied_ids();
        if !denied.is_empty() {
            // A task that names no user has the agent's, which is often root.
            let User { uid, gid, groups } = user.clone().map_or_else(User::current, Ok)?;
            if let Some(why) = denied.objection(uid, [gid].into_iter().chain(groups)) {
                return Err(refuse(&why));
            }
        }
        let mut env = launch.env.clone();
        if let (Flavour::Raw(plugin), TaskConfig::RawExec(config)) = (&self.flavour, &launch.config)
        {
            env.retain(|name, _| !plugin.withholds(config, name));
        }
        let limits = isolation.as_ref().map(|isolation| &isolation.limits);
        let name = format!("{}{}", self.prefix, run_key(&launch.id));
        let cgroup = parent.and_then(|parent| parent.child(&name).trimmed_for(limits));
        Ok(Spec {
            open_files: herder_linux::OpenFiles::at_start(),
            id: launch.id.clone(),
            boot: boot_id()?,
            command: command.clone(),
            args: args.clone(),
            env,
            folder: launch.folders.task.clone(),
            work_dir: launch.config.work_dir().map(Into::into),
            least_oom_score: launch.config.least_oom_score(),
            user,
            logs: launch.log_settings(),
            tree: cgroup.map_or_else(Tree::with_new_mark, Tree::Cgroup),
            isolation,
            network: launch.network.as_ref().map(|network| network.namespace.clone()),
        })
    }

    /// Returns whether the task was there to receive it.
    fn send(&self, id: &RunId, signal: Signal) -> Result<bool> {
        Ok(self.folder(id).leader()?.map_or(Ok(false), |leader| leader.signal(signal))?)
    }

    /// A run's folder is made before its cgroup and removed after it, so one without is a stray.
    async fn sweep_cgroups(&self) -> Result<()> {
        let Some(parent) = self.parent.clone().filter(|_| is_root()) else { return Ok(()) };
        let (prefix, runs) = (self.prefix.clone(), self.keeper.runs().to_owned());
        blocking(move || {
            for name in parent.children() {
                if name.strip_prefix(&prefix).is_some_and(|key| !runs.join(key).exists()) {
                    let stray = parent.child(&name);
                    // If it had members, the next sweep finds it empty.
                    if !stray.kill() {
                        stray.remove()?;
                    }
                }
            }
            Ok(())
        })
        .await
    }
}

/// `None` if the task is to stay the agent's user.
async fn look_up(name: String) -> Result<Option<User>> {
    blocking(move || match User::look_up(&name) {
        Ok(user) if is_root() => Ok(Some(user)),
        Ok(user) if user.is_current() => Ok(None),
        Ok(_) => Err(Error::Permanent(format!("only root can run a task as user {name:?}"))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(Error::Permanent(error.to_string()))
        }
        Err(error) => Err(error.into()),
    })
    .await
}

#[async_trait]
impl Driver for ProcessDriver {
    async fn fingerprint(&self) -> Fingerprint {
        let mut found = Fingerprint::healthy(self.kind());
        match (self.set_up(), &self.flavour) {
            (Err(why), _) => return Fingerprint::absent(why),
            (Ok(_), Flavour::Java(_, jvm)) => match jvm.facts().await {
                Ok(facts) => found.attributes.extend(facts),
                Err(why) => return Fingerprint::absent(why),
            },
            (Ok(_), Flavour::Raw(_) | Flavour::Isolated(_)) => {}
        }
        found
    }

    async fn prepare(&self, _: &Launch, _: OnProgress<'_>) -> Result<()> {
        Ok(())
    }

    async fn start(&self, launch: &Launch) -> Result<Running> {
        let spec = self.spec(launch).await?;
        match self.keeper.ask(&Request::Start(Box::new(spec))).await? {
            Found::Running(running) => Ok(running),
            Found::Exited(exit) => Ok(Running { since: exit.at, address: None }),
            Found::Gone => Err(Error::NotRunning),
        }
    }

    async fn find(&self, id: &RunId) -> Result<Found> {
        self.keeper.ask(&Request::Find(id.clone())).await
    }

    async fn wait(&self, id: &RunId) -> Result<RunExit> {
        match self.keeper.ask(&Request::Wait(id.clone())).await? {
            Found::Exited(exit) => Ok(exit),
            Found::Running(_) | Found::Gone => Ok(RunExit::unknown("the process is gone", now())),
        }
    }

    async fn signal(&self, id: &RunId, signal: &str) -> Result<()> {
        if self.send(id, signal.parse()?)? { Ok(()) } else { Err(Error::NotRunning) }
    }

    async fn ask_to_stop(&self, id: &RunId, kill_signal: Option<&str>) -> Result<()> {
        let named = kill_signal.filter(|name| !name.is_empty());
        self.send(id, named.map_or(Ok(Signal::INT), str::parse)?).map(drop)
    }

    async fn kill(&self, id: &RunId) -> Result<()> {
        // Directly, in case the keeper is stuck; and through it, in case a start is under way.
        let folder = self.folder(id);
        let direct = blocking(move || Ok(folder.spec()?.map(|spec| spec.tree.kill()))).await;
        self.keeper.ask(&Request::Kill(id.clone())).await.map(drop).or(direct.map(drop))
    }

    async fn destroy(&self, id: &RunId) -> Result<()> {
        let folder = self.folder(id);
        if folder.exit()?.is_none() {
            self.kill(id).await?;
            // A start that fails now leaves nothing, which is as good.
            if self.wait(id).await.is_err() && folder.path().exists() {
                self.wait(id).await?;
            }
        }
        blocking(move || Ok(folder.remove()?)).await
    }

    async fn stats(&self, id: &RunId) -> Result<Stats> {
        let folder = self.folder(id);
        blocking(move || {
            let (spec, _) = folder.spec()?.zip(folder.leader()?).ok_or(Error::NotRunning)?;
            Ok(spec.tree.usage())
        })
        .await
    }

    async fn exec(&self, id: &RunId, exec: Exec) -> Result<i32> {
        let folder = self.folder(id);
        folder.leader()?.ok_or(Error::NotRunning)?;
        Ok(session::run(&folder, exec).await?)
    }

    async fn sweep(&self, keep: Keep<'_>) -> Result<()> {
        // To the keeper its runs are like those of `exec`, which sweeps both.
        if self.kind() == DriverKind::Java {
            return Ok(());
        }
        let (runs, isolated) = (self.keeper.runs().to_owned(), self.kind() == DriverKind::Exec);
        let own: Vec<RunId> = blocking(move || {
            let specs = RunFolder::all(&runs)?.into_iter().filter_map(|run| run.spec().ok()?);
            Ok(specs.filter(|spec| spec.isolation.is_some() == isolated).map(|s| s.id).collect())
        })
        .await?;
        let strays: Vec<_> = own.into_iter().filter(|id| !keep(id)).collect();
        // All are killed before any is waited for, since one may be slow to die.
        for id in &strays {
            self.kill(id).await?;
        }
        self.sweep_cgroups().await?;
        for id in &strays {
            self.destroy(id).await?;
        }
        Ok(())
    }

    async fn shutdown(&self) {
        self.keeper.leave().await;
    }
}
