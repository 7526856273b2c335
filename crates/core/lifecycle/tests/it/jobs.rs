//! Jobs, allocations and a node to test with.

use std::net::Ipv4Addr;
use std::sync::Arc;

use herder_model::job::{Defaults, JobSpec};
use herder_model::{
    AllocId, Allocation, AssignedPort, Capacity, Desired, EvalId, JobVersion, NodeId, NodeInfo,
    Revision, Run, Score, Slot, Time, VersionId,
};
use serde_json::{Value, json};

pub const A: AllocId = AllocId::from_bits(0xa << 124);
pub const B: AllocId = AllocId::from_bits(0xb << 124);
pub const C: AllocId = AllocId::from_bits(0xc << 124);

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn task(name: &str, more: Value) -> Value {
    merged(json!({"Name": name, "Driver": "raw_exec", "Config": {"command": "run"}}), more)
}

/// With one task, `t`, unless `group` has `Tasks`. It restarts twice, after 4 to 5 seconds.
pub fn job(kind: &str, group: Value) -> Arc<JobVersion> {
    let restart = json!({"Attempts": 2, "Interval": "10m", "Delay": "4s", "Mode": "fail"});
    let base = json!({"Name": "g", "Tasks": [task("t", json!({}))], "RestartPolicy": restart});
    let spec = json!({"ID": "web", "Type": kind, "TaskGroups": [merged(base, group)]});
    let revision =
        Revision(spec.to_string().bytes().fold(0, |h: u64, b| h.wrapping_mul(31) ^ u64::from(b)));
    let spec: JobSpec = serde_json::from_value(spec).unwrap();
    Arc::new(JobVersion {
        id: VersionId(revision),
        number: 0,
        run: Run(revision),
        stopped: false,
        submitted: Time::default(),
        job: Arc::new(spec.resolve(&Defaults::default()).unwrap().job),
    })
}

pub fn service() -> Arc<JobVersion> {
    job("service", json!({}))
}

/// Each has a slot of its own, and takes a tenth of the node's memory.
pub fn alloc(id: AllocId, version: &JobVersion) -> Allocation {
    Allocation {
        id,
        job: version.job.key(),
        version: version.id,
        run: version.run,
        group: "g".into(),
        slot: Slot::Index(u32::from_str_radix(&id.short(), 16).unwrap() >> 24),
        node: NodeId::MIN,
        size: Capacity { memory_mb: 100, ..Capacity::default() },
        ports: Vec::new(),
        desired: Desired::Run,
        desired_since: Time::default(),
        eval: EvalId::MIN,
        deployment: None,
        canary: false,
        previous: None,
        next: None,
        reschedules: Vec::new(),
        score: Score::default(),
        extras: Default::default(),
    }
}

pub fn port(label: &str, number: u16) -> AssignedPort {
    let address = Ipv4Addr::new(10, 0, 0, 1).into();
    AssignedPort { label: label.into(), address, number, to: None, task: None, is_shared: false }
}

pub fn node() -> Arc<NodeInfo> {
    Arc::new(NodeInfo {
        id: NodeId::MIN,
        name: "n1".into(),
        datacenter: "dc1".into(),
        class: "big".into(),
        pool: "default".into(),
        http_address: String::new(),
        https: false,
        attributes: [("kernel.name".into(), "linux".into())].into(),
        meta: [("rack".into(), "r7".into())].into(),
        drivers: [].into(),
        total: Capacity { memory_mb: 1000, ..Capacity::default() },
        reserved: Capacity::default(),
        cores: Vec::new(),
        reserved_cores: Vec::new(),
        networks: Vec::new(),
        dynamic_ports: 20_000..=32_000,
        host_volumes: Default::default(),
    })
}
