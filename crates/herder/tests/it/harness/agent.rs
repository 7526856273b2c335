//! An agent in a sandbox of its own, with the commands and requests that are aimed at it.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::Command;
use std::sync::atomic::{AtomicU8, Ordering};

use rustix::process::Signal;
use serde_json::Value;

use super::http::{Reply, request_with};
use super::{Job, Process, Sandbox, column, text, until};

pub const SERVER: &str = "server {\n enabled = true\n bootstrap_expect = 1\n}\n";

/// A node that is the same on every machine, with or without root.
pub const CLIENT: &str = r#"
client {
  enabled                  = true
  network_interface        = "lo"
  cpu_total_compute        = 2000
  memory_total_mb          = 1024
  disk_total_mb            = 100000
  disk_free_mb             = 100000
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
}
plugin "raw_exec" {
  config {
    enabled    = true
    no_cgroups = true
  }
}
"#;

pub struct Agent {
    /// Before the sandbox, so that it ends first.
    process: Option<Process>,
    pub sandbox: Sandbox,
    pub http: SocketAddr,
    pub rpc: SocketAddr,
    /// What its requests and commands carry. Empty is none.
    pub token: String,
}

/// Each agent has a loopback address to itself, so nothing takes its ports while it is down.
pub(super) fn free_addresses() -> [SocketAddr; 2] {
    static AGENTS: AtomicU8 = AtomicU8::new(2);
    let [.., high, low] = std::process::id().to_be_bytes();
    let ip = Ipv4Addr::new(127, high, low, AGENTS.fetch_add(1, Ordering::Relaxed));
    [(); 2].map(|()| TcpListener::bind((ip, 0)).unwrap()).map(|held| held.local_addr().unwrap())
}

impl Agent {
    /// A server and a node in one.
    pub fn new() -> Self {
        Self::configured(&[SERVER, CLIENT]).started()
    }

    pub fn server() -> Self {
        Self::configured(&[SERVER]).started()
    }

    /// A node of this server's.
    pub fn client(&self) -> Self {
        Self::configured(&[CLIENT, &self.invitation()]).started()
    }

    /// The configuration with which a client finds this server.
    pub fn invitation(&self) -> String {
        format!("client {{ servers = [\"{}\"] }}", self.rpc)
    }

    /// Not yet started. Layer `n` is the file `config/n.hcl`, counted from 1, and
    /// `OWN_ADDRESS` in it is the agent's.
    pub fn configured(layers: &[&str]) -> Self {
        let (sandbox, [http, rpc]) = (Sandbox::new(), free_addresses());
        let (data, ip) = (sandbox.path("data"), http.ip());
        let base = format!(
            "name = \"agent-{ip}\"\ndata_dir = {data:?}\nbind_addr = \"{ip}\"\n\
             ports {{\n http = {}\n rpc = {}\n}}\n",
            http.port(),
            rpc.port(),
        );
        std::fs::create_dir(sandbox.path("config")).unwrap();
        for (number, layer) in [base.as_str()].iter().chain(layers).enumerate() {
            let layer = layer.replace("OWN_ADDRESS", &ip.to_string());
            sandbox.write(&format!("config/{number}.hcl"), layer);
        }
        Self { process: None, sandbox, http, rpc, token: String::new() }
    }

    /// Starts it, and waits for nothing.
    pub fn launch(&mut self) -> &mut Process {
        self.launch_with(&mut self.sandbox.command(Sandbox::HERDER))
    }

    /// `herder` is the binary, or something that runs it with the further arguments.
    pub fn launch_with(&mut self, herder: &mut Command) -> &mut Process {
        self.process.insert(self.sandbox.spawn(herder.args(["agent", "-config", "config"]), ""))
    }

    #[track_caller]
    pub fn started(mut self) -> Self {
        self.launch();
        self.await_ready();
        self
    }

    /// Waits until a server answers for it, and knows its node, if it has one.
    #[track_caller]
    pub fn await_ready(&mut self) {
        self.process().says("the agent has started");
        let nodes = || self.request("GET", "nodes", "");
        until(nodes, |reply| reply.status == 200);
        if self.process().output().contains("client=true") {
            self.process().says("the node is registered");
            // A node registers without waiting for a driver that is slow to answer.
            let has_tried = |node: &Value| {
                ["docker", "exec", "raw_exec"].iter().all(|name| node["Drivers"][name].is_object())
            };
            until(|| self.node(), |node| node["Status"] == "ready" && has_tried(node));
        }
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().unwrap()
    }

    /// `kill -9`.
    pub fn crash(&mut self) {
        self.process().signal(Signal::KILL);
        assert_eq!(self.process().wait(), None);
    }

    /// A command line such as `nomad`'s or herder's, aimed at this agent.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(program);
        command.env("NOMAD_ADDR", format!("http://{}", self.http)).env("NOMAD_TOKEN", &self.token);
        command
    }

    /// Starts a command, whose words are separated by spaces.
    pub fn herder(&self, line: &str) -> Process {
        self.sandbox.spawn(self.command(Sandbox::HERDER).args(line.split(' ')), "")
    }

    /// Starts a command with a job's file as its last word.
    pub fn with_file(&self, line: &str, job: &Job) -> Process {
        let file = format!("{}.nomad.hcl", job.id);
        self.sandbox.write(&file, job);
        self.herder(&format!("{line} {file}"))
    }

    /// Returns once the job is placed, and its deployment, if it has one, has succeeded.
    #[track_caller]
    pub fn run(&self, job: &Job) {
        self.with_file("job run", job).ok();
    }

    /// Returns once the job is accepted.
    #[track_caller]
    pub fn submit(&self, job: &Job) {
        self.with_file("job run -detach", job).ok();
    }

    /// `path` follows `/v1/`.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: &str) -> Reply {
        let url = format!("http://{}/v1/{path}", self.http);
        request_with(&[("x-nomad-token", &self.token)], method, &url, body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, "").json()
    }

    /// This agent's own node, or null.
    pub fn node(&self) -> Value {
        let name = format!("agent-{}", self.http.ip());
        let nodes = self.get("nodes");
        let own = nodes.as_array().unwrap().iter().find(|node| node["Name"] == name);
        own.cloned().unwrap_or_default()
    }

    /// Waits until exactly `N` of a job's allocations have this status, and returns their ids.
    #[track_caller]
    pub fn allocs<const N: usize>(&self, job: &str, status: &str) -> [String; N] {
        let all = until(
            || self.get(&format!("job/{job}/allocations")),
            |all| column(all, "ClientStatus").iter().filter(|found| **found == status).count() == N,
        );
        let mut found =
            all.as_array().unwrap().iter().filter(|alloc| alloc["ClientStatus"] == status);
        std::array::from_fn(|_| text(&found.next().unwrap()["ID"]).to_owned())
    }

    #[track_caller]
    pub fn alloc(&self, id: &str) -> Value {
        self.get(&format!("allocation/{id}"))
    }

    /// Waits until an allocation's log has this text, and returns the whole log.
    #[track_caller]
    pub fn log_with(&self, alloc: &str, wanted: &str) -> String {
        until(|| self.herder(&format!("alloc logs {alloc}")).ok(), |log| log.contains(wanted))
    }

    /// Waits until a job waits for this reason, and returns that wait.
    #[track_caller]
    pub fn wait_of(&self, job: &str, reason: &str) -> Value {
        let find = |why: &Value| {
            why["Waits"].as_array()?.iter().find(|wait| wait["Reason"] == reason).cloned()
        };
        find(&until(|| self.get(&format!("why/job/{job}")), |why| find(why).is_some())).unwrap()
    }
}
