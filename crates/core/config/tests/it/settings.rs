use std::path::Path;

use herder_config::{Flags, LogLevel, files_to_load};
use herder_model::{Departure, Duration};

use crate::{BASE, config, start};

#[test]
fn dev_mode_needs_no_file() {
    let (config, diagnostics) = start(&[], &Flags { dev: true, ..Flags::default() });
    let config = config.unwrap();
    let (server, client) = (config.server.unwrap(), config.client.unwrap());
    assert!(diagnostics.is_empty() && client.plugins.raw_exec.enabled);
    assert_eq!((config.name.as_str(), server.bootstrap_expect), ("host", 1));
    assert_eq!(config.http.bind, [config.http.advertise]);
    assert_eq!(config.rpc.bind.to_string(), "127.0.0.1:4647");
    assert_eq!(client.network_interface.as_deref(), Some("lo"));
    assert_eq!(client.alloc_dir, Path::new("/scratch/alloc"));
}

#[test]
fn outside_dev_mode_raw_exec_is_off_and_state_is_under_data_dir() {
    let config = config(&[]);
    let (server, client) = (config.server.unwrap(), config.client.unwrap());
    assert!(!client.plugins.raw_exec.enabled);
    assert_eq!(
        [server.data_dir, client.state_dir],
        ["/data/server", "/data/client"].map(Path::new)
    );
    assert_eq!(server.heartbeat.interval, Duration::from_secs(10));
}

#[test]
fn files_merge_as_in_nomad() {
    let first = r#"
        region = "eu", Datacenter = "a"
        limits { http_max_conns_per_client = 5 }
        client {
          servers = ["a", "::1"], node_class = "big", no_host_uuid = "True"
          server_join { retry_join = ["replaced"] }
          meta { a = 1, "b.c" = true }
          reserved { cpu = "500", reserved_ports = "22, 80-82" }
        }
        plugin "docker" { config { allow_privileged = true } }
    "#;
    let second = r#"{
        "region": "", "datacenter": "b", "limits": {"http_max_conns_per_client": 0},
        "server": {"enabled": false},
        "client": [{
          "servers": ["b:1", "a"], "no_host_uuid": false, "meta": {"a": ""},
          "server_join": {"retry_join": ["[::2]:2"]}, "reserved": {"cpu": 0, "memory": 64}
        }],
        "plugin": {"docker": {"config": {"volumes": {"enabled": true}}}}
    }"#;
    let config = config(&[first, second]);
    let client = config.client.unwrap();
    assert_eq!((config.region.as_str(), config.datacenter.as_str()), ("eu", "b"));
    assert!(config.server.is_some() && !client.no_host_uuid);
    assert_eq!(config.limits.http_max_conns_per_client, None);
    assert_eq!(client.servers, ["a:4647", "[::1]:4647", "b:1", "[::2]:2"]);
    assert_eq!(client.meta, [("a".into(), "".into()), ("b.c".into(), "true".into())].into());
    assert_eq!((client.reserved.cpu_mhz, client.reserved.memory_mb), (500, 64));
    assert_eq!(client.reserved.ports, [22, 80, 81, 82].into());
    assert!(client.plugins.docker.volumes.enabled && !client.plugins.docker.allow_privileged);
}

#[test]
fn flags_go_over_files() {
    let flags = Flags {
        dc: Some("flag".into()),
        log_level: Some("warn".into()),
        servers: Some("b, c".into()),
        meta: vec!["k.x=a=b".into()],
        retry_join: vec!["peer".into()],
        ..Flags::default()
    };
    let file = "datacenter = \"file\"\nclient { servers = [\"a\"] }";
    let config = start(&[BASE, file], &flags).0.unwrap();
    let client = config.client.unwrap();
    assert_eq!((config.datacenter.as_str(), config.log.level), ("flag", LogLevel::Warn));
    assert_eq!(client.servers, ["a:4647", "b:4647", "c:4647"]);
    assert_eq!(client.meta["k.x"], "a=b");
    assert_eq!(config.server.unwrap().join.addresses, ["peer"]);
}

#[test]
fn options_set_lists_and_drivers() {
    let options = r#"client { options = {
        "driver.blacklist" = "exec", "driver.denylist" = "java", "user.blacklist" = ""
        "driver.raw_exec.enable" = 1, "docker.volumes.enabled" = true
    } }"#;
    let client = config(&[options]).client.unwrap();
    assert_eq!(
        ["docker", "exec", "java"].map(|name| client.drivers.permits(name)),
        [true, false, false]
    );
    assert!(client.user_denylist.is_empty() && client.env_denylist.contains("VAULT_TOKEN"));
    assert!(client.plugins.raw_exec.enabled && client.plugins.docker.volumes.enabled);
}

#[test]
fn what_tasks_are_given_is_read_and_zero_lifts_a_limit() {
    let text = r#"client {
        host_volume "certs" { path = "/etc/ssl", read_only = true }
        artifact {
          http_max_size = "2MiB", git_timeout = "0", decompression_file_count_limit = 0
          set_environment_variables = "A, B"
        }
        template { function_blacklist = [], wait { max = "1s" }, wait_bounds { min = "2s", max = "3s" } }
        cni_path = "/a:/b", bridge_network_subnet = "10.9.0.1/24", nomad_service_discovery = false
        host_network "inner" { cidr = "10.0.0.0/8" }
    }"#;
    let client = config(&[text]).client.unwrap();
    assert!(client.host_volumes["certs"].read_only && !client.service_discovery);
    let (artifacts, templates, networks) = (client.artifacts, client.templates, client.networks);
    assert_eq!(artifacts.http_max_size, 2 << 20);
    assert_eq!(artifacts.decompression_file_count_limit, u64::MAX);
    assert!(artifacts.git_timeout > artifacts.s3_timeout);
    assert_eq!(artifacts.set_environment_variables, ["A".into(), "B".into()].into());
    let seconds = |min, max| Some((Duration::from_secs(min), Duration::from_secs(max)));
    assert_eq!((templates.wait, templates.wait_bounds), (seconds(1, 1), seconds(2, 3)));
    assert!(templates.function_denylist.is_empty());
    assert_eq!(networks.cni_path, ["/a", "/b"].map(Path::new));
    assert_eq!(networks.bridge_network_subnet.to_string(), "10.9.0.0/24");
    assert!(!networks.bind_wildcard_default_host_network);
}

#[test]
fn a_folder_gives_its_hcl_and_json_files_in_order() {
    let names = ["b.hcl", "a.json", "10.hcl", "a.hcl~", ".#a.hcl", "README", "2.hcl"];
    assert_eq!(files_to_load(names.map(String::from)), ["10.hcl", "2.hcl", "a.json", "b.hcl"]);
}

#[test]
fn draining_at_shutdown_is_asked_for_by_its_block_and_needs_a_signal_to_leave_on() {
    let asking = |keys: &str| format!("client {{\n drain_on_shutdown {{\n {keys}\n }}\n}}");
    let cases = [
        ("", 3600, false),
        ("deadline = \"2m\", ignore_system_jobs = true", 120, true),
        ("deadline = \"2m\", force = true", 0, false),
    ];
    for (keys, seconds, ignore_system_jobs) in cases {
        let client = config(&[&asking(keys), "leave_on_terminate = true"]).client.unwrap();
        let want = Departure { within: Duration::from_secs(seconds), ignore_system_jobs };
        assert_eq!(client.drain_on_shutdown, Some(want), "{keys}");
    }
    assert_eq!(config(&[]).client.unwrap().drain_on_shutdown, None);
    let (_, said) = start(&[BASE, &asking("")], &Flags::default());
    assert!(said.concat().contains("no effect without `leave_on_terminate`"), "{said:?}");
}
