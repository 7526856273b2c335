//! The built-in catalog: keys, sessions and outside services, and an index of what nodes list.
//!
//! The names of services and nodes are filed in lower case, since DNS knows no other.

mod rows;

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use herder_model::consul::{BUILTIN_ATTRIBUTE, Listing};
use herder_model::{AllocId, Node, NodeId, NodeStatus, Offer, Revision, SessionId, Time};
use imbl::{OrdMap, OrdSet};

pub use self::rows::{CatalogChange, Host, HostCheck, KeyValue, Session};
use crate::apply::{put_row, raise};
use crate::{AllocEntry, Change, NodeEntry, Record, Row, Stamps, State};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CatalogTopic {
    Key(String),
    Keys,
    Sessions,
    /// Its instances, with their checks and nodes.
    Service(String),
    Nodes,
    /// Every service, check and node.
    Listings,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    keys: OrdMap<String, Row<KeyValue>>,
    sessions: OrdMap<SessionId, Row<Session>>,
    locks: OrdSet<(SessionId, String)>,
    delays: OrdMap<String, Time>,
    hosts: OrdMap<String, Row<Host>>,
    /// Of keys and hosts.
    bytes: usize,
    services: OrdMap<String, Providers>,
    nodes: OrdSet<(String, NodeId)>,
    touched: Touched,
}

/// Who has a service of one name. There is at least one.
#[derive(Clone, Debug, Default)]
struct Providers {
    allocs: OrdSet<AllocId>,
    hosts: OrdSet<String>,
    touched: Revision,
}

#[derive(Clone, Copy, Debug, Default)]
struct Touched {
    keys: Revision,
    sessions: Revision,
    nodes: Revision,
    listings: Revision,
    /// When a service last lost its last instance.
    emptied: Revision,
}

fn filed(name: &str) -> String {
    name.to_ascii_lowercase()
}

fn is_listed(node: &Node) -> bool {
    node.info.attributes.contains_key(BUILTIN_ATTRIBUTE)
}

impl AllocEntry {
    /// Those of its services that are in the built-in catalog.
    pub fn listings(&self) -> impl Iterator<Item = (&Offer, &Listing)> {
        self.offers().filter_map(|offer| Some((offer, offer.listing.as_deref()?)))
    }

    fn listed_names(&self) -> impl Iterator<Item = &str> {
        self.listings().map(|(offer, _)| offer.name.as_str())
    }
}

impl Host {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.services.values().map(|service| service.service.as_str())
    }
}

impl Catalog {
    pub(crate) fn records(&self) -> impl Iterator<Item = Record> {
        let unstamped = Stamps::new(Revision::default(), Time::default());
        let sessions = self
            .sessions
            .values()
            .map(|row| (row.stamps, CatalogChange::Session(row.value.clone())));
        let keys =
            self.keys.values().map(|row| (row.stamps, CatalogChange::Key(row.value.clone())));
        let delays = (self.delays.iter())
            .map(move |(key, until)| (unstamped, CatalogChange::Delay(key.clone(), *until)));
        let hosts =
            self.hosts.values().map(|row| (row.stamps, CatalogChange::Host(row.value.clone())));
        let all = sessions.chain(keys).chain(delays).chain(hosts);
        all.map(|(stamps, change)| Record { stamps, change: Change::Catalog(change) })
    }

    pub(crate) fn revision_of(&self, topic: &CatalogTopic, floor: Revision) -> Revision {
        let Touched { keys, sessions, nodes, listings, emptied } = self.touched;
        match topic {
            // Clients take this for the key's own index, and check and set by it.
            CatalogTopic::Key(key) => {
                self.keys.get(key).map_or(keys.max(floor), |row| row.stamps.modified)
            }
            CatalogTopic::Keys => keys.max(floor),
            CatalogTopic::Sessions => sessions.max(floor),
            CatalogTopic::Service(name) => {
                self.services.get(&filed(name)).map_or(emptied, |it| it.touched).max(floor)
            }
            CatalogTopic::Nodes => nodes.max(floor),
            CatalogTopic::Listings => listings.max(floor),
        }
    }

    fn write_key(&mut self, key: String, new: Option<Arc<KeyValue>>, stamps: Stamps) {
        raise(&mut self.touched.keys, stamps.modified);
        if let Some(old) = self.keys.get(&key) {
            self.bytes -= old.bytes();
            old.session.inspect(|id| _ = self.locks.remove(&(*id, key.clone())));
        }
        let Some(new) = new else { return drop(self.keys.remove(&key)) };
        self.bytes += new.bytes();
        self.locks.extend(new.session.map(|id| (id, key.clone())));
        put_row(&mut self.keys, key, new, stamps);
    }

    /// `place` puts one provider among those of a name, or takes it away.
    fn refile<'a>(
        &mut self,
        old: impl Iterator<Item = &'a str>,
        new: impl Iterator<Item = &'a str>,
        revision: Revision,
        place: impl Fn(&mut Providers, bool),
    ) {
        raise(&mut self.touched.listings, revision);
        let (old, new): (BTreeSet<_>, BTreeSet<_>) =
            (old.map(filed).collect(), new.map(filed).collect());
        for name in old.union(&new) {
            let providers = self.services.entry(name.clone()).or_default();
            place(providers, new.contains(name));
            raise(&mut providers.touched, revision);
            if providers.allocs.is_empty() && providers.hosts.is_empty() {
                self.services.remove(name);
                raise(&mut self.touched.emptied, revision);
            }
        }
    }

    pub(crate) fn file_alloc(&mut self, old: Option<&AllocEntry>, new: &AllocEntry) {
        if old.into_iter().flat_map(AllocEntry::listings).eq(new.listings()) {
            return;
        }
        let before = old.into_iter().flat_map(AllocEntry::listed_names);
        self.refile(before, new.listed_names(), new.stamps.modified, |all, has| match has {
            true => _ = all.allocs.insert(new.id),
            false => _ = all.allocs.remove(&new.id),
        });
    }
}

impl State {
    pub(crate) fn put_in_catalog(&mut self, change: CatalogChange, stamps: Stamps) {
        let catalog = &mut self.catalog;
        match change {
            CatalogChange::Key(pair) => catalog.write_key(pair.key.clone(), Some(pair), stamps),
            CatalogChange::Release(key) => {
                let freed = |row: &Row<_>| KeyValue { session: None, ..KeyValue::clone(row) };
                let pair = catalog.keys.get(&key).map(freed).map(Arc::new);
                catalog.write_key(key, pair, stamps);
            }
            CatalogChange::RemoveKey(key) => catalog.write_key(key, None, stamps),
            CatalogChange::Session(session) => {
                put_row(&mut catalog.sessions, session.id, session, stamps);
                raise(&mut catalog.touched.sessions, stamps.modified);
            }
            CatalogChange::RemoveSession(id) => {
                catalog.sessions.remove(&id);
                raise(&mut catalog.touched.sessions, stamps.modified);
            }
            CatalogChange::Delay(key, until) => _ = catalog.delays.insert(key, until),
            CatalogChange::RemoveDelay(key) => _ = catalog.delays.remove(&key),
            CatalogChange::Host(host) => {
                self.write_host(filed(&host.node.node), Some(host), stamps)
            }
            CatalogChange::RemoveHost(name) => self.write_host(filed(&name), None, stamps),
        }
    }

    fn write_host(&mut self, name: String, new: Option<Arc<Host>>, stamps: Stamps) {
        let (catalog, revision) = (&mut self.catalog, stamps.modified);
        let old = catalog.hosts.get(&name).map(|row| row.value.clone());
        let (old_host, new_host) = (old.as_deref(), new.as_deref());
        catalog.bytes += new_host.map_or(0, Host::bytes);
        catalog.bytes -= old_host.map_or(0, Host::bytes);
        if old_host.map(|host| &host.node) != new_host.map(|host| &host.node) {
            raise(&mut catalog.touched.nodes, revision);
        }
        let [before, after] = [old_host, new_host].map(|it| it.into_iter().flat_map(Host::names));
        catalog.refile(before, after, revision, |all, has| match has {
            true => _ = all.hosts.insert(name.clone()),
            false => _ = all.hosts.remove(&name),
        });
        let [before, after] = [old_host, new_host].map(|host| {
            let checks = host.into_iter().flat_map(|host| host.checks.values());
            checks.filter(|it| it.check.service_id.is_empty())
        });
        if before.ne(after) {
            self.touch_services_on(&name, revision);
        }
        match new {
            Some(host) => put_row(&mut self.catalog.hosts, name, host, stamps),
            None => _ = self.catalog.hosts.remove(&name),
        }
    }

    /// Comes before the node's row is written or removed.
    pub(crate) fn file_catalog_node(&mut self, id: NodeId, new: Option<&Node>, revision: Revision) {
        let old = self.node(id).map(|entry| entry.node.value.clone());
        let (old, new) = (old.filter(|it| is_listed(it)), new.filter(|it| is_listed(it)));
        let [before, after] = [old.as_deref(), new].map(|node| {
            node.map(|Node { info, status, .. }| {
                (status, &info.name, &info.meta, &info.networks, &info.http_address)
            })
        });
        if before == after {
            return;
        }
        raise(&mut self.catalog.touched.nodes, revision);
        raise(&mut self.catalog.touched.listings, revision);
        if let Some(name) = old.as_ref().map(|old| filed(&old.info.name)) {
            self.touch_services_on(&name, revision);
            self.catalog.nodes.remove(&(name, id));
        }
        if let Some(name) = new.map(|new| filed(&new.info.name)) {
            self.catalog.nodes.insert((name.clone(), id));
            self.touch_services_on(&name, revision);
        }
    }

    fn touch_services_on(&mut self, node: &str, revision: Revision) {
        let allocs = self.catalog_namesakes(node).flat_map(|entry| self.node_allocs(entry));
        let outside = self.host(node).into_iter().flat_map(|host| host.names());
        let names = allocs.flat_map(AllocEntry::listed_names).chain(outside).map(filed);
        for name in names.collect::<BTreeSet<_>>() {
            if let Some(providers) = self.catalog.services.get_mut(&name) {
                raise(&mut providers.touched, revision);
            }
        }
    }

    pub fn key(&self, key: &str) -> Option<&Row<KeyValue>> {
        self.catalog.keys.get(key)
    }

    /// In order.
    pub fn keys<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Row<KeyValue>> {
        let from = self.catalog.keys.range::<_, str>((Bound::Included(prefix), Bound::Unbounded));
        from.map(|(_, row)| row).take_while(move |row| row.key.starts_with(prefix))
    }

    pub fn session(&self, id: SessionId) -> Option<&Row<Session>> {
        self.catalog.sessions.get(&id)
    }

    pub fn sessions(&self) -> impl ExactSizeIterator<Item = &Row<Session>> {
        self.catalog.sessions.values()
    }

    pub fn locked_by(&self, session: SessionId) -> impl Iterator<Item = &String> {
        let from = self.catalog.locks.range((session, String::new())..);
        from.take_while(move |(holder, _)| *holder == session).map(|(_, key)| key)
    }

    pub fn lock_delay(&self, key: &str) -> Option<Time> {
        self.catalog.delays.get(key).copied()
    }

    pub fn lock_delays(&self) -> impl Iterator<Item = (&String, &Time)> {
        self.catalog.delays.iter()
    }

    pub fn host(&self, name: &str) -> Option<&Row<Host>> {
        self.catalog.hosts.get(&filed(name))
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Row<Host>> {
        self.catalog.hosts.values()
    }

    /// What keys and hosts take.
    pub const fn catalog_bytes(&self) -> usize {
        self.catalog.bytes
    }

    /// A machine that has lost its data comes back as another node of the same name.
    pub fn catalog_namesakes(&self, name: &str) -> impl Iterator<Item = &NodeEntry> + use<'_> {
        let range = (filed(name), NodeId::MIN)..=(filed(name), NodeId::MAX);
        self.catalog.nodes.range(range).filter_map(|(_, id)| self.node(*id))
    }

    /// The one that stands for its name.
    pub fn catalog_node(&self, name: &str) -> Option<&NodeEntry> {
        let all = self.catalog_namesakes(name);
        all.max_by_key(|node| (node.status == NodeStatus::Ready, node.since))
    }

    /// Those of herder's nodes and of hosts, in lower case.
    pub fn catalog_node_names(&self) -> BTreeSet<&str> {
        let own = self.catalog.nodes.iter().map(|(name, _)| name);
        own.chain(self.catalog.hosts.keys()).map(String::as_str).collect()
    }

    /// In lower case, and those of native services too.
    pub fn catalog_service_names(&self) -> impl Iterator<Item = &String> {
        self.catalog.services.keys()
    }

    /// The allocations and the hosts that have a service of this name.
    pub fn catalog_providers(
        &self,
        name: &str,
    ) -> (impl Iterator<Item = &AllocEntry> + use<'_>, impl Iterator<Item = &Row<Host>> + use<'_>)
    {
        let found = self.catalog.services.get(&filed(name));
        let allocs = found.into_iter().flat_map(|it| &it.allocs).filter_map(|id| self.alloc(*id));
        (allocs, found.into_iter().flat_map(|it| &it.hosts).filter_map(|name| self.host(name)))
    }

    pub(crate) fn catalog_adds_up(&self) -> bool {
        let Catalog { keys, sessions, locks, hosts, bytes, services, nodes, .. } = &self.catalog;
        let held = keys.values().filter_map(|row| Some((row.session?, row.key.clone())));
        let sizes = keys.values().map(|row| row.bytes()).chain(hosts.values().map(|it| it.bytes()));
        let listed = self.nodes(..).filter(|entry| is_listed(entry));
        let of_allocs =
            self.allocs(..).flat_map(|it| it.listed_names().map(|name| (filed(name), it.id)));
        let of_hosts =
            hosts.iter().flat_map(|(host, it)| it.names().map(move |name| (filed(name), host)));
        let filed_allocs =
            services.iter().flat_map(|(name, it)| it.allocs.iter().map(|id| (name.clone(), *id)));
        let filed_hosts =
            services.iter().flat_map(|(name, it)| it.hosts.iter().map(|host| (name.clone(), host)));
        *locks == held.collect()
            && locks.iter().all(|(id, _)| sessions.contains_key(id))
            && *bytes == sizes.sum::<usize>()
            && *nodes == listed.map(|it| (filed(&it.info.name), it.info.id)).collect()
            && filed_allocs.eq(of_allocs.collect::<BTreeSet<_>>())
            && filed_hosts.eq(of_hosts.collect::<BTreeSet<_>>())
    }
}
