//! The node's one connection to a server.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use herder_lifecycle::{Event, Machine};
use herder_model::NodeInfo;
use herder_protocol::{Down, Hello, Purpose, Rejected, TunnelId, Up};
use herder_transport::{Connection, Receiver, Security, Sender, Stream};
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, timeout};

use crate::dial::{self, Route};
use crate::engine::Engine;

const WELCOME_PATIENCE: Duration = Duration::from_secs(10);
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A session that lasted this long was not the server's way of saying no.
const SETTLED: Duration = Duration::from_secs(5);
/// One report, and what templates have begun or ceased to read.
const MAX_QUEUED: usize = 4096;
const MAX_QUEUED_PROGRESS: usize = 64;

#[derive(Clone)]
pub enum Link {
    /// With the reason.
    Down(String),
    Up {
        server: String,
        connection: Connection,
        /// All of the cluster's.
        servers: Vec<String>,
    },
}

/// The engine's way into the current session. Dropping it ends the session.
pub struct Uplink {
    reports: mpsc::Sender<Result<Up, Rejected>>,
    progress: mpsc::Sender<Up>,
}

impl Uplink {
    /// Says whether it was taken. If not, the session must end, and the next one makes up for it.
    pub fn tell(&self, message: Up) -> bool {
        self.reports.try_send(Ok(message)).is_ok()
    }

    pub fn hang_up(self, why: Rejected) {
        // Without room the session ends all the same, only not saying why.
        let _ = self.reports.try_send(Err(why));
    }

    /// For a message that a later one makes up for.
    pub fn offer(&self, message: Up) {
        let _ = self.progress.try_send(message);
    }
}

#[derive(Debug, thiserror::Error)]
enum Ended {
    #[error(transparent)]
    Transport(#[from] herder_transport::Error),
    #[error("it refused this node: {0}")]
    Refused(String),
    #[error(transparent)]
    Rejected(#[from] Rejected),
    #[error("it has not answered for {0:?}")]
    Silent(Duration),
    #[error("it ended the session")]
    Closed,
    #[error("it did not begin with a welcome")]
    Unwelcome,
}

pub struct Session {
    pub engine: Arc<Engine>,
    pub boot_id: String,
    pub security: Security,
    pub servers: watch::Receiver<Vec<String>>,
    pub link: watch::Sender<Link>,
    pub tunnels: mpsc::Sender<Stream>,
}

impl Session {
    /// Tries every server that it knows of, and pauses after each round.
    pub async fn keep(mut self) {
        let mut pause = FIRST_PAUSE;
        let (mut last_round, mut learned) = (Vec::new(), Vec::new());
        loop {
            let mut untried = dial::candidates(&self.servers.borrow_and_update(), &learned);
            let mut round = Vec::new();
            if untried.is_empty() {
                self.failed("client.servers names no server".to_owned(), &last_round, &mut round);
            }
            while let Some(route) = dial::find(&mut untried, &self.security, |why| {
                self.failed(why, &last_round, &mut round)
            })
            .await
            {
                let began = Instant::now();
                let Err(ended) = self.run(&route).await;
                self.engine.set_uplink(None);
                // Only a cluster that has welcomed this node is believed.
                if matches!(*self.link.borrow(), Link::Up { .. }) {
                    learned = route.servers;
                    if began.elapsed() > SETTLED {
                        (pause, last_round, untried) = (FIRST_PAUSE, Vec::new(), Vec::new());
                    }
                }
                self.failed(format!("server {}: {ended}", route.server), &last_round, &mut round);
            }
            last_round = round;
            // Nodes that lost their server together should not all come back together.
            let share = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
            let _ = timeout(pause.mul_f64(0.5 + share / 2.0), self.servers.changed()).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Logs a failure only if it is news.
    fn failed(&self, why: String, last_round: &[String], round: &mut Vec<String>) {
        if !last_round.contains(&why) {
            tracing::warn!("{why}; tasks go on running, and the node keeps trying");
        }
        self.link.send_replace(Link::Down(why.clone()));
        round.push(why);
    }

    async fn run(&self, route: &Route) -> Result<Infallible, Ended> {
        let Route { server, connection, servers } = route;
        let (mut up, mut down) = connection
            .open(&Purpose::Session.to_string())
            .await?
            .messages_with(Up::encode, Down::decode);
        let mut info = self.engine.info.subscribe();
        let node = info.borrow_and_update().clone();
        let (boot_id, seen) = (self.boot_id.clone(), self.engine.look(Machine::seen));
        let secret = Some(self.engine.store.secret);
        let hello = Up::Hello(Hello { node, boot_id, seen, wants_assignments: true, secret });
        send(&mut up, &hello, WELCOME_PATIENCE).await?;
        let Down::Welcome { heartbeat } = receive(&mut down, WELCOME_PATIENCE).await? else {
            return Err(Ended::Unwelcome);
        };
        let heartbeat = heartbeat.to_std().max(SHORTEST_HEARTBEAT);
        tracing::info!(server, "the node is registered");

        let (reports, queued_reports) = mpsc::channel(MAX_QUEUED);
        let (progress, queued_progress) = mpsc::channel(MAX_QUEUED_PROGRESS);
        self.engine.set_uplink(Some(Uplink { reports, progress }));
        self.link.send_replace(Link::Up {
            server: server.clone(),
            connection: connection.clone(),
            servers: servers.clone(),
        });
        let probe = Arc::new(Notify::new());
        let writer = Writer { up, heartbeat, info, queued_reports, queued_progress };
        // A task of its own, so that no heartbeat waits while assignments are taken in.
        let mut writing = JoinSet::new();
        writing.spawn(writer.run(probe.clone()));
        loop {
            let message = tokio::select! {
                biased;
                ended = writing.join_next() => return ended.and_then(Result::ok).unwrap_or(Err(Ended::Closed)),
                message = receive(&mut down, heartbeat) => message?,
            };
            match message {
                Down::Assignments(assignments) => self.engine.feed(Event::Assignments(assignments)),
                Down::ReportAck(sequence) => self.engine.feed(Event::ReportAck(sequence)),
                Down::Probe => probe.notify_one(),
                Down::OpenTunnel(id) => self.open_tunnel(connection.clone(), id),
                Down::Data(data) => self.engine.feed(Event::Data(data)),
                Down::Signed(number, answer) => self.engine.signings.answer(number, answer),
                Down::Derived(number, answer) => {
                    self.engine.vault.derivations.answer(number, answer)
                }
                Down::Drained => self.engine.drained.notify_one(),
                Down::HeartbeatAck | Down::Welcome { .. } | Down::Refused { .. } => {}
            }
        }
    }

    /// The server gives up by itself on a tunnel that does not come.
    fn open_tunnel(&self, connection: Connection, id: TunnelId) {
        let Ok(place) = self.tunnels.clone().try_reserve_owned() else {
            return tracing::warn!("too many requests from the server at once; one is dropped");
        };
        tokio::spawn(async move {
            match connection.open(&Purpose::Tunnel(id).to_string()).await {
                Ok(stream) => drop(place.send(stream)),
                Err(error) => tracing::warn!(%error, "cannot open a tunnel for the server"),
            }
        });
    }
}

struct Writer {
    up: Sender<Up>,
    heartbeat: Duration,
    info: watch::Receiver<Arc<NodeInfo>>,
    queued_reports: mpsc::Receiver<Result<Up, Rejected>>,
    queued_progress: mpsc::Receiver<Up>,
}

impl Writer {
    async fn run(mut self, probe: Arc<Notify>) -> Result<Infallible, Ended> {
        let period = self.heartbeat / 2;
        let mut beats = tokio::time::interval_at(herder_linux::next_round(period).into(), period);
        beats.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let message = tokio::select! {
                biased;
                _ = beats.tick() => Up::Heartbeat,
                () = probe.notified() => Up::Heartbeat,
                report = self.queued_reports.recv() => report.ok_or(Ended::Closed)??,
                Ok(()) = self.info.changed() => Up::Changed(self.info.borrow_and_update().clone()),
                Some(progress) = self.queued_progress.recv() => progress,
            };
            send(&mut self.up, &message, self.heartbeat).await?;
        }
    }
}

async fn send(up: &mut Sender<Up>, message: &Up, patience: Duration) -> Result<(), Ended> {
    Ok(timeout(patience, up.send(message)).await.map_err(|_| Ended::Silent(patience))??)
}

async fn receive(down: &mut Receiver<Down>, patience: Duration) -> Result<Down, Ended> {
    match timeout(patience, down.receive()).await.map_err(|_| Ended::Silent(patience))?? {
        Some(Down::Refused { reason }) => Err(Ended::Refused(reason)),
        Some(message) => Ok(message),
        None => Err(Ended::Closed),
    }
}
