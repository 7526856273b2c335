//! Moving over from Nomad.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::harness::{
    Agent, Job, Process, Reply, SERVER, Sandbox, column, request_with, text, until,
};

const ACLS: &str = "acl { enabled = true }";

/// Keeps a Nomad agent from contacting anything.
const OFFLINE: &str = r#"
disable_update_check = true
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
  }
}
"#;

fn qemu() -> Job {
    Job::service("vm", "true").driver("qemu")
}

#[test]
fn a_check_of_files_says_what_a_server_says() {
    let server = Agent::server();
    let sandbox = &server.sandbox;
    fs::create_dir_all(sandbox.path("all/more")).unwrap();
    let csi = "volume \"v\" {\n type = \"csi\"\n source = \"v\"\n access_mode = \"single-node-writer\"\n attachment_mode = \"file-system\"\n}";
    let mesh = "network { mode = \"bridge\" }\nservice {\n port = \"80\"\n connect {\n sidecar_service {}\n }\n}";
    let device = Job::service("gpu", "true").to_string().replace("cpu ", "device \"gpu\" {}\ncpu ");
    let jobs = [
        // The file, its text, and a part of the first obstacle.
        ("csi.hcl", Job::service("csi", "true").in_group(csi).to_string(), "CSI volumes"),
        ("gpu.hcl", device, "devices"),
        ("mesh.hcl", Job::service("mesh", "true").in_group(mesh).to_string(), "Connect"),
        (
            "more/typo.nomad",
            Job::batch("typo", "true").in_config("arg = 1").to_string(),
            "\"args\"",
        ),
        ("more/web.nomad", Job::service("web", "true").to_string(), ""),
        ("vm.hcl", qemu().to_string(), "the driver \"qemu\""),
    ];
    for (file, job, _) in &jobs {
        sandbox.write(&format!("all/{file}"), job);
    }
    let report = server.herder("migrate check -json all").exits(2).stdout();
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["Summary"]["Jobs"], jobs.len());
    for ((file, job, want), checked) in jobs.iter().zip(report["Jobs"].as_array().unwrap()) {
        let is_accepted = server.herder(&format!("job run -detach all/{file}")).wait() == Some(0);
        assert_eq!((checked["Verdict"] == "runs", want.is_empty()), (is_accepted, is_accepted));
        if let Some(obstacle) = checked["Obstacles"].get(0) {
            let message = text(&obstacle["Message"]);
            assert!(message.contains(want) && message.contains("; "), "{file}: {message}");
            assert!(obstacle["Line"].as_u64().unwrap() < job.lines().count() as u64);
        }
    }
    server.herder("migrate check all/vm.hcl").exits(2).says("all/vm.hcl:8:7: group \"work\"");

    let old = Job::batch("old", "true").with("namespace = \"shop\"").in_task("env { \"a.b\" = 1 }");
    sandbox.write("old.hcl", old);
    server.herder("migrate check old.hcl").exits(0).says("flag -hcl1").says("namespace \"shop\"");
    let newer = "constraint {\n attribute = \"${attr.nomad.version}\"\n operator = \"semver\"\n value = \">= 1.9.0\"\n}";
    let job = || Job::batch("new", "true");
    for job in [job().with(newer), job().in_group(newer), job().in_task(newer)] {
        sandbox.write("new.hcl", job);
        server.herder("migrate check new.hcl").exits(2).says("no node meets this constraint");
    }
    sandbox.write("var.hcl", format!("variable \"x\" {{}}\n{}", Job::batch("var", "true")));
    server.herder("migrate check var.hcl").exits(2).says("1 could not be checked");
    server.herder("migrate check -var x=1 var.hcl").exits(0).says("1 of 1 job will run");

    sandbox.write("client.hcl", "plugin \"qemu\" {}\nclient {\n enabled = true\n}");
    server.herder("migrate check client.hcl").exits(0).says("plugin \"qemu\" is ignored");
    server.herder("migrate check -config client.hcl").exits(2).says("data_dir");
    let itself = format!("migrate copy -from http://{}", server.http);
    server.herder(&itself).exits(1).says("the same cluster");
}

/// herder stands in for a newer Nomad, whose routes for volumes it has.
#[test]
fn dynamic_host_volumes_are_named_with_the_next_step() {
    let (old, new) = (Agent::server(), Agent::server());
    let client = old.client();
    client.node();
    old.herder("volume init").ok();
    old.herder("volume create volume.hcl").ok();
    let from = format!("-from http://{}", old.http);
    let mut check = new.herder(&format!("migrate check {from}"));
    check.exits(0).says("volume default/data: will not be copied").says("herder volume register");
    let mut copy = new.herder(&format!("migrate copy -only volumes {from}"));
    copy.exits(0).says("volumes default/data: skipped").says("host_path = \"/");
}

/// A server with ACLs on and no node.
struct Nomad {
    _process: Process,
    sandbox: Sandbox,
    address: String,
    token: String,
}

impl Nomad {
    /// At the address that `beside` has to itself.
    fn start(beside: &Agent) -> Self {
        let (sandbox, ip) = (Sandbox::new(), beside.http.ip());
        let held = [(); 3].map(|()| TcpListener::bind((ip, 0)).unwrap());
        let [http, rpc, serf] = held.map(|held| held.local_addr().unwrap().port());
        let config = format!(
            "data_dir = {:?}\nbind_addr = \"{ip}\"\n{SERVER}{ACLS}\n{OFFLINE}
            advertise {{\n http = \"{ip}\"\n rpc = \"{ip}\"\n serf = \"{ip}\"\n}}
            ports {{\n http = {http}\n rpc = {rpc}\n serf = {serf}\n}}",
            sandbox.path("data"),
        );
        sandbox.write("nomad.hcl", config);
        let mut process =
            sandbox.spawn(sandbox.command("nomad").args(["agent", "-config", "nomad.hcl"]), "");
        process.says("Version: 1.6.3").says("initialized keyring");
        let address = format!("http://{ip}:{http}");
        let mut nomad = Self { _process: process, sandbox, address, token: String::new() };
        let made = until(|| nomad.request("PUT", "acl/bootstrap", ""), |it| it.status == 200);
        nomad.token = text(&made.json()["SecretID"]).to_owned();
        nomad
    }

    fn request(&self, method: &str, path: &str, body: &str) -> Reply {
        let url = format!("{}/v1/{path}", self.address);
        request_with(&[("x-nomad-token", &self.token)], method, &url, body).unwrap()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.request("GET", path, "").json()
    }

    #[track_caller]
    fn put(&self, path: &str, body: Value) -> Value {
        let reply = self.request("PUT", path, &body.to_string());
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        serde_json::from_str(&reply.body).unwrap_or_default()
    }

    fn run(&self, job: &Job) {
        let source = job.to_string();
        let job = self.put("jobs/parse", json!({"JobHCL": source}));
        self.put("jobs", json!({"Job": job, "Submission": {"Source": source, "Format": "hcl2"}}));
    }

    /// One of each kind of object. Returns the paths at which they are read.
    fn fill(&self) -> Vec<String> {
        let drivers = json!({"DisabledTaskDrivers": ["docker"]});
        let meta = json!({"owner": "sales"});
        self.put("namespace", json!({"Name": "shop", "Capabilities": drivers, "Meta": meta}));
        self.put("node/pools", json!({"Name": "fast", "Description": "SSDs", "Meta": meta}));
        let preemption = json!({"BatchSchedulerEnabled": true});
        let scheduler = json!({"SchedulerAlgorithm": "spread", "PreemptionConfig": preemption});
        self.put("operator/scheduler/configuration", scheduler);

        let rules = "namespace \"shop\" { policy = \"read\" }";
        self.put("acl/policy/read", json!({"Name": "read", "Rules": rules}));
        let of_job = json!({"Namespace": "shop", "JobID": "web"});
        self.put("acl/policy/web", json!({"Name": "web", "Rules": rules, "JobACL": of_job}));
        let role = self.put("acl/role", json!({"Name": "clerk", "Policies": [{"Name": "read"}]}));
        let token = json!({"Name": "till", "Type": "client", "Roles": [{"Name": "clerk"}], "ExpirationTTL": "3h"});
        let token = self.put("acl/token", token);
        let config = json!({
            "OIDCDiscoveryURL": self.address, "OIDCClientID": "nomad", "OIDCClientSecret": "hunter2",
            "AllowedRedirectURIs": [self.address], "ClaimMappings": {"team": "team"},
        });
        let method = json!({"Name": "sso", "Type": "OIDC", "TokenLocality": "local", "MaxTokenTTL": "1h", "Config": config});
        self.put("acl/auth-method", method);
        let rule = json!({"AuthMethod": "sso", "Selector": "value.team == sales", "BindType": "role", "BindName": "clerk"});
        self.put("acl/binding-rule", rule);
        self.put(
            "var/db/main?namespace=shop",
            json!({"Items": {"password": "hunter2", "none": ""}}),
        );

        let web =
            Job::service("web", "true").with("namespace = \"shop\"").with("node_pool = \"fast\"");
        self.run(
            &web.in_task("kill_signal = \"SIGTERM\"").in_group("service { provider = \"nomad\" }"),
        );
        self.run(&Job::batch("once", "true"));
        self.run(&Job::batch("yearly", "true").with("periodic { cron = \"@yearly\" }"));
        self.put("job/yearly/periodic/force", json!({}));
        self.run(&Job::service("retired", "true"));
        assert_eq!(self.request("DELETE", "job/retired", "").status, 200);
        self.run(&qemu());
        let fixed = [
            "namespace/shop",
            "node/pool/fast",
            "operator/scheduler/configuration",
            "acl/policy/read",
            "acl/policy/web",
            "acl/auth-method/sso",
            "var/db/main?namespace=shop",
            "job/web?namespace=shop",
            "job/web/submission?namespace=shop&version=0",
            "job/once",
            "job/yearly",
            "job/retired",
            "job/retired/submission?version=0",
        ];
        let role = format!("acl/role/{}", text(&role["ID"]));
        let token = format!("acl/token/{}", text(&token["AccessorID"]));
        fixed.map(str::to_owned).into_iter().chain([role, token]).collect()
    }

    /// Of everything that a copy reads.
    fn indexes(&self) -> [u64; 7] {
        let lists =
            ["jobs", "vars", "namespaces", "node/pools", "acl/tokens", "acl/policies", "acl/roles"];
        lists.map(|list| self.request("GET", list, "").index())
    }
}

/// Without empty fields, what a server notes for itself, and the constraints that Nomad adds.
fn essence(value: &Value) -> Value {
    const NOTED: &str =
        "Hash RulesJSON Index CreateIndex ModifyIndex JobModifyIndex JobIndex CreateTime
        ModifyTime SubmitTime NomadTokenID Status Stop Version KnownLeader LastContact Constraints
        TokenNameFormat";
    let is_empty = |it: &Value| {
        [json!(null), json!(""), json!("0s"), json!(0), json!(false), json!([]), json!({})]
            .contains(it)
    };
    match value {
        Value::Array(items) => items.iter().map(essence).collect(),
        Value::Object(fields) => {
            // Nomad repeats whose they are in a job's services.
            let is_part = fields.contains_key("Provider");
            let is_repeated = |key: &str| is_part && ["Namespace", "JobID"].contains(&key);
            let is_noted = |key: &str| NOTED.split_whitespace().any(|it| it == key);
            let kept = fields.iter().filter(|(key, _)| !is_noted(key) && !is_repeated(key));
            kept.map(|(key, it)| (key, essence(it))).filter(|(_, it)| !is_empty(it)).collect()
        }
        other => other.clone(),
    }
}

#[test]
#[ignore = "needs Nomad 1.6.3"]
fn a_live_nomad_is_copied_and_its_jobs_start_only_when_told() {
    let mut herder = Agent::configured(&[SERVER, ACLS]);
    herder.launch().says("the agent has started");
    let made = until(|| herder.request("PUT", "acl/bootstrap", ""), |it| it.status == 200);
    herder.token = text(&made.json()["SecretID"]).to_owned();
    let nomad = Nomad::start(&herder);
    let paths = nomad.fill();
    let before = nomad.indexes();
    let migrate = |line: &str| {
        let mut command = herder.command(Sandbox::HERDER);
        command.env("HERDER_FROM_TOKEN", &nomad.token).arg("migrate").args(line.split(' '));
        nomad.sandbox.spawn(command.args(["-from", &nomad.address]), "")
    };
    let active = || {
        let jobs = herder.get("jobs?namespace=*");
        let active = jobs.as_array().unwrap().iter().filter(|job| job["Stop"] == false);
        Vec::from_iter(active.map(|job| text(&job["ID"]).to_owned()))
    };

    migrate("check").exits(2).says("default/vm:8:7: ").says("4 of 5 jobs will run");
    migrate("copy -dry-run").exits(2).says("jobs shop/web: created");
    assert_eq!(column(&herder.get("namespaces"), "Name"), ["default"]);
    let mut backwards = migrate(&format!("copy -address {} -token {}", nomad.address, nomad.token));
    backwards.exits(1).says("not a herder agent");

    let mut first = migrate("copy -verbose");
    first.exits(2).says("jobs default/vm: failed").says("it must finish there");
    let both =
        paths.iter().map(|path| (path, essence(&herder.get(path)), essence(&nomad.get(path))));
    let differences = both.filter(|(_, ours, theirs)| ours != theirs);
    let differences = differences.map(|(path, ours, theirs)| format!("{path}\n{ours}\n{theirs}\n"));
    let differences = String::from_iter(differences);
    assert!(differences.is_empty(), "{differences}");
    let rule = |get: &dyn Fn(&str) -> Value| {
        let id = text(&get("acl/binding-rules")[0]["ID"]).to_owned();
        let mut rule = essence(&get(&format!("acl/binding-rule/{id}")));
        rule["ID"].take();
        rule
    };
    assert_eq!(rule(&|path| herder.get(path)), rule(&|path| nomad.get(path)));
    let till = text(&nomad.get(paths.last().unwrap())["SecretID"]).to_owned();
    for secret in [&*till, &*nomad.token, &*herder.token, "hunter2"] {
        assert!(!first.output().contains(secret));
    }
    let as_till = |method, path: &str| {
        let url = format!("http://{}/v1/{path}", herder.http);
        request_with(&[("x-nomad-token", &till)], method, &url, "{}").unwrap().status
    };
    assert_eq!(as_till("GET", "job/web?namespace=shop"), 200);
    assert_eq!([as_till("PUT", "acl/import/token"), as_till("PUT", "acl/import/role")], [403; 2]);
    assert_eq!(active(), [""; 0]);

    let again: Value = serde_json::from_str(&migrate("copy -json").exits(2).stdout()).unwrap();
    let mut actions = column(&again["Objects"], "Action");
    actions.retain(|action| *action != "unchanged");
    assert_eq!(actions, ["failed", "skipped"], "{again:#}");

    migrate("copy -only jobs -start wbe").exits(1).says("no job \"wbe\"");
    migrate("copy -only jobs -start-services").exits(2).says("it still runs in Nomad too");
    assert_eq!(active(), ["web"]);
    for _ in 0..2 {
        migrate("copy -only jobs -start once").exits(2);
        assert_eq!(herder.get("job/once")["Version"], 1);
    }
    assert_eq!(active(), ["once", "web"]);
    assert_eq!(nomad.indexes()[1..], before[1..]);
    assert_eq!(nomad.get("job/once")["Version"], 0);

    // Both sides move on.
    assert_eq!(nomad.request("DELETE", "job/vm?purge=true", "").status, 200);
    assert_eq!(nomad.request("DELETE", paths.last().unwrap(), "").status, 200);
    nomad.run(&Job::batch("once", "false"));
    let changed = json!({"Items": {"password": "new"}}).to_string();
    herder.request("PUT", "var/db/main?namespace=shop", &changed).json();
    migrate("copy").exits(0).says("once: skipped").says("herder's is newer").says(": extra");
    assert_eq!(herder.get("job/once")["Version"], 1);
    migrate("copy -overwrite").exits(0).says("once: updated").says("db/main: updated");
    assert_eq!(active(), ["once", "web"]);
}
