//! Services: where and when they are listed, and what their checks decide.

use herder_lifecycle::{Failure, Request};
use herder_model::{AssignedPort, DeploymentId, Reason};
use serde_json::{Value, json};

use crate::jobs::{A, job, merged, port, task};
use crate::world::World;

fn service(more: Value) -> Value {
    json!([merged(json!({"Name": "web", "Provider": "nomad", "PortLabel": "http"}), more)])
}

fn checked(more: Value) -> Value {
    service(
        json!({"Checks": [merged(json!({"Type": "tcp", "Interval": "10s", "Timeout": "1s"}), more)]}),
    )
}

fn run(group: Value, canary: bool) -> World {
    let network =
        json!({"Networks": [{"Mode": "bridge", "DynamicPorts": [{"Label": "http", "To": 80}]}]});
    let mut world = World::new();
    world.place(A, &job("service", merged(network, group)), |row| {
        row.ports = vec![AssignedPort { to: Some(80), ..port("http", 20_000) }];
        (row.canary, row.deployment) = (canary, Some(DeploymentId::MIN));
    });
    world
}

fn listed(world: &World) -> Vec<String> {
    let offers = world.reported[&A].services.iter();
    offers
        .map(|it| format!("{} {}:{} {}", it.name, it.address, it.port, it.tags.join(",")))
        .collect()
}

#[test]
fn a_service_has_the_address_and_tags_that_its_job_asks_for() {
    let tags =
        json!({"Name": "${NOMAD_JOB_NAME}-a", "Tags": ["${meta.rack}"], "CanaryTags": ["new"]});
    let cases = [
        (tags.clone(), false, "web-a 10.0.0.1:20000 r7"),
        (tags, true, "web-a 10.0.0.1:20000 new"),
        (json!({"Tags": ["old"]}), true, "web 10.0.0.1:20000 old"),
        (json!({"AddressMode": "alloc"}), false, "web 172.26.64.2:80 "),
        (json!({"AddressMode": "alloc", "PortLabel": "81"}), false, "web 172.26.64.2:81 "),
        (json!({"Address": "${node.unique.name}.example"}), false, "web n1.example:20000 "),
    ];
    for (more, canary, want) in cases {
        let mut world = run(json!({"Services": service(more)}), canary);
        world.pass(1);
        assert_eq!(listed(&world), [want]);
        world.crash();
        world.connect();
        world.pass(1);
        assert_eq!(listed(&world), [want]);
    }
}

#[test]
fn a_service_is_withdrawn_before_the_shutdown_delay_also_in_a_restart() {
    let of_task = task("t", json!({"Services": service(json!({})), "ShutdownDelay": "5s"}));
    for group in [
        json!({"Services": service(json!({})), "ShutdownDelay": "5s"}),
        json!({"Tasks": [of_task]}),
    ] {
        let mut world = run(group, false);
        world.settle();
        world.ask(Request::Restart { alloc: A, task: None, finished_too: false });
        assert!(listed(&world).is_empty());
        world.pass(10);
        assert_eq!(listed(&world).len(), 1);
        world.stop(A);
        world.settle();
        assert!(listed(&world).is_empty());
        world.pass(10);
        assert_eq!(world.times("AskToStop"), [5, 15]);
    }
}

#[test]
fn health_waits_for_the_checks_that_count() {
    let cases = [
        (json!({}), "checks", 100, true),
        (json!({}), "checks", 400, false),
        (json!({}), "task_states", 400, true),
        (json!({"OnUpdate": "ignore"}), "checks", 400, true),
    ];
    for (check, health_check, down, healthy) in cases {
        let mut world = run(
            json!({"Services": checked(check), "Update": {"HealthCheck": health_check}}),
            false,
        );
        world.failing.insert("Probe", Failure::transient("refused"));
        world.pass(down);
        if world.status(A).health.is_none() {
            let wait = &world.status(A).waits[0];
            assert!(wait.reason == Reason::Health && wait.message.contains("refused"), "{wait:?}");
        }
        world.failing.clear();
        world.pass(21);
        assert_eq!(world.status(A).health.map(|health| health.healthy), Some(healthy));
    }
}

#[test]
fn check_restart_needs_failures_in_a_row_after_the_grace_and_uses_attempts() {
    let mut world = run(
        json!({"Services": checked(json!({"CheckRestart": {"Limit": 3, "Grace": "30s"}}))}),
        false,
    );
    world.pass(35);
    for _ in 0..3 {
        world.failing.insert("Probe", Failure::transient("refused"));
        world.pass(20);
        world.failing.clear();
        world.pass(10);
    }
    assert_eq!(world.started.len(), 1);
    world.failing.insert("Probe", Failure::transient("refused"));
    world.pass(600);
    let (stops, starts) = (world.times("AskToStop"), world.times("Start"));
    assert_eq!((stops.len(), stops[0], world.status(A).tasks["t"].failed), (3, 150, true));
    assert!((50..=60).contains(&(stops[1] - starts[1])), "{starts:?} {stops:?}");
}

#[test]
fn check_restart_spares_a_group_whose_main_tasks_have_not_all_started() {
    let waiting = task("waiting", json!({"Templates": [{"EmbeddedTmpl": "x", "DestPath": "x"}]}));
    let services = checked(json!({"CheckRestart": {"Limit": 1}}));
    let mut world =
        run(json!({"Services": services, "Tasks": [task("t", json!({})), waiting]}), false);
    world.failing.insert("Probe", Failure::transient("refused"));
    world.pass(600);
    assert_eq!((world.started.len(), world.running()), (1, "t".into()));
}

#[test]
fn a_check_that_fails_after_the_verdict_is_reported_until_it_passes_again() {
    for (health_check, counts) in [("checks", true), ("task_states", false)] {
        let update = json!({"HealthCheck": health_check});
        let mut world = run(json!({"Services": checked(json!({})), "Update": update}), false);
        world.pass(30);
        assert!(world.reported[&A].health.is_some_and(|it| it.healthy));
        world.failing.insert("Probe", Failure::transient("broken"));
        world.pass(11);
        let ailment = world.reported[&A].ailment.clone();
        assert_eq!(ailment.is_some_and(|it| it.contains("broken")), counts);
        // A restart is no cure.
        world.ask(Request::Restart { alloc: A, task: None, finished_too: false });
        world.pass(1);
        assert_eq!(world.reported[&A].ailment.is_some(), counts);
        world.failing.clear();
        world.pass(11);
        assert_eq!(world.reported[&A].ailment, None);
    }
}
