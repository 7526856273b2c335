use herder_model::DrainStatus::{Complete, Draining};
use herder_model::{Departure, DrainStatus, Duration, Phase, Reason};
use serde_json::{Value, json};

use crate::cluster::{Cluster, job, node, web};

/// The jobs run on `n0`, and `n1` is empty.
fn running(jobs: &[Value]) -> Cluster {
    let mut cluster = Cluster::new(1);
    jobs.iter().for_each(|job| cluster.run(job));
    cluster.add(1, |_| {});
    cluster.settle();
    cluster
}

fn drain(cluster: &Cluster) -> DrainStatus {
    cluster.state().node(node(0)).unwrap().drain.as_ref().unwrap().status
}

#[test]
fn a_service_moves_as_migrate_allows_and_the_drain_ends_only_after_the_exit() {
    let mut cluster = running(&[web(json!({"Count": 2}))]);
    cluster.drain(0, None);
    let stages = [
        ("g0 v0 held, g0 v0 stop, g1 v0 run", Draining),
        ("g0 v0 run, g1 v0 run", Draining),
        ("g0 v0 run, g1 v0 held, g1 v0 stop", Draining),
        ("g0 v0 run, g1 v0 run", Complete),
    ];
    for want in stages {
        assert_eq!((&*cluster.allocs("web"), drain(&cluster)), want);
        cluster.step();
    }
    assert_eq!(cluster.places("web"), "n1 n1");
}

#[test]
fn an_allocation_with_no_health_on_record_migrates() {
    let mut cluster = Cluster::new(1);
    cluster.submit(&web(json!({})));
    cluster.add(1, |_| {});
    cluster.drain(0, None);
    assert_eq!(cluster.places("web"), "n1");
}

#[test]
fn batch_work_may_finish_until_the_deadline_and_system_jobs_leave_last() {
    let mut cluster =
        running(&[job("work", "batch", json!({})), job("agent", "system", json!({}))]);
    cluster.drain(0, Some(60));
    cluster.pass(59);
    assert_eq!(["work", "agent"].map(|id| cluster.places(id)), ["n0", "n0 n1"]);
    assert_eq!(cluster.reasons("work"), [Reason::Drain]);
    cluster.pass(1);
    cluster.settle();
    assert_eq!(
        (["work", "agent"].map(|id| cluster.places(id)), drain(&cluster)),
        (["n1"; 2].map(String::from), Complete)
    );
}

#[test]
fn system_jobs_leave_as_soon_as_the_rest_has() {
    let mut cluster =
        running(&[job("work", "batch", json!({})), job("agent", "system", json!({}))]);
    cluster.drain(0, None);
    cluster.end("work", "run", Phase::Complete);
    assert_eq!(cluster.places("agent"), "n1");
}

#[test]
fn a_drain_ends_when_its_node_is_lost() {
    let mut cluster = running(&[job("work", "batch", json!({}))]);
    cluster.drain(0, None);
    cluster.lose(0);
    assert_eq!((drain(&cluster), &*cluster.places("work")), (Complete, "n1"));
}

fn depart(cluster: &mut Cluster, seconds: i64, ignore_system_jobs: bool) -> bool {
    let departure = Departure { within: Duration::from_secs(seconds), ignore_system_jobs };
    cluster.ask(|control, now| control.depart(node(0), departure, now))
}

#[test]
fn a_departing_node_may_go_once_its_work_has_left() {
    for (ignore_system_jobs, agents) in [(false, "n1"), (true, "n0 n1")] {
        let mut cluster = running(&[web(json!({})), job("agent", "system", json!({}))]);
        for _ in 0..2 {
            assert!(!depart(&mut cluster, 60, ignore_system_jobs));
        }
        cluster.settle();
        assert!(depart(&mut cluster, 60, ignore_system_jobs));
        assert_eq!(["web", "agent"].map(|id| cluster.places(id)), ["n1", agents]);
        assert!(!cluster.state().node(node(0)).unwrap().eligible);
    }
}

#[test]
fn a_departure_only_ever_brings_a_deadline_forward() {
    for (ordered, want) in [(None, 60), (Some(600), 60), (Some(30), 30)] {
        let mut cluster = running(&[job("work", "batch", json!({}))]);
        cluster.drain(0, ordered);
        for _ in 0..want {
            assert!(!depart(&mut cluster, 60, false));
            assert_eq!(cluster.places("work"), "n0");
            cluster.pass(1);
        }
        cluster.settle();
        assert!(depart(&mut cluster, 60, false), "{ordered:?}");
    }
}
