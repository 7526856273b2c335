//! Events, logs and metrics, as an operator's tools get them.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Agent, CLIENT, Job, Process, SERVER, request_within, text, until};

const TELEMETRY: &str = "telemetry {\n prometheus_metrics = true\n publish_node_metrics = true\n \
                         publish_allocation_metrics = true\n}";

fn web(port: u16) -> Job {
    let service = format!(
        "service {{\n name = \"shop\"\n provider = \"nomad\"\n port = \"http\"\n tags = [\"scraped\"]\n}}\n\
         network {{\n port \"http\" {{ static = {port} }}\n}}"
    );
    Job::service("web", "").in_group(&service)
}

/// Returns once the stream is open.
fn subscribe(agent: &Agent, words: &str) -> Process {
    let mut stream = agent.herder(&format!("operator api /v1/event/stream?{words}"));
    stream.says("}\n");
    stream
}

/// Those of the lines that are whole.
fn events(stream: &Process) -> Vec<Value> {
    let output = stream.stdout();
    let frames = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let frames = frames.map(|line| line.parse::<Value>().unwrap());
    frames.flat_map(|frame| frame["Events"].as_array().cloned().unwrap_or_default()).collect()
}

#[test]
fn an_event_stream_is_filtered_and_resumed_and_never_has_a_silent_gap() {
    let settings = "log_level = \"debug\"\nserver { event_buffer_size = 5 }";
    let mut server = Agent::configured(&[SERVER, settings]).started();
    let node = server.client();
    let mut stream = subscribe(&node, "topic=Job:web&topic=Allocation:web&topic=Service:shop");
    server.submit(&Job::service("noise", ""));
    server.run(&web(20_001));
    let stopped = server.request("DELETE", "job/web?purge=true", "").index();
    stream.says("ServiceDeregistration").says("\"ClientStatus\":\"complete\"");
    let seen = events(&stream);
    assert_eq!(
        (text(&seen[0]["Type"]), text(&seen[0]["Payload"]["Job"]["ID"])),
        ("JobRegistered", "web")
    );
    assert!(seen.is_sorted_by_key(|event| event["Index"].as_u64()));
    assert!(seen.iter().any(
        |event| event["Type"] == "JobDeregistered" && event["Index"].as_u64() <= Some(stopped)
    ));
    assert!(!stream.stdout().contains("noise"));

    let pool = |name: &str| server.request("PUT", &format!("node/pool/{name}"), "{}").index();
    let indexes = ["a", "b", "c", "d", "e", "f"].map(pool);
    let mut resumed = subscribe(&server, &format!("topic=NodePool&index={}", indexes[5]));
    assert_eq!(events(resumed.says("}]}\n"))[0]["Key"], "f");
    subscribe(&server, "index=1").says("\"Missed\"");
    assert_eq!(server.request("GET", "event/stream?topic=Jobs", "").status, 400);

    let mut stalled = TcpStream::connect(server.http).unwrap();
    stalled.write_all(b"GET /v1/event/stream?topic=Job HTTP/1.0\r\n\r\n").unwrap();
    let mut job: Value = server
        .with_file("job run -output", &Job::batch("large", "").count(0))
        .ok()
        .parse()
        .unwrap();
    for round in 0.. {
        job["Job"]["Meta"] = json!({"k": format!("{round:04}").repeat(200_000)});
        server.request("PUT", "jobs", &job.to_string()).json();
        if server.process().output().contains("an event stream was ended") {
            break;
        }
        assert!(round < 200, "the stream was never cut off");
    }
    let mut rest = String::new();
    stalled.read_to_string(&mut rest).unwrap();
    let last: Value = rest.lines().next_back().unwrap().parse().unwrap();
    assert!(text(&last["Error"]).contains("limit"), "{last}");

    server.herder("operator snapshot save state.snap").ok();
    server.herder("operator snapshot restore state.snap").ok();
    resumed.says("a snapshot has replaced").exits(0);
}

#[test]
fn a_token_gets_only_its_own_events_and_only_while_it_may() {
    let mut agent = Agent::configured(&[SERVER, "acl { enabled = true }"]);
    agent.launch().says("this server leads");
    let secret = |token: &Value| format!("-token={}", text(&token["SecretID"]));
    let root = secret(&agent.request("PUT", "acl/bootstrap", "").json());
    let put = |path: &str, body: Value| {
        let mut command = agent.command(crate::harness::Sandbox::HERDER);
        command.args(["operator", "api", &root, &format!("/v1/{path}")]);
        agent.sandbox.spawn(&mut command, &body.to_string()).ok()
    };
    let mut all = subscribe(&agent, &format!("topic=* {root}"));
    put("namespace/shop", json!({}));
    put(
        "acl/policy/own",
        json!({"Name": "own", "Rules": "namespace \"shop\" { policy = \"read\" }"}),
    );
    let token: Value =
        put("acl/token", json!({"Type": "client", "Policies": ["own"]})).parse().unwrap();
    let own = secret(&token);
    for refused in ["", "topic=Job", "topic=Node&namespace=shop", "topic=ACLToken&namespace=shop"] {
        agent
            .herder(&format!("operator api {own} /v1/event/stream?{refused}"))
            .says("Permission denied");
    }
    let mut stream = subscribe(&agent, &format!("topic=Job&namespace=* {own}"));
    agent.with_file(&format!("job run -detach {root}"), &Job::batch("hidden", "")).ok();
    agent
        .with_file(&format!("job run -detach {root} -namespace=shop"), &Job::batch("shown", ""))
        .ok();
    assert!(!stream.says("shown").stdout().contains("hidden"));
    put("acl/policy/own", json!({"Name": "own", "Rules": "node { policy = \"read\" }"}));
    stream.wait();
    assert!(!all.says("ACLTokenUpserted").stdout().contains(text(&token["SecretID"])));
}

#[test]
fn any_agents_log_and_metrics_reach_an_operator() {
    let statsd = UdpSocket::bind("127.0.0.1:0").unwrap();
    statsd.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    let settings = format!(
        "log_file = \"logs/\"\nlog_json = true\nlog_rotate_bytes = 400\nlog_rotate_max_files = 2\n\
         telemetry {{\n datadog_address = \"{}\"\n use_node_name = true\n prefix_filter = [\"-nomad.raft\"]\n}}",
        statsd.local_addr().unwrap()
    );
    let mut server = Agent::configured(&[SERVER, &settings]).started();
    let node = Agent::configured(&[CLIENT, TELEMETRY, &server.invitation()]).started();
    let id = text(&node.node()["ID"]).to_owned();

    // Each is asked of the other, and the lines are below the agents' own level.
    let mut of_node = server.herder(&format!("monitor -log-level=debug -node-id={}", &id[..8]));
    let mut of_server = node.herder("monitor -log-level=debug -server-id=leader -json");
    until(|| (node.get("regions"), of_node.stdout()), |(_, log)| log.contains("path=/v1/regions"));
    until(
        || (server.get("regions"), of_server.stdout()),
        |(_, log)| log.contains("\"@level\":\"debug\""),
    );
    assert!(!server.process().output().contains("request complete"));
    server.run(&web(20_002).memory(123));
    of_node.says("[INFO]  node.calls: started a task");
    server.herder("monitor -log-level=loud").exits(1).says("loud");
    let host = server.get(&format!("agent/host?node_id={id}"));
    assert_eq!(
        (text(&host["AgentID"]), text(&host["HostData"]["Environment"]["NOMAD_ADDR"])),
        (&*id, "<redacted>")
    );

    let scraped = node.herder("operator metrics -format=prometheus").ok();
    let value = |name: &str| {
        scraped.lines().find(|line| line.starts_with(&format!("{name}{{")))?.rsplit(' ').next()
    };
    let names =
        ["allocated_memory", "unallocated_memory", "allocs_memory_allocated", "allocs_restart"];
    let values = names.map(|name| value(&format!("nomad_client_{name}")));
    assert_eq!(values, ["123", "901", "128974848", "0"].map(Some), "{scraped}");
    let summary = format!(
        "nomad.nomad.job_summary.running:1|g|#job:web,task_group:work,namespace:default,host:agent-{}\n",
        server.http.ip()
    );
    let mut packet = [0; 2000];
    let receive = || {
        statsd
            .recv(&mut packet)
            .map(|length| String::from_utf8_lossy(&packet[..length]).into_owned())
    };
    let mut packets = std::iter::repeat_with(receive).map(Result::unwrap).take(10_000);
    assert!(packets.any(|packet| packet.contains(&summary)));
    assert!(!server.request("GET", "metrics", "").body.contains("nomad.raft"));

    let found = node.request("PUT", "search/fuzzy", r#"{"Text": "HOP", "Context": "all"}"#).json();
    assert_eq!(
        found["Matches"]["services"],
        json!([{"ID": "shop", "Scope": ["default", "web", "work"]}])
    );
    let said = server
        .herder("operator debug -duration=1s -event-topic=all -pprof-duration=1s")
        .exits(0)
        .output();
    assert!(said.contains("-pprof-duration has no effect"), "{said}");
    let why =
        server.sandbox.sh("tar xzf nomad-debug-*.tar.gz; cat nomad-debug-*/interval/0000/why.json");
    assert_eq!(why.parse::<Value>().unwrap()["Waits"], json!([]));

    server.sandbox.write("config/9.hcl", "log_level = \"debug\"");
    server.process().signal(Signal::HUP);
    server.process().says("reloaded");
    let files =
        || (server.get("regions"), server.sandbox.path("logs").read_dir().unwrap().count()).1;
    until(files, |count| *count == 3);
    server.process().says("request complete").signal(Signal::TERM);
    server.process().exits(0);
    assert_eq!(server.sandbox.path("logs").read_dir().unwrap().count(), 3);
    let log = fs::read_to_string(server.sandbox.path("logs/nomad.log")).unwrap();
    assert!(
        !log.is_empty()
            && log.lines().all(|line| line.parse::<Value>().unwrap()["@message"].is_string())
    );
    of_server.wait();
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_scrapes_an_agent_and_takes_the_manuals_alert() {
    let agent = Agent::configured(&[SERVER, CLIENT, TELEMETRY]).started();
    agent.run(&web(20_003));
    let manual = include_str!("../../../../docs/production.md");
    let block = |start| {
        manual
            .split("```")
            .find_map(|block| block.strip_prefix("yaml\n").filter(|it| it.starts_with(start)))
    };
    let config =
        block("scrape_configs:").unwrap().replace("127.0.0.1:4646", &agent.http.to_string());
    agent.sandbox.write("prometheus.yml", format!("global: {{scrape_interval: 2s}}\n{config}"));
    agent.sandbox.write("rules.yml", block("groups:").unwrap());
    let case = |leader, age, labels: Option<Value>| {
        let series =
            [("herder_leader", leader), ("herder_oldest_wait_seconds{reason=\"template\"}", age)];
        let summary = json!({"summary": "Work is stuck. Run `herder why`."});
        let alerts =
            Vec::from_iter(labels.map(|it| json!({"exp_labels": it, "exp_annotations": summary})));
        json!({
            "interval": "1m",
            "input_series": series.map(|(name, value)| json!({"series": name, "values": format!("{value}+0x5")})),
            "alert_rule_test": [{"eval_time": "3m", "alertname": "HerderStuck", "exp_alerts": alerts}],
        })
    };
    let tests = [
        case(1, 60, None),
        case(1, 901, Some(json!({"reason": "template"}))),
        case(0, 0, Some(json!({}))),
    ];
    agent.sandbox.write("cases.yml", json!({"rule_files": ["rules.yml"], "tests": tests}));

    let address = TcpListener::bind((agent.http.ip(), 0)).unwrap().local_addr().unwrap();
    let mut command = agent.sandbox.command("prometheus");
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
    let mut prometheus =
        agent.sandbox.spawn(command.arg(format!("--web.listen-address={address}")), "");
    agent.sandbox.sh("promtool check rules rules.yml; promtool test rules cases.yml");
    prometheus.says("Server is ready");
    let ask = |path: &str| {
        let url = format!("http://{address}/api/v1/{path}");
        request_within(Duration::from_secs(90), "GET", &url, "").unwrap().json()["data"].take()
    };
    for name in
        ["herder_leader", "nomad_nomad_job_summary_running", "nomad_client_allocations_running"]
    {
        until(|| ask(&format!("query?query={name}")), |data| data["result"][0]["value"][1] == "1");
    }

    // Debian builds it without `nomad_sd_configs`. These are the routes that that reads.
    let query = "namespace=default&region=global&stale=";
    assert_eq!(agent.get(&format!("services?{query}"))[0]["Services"][0]["ServiceName"], "shop");
    let shop = &agent.get(&format!("service/shop?{query}"))[0];
    assert_eq!(
        json!([shop["Address"], shop["Port"], shop["Tags"]]),
        json!(["127.0.0.1", 20_003, ["scraped"]])
    );
}
