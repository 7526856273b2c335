//! All that a driver is told about a task.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use herder_linux::LogSettings;
use herder_linux::cgroup::Limits;
use herder_model::driver::{RunId, TaskConfig};
use herder_model::job::Propagation;
use herder_model::{GroupName, JobKey};

/// Not `Debug`, since the environment holds secrets.
#[derive(Clone)]
pub struct Launch {
    pub id: RunId,
    pub names: Names,
    /// Decoded after interpolation.
    pub config: TaskConfig,
    /// The whole environment: a process inherits nothing from the agent.
    pub env: BTreeMap<String, String>,
    pub user: Option<String>,
    pub folders: Folders,
    pub resources: Resources,
    pub ports: Vec<Port>,
    pub logs: Logs,
    pub mounts: Vec<Mount>,
    /// `None` for the host's network, or whichever a Docker task's config names.
    pub network: Option<Isolation>,
    /// A file for the task to see as `/etc/resolv.conf`.
    pub resolv_conf: Option<PathBuf>,
}

pub(crate) const MB: u64 = 1 << 20;

impl Launch {
    pub(crate) fn log_settings(&self) -> Option<LogSettings> {
        (!self.logs.disabled).then(|| LogSettings {
            folder: self.folders.logs(),
            task: self.id.task.to_string(),
            max_files: self.logs.max_files,
            max_file_bytes: u64::from(self.logs.max_file_size_mb) * MB,
        })
    }

    pub(crate) fn user(&self) -> Option<&str> {
        self.user.as_deref().filter(|user| !user.is_empty())
    }
}

/// For labels.
#[derive(Clone, Debug)]
pub struct Names {
    pub job: JobKey,
    pub job_name: String,
    pub group: GroupName,
    pub node_name: String,
}

/// Absolute paths on the host. The node makes the folders.
#[derive(Clone, Debug)]
pub struct Folders {
    /// The allocation's folder, which holds `alloc` and a folder for each task.
    pub root: PathBuf,
    pub task: PathBuf,
}

impl Folders {
    pub fn new(root: &Path, task: &str) -> Self {
        Self { root: root.to_owned(), task: root.join(task) }
    }

    pub fn shared(&self) -> PathBuf {
        self.root.join("alloc")
    }

    pub fn logs(&self) -> PathBuf {
        self.shared().join("logs")
    }

    pub fn local(&self) -> PathBuf {
        self.task.join("local")
    }

    pub fn secrets(&self) -> PathBuf {
        self.task.join("secrets")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Resources {
    pub cpu_mhz: u64,
    pub memory_mb: u64,
    /// If set, this is the hard limit and `memory_mb` a soft one.
    pub memory_max_mb: Option<u64>,
    /// The cores reserved for the task; empty if it shares them all.
    pub cores: Vec<u16>,
}

impl Resources {
    /// As `memory_max_mb`, no hard limit. The kernel takes this many bytes to mean the same.
    pub const UNLIMITED: u64 = u64::MAX;

    pub(crate) fn limits(&self) -> Limits {
        let hard = self.memory_max_mb.unwrap_or(0).max(self.memory_mb);
        Limits {
            memory: hard.saturating_mul(MB),
            soft_memory: (hard > self.memory_mb).then(|| self.memory_mb.saturating_mul(MB)),
            cpu_shares: self.cpu_mhz,
            cores: self.cores.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Port {
    pub label: String,
    pub host_ip: IpAddr,
    pub host_port: u16,
    /// The port inside the task, if it is not `host_port`.
    pub to: Option<u16>,
    /// From the task's own `resources { network }`. Docker publishes these without being asked.
    pub of_task: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Logs {
    pub disabled: bool,
    pub max_files: u32,
    pub max_file_size_mb: u32,
}

/// A host path that the node has already allowed the task to see.
#[derive(Clone, Debug)]
pub struct Mount {
    pub host_path: PathBuf,
    pub task_path: PathBuf,
    pub read_only: bool,
    pub propagation: Propagation,
}

/// The network that the tasks of an allocation share.
#[derive(Clone, Debug)]
pub struct Isolation {
    /// Where its namespace is mounted.
    pub namespace: PathBuf,
    pub hostname: Option<String>,
    /// A file for the task to see as `/etc/hosts`.
    pub hosts_file: PathBuf,
}
