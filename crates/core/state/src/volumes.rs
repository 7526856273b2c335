//! Dynamic host volumes, and who uses them.

use std::ops::RangeBounds;
use std::sync::Arc;

use herder_model::job::{Volume, VolumeKind};
use herder_model::{DynamicVolume, NodeId, Revision, VolumeId};
use imbl::{OrdMap, OrdSet};

use crate::apply::{put_row, raise};
use crate::{AllocEntry, Row, Stamps, State};

#[derive(Clone, Debug, Default)]
pub(crate) struct Volumes {
    rows: OrdMap<VolumeId, Row<DynamicVolume>>,
    /// A volume never changes its node.
    by_node: OrdSet<(NodeId, VolumeId)>,
}

impl State {
    pub fn volume(&self, id: VolumeId) -> Option<&Row<DynamicVolume>> {
        self.volumes.rows.get(&id)
    }

    pub fn volumes(
        &self,
        ids: impl RangeBounds<VolumeId>,
    ) -> impl Iterator<Item = &Row<DynamicVolume>> {
        self.volumes.rows.range(ids).map(|(_, row)| row)
    }

    pub fn node_volumes(&self, node: NodeId) -> impl Iterator<Item = &Row<DynamicVolume>> {
        let filed = self.volumes.by_node.range((node, VolumeId::MIN)..=(node, VolumeId::MAX));
        filed.filter_map(|(_, id)| self.volume(*id))
    }

    /// Whether its node says that it has the volume.
    pub fn is_offered(&self, volume: &DynamicVolume) -> bool {
        let offer = self.node(volume.node).and_then(|it| it.info.host_volumes.get(&volume.name));
        offer.is_some_and(|offer| offer.id == Some(volume.id))
    }

    /// The allocations that ask for it and have not ended, each with the block in which it does.
    pub fn volume_users<'a>(
        &'a self,
        volume: &'a DynamicVolume,
    ) -> impl Iterator<Item = (&'a AllocEntry, &'a Volume)> {
        let near = self.node(volume.node).into_iter().flat_map(|node| self.node_allocs(node));
        let live = near.filter(|it| !it.has_ended() && it.job.namespace == volume.namespace);
        live.filter_map(|alloc| {
            let group = self.version_of(alloc)?.job.group(&alloc.group)?;
            let asks = group.volumes.values().filter(|asked| {
                asked.kind == VolumeKind::Host
                    && asked.source_for(alloc.slot.index()) == volume.name
            });
            Some((alloc, asks.min_by_key(|asked| asked.read_only)?))
        })
    }

    pub(crate) fn put_volume(&mut self, volume: Arc<DynamicVolume>, stamps: Stamps) {
        self.volumes.by_node.insert((volume.node, volume.id));
        put_row(&mut self.volumes.rows, volume.id, volume, stamps);
        raise(&mut self.touched.volumes, stamps.modified);
    }

    pub(crate) fn remove_volume(&mut self, id: VolumeId, revision: Revision) {
        if let Some(old) = self.volumes.rows.remove(&id) {
            self.volumes.by_node.remove(&(old.node, id));
            raise(&mut self.touched.volumes, revision);
        }
    }
}
