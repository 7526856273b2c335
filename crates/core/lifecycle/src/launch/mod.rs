//! A task's settings as they are on this node.

mod environment;
mod files;
mod interpolate;
mod network;
mod secret;

use std::collections::BTreeMap;
use std::fmt;

use herder_model::driver::{self, DriverKind, RunId, TaskConfig};
use herder_model::job::{Logs, Resources};
use herder_model::{AssignedPort, GroupName, JobKey};

pub use self::environment::Private;
pub use self::files::{Digest, Download, Page, Payload, Place, Render, Rendered, TokenFile, Tried};
pub use self::interpolate::Variables;
pub use self::network::{Mount, Network};
pub use self::secret::{SecretItems, SecretRequest};
use crate::Settings;
use crate::context::{Context, Scope};
use crate::task::Task;

/// All that a driver needs for one attempt of a task.
#[derive(Clone)]
pub struct Plan {
    pub driver: DriverKind,
    pub run: RunId,
    pub job: JobKey,
    pub job_name: String,
    pub group: GroupName,
    pub config: TaskConfig,
    pub env: BTreeMap<String, String>,
    pub user: Option<String>,
    /// As granted: reserved cores count in `cpu` and the secrets folder in the memory, and
    /// `memory_max_mb` is 0 unless it applies.
    pub resources: Resources,
    pub cores: Vec<u16>,
    pub mounts: Vec<Mount>,
    pub network: Option<Network>,
    /// The group's, and the task's own.
    pub ports: Vec<AssignedPort>,
    pub logs: Logs,
}

/// Leaves out the settings, which may hold secrets.
impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.driver, self.run)
    }
}

impl Plan {
    pub(crate) fn new(cx: &Context, scope: Scope<'_>, state: &Task) -> Result<Self, String> {
        let Scope { alloc, job, task, .. } = scope;
        let driver = task.driver.parse::<DriverKind>().map_err(|unknown| unknown.to_string())?;
        check(&cx.settings, scope)?;
        let mut variables = Variables::with_private(cx, scope, state.private(scope), state.env());
        let config = variables.in_config(&task.config);
        let config = driver::decode(driver, &config).map_err(|invalid| invalid.to_string())?;
        if let Some(container) = config.container() {
            for (label, port) in &container.port_map {
                variables.set(&format!("NOMAD_PORT_{label}"), port);
            }
        }
        let own = |port: &&AssignedPort| port.task.as_ref().is_none_or(|name| *name == task.name);
        Ok(Self {
            driver,
            run: RunId { alloc: alloc.id, task: task.name.clone(), attempt: state.attempt() },
            job: alloc.job.clone(),
            job_name: job.name.clone(),
            group: alloc.group.clone(),
            config,
            mounts: network::mounts(&cx.node, scope, &variables)?,
            network: Network::of(cx, scope),
            env: variables.env,
            user: Some(task.user.clone()).filter(|user| !user.is_empty()),
            resources: granted(scope),
            cores: alloc.extras.cores_of(&task.name).collect(),
            ports: alloc.ports.iter().filter(own).cloned().collect(),
            logs: task.logs.clone(),
        })
    }
}

fn granted(Scope { alloc, group, task, .. }: Scope<'_>) -> Resources {
    Resources {
        cpu: alloc.cpu_of(group, task).try_into().unwrap_or(u32::MAX),
        memory_mb: task.resources.total_memory_mb(),
        memory_max_mb: match alloc.extras.oversubscribed {
            true => task.resources.total_memory_max_mb(),
            false => 0.into(),
        },
        ..task.resources.clone()
    }
}

fn check(settings: &Settings, Scope { task, .. }: Scope<'_>) -> Result<(), String> {
    let (client, user, driver) = (&settings.client, &task.user, &task.driver);
    if client.user_checked_drivers.contains(driver) && client.user_denylist.contains(user) {
        return Err(format!(
            "running as user {user:?} is disallowed for the {driver} driver; choose another \
             `user`, or change the node's \"user.denylist\" option"
        ));
    }
    Ok(())
}
