use std::sync::Arc;

use herder_model::{
    AllocStatus, Blocker, Duration, EventKind, Phase, Reason, TaskEvent, TaskPhase, TaskStatus,
};
use serde_json::{Value, json};

use crate::cluster::{Cluster, job, key, node, resolve};

fn needing(id: &str, needed: &str) -> Value {
    job(id, "service", json!({"Job": {"DependsOn": [needed]}}))
}

#[test]
fn nothing_is_placed_until_the_other_job_is_healthy_or_complete() {
    for (kind, phase, healthy, lack) in [
        ("service", Phase::Running, Some(true), None),
        ("service", Phase::Running, None, Some("has 0 of 1 healthy")),
        ("service", Phase::Running, Some(false), Some("has 0 of 1 healthy")),
        ("system", Phase::Running, None, None),
        ("batch", Phase::Complete, None, None),
        ("batch", Phase::Running, None, Some("has not completed")),
        ("batch", Phase::Failed, None, Some("has failed")),
        ("sysbatch", Phase::Complete, None, None),
    ] {
        let mut cluster = Cluster::new(1);
        cluster.submit(&needing("web", "db"));
        assert!(cluster.waits("web")[0].message.contains("does not exist"));
        cluster.restore();
        cluster.submit(&job("db", kind, json!({})));
        assert_eq!((&*cluster.allocs("web"), cluster.status("web")), ("", "pending"));
        cluster.report(cluster.find("db", "run").id, phase, healthy, Vec::new());
        assert_eq!(cluster.allocs("web").is_empty(), lack.is_some(), "{kind} {phase}");
        if let Some(lack) = lack {
            let [wait] = &cluster.waits("web")[..] else { panic!() };
            assert_eq!(wait.blocked_on, Some(Blocker::Job(key("db"))));
            assert!(wait.message.contains(lack), "{wait:?}");
        }
    }
}

#[test]
fn a_completed_job_is_not_collected_while_another_depends_on_it() {
    let mut cluster = Cluster::new(1);
    cluster.run(&job("schema", "batch", json!({})));
    cluster.end("schema", "run", Phase::Complete);
    cluster.run(&needing("web", "schema"));
    cluster.collect();
    cluster.add(1, |_| {});
    cluster.lose(0);
    assert_eq!(cluster.places("web"), "n1");
    cluster.stop("web", true);
    cluster.collect();
    assert_eq!(cluster.status("schema"), "gone");
}

#[test]
fn a_drain_keeps_what_could_not_be_replaced() {
    let mut cluster = Cluster::new(1);
    let db = job("db", "service", json!({}));
    cluster.run(&db);
    cluster.run(&needing("web", "db"));
    cluster.stop("db", false);
    cluster.add(1, |_| {});
    cluster.drain(0, None);
    assert_eq!(cluster.places("web"), "n0");
    assert_eq!(cluster.reasons("web"), [Reason::Dependency, Reason::Drain]);
    cluster.run(&db);
    assert_eq!(cluster.places("web"), "n1");
}

#[test]
fn a_cycle_is_refused_with_its_jobs() {
    let mut cluster = Cluster::new(1);
    cluster.submit(&needing("a", "b"));
    cluster.submit(&needing("b", "c"));
    let closing = resolve(&needing("c", "a"));
    let refusal =
        cluster.ask(|control, now| control.register_job(closing.into(), now)).unwrap_err();
    assert!(refusal.to_string().contains(r#""c" needs "a" needs "b" needs "c""#), "{refusal}");
}

#[test]
fn running_out_of_time_is_a_failure_that_only_a_person_retries() {
    let mut cluster = Cluster::new(1);
    cluster.run(&job("slow", "batch", json!({"MaxRunDuration": "1m"})));
    cluster.submit(&needing("web", "slow"));
    cluster.pass(59);
    cluster.elect();
    assert_eq!(cluster.allocs("slow"), "g0 v0 run");
    cluster.pass(1);
    cluster.settle();
    cluster.pass(3600);
    assert_eq!((&*cluster.allocs("slow"), cluster.status("slow")), ("", "dead"));
    assert!(cluster.waits("web")[0].message.contains("max_run_duration"));
    cluster.ask(|control, now| control.retry_job(&key("slow"), now)).unwrap();
    assert_eq!(cluster.allocs("slow"), "g0 v0 run");
}

#[test]
fn work_that_was_done_in_time_counts_however_late_it_is_reported() {
    use EventKind::{Killed, Terminated};
    for (last, seconds, counts) in
        [(Terminated, 60, true), (Terminated, 61, false), (Killed, 9, false)]
    {
        let mut cluster = Cluster::new(1);
        cluster.run(&job("slow", "batch", json!({"MaxRunDuration": "1m"})));
        cluster.submit(&needing("web", "slow"));
        let finished = cluster.now + Duration::from_secs(seconds);
        cluster.now = cluster.now + Duration::from_secs(100);
        cluster.elect();
        let task = TaskStatus {
            phase: TaskPhase::Dead,
            // As after a restart, and an agent that was away.
            started: Some(finished),
            finished: Some(cluster.now),
            events: vec![TaskEvent::new(finished, last, "")],
            ..TaskStatus::pending()
        };
        let tasks = FromIterator::from_iter([("t".into(), task)]);
        let status = Arc::new(AllocStatus { tasks, ..AllocStatus::bare(Phase::Complete) });
        let id = cluster.find("slow", "stop").id;
        cluster.ask(|control, now| control.report(node(0), vec![(id, status)], now));
        assert_eq!(cluster.allocs("web") == "g0 v0 run", counts, "{last} after {seconds} s");
        assert_eq!(cluster.allocs("slow"), "");
    }
}

#[test]
fn a_service_is_not_ready_while_it_has_no_copy_or_its_check_fails() {
    let mut cluster = Cluster::new(1);
    cluster.run(&job("db", "service", json!({"Count": 0})));
    cluster.submit(&needing("first", "db"));
    assert!(cluster.waits("first")[0].message.contains("a count of 0"));
    cluster.run(&job("db", "service", json!({})));
    assert_eq!(cluster.allocs("first"), "g0 v0 run");

    let db = cluster.find("db", "run").clone();
    for (ailment, want) in [(Some("its check fails"), ""), (None, "g0 v0 run")] {
        let status = AllocStatus {
            ailment: ailment.map(Box::from),
            ..db.status.as_deref().unwrap().clone()
        };
        cluster.ask(|control, now| control.report(db.node, vec![(db.id, Arc::new(status))], now));
        cluster.submit(&needing("second", "db"));
        assert_eq!(cluster.allocs("second"), want);
        assert!(ailment.is_none_or(|it| cluster.waits("second")[0].message.contains(it)));
    }
}

#[test]
fn a_client_that_drops_herders_own_settings_is_warned() {
    let mut cluster = Cluster::new(1);
    cluster.submit(&needing("web", "db"));
    for want in ["depends_on", ""] {
        let plain = resolve(&job("web", "service", json!({})));
        let done = cluster.ask(|control, now| control.register_job(plain.into(), now)).unwrap();
        let said = done.warnings.concat();
        assert!(said.contains(want) && said.is_empty() == want.is_empty(), "{said}");
    }
}
