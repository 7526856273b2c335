//! One node's session: assignments down, heartbeats and reports up.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use herder_control::Control;
use herder_model::{NodeInfo, NodeStatus, SecretDigest, Time};
use herder_protocol::{Assignments, Down, Hello, NodeSecret, Rejected, Report, Up};
use herder_transport::{Caller, Receiver, Sender, Stream};
use ring::digest::SHA256;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use crate::nodes::Link;
use crate::office::Office;
use crate::signing::Signings;
use crate::watching::Watching;
use crate::{Server, Unavailable};

const HELLO_PATIENCE: Duration = Duration::from_secs(10);
/// Until it has been read, nothing says that the peer is a node.
const LARGEST_HELLO: usize = 2 << 20;
/// A node has one report in flight, and changes seldom, so this is only reached by a faulty one.
const WRITES_IN_FLIGHT: usize = 16;

#[derive(Debug, thiserror::Error)]
enum Ended {
    #[error("the node closed it")]
    Closed,
    #[error("the node went silent")]
    Silent,
    #[error("the server reset it")]
    Reset,
    #[error("the node did not follow the protocol")]
    Confused,
    #[error(
        "another machine is connected as this node; if this one is a copy of it, empty its data directory"
    )]
    Duplicate,
    #[error(
        "a node with this id registered with another secret; if this machine has lost its data directory, run `herder node purge` on the old node"
    )]
    Impostor,
    #[error(transparent)]
    Rejected(#[from] Rejected),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error(transparent)]
    Transport(#[from] herder_transport::Error),
}

pub(crate) fn digest(secret: NodeSecret) -> SecretDigest {
    let mut digest = [0; 32];
    digest.copy_from_slice(ring::digest::digest(&SHA256, &secret.0).as_ref());
    SecretDigest(digest)
}

pub(crate) async fn run(server: Server, stream: Stream, caller: Caller) {
    let peer = caller.address();
    let (mut down, mut up) = stream.messages_with(Down::encode, Up::decode);
    let Ok(Ok(Some(Up::Hello(hello)))) =
        timeout(HELLO_PATIENCE, up.receive_at_most(LARGEST_HELLO)).await
    else {
        return tracing::debug!(%peer, "a session began without a hello");
    };
    let (info, secret) = (hello.node.clone(), hello.secret.map(digest));
    let (link, orders) = Link::new(caller.clone(), hello.boot_id.clone(), hello.wants_assignments);
    let Err(why) = async {
        let office = Box::pin(admit(&server, &hello, secret, &link)).await?;
        caller.vouch();
        let heartbeat = server.settings().heartbeat;
        let mut session = Session {
            server: &server,
            office,
            link: &link,
            info: info.clone(),
            secret,
            down: &mut down,
            patience: (heartbeat.interval + heartbeat.grace).to_std(),
            writes: FuturesOrdered::new(),
            signings: Signings::default(),
            watching: Watching::new(server.clone(), info.id),
        };
        session.send(&Down::Welcome { heartbeat: heartbeat.interval }).await?;
        if hello.wants_assignments {
            session.assign(Assignments::whole(&server.state(), info.id)).await?;
        }
        session.serve(&mut up, orders).await
    }
    .await;
    server.0.nodes.release(info.id, &link);
    if let Ended::Duplicate | Ended::Impostor | Ended::Rejected(_) | Ended::Unavailable(_) = why {
        tracing::warn!(node = info.name, %peer, "refused: {why}");
        let refuse = async {
            down.send(&Down::Refused { reason: why.to_string() }).await?;
            down.finish().await
        };
        // The session is over whether or not the node hears why.
        let _ = timeout(HELLO_PATIENCE, refuse).await;
    } else {
        tracing::debug!(node = info.name, %peer, "a session ended: {why}");
    }
}

async fn admit(
    server: &Server,
    hello: &Hello,
    secret: Option<SecretDigest>,
    link: &Arc<Link>,
) -> Result<Office, Ended> {
    let office = server.office().await?;
    // An empty write, so that the state is at least what the leader had when the node spoke.
    if hello.seen.is_some() {
        office.requests.of_nodes.submit(|_, _| ()).await?;
        let stamp = herder_protocol::stamp(&server.state()).ok_or(Unavailable::NoLeader)?;
        stamp.may_follow(hello.seen)?;
    }
    let info = hello.node.clone();
    // Before the grant, which ends the session that the node has.
    if server.state().node(info.id).is_some_and(|node| !node.answers_to(secret)) {
        return Err(Ended::Impostor);
    }
    if !server.0.nodes.grant(info.id, link).await {
        return Err(Ended::Duplicate);
    }
    office.heartbeats.heard(info.id);
    if !office
        .requests
        .of_nodes
        .submit(move |control, now| control.register_node(info, secret, now))
        .await?
        .0
    {
        return Err(Ended::Impostor);
    }
    // A term that is ending has reset its sessions, and may have missed this one.
    let held = server.0.office.borrow();
    let goes_on = held.as_ref().is_some_and(|now| Arc::ptr_eq(&now.heartbeats, &office.heartbeats));
    if goes_on { Ok(office) } else { Err(Ended::Reset) }
}

struct Session<'a> {
    server: &'a Server,
    office: Office,
    link: &'a Link,
    info: Arc<NodeInfo>,
    secret: Option<SecretDigest>,
    down: &'a mut Sender<Down>,
    /// How long the node may be silent, or not read.
    patience: Duration,
    /// Each gives what to tell the node once it has been committed.
    writes: FuturesOrdered<BoxFuture<'static, Result<Option<Down>, Unavailable>>>,
    signings: Signings,
    watching: Watching,
}

impl Session<'_> {
    async fn serve(
        &mut self,
        up: &mut Receiver<Up>,
        mut orders: mpsc::Receiver<Box<Down>>,
    ) -> Result<std::convert::Infallible, Ended> {
        let mut heard = Instant::now();
        loop {
            tokio::select! {
                message = timeout_at(heard + self.patience, up.receive()) => {
                    heard = Instant::now();
                    self.hear(message.map_err(|_| Ended::Silent)??.ok_or(Ended::Closed)?).await?;
                }
                Some(committed) = self.writes.next() => self.send_any(committed?).await?,
                // Orders wait for a report's answer and go with it, so under load both come in bulk.
                () = self.link.has_changes.notified(), if self.writes.is_empty() => {
                    // Taken before the state is read, so that the state is at least as new.
                    let changed = std::mem::take(&mut *self.link.changed.lock());
                    self.assign(Assignments::changed(&self.server.state(), changed.iter().copied())).await?;
                    self.tell_watchers().await?;
                }
                () = self.watching.stirred() => self.tell_watchers().await?,
                Some(signed) = self.signings.next() => self.send(&signed).await?,
                Some(order) = orders.recv() => self.send(&order).await?,
                () = self.link.must_end.notified() => return Err(Ended::Reset),
            }
        }
    }

    async fn hear(&mut self, message: Up) -> Result<(), Ended> {
        let id = self.info.id;
        self.office.heartbeats.heard(id);
        self.link.was_heard.notify_waiters();
        match message {
            Up::Heartbeat => {
                // It may have been marked down, or purged, just as it was heard again.
                let is_down = self
                    .server
                    .state()
                    .node(id)
                    .is_none_or(|node| node.status != NodeStatus::Ready);
                if is_down && self.writes.is_empty() {
                    self.describe()?;
                }
                self.send(&Down::HeartbeatAck).await
            }
            Up::Changed(info) if info.id == id => {
                self.info = info;
                self.describe()
            }
            Up::Report(Report { sequence, statuses, stderr }) => {
                let is_over = |alloc| {
                    statuses.iter().any(|(id, s)| *id == alloc && (s.ready || s.phase.has_ended()))
                };
                self.link.progress.lock().retain(|(alloc, _), _| !is_over(*alloc));
                let server = self.server.clone();
                self.write(move |control, now| {
                    control.report(id, statuses, now);
                    server.keep_stderr(control, id, stderr, now);
                    Some(Down::ReportAck(sequence))
                })
            }
            Up::Progress { alloc, task, progress } => {
                let state = self.server.state();
                let live =
                    state.alloc(alloc).filter(|entry| entry.node == id && !entry.has_ended());
                if live
                    .and_then(|entry| state.version_of(entry)?.job.group(&entry.group)?.task(&task))
                    .is_some()
                {
                    self.link.progress.lock().insert((alloc, task), progress);
                }
                Ok(())
            }
            Up::Watch { add, remove } => {
                self.watching.change(add, remove);
                self.tell_watchers().await
            }
            Up::Sign(number, request) => {
                let signing = self.server.clone().sign(id, request);
                let refusal = self.signings.begin(number, signing, Down::Signed);
                self.send_any(refusal).await
            }
            Up::Derive(number, request) => {
                let deriving = self.server.clone().derive(id, request);
                let refusal = self.signings.begin(number, deriving, Down::Derived);
                self.send_any(refusal).await
            }
            Up::Depart(departure) if self.writes.is_empty() => self.write(move |control, now| {
                control.depart(id, departure, now).then_some(Down::Drained)
            }),
            // It asks again, and so does not fill the queue of a leader that is slow.
            Up::Depart(_) => Ok(()),
            Up::Hello(_) | Up::Changed(_) => Err(Ended::Confused),
        }
    }

    async fn tell_watchers(&mut self) -> Result<(), Ended> {
        for message in self.watching.news() {
            self.send(&message).await?;
        }
        Ok(())
    }

    fn describe(&mut self) -> Result<(), Ended> {
        let (info, secret) = (self.info.clone(), self.secret);
        // It fails only if the node was purged and another took its id, which ends this session.
        self.write(move |control, now| {
            control.register_node(info, secret, now);
            None
        })
    }

    fn write(
        &mut self,
        request: impl FnOnce(&mut Control, Time) -> Option<Down> + Send + 'static,
    ) -> Result<(), Ended> {
        if self.writes.len() >= WRITES_IN_FLIGHT {
            return Err(Ended::Confused);
        }
        let requests = self.office.requests.of_nodes.clone();
        self.writes.push_back(async move { requests.submit(request).await.map(|it| it.0) }.boxed());
        Ok(())
    }

    async fn assign(&mut self, assignments: Option<Assignments>) -> Result<(), Ended> {
        self.send(&Down::Assignments(assignments.ok_or(Unavailable::NoLeader)?)).await
    }

    async fn send_any(&mut self, message: Option<Down>) -> Result<(), Ended> {
        match message {
            Some(message) => self.send(&message).await,
            None => Ok(()),
        }
    }

    async fn send(&mut self, message: &Down) -> Result<(), Ended> {
        Ok(timeout(self.patience, self.down.send(message)).await.map_err(|_| Ended::Silent)??)
    }
}
