//! What a node must be like to run a group, whatever else runs there.

use herder_model::job::{Constraint, Group, Job, Operator, Provider, Secret};
use herder_model::pattern::glob;
use herder_model::{Node, NodeInfo, consul, vault};
use herder_state::NodePool;

use crate::compare::Comparison;
use crate::ports;
use crate::volumes::{self, VolumeAsk};

/// Equal rules give equal answers, so groups that have the same ones share their work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rule {
    Ready,
    Pool(String),
    Datacenters(Vec<String>),
    Constraint(String, Operator, String),
    Driver(String),
    HostNetwork(String),
    HostVolume(VolumeAsk),
    /// Any but the host's.
    NetworkMode(String),
    ServiceDiscovery,
    Consul,
    Vault,
    SecretPlugin(String),
}

impl Rule {
    fn of_constraint(it: &Constraint) -> Self {
        Self::Constraint(it.attribute.clone(), it.operator, it.value.clone())
    }

    /// In the order in which they are tried.
    pub(crate) fn all_of(job: &Job, group: &Group) -> Vec<Self> {
        let constraint = Self::of_constraint;
        let mut rules = vec![Self::Ready, Self::Pool(job.node_pool.clone())];
        rules.push(Self::Datacenters(job.datacenters.clone()));
        let mode = group.own_network().map(|network| &network.mode).filter(|mode| !mode.is_host());
        let services =
            group.services.iter().chain(group.tasks.iter().flat_map(|task| &task.services));
        let providers = services.map(|service| match service.provider {
            Provider::Nomad => Self::ServiceDiscovery,
            Provider::Consul => Self::Consul,
        });
        let secrets = group.tasks.iter().flat_map(|task| &task.secrets);
        let plugins = secrets.filter(|secret| secret.is_from_plugin());
        let more = (job.constraints.iter().map(constraint))
            .chain(group.tasks.iter().map(|task| Self::Driver(task.driver.clone())))
            .chain(group_constraints(group).map(constraint))
            .chain(providers)
            .chain(group.tasks.iter().any(|task| task.vault.is_some()).then_some(Self::Vault))
            .chain(plugins.map(|secret| Self::SecretPlugin(secret.provider.clone())))
            .chain(volumes::asked_by(group).map(Self::HostVolume))
            .chain(mode.map(|mode| Self::NetworkMode(mode.to_string())))
            .chain(ports::asked_by(group).map(|port| Self::HostNetwork(port.network)));
        for rule in more {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// As Nomad names it in placement failures. Nodes that fail the first three are not counted.
    pub(crate) fn label(&self) -> Option<String> {
        match self {
            Self::Ready | Self::Pool(_) | Self::Datacenters(_) => None,
            Self::Constraint(left, operator, right) => Some(format!("{left} {operator} {right}")),
            Self::Driver(_) => Some("missing drivers".to_owned()),
            Self::HostNetwork(name) => Some(format!("missing host network {name:?}")),
            Self::HostVolume(_) => Some(volumes::MISSING.to_owned()),
            Self::NetworkMode(_) => Some("missing network".to_owned()),
            Self::ServiceDiscovery => Some("${attr.nomad.service_discovery} = true".to_owned()),
            Self::Consul => Some("${attr.consul.version} semver >= 1.7.0".to_owned()),
            Self::Vault => Some("${attr.vault.enabled} = true".to_owned()),
            Self::SecretPlugin(name) => {
                Some(format!("${{attr.{}}} is_set", Secret::provider_attribute(name)))
            }
        }
    }
}

/// The group's own and its tasks'.
pub(crate) fn group_constraints(group: &Group) -> impl Iterator<Item = &Constraint> {
    group.constraints.iter().chain(group.tasks.iter().flat_map(|task| &task.constraints))
}

#[derive(Debug)]
pub struct Filter {
    pub(crate) rules: Vec<Rule>,
    /// Beside each rule that is a constraint.
    comparisons: Vec<Option<Comparison>>,
}

impl Filter {
    pub fn of(job: &Job, group: &Group) -> Self {
        Self::new(Rule::all_of(job, group))
    }

    /// For something that is not a group, and needs only to meet these.
    pub fn meeting(constraints: &[Constraint]) -> Self {
        Self::new(constraints.iter().map(Rule::of_constraint).collect())
    }

    pub(crate) fn new(rules: Vec<Rule>) -> Self {
        let compile = |rule: &Rule| match rule {
            Rule::Constraint(left, operator, right) => {
                Some(Comparison::new(left, *operator, right))
            }
            Rule::Consul => {
                Some(Comparison::new("${attr.consul.version}", Operator::Semver, ">= 1.7.0"))
            }
            _ => None,
        };
        Self { comparisons: rules.iter().map(compile).collect(), rules }
    }

    /// The position of the first rule that the node fails.
    pub(crate) fn first_failed(&self, node: &Node) -> Option<usize> {
        (0..self.rules.len()).find(|&position| !self.holds(position, node))
    }

    pub fn passes(&self, node: &Node) -> bool {
        self.first_failed(node).is_none()
    }

    /// Whether only its being down, drained or ineligible rules the node out.
    pub(crate) fn would_pass(&self, node: &Node) -> bool {
        let passes =
            |(position, rule): (usize, &Rule)| *rule == Rule::Ready || self.holds(position, node);
        !node.takes_work() && self.rules.iter().enumerate().all(passes)
    }

    /// Whether an allocation that is on the node already belongs there. How the node, its
    /// drivers, its plugins, its Consul and its Vault are doing affects new placements only.
    pub fn keeps(&self, node: &Node) -> bool {
        let is_of_consul = |side: &str| side.starts_with("${attr.") && side.contains(".consul.");
        let lacks_consul = || !node.info.attributes.contains_key(consul::VERSION_ATTRIBUTE);
        let is_of_vault = |side: &str| side.starts_with("${attr.vault.");
        let lacks_vault =
            || node.info.attributes.get(vault::ACCESSIBLE_ATTRIBUTE).is_none_or(|it| it != "true");
        // An agent that has just started has yet to ask its plugins.
        let lacks_plugin = |side: &str| {
            let name = side.strip_prefix("${attr.").and_then(|rest| rest.strip_suffix('}'));
            name.is_some_and(|name| {
                name.starts_with(Secret::ATTRIBUTES) && !node.info.attributes.contains_key(name)
            })
        };
        self.rules.iter().enumerate().all(|(position, rule)| match rule {
            Rule::Vault | Rule::SecretPlugin(_) => true,
            Rule::Ready | Rule::Driver(_) | Rule::NetworkMode(_) | Rule::Consul => true,
            _ if self.holds(position, node) => true,
            Rule::Constraint(left, _, right) => {
                (is_of_consul(left) || is_of_consul(right)) && lacks_consul()
                    || (is_of_vault(left) || is_of_vault(right)) && lacks_vault()
                    || lacks_plugin(left)
            }
            _ => false,
        })
    }

    /// The volumes that differ from slot to slot, which passing the filter does not vouch for.
    pub(crate) fn slot_volumes(&self) -> impl Iterator<Item = &VolumeAsk> {
        self.rules.iter().filter_map(|rule| match rule {
            Rule::HostVolume(volume) if volume.per_alloc => Some(volume),
            _ => None,
        })
    }

    fn holds(&self, position: usize, node: &Node) -> bool {
        let info: &NodeInfo = &node.info;
        let attribute = |name: &str| info.attributes.get(name).map(String::as_str);
        match &self.rules[position] {
            Rule::Ready => node.takes_work(),
            Rule::Pool(pool) => pool == NodePool::ALL || *pool == info.pool,
            Rule::Datacenters(names) => names.iter().any(|name| glob(name, &info.datacenter)),
            Rule::Constraint(..) | Rule::Consul => {
                self.comparisons[position].as_ref().is_some_and(|c| c.holds(info))
            }
            Rule::Driver(name) => info.drivers.get(name).is_some_and(|d| d.detected && d.healthy),
            Rule::HostNetwork(name) => ports::network(info, name).is_some(),
            Rule::HostVolume(volume) => volume.may_be_on(info),
            Rule::NetworkMode(mode) => attribute(&format!("network.mode.{mode}")) == Some("true"),
            Rule::ServiceDiscovery => attribute("nomad.service_discovery") != Some("false"),
            Rule::Vault => attribute(vault::ENABLED_ATTRIBUTE) == Some("true"),
            Rule::SecretPlugin(name) => attribute(&Secret::provider_attribute(name)).is_some(),
        }
    }
}
