//! One simulated node's connection.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use herder_linux::now;
use herder_model::{AllocId, DeploymentId, Desired, NodeInfo};
use herder_protocol::{Assignments, Down, Hello, Inbox, Outbox, Purpose, Rejected, Up};
use herder_transport::{Connection, Receiver, Sender};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Shared, pretend};

const WELCOME_PATIENCE: Duration = Duration::from_secs(10);
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
enum Ended {
    #[error(transparent)]
    Transport(#[from] herder_transport::Error),
    #[error("it refused the node: {0}")]
    Refused(String),
    #[error(transparent)]
    Rejected(#[from] Rejected),
    #[error("it does not answer")]
    Silent(#[from] tokio::time::error::Elapsed),
    #[error("it ended the session")]
    Closed,
}

struct Link {
    up: Sender<Up>,
    down: Receiver<Down>,
    heartbeat: Duration,
}

pub struct Node {
    shared: Arc<Shared>,
    index: u32,
    info: Arc<NodeInfo>,
    inbox: Inbox,
    outbox: Outbox,
    /// The orders that have been answered, so that a new session does not repeat every report.
    obeyed: BTreeMap<AllocId, (Desired, Option<DeploymentId>)>,
}

impl Node {
    pub(super) fn new(shared: Arc<Shared>, index: u32, info: NodeInfo) -> Self {
        let (inbox, outbox, obeyed) = Default::default();
        Self { shared, index, info: Arc::new(info), inbox, outbox, obeyed }
    }

    pub async fn keep(mut self) {
        let shared = self.shared.clone();
        let servers = &shared.options.servers;
        let mut pause = FIRST_PAUSE;
        for server in servers.iter().cycle().skip(self.index as usize % servers.len().max(1)) {
            let ended = match Box::pin(self.join(server)).await {
                Ok(link) => {
                    shared.status.send_modify(|status| status.connected += 1);
                    let Err(ended) = self.serve(link).await;
                    shared.status.send_modify(|status| status.connected -= 1);
                    pause = FIRST_PAUSE;
                    ended
                }
                Err(ended) => ended,
            };
            shared.status.send_modify(|it| it.trouble = Some(format!("server {server}: {ended}")));
            sleep(pause + self.share_of(pause)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Spreads the fleet evenly over a period.
    fn share_of(&self, period: Duration) -> Duration {
        period.mul_f64(f64::from(self.index + 1) / f64::from(self.shared.options.count))
    }

    async fn join(&self, server: &str) -> Result<Link, Ended> {
        let _turn = self.shared.joining.acquire().await;
        let connection = Connection::dial(server, &self.shared.options.security).await?;
        let (mut up, mut down) = connection
            .open(&Purpose::Session.to_string())
            .await?
            .messages_with(Up::encode, Down::decode);
        let hello = Up::Hello(Hello {
            node: self.info.clone(),
            boot_id: self.shared.boot_id.clone(),
            seen: self.inbox.seen(),
            wants_assignments: !self.shared.options.passive,
            secret: None,
        });
        timeout(WELCOME_PATIENCE, up.send(&hello)).await??;
        match timeout(WELCOME_PATIENCE, down.receive()).await?? {
            Some(Down::Welcome { heartbeat }) => {
                Ok(Link { up, down, heartbeat: heartbeat.to_std().max(SHORTEST_HEARTBEAT) })
            }
            Some(Down::Refused { reason }) => Err(Ended::Refused(reason)),
            Some(_) | None => Err(Ended::Closed),
        }
    }

    async fn serve(&mut self, link: Link) -> Result<Infallible, Ended> {
        let Link { mut up, mut down, heartbeat } = link;
        self.inbox.begin_session();
        self.outbox.begin_session();
        let mut heard = Instant::now();
        let mut beat = heard + self.share_of(heartbeat / 2);
        loop {
            let answer = match timeout_at(beat, down.receive()).await {
                Ok(message) => {
                    heard = Instant::now();
                    self.hear(message?.ok_or(Ended::Closed)?)?
                }
                Err(late) if heard.elapsed() > heartbeat + heartbeat / 2 => return Err(late.into()),
                Err(_) => {
                    beat = Instant::now() + heartbeat / 2;
                    Some(Up::Heartbeat)
                }
            };
            if let Some(answer) = answer {
                timeout(heartbeat, up.send(&answer)).await??;
            }
        }
    }

    fn hear(&mut self, message: Down) -> Result<Option<Up>, Ended> {
        match message {
            Down::Refused { reason } => return Err(Ended::Refused(reason)),
            Down::Probe => return Ok(Some(Up::Heartbeat)),
            Down::Assignments(assignments) => self.obey(&assignments)?,
            Down::ReportAck(sequence) => self.outbox.acknowledge(sequence),
            // There are no logs or files to serve, and the server gives up on a tunnel by itself.
            Down::OpenTunnel(_)
            | Down::Signed(..)
            | Down::Derived(..)
            | Down::Drained
            | Down::Data(_)
            | Down::HeartbeatAck
            | Down::Welcome { .. } => {}
        }
        Ok(self.outbox.next_report().map(Up::Report))
    }

    fn obey(&mut self, assignments: &Assignments) -> Result<(), Rejected> {
        self.inbox.admit(assignments)?;
        let Assignments { whole, live, versions, ended, removed, .. } = assignments;
        if *whole {
            self.obeyed.retain(|id, _| live.iter().any(|alloc| alloc.id == *id));
        }
        for id in ended.iter().chain(removed) {
            self.obeyed.remove(id);
        }
        for alloc in live {
            let order = (alloc.desired, alloc.deployment);
            if let Some(version) = versions.iter().find(|version| version.id == alloc.version)
                && self.obeyed.insert(alloc.id, order) != Some(order)
            {
                self.outbox.put(alloc.id, Arc::new(pretend::status(alloc, version, now())));
            }
        }
        Ok(())
    }
}
