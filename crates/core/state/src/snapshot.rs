//! The whole state as a sequence of changes, so that restoring takes the same path as writing.

use herder_model::{Revision, Time};
use serde::{Deserialize, Serialize};

use crate::{AllocEntry, Change, RootKey, Stamps, State};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub stamps: Stamps,
    pub change: Change,
}

impl State {
    /// Every row, each after those that it depends on.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let record = |stamps, change| Record { stamps, change };
        let unstamped = Stamps::new(Revision::default(), Time::default());
        let cluster = self.cluster.map(|cluster| record(unstamped, Change::Cluster(cluster)));
        let scheduler =
            self.scheduler.as_ref().map(|row| record(row.stamps, Change::Scheduler(*row.value)));
        let autopilot = self.autopilot().map(|row| record(row.stamps, Change::Autopilot(**row)));
        let namespaces = self
            .namespaces()
            .map(move |row| record(row.stamps, Change::Namespace(row.value.clone())));
        let pools =
            self.pools().map(move |row| record(row.stamps, Change::Pool(row.value.clone())));
        let settings =
            cluster.into_iter().chain(scheduler).chain(autopilot).chain(namespaces).chain(pools);
        let nodes =
            self.nodes(..).map(move |n| record(n.node.stamps, Change::Node(n.node.value.clone())));
        let jobs = self.jobs(..).flat_map(move |(key, job)| {
            let versions =
                job.versions().map(move |v| record(v.stamps, Change::Version(v.value.clone())));
            let head = job.head.map(|(id, stamps)| record(stamps, Change::Job(key.clone(), id)));
            let touched = Stamps::new(job.touched.job, Time::default());
            let outlook = record(touched, Change::Outlook(key.clone(), job.outlook.clone()));
            let journal = record(touched, Change::Journal(key.clone(), job.journal.clone()));
            let vacancies = job.vacancies().map(move |(group, slot, vacancy)| {
                record(
                    unstamped,
                    Change::Vacancy(key.clone(), group.clone(), slot, vacancy.clone()),
                )
            });
            versions.chain(head).chain([outlook, journal]).chain(vacancies)
        });
        let allocs = self.allocs(..).flat_map(move |entry| {
            let decided = Stamps { modified: entry.decided, ..entry.stamps };
            let status = entry.status.clone().map(|status| Change::Status(entry.id, status));
            let status = status.map(|change| record(entry.stamps, change));
            [record(decided, Change::Alloc(entry.alloc.clone()))].into_iter().chain(status)
        });
        let evals =
            self.evals(..).map(move |row| record(row.stamps, Change::Eval(row.value.clone())));
        let deployments = self
            .deployments(..)
            .map(move |row| record(row.stamps, Change::Deployment(row.value.clone())));
        let keys = self
            .root_keys()
            .map(move |row| record(row.stamps, Change::RootKey(RootKey::clone(row))));
        let variables = self
            .variables(None, "")
            .map(move |row| record(row.stamps, Change::Variable(row.value.clone())));
        let locks =
            self.locks().map(move |row| record(row.stamps, Change::Lock(row.value.clone())));
        let volumes =
            self.volumes(..).map(move |row| record(row.stamps, Change::Volume(row.value.clone())));
        let claims = self
            .claims()
            .map(move |row| record(row.stamps, Change::VolumeClaim(row.value.clone())));
        let failures =
            self.failures().map(move |row| record(row.stamps, Change::Failure(row.value.clone())));
        let accessors = (self.accessors.values())
            .map(move |row| record(row.stamps, Change::Accessor(row.value.clone())));
        let work = nodes.chain(jobs).chain(allocs).chain(evals).chain(deployments).chain(accessors);
        let settings = settings.chain(self.acl.records());
        settings
            .chain(keys)
            .chain(variables)
            .chain(locks)
            .chain(volumes)
            .chain(claims)
            .chain(work)
            .chain(failures)
            .chain(self.catalog.records())
    }

    /// Builds the state that gave these records at `revision`. Stops at the first error.
    pub fn restore<E>(
        revision: Revision,
        records: impl IntoIterator<Item = Result<Record, E>>,
    ) -> Result<Self, E> {
        let mut state = Self { revision, ..Self::default() };
        state.touched.floor = revision;
        let mut touched = Vec::new();
        let mut records = records.into_iter().peekable();
        while let Some(record) = records.next() {
            let Record { stamps, change } = record?;
            // Apart from its status, one that has ended would for a moment claim its slot.
            if let Change::Alloc(alloc) = &change
                && let Some(Ok(Record { stamps: latest, change: Change::Status(_, status) })) = records
                    .next_if(|next| matches!(next, Ok(Record { change: Change::Status(id, _), .. }) if *id == alloc.id))
            {
                let (alloc, status) = (alloc.clone(), Some(status));
                let old = state.alloc(alloc.id).cloned();
                state.write_alloc(old, AllocEntry { alloc, status, stamps: latest, decided: stamps.modified });
                continue;
            }
            if let Change::Outlook(key, _) = &change {
                touched.push((key.clone(), stamps.modified));
            }
            state.put(change, stamps);
        }
        // Each allocation's last status has counted as a change of its job, and most were none.
        for (key, revision) in touched {
            state.job_mut(&key, revision).touched.job = revision;
        }
        Ok(state)
    }
}
