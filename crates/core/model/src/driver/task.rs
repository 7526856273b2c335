//! A task's `config` block.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{DockerConfig, PodmanConfig};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriverKind {
    Docker,
    Exec,
    RawExec,
    Java,
    Podman,
}

impl DriverKind {
    pub const ALL: [Self; 5] = [Self::Docker, Self::Exec, Self::Java, Self::Podman, Self::RawExec];
    /// For messages.
    pub const NAMES: &str = "docker, exec, java, podman and raw_exec";

    pub const fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Exec => "exec",
            Self::RawExec => "raw_exec",
            Self::Java => "java",
            Self::Podman => "podman",
        }
    }

    /// Whether a task's files and environment come from an image.
    pub const fn runs_images(self) -> bool {
        matches!(self, Self::Docker | Self::Podman)
    }

    /// Whether a task has its own folder as its root.
    pub const fn has_chroot(self) -> bool {
        matches!(self, Self::Exec | Self::Java)
    }
}

impl fmt::Display for DriverKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("herder has no driver named {0:?}; it has {names}", names = DriverKind::NAMES)]
pub struct UnknownDriver(String);

impl FromStr for DriverKind {
    type Err = UnknownDriver;

    fn from_str(name: &str) -> Result<Self, UnknownDriver> {
        let known = Self::ALL.into_iter().find(|kind| kind.name() == name);
        known.ok_or_else(|| UnknownDriver(name.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TaskConfig {
    Docker(Box<DockerConfig>),
    Exec(ExecConfig),
    RawExec(RawExecConfig),
    Java(JavaConfig),
    Podman(Box<PodmanConfig>),
}

impl TaskConfig {
    /// What the drivers that run images have in common.
    pub fn container(&self) -> Option<Cow<'_, DockerConfig>> {
        match self {
            Self::Docker(config) => Some(Cow::Borrowed(config)),
            Self::Podman(config) => Some(Cow::Owned(config.as_docker())),
            Self::Exec(_) | Self::RawExec(_) | Self::Java(_) => None,
        }
    }

    /// Where a process starts, if not in its task's folder.
    pub fn work_dir(&self) -> Option<&str> {
        let folder = match self {
            Self::Exec(config) => &config.work_dir,
            Self::RawExec(config) => &config.work_dir,
            Self::Java(config) => &config.work_dir,
            Self::Docker(_) | Self::Podman(_) => return None,
        };
        Some(folder.as_str()).filter(|folder| !folder.is_empty())
    }

    /// The OOM score adjustment to which a task raises its own, if it does.
    pub fn least_oom_score(&self) -> Option<i32> {
        let score = match self {
            Self::Docker(config) => config.oom_score_adj,
            Self::RawExec(config) => config.oom_score_adj,
            Self::Exec(_) | Self::Java(_) | Self::Podman(_) => 0,
        };
        (score != 0).then_some(score)
    }

    /// Whether its image comes from a file, which something else may have to fetch first.
    pub fn loads_archive(&self) -> bool {
        match self {
            Self::Docker(config) => !config.load.is_empty(),
            Self::Podman(config) => config.archive().is_some(),
            Self::Exec(_) | Self::RawExec(_) | Self::Java(_) => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawExecConfig {
    pub command: String,
    pub args: Vec<String>,
    pub work_dir: String,
    pub denied_envvars: Vec<String>,
    pub oom_score_adj: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExecConfig {
    pub command: String,
    pub args: Vec<String>,
    pub work_dir: String,
    pub pid_mode: Option<NamespaceMode>,
    pub ipc_mode: Option<NamespaceMode>,
    pub cap_add: Vec<String>,
    pub cap_drop: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JavaConfig {
    pub class: String,
    pub class_path: String,
    pub jar_path: String,
    pub jvm_options: Vec<String>,
    pub args: Vec<String>,
    pub work_dir: String,
    pub pid_mode: Option<NamespaceMode>,
    pub ipc_mode: Option<NamespaceMode>,
    pub cap_add: Vec<String>,
    pub cap_drop: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NamespaceMode {
    #[default]
    Private,
    Host,
}
