//! The cluster's state: persistent maps of shared rows, so that a clone is a snapshot.
//!
//! It moves only by [`Change`]s, which are results and not requests: applying one decides nothing.
//! Every index and count is kept by the function that writes the row it depends on, and
//! [`State::verify`] recounts them.

mod accessors;
mod acl;
mod apply;
mod catalog;
mod change;
mod claims;
mod dependents;
mod entries;
mod failures;
mod load;
mod locks;
mod read;
mod remove;
mod rows;
mod services;
mod setback;
mod snapshot;
mod topic;
mod variables;
mod verify;
mod volumes;

use herder_model::{
    AllocId, Deployment, DeploymentId, EvalId, Evaluation, JobKey, Namespace, NodeId, Revision,
    Scheduler, ShelvedAlloc,
};
use imbl::{OrdMap, OrdSet};
use std::sync::Arc;

pub use accessors::Accessor;
pub use acl::AclChange;
pub use catalog::{CatalogChange, CatalogTopic, Host, HostCheck, KeyValue, Session};
pub use change::{Change, Transaction};
pub use entries::{AllocEntry, Counts, JobEntry, JobStatus, NodeEntry, Row, Stamps};
pub use failures::{Failure, FailureId, Outcome, SealedStderr};
pub use load::{Claim, Load};
pub use locks::Lock;
pub use rows::{
    Cluster, Ending, GroupOutlook, Journal, NamespaceRow, NodePool, Outlook, ScalingEvent, Source,
    Vacancy, VersionRow, VersionTag,
};
pub use services::Service;
pub use setback::{FAILED_CHECK, Setback};
pub use snapshot::Record;
pub use topic::Topic;
pub use variables::{KeyId, KeyStatus, RootKey, SealedRsa, SealedVariable, VariableName};
pub use verify::Violation;

#[derive(Clone, Debug, Default)]
pub struct State {
    revision: Revision,
    cluster: Option<Cluster>,
    scheduler: Option<Row<Scheduler>>,
    autopilot: Option<Row<herder_membership::AutopilotConfig>>,
    namespaces: OrdMap<Namespace, Row<NamespaceRow>>,
    pools: OrdMap<String, Row<NodePool>>,
    jobs: OrdMap<JobKey, Arc<JobEntry>>,
    allocs: OrdMap<ShelvedAlloc, AllocEntry>,
    nodes: OrdMap<NodeId, Arc<NodeEntry>>,
    /// The allocations of nodes that have been forgotten. A node that returns has them back.
    orphans: OrdMap<NodeId, OrdSet<ShelvedAlloc>>,
    evals: OrdMap<EvalId, Row<Evaluation>>,
    deployments: OrdMap<DeploymentId, Row<Deployment>>,
    root_keys: OrdMap<KeyId, Row<RootKey>>,
    variables: variables::Variables,
    locks: OrdMap<VariableName, Row<Lock>>,
    volumes: volumes::Volumes,
    claims: claims::Claims,
    acl: acl::Tables,
    failures: failures::Failures,
    accessors: OrdMap<String, Row<Accessor>>,
    services: OrdMap<Namespace, services::Directory>,
    catalog: catalog::Catalog,
    /// A slot's holder, to the allocation that is staged to follow it.
    staged: OrdMap<AllocId, AllocId>,
    /// A job, to those whose current versions have it in `depends_on`.
    dependents: OrdMap<JobKey, OrdSet<JobKey>>,
    /// Allocations that wait for something.
    unsettled: OrdSet<ShelvedAlloc>,
    touched: topic::Touched,
}
