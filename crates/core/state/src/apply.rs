//! Writing rows, and keeping in step what is derived from them.

use std::sync::Arc;

use herder_model::{
    AllocId, Capacity, Deployment, Desired, EvalStatus, Evaluation, JobKey, Node, Revision,
};

use crate::topic::JobTouched;
use crate::{AllocEntry, Change, JobEntry, Load, NodeEntry, Row, Stamps, State, Transaction};

impl State {
    pub fn apply(&mut self, transaction: &Transaction) {
        let stamps = Stamps::new(transaction.revision, transaction.at);
        for change in &transaction.changes {
            self.put(change.clone(), stamps);
        }
        self.revision = transaction.revision;
    }

    /// Applies one change of a transaction that is still being made.
    pub fn put(&mut self, change: Change, stamps: Stamps) {
        let revision = stamps.modified;
        self.revision = self.revision.max(revision);
        match change {
            Change::Cluster(cluster) => self.cluster = Some(cluster),
            Change::Scheduler(config) => {
                let stamps = stamps.after(self.scheduler.as_ref().map(|row| row.stamps));
                self.scheduler = Some(Row { value: Arc::new(config), stamps });
                raise(&mut self.touched.settings, revision);
            }
            Change::Autopilot(config) => {
                let stamps = stamps.after(self.autopilot.as_ref().map(|row| row.stamps));
                self.autopilot = Some(Row { value: Arc::new(config), stamps });
                raise(&mut self.touched.settings, revision);
            }
            Change::Namespace(value) => {
                put_row(&mut self.namespaces, value.name.clone(), value, stamps);
                raise(&mut self.touched.settings, revision);
            }
            Change::RemoveNamespace(name) => {
                self.namespaces.remove(&name);
                raise(&mut self.touched.settings, revision);
            }
            Change::Pool(value) => {
                put_row(&mut self.pools, value.name.clone(), value, stamps);
                raise(&mut self.touched.settings, revision);
            }
            Change::RemovePool(name) => {
                self.pools.remove(&name);
                raise(&mut self.touched.settings, revision);
            }
            Change::RemoveNode(id) => {
                self.file_catalog_node(id, None, revision);
                if let Some(node) = self.nodes.remove(&id).filter(|it| !it.allocs.is_empty()) {
                    self.orphans.insert(id, node.allocs.clone());
                }
                raise(&mut self.touched.nodes, revision);
            }
            Change::Node(node) => self.put_node(node, stamps),
            Change::Version(value) => {
                let job = self.touch_job(&value.version.job.key(), revision);
                put_row(&mut job.versions, value.version.id, value, stamps);
            }
            Change::RemoveVersion(key, id) => {
                self.touch_job(&key, revision).versions.remove(&id);
                self.drop_if_empty(&key);
            }
            Change::Job(key, current) => {
                self.unfile_dependent(&key);
                let job = self.touch_job(&key, revision);
                job.head = Some((current, stamps.after(job.head.map(|(_, stamps)| stamps))));
                self.file_dependent(&key);
            }
            Change::RemoveJob(key) => {
                self.unfile_dependent(&key);
                let job = self.touch_job(&key, revision);
                (job.head, job.outlook, job.journal) = Default::default();
                job.counts.clear();
                job.vacancies.clear();
            }
            Change::Outlook(key, outlook) => self.touch_job(&key, revision).outlook = outlook,
            Change::Journal(key, journal) => self.touch_job(&key, revision).journal = journal,
            Change::Vacancy(key, group, slot, vacancy) => {
                self.job_mut(&key, revision).vacancies.insert((group, slot), vacancy);
            }
            Change::RemoveVacancy(key, group, slot) => {
                self.job_mut(&key, revision).vacancies.remove(&(group, slot));
            }
            Change::Alloc(alloc) => {
                let old = self.alloc(alloc.id).cloned();
                let status = old.as_ref().and_then(|old| old.status.clone());
                let stamps = stamps.after(old.as_ref().map(|old| old.stamps));
                let new = AllocEntry { alloc, status, stamps, decided: revision };
                self.write_alloc(old, new);
            }
            Change::Status(id, status) => {
                if let Some(old) = self.alloc(id).cloned() {
                    let stamps = stamps.after(Some(old.stamps));
                    let new = AllocEntry { status: Some(status), stamps, ..old.clone() };
                    self.write_alloc(Some(old), new);
                }
            }
            Change::RemoveAlloc(id, _) => self.remove_alloc(id, revision),
            Change::RemoveEval(id) => self.remove_eval(id, revision),
            Change::RemoveDeployment(id) => self.remove_deployment(id, revision),
            Change::Eval(eval) => self.put_eval(eval, stamps),
            Change::Deployment(deployment) => self.put_deployment(deployment, stamps),
            Change::RootKey(key) => {
                put_row(&mut self.root_keys, key.id, Arc::new(key), stamps);
                raise(&mut self.touched.root_keys, revision);
            }
            Change::RemoveRootKey(id) => {
                self.root_keys.remove(&id);
                raise(&mut self.touched.root_keys, revision);
            }
            Change::Variable(variable) => self.variables.put(variable, stamps),
            Change::Resealed(variable) => self.variables.reseal(variable),
            Change::RemoveVariable(name) => self.variables.remove(name, revision),
            Change::Lock(lock) => self.put_lock(lock, stamps),
            Change::RemoveLock(name) => self.remove_lock(&name, revision),
            Change::Volume(volume) => self.put_volume(volume, stamps),
            Change::RemoveVolume(id) => self.remove_volume(id, revision),
            Change::VolumeClaim(claim) => self.put_claim(claim, stamps),
            Change::RemoveVolumeClaim(id) => self.remove_claim(id, revision),
            Change::Acl(change) => self.acl.put(change, stamps),
            Change::Catalog(change) => self.put_in_catalog(change, stamps),
            Change::Failure(failure) => self.put_failure(failure, stamps),
            Change::Stderr(id, stderr) => self.put_stderr(id, stderr, revision),
            Change::RemoveFailure(id) => self.write_failure(id, None, revision),
            Change::Accessor(row) => put_row(&mut self.accessors, row.id.clone(), row, stamps),
            Change::RemoveAccessor(id) => drop(self.accessors.remove(&id)),
        }
    }

    pub(crate) fn job_mut(&mut self, key: &JobKey, revision: Revision) -> &mut JobEntry {
        Arc::make_mut(self.jobs.entry(key.clone()).or_insert_with(|| {
            // While the entry was absent, its topics stood at the table's revision.
            let touched = JobTouched {
                job: revision,
                allocs: revision,
                evals: revision,
                deployments: revision,
                services: revision,
            };
            Arc::new(JobEntry { touched, ..JobEntry::default() })
        }))
    }

    /// For a change that shows in the job, its status or its summary.
    pub(crate) fn touch_job(&mut self, key: &JobKey, revision: Revision) -> &mut JobEntry {
        raise(&mut self.touched.jobs, revision);
        let job = self.job_mut(key, revision);
        raise(&mut job.touched.job, revision);
        job
    }

    fn put_node(&mut self, value: Arc<Node>, stamps: Stamps) {
        raise(&mut self.touched.nodes, stamps.modified);
        self.file_catalog_node(value.info.id, Some(&value), stamps.modified);
        if let Some(entry) = self.nodes.get_mut(&value.info.id) {
            let entry = Arc::make_mut(entry);
            let moved = (entry.info.datacenter != value.info.datacenter).then_some(value.info.id);
            entry.node = Row { value, stamps: stamps.after(Some(entry.node.stamps)) };
            if let Some(id) = moved {
                self.refile_services(id, stamps);
            }
        } else {
            let (id, allocs_touched) = (value.info.id, stamps.created);
            let (node, load) = (Row { value, stamps }, Load::default());
            let allocs = self.orphans.remove(&id).unwrap_or_default();
            self.nodes.insert(id, Arc::new(NodeEntry { node, load, allocs, allocs_touched }));
        }
    }

    fn put_eval(&mut self, value: Arc<Evaluation>, stamps: Stamps) {
        let (id, revision) = (value.id, stamps.modified);
        raise(&mut self.touched.evals, revision);
        let job = self.touch_job(&value.job, revision);
        raise(&mut job.touched.evals, revision);
        job.evals.insert(id);
        job.open_evals.retain(|open| *open != id);
        if matches!(value.status, EvalStatus::Pending | EvalStatus::Blocked) {
            job.open_evals.push(id);
            job.open_evals.sort();
        }
        put_row(&mut self.evals, id, value, stamps);
    }

    fn put_deployment(&mut self, value: Arc<Deployment>, stamps: Stamps) {
        let (id, revision) = (value.id, stamps.modified);
        let stamps = stamps.after(self.deployments.get(&id).map(|row| row.stamps));
        raise(&mut self.touched.deployments, revision);
        let job = self.job_mut(&value.job, revision);
        raise(&mut job.touched.deployments, revision);
        job.deployments.insert((stamps.created, id));
        self.deployments.insert(id, Row { value, stamps });
    }

    /// The one place where an allocation is written, and with it every index, count and load.
    pub(crate) fn write_alloc(&mut self, old: Option<AllocEntry>, new: AllocEntry) {
        let (id, revision) = (new.id, new.stamps.modified);
        let shared_before = old.as_ref().map_or_else(Capacity::default, |old| self.shared(old));
        self.allocs.insert(id.shelved(), new.clone());
        raise(&mut self.touched.allocs, revision);

        if let Some(holder) = old.as_ref().and_then(staged_for) {
            self.staged.remove(&holder);
        }
        if let Some(holder) = staged_for(&new) {
            self.staged.insert(holder, id);
        }
        match (old.as_ref().is_some_and(AllocEntry::is_unsettled), new.is_unsettled()) {
            (false, true) => drop(self.unsettled.insert(id.shelved())),
            (true, false) => drop(self.unsettled.remove(&id.shelved())),
            (false, false) | (true, true) => {}
        }
        self.file_under_job(old.as_ref(), &new);
        self.file_services(old.as_ref(), &new, Stamps::new(revision, new.stamps.modified_at));
        self.catalog.file_alloc(old.as_ref(), &new);

        let shared_after = self.shared(&new);
        if let Some(node) = self.nodes.get_mut(&new.node).map(Arc::make_mut) {
            raise(&mut node.allocs_touched, revision);
            if old.is_none() {
                node.allocs.insert(id.shelved());
            }
            node.load.used = node.load.used + shared_before;
            match (old.as_ref().is_some_and(AllocEntry::takes_room), new.takes_room()) {
                (false, true) => node.load.add(&new),
                (true, false) => node.load.remove(&new),
                (false, false) | (true, true) => {}
            }
            node.load.used = node.load.used - shared_after;
        } else if old.is_none() {
            self.orphans.entry(new.node).or_default().insert(id.shelved());
        }
    }

    fn file_under_job(&mut self, old: Option<&AllocEntry>, new: &AllocEntry) {
        let revision = new.stamps.modified;
        let recount =
            old.is_none_or(|old| (old.phase(), old.is_active()) != (new.phase(), new.is_active()));
        let job = match recount {
            true => self.touch_job(&new.job, revision),
            false => self.job_mut(&new.job, revision),
        };
        raise(&mut job.touched.allocs, revision);
        if old.is_none() {
            job.allocs.insert(new.age());
        }
        let place = || (new.group.clone(), new.slot, new.id);
        match (old.is_some_and(|old| !old.has_ended()), !new.has_ended()) {
            (false, true) => drop(job.live.insert(place())),
            (true, false) => drop(job.live.remove(&place())),
            (false, false) | (true, true) => {}
        }
        match (old.is_some_and(|old| old.extras.fence.is_some()), new.extras.fence.is_some()) {
            (false, true) => drop(job.fenced.insert(new.id)),
            (true, false) => drop(job.fenced.remove(&new.id)),
            (false, false) | (true, true) => {}
        }
        if recount && job.includes(new.stamps.created) {
            let counts = job.counts.entry(new.group.clone()).or_default();
            old.inspect(|old| counts.count(old, -1));
            counts.count(new, 1);
        }
    }

    /// What a staged allocation and its slot's holder, of which `entry` may be one, have in common.
    /// They never run together, so their node counts it once.
    pub fn shared(&self, entry: &AllocEntry) -> Capacity {
        let partner = staged_for(entry).or_else(|| self.staged.get(&entry.id).copied());
        partner
            .and_then(|partner| self.alloc(partner))
            .filter(|partner| {
                partner.node == entry.node && partner.is_active() && entry.is_active()
            })
            .map_or_else(Capacity::default, |partner| partner.size.overlap(entry.size))
    }
}

pub(crate) fn staged_for(entry: &AllocEntry) -> Option<AllocId> {
    match entry.desired {
        Desired::Staged { holder } if !entry.has_ended() => Some(holder),
        _ => None,
    }
}

pub(crate) fn put_row<K: Ord + Clone, T: Clone>(
    table: &mut imbl::OrdMap<K, Row<T>>,
    key: K,
    value: Arc<T>,
    stamps: Stamps,
) {
    let stamps = stamps.after(table.get(&key).map(|row| row.stamps));
    table.insert(key, Row { value, stamps });
}

/// A snapshot's rows do not come in the order in which they were written.
pub(crate) fn raise(touched: &mut Revision, revision: Revision) {
    *touched = revision.max(*touched);
}
