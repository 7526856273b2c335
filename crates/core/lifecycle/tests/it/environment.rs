//! What a task is started with.

use herder_lifecycle::{Plan, Settings};
use herder_model::driver::TaskConfig;
use herder_model::{AssignedPort, Duration};
use serde_json::{Value, json};

use crate::jobs::{A, job, port, task};
use crate::world::World;

fn world(more: Value) -> World {
    let host = [("PATH", "/bin"), ("VAULT_TOKEN", "secret"), ("NOMAD_DC", "of the agent")];
    let host_env = host.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let mut settings = Settings { region: "global".into(), host_env, ..Settings::default() };
    settings.client.alloc_dir = "/data".into();
    let mut world = World::with(settings);
    let group =
        json!({"Meta": {"team": "core", "on-call": "${meta.rack}"}, "Tasks": [task("t", more)]});
    world.place(A, &job("batch", group), |row| {
        row.ports = vec![
            AssignedPort { to: Some(80), ..port("my-http", 2000) },
            AssignedPort { task: Some("t".into()), ..port("db", 2001) },
            AssignedPort { task: Some("u".into()), ..port("db", 2002) },
        ];
    });
    world.settle();
    world
}

fn plan(more: Value) -> Plan {
    world(more).started.remove(0)
}

#[test]
fn memory_max_applies_only_with_oversubscription() {
    for (max, is_on, want) in [(200, true, Some("210")), (-1, true, Some("-1")), (-1, false, None)]
    {
        let resources = json!({"MemoryMB": 100, "MemoryMaxMB": max, "SecretsMB": 10});
        let group = json!({"Tasks": [task("t", json!({"Resources": resources}))]});
        let mut world = World::with(Settings::default());
        world.place(A, &job("batch", group), |row| row.extras.oversubscribed = is_on);
        world.settle();
        let env = &world.started[0].env;
        assert_eq!(env.get("NOMAD_MEMORY_MAX_LIMIT").map(|value| &**value), want, "{max}");
        assert_eq!(env["NOMAD_MEMORY_LIMIT"], "110");
    }
}

#[test]
fn the_environment_depends_on_the_driver() {
    let env = json!({"PATH": "${PATH}:/opt", "A": "${B}!", "B": "${node.class}"});
    let process = plan(json!({"Env": env, "Meta": {"team": "own"}}));
    let config = json!({"image": "i", "port_map": [{"db": 6379}]});
    let container = plan(json!({"Env": env, "Driver": "docker", "Config": config}));
    let local = format!("/data/{A}/t/local");
    let same = |value| [Some(value); 2];
    let cases = [
        ("NOMAD_TASK_DIR", [Some(&*local), Some("/local")]),
        ("PATH", [Some("/bin:/opt"), Some("${PATH}:/opt")]),
        ("VAULT_TOKEN", [None, None]),
        ("NOMAD_MEMORY_MAX_LIMIT", [None, None]),
        ("NOMAD_META_TEAM", [Some("own"), Some("core")]),
        ("NOMAD_PORT_db", [Some("2001"), Some("6379")]),
        ("A", same("big!")),
        ("NOMAD_DC", same("dc1")),
        ("NOMAD_ALLOC_NAME", same("web.g[160]")),
        ("NOMAD_META_on_call", same("r7")),
        ("NOMAD_PORT_my_http", same("80")),
        ("NOMAD_HOST_PORT_my_http", same("2000")),
        ("NOMAD_ADDR_u_db", same("10.0.0.1:2002")),
    ];
    for (name, want) in cases {
        assert_eq!([&process, &container].map(|p| p.env.get(name).map(|v| &**v)), want, "{name}");
    }
    assert_eq!(container.ports.len(), 2);
}

#[test]
fn references_in_a_config_are_filled_in_or_left_alone() {
    let cases = [
        ("${node.unique.name}/${node.region}/${attr.kernel.name}", "n1/global/linux"),
        ("${NOMAD_PORT_my-http} ${ meta.rack }", "80 r7"),
        (r#"${env["a..b"]} ${env.NOMAD_TASK_NAME} ${meta["rack"]}"#, "dots t r7"),
        ("${meta.absent} ${HOME} $PATH ${ ${} }", "${meta.absent} ${HOME} $PATH ${ ${} }"),
        ("${X:-${NOMAD_DC}}", "${X:-dc1}"),
        ("$${NOMAD_DC}", "${NOMAD_DC}"),
    ];
    let (args, want): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let plan = plan(json!({"Env": {"a..b": "dots"}, "Config": {"command": "run", "args": args}}));
    let TaskConfig::RawExec(config) = plan.config else { panic!("another driver's config") };
    assert_eq!(config.args, want);
}

#[test]
fn a_denied_user_fails_the_task_for_checked_drivers_only() {
    assert_eq!(plan(json!({"User": "root"})).user.as_deref(), Some("root"));
    let world = world(json!({"User": "root", "Driver": "exec"}));
    assert_eq!(world.events(A, "t"), "Failed Validation, Not Restarting");
    assert!(world.reported[&A].failure().unwrap().contains("user.denylist"));
}

#[test]
fn a_pull_has_the_time_that_its_task_gives_or_else_the_docker_plugin() {
    let cases = [
        ("docker", json!({"image": "i"}), 20),
        ("docker", json!({"image": "i", "image_pull_timeout": "40s"}), 40),
        ("podman", json!({"image": "i"}), 300),
    ];
    for (driver, config, seconds) in cases {
        let mut settings = Settings::default();
        settings.client.plugins.docker.image_pull_timeout = Some(Duration::from_secs(20));
        let mut world = World::with(settings);
        world.hung.insert("Prepare");
        let tasks = json!({"Tasks": [task("t", json!({"Driver": driver, "Config": config}))]});
        world.run(A, &job("batch", tasks));
        let deadline = world.status(A).waits[0].deadline.as_ref().unwrap().at;
        assert_eq!(deadline - world.now, Duration::from_secs(seconds), "{driver}");
    }
}
