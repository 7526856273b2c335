//! `secret` blocks, and templates that are rendered once. The variable `v` has the one item `k`.

use std::sync::Arc;

use herder_lifecycle::{Action, Event, Failure};
use herder_model::{Data, Phase, Reason};
use serde_json::{Value, json};

use crate::jobs::{A, job, merged, task};
use crate::world::World;

fn run(world: &mut World, more: Value) {
    let own = json!({"Secrets": [{"Name": "s", "Provider": "nomad", "Path": "v"}]});
    world.run(A, &job("service", json!({"Tasks": [task("t", merged(own, more))]})));
}

#[test]
fn a_secret_is_waited_for_read_once_and_shown_only_where_it_is_named() {
    let mut world = World::new();
    world.hung.insert("Fetch");
    let artifact =
        json!({"GetterSource": "https://a/b", "GetterHeaders": {"Key": "${secret.s.k}"}});
    run(&mut world, json!({"Env": {"A": "<${secret.s.k}>"}, "Artifacts": [artifact]}));
    let wait = &world.status(A).waits[0];
    assert_eq!(
        (wait.reason, &*wait.message),
        (Reason::Template, "secret \"s\" needs variable v, which does not exist")
    );
    world.set_variable(Some("${one}"));
    let has_header =
        |call: &Action| matches!(call, Action::Fetch(it) if it.headers["Key"] == "${one}");
    assert!(world.calls.values().any(has_header));
    world.hung.clear();
    world.set_variable(Some("two"));
    world.exit(A, "t", 1);
    world.pass(10);
    assert!(world.wants.is_empty());

    // The next agent has to read it again.
    world.crash();
    world.connect();
    world.exit(A, "t", 1);
    world.pass(10);
    let seen: Vec<_> = world.started.iter().map(|plan| &*plan.env["A"]).collect();
    assert_eq!(seen, ["<${one}>", "<${one}>", "<two>"]);
    assert_eq!(
        world.started[2].env.values().filter(|it| it.contains("<two>") || *it == "two").count(),
        1
    );
}

#[test]
fn a_reference_to_an_item_that_is_not_there_fails_the_task() {
    let cases = [("kv_v2", Some("5")), ("kv", None)];
    for (engine, want) in cases {
        let mut world = World::new();
        let secret =
            json!({"Name": "s", "Provider": "vault", "Path": "a", "Config": {"engine": engine}});
        run(&mut world, json!({"Vault": {}, "Secrets": [secret], "Env": {"A": "${secret.s.k}"}}));
        assert_eq!(world.waits(A), [Reason::Vault]);
        let answer = serde_json::from_value(json!({"data": {"data": {"k": 5}}})).unwrap();
        let asked = world.followed.first().unwrap().clone();
        world.feed(Event::Data(vec![(asked, Arc::new(Data::Vault(answer)))]));
        world.pass(1);
        assert_eq!(world.started.first().map(|plan| &*plan.env["A"]), want);
        assert_eq!(world.status(A).phase == Phase::Failed, want.is_none());
    }
}

#[test]
fn a_plugin_is_asked_once_after_the_other_providers_and_told_whose_task_it_is() {
    let mut world = World::new();
    let env = json!({"KEY": "${secret.s.k}", "NOMAD_JOB_ID": "another"});
    let secrets = json!([
        {"Name": "p", "Provider": "safe", "Path": "a", "Env": env},
        {"Name": "s", "Provider": "nomad", "Path": "v"},
    ]);
    let used = "${secret.p.KEY} ${secret.p.NOMAD_NAMESPACE} ${secret.p.NOMAD_JOB_ID}";
    run(&mut world, json!({"Secrets": secrets, "Env": {"A": used}}));
    assert!(world.times("ReadSecret").is_empty());
    world.set_variable(Some("one"));
    world.exit(A, "t", 1);
    world.pass(10);
    let seen: Vec<_> = world.started.iter().map(|plan| &*plan.env["A"]).collect();
    assert_eq!((seen, world.times("ReadSecret").len()), (vec!["one default web"; 2], 1));
}

#[test]
fn a_plugin_that_hangs_or_fails_is_named_and_asked_again() {
    let mut world = World::new();
    world.hung.insert("ReadSecret");
    run(&mut world, json!({"Secrets": [{"Name": "p", "Provider": "safe", "Path": "a"}]}));
    let wait = &world.status(A).waits[0];
    assert_eq!(wait.message, "asking the plugin \"safe\" for secret \"p\"");
    assert!(wait.deadline.is_some());
    let is_delayed_by = |world: &World, cause: &str| {
        world.status(A).waits[0].message.contains(&format!("cannot read secret \"p\": {cause}"))
    };
    world.pass(91);
    assert!(is_delayed_by(&world, "timed out"));
    world.hung.clear();
    world.failing.insert("ReadSecret", Failure::transient("sealed"));
    world.pass(5);
    assert!(is_delayed_by(&world, "sealed"));
    world.failing.clear();
    world.pass(10);
    assert_eq!((world.alive(A), world.times("ReadSecret").len()), (1, 3));
}

#[test]
fn a_template_that_is_rendered_once_waits_for_its_data_and_then_reads_no_more() {
    let mut world = World::new();
    let template = json!({"EmbeddedTmpl": "x", "DestPath": "x", "Once": true});
    run(&mut world, json!({"Secrets": [], "Templates": [template]}));
    world.set_variable(Some("one"));
    world.pass(1);
    world.crash();
    world.connect();
    world.set_variable(Some("two"));
    world.pass(60);
    assert_eq!(
        (world.file.as_deref(), world.started.len(), world.wants.len()),
        (Some("one"), 1, 0)
    );
}
