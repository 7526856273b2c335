//! What policies allow, and what is wrong with those that are refused.

use std::sync::Arc;

use herder_acl::Capability::*;
use herder_acl::{Access, Level, PoolCapability, Rules, Secret, VariableCapability, Workload};

fn rules(texts: &[&str]) -> Vec<Arc<Rules>> {
    texts.iter().map(|text| Arc::new(Rules::parse(text).expect("a valid policy"))).collect()
}

fn access(texts: &[&str]) -> Access {
    Access::of(&rules(texts))
}

#[test]
fn the_closest_rule_alone_applies_and_deny_wins_among_equals() {
    let access = access(&[
        r#"namespace "*" { policy = "write" }
           namespace "*-web" { policy = "deny" }
           namespace "own-web" { capabilities = ["read-logs"] }
           namespace { policy = "read" }"#,
        r#"{"namespace": {"default": {"capabilities": ["submit-job"]}, "*-web": {"policy": "write"}}}"#,
        r#"{"namespace": [{"auto": [{"policy": "scale"}]}]}"#,
    ]);
    let cases = [
        ("any", AllocExec, true),
        ("any", AllocNodeExec, false),
        ("prod-web", ListJobs, false),
        ("own-web", ReadLogs, true),
        ("own-web", ReadJob, false),
        ("default", ReadJob, true),
        ("default", SubmitJob, true),
        ("default", ReadLogs, false),
        ("auto", ScaleJob, true),
        ("auto", ReadJob, false),
    ];
    for (namespace, capability, want) in cases {
        assert_eq!(access.namespace(namespace, capability), want, "{namespace} {capability}");
    }
    assert!(access.sees_namespace("auto") && !access.sees_namespace("prod-web"));
    assert!(
        access.somewhere(ReadFs) && !access.somewhere(AllocNodeExec) && !access.is_management()
    );
}

#[test]
fn levels_pools_and_volumes() {
    let access = access(&[
        r#"node { policy = "write" }
           agent { policy = "read" }
           operator { policy = "write" }
           plugin { policy = "list" }
           quota { policy = "read" }
           node_pool "dev-*" { policy = "read", capabilities = ["write"] }
           node_pool "gpu" { policy = "deny" }
           host_volume "*" { policy = "write" }
           host_volume "prod-*" { policy = "deny" }
           host_volume "prod-ca" { policy = "read" }"#,
        r#"operator { policy = "deny" }"#,
    ]);
    assert!(access.node(Level::Read) && access.node(Level::Write));
    assert!(access.agent(Level::Read) && !access.agent(Level::Write));
    assert!(!access.operator(Level::Read) && access.quota(Level::Read));
    assert!(access.plugin(Level::List) && !access.plugin(Level::Read));
    assert!(access.node_pool("dev-1", PoolCapability::Write));
    assert!(!access.node_pool("dev-1", PoolCapability::Delete));
    assert!(access.runs_in_pool("default") && !access.runs_in_pool("gpu"));
    let volumes = [("tmp", false), ("prod-db", true), ("prod-ca", true), ("prod-ca", false)];
    assert_eq!(volumes.map(|(name, ro)| access.host_volume(name, ro)), [true, false, true, false]);
}

#[test]
fn an_operators_capability_is_had_only_by_name_and_any_deny_takes_it() {
    use herder_acl::OperatorCapability::{KeyringRead, SnapshotSave};
    let saver = r#"operator { capabilities = ["snapshot-save"] }"#;
    let writer = r#"operator { policy = "write" }"#;
    // Policies; whether they may save a snapshot, list the keys, and read the settings.
    let cases: [(&[&str], _); 6] = [
        (&[saver], [true, false, false]),
        (&[writer], [false, false, true]),
        (&[writer, saver], [true, false, true]),
        (
            &[r#"{"operator": {"policy": "read", "capabilities": ["keyring-read"]}}"#],
            [false, true, true],
        ),
        (&[saver, r#"operator { policy = "deny" }"#], [false; 3]),
        (&[saver, writer, r#"operator { capabilities = ["deny"] }"#], [false; 3]),
    ];
    for (policies, want) in cases {
        let access = access(policies);
        let [saves, lists] = [SnapshotSave, KeyringRead].map(|it| access.operator_capability(it));
        assert_eq!([saves, lists, access.operator(Level::Read)], want, "{policies:?}");
    }
}

#[test]
fn variables_go_by_namespace_and_path_together() {
    use VariableCapability::*;
    let access = access(&[r#"
        namespace "*" { variables { path "*" { capabilities = ["list"] } } }
        namespace "closed" { policy = "deny" }
        namespace "dev" {
          variables {
            path "app/*" { capabilities = ["write", "destroy"] }
            path "app/root" { capabilities = ["deny"] }
            path "system/*" { capabilities = ["read"] }
          }
        }"#]);
    let cases = [
        ("dev", "app/db", Write, true),
        ("dev", "app/db", List, true),
        ("dev", "app/db", Read, false),
        ("dev", "app/root", List, false),
        ("dev", "system/a/b", Read, true),
        ("dev", "system", Read, false),
        ("dev", "system", List, true),
        ("prod", "app/db", Write, false),
        ("closed", "a", List, false),
    ];
    for (namespace, path, capability, want) in cases {
        assert_eq!(
            access.variable(namespace, path, capability),
            want,
            "{namespace} {path} {capability}"
        );
    }
}

#[test]
fn a_task_reads_its_own_variables_and_what_is_attached() {
    let task = |job: &str| Workload {
        namespace: "ns".into(),
        job: job.into(),
        group: "g".into(),
        task: "t".into(),
    };
    let attached = rules(&[r#"namespace "ns" { variables {
        path "shared/*" { capabilities = ["read"] }
        path "nomad/*" { capabilities = ["list"] }
        path "nomad/jobs/web/g" { capabilities = ["deny"] }
    } }"#]);
    let access = Access::of_workload(task("web"), &attached);
    let cases = [
        ("ns", "nomad/jobs", true),
        ("ns", "nomad/jobs/web", true),
        ("ns", "nomad/jobs/web/g", false),
        ("ns", "nomad/jobs/web/g/t", true),
        ("ns", "nomad/jobs/web/g/other", false),
        ("ns", "nomad/jobs/web2", false),
        ("ns", "shared/db", true),
        ("other", "nomad/jobs/web", false),
    ];
    for (namespace, path, want) in cases {
        assert_eq!(access.variable(namespace, path, VariableCapability::Read), want, "{path}");
    }
    assert!(!access.variable("ns", "nomad/jobs/web", VariableCapability::Write));
    assert!(access.services("ns") && !access.namespace("ns", ReadJob));
    assert!(!task("*").owns("ns", "nomad/jobs/web"));
}

#[test]
fn mistakes_are_named() {
    let cases = [
        (r#"namespace "a" { policy = "wirte" }"#, "invalid policy \"wirte\""),
        (r#"namespace "a" { capabilities = ["read-jobs"] }"#, "invalid capability"),
        (r#"namespace "a" { capabilities = "read-job" }"#, "must be a list"),
        (r#"namespace "a" { polcy = "deny" }"#, "invalid key \"polcy\""),
        (r#"namespace "a b" { policy = "read" }"#, "invalid label"),
        (r#"namespace "a" { variables {} }"#, "at least one"),
        (r#"namespace "a" { variables { path "/a" { capabilities = ["read"] } } }"#, "starts with"),
        (r#"nodes { policy = "read" }"#, "invalid key \"nodes\""),
        (r#"node "a" { policy = "read" }"#, "takes no label"),
        (r#"node { policy = "list" }"#, "only `plugin`"),
        ("agent {}", "needs a `policy`"),
        ("operator {}", "needs a `policy` or"),
        (r#"operator { capabilities = ["write"] }"#, "invalid capability"),
        (r#"node { capabilities = ["write"] }"#, "invalid key \"capabilities\""),
        (r#"host_volume { policy = "read" }"#, "one label"),
        ("node {", "never closed"),
    ];
    for (text, want) in cases {
        let error = Rules::parse(text).expect_err(text).to_string();
        assert!(error.contains(want), "{text}: {error}");
    }
}

#[test]
fn a_secret_is_never_printed() {
    let secret = Secret::from_random([0xab; 16]);
    assert!(secret.is_uuid() && !format!("{secret:?}").contains("abab"));
}
