//! Between allocations, and across restarts of the agent and the machine.

use herder_lifecycle::{Action, DiskUsage, Event, Failure, Refusal, Request, Settings};
use herder_model::Phase::{Complete, Failed, Running};
use herder_model::{Allocation, AssignedPort, Blocker, Desired, Reason, Slot, StopReason};
use serde_json::json;

use crate::jobs::{A, B, C, job, port, service};
use crate::world::World;

#[test]
fn a_start_waits_for_what_a_stopping_allocation_holds() {
    type Edit = fn(&mut Allocation);
    let cases: [(&str, Edit, i64); 5] = [
        ("nothing", |_| {}, 0),
        ("a port", |row| row.ports = vec![port("http", 80)], 5),
        (
            "a shared port",
            |row| row.ports = vec![AssignedPort { is_shared: true, ..port("http", 80) }],
            0,
        ),
        ("room", |row| row.size.memory_mb = 600, 5),
        ("its slot", |row| row.slot = Slot::Index(0), 5),
    ];
    for (shared, edit, start) in cases {
        let mut world = World::new();
        world.stubborn = true;
        world.place(A, &service(), edit);
        world.settle();
        world.stop(A);
        world.place(B, &service(), edit);
        world.settle();
        let blocker = world.status(B).waits[0].blocked_on.clone();
        assert_eq!(blocker, (start > 0).then_some(Blocker::Allocation(A)), "{shared}");
        world.pass(60);
        assert_eq!(world.times("Start"), [0, start], "{shared}");
    }
}

#[test]
fn waiting_for_an_unkillable_allocation_has_an_end() {
    let mut world = World::new();
    world.hung = ["AskToStop", "Kill"].into();
    world.place(A, &service(), |row| row.ports = vec![port("http", 80)]);
    world.settle();
    world.stop(A);
    world.place(B, &service(), |row| row.ports = vec![port("http", 80)]);
    world.pass(30);
    assert_eq!(world.waits(B), [Reason::PreviousAllocation]);
    world.pass(30);
    assert!(world.reported[&B].failure().unwrap().contains("port 80"));
}

#[test]
fn one_that_arrives_stopped_completes_without_a_trace() {
    let mut world = World::new();
    world.place(A, &service(), |row| row.desired = Desired::Stop(StopReason::NotNeeded));
    world.settle();
    assert_eq!((world.reported[&A].phase, world.folders.len()), (Complete, 0));
}

#[test]
fn ended_keeps_the_files_and_removed_or_absent_does_not() {
    let mut world = World::new();
    [A, B, C].into_iter().for_each(|id| world.run(id, &service()));
    world.rows.retain(|&id, _| id == A);
    world.send(false, vec![], vec![A], vec![B]);
    world.settle();
    assert_eq!((world.runs.len(), &world.folders), (1, &[A, C].into()));
    world.connect();
    world.settle();
    assert_eq!((world.runs.len(), &world.folders), (0, &[A].into()));
    world.feed(Event::Abandon);
    world.settle();
    assert_eq!((world.machine.allocations().count(), world.folders.len()), (0, 0));
}

#[test]
fn a_new_agent_takes_over_what_it_finds() {
    // The exit while the agent was away, and then the phase, the starts and the restarts.
    let cases = [
        ("service", None, Running, 1, 0),
        ("service", Some(1), Running, 2, 1),
        ("batch", Some(0), Complete, 1, 0),
    ];
    for (kind, exit, phase, starts, restarts) in cases {
        // With and without the time to write down that it had started.
        for seconds in [0, 1] {
            let mut world = World::new();
            world.run(A, &job(kind, json!({})));
            world.pass(seconds);
            let run = world.started[0].run.clone();
            exit.into_iter().for_each(|code| world.end(&run, code));
            world.failing.insert("Find", Failure::transient("the engine is down"));
            world.crash();
            world.pass(100);
            assert!(world.status(A).waits[0].message.contains("the engine is down"));
            world.failing.clear();
            world.pass(10);
            world.reported.clear();
            world.connect();
            world.settle();
            let status = &world.reported[&A];
            let got = (status.phase, world.started.len(), status.tasks["t"].restarts);
            assert_eq!(got, (phase, starts, restarts), "{kind} {exit:?}");
        }
    }
}

#[test]
fn after_a_reboot_only_system_jobs_start_unasked() {
    let once = || json!({"RestartPolicy": {"Attempts": 0}});
    let mut world = World::new();
    world.run(A, &job("system", once()));
    world.run(B, &job("service", once()));
    world.run(C, &job("service", once()));
    world.pass(1);
    world.reboot();
    world.pass(60);
    world.crash();
    world.pass(60);
    assert_eq!([A, B, C].map(|id| world.alive(id)), [1, 0, 0]);
    world.stop(C);
    world.connect();
    world.settle();
    assert_eq!([A, B, C].map(|id| world.alive(id)), [1, 1, 0]);
    assert_eq!(world.started.len(), 5);
}

#[test]
fn a_finished_allocation_never_runs_again() {
    let mut world = World::new();
    world.run(A, &job("batch", json!({"RestartPolicy": {"Attempts": 0}})));
    world.exit(A, "t", 1);
    for collected in [false, true] {
        if collected {
            assert_eq!(world.ask(Request::Collect(Some(A))), Some(Ok(())));
            world.pass(1);
        }
        // As a server that was restored from a snapshot would have it.
        world.reported.clear();
        world.reboot();
        world.connect();
        world.pass(60);
        assert_eq!((world.reported[&A].phase, world.started.len()), (Failed, 1));
        assert_eq!(world.folders.is_empty(), collected);
    }
}

#[test]
fn files_go_oldest_first_and_never_before_the_servers_know() {
    let full = DiskUsage { space: 90.0, inodes: 0.0 };
    let cases = [
        (3, DiskUsage::default(), vec![A, B, C]),
        (2, DiskUsage::default(), vec![A, C]),
        (3, full, vec![C]),
    ];
    for (max_allocs, disk_usage, kept) in cases {
        let mut settings = Settings::default();
        settings.client.gc.max_allocs = max_allocs;
        let mut world = World::with(settings);
        [A, B, C].into_iter().for_each(|id| world.run(id, &job("batch", json!({}))));
        (world.disk_usage, world.hung) = (disk_usage, ["Report"].into());
        for id in [B, A] {
            world.exit(id, "t", 0);
            world.pass(600);
            assert_eq!(world.ask(Request::Collect(Some(id))), Some(Err(Refusal::InUse(id))));
        }
        assert_eq!(world.folders.len(), 3);
        world.hung.clear();
        world.pass(60);
        assert_eq!(Vec::from_iter(world.folders), kept);
    }
}

#[test]
fn a_start_waits_for_a_core_that_is_still_held() {
    let mut world = World::new();
    let pin = |row: &mut Allocation| row.extras.cores = vec![("t".into(), 0)];
    world.place(A, &service(), pin);
    world.settle();
    world.stubborn = true;
    world.stop(A);
    world.place(B, &service(), pin);
    world.pass(4);
    assert_eq!((world.alive(A), world.alive(B)), (1, 0));
    world.pass(2);
    assert_eq!((world.alive(A), world.alive(B)), (0, 1));
}

#[test]
fn a_stop_that_outlives_the_agent_does_not_wait_long_for_a_driver_that_hangs() {
    let mut world = World::new();
    world.run(A, &service());
    world.stubborn = true;
    world.stop(A);
    world.settle();
    world.hung.insert("Find");
    world.crash();
    world.pass(10);
    assert_eq!(world.alive(A), 0);
}

#[test]
fn batch_work_whose_start_was_never_answered_is_not_done_twice() {
    let mut world = World::new();
    world.hung.insert("Start");
    world.run(A, &job("batch", json!({})));
    let start = world.calls.values().find(|action| matches!(action, Action::Start(_))).cloned();
    world.perform(start.unwrap());
    world.exit(A, "t", 0);
    world.pass(200);
    assert_eq!((world.status(A).phase, world.times("Start").len()), (Complete, 1));
}

#[test]
fn a_start_that_hangs_times_out_and_delays_no_other_allocation() {
    let mut world = World::new();
    world.hung.insert("Start");
    world.run(A, &job("service", json!({"RestartPolicy": {"Attempts": 0}})));
    // Its answer never comes.
    world.calls.clear();
    world.hung.clear();
    world.run(B, &service());
    assert_eq!((world.waits(A), world.alive(B)), (vec![Reason::Starting], 1));
    world.pass(121);
    assert!(world.reported[&A].failure().unwrap().contains("timed out"));
}

#[test]
fn a_failed_task_stays_dead_when_its_agent_restarts() {
    for kind in ["service", "system"] {
        let mut world = World::new();
        world.run(A, &job(kind, json!({"RestartPolicy": {"Attempts": 0}})));
        // The server has not heard, and so offers the allocation again.
        world.hung.insert("Report");
        world.exit(A, "t", 1);
        world.crash();
        world.hung.clear();
        world.connect();
        world.pass(600);
        assert_eq!((world.started.len(), world.has_ended(A)), (1, true));
    }
}

#[test]
fn no_phantom_holds_a_static_port_after_a_power_cut() {
    let mut world = World::new();
    world.place(A, &service(), |row| row.ports = vec![port("http", 80)]);
    world.settle();
    world.reboot();
    world.stop(A);
    world.place(B, &service(), |row| row.ports = vec![port("http", 80)]);
    world.connect();
    world.settle();
    assert_eq!((world.has_ended(A), world.alive(B), world.started.len()), (true, 1, 2));
}
