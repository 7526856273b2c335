//! Where work goes, and why it waits.

use crate::harness::{Agent, CLIENT, Job, column, text, until};

#[test]
fn work_without_room_says_so_and_starts_when_room_appears() {
    let agent = Agent::new();
    agent.run(&Job::service("first", "true").memory(700));
    agent.with_file("job run", &Job::batch("second", "true").memory(600)).exits(2).says("memory");
    let wait = agent.wait_of("second", "no-capacity");
    let message = text(&wait["Message"]);
    assert!(["memory", "600", "324"].iter().all(|part| message.contains(part)), "{message}");
    agent.herder("why").exits(0).says("second").says(message).says(text(&wait["Remedy"]));

    agent.herder("job stop first").ok();
    agent.allocs::<1>("second", "complete");
    until(|| agent.get("why"), |why| column(&why["Waits"], "Reason").is_empty());
}

#[test]
fn work_that_no_node_suits_names_the_filter_and_starts_when_one_joins() {
    let agent = Agent::new();
    let constraint = "constraint {\n attribute = \"${meta.disk}\"\n value = \"ssd\"\n}";
    agent.with_file("job run", &Job::batch("picky", "true").with(constraint)).exits(2);
    agent.wait_of("picky", "no-feasible-node");
    agent.herder("why picky").exits(0).says("meta.disk");

    let meta = "client { meta { disk = \"ssd\" } }";
    let suited = Agent::configured(&[CLIENT, &agent.invitation(), meta]).started();
    let [alloc] = agent.allocs("picky", "complete");
    assert_eq!(agent.alloc(&alloc)["NodeID"], suited.node()["ID"]);
}

#[test]
fn simulated_nodes_take_work_and_report_it_running() {
    let server = Agent::server();
    let mut fleet = server.herder(&format!("sim nodes -count 20 -servers {}", server.rpc));
    fleet.says("20 of 20 nodes are connected");
    server.run(&Job::service("web", "true").count(20).with("constraint { distinct_hosts = true }"));
    server.allocs::<20>("web", "running");
    let allocs = server.get("job/web/allocations");
    assert_eq!(std::collections::BTreeSet::from_iter(column(&allocs, "NodeID")).len(), 20);
    server.run(&Job::batch("report", "true").count(5));
    server.allocs::<5>("report", "complete");
}

#[test]
fn a_port_that_ignores_collisions_neither_waits_nor_keeps_others_waiting() {
    let agent = Agent::new();
    let job = |id, is_shared: bool| {
        let port = format!("port \"p\" {{\n static = 8080\n ignore_collision = {is_shared}\n}}");
        Job::service(id, "echo $NOMAD_PORT_p").in_group(&format!("network {{\n{port}\n}}"))
    };
    agent.run(&job("before", true).count(2));
    agent.run(&job("holder", false));
    agent.run(&job("after", true));
    let [alloc] = agent.allocs("after", "running");
    assert_eq!(agent.log_with(&alloc, "\n"), "8080\n");
    agent.submit(&job("rival", false));
    assert!(agent.wait_of("rival", "no-capacity")["Message"].to_string().contains("8080"));
}
