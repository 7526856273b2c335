//! What a node offers and an allocation takes.

use std::net::IpAddr;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// The amounts that placement adds up. Subtraction stops at zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Capacity {
    pub cpu_mhz: u64,
    pub memory_mb: u64,
    pub disk_mb: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dimension {
    Cpu,
    Memory,
    Disk,
}

impl Dimension {
    pub const ALL: [Self; 3] = [Self::Cpu, Self::Memory, Self::Disk];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Disk => "disk",
        }
    }

    pub const fn unit(self) -> &'static str {
        match self {
            Self::Cpu => "MHz",
            Self::Memory | Self::Disk => "MB",
        }
    }
}

impl Capacity {
    pub const fn get(self, dimension: Dimension) -> u64 {
        match dimension {
            Dimension::Cpu => self.cpu_mhz,
            Dimension::Memory => self.memory_mb,
            Dimension::Disk => self.disk_mb,
        }
    }

    /// The one fit rule, for servers and nodes alike: the first dimension in which `ask` is more
    /// than this.
    pub fn short_of(self, ask: Self) -> Option<Dimension> {
        Dimension::ALL.into_iter().find(|&dimension| ask.get(dimension) > self.get(dimension))
    }

    /// The smaller amount in each dimension.
    pub fn overlap(self, other: Self) -> Self {
        self.combine(other, u64::min)
    }

    fn combine(self, other: Self, both: fn(u64, u64) -> u64) -> Self {
        Self {
            cpu_mhz: both(self.cpu_mhz, other.cpu_mhz),
            memory_mb: both(self.memory_mb, other.memory_mb),
            disk_mb: both(self.disk_mb, other.disk_mb),
        }
    }
}

impl Add for Capacity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Capacity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

/// A port of a node's address, given to one allocation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssignedPort {
    pub label: String,
    pub address: IpAddr,
    pub number: u16,
    /// The port inside the task's network, if the job maps it.
    pub to: Option<u16>,
    /// Set for a port from the old `resources { network }` block of that task.
    pub task: Option<crate::TaskName>,
    /// With `ignore_collision`: it keeps no other allocation from the number.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}
