use herder_control::{Settings, Steering, Tally, preview};
use herder_model::{DeploymentStatus, Phase, Reason};
use serde_json::json;

use crate::cluster::{Cluster, job, node, rebuilt, resolve};

#[test]
fn each_eligible_node_has_one_through_loss_return_and_collection() {
    let mut cluster = Cluster::new(2);
    cluster.run(&job("agent", "system", json!({})));
    for _ in 0..3 {
        cluster.lose(0);
        cluster.lose(1);
        assert_eq!(cluster.places("agent"), "");
        cluster.collect();
        cluster.elect();
        (0..2).for_each(|number| cluster.add(number, |_| {}));
        assert_eq!(cluster.places("agent"), "n0 n1");
    }
}

#[test]
fn an_ineligible_node_keeps_what_it_has_and_gets_nothing_new() {
    let mut cluster = Cluster::new(2);
    cluster.run(&job("old", "system", json!({})));
    cluster.ask(|control, now| control.set_eligibility(node(0), false, now)).unwrap();
    cluster.run(&job("new", "system", json!({})));
    assert_eq!(["old", "new"].map(|id| cluster.places(id)), ["n0 n1", "n1"]);
    cluster.ask(|control, now| control.set_eligibility(node(0), true, now)).unwrap();
    assert_eq!(cluster.places("new"), "n0 n1");
}

#[test]
fn a_task_that_fails_at_boot_is_replaced_after_a_growing_delay() {
    let mut cluster = Cluster::new(1);
    cluster.run(&job("agent", "system", json!({})));
    for delay in [30, 60, 120] {
        cluster.end("agent", "run", Phase::Failed);
        cluster.pass(delay - 1);
        assert_eq!(cluster.reasons("agent"), [Reason::RescheduleDelay]);
        cluster.pass(1);
        assert_eq!(cluster.places("agent"), "n0");
    }
}

#[test]
fn an_update_goes_from_node_to_node_by_its_stagger() {
    let mut cluster = Cluster::new(2);
    let agent = job("agent", "system", json!({"Update": {"MaxParallel": 1, "Stagger": "20s"}}));
    cluster.run(&agent);
    cluster.run(&rebuilt(agent));
    cluster.pass(19);
    assert_eq!(cluster.allocs("agent"), "g0 v0 run, g0 v1 run");
    cluster.pass(1);
    cluster.settle();
    assert_eq!(cluster.allocs("agent"), "g0 v1 run, g0 v1 run");
}

#[test]
fn sysbatch_runs_once_on_each_node() {
    let mut cluster = Cluster::new(1);
    cluster.run(&job("once", "sysbatch", json!({})));
    cluster.end("once", "run", Phase::Complete);
    cluster.add(1, |_| {});
    cluster.lose(0);
    cluster.add(0, |_| {});
    assert_eq!(cluster.places("once"), "n1");
}

#[test]
fn sysbatch_does_not_run_again_on_a_node_that_was_purged() {
    let mut cluster = Cluster::new(2);
    cluster.run(&job("once", "sysbatch", json!({})));
    cluster.end("once", "run", Phase::Complete);
    cluster.ask(|control, now| control.purge_node(node(0), now)).unwrap();
    cluster.add(0, |_| {});
    assert_eq!(cluster.places("once"), "n1");
}

#[test]
fn a_job_that_suits_no_node_says_so_until_one_comes() {
    for kind in ["system", "sysbatch"] {
        let mut cluster = Cluster::new(1);
        cluster.submit(&job("each", kind, json!({"Job": {"Datacenters": ["far"]}})));
        cluster.collect();
        assert_eq!(cluster.reasons("each"), [Reason::NoFeasibleNode], "{kind}");
        cluster.add(1, |node| node.datacenter = "far".to_owned());
        assert_eq!(
            (&*cluster.places("each"), cluster.reasons("each")),
            ("n1", vec![Reason::Delivery])
        );
    }
}

/// Version 1 is on one of three nodes, as a canary.
fn with_a_canary() -> Cluster {
    let mut cluster = Cluster::new(3);
    let update = json!({"Canary": 30, "MaxParallel": 3, "Stagger": "1s", "AutoRevert": true});
    let agent = job("web", "system", json!({"Update": update}));
    cluster.run(&agent);
    assert_eq!(cluster.deployment().status, DeploymentStatus::Successful);
    cluster.run(&rebuilt(agent));
    cluster.pass(5);
    assert_eq!(cluster.allocs("web"), "g0 v0 run, g0 v0 run, g0 v1 canary");
    assert_eq!(cluster.reasons("web"), [Reason::Promotion]);
    cluster
}

#[test]
fn a_plan_counts_canaries_as_such() {
    for (percent, canary, destructive) in [(30, 1, 0), (0, 0, 1)] {
        let mut cluster = Cluster::new(3);
        let update = json!({"Canary": percent, "MaxParallel": 1, "Stagger": "1s"});
        let agent = job("web", "system", json!({"Update": update}));
        cluster.run(&agent);
        cluster.pass(5);
        let request = resolve(&rebuilt(agent)).into();
        let plan = preview(cluster.state(), Settings::default(), request, cluster.now).unwrap();
        assert_eq!(plan.groups["g"], (Tally { canary, destructive, ..Tally::default() }, 2));
    }
}

#[test]
fn a_deployment_follows_the_nodes_that_come_and_go() {
    let mut cluster = with_a_canary();
    let outdated = cluster.find("web", "v0").node;
    cluster.ask(|control, now| control.set_eligibility(outdated, false, now)).unwrap();
    cluster.add(3, |_| {});
    cluster.settle();
    assert_eq!(cluster.allocs("web"), "g0 v0 run, g0 v0 run, g0 v0 run, g0 v1 canary");
    cluster.steer(Steering::Promote(Vec::new())).unwrap();
    cluster.settle();
    assert_eq!(cluster.allocs("web"), "g0 v0 run, g0 v1 run, g0 v1 run, g0 v1 run");
    assert_eq!(cluster.deployment().status, DeploymentStatus::Successful);

    cluster.ask(|control, now| control.set_eligibility(outdated, true, now)).unwrap();
    cluster.pass(5);
    cluster.settle();
    assert!(!cluster.allocs("web").contains("v0"));
}

#[test]
fn a_node_that_joins_gets_no_version_of_an_earlier_run() {
    let mut cluster = Cluster::new(1);
    let agent = job("web", "system", json!({"Update": {}}));
    cluster.run(&agent);
    cluster.stop("web", false);
    cluster.submit(&agent);
    cluster.steer(Steering::Fail).unwrap();
    cluster.add(1, |_| {});
    cluster.settle();
    assert_eq!(cluster.allocs("web"), "g0 v2 run, g0 v2 run");
}

#[test]
fn a_canary_that_fails_takes_the_job_back() {
    let mut cluster = with_a_canary();
    cluster.end("web", "canary", Phase::Failed);
    cluster.settle();
    assert_eq!(cluster.allocs("web"), "g0 v2 run, g0 v2 run, g0 v2 run");
    assert_eq!(cluster.deployment().status, DeploymentStatus::Successful);
}

#[test]
fn a_group_that_gains_its_first_node_has_no_deadline_before_its_first_placement() {
    let mut cluster = Cluster::new(1);
    let mut agent = job("web", "system", json!({"Update": {}, "Job": {"DependsOn": ["db"]}}));
    let mut picky = agent["TaskGroups"][0].clone();
    picky["Name"] = "picky".into();
    picky["Constraints"] = json!([{"LTarget": "${meta.rack}", "Operand": "=", "RTarget": "r1"}]);
    agent["TaskGroups"].as_array_mut().unwrap().push(picky);
    cluster.submit(&agent);
    cluster.add(1, |_| {});
    cluster.pass(3600);
    assert_eq!(cluster.deployment().status, DeploymentStatus::Running);
}
