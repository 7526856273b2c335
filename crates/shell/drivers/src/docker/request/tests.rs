use herder_model::driver::{TaskConfig, decode};
use herder_model::{AllocId, JobKey};

use super::*;
use crate::{DriverKind, Folders, Logs, Names, Port, Resources, RunId};

/// With `ROOT` for the allocation's folder.
fn request(plugin: &Value, config: &Value) -> Result<Value> {
    request_up_to(None, plugin, config)
}

fn request_up_to(memory_max_mb: Option<u64>, plugin: &Value, config: &Value) -> Result<Value> {
    let root = tempfile::tempdir().unwrap();
    let folders = Folders::new(root.path(), "web");
    fs::create_dir_all(folders.local()).unwrap();
    std::os::unix::fs::symlink(root.path().join(".."), folders.local().join("link")).unwrap();
    let settings = Settings {
        node_id: NodeId::MAX,
        state_dir: root.path().into(),
        chroot_env: BTreeMap::new(),
        cgroup_parent: None,
        mhz_per_core: 2000,
    };
    let port = |label: &str, host_port, to| Port {
        label: label.into(),
        host_ip: [127, 0, 0, 1].into(),
        host_port,
        to,
        of_task: false,
    };
    let config = merge([json!({"image": "web"}), config.clone()]);
    let launch = Launch {
        id: RunId { alloc: AllocId::MIN, task: "web".into(), attempt: 0 },
        names: Names {
            job: JobKey::new("default", "shop"),
            job_name: "Shop".into(),
            group: "front".into(),
            node_name: "first".into(),
        },
        config: decode(DriverKind::Docker, config.as_object().unwrap()).unwrap(),
        env: BTreeMap::new(),
        user: None,
        folders,
        resources: Resources { cpu_mhz: 500, memory_mb: 64, memory_max_mb, ..Resources::default() },
        ports: vec![port("http", 20001, Some(80)), port("my-db", 20002, None)],
        logs: Logs { disabled: false, max_files: 1, max_file_size_mb: 1 },
        mounts: Vec::new(),
        network: None,
        resolv_conf: None,
    };
    let TaskConfig::Docker(config) = &launch.config else { panic!("not a docker config") };
    let policy = Policy::new(&serde_json::from_value(plugin.clone()).unwrap(), &settings)?;
    let text = policy.request(&launch, config, "web", false)?.to_string();
    Ok(serde_json::from_str(&text.replace(root.path().to_str().unwrap(), "ROOT")).unwrap())
}

#[test]
fn memory_max_makes_the_reservation_a_soft_limit() {
    let cases = [
        (None, 0, [64, 64, 0]),
        (Some(128), 0, [128, 128, 64]),
        (Some(Resources::UNLIMITED), 0, [0, 0, 64]),
        (Some(Resources::UNLIMITED), 99, [99, 99, 64]),
    ];
    for (most, hard, want) in cases {
        let request = request_up_to(most, &json!({}), &json!({"memory_hard_limit": hard})).unwrap();
        let found = ["Memory", "MemorySwap", "MemoryReservation"]
            .map(|key| request["HostConfig"][key].as_u64());
        assert_eq!(found, want.map(|mb| Some(mb * MB)), "{most:?}, {hard}");
    }
}

#[test]
fn options_become_fields_of_the_request() {
    let usual = json!({});
    let labelled = json!({"volumes": {"enabled": true, "selinuxlabel": "z"}});
    let cases = [
        (&usual, json!({}), "/Cmd", json!(null)),
        (&usual, json!({"args": ["-v"]}), "/Cmd", json!(["-v"])),
        (&usual, json!({}), "/ExposedPorts", json!({})),
        (&usual, json!({"ports": ["my-db"]}), "/ExposedPorts/20002~1udp", json!({})),
        (
            &usual,
            json!({"ports": ["http"]}),
            "/HostConfig/PortBindings/80~1tcp",
            json!([{"HostIp": "127.0.0.1", "HostPort": "20001"}]),
        ),
        (&usual, json!({"ports": ["http"], "network_mode": "host"}), "/ExposedPorts", json!({})),
        (&usual, json!({"port_map": {"my-db": 5432}}), "/Env", json!(["NOMAD_PORT_my_db=5432"])),
        (&usual, json!({"cpu_hard_limit": true}), "/HostConfig/CpuQuota", json!(25_000)),
        (&usual, json!({"memory_hard_limit": 99}), "/HostConfig/MemoryReservation", json!(64 * MB)),
        (&usual, json!({"ulimit": {"nofile": "1:2"}}), "/HostConfig/Ulimits/0/Hard", json!(2)),
        (&usual, json!({}), "/HostConfig/LogConfig/Config/max-size", json!("20m")),
        (&usual, json!({"pid_mode": "host"}), "/HostConfig/PidMode", json!("host")),
        (&usual, json!({"ipc_mode": "container:a"}), "/HostConfig/IpcMode", json!("container:a")),
        (&usual, json!({"cgroupns": "host"}), "/HostConfig/CgroupnsMode", json!("host")),
        (&usual, json!({"uts_mode": "host"}), "/HostConfig/UTSMode", json!("host")),
        (
            &json!({"logging": {"type": "journald"}}),
            json!({}),
            "/HostConfig/LogConfig",
            json!({"Type": "journald", "Config": {}}),
        ),
        (&json!({"pids_limit": 50}), json!({}), "/HostConfig/PidsLimit", json!(50)),
        (&json!({"oom_score_adj": 77}), json!({}), "/HostConfig/OomScoreAdj", json!(77)),
        (&usual, json!({"oom_score_adj": 1000}), "/HostConfig/OomScoreAdj", json!(1000)),
        (
            &usual,
            json!({"cap_drop": ["all"], "cap_add": ["chown"]}),
            "/HostConfig/CapAdd",
            json!(["CHOWN"]),
        ),
        (
            &usual,
            json!({"volumes": ["../alloc/new:/a:ro"]}),
            "/HostConfig/Binds/3",
            json!("ROOT/alloc/new:/a:ro"),
        ),
        (
            &labelled,
            json!({"volumes": ["/srv:/a:ro"]}),
            "/HostConfig/Binds/3",
            json!("/srv:/a:ro,z"),
        ),
        (
            &labelled,
            json!({"volumes": ["data:/a"], "volume_driver": "local"}),
            "/HostConfig/Binds/3",
            json!("data:/a:z"),
        ),
        (
            &json!({"extra_labels": ["task*"]}),
            json!({}),
            "/Labels/com.hashicorp.nomad.task_group_name",
            json!("front"),
        ),
        (&usual, json!({"labels": {"herder.attempt": 9}}), "/Labels/herder.attempt", json!("0")),
    ];
    for (plugin, config, pointer, want) in cases {
        assert_eq!(request(plugin, &config).unwrap().pointer(pointer), Some(&want), "{config}");
    }
}

#[test]
fn what_the_node_does_not_allow_is_refused_by_name() {
    let cases = [
        (json!({"privileged": true}), "allow_privileged"),
        (json!({"cap_add": ["net_admin"]}), "net_admin"),
        (json!({"runtime": "runsc"}), "allow_runtimes"),
        (json!({"pids_limit": 51}), "at most 50"),
        (json!({"volumes": ["/srv:/a"]}), "enabled = true"),
        (json!({"volumes": ["../../beside:/a"]}), "enabled = true"),
        (json!({"volumes": ["local/link/beside:/a"]}), "enabled = true"),
        (json!({"volumes": ["/a"]}), "source:target"),
        (json!({"volume_driver": "local"}), "enabled = true"),
        (json!({"mount": {"type": "bind", "source": "/srv", "target": "/a"}}), "enabled = true"),
        (json!({"mounts": [{"source": "data", "target": "/a"}]}), "enabled = true"),
        (json!({"ports": ["https"]}), "\"https\""),
        (json!({"ulimit": {"nofile": "many"}}), "ulimit.nofile"),
        (json!({"memory_hard_limit": 1}), "resources.memory"),
    ];
    for (config, want) in cases {
        let error = request(&json!({"pids_limit": 50}), &config).unwrap_err();
        assert!(!error.restart_may_help() && error.to_string().contains(want), "{config}: {error}");
    }
}
