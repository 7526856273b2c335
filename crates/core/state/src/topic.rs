//! What a blocking query waits on.

use herder_model::{AllocId, DeploymentId, EvalId, JobKey, Namespace, NodeId, Revision};

use crate::{JobEntry, State, VariableName};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Everything,
    /// Namespaces, node pools, and the scheduler's and autopilot's configuration.
    Settings,
    /// Jobs with their statuses and summaries.
    Jobs,
    /// Those, and all allocations and deployments.
    Work,
    Job(JobKey),
    /// The job, and the jobs that it has launched.
    JobSummary(JobKey),
    JobAllocs(JobKey),
    JobEvals(JobKey),
    JobDeployments(JobKey),
    JobServices(JobKey),
    /// All that is filed under the job.
    WholeJob(JobKey),
    /// The same for several, with the jobs that they have launched.
    WholeJobs(Vec<JobKey>),
    Allocs,
    Alloc(AllocId),
    Nodes,
    Node(NodeId),
    NodeAllocs(NodeId),
    Evals,
    Eval(EvalId),
    Deployments,
    Deployment(DeploymentId),
    RootKeys,
    /// Tokens, policies and roles.
    Acl,
    Policies,
    /// Of one namespace, or of all.
    Variables(Option<Namespace>),
    Variable(VariableName),
    Locks,
    /// Dynamic host volumes, and the nodes on which it depends whether they are ready.
    Volumes,
    /// The names and tags of the services of one namespace, or of all.
    ServiceNames(Option<Namespace>),
    Service(Namespace, String),
    Catalog(crate::CatalogTopic),
}

/// When each table last changed, removals included.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Touched {
    /// A snapshot does not say when rows were removed, so no table is older than the last one.
    pub floor: Revision,
    pub settings: Revision,
    pub jobs: Revision,
    pub allocs: Revision,
    pub nodes: Revision,
    pub root_keys: Revision,
    pub locks: Revision,
    pub volumes: Revision,
    pub evals: Revision,
    pub deployments: Revision,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct JobTouched {
    pub job: Revision,
    pub services: Revision,
    pub allocs: Revision,
    pub evals: Revision,
    pub deployments: Revision,
}

impl State {
    /// When what `topic` covers last changed. It never falls, and is at least 1.
    pub fn revision_of(&self, topic: &Topic) -> Revision {
        let tables = &self.touched;
        let job = |key, part: fn(&JobEntry) -> Revision| {
            self.job(key).map_or(tables.jobs, part).max(tables.floor)
        };
        let whole: fn(&JobEntry) -> Revision = |job| {
            let JobTouched { job, allocs, evals, deployments, services: _ } = job.touched;
            job.max(allocs).max(evals).max(deployments)
        };
        // Children are not filed under their parent, so a change to any job may be one of theirs.
        let children = |key| {
            let row = self.job(key).and_then(JobEntry::current);
            row.filter(|row| row.version.job.is_launcher()).map_or(tables.floor, |_| tables.jobs)
        };
        let table = |revision: Revision| revision.max(tables.floor);
        let row = |modified: Option<Revision>, absent| modified.unwrap_or_else(|| table(absent));
        let or_floor = |revision: Option<Revision>| table(revision.unwrap_or_default());
        let variables_in = |namespace: &Namespace| self.variables.touched.get(namespace).copied();
        let revision = match topic {
            Topic::Everything => self.revision,
            Topic::Settings => table(tables.settings),
            Topic::Jobs => table(tables.jobs),
            Topic::Work => table(tables.jobs.max(tables.allocs).max(tables.deployments)),
            Topic::Job(key) => job(key, |job| job.touched.job),
            Topic::JobSummary(key) => job(key, |job| job.touched.job).max(children(key)),
            Topic::JobAllocs(key) => job(key, |job| job.touched.allocs),
            Topic::JobEvals(key) => job(key, |job| job.touched.evals),
            Topic::JobDeployments(key) => job(key, |job| job.touched.deployments),
            Topic::JobServices(key) => job(key, |job| job.touched.services),
            Topic::WholeJob(key) => job(key, whole),
            Topic::WholeJobs(keys) => {
                or_floor(keys.iter().map(|key| job(key, whole).max(children(key))).max())
            }
            Topic::Allocs => table(tables.allocs),
            Topic::Alloc(id) => row(self.alloc(*id).map(|a| a.stamps.modified), tables.allocs),
            Topic::Nodes => table(tables.nodes),
            Topic::Node(id) => row(self.node(*id).map(|n| n.node.stamps.modified), tables.nodes),
            Topic::NodeAllocs(id) => {
                table(self.node(*id).map_or(tables.nodes, |n| n.allocs_touched))
            }
            Topic::Evals => table(tables.evals),
            Topic::Eval(id) => row(self.eval(*id).map(|e| e.stamps.modified), tables.evals),
            Topic::Deployments => table(tables.deployments),
            Topic::Deployment(id) => {
                row(self.deployment(*id).map(|d| d.stamps.modified), tables.deployments)
            }
            Topic::Catalog(topic) => self.catalog.revision_of(topic, tables.floor),
            Topic::Policies => table(self.acl.policies_touched),
            Topic::Acl => table(self.acl.touched),
            Topic::RootKeys => table(tables.root_keys),
            Topic::Locks => table(tables.locks),
            Topic::Volumes => table(tables.volumes.max(tables.nodes)),
            Topic::Variables(None) => or_floor(self.variables.touched.values().max().copied()),
            Topic::Variables(Some(namespace)) => or_floor(variables_in(namespace)),
            Topic::Variable(name) => row(
                self.variable(name).map(|row| row.stamps.modified),
                variables_in(&name.namespace).unwrap_or_default(),
            ),
            Topic::ServiceNames(None) => or_floor(self.services.values().map(|d| d.listed).max()),
            Topic::ServiceNames(Some(namespace)) => {
                or_floor(self.services.get(namespace).map(|directory| directory.listed))
            }
            Topic::Service(namespace, name) => {
                or_floor(self.services.get(namespace).map(|directory| directory.revision_of(name)))
            }
        };
        revision.max(Revision(1))
    }
}
