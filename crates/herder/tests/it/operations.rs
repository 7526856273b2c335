//! What an operator does to a running cluster.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Agent, CLIENT, Job, Sandbox, column, text, until};

#[test]
fn a_canary_runs_beside_the_old_version_until_it_is_promoted() {
    let agent = Agent::new();
    let version = |script| Job::service("web", script).count(2).in_group("update { canary = 1 }");
    agent.run(&version("echo old"));
    let old = agent.allocs::<2>("web", "running");

    agent.submit(&version("echo new"));
    agent.wait_of("web", "promotion");
    let running = agent.allocs::<3>("web", "running");
    assert!(old.iter().all(|id| running.contains(id)));

    agent.herder("job promote web").ok();
    until(|| agent.get("job/web/deployment"), |deployment| deployment["Status"] == "successful");
    for alloc in agent.allocs::<2>("web", "running") {
        assert_eq!(agent.log_with(&alloc, "\n"), "new\n");
    }
}

#[test]
fn a_drain_moves_work_away_and_keeps_new_work_off() {
    let server = Agent::server();
    let first = server.client();
    let job = Job::service("web", "true").in_group("migrate { min_healthy_time = \"100ms\" }");
    server.run(&job.clone().count(2));
    let second = server.client();

    server.herder(&format!("node drain -enable -yes {}", text(&first.node()["ID"]))).ok();
    server.allocs::<2>("web", "complete");
    assert_eq!(first.node()["SchedulingEligibility"], "ineligible");
    server.run(&job.count(3));
    for alloc in server.allocs::<3>("web", "running") {
        assert_eq!(server.alloc(&alloc)["NodeID"], second.node()["ID"]);
    }
}

#[test]
fn a_retry_gives_failed_work_a_fresh_start_and_no_new_version() {
    let agent = Agent::new();
    let script = format!("[ $NOMAD_ALLOC_INDEX = 0 ] || [ -e {:?} ]", agent.sandbox.path("mended"));
    let job = Job::batch("import", &script).count(2).without_second_chances();
    agent.run(&job);
    agent.wait_of("import", "reschedule-exhausted");
    agent.with_file("job plan", &job).says("job retry");

    agent.sandbox.write("mended", "");
    agent.herder("job retry import").ok();
    agent.allocs::<2>("import", "complete");
    assert_eq!(column(&agent.get("job/import/allocations"), "ID").len(), 3);
    assert_eq!(agent.get("job/import")["Version"], 0);
}

#[test]
fn a_nodes_new_meta_wakes_the_work_that_waits_for_it() {
    let agent = Agent::new();
    let constraint = "constraint {\n attribute = \"${meta.role}\"\n value = \"db\"\n}";
    agent.submit(&Job::batch("picky", "true").with(constraint));
    agent.wait_of("picky", "no-feasible-node");
    agent.herder("node meta apply role=db").ok();
    agent.allocs::<1>("picky", "complete");
}

#[test]
fn namespaces_keep_jobs_of_one_name_apart() {
    let agent = Agent::new();
    let job = Job::service("web", "echo in $NOMAD_NAMESPACE");
    agent.with_file("job run -namespace team", &job).exits(1).says("namespace apply");
    agent.herder("namespace apply team").ok();
    agent.with_file("job run -namespace team", &job).ok();
    agent.run(&job);
    assert_eq!(column(&agent.get("jobs?namespace=*"), "Namespace"), ["default", "team"]);

    agent.herder("job stop -purge web").ok();
    let log = || agent.herder("alloc logs -namespace team -job web").ok();
    until(log, |log| log == "in team\n");
    assert_eq!(
        column(&agent.get("job/web/allocations?namespace=team"), "ClientStatus"),
        ["running"]
    );
    agent.herder("namespace delete team").exits(1);
}

#[test]
fn system_gc_forgets_what_is_finished_and_nothing_else() {
    let agent = Agent::new();
    agent.run(&Job::service("web", "true"));
    agent.run(&Job::batch("once", "true"));
    let ([kept], [done]) = (agent.allocs("web", "running"), agent.allocs("once", "complete"));
    until(|| agent.get("job/once"), |job| job["Status"] == "dead");
    let folder = |alloc: &str| agent.sandbox.path(&format!("data/alloc/{alloc}"));
    assert!(folder(&done).exists());

    agent.herder("system gc").ok();
    until(|| agent.get("jobs"), |jobs| column(jobs, "ID") == ["web"]);
    until(|| folder(&done).exists(), |exists| !exists);
    assert_eq!(column(&agent.get("allocations"), "ID"), [&kept]);
    assert!(folder(&kept).exists());
    assert_eq!(agent.get("why")["Waits"], json!([]));
}

#[test]
fn a_lists_flag_is_refused_by_name_where_one_thing_is_shown() {
    let sandbox = Sandbox::new();
    let commands = [
        "node status 4f2a",
        "node status -self",
        "volume status 4f2a",
        "job status web",
        "job deployments -latest web",
    ];
    for command in commands {
        for flag in ["-filter", "-per-page", "-page-token"] {
            let mut refused = sandbox.herder(command.split(' ').chain([flag, "1"]));
            refused.exits(1).says("cannot be used with").says(flag);
        }
    }
}

#[test]
fn the_servers_health_and_a_snapshots_contents_are_shown_as_text_and_as_json() {
    let agent = Agent::server();
    let json = |line: &str| agent.herder(line).ok().parse::<Value>().unwrap();
    until(|| agent.request("GET", "operator/autopilot/health", ""), |reply| reply.status == 200);
    agent.herder("operator autopilot health").exits(0).says("Healthy: true").says("agent-127.");
    assert_eq!(json("operator autopilot health -json")["Servers"][0]["Leader"], true);

    agent.submit(&Job::service("web", "true"));
    agent.herder("operator snapshot save saved").ok();
    let held = json("operator snapshot inspect -json saved");
    assert_eq!(held["Stats"][0], json!({"Name": "Jobs", "Count": 1}));
    agent.herder("operator snapshot inspect saved").exits(0).says(text(&held["Meta"]["ID"]));
}

#[test]
fn a_node_is_drained_before_it_stops_on_a_signal_that_it_leaves_on() {
    let server = Agent::server();
    let leaving = "leave_on_terminate = true\nclient {\n drain_on_shutdown {}\n}";
    let mut first = Agent::configured(&[CLIENT, leaving, &server.invitation()]).started();
    let node = format!("node/{}", text(&first.node()["ID"]));
    server.run(&Job::service("web", "exec sleep 600"));
    let [before] = server.allocs("web", "running");
    let second = server.client();
    first.process().signal(Signal::INT);
    first.process().exits(0);
    assert_eq!(server.get(&node)["SchedulingEligibility"], "eligible");

    first = first.started();
    first.process().signal(Signal::TERM);
    first.process().exits(0).says("the node is drained");
    assert_eq!(server.alloc(&before)["ClientStatus"], "complete");
    assert_eq!(server.get(&node)["LastDrain"]["Meta"]["message"], "shutting down");
    let [after] = server.allocs("web", "running");
    assert_eq!(server.alloc(&after)["NodeID"], second.node()["ID"]);
}
