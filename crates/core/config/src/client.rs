//! The `client` block.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use herder_model::driver::Plugins;
use herder_model::{Departure, Duration, HostVolume};
use ipnet::IpNet;

use crate::{Artifacts, Networks, Templates};

#[derive(Clone, Debug)]
pub struct Client {
    /// `host:port` of each of `servers` and `server_join.retry_join`.
    pub servers: Vec<String>,
    pub state_dir: PathBuf,
    pub alloc_dir: PathBuf,
    pub node_class: String,
    pub node_pool: String,
    pub meta: BTreeMap<String, String>,
    /// As written. Those that herder acts on are also decoded into other fields.
    pub options: BTreeMap<String, String>,
    pub reserved: Reserved,
    /// `None` means the interface of the default route.
    pub network_interface: Option<String>,
    /// In Mbit/s, in place of what the interface reports.
    pub network_speed: Option<u32>,
    pub disallow_link_local: bool,
    pub host_networks: BTreeMap<String, HostNetwork>,
    /// In MHz. This and the next four stand in for what is measured.
    pub cpu_total_compute: Option<u32>,
    pub reservable_cores: Option<BTreeSet<u16>>,
    pub memory_total_mb: Option<u32>,
    pub disk_total_mb: Option<u64>,
    pub disk_free_mb: Option<u64>,
    pub dynamic_ports: RangeInclusive<u16>,
    pub max_kill_timeout: Duration,
    /// For a signal that the agent leaves on.
    pub drain_on_shutdown: Option<Departure>,
    pub disable_remote_exec: bool,
    /// From paths on the host to paths in an `exec` task. Empty means the driver's default.
    pub chroot_env: BTreeMap<String, String>,
    pub gc: ClientGc,
    pub no_host_uuid: bool,
    /// `None` means the default for the machine's version of cgroups.
    pub cgroup_parent: Option<String>,
    pub drivers: Filter,
    pub fingerprints: Filter,
    /// The agent's environment variables that tasks do not inherit.
    pub env_denylist: BTreeSet<String>,
    /// Users that tasks of the `user_checked_drivers` may not run as.
    pub user_denylist: BTreeSet<String>,
    pub user_checked_drivers: BTreeSet<String>,
    pub plugins: Plugins,
    pub host_volumes: BTreeMap<String, HostVolume>,
    /// Where dynamic host volumes are made, and where the programs are that make them.
    pub host_volumes_dir: PathBuf,
    pub host_volume_plugin_dir: PathBuf,
    /// Whether the servers forget its dynamic volumes when they forget the node.
    pub gc_volumes_on_node_gc: bool,
    /// Its folder `secrets` has the programs that provide secrets.
    pub common_plugin_dir: PathBuf,
    pub artifacts: Artifacts,
    pub templates: Templates,
    pub networks: Networks,
    /// Whether the node takes services with `provider = "nomad"`.
    pub service_discovery: bool,
}

impl Default for Client {
    fn default() -> Self {
        let set = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Self {
            servers: Vec::new(),
            state_dir: PathBuf::new(),
            alloc_dir: PathBuf::new(),
            node_class: String::new(),
            node_pool: "default".to_owned(),
            meta: BTreeMap::new(),
            options: BTreeMap::new(),
            reserved: Reserved::default(),
            network_interface: None,
            network_speed: None,
            disallow_link_local: false,
            host_networks: BTreeMap::new(),
            cpu_total_compute: None,
            reservable_cores: None,
            memory_total_mb: None,
            disk_total_mb: None,
            disk_free_mb: None,
            dynamic_ports: 20_000..=32_000,
            max_kill_timeout: Duration::from_secs(30),
            drain_on_shutdown: None,
            disable_remote_exec: false,
            chroot_env: BTreeMap::new(),
            gc: ClientGc {
                interval: Duration::from_mins(1),
                disk_usage_threshold: 80.0,
                inode_usage_threshold: 70.0,
                max_allocs: 50,
                parallel_destroys: 2,
            },
            no_host_uuid: true,
            cgroup_parent: None,
            drivers: Filter::default(),
            fingerprints: Filter::default(),
            env_denylist: set(&[
                "AWS_ACCESS_KEY_ID",
                "AWS_SECRET_ACCESS_KEY",
                "AWS_SESSION_TOKEN",
                "CONSUL_HTTP_TOKEN",
                "CONSUL_TOKEN",
                "GOOGLE_APPLICATION_CREDENTIALS",
                "NOMAD_LICENSE",
                "VAULT_TOKEN",
            ]),
            user_denylist: set(&["Administrator", "root"]),
            user_checked_drivers: set(&["exec", "java", "qemu"]),
            plugins: Plugins::default(),
            host_volumes: BTreeMap::new(),
            host_volumes_dir: PathBuf::new(),
            host_volume_plugin_dir: PathBuf::new(),
            gc_volumes_on_node_gc: false,
            common_plugin_dir: PathBuf::new(),
            artifacts: Artifacts::default(),
            templates: Templates::default(),
            networks: Networks::default(),
            service_discovery: true,
        }
    }
}

/// What is kept from tasks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reserved {
    pub cpu_mhz: u32,
    pub cores: BTreeSet<u16>,
    pub memory_mb: u32,
    pub disk_mb: u64,
    pub ports: BTreeSet<u16>,
}

/// The addresses that match both `cidr` and `interface`, where set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostNetwork {
    pub cidr: Option<IpNet>,
    pub interface: Option<String>,
    pub reserved_ports: BTreeSet<u16>,
}

/// When the directories of finished allocations are removed. Thresholds are percentages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClientGc {
    pub interval: Duration,
    pub disk_usage_threshold: f64,
    pub inode_usage_threshold: f64,
    pub max_allocs: u32,
    pub parallel_destroys: u32,
}

/// An allowlist and a denylist of names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Empty allows all.
    pub allow: BTreeSet<String>,
    pub deny: BTreeSet<String>,
}

impl Filter {
    pub fn permits(&self, name: &str) -> bool {
        (self.allow.is_empty() || self.allow.contains(name)) && !self.deny.contains(name)
    }
}
