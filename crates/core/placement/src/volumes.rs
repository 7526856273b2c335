//! The host volumes that a group needs of its node.

use herder_model::job::{AccessMode, Group, Job, Volume, VolumeKind};
use herder_model::{AllocId, HostVolume, NodeInfo, VolumeId, VolumeStatus};
use herder_state::State;

/// As Nomad names the filter in placement failures.
pub(crate) const MISSING: &str = "missing compatible host volumes";

/// A cause and its remedy.
pub(crate) type Lack = (String, &'static str);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VolumeAsk {
    source: String,
    writable: bool,
    /// Each slot has a volume of its own, as in `data[2]`.
    pub per_alloc: bool,
}

pub(crate) fn asked_by(group: &Group) -> impl Iterator<Item = VolumeAsk> {
    group.volumes.values().filter(|volume| volume.kind == VolumeKind::Host).map(|volume| {
        VolumeAsk {
            source: volume.source.clone(),
            writable: !volume.read_only,
            per_alloc: volume.per_alloc,
        }
    })
}

impl VolumeAsk {
    fn name(&self, index: u32) -> String {
        if self.per_alloc { format!("{}[{index}]", self.source) } else { self.source.clone() }
    }

    fn accepts(&self, volume: &HostVolume) -> bool {
        !(self.writable && volume.read_only)
    }

    pub(crate) fn is_on(&self, node: &NodeInfo, index: u32) -> bool {
        node.host_volumes.get(&self.name(index)).is_some_and(|volume| self.accepts(volume))
    }

    /// Whether the node has what at least one slot needs.
    pub(crate) fn may_be_on(&self, node: &NodeInfo) -> bool {
        let is_ours = |name: &str| {
            let suffix = name.strip_prefix(&self.source);
            suffix.is_some_and(
                |rest| if self.per_alloc { rest.starts_with('[') } else { rest.is_empty() },
            )
        };
        node.host_volumes.iter().any(|(name, volume)| is_ours(name) && self.accepts(volume))
    }

    /// The cause and the remedy, when no node has it.
    pub(crate) fn lack(&self, index: u32) -> Lack {
        let name = self.name(index);
        match self.writable {
            true => (
                format!("none has a writable host volume {name:?}"),
                "make one with `herder volume create`, add a `host_volume` block of that name, without `read_only`, to a client, or change the group's `volume`",
            ),
            false => (
                format!("none has the host volume {name:?}"),
                "make one with `herder volume create`, add a `host_volume` block of that name to a client, or change the volume's `source`",
            ),
        }
    }
}

/// An allocation that is to be placed, as the rules of dynamic volumes see it.
pub(crate) struct Applicant<'a> {
    pub job: &'a Job,
    pub group: &'a Group,
    pub index: u32,
    /// The allocation that will have stopped before this one starts.
    pub follows: Option<AllocId>,
    /// Whether the node has, or is about to get, another of its group.
    pub has_sibling: bool,
}

impl Applicant<'_> {
    /// Why it cannot have a dynamic volume that the node has under a name that it asks for.
    pub(crate) fn objection(&self, state: &State, node: &NodeInfo) -> Option<Lack> {
        let mut asks = self.group.volumes.values().filter(|it| it.kind == VolumeKind::Host);
        asks.find_map(|asked| self.objection_to(asked, state, node))
    }

    fn is_claimed_by_sibling(&self, state: &State, volume: VolumeId) -> bool {
        let claims = state.volume_claims(volume);
        let of_group = claims.filter(|it| it.job.id == self.job.id && it.group == self.group.name);
        of_group.map(|claim| claim.slot.index() != self.index).min() == Some(true)
    }

    fn objection_to(&self, asked: &Volume, state: &State, node: &NodeInfo) -> Option<Lack> {
        let name = asked.source_for(self.index);
        let id = node.host_volumes.get(&name)?.id?;
        let lack = |problem: &str, remedy| {
            Some((format!("the volume {name:?} on node {:?} {problem}", node.name), remedy))
        };
        let Some(volume) = state.volume(id).filter(|it| it.namespace == self.job.namespace) else {
            return lack("is not of this namespace", "make one with `herder volume create`");
        };
        if volume.status != VolumeStatus::Ready {
            let problem = format!("is {}", volume.status);
            return lack(&problem, "run `herder volume create -id` for it, or make another");
        }
        let Some(access) = volume.access_for(asked) else {
            let remedy = "change the group's `access_mode`, `attachment_mode` or `read_only`";
            return lack("has no such capability", remedy);
        };
        let is_single = |access| access == AccessMode::SingleWriter;
        if asked.read_only || !volume.modes.iter().any(|mode| is_single(mode.access)) {
            return None;
        }
        if asked.sticky && is_single(access) && self.is_claimed_by_sibling(state, id) {
            let remedy = "make another, or free it with `herder volume claim delete`";
            return lack("is claimed by another allocation of the group", remedy);
        }
        let is_taken = is_single(access) && self.has_sibling && !asked.per_alloc
            || state.volume_users(volume).any(|(other, its)| {
                let is_rival = Some(other.id) != self.follows && !its.read_only;
                is_rival && (is_single(access) || volume.access_for(its).is_some_and(is_single))
            });
        let remedy = "stop what writes to it, ask for it with `read_only`, or make another";
        lack("has its one writer", remedy).filter(|_| is_taken)
    }
}
