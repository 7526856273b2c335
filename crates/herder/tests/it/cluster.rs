//! Several servers: forming, failing over, coming and going.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Agent, CLIENT, Job, SERVER, column, form, servers, text, until};

const KEY: &str = "server { encrypt = \"c2l4dGVlbiBieXRlIGtleQ==\" }";
const JOINER: &str = "server { enabled = true }";

#[test]
fn any_server_answers_and_the_leaders_death_disturbs_no_task() {
    let [mut leader, one, other] = form(servers(KEY));
    for round in ["1", "2", "3"] {
        one.store("counter", round);
        assert_eq!([&other, &leader, &one].map(|server| server.stored("counter")), [round; 3]);
    }
    let stale = || other.request("GET", "var/counter?stale", "");
    until(stale, |reply| reply.header("x-nomad-knownleader") == Some("true"));

    // It is told of one server, and has to learn of the rest.
    let node = leader.client();
    other.run(&Job::service("before", "echo hello"));
    let [alloc] = one.allocs("before", "running");
    for agent in [&leader, &one, &other, &node] {
        assert_eq!(agent.log_with(&alloc, "\n"), "hello\n");
    }

    leader.crash();
    other.store("counter", "4");
    assert_eq!(one.stored("counter"), "4");
    one.run(&Job::service("after", "true"));
    assert_eq!(column(&node.get("job/before/allocations"), "ID"), [&alloc]);
    assert_eq!(other.log_with(&alloc, "\n"), "hello\n");
    one.await_member(&leader, "failed");

    leader.restart();
    assert_eq!(leader.stored("counter"), "4");
}

#[test]
fn a_node_that_cannot_reach_the_leader_is_served_through_a_follower() {
    // Nothing listens at the addresses that the servers give out.
    let unreachable = servers::<3>("").map(|server| {
        let advertise = format!("advertise {{ rpc = \"{}:1\" }}", server.http.ip());
        server.sandbox.write("config/advertise.hcl", advertise);
        server
    });
    let [leader, follower, _third] = form(unreachable);
    let node = follower.client();
    node.run(&Job::service("web", "echo hello"));
    let [alloc] = leader.allocs("web", "running");
    assert_eq!(leader.log_with(&alloc, "\n"), "hello\n");
}

#[test]
fn only_a_server_with_the_key_of_the_same_region_and_no_other_cluster_joins() {
    let mut first = Agent::configured(&[SERVER, KEY]).started();
    let address = first.http.ip();
    let cases = [
        ([JOINER, ""], "the same `encrypt` key"),
        ([JOINER, "server { encrypt = \"YW5vdGhlciBrZXkgaGVyZQ==\" }"], "the same `encrypt` key"),
        ([JOINER, &format!("region = \"mars\"\n{KEY}")], "regions are not federated"),
        ([SERVER, KEY], "belong to different clusters"),
    ];
    for (layers, why) in cases {
        let mut stranger = Agent::configured(&layers);
        stranger.restart();
        if layers[0] == SERVER {
            stranger.await_ready();
        }
        stranger.herder(&format!("server join {address}")).exits(1).says(why);
        first.process().says(why);
    }
    assert_eq!(column(&first.get("agent/members")["Members"], "Name"), [first.name()]);

    first.store("secret", "kept");
    let mut second = Agent::configured(&[JOINER, KEY]);
    second.restart();
    second.process().says("`bootstrap_expect` is not set");
    second.herder(&format!("server join {}", first.rpc)).exits(0).says("Joined 1");
    assert_eq!(second.stored("secret"), "kept");
}

#[test]
fn a_wiped_server_is_sent_a_snapshot_and_the_keys_and_takes_its_old_seat() {
    let forgetful = "server {\n raft_snapshot_threshold = 10\n raft_trailing_logs = 2\n}";
    let [mut leader, mut wiped, other] = form(servers(forgetful));
    for number in 0..30 {
        leader.store(&format!("early/{number}"), "kept");
    }
    for server in [&leader, &other] {
        until(
            || server.get("agent/self")["stats"]["raft"].clone(),
            |it| it["last_snapshot_index"] != "0",
        );
    }
    let old = leader.voters();

    wiped.crash();
    fs::remove_dir_all(wiped.sandbox.path("data")).unwrap();
    wiped.restart();
    until(
        || other.voters(),
        |now| now.len() == 3 && now.iter().any(|it| old.iter().all(|old| old["ID"] != it["ID"])),
    );
    assert_eq!(column(&other.read("operator/raft/configuration")["Servers"], "ID").len(), 3);
    leader.process().says("has been sent a snapshot");

    leader.crash();
    other.store("after", "yes");
    assert_eq!([wiped.stored("early/0"), wiped.stored("after")], ["kept", "yes"]);
}

#[test]
fn a_leader_that_is_stopped_hands_over_and_leaves_only_if_told_to() {
    let [mut first, mut second, third] = form(servers("leave_on_interrupt = true"));
    first.process().signal(Signal::TERM);
    first.process().exits(0).says("has handed over");
    assert_eq!(third.voters().len(), 3);

    first.restart();
    let transfer = format!("operator raft transfer-leadership -peer-address {}", second.rpc);
    until(|| third.herder(&transfer).wait(), |code| *code == Some(0));
    third.await_member(&first, "alive");
    second.await_member(&first, "alive");
    second.process().signal(Signal::INT);
    second.process().exits(0).says("has left the cluster");
    assert_eq!(third.voters().len(), 2);
    third.await_member(&second, "left");

    second.restart();
    until(|| third.voters().len(), |count| *count == 3);

    // A leader that is removed hands over too, and is added again since it still runs.
    let leader = [&first, &third].into_iter().find(|it| it.name() == third.leader()).unwrap();
    leader.herder(&format!("operator raft remove-peer -peer-address {}", leader.rpc)).ok();
    assert_ne!(third.leader(), leader.name());
    until(|| third.voters().len(), |count| *count == 3);
}

#[test]
fn an_operator_removes_dead_servers_but_not_the_quorum() {
    let [leader, follower, mut removed, mut dismissed, mut last] = form(servers(""));
    follower.herder("operator autopilot set-config -cleanup-dead-servers=false").ok();
    follower.herder("operator autopilot get-config").exits(0).says("CleanupDeadServers = false");
    let outdated = follower.request("PUT", "operator/autopilot/configuration?cas=1", "{}");
    assert_eq!(outdated.json(), false);
    let health = || follower.request("GET", "operator/autopilot/health", "");
    until(health, |reply| reply.status == 200 && reply.json()["FailureTolerance"] == 2);
    let report = health().json();
    assert!(report["Voters"].as_array().unwrap().contains(&report["Leader"]), "{report}");

    removed.crash();
    dismissed.crash();
    for server in [&leader, &follower, &last] {
        [&removed, &dismissed].iter().for_each(|dead| server.await_member(dead, "failed"));
    }
    until(health, |reply| reply.status == 429);
    let remove = |peer: &Agent| format!("operator raft remove-peer -peer-address {}", peer.rpc);
    follower.herder(&remove(&last)).exits(1).says("would not be alive");
    follower.herder(&remove(&removed)).ok();
    follower.herder(&remove(&removed)).exits(1).says("not found");
    follower.herder(&format!("server force-leave {}", dismissed.name())).ok();
    until(|| follower.voters().len(), |count| *count == 3);

    last.crash();
    follower.store("still", "works");
    follower.herder("operator raft list-peers").exits(0).says(&leader.name());
}

#[test]
fn peers_json_brings_back_a_cluster_that_has_lost_its_quorum() {
    let mut all = form(servers::<5>(""));
    let node = Agent::configured(&[CLIENT, &all[0].invitation()]).started();
    node.run(&Job::service("web", "true"));
    let [alloc] = node.allocs("web", "running");
    // Of the two survivors, one lacks the last write.
    all[3].crash();
    all[0].store("last", "write");
    assert_eq!(all[4].stored("last"), "write");
    all[..3].iter_mut().rev().for_each(Agent::crash);
    let [mut lost, _, _, mut behind, mut ahead] = all;
    let stale = || ahead.request("GET", "var/last?stale", "");
    let stale = until(stale, |reply| reply.header("x-nomad-knownleader") == Some("false"));
    assert_eq!(stale.json()["Items"]["value"], "write");
    let mut newcomer = Agent::configured(&[CLIENT, &ahead.invitation()]);
    newcomer.restart();
    assert_eq!(newcomer.get("var/last?stale")["Items"]["value"], "write");
    ahead.crash();

    ahead.sandbox.write("data/server/raft/peers.json", json!([{"address": "127.0.0.1:9"}]));
    ahead.launch().exits(1).says("peers.json").says(&behind.rpc.to_string());
    let list = json!([{"address": behind.rpc}, {"address": ahead.rpc}]);
    for survivor in [&mut behind, &mut ahead] {
        survivor.sandbox.write("data/server/raft/peers.json", &list);
        survivor.restart();
    }
    assert_eq!((behind.stored("last"), behind.voters().len()), (json!("write"), 2));
    behind.run(&Job::service("after", "true"));
    assert_eq!(text(&behind.alloc(&alloc)["ClientStatus"]), "running");

    lost.restart();
    lost.process().says("belong to different clusters");
}
