//! Dynamic host volumes.

use herder_control::{Refusal, VolumeDraft};
use herder_model::job::{AccessMode, Constraint, Operator};
use herder_model::{DynamicVolume, HostVolume, NodeInfo, Phase, VolumeClaim, VolumeMode};
use herder_state::NamespaceRow;
use serde_json::{Value, json};

use crate::cluster::{Cluster, job, key, node, rebuilt, web, with};

fn with_mkdir(node: &mut NodeInfo) {
    node.attributes.insert(DynamicVolume::plugin_attribute("mkdir"), "1".into());
}

fn draft(access: AccessMode) -> VolumeDraft {
    VolumeDraft {
        namespace: "default".into(),
        name: "data".into(),
        plugin: Some("mkdir".into()),
        modes: vec![VolumeMode { access, ..VolumeMode::default() }],
        ..VolumeDraft::default()
    }
}

fn mounting(more: Value) -> Value {
    json!({"Volumes": {"v": with(json!({"Name": "v", "Type": "host", "Source": "data"}), more)}})
}

impl Cluster {
    fn plan(&mut self, draft: VolumeDraft) -> Result<DynamicVolume, Refusal> {
        self.ask(|control, now| control.plan_volume(draft, now))
    }

    /// One node, which has made the volume. The leader has yet to hear its answer.
    fn with_volume(draft: VolumeDraft) -> (Self, DynamicVolume) {
        let mut cluster = Self::new(0);
        let team = NamespaceRow { name: "team".into(), ..NamespaceRow::default() };
        cluster.ask(|control, now| control.put_namespace(team, now)).unwrap();
        cluster.add(0, with_mkdir);
        let volume = cluster.plan(draft).unwrap();
        let offer = HostVolume { path: "/v".into(), read_only: false, id: Some(volume.id) };
        cluster.add(0, |node| drop(node.host_volumes.insert("data".into(), offer)));
        (cluster, volume)
    }

    fn confirm(&mut self, volume: &DynamicVolume) {
        self.ask(|control, now| control.confirm_volume(volume.clone(), now)).unwrap();
    }

    /// Brings up a node that has a volume, and returns that.
    fn add_with_volume(&mut self, number: u8, access: AccessMode) -> DynamicVolume {
        self.add(number, with_mkdir);
        let volume = self.plan(VolumeDraft { node: Some(node(number)), ..draft(access) }).unwrap();
        self.bring_back(number, &volume);
        self.confirm(&volume);
        volume
    }

    fn bring_back(&mut self, number: u8, volume: &DynamicVolume) {
        let offer = HostVolume { path: "/v".into(), read_only: false, id: Some(volume.id) };
        self.add(number, |node| drop(node.host_volumes.insert("data".into(), offer)));
    }

    /// A sticky job on node 0, and a spare volume on node 1.
    fn with_claim() -> (Self, DynamicVolume) {
        let mut cluster = Self::new(0);
        let volume = cluster.add_with_volume(0, AccessMode::SingleWriter);
        cluster.run(&web(mounting(json!({"Sticky": true}))));
        cluster.add_with_volume(1, AccessMode::SingleWriter);
        (cluster, volume)
    }

    fn claims(&self) -> Vec<VolumeClaim> {
        self.state().job_claims(&key("web")).map(|claim| VolumeClaim::clone(claim)).collect()
    }

    fn why_not(&self, job: &str) -> String {
        self.waits(job).iter().map(|wait| wait.message.clone()).collect()
    }
}

#[test]
fn a_volume_goes_to_a_node_that_can_have_it() {
    let mut cluster = Cluster::new(1);
    (1..=2).for_each(|number| cluster.add(number, with_mkdir));
    let usual = || draft(AccessMode::Writer);
    let in_rack = |rack: &str| {
        let (attribute, value) = ("${meta.rack}".into(), rack.into());
        let constraints = vec![Constraint { attribute, value, operator: Operator::Equal }];
        VolumeDraft { constraints, ..usual() }
    };
    let cases = [
        (in_rack("r9"), Err("none meets the constraints")),
        (VolumeDraft { node: Some(node(0)), ..usual() }, Err("has the plugin")),
        (VolumeDraft { node: Some(node(9)), ..usual() }, Err("no such node")),
        (VolumeDraft { denied_pools: vec!["default".into()], ..usual() }, Err("node pool")),
        (VolumeDraft { least_bytes: 2, most_bytes: 1, ..usual() }, Err("capacity_max")),
        (VolumeDraft { plugin: None, ..usual() }, Err("host_path")),
        (VolumeDraft { namespace: "absent".into(), ..usual() }, Err("does not exist")),
        (in_rack("r0"), Ok(node(2))),
        (usual(), Ok(node(1))),
        (usual(), Err("a volume of that name")),
    ];
    for (draft, want) in cases {
        match (cluster.plan(draft.clone()).map(|volume| volume.node), want) {
            (Err(got), Err(want)) => assert!(got.to_string().contains(want), "{got}"),
            (got, want) => assert_eq!(got.ok(), want.ok(), "{draft:?}"),
        }
    }
}

#[test]
fn a_job_gets_only_a_volume_that_is_its_to_use() {
    use AccessMode::{ReaderOnly, Writer};
    let cases = [
        (draft(Writer), json!({}), ""),
        (draft(Writer), json!({"AccessMode": "single-node-multi-writer"}), "no such capability"),
        (draft(ReaderOnly), json!({}), "no such capability"),
        (draft(ReaderOnly), json!({"ReadOnly": true}), ""),
        (VolumeDraft { namespace: "team".into(), ..draft(Writer) }, json!({}), "this namespace"),
    ];
    for (draft, asked, want) in cases {
        let (mut cluster, volume) = Cluster::with_volume(draft);
        cluster.run(&web(mounting(asked.clone())));
        assert_eq!(cluster.places("web"), "", "it is pending");
        cluster.confirm(&volume);
        assert_eq!(cluster.places("web") == "n0", want.is_empty(), "{asked}");
        assert!(cluster.why_not("web").contains(want), "{asked}: {}", cluster.why_not("web"));
    }
}

#[test]
fn a_single_writer_is_followed_only_once_it_has_ended() {
    let (mut cluster, volume) = Cluster::with_volume(draft(AccessMode::SingleWriter));
    cluster.confirm(&volume);
    let writer = web(mounting(json!({})));
    cluster.run(&writer);
    cluster.run(&rebuilt(writer));
    assert_eq!(cluster.allocs("web"), "g0 v1 run");
    cluster.run(&job("reader", "service", mounting(json!({"ReadOnly": true}))));
    cluster.run(&job("pair", "service", with(mounting(json!({})), json!({"Count": 2}))));
    assert_eq!([cluster.places("reader"), cluster.places("pair")], ["n0", ""]);
    assert!(cluster.why_not("pair").contains("has its one writer"));

    cluster.stop("web", false);
    assert_eq!(cluster.places("pair"), "");
    cluster.end("web", "stop", Phase::Complete);
    assert_eq!(cluster.places("pair"), "n0");
}

#[test]
fn only_an_idle_volume_is_deleted_and_then_takes_no_work() {
    let (mut cluster, volume) = Cluster::with_volume(draft(AccessMode::Writer));
    cluster.confirm(&volume);
    cluster.run(&web(mounting(json!({}))));
    cluster.restore();
    let condemn = |cluster: &mut Cluster, namespace| {
        cluster.ask(|control, now| control.condemn_volume(namespace, volume.id, now))
    };
    assert!(condemn(&mut cluster, "default").unwrap_err().to_string().contains("in use"));
    cluster.stop("web", false);
    cluster.settle();
    assert_eq!(condemn(&mut cluster, "team"), Err(Refusal::NotFound("volume")));
    condemn(&mut cluster, "default").unwrap();
    cluster.run(&web(mounting(json!({}))));
    assert!(cluster.why_not("web").contains("is deleting"));
}

#[test]
fn a_sticky_slot_waits_for_its_volume() {
    let (mut cluster, volume) = Cluster::with_claim();
    let claims = cluster.claims();
    assert_eq!(claims.len(), 1);
    // As when the volume is grown.
    cluster.confirm(&volume);
    cluster.restore();
    cluster.lose(0);
    assert_eq!(cluster.places("web"), "");
    assert!(cluster.why_not("web").contains("its sticky volume"), "{}", cluster.why_not("web"));
    let way_out = format!("volume claim delete {}", claims[0].id.short());
    assert!(cluster.waits("web").iter().any(|it| it.remedy.iter().any(|it| it.contains(&way_out))));
    cluster.bring_back(0, &volume);
    cluster.settle();
    assert_eq!((cluster.places("web").as_str(), cluster.claims()), ("n0", claims));
}

#[test]
fn a_sticky_slot_moves_once_its_claim_or_its_volume_is_gone() {
    let ways: [fn(&mut Cluster, &DynamicVolume); 2] = [
        |cluster, _| {
            let id = cluster.claims()[0].id;
            let mut delete = |within| cluster.ask(|it, now| it.delete_claim(within, id, now));
            assert_eq!(delete("team"), Err(Refusal::NotFound("volume claim")));
            delete("default").unwrap();
        },
        |cluster, volume| cluster.ask(|control, now| control.forget_volume(volume.id, now)),
    ];
    for way in ways {
        let (mut cluster, volume) = Cluster::with_claim();
        cluster.lose(0);
        way(&mut cluster, &volume);
        assert_eq!((cluster.places("web").as_str(), cluster.claims().len()), ("n1", 1));
    }
}

#[test]
fn each_slot_keeps_its_own_volume_for_as_long_as_the_job_is_known() {
    let (mut cluster, _) = Cluster::with_claim();
    let pair = web(with(mounting(json!({"Sticky": true})), json!({"Count": 2})));
    for _ in 0..2 {
        cluster.stop("web", false);
        cluster.settle();
        cluster.run(&pair);
        assert_eq!(["g0", "g1"].map(|slot| cluster.find("web", slot).node), [0, 1].map(node));
    }
    cluster.stop("web", false);
    cluster.settle();
    assert_eq!(cluster.claims().len(), 2);
    cluster.collect();
    assert_eq!(cluster.claims(), []);
    cluster.run(&pair);
    cluster.stop("web", true);
    assert_eq!(cluster.claims(), []);
}

#[test]
fn volumes_are_forgotten_with_a_node_only_if_it_asked_for_that() {
    for (asks, place) in [(false, ""), (true, "n1")] {
        let (mut cluster, volume) = Cluster::with_claim();
        let asking = asks.then(|| (DynamicVolume::GC_ATTRIBUTE.to_owned(), "true".to_owned()));
        cluster.add(0, |node| node.attributes.extend(asking));
        cluster.lose(0);
        cluster.collect();
        assert_eq!(cluster.state().volume(volume.id).is_none(), asks);
        assert_eq!(cluster.places("web"), place);
    }
}

#[test]
fn an_old_claim_does_not_take_a_slot_back_from_where_it_has_gone_since() {
    let (mut cluster, _) = Cluster::with_claim();
    let elsewhere = json!([{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": "n1"}]);
    cluster.run(&web(with(mounting(json!({})), json!({"Constraints": elsewhere}))));
    assert_eq!((cluster.places("web").as_str(), cluster.claims()), ("n1", Vec::new()));
    cluster.run(&web(mounting(json!({"Sticky": true}))));
    let claimed =
        cluster.claims().into_iter().map(|it| cluster.state().volume(it.volume).unwrap().node);
    assert_eq!((cluster.places("web").as_str(), Vec::from_iter(claimed)), ("n1", vec![node(1)]));
}
