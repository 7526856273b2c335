//! Services and templates in Consul: what is registered, and what its answers and silence decide.

use std::sync::Arc;

use herder_lifecycle::{Event, Failure, Settings};
use herder_model::consul::{Answer, Query, Standing, Status, Subject, Verdict};
use herder_model::{Data, DeploymentId, Reason, Source};
use serde_json::{Value, json};

use crate::jobs::{A, job, merged, port, task};
use crate::world::World;

fn service(more: Value) -> Value {
    json!([merged(json!({"Name": "web", "PortLabel": "http"}), more)])
}

fn checked(more: Value) -> Value {
    let check = merged(json!({"Type": "tcp", "Interval": "10s", "Timeout": "1s"}), more);
    json!({"Services": service(json!({"Checks": [check]}))})
}

fn run(mut world: World, group: Value, canary: bool) -> World {
    let network = json!({"Networks": [{"DynamicPorts": [{"Label": "http"}]}]});
    world.place(A, &job("service", merged(network, group)), |row| {
        row.ports = vec![port("http", 20_000)];
        (row.canary, row.deployment) = (canary, Some(DeploymentId::MIN));
    });
    world.pass(1);
    world
}

/// Of the only service. `None` is an outage.
fn hear(world: &mut World, verdict: Option<(Status, &str)>) {
    let service = world.roll.services[0].clone();
    let standing = verdict.map_or(Standing::Unknown("down".into()), |(status, output)| {
        let verdict = Verdict { status, output: output.into() };
        Standing::Registered(
            service.checks.iter().map(|it| (it.check_id.clone(), verdict.clone())).collect(),
        )
    });
    world.feed(Event::Standings(vec![(service.id.clone(), standing)]));
}

#[test]
fn a_check_is_defined_with_all_of_its_fields_and_no_others() {
    let cases = [
        (
            json!({"InitialStatus": "warning"}),
            json!({"TCP": "10.0.0.1:20000", "Status": "warning"}),
        ),
        (
            json!({"Type": "http", "Protocol": "https", "Path": "/${meta.rack}?a", "Method": "post", "Body": "b",
                "Header": {"H": ["1", "2"]}, "TLSSkipVerify": true, "TLSServerName": "n",
                "SuccessBeforePassing": 2, "FailuresBeforeCritical": 3}),
            json!({"HTTP": "https://10.0.0.1:20000/r7?a", "Method": "POST", "Body": "b",
                "Header": {"H": ["1", "2"]}, "TLSSkipVerify": true, "TLSServerName": "n",
                "SuccessBeforePassing": 2, "FailuresBeforeCritical": 3}),
        ),
        (
            json!({"Type": "grpc", "GRPCService": "a.B", "GRPCUseTLS": true}),
            json!({"GRPC": "10.0.0.1:20000/a.B", "GRPCUseTLS": true}),
        ),
    ];
    for (check, want) in cases {
        let world = run(World::new(), checked(merged(check, json!({"Name": "c"}))), false);
        let got = &world.roll.services[0].checks[0];
        let common =
            json!({"CheckID": got.check_id, "Name": "c", "Interval": "10s", "Timeout": "1s"});
        assert_eq!(json!(got), merged(common, want));
        assert!(world.times("Probe").is_empty() && world.status(A).services.is_empty());
    }
}

#[test]
fn a_canary_has_its_own_tags_and_meta_and_a_restart_of_the_agent_changes_nothing() {
    let more = json!({"Tags": ["old"], "CanaryTags": ["new"], "Meta": {"v": "old"}, "CanaryMeta": {"v": "new"},
        "TaggedAddresses": {"a": "${meta.rack}", "b": "[::1]:80"}});
    for (canary, want) in [(true, "new"), (false, "old")] {
        let mut world = run(World::new(), json!({"Services": service(more.clone())}), canary);
        let (roll, got) = (world.roll.clone(), json!(world.roll.services[0]));
        assert_eq!((&got["Tags"], &got["Meta"]["v"]), (&json!([want]), &json!(want)));
        let tagged =
            json!({"a": {"Address": "r7", "Port": 20000}, "b": {"Address": "::1", "Port": 80}});
        assert_eq!(got["TaggedAddresses"], tagged);
        world.crash();
        assert_eq!(world.roll, roll);
    }
}

#[test]
fn an_update_goes_by_what_consul_says() {
    let cases = [
        ("require_healthy", Some(Status::Passing), true),
        ("require_healthy", Some(Status::Warning), false),
        ("ignore_warnings", Some(Status::Warning), true),
        ("ignore_warnings", Some(Status::Critical), false),
        ("ignore", Some(Status::Critical), true),
        ("ignore", None, false),
    ];
    for (on_update, status, healthy) in cases {
        let mut world = run(World::new(), checked(json!({"OnUpdate": on_update})), false);
        assert!(world.roll.is_watched);
        hear(&mut world, status.map(|status| (status, "said")));
        world.pass(600);
        assert_eq!(
            world.status(A).health.map(|it| it.healthy),
            Some(healthy),
            "{on_update} {status:?}"
        );
        assert!(!world.roll.is_watched);
    }
}

#[test]
fn only_a_check_that_consul_has_seen_fail_restarts_a_task() {
    let cases = [
        (Some((Status::Critical, "refused")), false, true),
        (Some((Status::Warning, "busy")), false, true),
        (Some((Status::Warning, "busy")), true, false),
        (Some((Status::Critical, "")), false, false),
        (None, false, false),
    ];
    for (verdict, is_lenient, restarts) in cases {
        let restart = json!({"CheckRestart": {"Limit": 3, "IgnoreWarnings": is_lenient}});
        let mut world = run(World::new(), checked(restart), false);
        hear(&mut world, Some((Status::Passing, "ok")));
        world.pass(99);
        hear(&mut world, verdict);
        world.pass(25);
        assert_eq!(
            world.times("AskToStop"),
            Vec::from_iter(restarts.then_some(120)),
            "{verdict:?}"
        );
        assert_eq!(world.waits(A).contains(&Reason::Consul), verdict.is_none());
    }
}

#[test]
fn a_script_is_run_by_the_node_and_consul_is_told() {
    let script = json!({"Type": "script", "Command": "true", "TaskName": "t"});
    let mut world = run(World::new(), checked(script), false);
    assert_eq!(world.roll.services[0].checks[0].ttl, "42s");
    world.failing.insert("Probe", Failure::transient("broken"));
    world.pass(10);
    world.exit(A, "t", 1);
    let said: Vec<_> = world.attested.iter().map(|it| &*it.output).collect();
    assert_eq!(said, ["ok", "broken", "the task is not running"]);
}

#[test]
fn with_the_builtin_catalog_the_node_checks_and_the_servers_list() {
    let world = World::with(Settings { builtin_consul: true, ..Settings::default() });
    let mut world =
        run(world, checked(json!({"Type": "grpc", "FailuresBeforeCritical": 2})), false);
    assert_eq!((world.roll.services.len(), world.status(A).services.len()), (0, 1));
    world.failing.insert("Probe", Failure::transient("broken"));
    for want in [Status::Passing, Status::Critical] {
        world.pass(10);
        let checks = world.machine.view(A).unwrap().checks();
        assert_eq!(checks[0].latest.as_ref().map(|(_, it)| it.status), Some(want));
        let listing = world.status(A).services[0].listing.clone().unwrap();
        assert_eq!((listing.checks[0].status, &*listing.checks[0].kind), (want, "grpc"));
    }
}

#[test]
fn with_the_builtin_catalog_a_check_warns_before_it_is_critical() {
    let world = World::with(Settings { builtin_consul: true, ..Settings::default() });
    let check = json!({"Type": "grpc", "FailuresBeforeWarning": 2, "FailuresBeforeCritical": 4});
    let mut world = run(world, checked(check), false);
    world.failing.insert("Probe", Failure::transient("broken"));
    for want in [Status::Passing, Status::Warning, Status::Warning, Status::Critical] {
        world.pass(10);
        let listing = world.status(A).services[0].listing.clone().unwrap();
        assert_eq!(listing.checks[0].status, want);
    }
}

#[test]
fn an_outage_is_a_wait_and_renders_nothing() {
    let query = Query { subject: Subject::Key("k".into()), datacenter: "".into(), near: "".into() };
    let mut world = World::new();
    world.also_read = Some(Source::Consul(query));
    let tasks = json!({"Tasks": [task("t", json!({"Templates": [{"EmbeddedTmpl": "x", "DestPath": "x"}]}))]});
    let mut world = run(world, tasks, false);
    let tell = |world: &mut World, data: Data| {
        let want = world.followed.first().unwrap().clone();
        world.feed(Event::Data(vec![(want, Arc::new(data))]));
        world.pass(30);
    };
    assert_eq!((world.followed.len(), world.wants.len()), (1, 1));
    tell(&mut world, Data::Consul(Answer::Key(None)));
    world.set_variable(Some("a"));
    world.pass(30);
    let renderings = world.times("Render");
    tell(&mut world, Data::Outage("down".into()));
    assert_eq!(world.waits(A), [Reason::Consul]);
    tell(&mut world, Data::Consul(Answer::Key(None)));
    assert_eq!(
        (world.waits(A), world.times("Render"), world.started.len()),
        (vec![], renderings, 1)
    );
}
