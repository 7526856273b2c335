//! What `exec` adds to `raw_exec`.

use std::fs;

use herder_drivers::{DriverKind, Mount};
use herder_model::job::Propagation;
use serde_json::json;

use crate::node::{Node, Sleeper, await_log};

fn node() -> Node {
    Node::new(DriverKind::Exec, json!({}))
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn a_task_sees_its_own_files_and_processes() {
    for no_pivot_root in [false, true] {
        let node = Node::new(DriverKind::Exec, json!({"no_pivot_root": no_pivot_root}));
        let host = node.folder.path().to_str().unwrap();
        let script = format!(
            "echo $(id -u) $$ $PWD; test -e {host} || echo hidden; echo /proc/[0-9]*
             echo shared >/alloc/file; cat /etc/own /etc/volume/file; test -s /etc/passwd"
        );
        let mut launch = node.script(&script, json!({}));
        fs::create_dir(launch.folders.task.join("etc")).unwrap();
        fs::write(launch.folders.task.join("etc/own"), "own\n").unwrap();
        let (host_path, task_path) = (launch.folders.shared(), "/etc/volume".into());
        launch.mounts.push(Mount {
            host_path,
            task_path,
            read_only: true,
            propagation: Propagation::Private,
        });

        assert_eq!(node.output(&launch).await, "65534 2 /\nhidden\n/proc/1 /proc/2\nown\nshared\n");
        assert!(!fs::read_to_string("/proc/self/mounts").unwrap().contains(host));
        assert_eq!(fs::read_dir(launch.folders.task.join("usr")).unwrap().count(), 0);
    }
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn system_folders_are_read_only_even_for_root() {
    let mut node = node();
    let system = node.folder.path().join("system");
    fs::create_dir(&system).unwrap();
    let usual = ["/bin", "/lib", "/lib64", "/usr"].map(|path| (path.into(), path.into()));
    node.settings.chroot_env.extend(usual.into_iter().chain([(system, "/opt/system".into())]));
    node.restart(async {}).await;

    let script = "touch /opt/system/new || echo read-only; test -e /etc || echo no-etc
                  mknod /local/null c 1 3 && { cat /local/null || echo no-devices; }";
    let mut launch = node.script(script, json!({}));
    launch.user = Some("root".into());
    assert_eq!(node.output(&launch).await, "read-only\nno-etc\nno-devices\n");
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn capabilities_follow_the_job_within_the_nodes_limit() {
    let node = Node::new(DriverKind::Exec, json!({"allow_caps": ["chown", "kill", "net_raw"]}));
    let script = "awk '/^Cap(Eff|Bnd)/ { print substr($2, 13) }' /proc/self/status";
    let cases = [
        ("root", json!({}), "0021\n0021\n"),
        ("root", json!({"cap_drop": ["all"], "cap_add": ["net_raw"]}), "2000\n2000\n"),
        ("nobody", json!({}), "0000\n0021\n"),
        ("nobody", json!({"cap_add": ["net_raw"]}), "2000\n2021\n"),
    ];
    for (user, config, want) in cases {
        let mut launch = node.script(script, config);
        launch.user = Some(user.into());
        assert_eq!(node.output(&launch).await, want, "{user}");
    }
    let greedy = node.script(script, json!({"cap_add": ["sys_admin"]}));
    assert!(node.driver.start(&greedy).await.unwrap_err().to_string().contains("sys_admin"));
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn host_modes_share_the_hosts_namespaces() {
    let node = node();
    let script = "readlink /proc/self/ns/pid /proc/self/ns/ipc";
    let hosts = ["pid", "ipc"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).unwrap());
    for (config, want) in
        [(json!({"pid_mode": "host"}), [true, false]), (json!({"ipc_mode": "host"}), [false, true])]
    {
        let seen = node.output(&node.script(script, config)).await;
        assert_eq!(hosts.each_ref().map(|link| seen.contains(link.to_str().unwrap())), want);
    }
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn a_program_without_handlers_stops_when_asked() {
    let (node, sleeper) = (node(), Sleeper::new());
    let launch = node.script(&format!("exec {sleeper}"), json!({}));
    node.start(&launch).await;
    sleeper.await_count(1).await;
    node.driver.ask_to_stop(&launch.id, None).await.unwrap();
    assert_eq!(node.finish(&launch).await.signal, 2);
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn memory_is_measured_and_limited_and_cores_are_pinned() {
    let node = node();
    let mut hog = node.script("exec dd if=/dev/zero of=/dev/null bs=100M count=1", json!({}));
    node.start(&hog).await;
    let exit = node.finish(&hog).await;
    assert_eq!((exit.code, exit.oom_killed), (137, true));
    (hog.id.attempt, hog.resources.memory_max_mb) = (1, Some(256));
    node.output(&hog).await;
    (hog.id.attempt, hog.resources.memory_max_mb) = (2, Some(herder_drivers::Resources::UNLIMITED));
    node.output(&hog).await;

    let script = "grep Cpus_allowed_list /proc/self/status
                  dd if=/dev/zero bs=40M count=1 | { head -c1 >/dev/null; echo full; sleep 600; }";
    let mut holder = node.script(script, json!({}));
    holder.resources.cores = vec![0];
    node.start(&holder).await;
    await_log(&holder, "\t0\nfull").await;
    let stats = node.driver.stats(&holder.id).await.unwrap();
    assert!((38 << 20..64 << 20).contains(&stats.usage.unwrap()), "{stats:?}");
    node.driver.destroy(&holder.id).await.unwrap();
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn exec_enters_the_chroot() {
    let node = node();
    let launch = node.script("echo inside >/local/mark; echo up; exec sleep 600", json!({}));
    node.start(&launch).await;
    await_log(&launch, "up").await;
    let script = "id -u; cat /local/mark; until grep herder-init /proc/1/comm; do sleep 0.01; done";
    let seen = node.exec(&launch, script, false, &[]).await;
    assert_eq!(seen, (0, "65534\ninside\nherder-init\n".into(), String::new()));
    node.check_exec(&launch).await;
}
