//! What has been given out on a node.

use std::net::IpAddr;

use herder_model::{Allocation, AssignedPort, Capacity, TaskName};
use imbl::OrdMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Load {
    pub used: Capacity,
    /// Counted twice while a staged allocation shares one with its slot's holder.
    claims: OrdMap<Claim, u32>,
}

/// Something of a node that only one running allocation can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Port(IpAddr, u16),
    Core(u16),
}

impl Claim {
    pub fn among<'a>(
        ports: &'a [AssignedPort],
        cores: &'a [(TaskName, u16)],
    ) -> impl Iterator<Item = Self> + 'a {
        let held = ports.iter().filter(|port| !port.is_shared);
        let ports = held.map(|port| Self::Port(port.address, port.number));
        ports.chain(cores.iter().map(|(_, core)| Self::Core(*core)))
    }

    pub fn of(alloc: &Allocation) -> impl Iterator<Item = Self> + '_ {
        Self::among(&alloc.ports, &alloc.extras.cores)
    }
}

impl Load {
    /// How many allocations have this.
    pub fn holders(&self, claim: Claim) -> u32 {
        self.claims.get(&claim).copied().unwrap_or(0)
    }

    pub fn take(&mut self, size: Capacity, claims: impl Iterator<Item = Claim>) {
        self.used = self.used + size;
        claims.for_each(|claim| *self.claims.entry(claim).or_default() += 1);
    }

    pub fn add(&mut self, alloc: &Allocation) {
        self.take(alloc.size, Claim::of(alloc));
    }

    pub fn remove(&mut self, alloc: &Allocation) {
        self.used = self.used - alloc.size;
        for claim in Claim::of(alloc) {
            match self.holders(claim) {
                0 | 1 => self.claims.remove(&claim),
                holders => self.claims.insert(claim, holders - 1),
            };
        }
    }
}
