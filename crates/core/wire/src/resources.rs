//! What a node has and what an allocation holds.

use crate::Map;

shapes! {
    /// The older, flat form.
    struct Resources {
        cpu as "CPU": u64,
        cores: u32,
        memory_mb as "MemoryMB": u64,
        memory_max_mb as "MemoryMaxMB": i64,
        disk_mb as "DiskMB": u64,
        networks: Vec<Network>,
    }

    struct Network {
        mode: String,
        device: String,
        cidr as "CIDR": String,
        ip as "IP": String,
        hostname: String,
        mbits as "MBits": u32,
        dns as "DNS": Option<Dns>,
        reserved_ports: Vec<Port>,
        dynamic_ports: Vec<Port>,
    }

    struct Dns {
        servers: Vec<String>,
        searches: Vec<String>,
        options: Vec<String>,
    }

    struct Port {
        label: String,
        value: u16,
        /// The port inside the task; 0 or -1 for the same as `value`.
        to: i32,
        host_network: String,
    }

    struct AllocatedResources {
        tasks: Map<AllocatedTaskResources>,
        shared: AllocatedSharedResources,
    }

    struct AllocatedTaskResources {
        cpu: AllocatedCpu,
        memory: AllocatedMemory,
        networks: Vec<Network>,
    }

    struct AllocatedCpu {
        cpu_shares: u64,
        reserved_cores: Vec<u16>,
    }

    struct AllocatedMemory {
        memory_mb as "MemoryMB": u64,
        memory_max_mb as "MemoryMaxMB": i64,
    }

    /// A group's ports are listed twice: in `networks`, where Nomad's command line looks, and flat.
    struct AllocatedSharedResources {
        disk_mb as "DiskMB": u64,
        networks: Vec<Network>,
        ports: Vec<PortMapping>,
    }

    struct PortMapping {
        label: String,
        value: u16,
        to: i32,
        host_ip as "HostIP": String,
    }

    struct NodeResources {
        cpu: NodeCpu,
        memory: NodeMemory,
        disk: NodeDisk,
        networks: Vec<Network>,
        min_dynamic_port: u16,
        max_dynamic_port: u16,
    }

    struct NodeCpu {
        cpu_shares: u64,
        total_cpu_cores: u16,
        reservable_cpu_cores: Vec<u16>,
    }

    struct NodeMemory {
        memory_mb as "MemoryMB": u64,
    }

    struct NodeDisk {
        disk_mb as "DiskMB": u64,
    }

    struct NodeReservedResources {
        cpu: NodeReservedCpu,
        memory: NodeMemory,
        disk: NodeDisk,
        networks: NodeReservedNetworks,
    }

    struct NodeReservedCpu {
        cpu_shares: u64,
        reserved_cpu_cores: Vec<u16>,
    }

    struct NodeReservedNetworks {
        /// Such as `22,8000-8100`.
        reserved_host_ports: String,
    }
}
