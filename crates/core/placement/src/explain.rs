//! Why no node would do: in Nomad's counts, and in a sentence.

use std::collections::BTreeMap;

use herder_model::{Dimension, Node, NodeInfo, NodeStatus, Reason, Shortfall, Time, Wait};
use rand::Rng;

use crate::filter::Rule;
use crate::ports::PortTrouble;
use crate::search::Misfit;
use crate::volumes;
use crate::{Search, Wish};

#[derive(Clone, Debug, PartialEq)]
pub struct Unplaced {
    pub shortfall: Shortfall,
    pub wait: Wait,
}

/// What the nodes that came closest lacked.
#[derive(Default)]
struct Closest<'a> {
    /// The furthest rule that removed a node, and one such node.
    rule: Option<(usize, &'a NodeInfo)>,
    neighbour_rule: Option<String>,
    /// The cause and the remedy, if a node lacked only this slot's own volume.
    volume: Option<volumes::Lack>,
    /// The most free on any node that was short of it, and what was needed there. Reserved cores
    /// count as more CPU on some nodes than on others.
    short: BTreeMap<Dimension, (u64, u64)>,
    /// The most that are free on any node that had too few.
    cores: Option<usize>,
    ports: Option<PortTrouble>,
    /// Those that would pass the filters if they took work. In an outage they are the real cause.
    out_of_service: Vec<&'a Node>,
}

impl Search<'_> {
    /// After [`Search::place`] has failed for `wish`, which stands for `missing` allocations.
    pub fn explain(&self, wish: Wish<'_>, missing: u32, now: Time, rng: &mut dyn Rng) -> Unplaced {
        let mut shortfall = Shortfall { missing, ..Shortfall::default() };
        let mut closest = Closest::default();
        let filter = &self.demand.filter;
        for (seat, seated) in self.placer.seats.iter().enumerate() {
            let info = &*seated.node.info;
            if wish.only.is_some_and(|only| only != info.id) {
                continue;
            }
            let failed = filter.first_failed(&seated.node);
            if filter.would_pass(&seated.node) {
                closest.out_of_service.push(&seated.node);
            }
            if let Some(position) =
                failed.filter(|at| closest.rule.is_none_or(|(far, _)| *at > far))
            {
                closest.rule = Some((position, info));
            }
            let rule = failed.map(|position| &filter.rules[position]);
            if !matches!(rule, Some(Rule::Ready | Rule::Pool(_))) {
                shortfall.in_pool += 1;
            }
            let misfit = match rule.map(Rule::label) {
                Some(None) => continue,
                Some(Some(label)) => Some(Misfit::Rule(label)),
                None => self.try_on(seat, &self.load(seat), wish, rng).err().inspect(|misfit| {
                    match misfit {
                        Misfit::Rule(rule) => closest.neighbour_rule = Some(rule.clone()),
                        Misfit::Volume(lack) => closest.volume = Some(lack.clone()),
                        Misfit::Short(dimension) => {
                            let most = closest.short.entry(*dimension).or_default();
                            let asked = self.demand.size_on(info).get(*dimension);
                            *most = (self.free(seat).get(*dimension), asked).max(*most);
                        }
                        Misfit::Cores { free } => closest.cores = closest.cores.max(Some(*free)),
                        Misfit::Ports(trouble) => closest.ports = Some(trouble.clone()),
                    }
                }),
            };
            tally(&mut shortfall, info, misfit);
        }
        Unplaced { shortfall, wait: self.wait(closest, wish, missing, now) }
    }

    fn wait(&self, closest: Closest<'_>, wish: Wish<'_>, missing: u32, now: Time) -> Wait {
        let absent = out_of_service(&closest.out_of_service);
        let (reason, mut cause, mut remedy) = match closest {
            Closest { ports: Some(PortTrouble::Taken { label, number }), .. } => (
                Reason::NoCapacity,
                format!("static port {number} ({label:?}) is taken on every node that has room"),
                "stop what holds the port, choose another or a dynamic one, or add a node"
                    .to_owned(),
            ),
            Closest { ports: Some(PortTrouble::NoneFree), .. } => (
                Reason::NoCapacity,
                "no dynamic port is free on any node that has room".to_owned(),
                "widen `min_dynamic_port` and `max_dynamic_port`, or add a node".to_owned(),
            ),
            Closest { cores: Some(free), .. } => (
                Reason::NoCapacity,
                format!(
                    "{} cores are needed, and the most free on a node is {free}",
                    self.demand.core_count()
                ),
                "reserve fewer cores, stop other work, or add a node".to_owned(),
            ),
            Closest { short, .. } if !short.is_empty() => {
                let lack = |(dimension, (most, asked)): (&Dimension, &(u64, u64))| {
                    let (name, unit) = (dimension.name(), dimension.unit());
                    format!(
                        "{asked} {unit} of {name} is needed, and the most free is {most} {unit}"
                    )
                };
                let cause = short.iter().map(lack).collect::<Vec<_>>().join("; on other nodes ");
                (
                    Reason::NoCapacity,
                    cause,
                    "ask for less, stop other work, or add a node".to_owned(),
                )
            }
            Closest { neighbour_rule: Some(rule), .. } => (
                Reason::NoFeasibleNode,
                format!("every node that passes the filters is ruled out by {rule}"),
                "lower the count, relax the constraint, or add a node".to_owned(),
            ),
            Closest { volume: Some((cause, remedy)), .. } => {
                (Reason::NoFeasibleNode, cause, remedy.to_owned())
            }
            Closest { rule, .. } => {
                let (cause, remedy) = self.last_filter(rule, wish.index);
                (Reason::NoFeasibleNode, cause, remedy)
            }
        };
        if let Some((which, way_back)) = absent {
            (cause, remedy) = (format!("{cause}; {which}"), format!("{way_back}; or {remedy}"));
        }
        if wish.relieves.is_some() {
            cause +=
                "; with max_surge, the old copy keeps what it has until its successor is healthy";
            remedy += "; max_surge = 0 needs no extra copy, and leaves a gap";
        }
        if let Some((claim, node)) = wish.claim.zip(wish.only) {
            let (claim, node) = (claim.short(), node.short());
            cause = format!("{cause} (only node {node} counts, which has its sticky volume)");
            remedy =
                format!("{remedy}; `herder volume claim delete {claim}` leaves the data behind");
        }
        let subject = match missing {
            1 => "1 allocation has".to_owned(),
            many => format!("{many} allocations have"),
        };
        Wait::open(reason, format!("{subject} no node: {cause}"), now, remedy)
    }

    fn last_filter(&self, furthest: Option<(usize, &NodeInfo)>, index: u32) -> (String, String) {
        let Some((position, node)) = furthest else {
            return ("the cluster has none".to_owned(), "start an agent as a client".to_owned());
        };
        let (cause, remedy) = match &self.demand.filter.rules[position] {
            Rule::Ready => ("none is ready for work".to_owned(), "look at `herder node status`"),
            Rule::Pool(pool) => (
                format!("none is ready in node pool {pool:?}"),
                "change `node_pool`, or add a node to it",
            ),
            Rule::Datacenters(_) => (
                format!(
                    "none is ready in the datacenters {:?}; node {:?} is in {:?}",
                    self.job.datacenters, node.name, node.datacenter
                ),
                "change `datacenters`, or add a node there",
            ),
            Rule::Constraint(left, operator, right) => (
                format!("the constraint `{left} {operator} {right}` removed the last one"),
                "change the constraint, or add a node that meets it",
            ),
            Rule::Driver(name) => {
                let state =
                    node.drivers.get(name).map_or("not found", |driver| &driver.description);
                (
                    format!("none has a healthy {name} driver; on {:?}: {state}", node.name),
                    "install or enable the driver on a node",
                )
            }
            Rule::HostNetwork(name) => (
                format!("none has the host network {name:?}"),
                "add a `host_network` block to a client, or change the port",
            ),
            Rule::HostVolume(volume) => volume.lack(index),
            Rule::NetworkMode(mode) => (
                format!("none offers the network mode {mode:?}"),
                match mode.as_str() {
                    "none" => "run a client as root",
                    "bridge" => "run a client as root, with the CNI plugins in its `cni_path`",
                    _ => {
                        "run a client as root, with the CNI plugins in its `cni_path` and this network's file in its `cni_config_dir`"
                    }
                },
            ),
            Rule::ServiceDiscovery => (
                "none takes services with provider \"nomad\"".to_owned(),
                "remove `nomad_service_discovery = false` from a client",
            ),
            Rule::Consul => (
                "none has a Consul agent, of version 1.7 or later, for its services".to_owned(),
                "run a Consul agent beside a client, give one `consul { builtin = true }`, or set provider = \"nomad\" in the services",
            ),
            Rule::Vault => (
                "none is set up for Vault".to_owned(),
                "give a client a `vault` block with `enabled = true` and Vault's address",
            ),
            Rule::SecretPlugin(name) => (
                format!("none has the secrets plugin {name:?}"),
                "put it in the `secrets` folder of a client's `common_plugin_dir` and send the agent SIGHUP, or change the `provider`",
            ),
        };
        (cause, remedy.to_owned())
    }
}

/// Names the one whose status changed last, and how to get it back.
fn out_of_service(nodes: &[&Node]) -> Option<(String, String)> {
    let node = nodes.iter().max_by_key(|node| node.since)?;
    let (name, id) = (&node.info.name, node.info.id.short());
    let (condition, way_back) = match node.status {
        NodeStatus::Ready if node.draining().is_some() => {
            ("being drained", format!("end the drain with `herder node drain -disable {id}`"))
        }
        NodeStatus::Ready => ("ineligible", format!("run `herder node eligibility -enable {id}`")),
        status => (status.as_str(), format!("bring node {name:?} back")),
    };
    let others = match nodes.len() - 1 {
        0 => String::new(),
        more => format!(", and {more} more are out of service"),
    };
    Some((format!("node {name:?} would pass the filters but is {condition}{others}"), way_back))
}

fn tally(shortfall: &mut Shortfall, node: &NodeInfo, misfit: Option<Misfit>) {
    let count = |counts: &mut BTreeMap<String, u32>, key: &str| {
        if !key.is_empty() {
            *counts.entry(key.to_owned()).or_default() += 1;
        }
    };
    count(&mut shortfall.available, &node.datacenter);
    let mut filtered = |label: &str| {
        count(&mut shortfall.filtered, label);
        count(&mut shortfall.filtered_classes, &node.class);
    };
    let lacking = match misfit {
        None => return,
        Some(Misfit::Rule(label)) => return filtered(&label),
        Some(Misfit::Volume(_)) => return filtered(volumes::MISSING),
        Some(Misfit::Short(dimension)) => dimension.name().to_owned(),
        Some(Misfit::Cores { .. }) => "cores".to_owned(),
        Some(Misfit::Ports(PortTrouble::Taken { label, number })) => {
            format!("network: reserved port collision {label}={number}")
        }
        Some(Misfit::Ports(PortTrouble::NoneFree)) => "network: no dynamic port is free".to_owned(),
    };
    count(&mut shortfall.exhausted, &lacking);
    count(&mut shortfall.exhausted_classes, &node.class);
}
