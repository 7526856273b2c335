//! The index of services. It is derived from the statuses of allocations, and never written.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::{Instance, Namespace, NodeId, Offer, Revision};
use imbl::OrdMap;

use crate::apply::raise;
use crate::{AllocEntry, Row, Stamps, State};

/// All instances that have one name. There is at least one.
#[derive(Clone, Debug, Default)]
pub struct Service {
    instances: OrdMap<String, Row<Instance>>,
    /// How often each tag occurs.
    tags: OrdMap<String, u32>,
    touched: Revision,
}

impl Service {
    /// In the order of their ids.
    pub fn instances(&self) -> impl Iterator<Item = &Row<Instance>> {
        self.instances.values()
    }

    pub fn instance(&self, id: &str) -> Option<&Row<Instance>> {
        self.instances.get(id)
    }

    /// Those of all instances, sorted.
    pub fn tags(&self) -> impl Iterator<Item = &String> {
        self.tags.keys()
    }

    fn insert(&mut self, instance: Instance, stamps: Stamps) {
        let stamps = stamps.after(self.remove(&instance.id));
        for tag in &instance.offer.tags {
            *self.tags.entry(tag.clone()).or_default() += 1;
        }
        self.instances.insert(instance.id.clone(), Row { value: Arc::new(instance), stamps });
    }

    fn remove(&mut self, id: &str) -> Option<Stamps> {
        let old = self.instances.remove(id)?;
        for tag in &old.offer.tags {
            match self.tags.get(tag).copied() {
                Some(count @ 2..) => self.tags.insert(tag.clone(), count - 1),
                _ => self.tags.remove(tag),
            };
        }
        Some(old.stamps)
    }
}

/// The services of one namespace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory {
    services: OrdMap<String, Service>,
    /// When a name, or a name's tag, last came or went.
    pub listed: Revision,
}

impl Directory {
    pub(crate) fn revision_of(&self, name: &str) -> Revision {
        self.services.get(name).map_or(self.listed, |service| service.touched)
    }

    fn edit(&mut self, name: &str, revision: Revision, edit: impl FnOnce(&mut Service)) {
        let old = self.services.get(name);
        let mut new =
            old.cloned().unwrap_or(Service { touched: self.listed, ..Service::default() });
        edit(&mut new);
        raise(&mut new.touched, revision);
        if new.instances.is_empty() || old.is_none_or(|old| old.tags().ne(new.tags())) {
            raise(&mut self.listed, revision);
        }
        match new.instances.is_empty() {
            true => self.services.remove(name),
            false => self.services.insert(name.to_owned(), new),
        };
    }
}

type Offered = BTreeMap<(String, String), Instance>;

impl AllocEntry {
    /// The order to stop withdraws them, not the node's answer to it. Otherwise a slow report
    /// would use up the `shutdown_delay`, which the node counts from when it hears the order.
    pub(crate) fn offers(&self) -> impl Iterator<Item = &Offer> {
        let status = self.status.iter().filter(|_| self.is_wanted() && !self.has_ended());
        status.flat_map(|status| &status.services)
    }
}

impl State {
    pub fn service(&self, namespace: &str, name: &str) -> Option<&Service> {
        self.services.get(namespace)?.services.get(name)
    }

    /// The services of a namespace, by name.
    pub fn services(&self, namespace: &str) -> impl Iterator<Item = (&String, &Service)> {
        self.services.get(namespace).into_iter().flat_map(|directory| &directory.services)
    }

    /// The instances that an allocation is listed with.
    pub fn alloc_services<'a>(
        &'a self,
        entry: &'a AllocEntry,
    ) -> impl Iterator<Item = &'a Row<Instance>> {
        let keys = self.offered(entry).into_keys();
        keys.filter_map(|(name, id)| self.service(&entry.job.namespace, &name)?.instance(&id))
    }

    /// What the index should hold for an allocation, by name and id.
    fn offered(&self, entry: &AllocEntry) -> Offered {
        let instances = entry.offers().filter(|offer| offer.is_native()).filter_map(|offer| {
            Some(Instance {
                id: offer.id(entry.id, &entry.group),
                // Those who read native services are not to be woken by their checks.
                offer: Offer { listing: None, ..offer.clone() },
                job: entry.job.clone(),
                alloc: entry.id,
                node: entry.node,
                datacenter: self.node(entry.node)?.info.datacenter.clone(),
            })
        });
        instances
            .filter(|instance| !entry.extras.withdrawn.contains(&instance.id))
            .map(|instance| ((instance.offer.name.clone(), instance.id.clone()), instance))
            .collect()
    }

    pub(crate) fn file_services(
        &mut self,
        old: Option<&AllocEntry>,
        new: &AllocEntry,
        stamps: Stamps,
    ) {
        let (namespace, revision) = (&new.job.namespace, stamps.modified);
        let (mut gone, mut fresh) =
            (old.map(|old| self.offered(old)).unwrap_or_default(), self.offered(new));
        gone.retain(|key, _| !fresh.contains_key(key));
        fresh.retain(|(name, id), instance| {
            let filed = self.service(namespace, name).and_then(|service| service.instance(id));
            filed.is_none_or(|filed| *filed.value != *instance)
        });
        if gone.is_empty() && fresh.is_empty() {
            return;
        }
        raise(&mut self.job_mut(&new.job, revision).touched.services, revision);
        let directory = self.services.entry(namespace.clone()).or_default();
        for ((name, _), instance) in fresh {
            directory.edit(&name, revision, |service| service.insert(instance, stamps));
        }
        for (name, id) in gone.into_keys() {
            directory.edit(&name, revision, |service| _ = service.remove(&id));
        }
    }

    /// For a node that has moved to another datacenter.
    pub(crate) fn refile_services(&mut self, node: NodeId, stamps: Stamps) {
        let allocs = self.node(node).into_iter().flat_map(|node| self.node_allocs(node));
        for entry in allocs.cloned().collect::<Vec<_>>() {
            self.file_services(None, &entry, stamps);
        }
    }

    pub(crate) fn services_add_up(&self) -> bool {
        let mut offered = BTreeMap::<(Namespace, String, String), Instance>::new();
        for entry in self.allocs(..) {
            let within = |((name, id), found)| ((entry.job.namespace.clone(), name, id), found);
            offered.extend(self.offered(entry).into_iter().map(within));
        }
        let all = || self.services.values().flat_map(|directory| directory.services.values());
        let tags_add_up = |service: &Service| {
            let mut recounted = Service::default();
            service.instances().for_each(|row| recounted.insert(Instance::clone(row), row.stamps));
            !service.instances.is_empty() && recounted.tags == service.tags
        };
        all().flat_map(Service::instances).map(|row| &*row.value).eq(offered.values())
            && all().all(tags_add_up)
    }
}
