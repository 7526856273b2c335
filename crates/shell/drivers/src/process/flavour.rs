//! Where `raw_exec`, `exec` and `java` differ: in what they need of the machine and ask of the keeper.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use herder_linux::capability::Capabilities;
use herder_linux::cgroup::Cgroup;
use herder_linux::task::{Bind, Isolation};
use herder_linux::{Context, is_root};
use herder_model::driver::{
    DeniedIds, ExecConfig, ExecPlugin, JavaConfig, NamespaceMode, RawExecPlugin,
};
use herder_model::job::Propagation;

use super::java::{self, Jvm};
use crate::{Error, Launch, Mount, Result, Settings};

const USUAL_CHROOT: [&str; 9] = [
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/run/resolvconf",
    "/run/systemd/resolve",
    "/sbin",
    "/usr",
];

pub enum Flavour {
    Raw(RawExecPlugin),
    Isolated(Isolator),
    Java(Isolator, Jvm),
}

pub struct Isolator {
    plugin: ExecPlugin,
    allowed: Capabilities,
    chroot_env: BTreeMap<PathBuf, PathBuf>,
}

impl Flavour {
    pub fn isolated(plugin: &ExecPlugin, settings: &Settings) -> Result<Self> {
        Isolator::new("exec", plugin, settings).map(Self::Isolated)
    }

    pub fn java(plugin: &ExecPlugin, settings: &Settings) -> Result<Self> {
        Ok(Self::Java(Isolator::new("java", plugin, settings)?, Jvm::new(&settings.state_dir)))
    }

    pub fn denied_ids(&self) -> DeniedIds<'_> {
        match self {
            Self::Raw(plugin) => {
                DeniedIds { uids: &plugin.denied_host_uids, gids: &plugin.denied_host_gids }
            }
            Self::Isolated(Isolator { plugin, .. }) | Self::Java(Isolator { plugin, .. }, _) => {
                DeniedIds { uids: &plugin.denied_host_uids, gids: &plugin.denied_host_gids }
            }
        }
    }

    /// Readies the cgroup under which tasks get theirs, or says why the driver cannot work.
    pub fn set_up(&self, parent: Option<&Cgroup>) -> io::Result<Option<Cgroup>> {
        match self {
            Self::Raw(plugin) if !plugin.enabled => Err(io::Error::other("disabled")),
            Self::Raw(plugin) if plugin.no_cgroups || !is_root() => Ok(None),
            Self::Raw(_) => {
                let tracking = parent.and_then(|parent| parent.trimmed_for(None));
                Ok(tracking.filter(|parent| parent.create().is_ok()))
            }
            Self::Isolated(_) | Self::Java(..) if !is_root() => {
                Err(io::Error::other("the agent must run as root"))
            }
            Self::Isolated(_) | Self::Java(..) => {
                let parent = parent.ok_or_else(|| io::Error::other("no cgroups are mounted"))?;
                parent.create_for_limits().context("cgroups cannot limit tasks")?;
                Ok(Some(parent.clone()))
            }
        }
    }
}

impl Isolator {
    fn new(name: &str, plugin: &ExecPlugin, settings: &Settings) -> Result<Self> {
        let allowed = Capabilities::parse(&plugin.allow_caps)
            .map_err(|error| Error::Permanent(format!("plugin {name:?}: allow_caps: {error}")))?;
        let mut chroot_env = settings.chroot_env.clone();
        if chroot_env.is_empty() {
            chroot_env.extend(USUAL_CHROOT.map(|path| (path.into(), path.into())));
        }
        Ok(Self { plugin: plugin.clone(), allowed, chroot_env })
    }

    /// A `java` task is an `exec` task that runs the node's JVM, and sees it wherever it lies.
    pub fn for_java(
        &self,
        launch: &Launch,
        config: &JavaConfig,
    ) -> Result<(ExecConfig, Isolation)> {
        let program = Jvm::program()?;
        let config = ExecConfig {
            command: program.to_string_lossy().into_owned(),
            args: java::arguments(config),
            work_dir: config.work_dir.clone(),
            pid_mode: config.pid_mode,
            ipc_mode: config.ipc_mode,
            cap_add: config.cap_add.clone(),
            cap_drop: config.cap_drop.clone(),
        };
        let mut isolation = self.isolation(launch, &config)?;
        let is_seen = self.chroot_env.values().any(|target| program.starts_with(target));
        let home = Jvm::home(&program).filter(|_| !is_seen);
        isolation.binds.extend(home.map(|home| system_bind(home, home)));
        Ok((config, isolation))
    }

    pub fn isolation(&self, launch: &Launch, config: &ExecConfig) -> Result<Isolation> {
        let added = Capabilities::parse(&config.cap_add)?;
        let dropped = Capabilities::parse(&config.cap_drop)?;
        let private = |mode: Option<_>, default| mode.unwrap_or(default) == NamespaceMode::Private;

        let present = self.chroot_env.iter().filter(|(source, _)| source.exists());
        let system = present.map(|(source, target)| system_bind(source, target));
        let shared = Bind {
            source: launch.folders.shared(),
            target: "/alloc".into(),
            read_only: false,
            propagation: Propagation::HostToTask,
            system: false,
        };
        // A task that keeps the host's name keeps its list of hosts too.
        let named = launch.network.as_ref().filter(|network| network.hostname.is_some());
        let names = [
            (named.map(|network| &network.hosts_file), "/etc/hosts"),
            (launch.resolv_conf.as_ref(), "/etc/resolv.conf"),
        ];
        let names = names.into_iter().filter_map(|(source, target)| {
            Some(Bind {
                source: source?.clone(),
                target: target.into(),
                read_only: true,
                propagation: Propagation::Private,
                system: false,
            })
        });
        check_nesting(&launch.mounts)?;
        let volumes = launch.mounts.iter().map(|mount| Bind {
            source: mount.host_path.clone(),
            target: mount.task_path.clone(),
            read_only: mount.read_only,
            propagation: mount.propagation,
            system: false,
        });
        Ok(Isolation {
            limits: launch.resources.limits(),
            binds: system.chain([shared]).chain(names).chain(volumes).collect(),
            private_pids: private(config.pid_mode, self.plugin.default_pid_mode),
            private_ipc: private(config.ipc_mode, self.plugin.default_ipc_mode),
            pivot_root: !self.plugin.no_pivot_root,
            hostname: named.and_then(|network| network.hostname.clone()),
            capabilities: Capabilities::grant(self.allowed, added, dropped)?,
            added_capabilities: added,
        })
    }
}

fn system_bind(source: &Path, target: &Path) -> Bind {
    Bind {
        source: source.to_owned(),
        target: target.to_owned(),
        read_only: true,
        propagation: Propagation::HostToTask,
        system: true,
    }
}

/// A mount inside a bidirectional one would appear on the host, and stay there.
fn check_nesting(mounts: &[Mount]) -> Result<()> {
    let place = |mount: &Mount| Path::new("/").join(&mount.task_path);
    for outer in mounts.iter().filter(|mount| mount.propagation == Propagation::Bidirectional) {
        if mounts.iter().filter(|mount| place(mount).starts_with(place(outer))).count() > 1 {
            return Err(Error::Permanent(format!(
                "the volume_mount at {} is bidirectional, so no other can lie inside it",
                outer.task_path.display()
            )));
        }
    }
    Ok(())
}
