//! What one policy says, or several together.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::capability::{Family, VolumeCapability};
use crate::glob::Fit;
use crate::{Capability, Level, OperatorCapability, PoolCapability, VariableCapability};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub(crate) namespaces: Patterns<Capability>,
    /// By the pattern of their namespace.
    pub(crate) variables: BTreeMap<String, Patterns<VariableCapability>>,
    pub(crate) pools: Patterns<PoolCapability>,
    pub(crate) volumes: Patterns<VolumeCapability>,
    pub(crate) node: BTreeSet<Level>,
    pub(crate) agent: BTreeSet<Level>,
    pub(crate) operator: BTreeSet<Level>,
    pub(crate) operator_capabilities: BTreeSet<OperatorCapability>,
    pub(crate) quota: BTreeSet<Level>,
    pub(crate) plugin: BTreeSet<Level>,
}

pub(crate) type Patterns<C> = BTreeMap<String, BTreeSet<C>>;

impl Rules {
    /// Rules with the same label add up.
    pub(crate) fn merge(&mut self, other: &Self) {
        merge(&mut self.namespaces, &other.namespaces);
        merge(&mut self.pools, &other.pools);
        merge(&mut self.volumes, &other.volumes);
        for (namespace, paths) in &other.variables {
            merge(self.variables.entry(namespace.clone()).or_default(), paths);
        }
        self.node.extend(&other.node);
        self.agent.extend(&other.agent);
        self.operator.extend(&other.operator);
        self.operator_capabilities.extend(&other.operator_capabilities);
        self.quota.extend(&other.quota);
        self.plugin.extend(&other.plugin);
    }

    /// The one rule that applies to a variable: that whose namespace and path together fit best.
    pub(crate) fn of_variable(
        &self,
        namespace: &str,
        path: &str,
    ) -> Option<(Fit, &BTreeSet<VariableCapability>)> {
        let fitting = self.variables.iter().filter_map(|(pattern, paths)| {
            let outer = Fit::of(pattern, namespace)?;
            closest(paths, path).map(|(inner, set)| (outer.and(inner), set))
        });
        fitting.min_by_key(|(fit, _)| *fit)
    }
}

fn merge<C: Family>(into: &mut Patterns<C>, from: &Patterns<C>) {
    for (pattern, set) in from {
        into.entry(pattern.clone()).or_default().extend(set);
    }
}

/// Of those that fit equally well, the first in the alphabet.
fn closest<'a, C>(patterns: &'a Patterns<C>, name: &str) -> Option<(Fit, &'a BTreeSet<C>)> {
    patterns.get(name).map(|set| (Fit::Exact, set)).or_else(|| {
        let fitting = patterns.iter().filter_map(|(it, set)| Some((Fit::of(it, name)?, set)));
        fitting.min_by_key(|(fit, _)| *fit)
    })
}

/// The one rule that applies to `name`.
pub(crate) fn applying<'a, C>(patterns: &'a Patterns<C>, name: &str) -> Option<&'a BTreeSet<C>> {
    closest(patterns, name).map(|(_, set)| set)
}

pub(crate) fn allows<C: Family>(set: &BTreeSet<C>, wanted: C) -> bool {
    set.contains(&wanted) && !set.contains(&C::DENY)
}

pub(crate) fn allows_at<C: Family>(patterns: &Patterns<C>, name: &str, wanted: C) -> bool {
    applying(patterns, name).is_some_and(|set| allows(set, wanted))
}

pub(crate) fn denies_at<C: Family>(patterns: &Patterns<C>, name: &str) -> bool {
    applying(patterns, name).is_some_and(|set| set.contains(&C::DENY))
}
