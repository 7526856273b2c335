//! What the node finds out about its machine, under Nomad's attribute names. It asks nothing of
//! the network, so no cloud's metadata service is probed.

mod network;

use std::collections::BTreeMap;
use std::fs;

use herder_config::{Client, Config};
use herder_model::job::{NetworkMode, Secret};
use herder_model::{Capacity, HostVolume, NOMAD_VERSION, NodeId, NodeInfo};
use procfs::{CpuInfo, Current, Meminfo};

pub use self::network::interfaces;
use crate::error::Doing;
use crate::{Error, secrets, stats};

/// For a processor that does not tell its speed, as many ARM ones do not.
const ASSUMED_MHZ: u64 = 1000;
const MB: u64 = 1 << 20;

/// The attributes, sorted by the fingerprinter that `fingerprint.denylist` knows them by.
struct Attributes<'a> {
    client: &'a Client,
    found: BTreeMap<String, String>,
}

impl Attributes<'_> {
    fn set(&mut self, fingerprinter: &str, name: &str, value: impl ToString) {
        let value = value.to_string();
        if self.client.fingerprints.permits(fingerprinter) && !value.is_empty() {
            self.found.insert(name.to_owned(), value);
        }
    }
}

/// What jobs expect of a node that has a Consul agent.
fn builtin_consul(attributes: &mut Attributes<'_>, config: &Config) {
    use herder_model::consul;
    let Some(builtin) = &config.consul.builtin else { return };
    // Its native services are in DNS whatever is fingerprinted.
    attributes.found.insert(consul::BUILTIN_ATTRIBUTE.to_owned(), true.to_string());
    attributes.found.insert(consul::DATACENTER_ATTRIBUTE.to_owned(), builtin.datacenter.clone());
    attributes.set("consul", consul::VERSION_ATTRIBUTE, consul::BUILTIN_VERSION);
    attributes.set("consul", consul::NAME_ATTRIBUTE, &config.name);
    attributes.set("consul", "consul.server", config.server.is_some());
    attributes.set("consul", "consul.connect", false);
}

/// The id for a node that has none yet.
pub fn new_id(client: &Client) -> Result<NodeId, Error> {
    let of_host = ["/sys/class/dmi/id/product_uuid", "/etc/machine-id"].into_iter();
    let mut of_host =
        of_host.filter(|_| !client.no_host_uuid).filter_map(|path| read(path)?.parse().ok());
    if let Some(id) = of_host.next() {
        return Ok(id);
    }
    let mut bits = [0; 16];
    getrandom::fill(&mut bits).doing("cannot get random numbers")?;
    Ok(NodeId::from_bits(u128::from_be_bytes(bits)))
}

/// Everything but the drivers, which are asked on their own.
pub fn node(
    id: NodeId,
    config: &Config,
    client: &Client,
    modes: &[NetworkMode],
) -> Result<NodeInfo, Error> {
    let mut attributes = Attributes { client, found: BTreeMap::new() };
    host(&mut attributes);
    attributes.set("nomad", "nomad.version", NOMAD_VERSION);
    attributes.set("nomad", "herder.version", env!("CARGO_PKG_VERSION"));
    attributes.set("nomad", "nomad.advertise.address", config.http.advertise);
    attributes.set("nomad", "unique.advertise.address", config.http.advertise);
    attributes.set("nomad", "nomad.service_discovery", client.service_discovery);
    if client.gc_volumes_on_node_gc {
        attributes.set("nomad", herder_model::DynamicVolume::GC_ATTRIBUTE, true);
    }
    for provider in [Secret::NOMAD, Secret::VAULT] {
        attributes.set(secrets::FINGERPRINTER, &Secret::provider_attribute(provider), "1.0.0");
    }
    network_modes(&mut attributes, modes);
    builtin_consul(&mut attributes, config);
    let (cpu_mhz, all_cores) = cpu(&mut attributes)?;
    let total = Capacity {
        cpu_mhz,
        memory_mb: memory(&mut attributes)?,
        disk_mb: storage(&mut attributes)?,
    };
    let networks = network::host_networks(client, config.dev, &interfaces()?)?;
    let default =
        networks.iter().find(|network| network.name == herder_model::HostNetwork::DEFAULT);
    if let Some(network) = default {
        attributes.set("network", "unique.network.ip-address", network.address);
    }
    let cores: Vec<_> = match &client.reservable_cores {
        Some(cores) => cores.iter().copied().collect(),
        None => all_cores.clone(),
    };
    attributes.set("cpu", "cpu.reservablecores", cores.len());
    let reserved = &client.reserved;
    let of_cores = reserved.cores.len() as u64 * cpu_mhz / all_cores.len().max(1) as u64;
    let reserved_mhz = of_cores.max(reserved.cpu_mhz.into());
    attributes.set("cpu", "cpu.usablecompute", cpu_mhz.saturating_sub(reserved_mhz));
    numa(&mut attributes, "/sys/devices/system/node");
    Ok(NodeInfo {
        id,
        name: config.name.clone(),
        datacenter: config.datacenter.clone(),
        class: client.node_class.clone(),
        pool: client.node_pool.clone(),
        http_address: config.http.advertise.to_string(),
        https: config.tls.http,
        attributes: attributes.found,
        meta: client.meta.clone(),
        drivers: BTreeMap::new(),
        total,
        reserved: Capacity {
            cpu_mhz: reserved_mhz,
            memory_mb: reserved.memory_mb.into(),
            disk_mb: reserved.disk_mb,
        },
        cores,
        reserved_cores: reserved.cores.iter().copied().collect(),
        networks,
        dynamic_ports: client.dynamic_ports.clone(),
        host_volumes: host_volumes(client)?,
    })
}

/// Placement goes by these.
fn network_modes(attributes: &mut Attributes<'_>, modes: &[NetworkMode]) {
    for mode in modes {
        let fingerprinter = if matches!(mode, NetworkMode::Cni(_)) { "cni" } else { "bridge" };
        attributes.set(fingerprinter, &format!("network.mode.{mode}"), true);
    }
    if modes.contains(&NetworkMode::Bridge) {
        let hairpin = attributes.client.networks.bridge_network_hairpin_mode;
        attributes.set("bridge", "nomad.bridge.hairpin_mode", hairpin);
    }
}

/// With absolute paths, since drivers work from other folders.
fn host_volumes(client: &Client) -> Result<BTreeMap<String, HostVolume>, Error> {
    let check = |(name, volume): (&String, &HostVolume)| {
        let path = fs::metadata(&volume.path).and_then(|_| std::path::absolute(&volume.path));
        let path = path.map_err(|cause| Error::Setting {
            setting: "host_volume",
            problem: format!(
                "{name:?} has the path {:?}: {cause}; create it, or remove the block",
                volume.path
            ),
        })?;
        Ok((name.clone(), HostVolume { path: path.to_string_lossy().into_owned(), ..*volume }))
    };
    client.host_volumes.iter().map(check).collect()
}

fn host(attributes: &mut Attributes<'_>) {
    let kernel = rustix::system::uname();
    attributes.set("host", "kernel.name", "linux");
    attributes.set("host", "kernel.version", kernel.release().to_string_lossy());
    attributes.set("host", "kernel.arch", kernel.machine().to_string_lossy());
    attributes.set("host", "unique.hostname", kernel.nodename().to_string_lossy());
    let release = read("/etc/os-release").unwrap_or_default();
    let field = |key: &str| {
        let mut values =
            release.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        values.next().unwrap_or_default().trim_matches(['"', '\''])
    };
    // Debian's own file has the point release too.
    let exact = (field("ID") == "debian").then(|| read("/etc/debian_version")).flatten();
    attributes.set("host", "os.name", field("ID"));
    attributes.set("host", "os.version", exact.as_deref().unwrap_or(field("VERSION_ID")));
    let signals = nix::sys::signal::Signal::iterator().map(|signal| signal.as_str());
    attributes.set("signal", "os.signals", signals.collect::<Vec<_>>().join(","));

    let mounts = herder_linux::mount::mounts().unwrap_or_default();
    let of_type = |name: &str| mounts.iter().find(|mount| mount.file_system == name);
    let v1 = of_type("cgroup").and_then(|mount| Some(("v1", mount.point.parent()?)));
    if let Some((version, point)) = v1.or(of_type("cgroup2").map(|mount| ("v2", &*mount.point))) {
        attributes.set("cgroup", "unique.cgroup.version", version);
        attributes.set("cgroup", "os.cgroups.version", version.trim_start_matches('v'));
        attributes.set("cgroup", "unique.cgroup.mountpoint", point.display());
    }
}

/// The total in MHz, and the cores' numbers.
fn cpu(attributes: &mut Attributes<'_>) -> Result<(u64, Vec<u16>), Error> {
    let info =
        CpuInfo::current().map_err(std::io::Error::other).doing("cannot read the processors")?;
    let number = |index| info.get_field(index, "processor")?.parse().ok();
    let cores: Vec<u16> = (0..info.num_cores()).filter_map(number).collect();
    let top_khz = read("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    let top = top_khz.and_then(|khz| Some(khz.parse::<u64>().ok()? / 1000));
    let current = || Some(info.get_field(0, "cpu MHz")?.parse::<f64>().ok()? as u64);
    let mhz = top.or_else(current).filter(|&mhz| mhz > 0);
    let given = attributes.client.cpu_total_compute.map(u64::from);
    if mhz.is_none() && given.is_none() {
        tracing::warn!("cannot tell the processor's speed; set client.cpu_total_compute");
    }
    let total = given.unwrap_or(mhz.unwrap_or(ASSUMED_MHZ) * cores.len() as u64);
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    attributes.set("arch", "cpu.arch", arch);
    attributes.set("cpu", "cpu.modelname", info.model_name(0).unwrap_or_default());
    attributes.set("cpu", "cpu.frequency", mhz.map(|mhz| mhz.to_string()).unwrap_or_default());
    attributes.set("cpu", "cpu.numcores", cores.len());
    attributes.set("cpu", "cpu.totalcompute", total);
    Ok((total, cores))
}

/// A kernel without NUMA lacks the folder, and the node then has none of these.
fn numa(attributes: &mut Attributes<'_>, folder: &str) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let nodes: Vec<u16> =
        names.filter_map(|name| name.strip_prefix("node")?.parse().ok()).collect();
    attributes.set("cpu", "numa.node.count", nodes.len());
    for node in nodes {
        let cores = read(&format!("{folder}/node{node}/cpulist")).unwrap_or_default();
        attributes.set("cpu", &format!("numa.node{node}.cores"), cores);
    }
}

fn memory(attributes: &mut Attributes<'_>) -> Result<u64, Error> {
    let bytes = match attributes.client.memory_total_mb {
        Some(given) => u64::from(given) * MB,
        None => {
            Meminfo::current()
                .map_err(std::io::Error::other)
                .doing("cannot read the memory")?
                .mem_total
        }
    };
    attributes.set("memory", "memory.totalbytes", bytes);
    Ok(bytes / MB)
}

/// What is free now is what allocations may ask for.
fn storage(attributes: &mut Attributes<'_>) -> Result<u64, Error> {
    let client = attributes.client;
    let disk = stats::disk_of(&client.alloc_dir)?;
    let bytes = |given: Option<u64>, found| given.map_or(found, |mb| mb.saturating_mul(MB));
    let free = bytes(client.disk_free_mb, disk.available);
    attributes.set("storage", "unique.storage.volume", &disk.device);
    attributes.set("storage", "unique.storage.bytestotal", bytes(client.disk_total_mb, disk.size));
    attributes.set("storage", "unique.storage.bytesfree", free);
    Ok(free / MB)
}

fn read(path: &str) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numa_nodes_are_counted_and_their_cores_listed() {
        let folder = tempfile::tempdir().unwrap();
        for (name, cores) in [("node0", "0-1,4\n"), ("node2", "2-3\n"), ("power", "")] {
            fs::create_dir(folder.path().join(name)).unwrap();
            fs::write(folder.path().join(name).join("cpulist"), cores).unwrap();
        }
        let mut attributes = Attributes { client: &Client::default(), found: BTreeMap::new() };
        numa(&mut attributes, folder.path().to_str().unwrap());
        let found = Vec::from_iter(attributes.found.iter().map(|(k, v)| format!("{k}={v}")));
        assert_eq!(found, ["numa.node.count=2", "numa.node0.cores=0-1,4", "numa.node2.cores=2-3"]);
    }

    #[test]
    fn a_host_volume_must_exist() {
        let check = |path: &str| {
            let volume = HostVolume { path: path.to_owned(), read_only: true, id: None };
            host_volumes(&Client {
                host_volumes: [("data".into(), volume)].into(),
                ..Client::default()
            })
        };
        assert!(check(".").unwrap()["data"].path.starts_with('/'));
        let error = check("/no/such/folder").unwrap_err().to_string();
        assert!(
            error.starts_with("client.host_volume: \"data\" has the path \"/no/such"),
            "{error}"
        );
    }
}
