//! What one allocation of a group needs.

use std::cmp::Ordering;
use std::sync::Arc;

use herder_model::job::{Group, Resources};
use herder_model::{Capacity, NodeInfo, TaskName};
use herder_state::NodeEntry;

use crate::Filter;
use crate::ports::{self, PortAsk};

/// Groups with equal demands can use the same nodes, so blocked work is filed by this.
#[derive(Clone, Debug)]
pub struct Demand {
    pub(crate) filter: Arc<Filter>,
    /// Without the CPU of reserved cores, which depends on the node.
    pub(crate) size: Capacity,
    pub(crate) cores: Vec<(TaskName, u32)>,
    pub(crate) ports: Vec<PortAsk>,
}

impl Demand {
    pub(crate) fn new(filter: Arc<Filter>, group: &Group) -> Self {
        let size = Capacity {
            cpu_mhz: group.peak(|resources| resources.cpu),
            memory_mb: group.peak(Resources::total_memory_mb),
            disk_mb: group.ephemeral_disk.size_mb.into(),
        };
        let reserving = group.tasks.iter().filter(|task| task.resources.cores > 0);
        let cores = reserving.map(|task| (task.name.clone(), task.resources.cores)).collect();
        Self { filter, size, cores, ports: ports::asked_by(group).collect() }
    }

    pub(crate) fn core_count(&self) -> u64 {
        self.cores.iter().map(|(_, count)| u64::from(*count)).sum()
    }

    pub(crate) fn size_on(&self, node: &NodeInfo) -> Capacity {
        self.size
            + Capacity {
                cpu_mhz: self.core_count().saturating_mul(node.mhz_per_core()),
                ..Capacity::default()
            }
    }

    pub fn suits(&self, node: &NodeEntry) -> bool {
        self.filter.passes(node)
    }

    /// A quick test that may say yes where a search would fail, and never the reverse.
    pub fn may_fit(&self, node: &NodeEntry) -> bool {
        node.free().short_of(self.size_on(&node.info)).is_none() && self.suits(node)
    }

    fn key(&self) -> impl Ord {
        (self.size, &self.cores, &self.ports, &self.filter.rules)
    }
}

impl Ord for Demand {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Demand {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Demand {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Demand {}
