//! Plugins that provide secrets, and the size of the secrets folder.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Agent, Job, text};

const PLUGIN: &str = r#"#!/bin/sh
case $CPI_OPERATION/$2 in
  fingerprint/) echo '{"type": "secrets", "version": "1.2"}' ;;
  fetch/sealed) echo '{"result": {}, "error": "the safe is sealed"}' ;;
  fetch/*) echo "{\"result\": {\"word\": \"$1 $2 $SHELF $NOMAD_NAMESPACE $NOMAD_JOB_ID\"}}" ;;
esac
"#;

fn reader(id: &'static str, path: &str) -> Job {
    let env = "env { SHELF = \"${node.datacenter}\" }";
    Job::service(id, "echo $WORD")
        .in_task(&format!("secret \"s\" {{\n provider = \"safe\"\n path = {path:?}\n {env}\n}}"))
        .in_task("env { WORD = \"${secret.s.word}\" }")
}

#[test]
fn a_job_waits_for_a_node_with_its_plugin_and_gets_its_secret_or_the_cause() {
    let mut agent = Agent::new();
    agent.submit(&reader("app", "db/${NOMAD_TASK_NAME}"));
    let wait = agent.wait_of("app", "no-feasible-node");
    assert!(text(&wait["Message"]).contains("secrets plugin \"safe\""), "{wait}");

    fs::create_dir_all(agent.sandbox.path("data/common_plugins/secrets")).unwrap();
    agent.sandbox.write("plugin", PLUGIN);
    agent.sandbox.sh("install -m 755 plugin data/common_plugins/secrets/safe");
    agent.process().signal(Signal::HUP);
    let [alloc] = agent.allocs("app", "running");
    assert_eq!(agent.log_with(&alloc, "\n"), "fetch db/main dc1 default app\n");
    let node = agent.get(&format!("node/{}", text(&agent.node()["ID"])));
    assert_eq!(node["Attributes"]["plugins.secrets.safe.version"], "1.2");

    agent.submit(&reader("other", "sealed").without_second_chances());
    let [alloc] = agent.allocs("other", "failed");
    let events = agent.alloc(&alloc)["TaskStates"]["main"]["Events"].to_string();
    assert!(events.contains("failed to fetch: the safe is sealed"), "{events}");
}

#[test]
fn the_secrets_folder_counts_as_memory() {
    let agent = Agent::new();
    let job = |id| Job::service(id, "echo $NOMAD_MEMORY_LIMIT").memory(400);
    agent.run(&job("first").in_resources("secrets = 300"));
    let [alloc] = agent.allocs("first", "running");
    assert_eq!(agent.log_with(&alloc, "\n"), "700\n");
    agent.submit(&job("second"));
    assert!(text(&agent.wait_of("second", "no-capacity")["Message"]).contains("memory"));
}

#[test]
#[ignore = "needs root"]
fn the_secrets_folder_has_the_size_that_is_asked_for() {
    let agent = Agent::new();
    let script = "df -k --output=size $NOMAD_SECRETS_DIR | tail -n 1";
    agent.run(&Job::service("app", script).in_resources("secrets = 3"));
    let [alloc] = agent.allocs("app", "running");
    assert_eq!(agent.log_with(&alloc, "\n").trim(), "3072");
}
