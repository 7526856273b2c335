//! Both ends of a node's session, as the shells keep them.

use std::collections::{BTreeMap, BTreeSet};

use herder_lifecycle::Event;
use herder_model::{Duration, NodeStatus, Time};
use herder_protocol::{Assignments, Down, Hello, Report, Up, Watches, news};
use herder_reconcile::waits::late_nodes;
use herder_state::Transaction;

use super::leader::HEARTBEAT;
use super::log::Reply;
use super::network::SessionId;
use super::{Step, World, provision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Leader,
    /// It passes writes on to the leader, and serves assignments from its own state.
    Follower,
}

/// The server's end.
#[derive(Clone, Copy)]
pub struct Link {
    session: SessionId,
    server: Server,
    is_welcomed: bool,
}

/// The node's end.
pub struct Uplink {
    pub session: SessionId,
    heard: Time,
}

impl World {
    pub(super) fn dial(&mut self, index: usize, life: u32) {
        let host = &mut self.hosts[index];
        let Some(agent) = host.agent.as_mut().filter(|_| host.lives == life) else { return };
        if !host.wire.connect(self.now) {
            return self.after(Duration::from_secs(3), Step::Dial { host: index, life });
        }
        host.sessions += 1;
        let session = SessionId { host: index, number: host.sessions };
        agent.uplink = Some(Uplink { session, heard: self.now });
        let hello = Hello {
            node: host.info.clone(),
            boot_id: host.boots.to_string(),
            seen: agent.machine.seen(),
            wants_assignments: true,
            secret: None,
        };
        self.send_up(session, Up::Hello(hello));
        self.after(Duration::from_nanos(HEARTBEAT.as_nanos() / 2), Step::Beat(session));
    }

    fn uplink(&mut self, session: SessionId) -> Option<&mut Uplink> {
        self.hosts[session.host].agent.as_mut()?.uplink.as_mut().filter(|it| it.session == session)
    }

    pub(super) fn beat(&mut self, session: SessionId) {
        let Some(heard) = self.uplink(session).map(|uplink| uplink.heard) else { return };
        if self.now - heard >= HEARTBEAT {
            return self.hang_up(session.host, "the server is silent");
        }
        self.send_up(session, Up::Heartbeat);
        self.after(Duration::from_nanos(HEARTBEAT.as_nanos() / 2), Step::Beat(session));
    }

    pub(super) fn hang_up(&mut self, host: usize, why: &str) {
        if self.hosts[host].agent.as_mut().and_then(|agent| agent.uplink.take()).is_some() {
            note!(self, self.hosts[host].info.name, "has no session: {why}");
            let pause = self.dice.millis(10, 2_000);
            self.after(pause, Step::Dial { host, life: self.hosts[host].lives });
            self.feed(host, Event::Disconnected);
        }
    }

    pub(super) fn node_hears(&mut self, session: SessionId, message: Option<Down>) {
        let (host, now) = (session.host, self.now);
        let Some(uplink) = self.uplink(session) else { return };
        uplink.heard = now;
        match message {
            None | Some(Down::Refused { .. }) => self.hang_up(host, "the server closed it"),
            Some(Down::Welcome { .. }) => {
                note!(self, self.hosts[host].info.name, "is connected");
                self.feed(host, Event::Connected);
            }
            Some(Down::Assignments(assignments)) => {
                let revision = assignments.stamp.revision;
                self.feed(host, Event::Assignments(assignments));
                if self.uplink(session).is_some() {
                    self.check_delivery(host, revision);
                }
            }
            Some(Down::ReportAck(sequence)) => self.feed(host, Event::ReportAck(sequence)),
            Some(Down::Data(data)) => self.feed(host, Event::Data(data)),
            Some(
                Down::HeartbeatAck
                | Down::Probe
                | Down::OpenTunnel(_)
                | Down::Signed(..)
                | Down::Derived(..)
                | Down::Drained,
            ) => {}
        }
    }

    fn link(&self, session: SessionId) -> Option<Link> {
        self.hosts[session.host].link.filter(|link| link.session == session)
    }

    pub(super) fn close(&mut self, host: usize) {
        if let Some(link) = self.hosts[host].link.take() {
            self.send_down(link.session, None);
        }
    }

    pub(super) fn server_hears(&mut self, session: SessionId, message: Up) {
        if let Up::Hello(_) = message {
            self.admit(session);
        }
        let is_open = self.link(session).is_some();
        let Some(leader) = self.leader.as_mut().filter(|_| is_open) else { return };
        let host = &mut self.hosts[session.host];
        let (id, info) = (host.info.id, host.info.clone());
        leader.liveness.heard(id, self.now);
        host.last_heard = self.now;
        match message {
            Up::Hello(Hello { node, .. }) => {
                self.write(Some(Reply::Welcome(session)), |it, now| it.node_is_up(node, now));
            }
            Up::Heartbeat => {
                if self.log.committed.node(id).is_none_or(|node| node.status != NodeStatus::Ready) {
                    self.write(None, |control, now| control.node_is_up(info, now));
                }
                self.send_down(session, Some(Down::HeartbeatAck));
            }
            Up::Changed(info) => drop(self.write(None, |it, now| it.node_is_up(info, now))),
            Up::Report(Report { sequence, statuses, stderr }) => {
                let reply = Reply::Acknowledge(session, sequence);
                self.write(Some(reply), |control, now| {
                    control.report(id, statuses, now);
                    provision::keep_stderr(control, id, stderr, now);
                });
            }
            Up::Watch { add, remove } => {
                host.watches.change(add, remove);
                self.push_data(session.host);
            }
            Up::Progress { .. } | Up::Sign(..) | Up::Derive(..) | Up::Depart(_) => {}
        }
    }

    fn admit(&mut self, session: SessionId) {
        if self.leader.is_none() {
            return self.send_down(session, None);
        }
        self.close(session.host);
        self.hosts[session.host].watches = Watches::new(self.hosts[session.host].info.id);
        let server = self.dice.among([Server::Leader, Server::Follower]);
        self.hosts[session.host].link = Some(Link { session, server, is_welcomed: false });
    }

    /// A server that lags turns nodes away. Here it does so only for an agent that has just
    /// started, and leaves the others to their own guard against old news.
    pub(super) fn welcome(&mut self, session: SessionId) {
        let Some(link) = self.link(session) else { return };
        let (host, state) = (&mut self.hosts[session.host], self.log.state(link.server));
        let lags = state.revision() < self.log.committed.revision();
        let is_informed = host.agent.as_ref().is_some_and(|agent| agent.is_informed);
        match Assignments::whole(state, host.info.id).filter(|_| is_informed || !lags) {
            Some(whole) => {
                host.link = Some(Link { is_welcomed: true, ..link });
                self.send_down(session, Some(Down::Welcome { heartbeat: HEARTBEAT }));
                self.send_down(session, Some(Down::Assignments(whole)));
            }
            None => self.close(session.host),
        }
    }

    pub(super) fn acknowledge(&mut self, session: SessionId, sequence: u64) {
        if self.link(session).is_some() {
            self.send_down(session, Some(Down::ReportAck(sequence)));
        }
    }

    pub(super) fn push_news(&mut self, server: Server, transactions: &[Transaction]) {
        let mut changed = BTreeMap::<_, BTreeSet<_>>::new();
        for (node, alloc) in news(self.log.state(server), transactions) {
            changed.entry(node).or_default().insert(alloc);
        }
        for (node, ids) in changed {
            let link = self.host_of(node).and_then(|host| host.link);
            if let Some(link) = link.filter(|link| link.server == server && link.is_welcomed) {
                let assignments = Assignments::changed(self.log.state(server), ids.iter().copied());
                self.send_down(link.session, assignments.map(Down::Assignments));
            }
        }
        (0..self.hosts.len()).for_each(|host| self.push_data(host));
    }

    fn push_data(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        let Some(link) = host.link.filter(|link| link.is_welcomed) else { return };
        for message in host.watches.news(self.log.state(link.server), provision::open) {
            self.send_down(link.session, Some(message));
        }
    }

    /// Has a node connect again if an order to it ran out of time in the last `period`.
    pub(super) fn chase_deliveries(&mut self, period: Duration) {
        let late = late_nodes(&self.log.committed, period, self.now);
        for host in 0..self.hosts.len() {
            if late.contains(&self.hosts[host].info.id) {
                self.close(host);
            }
        }
    }
}
