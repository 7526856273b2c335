//! Dynamic host volumes, on a client that is apart from its server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

use crate::harness::{Agent, CLIENT, Job, column, text, until};

const PLUGIN: &str = r#"#!/bin/sh
case $1/$DHV_PARAMETERS in
  fingerprint/*) echo '{"version": "1.2"}' ;;
  create/*full*) echo '{"error": "the pool is full"}'; exit 1 ;;
  create/*) mkdir -p "$DHV_VOLUMES_DIR/$DHV_VOLUME_NAME"
    echo "{\"path\": \"$DHV_VOLUMES_DIR/$DHV_VOLUME_NAME\", \"bytes\": $DHV_CAPACITY_MIN_BYTES}" ;;
  delete/*) rmdir "$DHV_CREATED_PATH" ;;
esac
"#;

fn only(server: &Agent) -> (String, PathBuf, Value) {
    let all = server.get("volumes?type=host");
    let [id] = column(&all, "ID")[..] else { panic!("{all}") };
    (id.to_owned(), text(&all[0]["HostPath"]).into(), all[0].clone())
}

#[test]
fn a_volume_wakes_its_job_outlives_a_crash_and_is_deleted_when_idle() {
    let server = Agent::server();
    let mut client = server.client();
    let asked = "volume \"v\" {\n type = \"host\"\n source = \"data\"\n}";
    server.submit(&Job::service("db", "true").in_group(asked));
    assert!(text(&server.wait_of("db", "no-feasible-node")["Remedy"]).contains("volume create"));
    server.herder("volume init").ok();
    server.herder("volume create volume.hcl").exits(0).says("ready");
    let [alloc] = server.allocs("db", "running");
    let (id, path, _) = only(&server);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o7777, 0o755);
    server.herder("volume create volume.hcl").exits(1).says("a volume of that name");

    client.crash();
    let _client = client.started();
    server.herder(&format!("volume status {}", &id[..8])).exits(0).says(&alloc[..8]);
    server.herder("volume status data").exits(0).says(&id[..8]);
    assert_eq!(column(&server.get("volumes?type=host&prefix=dat"), "ID"), [&id]);
    for slip in ["dat", &id[..2]] {
        server.herder(&format!("volume delete {slip}")).exits(1).says("no volume is named");
    }
    server.herder(&format!("volume delete {id}")).exits(1).says("in use");
    server.herder("job stop -detach db").ok();
    server.allocs::<1>("db", "complete");
    until(|| server.herder(&format!("volume delete {id}")).wait(), |code| *code == Some(0));
    assert!(!path.exists());
    server.herder("volume status").exits(0).says("No dynamic host volumes");
}

#[test]
fn a_plugin_makes_grows_and_deletes_and_what_was_registered_stays() {
    let server = Agent::server();
    let client = Agent::configured(&[CLIENT, &server.invitation()]);
    fs::create_dir_all(client.sandbox.path("data/host_volume_plugins")).unwrap();
    client.sandbox.write("plugin", PLUGIN);
    client.sandbox.sh("install -m 755 plugin data/host_volume_plugins/thin");
    let client = client.started();
    let node = text(&client.node()["ID"]).to_owned();
    until(
        || server.get(&format!("node/{node}")),
        |node| node["Attributes"]["plugins.host_volume.thin.version"] == "1.2",
    );
    let send = |command: &str, more: &str| {
        server.sandbox.write("v.hcl", format!("type = \"host\"\nname = \"v\"\n{more}"));
        server.herder(&format!("volume {command} v.hcl"))
    };
    send("create", "plugin_id = \"thin\"\nparameters { pool = \"full\" }").exits(1).says("is full");
    send("create", "plugin_id = \"thin\"\ncapacity_min = \"1KiB\"").ok();
    let (id, path, _) = only(&server);
    send(&format!("create -id {id}"), "plugin_id = \"thin\"\ncapacity_min = \"2KiB\"").ok();
    assert!(only(&server).2["CapacityBytes"] == 2048 && path.is_dir());
    server.herder(&format!("volume delete {id}")).ok();
    assert!(!path.exists());

    let existing = format!("node_id = {node:?}\nhost_path = {path:?}");
    send("register", &existing).exits(1).says("No such file");
    fs::create_dir(&path).unwrap();
    send("register", &existing).ok();
    server.herder(&format!("volume delete {}", only(&server).0)).ok();
    assert!(path.is_dir());
}

#[test]
fn a_sticky_job_stays_with_its_volume_until_the_claim_is_deleted() {
    let server = Agent::server();
    let first = server.client();
    let first_id = text(&first.node()["ID"]).to_owned();
    server.herder("volume init").ok();
    server.herder("volume create volume.hcl").ok();
    let asked = "volume \"v\" {\n type = \"host\"\n source = \"data\"\n sticky = true\n}";
    server.submit(&Job::service("db", "true").in_group(asked));
    let [alloc] = server.allocs("db", "running");
    let claim = server.get("volumes/claims?job_id=db")[0].clone();
    assert_eq!([&claim["AllocID"], &claim["VolumeID"]], [&*alloc, &*only(&server).0]);
    let short = &text(&claim["ID"])[..8];
    server.herder("volume claim list -volume-name data").exits(0).says(short);
    server.herder("volume claim list -job other").exits(0).says("No volume claims");

    let second = server.client();
    second.node();
    server.herder("volume create volume.hcl").ok();
    server.herder(&format!("node drain -enable -yes {first_id}")).ok();
    assert!(text(&server.wait_of("db", "no-feasible-node")["Remedy"]).contains(short));
    server.herder(&format!("volume claim delete -y -namespace * {short}")).ok();
    server.allocs::<1>("db", "running");
    assert_ne!(server.get("volumes/claims")[0]["VolumeID"], claim["VolumeID"]);
}

#[test]
fn a_purged_node_takes_its_volumes_along_if_it_is_set_to() {
    let server = Agent::server();
    let asking = "client { gc_volumes_on_node_gc = true }";
    let mut client = Agent::configured(&[CLIENT, asking, &server.invitation()]).started();
    let node = text(&client.node()["ID"]).to_owned();
    server.herder("volume init").ok();
    server.herder("volume create volume.hcl").ok();
    client.crash();
    assert_eq!(server.request("PUT", &format!("node/{node}/purge"), "").status, 200);
    server.herder("volume status").exits(0).says("No dynamic host volumes");
}
