//! What one caller may do.

use std::sync::Arc;

use herder_model::{GroupName, JobId, Namespace, TaskName};
use serde::{Deserialize, Serialize};

use crate::capability::VolumeCapability;
use crate::glob::Fit;
use crate::rules::{allows, allows_at, applying, denies_at};
use crate::{Capability, Level, OperatorCapability, PoolCapability, Rules, VariableCapability};

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access(Reach);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Reach {
    Everything,
    Limited { rules: Arc<Rules>, workload: Option<Arc<Workload>> },
}

/// A task, as policies and variables name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub namespace: Namespace,
    /// For a job that was dispatched or launched periodically, its parent.
    pub job: JobId,
    pub group: GroupName,
    pub task: TaskName,
}

impl Workload {
    /// Whether it may read the variable without any policy.
    pub fn owns(&self, namespace: &str, path: &str) -> bool {
        let Some(mut rest) = path.strip_prefix("nomad/jobs") else { return false };
        for name in [self.job.as_str(), self.group.as_str(), self.task.as_str()] {
            match rest.strip_prefix('/').and_then(|rest| rest.strip_prefix(name)) {
                Some(below) => rest = below,
                None => break,
            }
        }
        rest.is_empty() && namespace == self.namespace.as_str()
    }
}

impl Access {
    /// That of a management token, and everybody's while ACLs are off.
    pub const MANAGEMENT: Self = Self(Reach::Everything);

    pub fn nothing() -> Self {
        Self::of([])
    }

    pub fn of<'a>(policies: impl IntoIterator<Item = &'a Arc<Rules>>) -> Self {
        Self(Reach::Limited { rules: merged(policies), workload: None })
    }

    /// A task reads its own variables and all services, beside what the `attached` policies allow.
    pub fn of_workload<'a>(
        workload: Workload,
        attached: impl IntoIterator<Item = &'a Arc<Rules>>,
    ) -> Self {
        Self(Reach::Limited { rules: merged(attached), workload: Some(Arc::new(workload)) })
    }

    pub fn is_management(&self) -> bool {
        self.0 == Reach::Everything
    }

    pub fn workload(&self) -> Option<&Workload> {
        match &self.0 {
            Reach::Everything => None,
            Reach::Limited { workload, .. } => workload.as_deref(),
        }
    }

    fn ask(&self, question: impl FnOnce(&Rules) -> bool) -> bool {
        match &self.0 {
            Reach::Everything => true,
            Reach::Limited { rules, .. } => question(rules),
        }
    }

    pub fn namespace(&self, name: &str, wanted: Capability) -> bool {
        self.ask(|rules| allows_at(&rules.namespaces, name, wanted))
    }

    /// Whether there may be a namespace in which it has the capability.
    pub fn somewhere(&self, wanted: Capability) -> bool {
        self.ask(|rules| rules.namespaces.values().any(|set| allows(set, wanted)))
    }

    /// Whether it has any capability in the namespace.
    pub fn sees_namespace(&self, name: &str) -> bool {
        self.ask(|rules| {
            let has_any = applying(&rules.namespaces, name).is_some_and(|set| !set.is_empty());
            has_any && !denies_at(&rules.namespaces, name)
        })
    }

    pub fn services(&self, namespace: &str) -> bool {
        self.workload().is_some() || self.namespace(namespace, Capability::ReadJob)
    }

    pub fn variable(&self, namespace: &str, path: &str, wanted: VariableCapability) -> bool {
        let is_own = self.workload().is_some_and(|task| task.owns(namespace, path));
        self.ask(|rules| match rules.of_variable(namespace, path) {
            // Only a rule that names a task's own variable in full decides in place of the default.
            Some((fit, set)) if fit == Fit::Exact || !is_own => {
                allows(set, wanted) && !denies_at(&rules.namespaces, namespace)
            }
            _ => is_own && matches!(wanted, VariableCapability::Read | VariableCapability::List),
        })
    }

    /// Whether there may be a variable on which it has the capability.
    pub fn some_variable(&self, wanted: VariableCapability) -> bool {
        let reads = matches!(wanted, VariableCapability::Read | VariableCapability::List);
        (reads && self.workload().is_some())
            || self.ask(|rules| {
                rules
                    .variables
                    .values()
                    .flat_map(|paths| paths.values())
                    .any(|set| allows(set, wanted))
            })
    }

    pub fn node_pool(&self, name: &str, wanted: PoolCapability) -> bool {
        self.ask(|rules| allows_at(&rules.pools, name, wanted))
    }

    /// Whether there may be a pool on which it has the capability.
    pub fn some_node_pool(&self, wanted: PoolCapability) -> bool {
        self.ask(|rules| rules.pools.values().any(|set| allows(set, wanted)))
    }

    /// Jobs may run in any pool that is not denied.
    pub fn runs_in_pool(&self, name: &str) -> bool {
        self.ask(|rules| !denies_at(&rules.pools, name))
    }

    pub fn host_volume(&self, name: &str, read_only: bool) -> bool {
        self.ask(|rules| {
            allows_at(&rules.volumes, name, VolumeCapability::ReadWrite)
                || (read_only && allows_at(&rules.volumes, name, VolumeCapability::ReadOnly))
        })
    }

    pub fn node(&self, wanted: Level) -> bool {
        self.ask(|rules| allows(&rules.node, wanted))
    }

    pub fn agent(&self, wanted: Level) -> bool {
        self.ask(|rules| allows(&rules.agent, wanted))
    }

    pub fn operator(&self, wanted: Level) -> bool {
        self.ask(|rules| allows(&rules.operator, wanted))
    }

    pub fn operator_capability(&self, wanted: OperatorCapability) -> bool {
        self.ask(|rules| {
            allows(&rules.operator_capabilities, wanted) && !rules.operator.contains(&Level::Deny)
        })
    }

    pub fn quota(&self, wanted: Level) -> bool {
        self.ask(|rules| allows(&rules.quota, wanted))
    }

    pub fn plugin(&self, wanted: Level) -> bool {
        self.ask(|rules| allows(&rules.plugin, wanted))
    }
}

/// One policy alone, which is the common case, is shared and not copied.
fn merged<'a>(policies: impl IntoIterator<Item = &'a Arc<Rules>>) -> Arc<Rules> {
    let mut policies = policies.into_iter();
    let mut all = policies.next().cloned().unwrap_or_default();
    policies.for_each(|more| Arc::make_mut(&mut all).merge(more));
    all
}
