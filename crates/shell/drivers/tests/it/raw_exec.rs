//! `raw_exec`, and through it the keeper. As root these use cgroups, unless a test says otherwise.

use std::fs;

use futures_util::FutureExt;
use herder_drivers::{DriverKind, Error, Found};
use rustix::process::Signal;
use serde_json::json;

use crate::node::{Node, Sleeper, assert_counts_up, await_log, eventually, log, signal};

fn node() -> Node {
    Node::new(DriverKind::RawExec, json!({"enabled": true}))
}

#[tokio::test]
async fn all_output_is_stored_before_the_exit_is_reported() {
    let node = node();
    let script = "seq 400000; echo $COLOUR in $PWD >/dev/stderr; exit 3";
    let launch = node.script(script, json!({}));
    node.start(&launch).await;
    assert_eq!(node.finish(&launch).await.code, 3);
    let stdout = log(&launch, "stdout");
    assert_counts_up(&stdout);
    assert!(stdout.ends_with("\n400000\n") && launch.folders.logs().join("main.stdout.2").exists());
    assert_eq!(log(&launch, "stderr"), format!("dark red in {}\n", launch.folders.task.display()));
    assert_eq!(node.driver.find(&launch.id).await, Ok(Found::Gone));
}

#[tokio::test]
async fn a_program_is_found_among_the_tasks_files_or_named_as_missing() {
    let node = node();
    let launch = node.launch(json!({"command": "greet", "args": ["two words"]}));
    let missing = Error::Permanent("there is no program \"greet\" on this node".into());
    assert_eq!(node.driver.start(&launch).await, Err(missing));
    assert_eq!(node.driver.find(&launch.id).await, Ok(Found::Gone));

    fs::write(launch.folders.local().join("greet"), "#!/bin/sh\necho \"$1\"").unwrap();
    assert_eq!(node.output(&launch).await, "two words\n");

    let outside = node.folder.path().join("outside");
    fs::write(&outside, "#!/bin/sh").unwrap();
    let launch = node.launch(json!({"command": "link"}));
    std::os::unix::fs::symlink(&outside, launch.folders.local().join("link")).unwrap();
    let error = node.driver.start(&launch).await.unwrap_err().to_string();
    assert!(error.contains("Permission denied"), "only the task's own files are changed: {error}");
}

#[tokio::test]
async fn a_disabled_driver_starts_nothing() {
    let node = Node::new(DriverKind::RawExec, json!({}));
    assert!(!node.driver.fingerprint().await.detected);
    let refused = node.driver.start(&node.script("true", json!({}))).await.unwrap_err();
    assert_eq!(refused.to_string(), "the raw_exec driver is not available: disabled");
}

#[tokio::test]
async fn a_task_without_a_user_is_denied_by_the_ids_of_the_agent() {
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    for (key, id) in [("denied_host_uids", uid), ("denied_host_gids", gid)] {
        let node = Node::new(DriverKind::RawExec, json!({"enabled": true, key: id.to_string()}));
        let launch = node.script("true", json!({}));
        let refused = node.driver.start(&launch).await.unwrap_err();
        assert!(matches!(&refused, Error::Permanent(why) if why.contains(key)), "{refused}");
        assert_eq!(node.driver.find(&launch.id).await, Ok(Found::Gone));
    }
}

#[tokio::test]
async fn variables_that_the_node_or_the_task_denies_are_withheld() {
    let plugin = json!({"enabled": true, "denied_envvars": ["A_*"], "denied_host_uids": "424242"});
    let node = Node::new(DriverKind::RawExec, plugin);
    let mut launch = node.script("echo $A_1,$B,$BB", json!({"denied_envvars": ["B"]}));
    launch.env.extend(["A_1", "B", "BB"].map(|name| (name.to_owned(), "set".to_owned())));
    assert_eq!(node.output(&launch).await, ",,set\n");
}

#[tokio::test]
async fn a_run_starts_once_however_often_it_is_asked_to() {
    let node = node();
    let launch = node.script("echo once", json!({}));
    node.driver.start(&launch).now_or_never();
    let (first, second) = tokio::join!(node.driver.start(&launch), node.driver.start(&launch));
    first.and(second).unwrap();
    node.driver.wait(&launch.id).await.unwrap();
    assert_eq!(node.output(&launch).await, "once\n");
}

#[tokio::test]
async fn signals_reach_the_task() {
    let node = node();
    let script = "trap 'echo hup' HUP; echo up; while :; do sleep 0.01; done";
    let launch = node.script(script, json!({}));
    node.start(&launch).await;
    await_log(&launch, "up").await;
    node.driver.signal(&launch.id, "SIGHUP").await.unwrap();
    await_log(&launch, "hup").await;
    assert!(node.driver.stats(&launch.id).await.unwrap().rss > 0);
    node.driver.ask_to_stop(&launch.id, None).await.unwrap();
    let exit = node.finish(&launch).await;
    assert_eq!((exit.code, exit.signal), (130, 2));
    assert_eq!(node.driver.signal(&launch.id, "SIGHUP").await, Err(Error::NotRunning));
}

#[tokio::test]
async fn a_daemon_ends_with_its_task_and_not_with_another() {
    for no_cgroups in [false, true] {
        let node =
            Node::new(DriverKind::RawExec, json!({"enabled": true, "no_cgroups": no_cgroups}));
        let daemons = [Sleeper::new(), Sleeper::new()];
        let launches = daemons.each_ref().map(|daemon| {
            node.script(&format!("(env -i setsid {daemon} >&- 2>&- &); exec sleep 600"), json!({}))
        });
        for (launch, daemon) in launches.iter().zip(&daemons) {
            node.start(launch).await;
            daemon.await_count(1).await;
        }
        node.driver.ask_to_stop(&launches[0].id, Some("SIGTERM")).await.unwrap();
        node.finish(&launches[0]).await;
        assert_eq!(daemons.each_ref().map(Sleeper::count), [0, 1]);
        node.driver.sweep(&|_| false).await.unwrap();
        assert_eq!(daemons[1].count(), 0);
    }
}

#[tokio::test]
async fn tasks_and_exits_outlast_the_agent_and_then_the_keeper_goes() {
    let mut node = node();
    let lasting = node.script("exec sleep 600", json!({}));
    let brief = node.script("until [ -e go ]; do sleep 0.01; done; echo bye; exit 9", json!({}));
    let running = node.driver.start(&lasting).await.unwrap();
    node.start(&brief).await;
    node.restart(async {
        fs::write(brief.folders.task.join("go"), "").unwrap();
        await_log(&brief, "bye").await;
    })
    .await;
    node.driver.sweep(&|_| true).await.unwrap();
    assert_eq!(node.driver.find(&lasting.id).await, Ok(Found::Running(running)));
    assert_eq!(node.finish(&brief).await.code, 9);
    node.driver.destroy(&lasting.id).await.unwrap();

    assert_eq!(node.keepers().len(), 1);
    node.driver.shutdown().await;
    eventually("the keeper exits", || node.keepers().is_empty()).await;
}

#[tokio::test]
async fn a_new_keeper_adopts_the_tasks_of_one_that_was_killed() {
    let node = node();
    let script =
        "n=0; until [ -e go ]; do n=$((n+1)); echo $n; [ $((n%50)) = 0 ] && sleep 0.01; done";
    let launch = node.script(script, json!({}));
    node.start(&launch).await;
    await_log(&launch, "\n100\n").await;
    signal(node.keepers()[0], Signal::KILL);
    let carry_on = async {
        let seen = log(&launch, "stdout").lines().count();
        await_log(&launch, &format!("\n{}\n", seen + 500)).await;
        fs::write(launch.folders.task.join("go"), "").unwrap();
    };
    let (exit, ()) = tokio::join!(node.finish(&launch), carry_on);
    assert!(exit.message.unwrap().contains("keeper"));
    assert_counts_up(&log(&launch, "stdout"));
}

#[tokio::test]
async fn exec_runs_beside_the_task() {
    let node = node();
    let launch = node.script("exec sleep 600", json!({}));
    node.start(&launch).await;

    let guest = Sleeper::new();
    let script = format!("{guest} & wait");
    tokio::select! {
        ended = node.exec(&launch, &script, false, &[]) => panic!("{ended:?}"),
        () = guest.await_count(1) => {}
    }
    guest.await_count(0).await;
    node.check_exec(&launch).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_task_runs_as_its_user() {
    let node = node();
    let mut launch = node.script("echo $(id -u) $(id -G) >/dev/stdout", json!({}));
    launch.user = Some("4242:4343".into());
    assert_eq!(node.output(&launch).await, "4242 4343\n");
}

#[tokio::test]
#[ignore = "needs root and cgroups"]
async fn a_sweep_ends_a_task_whose_records_were_wiped() {
    let node = node();
    let stray = Sleeper::new();
    let launch = node.script(&format!("exec {stray}"), json!({}));
    node.start(&launch).await;
    stray.await_count(1).await;
    let runs = node.settings.state_dir.join("runs");
    herder_linux::task::RunFolder::of(&runs, &launch.id).remove().unwrap();
    node.driver.sweep(&|_| true).await.unwrap();
    stray.await_count(0).await;
}
