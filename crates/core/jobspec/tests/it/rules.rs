use herder_model::job::Defaults;

use crate::{file, job};

#[test]
#[rustfmt::skip]
fn each_rule_names_its_place() {
    // What is added to a valid job, and the start of the one problem that follows, if any.
    let cases = [
        (r#"priority = 100"#, ""),
        (r#"priority = 101"#, "priority: must be between 1 and 100"),
        (r#"priority = -1"#, "priority:"),
        (r#"id = "a b""#, "id:"),
        (r#"type = "servce""#, "type: must be one of"),
        (r#"datacenters = [""]"#, "datacenters:"),
        (r#"periodic { cron = "@daily" }"#, "periodic: does not suit a service job"),
        (r#"type = "batch"; periodic {}"#, "periodic: has no schedule"),
        (r#"type = "batch"; parameterized {; meta_required = ["a"]; meta_optional = ["a"]; }"#, "parameterized > meta_optional:"),
        (r#"type = "batch"; update { max_parallel = 2 }"#, "G > update: does not suit"),
        (r#"type = "batch" | migrate {}"#, "G > migrate: does not suit"),
        (r#"type = "system" | count = 2"#, "G > count:"),
        (r#"type = "system" | reschedule { attempts = 0 }"#, "G > reschedule: does not suit"),
        (r#"type = "sysbatch" | reschedule { attempts = 0 }"#, ""),
        (r#"type = "sysbatch" | count = 2"#, ""),
        (r#"type = "system"; spread { attribute = "x" }"#, "spread: does not suit"),
        (r#"constraint { attribute = "a" }"#, "constraint > value: is missing"),
        (r#"constraint { value = "a" }"#, "constraint > attribute:"),
        (r#"constraint {; attribute = "a"; operator = "like"; value = "b"; }"#, "constraint > operator:"),
        (r#"constraint {; attribute = "a"; regexp = "("; }"#, "constraint > value: \"(\" is not a regular"),
        (r#"constraint {; attribute = "a"; version = "new"; }"#, "constraint > value:"),
        (r#"constraint {; attribute = "a"; semver = "~> 1.2"; }"#, "constraint > value:"),
        (r#"constraint {; attribute = "a"; operator = "is_set"; }"#, ""),
        (r#"constraint {; attribute = "a"; operator = "is_set"; value = "b"; }"#, "constraint > value:"),
        (r#"constraint {; distinct_property = "a"; value = 0; }"#, "constraint > value:"),
        (r#"|| constraint { distinct_hosts = true }"#, "T > constraint: distinct_hosts belongs"),
        (r#"affinity {; attribute = "a"; value = "b"; weight = 0; }"#, "affinity > weight:"),
        (r#"spread {; attribute = "a"; target "x" { percent = 60 }; target "y" { percent = 60 }; }"#, "spread: its targets"),
        (r#"| count = -1"#, "G > count: must be at least 0"),
        (r#"| count = 0"#, ""),
        (r#"|| identity { name = "a" }; identity { env = true }; identity { name = "b" }"#, ""),
        (r#"|| identity {}; identity { name = "default" }"#, "T > identity \"default\": another"),
        (r#"|| identity { name = "a/b" }"#, "T > identity \"a/b\" > name:"),
        (r#"|| identity { ttl = "-1s" }"#, "T > identity \"default\" > ttl:"),
        (r#"|| identity { aud = [""] }"#, "T > identity \"default\" > aud:"),
        (r#"|| identity { filepath = "local/a" }"#, "T > identity \"default\" > filepath: needs"),
        (r#"|| identity {; file = true; filepath = "../../a"; }"#, "T > identity \"default\" > filepath: leads"),
        (r#"|| identity { change_mode = "signal" }"#, "T > identity \"default\" > change_signal: is missing"),
        (r#"|| identity { change_mode = "script" }"#, "T > identity > change_mode:"),
        (r#"| count = 5; scaling { max = 4 }"#, "G > scaling > max:"),
        (r#"| ephemeral_disk { size = 100 }"#, "T > logs: can grow to 100 MB"),
        (r#"| ephemeral_disk { size = 100 } | logs { disabled = true }"#, ""),
        (r#"| shutdown_delay = "-1s""#, "G > shutdown_delay:"),
        (r#"| stop_after_client_disconnect = "1s"; max_client_disconnect = "1s""#, "G > stop_after"),
        (r#"| disconnect {; lost_after = "1h"; replace = false; reconcile = "keep_replacement"; }"#, ""),
        (r#"| disconnect { reconcile = "both" }"#, "G > disconnect > reconcile: must be one of"),
        (r#"| disconnect {; lost_after = "1s"; stop_on_client_after = "1s"; }"#, "G > disconnect > stop_on_client_after: contradicts"),
        (r#"type = "system" | disconnect { stop_on_client_after = "1s" }"#, "G > disconnect > stop_on_client_after: does not suit"),
        (r#"| max_client_disconnect = "1s"; disconnect {}"#, ""),
        (r#"type = "batch" | max_run_duration = "1h""#, ""),
        (r#"type = "batch" | max_run_duration = "0s""#, "G > max_run_duration: must be longer"),
        (r#"| max_run_duration = "1h""#, "G > max_run_duration: does not suit"),
        (r#"depends_on = ["db", "schema"]"#, ""),
        (r#"id = "db"; depends_on = ["db"]"#, "depends_on: names this very job"),
        (r#"update { max_surge = 1 }; migrate { max_surge = 2 }"#, ""),
        (r#"update {; max_surge = 1; max_parallel = 0; }"#, "G > update > max_surge: needs a deployment"),
        (r#"type = "system"; update { max_surge = 1 }"#, "G > update > max_surge: suits only"),
        (r#"| migrate { max_surge = 1 }; ephemeral_disk { sticky = true }"#, "G > migrate > max_surge: cannot"),
        (r#"| migrate { max_surge = 1 }; volume "v" {; type = "host"; source = "v"; sticky = true; }"#, "G > migrate > max_surge: cannot"),
        (r#"| update { canary = 1 }; volume "v" {; type = "host"; source = "v"; sticky = true; access_mode = "single-node-single-writer"; }"#, r#"G > volume "v" > sticky: cannot"#),
        (r#"| volume "v" {; type = "host"; source = "v"; sticky = true; per_alloc = true; }"#, r#"G > volume "v" > per_alloc: cannot"#),
        (r#"type = "batch"; parameterized { max_concurrent = 1 }; periodic { crons = ["@daily"] }"#, "parameterized > max_concurrent:"),
        (r#"| restart {; attempts = 0; mode = "delay"; }"#, "G > restart > attempts:"),
        (r#"| restart {; interval = "4s"; delay = "1s"; }"#, "G > restart > interval:"),
        (r#"| restart {; interval = "5s"; delay = "0s"; attempts = 100; }"#, ""),
        (r#"| restart { interval = "29s" }"#, "G > restart: 2 attempts"),
        (r#"| restart { mode = "retry" }"#, "G > restart > mode:"),
        (r#"| reschedule { attempts = 0 }"#, ""),
        (r#"| reschedule { delay = "4s" }"#, "G > reschedule > delay:"),
        (r#"| reschedule {; attempts = 0; unlimited = false; delay = "1s"; }"#, ""),
        (r#"| reschedule {; attempts = 2; interval = "1h"; }"#, "G > reschedule > attempts: contradicts"),
        (r#"| reschedule { max_delay = "10s" }"#, "G > reschedule > max_delay:"),
        (r#"type = "batch" | reschedule {; attempts = 3; interval = "15s"; }"#, ""),
        (r#"type = "batch" | reschedule {; attempts = 4; interval = "15s"; }"#, "G > reschedule: 4 attempts"),
        (r#"| reschedule {; unlimited = false; attempts = 3; interval = "121s"; }"#, ""),
        (r#"| reschedule {; unlimited = false; attempts = 3; interval = "119s"; }"#, "G > reschedule: 3 attempts"),
        (r#"| reschedule {; unlimited = false; attempts = 4; interval = "181s"; max_delay = "1m"; }"#, ""),
        (r#"| reschedule {; unlimited = false; attempts = 4; interval = "179s"; max_delay = "1m"; }"#, "G > reschedule: 4 attempts"),
        (r#"| reschedule {; unlimited = false; attempts = 5; interval = "150s"; delay_function = "fibonacci"; }"#, ""),
        (r#"| reschedule {; unlimited = false; attempts = 5; interval = "149s"; delay_function = "fibonacci"; }"#, "G > reschedule: 5 attempts"),
        (r#"update { max_parallel = 0 }"#, ""),
        (r#"update { stagger = "0s" }"#, "G > update > stagger:"),
        (r#"update { auto_promote = true }"#, "G > update > auto_promote:"),
        (r#"update { min_healthy_time = "5m" }"#, "G > update > healthy_deadline:"),
        (r#"update { healthy_deadline = "10m" }"#, "G > update > progress_deadline:"),
        (r#"update {; healthy_deadline = "1h"; progress_deadline = "0s"; }"#, ""),
        (r#"| migrate { min_healthy_time = "6m" }"#, "G > migrate > healthy_deadline:"),
        (r#"| network {; port "a" { static = 80 }; port "b" { static = 80 }; }"#, "G > network > port \"b\" > static: 80 is already"),
        (r#"| network {; port "a" { static = 80 }; port "b" {; static = 80; host_network = "x"; }; }"#, ""),
        (r#"| network {; port "a" { static = 80 }; port "a" {}; }"#, "G > network > port \"a\": another"),
        (r#"| network {; port "a" { static = 70000 }; }"#, "G > network > port \"a\" > static: must be at most 65535"),
        (r#"| network {; port "a" { to = -2 }; }"#, "G > network > port \"a\" > to:"),
        (r#"| network {; port "a" { static = 80 }; } | resources {; network {; port "b" { static = 80 }; }; }"#, "T > resources > network > port \"b\" > static:"),
        (r#"| volume "v" { type = "host" }"#, "G > volume \"v\" > source:"),
        (r#"| task "t" {; driver = "qemu"; }"#, "T: another task"),
        (r#"| task "a/b" {; driver = "qemu"; }"#, "G > task \"a/b\": cannot"),
        (r#"| task "a" {; driver = "qemu"; leader = true; } | leader = true"#, "T > leader:"),
        (r#"|| driver = """#, "T > driver: is missing"),
        (r#"|| kill_signal = "sigquit""#, ""),
        (r#"|| kill_signal = "SIGTREM""#, "T > kill_signal:"),
        (r#"|| kill_timeout = "11m""#, "T > kill_timeout:"),
        (r#"|| resources { memory = 9 }"#, "T > resources > memory:"),
        (r#"|| resources { cpu = 0 }"#, "T > resources > cpu:"),
        (r#"|| resources { cores = 1 }"#, ""),
        (r#"|| resources {; cores = 1; cpu = 1; }"#, "T > resources > cores:"),
        (r#"|| resources { memory_max = 200 }"#, "T > resources > memory_max:"),
        (r#"|| resources { memory_max = -1 }"#, ""),
        (r#"|| resources { memory_max = -2 }"#, "T > resources > memory_max: must be a size"),
        (r#"|| logs { max_files = 0 }"#, "T > logs > max_files:"),
        (r#"|| lifecycle { hook = "before" }"#, "T > lifecycle > hook:"),
        (r#"|| volume_mount {; volume = "v"; destination = "/v"; }"#, "T > volume_mount > volume:"),
        (r#"| volume "v" {; type = "host"; source = "v"; } | volume_mount { volume = "v" }"#, "T > volume_mount > destination:"),
        (r#"|| template {; data = "a"; destination = "x"; change_mode = "signal"; change_signal = "HOP"; }"#, "T > template > change_signal:"),
        (r#"|| service { task = "u" }"#, "T > service > task:"),
        (r#"| service {; port = 1; check {; type = "http"; path = "/5%"; interval = "1s"; timeout = "1s"; }; }"#, "G > service > check > path:"),
        (r#"| service {; port = 1; provider = "nomad"; check {; type = "http"; protocol = "https"; path = "/"; tls_skip_verify = true; interval = "1s"; timeout = "1s"; }; }"#, ""),
        (r#"| service {; port = 1; provider = "nomad"; check {; type = "http"; protocol = "https"; path = "/"; tls_server_name = "a"; interval = "1s"; timeout = "1s"; }; }"#, "G > service > check > tls_server_name:"),
        (r#"| service {; port = 1; provider = "nomad"; check {; type = "tcp"; task = "t"; interval = "1s"; timeout = "1s"; }; }"#, ""),
        (r#"|| artifact {; source = "a"; destination = "../../x"; }"#, "T > artifact > destination:"),
        (r#"|| artifact {; source = "a"; options { checksum = "md5:12" }; }"#, "T > artifact > options:"),
        (r#"|| template { destination = "x" }"#, "T > template: has no text"),
        (r#"|| template {; data = "a"; destination = "../alloc/x"; }"#, ""),
        (r#"|| template {; data = "a"; destination = "x"; perms = "rw"; }"#, "T > template > perms:"),
        (r#"|| template {; data = "a"; destination = "x"; env = true; change_mode = "signal"; }"#, "T > template > change_mode:"),
        (r#"| service { name = "a_b" }"#, "G > service > name:"),
        (r#"| service { name = "a-${NOMAD_JOB_ID}" }"#, ""),
        (r#"|| service { port = "http" }"#, "T > service > port:"),
        (r#"| service {} | service { provider = "nomad" }"#, "T > service > provider:"),
        (r#"| service {; check {; type = "tcp"; interval = "1s"; timeout = "1s"; }; }"#, "G > service > check > port:"),
        (r#"| service {; port = 1; check {; type = "http"; interval = "1s"; timeout = "1s"; }; }"#, "G > service > check > path:"),
        (r#"| service {; connect {; sidecar_service {}; }; }"#, "G > service > connect > sidecar_service:"),
        (r#"|| driver = "exec"; config {; command = "x"; pid_mode = "${meta.m}"; }"#, ""),
        (r#"|| driver = "exec"; config {; command = "x"; pid_mode = "all"; }"#, "T > config > pid_mode:"),
        (r#"|| action "flush-1" { command = "x" }"#, ""),
        (r#"|| action "a_b.c/é" { command = "x" }"#, ""),
        (r#"|| action "a b" { command = "x" }"#, "T > action \"a b\": needs a name"),
        (r#"|| action "a" {}"#, "T > action \"a\" > command: is missing"),
        (r#"|| action "a" { command = "x" }; action "a" { command = "y" }"#, "T > action \"a\": another"),
        (r#"ui {; link { label = "Docs" }; }"#, ""),
        (r#"ui {; link { url = "https://a" }; }"#, ""),
        (r#"| service {; weights { passing = -1 }; }"#, "G > service > weights > passing:"),
        (r#"| network {; mode = "bridge"; cni { args = { a = "b=c" } }; }"#, ""),
        (r#"| network {; mode = "bridge"; cni { args = { a = "b\u003bc" } }; }"#, "G > network > cni > args:"),
        (r#"| network {; mode = "bridge"; cni { args = { "a=b" = "c" } }; }"#, "G > network > cni > args:"),
        (r#"| volume "v" {; type = "host"; source = "v"; access_mode = "single-node-single-writer"; }"#, ""),
        (r#"| volume "v" {; type = "host"; source = "v"; access_mode = "multi-node-multi-writer"; }"#, "G > volume \"v\" > access_mode:"),
        (r#"| volume "v" {; type = "host"; source = "v"; access_mode = "single-node-reader-only"; }"#, "G > volume \"v\" > read_only:"),
        (r#"| network {; port "a" { static = 80 }; port "b" {; static = 80; ignore_collision = true; }; }"#, ""),
        (r#"| network {; mode = "bridge"; port "a" {; static = 80; ignore_collision = true; }; }"#, "G > network > port \"a\" > ignore_collision: works only"),
        (r#"|| resources { secrets = 300 }"#, ""),
        (r#"|| resources { secrets = 301 }"#, "T > resources > secrets: may not be over"),
        (r#"|| secret "s" {; provider = "aws"; path = "a"; env { REGION = "b" }; }"#, ""),
        (r#"|| secret "s" {; provider = "../aws"; path = "a"; }"#, "T > secret \"s\" > provider: must be"),
        (r#"|| secret "s" {; provider = "aws"; path = "a"; config { a = "b" }; }"#, "T > secret \"s\" > config: is not for"),
        (r#"|| secret "s" {; provider = "aws"; path = "a"; env { a-b = "c" }; }"#, "T > secret \"s\" > env: \"a-b\" is not"),
        (r#"|| secret "s" {; provider = "aws"; path = "a"; env { LD_PRELOAD = "b" }; }"#, "T > secret \"s\" > env: LD_PRELOAD would"),
    ];
    for (extra, want) in cases {
        let problems = file(extra).spec.resolve(&Defaults::default()).err();
        let got = problems.map(|problems| short(&problems.to_string())).unwrap_or_default();
        assert!(got.starts_with(want) && got.lines().count() == want.lines().count(), "{extra}\n{got}");
    }
}

fn short(text: &str) -> String {
    text.replace("group \"g\"", "G").replace("G > task \"t\"", "T")
}

#[test]
fn what_herder_does_not_run_is_named() {
    let runs = r#"constraint { distinct_hosts = true }; update { max_parallel = 2 }; meta { a = 1 }
        | count = 2; migrate {}; network {; mode = "host"; port "a" { host_network = "x" }; }
        | user = "me"; leader = true; resources {; network {; port "b" {}; }; }"#;
    let cases = [
        (runs, ""),
        (r#"type = "batch""#, ""),
        (r#"type = "system""#, ""),
        ("update { canary = 1 } | scaling { max = 3 }", ""),
        (r#"| ephemeral_disk { sticky = true }; network { mode = "bridge" }"#, ""),
        (r#"| max_client_disconnect = "1h""#, ""),
        ("| service {}", ""),
        (
            "| service {; connect { native = true }; }",
            "G > service > connect: herder does not support Consul's service mesh",
        ),
        (r#"|| driver = "qemu""#, "T > driver: herder does not support the driver \"qemu\""),
        (r#"vault { policies = ["a"] }"#, ""),
        (r#"secret "a" {; provider = "nomad"; path = "a"; }"#, ""),
        (r#"| secret "a" {; provider = "aws"; path = "a"; }"#, ""),
        (r#"vault { cluster = "other" }"#, "T > vault > cluster:"),
    ];
    for (extra, want) in cases {
        let got: Vec<_> =
            job(extra).unsupported().iter().map(|each| short(&each.to_string())).collect();
        assert!(
            got.len() == want.lines().count() && got.concat().starts_with(want),
            "{extra}\n{got:?}"
        );
    }
}

#[test]
fn settings_without_effect_get_a_warning() {
    let extra = "update { max_parallel = 3 } | count = 2; network { mbits = 1 } | resources { disk = 1 }; logs { enabled = false }";
    let resolved = file(extra).spec.resolve(&Defaults::default()).unwrap();
    let places: Vec<_> =
        resolved.warnings.iter().map(|each| short(&each.path.to_string())).collect();
    let want = [
        "G > update > max_parallel",
        "G > network > mbits",
        "T > resources > disk",
        "T > logs > enabled",
    ];
    assert_eq!(places, want);
}

#[test]
fn an_owner_without_a_user_and_a_shared_dynamic_port_get_a_warning() {
    let extra = r#"| network {; port "a" { ignore_collision = true }; }
        | artifact {; source = "https://a.test/a"; chown = true; }"#;
    let resolved = file(extra).spec.resolve(&Defaults::default()).unwrap();
    let places: Vec<_> =
        resolved.warnings.iter().map(|each| short(&each.path.to_string())).collect();
    assert_eq!(places, ["G > network > port \"a\" > ignore_collision", "T > artifact > chown"]);
}

#[test]
fn a_disconnect_block_outranks_the_older_keys_with_a_warning() {
    let older = [
        r#"max_client_disconnect = "1h""#,
        r#"stop_after_client_disconnect = "1h""#,
        "prevent_reschedule_on_lost = true",
    ];
    let spec = file(&format!("| {}; disconnect {{}}", older.join("; "))).spec;
    let resolved = spec.resolve(&Defaults::default()).unwrap();
    let group = &resolved.job.groups[0];
    assert_eq!((group.lost_after(), group.stop_on_client_after()), (None, None));
    assert!(!group.is_irreplaceable());
    let places = Vec::from_iter(resolved.warnings.iter().map(|it| short(&it.path.to_string())));
    assert_eq!(places, older.map(|line| format!("G > {}", line.split(' ').next().unwrap())));
}
