//! The `config` block of a `docker` task. Empty text and zero mean "not set".

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::Duration;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerConfig {
    pub image: String,
    pub image_pull_timeout: Option<Duration>,
    pub force_pull: bool,
    /// An archive in the task's `local` folder that holds the image.
    pub load: String,
    pub auth: Option<RegistryAuth>,
    pub auth_soft_fail: bool,

    pub entrypoint: Option<Vec<String>>,
    pub command: String,
    pub args: Vec<String>,
    pub work_dir: String,
    pub init: bool,
    pub interactive: bool,
    pub tty: bool,
    pub labels: BTreeMap<String, String>,
    pub logging: Logging,
    pub healthchecks: Healthchecks,

    pub network_mode: String,
    pub network_aliases: Vec<String>,
    pub ports: Vec<String>,
    pub port_map: BTreeMap<String, u16>,
    pub hostname: String,
    pub extra_hosts: Vec<String>,
    pub dns_servers: Vec<String>,
    pub dns_search_domains: Vec<String>,
    pub dns_options: Vec<String>,
    pub ipv4_address: String,
    pub ipv6_address: String,
    pub mac_address: String,
    pub advertise_ipv6_address: bool,

    pub volumes: Vec<String>,
    pub volume_driver: String,
    pub mount: Vec<DockerMount>,
    /// The older spelling of `mount`.
    pub mounts: Vec<DockerMount>,
    pub devices: Vec<Device>,
    pub readonly_rootfs: bool,
    pub storage_opt: BTreeMap<String, String>,

    pub cpu_hard_limit: bool,
    /// In microseconds.
    pub cpu_cfs_period: u32,
    pub cpuset_cpus: String,
    /// In MB.
    pub memory_hard_limit: u32,
    pub oom_score_adj: i32,
    pub pids_limit: i64,
    /// In bytes.
    pub shm_size: i64,
    pub ulimit: BTreeMap<String, String>,
    pub sysctl: BTreeMap<String, String>,

    pub privileged: bool,
    pub cap_add: Vec<String>,
    pub cap_drop: Vec<String>,
    pub group_add: Vec<String>,
    pub security_opt: Vec<String>,
    pub runtime: String,
    pub isolation: String,
    pub ipc_mode: String,
    pub pid_mode: String,
    pub uts_mode: String,
    pub userns_mode: String,
    pub cgroupns: String,
}

impl DockerConfig {
    pub fn pull_timeout(&self, of_node: Option<Duration>) -> Duration {
        self.image_pull_timeout.or(of_node).unwrap_or(Duration::from_mins(5))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegistryAuth {
    pub username: String,
    pub password: Password,
    pub email: String,
    pub server_address: String,
}

/// Text that debug output leaves out.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Logging {
    #[serde(rename = "type")]
    pub kind: String,
    /// Another name for `type`.
    pub driver: String,
    pub config: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Healthchecks {
    pub disable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    pub host_path: String,
    pub container_path: String,
    pub cgroup_permissions: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerMount {
    #[serde(rename = "type")]
    pub kind: MountKind,
    pub source: String,
    pub target: String,
    pub readonly: bool,
    pub bind_options: BindOptions,
    pub volume_options: VolumeOptions,
    pub tmpfs_options: TmpfsOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MountKind {
    #[default]
    Volume,
    Bind,
    Tmpfs,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BindOptions {
    pub propagation: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VolumeOptions {
    pub no_copy: bool,
    pub labels: BTreeMap<String, String>,
    pub driver_config: VolumeDriver,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VolumeDriver {
    pub name: String,
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TmpfsOptions {
    /// In bytes.
    pub size: i64,
    pub mode: u32,
}
