//! Dynamic host volumes.
//!
//! Making and deleting one each have two steps, between which the shell asks its node. The first
//! is written, so that a volume is never on a node without being listed here.

use std::sync::Arc;

use herder_model::job::{Constraint, Operator, Pairs};
use herder_model::{
    DynamicVolume, Namespace, NodeId, NodeStatus, Provisioned, Time, VolumeId, VolumeMode,
    VolumeStatus,
};
use herder_placement::Filter;
use herder_state::{Change, NodeEntry, NodePool, Row};

use crate::{Control, Refusal};

const LONGEST_NAME: usize = 128;
const MOST_ON_A_NODE: usize = 1000;
/// Of constraints, and of modes.
const MOST_BLOCKS: usize = 64;
const LARGEST_PARAMETERS_KIB: usize = 64;

/// A test of nodes, and what to say if none is left after it.
type Sieve<'a> = (&'a dyn Fn(&NodeEntry) -> bool, &'static str);

/// A volume as it is asked for.
#[derive(Clone, Debug, Default)]
pub struct VolumeDraft {
    /// Of the one to change.
    pub id: Option<VolumeId>,
    pub namespace: Namespace,
    pub name: String,
    pub node: Option<NodeId>,
    pub pool: Option<String>,
    /// Those in which the caller may run nothing.
    pub denied_pools: Vec<String>,
    /// `None` to register what is at `existing`.
    pub plugin: Option<String>,
    pub existing: Provisioned,
    pub parameters: Pairs,
    pub constraints: Vec<Constraint>,
    pub modes: Vec<VolumeMode>,
    pub least_bytes: u64,
    pub most_bytes: u64,
}

impl VolumeDraft {
    fn check(&self) -> Result<(), String> {
        let Self { name, least_bytes, most_bytes, .. } = self;
        let size: usize = self.parameters.iter().map(|(key, text)| key.len() + text.len()).sum();
        let is_of_jobs = |it: &&Constraint| {
            matches!(it.operator, Operator::DistinctHosts | Operator::DistinctProperty)
        };
        Err(if !(1..=LONGEST_NAME).contains(&name.len()) || name.contains(char::is_control) {
            format!("a volume needs a `name`: one line of 1 to {LONGEST_NAME} bytes")
        } else if self.plugin.is_none() && !self.existing.path.starts_with('/') {
            "a volume that is registered needs an absolute `host_path`".to_owned()
        } else if self.plugin.is_none() && self.node.is_none() && self.id.is_none() {
            "a volume that is registered needs a `node_id`".to_owned()
        } else if *most_bytes > 0 && most_bytes < least_bytes {
            format!("`capacity_max` is {most_bytes} bytes, under `capacity_min` of {least_bytes}")
        } else if let Some(constraint) = self.constraints.iter().find(is_of_jobs) {
            format!("{} applies only to jobs; remove the constraint", constraint.operator)
        } else if self.constraints.len().max(self.modes.len()) > MOST_BLOCKS {
            format!("a volume has at most {MOST_BLOCKS} constraints, and as many capabilities")
        } else if size > LARGEST_PARAMETERS_KIB << 10 {
            format!("the parameters are over the limit of {LARGEST_PARAMETERS_KIB} KiB")
        } else {
            return Ok(());
        })
    }

    fn on(self, id: VolumeId, node: &NodeEntry) -> DynamicVolume {
        DynamicVolume {
            id,
            node: node.info.id,
            pool: node.info.pool.clone(),
            namespace: self.namespace,
            name: self.name,
            plugin: self.plugin,
            parameters: self.parameters,
            constraints: self.constraints,
            modes: if self.modes.is_empty() { vec![VolumeMode::default()] } else { self.modes },
            least_bytes: self.least_bytes,
            most_bytes: self.most_bytes,
            provisioned: self.existing,
            status: VolumeStatus::Pending,
        }
    }
}

impl Control {
    /// The volume that its node is to be asked for. A new one is written, as pending; one that
    /// exists stays as it is until [`Self::confirm_volume`].
    pub fn plan_volume(&mut self, draft: VolumeDraft, now: Time) -> Result<DynamicVolume, Refusal> {
        draft.check().map_err(Refusal::Invalid)?;
        if self.state().namespace(&draft.namespace).is_none() {
            return Err(Refusal::NoSuchNamespace(draft.namespace));
        }
        if let Some(id) = draft.id {
            return self.changed_volume(id, draft);
        }
        let id = VolumeId::from_bits(self.head.random_bits());
        let node = self.node_for_volume(&draft).map_err(Refusal::Invalid)?;
        let volume = draft.on(id, node);
        self.put_volume(volume.clone(), now);
        Ok(volume)
    }

    /// Its node has it.
    pub fn confirm_volume(
        &mut self,
        volume: DynamicVolume,
        now: Time,
    ) -> Result<Row<DynamicVolume>, Refusal> {
        let (id, namespace) = (volume.id, volume.namespace.clone());
        // It may have been deleted while the node was at work.
        self.volume(&namespace, id)?;
        self.put_volume(DynamicVolume { status: VolumeStatus::Ready, ..volume }, now);
        self.volume(&namespace, id).cloned()
    }

    /// Keeps new work off a volume that nothing uses, so that its node can delete it.
    pub fn condemn_volume(
        &mut self,
        namespace: &str,
        id: VolumeId,
        now: Time,
    ) -> Result<DynamicVolume, Refusal> {
        let row = self.volume(namespace, id)?;
        self.check_idle(row, "deleted")?;
        let volume = DynamicVolume { status: VolumeStatus::Deleting, ..DynamicVolume::clone(row) };
        self.put_volume(volume.clone(), now);
        Ok(volume)
    }

    /// Its node does not have it, or is gone.
    pub fn forget_volume(&mut self, id: VolumeId, now: Time) {
        self.transact(now, |control| control.remove_volume(id));
    }

    /// Before a node is forgotten. Its volumes stay unless it said otherwise, since it may return.
    pub(crate) fn forget_volumes_with(&mut self, id: NodeId) {
        let Some(node) = self.state().node(id) else { return };
        if node.info.attributes.contains_key(DynamicVolume::GC_ATTRIBUTE) {
            let volumes = Vec::from_iter(self.state().node_volumes(id).map(|volume| volume.id));
            volumes.into_iter().for_each(|volume| self.remove_volume(volume));
        }
    }

    fn remove_volume(&mut self, id: VolumeId) {
        self.drop_volume_claims(id);
        self.head.put(Change::RemoveVolume(id));
    }

    fn volume(&self, namespace: &str, id: VolumeId) -> Result<&Row<DynamicVolume>, Refusal> {
        let row = self.state().volume(id).filter(|row| row.namespace.as_str() == namespace);
        row.ok_or(Refusal::NotFound("volume"))
    }

    fn put_volume(&mut self, volume: DynamicVolume, now: Time) {
        self.transact(now, |control| control.head.put(Change::Volume(Arc::new(volume))));
        self.mark_everywhere();
    }

    fn check_idle(&self, volume: &DynamicVolume, fate: &str) -> Result<(), Refusal> {
        match self.state().volume_users(volume).next() {
            Some((user, _)) => Err(Refusal::Invalid(format!(
                "volume {:?} cannot be {fate} while it is in use, as by allocation {} of job {:?}; stop that first",
                volume.name,
                user.id.short(),
                user.job.id
            ))),
            None => Ok(()),
        }
    }

    fn changed_volume(&self, id: VolumeId, draft: VolumeDraft) -> Result<DynamicVolume, Refusal> {
        let old = self.volume(&draft.namespace, id)?;
        let fixed = [
            ("name", draft.name != old.name),
            ("node_id", draft.node.is_some_and(|node| node != old.node)),
            ("node_pool", draft.pool.as_ref().is_some_and(|pool| *pool != old.pool)),
            ("plugin_id", draft.plugin != old.plugin),
        ];
        if let Some((field, _)) = fixed.into_iter().find(|(_, differs)| *differs) {
            return Err(Refusal::Invalid(format!(
                "a volume's `{field}` cannot change; leave out its id to make another"
            )));
        }
        if draft.plugin.is_some() && (1..old.provisioned.bytes).contains(&draft.most_bytes) {
            return Err(Refusal::Invalid(format!(
                "the volume has {} bytes, and cannot shrink; raise `capacity_max`",
                old.provisioned.bytes
            )));
        }
        let new = draft.on(id, self.state().node(old.node).ok_or(Refusal::NotFound("node"))?);
        let moves = new.plugin.is_none() && new.provisioned.path != old.provisioned.path;
        if moves || new.modes != old.modes {
            self.check_idle(old, "given another path or other capabilities")?;
        }
        Ok(DynamicVolume { status: old.status, ..new })
    }

    /// Of those that would do, the one with the fewest volumes.
    fn node_for_volume(&self, draft: &VolumeDraft) -> Result<&NodeEntry, String> {
        let (state, filter) = (self.state(), Filter::meeting(&draft.constraints));
        let plugin = draft.plugin.as_deref().map(DynamicVolume::plugin_attribute);
        let count = |node: &NodeEntry| state.node_volumes(node.info.id).count();
        let in_pool = |node: &NodeEntry| {
            draft.pool.as_ref().is_none_or(|pool| pool == NodePool::ALL || *pool == node.info.pool)
                && !draft.denied_pools.contains(&node.info.pool)
        };
        let is_open = |node: &NodeEntry| match draft.node {
            Some(_) => node.status == NodeStatus::Ready,
            None => node.takes_work(),
        };
        let has_plugin = |node: &NodeEntry| {
            plugin.as_ref().is_none_or(|it| node.info.attributes.contains_key(it))
        };
        let lacks_name = |node: &NodeEntry| {
            node.info.host_volumes.get(&draft.name).is_none_or(|volume| volume.id.is_some())
                && state.node_volumes(node.info.id).all(|volume| volume.name != draft.name)
        };
        let sieves: [Sieve<'_>; 7] = [
            (&|node| draft.node.is_none_or(|id| id == node.info.id), "there is no such node"),
            (&in_pool, "none is in the node pool, or in one that you may use"),
            (&|node| filter.passes(node), "none meets the constraints"),
            (&is_open, "none that fits is ready and eligible"),
            (&has_plugin, "none that fits has the plugin in its `host_volume_plugin_dir`"),
            (&lacks_name, "each that fits has a volume of that name; give its id to change it"),
            (&|node| count(node) < MOST_ON_A_NODE, "each that fits is at its limit of volumes"),
        ];
        let mut nodes: Vec<_> = state.nodes(..).collect();
        for (passes, cause) in sieves {
            nodes.retain(|node| passes(node));
            if nodes.is_empty() {
                return Err(format!("no node can have the volume {:?}: {cause}", draft.name));
            }
        }
        nodes.sort_by_cached_key(|node| count(node));
        Ok(nodes[0])
    }
}
