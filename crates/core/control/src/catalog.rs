//! Writing to the built-in catalog, and the timers of its sessions, checks and lock delays.
//!
//! A renewal is never written. A new leader gives everything its full time again.

use std::sync::Arc;

use herder_acl::Access;
use herder_catalog::agents::{self, Advert};
use herder_catalog::hosts::{self, Enrolment, Part};
use herder_catalog::keys::{self, Operation, Outcome, Refusals};
use herder_catalog::{Refused, sessions};
use herder_model::consul::Verdict;
use herder_model::{Duration, Revision, SessionId, Time, Timers};
use herder_state::{CatalogChange, CatalogTopic, Change, Row, Session, Stamps, Topic};

use crate::Control;

/// Checks change often in a large cluster, and each look goes through all sessions.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Session(SessionId),
    /// By its node's name in lower case, and its id.
    Check(String, String),
    Delay(String),
}

/// What the leader keeps in mind of the catalog, and does not write.
#[derive(Default)]
pub(crate) struct Watch {
    timers: Timers<Timer>,
    /// When the sessions' checks were last looked at, and as of which revision.
    looked: (Time, Revision),
}

impl Control {
    pub fn transact_keys(
        &mut self,
        access: &Access,
        operations: Vec<Operation>,
        now: Time,
    ) -> Result<Vec<Outcome>, Refusals> {
        let stamps = Stamps::new(self.head.revision(), now);
        let (changes, outcomes) = keys::transact(self.state(), access, operations, stamps)?;
        self.write_catalog(changes, now);
        Ok(outcomes)
    }

    /// The draft's id is replaced.
    pub fn create_session(&mut self, draft: Session, now: Time) -> Result<SessionId, Refused> {
        let id = SessionId::from_bits(self.head.random_bits());
        let session = sessions::admit(self.state(), Session { id, ..draft })?;
        self.write_catalog([CatalogChange::Session(Arc::new(session))], now);
        self.renew_session(id, now);
        Ok(id)
    }

    /// `None` if it has ended.
    pub fn renew_session(&mut self, id: SessionId, now: Time) -> Option<Row<Session>> {
        let session = self.state().session(id)?.clone();
        self.catalog.timers.set(&Timer::Session(id), sessions::deadline(&session, now));
        Some(session)
    }

    pub fn end_session(&mut self, id: SessionId, now: Time) {
        let state = self.state();
        let changes = state.session(id).map(|session| sessions::end(state, session, now));
        self.catalog.timers.set(&Timer::Session(id), None);
        self.write_catalog(changes.unwrap_or_default(), now);
    }

    pub fn register_outside(
        &mut self,
        access: &Access,
        enrolment: Enrolment,
        now: Time,
    ) -> Result<(), Refused> {
        let node = enrolment.node.node.clone();
        let checks: Vec<_> = enrolment.checks.iter().map(|it| it.check.check_id.clone()).collect();
        let change = hosts::register(self.state(), access, enrolment)?;
        self.write_catalog(change, now);
        checks.into_iter().for_each(|id| self.renew_check(&node, id, now));
        Ok(())
    }

    pub fn deregister_outside(
        &mut self,
        access: &Access,
        node: &str,
        part: Part,
        now: Time,
    ) -> Result<(), Refused> {
        let change = hosts::deregister(self.state(), access, node, part)?;
        self.write_catalog(change, now);
        Ok(())
    }

    pub fn update_check(
        &mut self,
        access: &Access,
        (node, id): (&str, String),
        verdict: Verdict,
        now: Time,
    ) -> Result<(), Refused> {
        let change = hosts::update(self.state(), access, node, &id, verdict)?;
        self.write_catalog(change, now);
        self.renew_check(node, id, now);
        Ok(())
    }

    pub fn list_agents(&mut self, adverts: &[Advert], now: Time) {
        self.write_catalog(agents::changes(self.state(), adverts), now);
    }

    fn renew_check(&mut self, node: &str, id: String, now: Time) {
        let ttl = self.state().host(node).and_then(|host| host.checks.get(&id)?.ttl);
        self.catalog
            .timers
            .set(&Timer::Check(node.to_ascii_lowercase(), id), ttl.map(|ttl| now + ttl));
    }

    fn write_catalog(&mut self, changes: impl IntoIterator<Item = CatalogChange>, now: Time) {
        self.transact(now, |control| {
            for change in changes {
                match &change {
                    CatalogChange::Delay(key, until) => {
                        control.catalog.timers.set(&Timer::Delay(key.clone()), Some(*until));
                    }
                    CatalogChange::Host(host) => {
                        control.drop_checks_of(&host.node.node, |id| host.checks.contains_key(id))
                    }
                    CatalogChange::RemoveHost(name) => control.drop_checks_of(name, |_| false),
                    _ => {}
                }
                control.head.put(Change::Catalog(change));
            }
        });
    }

    fn drop_checks_of(&mut self, node: &str, stays: impl Fn(&String) -> bool) {
        let ids = self.head.state().host(node).into_iter().flat_map(|host| host.checks.keys());
        for id in ids.filter(|id| !stays(id)) {
            self.catalog.timers.set(&Timer::Check(node.to_ascii_lowercase(), id.clone()), None);
        }
    }

    pub(crate) fn start_catalog_timers(&mut self, now: Time) {
        let state = self.state().clone();
        for session in state.sessions() {
            self.renew_session(session.id, now);
        }
        for host in state.hosts() {
            host.checks.keys().for_each(|id| self.renew_check(&host.node.node, id.clone(), now));
        }
        for (key, until) in state.lock_delays() {
            self.catalog.timers.set(&Timer::Delay(key.clone()), Some(*until));
        }
    }

    /// Returns whether there was anything to do.
    pub(crate) fn tend_catalog_timers(&mut self, now: Time) -> bool {
        match self.catalog.timers.pop_due(now) {
            Some(Timer::Session(id)) => self.end_session(id, now),
            Some(Timer::Delay(key)) => self.write_catalog([CatalogChange::RemoveDelay(key)], now),
            Some(Timer::Check(node, id)) => {
                let change = hosts::expire(self.state(), &node, &id);
                self.write_catalog(change, now);
            }
            None if self.next_look().is_some_and(|due| due <= now) => self.look_at_sessions(now),
            None => return false,
        }
        true
    }

    fn look_at_sessions(&mut self, now: Time) {
        let state = self.state();
        let failed = state.sessions().filter(|it| sessions::failing_check(state, it).is_some());
        let failed: Vec<_> = failed.map(|session| session.id).collect();
        self.catalog.looked = (now, self.listings_revision());
        failed.into_iter().for_each(|id| self.end_session(id, now));
    }

    fn listings_revision(&self) -> Revision {
        self.state().revision_of(&Topic::Catalog(CatalogTopic::Listings))
    }

    fn next_look(&self) -> Option<Time> {
        let (at, seen) = self.catalog.looked;
        let has_sessions = self.state().sessions().len() > 0;
        (has_sessions && seen != self.listings_revision()).then(|| at + LOOK_INTERVAL)
    }

    pub(crate) fn next_catalog_timer(&self) -> Option<Time> {
        self.catalog.timers.earliest().into_iter().chain(self.next_look()).min()
    }
}
