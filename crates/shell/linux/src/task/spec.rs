//! How to start a task.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use herder_model::driver::RunId;
use herder_model::job::Propagation;
use serde::{Deserialize, Serialize};

use super::Tree;
use crate::capability::Capabilities;
use crate::cgroup::Limits;
use crate::{LogSettings, OpenFiles, User};

/// Not `Debug`, since the environment holds secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub id: RunId,
    /// The boot in which the run was started.
    pub boot: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The task's working folder, and the root of an isolated one.
    pub folder: PathBuf,
    /// Where it starts instead, as the task sees it.
    #[serde(default)]
    pub work_dir: Option<PathBuf>,
    #[serde(default)]
    pub least_oom_score: Option<i32>,
    /// `None` for the agent's own.
    pub user: Option<User>,
    /// `None` discards the output.
    pub logs: Option<LogSettings>,
    pub open_files: OpenFiles,
    pub tree: Tree,
    pub isolation: Option<Isolation>,
    /// Where the namespace to join is mounted; `None` for the host's network.
    pub network: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Isolation {
    pub limits: Limits,
    pub binds: Vec<Bind>,
    pub private_pids: bool,
    pub private_ipc: bool,
    pub pivot_root: bool,
    /// `None` for the host's.
    pub hostname: Option<String>,
    /// The most that any process of the task can hold.
    pub capabilities: Capabilities,
    /// Those that the job named.
    pub added_capabilities: Capabilities,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bind {
    pub source: PathBuf,
    /// Inside the task's root.
    pub target: PathBuf,
    pub read_only: bool,
    pub propagation: Propagation,
    /// A part of the host's system, over which the task's own files at `target` show.
    pub system: bool,
}

/// Why a task did not start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// Trying again would change nothing.
    pub permanent: bool,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { message: error.to_string(), permanent: false }
    }
}
