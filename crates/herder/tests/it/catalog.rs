//! `consul { builtin = true }`, with no Consul agent anywhere.

use std::fs;
use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{
    Agent, BUILTIN, CLIENT, Job, Reply, SERVER, column, form, request_within, servers, text, until,
};

fn get(agent: &Agent, path: &str) -> Value {
    agent.catalog("", "GET", path, "").json()
}

fn put(agent: &Agent, path: &str, body: impl ToString) -> Reply {
    agent.catalog("", "PUT", path, &body.to_string())
}

fn index(reply: &Reply) -> u64 {
    reply.header("x-consul-index").unwrap().parse().unwrap()
}

fn lists(agent: &Agent, count: usize, path: &str) -> Value {
    until(|| get(agent, path), |all| all.as_array().unwrap().len() == count)
}

fn outside(agent: &Agent) {
    let service = json!({"Service": "db", "Port": 5432, "Tags": ["main"]});
    put(
        agent,
        "catalog/register",
        json!({"Node": "far", "Address": "10.1.2.3", "Service": service}),
    )
    .json();
}

#[test]
fn keys_locks_and_outside_services_are_the_same_on_every_agent_and_outlast_the_leader() {
    let [mut leader, follower, _other] = form(servers::<3>(BUILTIN));
    let client = Agent::configured(&[CLIENT, BUILTIN, &follower.invitation()]).started();
    let absent = client.catalog("", "GET", "kv/a%20b/c", "");
    assert_eq!((absent.status, absent.header("x-consul-knownleader")), (404, Some("true")));
    let watch = format!("kv/a%20b/c?raw&index={}", index(&absent));
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| client.catalog("", "GET", &watch, ""));
        assert_eq!(put(&follower, "kv/a%20b/c?flags=3&cas=0", "{ not JSON").json(), true);
        assert_eq!(watcher.join().unwrap().body, "{ not JSON");
    });
    assert_eq!(put(&client, "kv/a%20b/c?cas=0", "late").json(), false);
    assert_eq!(get(&leader, "kv/?keys&separator=/"), json!(["a b/"]));
    let steps = json!([{"kv": {"verb": "set", "key": "t", "value": "aGk="}}, {"KV": {"Verb": "get", "Key": "t"}}]);
    assert_eq!(put(&client, "txn", steps).json()["Results"][1]["KV"]["Value"], "aGk=");

    let session = put(&follower, "session/create", "").json();
    let session = text(&session["ID"]);
    assert_eq!(put(&client, &format!("kv/lock?acquire={session}"), "").json(), true);
    outside(&client);
    put(&client, "agent/service/register", json!({"name": "app", "check": {"ttl": "1h"}}));
    lists(&follower, 0, "health/service/app?passing");
    put(&client, "agent/check/pass/service:app", "");
    lists(&follower, 1, "health/service/app?passing");
    lists(&client, 3, "health/service/nomad?passing&tag=http");
    lists(&client, 1, "catalog/service/nomad-client");

    let refusals = [
        ("PUT", "kv/big", "x".repeat(600_000), 413, "512 KiB"),
        ("GET", "catalog/nodes?dc=east", String::new(), 500, "No path to datacenter"),
        ("PUT", "kv/k?acquire=none", String::new(), 500, "invalid session"),
        ("PUT", "txn", r#"[{"KV": {"Verb": "get", "Key": "no"}}]"#.into(), 409, "OpIndex"),
        (
            "PUT",
            "agent/service/register",
            r#"{"Name": "a", "Check": {"TCP": "a:1"}}"#.into(),
            400,
            "`TCP`",
        ),
        ("GET", "connect/ca/roots", String::new(), 404, "needs a real Consul"),
        ("GET", "jobs", String::new(), 404, "needs a real Consul"),
    ];
    for (method, path, body, status, want) in refusals {
        let reply = client.catalog("", method, path, &body);
        assert!(reply.status == status && reply.body.contains(want), "{path}: {reply:?}");
    }
    for agent in [&follower, &client] {
        let url = format!("http://{}/consul/v1/kv/t", agent.http);
        assert_eq!(request_within(Duration::from_secs(90), "GET", &url, "").unwrap().status, 404);
    }

    leader.crash();
    let renew = format!("session/renew/{session}");
    until(|| put(&follower, &renew, ""), |reply| reply.status == 200);
    let read = |path| until(|| follower.catalog("", "GET", path, ""), |it| it.status != 500).json();
    assert_eq!(read("kv/lock")[0]["Session"], session);
    assert_eq!(
        column(&read("catalog/service/db?filter=ServicePort==5432"), "Address"),
        ["10.1.2.3"]
    );
}

fn native() -> Job {
    Job::service("own", "touch local/health; busybox httpd -f -p $NOMAD_PORT_http -h local &")
        .in_group("network {\n port \"http\" {}\n}")
        .in_group(
            r#"service {
            name     = "own"
            port     = "http"
            provider = "nomad"
            check {
                type     = "http"
                path     = "/health"
                interval = "1s"
                timeout  = "30s"
            }
        }"#,
        )
}

/// Its script check passes while the agent's sandbox has a file `healthy`.
fn web(agent: &Agent) -> Job {
    let gate = agent.sandbox.path("healthy");
    Job::service("web", "true")
        .in_group("network {\n port \"http\" {}\n}")
        .in_task(&format!(r#"service {{
            name = "web"
            port = "http"
            tags = ["blue"]
            meta {{ colour = "red" }}
            check {{
                name     = "gate"
                type     = "script"
                command  = "/bin/sh"
                args     = ["-c", "ls {} || exit 2"]
                interval = "1s"
                timeout  = "60s"
            }}
        }}"#, gate.display()))
        .in_task(r#"template {
            destination = "local/view"
            change_mode = "noop"
            data        = "{{ key \"app/colour\" }} {{ range ls \"app\" }}{{ .Key }} {{ end }}{{ range service \"blue.web\" }}{{ .ServiceMeta.colour }}{{ end }}"
        }"#)
}

#[test]
#[ignore = "needs consul, dig and busybox"]
fn a_job_written_for_consul_runs_and_its_names_resolve_on_a_client() {
    let server = Agent::configured(&[SERVER, BUILTIN]).started();
    let mut client = Agent::configured(&[CLIENT, BUILTIN, &server.invitation()]).started();
    server.submit(&web(&client));
    server.submit(&native());
    until(|| server.wait_of("web", "template"), |it| text(&it["Message"]).contains("app/colour"));
    client.sandbox.write("keys.json", json!([{"key": "app/colour", "value": "dGVhbA=="}]));
    client.consul("kv import @keys.json").ok();
    let [alloc] = server.allocs("web", "running");
    let view = client.sandbox.path(&format!("data/alloc/{alloc}/main/local/view"));
    let shows = |want| until(|| fs::read_to_string(&view).unwrap_or_default(), |it| it == want);
    shows("teal colour ");

    let dig = |agent: &Agent, words: &str| {
        agent.sandbox.sh(&format!("dig +short +time=30 -p 8600 @{} {words}", agent.http.ip()))
    };
    let entry = &lists(&client, 1, "health/service/web")[0];
    assert_eq!(column(&entry["Checks"], "Status"), ["passing", "critical"]);
    until(|| dig(&client, "own.service.consul"), |found| found == "127.0.0.1\n");
    assert_eq!(dig(&client, "web.service.consul"), "");
    assert_eq!(server.get("job/web/deployment")["Status"], "running");
    assert_eq!(get(&client, "catalog/service/own"), json!([]));

    client.sandbox.write("healthy", "");
    until(|| server.get("job/web/deployment"), |it| it["Status"] == "successful");
    shows("teal colour red");
    let located = format!("1 1 {} 7f000001.addr.dc1.consul.\n", entry["Service"]["Port"]);
    until(|| dig(&server, "blue.web.service.consul SRV"), |found| *found == located);
    until(|| dig(&client, "+tcp _web._tcp.service.consul SRV"), |found| *found == located);

    let [own] = server.allocs("own", "running");
    fs::remove_file(client.sandbox.path(&format!("data/alloc/{own}/main/local/health"))).unwrap();
    until(|| dig(&client, "own.service.consul"), String::is_empty);
    assert_eq!(column(&server.get("service/own"), "AllocID"), [own]);

    fs::remove_file(client.sandbox.path("healthy")).unwrap();
    shows("teal colour ");
    client.crash();
    client.restart();
    client.sandbox.write("healthy", "");
    shows("teal colour red");
    server.herder("job stop web").ok();
    lists(&server, 0, "catalog/service/web");
}

#[test]
#[ignore = "needs consul"]
fn consuls_own_commands_work() {
    let agent = Agent::configured(&[SERVER, CLIENT, BUILTIN]).started();
    let says = |line| agent.consul(line).ok();
    says("kv put -flags 7 a/b one");
    says("kv put a/c/d two");
    agent.consul("kv put -cas -modify-index 1 a/b late").exits(1);
    agent.sandbox.write("saved.json", says("kv export a"));
    says("kv delete -recurse a");
    agent.consul("kv get a/b").exits(1);
    says("kv import @saved.json");
    assert_eq!(says("kv get -recurse"), "a/b:one\na/c/d:two\n");
    assert_eq!(says("kv get -keys a/"), "a/b\na/c/\n");

    says("services register -name app -port 80 -tag x");
    assert!(says("catalog services -tags").contains("app"));
    assert!(says("catalog nodes").contains("127.0.0.1"));
    says("services deregister -id app");
    lists(&agent, 0, "catalog/service/app");

    agent.sandbox.write(
        "hold",
        "echo first >> order; until [ -e go ]; do sleep 0.1; done; echo done >> order",
    );
    agent.sandbox.write("follow", "echo second >> order");
    let order = || fs::read_to_string(agent.sandbox.path("order")).unwrap_or_default();
    let mut holder = agent.consul("lock locks/a sh hold");
    until(order, |it| it == "first\n");
    let mut rival = agent.consul("lock locks/a sh follow");
    lists(&agent, 2, "session/list");
    agent.sandbox.write("go", "");
    holder.ok();
    rival.ok();
    assert_eq!(order(), "first\ndone\nsecond\n");
    says("lock -n 2 locks/b true");
}

#[test]
#[ignore = "needs prometheus-upstream: a build with consul_sd_configs, which Debian's lacks"]
fn prometheus_finds_its_targets_in_the_catalog() {
    let agent =
        Agent::configured(&[SERVER, CLIENT, BUILTIN, "telemetry { prometheus_metrics = true }"]);
    let (agent, manual) = (agent.started(), include_str!("../../../../docs/reference/catalog.md"));
    let config = manual.split("```").find_map(|block| block.strip_prefix("yaml\n")).unwrap();
    let config = config.replace("127.0.0.1", &agent.http.ip().to_string());
    agent.sandbox.write("prometheus.yml", format!("global: {{scrape_interval: 1s}}\n{config}"));
    let address = TcpListener::bind((agent.http.ip(), 0)).unwrap().local_addr().unwrap();
    let mut command = agent.sandbox.command("prometheus-upstream");
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
    let mut prometheus =
        agent.sandbox.spawn(command.arg(format!("--web.listen-address={address}")), "");
    prometheus.says("Server is ready");
    let url = format!("http://{address}/api/v1/query?query=up");
    let up = || request_within(Duration::from_secs(90), "GET", &url, "").unwrap().json();
    let found = until(up, |it| it["data"]["result"][0]["value"][1] == "1");
    assert_eq!(found["data"]["result"][0]["metric"]["instance"], agent.http.to_string());
}
