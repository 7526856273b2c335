//! What the log holds.

use std::sync::Arc;

use herder_membership::AutopilotConfig;
use herder_model::{
    AllocId, AllocStatus, Allocation, Deployment, DeploymentId, EvalId, Evaluation, GroupName,
    JobKey, Namespace, Node, NodeId, Revision, Scheduler, Slot, Time, VersionId,
};
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Failure, FailureId, Journal, KeyId, NamespaceRow, NodePool, Outlook, RootKey,
    SealedStderr, SealedVariable, Vacancy, VariableName, VersionRow,
};

/// Changes that take effect together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transaction {
    pub revision: Revision,
    pub at: Time,
    pub changes: Vec<Change>,
}

/// Writes or removes one row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Cluster(Cluster),
    Scheduler(Scheduler),
    Autopilot(AutopilotConfig),
    Namespace(Arc<NamespaceRow>),
    RemoveNamespace(Namespace),
    Pool(Arc<NodePool>),
    RemovePool(String),
    Node(Arc<Node>),
    RemoveNode(NodeId),
    Version(Arc<VersionRow>),
    RemoveVersion(JobKey, VersionId),
    /// Makes a version the job's current one.
    Job(JobKey, VersionId),
    RemoveJob(JobKey),
    Outlook(JobKey, Arc<Outlook>),
    Journal(JobKey, Arc<Journal>),
    Vacancy(JobKey, GroupName, Slot, Arc<Vacancy>),
    RemoveVacancy(JobKey, GroupName, Slot),
    Alloc(Arc<Allocation>),
    Status(AllocId, Arc<AllocStatus>),
    /// Only of one that has ended. Its node is named so that it can be told.
    RemoveAlloc(AllocId, NodeId),
    Eval(Arc<Evaluation>),
    RemoveEval(EvalId),
    Deployment(Arc<Deployment>),
    RemoveDeployment(DeploymentId),
    RootKey(RootKey),
    RemoveRootKey(KeyId),
    Variable(Arc<SealedVariable>),
    /// The same items under another key.
    Resealed(Arc<SealedVariable>),
    RemoveVariable(VariableName),
    Lock(Arc<crate::Lock>),
    RemoveLock(VariableName),
    Volume(Arc<herder_model::DynamicVolume>),
    RemoveVolume(herder_model::VolumeId),
    Failure(Arc<Failure>),
    Stderr(FailureId, Option<SealedStderr>),
    RemoveFailure(FailureId),
    Accessor(Arc<crate::Accessor>),
    RemoveAccessor(String),
    Acl(crate::AclChange),
    Catalog(crate::CatalogChange),
    VolumeClaim(Arc<herder_model::VolumeClaim>),
    RemoveVolumeClaim(herder_model::ClaimId),
}

impl Change {
    /// The allocation whose row this is.
    pub fn alloc(&self) -> Option<AllocId> {
        match self {
            Self::Alloc(alloc) => Some(alloc.id),
            Self::Status(id, _) => Some(*id),
            _ => None,
        }
    }
}
