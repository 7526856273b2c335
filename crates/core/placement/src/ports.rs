//! Giving out a node's ports.

use herder_model::job::{Group, Network};
use herder_model::{AssignedPort, HostNetwork, NodeInfo, TaskName};
use herder_state::{Claim, Load};
use rand::Rng;

use crate::compare::Operand;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PortAsk {
    label: String,
    pub fixed: Option<u16>,
    is_shared: bool,
    /// As in the job: 0 for no mapping, and -1 for the host's number.
    to: i32,
    pub network: String,
    task: Option<TaskName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PortTrouble {
    Taken { label: String, number: u16 },
    NoneFree,
}

pub(crate) fn asked_by(group: &Group) -> impl Iterator<Item = PortAsk> {
    fn asks<'a>(
        networks: &'a [Network],
        task: Option<&'a TaskName>,
    ) -> impl Iterator<Item = PortAsk> {
        networks.iter().flat_map(Network::ports).map(move |port| PortAsk {
            label: port.label.clone(),
            fixed: Some(port.value).filter(|&number| number != 0),
            is_shared: port.is_shared(),
            to: port.to,
            network: match port.host_network.as_str() {
                "" => HostNetwork::DEFAULT.to_owned(),
                name => name.to_owned(),
            },
            task: task.cloned(),
        })
    }
    let of_tasks = group.tasks.iter().flat_map(|t| asks(&t.resources.networks, Some(&t.name)));
    asks(&group.networks, None).chain(of_tasks)
}

/// `name` may be a reference to one of the node's attributes.
pub(crate) fn network<'a>(node: &'a NodeInfo, name: &str) -> Option<&'a HostNetwork> {
    let name = Operand::new(name);
    let name = name.on(node)?;
    node.networks.iter().find(|network| network.name == name)
}

/// A static port in `inherited` counts as free: its holder will have let go before it is needed.
pub(crate) fn assign(
    asks: &[PortAsk],
    node: &NodeInfo,
    load: &Load,
    inherited: &[AssignedPort],
    rng: &mut dyn Rng,
) -> Result<Vec<AssignedPort>, PortTrouble> {
    let mut assigned: Vec<AssignedPort> = Vec::with_capacity(asks.len());
    let (fixed, dynamic) =
        (asks.iter().filter(|a| a.fixed.is_some()), asks.iter().filter(|a| a.fixed.is_none()));
    for ask in fixed.chain(dynamic) {
        let network = network(node, &ask.network).ok_or(PortTrouble::NoneFree)?;
        let address = network.address;
        let among = |ports: &[AssignedPort], number, shared_too: bool| {
            let mut counted = ports.iter().filter(|port| shared_too || !port.is_shared);
            counted.any(|port| (port.address, port.number) == (address, number))
        };
        let is_reserved =
            |number: u16| network.reserved_ports.iter().any(|range| range.contains(&number));
        let is_free = |number: u16, is_fixed: bool| {
            load.holders(Claim::Port(address, number))
                <= u32::from(is_fixed && among(inherited, number, false))
                && !among(&assigned, number, !is_fixed)
                && !is_reserved(number)
        };
        let number = match ask.fixed {
            Some(number) if ask.is_shared && !is_reserved(number) => number,
            Some(number) if is_free(number, true) => number,
            Some(number) => return Err(PortTrouble::Taken { label: ask.label.clone(), number }),
            None => {
                // From a random place, so that a port that was just given up is seldom reused.
                let range = node.dynamic_ports.clone();
                let skip = rng.next_u32() as usize % range.len().max(1);
                let mut round = range.clone().skip(skip).chain(range.take(skip));
                round.find(|&number| is_free(number, false)).ok_or(PortTrouble::NoneFree)?
            }
        };
        let to = match ask.to {
            0 => None,
            to => Some(u16::try_from(to).unwrap_or(number)),
        };
        let (label, task) = (ask.label.clone(), ask.task.clone());
        assigned.push(AssignedPort { label, address, number, to, task, is_shared: ask.is_shared });
    }
    Ok(assigned)
}
