use herder_model::job::{Group, Network, Port};
use herder_model::{Allocation, AssignedPort, TaskName};
use herder_wire as wire;

pub(super) fn allocated(alloc: &Allocation, group: &Group) -> wire::AllocatedResources {
    let tasks = group.tasks.iter().map(|task| {
        let asked = &task.resources;
        let reserved_cores: Vec<_> = alloc.extras.cores_of(&task.name).collect();
        let cpu_shares = alloc.cpu_of(group, task);
        let memory_max_mb =
            if alloc.extras.oversubscribed { asked.total_memory_max_mb().into() } else { 0 };
        let given = wire::AllocatedTaskResources {
            cpu: wire::AllocatedCpu { cpu_shares, reserved_cores },
            memory: wire::AllocatedMemory {
                memory_mb: asked.total_memory_mb().into(),
                memory_max_mb,
            },
            networks: networks(alloc, &asked.networks, Some(&task.name)),
        };
        (task.name.to_string(), given)
    });
    let ports =
        alloc.ports.iter().filter(|port| port.task.is_none()).map(|port| wire::PortMapping {
            label: port.label.clone(),
            value: port.number,
            to: port.to.map_or(0, i32::from),
            host_ip: port.address.to_string(),
        });
    let shared = wire::AllocatedSharedResources {
        disk_mb: alloc.size.disk_mb,
        networks: networks(alloc, &group.networks, None),
        ports: ports.collect(),
    };
    wire::AllocatedResources { tasks: tasks.collect(), shared }
}

fn networks(alloc: &Allocation, asked: &[Network], task: Option<&TaskName>) -> Vec<wire::Network> {
    let given = |port: &Port| -> Option<&AssignedPort> {
        alloc.ports.iter().find(|given| given.label == port.label && given.task.as_ref() == task)
    };
    let ports = |ports: &[Port]| {
        let view = |port: &Port| {
            let AssignedPort { label, number, to, .. } = given(port)?;
            let host_network = port.host_network.clone();
            Some(wire::Port {
                label: label.clone(),
                value: *number,
                to: to.map_or(0, i32::from),
                host_network,
            })
        };
        ports.iter().filter_map(view).collect()
    };
    let view = |network: &Network| wire::Network {
        mode: network.mode.to_string(),
        ip: super::id_or_empty(network.ports().find_map(given).map(|port| port.address)),
        mbits: network.mbits,
        dns: dns(network),
        hostname: network.hostname.clone(),
        reserved_ports: ports(&network.reserved_ports),
        dynamic_ports: ports(&network.dynamic_ports),
        ..Default::default()
    };
    asked.iter().map(view).collect()
}

pub(super) fn dns(network: &Network) -> Option<wire::Dns> {
    network.dns.as_ref().map(|dns| wire::Dns {
        servers: dns.servers.clone(),
        searches: dns.searches.clone(),
        options: dns.options.clone(),
    })
}

/// The older form: the sum, and each task's.
pub(super) fn flat(
    allocated: &wire::AllocatedResources,
) -> (wire::Resources, wire::Map<wire::Resources>) {
    let shared = &allocated.shared;
    let mut sum = wire::Resources {
        disk_mb: shared.disk_mb,
        networks: shared.networks.clone(),
        ..Default::default()
    };
    let mut tasks = wire::Map::new();
    for (name, task) in &allocated.tasks {
        let own = wire::Resources {
            cpu: task.cpu.cpu_shares,
            memory_mb: task.memory.memory_mb,
            memory_max_mb: task.memory.memory_max_mb,
            networks: task.networks.clone(),
            ..Default::default()
        };
        sum.cpu += own.cpu;
        sum.memory_mb += own.memory_mb;
        sum.memory_max_mb += own.memory_max_mb.max(own.memory_mb.cast_signed());
        sum.networks.extend(own.networks.iter().cloned());
        tasks.insert(name.clone(), own);
    }
    (sum, tasks)
}
