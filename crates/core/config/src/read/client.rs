//! The `client` block.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use herder_hcl::{Diagnostic, Value};
use herder_model::{Departure, Duration};

use super::{Reader, items, plugins, provision, with_port};
use crate::{Client, ClientGc, HostNetwork, Reserved};

const RPC_PORT: u16 = 4647;

pub(crate) fn client(root: &Reader, dev: bool) -> Client {
    let (block, default) = (&root.within("client"), Client::default());
    let mut client = Client {
        servers: servers(block),
        state_dir: block.directory("state_dir").unwrap_or_default(),
        alloc_dir: block.directory("alloc_dir").unwrap_or_default(),
        node_class: block.get("node_class").unwrap_or_default(),
        node_pool: block.parsed("node_pool", node_pool).unwrap_or(default.node_pool),
        meta: meta(block),
        options: block.map("options"),
        reserved: reserved(&block.within("reserved")),
        network_speed: block.get("network_speed"),
        host_networks: host_networks(&block.within("host_network")),
        cpu_total_compute: block.get("cpu_total_compute"),
        reservable_cores: block.ranges("reservable_cores"),
        memory_total_mb: block.get("memory_total_mb"),
        disk_total_mb: block.get("disk_total_mb"),
        disk_free_mb: block.get("disk_free_mb"),
        dynamic_ports: dynamic_ports(block, default.dynamic_ports),
        max_kill_timeout: block.duration("max_kill_timeout", default.max_kill_timeout),
        drain_on_shutdown: departure(root),
        disable_remote_exec: block.get("disable_remote_exec").unwrap_or_default(),
        chroot_env: block.map("chroot_env"),
        gc: gc(block, default.gc),
        no_host_uuid: block.get("no_host_uuid").unwrap_or(default.no_host_uuid),
        cgroup_parent: block.get("cgroup_parent"),
        host_volumes: provision::host_volumes(&block.within("host_volume")),
        host_volumes_dir: block.directory("host_volumes_dir").unwrap_or_default(),
        host_volume_plugin_dir: block.directory("host_volume_plugin_dir").unwrap_or_default(),
        gc_volumes_on_node_gc: block.get("gc_volumes_on_node_gc").unwrap_or_default(),
        common_plugin_dir: block.directory("common_plugin_dir").unwrap_or_default(),
        artifacts: provision::artifacts(&block.within("artifact")),
        templates: provision::templates(&block.within("template")),
        networks: provision::networks(block),
        service_discovery: block
            .get("nomad_service_discovery")
            .unwrap_or(default.service_discovery),
        ..default
    };
    client.plugins.raw_exec.enabled = dev;
    apply_options(&block.within("options"), &mut client);
    plugins::apply_blocks(root, &mut client);
    client
}

fn servers(block: &Reader) -> Vec<String> {
    let join = block.within("server_join");
    if !join.servers("start_join").is_empty() {
        join.error("start_join", "only servers take this; use `retry_join`");
    }
    let mut seen = BTreeSet::new();
    let all = [block.servers("servers"), join.servers("retry_join")].concat();
    let with_port = all.iter().filter_map(|address| with_port(address, RPC_PORT).ok());
    with_port.filter(|address| seen.insert(address.clone())).collect()
}

fn departure(root: &Reader) -> Option<Departure> {
    const KEY: &str = "drain_on_shutdown";
    let client = root.within("client");
    let block = client.names().any(|name| name == KEY).then(|| client.within(KEY))?;
    if ["leave_on_terminate", "leave_on_interrupt"].iter().all(|key| root.get(key) != Some(true)) {
        client.warn(KEY, "it has no effect without `leave_on_terminate` or `leave_on_interrupt`");
    }
    let deadline = block.duration("deadline", Duration::from_mins(60));
    Some(Departure {
        within: if block.get("force") == Some(true) { Duration::ZERO } else { deadline },
        ignore_system_jobs: block.get("ignore_system_jobs").unwrap_or_default(),
    })
}

fn node_pool(name: &str) -> Result<String, String> {
    if name == "all" {
        return Err("\"all\" stands for every pool, so no node can be in it".to_owned());
    }
    let valid =
        name.len() <= 128 && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    valid
        .then(|| name.to_owned())
        .ok_or_else(|| "use up to 128 letters, digits, `-` and `_`".to_owned())
}

fn meta(block: &Reader) -> BTreeMap<String, String> {
    let meta = block.map("meta");
    for key in meta.keys().filter(|key| key.split('.').any(str::is_empty)) {
        block.within("meta").error(key, "a key must have text before and after each dot");
    }
    meta
}

fn reserved(block: &Reader) -> Reserved {
    Reserved {
        cpu_mhz: block.get("cpu").unwrap_or_default(),
        cores: block.ranges("cores").unwrap_or_default(),
        memory_mb: block.get("memory").unwrap_or_default(),
        disk_mb: block.get("disk").unwrap_or_default(),
        ports: block.ranges("reserved_ports").unwrap_or_default(),
    }
}

/// Interfaces are named later, since they may be templates.
fn host_networks(blocks: &Reader) -> BTreeMap<String, HostNetwork> {
    let network = |name: &str| {
        let block = blocks.within(name);
        let cidr = block.parsed("cidr", |text| {
            text.parse().map_err(|_| format!("{text:?} is not a prefix such as \"10.0.0.0/16\""))
        });
        let reserved_ports = block.ranges("reserved_ports").unwrap_or_default();
        (name.to_owned(), HostNetwork { cidr, interface: None, reserved_ports })
    };
    blocks.names().map(network).collect()
}

fn dynamic_ports(block: &Reader, default: RangeInclusive<u16>) -> RangeInclusive<u16> {
    let (min, max) = (block.get("min_dynamic_port"), block.get("max_dynamic_port"));
    let range = min.unwrap_or(*default.start())..=max.unwrap_or(*default.end());
    if range.is_empty() {
        let key = if min.is_some() { "min_dynamic_port" } else { "max_dynamic_port" };
        block.error(key, format!("there is no port from {} up to {}", range.start(), range.end()));
    }
    range
}

fn gc(block: &Reader, default: ClientGc) -> ClientGc {
    ClientGc {
        interval: block.duration("gc_interval", default.interval),
        disk_usage_threshold: block
            .get("gc_disk_usage_threshold")
            .unwrap_or(default.disk_usage_threshold),
        inode_usage_threshold: block
            .get("gc_inode_usage_threshold")
            .unwrap_or(default.inode_usage_threshold),
        max_allocs: block.get("gc_max_allocs").unwrap_or(default.max_allocs),
        parallel_destroys: block.get("gc_parallel_destroys").unwrap_or(default.parallel_destroys),
    }
}

const DISALLOW_LINK_LOCAL: &str = "fingerprint.network.disallow_link_local";

fn apply_options(block: &Reader, client: &mut Client) {
    let mut lists = BTreeMap::from([
        ("driver.allowlist", &mut client.drivers.allow),
        ("driver.denylist", &mut client.drivers.deny),
        ("fingerprint.allowlist", &mut client.fingerprints.allow),
        ("fingerprint.denylist", &mut client.fingerprints.deny),
        ("env.denylist", &mut client.env_denylist),
        ("user.denylist", &mut client.user_denylist),
        ("user.checked_drivers", &mut client.user_checked_drivers),
    ]);
    let mut replaced = BTreeSet::new();
    for (key, value) in &client.options {
        let modern = key.replace("whitelist", "allowlist").replace("blacklist", "denylist");
        if let Some(list) = lists.get_mut(modern.as_str()) {
            // A list replaces its default, but its old and new spellings add up.
            if replaced.insert(modern) {
                list.clear();
            }
            list.extend(items(value).map(str::to_owned));
        } else if key == DISALLOW_LINK_LOCAL {
            let truth = Value::from(value.to_lowercase()).to_bool();
            client.disallow_link_local =
                truth.map_err(|wrong| block.error(key, wrong)).unwrap_or_default();
        } else {
            let problem = match client.plugins.apply_option(key, value) {
                Ok(true) => continue,
                Ok(false) => {
                    Diagnostic::warning(format!("client option {key:?} has no effect in herder"))
                        .suggest(
                            key,
                            lists
                                .keys()
                                .copied()
                                .chain([DISALLOW_LINK_LOCAL, "driver.raw_exec.enable"]),
                        )
                }
                Err(invalid) => Diagnostic::error(invalid.to_string()),
            };
            block.within(key).report(problem);
        }
    }
}
