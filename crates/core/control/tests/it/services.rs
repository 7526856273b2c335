use herder_control::Refusal;
use herder_model::{AllocId, Phase};
use herder_state::Topic;
use serde_json::json;

use crate::cluster::{Cluster, key, web};

fn pair() -> (Cluster, [AllocId; 2]) {
    let mut cluster = Cluster::new(2);
    cluster.run(&web(json!({"Count": 2})));
    let ids = ["g0", "g1"].map(|slot| cluster.find("web", slot).id);
    (cluster, ids)
}

/// As in `db×2[a,b]`.
fn listed(cluster: &Cluster) -> String {
    let lines = cluster.state().services("default").map(|(name, service)| {
        let tags: Vec<_> = service.tags().cloned().collect();
        format!("{name}×{}[{}]", service.instances().count(), tags.join(","))
    });
    lines.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_service_goes_with_its_allocation() {
    let (mut cluster, [one, other]) = pair();
    cluster.offer(one, &["db a b", "web"]);
    cluster.offer(other, &["db b c"]);
    cluster.restore();
    assert_eq!(listed(&cluster), "db×2[a,b,c] web×1[]");
    cluster.report(one, Phase::Failed, None, Vec::new());
    assert_eq!(listed(&cluster), "db×1[b,c]");
    (0..2).for_each(|number| cluster.lose(number));
    assert_eq!(listed(&cluster), "");
}

#[test]
fn the_order_to_stop_withdraws_a_service_before_its_node_has_answered() {
    let (mut cluster, [one, other]) = pair();
    cluster.offer(one, &["db a"]);
    cluster.offer(other, &["db b"]);
    cluster.submit(&web(json!({"Count": 1})));
    assert_eq!(listed(&cluster), "db×1[a]");
    // A report that was on its way.
    cluster.offer(other, &["db b c"]);
    assert_eq!(listed(&cluster), "db×1[a]");
}

#[test]
fn a_change_wakes_only_those_who_would_see_it() {
    let (mut cluster, [one, other]) = pair();
    cluster.offer(one, &["db a", "web"]);
    let service = |name: &str| Topic::Service("default".into(), name.into());
    let topics = [
        ("db", service("db")),
        ("web", service("web")),
        ("names", Topic::ServiceNames(Some("default".into()))),
        ("job", Topic::JobServices(key("web"))),
        ("elsewhere", Topic::ServiceNames(Some("other".into()))),
    ];
    let steps: [(_, &[&str], _); 6] = [
        (other, &[], ""),
        (other, &["db a"], "db job"),
        (other, &["db b"], "db names job"),
        (one, &["db a"], "web names job"),
        (one, &[], "db web names job"),
        (other, &[], "db web names job"),
    ];
    for (alloc, services, want) in steps {
        let before = cluster.state().clone();
        cluster.offer(alloc, services);
        let moved =
            topics.iter().filter(|(_, t)| cluster.state().revision_of(t) > before.revision_of(t));
        assert_eq!(
            moved.map(|(name, _)| *name).collect::<Vec<_>>().join(" "),
            want,
            "{services:?}"
        );
    }
}

#[test]
fn a_deleted_instance_stays_away_until_it_is_offered_anew() {
    let (mut cluster, [one, _]) = pair();
    cluster.offer(one, &["db"]);
    let id = format!("_nomad-task-{one}-group-g-db-http");
    let delete = |cluster: &mut Cluster| {
        cluster.ask(|control, now| control.withdraw_service("default", "db", id.clone(), now))
    };
    assert_eq!(delete(&mut cluster), Ok(()));
    assert_eq!(delete(&mut cluster), Err(Refusal::NotFound("service registration")));
    cluster.offer(one, &["db a", "web"]);
    assert_eq!(listed(&cluster), "web×1[]");
    cluster.offer(one, &[]);
    cluster.offer(one, &["db"]);
    assert_eq!(listed(&cluster), "db×1[]");
}

#[test]
fn an_instance_follows_its_node_to_another_datacenter() {
    let (mut cluster, [one, _]) = pair();
    cluster.offer(one, &["db"]);
    (0..2).for_each(|number| cluster.add(number, |node| node.datacenter = "dc2".into()));
    let service = cluster.state().service("default", "db").unwrap();
    assert_eq!(service.instances().next().unwrap().datacenter, "dc2");
}
