use herder_model::{DeploymentStatus, Phase, Reason};
use serde_json::{Value, json};

use crate::cluster::{Cluster, port, rebuilt, web, with};

fn surging(more: Value) -> Value {
    web(with(json!({"Update": {"MaxSurge": 1}, "Migrate": {"MaxSurge": 1}}), more))
}

/// The job runs on `n0`, and `n1` is empty.
fn running(spec: &Value) -> Cluster {
    let mut cluster = Cluster::new(1);
    cluster.run(spec);
    cluster.add(1, |_| {});
    cluster
}

#[test]
fn a_successor_is_healthy_before_its_predecessor_stops_and_there_is_one_extra_copy() {
    type Begin = fn(&mut Cluster, Value);
    let update: Begin = |cluster, spec| cluster.submit(&rebuilt(spec));
    let drain: Begin = |cluster, _| cluster.drain(0, None);
    let cases = [
        (
            update,
            [
                "g0 v0 run, g0 v1 surge, g1 v0 run",
                "g0 v0 stop, g0 v1 run, g1 v0 run",
                "g0 v1 run, g1 v0 run, g1 v1 surge",
                "g0 v1 run, g1 v0 stop, g1 v1 run",
                "g0 v1 run, g1 v1 run",
            ],
        ),
        (
            drain,
            [
                "g0 v0 run, g0 v0 surge, g1 v0 run",
                "g0 v0 run, g0 v0 stop, g1 v0 run",
                "g0 v0 run, g1 v0 run, g1 v0 surge",
                "g0 v0 run, g1 v0 run, g1 v0 stop",
                "g0 v0 run, g1 v0 run",
            ],
        ),
    ];
    for (begin, stages) in cases {
        let spec = surging(json!({"Count": 2}));
        let mut cluster = running(&spec);
        begin(&mut cluster, spec);
        for want in stages {
            cluster.restore();
            assert_eq!(cluster.allocs("web"), want);
            cluster.step();
        }
        assert_eq!(cluster.reasons("web"), []);
    }
}

#[test]
fn a_bad_version_never_costs_the_old_copy() {
    let spec = surging(json!({}));
    let mut cluster = running(&spec);
    cluster.submit(&rebuilt(spec));
    cluster.report(cluster.find("web", "surge").id, Phase::Running, Some(false), Vec::new());
    cluster.pass(600);
    cluster.settle();
    assert_eq!(cluster.deployment().status, DeploymentStatus::Failed);
    assert_eq!(cluster.allocs("web"), "g0 v0 run");

    cluster.drain(0, None);
    cluster.settle();
    assert_eq!((&*cluster.allocs("web"), &*cluster.places("web")), ("g0 v0 run", "n1"));
}

#[test]
fn a_drain_says_what_is_wrong_with_the_successor_and_keeps_its_deadline() {
    for (phase, reason) in
        [(Phase::Running, Reason::Surge), (Phase::Failed, Reason::RescheduleDelay)]
    {
        let mut cluster = running(&surging(json!({})));
        cluster.drain(0, Some(20));
        cluster.report(cluster.find("web", "surge").id, phase, Some(false), Vec::new());
        cluster.pass(19);
        assert_eq!(cluster.reasons("web"), [reason, Reason::Drain]);
        assert!(cluster.places("web").contains("n0"));
        cluster.pass(1);
        assert_eq!(cluster.places("web"), "n1");
    }
}

#[test]
fn a_successor_takes_over_at_once_from_a_lost_predecessor() {
    let mut cluster = running(&surging(json!({})));
    cluster.drain(0, None);
    cluster.lose(0);
    assert_eq!((&*cluster.allocs("web"), &*cluster.places("web")), ("g0 v0 run", "n1"));
}

#[test]
fn without_room_for_the_extra_copy_the_update_waits() {
    let (mut cluster, spec) = (Cluster::new(1), surging(json!({"Networks": port(80)})));
    cluster.run(&spec);
    cluster.run(&rebuilt(spec));
    assert_eq!(
        (&*cluster.allocs("web"), cluster.reasons("web")),
        ("g0 v0 run", vec![Reason::NoCapacity])
    );
    assert!(cluster.waits("web")[0].message.contains("max_surge"));
    cluster.add(1, |_| {});
    cluster.settle();
    assert_eq!(cluster.allocs("web"), "g0 v1 run");
}

#[test]
fn an_update_leaves_the_copies_as_far_apart_as_they_were() {
    let (mut cluster, mut spec) = (Cluster::new(2), surging(json!({"Count": 2})));
    for round in 0..3 {
        spec["TaskGroups"][0]["Tasks"][0]["Env"] = json!({"ROUND": round.to_string()});
        cluster.run(&spec);
        assert_eq!(cluster.allocs("web"), format!("g0 v{round} run, g1 v{round} run"));
        assert_eq!(cluster.places("web"), "n0 n1");
    }
}
