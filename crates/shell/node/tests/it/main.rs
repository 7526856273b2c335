//! A real node on loopback, against a scripted server. Its allocation is held, so no task starts.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::fs;
use std::path::Path;
use std::sync::Arc;

use herder_config::{Config, Diagnostics, Draft, Flags, Machine};
use herder_model::job::{Defaults, JobSpec};
use herder_model::{
    AllocId, AllocStatus, Allocation, Capacity, ClusterId, Desired, Duration, EvalId, JobVersion,
    NodeId, Phase, Revision, Run, Score, Slot, StopReason, Time, VersionId,
};
use herder_node::{LogStream, Node, Span, Tunnels};
use herder_protocol::{Assignments, Directions, Down, Hello, Purpose, Stamp, TunnelId, Up};
use herder_transport::{Incoming, Receiver, Sender};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

const ALLOC: AllocId = AllocId::from_bits(7);

struct Server {
    address: String,
    streams: mpsc::Receiver<Incoming>,
}

struct Session {
    hello: Hello,
    down: Sender<Down>,
    up: Receiver<Up>,
}

impl Server {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (sender, streams) = mpsc::channel(8);
        tokio::spawn(herder_transport::serve(
            listener,
            Default::default(),
            move |incoming: Incoming| {
                let sender = sender.clone();
                async move {
                    if Purpose::from_path(incoming.path()) == Some(Purpose::Directions) {
                        drop(incoming.reply(&Ok::<_, String>(Directions::default())));
                    } else {
                        drop(sender.send(incoming).await);
                    }
                }
            },
        ));
        Self { address, streams }
    }

    async fn answer(&mut self, answer: Down) -> Session {
        let (mut down, mut up) = self.streams.recv().await.unwrap().accept().unwrap().messages();
        let Some(Up::Hello(hello)) = up.receive().await.unwrap() else { panic!("no hello") };
        down.send(&answer).await.unwrap();
        Session { hello, down, up }
    }

    async fn welcome(&mut self) -> Session {
        self.answer(Down::Welcome { heartbeat: Duration::from_hours(1) }).await
    }
}

impl Session {
    async fn assign(&mut self, cluster: ClusterId, revision: u64, desired: Desired) {
        let task = json!({"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"}});
        let spec = json!({"ID": "web", "TaskGroups": [{"Name": "g", "Tasks": [task]}]});
        let spec: JobSpec = serde_json::from_value(spec).unwrap();
        let job = Arc::new(spec.resolve(&Defaults::default()).unwrap().job);
        let (id, run, time) = (VersionId(Revision(1)), Run(Revision(1)), Time::default());
        let alloc = Allocation {
            id: ALLOC,
            job: job.key(),
            version: id,
            run,
            group: "g".into(),
            slot: Slot::Index(0),
            node: NodeId::MIN,
            size: Capacity::default(),
            ports: Vec::new(),
            desired,
            desired_since: time,
            canary: false,
            eval: EvalId::MIN,
            deployment: None,
            previous: None,
            next: None,
            reschedules: Vec::new(),
            score: Score::default(),
            extras: Default::default(),
        };
        let version = JobVersion { id, number: 0, run, stopped: false, submitted: time, job };
        let assignments = Assignments {
            stamp: Stamp { cluster, epoch: 0, formerly: None, revision: Revision(revision) },
            whole: true,
            live: vec![alloc.into()],
            versions: vec![version.into()],
            ended: Vec::new(),
            removed: Vec::new(),
        };
        self.down.send(&Down::Assignments(assignments)).await.unwrap();
    }

    async fn until(&mut self, holds: impl Fn(&AllocStatus) -> bool) {
        loop {
            if let Up::Report(report) = self.up.receive().await.unwrap().unwrap() {
                self.down.send(&Down::ReportAck(report.sequence)).await.unwrap();
                if report.statuses.iter().any(|(_, status)| holds(status)) {
                    return;
                }
            }
        }
    }
}

fn config(folder: &Path) -> Config {
    let flags = Flags { dev: true, ..Flags::default() };
    let interfaces = herder_node::interfaces().unwrap();
    let machine = Machine {
        hostname: "n1",
        interfaces: &interfaces,
        scratch_dir: folder,
        lookup: &|_| vec![],
        env: &|_| None,
    };
    let mut problems = Diagnostics::new();
    let draft = Draft::new(&[], &flags, &mut problems).unwrap();
    let mut config = draft.resolve(&machine, &mut problems).unwrap();
    let client = config.client.as_mut().unwrap();
    client.plugins.raw_exec.no_cgroups = true;
    client.plugins.docker.endpoint = format!("unix://{}/no-engine", folder.display());
    client.drivers.allow = ["raw_exec".to_owned()].into();
    config
}

async fn start(config: &Config, servers: &[&Server]) -> (Node, Tunnels) {
    let servers = servers.iter().map(|server| server.address.clone()).collect();
    Node::start(config, config.client.as_ref().unwrap(), servers, Default::default()).await.unwrap()
}

#[tokio::test]
async fn a_node_moves_on_from_a_refusal_and_answers_its_server() {
    let folder = tempfile::tempdir().unwrap();
    let (mut first, mut second) = (Server::start().await, Server::start().await);
    let (node, mut tunnels) = start(&config(folder.path()), &[&first, &second]).await;
    // Whichever answers first is tried first.
    let refusal = Down::Refused { reason: "not now".into() };
    let (_refused, second) = tokio::select! {
        refused = first.answer(refusal.clone()) => (refused, &mut second),
        refused = second.answer(refusal) => (refused, &mut first),
    };
    let mut session = second.welcome().await;
    let attributes = &session.hello.node.attributes;
    assert_eq!((&*attributes["kernel.name"], &*attributes["nomad.version"]), ("linux", "1.6.3"));
    assert_eq!(attributes["unique.advertise.address"], attributes["nomad.advertise.address"]);
    assert_eq!(attributes["cpu.usablecompute"], session.hello.node.usable().cpu_mhz.to_string());
    assert_eq!(
        attributes.get("os.cgroups.version").map(|version| format!("v{version}")).as_ref(),
        attributes.get("unique.cgroup.version")
    );

    session.down.send(&Down::Probe).await.unwrap();
    while session.up.receive().await.unwrap().unwrap() != Up::Heartbeat {}
    assert_eq!(node.server().unwrap(), second.address);
    session.down.send(&Down::OpenTunnel(TunnelId(9))).await.unwrap();
    let tunnel = second.streams.recv().await.unwrap();
    assert_eq!(tunnel.path(), "/v1/tunnel/9");
    let _accepted = tunnel.accept().unwrap();
    assert!(tunnels.recv().await.is_some());
    node.shutdown(true).await;
}

#[tokio::test]
async fn an_allocation_outlives_its_agent_and_a_follow_ends_with_its_task() {
    let (folder, mut server) = (tempfile::tempdir().unwrap(), Server::start().await);
    let config = config(folder.path());
    let (old, _) = start(&config, &[&server]).await;
    let mut session = server.welcome().await;
    session.assign(ClusterId::MIN, 5, Desired::Held).await;
    session.until(|status| status.ready).await;
    old.shutdown(false).await;

    let (node, _) = start(&config, &[&server]).await;
    let mut foreign = server.welcome().await;
    assert_eq!((node.id(), foreign.hello.seen.unwrap().revision), (old.id(), Revision(5)));
    foreign.assign(ClusterId::MAX, 9, Desired::Stop(StopReason::JobStopped)).await;
    let mut session = server.welcome().await;
    session.assign(ClusterId::MIN, 6, Desired::Held).await;
    session.until(|status| status.ready && status.phase == Phase::Pending).await;

    let root = config.client.as_ref().unwrap().alloc_dir.join(ALLOC.to_string());
    let follow = Span { follow: true, ..Span::default() };
    let mut log = node.logs(ALLOC, "t".into(), LogStream::Stdout, follow).await.unwrap();
    fs::write(root.join("alloc/logs/t.stdout.0"), "first").unwrap();
    assert_eq!(log.recv().await.unwrap().unwrap().data, b"first");
    fs::write(root.join("alloc/logs/t.stdout.1"), "last").unwrap();
    session.assign(ClusterId::MIN, 7, Desired::Stop(StopReason::JobStopped)).await;
    assert_eq!(log.recv().await.unwrap().unwrap().data, b"last");
    assert!(log.recv().await.is_none());

    session.until(|status| status.phase == Phase::Complete).await;
    node.shutdown(true).await;
    assert!(!root.exists() && !node.has_allocation(ALLOC));
}
