use std::collections::BTreeSet;

use herder_model::{NodeId, NodeInfo, Reason, SchedulerAlgorithm};
use serde_json::{Value, json};

use crate::cluster::{Cluster, job, port, rebuilt, resolve, web};

fn rule(attribute: &str, operator: &str, value: &str) -> Value {
    json!([{"LTarget": attribute, "Operand": operator, "RTarget": value}])
}

#[test]
fn each_operator_keeps_the_nodes_that_it_should() {
    let mut cluster = Cluster::new(0);
    for (number, value) in [(0, "1.9.0"), (1, "1.10.0-beta"), (2, "a, b"), (3, "10"), (4, "9")] {
        cluster.add(number, |info| drop(info.meta.insert("x".into(), value.into())));
    }
    cluster.add(5, |_| {});
    let cases = [
        ("=", "10", "n3"),
        ("!=", "10", "n0 n1 n2 n4 n5"),
        (">", "9", "n2 n3"),
        (">=", "9", "n2 n3 n4"),
        ("<", "10", "n0 n1 n4"),
        ("<=", "10", "n0 n1 n3 n4"),
        ("regexp", r"^1\.", "n0 n1"),
        ("version", ">= 1.9, < 10", "n0 n4"),
        ("semver", "> 1.9.0, < 2.0.0", "n1"),
        ("set_contains", "b,a", "n2"),
        ("set_contains_any", "b,9", "n2 n4"),
        ("is_set", "", "n0 n1 n2 n3 n4"),
        ("is_not_set", "", "n5"),
    ];
    for (operator, value, want) in cases {
        cluster.run(&job(
            "each",
            "system",
            json!({"Constraints": rule("${meta.x}", operator, value)}),
        ));
        assert_eq!(cluster.places("each"), want, "{operator} {value}");
        cluster.stop("each", true);
    }
}

#[test]
fn datacenters_pools_and_classes_filter() {
    let cases = [
        (json!({"Job": {"Datacenters": ["eu-*"]}}), "n1"),
        (json!({"Job": {"NodePool": "gpu"}}), "n2"),
        (json!({"Job": {"NodePool": "all"}}), "n0 n1 n2"),
        (json!({"Constraints": rule("${node.class}", "=", "big")}), "n0"),
    ];
    for (group, want) in cases {
        let mut cluster = Cluster::new(0);
        cluster.add(0, |info| info.class = "big".into());
        cluster.add(1, |info| info.datacenter = "eu-west".into());
        cluster.add(2, |info| info.pool = "gpu".into());
        cluster.run(&job("each", "system", group.clone()));
        assert_eq!(cluster.places("each"), want, "{group}");
    }
}

#[test]
fn a_group_goes_where_its_rules_say() {
    let halves = json!([{"Value": "r0", "Percent": 25}, {"Value": "r1", "Percent": 75}]);
    let shun =
        json!([{"LTarget": "${meta.rack}", "Operand": "=", "RTarget": "r0", "Weight": -100}]);
    let cases = [
        ("apart by default", json!({"Count": 3}), "n0 n1 n2", None),
        (
            "distinct hosts",
            json!({"Count": 4, "Constraints": rule("", "distinct_hosts", "")}),
            "n0 n1 n2",
            Some(Reason::NoFeasibleNode),
        ),
        (
            "one a rack",
            json!({"Count": 3, "Constraints": rule("${meta.rack}", "distinct_property", "")}),
            "n0 n1",
            Some(Reason::NoFeasibleNode),
        ),
        (
            "two a rack",
            json!({"Count": 4, "Constraints": rule("${meta.rack}", "distinct_property", "2")}),
            "n0 n1 n1 n2",
            None,
        ),
        (
            "a static port",
            json!({"Count": 4, "Networks": port(80)}),
            "n0 n1 n2",
            Some(Reason::NoCapacity),
        ),
        (
            "dynamic ports",
            json!({"Count": 7, "Networks": [{"DynamicPorts": [{"Label": "a"}]}]}),
            "n0 n0 n1 n1 n2 n2",
            Some(Reason::NoCapacity),
        ),
        (
            "affinity",
            json!({"Count": 2, "Affinities": rule("${meta.rack}", "=", "r1")}),
            "n1 n1",
            None,
        ),
        ("aversion", json!({"Count": 2, "Affinities": shun}), "n1 n1", None),
        (
            "even spread",
            json!({"Count": 4, "Spreads": [{"Attribute": "${meta.rack}"}]}),
            "n0 n1 n1 n2",
            None,
        ),
        (
            "spread to targets",
            json!({"Count": 4, "Spreads": [{"Attribute": "${meta.rack}", "SpreadTarget": halves}]}),
            "n0 n1 n1 n1",
            None,
        ),
        (
            "too big",
            json!({"Task": {"Resources": {"MemoryMB": 4001}}}),
            "",
            Some(Reason::NoCapacity),
        ),
    ];
    for (name, group, places, wait) in cases {
        let mut cluster = Cluster::new(3);
        cluster.run(&web(group));
        assert_eq!(cluster.places("web"), places, "{name}");
        assert_eq!(cluster.reasons("web").first().copied(), wait, "{name}");
    }
}

#[test]
fn different_jobs_are_packed_unless_the_algorithm_is_spread() {
    for (algorithm, shared) in
        [(SchedulerAlgorithm::Binpack, true), (SchedulerAlgorithm::Spread, false)]
    {
        let mut cluster = Cluster::new(2);
        cluster.configure(|config| config.algorithm = algorithm);
        cluster.run(&job("one", "service", json!({})));
        cluster.run(&job("two", "service", json!({})));
        assert_eq!(cluster.places("one") == cluster.places("two"), shared, "{algorithm:?}");
    }
}

#[test]
fn a_core_is_given_once_and_inherited_in_an_update() {
    let mut cluster = Cluster::new(0);
    cluster.add(0, |info| info.reserved_cores = vec![0]);
    let pinned = |id, cores| {
        job(id, "service", json!({"Task": {"Resources": {"CPU": null, "Cores": cores}}}))
    };
    let cores = |cluster: &Cluster, id| {
        Vec::from_iter(cluster.find(id, "run").extras.cores.iter().map(|it| it.1))
    };
    cluster.run(&pinned("two", 2));
    cluster.run(&pinned("rival", 2));
    cluster.run(&pinned("one", 1));
    cluster.run(&rebuilt(pinned("two", 2)));
    assert_eq!(cluster.allocs("two"), "g0 v1 run");
    assert_eq!((cores(&cluster, "two"), cores(&cluster, "one")), (vec![1, 2], vec![3]));
    assert_eq!(cluster.reasons("rival"), [Reason::NoCapacity]);
}

#[test]
fn a_lack_of_cpu_for_reserved_cores_is_told_in_their_mhz() {
    let mut cluster = Cluster::new(1);
    cluster.run(&job("big", "service", json!({"Task": {"Resources": {"CPU": 3000}}})));
    cluster.run(&web(json!({"Task": {"Resources": {"CPU": null, "Cores": 2}}})));
    let message = &cluster.waits("web")[0].message;
    assert!(message.contains("2000 MHz") && message.contains("free is 1000 MHz"), "{message}");
}

#[test]
fn preemption_takes_the_least_important_and_no_more_than_it_needs() {
    let ranked = |id, priority, count| {
        job(id, "service", json!({"Count": count, "Job": {"Priority": priority}}))
    };
    let cases = [
        (false, 90, ["", "n0 n0", "n0 n0"]),
        (true, 29, ["", "n0 n0", "n0 n0"]),
        (true, 90, ["n0", "n0", "n0 n0"]),
    ];
    for (enabled, priority, want) in cases {
        let mut cluster = Cluster::new(1);
        cluster.configure(|config| config.preemption.service = enabled);
        cluster.run(&ranked("low", 20, 2));
        cluster.run(&ranked("middle", 25, 2));
        cluster.run(&ranked("new", priority, 1));
        assert_eq!(
            ["new", "low", "middle"].map(|id| cluster.places(id)),
            want,
            "{enabled} {priority}"
        );
        cluster.stop("new", false);
        assert_eq!(cluster.places("low"), "n0 n0");
    }
}

#[test]
fn a_system_job_updated_on_a_static_port_leaves_the_node_usable() {
    let (mut cluster, proxy) =
        (Cluster::new(1), job("proxy", "system", json!({"Networks": port(80)})));
    cluster.run(&proxy);
    cluster.submit(&rebuilt(proxy));
    cluster.run(&web(json!({"Count": 3})));
    assert_eq!((&*cluster.allocs("proxy"), &*cluster.places("web")), ("g0 v1 run", "n0 n0 n0"));
}

#[test]
fn tasks_that_take_turns_share_their_room() {
    let task = |name: &str, memory: u32, lifecycle| {
        let resources = json!({"CPU": 100, "MemoryMB": memory});
        json!({"Name": name, "Driver": "raw_exec", "Config": {"command": "run"}, "Resources": resources, "Lifecycle": lifecycle})
    };
    let cases = [
        ("prestart", false, 2000),
        ("prestart", true, 3000),
        ("poststart", false, 3000),
        ("poststop", false, 2000),
    ];
    for (hook, sidecar, memory) in cases {
        let tasks = [
            task("main", 1000, json!(null)),
            task("hook", 2000, json!({"Hook": hook, "Sidecar": sidecar})),
        ];
        let mut cluster = Cluster::new(1);
        cluster.run(&web(json!({"Tasks": tasks})));
        assert_eq!(cluster.find("web", "g0").size.memory_mb, memory, "{hook}");
    }
}

#[test]
fn a_lack_of_dynamic_ports_is_named_and_passes_when_one_is_free() {
    let mut cluster = Cluster::new(1);
    let group = |count| json!({"Count": count, "Networks": [{"DynamicPorts": [{"Label": "a"}]}]});
    cluster.run(&job("first", "service", group(2)));
    cluster.run(&web(group(1)));
    let message = &cluster.waits("web")[0].message;
    assert!(message.contains("no dynamic port is free"), "{message}");
    cluster.stop("first", false);
    cluster.settle();
    assert_eq!(cluster.places("web"), "n0");
}

#[test]
fn large_jobs_that_arrive_together_are_each_spread_out() {
    let mut cluster = Cluster::new(0);
    for number in 0..500 {
        cluster.add(0, |info| {
            info.id = NodeId::from_bits(1000 + number);
            info.total = info.total + info.total;
        });
    }
    let ids = ["a", "b", "c", "d", "e", "f"];
    let specs = ids.map(|id| resolve(&job(id, "service", json!({"Count": 400}))));
    cluster.ask(|control, now| {
        specs.into_iter().for_each(|job| drop(control.register_job(job.into(), now).unwrap()));
    });
    let places: BTreeSet<_> = cluster.state().allocs(..).map(|it| (&it.job, it.node)).collect();
    assert_eq!(places.len(), ids.len() * 400);
}

#[test]
fn a_full_node_that_changes_its_rack_makes_room_on_another() {
    let small = |info: &mut NodeInfo, rack: &str| {
        info.total.cpu_mhz = 1000;
        info.meta.insert("rack".into(), rack.into());
    };
    let mut cluster = Cluster::new(0);
    cluster.add(0, |info| small(info, "r0"));
    let apart = rule("${meta.rack}", "distinct_property", "1");
    cluster.run(&web(json!({"Count": 2, "Constraints": apart})));
    cluster.add(1, |info| drop(info.meta.insert("rack".into(), "r0".into())));
    cluster.add(2, |info| {
        small(info, "r2");
        info.total.cpu_mhz = 500;
    });
    assert_eq!(cluster.places("web"), "n0");
    cluster.add(0, |info| small(info, "r1"));
    assert_eq!(cluster.places("web"), "n0 n1");
}
